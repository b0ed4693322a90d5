"""The exact search over every distinct cut."""

from .._errors import check_count
from ._base import Search
from ._coarse_to_fine import coarse_to_fine
from ._problems import BlackBoxProblem, CountProblem, Found, Problem, SumProblem
from ._pruned import find_pruned
from ._terrain import can_prune

# Below this, sorting everything takes less time than ruling most of it out.
_CELLS_TO_PRUNE = 8192


class ExhaustiveSearch(Search):
    """The best of all distinct cuts on the observed rows; ``search="exhaustive"``.

    It is exact for every metric of the counts, and on many rows it rules out most cuts without
    sorting them. A function of labels or a scorer that is not one of those is searched coarse to
    fine, and the result says ``exact=False``.

    Parameters
    ----------
    max_calls : int, default=400
        The most cuts at which such a black box is called, for each threshold.
    """

    name = "exhaustive"

    def __init__(self, *, max_calls: int = 400) -> None:
        self.max_calls = max_calls

    def _check(self, *, constrained: bool) -> None:
        check_count("max_calls", self.max_calls, 10)

    def _find(self, problem: Problem) -> Found:
        if isinstance(problem, BlackBoxProblem):
            return coarse_to_fine(problem, self.max_calls)
        if len(problem.cells.scores) >= _CELLS_TO_PRUNE and can_prune(problem):
            return find_pruned(problem)
        return sweep_every_cut(problem)


def sweep_every_cut(problem: Problem) -> Found:
    """Sort all scores and judge every cut. This defines the answer that the pruned search must give."""
    if isinstance(problem, SumProblem):
        curve = problem.curve()
        return Found(curve.threshold(curve.best(problem.objective)), ExhaustiveSearch.name, exact=True)
    assert isinstance(problem, CountProblem)
    tally = problem.cells.tally()
    counts = tally.sweep()
    curve = problem.curve(tally.scores, counts)
    cut = curve.best(problem.objective)
    return Found(curve.threshold(cut), ExhaustiveSearch.name, exact=True, counts=counts[cut])
