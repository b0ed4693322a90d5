"""The best threshold of the observed rows.

That is the answer of `plug_in`, which on many rows `_pruned` finds faster. A metric that can only be called is searched
coarse to fine.
"""

import numpy as np

from .._counts.confusion import Confusion
from .._counts.cuts import threshold_of_cut
from .._errors import InfeasibleError, check_count
from .._progress import progress
from .._types import Array
from ..metrics._ties import NO_CUT
from ._base import Search
from ._plug_in import plug_in
from ._problem import Found, Problem
from ._pruned.search import can_prune, find_pruned
from ._sweep import Sweep

# Below this, sorting everything takes less time than ruling most of it out.
CELLS_TO_PRUNE = 12_000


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
    sweeps = True
    on_stream = "summary"

    def __init__(self, *, max_calls: int = 400) -> None:
        self.max_calls = max_calls

    def check(self) -> None:
        check_count("max_calls", self.max_calls, 10)

    def find(self, problem: Problem) -> Found:
        if problem.call is not None:
            return _coarse_to_fine(problem, self.max_calls)
        if len(problem.cells.scores) >= CELLS_TO_PRUNE and can_prune(problem):
            try:
                return find_pruned(problem)
            except InfeasibleError:
                # To say what can be guaranteed instead takes every cut.
                if problem.objective.constraints.confidence is None:
                    raise
        return sweep_every_threshold(problem)


def sweep_every_threshold(problem: Problem) -> Found:
    """Sort all cells, and take the best cut. This defines the right answer, which every faster way must return."""
    sweep = Sweep.of(problem)
    (cut,) = plug_in(sweep)
    if cut == NO_CUT:
        sweep.require_allowed()
        raise problem.objective.undefined_error()
    return sweep.found(cut, ExhaustiveSearch.name, exact=True)


def _coarse_to_fine(problem: Problem, max_calls: int) -> Found:
    """Try a coarse grid of cuts, then keep halving the gaps beside the best ones."""
    sweep = Sweep.of(problem)
    allowed = sweep.require_allowed()
    utility = np.full(len(sweep.errors), -np.inf)
    cuts = np.arange(len(utility)) if allowed is None else np.flatnonzero(allowed)

    # These are positions in `cuts`.
    tried = np.empty(0, dtype=np.intp)
    pending = np.arange(len(cuts))
    if len(cuts) > max_calls:
        pending = _coarse_grid(sweep.counts[cuts], max_calls // 4)
    while len(pending):
        for cut in progress(cuts[pending], "call of the metric"):
            utility[cut] = problem.utility_at(threshold_of_cut(sweep.tally.scores, cut))
        tried = np.union1d(tried, pending)
        n_next = min(max_calls // 10, max_calls - len(tried))
        pending = _split_best_gaps(tried, utility[cuts[tried]], n_next)

    best = problem.objective.best(utility, sweep.errors, allowed)
    return sweep.found(best, "coarse-to-fine", exact=False)._replace(n_iter=len(tried))


def _coarse_grid(counts: Confusion, size: int) -> Array:
    """Spread cuts evenly over the share of each class that they pass, so that a rare class is not skipped."""
    positives_passed = counts.fn / (counts.fn[-1] or 1)
    negatives_passed = counts.tn / (counts.tn[-1] or 1)
    passed = positives_passed + negatives_passed
    inner = np.searchsorted(passed, np.linspace(passed[0], passed[-1], size)[:-1])
    return np.union1d(inner, [len(passed) - 1])


def _split_best_gaps(tried: Array, utility: Array, how_many: int) -> Array:
    """Give the middles of the gaps whose better end is best."""
    gaps = np.flatnonzero(np.diff(tried) > 1)
    better_end = np.maximum(utility[gaps], utility[gaps + 1])
    best = gaps[np.argsort(-better_end, kind="stable")[:how_many]]
    return (tried[best] + tried[best + 1]) // 2
