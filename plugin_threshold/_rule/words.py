"""A rule in words. Its numbers are short, but they decide every row as the real ones do."""

import decimal
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._counts.cuts import flag
from .._types import Array, Matrix
from .rule import DecisionRule

# Fewer digits would do for the rows at hand, but stray from the real rule on new ones.
_DIGITS = range(3, 17)
_ROUNDINGS = (decimal.ROUND_HALF_EVEN, decimal.ROUND_FLOOR, decimal.ROUND_CEILING)


def short_numbers(rule: DecisionRule, scores: Matrix) -> Any:
    """The threshold, the thresholds or the class weights to print for a rule, given the checked scores of its rows."""
    if rule.threshold is None:
        return _short_weights(rule, scores)
    if np.ndim(rule.threshold) == 0:
        return short_threshold(rule.threshold, scores.data if sparse.issparse(scores) else scores)
    if sparse.issparse(scores):
        by_label = scores.tocsc()
        columns = np.split(by_label.data, by_label.indptr[1:-1])
    else:
        columns = scores.T
    return np.array([short_threshold(*label) for label in zip(rule.threshold.tolist(), columns, strict=True)])


def short_threshold(threshold: float, scores: Array) -> float:
    """The threshold rounded as far as it can be without reaching a score: 0.15, not 0.15000000000000002."""
    flagged = flag(scores, threshold)
    below, above = scores.max(where=~flagged, initial=-np.inf), scores.min(where=flagged, initial=np.inf)
    for digits in _DIGITS:
        for rounding in _ROUNDINGS:
            short = _rounded(threshold, digits, rounding)
            with np.errstate(over="ignore", under="ignore"):
                # A reader may compare in the scores' own precision.
                if short == threshold or (float(below) < short < float(above) and below < scores.dtype.type(short)):
                    return short
    return threshold


def show_number(number: float) -> str:
    """Every digit of a number, and no more."""
    return repr(float(number) + 0.0).removesuffix(".0")


def as_sentence(rule: DecisionRule, numbers: Any) -> str:
    """What a rule does, given its `short_numbers`."""
    if rule.threshold is None:
        return f"Predict the class with the highest score, after weighting the {len(rule.classes)} classes."
    if np.ndim(numbers):
        low, high = show_number(numbers.min()), show_number(numbers.max())
        return f"Give each of the {len(numbers)} labels its own threshold, between {low} and {high}."
    score = "log odds are" if rule.response_method == "log_odds" else "score is"
    if rule.kind == "multilabel":
        return f"Give a label when its {score} {show_number(numbers)} or more."
    subject = f"its score minus that of {_negative(rule)!r} is" if rule.difference else f"the {score}"
    return f"Predict {rule.pos_label!r} when {subject} {show_number(numbers)} or more."


def as_conditions(rule: DecisionRule, numbers: Any, columns: Sequence[str], *, percent: bool) -> list[str]:
    """The same for named columns of scores, with a line for each label."""
    conditions = []
    for column, number in zip(columns, np.broadcast_to(numbers, len(columns)).tolist(), strict=True):
        share = f" ({decimal.Decimal(repr(number)).scaleb(2):f}%)" if percent else ""
        conditions.append(f"{column} >= {number!r}{share}")
    if rule.label_names is None:
        return [f"Decide {rule.pos_label!r} where {conditions[0]}, and else {_negative(rule)!r}."]
    return [f"Give {name!r} where {condition}" for name, condition in zip(rule.label_names, conditions, strict=True)]


def on_min_labels(rule: DecisionRule) -> list[str]:
    """The sentence on the labels that every row gets, if there are any."""
    n = rule.min_labels
    return [f"Every row gets at least its best {n:,} label{'' if n == 1 else 's'}."] if n else []


def _short_weights(rule: DecisionRule, scores: Array) -> Array:
    weights = np.exp(rule.class_offsets) if rule.class_weights is None else rule.class_weights
    decided = rule._decide(scores)
    for digits in _DIGITS:
        short = np.array([_rounded(weight, digits, _ROUNDINGS[0]) for weight in weights.tolist()])
        with np.errstate(divide="ignore"):
            weighed = scores + np.log(short) if rule.class_weights is None else scores * short
        if (weighed.argmax(axis=1) == decided).all():
            return short
    return weights


def _rounded(number: float, digits: int, rounding: str) -> float:
    return float(decimal.Context(prec=digits, rounding=rounding).create_decimal(repr(number)))


def _negative(rule: DecisionRule) -> Any:
    return rule.classes.tolist()[1 - rule._task.positive]
