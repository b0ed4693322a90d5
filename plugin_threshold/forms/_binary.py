"""Two classes: a row is positive when its score reaches one threshold."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._counts.cells import Cells
from .._counts.cuts import flag
from .._inputs.sample import Sample
from .._inputs.scores import task_scores
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..search._problem import Found, Problem
from ._base import Form, Plan, Rule
from ._thresholds import is_any_stuck, signed_distance
from ._words import as_condition, name_of_score, reaching, score_is, short_threshold


class Binary(Form):
    """The form for two classes."""

    kind = "binary"
    is_single = True
    title = "Threshold"

    def tune(self, sample: Sample, plan: Plan) -> Found:
        return plan.search.find(self.problem(sample, plan))

    def problem(self, sample: Sample, plan: Plan, also: Sequence[AveragedMetric] = ()) -> Problem:
        def call(threshold: float) -> float:
            return plan.metric.on_sample(sample, flag(sample.scores, threshold))

        cells = Cells(sample.scores, sample.truth, sample.weight)
        return Problem(cells, plan.objective, call=call if plan.metric.is_black_box else None)

    def problems_in_blocks(self, sample: Sample, plan: Plan) -> list[Problem]:
        return [self.problem(sample, plan)]

    def is_stuck(self, sample: Sample, threshold: Any) -> bool:
        return is_any_stuck(sample, threshold)

    def decide(self, rule: Rule, scores: Array) -> Array:
        return flag(scores, rule.threshold)

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        scores = task_scores(rule._task, columns)
        decided = self.decide(rule, scores)
        if rule._task.positive == 0 and as_logits and columns.ndim == 2:
            # The model's ranking is that of its second column, whose tiny values the first rounds away.
            threshold = 1 - rule.threshold + np.finfo(columns.dtype).eps / 4
            return signed_distance(columns[:, 1], threshold, ~decided, as_logits=True)
        margins = signed_distance(scores, rule.threshold, decided, as_logits=as_logits)
        return margins if rule._task.positive else -margins

    def short_numbers(self, rule: Rule, scores: Array) -> float:
        return short_threshold(rule.threshold, scores)

    def describe(self, rule: Rule, numbers: float) -> str:
        subject = f"the {score_is(rule.response_method)}"
        if rule.difference:
            subject = f"its score minus that of {rule._task.neg_label!r} is"
        return f"Predict {rule.pos_label!r} when {subject} {reaching(rule, numbers)}."

    def describe_columns(self, rule: Rule, numbers: float, columns: Sequence[str], *, percent: bool) -> list[str]:
        condition = as_condition(rule, name_of_score(rule, columns), numbers, percent=percent)
        return [f"Decide {rule.pos_label!r} where {condition}, and else {rule._task.neg_label!r}."]

    def remarks(self, rule: Rule, scores: Array | None) -> list[str]:
        if scores is None:
            return []
        decided = rule._decide(scores)
        return ["That is every row here."] if decided.all() else [] if decided.any() else ["That is no row here."]

    def scores_to_onnx(self, graph: Any, rule: Rule, model_scores: str, columns: list[int]) -> str:
        positive = rule._task.positive
        own = graph.columns(model_scores, columns[positive])
        return graph.add("Sub", own, graph.columns(model_scores, columns[1 - positive])) if rule.difference else own

    def to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> str:
        passed = graph.cast(graph.add("GreaterOrEqual", scores, adjust(rule.threshold)), np.int64)
        return graph.labels(rule._task.decode(np.array([False, True])), passed)

    def to_sql(self, sql: Any, rule: Rule) -> Any:
        negative, positive = sql.labels(rule._task.decode(np.array([False, True])))
        return sql.case([(sql.reaches(sql.score, rule.threshold), positive)], negative)
