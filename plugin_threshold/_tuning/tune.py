"""Running a plan on a sample. Every search for a `DecisionRule` on rows in memory comes through `tune`."""

from dataclasses import replace

import numpy as np

from .._counts.confusion import Confusion, total
from .._counts.cuts import round_up_to
from .._counts.outcomes import count_rows, count_sample
from .._errors import InfeasibleError, argument, either, warn
from .._inputs.labels import Task
from .._inputs.sample import Sample, one_row_per_group, some_of_each_class
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule, make_rule, record_goal
from .._rule.scale import Scale, scale_of
from .._types import Array, Matrix
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._constraints import Constraint, ConstraintTest
from ..metrics._expression import Values
from ..search._problem import Found
from .checks import require_tunable, warn_if_doubtful
from .direction import check_direction
from .saturation import has_saturated_scores, warn_of_rounding

_ROWS_TO_SEE_SCALE = 500


def tune(sample: Sample, plan: Plan, *, may_be_rounded: bool = True) -> ThresholdResult:
    """Find the rule, and warn of whatever makes it doubtful. A caller that has tried log odds knows about rounding."""
    require_tunable(sample, plan)
    plan = verify_scorer(sample, plan, None)
    try:
        result = make_result(sample, plan, find_rule(sample, plan))
    except InfeasibleError:
        require_upright(sample, plan)
        if may_be_rounded and any(has_saturated_scores(plan.form, sample, end) for end in (0.0, 1.0)):
            warn_of_rounding()
        raise
    require_upright(sample, plan, result.confusion)
    if (settled := verify_scorer(sample, plan, result.rule)) is not plan:
        return tune(sample, settled, may_be_rounded=may_be_rounded)
    if not result.converged:
        from sklearn.exceptions import ConvergenceWarning  # slow to import

        warn(
            f"The {result.search} search did not converge in {result.n_iter} steps, so a better threshold may "
            f"exist. {either('Raise max_iter, or use', 'Use')} {argument('search', 'exhaustive')}.",
            ConvergenceWarning,
        )
    warn_if_doubtful(sample, plan, result, may_be_rounded=may_be_rounded)
    is_by_group = plan.objective.constraints.confidence is not None and sample.groups is not None
    if is_by_group and not check_constraints(sample, plan, result.rule._on(sample), result.rule).met.all():
        warn(
            "The guarantee counts each group once, but over all rows the rule misses its target, since large groups "
            "fare worse than small ones. If every row matters alike, tune without confidence, and assess with groups."
        )
    return result


def require_upright(sample: Sample, plan: Plan, counts: Confusion | None = None) -> None:
    """Refuse scores that clearly run the wrong way, unless the user gave a direction. `counts` are a tuned rule's."""
    if plan.options.direction is None:
        check_direction(sample, counts, may_be_lower=plan.form.takes_direction)


def find_rule(sample: Sample, plan: Plan) -> Found:
    """The search alone, with no checks or warnings, for callers that repeat it."""
    objective = plan.objective.for_rows(sample.truth, sample.weight)
    is_by_group = objective.constraints.confidence is not None and sample.groups is not None
    if is_by_group and len(rows := one_row_per_group(sample)) < len(sample):
        try:
            return find_rule(replace(sample.take(rows), groups=None), plan)._replace(
                exact=False, counts=None, value=None
            )
        except InfeasibleError as error:
            raise InfeasibleError(f"Only one row of each of the {len(rows):,} groups counts. {error}") from None
    search = plan.search_for(sample)
    found = plan.form.tune(sample.upright(plan.direction), replace(plan, objective=objective, search=search))
    return in_users_units(found, plan, sample.task)


def in_users_units(found: Found, plan: Plan, task: Task) -> Found:
    """What was found on upright scores, for the real ones: of their float type, and in their direction."""
    shared = found.fields.get("shared_threshold")
    threshold = found.threshold
    if task.score_type and plan.form.cuts_scores and threshold is not None and not task.difference:
        # PyTorch rounds a threshold to the type of the scores before it compares them.
        threshold = round_up_to(task.score_type, threshold)
        shared = None if shared is None else round_up_to(task.score_type, shared)
    if plan.direction == "lower":
        threshold = plan.form.mirror(threshold)
        shared = None if shared is None else 0.0 - shared
    fields = found.fields if shared is None else {**found.fields, "shared_threshold": shared}
    return found._replace(threshold=threshold, fields=fields)


def make_result(sample: Sample, plan: Plan, found: Found) -> ThresholdResult:
    """The public result: the rule, with its value and counts on the sample."""
    if found.threshold is not None and plan.options.on_infeasible == "raise" and not np.isfinite(found.threshold).all():
        raise ValueError(
            "The best rule predicts no positives, but no float lies above the highest score. Rescale the scores."
        )
    rule = make_rule(plan, found.threshold, **found.fields, difference=sample.task.difference)
    record_goal(rule, plan)
    rule.scale = scale_for(rule, sample)
    metric, counts, value = plan.metric, found.counts, found.value
    # What a search knows of its own problem is that of the whole rule only for the plain forms.
    if counts is None or plan.form.name != "auto":
        counts = count_sample(sample, decided := rule._on(sample))
        value = metric.on_sample(sample, decided) if metric.is_black_box or metric.average == "instance" else None
    if value is None:
        value = float((metric.of_parts(counts) if np.ndim(counts.tp) else metric.of_counts(counts)).value)
    confusion = total(counts) if plan.form.is_single else counts
    return ThresholdResult(rule, value, confusion, found.search, bool(found.exact), found.converged, found.n_iter)


def best_utility(sample: Sample, plan: Plan) -> float:
    """The signed metric of the best rule of this form that meets the targets."""
    return plan.objective.sign * make_result(sample, plan, find_rule(sample, plan)).value


def scale_for(rule: DecisionRule, sample: Sample) -> Scale | None:
    """The scale that a rule records of its tuning rows. Some of each class show it."""
    some = some_of_each_class(sample, _ROWS_TO_SEE_SCALE)
    return scale_of(some, rule._on(some))


def value_of(rule: DecisionRule, sample: Sample, metric: AveragedMetric) -> float:
    """The metric that a rule reaches on a sample."""
    return metric.on_sample(sample, rule._on(sample))


def verify_scorer(sample: Sample, plan: Plan, rule: DecisionRule | None) -> Plan:
    """Go back to calling a scorer if the named metric that it was taken for does not fit these rows.

    Agreement on small made-up labels is strong evidence, but the two must also agree on the real rule.
    """
    if plan.as_given is None:
        return plan
    if not sample.metric_params:
        if rule is None:
            return plan
        own, named = (o.sign * value_of(rule, sample, o.metric) for o in (plan.as_given, plan.objective))
        if np.isclose(own, named, rtol=1e-7, atol=1e-10):
            return plan
    return replace(plan, objective=plan.as_given, as_given=None)


def bound_labels(constraint: Constraint, task: Task, rule: DecisionRule | None) -> Array:
    """Which labels a constraint binds. Those that the tuned `rule` never gives are free."""
    binds = (
        np.ones(len(task.classes), bool) if constraint.labels is None else np.isin(task.classes, [*constraint.labels])
    )
    return binds if rule is None else binds & np.isfinite(rule.threshold)


def check_constraints(sample: Sample, plan: Plan, decided: Matrix, rule: DecisionRule | None = None) -> ConstraintTest:
    """Whether some decisions meet the constraints: once, or for each label where the constraints bind each."""
    constraints = plan.threshold_objective.constraints.for_weight(sample.weight)
    values = []
    if constraints and constraints.metrics[0].average == "instance":
        rows = count_rows(sample, decided)
        values = [metric.of_parts(rows, sample.weight) for metric in constraints.metrics]
    elif constraints:
        counts = count_sample(sample, decided)
        values = [metric.of_all(counts) for metric in constraints.metrics]
    for index, metric in enumerate(constraints.metrics if plan.form.per_label else ()):
        binds = bound_labels(metric.constraint, plan.task, rule)
        values[index] = Values(
            np.where(binds, values[index].value, metric.sign * np.inf), values[index].undefined & binds
        )
    return ConstraintTest([*constraints], values)
