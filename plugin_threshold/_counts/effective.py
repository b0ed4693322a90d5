"""How many independent rows a weighted sample is worth.

Weights that are whole multiples of one unit are counts of rows, unless they look like prices. Any others are amounts.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .._types import Array
from .cells import Cells
from .tally import Tally

# Beyond these numbers of units, most floats are whole multiples of something, whether or not they are counts.
_LARGEST_COUNT = 2.0**40
_MOST_UNITS_IN_SMALLEST = 10**6
# How far a scaled count may be from a whole number: in units, and as a share of the largest count.
_SLACK = 1e-5
_ROUNDING = 1e-15
# More weights than this, most of which hold more units than this, are not taken for counts.
_FEW_WEIGHTS = 200
_MANY_UNITS = 1000
# The totals of fewer scores than this can share a factor by chance.
_SCORES_TO_SEE_A_FACTOR = 8


class Units(NamedTuple):
    """The weight that one independent row stands for, among positives and among negatives."""

    positive: float
    negative: float
    are_counts: bool

    @property
    def log_odds(self) -> float:
        """What the weights add to the log odds of a positive."""
        return float(np.log(self.positive) - np.log(self.negative))


def count_unit(weight: Array) -> float | None:
    """Find the largest weight of which all are whole multiples, if there is one. Their scale has no say."""
    smallest = float(weight.min())
    largest = float(weight.max())
    if smallest == largest:
        return smallest

    # Divide the smallest weight into ever more units, until no weight leaves a remainder.
    n_units = 1
    while n_units * (largest / smallest) < _LARGEST_COUNT:
        counts = weight / smallest * n_units
        remainders = np.abs(counts - np.round(counts))
        worst = remainders.argmax()
        # A finer unit must fit more closely, since it fits more often by chance.
        if remainders[worst] < _SLACK / n_units + _ROUNDING * counts.max():
            return smallest / n_units
        n_pieces = Fraction(counts[worst]).limit_denominator(_MOST_UNITS_IN_SMALLEST // n_units).denominator
        if n_pieces == 1:
            break
        n_units *= n_pieces
    return None


def _row_unit(weight: Array) -> float | None:
    """Find the weight of one row, if the weights are counts. Many finely divided ones are prices in cents."""
    unit = count_unit(weight)
    if unit is None or len(weight) <= _FEW_WEIGHTS:
        return unit
    n_finely_divided = np.count_nonzero(weight > (_MANY_UNITS + 0.5) * unit)
    return None if 2 * n_finely_divided > len(weight) else unit


def rows_worth(weight: Array) -> float:
    """Give the number of rows that counts add up to, or Kish's effective size for amounts."""
    if len(weight) == 0:
        return 0.0
    unit = _row_unit(weight)
    if unit is None:
        return float(weight.sum() / (weight @ weight / weight.sum()))
    return float(np.round(weight.sum() / unit))


def units_of(cells: Cells, tally: Tally | None) -> Units:
    """Find the weight of one row in each class, so that weighting a class is not taken for more rows of it.

    Given the cells' `tally`, neither is repeating every row of a class.
    """
    weight = np.ones(len(cells.truth)) if cells.weight is None else cells.weight
    sides = [side if len(side) else weight for side in (weight[cells.truth], weight[~cells.truth])]
    positive, negative = map(_row_unit, sides)
    if positive is not None and negative is not None:
        if tally is not None:
            positive = _with_factor(positive, tally.positives)
            negative = _with_factor(negative, tally.negatives)
        return Units(positive, negative, True)
    # Uneven amounts are worth fewer rows (Kish). One ratio serves both classes, since each one's own is noisy.
    means = [side.mean() for side in sides]
    ratios = [np.mean((side / mean) ** 2) for side, mean in zip(sides, means, strict=True)]
    ratio = np.average(ratios, weights=[1 / len(side) for side in sides])
    return Units(float(ratio * means[0]), float(ratio * means[1]), False)


def effective_counts(classes: Array, weight: Array | None, units: Array, n_classes: int = 2) -> Array:
    """Give Kish's effective size of each class, where all its rows in one unit, such as a group, count as one."""
    pairs, pair_of_row = np.unique(units * n_classes + classes, return_inverse=True)
    if weight is not None:
        weight = weight / weight.max()  # so that the squares cannot overflow
    pair_weights = np.bincount(pair_of_row, weight).astype(np.float64)
    class_of_pair = pairs % n_classes
    sums = np.bincount(class_of_pair, pair_weights, n_classes)
    squares = np.bincount(class_of_pair, pair_weights**2, n_classes)
    return sums**2 / np.where(squares > 0, squares, 1.0)


def with_factors(units: Array, totals: Array, starts: Array) -> Array:
    """Multiply the unit of each run of `totals` by any factor that all its numbers of rows share. No run is empty."""
    n_rows = np.round(totals / np.repeat(units, np.diff(starts)))
    n_rows = n_rows.clip(max=_LARGEST_COUNT).astype(np.int64)
    factors = np.gcd.reduceat(n_rows, starts[:-1])
    n_scores = np.add.reduceat(n_rows > 0, starts[:-1], dtype=np.intp)
    return units * np.where(n_scores >= _SCORES_TO_SEE_A_FACTOR, factors, 1)


def _with_factor(unit: float, totals: Array) -> float:
    return float(with_factors(np.array([unit]), totals, np.array([0, len(totals)]))[0])
