"""What is assessed or pictured: a rule, the rule that it replaces, and the rows that judge both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from .._counts.confusion import total
from .._counts.outcomes import count_sample
from .._counts.table import is_table, rows_of_table
from .._errors import noting_warnings
from .._inputs.options import Options
from .._inputs.sample import Inputs, Sample
from .._inputs.scores import in_unit_range
from .._population.population import Expected, Population, read_population
from .._population.tune import tune_population
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._tuning.baseline import untuned_rule
from .._tuning.functions import verify_function
from .._tuning.read import read_for_tuning
from .._tuning.tune import tune
from .._types import Array, Matrix
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._constraints import BoundedMetric, Constraint
from ..metrics._record import record_constraints
from .measured import table_metric

_TABLE_OF_TOTALS = (
    "Each row looks like the total for one score and label, but the weights are not counts, so they do not say how "
    "many rows are behind the figures. Assess the original rows instead."
)
# In log odds: how far the mean of probabilities may be from the share of positives.
_MISCALIBRATED = 0.4
_PLAIN_RATES = ("recall", "specificity", "precision", "npv", "fpr", "fnr", "flag_rate", "abstain_rate")


class Subgroups(NamedTuple):
    """The `names` that a sample's `by` numbers, and the `targets` that compare those subgroups."""

    names: list[Any]
    targets: tuple[Constraint, ...] = ()


@dataclass(frozen=True, eq=False)
class TunedRuleOnSample:
    """A tuned rule on the rows that tuned it, or on new ones.

    `stands_for` says that the sample is a weighted excerpt of that many tuning rows, and `printed` then
    holds the rule's short numbers for all of them. `warnings` were given while the rule was tuned.

    Where the scores are themselves worked out from a model's, `words` say what the rule does, and `own_decisions` are
    the model's, in place of a `baseline`. `budget` is the most rows that any rule may flag.
    `has_default_baseline` says that neither the user nor a model gave the baseline.

    For a population with few labels, the sample is the rows that are `expected` of it.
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
    has_default_baseline: bool = False
    expected: Expected | None = None
    subgroups: Subgroups | None = None

    @property
    def subgroup_names(self) -> list[Any]:
        """The names of any subgroups."""
        return [] if self.subgroups is None else self.subgroups.names

    @cached_property
    def subgroup_targets(self) -> list[BoundedMetric]:
        """The targets that compare subgroups. No rule is tuned for them."""
        if self.subgroups is None:
            return []
        metrics = [(table_metric(self.plan, target.metric), target) for target in self.subgroups.targets]
        return [BoundedMetric(metric.base, metric.task, metric.average, constraint=each) for metric, each in metrics]

    @property
    def targets(self) -> list[BoundedMetric]:
        """All the targets that judge the rule: those of the plan, and then those of the subgroups."""
        return [*self.plan.objective.constraints.metrics, *self.subgroup_targets]

    def is_on_subgroups(self, number: int) -> bool:
        """Say whether one of `targets` compares subgroups."""
        return number >= len(self.plan.objective.constraints)

    def is_guaranteed(self, number: int) -> bool:
        """Say whether these rows guaranteed one of `targets`."""
        return self.confidence is not None and not self.is_on_subgroups(number)

    @property
    def labelled(self) -> Sample:
        """The rows whose labels are real."""
        return self.sample if self.expected is None else self.expected.population.labelled

    @property
    def has_gaps(self) -> bool:
        """Whether the labels of a population passed over some of its scores."""
        return self.expected is not None and self.expected.population.has_gaps

    @property
    def rule(self) -> DecisionRule:
        """The tuned rule."""
        return self.result.rule

    @property
    def metric_name(self) -> str:
        """The name of the metric that the rule is judged by."""
        if self.plan.tunes:
            return str(self.rule.metric)
        return self.plan.users_metric.full_name

    @property
    def can_retune(self) -> bool:
        """Other rows than those that gave a guarantee may be too few, or have the wrong weights, to repeat it."""
        if self.expected is not None and (self.has_gaps or self.confidence is not None):
            return False
        return self.plan.tunes and self.confidence == self.plan.objective.constraints.confidence

    @property
    def needs_cross_validation(self) -> bool:
        """Whether the rule fits the noise of these rows.

        Where the metric is a plain rate, a guarantee sets the threshold and leaves next to no choice. Tuning again
        would only show how far the guarantee can jump on fewer rows, which says nothing of this rule.
        """
        is_set = self.confidence is not None and self.plan.metric.base._name in _PLAIN_RATES
        return self.tuned_on_sample and self.can_retune and not is_set and self.expected is None

    @cached_property
    def has_only_flagged_rows(self) -> bool:
        """Whether the rule says no to no labelled row or cell here, as when only its alerts were reviewed."""
        rule = self.rule
        sample = self.sample
        if self.tuned_on_sample or rule.kind == "multiclass" or self.expected is not None:
            return False
        counts = total(count_sample(sample, rule._on(sample)))
        if counts.pn > 0 or counts.pp == 0:
            return False
        if rule._form.segmented:
            return True

        # Some rules never do say no: not even to the least likely score that they can meet.
        if rule.scale:
            ends = np.array([rule.scale["low"], rule.scale["high"]])
        elif in_unit_range(sample.scores):
            ends = np.array([0.0, 1.0])
        else:
            return True
        if rule.kind == "multilabel":
            ends = np.tile(ends[:, None], len(sample.task.classes))
        return bool((rule._decide(ends) == 0).any())

    @property
    def aims_at_targets(self) -> bool:
        """Whether the rule was tuned for the very targets that it is judged by."""
        return self.plan.tunes or record_constraints(self.plan.options.constraints) == self.rule.constraints

    @cached_property
    def absent_segments(self) -> list[Any]:
        """The segments of the rule that have no row here."""
        names = self.sample.task.segments
        if names is None or self.sample.segments is None:
            return []
        return list(names[np.bincount(self.sample.segments, minlength=len(names)) == 0].tolist())

    @property
    def is_baseline_assumed(self) -> bool:
        """Whether the rule is compared with 1/2 only because the scores lie in [0, 1], as any marker's may."""
        sample = self.sample.scored()
        if not self.has_default_baseline or sample.task.kind != "binary" or sample.task.difference:
            return False
        # Probabilities add up to about the number of positives.
        expected = np.average(sample.scores, weights=sample.weight)
        actual = np.average(sample.truth, weights=sample.weight)
        return not abs(logit(expected) - logit(actual)) < _MISCALIBRATED

    def require_rows(self) -> None:
        """Refuse rows that cannot be resampled for this metric."""
        # Leaving out a total would make the rule look far too bad.
        if self.needs_cross_validation and _TABLE_OF_TOTALS in self.warnings:
            raise ValueError(_TABLE_OF_TOTALS)
        require_movable_rows(self.sample, self.plan.metric, self.rule._on(self.sample))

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
        if self.expected is not None:
            return len(self.expected.population)
        row_ids = self.sample.row_ids
        return self.stands_for or (self.sample.count_instances() if row_ids is None else len(np.unique(row_ids)))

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
    plan = verify_function(sample, plan, result.rule)
    if is_table(sample) and plan.objective.constraints.confidence is None:
        sample, warnings = as_rows(sample, warnings)
    is_default = isinstance(baseline_threshold, str)
    return TunedRuleOnSample(
        sample, plan, result, baseline, tuned_on_sample, warnings=tuple(warnings), has_default_baseline=is_default
    )


def rule_on_population(
    population: Population, plan: Plan, result: ThresholdResult, baseline_threshold: Any, warnings: Sequence[str] = ()
) -> TunedRuleOnSample:
    """Return the rule of a result on the rows that are expected of a population, beside the untuned rule."""
    baseline = untuned_rule(population.expected({}).rows(), plan, baseline_threshold)
    expected = population.expected_for(*filter(None, [result.rule, baseline]))
    return TunedRuleOnSample(
        expected.rows(),
        plan,
        result,
        baseline,
        tuned_on_sample=plan.tunes,
        warnings=tuple(warnings),
        has_default_baseline=isinstance(baseline_threshold, str),
        expected=expected,
    )


def tune_and_place(inputs: Inputs, options: Options, population: Any, baseline_threshold: Any) -> TunedRuleOnSample:
    """Tune a rule as `find_threshold` does, and put it on its rows, or on any population that they stand for."""
    if inputs.y_true is None:
        raise ValueError("A rule cannot be judged without labels. Pass labels as y_true, or use find_threshold.")
    with noting_warnings() as noted:
        sample, plan = read_for_tuning(inputs, options)
        if population is None:
            result = tune(sample, plan)
        else:
            population = read_population(population, sample, plan)
            result = tune_population(population, plan)
    if population is None:
        return rule_on_sample(sample, plan, result, baseline_threshold, noted, tuned_on_sample=True)
    return rule_on_population(population, plan, result, baseline_threshold, noted)


def as_rows(table: Sample, warnings: Sequence[str]) -> tuple[Sample, Sequence[str]]:
    """Return the rows that a table stands for or, if its weights are not counts, the table with one more warning."""
    rows = rows_of_table(table)
    if rows is None:
        return table, [*warnings, _TABLE_OF_TOTALS]
    return rows, warnings


def require_movable_rows(sample: Sample, metric: AveragedMetric, decided: Matrix) -> None:
    """Refuse a function that reads the order of the rows, unless the groups are sequences that can move as wholes."""
    if not metric.needs_calls:
        return
    rows = np.arange(len(sample))

    def depends_on(order: Array) -> bool:
        moved = sample.take(order)
        # Perfect or constant decisions might hide it, so the right ones are also tried a row late.
        for each in (decided, sample.truth[np.roll(rows, 1)]):
            before = metric.on_sample(sample, each)
            if not np.isclose(metric.on_sample(moved, each[order]), before, rtol=1e-6, equal_nan=True):
                return True
        return False

    if not depends_on(np.random.default_rng(0).permutation(rows)):
        return
    cause = f"The metric {metric.name} depends on the order of the rows, so single rows cannot be resampled."
    try:
        metric.on_sample(sample.take(rows[1:]), decided[rows[1:]])
    except (ValueError, IndexError) as error:
        raise ValueError(f"{cause} It seems to read amounts by position. Pass those as sample_weight.") from error
    if sample.groups is None:
        raise ValueError(f"{cause} Pass groups, such as the recording or the day of each row.")
    _, first_rows = np.unique(sample.units(), return_index=True)
    if depends_on(np.argsort(first_rows[sample.units()], kind="stable")):
        raise ValueError(f"{cause} Nor can these groups, whose rows are mixed. Sort the rows by group.")
