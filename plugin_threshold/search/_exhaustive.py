"""The two-step plug-in with exhaustive search.

Koyejo, Natarajan, Ravikumar and Dhillon, "Consistent Binary Classification with Generalized Performance Metrics",
NeurIPS 2014, Algorithm 1. For nearly any metric of the confusion matrix, the best classifier predicts positive where
P(y = 1 | x) reaches some threshold. So:

1. Estimate P(y = 1 | x) on one part of the rows, and score the others. An estimator does this, in
   `_estimators/held_out.py`. `find_threshold` is given the scores.
2. Choose the threshold with the best metric on those held-out scores. That is `sweep_every_threshold`.

On many rows, `_pruned` finds the same threshold faster. A metric that can only be called is searched coarse to fine.
"""

from collections.abc import Callable

import numpy as np

from .._counts.confusion import Confusion
from .._counts.cuts import threshold_of_cut
from .._counts.matrix import MatrixCells, blocks_of_runs
from .._counts.tallies import Tallies
from .._errors import InfeasibleError, check_count
from .._progress import progress
from .._types import Array
from ..metrics._objective import Objective
from ._base import Search
from ._problem import Found, Problem, Sweep
from ._pruned.search import can_prune, find_pruned
from ._sweeps import sweep_each

# Below this, sorting everything takes less time than ruling most of it out.
_CELLS_TO_PRUNE = 8192
# From this many cells, the fixed cost of a search for each label no longer matters.
_CELLS_TO_SEARCH_ALONE = 2048


def sweep_every_threshold(problem: Problem) -> Found:
    """Step 2. This defines the right answer, which every faster way must return."""
    # Sort the scores, and count the confusion matrix at every threshold between two of them.
    sweep = Sweep(problem)
    # Evaluate the metric and the constraints at each.
    utility, allowed = sweep.utility(), sweep.allowed()
    # Take the best. Among equals it has the fewest errors, and then is the highest.
    best = problem.objective.best(utility, sweep.errors, allowed)
    return sweep.found(best, ExhaustiveSearch.name, exact=True)


class ExhaustiveSearch(Search):
    """The best of all distinct thresholds on the observed rows; ``search="exhaustive"``.

    It is exact for every metric of the counts, and on many rows it rules out most thresholds without
    sorting them. A function of labels or a scorer that is not one of those is searched coarse to
    fine, and the result says ``exact=False``.

    Parameters
    ----------
    max_calls : int, default=400
        The most calls of such a function, for each threshold that is tuned.
    """

    __module__ = "plugin_threshold.search"

    name = "exhaustive"
    honours_constraints = True
    works_in_blocks = True
    sweeps = True
    on_stream = "summary"

    def __init__(self, *, max_calls: int = 400) -> None:
        self.max_calls = max_calls

    def check(self) -> None:
        check_count("max_calls", self.max_calls, 10)

    def find(self, problem: Problem) -> Found:
        if problem.call is not None:
            return _coarse_to_fine(problem, self.max_calls)
        if len(problem.cells.scores) >= _CELLS_TO_PRUNE and can_prune(problem):
            try:
                return find_pruned(problem)
            except InfeasibleError:
                # To say what can be guaranteed instead takes every cut.
                if problem.objective.constraints.confidence is None:
                    raise
        return sweep_every_threshold(problem)

    def find_for_labels(self, labels: MatrixCells, objective: Objective, shared: Callable[[], float]) -> Array:
        if len(labels.scores) >= _CELLS_TO_SEARCH_ALONE * len(labels):
            return super().find_for_labels(labels, objective, shared)
        blocks = progress(blocks_of_runs(labels.starts), "block of labels")
        return np.concatenate([sweep_each(Tallies.of(labels.between(*each)), objective, each[0]) for each in blocks])

    def find_for_resamples(self, tallies: Tallies, objective: Objective) -> Array:
        return sweep_each(tallies, objective)


def _coarse_to_fine(problem: Problem, max_calls: int) -> Found:
    """Try a coarse grid of cuts, then keep halving the gaps beside the best ones."""
    sweep = Sweep(problem)
    allowed, utility = sweep.allowed(), np.full(len(sweep.errors), -np.inf)
    cuts = np.arange(len(utility)) if allowed is None else np.flatnonzero(allowed)
    tried = np.empty(0, dtype=np.intp)  # positions in `cuts`
    pending = np.arange(len(cuts)) if len(cuts) <= max_calls else _coarse_grid(sweep.counts[cuts], max_calls // 4)
    while len(pending):
        for cut in progress(cuts[pending], "call of the metric"):
            utility[cut] = problem.utility_at(threshold_of_cut(sweep.tally.scores, cut))
        tried = np.union1d(tried, pending)
        pending = _split_best_gaps(tried, utility[cuts[tried]], min(max_calls // 10, max_calls - len(tried)))
    best = problem.objective.best(utility, sweep.errors, allowed)
    return sweep.found(best, "coarse-to-fine", exact=False)._replace(n_iter=len(tried))


def _coarse_grid(counts: Confusion, size: int) -> Array:
    """Cuts spread evenly over the share of each class that they pass, so a rare class is not skipped."""
    passed = counts.fn / max(counts.fn[-1], 1e-300) + counts.tn / max(counts.tn[-1], 1e-300)
    inner = np.searchsorted(passed, np.linspace(passed[0], passed[-1], size)[:-1])
    return np.union1d(inner, [len(passed) - 1])


def _split_best_gaps(tried: Array, utility: Array, how_many: int) -> Array:
    gaps = np.flatnonzero(np.diff(tried) > 1)
    best = gaps[np.argsort(-np.maximum(utility[gaps], utility[gaps + 1]), kind="stable")[:how_many]]
    return (tried[best] + tried[best + 1]) // 2
