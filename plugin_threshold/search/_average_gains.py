"""What flagging each cell adds to an average over rows or labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion
from .._counts.cuts import ordinals
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._objective import Objective
from ._problem import Problem

_MAX_TABLE = 1 << 20
_BLOCK_CELLS = 1 << 15
# The columns of longer rows would take too many bits of their scores.
_MAX_PACKED = 1 << 20
# In parts this long, counting the cells in bins takes less time than finding what each of them gains.
_LONG_PART = 8192


class _Block(NamedTuple):
    """Some `parts` (g,) of one size m, and their `cells` by descending score (g, m).

    For each term of the average, `starts` has its value with no cell flagged (g,). `changes` has what each cell adds
    (g, m), or None if that is nothing.
    """

    parts: Array
    cells: Array
    starts: list[Array]
    changes: list[Array | None]


@dataclass(frozen=True, eq=False)
class DeferredGains(Sequence[Array | None]):
    """The gains of long parts, which are found when they are first read. The pruned search needs only a few of them.

    The cells of the `parts` have no weights. `weight` scales the terms of parts that are rows.
    """

    parts: Cells
    metrics: tuple[AveragedMetric, ...]
    weight: Array | None

    def __len__(self) -> int:
        return len(self.initial_sums)

    def __getitem__(self, term: Any) -> Any:
        return self._gains[term]

    @cached_property
    def initial_sums(self) -> Array:
        """The sum of each term with no cell flagged."""
        n_positives = self.parts.count_positives()
        counts = Confusion(fn=n_positives, tn=self.parts.sizes - n_positives) + self.parts.fixed
        weight = 1.0 if self.weight is None else self.weight
        return np.array([term.sum() for metric in self.metrics for term in metric.combine.terms(counts, weight)])

    @cached_property
    def _gains(self) -> tuple[Array | None, ...]:
        _, gains = gains_of_averages(self.parts, self.metrics, self.weight)
        return gains


def pose_average(
    cells: Cells, parts: Cells, objective: Objective, also: Sequence[AveragedMetric], weight: Array | None
) -> Problem:
    """Pose the choice of one threshold for an average over `parts`, which are the same `cells` in the same order.

    `also` are further metrics to prepare it for. `weight` scales the terms of parts that are rows. Those parts have no
    weights of their own, and any weight of one of the `cells` is that of its row.
    """
    summed = (*objective.metrics, *also)
    gains: Sequence[Array | None]
    if parts.weight is None and len(parts.scores) >= _LONG_PART * parts.n_parts:
        gains = DeferredGains(parts, summed, weight)
        initial_sums = gains.initial_sums
    else:
        initial_sums, gains = gains_of_averages(parts, summed, weight)
    return Problem(replace(cells, gains=gains), objective, summed=summed, initial_sums=initial_sums)


def gains_of_averages(
    parts: Cells, metrics: Sequence[AveragedMetric], weight: Array | None
) -> tuple[Array, tuple[Array | None, ...]]:
    """Give the results of `gains_of_average` for several metrics, end to end."""
    initial_sums: list[float] = []
    gains: list[Array | None] = []
    for metric in metrics:
        own_sums, own_gains = gains_of_average(parts, metric, weight)
        initial_sums.extend(own_sums)
        gains.extend(own_gains)
    return np.array(initial_sums), tuple(gains)


def gains_of_average(
    parts: Cells, metric: AveragedMetric, weight: Array | None
) -> tuple[Array, tuple[Array | None, ...]]:
    """Give the sums of an average's terms with no cell flagged, and what flagging each cell adds to each term.

    The cells of a part are flagged from the highest score down. `weight` scales the terms of parts that are rows.
    """
    n_terms = len(metric.combine.terms(Confusion(1.0)))
    sums = np.zeros(n_terms)
    gains: list[Any] = [None] * n_terms
    for block in _blocks(parts, metric):
        for term, (start, change) in enumerate(zip(block.starts, block.changes, strict=True)):
            # The last term counts the parts whose value is NaN, whatever they weigh.
            if weight is not None and term < n_terms - 1:
                start = start * weight[block.parts]
                change = None if change is None else change * weight[block.parts, None]
            sums[term] += start.sum()
            if change is not None:
                if gains[term] is None:
                    gains[term] = np.zeros(len(parts.scores))
                gains[term][block.cells.ravel()] = change.ravel()
    return sums, tuple(gains)


def _blocks(parts: Cells, metric: AveragedMetric) -> Iterator[_Block]:
    """Go through the parts of each size: by a table of their confusion matrices if that is small, or else directly."""
    n_positives = parts.count_positives()
    for size, alike in _by_size(parts):
        budget = min(size * len(alike) // 4, _MAX_TABLE)
        table_per_kind = (n_positives[alike].max() + 2) * (size + 2)
        if parts.weight is None and table_per_kind <= budget:
            kinds, kind_of = _distinct_columns([n_positives[alike], *parts.fixed[alike]])
            if kinds.shape[1] * table_per_kind <= budget:
                yield from _look_up(parts, metric, alike, size, kinds, kind_of)
                continue
        for members, cells in _ranked(parts, alike, size):
            terms = metric.combine.terms(_counts_in_turn(parts, members, cells))
            starts = [term[:, 0] for term in terms]
            yield _Block(members, cells, starts, [_unless_zero(np.diff(term, axis=1)) for term in terms])


def _look_up(
    parts: Cells, metric: AveragedMetric, alike: Array, size: int, kinds: Array, kind_of: Array
) -> Iterator[_Block]:
    """Yield the blocks of many small parts. They pass through few confusion matrices, so each is evaluated once.

    A column of `kinds` holds a number of positive cells and the four fixed counts.
    """
    # Evaluate the terms by kind, tp and fp.
    n_positives, *fixed = kinds[:, :, None, None]
    tp = np.minimum(np.arange(n_positives.max() + 1)[:, None], n_positives)
    fp = np.minimum(np.arange(size + 1), size - n_positives)
    counts = Confusion(*np.broadcast_arrays(tp, fp, n_positives - tp, size - n_positives - fp))
    terms = metric.combine.terms(counts + Confusion(*fixed))

    # A last axis has the change on arriving there by a negative cell, and by a positive one.
    tables = []
    for term in terms:
        by_negative = np.diff(term, axis=2, prepend=term[:, :, :1])
        by_positive = np.diff(term, axis=1, prepend=term[:, :1])
        tables.append(_unless_zero(np.stack([by_negative, by_positive], axis=-1).ravel()))
    entries_per_kind = 2 * counts.tp[0].size

    n_done = 0
    for members, cells in _ranked(parts, alike, size):
        kind = kind_of[n_done : n_done + len(members)]
        n_done += len(members)
        # In the flat table, a negative cell moves one pair along fp, and a positive one a whole line along tp.
        is_positive = parts.truth.take(cells)
        moves = is_positive.astype(np.int32) * (2 * size) + 2
        moves[:, 0] += kind * entries_per_kind
        places = moves.cumsum(axis=1, dtype=np.int32) + is_positive
        starts = [term[kind, 0, 0] for term in terms]
        yield _Block(members, cells, starts, [None if table is None else table.take(places) for table in tables])


def _unless_zero(changes: Array) -> Array | None:
    return changes if changes.any() else None


def _distinct_columns(rows: list[Array]) -> tuple[Array, Array]:
    """Return the distinct columns of a table, and which of them each column is. `np.unique` by axis is far slower."""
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
    """Give the columns of each row by descending score, with ties in any order.

    Sorting values is much faster than `argsort`, so the column rides in the last bits of each score.
    """
    n_rows, size = scores.shape
    if size > _MAX_PACKED:
        return np.argsort(scores, axis=1)[:, ::-1]
    scores = np.ascontiguousarray(scores)
    are_doubles = scores.itemsize == 8
    column_bits = np.uint64((1 << size.bit_length()) - 1)

    # The bits of positive doubles are in order as they are.
    bits = scores.view(np.uint64) if are_doubles and scores.min(initial=1) > 0 else ordinals(scores)
    keys = bits | column_bits
    # This turns the order round, and leaves the column in the bits that were just set.
    keys ^= ~np.arange(size, dtype=np.uint64)
    keys.sort(axis=1)

    # Doubles that differ only in those bits may have come out in the wrong order.
    flat = keys.ravel()
    in_doubt = are_doubles and ((flat[1:] ^ flat[:-1]) <= column_bits).any()
    keys &= column_bits
    order = keys.view(np.int64)
    if in_doubt:
        ranked = scores.take(order + size * np.arange(n_rows)[:, None])
        is_wrong = (ranked[:, 1:] > ranked[:, :-1]).any(axis=1)
        order[is_wrong] = np.argsort(scores[is_wrong], axis=1)[:, ::-1]
    return order


def _running(amounts: Array) -> Array:
    sums = np.zeros((amounts.shape[0], amounts.shape[1] + 1))
    np.cumsum(amounts, axis=1, out=sums[:, 1:])
    return sums
