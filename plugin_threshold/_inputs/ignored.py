"""Rows of a vector of labels that count nowhere, such as the padding that token labels mark with -100."""

from typing import Any

import numpy as np

from .._errors import argument
from .._types import Array
from .arrays import as_array, count_columns, read_scores
from .labels import Task, is_ignored, is_label_matrix
from .names import column_labels, label_text, match_names, require_same_order
from .sample import Inputs

# PyTorch's mark for a row with no label, and that of segmentation masks.
_PADDING = -100
_USUAL_MARKS = (_PADDING, 255)
_CLEAR_GAIN_IN_ACCURACY = 0.2


class AllIgnored(ValueError):
    """No row is left. On a stream that is only a batch to skip."""


def without_ignored(inputs: Inputs, ignore_label: Any) -> tuple[Inputs, Any]:
    """Check that the inputs are in one order, and drop the rows that have `ignore_label`.

    A label matrix keeps its rows. So this also returns the `ignore_label` that is left for its cells, or else None.
    """
    by_name = inputs.by_name()
    require_same_order(**by_name)
    if ignore_label is None or is_label_matrix(inputs.y_true):
        return inputs, ignore_label
    labels = as_array(inputs.y_true).ravel()
    kept = np.flatnonzero(~is_ignored(labels, ignore_label))
    if len(kept) == 0:
        raise AllIgnored(f"Every label is {argument('ignore_label', ignore_label)}, which leaves no rows. Check it.")
    columns = {name: _take(name, values, kept, len(labels)) for name, values in by_name.items()}
    return inputs._replace(**columns), None


def refuse_padding(task: Task) -> None:
    """Refuse the label -100 among classes that count from 0, for a caller that cannot leave such rows out."""
    is_numeric = task.kind == "multiclass" and task.classes.dtype.kind in "iuf"
    has_padding = is_numeric and task.classes[task.classes < 0].tolist() == [_PADDING]
    if has_padding and task.undecided != _PADDING:
        raise ValueError(
            f"The label {_PADDING} looks like the mark of rows that have no class. If it is, drop those rows. "
            "If it is a class, number the classes 0, 1, 2 and so on."
        )


def refuse_marks(task: Task, truth: Array, y_score: Any) -> None:
    """Refuse a lone label that lies apart from classes which count from 0. As a class it would shift every column."""
    classes = task.classes
    if task.kind != "multiclass" or classes.dtype.kind not in "iuf":
        return
    n_columns = count_columns(y_score)
    is_index = (classes >= 0) & (classes <= max(n_columns, len(classes)))
    strays = classes[classes < 0] if classes[0] < 0 else classes[~is_index]
    names = column_labels(y_score)
    is_named = names is not None and match_names([*map(label_text, classes)], names) is not None
    if len(strays) != 1 or is_named:
        return
    (mark,) = strays.tolist()
    if mark in _USUAL_MARKS or (n_columns == len(classes) and _index_columns(classes[truth], mark, y_score)):
        raise ValueError(
            f"The label {mark!r} looks like the mark of rows that have no class. If it is, pass "
            f"{argument('ignore_label', mark)}. If it is a class, number the classes 0, 1, 2 and so on."
        )


def _index_columns(labels: Array, mark: Any, y_score: Any) -> bool:
    """Say whether the other labels match the column of the top score clearly better as indices than as ranks."""
    classes, ranks, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    has_class = labels != mark
    top = read_scores(y_score).argmax(axis=1)[has_class]
    by_index = np.mean(top == labels[has_class])
    by_rank = np.mean(top == ranks[has_class])
    by_guessing = sizes[classes != mark].max() / len(top)
    return bool(by_index > max(by_rank, by_guessing) + _CLEAR_GAIN_IN_ACCURACY)


def _take(name: str, values: Any, rows: Array, n_rows: int) -> Any:
    """Return some rows of any container, which keeps its type and its names. A single value stands for all rows."""
    from sklearn.utils import _safe_indexing  # slow to import

    if hasattr(type(values), "__dask_graph__"):
        values = values.compute()
    if values is None or np.isscalar(values):
        return values
    n_own = values.shape[0] if hasattr(values, "shape") else len(values)
    if n_own != n_rows:
        raise ValueError(f"y_true has {n_rows} rows but {name} has {n_own}. They must have the same length.")
    is_arrow = hasattr(type(values), "to_pylist")
    return values.take(rows) if is_arrow else _safe_indexing(values, rows)
