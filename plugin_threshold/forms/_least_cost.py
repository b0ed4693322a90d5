"""Several classes under a cost matrix or a weighted kappa: predict the class of least expected cost.

That is the best rule for true probabilities. An offset for each class, tuned by coordinate ascent, corrects those that
are poorly calibrated. Scores that are not probabilities have no expected cost, so they get class weights instead.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._counts.cells import Cells
from .._counts.cuts import thresholds_of_cuts
from .._counts.tally import Tally
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._matrix import MatrixMetric
from ..metrics._objective import Objective
from ..metrics._ties import best_candidate
from ..search._base import Search
from ..search._coordinate_ascent import ascend
from ..search._exhaustive import ExhaustiveSearch
from ..search._problem import Found
from ..search._ratio import dinkelbach
from ..search._smooth import class_probabilities
from ._base import Plan, Rule, require_sweep
from ._multiclass import ClassWeights
from ._words import show_number


class LeastCost(ClassWeights):
    """The form for several classes and a metric of the whole confusion matrix."""

    title = "Rule"

    def check_plan(self, plan: Plan) -> None:
        require_sweep(plan)

    def tune(self, sample: Sample, plan: Plan) -> Found:
        if sample.scores.min() < 0 or sample.scores.max() > 1 + 1e-6:
            return super().tune(sample, plan)
        assert plan.metric.of_matrix is not None
        expected = class_probabilities(sample, plan.search)
        search = ExhaustiveSearch()
        membership = np.eye(sample.scores.shape[1])[sample.truth] if expected is None else expected
        ascent = _Offsets(sample, plan.objective, plan.metric.of_matrix, membership)
        n_rounds, converged = ascend(ascent, search)
        fields = {"costs": ascent.costs, "class_offsets": ascent.offsets - ascent.offsets.max()}
        return Found(
            None, search.name if expected is None else plan.search.name, False, converged, n_rounds, fields=fields
        )

    def settle(self, rule: Rule) -> None:
        if rule.class_offsets is None or rule.costs.shape != rule.class_offsets.shape * 2:
            raise ValueError("costs must be a square table with a row for each class, and go with class_offsets.")

    def decide(self, rule: Rule, scores: Array) -> Array:
        return self.margins(rule, scores, as_logits=False).argmax(axis=1)

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        if columns.size and columns.min() < 0:
            raise ValueError(
                "This rule takes probabilities, but some scores are negative. Pass predict_proba's output."
            )
        return rule.class_offsets - _expected_costs(columns, rule.costs)

    def needs_probabilities(self, rule: Rule) -> bool:
        return True

    def numbers(self, rule: Rule) -> Array:
        return rule.class_offsets

    def name_of_numbers(self) -> str:
        return "offset"

    def short_numbers(self, rule: Rule, scores: Array) -> Array:
        expected, decided = _expected_costs(scores, rule.costs), self.decide(rule, scores)
        shorter = (rule.class_offsets.round(decimals) + 0.0 for decimals in range(2, 16))
        return next(
            (each for each in shorter if ((each - expected).argmax(axis=1) == decided).all()), rule.class_offsets
        )

    def describe(self, rule: Rule, numbers: Array) -> str:
        return f"Predict the class with the least expected cost, after an offset for each of {len(numbers)} classes."

    def describe_columns(self, rule: Rule, numbers: Array, columns: Sequence[str], *, percent: bool) -> list[str]:
        lines = ["Decide the class with the lowest of these:"]
        for label, costs, offset in zip(rule.classes.tolist(), rule.costs.T, numbers, strict=True):
            terms = (f"{show_number(cost)} * {column}" for cost, column in zip(costs, columns, strict=True) if cost)
            lines.append(f"  {label!r}: {' + '.join([*terms, show_number(-offset)])}")
        return lines

    def to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> str:
        terms = (graph.add("Mul", graph.columns(scores, [index]), costs) for index, costs in enumerate(rule.costs))
        adjusted = graph.add("Sub", rule.class_offsets, functools.reduce(functools.partial(graph.add, "Add"), terms))
        return graph.labels(rule.classes, graph.add("ArgMax", adjusted, axis=1, keepdims=0))

    def to_sql(self, sql: Any, rule: Rule) -> Any:
        sql.require_few(len(rule.classes), 30)
        adjusted = []
        for costs, offset in zip(rule.costs.T, rule.class_offsets, strict=True):
            terms = (score * sql.number(cost) for score, cost in zip(sql.scores, costs, strict=True))
            adjusted.append(sql.number(offset) - functools.reduce(operator.add, terms))
        return sql.argmax(adjusted, sql.labels(rule.classes))


def _expected_costs(scores: Array, costs: Array) -> Array:
    """The terms are added in the order of the classes, so that any other program can get the very same floats."""
    return functools.reduce(operator.iadd, (scores[:, [index]] * row for index, row in enumerate(costs)))


class _Offsets:
    """`membership` says how far each row belongs to each class: its label, or its probabilities."""

    def __init__(self, sample: Sample, objective: Objective, metric: MatrixMetric, membership: Array) -> None:
        self.objective, self.metric, self.costs = objective, metric, metric.costs_for(membership.shape[1])
        self.weight = sample.weights()
        self.expected, self.actual = _expected_costs(sample.scores, self.costs), self.weight @ membership
        # By row and prediction.
        self.incurred = self.weight[:, None] * (membership @ self.costs)

        def on_tangent(offsets: Array) -> Array:
            return (self.costs - metric.tangent(self.actual, self.utility(offsets)))[0]

        self.offsets = dinkelbach(np.zeros(len(self.costs)), self.utility, on_tangent, objective)[0]

    def __len__(self) -> int:
        return len(self.offsets)

    def utility(self, offsets: Array) -> float:
        """The utility of the rule with these offsets."""
        decided = (offsets - offsets.max() - self.expected).argmax(axis=1)
        cost, predicted = (
            self.incurred[np.arange(len(decided)), decided].sum(),
            np.bincount(decided, self.weight, len(offsets)),
        )
        return self.objective.sign * float(self.metric.value(cost, self.actual, predicted))

    def improve(self, index: int, search: Search, *, must_move: bool) -> bool:
        """A row goes to this class, and not to its best rival, when its lead reaches minus the offset."""
        others, rows = self.offsets - self.expected, np.arange(len(self.weight))
        others[:, index] = -np.inf
        rival, size = others.argmax(axis=1), np.abs(self.costs).max()
        leads = ((-self.expected[:, index] - others[rows, rival]) / size).round(11) * size
        by_chance = self.weight[:, None] * (self.actual @ self.costs)[np.c_[rival, np.full(len(rows), index)]]
        gains = self.incurred[:, index] - self.incurred[rows, rival], by_chance[:, 1] - by_chance[:, 0]
        tally = Tally.of(Cells(leads, rival < 0, None, gains=gains))
        cost, chance = np.add(tally.gained(), [[self.incurred[rows, rival].sum()], [by_chance[:, 0].sum()]])
        ratio = (
            cost
            if self.metric.costs is not None
            else np.divide(cost, chance, out=np.full(len(cost), np.inf), where=chance > 0)
        )
        # The two outer cuts stand on a lead, where rounding would decide the row.
        thresholds = thresholds_of_cuts(tally.scores) + 1e-6 * size * np.r_[-1, np.zeros(len(cost) - 2), 1]
        cut = best_candidate(-ratio, None, None, self.objective.tolerance)
        if cut is None:
            return False
        best = thresholds[cut]
        offsets = np.where(np.arange(len(self)) == index, -best, self.offsets)
        utility = self.utility(offsets)
        if not utility - self.objective.tolerance(utility) > self.utility(self.offsets):
            return False
        self.offsets = offsets
        return True
