"""What every shared cut would do, to be read off at a few of them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._assessment.case import Case
from .._counts.cuts import just_above
from .._errors import InfeasibleError
from .._rule.rule import DecisionRule
from .._tuning.binary import binary_problem
from .._tuning.multilabel import shared_problem
from .._tuning.tune import value_of
from .._types import Array
from ..metrics._expression import Values
from ..metrics._guarantee import row_weights
from ..metrics._measure import make_measure
from ..metrics._metric import Metric
from ..metrics._objective import Objective, make_objective
from ..search._problems import BlackBoxProblem
from ._axis import Axis, choose_axis

# Enough for a step of the curve to be no wider than about a pixel, and few enough for a small SVG.
_POINTS = 300
_BLACK_BOX_POINTS = 20
_REGION_EDGES = 100


class Sweep:
    """Every cut of two classes, or every cut that all labels could share.

    `edges` holds the highest threshold that gives each cut: the lowest score that it flags.
    """

    def __init__(self, case: Case) -> None:
        self.case, self.objective = case, _shared_objective(case)
        sample, measure = case.sample, self.objective.measure
        binary = sample.task.kind == "binary"
        self.average = "binary" if binary else "micro" if measure.is_black_box else measure.average or "micro"
        rates = {name: make_measure(Metric(name), sample.task, self.average) for name in ("precision", "recall")}
        self._rate_measures = rates.values()
        # A problem prepares the sums of whatever its objective bounds.
        plan = replace(case.plan, objective=replace(self.objective, bounded=(*self.objective.bounded, *rates.values())))
        self._problem = binary_problem(sample, plan) if binary else shared_problem(sample, plan)
        self._called: dict[int, float] = {}
        if len(self._problem.cells.scores) == 0:
            self.edges = np.empty(0)
            return
        self._tally = tally = self._problem.cells.tally()
        self.edges = np.concatenate([tally.scores, just_above(tally.scores[-1:])], dtype=np.float64)
        self.counts, self._allowed = tally.sweep(), self._find_allowed()
        self._rates = {name: self._problem.sweep(rate, tally) for name, rate in rates.items()}
        self._values = None if measure.is_black_box else self._problem.sweep(measure, tally)

    def at(self, thresholds: Array) -> dict[str, Array]:
        """The metric, the rates and the counts at some thresholds."""
        cuts = np.searchsorted(self.edges[:-1], thresholds)
        values = self._call(cuts) if self._values is None else Values(*(part[cuts] for part in self._values))
        rates = {name: np.where(rate.undefined[cuts], np.nan, rate.value[cuts]) for name, rate in self._rates.items()}
        return {
            "threshold": thresholds,
            "value": np.where(np.isfinite(self.objective.merit(values)), values.value, np.nan),
            **rates,
            **dict(zip(("tp", "fp", "fn", "tn"), self.counts[cuts], strict=True)),
            "allowed": self._allowed[cuts],
        }

    def rates_of(self, rule: DecisionRule) -> tuple[float, float]:
        """The precision and the recall of a rule, which may have a cut per label."""
        precision, recall = (value_of(rule, self.case.sample, measure) for measure in self._rate_measures)
        return precision, recall

    def axis(self, marks: list[float]) -> Axis:
        """The scale and the range that show these scores best."""
        return choose_axis(self.edges[:-1], self._progress()[1:], marks)

    def thin(self, axis: Axis) -> Array:
        """The edges of a bounded number of cuts that keep the shape of the curve."""
        n_points = _BLACK_BOX_POINTS if self._values is None else _POINTS
        if len(self.edges) <= 2 * n_points:
            return self.edges
        on_axis = np.searchsorted(self.edges, axis.grid(n_points))
        kept = [[0, len(self.edges) - 1], on_axis, np.searchsorted(self._progress(), np.linspace(0, 1, n_points))]
        if self._values is not None:
            # The cut before each one on the axis keeps a long flat stretch in its place.
            kept += [on_axis - 1, [self.objective.merit(self._values).argmax()]]
        flips = np.flatnonzero(np.diff(self._allowed))
        flips = flips[np.linspace(0, len(flips) - 1, min(len(flips), _REGION_EDGES, n_points // 3), dtype=np.intp)]
        return self.edges[np.unique(np.clip(np.concatenate([*kept, flips, flips + 1]), 0, len(self.edges) - 1))]

    def _progress(self) -> Array:
        """From 0 to 1, the share of the scores that each cut has passed. The classes count alike."""
        sides = [side - side[0] for side in (self.counts.fn, self.counts.tn)]
        return np.mean([side / side[-1] for side in sides if side[-1] > 0], axis=0)

    def _find_allowed(self) -> Array:
        if not self.objective.constraints:
            return np.ones(len(self.edges), dtype=bool)
        # Rows that did not tune the rule may have no cut that meets the constraints.
        with suppress(InfeasibleError):
            return np.asarray(self.objective.allowed(lambda measure: self._problem.sweep(measure, self._tally)))
        return np.zeros(len(self.edges), dtype=bool)

    def _call(self, cuts: Array) -> Values:
        assert isinstance(self._problem, BlackBoxProblem)
        for cut in set(cuts.tolist()) - self._called.keys():
            self._called[cut] = self._problem.value(self.edges[cut])
        return Values(np.array([self._called[cut] for cut in cuts.tolist()]), np.zeros(len(cuts), dtype=bool))


def _shared_objective(case: Case) -> Objective:
    """The objective, with the constraints as far as a shared cut on these rows can be held to them."""
    objective = case.plan.objective
    if case.plan.per_label:
        return make_objective(objective.measure)
    if case.sample.weight is not None:
        objective = objective.for_weight(float(case.sample.weight.mean()))
    # With groups the guarantee comes from one row of each, and not from the rows that are drawn.
    if case.confidence is None or case.sample.groups is not None:
        return replace(objective, confidence=None)
    return replace(objective, row_weights=row_weights(objective.constraints, case.sample.truth, case.sample.weight))
