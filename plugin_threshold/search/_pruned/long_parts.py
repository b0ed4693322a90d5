"""The first pass for an average over a few long parts, such as masks. It needs no cell's gains.

Each part is counted at the edges of some bins. That gives the average at those cuts, and bounds it between them. Only
the cells of the bins that stay open then get their gains, and the search goes on with them as it does for any average.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..._counts.cells import Cells
from ..._counts.confusion import Confusion
from ..._counts.cuts import just_above
from ..._types import Array
from .._average_gains import DeferredGains, gains_of_averages
from .._problem import Problem
from .bins import Bins
from .bounds import most_gained_by_parts
from .grid import widened
from .prune import BinnedSweep, prune_bins

# The counts of so many bins of parts, with their temporaries, fit the processor's cache.
_BINS_IN_A_BLOCK = 1 << 13
_SAMPLED_FOR_A_BIN = 16
# Each window takes a pass over all cells, which costs about as much as the gains of this share of them.
_WIDEST_GAP = 1 / 32


def can_bound_parts(problem: Problem) -> bool:
    """Say whether the gains are still to be found, and the counts of each part can rule bins out."""
    # A guarantee opens closed bins again, and would then lack their cells.
    if not isinstance(problem.cells.gains, DeferredGains) or problem.objective.constraints.confidence is not None:
        return False
    return all(metric.base._term() is not None and not metric.judges_other_class for metric in problem.summed)


def prune_by_parts(problem: Problem, most_bins: int) -> tuple[Bins, Cells]:
    """Return pruned bins of all cells, and some cells with their gains, among which are all those of the open bins."""
    cells = problem.cells
    gains = cells.gains
    assert isinstance(gains, DeferredGains)

    # More bins take longer to bound, and leave fewer cells.
    mean_size = len(cells.scores) / gains.parts.n_parts
    n_bins = min(math.ceil(2 * math.sqrt(mean_size)), most_bins)
    bins = _bin_parts(gains, _choose_edges(cells, n_bins))
    bins = prune_bins(BinnedSweep(problem, bins))
    if not bins.is_open.any():
        return bins, Cells(cells.scores[:0], cells.truth[:0])

    # Find the gains of only the cells in and between the open bins.
    windows = _windows_around_open(bins)
    if sum(bins.sizes[window].sum() for window in windows) > len(cells.scores) / 2:
        # A copy of so many cells would cost more than it saves.
        return bins, cells
    ends = [(float(bins.low[window][0]), float(bins.high[window][-1])) for window in windows]
    return bins, Cells.join([_cells_in_window(gains, low, high) for low, high in ends])


def _choose_edges(cells: Cells, n_bins: int) -> Array:
    """Choose the scores at which bins start, after the first. A bin gets a small share of either class."""
    rarer_scores, _ = cells.rarer_scores()
    edges = []
    for scores in (cells.scores, rarer_scores):
        stride = 2 * len(scores) // (n_bins * _SAMPLED_FOR_A_BIN) | 1
        ordered = np.sort(widened(scores[::stride]))
        quantiles = ordered[:: max(2 * len(ordered) // n_bins, 1)]
        # A score that many cells share gets a bin to itself, which is never opened.
        recurring = quantiles[1:][quantiles[1:] == quantiles[:-1]]
        edges += [quantiles, just_above(recurring)]
    return np.unique(np.concatenate(edges))


def _bin_parts(gains: DeferredGains, edges: Array) -> Bins:
    """Count the parts into the bins that m edges make, and add up what each of those m + 1 bins gains."""
    parts = gains.parts
    n_bins = len(edges) + 1
    low = np.full(n_bins, np.inf)
    high = np.full(n_bins, -np.inf)
    sums = np.zeros((3 + 2 * len(gains), n_bins))
    step = max(_BINS_IN_A_BLOCK // n_bins, 1)
    for first in range(0, parts.n_parts, step):
        stop = min(first + step, parts.n_parts)
        counts = _count_at_edges(parts.between(first, stop), edges, low, high)
        weight = np.ones(stop - first) if gains.weight is None else gains.weight[first:stop]
        sums += _sums_of_parts(gains, counts, weight)
    return Bins.of(low, high, sums)


def _count_at_edges(parts: Cells, edges: Array, low: Array, high: Array) -> Confusion:
    """Count g parts at the cuts around m bins (g, m + 1). Widen each bin's `low` and `high` to take in their scores."""
    n_below, positives_below = np.zeros((2, parts.n_parts, len(edges) + 2), dtype=np.intp)
    for index, (scores, truth) in enumerate(_each_part(parts)):
        # Sorting one part is as fast as a grid, and lets the edges be anywhere.
        ordered = np.sort(scores)
        positives = np.sort(scores[truth])
        n_below[index, 1:-1] = ordered.searchsorted(edges)
        n_below[index, -1] = len(ordered)
        positives_below[index, 1:-1] = positives.searchsorted(edges)
        positives_below[index, -1] = len(positives)

        starts = n_below[index, :-1]
        stops = n_below[index, 1:]
        filled = (starts < stops).nonzero()[0]
        low[filled] = np.minimum(low[filled], ordered[starts[filled]])
        high[filled] = np.maximum(high[filled], ordered[stops[filled] - 1])

    fn = positives_below.astype(np.float64)
    tn = n_below - fn
    return Confusion(fn[:, -1:] - fn, tn[:, -1:] - tn, fn, tn) + parts.fixed[:, None]


def _sums_of_parts(gains: DeferredGains, counts: Confusion, weight: Array) -> Array:
    """Give the `Bins.sums` of g parts, from their counts at the cuts (g, m + 1) and their weights (g,)."""
    negatives = np.diff(counts.tn)
    positives = np.diff(counts.fn)
    sums = [(negatives + positives).sum(axis=0), weight @ negatives, weight @ positives]
    for metric in gains.metrics:
        terms = metric.combine.terms(counts, weight[:, None])
        for term, rise in zip(terms, most_gained_by_parts(metric, counts, terms), strict=True):
            gain = term[:, :-1] - term[:, 1:]
            sums += [gain.sum(axis=0), rise.sum(axis=0)]
    return np.array(sums)


def _windows_around_open(bins: Bins) -> list[slice]:
    """Cover the open bins with a few runs of bins."""
    opened = bins.is_open.nonzero()[0]
    n_up_to = bins.sizes.cumsum()
    n_between = n_up_to[opened[1:] - 1] - n_up_to[opened[:-1]]
    breaks = np.flatnonzero(n_between > _WIDEST_GAP * n_up_to[-1])
    return [slice(run[0], run[-1] + 1) for run in np.split(opened, breaks + 1)]


def _cells_in_window(gains: DeferredGains, low: float, high: float) -> Cells:
    """Take the cells that score from `low` to `high`, with their gains. A cut among them decides the others alike."""
    parts = gains.parts
    positions = []
    outside = []
    for start, (scores, truth) in zip(parts.starts[:-1], _each_part(parts), strict=True):
        is_above = scores > high
        is_below = scores < low
        positions.append(start + np.flatnonzero(~(is_above | is_below)))
        tp = np.count_nonzero(truth & is_above)
        fn = np.count_nonzero(truth & is_below)
        outside.append([tp, np.count_nonzero(is_above) - tp, fn, np.count_nonzero(is_below) - fn])

    sizes = [len(each) for each in positions]
    index = np.concatenate(positions)
    fixed = parts.fixed + Confusion(*np.transpose(outside))
    inside = Cells(parts.scores[index], parts.truth[index], None, fixed, starts=np.cumsum([0, *sizes]))
    _, own_gains = gains_of_averages(inside, gains.metrics, gains.weight)
    weight = None if gains.weight is None else np.repeat(gains.weight, sizes)
    return Cells(inside.scores, inside.truth, weight, gains=own_gains)


def _each_part(parts: Cells) -> Iterator[tuple[Array, Array]]:
    """Yield the scores and the labels of each part. Float16 would be slow, and would round what it is compared with."""
    for start, stop in zip(parts.starts[:-1], parts.starts[1:], strict=True):
        yield widened(parts.scores[start:stop]), parts.truth[start:stop]
