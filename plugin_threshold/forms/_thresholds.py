"""What the forms that compare each score with a threshold share: margins, and the check for rounded scores."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from .._counts.cuts import flag
from .._inputs.sample import Sample
from .._inputs.scores import LOGIT_RANGE
from .._types import Array, Numbers

# Probabilities this near to 0 or 1 come from a logistic curve's tails, and not from counting votes.
TAIL = 1e-6
FEWEST_ROUNDED, _FEWEST_SCORES = 5, 50


def signed_distance(scores: Array, threshold: Any, is_positive: Array, *, as_logits: bool) -> Array:
    """Finite margins in the order of the scores, above zero exactly where `is_positive`.

    Probabilities are compared `as_logits`, since subtracting a threshold would merge the tiny ones.
    """
    scores, tiny = scores.astype(np.float64), np.finfo(np.float64).tiny
    if as_logits:
        scores, threshold = _logit(scores), _logit(threshold)
    with np.errstate(over="ignore"):
        distance = np.nan_to_num(scores - threshold)
    return np.where(is_positive, np.maximum(distance, tiny), np.minimum(distance, -tiny))


def _logit(probability: Any) -> Array:
    """Finite, and still rising beyond 0 and 1, so that no row's value depends on the others in its batch."""
    inside = np.clip(probability, 0, 1)
    return np.clip(logit(inside), *LOGIT_RANGE) + (probability - inside)


def is_any_stuck(sample: Sample, threshold: Numbers) -> bool:
    """Whether probabilities that were rounded to 0 or 1 hold back a threshold, or a tenth of several."""
    if sparse.issparse(sample.scores):
        return False
    # Labels that share a threshold are one problem.
    n_columns = np.size(threshold)
    scores = sample.scores.reshape(-1, n_columns)
    truth = sample.truth.reshape(-1, n_columns)
    thresholds = np.atleast_1d(threshold)
    n_stuck = sum(
        is_stuck_on_rounding(scores[:, label], truth[:, label], ~truth[:, label], thresholds[label])
        for label in np.flatnonzero(is_near_0_or_1(thresholds))
    )
    return bool(n_stuck >= n_columns / 10)


def is_near_0_or_1(threshold: Numbers) -> Array:
    """Whether a threshold could be stuck, which spares a look at the scores where it is not."""
    return (np.abs(threshold - 0.5) > 0.49) & (np.abs(threshold - 0.5) < 0.5 + TAIL)


def is_stuck_on_rounding(scores: Array, positives: Array, negatives: Array, threshold: float) -> bool:
    """Whether a threshold lies against a pile of scores at exactly 0 or 1, which holds a third of its errors.

    `positives` and `negatives` are the numbers of rows at each score.
    """
    if len(scores) < _FEWEST_SCORES or scores.min() < 0 or scores.max() > 1:
        return False
    end = 1 if threshold > 0.5 else 0
    pile = scores == end
    in_tail = scores > 1 - TAIL if end == 1 else scores < TAIL
    if not (in_tail & ~pile).any() or min(positives.sum(where=pile), negatives.sum(where=pile)) < FEWEST_ROUNDED:
        return False
    # Telling the pile's rows apart changes nothing if the threshold has good reason to stay away from them.
    flagged = flag(scores, threshold)
    rows = positives + negatives
    n_between = rows.sum(where=(flagged == bool(end)) & ~pile)
    errors = np.where(flagged, negatives, positives)
    return bool(n_between <= rows.sum(where=pile) / 5 and errors.sum(where=pile) >= errors.sum() / 3)
