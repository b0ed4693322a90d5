"""The exact optimum of a ratio of two linear functions, such as F-beta, Jaccard or kappa, over several thresholds.

Dinkelbach, "On Nonlinear Fractional Programming", Management Science, 1967. To maximise A / B:

1. Let λ be the ratio that the current rule reaches.
2. Find the rule that maximises A - λB. That is linear, so it falls apart into easy problems.
3. Repeat until the ratio stops rising, which takes about six rounds.

A - λB is the metric's tangent at the current rule. So the same steps give a good start for any other metric.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from .._counts.confusion import Confusion, total
from .._counts.cuts import flag
from .._counts.tallies import Tallies
from .._types import Array, Numbers
from ..metrics._expression import operations_in
from ..metrics._objective import Objective

Rule = TypeVar("Rule")

TPR, TNR = (rates.ravel() for rates in np.meshgrid(np.linspace(0.05, 0.95, 7), np.linspace(0.1, 0.9, 7)))
# Slopes are differences, which are good to about ten digits.
_STEP, _TIE = 1e-5, 1e-9


def dinkelbach(
    rule: Rule, utility: Callable[[Rule], float], best_on_tangent: Callable[[Rule], Rule], objective: Objective
) -> tuple[Rule, int]:
    """The last rule, and the number of rounds."""
    n_rounds, reached = 0, utility(rule)
    while True:
        other, n_rounds = best_on_tangent(rule), n_rounds + 1
        gain, tolerance = (new := utility(other)) - reached, objective.tolerance(max(new, reached))
        if not gain > tolerance:
            return other if gain >= -tolerance else rule, n_rounds
        rule, reached = other, new


def on_grid(objective: Objective, tpr: Array = TPR, tnr: Array = TNR) -> Array:
    """The utility at some pairs of rates."""
    return objective.utility(
        objective.metric.of_counts(Confusion(230 * tpr, 770 * (1 - tnr), 230 * (1 - tpr), 770 * tnr))
    )


def is_linear_fractional(objective: Objective) -> bool:
    """Whether the metric is one linear function of the counts, divided by another that keeps its sign."""
    term = objective.metric.base._term()
    if term is None or not operations_in(term) <= {"+", "-", "*", "/", "neg"}:
        return False
    values, terms = on_grid(objective), np.column_stack([np.ones_like(TPR), TPR, TNR])
    if not np.isfinite(values).all():
        return False
    values = (values - values.mean()) / (np.ptp(values) or 1.0)
    _, sizes, solutions = np.linalg.svd(np.hstack([terms, values[:, None] * terms]), full_matrices=False)
    at_corners = np.array([[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]]) @ solutions[-1, 3:]
    return bool(sizes[-1] < 1e-9 and (at_corners.min() > -1e-9 or at_corners.max() < 1e-9))


def is_bounded_ratio(objective: Objective) -> bool:
    """Whether Dinkelbach's method suits the metric. With a ratio such as tp / fp, step 2 would end where fp is 0."""
    near_corners = on_grid(objective, *np.array([[0, 0, 1, 1], [0, 1, 0, 1]]).clip(1e-9, 1 - 1e-9))
    return is_linear_fractional(objective) and near_corners.max() <= 1e4 * np.abs(on_grid(objective)).max()


class Parts:
    """Every cut of several labels or segments, end to end. A rule is one index into them for each part.

    The objective sees `counts`, which come from any `expected` tallies. Constraints see the `observed` ones.
    """

    def __init__(self, tallies: Tallies, expected: Tallies | None = None) -> None:
        self.tallies, self.observed = tallies, tallies.counts()
        self.counts = self.observed if expected is None else expected.counts()
        self.sizes, self.starts = tallies.sizes + 1, tallies.first_cuts
        self.allowed = np.ones(self.sizes.sum(), dtype=bool)

    def __len__(self) -> int:
        return len(self.tallies)

    def run(self, part: int) -> slice:
        """The cuts of one part."""
        return slice(self.starts[part], self.starts[part] + self.sizes[part])

    def best(self, gain: Array, allowed: Array | None = None) -> Array:
        """Each part's allowed cut with the most gain. Among equals it has the fewest errors, then is the highest."""
        gain = np.where(self.allowed if allowed is None else allowed, gain, -np.inf)
        tops = np.maximum.reduceat(gain, self.starts)
        tied = np.flatnonzero(gain >= np.repeat(tops - _TIE * np.abs(tops).max(), self.sizes))
        part, errors = self.starts.searchsorted(tied, "right"), self.counts.fp[tied] + self.counts.fn[tied]
        order = np.lexsort((-np.round(errors / (errors.max() or 1.0), 11), part))
        return tied[order[part.searchsorted(np.arange(1, len(self) + 1), "right") - 1]]

    def toward(self, angle: float) -> Array:
        """The gain of each cut, where the angle runs from caring only for recall to caring only for specificity."""
        whole = total(self.counts[self.starts])
        return self._linear(np.cos(angle) / (whole.ap or 1.0), -np.sin(angle) / (whole.an or 1.0))

    def maximise(self, objective: Objective, best: Callable[[Array], Array]) -> tuple[Array, int, bool]:
        """Dinkelbach's method on the pooled counts, given the `best` rule for a gain. Also whether that is exact."""

        def utility(counts: Confusion) -> Numbers:
            return objective.utility(objective.metric.of_counts(counts))

        def best_on_tangent(rule: Array) -> Array:
            at = total(self.counts[rule])
            more_tp, more_fp = _STEP * at.ap * np.array([1, -1, 0, 0]), _STEP * at.an * np.array([0, 0, 1, -1])
            around = utility(at + Confusion(more_tp, more_fp, -more_tp, -more_fp))
            if not np.isfinite(around).all():
                return rule
            return best(self._linear(*(around[::2] - around[1::2]) / np.maximum([at.ap, at.an], 1e-300)))

        start = best(self.toward(np.pi / 4))
        rule, n_rounds = dinkelbach(start, lambda r: float(utility(total(self.counts[r]))), best_on_tangent, objective)
        # A tangent says nothing where the metric divides by zero.
        is_defined = not objective.metric.of_counts(total(self.counts[rule])).undefined
        return rule, n_rounds, is_defined and self.counts is self.observed and is_bounded_ratio(objective)

    def cuts_at(self, threshold: float) -> Array:
        """The rule that a shared threshold stands for."""
        return self.starts + self.tallies.sums(~flag(self.tallies.scores, threshold)).astype(np.intp)

    def thresholds(self, rule: Array, shared: float) -> Array:
        """A part that flags all its rows or none keeps the `shared` threshold if that does too, for its new rows."""
        is_at_an_end = (rule == self.starts) | (rule == self.starts + self.sizes - 1)
        return np.where(is_at_an_end & (rule == self.cuts_at(shared)), shared, self.tallies.thresholds(rule))

    def _linear(self, per_tp: float, per_fp: float) -> Array:
        return per_tp * self.counts.tp + per_fp * self.counts.fp
