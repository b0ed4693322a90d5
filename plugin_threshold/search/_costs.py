"""Weighted classifier search.

Koyejo, Natarajan, Ravikumar and Dhillon, "Consistent Binary Classification with Generalized Performance Metrics",
NeurIPS 2014, Algorithm 2. A threshold δ on P(y = 1 | x) is also the best classifier for the loss that weighs positives
by 1 - δ and negatives by δ. So:

1. For each candidate δ, fit the model with those weights on one part of the rows.
2. Evaluate the metric on the model's own predictions for the other rows.
3. Keep the δ with the best value.

Each candidate needs a model fit, so we search δ coarse to fine. `_estimators/cost_weighted.py` does the fitting.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._counts.confusion import Confusion, count_decisions
from .._errors import InfeasibleError
from .._types import Array
from ..metrics._expression import Values
from ..metrics._objective import Objective

# In logit(δ): how far the grid reaches beyond 1/2 and the positive rate, and how far it may ever be extended.
_MARGIN = 2.0
_LIMIT = 16.0


def search_costs(
    fit_and_predict: Callable[[Array], Array],
    objective: Objective,
    truth: Array,
    weight: Array | None,
    params: dict[str, Any],
    n_candidates: int,
) -> tuple[Array, Array, int]:
    """Return the δ that were tried, ascending, their utilities, and the index of the best.

    `fit_and_predict` gives a row of held-out decisions for each δ. Candidates are handled as logit(δ).
    """
    objective = objective.for_weight(weight)
    candidates = _first_grid(truth, weight, n_candidates)
    tried: dict[float, tuple[float, ...]] = {}
    while len(candidates):
        # Steps 1 and 2.
        for candidate, decided in zip(candidates, fit_and_predict(expit(candidates)), strict=True):
            counts = count_decisions(truth, decided, weight)
            tried[candidate] = (_utility(objective, truth, decided, weight, params, counts), *counts)
        # Step 3, among all that were tried so far.
        logits = np.array(sorted(tried))
        utility, *columns = np.array([tried[point] for point in logits]).T
        counts = Confusion(*columns)
        test = objective.constraints.test_counts(counts)
        best = _best(objective, logits, utility, counts, np.broadcast_to(test.nearest(), len(logits)))
        # The next round tries a point on either side of the best.
        candidates = _beside(logits, best, counts)[: n_candidates - len(tried)]
    if not test.met.any():
        raise InfeasibleError(f"Among the {len(tried)} costs tried: {test.why_not()}")
    return expit(logits), utility, best


def _first_grid(truth: Array, weight: Array | None, n_candidates: int) -> Array:
    """Choose costs that cover both 1/2, where accuracy is best, and the positive rate, for balanced accuracy."""
    rate = float(np.average(truth, weights=weight))
    if not 0 < rate < 1:
        raise ValueError("The rows that count (held out, and with a weight above zero) hold only one class. Change cv.")
    low, high = np.sort([0.0, logit(rate)]) + np.array([-_MARGIN, _MARGIN])
    return np.linspace(low, high, max(3, (n_candidates + 1) // 2))


def _utility(
    objective: Objective, truth: Array, decided: Array, weight: Array | None, params: dict[str, Any], counts: Confusion
) -> float:
    """Rate some decisions: by their counts, or by calling a function of labels."""
    metric = objective.metric
    if metric.is_black_box:
        return float(objective.utility(Values(metric.of_decisions(truth, decided, weight, params), False)))
    return float(objective.utility_of(counts))


def _best(objective: Objective, logits: Array, utility: Array, counts: Confusion, allowed: Array) -> int:
    """Find the best cost. Among equals it has the fewest errors, and then the mildest costs."""
    order = np.argsort(-np.abs(logits), kind="stable")
    return int(order[objective.best(utility[order], (counts.fp + counts.fn)[order], allowed[order])])


def _beside(logits: Array, best: int, counts: Confusion) -> Array:
    """Find the middles of the nearest gaps, on either side of the best, across which the decisions change.

    Beyond the grid, a step doubles the last gap.
    """
    table = np.array(tuple(counts))
    differing = np.flatnonzero((table != table[:, [best]]).any(axis=0))
    below = differing[differing < best]
    above = differing[differing > best]
    if len(below):
        lower = (logits[below[-1]] + logits[below[-1] + 1]) / 2
    else:
        lower = logits[0] - 2 * (logits[1] - logits[0])
    if len(above):
        upper = (logits[above[0] - 1] + logits[above[0]]) / 2
    else:
        upper = logits[-1] + 2 * (logits[-1] - logits[-2])
    return np.setdiff1d(np.clip([lower, upper], -_LIMIT, _LIMIT), logits)
