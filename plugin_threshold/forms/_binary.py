"""Two classes: a row is positive when its score reaches one threshold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._counts.cells import Cells
from .._counts.cuts import flag
from .._inputs.sample import Sample
from .._inputs.scores import task_scores
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..search._average_gains import pose_average
from ..search._problem import Found, Problem
from ._base import Form, Plan, Rule
from ._margins import signed_distance
from ._words import reaching, short_threshold, the_score_is


class Binary(Form):
    """The form for two classes."""

    kind = "binary"
    is_single = True

    def tune(self, sample: Sample, plan: Plan) -> Found:
        return plan.search.find(self.problem(sample, plan))

    def problem(self, sample: Sample, plan: Plan, also: Sequence[AveragedMetric] = ()) -> Problem:
        if plan.metric.average == "instance":
            # A row's weight scales its value, and not its counts.
            rows = Cells.of(replace(sample, weight=None), np.append(sample.instance_starts(), len(sample)))
            return pose_average(Cells.of(sample), rows, plan.objective, also, sample.instance_weight())
        cells = Cells.of(sample)
        if not plan.metric.is_black_box:
            return Problem(cells, plan.objective)

        def call(threshold: float) -> float:
            return plan.metric.on_sample(sample, flag(sample.scores, threshold))

        return Problem(cells, plan.objective, call=call)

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
        subject = the_score_is(rule)
        if rule.difference:
            subject = f"its score minus that of {rule._task.neg_label!r} is"
        return f"Predict {rule.pos_label!r} when {subject} {reaching(rule, numbers)}."

    def remarks(self, rule: Rule, scores: Array | None) -> list[str]:
        if scores is None:
            return []
        decided = rule._decide(scores)
        if decided.all():
            return ["That is every row here."]
        if not decided.any():
            return ["That is no row here."]
        return []
