"""Classes that have a column of scores, although no row has them. The columns' names or their number show those."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import either
from .._types import Array, Matrix
from .arrays import count_columns, read_scores
from .ignored import refuse_marks
from .labels import Task
from .names import are_default, column_labels, label_text, shared_affixes
from .scores import ROUNDED


def with_unseen_classes(
    task: Task, truth: Matrix, y_score: Any, ignore_label: Any, unscored: Any = None
) -> tuple[Task, Matrix]:
    """Give the task with all the classes that the columns show, and encode the labels for it."""
    task, truth = with_named_classes(task, truth, y_score, unscored)
    if ignore_label is None:
        refuse_marks(task, truth, y_score)
    # Labels with padding or cells come from a network, whose classes count from 0.
    if ignore_label is not None or task.has_cells:
        return _with_numbered_classes(task, truth, y_score, ignore_label)
    return task, truth


def _with_numbered_classes(task: Task, truth: Matrix, y_score: Any, ignore_label: Any) -> tuple[Task, Matrix]:
    """Take whole numbers for the indices of the score columns, and encode the labels for all those classes."""
    if task.kind == "multilabel" or task.graded or task.classes.dtype.kind not in "iuf":
        return task, truth
    indices = np.arange(count_columns(y_score))
    lacks_a_class = len(task.classes) < len(indices) and np.isin(task.classes, indices).all()
    if not lacks_a_class or ignore_label in indices.tolist():
        return task, truth
    return Task("multiclass", indices), task.classes.astype(np.intp)[truth.astype(np.intp)]


def with_named_classes(task: Task, truth: Matrix, y_score: Any, unscored: Any = None) -> tuple[Task, Matrix]:
    """Add the classes that only the names of the score columns show, and encode the labels for all of them.

    The class `unscored` needs no column.
    """
    names = column_labels(y_score)
    scored = task.classes[[label != unscored for label in task.classes.tolist()]]
    named = None if names is None else _classes_named(replace(task, classes=scored), names)
    if names is None or named is None:
        return task, truth
    is_seen = np.isin(named, task.classes)
    _require_scores_of_classes(read_scores(y_score), is_seen, names)
    classes = np.array(
        sorted({*named, *task.classes.tolist()}), dtype=object if task.classes.dtype.kind == "O" else None
    )
    return Task("multiclass", classes), np.searchsorted(classes, task.decode(truth))


def _classes_named(task: Task, names: tuple[str, ...]) -> list[Any] | None:
    """Read a class from each name, if there are more of those than the task has, and all are named in one way."""
    if task.kind == "multilabel" or task.graded or len(names) <= len(task.classes) or are_default(names):
        return None
    affixes = shared_affixes([label_text(label) for label in task.classes], names)
    if affixes is None:
        return None
    start, end = affixes
    if not all(name.startswith(start) and name.endswith(end) for name in names):
        return None
    class_type = type(task.classes.tolist()[0])
    try:
        named = [class_type(name.removeprefix(start).removesuffix(end)) for name in names]
    except (ValueError, TypeError):
        return None
    return named if len(set(named)) == len(named) else None


def _require_scores_of_classes(scores: Array, is_seen: Array, names: tuple[str, ...]) -> None:
    """Refuse a further column that holds something else, such as an id."""

    def add_up_to_one(columns: Array) -> bool:
        return np.abs(columns.sum(axis=1) - 1).max() <= ROUNDED * len(names)

    spoils_probabilities = add_up_to_one(scores[:, is_seen]) and not add_up_to_one(scores)
    is_mostly_highest = is_seen[scores.argmax(axis=1)].mean() < 0.5
    if spoils_probabilities or is_mostly_highest:
        raise ValueError(
            f"{either('y_score', '--score')} has a column {names[int(is_seen.argmin())]!r}, but no row has that "
            "class, and the column does not look like the score of a rare one. Pass only the columns of scores, "
            "or add rows of that class."
        )
