"""Checks around a search: whether there is anything to tune for, and signs that the result is not what was meant."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._counts.outcomes import count_rows, count_sample
from .._errors import argument, either, listed, warn
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._types import Array, Matrix
from ..forms._base import Plan
from ..metrics._constraints import Constraint, ConstraintTest
from ..metrics._expression import Values
from ..metrics._objective import Constraints
from ..metrics._properties import needs_one_class
from .saturation import has_saturated_scores, warn_of_rounding


def warn_if_doubtful(sample: Sample, plan: Plan, result: ThresholdResult, *, may_be_rounded: bool = True) -> None:
    """Warn of whatever keeps a rule from doing well, or from doing what was meant."""
    if not result.converged:
        from sklearn.exceptions import ConvergenceWarning  # slow to import

        warn(
            f"The {result.search} search did not converge in {result.n_iter} steps, so a better threshold may "
            f"exist. {either('Raise max_iter, or use', 'Use')} {argument('search', 'exhaustive')}.",
            ConvergenceWarning,
        )
    if may_be_rounded and has_saturated_scores(plan.form, sample, result.threshold):
        warn_of_rounding()
    if sample.unknown is not None:
        never_known = sample.task.labels_at(sample.unknown.sum(axis=0) == len(sample))
        if never_known:
            warn(
                f"No row has a known label for {listed(never_known)}, so their scores had no part in tuning. "
                "Label some rows."
            )
    if sample.task.undecided is not None and not np.any(result.confusion.pp + result.confusion.pn):
        warn(
            "The best rule leaves every row undecided. Give undecided rows a cost, as in 'fp + fn + 0.2 * (up + un)', "
            "or a budget, as in 'abstain_rate <= 0.1', or relax the targets."
        )
    is_by_group = plan.objective.constraints.confidence is not None and sample.groups is not None
    if is_by_group and not check_constraints(sample, plan, result.rule._on(sample), result.rule).met.all():
        warn(
            "The guarantee counts each group once, but over all rows the rule misses its target, since large groups "
            "fare worse than small ones. If every row matters alike, tune without confidence, and assess with groups."
        )


def is_tunable(sample: Sample, plan: Plan) -> bool:
    """Say whether there is anything to tune for: two classes, a label that applies, or a target of one class."""
    truth = sample.truth
    if sample.task.kind == "multilabel":
        return bool(truth.nnz if sparse.issparse(truth) else truth.any())
    if len(truth) == 0 or (sample.has_missed and np.isinf(sample.scores).all()):
        return False
    if truth.min() != truth.max():
        return True
    # Negatives alone can settle a limit on false alarms.
    objective = plan.objective
    is_positive = bool(truth[0])
    return bool(objective.constraints) and all(needs_one_class(metric, is_positive) for metric in objective.metrics)


def require_tunable(sample: Sample, plan: Plan) -> None:
    """Refuse a sample with nothing to tune for."""
    if is_tunable(sample, plan):
        return
    if sample.task.kind == "multilabel":
        raise ValueError("The label matrix has no 1 on the rows that count, so there is nothing to tune for.")
    if len(sample.scored()) == 0:
        raise ValueError("Every score is infinite, which marks a row that is never flagged. There is nothing to tune.")
    other_way = ""
    if sample.task.kind == "binary" and not sample.truth.any():
        other_way = " With negatives alone you can limit false alarms: " + either(
            "metric='flag_rate', constraints='fpr <= 0.05'.", "--metric 'flag_rate' --constraint 'fpr <= 0.05'."
        )
    raise ValueError(
        f"The rows that count (held out, and with a weight above zero) hold only one class, "
        f"{sample.task.decode(sample.truth[:1]).tolist()[0]!r}. A threshold needs rows of both classes.{other_way}"
    )


def check_constraints(sample: Sample, plan: Plan, decided: Matrix, rule: DecisionRule | None = None) -> ConstraintTest:
    """Test some decisions against the constraints: once, or for each label where the constraints bind each."""
    constraints = constraints_on(plan, rule).for_weight(sample.weight)
    if not constraints:
        return ConstraintTest([], [])
    if constraints.metrics[0].average == "instance":
        row_counts = count_rows(sample, decided)
        values = [metric.of_parts(row_counts, sample.instance_weight()) for metric in constraints.metrics]
    else:
        counts = count_sample(sample, decided)
        values = [metric.of_all(counts) for metric in constraints.metrics]

    if plan.form.per_label:
        # A label that a constraint does not bind gets a value that meets any bound.
        for index, metric in enumerate(constraints.metrics):
            is_bound = bound_labels(metric.constraint, plan.task, rule)
            value, undefined = values[index]
            values[index] = Values(np.where(is_bound, value, metric.sign * np.inf), undefined & is_bound)
    return ConstraintTest(list(constraints), values)


def constraints_on(plan: Plan, rule: DecisionRule | None) -> Constraints:
    """Give the constraints that judge a tuned rule. A target on each segment spares those that it never flags."""
    constraints = plan.threshold_objective.constraints
    if rule is None or not plan.form.segmented:
        return constraints
    is_never = np.isinf(rule.threshold)
    # A rule that flags no segment has met no target.
    exempt = () if is_never.all() else tuple(np.flatnonzero(is_never).tolist())
    return constraints.among(replace(m, exempt=exempt) if m.across == "each" else m for m in constraints.metrics)


def bound_labels(constraint: Constraint, task: Task, rule: DecisionRule | None) -> Array:
    """Mark the labels that a constraint binds. Those that the tuned `rule` never gives are free."""
    is_bound = np.ones(len(task.classes), dtype=bool)
    if constraint.labels is not None:
        is_bound = np.isin(task.classes, list(constraint.labels))
    if rule is not None:
        is_bound &= np.isfinite(rule.threshold)
    return is_bound
