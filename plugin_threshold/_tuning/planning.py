"""From the user's `Options` to a `Plan`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._errors import argument, check_choice, check_count, check_share, either
from .._inputs.labels import Task
from .._inputs.options import Options
from .._inputs.scores import DIRECTIONS
from .._rule.rule import check_max_labels
from ..forms import implied_form, read_form
from ..forms._base import Form, Plan, require_counts, require_direction
from ..metrics._averaged_metric import read_average
from ..metrics._constraints import Constraint, read_constraints
from ..metrics._guarantee import rate_of
from ..metrics._metric import Metric, get_metric
from ..metrics._objective import Objective
from ..metrics._recognise import recognise
from ..search import read_search
from .positive import choose_positive, refuse_conflict


def make_plan(task: Task, options: Options, *, tunes: bool = True) -> Plan:
    """Check the options, and resolve each "auto" from the task. This never warns, so it can be called again.

    If `tunes` is False, the plan only judges a given rule, and the limits of the searches do not apply.
    """
    # Read each option.
    metric = get_metric(options.metric)
    form = read_form(options.form)
    constraints = read_constraints(options.constraints, task, segmented=form is not None and form.segmented)
    check_choice("per_label", options.per_label, ("auto", True, False))
    check_choice("direction", options.direction, (None, *DIRECTIONS))
    check_choice("on_infeasible", options.on_infeasible, ("raise", "never"))
    if options.positive_rate is not None:
        check_share("positive_rate", options.positive_rate)
    if task.scores_are_cells and (_asks_per_label(options) or options.min_labels or options.max_labels):
        raise ValueError(
            "per_label, min_labels and max_labels need labels, but any axis of these scores could be either labels or "
            "cells. Name the axis of the labels as label_axis."
        )
    if form is not None:
        form = _form_for_task(form, task, options)

    # The objective.
    task = replace(task, ignore_label=options.ignore_label, positive_rate=options.positive_rate)
    task = choose_positive(task, options.pos_label, metric)
    objective, as_given = _read_objective(form or implied_form(task.kind), task, metric, constraints, options)

    # The form, unless the user has named one.
    if form is None:
        per_label = bool(options.per_label)
        if options.per_label == "auto":
            per_label = objective.metric.is_mean_of_labels or _has_targets_by_label(options)
        form = implied_form(task.kind, per_label, has_costs=objective.metric.of_matrix is not None)
    _check_min_labels(task, options.min_labels)
    check_max_labels(task.kind, options.min_labels, options.max_labels)
    require_direction(form, options.direction or "higher")

    # The search. The exact thresholds of rare labels mostly fit noise.
    search = options.search
    if search is None:
        search = "auto" if form.per_label else "exhaustive"

    plan = Plan(objective, read_search(search, constrained=bool(constraints)), form, options, as_given, tunes)
    _check_label_options(plan)
    _check_mean_over_rows(plan)
    _check_positive_rate(plan)
    form.check_plan(plan)
    if tunes and constraints and task.kind == "multiclass" and plan.task.abstention is None:
        raise ValueError(
            f"The search for {'grades' if task.graded else 'class weights'} cannot honour constraints. "
            "Tune one class against the rest, or leave the constraints out."
        )
    return plan


def check_goal(plan: Plan) -> None:
    """Refuse a metric that judges the wrong class or rewards errors, and warn of one that is best without a model."""
    refuse_conflict_in(plan, plan.options.pos_label)
    if plan.tunes:
        plan.objective.check()
    else:
        plan.objective.check_direction()


def refuse_conflict_in(plan: Plan, pos_label: Any) -> None:
    """Refuse a plan whose scorer judges another class than `pos_label`."""
    if plan.as_given is None:
        refuse_conflict(plan.task, plan.metric.base, None, pos_label)
    else:
        refuse_conflict(plan.task, plan.as_given.metric.base, plan.metric.base, pos_label)


def _form_for_task(form: Form, task: Task, options: Options) -> Form:
    """Refuse a named form that does not suit the labels."""
    form = form.for_kind(task.kind)
    if form.kind != task.kind:
        raise ValueError(f"The form {form.name!r} is for {form.kind} labels, but these are {task.kind}. Leave it out.")
    if task.kind != "multilabel" and options.per_label not in ("auto", form.segmented):
        raise ValueError(f"{argument('per_label')} is for a label matrix, not the form {form.name!r}. Leave it out.")
    return form


def _asks_per_label(options: Options) -> bool:
    return options.per_label not in ("auto", False)


def _has_targets_by_label(options: Options) -> bool:
    return isinstance(options.constraints, Mapping) or options.on_infeasible == "never"


def _read_objective(
    form: Form, task: Task, metric: Metric, constraints: Sequence[Constraint], options: Options
) -> tuple[Objective, Objective | None]:
    """Make the objective and, where a scorer was recognised as a named metric, the one that calls the scorer."""
    named = recognise(metric, task)
    task = form.extend_task(task)
    if named is None:
        return form.objective(metric, task, options.average, constraints, options.confidence), None
    if form.segmented and named.average == "macro":
        raise ValueError(
            "With segments, a macro average is over the segments, but this scorer's is over the two classes. "
            "Name the metric, or write the mean over the classes as a formula."
        )
    average = read_average(options.average, named) or "auto"
    objective = form.objective(named, task, average, constraints, options.confidence)

    # A scorer knows nothing of undecided rows, unknown labels or segments, so it cannot be checked on those.
    if task.undecided is not None or task.ignore_label is not None or objective.metric.across == "macro":
        return objective, None

    # One that averages by itself must not be averaged again.
    has_averaged = named.average is not None or task.kind != "binary"
    average = "auto" if has_averaged else options.average
    return objective, form.objective(metric, task, average, constraints, options.confidence)


def _check_label_options(plan: Plan) -> None:
    """Refuse options for a label matrix that do not go together."""
    options = plan.options
    constraints = plan.objective.constraints
    is_multilabel = plan.task.kind == "multilabel"
    needs_per_label = _has_targets_by_label(options) or (_asks_per_label(options) and is_multilabel)
    if needs_per_label and not plan.form.per_label and not plan.form.segmented:
        raise ValueError(
            f"Constraints by label, {argument('on_infeasible', 'never')} and {argument('per_label')} are for a label "
            "matrix with a threshold for each label, which this rule lacks. Leave them out, or change the form."
        )
    if constraints.confidence is not None and is_multilabel and not plan.form.per_label:
        raise ValueError(
            "confidence cannot guarantee an average over labels, because the labels of one row are not "
            f"independent trials. Pass {either('per_label=True', '--per-label')}, "
            "which guarantees each label on its own."
        )
    has_label_limits = options.min_labels or options.max_labels
    if has_label_limits and constraints and plan.form.per_label and plan.tunes:
        name = "min_labels" if options.min_labels else "max_labels"
        change = "adds" if options.min_labels else "removes"
        raise ValueError(
            f"With a threshold per label, the search cannot honour constraints together with {argument(name)}, "
            f"which {change} labels afterwards. Pass {either('per_label=False', '--no-per-label')}, "
            "or leave one of the two out."
        )
    if plan.task.ignore_label is not None:
        require_counts(plan, "it cannot leave out the cells that have ignore_label")


def _check_mean_over_rows(plan: Plan) -> None:
    """Refuse what does not go with a mean over rows that have cells."""
    if plan.metric.average != "instance" or not plan.task.has_cells:
        return
    require_counts(plan, "the rows have cells, which it would be called on")
    if (plan.tunes and not plan.form.is_single) or plan.form.segmented or plan.task.undecided is not None:
        raise ValueError(
            "A mean over rows that have cells is for one threshold, which this rule is not. "
            "Leave the form and per_label out, or choose another average."
        )
    if plan.objective.constraints.confidence is not None:
        raise ValueError("confidence cannot guarantee a mean over the rows. Pool the cells, or leave confidence out.")


def _check_positive_rate(plan: Plan) -> None:
    """Refuse a positive rate where there is not one pair of classes to weight."""
    if plan.task.positive_rate is None:
        return
    name = argument("positive_rate")
    if plan.task.kind != "binary":
        raise ValueError(
            f"{name} is for two classes, but the labels are {plan.task.kind}. Tune each label or class against the "
            f"rest with its own rate, or weight the rows with {either('sample_weight', '--weight')}."
        )
    constraints = plan.objective.constraints
    if plan.form.segmented and constraints.confidence is not None:
        for constraint in constraints:
            if rate_of(constraint).trials == "n":
                raise ValueError(
                    f"confidence cannot guarantee {constraint.text!r}, which needs each segment's own positive rate, "
                    f"and {name} is that of all rows. Tune each segment on its own, with its own rate."
                )
    if plan.metric.average == "instance":
        raise ValueError(f"{name} weights the classes, and the instance average weights whole rows. Leave one out.")


def _check_min_labels(task: Task, min_labels: int) -> None:
    """Refuse a `min_labels` that the labels cannot have."""
    check_count("min_labels", min_labels, 0)
    if min_labels and task.kind != "multilabel":
        raise ValueError(
            f"{argument('min_labels')} is for multilabel data, but the labels are {task.kind}. Leave it out."
        )
    if min_labels > len(task.classes):
        raise ValueError(
            f"{argument('min_labels', min_labels)} is more than the {len(task.classes)} labels there are. Lower it."
        )
