"""The weight of each class at each distinct score, which is all that the choice of a threshold needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from .._types import Array, Numbers
from .cells import Cells
from .confusion import Confusion
from .cuts import flag, just_above, run_starts, sum_both_ways, sum_from, threshold_between

# Parts with more cells than this are sorted faster one by one.
_LONG_PART = 200
# So many entries, with their temporaries, fit the processor's cache.
_ENTRIES_IN_A_BLOCK = 1 << 15


@dataclass(eq=False)
class Tally:
    """Entries in ascending order of score, for one part or for several end to end. Each array has shape (n_entries,).

    An entry is a distinct score, or a bin of the scores from `scores` to `highest`. `fixed`, `gains` and `starts` are
    as in `Cells`.

    A part with m entries has m + 1 cuts: the first flags all its entries, and the last none. The cuts of all parts are
    numbered end to end too.
    """

    scores: Array
    positives: Array
    negatives: Array
    fixed: Confusion = field(default_factory=Confusion)
    gains: tuple[Array | None, ...] = ()
    highest: Any = None
    starts: Any = None

    def __post_init__(self) -> None:
        if self.highest is None:
            self.highest = self.scores
        if self.starts is None:
            self.starts = np.array([0, len(self.scores)])

    @classmethod
    def of(cls, cells: Cells) -> "Tally":
        """Sort the cells of each part, and merge those of equal score."""
        if cells.n_parts > 1 and len(cells.scores) > _LONG_PART * cells.n_parts:
            return cls.join([cls.of(cells.part(index)) for index in range(cells.n_parts)])
        if cells.n_parts == 1 and cells.weight is None and not cells.gains:
            return _tally_rows(cells)
        return _tally_cells(cells)

    @classmethod
    def join(cls, parts: Sequence["Tally"]) -> "Tally":
        """Lay the tallies of single parts end to end."""
        scores = np.concatenate([part.scores for part in parts])
        is_binned = any(part.highest is not part.scores for part in parts)
        return cls(
            scores,
            np.concatenate([part.positives for part in parts]),
            np.concatenate([part.negatives for part in parts]),
            fixed=Confusion(*np.column_stack([[*part.fixed] for part in parts])),
            highest=np.concatenate([part.highest for part in parts]) if is_binned else scores,
            starts=np.cumsum([0, *(len(part.scores) for part in parts)]),
        )

    @property
    def n_parts(self) -> int:
        """The number of parts."""
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Array:
        """The number of entries in each part."""
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def first_cuts(self) -> Array:
        """The cut of each part that flags all its entries."""
        return self.starts[:-1] + np.arange(self.n_parts)

    @property
    def last_cuts(self) -> Array:
        """The cut of each part that flags none of its entries."""
        return self.first_cuts + self.sizes

    @property
    def middles(self) -> Array:
        """The score in the middle of each entry."""
        middles = self.scores.astype(np.float64) / 2 + self.highest.astype(np.float64) / 2
        # Halving rounds the tiniest floats, which could move a middle out of its entry.
        return np.clip(middles, self.scores, self.highest)

    def entries_of(self, first: int, stop: int) -> slice:
        """Find the entries of some neighbouring parts."""
        return slice(self.starts[first], self.starts[stop])

    def cuts_of(self, part: int) -> slice:
        """Find the cuts of one part."""
        return slice(self.starts[part] + part, self.starts[part + 1] + part + 1)

    def between(self, first: int, stop: int) -> "Tally":
        """Take some neighbouring parts."""
        if stop - first == self.n_parts:
            return self
        entries = self.entries_of(first, stop)
        return Tally(
            self.scores[entries],
            self.positives[entries],
            self.negatives[entries],
            fixed=self.fixed[first:stop],
            highest=self.highest[entries],
            starts=self.starts[first : stop + 1] - self.starts[first],
        )

    def at_entries(self, values: Array) -> Array:
        """Repeat a value of each part at each of its entries."""
        return np.repeat(values, self.sizes)

    def at_cuts(self, values: Array) -> Array:
        """Repeat a value of each part at each of its cuts."""
        return np.repeat(values, self.sizes + 1)

    def sums(self, values: Array) -> Array:
        """Add up a value of each entry over each part."""
        sums = np.zeros(self.n_parts)
        has_entries = self.sizes > 0
        sums[has_entries] = np.add.reduceat(values, self.starts[:-1][has_entries], dtype=np.float64)
        return sums

    def counts(self) -> Confusion:
        """Count the outcomes at every cut. Both sides are summed, so that an empty one is exactly zero."""
        tp, fn = self.sum_both_ways(self.positives)
        fp, tn = self.sum_both_ways(self.negatives)
        counts = Confusion(tp, fp, fn, tn)
        if not any(map(np.count_nonzero, self.fixed)):
            return counts
        return counts + self.fixed._map(self.at_cuts)

    def gained(self) -> list[Array]:
        """Add up each gain over the entries that each cut of one part flags."""
        nothing = np.broadcast_to(0.0, len(self.scores) + 1) if self.gains else None
        return [nothing if gain is None else sum_from(gain) for gain in self.gains]  # type: ignore[misc]

    def sum_both_ways(self, amounts: Array) -> tuple[Array, Array]:
        """Add up, for each cut, the amounts of its part's entries that it flags, and those that it does not."""
        if self.n_parts == 1:
            return sum_both_ways(amounts)
        if amounts.sum() < 2**53 and (amounts == np.floor(amounts)).all():
            return self._sum_counts(amounts.astype(np.int64))
        return self._sum_amounts(amounts)

    def are_separated(self) -> Array:
        """Say of each part whether some cut makes no error, or there is only one score."""
        negatives_above, _ = self.sum_both_ways(1.0 * (self.negatives > 0))
        _, positives_below = self.sum_both_ways(1.0 * (self.positives > 0))
        fewest_errors = np.minimum.reduceat(negatives_above + positives_below, self.first_cuts)
        return (fewest_errors == 0) | (self.sizes == 1)

    def cuts_at(self, threshold: Numbers) -> Array:
        """Find the cut that a shared threshold, or its own, makes in each part. A bin goes by its middle."""
        thresholds = self.at_entries(np.broadcast_to(threshold, self.n_parts))
        is_below = ~flag(self.middles, thresholds)
        return self.first_cuts + self.sums(is_below).astype(np.intp)

    def thresholds(self, cuts: Array) -> Array:
        """Find the threshold of one cut of each part. It is NaN for a negative cut, and for a part with no entries."""
        if len(self.scores) == 0:
            return np.full(self.n_parts, np.nan)
        lowest_flagged = cuts - np.arange(self.n_parts)
        below = self.highest.take(lowest_flagged - 1, mode="clip")
        above = self.scores.take(lowest_flagged, mode="clip")
        thresholds = threshold_between(below, above)
        thresholds = np.where(cuts == self.first_cuts, above, thresholds)
        thresholds = np.where(cuts == self.last_cuts, just_above(below), thresholds)
        return np.where((cuts < 0) | (self.sizes == 0), np.nan, thresholds.astype(np.float64))

    def _sum_counts(self, counts: Array) -> tuple[Array, Array]:
        """Sum whole numbers both ways. They add up exactly, so one running sum serves all parts."""
        running = np.zeros(len(counts) + 1)
        running[1:] = counts.cumsum()
        at_starts = running[self.starts[:-1]]
        at_ends = running[self.starts[1:]]
        at_cuts = np.insert(running[1:], self.starts[:-1], at_starts)
        return self.at_cuts(at_ends) - at_cuts, at_cuts - self.at_cuts(at_starts)

    def _sum_amounts(self, amounts: Array) -> tuple[Array, Array]:
        """Sum each part both ways as a row of a matrix. One running sum would carry rounding from part to part."""
        above, below = np.zeros((2, len(amounts) + self.n_parts))
        size_class = np.frexp(self.sizes)[1]
        for each in np.unique(size_class[self.sizes > 0]):
            parts = np.flatnonzero(size_class == each)
            columns = np.arange(self.sizes[parts].max())
            is_entry = columns < self.sizes[parts, None]  # (parts, columns); the rest is padding
            entries = (self.starts[parts, None] + columns)[is_entry]
            cuts = (self.first_cuts[parts, None] + columns)[is_entry]
            matrix = np.zeros(is_entry.shape)
            matrix[is_entry] = amounts[entries]
            below[cuts + 1] = matrix.cumsum(axis=1)[is_entry]
            above[cuts] = matrix[:, ::-1].cumsum(axis=1)[:, ::-1][is_entry]
        return above, below


def blocks_of_parts(starts: Array) -> list[tuple[int, int]]:
    """Group neighbouring parts that fit the cache together. Each block is a first part and a stop, and is not empty."""
    block_starts = np.arange(0, starts[-1], _ENTRIES_IN_A_BLOCK)
    firsts = np.unique(starts.searchsorted(block_starts, "right") - 1)
    return [*pairwise([0, *firsts[1:].tolist(), len(starts) - 1])]


def _tally_cells(cells: Cells) -> Tally:
    """Tally cells that may have weights, gains and several parts."""
    order = np.argsort(cells.scores)
    if cells.n_parts > 1:
        part = np.repeat(np.arange(cells.n_parts, dtype=np.min_scalar_type(cells.n_parts)), cells.sizes)
        order = order[np.argsort(part[order], kind="stable")]
    ordered = cells.at(order)

    # An entry starts at each new score, and at each new part.
    is_new = np.ones(len(order) + 1, dtype=bool)
    np.not_equal(ordered.scores[1:], ordered.scores[:-1], out=is_new[1:-1])
    is_new[cells.starts] = True
    entries = np.flatnonzero(is_new[:-1])
    has_ties = len(entries) < len(order)

    def sum_ties(values: Array) -> Array:
        return np.add.reduceat(values, entries) if has_ties else values

    weight = 1.0 if ordered.weight is None else ordered.weight
    return Tally(
        scores=ordered.scores[entries] if has_ties else ordered.scores,
        positives=sum_ties(weight * ordered.truth),
        negatives=sum_ties(weight * ~ordered.truth),
        fixed=cells.fixed,
        gains=tuple(None if gain is None else sum_ties(gain) for gain in ordered.gains),
        starts=entries.searchsorted(cells.starts),
    )


def _tally_rows(cells: Cells) -> Tally:
    """Tally unweighted rows. Sorting all scores, and the rarer class's again, is faster than finding their order."""
    distinct = np.sort(cells.scores)
    entries = run_starts(distinct)
    n_rows: Any = 1
    if len(entries) < len(distinct):
        n_rows = np.diff(entries, append=len(distinct))
        distinct = distinct[entries]

    rarer_scores, positives_are_rarer = cells.rarer_scores()
    rarer_scores.sort()
    rarer = np.bincount(distinct.searchsorted(rarer_scores), minlength=len(distinct)).astype(np.float64)
    if positives_are_rarer:
        return Tally(distinct, rarer, n_rows - rarer, cells.fixed)
    return Tally(distinct, n_rows - rarer, rarer, cells.fixed)
