"""Running a plan on a sample. Every search for a `DecisionRule` on rows in memory comes through `tune`."""

from dataclasses import replace

import numpy as np

from .._counts.confusion import Confusion, total
from .._counts.cuts import round_up_to
from .._counts.outcomes import count_sample
from .._errors import InfeasibleError
from .._inputs.labels import Task
from .._inputs.sample import Sample, at_known_rate, one_row_per_group, some_of_each_class
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule, make_rule, record_goal
from .._rule.scale import Scale, scale_of
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..search._problem import Found
from .checks import require_tunable, warn_if_doubtful
from .direction import check_direction
from .functions import verify_function
from .saturation import has_saturated_scores, warn_of_rounding

_ROWS_TO_SEE_SCALE = 500


def tune(sample: Sample, plan: Plan, *, may_be_rounded: bool = True) -> ThresholdResult:
    """Find the rule, and warn of whatever makes it doubtful. A caller that has tried log odds knows about rounding."""
    require_tunable(sample, plan)
    plan = verify_function(sample, plan, None)
    try:
        found = find_rule(sample, plan)
    except InfeasibleError:
        # The scores may be why the targets are out of reach.
        require_upright(sample, plan)
        if may_be_rounded and any(has_saturated_scores(plan.form, sample, end) for end in (0.0, 1.0)):
            warn_of_rounding()
        raise
    result = make_result(sample, plan, found)
    require_upright(sample, plan, result.confusion)

    verified = verify_function(sample, plan, result.rule)
    if verified is not plan:
        return tune(sample, verified, may_be_rounded=may_be_rounded)
    warn_if_doubtful(sample, plan, result, may_be_rounded=may_be_rounded)
    return result


def require_upright(sample: Sample, plan: Plan, counts: Confusion | None = None) -> None:
    """Refuse scores that clearly run the wrong way, unless the user gave a direction. `counts` are a tuned rule's."""
    if plan.options.direction is None:
        check_direction(sample, counts, may_be_lower=plan.form.takes_direction)


def find_rule(sample: Sample, plan: Plan) -> Found:
    """Run the search alone, with no checks or warnings, for callers that repeat it."""
    if plan.objective.constraints.confidence is not None and sample.groups is not None:
        rows = one_row_per_group(sample)
        if len(rows) < len(sample):
            plan.objective.for_rows(sample.truth, sample.weight)  # refuses uneven weights
            return _find_on_independent_rows(sample.take(rows), plan)
    plan = replace(plan, objective=plan.objective.for_rows(sample.truth, sample.weight), search=plan.search_for(sample))
    found = plan.form.tune(sample.upright(plan.direction), plan)
    return in_users_units(found, plan, sample.task)


def _find_on_independent_rows(sample: Sample, plan: Plan) -> Found:
    """Search one row of each group. What the search knows of those rows is not true of all."""
    try:
        found = find_rule(at_known_rate(replace(sample, groups=None)), plan)
    except InfeasibleError as error:
        if sample.task.has_cells:
            raise InfeasibleError(
                f"Cells of one row are not independent, so a guarantee counts only one random cell of each of the "
                f"{len(sample):,} rows or groups. {error} Or tune without confidence, and assess the rule."
            ) from None
        raise InfeasibleError(f"Only one row of each of the {len(sample):,} groups counts. {error}") from None
    return found._replace(exact=False, counts=None, value=None)


def in_users_units(found: Found, plan: Plan, task: Task) -> Found:
    """Convert what was found on upright scores to the real ones: to their float type, and to their direction."""
    threshold = found.threshold
    shared = found.fields.get("shared_threshold")
    if task.score_type and plan.form.cuts_scores and threshold is not None and not task.difference:
        # PyTorch rounds a threshold to the type of the scores before it compares them.
        threshold = round_up_to(task.score_type, threshold)
        shared = None if shared is None else round_up_to(task.score_type, shared)
    if plan.direction == "lower":
        threshold = plan.form.mirror(threshold)
        shared = None if shared is None else 0.0 - shared
    if shared is not None:
        found = found._replace(fields={**found.fields, "shared_threshold": shared})
    return found._replace(threshold=threshold)


def make_result(sample: Sample, plan: Plan, found: Found) -> ThresholdResult:
    """Make the public result: the rule, with its value and counts on the sample."""
    is_infinite = found.threshold is not None and not np.isfinite(found.threshold).all()
    if is_infinite and plan.options.on_infeasible == "raise":
        raise ValueError(
            "The best rule predicts no positives, but no float lies above the highest score. Rescale the scores."
        )
    rule = make_rule(plan, found.threshold, **found.fields, difference=sample.task.difference)
    record_goal(rule, plan)
    rule.scale = scale_for(rule, sample)

    # What a search knows of its own problem is true of the whole rule only for the forms that the labels imply.
    metric = plan.metric
    counts = found.counts
    value = found.value
    if counts is None or plan.form.name != "auto":
        decided = rule._on(sample)
        counts = count_sample(sample, decided)
        needs_decisions = metric.is_black_box or metric.average == "instance"
        value = metric.on_sample(sample, decided) if needs_decisions else None
    if value is None:
        values = metric.of_parts(counts) if np.ndim(counts.tp) else metric.of_counts(counts)
        value = float(values.value)
    if plan.form.is_single:
        counts = total(counts)
    return ThresholdResult(rule, value, counts, found.search, bool(found.exact), found.converged, found.n_iter)


def best_utility(sample: Sample, plan: Plan) -> float:
    """Return the signed metric of the best rule of this form that meets the targets."""
    return plan.objective.sign * make_result(sample, plan, find_rule(sample, plan)).value


def scale_for(rule: DecisionRule, sample: Sample) -> Scale | None:
    """Return the scale that a rule records of its tuning rows. Some of each class show it."""
    some = some_of_each_class(sample.scored(), _ROWS_TO_SEE_SCALE)
    return scale_of(some, rule._on(some))


def value_of(rule: DecisionRule, sample: Sample, metric: AveragedMetric) -> float:
    """Return the metric that a rule reaches on a sample."""
    return metric.on_sample(sample, rule._on(sample))
