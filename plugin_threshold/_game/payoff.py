"""A metric as two tables over the numbers of predicted and of actual positives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._counts.confusion import Confusion
from .._errors import check_choice
from .._types import Array, Numbers
from ..metrics._base import choose_zero_division
from ..metrics._expression import Values
from ..metrics._metric import Metric

SPECIAL_CASES = ("auto", "positive", "negative", "both", "none")
# Below four rows every metric is affine in tp, so a metric is first tried on this many.
_PROBE_SIZE = 12
_CACHED_SIZES = 8


@dataclass(frozen=True)
class Tables:
    """With k predicted and l actual positives, a metric is ``unit * (slope[k, l] * tp + intercept[k, l])``.

    `unit` is the distance from its worst value to its best, so that the solvers always see one scale.
    """

    slope: Array
    intercept: Array
    unit: float

    @cached_property
    def factors(self) -> tuple[Array, Array]:
        """Thin matrices with ``left @ right`` close to `slope`. Their rank is 1 for MCC, and about 10 for F1."""
        left, strength, right = np.linalg.svd(self.slope)
        rank = max(1, np.count_nonzero(strength > 1e-7 * strength[0]))
        return left[:, :rank] * strength[:rank], right[:rank]


class Payoff:
    """A metric times `sign`, to be maximised, with its special cases. It refuses a metric that is not affine in tp.

    The positive special case applies where either vector holds no 1, and the negative one where either
    holds no 0. The payoff there is the perfect score if the two vectors agree, and else nothing.
    """

    def __init__(self, metric: Metric, sign: float, special_cases: str = "auto") -> None:
        check_choice("special_cases", special_cases, SPECIAL_CASES)
        self.metric = metric
        self.sign = sign
        if special_cases == "auto":
            # A metric needs a special case exactly where it cannot score a perfect answer.
            self.positive = bool(self._values(_PROBE_SIZE, 0, 0, 0).undefined)
            self.negative = bool(self._values(_PROBE_SIZE, _PROBE_SIZE, _PROBE_SIZE, _PROBE_SIZE).undefined)
        else:
            self.positive = special_cases in ("positive", "both")
            self.negative = special_cases in ("negative", "both")
        self._cache: dict[int, Tables] = {}
        self.tables(_PROBE_SIZE)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cache": {}}

    def tables(self, n: int) -> Tables:
        """Return the tables for a batch of `n` rows. Those of the sizes last used are kept."""
        tables = self._cache.pop(n, None) or self._tabulate(n)
        self._cache = dict([*self._cache.items(), (n, tables)][-_CACHED_SIZES:])
        return tables

    def _tabulate(self, n: int) -> Tables:
        """Write the metric as a line in tp, for each number of predicted and actual positives among n rows."""
        predicted, actual, least, most = _grid(n)
        # One row is too few for some metrics to be defined anywhere.
        perfect, nothing = self._extremes(max(n, 2))
        at_zero_division = choose_zero_division(self.metric, self.sign, is_part=False)
        # With none of a class that the metric needs, only a player who says so is paid.
        special_counts = []
        if self.positive:
            special_counts.append(0)
        if self.negative:
            special_counts.append(n)

        def payoff(tp: Array) -> Array:
            value, undefined = self._values(n, predicted, actual, tp)
            if not at_zero_division.may_win or np.isnan(at_zero_division.value):
                value[undefined] = nothing
            else:
                value[undefined] = self.sign * at_zero_division.value
            for edge in special_counts:
                value[edge, :] = nothing
                value[:, edge] = nothing
                value[edge, edge] = perfect
            if np.isnan(value).any():
                raise self._refusal("it is not a finite number for every confusion matrix")
            return value

        # Draw a line through the fewest and the most true positives, and check it in between.
        at_least = payoff(least)
        at_most = payoff(most)
        slope = (at_most - at_least) / np.maximum(most - least, 1)
        intercept = at_least - slope * least
        for inner in (least + 1, (least + most) // 2, most - 1):
            tp = np.clip(inner, least, most)
            value = payoff(tp)
            error = np.abs(slope * tp + intercept - value)
            if (error > 1e-9 * np.maximum(1, np.abs(value))).any():
                raise self._refusal(
                    "it is not linear in tp once the numbers of predicted and actual positives are fixed"
                )
        unit = float(np.ptp([at_least, at_most])) or 1.0
        return Tables(slope / unit, intercept / unit, unit)

    def _extremes(self, n: int) -> tuple[float, float]:
        """Return the perfect score, and the score for a miss: 0, or the worst value on a scale that 0 does not fit."""
        predicted, actual, least, most = _grid(n)
        values = [self._values(n, predicted, actual, tp) for tp in (least, most)]
        defined = np.array([np.where(undefined, np.nan, value) for value, undefined in values])
        all_right = np.diagonal(defined[1])
        if np.isnan(all_right).all():
            raise self._refusal("it is undefined wherever all decisions are right")
        perfect = float(np.nanmax(all_right))
        worst = float(np.nanmin(defined))
        return perfect, 0.0 if worst <= 0 < perfect else worst

    def _values(self, n: int, predicted: Numbers, actual: Numbers, tp: Numbers) -> Values:
        tp = np.asarray(tp, dtype=np.float64)
        value, undefined = self.metric._values(Confusion(tp, predicted - tp, actual - tp, n - predicted - actual + tp))
        return Values(self.sign * value, undefined)

    def _refusal(self, reason: str) -> ValueError:
        return unsupported_error(self.metric, reason)


def unsupported_error(metric: Metric, reason: str) -> ValueError:
    """Return the refusal of a metric that the game cannot express."""
    return ValueError(
        f"The adversarial loss cannot use {metric.name}: {reason}. Train with cross-entropy instead, and tune "
        "the threshold for this metric with find_threshold or ThresholdedClassifier, which take any metric."
    )


def _grid(n: int) -> tuple[Array, Array, Array, Array]:
    """Give every number of predicted and of actual positives, and the least and most true positives that they allow."""
    actual = np.arange(n + 1.0)
    predicted = actual[:, None]
    return predicted, actual, np.maximum(0, predicted + actual - n), np.minimum(predicted, actual)
