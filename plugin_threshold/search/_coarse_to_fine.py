"""Searching a black box, with few calls."""

import numpy as np

from .._counts.confusion import Confusion
from .._counts.cuts import threshold_of_cut
from .._types import Array
from ._problems import BlackBoxProblem, Curve, Found


def coarse_to_fine(problem: BlackBoxProblem, max_calls: int) -> Found:
    """Try a coarse grid of cuts, then keep halving the gaps beside the best ones."""
    tally = problem.cells.tally()
    counts = tally.sweep()
    allowed = problem.objective.allowed(lambda measure: measure.of_counts(counts))
    cuts = np.arange(len(tally.scores) + 1) if allowed is None else np.flatnonzero(allowed)
    merit = np.full(len(tally.scores) + 1, -np.inf)
    tried = np.empty(0, dtype=np.intp)  # positions in `cuts`
    pending = np.arange(len(cuts)) if len(cuts) <= max_calls else _coarse_grid(counts[cuts], max_calls // 4)
    while len(pending):
        for cut in cuts[pending]:
            merit[cut] = problem.merit(threshold_of_cut(tally.scores, cut))
        tried = np.union1d(tried, pending)
        pending = _split_best_gaps(tried, merit[cuts[tried]], min(max_calls // 10, max_calls - len(tried)))
    curve = Curve(tally.scores, merit, counts.fp + counts.fn, allowed)
    return Found(curve.threshold(curve.best(problem.objective)), "coarse-to-fine", exact=False, n_iter=len(tried))


def _coarse_grid(counts: Confusion, size: int) -> Array:
    """Cuts spread evenly over the share of each class that they pass, so a rare class is not skipped."""
    passed = counts.fn / max(counts.fn[-1], 1e-300) + counts.tn / max(counts.tn[-1], 1e-300)
    inner = np.searchsorted(passed, np.linspace(passed[0], passed[-1], size)[:-1])
    return np.union1d(inner, [len(passed) - 1])


def _split_best_gaps(tried: Array, merit: Array, how_many: int) -> Array:
    gaps = np.flatnonzero(np.diff(tried) > 1)
    best = gaps[np.argsort(-np.maximum(merit[gaps], merit[gaps + 1]), kind="stable")[:how_many]]
    return (tried[best] + tried[best + 1]) // 2
