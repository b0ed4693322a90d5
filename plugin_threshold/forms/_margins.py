"""The margin of each score over its threshold, for an estimator's `decision_function`."""

from typing import Any

import numpy as np
from scipy.special import logit

from .._inputs.scores import LOGIT_RANGE
from .._types import Array


def signed_distance(scores: Array, threshold: Any, is_positive: Array, *, as_logits: bool) -> Array:
    """Return finite margins in the order of the scores, above zero exactly where `is_positive`.

    Probabilities are compared `as_logits`, since subtracting a threshold would merge the tiny ones.
    """
    scores = scores.astype(np.float64)
    tiny = np.finfo(np.float64).tiny
    if as_logits:
        scores = _logit(scores)
        threshold = _logit(threshold)
    with np.errstate(over="ignore"):
        distance = np.nan_to_num(scores - threshold)
    return np.where(is_positive, np.maximum(distance, tiny), np.minimum(distance, -tiny))


def _logit(probability: Any) -> Array:
    """Return a finite logit that still rises beyond 0 and 1, so that no row's value depends on its batch."""
    inside = np.clip(probability, 0, 1)
    return np.clip(logit(inside), *LOGIT_RANGE) + (probability - inside)
