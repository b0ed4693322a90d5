"""Probabilities that were rounded to exactly 0 or 1. No threshold can tell such rows apart."""

from typing import Any

import numpy as np
from scipy import sparse

from .._counts.cuts import flag
from .._errors import warn
from .._inputs.arrays import chunks_of
from .._inputs.sample import Sample
from .._types import Array, Numbers
from ..forms._base import Form
from ..forms._binary import Binary
from ..forms._multiclass import ClassWeights
from ..forms._multilabel import SharedThreshold

# Probabilities this near to 0 or 1 come from a logistic curve's tails, and not from counting votes.
TAIL = 1e-6
FEWEST_ROUNDED = 5
_FEWEST_SCORES = 50


def has_saturated_scores(form: Form, sample: Sample, threshold: Any) -> bool:
    """Say whether probabilities that were rounded to 0 or 1 hold a rule back."""
    if isinstance(form, ClassWeights):
        return _has_lost_classes(sample)
    if form.segmented:
        return is_saturated_at(sample, np.min(threshold)) or is_saturated_at(sample, np.max(threshold))
    if isinstance(form, Binary | SharedThreshold) and form.cuts_scores:
        return is_saturated_at(sample, threshold)
    return False


def warn_of_rounding() -> None:
    """Warn that a threshold is stuck beside probabilities that were rounded to 0 or 1."""
    warn(
        "Many probabilities are rounded to exactly 0 or 1, and no threshold can tell those rows apart. "
        "Threshold the model's log odds instead: an estimator takes response_method='log_odds'."
    )


def is_saturated_at(sample: Sample, threshold: Numbers) -> bool:
    """Say whether they hold back a threshold, or a tenth of those of the labels."""
    thresholds = np.atleast_1d(threshold)
    suspects = np.flatnonzero(is_near_0_or_1(thresholds))
    if len(suspects) == 0 or sparse.issparse(sample.scores):
        return False

    # Labels that share a threshold are one column.
    scores = sample.scores.reshape(-1, len(thresholds))
    truth = sample.truth.reshape(-1, len(thresholds))
    n_saturated = 0
    for label in suspects:
        n_saturated += is_threshold_saturated(scores[:, label], truth[:, label], ~truth[:, label], thresholds[label])
    return n_saturated >= len(thresholds) / 10


def is_near_0_or_1(threshold: Numbers) -> Array:
    """Say whether a threshold could be stuck, which spares a look at the scores where it is not."""
    distance = np.abs(threshold - 0.5)
    return (distance > 0.49) & (distance < 0.5 + TAIL)


def is_threshold_saturated(scores: Array, positives: Array, negatives: Array, threshold: float) -> bool:
    """Say whether a threshold lies against a pile of scores at exactly 0 or 1, which holds a third of its errors.

    `positives` and `negatives` are the numbers of rows at each score.
    """
    if len(scores) < _FEWEST_SCORES or scores.min() < 0 or scores.max() > 1:
        return False

    # Count each class in the pile, in the tail that leads up to it, between it and the threshold, and among errors.
    is_at_one = threshold > 0.5
    counts = np.zeros((4, 2))
    for chunk in chunks_of(scores):
        some = scores[chunk]
        in_pile = some == float(is_at_one)
        in_tail = (some > 1 - TAIL if is_at_one else some < TAIL) & ~in_pile
        is_flagged = flag(some, threshold)
        is_between = (is_flagged == is_at_one) & ~in_pile
        for index, (rows, is_wrong) in enumerate([(negatives[chunk], is_flagged), (positives[chunk], ~is_flagged)]):
            counts[:, index] += [(rows * marked).sum() for marked in (in_pile, in_tail, is_between, is_wrong)]
    pile, tail, between, errors = counts
    if pile.min() < FEWEST_ROUNDED or not tail.any():
        return False

    # Telling the pile's rows apart changes nothing if the threshold has good reason to stay away from them.
    is_pile_flagged = threshold <= float(is_at_one)
    errors_in_pile = pile[0] if is_pile_flagged else pile[1]
    return bool(between.sum() <= pile.sum() / 5 and errors_in_pile >= errors.sum() / 3)


def _has_lost_classes(sample: Sample) -> bool:
    """Say whether half the rows in a wrong class have the probability 0 for their own, which no weight can raise."""
    scores = sample.scores
    if scores.min() != 0 or scores.min(where=scores > 0, initial=1) >= TAIL:
        return False
    own = scores[np.arange(len(scores)), sample.truth]
    n_lost = np.count_nonzero(own == 0)
    n_wrong = np.count_nonzero(own < scores.max(axis=1))
    return bool(n_lost >= max(n_wrong / 2, FEWEST_ROUNDED))
