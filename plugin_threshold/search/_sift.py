"""Ruling out the cuts and the bins that cannot change the answer of the exhaustive search."""

from typing import NamedTuple

import numpy as np

from .._counts.bins import Bins
from .._types import Array, Numbers
from ..metrics._constraints import Constraint
from ..metrics._expression import Values
from ..metrics._intervals import Reach
from ..metrics._objective import Objective
from ._terrain import Outline

# Bounds and values round differently, so a bound must fall short by this many tolerances.
_MARGIN = 100
_CONSTRAINT_MARGIN = 1e-10
# On a plateau, values this share of a tolerance apart are one number, rounded along two routes.
_SAME = 1e-3


class _Target(NamedTuple):
    """A constraint: its values at the cuts, and its bounds in the open bins."""

    constraint: Constraint
    values: Values
    reach: Reach

    @property
    def sign(self) -> float:
        return 1.0 if self.constraint.at_least else -1.0

    @property
    def ends(self) -> tuple[Array, Array]:
        """The bound that comes nearest to meeting the constraint, and the other."""
        return (self.reach.high, self.reach.low) if self.constraint.at_least else (self.reach.low, self.reach.high)

    def may_hold(self) -> Array:
        margin = self.sign * _CONSTRAINT_MARGIN * (abs(self.constraint.bound) or 1.0)
        return self.constraint.holds(Values(self.ends[0] + margin, self.reach.void))

    def may_fail(self) -> Array:
        return ~self.constraint.holds(Values(self.ends[1], self.reach.void | self.reach.doubtful))


def sift(outline: Outline) -> Bins:
    """Close the bins that need no closer look, and merge them."""
    objective, bins = outline.objective, outline.bins
    opened = bins.is_open.nonzero()[0]
    cuts, stay = _under_constraints(outline, opened) if objective.constraints else _contenders(outline, opened, None)
    is_open = np.zeros(len(bins.low), dtype=bool)
    # The threshold of a cut lies midway between two scores, so the bins beside it must be looked into.
    is_open[opened] = stay | (cuts[:-1] | cuts[1:])[opened]
    return bins.merged(cuts, is_open)


def _under_constraints(outline: Outline, opened: Array) -> tuple[Array, Array]:
    objective = outline.objective
    targets = [
        _Target(constraint, outline.values(measure), outline.reach(measure, opened))
        for constraint, measure in zip(objective.constraints, objective.bounded, strict=True)
    ]
    met = [target.constraint.holds(target.values) for target in targets]
    possible = [target.may_hold() for target in targets]
    allowed = _all(met, len(outline.errors))
    if allowed.any():
        cuts, stay = _contenders(outline, opened, allowed)
        return cuts, stay & _all(possible, len(opened))
    cuts, stay = _witnesses(targets, met, possible, len(opened))
    return cuts, stay | _all(possible, len(opened))


def _contenders(outline: Outline, opened: Array, allowed: Array | None) -> tuple[Array, Array]:
    """The cuts that may still be the best, and the open bins that may hold it."""
    objective, curve = outline.objective, outline.curve(allowed)
    ceiling = _ceiling(objective, outline.reach(objective.measure, opened))
    merit = curve.merit if allowed is None else np.where(allowed, curve.merit, -np.inf)
    top = merit.max()
    if top == -np.inf:
        # Any allowed cut will do to show that the fault lies with the metric.
        return np.arange(len(merit)) == (0 if allowed is None else allowed.argmax()), ceiling > top
    tolerance = objective.tolerance(top)
    cuts, stay = merit >= top - _MARGIN * tolerance, ceiling >= top - _MARGIN * tolerance
    if np.count_nonzero(cuts) == 1:
        return cuts, stay
    best = curve.best(objective)
    fewest, slack = curve.errors[best], 1e-11 * curve.errors.max()

    def may_win(merit: Array, errors: Array, highest_cut: Array) -> Array:
        loses_a_tie = (errors > fewest + slack) | ((errors >= fewest) & (highest_cut < best))
        return (merit > curve.merit[best] + _SAME * tolerance) | ~loses_a_tie

    cuts &= may_win(merit, curve.errors, np.arange(len(merit)))
    return cuts, stay & may_win(ceiling, outline.fewest_errors(opened), opened + 1)


def _ceiling(objective: Objective, reach: Reach) -> Numbers:
    """The highest merit that each bin may hold."""
    ceiling = reach.high if objective.sign > 0 else -reach.low
    if not np.count_nonzero(reach.void):
        return ceiling
    undefined = objective.merit(Values(np.float64(objective.measure.stand_in.value), np.True_))
    return np.where(reach.void, np.where(reach.doubtful, undefined, -np.inf), ceiling)


def _witnesses(targets: list[_Target], met: list[Array], possible: list[Array], n_open: int) -> tuple[Array, Array]:
    """While no cut is known to be allowed: the cuts and bins that decide what the error would call reachable."""
    cuts, stay = np.zeros(len(met[0]), dtype=bool), np.zeros(n_open, dtype=bool)
    for index, target in enumerate(targets):
        rest = [other for other in range(len(targets)) if other != index]
        others_hold = _all([met[other] for other in rest], len(cuts))
        others_may = _all([possible[other] for other in rest], n_open)
        defined = ~target.values.undefined & ~np.isnan(target.values.value)
        jointly = (defined & others_hold).any()
        reached = np.where(defined & others_hold if jointly else defined, target.sign * target.values.value, -np.inf)
        best = reached.max()
        may_beat = target.sign * target.ends[0] > (best + _CONSTRAINT_MARGIN * abs(best) if np.isfinite(best) else best)
        stay |= (may_beat & others_may if jointly else may_beat | others_may) & ~target.reach.void
        # The error also says whether the other constraints rule out any cut at all.
        if others_hold.all():
            for other in rest:
                stay |= targets[other].may_fail()
        cuts[reached.argmax()] = cuts[others_hold.argmin()] = True
    return cuts, stay


def _all(conditions: list[Array], size: int) -> Array:
    every = np.ones(size, dtype=bool)
    for condition in conditions:
        every &= condition
    return every
