"""The cells of a label matrix, grouped by row or by label."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from .._types import Array, Matrix
from .cells import Cells
from .confusion import Confusion, count_decisions, remainder, total
from .cuts import ordinals
from .outcomes import without_unknown
from .sparse import best_in_row, select_stored, stored_scores, truth_at_stored

_BLOCK_CELLS = 1 << 15
# The columns of longer rows would take too many bits of their scores.
_MAX_PACKED = 1 << 20


@dataclass(frozen=True, eq=False)
class MatrixCells:
    """Runs of cells, each with a confusion matrix of its own.

    Group g holds the cells from ``starts[g]`` to ``starts[g + 1]``, and ``fixed[g]`` counts its
    decisions that no threshold moves. `rows` is the row of each cell, where the cells of a label
    skip some.
    """

    scores: Array
    truth: Array
    weight: Array | None
    starts: Array
    fixed: Confusion
    rows: Array | None = None

    @classmethod
    def of(cls, cells: Cells) -> "MatrixCells":
        """Some cells as the only group."""
        return cls(
            cells.scores, cells.truth, cells.weight, np.array([0, len(cells.scores)]), cells.fixed._map(np.atleast_1d)
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def cells(self, group: int) -> Cells:
        """One group on its own."""
        run = self._run(group)
        weight = None if self.weight is None else self.weight[run]
        return Cells(self.scores[run], self.truth[run], weight, self.fixed[group])

    def rows_of(self, group: int) -> Array | slice:
        """The rows that a label's cells belong to."""
        return slice(None) if self.rows is None else self.rows[self._run(group)]

    def pooled(self) -> Cells:
        """All groups as one."""
        return Cells(self.scores, self.truth, self.weight, total(self.fixed))

    def between(self, first: int, stop: int) -> "MatrixCells":
        """Some neighbouring groups on their own, without their rows."""
        starts = self.starts[first : stop + 1]
        run = slice(starts[0], starts[-1])
        weight = None if self.weight is None else self.weight[run]
        return MatrixCells(self.scores[run], self.truth[run], weight, starts - starts[0], self.fixed[first:stop])

    def by_size(self) -> Iterator[tuple[int, Array]]:
        """Each size that groups have, and the groups that have it."""
        sizes = np.diff(self.starts)
        for size in np.unique(sizes).tolist():
            yield size, np.flatnonzero(sizes == size)

    def ranked(self, alike: Array, size: int) -> Iterator[tuple[Array, Array]]:
        """Groups of one size m, in blocks of g: their indices (g,), and their cells' by descending score (g, m)."""
        step = max(1, _BLOCK_CELLS // (size + 1))
        for first in range(0, len(alike), step):
            groups = alike[first : first + step]
            starts = self.starts[groups, None]
            if starts[-1, 0] - starts[0, 0] == (len(groups) - 1) * size:
                scores = self.scores[starts[0, 0] : starts[-1, 0] + size].reshape(len(groups), size)
            else:
                scores = self.scores.take(starts + np.arange(size))
            yield groups, _descending_order(scores) + starts

    def sweep(self, groups: Array, cells: Array) -> Confusion:
        """The counts of a block of `ranked`, once the first 0, 1, ..., m of its cells are flagged (g, m + 1)."""
        truth = self.truth[cells]
        weight = 1.0 if self.weight is None else self.weight[cells]
        tp, fp = _running(truth * weight), _running(~truth * weight)
        return Confusion(tp, fp, tp[:, -1:] - tp, fp[:, -1:] - fp) + self.fixed[groups, None]

    def count_positives(self) -> Array:
        """How many cells of each group are positive."""
        size = self.starts[1]
        if (np.diff(self.starts) == size).all():
            return self.truth.reshape(len(self), size).sum(axis=1, dtype=np.min_scalar_type(size)).astype(np.intp)
        return np.diff(np.flatnonzero(self.truth).searchsorted(self.starts))

    def _run(self, group: int) -> slice:
        return slice(self.starts[group], self.starts[group + 1])


def blocks_of_runs(starts: Array) -> list[tuple[int, int]]:
    """The first and the end of neighbouring runs that fit the cache together. No block is without cells."""
    firsts = np.unique(starts.searchsorted(np.arange(0, starts[-1], _BLOCK_CELLS), "right") - 1)
    return [*pairwise([0, *firsts[1:].tolist(), len(starts) - 1])]


def matrix_cells(
    truth: Matrix,
    scores: Matrix,
    weight: Array | None,
    min_labels: int,
    *,
    by_label: bool,
    max_labels: int | None = None,
    unknown: Matrix | None = None,
) -> MatrixCells:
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
        return MatrixCells(by_column.data, hits, cell_weight, by_column.indptr, fixed, by_column.indices)
    if weight is None:
        return MatrixCells(scores.data, hits, None, scores.indptr, fixed)
    fixed = Confusion(*(count * weight for count in fixed))
    return MatrixCells(scores.data, hits, np.repeat(weight, np.diff(scores.indptr)), scores.indptr, fixed)


def _group_dense(truth: Array, scores: Array, weight: Array | None, by_label: bool) -> MatrixCells:
    n_rows, n_labels = scores.shape
    if weight is not None:
        weight = np.tile(weight, n_labels) if by_label else np.repeat(weight, n_labels)
    if by_label:
        truth, scores = _transposed(truth), _transposed(scores)
    n_groups, size = (n_labels, n_rows) if by_label else (n_rows, n_labels)
    nothing = Confusion(*np.zeros((4, n_groups)))
    return MatrixCells(scores.ravel(), truth.ravel(), weight, np.arange(n_groups + 1) * size, nothing)


def _transposed(matrix: Array) -> Array:
    """The transpose in row order. Copying it by blocks of rows that fit the cache is several times faster."""
    if matrix.flags.f_contiguous:
        return matrix.T
    result, step = np.empty(matrix.shape[::-1], matrix.dtype), max(64, _BLOCK_CELLS // matrix.shape[1])
    for start in range(0, len(matrix), step):
        result[:, start : start + step] = matrix[start : start + step].T
    return result


def _descending_order(scores: Array) -> Array:
    """The columns of each row by descending score, with ties in any order.

    Sorting values is much faster than `argsort`, so the column rides in the last bits of each score.
    """
    n_rows, size = scores.shape
    mask = np.uint64((1 << size.bit_length()) - 1)
    if size > _MAX_PACKED:
        return np.argsort(scores, axis=1)[:, ::-1]
    scores = np.ascontiguousarray(scores)
    # The bits of positive doubles are in order as they are.
    keys = (scores.view(np.uint64) if scores.itemsize == 8 and scores.min(initial=1) > 0 else ordinals(scores)) | mask
    # This turns the order round, and leaves the column in the bits that were just set.
    keys ^= ~np.arange(size, dtype=np.uint64)
    keys.sort(axis=1)
    flat = keys.ravel()
    # Scores that differ only in those bits may have come out in the wrong order.
    in_doubt = scores.itemsize == 8 and ((flat[1:] ^ flat[:-1]) <= mask).any()
    keys &= mask
    order = keys.view(np.int64)
    if in_doubt:
        ranked = scores.take(order + size * np.arange(n_rows)[:, None])
        rows = (ranked[:, 1:] > ranked[:, :-1]).any(axis=1)
        order[rows] = np.argsort(scores[rows], axis=1)[:, ::-1]
    return order


def _running(amounts: Array) -> Array:
    sums = np.zeros((amounts.shape[0], amounts.shape[1] + 1))
    np.cumsum(amounts, axis=1, out=sums[:, 1:])
    return sums
