"""A rule as conditions on the named columns of a file, which a reader can type into a spreadsheet."""

import decimal
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._rule.rule import DecisionRule
from .._types import Array
from ..forms import Relative, Segments
from ..forms._abstain import AbstainAmongClasses
from ..forms._bands import Band, Bands
from ..forms._binary import Binary
from ..forms._multiclass import ClassWeights, LeastCost
from ..forms._multilabel import SharedThreshold
from ..forms._words import show_number


def rule_in_columns(rule: DecisionRule, numbers: Any, columns: Sequence[str], *, percent: bool) -> list[str]:
    """Write a rule in some lines, given its short `numbers`. With `percent`, the file has its scores as 35%."""
    form = rule._form
    if isinstance(form, Segments):
        return _lines_for_segments(rule, numbers, columns, percent)
    if isinstance(form, Binary):
        condition = _condition(rule, _name_of_score(rule, columns), numbers, percent)
        return [f"Decide {rule.pos_label!r} where {condition}, and else {rule._task.neg_label!r}."]
    if isinstance(form, Bands):
        return _lines_for_bands(rule, form.used_bands(rule, numbers), columns)
    if isinstance(form, Relative | AbstainAmongClasses):
        labels = zip(rule.label_names or rule._task.scored_classes.tolist(), columns, strict=True)
        return [form.describe(rule, numbers), *(f"  {name!r} has the score {column}" for name, column in labels)]
    if isinstance(form, SharedThreshold):
        return _lines_for_labels(rule, numbers, columns, percent)
    if isinstance(form, LeastCost):
        return _lines_for_costs(rule, numbers, columns)
    if isinstance(form, ClassWeights):
        return _lines_for_class_weights(rule, numbers, columns)
    return [form.describe(rule, numbers)]


def _lines_for_segments(rule: DecisionRule, thresholds: Array, columns: Sequence[str], percent: bool) -> list[str]:
    score = _name_of_score(rule, columns)
    lines = [f"Decide {rule.pos_label!r} where this holds for the row's segment, and else {rule._task.neg_label!r}:"]
    for name, threshold in zip(rule.segments.tolist(), thresholds.tolist(), strict=True):
        lines.append(f"  {name!r}: {_condition(rule, score, threshold, percent)}")
    lines.append(f"  any other: {_condition(rule, score, rule.shared_threshold, percent)}")
    return lines


def _lines_for_bands(rule: DecisionRule, bands: list[Band], columns: Sequence[str]) -> list[str]:
    score = _name_of_score(rule, columns)
    reaches = ">=" if rule.direction == "higher" else "<="
    misses = "<" if rule.direction == "higher" else ">"
    lines = []
    for band in bands:
        conditions = []
        if band.start is not None:
            conditions.append(f"{score} {reaches} {band.start}")
        if band.end is not None:
            conditions.append(f"{score} {misses} {band.end}")
        lines.append(f"Decide {band.label!r} where {' and '.join(conditions)}")
    return lines


def _lines_for_labels(rule: DecisionRule, numbers: Any, columns: Sequence[str], percent: bool) -> list[str]:
    thresholds = np.broadcast_to(numbers, len(columns)).tolist()
    lines = []
    for name, column, threshold in zip(rule.label_names or (), columns, thresholds, strict=True):
        if np.isfinite(threshold):
            lines.append(f"Give {name!r} where {_condition(rule, column, threshold, percent)}")
    return lines


def _lines_for_costs(rule: DecisionRule, offsets: Array, columns: Sequence[str]) -> list[str]:
    lines = ["Decide the class with the lowest of these:"]
    for label, costs, offset in zip(rule.classes.tolist(), rule.costs.T, offsets, strict=True):
        terms = [f"{show_number(cost)} * {column}" for cost, column in zip(costs, columns, strict=True) if cost]
        terms.append(show_number(-offset))
        lines.append(f"  {label!r}: {' + '.join(terms)}")
    return lines


def _lines_for_class_weights(rule: DecisionRule, weights: Array, columns: Sequence[str]) -> list[str]:
    lines = ["Decide the class with the highest of these:"]
    for label, column, weight in zip(rule.classes.tolist(), columns, weights, strict=True):
        if rule.class_weights is None:
            lines.append(f"  {label!r}: {column} + log({show_number(weight)})")
        else:
            lines.append(f"  {label!r}: {column} * {show_number(weight)}")
    return lines


def _condition(rule: DecisionRule, score: str, threshold: float, percent: bool) -> str:
    """Write one comparison, such as "p >= 0.35 (35%)"."""
    if np.isinf(threshold):
        return "never"
    sign = ">=" if rule.direction == "higher" else "<="
    condition = f"{score} {sign} {threshold!r}"
    if percent:
        condition += f" ({decimal.Decimal(repr(threshold)).scaleb(2):f}%)"
    return condition


def _name_of_score(rule: DecisionRule, columns: Sequence[str]) -> str:
    """Name a rule's one score. Two columns are in the order of the classes."""
    if len(columns) == 1:
        return columns[0]
    positive = rule._task.positive
    if rule.difference:
        return f"{columns[positive]} - {columns[1 - positive]}"
    return columns[positive]
