"""The options of a search, checked against the labels."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._errors import check_choice, check_count
from .._inputs.labels import Task
from .._rule.rule import DecisionRule
from ..metrics._constraints import ConstraintsLike, read_constraints
from ..metrics._measure import Measure, make_measure, read_average
from ..metrics._metric import MetricLike, get_metric
from ..metrics._objective import Objective, make_objective
from ..metrics._recognise import recognise
from ..search._base import Search
from ..search._choose import SearchLike, read_search
from .positive import choose_positive, refuse_conflict

_PLAIN = (str, int, float, bool, type(None))


@dataclass(frozen=True, eq=False)
class Plan:
    """What to search for, and how.

    Where a scorer was recognised as a named metric, `as_given` is the objective that calls the scorer.
    `guessed` says that nobody named the positive class.
    """

    objective: Objective
    search: Search
    per_label: bool = False
    min_labels: int = 0
    as_given: Objective | None = None
    guessed: bool = False

    @property
    def measure(self) -> Measure:
        """The metric, with its average."""
        return self.objective.measure

    @property
    def task(self) -> Task:
        """What is predicted."""
        return self.objective.measure.task

    @property
    def reads_counts(self) -> bool:
        """Whether the metric was given as one of the counts, and so takes any weights."""
        return self.as_given is None and not self.measure.is_black_box

    def rule(self, **cut: Any) -> DecisionRule:
        """The rule for this task with a threshold, class weights or class offsets."""
        task, measure = self.task, self.measure
        suffix = "" if measure.average in (None, "binary") else f" ({measure.average})"
        record = measure.metric.name + suffix
        if task.kind == "multilabel":
            labels = {"n_labels": len(task.classes), "label_names": task.label_names}
            return DecisionRule(**cut, **labels, min_labels=self.min_labels, metric=record)  # type: ignore[arg-type]
        pos_label = task.pos_label if task.kind == "binary" else None
        return DecisionRule(**cut, classes=task.classes, pos_label=pos_label, metric=record)


def make_plan(task: Task, metric: MetricLike, **options: Any) -> Plan:
    """Check the options of `settle_plan`, and settle everything that they leave to the labels."""
    plan = settle_plan(task, metric, **options)
    given, named = (plan.as_given or plan.objective).measure.metric, plan.measure.metric if plan.as_given else None
    refuse_conflict(plan.task, given, named, options.get("pos_label"))
    plan.objective.check()
    return plan


def recall_plan(task: Task, metric: MetricLike, **options: Any) -> Plan:
    """As `make_plan`, for callers that never hand out the plan's parts, so that they can be shared.

    Probing a metric takes as long as searching thousands of scores, and functions are called in loops.
    """
    if task.kind != "binary" or any(type(value) not in _PLAIN for value in (metric, *options.values())):
        return make_plan(task, metric, **options)
    plan = _settle_plain(task.classes.dtype, *task.classes.tolist(), task.positive, metric, **options)
    plan.objective.check()
    return plan


@functools.lru_cache(maxsize=64, typed=True)
def _settle_plain(dtype: np.dtype[Any], first: Any, second: Any, positive: int, metric: str, **options: Any) -> Plan:
    return settle_plan(Task("binary", np.array([first, second], dtype=dtype), positive), metric, **options)


def settle_plan(
    task: Task,
    metric: MetricLike,
    *,
    average: str = "auto",
    per_label: bool | str = "auto",
    search: SearchLike = "exhaustive",
    constraints: ConstraintsLike = None,
    confidence: float | None = None,
    min_labels: int = 0,
    pos_label: Any = None,
) -> Plan:
    """As `make_plan`, without questioning the metric, for options that have been through it before."""
    given, bounds = get_metric(metric), read_constraints(constraints)
    check_choice("per_label", per_label, ("auto", True, False))
    check_count("min_labels", min_labels, 0)
    task, guessed = choose_positive(task, given, pos_label)
    named = recognise(given, task)
    as_given = None
    if named is not None:
        # A scorer that averages by itself must not be averaged again.
        has_averaged = named.average is not None or task.kind != "binary"
        as_given = make_objective(make_measure(given, task, "auto" if has_averaged else average), bounds, confidence)
        average = read_average(average, named) or "auto"
    objective = make_objective(make_measure(named or given, task, average), bounds, confidence)
    each = task.kind == "multilabel" and (
        objective.measure.average in ("macro", "weighted") if per_label == "auto" else bool(per_label)
    )
    if confidence is not None and task.kind == "multilabel" and not each:
        raise ValueError(
            "confidence cannot guarantee an average over labels, because the labels of one row are not "
            "independent trials. Pass per_label=True, which guarantees each label on its own."
        )
    _check_min_labels(task, min_labels, each and bool(bounds))
    return Plan(objective, read_search(search, constrained=bool(bounds)), each, int(min_labels), as_given, guessed)


def _check_min_labels(task: Task, min_labels: int, constrained_per_label: bool) -> None:
    if min_labels and task.kind != "multilabel":
        raise ValueError(f"min_labels is for multilabel data, but the labels are {task.kind}. Leave it out.")
    if min_labels > len(task.classes):
        raise ValueError(f"min_labels={min_labels} is more than the {len(task.classes)} labels there are. Lower it.")
    if min_labels and constrained_per_label:
        raise ValueError(
            "With a threshold per label, the search cannot honour constraints together with min_labels, "
            "which adds labels afterwards. Pass per_label=False, or leave one of the two out."
        )
