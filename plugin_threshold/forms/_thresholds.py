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
    """Whether probabilities that were rounded to 0 or 1 hold back the threshold of any column."""
    if sparse.issparse(sample.scores):
        return False
    scores, truth = (values.reshape(len(sample), -1) for values in (sample.scores, sample.truth))
    thresholds = np.broadcast_to(threshold, scores.shape[1])
    return any(
        is_stuck_on_rounding(scores[:, label], truth[:, label], ~truth[:, label], thresholds[label])
        for label in np.flatnonzero(is_near_0_or_1(thresholds))
    )


def is_near_0_or_1(threshold: Numbers) -> Array:
    """Whether a threshold could be stuck, which spares a look at the scores where it is not."""
    return (np.abs(threshold - 0.5) > 0.49) & (np.abs(threshold - 0.5) < 0.5 + TAIL)


def is_stuck_on_rounding(scores: Array, positives: Array, negatives: Array, threshold: float) -> bool:
    """Whether half the errors on one side of a threshold are in a pile at exactly 0 or 1, which holds both classes.

    `positives` and `negatives` are the numbers of rows at each score.
    """
    if len(scores) < _FEWEST_SCORES:
        return False
    end = 1 if threshold > 0.5 else 0
    pile, (right, wrong) = scores == end, (positives, negatives) if end else (negatives, positives)
    n_stuck = wrong.sum(where=pile)
    if n_stuck < FEWEST_ROUNDED or not right.any(where=pile) or scores.min() < 0 or scores.max() > 1:
        return False
    is_rounded = (~pile & (scores > 1 - TAIL if end else scores < TAIL)).any()
    return bool(is_rounded and 2 * n_stuck >= wrong.sum(where=flag(scores, threshold) == bool(end)))
