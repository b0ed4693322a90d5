"""What stands in for a metric where it divides by zero, and whether a threshold can win with it.

The usual 0 is safe for F1 or MCC, where it is no better than guessing. For ``-(fp / tp)`` it would beat every real
value, and a search would flag nobody to get it.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._counts.confusion import Confusion

if TYPE_CHECKING:
    from ._metric import Metric

_POSITIVES, _FLAG_RATES = np.repeat([20.0, 100, 200, 360], 3), np.tile([0.05, 0.5, 0.95], 4)
_TP, _FP = np.round(_POSITIVES * _FLAG_RATES), np.round((400 - _POSITIVES) * _FLAG_RATES)
# Guesses, and rules that do a little better: log(mcc), say, has no value for a guess.
_TP, _FP, _POSITIVES = np.r_[_TP, np.ceil(_TP * 1.04)], np.r_[_FP, np.floor(_FP * 0.9)], np.tile(_POSITIVES, 2)
_GUESSES = Confusion(_TP, _FP, _POSITIVES - _TP, 400 - _POSITIVES - _FP)
_ALL_WRONG = Confusion(*np.array([[0.0], [200], [200], [0]]))


class StandIn(NamedTuple):
    """The value of a metric where it divides by zero.

    Where both classes occur, other decisions would avoid the division, and any `penalty` takes the place of `value`.
    """

    value: float
    may_win: bool
    penalty: float | None = None


def choose_stand_in(metric: "Metric", sign: float, *, is_part: bool) -> StandIn:
    """The stand-in when `sign` times the metric is maximised. `is_part` is for a label, class or row of an average."""
    if metric._sets_zero_division:
        return StandIn(metric.zero_division, sign > 0)
    name, scale, shift = metric._affine()
    if name is not None:
        return StandIn(shift, sign * scale > 0)
    # Inside an average the stand-in moves with an added constant, which must not change the best threshold.
    value = shift if is_part else 0.0
    guesses, all_wrong = (sign * _real_values(metric, counts) for counts in (_GUESSES, _ALL_WRONG))
    if not (guesses < sign * value - 1e-9 * np.abs(guesses)).any():
        return StandIn(value, True)
    # This is NaN, which never wins, for a metric that has no worst value.
    worst = np.minimum(all_wrong[0], np.nanmin(guesses))
    return StandIn(value, is_part, sign * float(worst))


def _real_values(metric: "Metric", counts: Confusion) -> np.ndarray:
    value, undefined = metric._evaluate(counts)
    return np.where(undefined | np.isinf(value), np.nan, value)
