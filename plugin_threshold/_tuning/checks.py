"""Checks around a search: whether there is anything to tune for, and signs that the result is not what was meant."""

from scipy import sparse

from .._counts.confusion import total
from .._errors import either, listed, warn
from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from ..forms._base import Plan
from ..metrics._properties import needs_one_class
from .saturation import has_saturated_scores, warn_of_rounding


def warn_if_doubtful(sample: Sample, plan: Plan, result: ThresholdResult, *, may_be_rounded: bool = True) -> None:
    """Warn of scores that keep a rule from doing well."""
    if may_be_rounded and has_saturated_scores(plan.form, sample, result.threshold):
        warn_of_rounding()
    if sample.unknown is not None and (never := sample.task.labels_at(sample.unknown.sum(axis=0) == len(sample))):
        warn(f"No row has a known label for {listed(never)}, so their scores had no part in tuning. Label some rows.")
    if sample.task.undecided is not None and not total(result.confusion).pp + total(result.confusion).pn:
        warn(
            "The best rule leaves every row undecided. Give undecided rows a cost, as in 'fp + fn + 0.2 * (up + un)', "
            "or a budget, as in 'abstain_rate <= 0.1', or relax the targets."
        )


def is_tunable(sample: Sample, plan: Plan) -> bool:
    """Whether there is anything to tune for: two classes, a label that applies, or a target that one class settles."""
    truth = sample.truth
    if sample.task.kind == "multilabel":
        return bool(truth.nnz if sparse.issparse(truth) else truth.any())
    if len(truth) == 0 or truth.min() != truth.max():
        return len(truth) > 0
    metrics = plan.objective.metrics
    return len(metrics) > 1 and all(needs_one_class(metric, bool(truth[0])) for metric in metrics)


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
