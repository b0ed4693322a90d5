"""What is assessed or pictured: a rule, the rule that it replaces, and the rows that judge both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._counts.table import is_table, rows_of_table
from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._tuning.baseline import untuned_rule
from .._tuning.tune import verify_scorer
from .._types import Array, Matrix
from ..forms._base import Plan

_TABLE_OF_TOTALS = (
    "Each row looks like the total for one score and label, but the weights are not counts, so they do not say how "
    "many rows are behind the figures. Assess the original rows instead."
)
_PLAIN_RATES = ("recall", "specificity", "precision", "npv", "fpr", "fnr", "flag_rate", "abstain_rate")


@dataclass(frozen=True, eq=False)
class TunedRuleOnSample:
    """A tuned rule on the rows that tuned it, or on new ones.

    `stands_for` says that the sample is a weighted excerpt of that many tuning rows, and `printed` then
    holds the rule's short numbers for all of them. `warnings` were given while the rule was tuned.

    Where the scores are themselves worked out from a model's, `words` say what the rule does, and `own_decisions` are
    the model's, in place of a `baseline`. `budget` is the most rows that any rule may flag.
    """

    sample: Sample
    plan: Plan
    result: ThresholdResult
    baseline: DecisionRule | None
    tuned_on_sample: bool
    stands_for: int | None = None
    warnings: tuple[str, ...] = ()
    printed: Any = None
    words: str | None = None
    own_decisions: Array | None = None
    budget: int | None = None

    @property
    def rule(self) -> DecisionRule:
        """The tuned rule."""
        return self.result.rule

    @property
    def metric_name(self) -> str:
        """The name of the metric that the rule is judged by."""
        if self.plan.tunes:
            return str(self.rule.metric)
        return self.plan.metric.full_name

    @property
    def can_retune(self) -> bool:
        """Other rows than those that gave a guarantee may be too few, or have the wrong weights, to repeat it."""
        return self.plan.tunes and self.confidence == self.plan.objective.constraints.confidence

    @property
    def needs_cross_validation(self) -> bool:
        """Whether the rule fits the noise of these rows.

        Where the metric is a plain rate, a guarantee sets the threshold and leaves next to no choice. Tuning again
        would only show how far the guarantee can jump on fewer rows, which says nothing of this rule.
        """
        is_set = self.confidence is not None and self.plan.metric.name in _PLAIN_RATES
        return self.tuned_on_sample and self.can_retune and not is_set

    def require_rows(self) -> None:
        """Refuse to cross-validate a table of amounts. Leaving out a total would make the rule look far too bad."""
        if self.needs_cross_validation and _TABLE_OF_TOTALS in self.warnings:
            raise ValueError(_TABLE_OF_TOTALS)

    def untuned_decisions(self) -> Matrix | None:
        """Return the decisions that the rule's are compared with."""
        if self.baseline is None:
            return self.own_decisions
        return self.baseline._on(self.sample)

    @cached_property
    def numbers(self) -> Any:
        """The threshold, the thresholds or the class weights to print."""
        if self.printed is None:
            return self.rule._short_numbers(self.sample.scores)
        return self.printed

    @property
    def n_rows(self) -> int:
        """How many distinct rows the sample is, or stands for."""
        row_ids = self.sample.row_ids
        return self.stands_for or (len(self.sample) if row_ids is None else len(np.unique(row_ids)))

    @property
    def confidence(self) -> float | None:
        """The confidence of the constraints, where these are the very rows that guaranteed them."""
        if self.tuned_on_sample and self.stands_for is None:
            return self.plan.objective.constraints.confidence
        return None


def rule_on_sample(
    sample: Sample,
    plan: Plan,
    result: ThresholdResult,
    baseline_threshold: Any,
    warnings: Sequence[str] = (),
    *,
    tuned_on_sample: bool,
) -> TunedRuleOnSample:
    """Return the rule of a result on a sample, beside the untuned rule that `baseline_threshold` stands for."""
    baseline = untuned_rule(sample, plan, baseline_threshold)
    plan = verify_scorer(sample, plan, result.rule)
    if is_table(sample) and plan.objective.constraints.confidence is None:
        sample, warnings = as_rows(sample, warnings)
    return TunedRuleOnSample(sample, plan, result, baseline, tuned_on_sample, None, tuple(warnings))


def as_rows(table: Sample, warnings: Sequence[str]) -> tuple[Sample, Sequence[str]]:
    """Return the rows that a table stands for or, if its weights are not counts, the table with one more warning."""
    rows = rows_of_table(table)
    if rows is None:
        return table, [*warnings, _TABLE_OF_TOTALS]
    return rows, warnings
