"""What every shared threshold would do, for pictures and tables to read off."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.binned import wide_cuts
from .._counts.cells import Cells
from .._counts.confusion import Confusion
from .._counts.cuts import just_above
from .._counts.tally import Tally
from .._evidence.tuned import TunedRuleOnSample
from .._rule.rule import DecisionRule
from .._tuning.tune import value_of
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric, average_metric
from ..metrics._expression import Values
from ..metrics._metric import Metric
from ..metrics._objective import Objective
from ..search._problem import Problem
from ..search._sweep import Sweep
from .axis import Axis, choose_axis

# Enough for a step of the curve to be no wider than about a pixel, and few enough for a small SVG.
_POINTS = 300
_BLACK_BOX_POINTS = 20
_REGION_EDGES = 100


class Curve:
    """Every cut of two classes, or every cut that all labels could share.

    `edges` holds the highest threshold that gives each cut: the lowest score that it flags. Those are upright, and
    `sign` turns them into the thresholds that users see, which the methods take and return.
    """

    def __init__(self, tuned: TunedRuleOnSample, problem: Problem, rates: dict[str, AveragedMetric]) -> None:
        self.tuned = tuned
        self.objective = problem.objective
        self._rate_metrics = rates.values()
        self.sign = 1.0 if tuned.plan.direction == "higher" else -1.0
        self.average = str(rates["recall"].average)
        self._cells = problem.cells
        sweep = Sweep.of(problem)
        metric = problem.objective.metric
        scores = sweep.tally.scores
        self.counts = _pooled_counts(tuned, sweep)
        self.edges = np.concatenate([scores, just_above(scores[-1:])], dtype=np.float64)
        # Rows that did not tune the rule may have no threshold that meets the constraints.
        is_met = self.objective.constraints.test(sweep.values).met  # one True, if there are no constraints
        self._allowed = np.broadcast_to(is_met, len(self.edges))
        self._rates = {name: sweep.values(rate) for name, rate in rates.items()}
        self._values = None if metric.is_black_box else sweep.values(metric)
        self._call = functools.cache(problem.call) if problem.call else None

    def at(self, thresholds: Array) -> dict[str, Array]:
        """Return the metric, the rates and the counts at some thresholds."""
        cuts = np.searchsorted(self.edges[:-1], self.sign * thresholds)
        if self._values is None:
            values = self._called(cuts)
        else:
            values = Values(*(part[cuts] for part in self._values))
        rates = {name: np.where(rate.undefined[cuts], np.nan, rate.value[cuts]) for name, rate in self._rates.items()}
        return {
            "threshold": thresholds,
            "value": np.where(np.isfinite(self.objective.utility(values)), values.value, np.nan),
            **rates,
            **dict(zip(("tp", "fp", "fn", "tn"), self.counts[cuts], strict=True)),
            "allowed": self._allowed[cuts],
        }

    def rates_of(self, rule: DecisionRule) -> tuple[float, float]:
        """Give the precision and the recall of a rule, which may have a threshold per label."""
        precision, recall = self._rate_metrics
        return value_of(rule, self.tuned.sample, precision), value_of(rule, self.tuned.sample, recall)

    def axis(self, marks: list[float]) -> Axis:
        """Choose the scale and the range that show these scores best."""
        scores = self.edges[:-1]
        passed = self._share_passed()
        if self.sign < 0:
            return choose_axis(-scores[::-1], 1 - passed[:-1][::-1], marks)
        return choose_axis(scores, passed[1:], marks)

    def thin(self, axis: Axis) -> Array:
        """Choose a bounded number of cuts that keep the shape of the curve, and give their edges."""
        n_points = _BLACK_BOX_POINTS if self._values is None else _POINTS
        last = len(self.edges) - 1
        if last < 2 * n_points:
            return self.sign * self.edges

        # Keep both ends, and cuts that are evenly spaced on the axis and among the rows.
        on_axis = np.searchsorted(self.edges, self.sign * axis.grid(n_points))
        among_rows = np.searchsorted(self._share_passed(), np.linspace(0, 1, n_points))
        kept: list[Any] = [[0, last], on_axis, among_rows]
        if self._values is not None:
            best = self.objective.utility(self._values).argmax()
            # The cut before each one on the axis keeps a long flat stretch in its place.
            kept += [on_axis - 1, [best]]

        # Keep both sides of some edges of the region that meets the constraints.
        flips = np.flatnonzero(np.diff(self._allowed))
        n_flips = min(len(flips), _REGION_EDGES, n_points // 3)
        flips = flips[np.linspace(0, len(flips) - 1, n_flips, dtype=np.intp)]
        kept += [flips, flips + 1]

        cuts = np.unique(np.concatenate(kept).clip(0, last))
        return self.sign * self.edges[cuts]

    def with_wide_steps(self, thresholds: Array, marks: list[float], fewest: int) -> Array:
        """Thin the thresholds, so that each step between them, or to a mark, has none or `fewest` of each class."""
        cuts = np.unique(np.searchsorted(self.edges[:-1], self.sign * thresholds))
        marked = np.searchsorted(self.edges[:-1], self.sign * np.array(marks))
        tally = Tally.of(Cells(self._cells.scores, self._cells.truth))
        sizes = np.column_stack([tally.negatives, tally.positives])  # (distinct scores, 2)
        return self.sign * self.edges[wide_cuts(sizes, cuts, marked, fewest)]

    def _share_passed(self) -> Array:
        """Give the share of the scores that each cut has passed, from 0 to 1. The classes count alike."""
        shares = []
        for cleared in (self.counts.fn, self.counts.tn):
            passed = cleared - cleared[0]
            if passed[-1] > 0:
                shares.append(passed / passed[-1])
        return np.mean(shares, axis=0)

    def _called(self, cuts: Array) -> Values:
        assert self._call is not None
        return Values(np.array([self._call(edge) for edge in self.edges[cuts]]), np.zeros(len(cuts), dtype=bool))


def curve_of(tuned: TunedRuleOnSample) -> Curve | None:
    """Return the curve of a single threshold, unless the form has none or there is no score for it to move."""
    sample = tuned.sample
    plan = tuned.plan
    metric = tuned.plan.metric
    if sample.task.kind == "multiclass" or metric.across == "macro" or tuned.has_gaps:
        return None
    if sample.task.kind == "binary":
        average = "instance" if metric.average == "instance" else "binary"
    else:
        average = "micro" if metric.is_black_box else metric.average or "micro"
    rates = {name: average_metric(Metric(name), sample.task, average) for name in ("precision", "recall")}
    rates = {name: replace(rate, across=metric.across) for name, rate in rates.items()}
    shared = replace(plan, objective=_shared_objective(tuned))
    problem = tuned.rule._form.problem(sample.upright(plan.direction), shared, [*rates.values()])
    if problem is not None and len(problem.cells.scores):
        return Curve(tuned, problem, rates)
    return None


def _pooled_counts(tuned: TunedRuleOnSample, sweep: Sweep) -> Confusion:
    """Give the counts of all cells at every cut, in weight if there are weights."""
    sample = tuned.sample
    plan = tuned.plan
    if plan.metric.average != "instance" or sample.weight is None:
        return sweep.counts

    # An average over rows weighs their values and not their counts, so the same cells are swept again.
    pooled = Objective(average_metric(Metric("recall"), sample.task, "micro"))
    problem = tuned.rule._form.problem(sample.upright(plan.direction), replace(plan, objective=pooled))
    assert problem is not None
    return Sweep.of(problem).counts


def _shared_objective(tuned: TunedRuleOnSample) -> Objective:
    """Return the objective, with the constraints as far as a single threshold on these rows can be held to them."""
    objective = tuned.plan.objective
    sample = tuned.sample
    if tuned.plan.form.per_label or tuned.plan.form.segmented:
        return Objective(objective.metric)
    # With groups or a population, the guarantee comes from other rows than those that are drawn.
    if tuned.confidence is None or sample.groups is not None or tuned.expected is not None:
        objective = objective.without_confidence()
    return objective.for_rows(sample.truth, sample.weight)
