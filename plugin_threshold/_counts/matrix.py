"""The cells of a label matrix, with a part for each row or each label."""

import numpy as np
from scipy import sparse

from .._types import Array, Matrix
from .cells import Cells
from .confusion import Confusion, count_decisions, remainder
from .outcomes import without_unknown
from .sparse import best_in_row, select_stored, stored_scores, truth_at_stored

_BLOCK_CELLS = 1 << 15


def matrix_cells(
    truth: Matrix,
    scores: Matrix,
    weight: Array | None,
    min_labels: int,
    *,
    by_label: bool,
    max_labels: int | None = None,
    unknown: Matrix | None = None,
) -> Cells:
    """Group the cells of a label matrix. `weight` is per row, and reaches each of its cells."""
    if not sparse.issparse(scores) and min_labels == 0 and max_labels is None and unknown is None:
        return _group_dense(truth, scores, weight, by_label)
    truth, scores = sparse.csr_array(truth), stored_scores(scores)
    forced = best_in_row(scores, min_labels)
    granted = select_stored(scores, forced)
    free = ~forced if max_labels is None else best_in_row(scores, max_labels) & ~forced
    if unknown is not None:
        free, granted = free & ~truth_at_stored(unknown, scores), granted > unknown
    if not free.all():
        scores = select_stored(scores, free, scores.data)
    hits = truth_at_stored(truth, scores)
    # Whatever is neither granted nor scored stays negative.
    axis = 0 if by_label else 1
    along = weight if by_label else None
    start = without_unknown(count_decisions(truth, granted, along, axis), unknown, along, axis)
    movable = count_decisions(truth, select_stored(scores, np.ones(scores.nnz, dtype=bool)), along, axis)
    fixed = Confusion(start.tp, start.fp, remainder(start.fn, movable.tp), remainder(start.tn, movable.fp))
    if by_label:
        by_column = scores.tocsc()
        hits = sparse.csr_array((hits, scores.indices, scores.indptr), shape=scores.shape).tocsc().data
        cell_weight = None if weight is None else weight[by_column.indices]
        return Cells(by_column.data, hits, cell_weight, fixed, starts=by_column.indptr, rows=by_column.indices)
    if weight is None:
        return Cells(scores.data, hits, None, fixed, starts=scores.indptr)
    fixed = Confusion(*(count * weight for count in fixed))
    return Cells(scores.data, hits, np.repeat(weight, np.diff(scores.indptr)), fixed, starts=scores.indptr)


def _group_dense(truth: Array, scores: Array, weight: Array | None, by_label: bool) -> Cells:
    n_rows, n_labels = scores.shape
    if weight is not None:
        weight = np.tile(weight, n_labels) if by_label else np.repeat(weight, n_labels)
    if by_label:
        truth, scores = _transposed(truth), _transposed(scores)
    n_parts, size = (n_labels, n_rows) if by_label else (n_rows, n_labels)
    nothing = Confusion(*np.zeros((4, n_parts)))
    return Cells(scores.ravel(), truth.ravel(), weight, nothing, starts=np.arange(n_parts + 1) * size)


def _transposed(matrix: Array) -> Array:
    """The transpose in row order. Copying it by blocks of rows that fit the cache is several times faster."""
    if matrix.flags.f_contiguous:
        return matrix.T
    result, step = np.empty(matrix.shape[::-1], matrix.dtype), max(64, _BLOCK_CELLS // matrix.shape[1])
    for start in range(0, len(matrix), step):
        result[:, start : start + step] = matrix[start : start + step].T
    return result
