"""Passes over the scores. Each summarises any part of the cells, and the summaries merge.

So the same passes serve an array in memory, a memory-mapped file and the partitions of a cluster.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._counts.cells import Cells
from ..._counts.cuts import ordinals
from ..._types import Array
from .bins import Adder, Bins
from .grid import Grid, Ranges

# A chunk and its temporaries stay in the processor's cache. Calls this short gain nothing from threads.
CHUNK = 1 << 16


class Pass(Protocol):
    """One look at all the cells."""

    def summarise(self, cells: Cells) -> Any:
        """Return the summary of some cells."""

    def merge(self, first: Any, second: Any) -> Any:
        """Return the summary of two parts together. Neither is changed."""

    def finish(self, summary: Any) -> Any:
        """Return the result, given the summary of all cells."""


class _Counted(NamedTuple):
    """The `Bins.sums` of some cells, their extreme scores, and which bins have another score than the expected one."""

    sums: Array
    lowest: float
    highest: float
    has_others: Array


class Count:
    """Count all cells into the bins of a grid.

    Where scores are rounded, `recurring` ones are each likely to have a bin to themselves. Checking
    that on the way spares the pass that would find it out.
    """

    def __init__(self, grid: Grid, recurring: Array | None = None) -> None:
        self.grid = grid
        self.expected = None
        if recurring is not None:
            self.expected = np.full(grid.size, np.nan, dtype=recurring.dtype)
            self.expected[grid.bin_of(recurring)] = recurring

    def summarise(self, cells: Cells) -> _Counted:
        adder = Adder(self.grid.size, len(cells.gains))
        lowest = np.inf
        highest = -np.inf
        has_others = np.zeros(self.grid.size, dtype=bool)
        for chunk in cells.pieces(CHUNK):
            low = float(chunk.scores.min())
            high = float(chunk.scores.max())
            lowest = min(lowest, low)
            highest = max(highest, high)
            index = self.grid.bin_of(chunk.scores, low, high)
            if self.expected is not None:
                has_others[index.compress(chunk.scores != self.expected.take(index))] = True
            # Counting weighted cells as well would cost half as much again.
            adder.add(index, chunk, count_cells=False)
        return _Counted(adder.sums(len(cells.scores)), lowest, highest, has_others)

    def merge(self, first: _Counted, second: _Counted) -> _Counted:
        return _Counted(
            sums=first.sums + second.sums,
            lowest=min(first.lowest, second.lowest),
            highest=max(first.highest, second.highest),
            has_others=first.has_others | second.has_others,
        )

    def finish(self, summary: _Counted) -> Bins:
        sums, lowest, highest, has_others = summary
        low, high = self.grid.bounds()
        low[0] = lowest
        high[-1] = highest
        if self.expected is not None:
            low = np.where(has_others, low, self.expected)
            high = np.where(has_others, high, self.expected)
        return Bins.of(np.maximum(low, lowest), np.minimum(high, highest), sums)


class Split:
    """Divide some bins into about `parts` each, and find the lowest and highest score of every part.

    A part spans a fixed number of floats, so scores come apart in a few passes however they pile up.
    """

    def __init__(self, ranges: Ranges, parts: Array) -> None:
        self.ranges = ranges
        self.base = ordinals(ranges.low)
        # A part spans a power of two of floats, so a shift finds a score's part.
        n_floats = ordinals(ranges.high) - self.base
        floats_per_part = np.maximum(n_floats / np.maximum(parts, 4), 1)
        self.shift = np.ceil(np.log2(floats_per_part)).astype(np.uint64)
        n_parts = (n_floats >> self.shift).astype(np.intp) + 1
        self.first = n_parts.cumsum() - n_parts
        self.size = int(n_parts.sum())

    def summarise(self, cells: Cells) -> tuple[Array, Array, Array]:
        adder = Adder(self.size, len(cells.gains))
        n_cells = 0
        low = np.full(self.size, np.inf)
        high = np.full(self.size, -np.inf)
        for near in _near(self.ranges, cells):
            inside, ranges = self.ranges.locate(near.scores)
            chunk = near.at(inside)
            scores = chunk.scores.astype(np.float64, copy=False)
            part = ordinals(scores)
            part -= self.base.take(ranges)
            part >>= self.shift.take(ranges)
            index = self.first.take(ranges) + part.view(np.int64)
            # `ufunc.at` is slow, and after the first chunks few scores set a record.
            if n_cells:
                fresh = ((scores < low.take(index)) | (scores > high.take(index))).nonzero()[0]
            else:
                fresh = slice(None)
            np.minimum.at(low, index[fresh], scores[fresh])
            np.maximum.at(high, index[fresh], scores[fresh])
            adder.add(index, chunk, count_cells=True)
            n_cells += len(index)
        return adder.sums(n_cells), low, high

    def merge(self, first: Any, second: Any) -> tuple[Array, Array, Array]:
        sums, low, high = first
        other_sums, other_low, other_high = second
        return sums + other_sums, np.minimum(low, other_low), np.maximum(high, other_high)

    def finish(self, summary: tuple[Array, Array, Array]) -> Bins:
        sums, low, high = summary
        return Bins.of(low, high, sums)


class Gather:
    """Fetch the cells of some bins. It gives up, with None, at more than `limit` cells."""

    def __init__(self, ranges: Ranges, limit: int) -> None:
        self.ranges = ranges
        self.limit = limit

    def summarise(self, cells: Cells) -> list[Cells] | None:
        found: list[Cells] | None = []
        for near in _near(self.ranges, cells):
            if self.ranges.windows_are_exact:
                inside = near
            else:
                inside = near.at(self.ranges.locate(near.scores)[0])
            found = self.merge(found, [inside])
            if found is None:
                break
        return found

    def merge(self, first: list[Cells] | None, second: list[Cells] | None) -> list[Cells] | None:
        if first is None or second is None:
            return None
        pieces = first + second
        n_cells = sum(len(piece.scores) for piece in pieces)
        return pieces if n_cells <= self.limit else None

    def finish(self, summary: list[Cells] | None) -> Cells | None:
        return None if summary is None else Cells.join(summary)


def run_in_memory(one_pass: Pass, cells: Cells) -> Any:
    """Make a pass over arrays."""
    return one_pass.finish(one_pass.summarise(cells))


def _near(ranges: Ranges, cells: Cells) -> Iterator[Cells]:
    """Yield the cells near some ranges, in batches large enough to be worth a call and small enough to cache."""
    batch = []
    size = 0
    for chunk in cells.pieces(CHUNK):
        positions = ranges.near(chunk.scores)
        if len(positions):
            batch.append(chunk if len(positions) == len(chunk.scores) else chunk.at(positions))
            size += len(positions)
        if size >= CHUNK // 2:
            yield Cells.join(batch)
            batch = []
            size = 0
    if batch:
        yield Cells.join(batch)
