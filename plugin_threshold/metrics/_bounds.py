"""Bounds on a measure over a range of cuts, which let a search rule the whole range out."""

from collections.abc import Sequence

import numpy as np

from .._counts.confusion import Confusion, flipped
from .._types import Numbers
from ._averages import Mean
from ._intervals import Interval, Reach, at_corners, reach_of_term
from ._measure import Measure


def reach_of_counts(measure: Measure, corners: Confusion) -> Reach:
    """Bound `Measure.of_counts` in boxes of counts. The metric must be plain arithmetic."""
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


def _settled(reach: Reach) -> Reach:
    """Infinite ends in place of unknown ones."""

    def end(bound: Numbers, unknown: float) -> Numbers:
        return np.where(reach.doubtful | np.isnan(bound), unknown, bound)

    return Reach(end(reach.low, -np.inf), end(reach.high, np.inf), reach.void, reach.doubtful)
