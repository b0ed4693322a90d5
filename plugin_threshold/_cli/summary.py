"""What ``tune`` and ``choose`` print: a few lines for people, or JSON for programs."""

import copy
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
_FURTHER = ("direction", "form", "form_options", "segments", "shared_threshold", "costs")


def as_fields(rows: Rows, sample: Sample, plan: Plan, result: ThresholdResult) -> dict[str, Any]:
    """The result as the fields of one JSON object."""
    rule, default = result.rule, untuned_rule(sample, plan, "auto")
    names = {
        "binary": ["pos_label"],
        "multilabel": ["label_names"],
        "multiclass": ["classes", "class_weights", "class_offsets"],
    }
    # What only some rules have.
    further = {name: value for name, value in rule._fields().items() if name in _FURTHER and value is not None}
    further |= {"infeasible": result.infeasible} if plan.on_infeasible == "never" else {}
    counts = _COUNTS + ("up", "un") * (sample.task.undecided is not None)

    def judged(each: DecisionRule, value: float) -> dict[str, Any]:
        targets = {c.written.strip(): _finite(reached) for c, reached, _ in _targets(sample, plan, each)}
        content = {"threshold": each._fields()["threshold"], "value": None if np.isnan(value) else value}
        return content | ({"targets": targets} if targets else {})

    return {
        **judged(rule, result.value),
        "metric": rule.metric,
        **{name: np.asarray(getattr(rule, name)).tolist() for name in names[rule.kind]},
        **further,
        "confusion": {name: np.asarray(getattr(result.confusion, name)).tolist() for name in counts},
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
    scores, shown = task_scores(rule._task, rows.scores), copy.copy(rule)
    numbers, shown.shared_threshold = rule._short_numbers(scores), rule._short_shared(scores)
    lines = [*rule._form.describe_columns(shown, numbers, rows.score_names, percent=rows.percent)]
    lines += rule._form.remarks(rule, None)
    quality = "the best possible" if result.exact else f"by the {result.search} search"
    if objective.constraints:
        quality += " with " + " and ".join(constraint.written.strip() for constraint in objective.constraints)
    if objective.constraints.confidence is not None:
        quality += f", at {100 * objective.constraints.confidence:g}% confidence"
    lines.append(f"{metric_name} = {result.value:.6g} on these {counted(len(rows.truth), 'row')}, {quality}.")
    lines += (
        f"Target {c.written.strip()}: {_weakest(plan, c, reached)}." for c, reached, _ in _targets(sample, plan, rule)
    )
    tp, fp, fn, tn = (f"{count:,.12g}" for count in total(result.confusion))
    unit, (up, un) = (
        "" if sample.weight is None else ", by weight",
        (np.sum(getattr(result.confusion, n)) for n in ("up", "un")),
    )
    if sample.task.undecided is not None:
        unit = f"; undecided {up if plan.form.part else up + un:,.12g}{unit}"
    if plan.form.part == "class":
        lines.append(f"Right {tp}; wrong {fn}{unit}.")
    else:
        lines.append(f"True positives {tp}; false positives {fp}; false negatives {fn}; true negatives {tn}{unit}.")
    return "\n".join([*lines, _of_default(sample, plan, metric_name)])


def _of_default(sample: Sample, plan: Plan, metric_name: str) -> str:
    if (rule := untuned_rule(sample, plan, "auto")) is None:
        scale = "on the scale of the grades" if sample.task.graded else "probabilities"
        return f"The scores are not {scale}, so there is no default threshold to compare with."
    name, value = rule._form.name_baseline(rule, sample.scores), value_of(rule, sample, plan.metric)
    missed = [f"{c.text} ({_weakest(plan, c, reached)})" for c, reached, met in _targets(sample, plan, rule) if not met]
    misses = f", and misses {' and '.join(missed)}" if missed else ""
    return f"Without tuning, {name} gives {metric_name} = {value:.6g}{misses}."


def _targets(sample: Sample, plan: Plan, rule: DecisionRule) -> Iterator[tuple[Constraint, Array, bool]]:
    """Each constraint, the value that its metric reaches (one, or one per label), and whether that meets it."""
    if plan.objective.constraints:
        test = check_constraints(sample, plan, rule._on(sample), rule)
        for constraint, values in zip(test.constraints, test.values, strict=True):
            yield constraint, np.asarray(values.value), bool(ConstraintTest([constraint], [values]).met.all())


def _weakest(plan: Plan, constraint: Constraint, reached: Array) -> str:
    weakest = reached.min() if constraint.at_least else reached.max()
    if plan.form.per_label and not np.isfinite(reached).any():
        return "no label that is given has this target"
    is_several = constraint.across == "each" or (
        plan.form.per_label and len(constraint.labels or plan.task.classes) > 1
    )
    name = constraint.metric.name if constraint.across == "each" else constraint.name
    return f"{name} = {weakest:.6g}" + f" for the weakest {plan.form.part}" * is_several


def _finite(values: Array) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
