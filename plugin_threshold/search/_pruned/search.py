"""The exhaustive search without a full sort: branch and bound over bins of scores.

One pass counts the cells into bins. The counts at the bins' edges are those of real cuts, and they
bound the metric inside each bin, which rules out nearly all of them. The bins that are left are
split until their cells are few enough to sort. The answer is that of the plain sweep.
"""

import math
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..._counts.cells import Cells
from ..._types import Array
from ...metrics._averages import Mean
from .._problem import Found, Problem
from .bins import Bins
from .grid import MAX_GRID, Grid
from .long_parts import can_bound_parts, prune_by_parts
from .passes import Count, Gather, Pass, Split, run_in_memory
from .prune import BinnedSweep, open_unsettled, prune_bins

_Result = TypeVar("_Result")
# A search that asks for passes and is sent their results, so that a cluster can run many side by side.
Steps: TypeAlias = Generator[Pass, Any, _Result]
# Closes the bins that need no closer look.
_Close: TypeAlias = Callable[[Bins], Bins]

_SUBSAMPLE = 512
# For all the searches that run side by side.
_MOST_BINS = 1 << 18
_MOST_HELD = 1 << 20


class Limits(NamedTuple):
    """The bins of a pass, the cells that are sorted rather than split again, and the most that are ever held."""

    bins: int
    sort: int
    hold: int

    @classmethod
    def for_cells(cls, n_cells: int, n_searches: int = 1) -> "Limits":
        """Choose limits that balance the passes against the work between them, and hold a small share of the cells."""
        bins = min(n_cells // 64, 5 * math.isqrt(n_cells), MAX_GRID, _MOST_BINS // n_searches)
        hold = min(max(n_cells // 24, 16_384), max(_MOST_HELD // n_searches, 256))
        return cls(max(bins, min(384, hold // 4)), min(hold, 8192), hold)


def can_prune(problem: Problem) -> bool:
    """Say whether bounds are known that hold for the problem's objective and constraints."""
    if problem.call is not None:
        return False
    return all(
        isinstance(metric.combine, Mean) if metric in problem.summed else metric.base._term() is not None
        for metric in problem.objective.metrics
    )


def find_pruned(problem: Problem, limits: Limits | None = None) -> Found:
    """Search a problem whose cells are in memory."""
    cells = problem.cells
    scores = cells.scores
    limits = limits or Limits.for_cells(len(scores))
    if can_bound_parts(problem):
        bins, cells = prune_by_parts(problem, limits.bins)
    else:
        bins = run_in_memory(first_pass(scores[:: len(scores) // _SUBSAMPLE | 1], limits), cells)
    found = _run_on_cells(narrow(problem, bins, scores.dtype, limits), cells)
    # The pooled counts say nothing of an average over labels or rows.
    if problem.summed:
        return found._replace(counts=None, value=None)
    return found


def first_pass(subsample: Array, limits: Limits) -> Count:
    """Return the pass that counts all cells, given a few of their scores to show where to put the bins."""
    ordered = np.sort(subsample)
    low = float(ordered[0])
    high = float(ordered[-1])
    margin = high / 8 - low / 8
    grid = Grid.over(low - margin, high + margin, limits.bins, subsample.dtype)
    n_repeats = np.count_nonzero(ordered[1:] == ordered[:-1])
    is_rounded = n_repeats > len(ordered) / 2
    return Count(grid, ordered if is_rounded else None)


def narrow(problem: Problem, bins: Bins, dtype: np.dtype[Any], limits: Limits) -> Steps[Found]:
    """Finish the search, from the bins of the first pass. It sees the cells only through further passes."""

    def look_into(bins: Bins, step: Callable[[BinnedSweep], Bins]) -> Steps[Bins]:
        def close(bins: Bins) -> Bins:
            return step(BinnedSweep(problem, bins)) if bins.is_open.any() else bins

        return _resolve(close, close(bins), limits)

    objective = problem.objective
    if objective.constraints.confidence is not None:
        # Which cuts are guaranteed must be known in full before any is ruled out.
        bins = yield from look_into(bins, open_unsettled)
        bins = bins._replace(is_open=bins.low < bins.high)
    bins = yield from look_into(bins, prune_bins)

    # The best cut is now one of those between the bins.
    sweep = BinnedSweep(problem, bins)
    values = sweep.values(objective.metric)
    cut = objective.best(objective.utility(values), sweep.errors, sweep.require_allowed())
    threshold = bins.threshold(cut, dtype)
    return Found(threshold, "exhaustive", exact=True, counts=sweep.counts[cut], value=float(values.value[cut]))


def _resolve(close: _Close, bins: Bins, limits: Limits, *, held: bool = False) -> Steps[Bins]:
    """Look into the open bins until none is left. `held` says that their cells have been gathered already."""
    while bins.is_open.any():
        # A guarantee can keep many cuts, which each round tests again. Larger batches then take no more memory.
        limits = limits._replace(hold=max(limits.hold, len(bins.low) - 4 * limits.bins))
        chosen, n_cells, others_wait = _choose(bins, limits)
        ranges = bins.ranges(chosen)

        # Fetch the cells if they are few enough to sort, or to spare the later passes all other cells.
        can_sort = n_cells <= (limits.hold if others_wait else limits.sort)
        is_worth_holding = not held and not others_wait and n_cells <= limits.hold
        cells = None
        if can_sort or is_worth_holding:
            cells = yield Gather(ranges, limits.hold * 5 // 4)

        if cells is None:
            n_parts = min(max(n_cells / 32, 256), limits.bins)
            finer = yield Split(ranges, bins.sizes[chosen] * (n_parts / n_cells))
        elif can_sort:
            finer = Bins.of_each_score(cells)
        else:
            return _run_on_cells(_resolve(close, bins, limits, held=True), cells)
        bins = close(bins.replaced(chosen, finer))
    return bins


def _choose(bins: Bins, limits: Limits) -> tuple[Array, float, bool]:
    """Return the open bins to look into next, about how many cells they hold, and whether others have to wait."""
    opened = bins.is_open.nonzero()[0]
    up_to = bins.sizes[opened].cumsum()
    # Where the bounds rule out too little, working through the bins in batches keeps the memory bounded.
    n_chosen = min(len(opened), max(2 * limits.bins, int(up_to.searchsorted(limits.hold))))
    return opened[:n_chosen], up_to[n_chosen - 1], n_chosen < len(opened)


def _run_on_cells(steps: Steps[_Result], cells: Cells) -> _Result:
    """Drive a search to its end, by running each pass that it asks for on cells in memory."""
    try:
        one_pass = next(steps)
        while True:
            one_pass = steps.send(run_in_memory(one_pass, cells))
    except StopIteration as end:
        return end.value
