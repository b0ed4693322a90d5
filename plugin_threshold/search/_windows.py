"""The best threshold for each segment, where a metric may differ only so much between the segments.

Slide a window of the allowed width over the metric's values. In each position, every segment takes its best threshold
inside the window, and the best position wins. Branch and bound rules out most positions, a range at a time. With
several such metrics there is a window for each.
"""

from collections.abc import Sequence

import numpy as np

from .._types import Array
from ..metrics._constraints import Constraint
from ..metrics._ties import TIE
from ._ratio import most_gain
from ._sweep import Sweep

# Lets a gap of exactly the bound count, however the subtraction rounds.
_ROUNDING = 5e-13


class Windows:
    """The windows of some `gap` and `ratio` constraints, given each one's values at every cut.

    Several windows need values that only rise or only fall with the threshold, so other constraints are left out. If
    none is of that kind, the first gets the one window.

    A window's position is the rank of the lowest value inside it.
    """

    def __init__(
        self, sweep: Sweep, allowed: Array, constraints: Sequence[Constraint], values: Sequence[Array]
    ) -> None:
        self.sweep = sweep
        self.allowed = allowed
        self.n_segments = sweep.tally.n_parts
        self.cuts = np.flatnonzero(allowed)
        segment = sweep.tally.at_cuts(np.arange(self.n_segments))[self.cuts]

        # Put each window's values in ascending order within the segments.
        windows = []
        for constraint, at_cuts in zip(constraints, values, strict=True):
            ascending = _ascending(at_cuts[self.cuts], segment)
            if ascending is not None:
                windows.append((constraint, ascending))
        if not windows:
            self.cuts = self.cuts[np.lexsort((values[0][self.cuts], segment))]
            windows.append((constraints[0], values[0][self.cuts]))

        # Cuts that have the same values are inside the same windows, so they count as one run.
        is_new = segment[1:] != segment[:-1]
        for _, ascending in windows:
            is_new |= ascending[1:] != ascending[:-1]
        self.runs = np.flatnonzero(np.append(True, is_new))
        self.most_runs = int(np.bincount(segment[self.runs]).max())

        # For each window: a key that sorts the runs by segment and rank, and where each position ends.
        self.keys = []
        self.ends = []
        for constraint, ascending in windows:
            levels, ranks = np.unique(ascending[self.runs], return_inverse=True)
            self.keys.append(segment[self.runs] * len(levels) + ranks)
            self.ends.append(_ends_of_windows(constraint, levels))

    def best(self, gain: Array) -> Array:
        """Find the rule with the most gain inside the windows. If there is none, it is the best rule without them."""
        position = self._best_position(gain)
        if position is None:
            return most_gain(self.sweep, self.allowed, gain)
        first_runs, stop_runs = self._inside(position, position)
        run_edges = np.append(self.runs, len(self.cuts))
        is_inside = np.zeros(len(gain), dtype=bool)
        for first, stop in zip(first_runs[:, 0], stop_runs[:, 0], strict=True):
            is_inside[self.cuts[run_edges[first] : run_edges[stop]]] = True
        return most_gain(self.sweep, is_inside, gain)

    def _best_position(self, gain: Array) -> Array | None:
        """Branch and bound over boxes of positions, from `low` to `high`. Both have shape (n_windows, n_boxes)."""
        gain_of_runs = np.maximum.reduceat(gain[self.cuts], self.runs)
        maxima = _RangeMaxima(gain_of_runs, self.most_runs)
        tolerance = TIE * self.n_segments * np.abs(gain_of_runs).max()

        def most_in(low: Array, high: Array) -> Array:
            return maxima.of(*self._inside(low, high)).sum(axis=0)

        low = np.zeros((len(self.keys), 1), np.intp)
        high = np.array([[len(ends) - 1] for ends in self.ends])
        best = None
        best_gain = -np.inf
        while low.size:
            # Try the middle of each box.
            middle = (low + high) // 2
            reached = most_in(middle, middle)
            if reached.max() > best_gain + tolerance:
                best_gain = reached.max()
                best = middle[:, [reached.argmax()]]

            # Keep the boxes that may hold more.
            may_win = (most_in(low, high) > best_gain + tolerance) & (low < high).any(axis=0)
            low = low[:, may_win]
            high = high[:, may_win]
            middle = middle[:, may_win]

            # Halve each along its widest side.
            is_widest = np.arange(len(low))[:, None] == (high - low).argmax(axis=0)
            low = np.hstack([low, np.where(is_widest, middle + 1, low)])
            high = np.hstack([np.where(is_widest, middle, high), high])
        return best

    def _inside(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Find the range of runs that some position from `low` to `high` lets in, in shape (n_segments, n_boxes)."""
        firsts = []
        stops = []
        for keys, ends, first, last in zip(self.keys, self.ends, low, high, strict=True):
            segment_offsets = np.arange(self.n_segments)[:, None] * len(ends)
            firsts.append(keys.searchsorted(segment_offsets + first))
            stops.append(keys.searchsorted(segment_offsets + ends[last]))
        return np.max(firsts, axis=0), np.min(stops, axis=0)


class _RangeMaxima:
    """A sparse table. Level k has the largest of the 2 ** k values from each index on, and two such cover any range."""

    def __init__(self, values: Array, longest: int) -> None:
        self.levels = np.empty((longest.bit_length(), len(values)))
        self.levels[0] = values
        for level in range(1, len(self.levels)):
            half = 2 ** (level - 1)
            below = self.levels[level - 1]
            np.maximum(below[:-half], below[half:], out=self.levels[level, :-half])
            self.levels[level, -half:] = -np.inf

    def of(self, first: Array, stop: Array) -> Array:
        """Find the largest value in each of some ranges, or minus infinity in an empty one."""
        _, n_bits = np.frexp(np.maximum(stop - first, 1))
        level = n_bits - 1
        start_of_level = level * np.intp(self.levels.shape[1])
        flat = self.levels.ravel()
        from_first = flat.take(start_of_level + first, mode="clip")
        up_to_stop = flat.take(start_of_level + stop - (1 << level), mode="clip")
        return np.where(first < stop, np.maximum(from_first, up_to_stop), -np.inf)


def _ascending(values: Array, segment: Array) -> Array | None:
    """Give the values or their negatives, if those never fall within a segment."""
    steps = np.diff(values)[segment[1:] == segment[:-1]]
    if (steps >= 0).all():
        return values
    if (steps <= 0).all():
        return -values
    return None


def _ends_of_windows(constraint: Constraint, levels: Array) -> Array:
    """Find the index after the last level of a window, for one that starts at each of the ascending levels."""
    slack = (abs(constraint.bound) or 1e-3) * _ROUNDING
    if constraint.strict:
        # A strict bound must be passed by more than `Constraint.holds` takes for rounding.
        slack *= -3
    if constraint.across == "gap":
        return levels.searchsorted(levels + (constraint.bound + slack), "right")
    ratio = max(constraint.bound - slack, 1e-200)
    # Negated values are below zero, and there the ratio works the other way.
    highest = np.where(levels > 0, levels / ratio, levels * ratio)
    return levels.searchsorted(highest, "right")
