"""Labels, scores and weights that are known to belong together."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._types import Array, Matrix
from .arrays import column_names, match_columns, read_scores, read_weights
from .labels import Task


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a threshold is tuned or judged on. Every weight is positive.

    `truth` is encoded as by `Task.encode`. For two classes `scores` is the positive class's column.
    `row_ids` tells which rows are the same example, held out more than once.
    `metric_params` are further arguments of a user's scorer.
    """

    task: Task
    truth: Matrix
    scores: Matrix
    weight: Array | None = None
    row_ids: Array | None = None
    metric_params: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return int(self.truth.shape[0])

    def take(self, rows: Array) -> "Sample":
        """The sample at some row indices."""
        return replace(
            self,
            truth=self.truth[rows],
            scores=self.scores[rows],
            weight=None if self.weight is None else self.weight[rows],
            row_ids=None if self.row_ids is None else self.row_ids[rows],
            metric_params=take_params(self.metric_params, rows, len(self)),
        )


def make_sample(
    task: Task,
    truth: Matrix,
    y_score: Any,
    sample_weight: Any = None,
    *,
    row_ids: Array | None = None,
    metric_params: dict[str, Any] | None = None,
) -> Sample:
    """Check scores and weights against encoded labels, and drop the rows of weight zero."""
    scores = read_task_scores(task, y_score)
    if scores.shape[0] != truth.shape[0]:
        raise ValueError(
            f"y_true has {truth.shape[0]} rows but y_score has {scores.shape[0]}. They must have the same length."
        )
    # Labels take the layout of the scores, which are the larger of the two.
    if sparse.issparse(truth) != sparse.issparse(scores):
        truth = truth.toarray() if sparse.issparse(truth) else sparse.csr_array(truth)
    weight = read_weights(sample_weight, truth.shape[0])
    sample = Sample(task, truth, scores, weight, row_ids, metric_params or {})
    return sample if weight is None or weight.min() > 0 else sample.take(np.flatnonzero(weight))


def read_task_scores(task: Task, y_score: Any) -> Matrix:
    """Checked scores in the shape of the task: a vector for two classes, else a column per label or class."""
    return arrange_scores(task, read_scores(y_score), column_names(y_score))


def arrange_scores(task: Task, scores: Matrix, names: tuple[str, ...] | None) -> Matrix:
    """Put checked scores, whose columns may have names, in the shape of the task."""
    n_columns = len(task.classes)
    if task.kind == "multilabel":
        scores = match_columns(scores, names, task.label_names)
        if scores.ndim != 2 or scores.shape[1] != n_columns:
            raise ValueError(f"y_score must have a column for each of {n_columns} labels; got shape {scores.shape}.")
        return scores
    if sparse.issparse(scores):
        raise ValueError(
            f"Sparse scores are for multilabel data, but the labels are {task.kind}. Pass y_score.toarray()."
        )
    if names and sorted(names) == sorted(class_names := [str(label) for label in task.classes]):
        scores = match_columns(scores, names, class_names)
    if task.kind == "binary" and scores.shape[1:] in ((), (1,)):
        return scores.reshape(-1)
    if scores.shape[1:] != (n_columns,):
        shapes = "(n,), (n, 1) or (n, 2)" if task.kind == "binary" else f"(n, {n_columns}), a column per class"
        raise ValueError(
            f"There are {n_columns} classes, {task.classes[:10].tolist()}, so y_score must have shape {shapes}; "
            f"got {scores.shape}. Check the labels for stray or absent classes."
        )
    return np.ascontiguousarray(scores[:, task.positive]) if task.kind == "binary" else scores


def count_rows(values: Any) -> int | None:
    """How many rows an array, frame or list has; None for anything else."""
    if hasattr(values, "shape"):
        return int(values.shape[0]) if len(values.shape) else None
    return len(values) if isinstance(values, list | tuple) else None


def take_params(params: dict[str, Any], rows: Array, n_rows: int) -> dict[str, Any]:
    """Slice the arguments that have an entry per row, and pass the others as they are."""
    from sklearn.utils import _safe_indexing  # slow to import

    return {
        name: _safe_indexing(value, rows) if count_rows(value) == n_rows else value for name, value in params.items()
    }
