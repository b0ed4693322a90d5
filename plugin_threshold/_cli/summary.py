"""What ``tune`` and ``choose`` print: a few lines for people, or JSON for programs."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._counts.confusion import total
from .._evidence.tuned import rule_on_population
from .._inputs.options import Options
from .._inputs.scores import task_scores
from .._population.population import read_population
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._tuning.baseline import name_baseline, untuned_rule
from .._tuning.checks import check_constraints
from .._tuning.given import read_for_rule
from .._tuning.tune import value_of
from .._types import Array
from ..metrics._constraints import Constraint
from .conditions import rule_in_columns
from .messages import counted
from .rows import Rows

_FIELDS_OF_KIND = {
    "binary": ("pos_label",),
    "multilabel": ("label_names",),
    "multiclass": ("classes", "class_weights", "class_offsets"),
}
# What only some rules have.
_FURTHER_FIELDS = ("direction", "form", "form_options", "segments", "shared_threshold", "costs")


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

    def as_fields(self, *, lists_infeasible: bool = False) -> dict[str, Any]:
        """Give the result as the fields of one JSON object."""
        result = self.result
        fields = self._fields_of_rule(self.rule, result.value)
        fields["metric"] = self.rule.metric
        for name in _FIELDS_OF_KIND[self.rule.kind]:
            fields[name] = np.asarray(getattr(self.rule, name)).tolist()
        for name, value in self.rule._fields().items():
            if name in _FURTHER_FIELDS and value is not None:
                fields[name] = value
        if lists_infeasible:
            fields["infeasible"] = result.infeasible
        fields["confusion"] = {name: np.asarray(count).tolist() for name, count in vars(result.confusion).items()}
        fields["n_rows"] = self.rows.n_rows
        if self.population is not None:
            fields["n_population"] = len(self.population)
        fields["n_skipped"] = self.rows.n_skipped
        fields["search"] = result.search
        fields["exact"] = result.exact
        fields["default"] = None
        if self.default is not None:
            fields["default"] = self._fields_of_rule(
                self.default, value_of(self.default, self.sample, self.plan.metric)
            )
        return fields

    def in_words(self, metric_name: str) -> str:
        """Say what the rule is, and how it and the default one do on these rows."""
        lines = [*self._describe_rule(), self._describe_value(metric_name)]
        for reached in self._check_targets(self.rule):
            lines.append(f"Target {reached.constraint.written.strip()}: {self._describe_weakest(reached)}.")
        # Without labels, or with none at some scores, the outcomes are unknown.
        if not np.isnan(total(self.result.confusion).n):
            lines.append(self._describe_counts())
        if not self.has_gaps:
            lines.append(self._describe_default(metric_name))
        return "\n".join(lines)

    def _fields_of_rule(self, rule: DecisionRule, value: float) -> dict[str, Any]:
        """Give a rule's threshold, its value and what it reaches of each target, for JSON."""
        fields = {"threshold": rule._fields()["threshold"], "value": None if np.isnan(value) else value}
        for constraint, reached, _ in self._check_targets(rule):
            finite = np.where(np.isfinite(reached), reached, np.array(None))
            fields.setdefault("targets", {})[constraint.written.strip()] = finite.tolist()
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
        scores = task_scores(self.rule._task, self.rows.scores)
        if self.population is not None:
            scores = self.sample.scores
        shown = copy.copy(self.rule)
        shown.shared_threshold = self.rule._short_shared(scores)
        numbers = self.rule._short_numbers(scores)
        lines = rule_in_columns(shown, numbers, self.rows.score_names, percent=self.rows.percent)
        return [*lines, *self.rule._form.remarks(self.rule, None)]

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
            quality += f", at {100 * self.rule.confidence:g}% confidence"
        return f"{metric_name} = {self.result.value:.6g} on these {counted(self.rows.n_rows, 'row')}, {quality}."

    def _describe_counts(self) -> str:
        """List the counts of the confusion matrix."""
        counts = total(self.result.confusion)
        if self.population is not None:
            counts = counts._map(np.round)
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
