"""A label is given when its probability is high beside that of the row's best label."""

import numbers
from collections.abc import Sequence
from dataclasses import replace

from .._counts.sparse import stored_values
from .._errors import argument
from .._inputs.sample import Sample
from .._types import Array, Matrix
from ..metrics._averaged_metric import AveragedMetric
from ..search._problem import Found, Problem
from ..search._relative import POWERS, ratios_to_top, search_relative, top_to_the_power
from ._base import Plan, Rule
from ._multilabel import SharedThreshold
from ._words import short_threshold, show_number


class Relative(SharedThreshold):
    """A label is given when ``score >= threshold * top ** power``; ``form="relative"``.

    Here ``top`` is the row's highest score, so a row that the model is unsure of still gets its best labels. The scores
    must not be negative. It suits instance averages, such as ``"f1_samples"``.

    Parameters
    ----------
    power : float, optional
        From 0, which is one plain threshold, to 1. By default the best of 0, 1/4, 1/2, 3/4 and 1 is taken, and the
        rule has it as ``rule.form.power``.

    Examples
    --------
    >>> from plugin_threshold import DecisionRule
    >>> DecisionRule(0.5, n_labels=3, form=Relative(1)).predict([[0.9, 0.4, 0.1], [0.2, 0.1, 0.05]])
    array([[1, 0, 0],
           [1, 1, 0]])
    """

    __module__ = "plugin_threshold.forms"

    name = "relative"
    takes_direction = False
    cuts_scores = False
    rounds = len(POWERS)

    def __init__(self, power: float | None = None) -> None:
        self.power = power

    def check(self) -> None:
        if self.power is not None and not (isinstance(self.power, numbers.Real) and 0 <= self.power <= 1):
            raise ValueError(
                f"{argument('power')} must be a number from 0 to 1, or None to tune it; got {self.power!r}."
            )

    def tune(self, sample: Sample, plan: Plan) -> Found:
        powers = POWERS if self.power is None else [float(self.power)]
        found, power = search_relative(sample, plan.objective, plan.search, plan.label_limits, powers)
        # A power between those that were tried might do better.
        is_exact = found.exact and self.power is not None
        return found._replace(exact=is_exact, fields={"form": Relative(power)})

    def problem(self, sample: Sample, plan: Plan, also: Sequence[AveragedMetric] = ()) -> Problem:
        ratios = ratios_to_top(sample.scores, self.power or 0.0)
        return super().problem(replace(sample, scores=ratios), plan, also)

    def validate(self, rule: Rule) -> None:
        if self.power is None or not isinstance(rule.threshold, float) or rule.n_labels is None:
            raise ValueError("A relative rule needs one threshold, n_labels or label_names, and form=Relative(power).")

    def thresholds(self, rule: Rule, scores: Matrix) -> Array:
        return rule.threshold * top_to_the_power(scores, self.power or 0.0)

    def needs_probabilities(self, rule: Rule) -> bool:
        return True

    def short_numbers(self, rule: Rule, scores: Matrix) -> float:
        return short_threshold(rule.threshold, stored_values(ratios_to_top(scores, self.power or 0.0)))

    def describe(self, rule: Rule, numbers: float) -> str:
        if not self.power:
            return super().describe(rule, numbers)
        top = "the row's top score"
        if self.power != 1:
            top += f" to the power {show_number(self.power)}"
        return f"Give a label when its score is at least {show_number(numbers)} times {top}."
