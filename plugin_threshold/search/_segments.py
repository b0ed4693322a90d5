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
from operator import methodcaller

import numpy as np

from .._counts.confusion import Confusion, total
from .._errors import InfeasibleError, listed
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._averages import across_segments
from ..metrics._constraints import ConstraintTest
from ..metrics._expression import Values
from ..metrics._objective import Constraints, Objective, best_candidate
from ._base import Search
from ._coordinate_ascent import ascend
from ._problem import Found
from ._ratio import Parts
from ._windows import Windows

_MOST_TO_ENUMERATE = 100_000
_ANGLES, _HALVINGS = 9, 8
_NEVER = -1e100


def search_segments(
    parts: Parts, names: Sequence[object], objective: Objective, search: Search, shared: float
) -> Found:
    """The thresholds. `shared` is the best one for all segments."""
    # Step 1.
    _rule_out_cuts(parts, names, objective.constraints)
    spreads = [metric for metric in objective.constraints.metrics if metric.across in ("gap", "ratio")]
    values = [metric.of_counts(parts.observed) for metric in spreads]
    for metric, (value, undefined) in zip(spreads, values, strict=True):
        parts.allowed &= ~undefined & np.isfinite(value) & (metric.across == "gap" or value > 0)
        if len(lacking := np.flatnonzero(~np.logical_or.reduceat(parts.allowed, parts.starts))):
            raise InfeasibleError(
                f"{metric.constraint.text!r} cannot be met, because {metric.name} has no usable value in the segment "
                f"{listed([names[index] for index in lacking.tolist()])}. "
                "Merge such segments with others, or collect more rows."
            )
    windows = Windows(parts, [m.constraint for m in spreads], [each.value for each in values]) if spreads else None
    best = parts.best if windows is None else windows.best
    # Step 2.
    if objective.metric.across == "macro":
        rule, n_rounds, exact = best(_gain_of_each(parts, objective)), 1, parts.counts is parts.observed
    else:
        rule, n_rounds, exact = parts.maximise(objective, best)
    # Step 3.
    ascent = _Ascent(parts, objective, rule)
    if not (exact and ascent.test().met.all()):
        exact = ascent.try_combinations(ascent.try_trade_offs(best, parts.cuts_at(shared)))
        n_rounds += 0 if exact else ascend(ascent, search)[0]
    if not (test := ascent.test()).met.all():
        reached = ", ".join(f"{c.name} = {v.value[0]:.4g}" for c, v in zip(test.constraints, test.values, strict=True))
        raise InfeasibleError(
            f"The search found no thresholds that meet {' and '.join(repr(c.text) for c in test.constraints)}. "
            f"The nearest rule that it found has {reached}. Relax a target, or merge small segments."
        )
    is_observed = parts.counts is parts.observed
    name = "exhaustive" if is_observed else search.name
    return Found(parts.thresholds(ascent.rule, shared), name, exact and is_observed, n_iter=n_rounds)


def _rule_out_cuts(parts: Parts, names: Sequence[object], constraints: Constraints) -> None:
    """Apply the constraints that bind each segment, and name every segment that cannot meet them."""
    each = constraints.among(metric for metric in constraints.metrics if metric.across == "each")
    faults = {}
    for part, name in enumerate(names if each else ()):
        counts = parts.observed[parts.run(part)]
        test = each.test(methodcaller("of_counts", counts))
        parts.allowed[parts.run(part)] = test.met
        if not test.met.any():
            faults[name] = test.why_not()
    if faults:
        (first, reason), *others = faults.items()
        also = f" The target is also out of reach for {listed([name for name, _ in others], 100)}." if others else ""
        raise InfeasibleError(f"For the segment {first!r}: {reason}{also}")


def _gain_of_each(parts: Parts, objective: Objective) -> Array:
    """A segment that has no value at any cut still needs one."""
    utility = objective.utility(objective.metric.of_counts(parts.counts))
    is_real = parts.allowed & (utility > _NEVER)
    has_value = np.repeat(np.logical_or.reduceat(is_real, parts.starts), parts.sizes)
    parts.allowed &= is_real | ~has_value
    return np.where(is_real, utility, 0.0)


class _Ascent:
    """A rule that moves to meet the constraints first, and then to gain."""

    def __init__(self, parts: Parts, objective: Objective, rule: Array) -> None:
        self.parts, self.objective, self.rule = parts, objective, rule
        self.metrics = [metric for metric in objective.constraints.metrics if metric.across != "each"]

    def __len__(self) -> int:
        return len(self.parts)

    def test(self) -> ConstraintTest:
        """The constraints that tie the segments together, at the rule."""
        return self._test(lambda metric: metric.of_parts(self.parts.observed[self.rule[None]]))

    def try_trade_offs(self, best: Callable[[Array], Array], shared: Array) -> Array:
        """Take the best of the shared threshold and of some linear trade-offs. Returns the best one's gains."""
        angles, width = np.linspace(0, np.pi / 2, _ANGLES), np.pi / 2 / (_ANGLES - 1)
        others, rule_at = (
            [self.rule, *[shared] * bool(self.parts.allowed[shared].all())],
            functools.cache(lambda angle: best(self.parts.toward(angle))),
        )
        for _ in range(_HALVINGS):
            angle = angles[self._take_best(np.array([*map(rule_at, angles)]))]
            others, width = [*others, self.rule], width / 2
            angles = np.unique(np.clip([angle - width, angle, angle + width], 0, np.pi / 2))
        self._take_best(np.array(others))
        return self.parts.toward(angle)

    def try_combinations(self, gain: Array) -> bool:
        """Combine as many cuts as there is room for, from those whose gain is nearest to the rule's. True if all."""
        parts, cuts = self.parts, np.flatnonzero(self.parts.allowed)
        distance = np.abs(gain - np.repeat(gain[self.rule], parts.sizes))
        distance[self.rule], room = -1, _MOST_TO_ENUMERATE / len(parts)
        chosen: list[list[int]] = [[] for _ in range(len(parts))]
        for cut in cuts[np.argsort(distance[cuts], kind="stable")]:
            own = chosen[parts.starts.searchsorted(cut, "right") - 1]
            if own and (room := room * len(own) / (len(own) + 1)) < 1:
                break
            own.append(cut)
        self._take_best(np.array([*itertools.product(*map(sorted, chosen))]))
        return sum(map(len, chosen)) == len(cuts)

    def improve(self, index: int, search: Search, *, must_move: bool) -> bool:
        """Try every cut of one segment."""
        parts, run = self.parts, self.parts.run(index)
        cuts, others = run.start + np.flatnonzero(parts.allowed[run]), np.delete(self.rule, index)

        def along(metric: AveragedMetric, counts: Confusion) -> Values:
            own, rest = counts[cuts], counts[others]
            if metric.across == "pooled":
                return metric.of_counts(own + total(rest))
            (value, undefined), (fixed, lacks) = metric.of_counts(own), metric.of_counts(rest)
            if metric.across == "macro":
                return Values(np.nan_to_num(value) + np.nansum(fixed), np.zeros(len(cuts), dtype=bool))
            low, high = np.minimum(value, fixed.min(initial=np.inf)), np.maximum(value, fixed.max(initial=-np.inf))
            return across_segments(str(metric.across), low, high, undefined | lacks.any(), sign=metric.sign)

        utility, nearest = self._judge(along)
        now = cuts.searchsorted(self.rule[index])
        best = self._choose(utility, parts.counts.fp[cuts] + parts.counts.fn[cuts], nearest)
        if nearest[now] and not utility[best] - self.objective.tolerance(utility[best]) > utility[now]:
            return False
        self.rule = np.insert(others, index, cuts[best])
        return True

    def _take_best(self, rules: Array) -> int:
        utility, nearest = self._judge(lambda metric, counts: metric.of_parts(counts[rules]))
        best = self._choose(utility, (self.parts.counts.fp[rules] + self.parts.counts.fn[rules]).sum(axis=1), nearest)
        self.rule = rules[best]
        return best

    def _judge(self, evaluate: Callable[[AveragedMetric, Confusion], Values]) -> tuple[Array, Array]:
        """The utility of some rules, and which of them meet the constraints or come nearest."""
        utility = np.maximum(self.objective.utility(evaluate(self.objective.metric, self.parts.counts)), _NEVER)
        nearest = self._test(lambda metric: evaluate(metric, self.parts.observed)).nearest()
        return utility, np.broadcast_to(nearest, utility.shape)

    def _choose(self, utility: Array, errors: Array, nearest: Array) -> int:
        return best_candidate(utility, errors, nearest, self.objective.tolerance) or 0

    def _test(self, evaluate: Callable[[AveragedMetric], Values]) -> ConstraintTest:
        return ConstraintTest([metric.constraint for metric in self.metrics], [*map(evaluate, self.metrics)])
