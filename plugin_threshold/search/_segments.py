"""Choosing a threshold for each segment.

1. `each` constraints rule out single cuts. `gap` and `ratio` constraints become windows (`_windows.py`).
2. Inside those, a macro average is best when each segment is. A pooled metric is maximised by Dinkelbach's method.
3. That is exact for a linear-fractional metric, if the rule also meets any constraints on the pooled rows. Otherwise
   we take the best of many linear trade-offs, try every combination of the cuts that are nearly as good, and end with
   coordinate ascent. In a small problem those combinations are all there are, so it is exact too.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, total
from .._counts.cuts import just_above
from .._counts.tally import Tally
from .._errors import InfeasibleError, argument, listed
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._averages import across_segments
from ..metrics._constraints import BoundedMetric, ConstraintTest
from ..metrics._expression import Values
from ..metrics._objective import Objective
from ..metrics._ties import best_candidate
from ._base import Search
from ._coordinate_ascent import ascend
from ._problem import Found, Problem
from ._ratio import gain_toward, maximise_pooled, most_gain, thresholds_of_rule
from ._smooth import expected_tally
from ._sweep import Sweep
from ._windows import Windows

_MOST_TO_ENUMERATE = 100_000
_ANGLES = 9
_HALVINGS = 8
_NEVER = -1e100


def search_segments(sample: Sample, objective: Objective, search: Search, on_infeasible: str = "raise") -> Found:
    """Find a threshold for each of the task's segments, and the shared one for any other."""
    names = sample.task.segments
    assert names is not None
    assert sample.segments is not None
    shared = _shared_threshold(Cells.of(sample), objective, search, on_infeasible)

    # Each segment is a part. A resample of the rows may lack some.
    sizes = np.bincount(sample.segments, minlength=len(names))
    present = np.flatnonzero(sizes)
    order = np.argsort(sample.segments.astype(np.min_scalar_type(len(names))), kind="stable")
    cells = Cells.of(sample.take(order), starts=np.append(0, sizes[present].cumsum()))
    sweep = Sweep(Tally.of(cells), objective, expected=expected_tally(cells, search))

    found = _search_parts(sweep, names[present].tolist(), search, shared, on_infeasible)
    thresholds = np.full(len(names), shared)
    thresholds[present] = found.threshold
    return found._replace(threshold=thresholds, fields={"segments": names, "shared_threshold": shared})


def _shared_threshold(cells: Cells, objective: Objective, search: Search, on_infeasible: str) -> float:
    """Find the best threshold for all segments. It meets the targets on the pooled rows, if one threshold can."""
    constraints = objective.constraints
    pooled = constraints.among(metric for metric in constraints.metrics if metric.across in ("pooled", "each"))
    try:
        return search.find(Problem(cells, replace(objective, constraints=pooled))).threshold
    except InfeasibleError:
        if on_infeasible == "never":
            # A new segment is not flagged where the target is likely to be out of its reach too.
            return float(just_above(cells.scores.max()))
        return search.find(Problem(cells, replace(objective, constraints=constraints.among([])))).threshold


def _search_parts(sweep: Sweep, names: Sequence[object], search: Search, shared: float, on_infeasible: str) -> Found:
    """Find the thresholds of the sweep's parts. `shared` is the best one for all segments."""
    objective = sweep.objective

    # Step 1.
    allowed, is_infeasible = _allowed_in_each(sweep, names, on_infeasible)
    spreads = [metric for metric in objective.constraints.metrics if metric.across in ("gap", "ratio")]
    values = [_values_of_spread(sweep, allowed, metric, names) for metric in spreads]
    best: Callable[[Array], Array] = functools.partial(most_gain, sweep, allowed)
    if spreads:
        best = Windows(sweep, allowed, [metric.constraint for metric in spreads], values).best

    # Step 2.
    if objective.metric.across == "macro":
        rule = best(_gain_of_each(sweep, allowed))
        n_rounds = 1
        is_exact = sweep.is_exact
    else:
        rule, n_rounds, is_exact = maximise_pooled(sweep, best)

    # Step 3.
    ascent = _Ascent(sweep, allowed, rule)
    if not (is_exact and ascent.test().met.all()):
        gain = ascent.try_trade_offs(best, sweep.tally.cuts_at(shared))
        is_exact = ascent.try_combinations(gain)
        if not is_exact:
            n_rounds += ascend(ascent, search)[0]
    _require_met(ascent.test())

    thresholds = thresholds_of_rule(sweep.tally, ascent.rule, shared)
    thresholds[is_infeasible] = np.inf
    name = "exhaustive" if sweep.is_exact else search.name
    return Found(thresholds, name, is_exact and sweep.is_exact, n_iter=n_rounds)


def _allowed_in_each(sweep: Sweep, names: Sequence[object], on_infeasible: str) -> tuple[Array, Array]:
    """Mark the cuts that meet the constraints on each segment, and the segments that have none.

    Those are named in an error or, with "never", allowed only the cut that flags no row.
    """
    constraints = sweep.objective.constraints
    each = constraints.among(metric for metric in constraints.metrics if metric.across == "each")
    allowed = np.ones(len(sweep.errors), dtype=bool)
    is_infeasible = np.zeros(len(names), dtype=bool)
    if not each:
        return allowed, is_infeasible
    faults = {}
    for part, name in enumerate(names):
        cuts = sweep.tally.cuts_of(part)
        test = each.test_counts(sweep.observed[cuts])
        allowed[cuts] = test.met
        is_infeasible[part] = not test.met.any()
        if is_infeasible[part] and on_infeasible == "raise":
            faults[name] = test.why_not()
    if faults:
        (first, reason), *others = faults.items()
        if others:
            also = f" The target is also out of reach for {listed([name for name, _ in others], 100)}."
        else:
            also = ""
        way_out = f"To flag no row of such segments, pass {argument('on_infeasible', 'never')}."
        raise InfeasibleError(f"For the segment {first!r}: {reason}{also} {way_out}")
    allowed[sweep.tally.last_cuts[is_infeasible]] = True
    return allowed, is_infeasible


def _values_of_spread(sweep: Sweep, allowed: Array, metric: BoundedMetric, names: Sequence[object]) -> Array:
    """Evaluate the metric of a gap or a ratio at every cut, and take the cuts where it has no value from `allowed`."""
    value, undefined = metric.of_counts(sweep.observed)
    allowed &= ~undefined & np.isfinite(value)
    if metric.across == "ratio":
        allowed &= value > 0
    lacking = np.flatnonzero(~np.logical_or.reduceat(allowed, sweep.tally.first_cuts))
    if len(lacking):
        raise InfeasibleError(
            f"{metric.constraint.text!r} cannot be met, because {metric.name} has no usable value in the segment "
            f"{listed([names[index] for index in lacking.tolist()])}. "
            "Merge such segments with others, or collect more rows."
        )
    return value


def _gain_of_each(sweep: Sweep, allowed: Array) -> Array:
    """Rate each cut by its own segment's metric, and take the cuts where that has no value from `allowed`."""
    utility = sweep.utility()
    has_value = allowed & (utility > _NEVER)
    # A segment that has no value at any cut still needs one.
    segment_has_value = np.logical_or.reduceat(has_value, sweep.tally.first_cuts)
    allowed &= has_value | ~sweep.tally.at_cuts(segment_has_value)
    return np.where(has_value, utility, 0.0)


def _require_met(test: ConstraintTest) -> None:
    """Refuse a rule that misses its targets, and say how near it comes."""
    if test.met.all():
        return
    targets = " and ".join(repr(constraint.text) for constraint in test.constraints)
    reached = ", ".join(f"{c.name} = {v.value[0]:.4g}" for c, v in zip(test.constraints, test.values, strict=True))
    raise InfeasibleError(
        f"The search found no thresholds that meet {targets}. "
        f"The nearest rule that it found has {reached}. Relax a target, or merge small segments."
    )


class _Ascent:
    """A rule that moves among the `allowed` cuts: to meet the constraints first, and then to gain."""

    def __init__(self, sweep: Sweep, allowed: Array, rule: Array) -> None:
        self.sweep = sweep
        self.allowed = allowed
        self.rule = rule
        self.objective = sweep.objective
        self.metrics = [metric for metric in self.objective.constraints.metrics if metric.across != "each"]

    def __len__(self) -> int:
        return self.sweep.tally.n_parts

    def test(self) -> ConstraintTest:
        """Test the rule against the constraints that tie the segments together."""
        return self._test(lambda metric: metric.of_parts(self.sweep.observed[self.rule[None]]))

    def try_trade_offs(self, best: Callable[[Array], Array], shared: Array) -> Array:
        """Take the best of the shared threshold and of some linear trade-offs. Returns the best one's gains."""
        rule_at = functools.cache(lambda angle: best(gain_toward(self.sweep, angle)))
        rules = [self.rule]
        if self.allowed[shared].all():
            rules.append(shared)

        # Each round looks between the best angle and its neighbours.
        angles = np.linspace(0, np.pi / 2, _ANGLES)
        width = np.pi / 2 / (_ANGLES - 1)
        for _ in range(_HALVINGS):
            angle = angles[self._take_best(np.array([*map(rule_at, angles)]))]
            rules.append(self.rule)
            width /= 2
            angles = np.unique(np.clip([angle - width, angle, angle + width], 0, np.pi / 2))
        self._take_best(np.array(rules))
        return gain_toward(self.sweep, angle)

    def try_combinations(self, gain: Array) -> bool:
        """Combine as many cuts as there is room for, from those whose gain is nearest to the rule's. True if all."""
        tally = self.sweep.tally
        distance = np.abs(gain - tally.at_cuts(gain[self.rule]))
        distance[self.rule] = -1
        cuts = np.flatnonzero(self.allowed)

        room = _MOST_TO_ENUMERATE / len(self)
        chosen: list[list[int]] = [[] for _ in range(len(self))]
        for cut in cuts[np.argsort(distance[cuts], kind="stable")]:
            own = chosen[tally.first_cuts.searchsorted(cut, "right") - 1]
            if own:
                # One more cut for this segment multiplies the number of combinations.
                room = room * len(own) / (len(own) + 1)
                if room < 1:
                    break
            own.append(cut)
        self._take_best(np.array([*itertools.product(*map(sorted, chosen))]))
        return sum(map(len, chosen)) == len(cuts)

    def improve(self, index: int, search: Search) -> bool:
        """Try every cut of one segment."""
        own_cuts = self.sweep.tally.cuts_of(index)
        cuts = own_cuts.start + np.flatnonzero(self.allowed[own_cuts])
        others = np.delete(self.rule, index)

        utility, is_nearest = self._judge(lambda metric, counts: _with_others(metric, counts[cuts], counts[others]))
        now = cuts.searchsorted(self.rule[index])
        best = self._choose(utility, self.sweep.errors[cuts], is_nearest)
        if is_nearest[now] and not self.objective.is_gain(utility[best], utility[now]):
            return False
        self.rule = np.insert(others, index, cuts[best])
        return True

    def _take_best(self, rules: Array) -> int:
        utility, nearest = self._judge(lambda metric, counts: metric.of_parts(counts[rules]))
        best = self._choose(utility, self.sweep.errors[rules].sum(axis=1), nearest)
        self.rule = rules[best]
        return best

    def _judge(self, evaluate: Callable[[AveragedMetric, Confusion], Values]) -> tuple[Array, Array]:
        """Return the utility of some rules, and which of them meet the constraints or come nearest."""
        utility = np.maximum(self.objective.utility(evaluate(self.objective.metric, self.sweep.counts)), _NEVER)
        nearest = self._test(lambda metric: evaluate(metric, self.sweep.observed)).nearest()
        return utility, np.broadcast_to(nearest, utility.shape)

    def _choose(self, utility: Array, errors: Array, nearest: Array) -> int:
        return best_candidate(utility, errors, nearest, self.objective.tolerance) or 0

    def _test(self, evaluate: Callable[[AveragedMetric], Values]) -> ConstraintTest:
        return ConstraintTest([metric.constraint for metric in self.metrics], [*map(evaluate, self.metrics)])


def _with_others(metric: AveragedMetric, own: Confusion, others: Confusion) -> Values:
    """Evaluate a metric across the segments, at each of some cuts of one while the `others` stay."""
    if metric.across == "pooled":
        return metric.of_counts(own + total(others))
    own_values = metric.of_counts(own)
    other_values = metric.of_counts(others)
    if metric.across == "macro":
        # The sum ranks the cuts as the mean does.
        return Values(
            np.nan_to_num(own_values.value) + np.nansum(other_values.value), np.zeros(len(own.tp), dtype=bool)
        )
    low = np.minimum(own_values.value, other_values.value.min(initial=np.inf))
    high = np.maximum(own_values.value, other_values.value.max(initial=-np.inf))
    undefined = own_values.undefined | other_values.undefined.any()
    return across_segments(str(metric.across), low, high, undefined, sign=metric.sign)
