"""From the user's labels, scores and options to a `Sample` and a `Plan`."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import argument, check_choice, check_count, either
from .._inputs.arrays import shape_of
from .._inputs.ignored import with_column_classes, without_ignored
from .._inputs.labels import Task, read_groups, read_labels
from .._inputs.sample import Sample, make_sample
from .._inputs.scores import DIRECTIONS, name_of_column, require_positive_column, with_unseen_classes
from .._rule.rule import check_max_labels
from .._types import Matrix
from ..forms import implied_form, read_form
from ..forms._base import Form, FormLike, Plan, require_counts, require_direction
from ..metrics._averaged_metric import read_average
from ..metrics._constraints import Constraint, ConstraintsLike, read_constraints
from ..metrics._metric import Metric, MetricLike, get_metric, in_order_of_labels
from ..metrics._objective import Objective
from ..metrics._recognise import recognise
from ..search import read_search
from ..search._base import SearchLike
from .positive import check_guess_on_sample, choose_positive, mark_positive, refuse_conflict

OPTIONS = (
    *("average", "per_label", "form", "search", "constraints", "confidence", "direction", "pos_label"),
    *("min_labels", "max_labels", "on_infeasible", "ignore_label"),
)
_PLAIN = (str, int, float, bool, type(None))


def options_among(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a function's arguments that `read_options` takes."""
    return {name: arguments[name] for name in OPTIONS if name in arguments}


def prepare(
    y_true: Any, y_score: Any, metric: MetricLike, weight: Any, groups: Any = None, segments: Any = None, **options: Any
) -> tuple[Sample, Plan]:
    """Check labels, scores and the options of `read_options`."""
    if segments is not None:
        options["form"] = form_for_segments(options.get("form", "auto"))
    rows = {"y_true": y_true, "y_score": y_score, "sample_weight": weight, "groups": groups, "segments": segments}
    ignore_label = options.get("ignore_label")
    (y_true, y_score, weight, groups, segments), options["ignore_label"] = without_ignored(ignore_label, **rows)
    task, truth = with_unseen_classes(*read_task(y_true, "y_true", options), y_score)
    task, truth = with_column_classes(task, truth, y_score, ignore_label)
    plan = cached_plan(task, metric if task.graded else in_order_of_labels(metric, y_true), **options)
    further = {"segments": segments, "unknown": task.unknown_cells(y_true)}
    sample = read_sample(plan.task, truth, y_score, weight, groups, **further)
    check_positive_class(sample, y_score, plan.objective, plan.direction)
    return sample, plan


def form_for_segments(form: FormLike) -> FormLike:
    """The form for rows that come with segments."""
    if (named := read_form(form)) is not None and not named.segmented:
        raise ValueError(f"The form {named.name!r} takes no segments. Tune it on each segment's rows in turn.")
    return "segments" if named is None else form


def read_task(y: Any, name: str, options: Mapping[str, Any]) -> tuple[Task, Matrix]:
    """The task that labels pose under some options, and those labels encoded."""
    form = read_form(options.get("form", "auto"))
    return (form.read_labels if form else read_labels)(y, name, options.get("pos_label"), options.get("ignore_label"))


def read_sample(task: Task, truth: Matrix, y_score: Any, weight: Any, groups: Any, **further: Any) -> Sample:
    """The sample to tune on, from the labels as `read_labels` encodes them."""
    groups = read_groups(groups, truth.shape[0])
    return make_sample(task, mark_positive(task, truth), y_score, weight, groups=groups, to_tune=True, **further)


def check_positive_class(sample: Sample, y_score: Any, objective: Objective | None, direction: str | None) -> None:
    """Refuse a doubtful guess at the positive class, and a column that is named after the other class."""
    if sample.task.kind != "binary":
        return
    is_one_column = shape_of(y_score)[1:] != (2,)
    check_guess_on_sample(sample, None if is_one_column else objective)
    require_positive_column(sample.task, name_of_column(y_score), direction)


def make_plan(task: Task, metric: MetricLike, **options: Any) -> Plan:
    """Check the options of `read_options`, and resolve each "auto" from the labels."""
    plan = read_options(task, metric, **options)
    given, named = (plan.as_given or plan.objective).metric.base, plan.metric.base if plan.as_given else None
    refuse_conflict(plan.task, given, named, options.get("pos_label"))
    plan.objective.check()
    return plan


def cached_plan(task: Task, metric: MetricLike, **options: Any) -> Plan:
    """As `make_plan`, for callers that never hand out the plan's parts, so that they can be shared.

    Probing a metric takes as long as searching thousands of scores, and functions are called in loops.
    """
    if task.kind != "binary" or any(type(value) not in _PLAIN for value in (metric, *options.values())):
        return make_plan(task, metric, **options)
    plan = _read_plain_options(task.classes.dtype, *task.classes.tolist(), task.positive, metric, **options)
    plan.objective.check()
    return plan


@functools.lru_cache(maxsize=64, typed=True)
def _read_plain_options(
    dtype: np.dtype[Any], first: Any, second: Any, positive: int, metric: str, **options: Any
) -> Plan:
    return read_options(Task("binary", np.array([first, second], dtype=dtype), positive), metric, **options)


def read_options(
    task: Task,
    metric: MetricLike,
    *,
    average: str = "auto",
    per_label: bool | str = "auto",
    form: FormLike = "auto",
    search: SearchLike | None = "exhaustive",
    constraints: ConstraintsLike = None,
    confidence: float | None = None,
    direction: str | None = "higher",
    min_labels: int = 0,
    max_labels: int | None = None,
    on_infeasible: str = "raise",
    ignore_label: Any = None,
    pos_label: Any = None,
    tunes: bool = True,
) -> Plan:
    """As `make_plan`, without the checks that warn, for options that have been through it before.

    Unless it `tunes`, the plan only judges a given rule, and the limits of the searches do not apply.
    """
    options = {"metric": metric, **options_among(locals())} | ({} if tunes else {"tunes": False})
    given, chosen = get_metric(metric), read_form(form)
    bounds = read_constraints(constraints, task, segmented=chosen is not None and chosen.segmented)
    check_choice("per_label", per_label, ("auto", True, False))
    check_choice("direction", direction, (None, *DIRECTIONS))
    direction = direction or "higher"
    check_choice("on_infeasible", on_infeasible, ("raise", "never"))
    if chosen is not None and (chosen := chosen.for_kind(task.kind)).kind != task.kind:
        raise ValueError(
            f"The form {chosen.name!r} is for {chosen.kind} labels, but these are {task.kind}. Leave it out."
        )
    if chosen is not None and task.kind != "multilabel" and per_label not in ("auto", chosen.segmented):
        raise ValueError(f"{argument('per_label')} is for a label matrix, not the form {chosen.name!r}. Leave it out.")
    task = choose_positive(replace(task, ignore_label=ignore_label), pos_label, given)
    objective, as_given = _read_objective(chosen or implied_form(task.kind), task, given, average, bounds, confidence)
    by_label = isinstance(constraints, Mapping) or on_infeasible == "never"
    each = objective.metric.is_mean_of_labels or by_label if per_label == "auto" else bool(per_label)
    chosen = chosen or implied_form(task.kind, each, has_costs=objective.metric.of_matrix is not None)
    check_min_labels(task, min_labels)
    check_max_labels(task, min_labels, max_labels)
    require_direction(chosen, direction)
    if search is None:
        # The exact thresholds of rare labels mostly fit noise.
        search = options["search"] = "auto" if chosen.per_label else "exhaustive"
    searcher = read_search(search, constrained=bool(bounds))
    plan = Plan(objective, searcher, chosen, int(min_labels), as_given, options, direction, max_labels, on_infeasible)
    _check_labels(plan, needs_own=by_label or (per_label is True and task.kind == "multilabel"))
    chosen.check_plan(plan)
    if tunes and bounds and task.kind == "multiclass" and plan.task.undecided is None:
        raise ValueError(
            f"The search for {'grades' if task.graded else 'class weights'} cannot honour constraints. "
            "Tune one class against the rest, or leave the constraints out."
        )
    return plan


def _read_objective(
    form: Form, task: Task, given: Metric, average: str, bounds: Sequence[Constraint], confidence: float | None
) -> tuple[Objective, Objective | None]:
    """The objective and, where a scorer was recognised as a named metric, the one that calls the scorer."""
    named, task = recognise(given, task), form.prepare(task)
    if named is None:
        return form.objective(given, task, average, bounds, confidence), None
    if form.segmented and named.average == "macro":
        raise ValueError(
            "With segments, a macro average is over the segments, but this scorer's is over the two classes. "
            "Name the metric, or write the mean over the classes as a formula."
        )
    objective = form.objective(named, task, read_average(average, named) or "auto", bounds, confidence)
    # A scorer knows nothing of undecided rows, unknown labels or segments, so it cannot be checked on those.
    if task.undecided is not None or task.ignore_label is not None or objective.metric.across == "macro":
        return objective, None
    # One that averages by itself must not be averaged again.
    has_averaged = named.average is not None or task.kind != "binary"
    return objective, form.objective(given, task, "auto" if has_averaged else average, bounds, confidence)


def _check_labels(plan: Plan, *, needs_own: bool) -> None:
    """Refuse options for a label matrix that do not go together. Some say that each label `needs_own` threshold."""
    constraints, per_label = plan.objective.constraints, plan.form.per_label
    if needs_own and not per_label:
        raise ValueError(
            f"Constraints by label, {argument('on_infeasible', 'never')} and {argument('per_label')} are for a label "
            "matrix with a threshold for each label, which this rule lacks. Leave them out, or change the form."
        )
    if constraints.confidence is not None and plan.task.kind == "multilabel" and not per_label:
        raise ValueError(
            "confidence cannot guarantee an average over labels, because the labels of one row are not "
            f"independent trials. Pass {either('per_label=True', '--per-label')}, "
            "which guarantees each label on its own."
        )
    if (plan.min_labels or plan.max_labels) and constraints and per_label and plan.tunes:
        name, change = ("min_labels", "adds") if plan.min_labels else ("max_labels", "removes")
        raise ValueError(
            f"With a threshold per label, the search cannot honour constraints together with {argument(name)}, "
            f"which {change} labels afterwards. Pass {either('per_label=False', '--no-per-label')}, "
            "or leave one of the two out."
        )
    if plan.task.ignore_label is not None:
        require_counts(plan, "it cannot leave out the cells that have ignore_label")


def check_min_labels(task: Task, min_labels: int) -> None:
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
