"""Which rows of a pool to label next.

Each round draws a few hundred curves that fit the labels so far, and labels near the best thresholds of those. A part
of the round is spread over all scores, so that a wrong curve is found out.
"""

from typing import Any

import numpy as np

from .._calibration.curves import normal_ranks
from .._counts.tally import Tally
from .._inputs.arrays import chunks_of
from .._inputs.scores import upright_scores
from .._types import Array
from ..metrics._objective import Objective
from ..search._plug_in import plug_in
from ..search._sweep import Sweep
from .pool import Pool, count_in_bins

N_CURVES = 300
_SPREAD_SHARE = 0.2
# In normal quantiles of the rank: how far from a threshold a label helps, and where one lies before any label is seen.
_NEAR = 0.2
_USUAL_PLACE = 1.3
_USUAL_SPREAD = 1.2


def choose_ranks(pool: Pool, objective: Objective, taken: Array, n_rows: int, random: np.random.Generator) -> Array:
    """Choose some rows by their index in the sorted scores, other than those that are `taken`."""
    edges = pool.curve_edges
    size = np.diff(edges).astype(np.float64)
    free = size - count_in_bins(taken, edges)
    quantiles = normal_ranks(Tally(pool.scores[edges[:-1]], size, size), size)

    # Without labels, or if no curve meets the targets, a threshold is usually among the higher scores.
    nearness = np.exp(-(((quantiles - _USUAL_PLACE) / _USUAL_SPREAD) ** 2) / 2)
    spread = free
    if len(pool.labelled):
        cuts = _best_cuts(pool, objective, random)
        if len(cuts):
            nearness = _nearness(quantiles, cuts)
        # This is Neyman's allocation, which counts the positives best.
        rate = pool.curve.mean()
        spread = free * np.sqrt(rate * (1 - rate))

    wanted = (1 - _SPREAD_SHARE) * _as_shares(nearness * (free > 0)) + _SPREAD_SHARE * _as_shares(spread)
    counts = _allocate(wanted, free, n_rows, random)
    chosen = [draw_evenly(edges[at], edges[at + 1], taken, counts[at], random) for at in np.flatnonzero(counts)]
    return np.concatenate(chosen)


def draw_evenly(first: int, stop: int, taken: Array, n_rows: int, random: np.random.Generator) -> Array:
    """Draw some different indices from `first` up to `stop` that are not taken. All such sets are equally likely."""
    taken = np.sort(taken[(first <= taken) & (taken < stop)])
    n_free = stop - first - len(taken)
    drawn = first + random.choice(n_free, n_rows, replace=False)
    # Each taken index moves the free ones after it up by one.
    return drawn + (taken - np.arange(len(taken))).searchsorted(drawn, "right")


def rows_at(indices: Array, pool: Pool, scores: Array, direction: str) -> Array:
    """Find the rows of the unsorted `scores` at some indices of the sorted ones. Tied rows keep their order.

    It goes a chunk at a time, since the order of all rows would take more time and memory than their scores.
    """
    wanted = upright_scores(pool.scores[indices], direction)
    n_to_pass = indices - pool.starts_of(indices)
    rows = np.zeros(len(indices), np.intp)
    for (chunk,) in chunks_of(scores):
        n_tied = _count_equal(scores[chunk], wanted)
        for at in np.flatnonzero((n_to_pass >= 0) & (n_to_pass < n_tied)):
            rows[at] = (chunk.start or 0) + np.flatnonzero(scores[chunk] == wanted[at])[n_to_pass[at]]
        n_to_pass -= n_tied
    return rows


def indices_of(rows: Array, pool: Pool, scores: Array, direction: str) -> Array:
    """Do the reverse of `rows_at`."""
    wanted = scores[rows]
    indices: Any = pool.scores.searchsorted(upright_scores(wanted, direction))
    for (chunk,) in chunks_of(scores):
        start = chunk.start or 0
        stop = start + len(scores[chunk])
        indices += (rows >= stop) * _count_equal(scores[chunk], wanted)
        for at in np.flatnonzero((start <= rows) & (rows < stop)):
            indices[at] += np.count_nonzero(scores[start : rows[at]] == wanted[at])
    return indices


def _count_equal(scores: Array, wanted: Array) -> Array:
    ordered = np.sort(scores)
    return ordered.searchsorted(wanted, "right") - ordered.searchsorted(wanted)


def _best_cuts(pool: Pool, objective: Objective, random: np.random.Generator) -> Array:
    """Find the best of the curve's edges for each of many curves that has one."""
    bins = pool.bins(pool.curve_edges)
    tally = Tally.join([bins.tally(rate) for rate in pool.curve.draw(N_CURVES, random)])
    cuts = plug_in(Sweep(tally, objective))
    return (cuts - tally.first_cuts)[cuts >= 0]


def _nearness(quantiles: Array, cuts: Array) -> Array:
    """Count the cuts that each bin is near. The two bins that touch a cut always are, however many ties they have."""
    below = quantiles[np.maximum(cuts - 1, 0)]
    above = quantiles[np.minimum(cuts, len(quantiles) - 1)]
    is_near = (below[:, None] - _NEAR < quantiles) & (quantiles < above[:, None] + _NEAR)
    return is_near.sum(axis=0)


def _as_shares(amounts: Array) -> Array:
    return amounts / (amounts.sum() or 1.0)


def _allocate(wanted: Array, free: Array, n_rows: int, random: np.random.Generator) -> Array:
    """Share out some rows among the bins in proportion to `wanted`, with no more than are `free` in each."""
    # What a full bin cannot take goes to the others, in the end even to those that are not wanted.
    wanted = wanted + 1e-9 * _as_shares(free)
    is_full = free == 0
    while True:
        n_left = n_rows - free[is_full].sum()
        quota = np.where(is_full, free, n_left * _as_shares(wanted * ~is_full))
        if (quota <= free).all():
            break
        is_full |= quota > free

    # Systematic sampling rounds each quota up or down, and keeps their sum.
    running = np.round(np.append(0, np.cumsum(quota)), 6)
    return np.diff(np.floor(running + random.uniform(0.001, 0.999))).astype(np.intp)
