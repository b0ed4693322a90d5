"""The stored entries of a sparse matrix of scores. A score that is not stored is never flagged."""

import numpy as np
from scipy import sparse

from .._types import Array, Matrix


def stored_scores(scores: Matrix) -> Matrix:
    """Convert scores to a CSR array in which a zero is still a score."""
    if sparse.issparse(scores):
        return scores
    n_rows, n_labels = scores.shape
    # SciPy has no sparse float16.
    data = scores.ravel().astype(np.promote_types(scores.dtype, np.float32), copy=False)
    columns = np.tile(np.arange(n_labels), n_rows)
    return sparse.csr_array((data, columns, np.arange(n_rows + 1) * n_labels), shape=scores.shape)


def stored_rows(matrix: Matrix) -> Array:
    """Return the row of each stored entry of a CSR array."""
    return np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr))


def select_stored(matrix: Matrix, keep: Array, values: Array | None = None) -> Matrix:
    """Return some stored entries of a CSR array, holding `values` or else True."""
    kept = np.flatnonzero(keep)
    data = np.ones(len(kept), dtype=bool) if values is None else values[kept]
    indptr = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
    return sparse.csr_array((data, matrix.indices[kept], indptr), shape=matrix.shape)


def best_in_row(scores: Matrix, how_many: int | Array, among: Array | None = None) -> Array:
    """Mark the highest stored scores of each row, of any that are marked `among`. Ties go to the first column."""
    marked = np.zeros(scores.nnz, dtype=bool)
    wanted = np.broadcast_to(how_many, scores.shape[:1])
    if not wanted.any():
        return marked
    rows = stored_rows(scores)
    is_eligible = wanted[rows] > 0
    if among is not None:
        is_eligible &= among

    # Sort by row and then by descending score. An entry's rank is its distance from the first of its row.
    entries = np.flatnonzero(is_eligible)
    entries = entries[np.lexsort((-scores.data[entries], rows[entries]))]
    rows = rows[entries]
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
    marked[entries[rank < wanted[rows]]] = True
    return marked


def truth_at_stored(truth: Matrix, scores: Matrix) -> Array:
    """Look up the label of each stored score."""
    # Number the entries from 1. Multiplying by the labels then leaves the numbers of the positive ones.
    numbered = sparse.csr_array((np.arange(1, scores.nnz + 1), scores.indices, scores.indptr), shape=scores.shape)
    hits = np.zeros(scores.nnz, dtype=bool)
    hits[numbered.multiply(truth).data - 1] = True
    return hits


def stored_values(scores: Matrix) -> Array:
    """Return the scores that a dense or a sparse matrix holds."""
    return scores.data if sparse.issparse(scores) else scores
