"""What flagging each cell adds to an average over rows or labels."""

from collections.abc import Iterator

import numpy as np

from .._counts.confusion import Confusion
from .._counts.matrix import MatrixCells
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric

_MAX_TABLE = 1 << 20

# Groups (g,), their cells by descending score (g, m), and for each term its start (g,) and its changes (g, m).
_Block = tuple[Array, Array, list[tuple[Array, Array | None]]]


def gains_of_average(
    groups: MatrixCells, metric: AveragedMetric, weight: Array | None
) -> tuple[Array, tuple[Array | None, ...]]:
    """The terms of an average with no cell flagged, and what flagging each adds, from the highest score down.

    `weight` scales the terms of each group, for groups that are rows.
    """
    n_terms = len(metric.combine.terms(Confusion(1.0)))
    start = np.zeros(n_terms)
    gains: list[Array | None] = [None] * n_terms
    for members, cells, terms in _blocks(groups, metric):
        for index, (first, change) in enumerate(terms):
            # The last term counts the groups whose value is NaN, whatever they weigh.
            scale = None if weight is None or index == n_terms - 1 else weight[members]
            start[index] += first.sum() if scale is None else (first * scale).sum()
            if change is not None:
                gain = gains[index]
                gains[index] = gain = np.zeros(len(groups.scores)) if gain is None else gain
                gain[cells.ravel()] = (change if scale is None else change * scale[:, None]).ravel()
    return start, tuple(gains)


def _blocks(groups: MatrixCells, metric: AveragedMetric) -> Iterator[_Block]:
    n_positives = groups.count_positives()
    for size, alike in groups.by_size():
        budget = min(size * len(alike) // 4, _MAX_TABLE)
        if groups.weight is None and (n_positives[alike].max() + 2) * (size + 2) <= budget:
            kinds, kind_of = _distinct_columns([n_positives[alike], *groups.fixed[alike]])
            if kinds.shape[1] * (kinds[0].max() + 2) * (size + 2) <= budget:
                yield from _look_up(groups, metric, alike, size, kinds, kind_of)
                continue
        for members, cells in groups.ranked(alike, size):
            terms = metric.combine.terms(groups.sweep(members, cells))
            changes = (np.diff(term, axis=1) for term in terms)
            yield members, cells, [(t[:, 0], c if c.any() else None) for t, c in zip(terms, changes, strict=True)]


def _look_up(
    groups: MatrixCells, metric: AveragedMetric, alike: Array, size: int, kinds: Array, kind_of: Array
) -> Iterator[_Block]:
    """Many small groups pass through few confusion matrices, so each of those is evaluated only once.

    A column of `kinds` holds a number of positive cells and the four fixed counts.
    """
    n_positives, *fixed = kinds[:, :, None, None]
    tp = np.minimum(np.arange(n_positives.max() + 1)[:, None], n_positives)
    fp = np.minimum(np.arange(size + 1), size - n_positives)
    counts = Confusion(*np.broadcast_arrays(tp, fp, n_positives - tp, size - n_positives - fp)) + Confusion(*fixed)
    tables: list[tuple[Array, Array | None]] = []
    for term in metric.combine.terms(counts):
        # By kind, tp and fp: the change on arriving there by a negative cell, and by a positive one.
        steps = np.stack([np.diff(term, axis=axis, prepend=term.take([0], axis)) for axis in (2, 1)], axis=-1)
        tables.append((term[:, 0, 0], steps.ravel() if steps.any() else None))
    per_kind, done = 2 * counts.tp[0].size, 0
    for members, cells in groups.ranked(alike, size):
        kind, hit = kind_of[done : done + len(members)], groups.truth.take(cells)
        done += len(members)
        # Each cell moves one step along fp in the table, or a whole line along tp.
        place = hit.astype(np.int32) * (2 * size) + 2
        place[:, 0] += kind * per_kind
        place = place.cumsum(axis=1, dtype=np.int32) + hit
        yield members, cells, [(first[kind], None if table is None else table.take(place)) for first, table in tables]


def _distinct_columns(rows: list[Array]) -> tuple[Array, Array]:
    """The distinct columns of a table, and which of them each column is. `np.unique` by axis is far slower."""
    codes = np.zeros(len(rows[0]), dtype=np.intp)
    for row in rows:
        if row.min() < row.max():
            values = np.unique(row)
            codes = codes * len(values) + values.searchsorted(row)
            codes = np.unique(codes).searchsorted(codes)
    example = np.empty(codes.max() + 1, dtype=np.intp)
    example[codes] = np.arange(len(codes))
    return np.array([row[example] for row in rows], dtype=np.float64), codes
