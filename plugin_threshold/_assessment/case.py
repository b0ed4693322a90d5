"""What is assessed or pictured: a rule, the rule that it replaces, and the rows that judge both."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._rule.words import short_numbers
from .._tuning.plan import Plan
from .._tuning.tune import settle_metric


@dataclass(frozen=True, eq=False)
class Case:
    """A tuned rule on the rows that tuned it, or on new ones.

    `stands_for` says that the sample is a weighted excerpt of that many tuning rows, and `printed` then
    holds the rule's short numbers for all of them. `warnings` were given while the rule was tuned.
    """

    sample: Sample
    plan: Plan
    result: ThresholdResult
    baseline: DecisionRule | None
    tuned_on_sample: bool
    stands_for: int | None = None
    warnings: tuple[str, ...] = ()
    printed: Any = None

    @property
    def rule(self) -> DecisionRule:
        """The tuned rule."""
        return self.result.rule

    @cached_property
    def numbers(self) -> Any:
        """The threshold, the thresholds or the class weights to print."""
        return short_numbers(self.rule, self.sample.scores) if self.printed is None else self.printed

    @property
    def n_rows(self) -> int:
        """How many distinct rows the sample is, or stands for."""
        row_ids = self.sample.row_ids
        return self.stands_for or (len(self.sample) if row_ids is None else len(np.unique(row_ids)))

    @property
    def confidence(self) -> float | None:
        """The confidence of the constraints, where these are the very rows that guaranteed them."""
        return self.plan.objective.confidence if self.tuned_on_sample and self.stands_for is None else None


def make_case(
    sample: Sample,
    plan: Plan,
    result: ThresholdResult,
    baseline_threshold: Any,
    warnings: Sequence[str] = (),
    *,
    tuned_on_sample: bool,
) -> Case:
    """The case of a result, beside the untuned rule that `baseline_threshold` stands for."""
    baseline = baseline_rule(sample, plan, baseline_threshold)
    return Case(
        sample, settle_metric(sample, plan, result.rule), result, baseline, tuned_on_sample, None, tuple(warnings)
    )


def baseline_rule(sample: Sample, plan: Plan, threshold: Any) -> DecisionRule | None:
    """The untuned rule to compare with, if there is one."""
    automatic = isinstance(threshold, str) and threshold == "auto"
    if threshold is None:
        return None
    if sample.task.kind == "multiclass":
        if not automatic:
            raise ValueError("Several classes are compared with their largest score. Leave baseline_threshold out.")
        return plan.rule(class_offsets=np.zeros(len(sample.task.classes)))
    if automatic and sample.task.difference:
        return plan.rule(threshold=0.0)
    if automatic:
        return plan.rule(threshold=0.5) if sample.scores.min() >= 0 and sample.scores.max() <= 1 else None
    per_label = sample.task.kind == "multilabel" and np.shape(threshold) == sample.task.classes.shape
    if not per_label and not (isinstance(threshold, numbers.Real) and np.isfinite(float(threshold))):
        raise ValueError(f"baseline_threshold must be 'auto', a finite number, or one per label; got {threshold!r}.")
    return plan.rule(threshold=threshold)
