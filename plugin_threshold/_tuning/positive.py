"""Settling which of two classes is the positive one. Every entry point does so here."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import argument, warn
from .._inputs.labels import Task, warn_if_one_is_negative
from .._types import Matrix
from ..metrics._base import BaseMetric
from ..metrics._objective import Objective
from ..metrics._recognise import own_pos_label, takes_one_by_default

# Words that name the positive class, however common it is.
_AFFIRMATIVE = {"1", "1.0", "true", "t", "yes", "y", "pos", "positive"}


def choose_positive(task: Task, pos_label: Any, *metrics: BaseMetric) -> Task:
    """The task with `pos_label` as its positive class, else a metric's own class, else a guess: the larger label."""
    if pos_label is None and task.kind == "binary":
        pos_label = next((own for metric in metrics if (own := own_pos_label(metric, task)) is not None), None)
    return replace(task.with_pos_label(pos_label), guessed=task.kind == "binary" and pos_label is None)


def refuse_conflict(task: Task, metric: BaseMetric, named: BaseMetric | None, pos_label: Any) -> None:
    """Refuse a scorer that judges the other class without saying so. `named` is the metric that it turns out to be."""
    if pos_label is None or task.kind != "binary":
        return
    own = own_pos_label(metric, task)
    unsaid = own if takes_one_by_default(metric) else named.pos_label if named and own is None else None
    if unsaid not in (None, task.pos_label):
        raise ValueError(
            f"{argument('pos_label', task.pos_label)} conflicts with the scorer, which judges the class {unsaid!r}. "
            f"Pass {argument('pos_label', task.pos_label)} to make_scorer too, or name the metric, as in metric='f1'."
        )


def mark_positive(task: Task, truth: Matrix, objective: Objective | None, *, single_column: bool = False) -> Matrix:
    """Turn labels that mark the larger class into ones that mark the positive class, and warn if that is doubtful."""
    if task.kind != "binary":
        return truth
    truth = truth if task.positive else ~truth
    share = np.count_nonzero(truth) / len(truth) if is_doubtful_word(task) else 0.0
    warn_if_positive_is_doubtful(task, objective, share, single_column=single_column)
    return truth


def warn_if_positive_is_doubtful(task: Task, objective: Objective | None, share: float, *, single_column: bool) -> None:
    """Warn if the positive class, which has this share of the rows, may not be the one that was meant.

    There is no warning where the `objective` shows that the choice makes no difference.
    """
    if task.kind != "binary":
        return

    def matters() -> bool:
        return objective is None or not objective.treats_classes_alike()

    other = task.neg_label
    if not task.guessed:
        metric = None if objective is None else objective.metric
        if metric and own_pos_label(metric.base, task) == other and (metric.is_black_box or metric.average == "binary"):
            warn(
                f"The metric judges the class {other!r}, but {argument('pos_label', task.pos_label)}, whose scores and "
                f"constraints these are. If that is not what you mean, give both the same {argument('pos_label')}."
            )
    elif other == 1 and matters():
        warn_if_one_is_negative(task)
    elif share > 0.5 and is_doubtful_word(task) and (single_column or matters()):
        warn(
            f"Taking {task.pos_label!r} as the positive class because it sorts last, but it is the majority "
            f"({share:.0%} of rows). Pass {argument('pos_label', other)} if that is the class you look for, or "
            f"{argument('pos_label', task.pos_label)} to confirm."
        )


def is_doubtful_word(task: Task) -> bool:
    """Whether the positive class is a word that was chosen only because it sorts last."""
    label = task.pos_label if task.guessed else None
    return isinstance(label, str) and label.strip().lower() not in _AFFIRMATIVE
