"""Settling which of two classes is the positive one. Every entry point does so here."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import warn
from .._inputs.labels import Task, warn_if_one_is_negative
from .._types import Matrix
from ..metrics._metric import Metric
from ..metrics._recognise import own_pos_label, takes_one_by_default

if TYPE_CHECKING:
    from .plan import Plan

# Words that name the positive class, however common it is.
_AFFIRMATIVE = {"1", "1.0", "true", "t", "yes", "y", "pos", "positive"}


def choose_positive(task: Task, metric: Metric, pos_label: Any) -> tuple[Task, bool]:
    """The task with `pos_label`, else the metric's own class, else the larger label as its positive class.

    Also returns whether that class is a guess.
    """
    if pos_label is None and task.kind == "binary":
        pos_label = own_pos_label(metric, task)
    return task.with_pos_label(pos_label), task.kind == "binary" and pos_label is None


def refuse_conflict(task: Task, metric: Metric, named: Metric | None, pos_label: Any) -> None:
    """Refuse a scorer that judges the other class without saying so. `named` is the metric that it turns out to be."""
    if pos_label is None or task.kind != "binary":
        return
    own = own_pos_label(metric, task)
    unsaid = own if takes_one_by_default(metric) else named.pos_label if named and own is None else None
    if unsaid not in (None, task.pos_label):
        raise ValueError(
            f"pos_label={task.pos_label!r} conflicts with the scorer, which judges the class {unsaid!r}. "
            f"Pass pos_label={task.pos_label!r} to make_scorer too, or name the metric, as in metric='f1'."
        )


def orient(plan: "Plan", truth: Matrix, *, single_column: bool = False) -> Matrix:
    """Turn labels that mark the larger class into ones that mark the positive class, and question that class."""
    if plan.task.kind != "binary":
        return truth
    truth = truth if plan.task.positive else ~truth
    share = np.count_nonzero(truth) / len(truth) if is_doubtful_word(plan) else 0.0
    question_positive(plan, share, single_column=single_column)
    return truth


def question_positive(plan: "Plan", share: float, *, single_column: bool) -> None:
    """Warn if the positive class, which has this share of the rows, may not be the one that was meant."""
    task, objective = plan.task, plan.objective
    if task.kind != "binary":
        return
    other = task.classes.tolist()[1 - task.positive]
    measure = objective.measure
    if not plan.guessed:
        if own_pos_label(measure.metric, task) == other and (measure.is_black_box or measure.average == "binary"):
            warn(
                f"The metric judges the class {other!r}, but pos_label={task.pos_label!r}, whose scores and "
                "constraints these are. If that is not what you mean, give both the same pos_label."
            )
    elif other == 1 and not objective.treats_classes_alike():
        warn_if_one_is_negative(task)
    elif share > 0.5 and is_doubtful_word(plan) and (single_column or not objective.treats_classes_alike()):
        warn(
            f"Taking {task.pos_label!r} as the positive class because it sorts last, but it is the majority "
            f"({share:.0%} of rows). Pass pos_label={other!r} if that is the class you look for, or "
            f"pos_label={task.pos_label!r} to confirm."
        )


def is_doubtful_word(plan: "Plan") -> bool:
    """Whether the positive class is a word that was chosen only because it sorts last."""
    label = plan.task.pos_label if plan.guessed else None
    return isinstance(label, str) and label.strip().lower() not in _AFFIRMATIVE
