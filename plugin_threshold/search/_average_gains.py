"""What flagging each cell adds to an average over rows or labels."""

from collections.abc import Iterator

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion
from .._counts.cuts import ordinals
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric

_MAX_TABLE = 1 << 20
_BLOCK_CELLS = 1 << 15
# The columns of longer rows would take too many bits of their scores.
_MAX_PACKED = 1 << 20

# Parts (g,), their cells by descending score (g, m), and for each term its start (g,) and its changes (g, m).
_Block = tuple[Array, Array, list[tuple[Array, Array | None]]]


def gains_of_average(
    parts: Cells, metric: AveragedMetric, weight: Array | None
) -> tuple[Array, tuple[Array | None, ...]]:
    """The terms of an average with no cell flagged, and what flagging each adds, from the highest score down.

    `weight` scales the terms of each part, for parts that are rows.
    """
    n_terms = len(metric.combine.terms(Confusion(1.0)))
    start = np.zeros(n_terms)
    gains: list[Array | None] = [None] * n_terms
    for members, cells, terms in _blocks(parts, metric):
        for index, (first, change) in enumerate(terms):
            # The last term counts the parts whose value is NaN, whatever they weigh.
            scale = None if weight is None or index == n_terms - 1 else weight[members]
            start[index] += first.sum() if scale is None else (first * scale).sum()
            if change is not None:
                gain = gains[index]
                gains[index] = gain = np.zeros(len(parts.scores)) if gain is None else gain
                gain[cells.ravel()] = (change if scale is None else change * scale[:, None]).ravel()
    return start, tuple(gains)


def _blocks(parts: Cells, metric: AveragedMetric) -> Iterator[_Block]:
    n_positives = parts.count_positives()
    for size, alike in _by_size(parts):
        budget = min(size * len(alike) // 4, _MAX_TABLE)
        if parts.weight is None and (n_positives[alike].max() + 2) * (size + 2) <= budget:
            kinds, kind_of = _distinct_columns([n_positives[alike], *parts.fixed[alike]])
            if kinds.shape[1] * (kinds[0].max() + 2) * (size + 2) <= budget:
                yield from _look_up(parts, metric, alike, size, kinds, kind_of)
                continue
        for members, cells in _ranked(parts, alike, size):
            terms = metric.combine.terms(_counts_in_turn(parts, members, cells))
            changes = (np.diff(term, axis=1) for term in terms)
            yield members, cells, [(t[:, 0], c if c.any() else None) for t, c in zip(terms, changes, strict=True)]


def _look_up(
    parts: Cells, metric: AveragedMetric, alike: Array, size: int, kinds: Array, kind_of: Array
) -> Iterator[_Block]:
    """Many small parts pass through few confusion matrices, so each of those is evaluated only once.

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
    for members, cells in _ranked(parts, alike, size):
        kind, hit = kind_of[done : done + len(members)], parts.truth.take(cells)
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


def _by_size(parts: Cells) -> Iterator[tuple[int, Array]]:
    """Yield each size that parts have, with the parts that have it."""
    sizes = parts.sizes
    for size in np.unique(sizes).tolist():
        yield size, np.flatnonzero(sizes == size)


def _ranked(parts: Cells, alike: Array, size: int) -> Iterator[tuple[Array, Array]]:
    """Yield parts of one size m in blocks of g: their indices (g,), and their cells by descending score (g, m)."""
    step = max(1, _BLOCK_CELLS // (size + 1))
    for first in range(0, len(alike), step):
        members = alike[first : first + step]
        starts = parts.starts[members, None]
        are_neighbours = starts[-1, 0] - starts[0, 0] == (len(members) - 1) * size
        if are_neighbours:
            scores = parts.scores[starts[0, 0] : starts[-1, 0] + size].reshape(len(members), size)
        else:
            scores = parts.scores.take(starts + np.arange(size))
        yield members, _descending_order(scores) + starts


def _counts_in_turn(parts: Cells, members: Array, cells: Array) -> Confusion:
    """Count a block of `_ranked`, once the first 0, 1, ..., m cells of each part are flagged (g, m + 1)."""
    truth = parts.truth[cells]
    weight = 1.0 if parts.weight is None else parts.weight[cells]
    tp = _running(truth * weight)
    fp = _running(~truth * weight)
    return Confusion(tp, fp, tp[:, -1:] - tp, fp[:, -1:] - fp) + parts.fixed[members, None]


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
