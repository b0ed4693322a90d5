"""Pulling the thresholds of rare labels toward what the other labels suggest (empirical Bayes).

A smooth curve takes the noise out of a label's positives, but not out of the few high scores that it happens to have.
So its threshold is still noisy, and the other labels can correct it:

1. Put the thresholds on one axis: their normal quantiles among the scores of all labels.
2. Fit a line that predicts a label's threshold from the mean quantile of its scores. So the labels need not be on one
   scale.
3. A label with n positives keeps the share n / (n + k) of its distance from the line. The strength k is large if only
   the rare labels stray from the line, and small if the common ones do too.
4. Undo each move that clearly costs the label on its own curve.
"""

import numpy as np
from scipy.special import ndtri, softmax

from .._calibration.smoothed import Smoothed
from .._counts.tally import Tally
from .._types import Array
from ..metrics._objective import Objective

# A line passes through any two labels.
_FEWEST_LABELS = 3
# The prior of the strength, in positives: its logarithm is normal, with a standard deviation of 1.
_USUAL_STRENGTH = 10.0
_LOG_STRENGTHS = np.linspace(-4, 3, 15)
# Distances from the line follow Student's t distribution, so that a few odd labels do not tilt it.
_DEGREES_OF_FREEDOM = 3
_REWEIGHTINGS = 5
# A move may cost a label what so many of its positives gain it.
_AFFORDABLE_POSITIVES = 2.0
_TINY = 1e-12


def pull_together(thresholds: Array, smoothed: Smoothed, objective: Objective, may_move: Array) -> Array:
    """Move the thresholds of the labels that `may_move`, which each have scores. All arrays have shape (n_labels,)."""
    rows = smoothed.rows
    n_rare = np.minimum(rows.sums(rows.positives), rows.sums(rows.negatives))
    may_move = may_move & smoothed.is_reliable & ~smoothed.has_step & (n_rare > 0)
    if np.count_nonzero(may_move) < _FEWEST_LABELS:
        return thresholds

    # Step 1. The rows of all labels are counted together.
    size = rows.positives + rows.negatives
    scores, place = np.unique(rows.middles, return_inverse=True)
    at_score = np.bincount(place, size)
    below = at_score.cumsum() - at_score / 2
    ranks = ndtri((below / at_score.sum()).clip(_TINY, 1 - _TINY))
    own = np.interp(thresholds[may_move], scores, ranks)

    # Steps 2 and 3.
    levels = rows.sums(size * ranks[place])[may_move] / rows.sums(size)[may_move]
    pulled = thresholds.copy()
    pulled[may_move] = np.interp(_shrink(own, levels, n_rare[may_move]), ranks, scores)

    # Step 4.
    loss, gain = _loss_and_gain(smoothed.expected(), objective, thresholds, pulled)
    is_affordable = loss * n_rare <= _AFFORDABLE_POSITIVES * gain
    return np.where(is_affordable, pulled, thresholds)


def _shrink(own: Array, levels: Array, n_rare: Array) -> Array:
    """Shrink the labels' `own` values toward a line over their `levels`. All arrays have shape (n_labels,)."""
    strengths = _USUAL_STRENGTH * np.exp(_LOG_STRENGTHS)
    # The share that a label keeps is also its relative precision.
    kept = n_rare / (n_rare + strengths[:, None])  # (n_strengths, n_labels)

    # Fit a line for each strength, with ever less weight on the labels that are far from it.
    weight = kept
    for _ in range(_REWEIGHTINGS):
        line = _fit_lines(own, levels, weight)
        variance = np.mean(weight * (own - line) ** 2, axis=1, keepdims=True) + _TINY
        surprise = 1 + kept * (own - line) ** 2 / variance / _DEGREES_OF_FREEDOM
        weight = kept * (1 + 1 / _DEGREES_OF_FREEDOM) / surprise

    # Average over the strengths, by how well each explains the distances.
    log_density = np.log(kept / variance) / 2 - (_DEGREES_OF_FREEDOM + 1) / 2 * np.log(surprise)
    posterior = softmax(log_density.sum(axis=1) - _LOG_STRENGTHS**2 / 2)
    return posterior @ (line + kept * (own - line))


def _fit_lines(values: Array, levels: Array, weight: Array) -> Array:
    """Predict values from levels (n_labels,) by least squares, once for each row of `weight` (n_fits, n_labels)."""
    share = weight / weight.sum(axis=1, keepdims=True)
    mean = (share @ values)[:, None]
    centred = levels - (share @ levels)[:, None]
    spread = np.sum(share * centred**2, axis=1, keepdims=True)
    slope = np.sum(share * centred * (values - mean), axis=1, keepdims=True) / (spread + _TINY)
    return mean + slope * centred


def _loss_and_gain(expected: Tally, objective: Objective, thresholds: Array, pulled: Array) -> tuple[Array, Array]:
    """Give what each label loses if it is `pulled`, and what its threshold gains over flagging all rows or none."""
    cuts = [expected.cuts_at(thresholds), expected.cuts_at(pulled), expected.first_cuts, expected.last_cuts]
    counts = expected.counts()[np.array(cuts)]
    own, moved, all_flagged, none_flagged = objective.utility_of(counts)
    with np.errstate(invalid="ignore"):
        return own - moved, own - np.maximum(all_flagged, none_flagged)
