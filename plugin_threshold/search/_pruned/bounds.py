"""Bounds on a metric over a range of cuts, which let a search rule the whole range out."""

from collections.abc import Sequence

import numpy as np

from ..._counts.confusion import Confusion, flipped
from ..._types import Array, Numbers
from ...metrics._averaged_metric import AveragedMetric
from ...metrics._averages import Mean
from ...metrics._base import BaseMetric
from ...metrics._metric import Metric
from ...metrics._named import FORMULAS, LOSSES
from .intervals import Bounds, Interval, at_corners, bounds_of_term

# Where they are defined, these never get worse as tp rises or fp falls. Intervals would bound some of
# them loosely, and not at all in the lowest and highest bins, where scores tend to pile up.
_MONOTONE = LOSSES | {
    "accuracy",
    "balanced_accuracy",
    "g_mean",
    "gpr",
    "h_mean",
    "informedness",
    "jaccard",
    "markedness",
    "mcc",
    "npv",
    "positive_likelihood_ratio",
    "precision",
    "q_mean",
    "recall",
    "specificity",
}


def bounds_of_counts(metric: AveragedMetric, edges: Confusion) -> Bounds:
    """Bound `AveragedMetric.of_counts` at the cuts inside m bins. The metric must be plain arithmetic.

    `edges` has shape (2, m): the counts at the cut below each bin, and at the cut above it.
    """
    if not metric.averages_two_classes and _is_monotone(metric.base):
        return _bounds_of_monotone(metric, edges)
    positives = [0, 0, 1, 1]
    negatives = [0, 1, 0, 1]
    corners = Confusion(edges.tp[positives], edges.fp[negatives], edges.fn[positives], edges.tn[negatives])
    bounds = bounds_at_corners(metric, corners)
    # In a constraint, a division by zero may give an infinite value, which counts.
    if not metric.may_be_infinite:
        return bounds
    return bounds._replace(void=bounds.void & ~bounds.doubtful)


def bounds_at_corners(metric: AveragedMetric, corners: Confusion) -> Bounds:
    """Bound a formula in boxes of counts, whose corners run along the first axis."""
    term = metric.base._term()
    assert term is not None
    if not metric.averages_two_classes:
        return _settled(bounds_of_term(term, flipped(corners) if metric.judges_other_class else corners))
    if not isinstance(metric.combine, Mean):
        return _settled(bounds_of_term(term, corners + flipped(corners)))
    ours = bounds_of_term(term, corners)
    theirs = bounds_of_term(term, flipped(corners))
    ap = corners.ap[0]
    an = corners.an[0]
    share = ap / (ap + an) if metric.average == "weighted" else 0.5
    with np.errstate(all="ignore"):
        low = share * ours.low + (1 - share) * theirs.low
        high = share * ours.high + (1 - share) * theirs.high
    doubtful = ours.doubtful | theirs.doubtful | (ap == 0) | (an == 0)
    if metric.may_be_infinite:
        doubtful = doubtful | np.isinf(low) | np.isinf(high)
    return _settled(Bounds(low, high, (ours.void | theirs.void) & ~doubtful, doubtful))


def bounds_of_mean(mean: Mean, sums: Sequence[Interval]) -> Bounds:
    """Bound `Mean.finish`, given the range of each of its sums."""
    value, undefined, share, n_failed = sums
    with np.errstate(all="ignore"):
        if np.isnan(mean.zero_division):
            share_counted = Interval(share.low - undefined.high, share.high - undefined.low)
            low, high = at_corners(np.divide, value, share_counted)
        else:
            filled = at_corners(np.multiply, undefined, Interval(mean.zero_division, mean.zero_division))
            low, high = at_corners(np.divide, Interval(value.low + filled.low, value.high + filled.high), share)
    doubtful = undefined.high >= share.low * (1 - 1e-9)
    void = (n_failed.low > 0.5) | (undefined.low >= share.high * (1 - 1e-13))
    return _settled(Bounds(low, high, void, doubtful))


def most_gained_by_parts(metric: AveragedMetric, counts: Confusion, terms: Sequence[Array]) -> list[Array]:
    """Bound what flagging some of a bin adds to each term of a `Mean`, or leaving some out takes from it (g, m).

    `counts` and `terms` are those of g labels or rows at the cuts between m bins (g, m + 1). Cells have no weights.
    The bounds need not hold where a part is NaN, since the mean is then NaN too.
    """
    rises = [np.maximum(term[:, :-1] - term[:, 1:], 0.0) for term in terms]

    # A part has other values than those at a bin's edges only if it has several cells there.
    parts, bins = np.nonzero(counts.pp[:, :-1] - counts.pp[:, 1:] > 1.5)
    edges = parts, np.array([bins, bins + 1])
    bounds = bounds_of_counts(metric, _just_inside(counts[edges]))
    value, undefined, share, failed = (term[edges] for term in terms)

    # Where a part surely has a value, its terms for a division by zero and for NaN are 0.
    is_bounded = ~bounds.void & ~bounds.doubtful & np.isfinite(bounds.low) & np.isfinite(bounds.high)
    low = share[0] * np.where(is_bounded, bounds.low, 0.0)
    high = share[0] * np.where(is_bounded, bounds.high, 0.0)
    value_rise = np.maximum(high - value[1], value[0] - low)
    undefined_rise = undefined[0]

    # A part that divides by zero throughout, as recall does without positives, changes nothing.
    is_steady = (bounds.void & undefined.all(axis=0)) | (share[0] == 0)
    value_rise = np.select([is_steady, is_bounded], [0.0, value_rise], np.inf)
    undefined_rise = np.select([is_steady, is_bounded], [0.0, undefined_rise], share[0])

    # Flagging never changes the share of a label or a row.
    insides: list[Numbers] = [value_rise, undefined_rise, 0.0, failed[0]]
    for rise, inside in zip(rises, insides, strict=True):
        rise[parts, bins] = np.maximum(rise[parts, bins], inside)
    return rises


def _just_inside(edges: Confusion) -> Confusion:
    """Move the edges (2, m) of bins that hold one class inwards by a cell.

    A row with no positives often divides by zero until its first cell is flagged, which would leave that bin unbounded.
    """
    inwards = np.array([[-1.0], [1.0]])
    positives = inwards * (edges.fp[0] == edges.fp[1])
    negatives = inwards * (edges.tp[0] == edges.tp[1])
    return edges + Confusion(positives, negatives, -positives, -negatives)


def _is_monotone(metric: BaseMetric) -> bool:
    name = metric._name if type(metric) is Metric else None
    return name is not None and (name in _MONOTONE or name not in FORMULAS)  # The rest are F-beta and net benefit.


def _bounds_of_monotone(metric: AveragedMetric, edges: Confusion) -> Bounds:
    """Bound each box by its best and its worst corner, even where it touches a corner that divides by zero."""
    # The first corner flags all the bin's positives and none of its negatives. The second is the reverse.
    value, undefined = metric.of_counts(Confusion(edges.tp, edges.fp[::-1], edges.fn, edges.tn[::-1]))
    highest_corner = 1 if metric.base._name in LOSSES else 0
    low = np.fmin(value[0], value[1])
    high = np.fmax(value[0], value[1])
    low[undefined[1 - highest_corner]] = -np.inf
    high[undefined[highest_corner]] = np.inf
    return Bounds(low, high, void=undefined[0] & undefined[1], doubtful=undefined[0] | undefined[1])


def _settled(bounds: Bounds) -> Bounds:
    """Replace unknown ends by infinite ones."""

    def end(bound: Numbers, unknown: float) -> Numbers:
        return np.where(bounds.doubtful | np.isnan(bound), unknown, bound)

    return Bounds(end(bounds.low, -np.inf), end(bounds.high, np.inf), bounds.void, bounds.doubtful)
