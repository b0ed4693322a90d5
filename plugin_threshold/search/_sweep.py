"""An objective at every cut of a tally."""

import numpy as np

from .._counts.confusion import Confusion
from .._counts.cuts import thresholds_of_cuts
from .._counts.tally import Tally
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._expression import Values
from ..metrics._objective import Constraints, Objective
from ..metrics._ties import best_in_each_part
from ._problem import Found, Problem


class Sweep:
    """The counts and the metrics at every cut of a tally, for all its parts at once. Each array has shape (n_cuts,).

    Constraints see the `observed` counts. The objective's metric sees `counts`, which are those of any `expected`
    tally. A `problem` is needed only where a metric does not follow from the counts of one part.
    """

    def __init__(
        self, tally: Tally, objective: Objective, problem: Problem | None = None, expected: Tally | None = None
    ) -> None:
        self.tally = tally
        self.objective = objective
        self.problem = problem
        self.observed = tally.counts()
        self.counts = self.observed if expected is None else expected.counts()
        self.errors = self.counts.fp + self.counts.fn
        initial_sums = () if problem is None else problem.initial_sums
        self.sums = [initial + gained for initial, gained in zip(initial_sums, tally.gained(), strict=True)]

    @classmethod
    def of(cls, problem: Problem) -> "Sweep":
        """Sweep the cells of a problem."""
        return cls(Tally.of(problem.cells), problem.objective, problem)

    @property
    def is_exact(self) -> bool:
        """Whether the metric sees the observed counts."""
        return self.counts is self.observed

    def values(self, metric: AveragedMetric) -> Values:
        """Evaluate a metric at every cut."""
        counts = self.counts if metric is self.objective.metric else self.observed
        if self.problem is None:
            return metric.of_counts(counts)
        if not metric.is_black_box or self.problem.call is None:
            return self.problem.values(metric, counts, self.sums)
        value = np.array([self.problem.call(threshold) for threshold in thresholds_of_cuts(self.tally.scores)])
        return Values(value, np.zeros(len(value), dtype=bool))

    def utility(self) -> Array:
        """Evaluate the objective's utility at every cut."""
        return self.objective.utility(self.values(self.objective.metric))

    def allowed(self, labels: range | None = None) -> Array | None:
        """Mark the cuts that meet the constraints, or give None if there are no constraints.

        Where the parts are `labels`, each has the constraints that bind that label.
        """
        constraints = self.objective.constraints
        if not constraints:
            return None
        if labels is None:
            return constraints.test(self.values).met
        return allowed_for_labels(self.tally, self.observed, constraints, labels)

    def require_allowed(self) -> Array | None:
        """Do the same for one part. If no cut is allowed, raise the error that says what can be reached."""
        return self.objective.constraints.allowed(self.values)

    def best(self, utility: Array, allowed: Array | None) -> Array:
        """Choose the best allowed cut of each part, or `NO_CUT`. The result has shape (n_parts,)."""
        return best_in_each_part(utility, self.errors, allowed, self.tally.first_cuts, self.objective.tolerance)

    def found(self, cut: int, search: str, *, exact: bool) -> Found:
        """Make the result of choosing a cut of one part."""
        is_of_counts = self.problem is None or self.problem.is_of_counts
        threshold = self.tally.thresholds(np.array([cut])).item()
        return Found(threshold, search, exact, counts=self.observed[cut] if is_of_counts else None)


def allowed_for_labels(tally: Tally, counts: Confusion, constraints: Constraints, labels: range) -> Array:
    """Mark the cuts that meet the constraints which bind their label."""
    allowed = np.ones(len(counts.tp), dtype=bool)
    if constraints.confidence is not None:
        # A guarantee tests the cuts of one label in turn.
        for part, label in enumerate(labels):
            cuts = tally.cuts_of(part)
            allowed[cuts] = constraints.of_label(label).test_counts(counts[cuts]).met
        return allowed

    test = constraints.test_counts(counts)
    for constraint, holds in zip(constraints, test.each, strict=True):
        if constraint.labels is not None:
            is_free = ~np.isin(labels, [*constraint.labels])
            holds = holds | tally.at_cuts(is_free)
        allowed &= holds
    return allowed
