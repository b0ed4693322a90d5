"""The choice of one threshold. Every task and average comes down to one or several of these."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._counts.cells import Cells, Tally
from .._counts.confusion import Confusion
from .._counts.cuts import flag, run_starts, sum_from, threshold_of_cut, thresholds_of_cuts
from .._types import Array, Numbers
from ..metrics._expression import Values
from ..metrics._measure import Measure
from ..metrics._objective import Objective


class Found(NamedTuple):
    """A threshold, and how the search for it went. `counts` spares a pass, where they are known."""

    threshold: float
    search: str
    exact: bool
    converged: bool = True
    n_iter: int = 1
    counts: Confusion | None = None


@dataclass(frozen=True, eq=False)
class Curve:
    """The merit and the errors of every cut among some distinct scores, and which cuts are allowed."""

    scores: Array
    merit: Array
    errors: Array
    allowed: Array | None

    def best(self, objective: Objective) -> int:
        """The best allowed cut. Among equals it has the fewest errors, and then is the highest."""
        merit = self.merit if self.allowed is None else np.where(self.allowed, self.merit, -np.inf)
        top = merit.max()
        if top == -np.inf:
            raise ValueError(
                f"The metric {objective.measure.metric.name} is undefined at every threshold"
                f"{' that meets the constraints' if objective.constraints else ''}. "
                "Check it for a division by zero on these labels."
            )
        tied = np.flatnonzero(merit >= top - objective.tolerance(top))
        errors = self.errors[tied]
        return int(tied[errors <= errors.min() + 1e-12 * self.errors.max()][-1])

    def threshold(self, cut: int) -> float:
        """The threshold of a cut."""
        return threshold_of_cut(self.scores, cut)


@dataclass(frozen=True, eq=False)
class Problem(ABC):
    """Cells that one threshold decides, and the objective that judges it."""

    cells: Cells
    objective: Objective

    @abstractmethod
    def merit(self, threshold: float) -> float:
        """The merit of one threshold, in one pass and with no regard to constraints."""

    def sweep(self, measure: Measure, tally: Tally) -> Values:
        """A measure's values at every cut of the cells' tally."""
        return measure.of_counts(tally.sweep())

    def require_met_as_it_is(self) -> None:
        """Check the constraints of a problem that has no cell to move."""
        self.objective.allowed(lambda measure: Values(*map(np.atleast_1d, self._unmoved(measure))))

    def _unmoved(self, measure: Measure) -> Values:
        return measure.of_counts(self.cells.fixed)


@dataclass(frozen=True, eq=False)
class CountProblem(Problem):
    """The value follows from one confusion matrix.

    `others` are the counts of other labels, which the metric sees and the constraints do not.
    """

    others: Confusion = field(default_factory=Confusion)

    def merit(self, threshold: float) -> float:
        return float(self.merit_of(self.cells.count(threshold)))

    def merit_of(self, counts: Confusion) -> Array:
        """The merit of given counts of the cells."""
        return self.objective.merit(self.objective.measure.of_counts(counts + self.others))

    def curve(self, scores: Array, counts: Confusion) -> Curve:
        """The curve, given the counts at every cut among `scores`."""
        allowed = self.objective.allowed(lambda measure: measure.of_counts(counts))
        return Curve(scores, self.merit_of(counts), counts.fp + counts.fn, allowed)


class Sums(NamedTuple):
    """The terms of an average when no cell is flagged, and what flagging each cell adds to them.

    A term that never changes has None for its gains. Gains may assume that cells are flagged in
    descending order of score.
    """

    start: Sequence[Numbers]
    gains: Sequence[Array | None]


@dataclass(frozen=True, eq=False)
class SumProblem(Problem):
    """The value is an average over rows, labels or classes, whose terms add up over the cells.

    `sums` has an entry for the objective's measure. A constraint with no entry is on the cells' own counts.
    """

    sums: dict[Measure, Sums]

    def merit(self, threshold: float) -> float:
        flagged = flag(self.cells.scores, threshold)
        return float(self.objective.merit(self._values(self.objective.measure, lambda gains: gains @ flagged)))

    def sweep(self, measure: Measure, tally: Tally) -> Values:
        if measure not in self.sums:
            return super().sweep(measure, tally)
        starts = run_starts(self.cells.scores[self._order])
        values = self._values(measure, lambda gains: sum_from(np.add.reduceat(gains[self._order], starts)))
        return Values(*(np.broadcast_to(part, len(starts) + 1) for part in values))

    def curve(self) -> Curve:
        """The curve over every distinct score."""
        tally = self.cells.tally(self._order)
        counts = tally.sweep()
        merit = self.objective.merit(self.sweep(self.objective.measure, tally))
        allowed = self.objective.allowed(lambda measure: self.sweep(measure, tally))
        return Curve(tally.scores, merit, counts.fp + counts.fn, allowed)

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.cells.scores)

    def _unmoved(self, measure: Measure) -> Values:
        return self._values(measure, np.sum) if measure in self.sums else super()._unmoved(measure)

    def _values(self, measure: Measure, add_up: Callable[[Array], Numbers]) -> Values:
        start, gains = self.sums[measure]
        return measure.combine.finish([s if g is None else s + add_up(g) for s, g in zip(start, gains, strict=True)])


@dataclass(frozen=True, eq=False)
class BlackBoxProblem(Problem):
    """The value is known only by calling the user's function, which may be slow."""

    value: Callable[[float], float]

    def merit(self, threshold: float) -> float:
        return float(self.objective.merit(Values(self.value(threshold), False)))

    def sweep(self, measure: Measure, tally: Tally) -> Values:
        if not measure.is_black_box:
            return super().sweep(measure, tally)
        value = np.array([self.value(threshold) for threshold in thresholds_of_cuts(tally.scores)])
        return Values(value, np.zeros(len(value), dtype=bool))
