"""Checks around a search: whether there is anything to tune for, and signs that the result is not what was meant."""

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, flipped
from .._errors import argument, either, warn
from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._objective import Constraints
from .positive import is_doubtful_word

# Enough rows of the rarer class to see which way the scores run.
_ROWS_TO_SEE_DIRECTION = 200


def warn_if_doubtful(sample: Sample, plan: Plan, result: ThresholdResult) -> None:
    """Warn of scores that keep a rule from doing well."""
    warn_if_reversed(sample, plan, result.confusion)
    if plan.form.is_stuck(sample, result.threshold):
        warn_of_rounding()


def warn_if_reversed(sample: Sample, plan: Plan, counts: Confusion) -> None:
    """Warn if positives clearly score lower than negatives. A threshold that separates them well rules that out."""
    has_both_classes = sample.task.kind == "binary" and counts.ap and counts.an
    if not has_both_classes or counts.tp / counts.ap - counts.fp / counts.an > 0.2:
        return
    n_positive = int(np.count_nonzero(sample.truth))
    stride = max(1, min(n_positive, len(sample) - n_positive) // _ROWS_TO_SEE_DIRECTION) | 1
    scores, truth = sample.scores[::stride], sample.truth[::stride]
    positives, negatives = np.sort(scores[truth]), np.sort(scores[~truth])
    n_pairs = len(positives) * len(negatives)
    if n_pairs == 0:
        return
    auc = (negatives.searchsorted(positives).sum() + negatives.searchsorted(positives, "right").sum()) / (2 * n_pairs)
    label, other = sample.task.pos_label, sample.task.neg_label
    # A class that was only a guess needs no strong evidence against it.
    guessed = is_doubtful_word(plan.task)
    noise = 0.0 if guessed else np.sqrt((len(scores) + 1) / (12 * n_pairs))
    if auc < min(0.4, 0.5 - 2.5 * noise):
        remedy = f"Negate the scores, or check {argument('pos_label')}."
        if guessed:
            remedy = (
                f"Taking {label!r} as the positive class was a guess, because it sorts last. "
                f"Pass {argument('pos_label', other)} if that is the class you look for, or negate the scores."
            )
        warn(
            f"The scores run the wrong way: rows of the positive class {label!r} tend to score "
            f"lower (ROC AUC about {auc:.2f}), but a threshold flags high scores. {remedy}"
        )


def warn_of_rounding() -> None:
    """Warn that a threshold is stuck beside probabilities that were rounded to 0 or 1."""
    warn(
        "Many probabilities are rounded to exactly 0 or 1, and no threshold can tell those rows apart. "
        "Threshold the model's log odds instead: an estimator takes response_method='log_odds'."
    )


def warn_if_counted(constraints: Constraints, rows: str) -> None:
    """Warn that constraints on a total are about other rows than the user may think."""
    for constraint in constraints.on_totals():
        warn(
            f"The constraint {constraint.text!r} is a count, and it is applied to {rows}. On more rows the count "
            "will be larger. Constrain a rate instead, such as flag_rate, fpr or fnr."
        )


def is_tunable(sample: Sample, plan: Plan) -> bool:
    """Whether there is anything to tune for: two classes, a label that applies, or a target that one class settles."""
    truth = sample.truth
    if sample.task.kind == "multilabel":
        return bool(truth.nnz if sparse.issparse(truth) else truth.any())
    if len(truth) == 0 or truth.min() != truth.max():
        return len(truth) > 0
    metrics = plan.objective.metrics
    return len(metrics) > 1 and all(_needs_one_class(metric, bool(truth[0])) for metric in metrics)


def require_tunable(sample: Sample, plan: Plan) -> None:
    """Refuse a sample with nothing to tune for."""
    if is_tunable(sample, plan):
        return
    if sample.task.kind == "multilabel":
        raise ValueError("The label matrix has no 1 on the rows that count, so there is nothing to tune for.")
    other_way = ""
    if sample.task.kind == "binary" and not sample.truth.any():
        other_way = " With negatives alone you can limit false alarms: " + either(
            "metric='flag_rate', constraints='fpr <= 0.05'.", "--metric 'flag_rate' --constraint 'fpr <= 0.05'."
        )
    raise ValueError(
        f"The rows that count (held out, and with a weight above zero) hold only one class, "
        f"{sample.task.decode(sample.truth[:1]).tolist()[0]!r}. A threshold needs rows of both classes.{other_way}"
    )


def _needs_one_class(metric: AveragedMetric, positive: bool) -> bool:
    """Whether a metric stays the same when rows of the other class join this one's, or take the place of some."""
    if metric.is_black_box:
        return False
    # Three rows in ten are flagged, of either class.
    other, own = np.array([0.0, 1, 0.5]), np.array([1.0, 1, 0.5])
    counts = Confusion(3 * other, 3 * own, 7 * other, 7 * own)
    value, undefined = metric.of_counts(flipped(counts) if positive else counts)
    return not undefined.any() and bool(np.isclose(value[1:], value[0]).any())
