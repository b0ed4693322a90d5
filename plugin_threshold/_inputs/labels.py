"""Labels: whether they are binary, multiclass or multilabel, and their encoding."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._errors import argument, either, listed, warn
from .._types import Array, Kind, Matrix
from .arrays import as_array, canonical_csr, chunks_of, error_at, shape_of
from .names import class_key, column_labels, column_names

# The negative and the positive class of the pairs that need no `pos_label`, as `class_key` spells them.
CONVENTIONAL_PAIRS = (
    *((0, 1), (-1, 1), ("false", "true"), ("f", "t")),
    *(("no", "yes"), ("n", "y"), ("negative", "positive"), ("neg", "pos")),
)
# The code of a row that a rule leaves undecided.
UNDECIDED = -1
# A class is clearly the rarer if it has at most this share of the rows, and chance does not explain that.
_RARER_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Task:
    """What is being predicted.

    `classes` are sorted, as in scikit-learn; for multilabel they number the labels.
    `positive` is the index of the positive class among two. `difference` says that two columns of
    scores count as the positive class's minus the other's, and not as the former alone. `guessed` says
    that neither the user nor a convention names the positive class. `score_type` is a float type that NumPy lacks.

    `graded` classes share one score, and are in the order of the grades. `undecided` is the label of a row that a rule
    abstains on, which is encoded as -1. `segments` are sorted names. Cells with `ignore_label` have an unknown label.

    `has_cells` says that each of the user's rows had many cells, as a mask has, with any labels or classes on
    `label_axis`. `unscored` is the index of a class that has no column of scores. The classes are weighted to any
    `positive_rate`.
    """

    kind: Kind
    classes: Array
    positive: int = 1
    label_names: tuple[str, ...] | None = None
    difference: bool = False
    guessed: bool = False
    graded: bool = False
    undecided: Any = None
    segments: Array | None = None
    ignore_label: Any = None
    score_type: str | None = None
    has_cells: bool = False
    label_axis: int | None = None
    unscored: int | None = None
    positive_rate: float | None = None

    @property
    def scores_are_cells(self) -> bool:
        """Whether the rows had cells, and no axis of labels or classes."""
        return self.has_cells and self.label_axis is None

    @property
    def scored_codes(self) -> Array:
        """The indices of the classes or labels that have a column of scores."""
        return np.delete(np.arange(len(self.classes)), [] if self.unscored is None else [self.unscored])

    @property
    def scored_classes(self) -> Array:
        """Those classes themselves."""
        return self.classes[self.scored_codes]

    @property
    def abstention(self) -> Any:
        """The label of a row that the rule abstains on: that of undecided rows, or the class that has no scores."""
        return self.undecided if self.unscored is None else self.classes.tolist()[self.unscored]

    @property
    def abstention_code(self) -> int:
        """That label, encoded."""
        return UNDECIDED if self.unscored is None else self.unscored

    @property
    def has_one_score(self) -> bool:
        """Whether each row has a single score."""
        return self.kind == "binary" or self.graded

    @property
    def grade_values(self) -> Array:
        """The number that a regressor learns for each grade: the grade itself if those ascend, and else its rank."""
        is_numeric = self.classes.dtype.kind in "iuf" and (self.classes[:-1] < self.classes[1:]).all()
        if is_numeric:
            return self.classes.astype(np.float64)
        return np.arange(len(self.classes), dtype=np.float64)

    @property
    def pos_label(self) -> Any:
        """The positive class, as a plain Python value."""
        return self.classes.tolist()[self.positive]

    @property
    def neg_label(self) -> Any:
        """The other class of two."""
        return self.classes.tolist()[1 - self.positive]

    def with_pos_label(self, pos_label: Any) -> "Task":
        """Choose the positive class. None changes nothing."""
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

    def encode(self, y: Any, name: str = "y_true", *, decisions: bool = False) -> Matrix:
        """Encode more labels: True for positive, a class index, or a boolean matrix. `decisions` may be undecided."""
        if self.kind == "multilabel":
            return self._encode_matrix(y, name)
        labels = read_vector(y, name)
        codes = np.full(len(labels), -1)
        for index, label in enumerate(self.classes):
            codes[labels == label] = index

        may_abstain = decisions and self.undecided is not None
        is_stray = codes < 0
        if may_abstain:
            is_stray &= labels != self.undecided
        if is_stray.any():
            remedy = f", which is not one of the classes {self.classes.tolist()}. Correct that label."
            if name == "y_true" and not self.graded:
                remedy += f" If it marks rows that have no class, pass it as {argument('ignore_label')}."
            if self.graded:
                remedy += f" If it is a grade, tune with all of them in {either('Grades(order)', '--order')}."
            raise error_at(f"{name} holds {labels[is_stray].tolist()[0]!r}", is_stray, remedy)

        if self.kind != "binary":
            return codes
        if may_abstain:
            return np.where(codes < 0, -1, codes == self.positive)
        return codes == self.positive

    def decode(self, codes: Matrix) -> Matrix:
        """Turn encoded labels into the original ones."""
        if self.kind == "multilabel":
            return codes.astype(int)
        labels = self.classes
        if self.kind == "binary" and self.positive == 0:
            labels = labels[::-1]
        if self.undecided is not None and codes.dtype != bool:
            # The code -1 takes the last label. NumPy would turn numbers that stand beside text into text.
            is_mixed = isinstance(self.undecided, str) != (labels.dtype.kind == "U")
            labels = np.array([*labels.tolist(), self.undecided], dtype=object if is_mixed else None)
        return labels[codes.astype(np.intp)]

    def unknown_cells(self, y: Any) -> Matrix | None:
        """Mark the cells of a label matrix that have `ignore_label`, in the order of the labels. None if none has."""
        if self.ignore_label is None:
            return None
        _, is_unknown = split_unknown(y, self.ignore_label)
        unknown = sparse.csr_array(self._in_order_of_task(is_unknown, y, "y"))
        return unknown if unknown.nnz else None

    def labels_at(self, chosen: Array) -> list[Any]:
        """Return the names of some labels of a multilabel task, or else their indices."""
        return [self.label_names[index] if self.label_names else index for index in np.flatnonzero(chosen).tolist()]

    def describe_label(self, index: int) -> str:
        """Return a label of a multilabel task, for a message."""
        if self.label_names:
            return f"label {self.label_names[index]!r}"
        return f"label {index}"

    def _encode_matrix(self, y: Any, name: str) -> Matrix:
        """Read a label matrix as booleans (n_rows, n_labels), in the task's order of labels."""
        if not is_label_matrix(y) or shape_of(y)[1] != len(self.classes):
            raise ValueError(
                f"{name} must have a column for each of {len(self.classes)} labels; got shape {shape_of(y)}."
            )
        return self._in_order_of_task(read_label_matrix(y, name, self.ignore_label), y, name)

    def _in_order_of_task(self, truth: Matrix, y: Any, name: str) -> Matrix:
        """Reorder the columns of `truth`, if `y` names the task's labels in another order."""
        names = column_labels(y)
        known = self.label_names
        if names is None or known is None or names == known:
            return truth
        if sorted(names) == sorted(known):
            return truth[:, [names.index(label) for label in known]]
        if column_names(y) and not all(map(str.isdigit, known)):
            raise ValueError(f"{name} has the labels {list(names)}, but {list(known)} were expected.")
        return truth


TWO_CLASSES = Task("binary", np.arange(2))


@dataclass(frozen=True, eq=False)
class Labels:
    """Labels that have been read: their task, their codes as by `Task.encode`, and any cells that are `unknown`.

    They can stand for `y_true` anywhere, and are then not read again. That is how the command passes a file's.
    """

    task: Task
    truth: Matrix
    unknown: Matrix | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """(n_rows,), or (n_rows, n_labels)."""
        return self.truth.shape

    def for_task(self, task: Task) -> "Labels":
        """Encode the same labels for a task that may have the other positive class."""
        has_other_positive = task.kind == "binary" and task.positive != self.task.positive
        truth = ~self.truth if has_other_positive else self.truth
        return Labels(task, truth, self.unknown)

    def take(self, rows: Array) -> "Labels":
        """Take the labels of some rows."""
        unknown = None if self.unknown is None else self.unknown[rows]
        return Labels(self.task, self.truth[rows], unknown)


def encode_labels(task: Task, y: Any, name: str = "y_true") -> Labels:
    """Read labels whose task is known already."""
    if isinstance(y, Labels):
        return y.for_task(task)
    return Labels(task, task.encode(y, name), task.unknown_cells(y))


def read_labels(y: Any, name: str = "y_true", pos_label: Any = None, ignore_label: Any = None) -> tuple[Task, Matrix]:
    """Return the task that `y` poses, and `y` encoded as by `Task.encode`.

    `pos_label` only supplies the second class, where `y` has just one.
    """
    if is_label_matrix(y):
        truth = read_label_matrix(y, name, ignore_label)
        task = Task("multilabel", np.arange(truth.shape[1]), label_names=column_labels(y), ignore_label=ignore_label)
        return task, truth
    if ignore_label is not None:
        raise ValueError(f"Here ignore_label is for a label matrix, but {name} has one column. Drop those rows.")
    labels = read_vector(y, name)

    # Two numeric classes are the common case, and need no sort.
    two_numbers = _read_two_numbers(labels)
    if two_numbers is not None:
        return two_numbers

    classes = distinct_labels(labels, name)
    if len(classes) == 1:
        classes = with_second_class(classes, pos_label, name)
    if len(classes) == 2:
        task = two_classes(classes)
        return task, labels == classes[task.positive]
    if classes.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise ValueError(
            f"Unknown label type: {name} is continuous, with {len(classes)} different values. "
            "Pass class labels; if these are the scores, swap the arguments."
        )
    return Task("multiclass", classes), np.searchsorted(classes, labels)


def _read_two_numbers(labels: Array) -> tuple[Task, Array] | None:
    """Read labels that are two different numbers. Give None for any others."""
    if labels.dtype.kind not in "biuf":
        return None
    flags = None if labels.dtype.kind == "f" else _as_flags(labels)
    if flags is not None and 0 < np.count_nonzero(flags) < len(flags):
        return Task("binary", np.array([0, 1], dtype=labels.dtype)), flags
    low = labels.min()
    high = labels.max()
    is_high = labels == high
    if low < high and np.count_nonzero(labels == low) + np.count_nonzero(is_high) == len(labels):
        return Task("binary", np.array([low, high], dtype=labels.dtype)), is_high
    return None


def with_second_class(only: Array, pos_label: Any, name: str) -> Array:
    """Give the two classes of rows that show `only` one: the other is `pos_label`, or the 0 that goes with 1."""
    (label,) = only.tolist()
    other = pos_label
    if pos_label == label:
        other = 0 if label == 1 else None
    if other is None or isinstance(other, str) != isinstance(label, str):
        raise ValueError(
            f"{name} holds only one class, {label!r}. A threshold needs rows of both classes, except for a "
            f"limit on false alarms alone: for that, name the missing class as {argument('pos_label')}."
        )
    return np.array(sorted([label, other]), dtype=only.dtype if only.dtype.kind in "bO" else None)


def two_classes(classes: Array) -> Task:
    """Return the task of two sorted classes. The positive one is the one that convention names, and else the last."""
    positive = conventional_positive(classes)
    return Task("binary", classes, 1 if positive is None else positive)


def task_of_classes(seen: list[Any], pos_label: Any) -> Task:
    """Return the task of labels that come in one by one. Up to two classes were `seen`, and no guess is made."""
    classes = list(seen)
    if pos_label is not None and pos_label not in classes and len(classes) < 2:
        classes.append(pos_label)
    if not classes:
        return TWO_CLASSES
    if len(classes) == 1:
        classes.append(_usual_partner(classes[0]))
    task = two_classes(distinct_labels(np.array(classes, dtype=object), f"{classes}"))
    if pos_label is None and conventional_positive(task.classes) is None:
        raise ValueError(
            f"It is unclear which class you look for, among labels such as {listed(seen)}. Use 1 and 0, or yes and no, "
            f"or {either('make the sampler again with pos_label: it asks for the same rows', 'pass --pos-label')}."
        )
    return task.with_pos_label(pos_label)


def _usual_partner(label: Any) -> Any:
    """Name the class that goes with one that was seen alone."""
    if isinstance(label, bool):
        return not label
    for pair in CONVENTIONAL_PAIRS:
        if class_key(label) in pair:
            partner = pair[1 - pair.index(class_key(label))]
            return str(partner) if isinstance(label, str) else partner
    return f"not {label}" if isinstance(label, str) else 0


def conventional_positive(classes: Array) -> int | None:
    """Return the index of the positive class in a pair such as 0 and 1, or Yes and no. None for any other pair."""
    first, second = map(class_key, classes.tolist())
    if (first, second) in CONVENTIONAL_PAIRS:
        return 1
    if (second, first) in CONVENTIONAL_PAIRS:
        return 0
    return None


def is_clearly_rarer(n_own: float, n_other: float, standard_errors: float = 2.0) -> bool:
    """Say whether a class with so many rows is rarer than the other, by a wide margin and by more than chance."""
    n_rows = n_own + n_other
    return 0 < n_own <= _RARER_SHARE * n_rows and n_other - n_own > standard_errors * math.sqrt(n_rows)


def require_rare_positive(task: Task, n_positive: float, n_rows: float) -> None:
    """Refuse a guess at the positive class, and show both choices, unless that class is clearly the rarer."""
    n_negative = n_rows - n_positive
    if is_clearly_rarer(n_positive, n_negative):
        return
    raise ValueError(
        f"It is unclear which class you look for: {task.neg_label!r} ({n_negative:,.0f} of "
        f"{n_rows:,.0f} rows) or {task.pos_label!r}. Pass {argument('pos_label', task.neg_label)} or "
        f"{argument('pos_label', task.pos_label)}. A single column of scores is then that class's."
    )


def require_same_classes(classes: Any, known: Array) -> None:
    """Refuse the `classes` of a later call of `partial_fit`, if they are not those of the first."""
    if set(np.asarray(classes).tolist()) != set(known.tolist()):
        raise ValueError(f"classes={classes!r} differs from the {known.tolist()} of the first call. Leave it out.")


def warn_if_column_vector(task: Task, y: Any) -> None:
    """Warn of labels that come as a column, as scikit-learn expects of an estimator."""
    if task.kind != "multilabel" and len(shape_of(y)) == 2:
        from sklearn.exceptions import DataConversionWarning  # slow to import

        warn("A column-vector y was passed when a 1d array was expected. Pass y.ravel().", DataConversionWarning)


def is_label_matrix(y: Any) -> bool:
    """Say whether `y` has several columns, one per label."""
    shape = shape_of(y)
    return len(shape) == 2 and shape[1] > 1


def read_vector(y: Any, name: str) -> Array:
    """Return one label per row, with none missing."""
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
    if labels.dtype.kind == "U" and isinstance(y, list):
        as_given = np.asarray(y, dtype=object).ravel()
    else:
        as_given = labels
    _refuse_missing(y if np.ma.is_masked(y) else as_given, name)
    return labels


def read_groups(groups: Any, n_rows: int) -> Array | None:
    """Return the group of each row, numbered from 0, or None."""
    if groups is None:
        return None
    names = read_vector(groups, "groups")
    if len(names) != n_rows:
        raise ValueError(f"groups has {len(names)} entries for {n_rows} rows. Give one group for each row.")
    return number_labels(names, "groups")[1]


def number_labels(labels: Array, name: str) -> tuple[Array, Array]:
    """Give the sorted distinct labels, and the index of each row's among them."""
    if labels.dtype.kind in "iu" and np.can_cast(labels.dtype, np.intp) and len(labels):
        lowest = labels.min()
        if int(labels.max()) - int(lowest) < len(labels):
            # Integers in a narrow range are counted faster than they are sorted.
            offsets = np.subtract(labels, lowest, dtype=np.intp)
            is_present = np.bincount(offsets) > 0
            classes = (np.flatnonzero(is_present) + lowest).astype(labels.dtype)
            index_of_offset = np.cumsum(is_present) - 1
            return classes, index_of_offset.take(offsets)
    classes = distinct_labels(labels, name)
    if labels.dtype.kind != "O":
        return classes, np.searchsorted(classes, labels)
    index = {label: position for position, label in enumerate(classes.tolist())}
    return classes, np.fromiter(map(index.__getitem__, labels), np.intp, len(labels))


def ordered_categories(y: Any) -> list[Any] | None:
    """Return the order that a column of pandas, polars or Arrow gives its labels, if it has one."""
    if len(getattr(y, "columns", ())) == 1 and hasattr(y, "dtypes"):
        y = y[y.columns[0]]
    dtype = getattr(y, "dtype", None)
    if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":
        return list(y.dtype.categories)
    if getattr(getattr(y, "type", None), "ordered", False):
        return list((y.combine_chunks() if hasattr(y, "combine_chunks") else y).dictionary.to_pylist())
    return None


def distinct_labels(labels: Array, name: str) -> Array:
    """Return the sorted classes."""
    if labels.dtype.kind != "O":
        return np.unique(labels)
    try:
        classes = sorted(set(labels))
    except TypeError as error:
        kinds = sorted({type(label).__name__ for label in labels})
        raise ValueError(f"{name} mixes labels of types {kinds}. Convert them to one type.") from error
    return np.array(classes, dtype=object if isinstance(classes[0], str) else None)


def _as_flags(labels: Array) -> Array | None:
    """Convert integer labels to booleans, in one pass over memory, if all of them are 0 or 1."""
    if labels.dtype.kind == "b":
        return labels
    flags = np.empty_like(labels, dtype=bool)
    for chunk in chunks_of(labels):
        if np.bitwise_or.reduce(labels[chunk], axis=None) not in (0, 1):
            return None
        np.not_equal(labels[chunk], 0, out=flags[chunk])
    return flags


def _refuse_missing(labels: Array, name: str, other_way: str = "") -> None:
    """Refuse the first label that is masked, None, NaN or infinite."""
    if np.ma.is_masked(labels):
        missing = np.ma.getmaskarray(labels)
    elif labels.dtype.kind in "fmM":
        missing = ~np.isfinite(labels)
    elif labels.dtype.kind == "O" and any(map(_is_missing, set(labels.flat))):
        missing = np.vectorize(_is_missing, otypes=[bool])(labels)
    else:
        return
    if missing.any():
        remedy = f". Fill it in{other_way}. Drop such rows only if they are a random part of all rows."
        raise error_at(f"{name} has a missing label (NaN, None or infinity)", missing, remedy)


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA has no truth value
        return True


def is_ignored(labels: Array, ignore_label: Any) -> Array:
    """Say which labels are `ignore_label`. NaN stands for every missing value."""
    if labels.dtype.kind == "O":
        is_missing = np.vectorize(_is_missing, otypes=[bool])(labels)
    else:
        is_missing = labels != labels
    if _is_missing(ignore_label):
        return is_missing
    matches = np.zeros(labels.shape, dtype=bool)
    matches[~is_missing] = labels[~is_missing] == ignore_label
    return matches


def split_unknown(y: Any, ignore_label: Any) -> tuple[Matrix, Matrix]:
    """Put 0 in place of `ignore_label` in a label matrix, and mark where. NaN stands for every missing value."""
    if np.ndim(ignore_label) == 0 and _is_missing(ignore_label):
        ignore_label = np.nan
    if not isinstance(ignore_label, numbers.Real | str) or ignore_label in (0, 1):
        raise ValueError(f"{argument('ignore_label')} must be a value other than 0 and 1; got {ignore_label!r}.")
    matrix: Matrix = canonical_csr(y) if sparse.issparse(y) else as_array(y)
    values = matrix.data if sparse.issparse(matrix) else matrix
    is_unknown = is_ignored(values, ignore_label)
    known = np.where(is_unknown, 0, values)
    if not sparse.issparse(matrix):
        return known, is_unknown
    marks = sparse.csr_array((is_unknown, matrix.indices, matrix.indptr), matrix.shape, copy=True)
    marks.eliminate_zeros()
    return sparse.csr_array((known, matrix.indices, matrix.indptr), matrix.shape, copy=True), marks


def read_label_matrix(y: Any, name: str, ignore_label: Any = None) -> Matrix:
    """Return a 0/1 matrix as booleans, dense or CSR. A cell with `ignore_label` is False."""
    if ignore_label is not None:
        y = split_unknown(y, ignore_label)[0]
    matrix: Matrix = canonical_csr(y) if sparse.issparse(y) else as_array(y)
    if matrix.shape[0] == 0:
        raise ValueError(f"{name} has no rows: it is empty. Pass at least one row.")
    values: Array = matrix.data if sparse.issparse(matrix) else matrix
    if not sparse.issparse(matrix):
        _refuse_missing(values, name, ", or tune with ignore_label=float('nan') if the cell is unknown")
    truth = _as_flags(values) if values.dtype.kind in "biu" else None
    if truth is None:
        truth = values == 1
        faulty = ~truth & (values != 0)
        if faulty.any():
            fault = f"A label matrix must hold only 0 and 1, but {name} holds {values[faulty].tolist()[0]!r}"
            remedy = ". Encode each label as a 0/1 column, for example with MultiLabelBinarizer."
            remedy += f" If that value means unknown, pass it as {argument('ignore_label')}."
            raise error_at(fault, faulty, remedy, matrix)
    if not sparse.issparse(matrix):
        return truth
    matrix = sparse.csr_array((truth, matrix.indices, matrix.indptr), shape=matrix.shape, copy=True)
    matrix.eliminate_zeros()
    return matrix
