"""What ``tune`` and ``choose`` print: a few lines for people, or JSON for programs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._counts.confusion import total
from .._inputs.sample import Sample
from .._inputs.scores import task_scores
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._tuning.tune import check_constraints, untuned_rule, value_of
from .._types import Array
from ..forms._base import Plan
from ..metrics._constraints import Constraint, ConstraintTest
from .messages import counted
from .rows import Rows

_COUNTS = ("tp", "fp", "fn", "tn")


def as_fields(rows: Rows, sample: Sample, plan: Plan, result: ThresholdResult) -> dict[str, Any]:
    """The result as the fields of one JSON object."""
    rule, default = result.rule, untuned_rule(sample, plan, "auto")
    names = {None: ["pos_label"], "label": ["label_names"], "class": ["classes", "class_weights", "class_offsets"]}

    def judged(each: DecisionRule, value: float) -> dict[str, Any]:
        targets = {constraint.text: _finite(reached) for constraint, reached, _ in _targets(sample, plan, each)}
        content = {"threshold": np.asarray(each.threshold).tolist(), "value": None if np.isnan(value) else value}
        return content | ({"targets": targets} if targets else {})

    return {
        **judged(rule, result.value),
        "metric": rule.metric,
        **{name: np.asarray(getattr(rule, name)).tolist() for name in names[plan.form.part]},
        "confusion": {name: np.asarray(getattr(result.confusion, name)).tolist() for name in _COUNTS},
        "n_rows": len(rows.truth),
        "n_skipped": rows.n_skipped,
        "search": result.search,
        "exact": bool(result.exact),
        "default": None if default is None else judged(default, value_of(default, sample, plan.metric)),
    }


def in_words(rows: Rows, sample: Sample, plan: Plan, result: ThresholdResult, metric_name: str) -> str:
    """The rule, and how it and the default one do on these rows."""
    rule, objective = result.rule, plan.objective
    # These are the scores of all rows, including any of weight zero.
    numbers = rule._short_numbers(task_scores(rule._task, rows.scores))
    lines = [*plan.form.describe_columns(rule, numbers, rows.score_names, percent=rows.percent)]
    lines += plan.form.remarks(rule, None)
    quality = "the best possible" if result.exact else f"by the {result.search} search"
    if objective.constraints:
        quality += " with " + " and ".join(constraint.text for constraint in objective.constraints)
    if objective.constraints.confidence is not None:
        quality += f", at {100 * objective.constraints.confidence:g}% confidence"
    lines.append(f"{metric_name} = {result.value:.6g} on these {counted(len(rows.truth), 'row')}, {quality}.")
    lines += (f"Target {c.text}: {_weakest(plan, c, reached)}." for c, reached, _ in _targets(sample, plan, rule))
    tp, fp, fn, tn = (f"{count:,.12g}" for count in total(result.confusion))
    unit = "" if sample.weight is None else ", by weight"
    if plan.form.part == "class":
        lines.append(f"Right {tp}; wrong {fn}{unit}.")
    else:
        lines.append(f"True positives {tp}; false positives {fp}; false negatives {fn}; true negatives {tn}{unit}.")
    return "\n".join([*lines, _of_default(sample, plan, metric_name)])


def _of_default(sample: Sample, plan: Plan, metric_name: str) -> str:
    if (rule := untuned_rule(sample, plan, "auto")) is None:
        return "The scores are not probabilities, so there is no default threshold to compare with."
    name, value = rule._form.name_baseline(rule, sample.scores), value_of(rule, sample, plan.metric)
    missed = [f"{c.text} ({_weakest(plan, c, reached)})" for c, reached, met in _targets(sample, plan, rule) if not met]
    misses = f", and misses {' and '.join(missed)}" if missed else ""
    return f"Without tuning, {name} gives {metric_name} = {value:.6g}{misses}."


def _targets(sample: Sample, plan: Plan, rule: DecisionRule) -> Iterator[tuple[Constraint, Array, bool]]:
    """Each constraint, the value that its metric reaches (one, or one per label), and whether that meets it."""
    if plan.objective.constraints:
        test = check_constraints(sample, plan, rule._decide(sample.scores))
        for constraint, values in zip(test.constraints, test.values, strict=True):
            yield constraint, np.asarray(values.value), bool(ConstraintTest([constraint], [values]).met.all())


def _weakest(plan: Plan, constraint: Constraint, reached: Array) -> str:
    weakest = reached.min() if constraint.at_least else reached.max()
    return f"{constraint.metric.name} = {weakest:.6g}{' for the weakest label' if plan.form.per_label else ''}"


def _finite(values: Array) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
