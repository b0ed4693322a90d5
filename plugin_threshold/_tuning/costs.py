"""Searching the class costs δ, where every candidate is dear."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._counts.confusion import Confusion, count_decisions
from .._errors import InfeasibleError
from .._types import Array
from ..metrics._expression import Values
from ..metrics._objective import Objective
from ..metrics._shortfall import nearest
from ..search._problems import Curve

# In logit(δ): how far the grid reaches beyond 1/2 and the positive rate, and how far it may ever be extended.
_MARGIN = 2.0
_LIMIT = 16.0


def search_costs(
    decide: Callable[[Array], Array],
    objective: Objective,
    truth: Array,
    weight: Array | None,
    params: dict[str, Any],
    n_candidates: int,
) -> tuple[Array, Array, int]:
    """The δ that were tried, ascending, their merits, and the index of the best.

    `decide` gives a row of held-out decisions for each δ. Accuracy is best at 1/2 and balanced accuracy
    at the positive rate, so a grid covers both. Each later round tries a point on either side of the best.
    """
    rate = float(np.average(truth, weights=weight))
    if not 0 < rate < 1:
        raise ValueError("The rows that count (held out, and with a weight above zero) hold only one class. Change cv.")
    objective = objective if weight is None else objective.for_weight(float(weight.mean()))
    low, high = np.sort([0.0, logit(rate)]) + np.array([-_MARGIN, _MARGIN])
    pending = np.linspace(low, high, max(3, (n_candidates + 1) // 2))
    trials: dict[float, tuple[float, ...]] = {}
    while len(pending):
        for position, decided in zip(pending, decide(expit(pending)), strict=True):
            counts = count_decisions(truth, decided, weight)
            trials[position] = (_merit(objective, truth, decided, weight, params, counts), *counts)
        positions = np.array(sorted(trials))
        merit, *columns = np.array([trials[position] for position in positions]).T
        counts = Confusion(*columns)
        bounded = [measure.of_counts(counts) for measure in objective.bounded]
        allowed = nearest(objective.constraints, bounded) if bounded else np.ones(len(merit), dtype=bool)
        best = _best(objective, positions, merit, counts, allowed)
        pending = _beside(positions, best, counts)[: n_candidates - len(trials)]
    try:
        objective.allowed(lambda measure: measure.of_counts(counts))
    except InfeasibleError as error:
        raise InfeasibleError(f"Among the {len(trials)} costs tried: {error}") from None
    return expit(positions), merit, best


def _merit(
    objective: Objective, truth: Array, decided: Array, weight: Array | None, params: dict[str, Any], counts: Confusion
) -> float:
    measure = objective.measure
    if measure.is_black_box:
        return float(objective.merit(Values(measure.of_decisions(truth, decided, weight, params), False)))
    return float(objective.merit(measure.of_counts(counts)))


def _best(objective: Objective, positions: Array, merit: Array, counts: Confusion, allowed: Array) -> int:
    """Among equals the best has the fewest errors, and then the mildest costs."""
    order = np.argsort(-np.abs(positions), kind="stable")
    curve = Curve(positions[order], merit[order], (counts.fp + counts.fn)[order], allowed[order])
    return int(order[curve.best(objective)])


def _beside(positions: Array, best: int, counts: Confusion) -> Array:
    """The middles of the nearest gaps, on either side of the best, across which the decisions change.

    Beyond the grid, a step doubles the last gap.
    """
    table = np.array(tuple(counts))
    differs = np.flatnonzero((table != table[:, [best]]).any(axis=0))
    below, above = differs[differs < best], differs[differs > best]
    lower = positions[below[-1] : below[-1] + 2].mean() if len(below) else 3 * positions[0] - 2 * positions[1]
    upper = positions[above[0] - 1 : above[0] + 1].mean() if len(above) else 3 * positions[-1] - 2 * positions[-2]
    return np.setdiff1d(np.clip([lower, upper], -_LIMIT, _LIMIT), positions)
