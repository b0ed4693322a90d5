"""Settling which of two classes is the positive one. Every entry point does so here.

The user or the metric names it, or else a convention such as 0 and 1 does. Otherwise the label that sorts last is a
guess. The guess stands if nothing depends on it or if that class is clearly the rarer, and is refused if not.
"""

from dataclasses import replace
from typing import Any

from .._counts.table import expanded
from .._errors import argument
from .._inputs.arrays import shape_of
from .._inputs.labels import Task, conventional_positive, is_clearly_rarer, require_rare_positive
from .._inputs.sample import Sample
from .._inputs.scores import name_of_column, require_positive_column
from .._types import Matrix
from ..metrics._base import BaseMetric
from ..metrics._objective import Objective
from ..metrics._recognise import own_pos_label, takes_one_by_default

# scikit-learn's checks fit samples as lopsided as 10 rows against 30, and give `partial_fit` 50 rows.
_STANDARD_ERRORS_OF_UNEVEN = 3.25
_FEWEST_IN_BATCH = 50


def choose_positive(task: Task, pos_label: Any, *metrics: BaseMetric) -> Task:
    """Make `pos_label` the positive class, or else the first class that a metric names. Without either it stays."""
    if task.kind != "binary":
        return task.with_pos_label(pos_label)
    for metric in metrics:
        if pos_label is None:
            pos_label = own_pos_label(metric, task)
    is_guessed = pos_label is None and conventional_positive(task.classes) is None
    return replace(task.with_pos_label(pos_label), guessed=is_guessed)


def refuse_conflict(task: Task, metric: BaseMetric, named: BaseMetric | None, pos_label: Any) -> None:
    """Refuse a scorer that judges the other class without saying so. `named` is the metric that it turns out to be."""
    if pos_label is None or task.kind != "binary":
        return
    own = own_pos_label(metric, task)
    if takes_one_by_default(metric):
        judged = own
    elif named is not None and own is None:
        judged = named.pos_label
    else:
        return
    if judged not in (None, task.pos_label):
        raise ValueError(
            f"{argument('pos_label', task.pos_label)} conflicts with the scorer, which judges the class {judged!r}. "
            f"Pass {argument('pos_label', task.pos_label)} to make_scorer too, or name the metric, as in metric='f1'."
        )


def check_positive_class(sample: Sample, y_score: Any, objective: Objective | None, direction: str | None) -> None:
    """Refuse a doubtful guess at the positive class, and a column that is named after the other class."""
    if sample.task.kind != "binary":
        return
    if sample.task.guessed:
        # Only in a table of counts do the weights say how common a class is.
        rows = expanded(sample)
        has_two_columns = shape_of(y_score)[1:] == (2,)
        check_guess(sample.task, int(rows.truth.sum()), len(rows), objective if has_two_columns else None)
    require_positive_column(sample.task, name_of_column(y_score), direction)


def check_guess(task: Task, n_positive: float, n_rows: float, objective: Objective | None) -> None:
    """Refuse a guess at the positive class, unless that class is clearly the rarer or the `objective` does not care.

    Pass no objective where the scores are a single column, which is the positive class's whatever the metric is.
    """
    if task.guessed and (objective is None or not objective.treats_classes_alike()):
        require_rare_positive(task, n_positive, n_rows)


def check_estimators_guess(task: Task, truth: Matrix, objective: Objective, *, is_batch: bool = False) -> None:
    """Call `check_guess`, except for plain F1 on classes that are not clearly uneven, as scikit-learn requires.

    The first batch of a stream must be large enough to show uneven classes.
    """
    if not task.guessed:
        return
    n_positive = int(truth.sum())
    n_negative = len(truth) - n_positive
    is_default = objective.metric.base._name == "f1" and not (objective.metric.shown_average or objective.constraints)
    is_uneven = is_clearly_rarer(n_negative, n_positive, _STANDARD_ERRORS_OF_UNEVEN)
    is_too_small = is_batch and (len(truth) < _FEWEST_IN_BATCH or min(n_positive, n_negative) == 0)
    if not is_default or is_uneven or is_too_small:
        check_guess(task, n_positive, len(truth), objective)
