"""Where a threshold stands between the scores that it separates.

Among m distinct scores in ascending order there are m + 1 cuts. Cut i flags the scores from
index i up, so cut 0 flags everybody and cut m nobody.
"""

import numpy as np

from .._inputs.arrays import NARROW_TYPES
from .._types import Array, Numbers


def threshold_between(below: Numbers, above: Numbers) -> Numbers:
    """Return the midpoint in the scores' own dtype, or `above` where no float lies between."""
    middle = below / below.dtype.type(2) + above / above.dtype.type(2)
    return np.where((below < middle) & (middle <= above), middle, above)


def just_above(score: Numbers) -> Numbers:
    """Return the next float in the score's dtype: the threshold that flags nobody."""
    with np.errstate(over="ignore", under="ignore"):
        return np.nextafter(score, score.dtype.type(np.inf))


def threshold_of_cut(distinct: Array, cut: int) -> float:
    """Return the threshold of one cut."""
    if cut == 0:
        return float(distinct[0])
    if cut == len(distinct):
        return float(just_above(distinct[-1]))
    return float(threshold_between(distinct[cut - 1], distinct[cut]))


def thresholds_of_cuts(distinct: Array) -> Array:
    """Return the threshold of every cut, ascending, as float64."""
    parts = [distinct[:1], threshold_between(distinct[:-1], distinct[1:]), just_above(distinct[-1:])]
    return np.concatenate(parts, dtype=np.float64)


def round_up_to(score_type: str, thresholds: Numbers) -> Numbers:
    """Return the least number of a narrow float type that reaches each threshold.

    It decides that type's scores alike.
    """
    n_bits, least_exponent = NARROW_TYPES[score_type]
    exponent = np.maximum(np.frexp(thresholds)[1] - 1, least_exponent)
    spacing = np.ldexp(1.0, exponent - n_bits + 1)
    return np.ceil(thresholds / spacing) * spacing + 0.0  # The sum turns -0.0 into 0.0.


def flag(scores: Array, threshold: Numbers) -> Array:
    """Test `scores >= threshold`, without first rounding the threshold to the scores' precision."""
    return np.greater_equal(scores, threshold, signature="dd->?")


def count_reached(scores: Array, thresholds: Array) -> Array:
    """Say how many of a few thresholds each score reaches."""
    reached = np.zeros(len(scores), np.min_scalar_type(len(thresholds)))
    for threshold in thresholds:
        reached += flag(scores, threshold)
    return reached.astype(np.intp)


def centre_threshold(scores: Array, threshold: float) -> float:
    """Find the standard threshold that makes the same decisions on `scores` as this one."""
    flagged = flag(scores, threshold)
    if flagged.all():
        return float(scores.min())
    if not flagged.any():
        return float(just_above(scores.max()))
    return float(threshold_between(scores[~flagged].max(), scores[flagged].min()))


def run_starts(ordered: Array) -> Array:
    """Return the index at which each distinct value of a sorted array starts."""
    starts = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts.nonzero()[0]


def sum_from(amounts: Array) -> Array:
    """Add up the amounts (m,) that each cut flags, which gives (m + 1,)."""
    sums = np.zeros(len(amounts) + 1)
    np.add.accumulate(amounts[::-1], dtype=np.float64, out=sums[-2::-1])
    return sums


def sum_below(amounts: Array) -> Array:
    """Add up the amounts (m,) that each cut leaves unflagged, which gives (m + 1,)."""
    sums = np.zeros(len(amounts) + 1)
    np.add.accumulate(amounts, dtype=np.float64, out=sums[1:])
    return sums


def sum_both_ways(amounts: Array) -> tuple[Array, Array]:
    """Return `sum_from` and `sum_below`. Counts of rows add up exactly, and several times faster, as integers."""
    if len(amounts) > 1024 and amounts.max() < 2**53 / len(amounts):
        whole = amounts.astype(np.int64)
        if (whole == amounts).all():
            below = np.zeros(len(amounts) + 1)
            below[1:] = whole.cumsum()
            return below[-1] - below, below
    return sum_from(amounts), sum_below(amounts)


def ordinals(scores: Array) -> Array:
    """Turn scores into unsigned integers of the same order, which are one apart for neighbouring doubles."""
    bits = np.add(scores, 0.0, dtype=np.float64).view(np.int64)  # The sum turns -0.0 into 0.0.
    # Flip the sign bit of a positive number, and every bit of a negative one.
    bits ^= (bits >> 63) | np.int64(-(2**63))
    return bits.view(np.uint64)
