"""The tallies of many labels, segments or resamples, end to end, so that one pass serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._types import Array
from .cells import Tally
from .confusion import Confusion
from .cuts import just_above, threshold_between
from .matrix import MatrixCells

# Parts with more cells than this are sorted faster one by one.
_LONG_PART = 200


@dataclass(frozen=True, eq=False)
class Tallies:
    """Part p has the entries from ``starts[p]`` to ``starts[p + 1]``, and `fixed` has an entry for each part.

    Its cuts are laid end to end too. There is one more of them than of entries, and they begin at ``first_cuts[p]``.
    """

    scores: Array
    positives: Array
    negatives: Array
    starts: Array
    fixed: Confusion
    highest: Array

    @classmethod
    def of(cls, parts: MatrixCells) -> "Tallies":
        """Merge the cells of equal score within each part."""
        if len(parts.scores) > _LONG_PART * len(parts):
            return cls.join([parts.cells(part).tally() for part in range(len(parts))])
        part = np.repeat(np.arange(len(parts), dtype=np.min_scalar_type(len(parts))), np.diff(parts.starts))
        order = np.argsort(parts.scores)
        order = order[np.argsort(part[order], kind="stable")]
        scores, truth, weight = (
            parts.scores[order],
            parts.truth[order],
            1.0 if parts.weight is None else parts.weight[order],
        )
        is_new = np.ones(len(scores), dtype=bool)
        is_new[1:] = (scores[1:] != scores[:-1]) | (part[1:] != part[:-1])
        entries = np.flatnonzero(is_new)
        positives, negatives = (np.add.reduceat(weight * side, entries) for side in (truth, ~truth))
        return cls(
            scores[entries], positives, negatives, entries.searchsorted(parts.starts), parts.fixed, scores[entries]
        )

    @classmethod
    def join(cls, parts: Sequence[Tally]) -> "Tallies":
        """Several tallies as one."""
        scores, positives, negatives = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("scores", "positives", "negatives")
        )
        is_binned = any(part.highest is not None for part in parts)
        highest = np.concatenate([p.scores if p.highest is None else p.highest for p in parts]) if is_binned else scores
        starts, fixed = (
            np.cumsum([0, *(len(part.scores) for part in parts)]),
            np.array([[*part.fixed] for part in parts]),
        )
        return cls(scores, positives, negatives, starts, Confusion(*fixed.T), highest)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, part: int) -> Tally:
        run = slice(self.starts[part], self.starts[part + 1])
        return Tally(
            self.scores[run], self.positives[run], self.negatives[run], self.fixed[part], (), self.highest[run]
        )

    def between(self, first: int, stop: int) -> "Tallies":
        """Some neighbouring parts on their own."""
        starts = self.starts[first : stop + 1]
        run = slice(starts[0], starts[-1])
        sides = self.positives[run], self.negatives[run]
        return Tallies(self.scores[run], *sides, starts - starts[0], self.fixed[first:stop], self.highest[run])

    @cached_property
    def sizes(self) -> Array:
        """How many entries each part has."""
        return np.diff(self.starts)

    @cached_property
    def first_cuts(self) -> Array:
        """The cut of each part that flags all its entries."""
        return self.starts[:-1] + np.arange(len(self))

    def at_entries(self, values: Array) -> Array:
        """A value of each part, at each of its entries."""
        return np.repeat(values, self.sizes)

    def at_cuts(self, values: Array) -> Array:
        """A value of each part, at each of its cuts."""
        return np.repeat(values, self.sizes + 1)

    def sums(self, values: Array) -> Array:
        """The sum over each part of a value at each entry."""
        sums, has_any = np.zeros(len(self)), self.sizes > 0
        sums[has_any] = np.add.reduceat(values, self.starts[:-1][has_any], dtype=np.float64)
        return sums

    def counts(self) -> Confusion:
        """The counts at every cut, as `Tally.counts` gives them."""
        (tp, fn), (fp, tn) = self.sum_both_ways(self.positives), self.sum_both_ways(self.negatives)
        counts = Confusion(tp, fp, fn, tn)
        return counts + self.fixed._map(self.at_cuts) if any(map(np.any, self.fixed)) else counts

    def sum_both_ways(self, amounts: Array) -> tuple[Array, Array]:
        """For each cut, the sum of the amounts of its part that it flags, and of those that it does not."""
        if amounts.sum() < 2**53 and ((whole := amounts.astype(np.int64)) == amounts).all():
            running = np.zeros(len(amounts) + 1)
            running[1:] = whole.cumsum()
            at_cuts = np.insert(running[1:], self.starts[:-1], running[self.starts[:-1]])
            return self.at_cuts(running[self.starts[1:]]) - at_cuts, at_cuts - self.at_cuts(running[self.starts[:-1]])
        # One running sum would carry the rounding of each part into the next. So parts of like size make up a matrix.
        above, below = np.zeros((2, len(amounts) + len(self)))
        size_class = np.frexp(self.sizes)[1]
        for parts in (np.flatnonzero(size_class == each) for each in np.unique(size_class[self.sizes > 0])):
            columns = np.arange(self.sizes[parts].max())
            is_real = columns < self.sizes[parts, None]
            entries, cuts = ((firsts[parts, None] + columns)[is_real] for firsts in (self.starts, self.first_cuts))
            matrix = np.zeros(is_real.shape)
            matrix[is_real] = amounts[entries]
            below[cuts + 1], above[cuts] = (
                matrix.cumsum(axis=1)[is_real],
                matrix[:, ::-1].cumsum(axis=1)[:, ::-1][is_real],
            )
        return above, below

    def thresholds(self, cuts: Array) -> Array:
        """The threshold of one cut of each part, or NaN for a part with no entries."""
        entry = cuts - np.arange(len(self))
        if not len(self.scores):
            return np.full(len(self), np.nan)
        below, above = self.highest.take(entry - 1, mode="clip"), self.scores.take(entry, mode="clip")
        ends = [self.sizes == 0, entry == self.starts[:-1], entry == self.starts[1:]]
        return np.select(ends, [np.nan, above, just_above(below)], threshold_between(below, above)).astype(np.float64)
