"""Decisions that share one threshold and one confusion matrix."""

from dataclasses import dataclass, field

import numpy as np

from .._types import Array
from .confusion import Confusion, count_decisions
from .cuts import flag, run_starts, sum_both_ways


@dataclass(frozen=True, eq=False)
class Tally:
    """The weight of positives and of negatives at each distinct score, in ascending order."""

    scores: Array
    positives: Array
    negatives: Array
    fixed: Confusion = field(default_factory=Confusion)

    def sweep(self) -> Confusion:
        """The counts at every cut. Both sides are summed, so that an empty one is exactly zero."""
        return sweep_sides(self.positives, self.negatives, self.fixed)


def sweep_sides(positives: Array, negatives: Array, fixed: Confusion) -> Confusion:
    """The counts at every cut, from the weight of each class at ascending scores."""
    (tp, fn), (fp, tn) = sum_both_ways(positives), sum_both_ways(negatives)
    counts = Confusion(tp, fp, fn, tn)
    return counts + fixed if any(isinstance(count, np.ndarray) or count for count in fixed) else counts


@dataclass(frozen=True, eq=False)
class Cells:
    """Scored decisions: the rows of a binary problem, or (row, label) pairs.

    `fixed` counts further decisions that no threshold moves, such as those without a score.
    """

    scores: Array
    truth: Array
    weight: Array | None = None
    fixed: Confusion = field(default_factory=Confusion)

    def count(self, threshold: float) -> Confusion:
        """The counts at one threshold."""
        return count_decisions(self.truth, flag(self.scores, threshold), self.weight) + self.fixed

    def tally(self, order: Array | None = None) -> Tally:
        """Merge the cells of equal score. `order` is the one that sorts them, if it is known."""
        if order is None and self.weight is None:
            return self._tally_rows()
        order = np.argsort(self.scores) if order is None else order
        scores, truth = self.scores[order], self.truth[order]
        weight = np.ones(len(order)) if self.weight is None else self.weight[order]
        starts = run_starts(scores)
        positives, negatives = weight * truth, weight * ~truth
        if len(starts) < len(scores):
            scores, positives, negatives = scores[starts], *(np.add.reduceat(s, starts) for s in (positives, negatives))
        return Tally(scores, positives, negatives, self.fixed)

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
