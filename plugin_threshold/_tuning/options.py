"""From the user's labels, scores and options to a `Sample` and a `Plan`."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import argument, check_choice, check_count, either
from .._inputs.arrays import shape_of
from .._inputs.labels import Task, read_groups, read_labels
from .._inputs.names import warn_if_reordered
from .._inputs.sample import Sample, make_sample
from .._inputs.scores import with_unseen_classes
from .._types import Matrix
from ..forms import implied_form, read_form
from ..forms._base import FormLike, Plan
from ..metrics._averaged_metric import average_metric, read_average
from ..metrics._constraints import ConstraintsLike, read_constraints
from ..metrics._metric import MetricLike, get_metric
from ..metrics._objective import Objective, make_objective
from ..metrics._recognise import recognise
from ..search import read_search
from ..search._base import SearchLike
from .positive import choose_positive, mark_positive, refuse_conflict

OPTIONS = ("average", "per_label", "form", "search", "constraints", "confidence", "min_labels", "pos_label")
_PLAIN = (str, int, float, bool, type(None))


def options_among(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a function's arguments that `read_options` takes."""
    return {name: arguments[name] for name in OPTIONS if name in arguments}


def prepare(
    y_true: Any, y_score: Any, metric: MetricLike, sample_weight: Any, groups: Any = None, **options: Any
) -> tuple[Sample, Plan]:
    """Check labels, scores and the options of `read_options`."""
    task, truth = with_unseen_classes(*read_labels(y_true, pos_label=options.get("pos_label")), y_score)
    plan = cached_plan(task, metric, **options)
    warn_if_reordered(y_true=y_true, y_score=y_score, sample_weight=sample_weight, groups=groups)
    return read_sample(plan.task, truth, y_score, sample_weight, groups, plan.objective), plan


def read_sample(
    task: Task, truth: Matrix, y_score: Any, weight: Any, groups: Any, objective: Objective | None
) -> Sample:
    """The sample to tune on, from the labels as `read_labels` encodes them."""
    sample = make_sample(task, truth, y_score, weight, groups=read_groups(groups, truth.shape[0]), to_tune=True)
    single_column = task.kind == "binary" and shape_of(y_score)[1:] != (2,)
    return replace(sample, truth=mark_positive(task, sample.truth, objective, single_column=single_column))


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
    search: SearchLike = "exhaustive",
    constraints: ConstraintsLike = None,
    confidence: float | None = None,
    min_labels: int = 0,
    pos_label: Any = None,
) -> Plan:
    """As `make_plan`, without the checks that warn, for options that have been through it before."""
    options = {"metric": metric, **options_among(locals())}
    given, bounds = get_metric(metric), read_constraints(constraints)
    check_choice("per_label", per_label, ("auto", True, False))
    task = choose_positive(task, pos_label, given)
    named = recognise(given, task)
    as_given = None
    if named is not None:
        # A scorer that averages by itself must not be averaged again.
        has_averaged = named.average is not None or task.kind != "binary"
        as_given = make_objective(average_metric(given, task, "auto" if has_averaged else average), bounds, confidence)
        average = read_average(average, named) or "auto"
    objective = make_objective(average_metric(named or given, task, average), bounds, confidence)
    each = objective.metric.is_mean_of_labels if per_label == "auto" else bool(per_label)
    chosen = read_form(form) or implied_form(task.kind, each)
    if chosen.kind != task.kind:
        raise ValueError(
            f"The form {chosen.name!r} is for {chosen.kind} labels, but these are {task.kind}. Leave it out."
        )
    if confidence is not None and task.kind == "multilabel" and not chosen.per_label:
        raise ValueError(
            "confidence cannot guarantee an average over labels, because the labels of one row are not "
            f"independent trials. Pass {either('per_label=True', '--per-label')}, "
            "which guarantees each label on its own."
        )
    check_min_labels(task, min_labels)
    if min_labels and bounds and chosen.per_label:
        raise ValueError(
            f"With a threshold per label, the search cannot honour constraints together with {argument('min_labels')}, "
            f"which adds labels afterwards. Pass {either('per_label=False', '--no-per-label')}, "
            "or leave one of the two out."
        )
    return Plan(objective, read_search(search, constrained=bool(bounds)), chosen, int(min_labels), as_given, options)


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
