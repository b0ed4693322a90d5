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
from .._counts.tally import Tally
from .._types import Array, Numbers
from ..metrics._objective import Objective
from ..metrics._properties import is_bounded_ratio
from ..metrics._ties import best_in_each_part
from ._sweep import Sweep

_Rule = TypeVar("_Rule")

_STEP = 1e-5
# Slopes are differences, which are good to about ten digits.
_PRECISION_OF_SLOPES = 1e-9


def dinkelbach(
    rule: _Rule, utility: Callable[[_Rule], float], best_on_tangent: Callable[[_Rule], _Rule], objective: Objective
) -> tuple[_Rule, int]:
    """Return the last rule, and the number of rounds."""
    reached = utility(rule)
    n_rounds = 0
    while True:
        other = best_on_tangent(rule)
        n_rounds += 1
        new = utility(other)
        tolerance = objective.tolerance(max(new, reached))
        has_risen = new - reached > tolerance  # False for NaN, as when both are minus infinity
        if not has_risen:
            # Among equals, the later rule is the one that the tie rule chose.
            is_as_good = new - reached >= -tolerance
            return (other if is_as_good else rule), n_rounds
        rule = other
        reached = new


# From here on, a rule is one cut of a sweep for each of several labels or segments.


def most_gain(sweep: Sweep, allowed: Array, gain: Array) -> Array:
    """Choose each part's allowed cut with the most gain."""

    def tolerance(tops: Numbers) -> Numbers:
        return _PRECISION_OF_SLOPES * np.abs(tops).max()

    return best_in_each_part(gain, sweep.errors, allowed, sweep.tally.first_cuts, tolerance)


def gain_toward(sweep: Sweep, angle: float) -> Array:
    """Rate each cut, where the angle runs from caring only for recall to caring only for specificity."""
    whole = total(sweep.counts[sweep.tally.first_cuts])
    per_tp = np.cos(angle) / (whole.ap or 1.0)
    per_fp = -np.sin(angle) / (whole.an or 1.0)
    return per_tp * sweep.counts.tp + per_fp * sweep.counts.fp


def maximise_pooled(sweep: Sweep, best: Callable[[Array], Array]) -> tuple[Array, int, bool]:
    """Run Dinkelbach's method on the pooled counts, given the `best` rule for a gain at each cut.

    Returns the rule, the number of rounds, and whether the rule is exact.
    """
    objective = sweep.objective

    def utility_of(rule: Array) -> float:
        return float(objective.utility_of(total(sweep.counts[rule])))

    def best_on_tangent(rule: Array) -> Array:
        # A small step up and down in tp, and then in fp, gives the two slopes.
        at = total(sweep.counts[rule])
        more_tp = _STEP * at.ap * np.array([1, -1, 0, 0])
        more_fp = _STEP * at.an * np.array([0, 0, 1, -1])
        around = objective.utility_of(at + Confusion(more_tp, more_fp, -more_tp, -more_fp))
        if not np.isfinite(around).all():
            return rule
        per_tp, per_fp = (around[::2] - around[1::2]) / np.maximum([at.ap, at.an], 1e-300)
        return best(per_tp * sweep.counts.tp + per_fp * sweep.counts.fp)

    start = best(gain_toward(sweep, np.pi / 4))
    rule, n_rounds = dinkelbach(start, utility_of, best_on_tangent, objective)
    # A tangent says nothing where the metric divides by zero.
    is_defined = not objective.metric.of_counts(total(sweep.counts[rule])).undefined
    return rule, n_rounds, is_defined and sweep.is_exact and is_bounded_ratio(objective.metric)


def thresholds_of_rule(tally: Tally, rule: Array, shared: float) -> Array:
    """Give a part that flags all its rows or none the `shared` threshold if that does too, for its new rows."""
    is_at_an_end = (rule == tally.first_cuts) | (rule == tally.last_cuts)
    return np.where(is_at_an_end & (rule == tally.cuts_at(shared)), shared, tally.thresholds(rule))
