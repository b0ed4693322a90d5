"""Masks, tokens and lists of batches, as the flat rows that everything else takes.

With three axes or more, the first is the row. One other may hold the labels or the classes, and the rest are the cells
of that row. Each cell becomes a flat row, and keeps the number of the row that it came from: its instance.
"""

import math
import numbers
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from .._errors import RowError, check_choice, listed
from .._types import Array, Matrix
from .arrays import as_array, is_list_of_matrices, narrow_type, shape_of
from .labels import Labels, Task, read_groups
from .names import column_labels, require_same_order
from .sample import Inputs, Layout

Shape: TypeAlias = tuple[int, ...]


def flatten(inputs: Inputs, task: Task | None = None) -> Inputs:
    """Join any batches, and give each cell a flat row. The `task` of a rule may know which axis has the labels."""
    layout = inputs.layout
    check_choice("batches", layout.batches, (False, True))
    if isinstance(inputs.y_true, Labels) or layout.has_cells:
        return inputs
    if layout.batches:
        labels = _read_batches(inputs.y_true, "y_true")
        scores = _read_batches(inputs.y_score, "y_score")
        _require_same_count(labels, scores)
        inputs = _with_joined_columns(inputs)
    elif _is_block_per_label(inputs.y_score, _shape(inputs.y_true, "y_true")):
        return inputs
    else:
        labels = [inputs.y_true]
        scores = [inputs.y_score]

    pairs = [_Pair(_shape(y, "y_true"), _shape(s, "y_score")) for y, s in zip(labels, scores, strict=True)]
    score_type = narrow_type(scores)
    if any(pair.has_cells(task) for pair in pairs):
        axis = _find_label_axis(pairs, layout.label_axis, task)
        inputs = _flatten_cells(inputs, labels, scores, axis)
        label_axis = -1 if axis == len(pairs[0].scores) - 1 else axis
        return inputs._replace(layout=Layout(label_axis, has_cells=True, score_type=score_type))

    if layout.label_axis is not None:
        checked_axis(layout.label_axis, pairs[0].scores)
    if layout.batches:
        inputs = inputs._replace(y_true=_join(labels, "y_true"), y_score=_join(scores, "y_score"))
    return inputs._replace(layout=Layout(score_type=score_type))


def join_batches(values: Any) -> Any:
    """Join a list that has an array for each batch, such as of weights. Anything else is whole already."""
    if isinstance(values, list | tuple) and len(values) > 0 and len(shape_of(values[0])) > 0:
        return np.concatenate([as_array(batch).ravel() for batch in values])
    return values


@contextmanager
def naming_rows_of(users_rows: Array | None) -> Iterator[None]:
    """Let an error about a row name the row that the user knows, such as the instance of a flat row."""
    try:
        yield
    except RowError as error:
        if users_rows is None:
            raise
        raise error.after_rows(int(users_rows[error.row]) - error.row) from None


class FlatScores(NamedTuple):
    """Some scores to decide, with a flat row for each cell. They had this `shape`, with the labels on `axis`."""

    scores: Any
    shape: Shape | None = None
    axis: int | None = None

    @classmethod
    def of(cls, y_score: Any, task: Task) -> "FlatScores":
        """Lay out any scores as the rule of a task takes them."""
        if task.kind == "multilabel" and task.label_axis is None and is_list_of_matrices(y_score):
            is_per_label = len(y_score) == len(task.classes) and shape_of(y_score[0])[1] <= 2
            if is_per_label:
                return cls(y_score)
        if isinstance(y_score, Mapping) and not task.has_one_score:
            y_score = _in_order_of_names(y_score, task)
        shape = _shape(y_score, "y_score", may_be_batches=False)
        if not task.has_one_score and shape == (len(task.scored_classes),):
            return cls(_as_one_row(y_score), shape, axis=0)
        if len(shape) < 2 or sparse.issparse(y_score) or (len(shape) == 2 and not task.scores_are_cells):
            return cls(y_score)
        axis = _axis_for_rule(task, shape)
        return cls(_flat(y_score, "y_score", axis), shape, axis)

    def instances(self) -> Array | None:
        """Number the row of each cell, if the rows have cells."""
        if self.shape is None or self.axis == 0:
            return None
        return _number_cells([_without(self.shape, self.axis)])

    def for_each_cell(self, values: Any, name: str) -> Any:
        """Repeat a value of each row for its cells."""
        if self.shape is None or self.axis == 0:
            return values
        return _for_each_cell(values, name, [_without(self.shape, self.axis)])

    def in_shape(self, decisions: Matrix) -> Any:
        """Give the decisions of the flat rows the shape of the scores. Classes lose their axis."""
        if self.shape is None:
            return decisions
        cells = _without(self.shape, self.axis)
        if decisions.ndim == 1:
            # The brackets turn an array of no dimensions into its value.
            return decisions.reshape(cells)[()]
        assert self.axis is not None
        return np.moveaxis(decisions.reshape(*cells, decisions.shape[1]), -1, self.axis)


def checked_axis(label_axis: Any, shape: Shape) -> int:
    """Count the user's axis from the first. It must be one of the scores', and not that of the rows."""
    is_whole = isinstance(label_axis, numbers.Integral) and not isinstance(label_axis, bool)
    if not is_whole or not 0 < abs(label_axis) < len(shape):
        raise ValueError(
            f"label_axis must be an axis of the scores other than the first, which is for the rows; got "
            f"{label_axis!r} for scores of shape {shape}."
        )
    return int(label_axis) % len(shape)


def _require_same_count(labels: list[Any], scores: list[Any]) -> None:
    """Refuse batches of labels and of scores that do not pair up."""
    if len(labels) != len(scores):
        raise ValueError(f"y_true has {len(labels)} batches but y_score has {len(scores)}. They must pair up.")
    for number, (y, s) in enumerate(zip(labels, scores, strict=True)):
        require_same_order(y_true=y, y_score=s)
        if shape_of(y)[0] != shape_of(s)[0]:
            raise ValueError(
                f"In batch {number}, y_true has {shape_of(y)[0]} rows but y_score has {shape_of(s)[0]}. "
                "They must have the same length."
            )


class _Pair(NamedTuple):
    """The shapes of one batch's labels and scores."""

    labels: Shape
    scores: Shape

    def has_cells(self, task: Task | None) -> bool:
        """Say whether the rows have cells. Two axes are rows and labels, except to a rule for cells."""
        if max(len(self.labels), len(self.scores)) >= 3:
            return True
        return task is not None and task.scores_are_cells and len(self.labels) == 2

    def has_label_for_each_score(self) -> bool:
        """Say whether the shapes are the same, but for axes of one entry."""
        return _without_ones(self.labels) == _without_ones(self.scores)

    def has_classes_on(self, axis: int) -> bool:
        """Say whether the labels have the shape of the scores, with that axis left out or of one entry."""
        with_one = (*self.scores[:axis], 1, *self.scores[axis + 1 :])
        return axis < len(self.scores) and self.labels in (_without(self.scores, axis), with_one)


def _find_label_axis(pairs: list[_Pair], given: Any, task: Task | None) -> int | None:
    """Find the axis of the scores that has the labels or classes. None says that every score is a cell."""
    shape = pairs[0].scores
    axis = None if given is None else checked_axis(given, shape)
    if len({len(pair.scores) for pair in pairs}) > 1:
        raise ValueError("The batches of y_score have different numbers of axes. Give each the same axes.")

    if all(pair.has_label_for_each_score() for pair in pairs):
        if axis is None and task is not None and task.kind == "multilabel":
            return _axis_for_rule(task, shape)
        # One label is two classes.
        return None if axis is None or shape[axis] == 1 else axis

    # The scores have one more axis than the labels, with an entry for each class.
    fitting = [each for each in range(1, len(shape)) if all(pair.has_classes_on(each) for pair in pairs)]
    if axis is None and task is not None and task.label_axis is not None and len(fitting) > 1:
        axis = checked_axis(task.label_axis, shape)
    if axis is not None:
        fitting = [each for each in fitting if each == axis]
    if len(fitting) > 1:
        raise ValueError(
            f"With labels of shape {pairs[0].labels} and scores of shape {shape}, any of the axes {listed(fitting)} "
            "could be that of the classes, and the others cells. Name it as label_axis."
        )
    if not fitting:
        raise _shapes_do_not_fit(pairs, axis)
    return fitting[0]


def _shapes_do_not_fit(pairs: list[_Pair], axis: int | None) -> ValueError:
    """Make the error for the first batch whose labels and scores fit in no way."""
    axes = range(1, len(pairs[0].scores)) if axis is None else [axis]
    faulty = [pair for pair in pairs if not pair.has_label_for_each_score() and not any(map(pair.has_classes_on, axes))]
    pair = (faulty or pairs)[0]
    batch = f" in batch {pairs.index(pair)}" if len(pairs) > 1 else ""
    where = "one more axis" if axis is None else f"the further axis {axis}"
    return ValueError(
        f"y_true has shape {pair.labels} and y_score {pair.scores}{batch}, which do not fit. The scores need the "
        f"shape of the labels, or that with {where} for the classes. The first axis of both is the rows."
    )


def _axis_for_rule(task: Task, shape: Shape) -> int | None:
    """Find the axis with the labels or classes of a rule, from the scores alone."""
    n_columns = len(task.scored_classes)
    takes_one_column = task.has_one_score and not task.difference
    if task.label_axis is not None:
        axis = checked_axis(task.label_axis, shape)
        if shape[axis] == n_columns or (takes_one_column and shape[axis] == 1):
            return axis
        raise ValueError(
            f"This rule takes the scores of {n_columns} labels or classes on axis {task.label_axis}, after an axis of "
            f"rows; got shape {shape}. Move that axis, or set rule.label_axis."
        )
    if takes_one_column:
        if task.kind == "binary" and not task.has_cells and 2 in (shape[1], shape[-1]):
            raise ValueError(
                f"In scores of shape {shape}, the axis of length 2 could be the two classes, or cells. "
                "Set rule.label_axis to that axis, or rule.cells to True."
            )
        return None
    fitting = [axis for axis in range(1, len(shape)) if shape[axis] == n_columns]
    if len(fitting) != 1:
        which = "several axes" if fitting else "no axis"
        raise ValueError(
            f"This rule takes the scores of {n_columns} labels or classes, but {which} of the shape {shape} could "
            "hold them. Check the shape, or set rule.label_axis."
        )
    return fitting[0]


def _flatten_cells(inputs: Inputs, labels: list[Any], scores: list[Any], axis: int | None) -> Inputs:
    """Make the flat rows of some batches, and repeat what was given for each row."""
    flat_labels = []
    flat_scores = []
    for y, s in zip(labels, scores, strict=True):
        flat_scores.append(_flat(s, "y_score", axis))
        has_column_per_label = axis is not None and math.prod(shape_of(y)) == flat_scores[-1].size
        flat_labels.append(_flat(y, "y_true", axis, shape_of(s)) if has_column_per_label else _flat(y, "y_true"))
    shapes = [_without(shape_of(s), axis) for s in scores]
    cells_per_row = _count_cells(shapes)
    groups = read_groups(inputs.groups, len(cells_per_row))
    if inputs.by is not None and len(inputs.by) != len(cells_per_row):
        raise ValueError(f"by has {len(inputs.by)} entries for {len(cells_per_row)} rows. Give one for each row.")
    return inputs._replace(
        y_true=_join(flat_labels, "y_true"),
        y_score=_join(flat_scores, "y_score"),
        sample_weight=_for_each_cell(inputs.sample_weight, "sample_weight", shapes),
        segments=_for_each_cell(inputs.segments, "segments", shapes),
        groups=_for_each_cell(groups, "groups", shapes),
        by=_for_each_cell(inputs.by, "by", shapes),
        instances=_number_cells(shapes),
    )


def _flat(values: Any, name: str, axis: int | None = None, shape: Shape | None = None) -> Array:
    """Lay the cells end to end, with a column for each entry of `axis`. `shape` may add or drop axes of one entry."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} is masked. Give such cells a label of their own, and pass that as ignore_label.")
    array = as_array(values)
    if axis is None:
        return array.reshape(-1)
    array = array.reshape(shape or array.shape)
    return np.moveaxis(array, axis, -1).reshape(-1, array.shape[axis])


def _count_cells(shapes: list[Shape]) -> Array:
    """Count the cells of each row, in batches that have these shapes of rows and cells."""
    return np.concatenate([np.full(n_rows, math.prod(cells)) for n_rows, *cells in shapes])


def _number_cells(shapes: list[Shape]) -> Array:
    """Give each cell the number of its row, in the narrowest type, since there are many."""
    cells_per_row = _count_cells(shapes)
    n_rows = len(cells_per_row)
    return np.repeat(np.arange(n_rows, dtype=np.min_scalar_type(n_rows)), cells_per_row)


def _for_each_cell(values: Any, name: str, shapes: list[Shape]) -> Any:
    """Repeat a value of each row for its cells. Values that come for each cell are only flattened."""
    if values is None or np.isscalar(values):
        return values
    array = as_array(values)
    cells_per_row = _count_cells(shapes)
    n_rows = len(cells_per_row)
    given = _without_ones(array.shape)
    if given == (n_rows,):
        return np.repeat(array.reshape(-1), cells_per_row)
    has_shape_of_cells = all(given == _without_ones((n_rows, *cells)) for _, *cells in shapes)
    if has_shape_of_cells or given == (cells_per_row.sum(),):
        return array.reshape(-1)
    raise ValueError(
        f"{name} must have an entry for each of {n_rows} rows, or for each cell, in shape {(n_rows, *shapes[0][1:])}; "
        f"got shape {array.shape}."
    )


def _read_batches(values: Any, name: str) -> list[Any]:
    """Check a list of batches."""
    is_list = isinstance(values, list | tuple) and len(values) > 0
    if not is_list or not all(_shape(batch, name) for batch in values):
        raise ValueError(f"With batches=True, {name} must be a list that has an array for each batch.")
    if any(column_labels(batch) for batch in values):
        raise ValueError(f"The batches of {name} are frames, whose names would be lost. Join them with concat first.")
    return list(values)


def _with_joined_columns(inputs: Inputs) -> Inputs:
    return inputs._replace(
        sample_weight=join_batches(inputs.sample_weight),
        groups=join_batches(inputs.groups),
        segments=join_batches(inputs.segments),
    )


def _join(batches: list[Any], name: str) -> Matrix:
    """Join flat batches along their first axis."""
    if len(batches) == 1:
        return batches[0]
    widths = sorted({shape_of(batch)[1:] for batch in batches})
    if len(widths) > 1:
        raise ValueError(
            f"The batches of {name} have different numbers of labels or classes: their rows have the shapes "
            f"{listed(widths)}. If that axis holds cells, as tokens are, add one for the single label, "
            "as in batch[..., None]."
        )
    if any(map(sparse.issparse, batches)):
        return sparse.vstack([sparse.csr_array(batch) for batch in batches], format="csr")
    return np.concatenate([as_array(batch) for batch in batches])


def _shape(values: Any, name: str, *, may_be_batches: bool = True) -> Shape:
    """Give the shape, and refuse a ragged list."""
    try:
        return shape_of(values)
    except ValueError:
        hint = "Decide a list of batches one at a time."
        if may_be_batches:
            hint = "A list of batches needs batches=True, and a stream takes one at a time. One mask is mask[None]."
        raise ValueError(f"{name} has rows of different lengths. Pass a rectangular array. {hint}") from None


def _is_block_per_label(y_score: Any, label_shape: Shape) -> bool:
    """Say whether these are the arrays that some multilabel models return, one for each label."""
    return is_list_of_matrices(y_score) and (len(y_score[0]), len(y_score)) == label_shape


def _as_one_row(y_score: Any) -> Any:
    """Make a matrix of one row. The index of a pandas series names its columns."""
    if hasattr(y_score, "to_frame") and hasattr(y_score, "index"):
        return y_score.to_frame().T
    return as_array(y_score)[None]


def _in_order_of_names(row: Mapping[Any, Any], task: Task) -> list[Any]:
    """List the scores of one row that came as a dict."""
    names = task.label_names or task.scored_classes.tolist()
    if set(row) != set(names):
        raise ValueError(f"y_score has the keys {listed(list(row))}, but the rule takes those of {listed(names)}.")
    return [row[name] for name in names]


def _without(shape: Shape, axis: int | None) -> Shape:
    return tuple(length for each, length in enumerate(shape) if each != axis)


def _without_ones(shape: Shape) -> Shape:
    return shape[:1] + tuple(length for length in shape[1:] if length != 1)
