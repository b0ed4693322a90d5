"""Decisions that share one threshold and one confusion matrix."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._types import Array
from .confusion import Confusion, count_decisions
from .cuts import flag, run_starts, sum_both_ways, sum_from


@dataclass(frozen=True, eq=False)
class Tally:
    """The weight of positives and of negatives, and the sum of any gains, at each distinct score in ascending order.

    Where an entry is a bin, `scores` has its lowest score and `highest` its highest.
    """

    scores: Array
    positives: Array
    negatives: Array
    fixed: Confusion = field(default_factory=Confusion)
    gains: tuple[Array | None, ...] = ()
    highest: Array | None = None

    def counts(self) -> Confusion:
        """The counts at every cut. Both sides are summed, so that an empty one is exactly zero."""
        (tp, fn), (fp, tn) = sum_both_ways(self.positives), sum_both_ways(self.negatives)
        counts = Confusion(tp, fp, fn, tn)
        return counts + self.fixed if any(isinstance(count, np.ndarray) or count for count in self.fixed) else counts

    def gained(self) -> list[Array]:
        """The sum of each gain over the cells that each cut flags."""
        return [np.broadcast_to(0.0, len(self.scores) + 1) if gain is None else sum_from(gain) for gain in self.gains]


@dataclass(frozen=True, eq=False)
class Cells:
    """Scored decisions: the rows of a binary problem, or (row, label) pairs.

    `fixed` counts further decisions that no threshold moves, such as those without a score. Each of
    `gains` has what flagging each cell adds to some sum, such as a term of an average. None stands for no change.
    """

    scores: Array
    truth: Array
    weight: Array | None = None
    fixed: Confusion = field(default_factory=Confusion)
    gains: tuple[Array | None, ...] = ()

    def count(self, threshold: float) -> Confusion:
        """The counts at one threshold."""
        return count_decisions(self.truth, flag(self.scores, threshold), self.weight) + self.fixed

    def tally(self) -> Tally:
        """Merge the cells of equal score."""
        if self.weight is None and not self.gains:
            return self._tally_rows()
        ordered = self.at(np.argsort(self.scores))
        starts = run_starts(ordered.scores)
        is_tied = len(starts) < len(self.scores)
        weight = 1.0 if ordered.weight is None else ordered.weight
        columns = (weight * ordered.truth, weight * ~ordered.truth, *ordered.gains)
        sums: Any = [np.add.reduceat(c, starts) if is_tied and c is not None else c for c in columns]
        return Tally(
            ordered.scores[starts] if is_tied else ordered.scores, sums[0], sums[1], self.fixed, tuple(sums[2:])
        )

    def at(self, index: Array | slice) -> "Cells":
        """Some of the cells."""
        weight, *gains = (None if column is None else column[index] for column in (self.weight, *self.gains))
        return Cells(self.scores[index], self.truth[index], weight, self.fixed, tuple(gains))

    def pieces(self, size: int) -> list["Cells"]:
        """Views of at most `size` cells each."""
        if 0 < len(self.scores) <= size:
            return [self]
        return [self.at(slice(start, start + size)) for start in range(0, len(self.scores), size)]

    @classmethod
    def join(cls, parts: list["Cells"]) -> "Cells":
        """Several pieces as one."""
        if len(parts) == 1:
            return parts[0]

        def joined(columns: tuple[Array | None, ...]) -> Any:
            if all(column is None for column in columns):
                return None
            pairs = zip(columns, parts, strict=True)
            return np.concatenate([np.zeros(len(p.scores)) if column is None else column for column, p in pairs])

        columns = zip(*((part.scores, part.truth, part.weight, *part.gains) for part in parts), strict=True)
        scores, truth, weight, *gains = map(joined, columns)
        return cls(scores, truth, weight, parts[0].fixed, tuple(gains))

    def _tally_rows(self) -> Tally:
        """Sorting the values, and those of the rarer class again, is faster than finding their order."""
        ordered = np.sort(self.scores)
        starts = run_starts(ordered)
        tied = len(starts) < len(ordered)
        distinct, sizes = (ordered[starts], np.diff(starts, append=len(ordered))) if tied else (ordered, 1)
        rare_is_positive = 2 * np.count_nonzero(self.truth) <= len(ordered)
        of_rare = np.sort(self.scores.compress(self.truth if rare_is_positive else ~self.truth))
        rare = np.bincount(distinct.searchsorted(of_rare), minlength=len(distinct)).astype(np.float64)
        return Tally(distinct, *((rare, sizes - rare) if rare_is_positive else (sizes - rare, rare)), self.fixed)
