"""Several classes: the class with the highest adjusted score is predicted."""

from typing import Any

import numpy as np

from .._inputs.sample import Sample
from .._inputs.scores import in_unit_range
from .._types import Array
from ..search._class_offsets import expected_costs, search_class_weights, search_least_cost, weigh
from ..search._problem import Found
from ._base import Form, Plan, Rule, require_sweep, sorted_classes
from ._words import DIGITS, rounded


class ClassWeights(Form):
    """The form for several classes. Probabilities are multiplied by `class_weights`, and logits get `class_offsets`."""

    kind = "multiclass"
    takes_direction = False
    number_name = "weight"
    rounds = 10

    def tune(self, sample: Sample, plan: Plan) -> Found:
        return search_class_weights(sample, plan.objective, plan.search)

    def read_classes(self, rule: Rule, classes: Any) -> Array:
        if rule.class_weights is None:
            return sorted_classes(classes, len(rule.class_offsets))
        if (rule.class_weights <= 0).any():
            raise ValueError(f"class_weights must be positive; got {rule.class_weights.tolist()}.")
        return sorted_classes(classes, len(rule.class_weights))

    def decide(self, rule: Rule, scores: Array) -> Array:
        return self.margins(rule, scores, as_logits=False).argmax(axis=1)

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        return weigh(columns, rule.class_weights, rule.class_offsets)

    def needs_probabilities(self, rule: Rule) -> bool:
        return rule.class_weights is not None or super().needs_probabilities(rule)

    def numbers(self, rule: Rule) -> Array:
        if rule.class_weights is None:
            return np.exp(rule.class_offsets)
        return rule.class_weights

    def short_numbers(self, rule: Rule, scores: Array) -> Array:
        weights = self.numbers(rule)
        decided = self.decide(rule, scores)
        for digits in DIGITS:
            short = np.array([rounded(weight, digits) for weight in weights.tolist()])
            with np.errstate(divide="ignore"):
                weighed = scores + np.log(short) if rule.class_weights is None else scores * short
            if (weighed.argmax(axis=1) == decided).all():
                return short
        return weights

    def describe(self, rule: Rule, numbers: Array) -> str:
        return f"Predict the class with the highest score, after weighting the {len(rule.classes)} classes."


class LeastCost(ClassWeights):
    """The form for a cost matrix or a weighted kappa: predict the class of least expected cost, less its offset."""

    number_name = "offset"

    def check_plan(self, plan: Plan) -> None:
        require_sweep(plan)

    def tune(self, sample: Sample, plan: Plan) -> Found:
        if not in_unit_range(sample.scores):
            # Scores that are not probabilities have no expected cost, so they get class weights instead.
            return search_class_weights(sample, plan.objective, plan.search)
        return search_least_cost(sample, plan.objective, plan.search)

    def validate(self, rule: Rule) -> None:
        n_classes = len(rule.classes)
        if rule.class_offsets is None or rule.costs.shape != (n_classes, n_classes):
            raise ValueError("costs must be a square table with a row for each class, and go with class_offsets.")

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        if columns.size and columns.min() < 0:
            raise ValueError(
                "This rule takes probabilities, but some scores are negative. Pass predict_proba's output."
            )
        return rule.class_offsets - expected_costs(columns, rule.costs)

    def needs_probabilities(self, rule: Rule) -> bool:
        return True

    def numbers(self, rule: Rule) -> Array:
        return rule.class_offsets

    def short_numbers(self, rule: Rule, scores: Array) -> Array:
        expected = expected_costs(scores, rule.costs)
        decided = self.decide(rule, scores)
        for decimals in range(2, 16):
            short = rule.class_offsets.round(decimals) + 0.0  # The sum turns -0.0 into 0.0.
            if ((short - expected).argmax(axis=1) == decided).all():
                return short
        return rule.class_offsets

    def describe(self, rule: Rule, numbers: Array) -> str:
        return f"Predict the class with the least expected cost, after an offset for each of {len(numbers)} classes."
