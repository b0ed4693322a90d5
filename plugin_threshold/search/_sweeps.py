"""The sweep of many independent problems in one pass. Each gets the answer that `Sweep` would give it alone."""

from operator import methodcaller

import numpy as np

from .._counts.confusion import Confusion
from .._counts.tallies import Tallies
from .._types import Array
from ..metrics._expression import Values
from ..metrics._objective import TIE, Constraints, Objective


class Sweeps:
    """A metric of the counts at every cut of some tallies. It also sees any `others`, as in a `Problem`."""

    def __init__(self, tallies: Tallies, objective: Objective, others: Confusion | None = None) -> None:
        self.tallies, self.objective, self.counts = tallies, objective, tallies.counts()
        self.values: Values = objective.metric.of_counts(self.counts if others is None else self.counts + others)
        self.utility = objective.utility(self.values)

    def best(self, utility: Array, allowed: Array | None) -> Array:
        """The best cut of each part, by the tie rule of `best_candidate`, or -1 where none has a utility."""
        tallies, firsts, errors = self.tallies, self.tallies.first_cuts, self.counts.fp + self.counts.fn
        utility = utility if allowed is None else np.where(allowed, utility, -np.inf)
        top = np.maximum.reduceat(utility, firsts)
        tied = np.flatnonzero(utility >= tallies.at_cuts(top - self.objective.tolerance(top)))
        first_tied = tied.searchsorted(firsts)
        limit = np.minimum.reduceat(errors[tied], first_tied) + TIE * np.maximum.reduceat(errors, firsts)
        fewest = errors[tied] <= np.repeat(limit, np.diff(first_tied, append=len(tied)))
        return np.where(top > -np.inf, np.maximum.reduceat(np.where(fewest, tied, -1), first_tied), -1)

    def thresholds(self, cuts: Array) -> Array:
        """The thresholds of those cuts, or NaN."""
        return np.where(cuts < 0, np.nan, self.tallies.thresholds(cuts))


def sweep_each(tallies: Tallies, objective: Objective, first_label: int = 0) -> Array:
    """The best threshold of each part. It is NaN where the part has no scores, or no cut meets the constraints."""
    sweeps = Sweeps(tallies, objective)
    allowed = allowed_cuts(tallies, sweeps.counts, objective.constraints, first_label)
    return sweeps.thresholds(sweeps.best(sweeps.utility, allowed))


def allowed_cuts(tallies: Tallies, counts: Confusion, constraints: Constraints, first_label: int = 0) -> Array | None:
    """Which cuts meet the constraints that bind their part, or None if there are no constraints."""
    if not constraints:
        return None
    allowed, labels = np.ones(len(counts.tp), dtype=bool), range(first_label, first_label + len(tallies))
    if constraints.confidence is None:
        for constraint, holds in zip(
            constraints, constraints.test(methodcaller("of_counts", counts)).each, strict=True
        ):
            is_free = constraint.labels is not None and tallies.at_cuts(~np.isin(labels, [*constraint.labels]))
            allowed &= holds | is_free
        return allowed
    # A guarantee tests the cuts of a part in turn.
    for label, first, size in zip(labels, tallies.first_cuts, tallies.sizes, strict=True):
        run = slice(first, first + size + 1)
        allowed[run] = constraints.of_label(label).test(methodcaller("of_counts", counts[run])).met
    return allowed
