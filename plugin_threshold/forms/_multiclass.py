"""Several classes: a weight for each, and the class with the highest weighted score is predicted.

Probabilities are multiplied by `class_weights`, and logits get `class_offsets` added. They are tuned by coordinate
ascent from equal weights. So among the classes that the rows have, the result is never worse than the highest score.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._inputs.sample import Sample
from .._types import Array
from ..search._class_offsets import ClassOffsets, weigh
from ..search._coordinate_ascent import ascend
from ..search._exhaustive import ExhaustiveSearch
from ..search._problem import Found
from ..search._smooth import class_probabilities
from ._base import Form, Plan, Rule
from ._thresholds import FEWEST_ROUNDED, TAIL
from ._words import DIGITS, rounded, show_number


class ClassWeights(Form):
    """The form for several classes."""

    kind = "multiclass"
    takes_direction = False
    title = "Class weights"
    rounds = 10

    def tune(self, sample: Sample, plan: Plan) -> Found:
        probabilities = class_probabilities(sample, plan.search)
        # Each step is exact for those probabilities, and must not smooth them again.
        search = ExhaustiveSearch() if plan.search.smooths else plan.search
        ascent = ClassOffsets(sample, plan.objective, probabilities)
        n_rounds, converged = ascend(ascent, search)
        # The rule itself has the last word, on the observed labels and with its own rounding.
        least = ascent.observed_utility(0 * ascent.offsets)
        steps = (share * ascent.offsets for share in (1, 0.5, 0.25, 0))
        offsets = next(step for step in steps if ascent.observed_utility(step) >= least)
        name = ascent.search_name if probabilities is None and ascent.search_name else plan.search.name
        return Found(None, name, False, converged, n_rounds, fields=ascent.fields(offsets))

    def is_stuck(self, sample: Sample, threshold: Any) -> bool:
        """Whether half the rows in a wrong class have the probability 0 for their own, which no weight can raise."""
        scores = sample.scores
        own = scores[np.arange(len(scores)), sample.truth]
        n_lost, n_wrong = np.count_nonzero(own == 0), np.count_nonzero(own < scores.max(axis=1))
        is_rounded = scores.min() == 0 and scores.min(where=scores > 0, initial=1) < TAIL
        return bool(is_rounded and n_lost >= max(n_wrong / 2, FEWEST_ROUNDED))

    def count_classes(self, rule: Rule) -> int:
        if rule.class_weights is not None and (rule.class_weights <= 0).any():
            raise ValueError(f"class_weights must be positive; got {rule.class_weights.tolist()}.")
        return len(rule.class_offsets if rule.class_weights is None else rule.class_weights)

    def decide(self, rule: Rule, scores: Array) -> Array:
        return weigh(scores, rule.class_weights, rule.class_offsets).argmax(axis=1)

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        return weigh(columns, rule.class_weights, rule.class_offsets)

    def needs_probabilities(self, rule: Rule) -> bool:
        return rule.class_weights is not None or super().needs_probabilities(rule)

    def numbers(self, rule: Rule) -> Array:
        return np.exp(rule.class_offsets) if rule.class_weights is None else rule.class_weights

    def name_of_numbers(self) -> str:
        return "weight"

    def short_numbers(self, rule: Rule, scores: Array) -> Array:
        weights, decided = self.numbers(rule), self.decide(rule, scores)
        for digits in DIGITS:
            short = np.array([rounded(weight, digits) for weight in weights.tolist()])
            with np.errstate(divide="ignore"):
                weighed = scores + np.log(short) if rule.class_weights is None else scores * short
            if (weighed.argmax(axis=1) == decided).all():
                return short
        return weights

    def describe(self, rule: Rule, numbers: Array) -> str:
        return f"Predict the class with the highest score, after weighting the {len(rule.classes)} classes."

    def describe_columns(self, rule: Rule, numbers: Array, columns: Sequence[str], *, percent: bool) -> list[str]:
        change = "{} + log({})" if rule.class_weights is None else "{} * {}"
        lines = zip(rule.classes.tolist(), columns, map(show_number, numbers), strict=True)
        return [
            "Decide the class with the highest of these:",
            *(f"  {c!r}: {change.format(*rest)}" for c, *rest in lines),
        ]

    def name_baseline(self, rule: Rule, scores: Array) -> str:
        return "taking the highest score"

    def scores_to_onnx(self, graph: Any, rule: Rule, model_scores: str, columns: list[int]) -> str:
        if rule.response_method == "log_odds":
            model_scores = graph.add("LogSoftmax", model_scores, axis=1)
        return graph.columns(model_scores, columns)

    def to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> str:
        operator, numbers = ("Add", rule.class_offsets) if rule.class_weights is None else ("Mul", rule.class_weights)
        return graph.labels(rule.classes, graph.add("ArgMax", graph.add(operator, scores, numbers), axis=1, keepdims=0))

    def to_sql(self, sql: Any, rule: Rule) -> Any:
        if rule.class_weights is None:
            adjusted = [score + sql.number(n) for score, n in zip(sql.scores, rule.class_offsets, strict=True)]
        else:
            adjusted = [score * sql.number(n) for score, n in zip(sql.scores, rule.class_weights, strict=True)]
        return sql.argmax(adjusted, sql.labels(rule.classes))
