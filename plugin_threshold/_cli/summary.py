"""What ``tune`` and ``choose`` print: a few lines for people, or JSON for programs."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._counts.confusion import total
from .._errors import counted
from .._evidence.sentences import on_positive_rate, show_level
from .._evidence.tuned import rule_on_population
from .._inputs.options import Options
from .._population.population import read_population
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._tuning.baseline import name_baseline, untuned_rule
from .._tuning.checks import check_constraints
from .._tuning.given import read_for_rule
from .._tuning.tune import value_of
from .._types import Array
from ..forms._words import rounded
from ..metrics._constraints import Constraint
from .conditions import rule_in_columns
from .rows import Rows


class _Reached(NamedTuple):
    """The value of a constraint's metric, or that of each label, and whether it meets the constraint."""

    constraint: Constraint
    value: Array
    is_met: bool


class Summary:
    """A tuned rule and the default one, on the rows of a file or on the `population` that they stand for.

    `goal` has the metric and the constraints.
    """

    def __init__(self, rows: Rows, result: ThresholdResult, goal: Options, population: Any = None) -> None:
        self.rows = rows
        self.result = result
        inputs = rows.inputs._replace(groups=None)
        self.rule, self.sample, self.plan = read_for_rule(result.rule, inputs, replace(goal, direction=None))
        self.population = None if population is None else read_population(population, self.sample, self.plan)
        if self.population is None:
            self.default = untuned_rule(self.sample, self.plan, "auto")
        else:
            tuned = rule_on_population(self.population, self.plan, result, None if self.has_gaps else "auto")
            self.sample = tuned.sample
            self.default = tuned.baseline

    @property
    def has_gaps(self) -> bool:
        """Whether some scores of the population have no labels, so that no other rule can be judged."""
        return self.population is not None and self.population.has_gaps

    def as_fields(self) -> dict[str, Any]:
        """Give the result, and what only the file can add to it, as the fields of one JSON object."""
        fields = self.result.to_dict() | self._fields_of_rule(self.rule, self.result.value)
        fields |= self.rows.counts()
        if self.rule.positive_rate is not None:
            fields["positive_rate"] = self.rule.positive_rate
        if self.population is not None:
            fields["n_population"] = len(self.population)
        fields["default"] = None
        if self.default is not None:
            fields["default"] = self._fields_of_rule(
                self.default, value_of(self.default, self.sample, self.plan.metric)
            )
        return fields

    def in_words(self, metric_name: str) -> str:
        """Say what the rule is, and how it and the default one do on these rows."""
        lines = self._describe_rule()
        if self.rows.n_missed:
            lines.append(self._describe_missed())
        if self.rule.positive_rate is not None:
            lines.append(self._describe_rate(self.rule.positive_rate))
        lines.append(self._describe_value(metric_name))
        flags_no_segment = self.rule.segments is not None and np.isinf(self.rule.threshold).all()
        for reached in self._check_targets(self.rule):
            outcome = "no segment is flagged" if flags_no_segment else self._describe_weakest(reached)
            lines.append(f"Target {reached.constraint.written.strip()}: {outcome}.")
        # Without labels, or with none at some scores, the outcomes are unknown.
        if not np.isnan(total(self.result.confusion).n):
            lines.append(self._describe_counts())
        if not self.has_gaps:
            lines.append(self._describe_default(metric_name))
        return "\n".join(lines)

    def _fields_of_rule(self, rule: DecisionRule, value: float) -> dict[str, Any]:
        """Give a rule's threshold, its value and what it reaches of each target, for JSON."""
        fields = {"threshold": rule.threshold, "value": value}
        targets = {each.constraint.written.strip(): each.value for each in self._check_targets(rule)}
        if targets:
            fields["targets"] = targets
        return fields

    def _check_targets(self, rule: DecisionRule) -> Iterator[_Reached]:
        """Say what a rule reaches of each target on these rows."""
        if not self.plan.objective.constraints:
            return
        test = check_constraints(self.sample, self.plan, rule._on(self.sample), rule)
        for constraint, values, holds in zip(test.constraints, test.values, test.each, strict=True):
            yield _Reached(constraint, np.asarray(values.value), bool(np.all(holds)))

    def _describe_rule(self) -> list[str]:
        """Write the rule as conditions on the file's columns."""
        # The numbers must decide all rows of the file alike, including any of weight zero.
        scores = self.rule._read_scores(self.rows.scores).scores
        if self.population is not None:
            scores = self.sample.scores
        shown = copy.copy(self.rule)
        shown.shared_threshold = self.rule._short_shared(scores)
        numbers = self.rule._short_numbers(scores)
        lines = rule_in_columns(shown, numbers, self.rows.score_names, percent=self.rows.percent)
        return [*lines, *self.rule._form.remarks(self.rule, None)]

    def _describe_missed(self) -> str:
        """Say what the rows get that the model missed."""
        rows = counted(self.rows.n_missed, "row")
        if self.rule.kind == "multilabel":
            return f"Give no label that has no score, as in {rows}."
        return f"Decide {self.rule._task.neg_label!r} where there is no score, as in {rows}."

    def _describe_rate(self, rate: float) -> str:
        """Say which positive rate the rows are weighted to, and which they have."""
        labels = self.rows.labels.for_task(self.rule._task)
        own_rate = np.average(labels.truth, weights=self.rows.weight)
        return f"{on_positive_rate(rate).strip()} These rows have {100 * own_rate:.3g}%."

    def _describe_value(self, metric_name: str) -> str:
        """Say what the rule reaches, and how it was found."""
        if self.population is not None:
            rows = f"on all {len(self.population):,} rows, from {counted(self.rows.n_rows, 'label')}"
            if np.isnan(self.result.value):
                return f"{metric_name} cannot be told {rows}."
            return f"{metric_name} is about {self.result.value:.3g} {rows}. For its interval, add --report."
        if self.result.exact:
            quality = "the best possible"
        else:
            quality = f"by the {self.result.search} search"
        if self.plan.objective.constraints:
            quality += " with " + " and ".join(
                constraint.written.strip() for constraint in self.plan.objective.constraints
            )
        if self.rule.confidence is not None:
            quality += f", at {show_level(self.rule.confidence)} confidence"
        return f"{metric_name} = {self.result.value:.6g} on these {counted(self.rows.n_rows, 'row')}, {quality}."

    def _describe_counts(self) -> str:
        """List the counts of the confusion matrix."""
        counts = total(self.result.confusion)
        if self.population is not None:
            counts = counts._map(np.round)
        elif self.rule.positive_rate is not None:
            counts = counts._map(lambda count: rounded(float(count), 3) if count < 100 else np.round(count))
        has_classes = self.rule.kind == "multiclass"
        if has_classes:
            text = f"Right {counts.tp:,.12g}; wrong {counts.fn:,.12g}"
        else:
            text = f"True positives {counts.tp:,.12g}; false positives {counts.fp:,.12g}; "
            text += f"false negatives {counts.fn:,.12g}; true negatives {counts.tn:,.12g}"
        if self.sample.task.undecided is not None:
            # Among several classes, each row is a positive of exactly one.
            n_undecided = counts.up if has_classes else counts.up + counts.un
            text += f"; undecided {n_undecided:,.12g}"
        if self.population is not None:
            text += ", as expected"
        elif self.rule.positive_rate is not None:
            text += ", at that rate"
        elif self.sample.weight is not None:
            text += ", by weight"
        return f"{text}."

    def _describe_default(self, metric_name: str) -> str:
        """Say what the untuned rule reaches, and which targets it misses."""
        if self.default is None:
            scale = "on the scale of the grades" if self.sample.task.graded else "probabilities"
            return f"The scores are not {scale}, so there is no default threshold to compare with."
        name = name_baseline(self.default, self.sample.scores)
        value = value_of(self.default, self.sample, self.plan.metric)
        text = f"Without tuning, {name} gives {metric_name} = {value:.6g}"
        missed = [reached for reached in self._check_targets(self.default) if not reached.is_met]
        if missed:
            text += ", and misses " + " and ".join(
                f"{each.constraint.text} ({self._describe_weakest(each)})" for each in missed
            )
        return f"{text}."

    def _describe_weakest(self, reached: _Reached) -> str:
        """Give a target's value for the label or segment that fares worst."""
        constraint = reached.constraint
        form = self.plan.form
        if form.per_label and not np.isfinite(reached.value).any():
            return "no label that is given has this target"
        weakest = reached.value.min() if constraint.at_least else reached.value.max()
        if constraint.across == "each":
            return f"{constraint.metric.name} = {weakest:.6g} for the weakest segment"
        if form.per_label and len(constraint.labels or self.plan.task.classes) > 1:
            return f"{constraint.name} = {weakest:.6g} for the weakest label"
        return f"{constraint.name} = {weakest:.6g}"
