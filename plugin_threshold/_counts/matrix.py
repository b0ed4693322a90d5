"""A label matrix: its cells, with a part for each row or each label, and the labels that a threshold gives."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._inputs.sample import Sample
from .._types import Array, Matrix, Numbers
from .cells import Cells
from .confusion import Confusion, count_decisions, remainder
from .cuts import flag
from .outcomes import sum_instances, without_unknown
from .sparse import best_in_row, select_stored, stored_scores, stored_values, truth_at_stored

_BLOCK_CELLS = 1 << 15


class LabelLimits(NamedTuple):
    """The fewest and the most labels that a row gets."""

    fewest: int = 0
    most: int | None = None


NO_LIMITS = LabelLimits()


def give_labels(scores: Matrix, threshold: Numbers, limits: LabelLimits = NO_LIMITS) -> Matrix:
    """Give the labels that reach a shared threshold or their own, within the limits on their number."""
    passed = flag(stored_values(scores), thresholds_at_stored(threshold, scores))
    return limit_labels(scores, passed, limits)


def thresholds_at_stored(threshold: Numbers, scores: Matrix) -> Numbers:
    """Shape a shared threshold, or one for each label, so that it broadcasts against the stored scores."""
    if np.ndim(threshold) and sparse.issparse(scores):
        return threshold[scores.indices]
    return threshold


def limit_labels(scores: Matrix, passed: Array, limits: LabelLimits) -> Matrix:
    """Keep each row's best of the stored scores marked in `passed`, and add its best others until it has the fewest."""
    if not sparse.issparse(scores) and limits == NO_LIMITS:
        return passed
    stored = stored_scores(scores)
    passed = passed.ravel()
    if limits.most is not None:
        passed = best_in_row(stored, limits.most, among=passed)
    if limits.fewest:
        n_given = np.diff(select_stored(stored, passed).indptr)
        passed |= best_in_row(stored, np.maximum(limits.fewest - n_given, 0), among=~passed)
    if sparse.issparse(scores):
        return select_stored(stored, passed)
    return passed.reshape(scores.shape)


def matrix_cells(sample: Sample, limits: LabelLimits = NO_LIMITS, *, by_label: bool) -> Cells:
    """Group the cells that a threshold decides, by label or by instance. A row's weight reaches each of its cells."""
    cells = _cells_of_matrix(sample, limits, by_label)
    if by_label or sample.instances is None:
        return cells
    starts = np.append(cells.starts[sample.instance_starts()], len(cells.scores))
    return replace(cells, fixed=sum_instances(cells.fixed, sample), starts=starts)


def _cells_of_matrix(sample: Sample, limits: LabelLimits, by_label: bool) -> Cells:
    """Group the cells by label or by row."""
    weight = sample.weight
    unknown = sample.unknown
    if not sparse.issparse(sample.scores) and limits == NO_LIMITS and unknown is None:
        return _group_dense(sample.truth, sample.scores, weight, by_label)
    truth = sparse.csr_array(sample.truth)
    scores = stored_scores(sample.scores)

    # A row's best few labels are always given, and those beyond its most never are. A threshold decides the others.
    is_forced = best_in_row(scores, limits.fewest)
    forced = select_stored(scores, is_forced)
    is_free = ~is_forced
    if limits.most is not None:
        is_free &= best_in_row(scores, limits.most)
    if unknown is not None:
        is_free &= ~truth_at_stored(unknown, scores)
        forced = forced > unknown
    if not is_free.all():
        scores = select_stored(scores, is_free, scores.data)
    hits = truth_at_stored(truth, scores)

    # Count the cells that no threshold moves. Whatever is neither forced nor scored stays negative.
    axis = 0 if by_label else 1
    summed_weight = weight if by_label else None
    at_start = count_decisions(truth, forced, summed_weight, axis)
    at_start = without_unknown(at_start, unknown, summed_weight, axis)
    free_positives = _sum_stored(scores, hits, summed_weight, by_label)
    free_negatives = _sum_stored(scores, ~hits, summed_weight, by_label)
    fn = remainder(at_start.fn, free_positives)
    tn = remainder(at_start.tn, free_negatives)
    fixed = Confusion(at_start.tp, at_start.fp, fn, tn)

    if by_label:
        by_column = scores.tocsc()
        hits = sparse.csr_array((hits, scores.indices, scores.indptr), shape=scores.shape).tocsc().data
        cell_weight = None if weight is None else weight[by_column.indices]
        return Cells(by_column.data, hits, cell_weight, fixed, starts=by_column.indptr, rows=by_column.indices)
    if weight is None:
        return Cells(scores.data, hits, None, fixed, starts=scores.indptr)
    fixed = Confusion(*(count * weight for count in fixed))
    return Cells(scores.data, hits, np.repeat(weight, np.diff(scores.indptr)), fixed, starts=scores.indptr)


def _sum_stored(scores: Matrix, marked: Array, weight: Array | None, by_label: bool) -> Array:
    """Add up the marked entries of each label, with any weights of their rows, or count those of each row."""
    marks = sparse.csr_array((marked, scores.indices, scores.indptr), shape=scores.shape)
    n_rows, n_labels = scores.shape
    if not by_label:
        return marks @ np.ones(n_labels)
    return (np.ones(n_rows) if weight is None else weight) @ marks


def _group_dense(truth: Array, scores: Array, weight: Array | None, by_label: bool) -> Cells:
    """Lay the cells of dense matrices (n_rows, n_labels) end to end, with a part for each label or each row."""
    n_labels = scores.shape[1]
    if weight is not None:
        weight = np.tile(weight, n_labels) if by_label else np.repeat(weight, n_labels)
    if by_label:
        truth = _transposed(truth)
        scores = _transposed(scores)
    n_parts, part_size = scores.shape
    nothing = Confusion(*np.zeros((4, n_parts)))
    return Cells(scores.ravel(), truth.ravel(), weight, nothing, starts=np.arange(n_parts + 1) * part_size)


def _transposed(matrix: Array) -> Array:
    """Return the transpose in row order. Copying it by blocks of rows that fit the cache is several times faster."""
    if matrix.flags.f_contiguous:
        return matrix.T
    result = np.empty(matrix.shape[::-1], matrix.dtype)
    step = max(64, _BLOCK_CELLS // matrix.shape[1])
    for start in range(0, len(matrix), step):
        result[:, start : start + step] = matrix[start : start + step].T
    return result
