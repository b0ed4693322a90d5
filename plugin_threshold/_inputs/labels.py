"""Labels: whether they are binary, multiclass or multilabel, and their encoding."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._errors import argument, warn
from .._types import Array, Kind, Matrix
from .arrays import as_array, canonical_csr, chunks_of, error_at, shape_of
from .names import column_labels, column_names


@dataclass(frozen=True, eq=False)
class Task:
    """What is being predicted.

    `classes` are sorted, as in scikit-learn; for multilabel they number the labels.
    `positive` is the index of the positive class among two. `difference` says that two columns of
    scores count as the positive class's minus the other's, and not as the former alone. `guessed` says
    that nobody named the positive class.
    """

    kind: Kind
    classes: Array
    positive: int = 1
    label_names: tuple[str, ...] | None = None
    difference: bool = False
    guessed: bool = False

    @property
    def pos_label(self) -> Any:
        """The positive class, as a plain Python value."""
        return self.classes.tolist()[self.positive]

    @property
    def neg_label(self) -> Any:
        """The other class of two."""
        return self.classes.tolist()[1 - self.positive]

    def with_pos_label(self, pos_label: Any) -> "Task":
        """The same task with another positive class. None changes nothing."""
        if pos_label is None or (self.kind == "multilabel" and pos_label == 1):
            return self
        if self.kind != "binary":
            raise ValueError(
                f"{argument('pos_label', pos_label)} is for two classes, but the labels are {self.kind}. Leave it out."
            )
        classes = self.classes.tolist()
        if pos_label not in classes:
            raise ValueError(
                f"{argument('pos_label', pos_label)} is not one of the labels, {classes}. Pass one of them."
            )
        return replace(self, positive=classes.index(pos_label))

    def encode(self, y: Any, name: str = "y_true") -> Matrix:
        """Encode more labels of this task: True for positive, a class index, or a boolean matrix."""
        if self.kind == "multilabel":
            return self._encode_matrix(y, name)
        labels = read_vector(y, name)
        codes = np.full(len(labels), -1)
        for index, label in enumerate(self.classes):
            codes[labels == label] = index
        if (codes < 0).any():
            remedy = f", which is not one of the classes {self.classes.tolist()}. Drop or fix that row."
            raise error_at(f"{name} holds {labels[codes < 0].tolist()[0]!r}", codes < 0, remedy)
        return codes == self.positive if self.kind == "binary" else codes

    def decode(self, codes: Matrix) -> Matrix:
        """The original labels for encoded ones."""
        if self.kind == "multilabel":
            return codes.astype(int)
        if self.kind == "binary" and self.positive == 0:
            codes = ~codes
        return self.classes[codes.astype(np.intp)]

    def describe_label(self, index: int) -> str:
        """A label of a multilabel task, for a message."""
        return f"label {self.label_names[index]!r}" if self.label_names else f"label {index}"

    def _encode_matrix(self, y: Any, name: str) -> Matrix:
        if not is_label_matrix(y) or shape_of(y)[1] != len(self.classes):
            raise ValueError(
                f"{name} must have a column for each of {len(self.classes)} labels; got shape {shape_of(y)}."
            )
        truth, names, known = read_label_matrix(y, name), column_labels(y), self.label_names
        if names is None or known is None or names == known:
            return truth
        if sorted(names) == sorted(known):
            return truth[:, [names.index(label) for label in known]]
        if column_names(y) and not all(map(str.isdigit, known)):
            raise ValueError(f"{name} has the labels {list(names)}, but {list(known)} were expected.")
        return truth


TWO_CLASSES = Task("binary", np.arange(2))


def read_labels(y: Any, name: str = "y_true", pos_label: Any = None) -> tuple[Task, Matrix]:
    """The task that `y` poses, and `y` encoded as by `Task.encode`, with the larger of two classes as positive.

    `pos_label` only supplies the second class, where `y` has just one.
    """
    if is_label_matrix(y):
        truth = read_label_matrix(y, name)
        return Task("multilabel", np.arange(truth.shape[1]), label_names=column_labels(y)), truth
    labels = read_vector(y, name)
    truth = _as_flags(labels) if labels.dtype.kind in "biu" else None
    if truth is not None and 0 < np.count_nonzero(truth) < len(truth):
        return Task("binary", np.array([0, 1], dtype=labels.dtype)), truth
    if labels.dtype.kind in "biuf":
        # Two numeric classes are the common case, and need no sort.
        low, high = labels.min(), labels.max()
        truth = labels if labels.dtype.kind == "b" else labels == high
        adjacent = labels.dtype.kind != "f" and int(high) - int(low) == 1
        if low < high and (adjacent or np.count_nonzero(labels == low) + np.count_nonzero(truth) == len(labels)):
            return Task("binary", np.array([low, high], dtype=labels.dtype)), truth
    classes = distinct_labels(labels, name)
    if len(classes) == 1:
        classes = with_second_class(classes, pos_label, name)
    if len(classes) == 2:
        return Task("binary", classes), labels == classes[1]
    if classes.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise ValueError(
            f"Unknown label type: {name} is continuous, with {len(classes)} different values. "
            "Pass class labels; if these are the scores, swap the arguments."
        )
    return Task("multiclass", classes), np.searchsorted(classes, labels)


def with_second_class(only: Array, pos_label: Any, name: str) -> Array:
    """The two classes of rows that show `only` one: the other is `pos_label`, or the 0 that goes with 1."""
    (label,) = only.tolist()
    other = pos_label if pos_label != label else 0 if label == 1 else None
    if other is None or isinstance(other, str) != isinstance(label, str):
        raise ValueError(
            f"{name} holds only one class, {label!r}. A threshold needs rows of both classes, except for a "
            f"limit on false alarms alone: for that, name the missing class as {argument('pos_label')}."
        )
    return np.array(sorted([label, other]), dtype=only.dtype if only.dtype.kind in "bO" else None)


def warn_if_one_is_negative(task: Task) -> None:
    """Warn that of the labels 1 and 2, say, the larger is taken as positive, where scikit-learn takes 1."""
    smaller = task.classes.tolist()[0]
    if task.kind == "binary" and task.positive == 1 and smaller == 1:
        warn(
            f"Taking {task.pos_label!r} as the positive class because it is the larger label, but scikit-learn's "
            f"metrics take {smaller!r}. Pass {argument('pos_label', smaller)} if that is the class you look for, or "
            f"{argument('pos_label', task.pos_label)} to confirm."
        )


def is_label_matrix(y: Any) -> bool:
    """Whether `y` has several columns, one per label."""
    shape = shape_of(y)
    return len(shape) == 2 and shape[1] > 1


def read_vector(y: Any, name: str) -> Array:
    """One label per row, with none missing."""
    if y is None:
        raise ValueError(f"This requires y to be passed, but the target y is None. Pass labels as {name}.")
    labels = y.toarray() if sparse.issparse(y) else as_array(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} must hold one label per row; got shape {labels.shape}.")
    if len(labels) == 0:
        raise ValueError(f"{name} has no rows: it is empty. Pass at least one row of each class.")
    if labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold class labels.")
    # NumPy turns a NaN in a list of text into the text "nan".
    as_given = np.asarray(y, dtype=object).ravel() if labels.dtype.kind == "U" and isinstance(y, list) else labels
    _refuse_missing(y if np.ma.is_masked(y) else as_given, name)
    return labels


def read_groups(groups: Any, n_rows: int) -> Array | None:
    """The group of each row, numbered from 0, or None."""
    if groups is None:
        return None
    names = read_vector(groups, "groups")
    if len(names) != n_rows:
        raise ValueError(f"groups has {len(names)} entries for {n_rows} rows. Give one group for each row.")
    return np.searchsorted(distinct_labels(names, "groups"), names)


def distinct_labels(labels: Array, name: str) -> Array:
    """The sorted classes."""
    if labels.dtype.kind != "O":
        return np.unique(labels)
    try:
        classes = sorted(set(labels))
    except TypeError as error:
        kinds = sorted({type(label).__name__ for label in labels})
        raise ValueError(f"{name} mixes labels of types {kinds}. Convert them to one type.") from error
    return np.array(classes, dtype=object if isinstance(classes[0], str) else None)


def _as_flags(labels: Array) -> Array | None:
    """Integer labels as booleans, in one pass over memory, if all of them are 0 or 1."""
    if labels.dtype.kind == "b":
        return labels
    flags = np.empty_like(labels, dtype=bool)
    for chunk in chunks_of(labels):
        if np.bitwise_or.reduce(labels[chunk], axis=None) not in (0, 1):
            return None
        np.not_equal(labels[chunk], 0, out=flags[chunk])
    return flags


def _refuse_missing(labels: Array, name: str) -> None:
    if np.ma.is_masked(labels):
        missing = np.ma.getmaskarray(labels)
    elif labels.dtype.kind in "fmM":
        missing = ~np.isfinite(labels)
    elif labels.dtype.kind == "O" and any(map(_is_missing, set(labels.flat))):
        missing = np.vectorize(_is_missing, otypes=[bool])(labels)
    else:
        return
    if missing.any():
        raise error_at(f"{name} has a missing label (NaN, None or infinity)", missing, ". Drop that row.")


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA has no truth value
        return True


def read_label_matrix(y: Any, name: str) -> Matrix:
    """A 0/1 matrix as booleans, dense or CSR."""
    matrix: Matrix = canonical_csr(y) if sparse.issparse(y) else as_array(y)
    if matrix.shape[0] == 0:
        raise ValueError(f"{name} has no rows: it is empty. Pass at least one row.")
    values: Array = matrix.data if sparse.issparse(matrix) else matrix
    if not sparse.issparse(matrix):
        _refuse_missing(values, name)
    truth = _as_flags(values) if values.dtype.kind in "biu" else None
    if truth is None:
        truth = values == 1
        if (faulty := ~truth & (values != 0)).any():
            fault = f"A label matrix must hold only 0 and 1, but {name} holds {values[faulty].tolist()[0]!r}"
            remedy = ". Encode each label as a 0/1 column, for example with MultiLabelBinarizer."
            raise error_at(fault, faulty, remedy, matrix)
    if not sparse.issparse(matrix):
        return truth
    matrix = sparse.csr_array((truth, matrix.indices, matrix.indptr), shape=matrix.shape, copy=True)
    matrix.eliminate_zeros()
    return matrix
