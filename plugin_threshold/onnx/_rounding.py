"""Where to put a threshold on the graph's scores, so that rounding does not change which side a row is on."""

from fractions import Fraction
from typing import Any

import numpy as np

from .._counts.cuts import flag
from .._rule.rule import DecisionRule
from .._types import Array

# How far rounding moves a score, relative to its size, in a float32 graph and in a float64 one.
_SLACK_32 = 4 * float(np.finfo(np.float32).eps)
_SLACK_64 = 1e-13
_MOST_VOTERS = 10_000
_TOLERANCE = 1e-3


def is_close(theirs: Array, ours: Array) -> Array:
    """Say where the graph's scores differ from the model's by no more than rounding can explain."""
    return np.isclose(theirs, ours, rtol=_TOLERANCE, atol=_TOLERANCE)


def _graph_threshold(threshold: float, ours: Array, theirs: Array, *, is_probability: bool) -> float:
    """Give the threshold on the graph's scores `theirs` that decides as `threshold` does on the model's scores `ours`.

    Many rows can sit exactly on a threshold, but hardly any just beside it. So the threshold steps a rounding
    error aside, to where those rows fall on their proper side.
    """
    if np.isinf(threshold):
        return threshold
    vote = float(Fraction(threshold).limit_denominator(_MOST_VOTERS))
    at_vote = abs(threshold - vote) <= 4 * np.spacing(abs(threshold))
    # Tiny probabilities keep their digits, but sums of votes or of terms do not.
    size = abs(threshold) if is_probability and not at_vote else max(abs(threshold), 1.0)
    slack = (_SLACK_64 if _is_float64(theirs, ours) else _SLACK_32) * size
    # Midway between 2/5 and 4/5 is 0.6000000000000001, which three votes in five do not reach.
    moved = threshold + slack if at_vote and vote < threshold else threshold - slack
    # Keep every row of the sample on its side.
    flagged = flag(ours, threshold)
    close = is_close(theirs, ours)
    below = theirs[close & ~flagged].max(initial=-np.inf)
    above = theirs[close & flagged].min(initial=np.inf)
    if below < above:
        return float(np.clip(moved, np.nextafter(below, np.inf), above))
    return moved


def _is_float64(theirs: Array, ours: Array) -> bool:
    """Say whether the graph computes in float64. Scores such as 0 and 1/2 agree in any precision, and prove nothing."""
    has_more_digits = bool((theirs != theirs.astype(np.float32)).any())
    return has_more_digits and np.allclose(theirs, ours, rtol=1e-11, atol=1e-13)


def graph_thresholds(rule: DecisionRule, ours: Array, theirs: Array, threshold: Any) -> Array:
    """Choose a threshold for each column of the graph's scores, `theirs`, that decides as the rule does on `ours`."""
    ours = ours.reshape(len(ours), -1)
    theirs = theirs.reshape(ours.shape)
    is_probability = rule.response_method == "predict_proba"
    thresholds = []
    for label, own in enumerate(np.broadcast_to(threshold, ours.shape[1]).tolist()):
        thresholds.append(_graph_threshold(own, ours[:, label], theirs[:, label], is_probability=is_probability))
    return np.array(thresholds)
