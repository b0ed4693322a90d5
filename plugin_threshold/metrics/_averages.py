"""Ways to combine the confusion matrices of labels, classes or rows into one value.

Each is a set of terms that add up over the parts, and a last step on their sums. A search can
therefore update the value as single decisions change, whatever the average is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._counts.confusion import Confusion, confusion_of
from .._types import Numbers
from ._expression import Values
from ._named import LOSSES

Evaluate = Callable[[Confusion], Values]


class Average(Protocol):
    """Additive terms, and the step from their sums to a value."""

    def terms(self, counts: Confusion, weight: Numbers = 1.0) -> list[Numbers]:
        """Return the terms of each part. `weight` is for parts that are rows."""

    def finish(self, sums: Sequence[Numbers]) -> Values:
        """Return the value, given the sum of each term."""


@dataclass(frozen=True)
class Pooled:
    """The micro average: the metric of the summed counts."""

    evaluate: Evaluate

    def terms(self, counts: Confusion, weight: Numbers = 1.0) -> list[Numbers]:
        return [weight * count for count in counts._counts()]

    def finish(self, sums: Sequence[Numbers]) -> Values:
        return self.evaluate(confusion_of(sums))


@dataclass(frozen=True)
class Mean:
    """The mean of the parts' values. It is undefined only where every part is."""

    evaluate: Evaluate
    zero_division: float
    importance: Callable[[Confusion], Numbers]

    def terms(self, counts: Confusion, weight: Numbers = 1.0) -> list[Numbers]:
        """Give each part's weighted value, its weight if it divides by zero, its weight, and 1 if it is NaN."""
        value, undefined = self.evaluate(counts)
        share = np.broadcast_to(weight * self.importance(counts), value.shape)
        failed = np.isnan(value) & ~undefined
        return [share * np.where(undefined | failed, 0.0, value), share * undefined, share, 1.0 * failed]

    def finish(self, sums: Sequence[Numbers]) -> Values:
        value, undefined_share, share, n_failed = sums
        undefined = np.asarray(undefined_share >= share * (1 - 1e-12))
        with np.errstate(all="ignore"):
            if np.isnan(self.zero_division):
                # The undefined parts are left out.
                mean = np.divide(value, share - undefined_share)
            else:
                mean = np.divide(value + self.zero_division * undefined_share, share)
        mean = np.where(undefined, self.zero_division, mean)
        mean = np.where(n_failed > 0.5, np.nan, mean)
        return Values(mean, np.broadcast_to(undefined, mean.shape))


@dataclass(frozen=True)
class Agreement:
    """Accuracy, error rate, MCC or kappa over several classes, as scikit-learn defines them."""

    NAMES = ("accuracy", "error_rate", "hamming_loss", "zero_one_loss", "mcc", "kappa")

    name: str
    zero_division: float
    scale: float = 1.0
    shift: float = 0.0

    def terms(self, counts: Confusion, weight: Numbers = 1.0) -> list[Numbers]:
        # Undecided rows are neither right nor wrong.
        counted = counts.tp + counts.up if self.name in LOSSES else counts.tp
        return [counted, counts.ap, counts.pp * counts.ap, counts.pp * counts.pn, counts.ap * counts.an]

    def finish(self, sums: Sequence[Numbers]) -> Values:
        right, n, chance, spread_predicted, spread_actual = sums
        if self.name == "mcc":
            spread_predicted = np.where(spread_predicted > 1e-12 * n**2, spread_predicted, 0.0)
            numerator = right * n - chance
            denominator = np.sqrt(spread_predicted * spread_actual)
        elif self.name == "kappa":
            numerator = right * n - chance
            denominator = n**2 - chance
        else:
            numerator = right if self.name == "accuracy" else n - right
            denominator = n
        with np.errstate(all="ignore"):
            value = np.where(
                denominator == 0, self.zero_division, self.scale * np.divide(numerator, denominator) + self.shift
            )
        return Values(value, np.broadcast_to(denominator == 0, value.shape))


def across_segments(how: str, low: Numbers, high: Numbers, undefined: Numbers, *, sign: float) -> Values:
    """Compare a metric's lowest and highest value in any segment.

    A "gap" is their difference, and a "ratio" their quotient. For "each" it is the worse one, which is the lowest if
    `sign` is positive.
    """
    with np.errstate(all="ignore"):
        if how == "gap":
            return Values(high - low, undefined)
        if how == "ratio":
            ratio = np.where(high > 0, np.divide(low, high), 0.0)
            return Values(ratio, undefined | (high <= 0) | (low < 0))
    return Values(low if sign > 0 else high, undefined)


def equally(counts: Confusion) -> Numbers:
    """Weight every label or row alike."""
    return 1.0


def if_counted(counts: Confusion) -> Numbers:
    """Count a segment if it has rows, and a label if it is known for some row."""
    return 1.0 * (counts.n > 0)


def by_support(counts: Confusion) -> Numbers:
    """Weight each label or class by its number of positives."""
    return counts.ap


def if_seen(counts: Confusion) -> Numbers:
    """Count a class if it occurs or is predicted, as in scikit-learn's macro averages."""
    return 1.0 * (counts.ap + counts.pp > 0)


def if_present(counts: Confusion) -> Numbers:
    """Count a class if it occurs, as in scikit-learn's balanced accuracy."""
    return 1.0 * (counts.ap > 0)
