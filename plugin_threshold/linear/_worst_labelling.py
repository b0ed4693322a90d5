"""The labelling that SVMperf's objective finds worst.

The metric sees only how many errors a labelling has of each kind. So the worst one flips the a lowest-scoring positives
and the b highest-scoring negatives, and the search is for the pair (a, b) that maximises Δ(a, b) + u(a) + v(b). Here u
and v add up what the flipped rows' scores contribute.
"""

import math

import numpy as np

from .._counts.confusion import Confusion
from .._counts.cuts import sum_below
from .._types import Array, Numbers
from ..metrics._objective import Objective

_TILE = 32
_TILES_AT_ONCE = 256
_MOST_PAIRS = 2e9


class WorstLabelling:
    """Called with the rows' scores, it returns which rows the worst labelling flips, and its Δ."""

    def __init__(self, objective: Objective, truth: Array) -> None:
        self._truth = truth
        self._utility = objective.utility_of
        self._n_positives = int(truth.sum())
        self._n_negatives = int((~truth).sum())
        self._perfect = float(self._utility_at(0, 0))
        self._all_wrong = float(self._utility_at(self._n_positives, self._n_negatives))
        is_unbounded = objective.metric.of_counts(self._counts(0, 0)).undefined
        if is_unbounded or not 0 < self._perfect - self._all_wrong < np.inf:
            raise ValueError(
                f"StructuralSVM cannot train for {objective.metric.name}, because it needs a finite value for "
                "all-right predictions, and a worse one for all-wrong ones. Use ThresholdedClassifier."
            )
        self._tile_maxima = None
        if not self._is_monotone():
            if self._n_positives * self._n_negatives > _MOST_PAIRS:
                raise ValueError(
                    f"An extra error can help {objective.metric.name}, so StructuralSVM must try every pair of error "
                    "counts, and these rows give too many. Use MetricSGDClassifier, or train on a sample."
                )
            self._tile_maxima = self._maxima_of_tiles()

    def __call__(self, scores: Array) -> tuple[Array, float]:
        """Mark the rows that the worst labelling flips, and give the metric's shortfall with those errors."""
        # It flips the a positives and the b negatives of lowest margin, which gains u[a] + v[b].
        margins = np.where(self._truth, scores, -scores)
        positives = np.flatnonzero(self._truth)
        negatives = np.flatnonzero(~self._truth)
        positives = positives[np.argsort(margins[positives])]
        negatives = negatives[np.argsort(margins[negatives])]
        u = -sum_below(margins[positives])
        v = -sum_below(margins[negatives])

        if self._tile_maxima is None:
            a, b = self._by_boxes(u, v)
        else:
            a, b = self._by_tiles(u, v, self._tile_maxima)
        flipped = np.zeros(len(scores), dtype=bool)
        flipped[positives[:a]] = True
        flipped[negatives[:b]] = True
        return flipped, float(self.shortfall(a, b))

    def shortfall(self, a: Numbers, b: Numbers) -> Array:
        """Return Δ with a false negatives and b false positives. An undefined value counts as that of all wrong."""
        utility = self._utility_at(a, b)
        utility = np.where(utility == -np.inf, self._all_wrong, utility)
        return (self._perfect - utility) / (self._perfect - self._all_wrong)

    def _counts(self, a: Numbers, b: Numbers) -> Confusion:
        fn, fp = np.broadcast_arrays(np.asarray(a, np.float64), np.asarray(b, np.float64))
        return Confusion(self._n_positives - fn, fp, fn, self._n_negatives - fp)

    def _utility_at(self, a: Numbers, b: Numbers) -> Array:
        return self._utility(self._counts(a, b))

    def _by_boxes(self, u: Array, v: Array) -> tuple[int, int]:
        """Search by branch and bound, for a Δ that never falls as errors are added.

        Up to their peaks u and v rise too, so the search starts there. Beyond them they fall. So in a box, Δ is
        largest at the high corner, and u and v at the low one.
        """
        low_a, high_a, low_b, high_b = np.array([[u.argmax()], [len(u) - 1], [v.argmax()], [len(v) - 1]])
        best = -np.inf
        pair = (0, 0)
        while len(low_a):
            shortfall = self.shortfall(high_a, high_b)
            values = shortfall + u[high_a] + v[high_b]
            if values.max() > best:
                best = values.max()
                pair = (high_a[values.argmax()], high_b[values.argmax()])
            may_win = shortfall + u[low_a] + v[low_b] > best
            low_a = low_a[may_win]
            high_a = high_a[may_win]
            low_b = low_b[may_win]
            high_b = high_b[may_win]
            low_a, high_a, low_b, high_b = _halve(low_a, high_a, low_b, high_b)
            low_b, high_b, low_a, high_a = _halve(low_b, high_b, low_a, high_a)
        return pair

    def _by_tiles(self, u: Array, v: Array, max_shortfall: Array) -> tuple[int, int]:
        """Search for any Δ, by trying tiles of the grid in the order of their bounds until none can do better.

        `max_shortfall` has the largest Δ in each tile, in shape (tiles of u, tiles of v).
        """
        tiles_a = _tiles(len(u))
        tiles_b = _tiles(len(v))
        bounds = (max_shortfall + u[tiles_a].max(axis=1)[:, None] + v[tiles_b].max(axis=1)).ravel()
        best = -np.inf
        pair = (0, 0)
        while (bounds > best).any():
            remaining = np.flatnonzero(bounds > best)
            tried = remaining[np.argsort(-bounds[remaining])[:_TILES_AT_ONCE]]
            tile_a, tile_b = np.divmod(tried, len(tiles_b))
            a, b = np.broadcast_arrays(tiles_a[tile_a, :, None], tiles_b[tile_b, None, :])
            values = self.shortfall(a, b) + u[a] + v[b]
            if values.max() > best:
                best = values.max()
                pair = (a.flat[values.argmax()], b.flat[values.argmax()])
            bounds[tried] = -np.inf
        return pair

    def _maxima_of_tiles(self) -> Array:
        """Return the largest Δ in each tile.

        It does not depend on the scores, so the whole grid is evaluated only once.
        """
        tiles_a = _tiles(self._n_positives + 1)
        tiles_b = _tiles(self._n_negatives + 1)
        return np.array([self.shortfall(tile[:, None, None], tiles_b).max(axis=(0, 2)) for tile in tiles_a])

    def _is_monotone(self) -> bool:
        """Say whether an extra error never helps, on a grid that is finest near its edges.

        On few rows it is complete.
        """
        half = np.r_[np.linspace(0, 0.5, 65), np.geomspace(1e-7, 0.5, 65)]
        a = np.unique(np.round(np.r_[half, 1 - half] * self._n_positives))
        b = np.unique(np.round(np.r_[half, 1 - half] * self._n_negatives))
        grid = self.shortfall(a[:, None], b)
        least_step = min(np.diff(grid, axis=0).min(), np.diff(grid, axis=1).min())
        return bool(least_step >= -1e-12)


def _halve(low: Array, high: Array, *others: Array) -> list[Array]:
    """Split each box along one side, where that is longer than one point."""
    middle = (low + high) // 2
    is_long = low < high
    halves = np.append(low, middle[is_long] + 1), np.append(middle, high[is_long])
    return [*halves, *(np.append(ends, ends[is_long]) for ends in others)]


def _tiles(size: int) -> Array:
    """Return the numbers below `size`, in rows of equal length. The last row repeats its end."""
    n_tiles = math.ceil(size / _TILE)
    numbers = np.arange(n_tiles * _TILE).reshape(n_tiles, _TILE)
    return np.minimum(numbers, size - 1)
