"""The exhaustive search without a full sort: branch and bound over bins of scores.

One pass counts the cells into bins. The counts at the bins' edges are those of real cuts, and they
bound the metric inside each bin, which rules out nearly all of them. The bins that are left are
split until their cells are few enough to sort. The answer is that of the plain sweep.
"""

from collections.abc import Generator
from typing import NamedTuple, TypeAlias

import numpy as np

from .._counts.bins import Bins
from .._counts.grid import MAX_GRID, Grid, Ranges
from .._counts.passes import Count, Gather, Pass, Split, run_in_memory
from .._types import Array
from ._problems import Found, Problem
from ._sift import sift
from ._terrain import Outline, Terrain, take_apart

# A search that asks for passes and is sent their results, so that a cluster can run many side by side.
Steps: TypeAlias = Generator[Pass, Bins | None, Found]

GLIMPSE = 1024


class Limits(NamedTuple):
    """The bins of a pass, the cells that are sorted rather than split again, and the most that are ever held."""

    bins: int
    sort: int
    hold: int

    @classmethod
    def in_memory(cls, n_cells: int) -> "Limits":
        """The fastest limits where a pass is cheap."""
        sort = max(4096, n_cells // 256)
        return cls(min(max(n_cells // 128, 256), MAX_GRID), sort, max(4 * sort, n_cells // 64))


def find_pruned(problem: Problem, limits: Limits | None = None) -> Found:
    """Search a problem whose cells are arrays."""
    terrain, items = take_apart(problem)
    n_cells = len(items.scores)
    steps = narrow(terrain, items.scores[:: n_cells // GLIMPSE | 1], limits or Limits.in_memory(n_cells))
    try:
        look = next(steps)
        while True:
            look = steps.send(run_in_memory(look, items))
    except StopIteration as end:
        return end.value


def narrow(terrain: Terrain, glimpse: Array, limits: Limits) -> Steps:
    """Narrow down the best cut. `glimpse` is some of the scores, which place the first bins."""
    bins = yield Count(Grid.over(glimpse.min(), glimpse.max(), limits.bins, glimpse.dtype))
    assert bins is not None
    while bins.is_open.any():
        bins = sift(Outline(terrain, bins))
        if bins.is_open.any():
            chosen, finer = yield from _look_closer(bins, limits)
            bins = bins.replaced(chosen, finer)
    outline = Outline(terrain, bins)
    cut = outline.curve(terrain.objective.allowed(outline.values)).best(terrain.objective)
    counts = None if terrain.summed else outline.counts[cut]
    return Found(bins.threshold(cut, glimpse.dtype), "exhaustive", exact=True, counts=counts)


def _look_closer(bins: Bins, limits: Limits) -> Generator[Pass, Bins | None, tuple[Array, Bins]]:
    """Some or all of the open bins, and finer ones for their place."""
    chosen, sizes, sort = bins.is_open.nonzero()[0], np.maximum(bins.sizes, 1), limits.sort
    if len(chosen) > 2 * limits.bins:
        # The bounds rule out too little. Working through the bins in batches keeps the memory bounded.
        n_held = int(sizes[chosen].cumsum().searchsorted(limits.hold // 2))
        chosen, sort = chosen[: max(n_held, 2 * limits.bins)], limits.hold // 2
    up_to = sizes.cumsum()
    ranges = Ranges(bins.low[chosen], bins.high[chosen], gaps=up_to[chosen[1:] - 1] - up_to[chosen[:-1]])
    n_cells = sizes[chosen].sum()
    finer = (yield Gather(ranges, limits.hold)) if n_cells <= sort else None
    if finer is None:
        n_parts = min(max(n_cells / 16, 256), limits.bins)
        finer = yield Split(ranges, sizes[chosen] * (n_parts / n_cells))
    assert finer is not None
    return chosen, finer
