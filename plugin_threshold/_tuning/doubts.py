"""Signs that a threshold is not the one that the user is after, although the search did as it was asked."""

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion
from .._counts.cuts import flag
from .._errors import warn
from .._inputs.sample import Sample
from .._types import Array, Numbers
from ..metrics._objective import Objective
from .plan import Plan
from .positive import is_doubtful_word

# Enough rows of the rarer class to see which way the scores run.
_ROWS_TO_SEE_DIRECTION = 200
# Probabilities this near to 0 or 1 come from a logistic curve's tails, and not from counting votes.
_TAIL = 1e-6
_FEWEST_ROUNDED, _FEWEST_SCORES = 5, 50


def warn_if_reversed(sample: Sample, plan: Plan, counts: Confusion) -> None:
    """Warn if positives clearly score lower than negatives. A cut that separates them well rules that out."""
    if not counts.ap or not counts.an or counts.tp / counts.ap - counts.fp / counts.an > 0.2:
        return
    n_positive = int(np.count_nonzero(sample.truth))
    stride = max(1, min(n_positive, len(sample) - n_positive) // _ROWS_TO_SEE_DIRECTION) | 1
    scores, truth = sample.scores[::stride], sample.truth[::stride]
    positives, negatives = np.sort(scores[truth]), np.sort(scores[~truth])
    n_pairs = len(positives) * len(negatives)
    if n_pairs == 0:
        return
    auc = (negatives.searchsorted(positives).sum() + negatives.searchsorted(positives, "right").sum()) / (2 * n_pairs)
    label, other = sample.task.pos_label, sample.task.classes.tolist()[1 - sample.task.positive]
    # A class that was only a guess needs no strong evidence against it.
    guessed = is_doubtful_word(plan)
    noise = 0.0 if guessed else np.sqrt((len(scores) + 1) / (12 * n_pairs))
    if auc < min(0.4, 0.5 - 2.5 * noise):
        remedy = "Negate the scores, or check pos_label."
        if guessed:
            remedy = (
                f"Taking {label!r} as the positive class was a guess, because it sorts last. "
                f"Pass pos_label={other!r} if that is the class you look for, or negate the scores."
            )
        warn(
            f"The scores run the wrong way: rows of the positive class {label!r} tend to score "
            f"lower (ROC AUC about {auc:.2f}), but a threshold flags high scores. {remedy}"
        )


def warn_if_rounded(sample: Sample, threshold: Numbers) -> None:
    """Warn if a threshold is stuck beside probabilities that were rounded to 0 or 1."""
    if is_stuck(sample, threshold):
        warn_of_rounding()


def is_stuck(sample: Sample, threshold: Numbers) -> bool:
    """Whether probabilities that were rounded to 0 or 1 hold a threshold back, or class weights if it is None."""
    if sparse.issparse(sample.scores):
        return False
    if threshold is None:
        return _lost_true_classes(sample)
    scores, truth = (values.reshape(len(sample), -1) for values in (sample.scores, sample.truth))
    thresholds = np.broadcast_to(threshold, scores.shape[1])
    return any(
        is_stuck_on_rounding(scores[:, label], truth[:, label], ~truth[:, label], thresholds[label])
        for label in np.flatnonzero(is_near_0_or_1(thresholds))
    )


def is_near_0_or_1(threshold: Numbers) -> Array:
    """Whether a threshold could be stuck, which spares a look at the scores where it is not."""
    return (np.abs(threshold - 0.5) > 0.49) & (np.abs(threshold - 0.5) < 0.5 + _TAIL)


def is_stuck_on_rounding(scores: Array, positives: Array, negatives: Array, threshold: float) -> bool:
    """Whether half the errors on one side of a threshold are in a pile at exactly 0 or 1, which holds both classes.

    `positives` and `negatives` are the numbers of rows at each score.
    """
    if len(scores) < _FEWEST_SCORES:
        return False
    end = 1 if threshold > 0.5 else 0
    pile, (right, wrong) = scores == end, (positives, negatives) if end else (negatives, positives)
    n_stuck = wrong.sum(where=pile)
    if n_stuck < _FEWEST_ROUNDED or not right.any(where=pile) or scores.min() < 0 or scores.max() > 1:
        return False
    is_rounded = (~pile & (scores > 1 - _TAIL if end else scores < _TAIL)).any()
    return bool(is_rounded and 2 * n_stuck >= wrong.sum(where=flag(scores, threshold) == bool(end)))


def warn_of_rounding() -> None:
    """The warning of `warn_if_rounded`."""
    warn(
        "Many probabilities are rounded to exactly 0 or 1, and no threshold can tell those rows apart. "
        "Threshold the model's log odds instead: an estimator takes response_method='log_odds'."
    )


def warn_if_counted(objective: Objective, rows: str) -> None:
    """Warn that constraints on a total are about other rows than the user may think."""
    for constraint in objective.counted_targets():
        warn(
            f"The constraint {constraint.text!r} is a count, and it is applied to {rows}. On more rows the count "
            "will be larger. Constrain a rate instead, such as flag_rate, fpr or fnr."
        )


def _lost_true_classes(sample: Sample) -> bool:
    """Whether half the rows in a wrong class have the probability 0 for their own, which no weight can raise."""
    scores = sample.scores
    own = scores[np.arange(len(scores)), sample.truth]
    n_lost, n_wrong = np.count_nonzero(own == 0), np.count_nonzero(own < scores.max(axis=1))
    is_rounded = scores.min() == 0 and scores.min(where=scores > 0, initial=1) < _TAIL
    return bool(is_rounded and n_lost >= max(n_wrong / 2, _FEWEST_ROUNDED))
