"""A problem as the pruned search sees it: values at the cuts between bins, and bounds inside them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._counts.bins import Bins, Items
from .._counts.confusion import Confusion
from .._counts.cuts import sum_from
from .._types import Array
from ..metrics._averages import Mean
from ..metrics._bounds import reach_of_counts, reach_of_mean
from ..metrics._expression import Values
from ..metrics._intervals import Interval, Reach
from ..metrics._measure import Measure
from ..metrics._objective import Objective
from ._problems import CountProblem, Curve, Problem, SumProblem

_BELOW_AND_ABOVE = np.array([[0], [1]])


@dataclass(frozen=True, eq=False)
class Terrain:
    """All of a problem but its cells.

    `starts` has a row for each measure in `summed`: the terms of its average when no cell is flagged.
    """

    objective: Objective
    fixed: Confusion = field(default_factory=Confusion)
    others: Confusion | None = None
    summed: tuple[Measure, ...] = ()
    starts: Array = field(default_factory=lambda: np.zeros((0, 0)))


def can_prune(problem: Problem) -> bool:
    """Whether bounds are known that hold for the problem's objective and constraints."""
    objective = problem.objective
    # With `confidence`, whether a cut is allowed depends on all the others.
    if objective.confidence is not None or not isinstance(problem, CountProblem | SumProblem):
        return False
    summed = problem.sums if isinstance(problem, SumProblem) else {}
    return all(
        isinstance(measure.combine, Mean) if measure in summed else measure.metric._term() is not None
        for measure in (objective.measure, *objective.bounded)
    )


def take_apart(problem: Problem) -> tuple[Terrain, Items]:
    """The cells of a problem that can be pruned, and the rest of it."""
    cells = problem.cells
    if isinstance(problem, CountProblem):
        others = problem.others if any(problem.others) else None
        return Terrain(problem.objective, cells.fixed, others), Items(cells.scores, cells.truth, cells.weight)
    assert isinstance(problem, SumProblem)
    starts = np.array([sums.start for sums in problem.sums.values()], dtype=np.float64)
    gains = tuple(gain for sums in problem.sums.values() for gain in sums.gains)
    terrain = Terrain(problem.objective, cells.fixed, None, tuple(problem.sums), starts)
    return terrain, Items(cells.scores, cells.truth, cells.weight, gains)


class Outline:
    """A problem at the resolution of some bins. Cut i flags the bins from i up."""

    def __init__(self, terrain: Terrain, bins: Bins) -> None:
        self.terrain, self.bins, self.objective = terrain, bins, terrain.objective
        self.counts = bins.sweep(terrain.fixed)
        self.errors = self.counts.fp + self.counts.fn
        self._sums = [start + sum_from(bins.gain(term)[0]) for term, start in enumerate(terrain.starts.flat)]

    def values(self, measure: Measure) -> Values:
        """A measure's values at every cut."""
        if measure in self.terrain.summed:
            return measure.combine.finish([self._sums[term] for term in self._terms(measure)])
        return measure.of_counts(self._with_others(measure, self.counts))

    @cached_property
    def own_values(self) -> Values:
        """The values of the objective's measure."""
        return self.values(self.objective.measure)

    def curve(self, allowed: Array | None) -> Curve:
        """The curve over the cuts, of which some are allowed."""
        return Curve(self.bins.low, self.objective.merit(self.own_values), self.errors, allowed)

    def reach(self, measure: Measure, bins: Array) -> Reach:
        """Bounds on a measure at all cuts inside some bins and at their edges."""
        if measure in self.terrain.summed:
            assert isinstance(measure.combine, Mean)
            return reach_of_mean(measure.combine, [self._range_of_sum(term, bins) for term in self._terms(measure)])
        edges = bins + _BELOW_AND_ABOVE
        at_edges = Confusion(*(count.take(edges) for count in self.counts))
        return reach_of_counts(measure, self._with_others(measure, at_edges))

    def fewest_errors(self, bins: Array) -> Array:
        """A bound on the errors of the cuts inside some bins."""
        return self.counts.fn[bins] + self.counts.fp[bins + 1]

    def _terms(self, measure: Measure) -> range:
        n_terms = self.terrain.starts.shape[1]
        first = self.terrain.summed.index(measure) * n_terms
        return range(first, first + n_terms)

    def _range_of_sum(self, term: int, bins: Array) -> Interval:
        rise, sums = self.bins.gain(term)[1][bins], self._sums[term]
        return Interval(sums[bins] - rise, sums[bins + 1] + rise)

    def _with_others(self, measure: Measure, counts: Confusion) -> Confusion:
        others = self.terrain.others
        return counts + others if others is not None and measure is self.objective.measure else counts
