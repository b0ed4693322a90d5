"""What is assessed or pictured: a rule, the rule that it replaces, and the rows that judge both."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._counts.cells import Cells
from .._counts.effective import count_unit
from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._rule.words import short_numbers
from .._tuning.plan import Plan
from .._tuning.tune import settle_metric

_MOST_ROWS_OF_TABLE = 1_000_000
_TABLE_OF_TOTALS = (
    "Each row looks like the total for one score and label, but the weights are not counts. Such rows cannot be "
    "resampled, so the estimate and the verdict are too gloomy. Assess the original rows instead."
)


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
    baseline, plan = baseline_rule(sample, plan, baseline_threshold), settle_metric(sample, plan, result.rule)
    if _is_table(sample) and plan.objective.confidence is None:
        if (rows := _rows_of_table(sample)) is not None:
            sample = rows
        else:
            warnings = [*warnings, _TABLE_OF_TOTALS]
    return Case(sample, plan, result, baseline, tuned_on_sample, None, tuple(warnings))


def _is_table(sample: Sample) -> bool:
    """Whether each row is the total for one score and label. Leaving out such a row would leave out too much."""
    if sample.scores.ndim > 1 or sample.weight is None or sample.groups is not None or sample.metric_params:
        return False
    rows = Cells(sample.scores, sample.truth).tally()
    n_shared = np.count_nonzero(rows.positives * rows.negatives)
    is_distinct = max(rows.positives.max(), rows.negatives.max()) == 1
    return bool(is_distinct and n_shared >= min(10, max(3, len(rows.scores) / 2)))


def _rows_of_table(table: Sample) -> Sample | None:
    """The rows that a table of counts stands for, or a bounded number of heavier ones. None for other totals."""
    assert table.weight is not None
    if (unit := count_unit(table.weight)) is None:
        return None
    copies = np.ceil(table.weight / max(unit, table.weight.sum() / _MOST_ROWS_OF_TABLE) - 1e-6).astype(np.intp).clip(1)
    rows = np.repeat(np.arange(len(table)), copies)
    weight = (table.weight / copies)[rows]
    return replace(table.take(rows), weight=None if (weight == 1).all() else weight)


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
