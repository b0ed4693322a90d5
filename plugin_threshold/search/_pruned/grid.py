"""Finding the bin of each score by arithmetic, which is many times faster than a binary search."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._types import Array

# A bin's number and a label must fit in 16 bits together, however the width is rounded.
MAX_GRID = 1 << 14
# Each window costs two comparisons for every score.
_MAX_WINDOWS = 3
_FEW_SCORES = 1024
_FEW_RANGES = 8


class Grid(NamedTuple):
    """Bins centred on the multiples of `width` from ``first * width`` up. The outer two take all that lies beyond.

    The width is a power of two, so the bounds of every bin are known exactly.
    """

    first: int
    width: float
    size: int
    dtype: np.dtype[Any]

    @classmethod
    def over(cls, low: float, high: float, size: int, dtype: np.dtype[Any]) -> "Grid":
        """Make about `size` bins from `low` to `high`, for scores of a given type."""
        dtype = np.promote_types(dtype, np.float32)
        info = np.finfo(dtype)
        eps = float(info.eps)
        limit = float(info.max) * float(info.eps) / 16
        low = min(max(float(low), -limit), limit)
        high = min(max(float(high), -limit), limit)
        finest = 8 * max(eps * max(-low, high), float(info.tiny))
        width = 2.0 ** round(math.log2(max((high - low) / min(size, MAX_GRID), finest)))
        first = math.floor(low / width)
        return cls(first, width, math.ceil(high / width) - first + 1, dtype)

    def bin_of(self, scores: Array, lowest: float = -math.inf, highest: float = math.inf) -> Array:
        """Return the bin of each score, as uint16. Knowing the scores' extremes may save a step."""
        start = self.first * self.width
        end = (self.first + self.size - 1) * self.width
        scores = scores.astype(self.dtype, copy=False)
        if lowest < start or highest > end:
            scores = scores.clip(start, end)
        # From this offset up floats are `width` apart, so the sum's rounding leaves the bin in its last bits.
        shifted = scores + (self.width * 2.0 ** np.finfo(self.dtype).nmant - start)
        return shifted.view(f"u{shifted.itemsize}").astype(np.uint16)

    def bounds(self) -> tuple[Array, Array]:
        """Return the lowest and the highest score that each bin can hold."""
        edges = ((np.arange(self.size + 1) + (self.first - 0.5)) * self.width).astype(self.dtype)
        low = edges[:-1].astype(np.float64)
        high = edges[1:].astype(np.float64)
        # Halves round to even, so the odd bins hold neither of their edges.
        low[1::2] = np.nextafter(edges[1:-1:2], np.inf)
        high[1::2] = np.nextafter(edges[2::2], -np.inf)
        return low, high


class Ranges:
    """Disjoint ranges of scores in ascending order, each with both of its ends.

    `gaps` says how many scores lie between each range and the next.
    """

    def __init__(self, low: Array, high: Array, gaps: Array) -> None:
        self.low = low
        self.high = high
        breaks = gaps.nonzero()[0]
        self.windows_are_exact = len(breaks) < _MAX_WINDOWS
        if not self.windows_are_exact:
            breaks = np.sort(breaks[np.argsort(gaps[breaks])[1 - _MAX_WINDOWS :]])
        starts = [low[0], *low[breaks + 1]]
        ends = [*high[breaks], high[-1]]
        self.windows = [(float(start), float(end)) for start, end in zip(starts, ends, strict=True)]

    def near(self, scores: Array) -> Array:
        """Return the positions of the scores in a few windows that cover all the ranges."""
        scores = widened(scores)
        inside, *others = ((scores >= start) & (scores <= end) for start, end in self.windows)
        for other in others:
            inside |= other
        return inside.nonzero()[0]

    def locate(self, scores: Array) -> tuple[Array | slice, Array]:
        """Say which of the near scores lie in a range, and in which."""
        ranges = self._last_to_start(widened(scores))
        inside = scores <= self.high.take(ranges)
        if inside.all():
            return slice(None), ranges
        positions = inside.nonzero()[0]
        return positions, ranges.take(positions)

    def _last_to_start(self, scores: Array) -> Array:
        """Give the index of the last range that starts at or below each score."""
        later = self.low[1:]
        if len(later) > _FEW_RANGES or len(scores) < _FEW_SCORES:
            return later.searchsorted(scores, "right")
        # A few comparisons of all scores are faster than a binary search for each.
        n_passed = np.zeros(len(scores), dtype=np.uint8)
        for start in later.tolist():
            n_passed += scores >= start
        return n_passed.astype(np.intp)


def widened(scores: Array) -> Array:
    """Widen the scores to float32 at least, so that a comparison does not round the bins' bounds to float16."""
    return scores if scores.itemsize >= 4 else scores.astype(np.float32)
