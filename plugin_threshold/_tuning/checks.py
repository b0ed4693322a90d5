"""Checks around a search: whether there is anything to tune for, and signs that the result is not what was meant."""

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, flipped, total
from .._errors import argument, either, listed, warn
from .._inputs.sample import Sample
from .._inputs.scores import upright_scores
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
    if sample.unknown is not None and (never := sample.task.labels_at(sample.unknown.sum(axis=0) == len(sample))):
        warn(f"No row has a known label for {listed(never)}, so their scores had no part in tuning. Label some rows.")
    if sample.task.undecided is not None and not total(result.confusion).pp + total(result.confusion).pn:
        warn(
            "The best rule leaves every row undecided. Give undecided rows a cost, as in 'fp + fn + 0.2 * (up + un)', "
            "or a budget, as in 'abstain_rate <= 0.1', or relax the targets."
        )


def warn_if_reversed(sample: Sample, plan: Plan, counts: Confusion | None) -> None:
    """Warn if positives clearly score lower than negatives. A threshold that separates them well rules that out."""
    counts = None if counts is None or sample.task.graded else total(counts)
    if not sample.task.has_one_score or (
        counts and not counts.tp * counts.an - counts.fp * counts.ap < 0.2 * counts.ap * counts.an
    ):
        return
    is_high = sample.truth > sample.truth.mean() if sample.task.graded else sample.truth
    n_positive = int(np.count_nonzero(is_high))
    stride = max(1, min(n_positive, len(sample) - n_positive) // _ROWS_TO_SEE_DIRECTION) | 1
    scores, truth = upright_scores(sample.scores[::stride], plan.direction), is_high[::stride]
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
        wrong, flags = ("lower", "high") if plan.direction == "higher" else ("higher", "low")
        whose = "higher grades" if sample.task.graded else f"the positive class {label!r}"
        check = "the order of the grades" if sample.task.graded else argument("pos_label")
        remedy = f"Negate the scores or pass {argument('direction', wrong)}, or else check {check}."
        if guessed:
            remedy = (
                f"Taking {label!r} as the positive class was a guess, because it sorts last. "
                f"Pass {argument('pos_label', other)} if that is the class you look for, "
                f"or {argument('direction', wrong)}."
            )
        warn(
            f"The scores run the wrong way: rows of {whose} tend to score {wrong} (ROC AUC about {auc:.2f}), "
            f"but a threshold flags {flags} scores. {remedy}"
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
