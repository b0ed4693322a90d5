"""The best threshold for each segment, where a metric may differ only so much between the segments.

Slide a window of the allowed width over the metric's values. In each position, every segment takes its best threshold
inside the window, and the best position wins. Branch and bound rules out most positions, a range at a time. With
several such metrics there is a window for each.
"""

from collections.abc import Sequence

import numpy as np

from .._types import Array
from ..metrics._constraints import Constraint
from ._ratio import most_gain
from ._sweep import Sweep

# Lets a gap of exactly the bound count, however the subtraction rounds.
_ROUNDING = 5e-13


class Windows:
    """The windows of some `gap` and `ratio` constraints, given each one's values at every cut.

    Several windows need values that only rise or only fall with the threshold. `is_complete` is False if any
    constraint had to be left out for that reason.
    """

    def __init__(
        self, sweep: Sweep, allowed: Array, constraints: Sequence[Constraint], values: Sequence[Array]
    ) -> None:
        self.sweep = sweep
        self.allowed = allowed
        self.n_segments = sweep.tally.n_parts
        self.cuts = np.flatnonzero(allowed)
        segment = sweep.tally.at_cuts(np.arange(self.n_segments))[self.cuts]
        columns = [(constraint, each[self.cuts]) for constraint, each in zip(constraints, values, strict=True)]
        ordered = [(c, turned) for c, each in columns if (turned := _ascending(each, segment)) is not None]
        if not ordered:
            order = np.lexsort((columns[0][1], segment))
            self.cuts, ordered = self.cuts[order], [(columns[0][0], columns[0][1][order])]
        self.is_complete = len(ordered) == len(constraints)
        # Cuts that have the same values are inside the same windows, so they count as one run.
        changes = [each[1:] != each[:-1] for each in (segment, *(each for _, each in ordered))]
        self.runs = np.flatnonzero(np.append(True, np.logical_or.reduce(changes)))
        self.longest = int(np.bincount(segment[self.runs]).max())
        self.keys, self.ends = [], []
        for constraint, each in ordered:
            levels, ranks = np.unique(each[self.runs], return_inverse=True)
            self.keys.append(segment[self.runs] * len(levels) + ranks)
            self.ends.append(_ends_of_windows(constraint, levels))

    def best(self, gain: Array) -> Array:
        """The rule with the most gain inside the windows. If there is none, it is the best rule without them."""
        table = _RangeMaxima(np.maximum.reduceat(gain[self.cuts], self.runs), self.longest)
        # Boxes of positions, by window and box.
        low, high = np.zeros((len(self.keys), 1), np.intp), np.array([[len(ends) - 1] for ends in self.ends])
        top, position, tie = -np.inf, None, 1e-12 * self.n_segments * np.abs(table.levels[0]).max()
        while low.size:
            middle = (low + high) // 2
            totals = table.of(*self._inside(middle, middle)).sum(axis=0)
            if totals.max() > top + tie:
                top, position = totals.max(), middle[:, [totals.argmax()]]
            may_win = (table.of(*self._inside(low, high)).sum(axis=0) > top + tie) & (low < high).any(axis=0)
            low, high, middle = low[:, may_win], high[:, may_win], middle[:, may_win]
            is_widest = np.arange(len(low))[:, None] == (high - low).argmax(axis=0)
            low, high = (
                np.hstack([low, np.where(is_widest, middle + 1, low)]),
                np.hstack([np.where(is_widest, middle, high), high]),
            )
        if position is None:
            return most_gain(self.sweep, self.allowed, gain)
        allowed, edges = np.zeros(len(gain), dtype=bool), np.append(self.runs, len(self.cuts))
        for first, stop in zip(*(edges[end[:, 0]] for end in self._inside(position, position)), strict=True):
            allowed[self.cuts[first:stop]] = True
        return most_gain(self.sweep, allowed, gain)

    def _inside(self, low: Array, high: Array) -> tuple[Array, Array]:
        """By segment and box, the range of runs that some position from `low` to `high` lets in."""
        firsts, stops = [], []
        for keys, ends, first, last in zip(self.keys, self.ends, low, high, strict=True):
            offsets = np.arange(self.n_segments)[:, None] * len(ends)
            firsts.append(keys.searchsorted(offsets + first))
            stops.append(keys.searchsorted(offsets + ends[last]))
        return np.max(firsts, axis=0), np.min(stops, axis=0)


class _RangeMaxima:
    """Level k has the largest of the 2 ** k values from each index on. Two of those cover any range."""

    def __init__(self, values: Array, longest: int) -> None:
        self.levels = np.empty((longest.bit_length(), len(values)))
        self.levels[0] = values
        for level, (above, below) in enumerate(zip(self.levels[1:], self.levels, strict=False)):
            np.maximum(below[: -(2**level)], below[2**level :], out=above[: -(2**level)])
            above[-(2**level) :] = -np.inf

    def of(self, first: Array, stop: Array) -> Array:
        """Minus infinity for an empty range."""
        level = np.frexp(np.maximum(stop - first, 1))[1] - 1
        row, flat = level * np.intp(self.levels.shape[1]), self.levels.ravel()
        ends = flat.take(row + first, mode="clip"), flat.take(row + stop - (1 << level), mode="clip")
        return np.where(first < stop, np.maximum(*ends), -np.inf)


def _ascending(values: Array, segment: Array) -> Array | None:
    """The values or their negatives, if those never fall within a segment."""
    steps = np.diff(values)[segment[1:] == segment[:-1]]
    return values if (steps >= 0).all() else -values if (steps <= 0).all() else None


def _ends_of_windows(constraint: Constraint, levels: Array) -> Array:
    """For a window that starts at each of the ascending levels, the index after its last."""
    bound = constraint.bound + (abs(constraint.bound) or 1e-3) * _ROUNDING * (-3 if constraint.strict else 1)
    if constraint.across == "gap":
        return levels.searchsorted(levels + bound, "right")
    ratio = max(2 * constraint.bound - bound, 1e-200)
    return levels.searchsorted(np.where(levels > 0, levels / ratio, levels * ratio), "right")
