"""What ``tune`` prints: a few lines for people, or JSON for programs."""

import json
import math
from collections.abc import Sequence

import numpy as np

from .._counts.confusion import total
from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from .._tuning.tune import check_constraints
from .._types import Array
from ..forms._base import Plan
from ..metrics._constraints import Constraint
from .messages import counted

_COUNTS = ("tp", "fp", "fn", "tn")


def as_json(sample: Sample, plan: Plan, result: ThresholdResult, n_rows: int) -> str:
    """The result as one JSON object."""
    rule = result.rule
    content = {
        "threshold": np.asarray(result.threshold).tolist(),
        "value": None if math.isnan(result.value) else result.value,
        "metric": rule.metric,
        **({"pos_label": rule.pos_label} if plan.form.part is None else {"label_names": rule.label_names}),
        "confusion": {name: np.asarray(getattr(result.confusion, name)).tolist() for name in _COUNTS},
        "n_rows": n_rows,
        "search": result.search,
        "exact": bool(result.exact),
    }
    if reached := _reached(sample, plan, result):
        content["targets"] = {c.text: np.where(np.isfinite(v), v, np.array(None)).tolist() for c, v in reached}
    return json.dumps(content)


def in_words(
    sample: Sample,
    plan: Plan,
    result: ThresholdResult,
    n_rows: int,
    columns: Sequence[str],
    scores: Array,
    *,
    percent: bool,
) -> str:
    """The rule, and how it does on these rows. `scores` are those of all rows, including any of weight zero."""
    rule, counts, objective = result.rule, total(result.confusion), plan.objective
    lines = [
        *plan.form.describe_columns(rule, rule._short_numbers(scores), columns, percent=percent),
        *plan.form.remarks(rule, None),
    ]
    quality = "the best possible" if result.exact else f"by the {result.search} search"
    if objective.constraints:
        quality += " with " + " and ".join(constraint.text for constraint in objective.constraints)
    if objective.constraints.confidence is not None:
        quality += f", at {100 * objective.constraints.confidence:g}% confidence"
    lines.append(f"{rule.metric} = {result.value:.6g} on these {counted(n_rows, 'row')}, {quality}.")
    for constraint, value in _reached(sample, plan, result):
        weakest = value.min() if constraint.at_least else value.max()
        where = " for the weakest label" if plan.form.per_label else ""
        lines.append(f"Target {constraint.text}: {constraint.metric.name} = {weakest:.6g}{where}.")
    tp, fp, fn, tn = (f"{count:,.12g}" for count in counts)
    unit = "" if sample.weight is None else ", by weight"
    lines.append(f"True positives {tp}; false positives {fp}; false negatives {fn}; true negatives {tn}{unit}.")
    return "\n".join(lines)


def _reached(sample: Sample, plan: Plan, result: ThresholdResult) -> list[tuple[Constraint, Array]]:
    """Each constraint, and the value that its metric reaches: one, or one per label."""
    test = check_constraints(sample, plan, result.rule._decide(sample.scores)) if plan.objective.constraints else None
    return [(c, np.asarray(value)) for c, (value, _) in zip(test.constraints, test.values, strict=True)] if test else []
