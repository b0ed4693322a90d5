"""Families of metrics with parameters."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._inputs.names import are_default, column_labels
from ._expression import COUNTS
from ._matrix import MatrixMetric
from ._metric import Metric
from ._named import f_beta_name, net_benefit_name


def fbeta(beta: float) -> Metric:
    """Make F-beta, which counts recall `beta` times as much as precision.

    Parameters
    ----------
    beta : float
        Zero or more. ``fbeta(2)`` is the metric named ``"f2"``.

    Returns
    -------
    Metric
        ``(1 + beta**2) * tp / (beta**2 * ap + pp)``.
    """
    return Metric(f_beta_name(_number("beta", beta, 0, 1e6)))


def weighted_error(fp: float = 1.0, fn: float = 1.0) -> Metric:
    """Make the total cost of the errors, a loss. With true probabilities its best threshold is ``fp / (fp + fn)``.

    Parameters
    ----------
    fp, fn : float, default=1
        The cost of one false positive and of one false negative.

    Returns
    -------
    Metric
        The loss.

    Examples
    --------
    >>> weighted_error(fp=1, fn=20)
    Metric('fp + 20 * fn', greater_is_better=False)
    """
    return Metric(_linear_formula({"fp": _number("fp", fp, 0), "fn": _number("fn", fn, 0)}), greater_is_better=False)


def weighted_accuracy(rho: float) -> Metric:
    """Make an accuracy with unequal rewards. With true probabilities its best threshold is `rho`.

    Parameters
    ----------
    rho : float
        The reward for a true negative, from 0 to 1. A true positive earns ``1 - rho``.

    Returns
    -------
    Metric
        ``((1 - rho) * tp + rho * tn) / n``.
    """
    rho = _number("rho", rho, 0, 1)
    return Metric(f"({_linear_formula({'tp': 1 - rho, 'tn': rho})}) / n")


def net_benefit(p: float) -> Metric:
    """Make the net benefit of decision curve analysis. With true probabilities its best threshold is `p`.

    Parameters
    ----------
    p : float
        The threshold probability, strictly between 0 and 1: the risk at which treating and not treating are equally
        good. At 0.1, one true positive is worth nine false ones.

    Returns
    -------
    Metric
        ``(tp - fp * p / (1 - p)) / n``. Its name, such as ``"net_benefit(0.1)"``, serves wherever a metric is text.

    Examples
    --------
    >>> net_benefit(0.2)([1, 1, 0, 0], [1, 1, 1, 0])
    0.4375
    """
    return Metric(net_benefit_name(p))


def linear_fractional(
    numerator: Mapping[str, float], denominator: Mapping[str, float], *, greater_is_better: bool = True
) -> Metric:
    """Make a ratio of two weighted sums of the counts.

    Parameters
    ----------
    numerator, denominator : dict of str to float
        The coefficient of each count. Use ``"n"`` for a constant share.
    greater_is_better : bool, default=True
        False for a loss.

    Returns
    -------
    Metric
        The ratio.

    Examples
    --------
    >>> print(linear_fractional({"tp": 1}, {"tp": 1, "fp": 1, "fn": 5}))
    (tp) / (tp + fp + 5 * fn)
    """
    return Metric(
        f"({_linear_formula(numerator)}) / ({_linear_formula(denominator)})", greater_is_better=greater_is_better
    )


def cost_matrix(costs: Any) -> Metric:
    """Make the mean cost of the predictions, a loss, where each kind of mistake has a cost of its own.

    Parameters
    ----------
    costs : array-like of shape (n_classes, n_classes)
        ``costs[i][j]`` is the cost of predicting class j for a row of class i. The classes are in sorted order, or
        for grades in the order of the grades. A frame's rows and columns are matched to the classes by name.

    Returns
    -------
    Metric
        The loss.

    Examples
    --------
    >>> cost_matrix([[0, 1, 4], [2, 0, 1], [9, 3, 0]])([0, 1, 2, 2], [0, 2, 0, 2])
    2.5
    """
    table = np.array(costs, dtype=object)
    if table.ndim != 2 or not 2 <= len(table) == table.shape[1]:
        raise ValueError(f"costs must be a square table, with a row and a column for each class; got {costs!r}.")
    rows = tuple(tuple(_number("Each cost", cost) for cost in row) for row in table)
    if np.ptp(rows, axis=1).max() == 0:
        raise ValueError("In these costs no prediction costs more than another, so there is nothing to tune.")
    sides = (column_labels(costs.T) if hasattr(costs, "iloc") else None, column_labels(costs))
    named = [side for side in sides if side is not None and not are_default(side)]
    return Metric(MatrixMetric("mean_cost", rows, (named[0], named[-1]) if named else None))


def _linear_formula(coefficients: Mapping[str, float]) -> str:
    """Write a sum of counts with these coefficients."""
    if not isinstance(coefficients, Mapping) or not coefficients or not set(coefficients) <= set(COUNTS):
        raise ValueError(f"Coefficients must be a dict whose keys are among {COUNTS}; got {coefficients!r}.")
    return " + ".join(
        count if factor == 1 else f"{_number(count, factor):.15g} * {count}" for count, factor in coefficients.items()
    )


def _number(name: str, value: float, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a finite number from {low:g} to {high:g}; got {value!r}.")
    return float(value)
