"""Ruling out the cuts and the bins that cannot change the answer of the exhaustive search."""

from typing import NamedTuple

import numpy as np

from ..._counts.confusion import Confusion
from ..._types import Array, Numbers
from ...metrics._averaged_metric import AveragedMetric
from ...metrics._averages import Mean
from ...metrics._constraints import Constraint, ConstraintTest
from ...metrics._expression import Values
from ...metrics._guarantee import GuaranteeTest
from ...metrics._objective import Objective
from .._problem import Problem
from .._sweep import Sweep
from .bins import Bins
from .bounds import bounds_of_counts, bounds_of_mean
from .intervals import Bounds, Interval

# Bounds and values round differently, so a bound must be lower by this many tolerances.
_MARGIN = 100
_CONSTRAINT_MARGIN = 1e-10
# On a plateau, values this share of a tolerance apart are one number, rounded along two routes.
_SAME = 1e-3
_BELOW_AND_ABOVE = np.array([[0], [1]])


class BinnedSweep(Sweep):
    """A problem at the cuts between some bins, with bounds inside them. Cut i flags the bins from i up."""

    problem: Problem

    def __init__(self, problem: Problem, bins: Bins) -> None:
        super().__init__(bins.tally(problem.cells.fixed), problem.objective, problem)
        self.bins = bins

    def bounds(self, metric: AveragedMetric, bins: Array) -> Bounds:
        """Bound a metric at all cuts inside some bins and at their edges."""
        if metric in self.problem.summed:
            assert isinstance(metric.combine, Mean)
            return bounds_of_mean(metric.combine, [self._range_of_sum(t, bins) for t in self.problem.terms_of(metric)])
        edges = bins + _BELOW_AND_ABOVE
        at_edges = Confusion(*(count.take(edges) for count in self.counts))
        return bounds_of_counts(metric, self.problem.with_others(metric, at_edges))

    def fewest_errors(self, bins: Array) -> Array:
        """Return a bound on the errors of the cuts inside some bins."""
        return self.counts.fn[bins] + self.counts.fp[bins + 1]

    def _range_of_sum(self, term: int, bins: Array) -> Interval:
        rise = self.bins.most_gained(term)[bins]
        sums = self.sums[term]
        return Interval(sums[bins] - rise, sums[bins + 1] + rise)


class _BoundedConstraint(NamedTuple):
    """A constraint: its values at the cuts, and its bounds in the open bins."""

    constraint: Constraint
    values: Values
    bounds: Bounds

    @property
    def ends(self) -> tuple[Array, Array]:
        """The bound that comes nearest to meeting the constraint, and the other."""
        if self.constraint.at_least:
            return self.bounds.high, self.bounds.low
        return self.bounds.low, self.bounds.high

    def may_hold(self) -> Array:
        margin = self.constraint.sign * _CONSTRAINT_MARGIN * (abs(self.constraint.bound) or 1.0)
        return self.constraint.holds(Values(self.ends[0] + margin, self.bounds.void))

    def may_fail(self) -> Array:
        return ~self.constraint.holds(Values(self.ends[1], self.bounds.void | self.bounds.doubtful))


def prune_bins(sweep: BinnedSweep) -> Bins:
    """Close the bins that need no closer look, and merge them."""
    constraints = sweep.objective.constraints
    bins = sweep.bins
    opened = bins.is_open.nonzero()[0]

    # Mark the cuts that may be the best, and the open bins that may hold a better one.
    needed_by_test: Numbers = False
    if constraints.confidence is not None:
        test = _guarantee(sweep)
        cuts, stay = _contenders(sweep, opened, test.require())
        stay = stay & test.met[opened] & test.met[opened + 1]
        needed_by_test = test.deciding()
    elif constraints:
        cuts, stay = _under_constraints(sweep, opened)
    else:
        cuts, stay = _contenders(sweep, opened, None)

    # The threshold of a cut lies midway between two scores, so the bins beside it must be looked into.
    is_beside_a_cut = cuts[:-1] | cuts[1:]
    is_open = np.zeros(len(bins.low), dtype=bool)
    is_open[opened] = stay | is_beside_a_cut[opened]
    return bins.merged(cuts | needed_by_test, is_open)


def open_unsettled(sweep: BinnedSweep) -> Bins:
    """Leave open only the bins that a guarantee must look into. A failed test can rule out many later cuts."""
    opened = sweep.bins.is_open.nonzero()[0]
    is_open = np.zeros(len(sweep.bins.low), dtype=bool)
    is_open[opened] = _guarantee(sweep).unsettled(opened)
    return sweep.bins._replace(is_open=is_open)


def _guarantee(sweep: BinnedSweep) -> GuaranteeTest:
    test = sweep.objective.constraints.test(sweep.values)
    assert isinstance(test, GuaranteeTest)
    return test


def _under_constraints(sweep: BinnedSweep, opened: Array) -> tuple[Array, Array]:
    """Mark the cuts that may be the best allowed one, and the open bins that may hold a better one."""
    constraints = sweep.objective.constraints
    test = constraints.test(sweep.values)
    targets = [
        _BoundedConstraint(metric.constraint, values, sweep.bounds(metric, opened))
        for metric, values in zip(constraints.metrics, test.values, strict=True)
    ]
    possible = [target.may_hold() for target in targets]
    if test.met.any():
        cuts, stay = _contenders(sweep, opened, test.met)
        return cuts, stay & _all(possible, len(opened))
    cuts, stay = _deciding_the_error(targets, test, possible, len(opened))
    return cuts, stay | _all(possible, len(opened))


def _contenders(sweep: BinnedSweep, opened: Array, allowed: Array | None) -> tuple[Array, Array]:
    """Mark the cuts that may still be the best, and the open bins that may hold it."""
    objective = sweep.objective
    ceiling = _ceiling(objective, sweep.bounds(objective.metric, opened))
    utility = sweep.utility()
    if allowed is not None:
        utility = np.where(allowed, utility, -np.inf)
    top = utility.max()
    if top == -np.inf:
        # Any allowed cut will do to show that the fault lies with the metric.
        cuts = np.zeros(len(utility), dtype=bool)
        cuts[0 if allowed is None else allowed.argmax()] = True
        return cuts, ceiling > top

    tolerance = objective.tolerance(top)
    cuts = utility >= top - _MARGIN * tolerance
    stay = ceiling >= top - _MARGIN * tolerance
    if np.count_nonzero(cuts) == 1:
        return cuts, stay

    # Several cuts tie. On such a plateau, the tie rule can rule out most of them.
    best = objective.best(utility, sweep.errors, allowed)
    best_utility = utility[best]
    best_errors = sweep.errors[best]
    slack = 1e-11 * sweep.errors.max()

    def may_win(utility: Array, errors: Array, highest_cut: Array) -> Array:
        has_more_errors = errors > best_errors + slack
        is_only_lower = (errors >= best_errors) & (highest_cut < best)
        return (utility > best_utility + _SAME * tolerance) | ~(has_more_errors | is_only_lower)

    cuts &= may_win(utility, sweep.errors, np.arange(len(utility)))
    return cuts, stay & may_win(ceiling, sweep.fewest_errors(opened), opened + 1)


def _ceiling(objective: Objective, bounds: Bounds) -> Numbers:
    """Return the highest utility that each bin may hold."""
    ceiling = bounds.high if objective.sign > 0 else -bounds.low
    if not np.count_nonzero(bounds.void):
        return ceiling
    undefined = objective.utility(Values(np.float64(objective.metric.at_zero_division.value), np.True_))
    return np.where(bounds.void, np.where(bounds.doubtful, undefined, -np.inf), ceiling)


def _deciding_the_error(
    targets: list[_BoundedConstraint], test: ConstraintTest, possible: list[Array], n_open: int
) -> tuple[Array, Array]:
    """Mark the cuts and bins that decide what the error would call reachable, while no cut is known to be allowed."""
    cuts = np.zeros(len(test.met), dtype=bool)
    stay = np.zeros(n_open, dtype=bool)
    for index, target in enumerate(targets):
        others = [other for other in range(len(targets)) if other != index]
        others_hold = test.others_hold(index)
        others_may_hold = _all([possible[other] for other in others], n_open)

        # The error gives the best value while the other constraints hold or, if they never do, the best of all.
        counts = ~target.values.undefined & ~np.isnan(target.values.value)
        is_joint = (counts & others_hold).any()
        if is_joint:
            counts &= others_hold
        reached = np.where(counts, target.constraint.sign * target.values.value, -np.inf)
        cuts[reached.argmax()] = True

        # A bin stays if it may hold a better value, or the first cut at which the others hold.
        to_beat = reached.max()
        if np.isfinite(to_beat):
            to_beat += _CONSTRAINT_MARGIN * abs(to_beat)
        may_beat = target.constraint.sign * target.ends[0] > to_beat
        may_matter = may_beat & others_may_hold if is_joint else may_beat | others_may_hold
        stay |= may_matter & ~target.bounds.void

        # The error also says whether the other constraints rule out any cut at all.
        cuts[others_hold.argmin()] = True
        if others_hold.all():
            for other in others:
                stay |= targets[other].may_fail()
    return cuts, stay


def _all(conditions: list[Array], size: int) -> Array:
    every = np.ones(size, dtype=bool)
    for condition in conditions:
        every &= condition
    return every
