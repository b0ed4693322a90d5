"""Bounds on a measure over a range of cuts, which let a search rule the whole range out."""

from collections.abc import Sequence

import numpy as np

from .._counts.confusion import Confusion, flipped
from .._types import Numbers
from ._averages import Mean
from ._intervals import Interval, Reach, at_corners, reach_of_term
from ._measure import Measure
from ._metric import Metric
from ._named import FORMULAS, LOSSES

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


def reach_of_counts(measure: Measure, edges: Confusion) -> Reach:
    """Bound `Measure.of_counts` at the cuts inside m bins. The metric must be plain arithmetic.

    `edges` has shape (2, m): the counts at the cut below each bin, and at the cut above it.
    """
    if not measure.averages_two_classes and _is_monotone(measure.metric):
        return _reach_of_monotone(measure, edges)
    reach = _reach_of_formula(measure, edges)
    # In a constraint, a division by zero may give an infinite value, which counts.
    return reach if measure.constraint is None else reach._replace(void=reach.void & ~reach.doubtful)


def _reach_of_formula(measure: Measure, edges: Confusion) -> Reach:
    positives, negatives = [0, 0, 1, 1], [0, 1, 0, 1]
    corners = Confusion(edges.tp[positives], edges.fp[negatives], edges.fn[positives], edges.tn[negatives])
    term = measure.metric._term()
    assert term is not None
    if not measure.averages_two_classes:
        return _settled(reach_of_term(term, flipped(corners) if measure.judges_other_class else corners))
    if not isinstance(measure.combine, Mean):
        return _settled(reach_of_term(term, corners + flipped(corners)))
    ours, theirs = reach_of_term(term, corners), reach_of_term(term, flipped(corners))
    ap, an = corners.ap[0], corners.an[0]
    share = ap / (ap + an) if measure.average == "weighted" else 0.5
    with np.errstate(all="ignore"):
        low, high = (share * a + (1 - share) * b for a, b in zip(ours[:2], theirs[:2], strict=True))
    doubtful = ours.doubtful | theirs.doubtful | (ap == 0) | (an == 0)
    if measure.constraint is not None:
        doubtful = doubtful | np.isinf(low) | np.isinf(high)
    return _settled(Reach(low, high, (ours.void | theirs.void) & ~doubtful, doubtful))


def reach_of_mean(mean: Mean, sums: Sequence[Interval]) -> Reach:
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
    return _settled(Reach(low, high, void, doubtful))


def _is_monotone(metric: Metric) -> bool:
    name = metric._name if type(metric) is Metric else None
    return name is not None and (name in _MONOTONE or name not in FORMULAS)  # The rest are F-beta.


def _reach_of_monotone(measure: Measure, edges: Confusion) -> Reach:
    """The best and the worst corner bound the box, even where it touches a corner that divides by zero."""
    value, undefined = measure.of_counts(Confusion(edges.tp, edges.fp[::-1], edges.fn, edges.tn[::-1]))
    top = 1 if measure.metric._name in LOSSES else 0
    low, high = np.fmin(value[0], value[1]), np.fmax(value[0], value[1])
    low[undefined[1 - top]], high[undefined[top]] = -np.inf, np.inf
    return Reach(low, high, undefined[0] & undefined[1], undefined[0] | undefined[1])


def _settled(reach: Reach) -> Reach:
    """Infinite ends in place of unknown ones."""

    def end(bound: Numbers, unknown: float) -> Numbers:
        return np.where(reach.doubtful | np.isnan(bound), unknown, bound)

    return Reach(end(reach.low, -np.inf), end(reach.high, np.inf), reach.void, reach.doubtful)
