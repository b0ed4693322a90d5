"""From any scores to the score of each class or label: which column is whose, and how two columns make one score."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._errors import argument, either, listed
from .._types import Array, Matrix
from .arrays import all_finite, dense, read_unchecked_scores, require_finite
from .labels import CONVENTIONAL_PAIRS, Task, conventional_positive
from .names import (
    are_default,
    column_labels,
    column_names,
    counts_from,
    is_named_for,
    label_text,
    labels_named,
    match_names,
    require_names_in_place,
)

# Two probabilities still add up to 1 within this, after rounding to two decimals or to half precision.
ROUNDED = 0.0101
# Fewer distinct scores than this can fall in order by chance.
_SCORES_TO_SEE_ORDER = 10
_FIRST_LOOK = 1000
# Just beyond the logits of the float64 numbers nearest to 0 and to 1.
LOGIT_RANGE = (-746.0, 38.0)
# In the name of a column, these more often mean something else.
_AMBIGUOUS_IN_NAMES = ((-1, 1), ("f", "t"), ("n", "y"))
DIRECTIONS = ("higher", "lower")


class Columns(NamedTuple):
    """Scores in the order of the classes or labels. `has_missed` says that some rows have the mark of no score."""

    scores: Matrix
    has_missed: bool = False


def read_columns(task: Task, y_score: Any, direction: str = "higher", unknown: Matrix | None = None) -> Columns:
    """Read the scores, and put their columns in the order of the classes or labels.

    The infinity that no threshold reaches marks a row that the model missed. A label matrix with such cells becomes
    sparse, which leaves them out. So it does if a cell whose label is `unknown` has no finite score.
    """
    scores = read_unchecked_scores(y_score)
    names = column_labels(y_score)
    if sparse.issparse(scores) or all_finite(scores):
        return Columns(order_columns(task, scores, names))

    is_one_column = task.kind == "binary" and scores.shape[1:] in ((), (1,))
    is_matrix = task.kind == "multilabel" and scores.shape[1:] == task.classes.shape
    is_missed = (upright_scores(scores, direction) == -np.inf) & (is_one_column or is_matrix)
    order = np.array(column_order(task, names) or range(len(task.classes)))
    if is_matrix and unknown is not None and unknown.shape == scores.shape:
        is_missed[:, order] |= dense(unknown) & ~np.isfinite(scores[:, order])
    require_finite(np.where(is_missed, 0, scores), "y_score")
    if is_one_column:
        return Columns(scores, has_missed=True)

    has_score = ~is_missed[:, order]
    # SciPy has no sparse float16.
    values = scores[:, order][has_score].astype(np.promote_types(scores.dtype, np.float32))
    return Columns(sparse.csr_array((values, has_score.nonzero()), shape=scores.shape))


def order_columns(task: Task, scores: Matrix, names: tuple[str, ...] | None) -> Matrix:
    """Return the columns of some scores, which may have `names`, in the order of the classes or labels."""
    order = column_order(task, names)
    if order is not None:
        return scores[:, order]
    if names is not None and has_two_columns(task, scores) and len(scores):
        _require_scores_of_two_classes(task, scores, names)
    return scores


def column_order(task: Task, names: tuple[str, ...] | None) -> list[int] | None:
    """Find the column of each class or label, or give None if they go by position."""
    if names is None:
        return None
    is_multilabel = task.kind == "multilabel"
    labels = task.label_names if is_multilabel else tuple(map(label_text, task.scored_classes))
    if labels is None or names == labels:
        return None
    if len(names) != len(labels) and not is_multilabel:
        return None
    if are_default(names) and set(names) != set(labels):
        return None

    spellings = [labels, *_other_words_for(task)]
    for spelling in spellings:
        order = match_names(spelling, names)
        if order is not None:
            return order

    # The names do not settle it. Position may, unless some of them contradict it.
    if is_multilabel:
        _refuse_partly_named(labels, names)
    if len(names) == len(labels):
        for spelling in spellings:
            require_names_in_place(spelling, names)
    return None


def _refuse_partly_named(labels: tuple[str, ...], names: tuple[str, ...]) -> None:
    """Refuse columns of which only some are named after the labels."""
    named = labels_named(labels, names)
    if not named:
        return
    missing = [label for label in labels if label not in named]
    fault = f"has no column for the label {missing[0]!r}" if missing else "does not name each label once"
    raise ValueError(
        f"y_score {fault}; its columns are {list(names[:10])}. "
        "Name the columns after the labels, or pass an array to match them by position."
    )


def _other_words_for(task: Task) -> list[tuple[str, ...]]:
    """List every conventional pair of names in the order of the classes, if they are one: p_yes is the column of 1."""
    positive = conventional_positive(task.classes) if task.kind == "binary" else None
    if positive is None:
        return []
    pairs = [tuple(map(str, pair)) for pair in CONVENTIONAL_PAIRS if pair not in _AMBIGUOUS_IN_NAMES]
    return pairs if positive == 1 else [pair[::-1] for pair in pairs]


def _require_scores_of_two_classes(task: Task, scores: Array, names: tuple[str, ...]) -> None:
    """Refuse two columns that neither their names nor their values show to be the scores of the two classes."""
    labels = tuple(map(label_text, task.classes))
    if names == labels or counts_from(0, names) or _add_up(scores):
        return
    raise ValueError(
        f"y_score has the columns {listed(names)}, which are not named after the classes {listed(labels)}. Pass one "
        f"column, the score of {task.pos_label!r}. If they are those classes' logits in that order, pass an array."
    )


def task_scores(task: Task, scores: Matrix) -> Matrix:
    """Put ordered columns in the shape of the task: a vector for two classes, else a column per label or class."""
    n_columns = len(task.scored_classes)
    if task.kind == "multilabel":
        if scores.ndim != 2 or scores.shape[1] != n_columns:
            raise ValueError(f"y_score must have a column for each of {n_columns} labels; got shape {scores.shape}.")
        return scores
    if sparse.issparse(scores):
        raise ValueError(
            f"Sparse scores are for multilabel data, but the labels are {task.kind}. Pass y_score.toarray()."
        )
    if task.has_one_score and scores.shape[1:] in ((), (1,)):
        return scores.reshape(-1)
    if task.graded or scores.shape[1:] != (n_columns,):
        raise _wrong_shape(task, scores.shape)
    if task.kind == "multiclass":
        return scores

    # Two classes have a column each.
    positive = scores[:, task.positive]
    if not task.difference:
        return np.ascontiguousarray(positive)
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.subtract(positive, scores[:, 1 - task.positive], dtype=np.float64))


def _wrong_shape(task: Task, shape: tuple[int, ...]) -> ValueError:
    """Make the error for scores whose shape does not suit the task."""
    if task.graded:
        return ValueError(
            f"Grades take one score for each row, but y_score has shape {shape}. With a probability for each "
            f"class, leave {argument('form')} out, or pass each row's expected grade."
        )
    if task.unscored is not None and shape[1:] == task.classes.shape:
        return label_is_taken(task.abstention)
    n_classes = len(task.scored_classes)
    wanted = "(n,), (n, 1) or (n, 2)" if task.kind == "binary" else f"(n, {n_classes}), a column per class"
    remedy = "pass a frame whose columns are named after the classes"
    if task.has_cells:
        remedy = "number the classes as their columns, from 0. In these shapes, each cell counts as a row"
    message = (
        f"There are {n_classes} classes, {task.scored_classes[:10].tolist()}, so y_score must have shape {wanted}; "
        f"got {shape}. Check the labels for stray classes. If these rows lack a class, {remedy}."
    )
    if len(shape) == 1:
        message += f" For ordered classes with one score, pass {argument('form', 'grades')}."
    if shape[1:] == (n_classes - 1,) and task.unscored is None and n_classes > 2:
        way = either("form=Abstain(label)", "--form abstain --abstain-label LABEL")
        message += f" If one class means none of the others, and so has no column, pass {way}."
    return ValueError(message)


def label_is_taken(label: Any) -> ValueError:
    """Make the error for abstaining with the label of a class that has scores of its own."""
    remedy = either("form=Abstain(label=...)", argument("abstain_label"))
    return ValueError(
        f"{label!r} is one of the classes, so it cannot also mean undecided. Choose another with {remedy}. "
        "It can mean none of several other classes, but only if it has no column of scores. If a column is for a "
        "class that no row has, pass a frame whose columns are named after the classes."
    )


def in_unit_range(scores: Matrix) -> bool:
    """Say whether scores could be probabilities. A sum in float32 can take one just above 1."""
    return bool(scores.min() >= 0 and scores.max() <= 1 + 1e-6)


def upright_scores(scores: Matrix, direction: str) -> Matrix:
    """Turn the scores so that higher means yes."""
    return scores if direction == "higher" else -scores


def name_of_column(y_score: Any) -> Any:
    """Return the name of a series, or of a frame's only column."""
    names = column_names(y_score)
    if names is None:
        return getattr(y_score, "name", None)
    return names[0] if len(names) == 1 else None


def require_positive_column(task: Task, name: Any, direction: str | None) -> None:
    """Refuse a single column of scores that is named after the negative class, unless low scores mean yes."""
    if task.kind != "binary" or direction == "lower" or not isinstance(name, str):
        return
    synonyms = [words[1 - task.positive] for words in _other_words_for(task)]
    if is_named_for(name, label_text(task.neg_label), label_text(task.pos_label), synonyms):
        raise ValueError(
            f"The scores are called {name!r}, as if they were those of {task.neg_label!r}, but the rule takes the "
            f"score of {task.pos_label!r}. Pass that class's scores. If these are, rename the column."
        )


def choose_difference(task: Task, scores: Matrix) -> Task:
    """Return the task to tune on these scores. Two columns count by their difference, if both tell something."""
    if not has_two_columns(task, scores):
        return task
    is_redundant = _add_up(scores) or (are_in_step(scores) and len(np.unique(scores[:, 1])) >= _SCORES_TO_SEE_ORDER)
    return replace(task, difference=not is_redundant)


def has_two_columns(task: Task, scores: Matrix) -> bool:
    """Say whether there are two classes, with a score for each."""
    return task.kind == "binary" and not sparse.issparse(scores) and scores.shape[1:] == (2,)


def are_in_step(scores: Array) -> bool:
    """Say whether one of two columns never rises where the other does, so that it adds nothing to the ranking."""

    def in_step(rows: Array) -> bool:
        first = rows[np.lexsort((-rows[:, 0], rows[:, 1])), 0]
        return bool((first[1:] <= first[:-1]).all())

    # A few rows are usually enough to say no.
    return _add_up(scores) or (in_step(scores[:_FIRST_LOOK]) and in_step(scores))


def _add_up(scores: Array) -> bool:
    """Say whether two columns are probabilities, percentages, their logarithms, z and -z, or z and 0."""
    first = scores[:, 0]
    second = scores[:, 1]
    lowest = float(scores.min())
    highest = float(scores.max())
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.add(first, second, dtype=np.float64)
        least_sum = sums.min()
        largest_sum = sums.max()
        for whole in (1, 100, 0):
            # Probabilities and percentages may have been rounded for a file.
            is_share = whole > 0 and lowest >= 0
            slack = whole * ROUNDED if is_share else 1e-6 * max(-lowest, highest)
            if whole - slack <= least_sum and largest_sum <= whole + slack:
                return True
        if highest <= 0 and np.abs(np.logaddexp(first, second)).max() <= ROUNDED:
            return True
    return not first.any() and len(first) > 1 and bool(second.any())
