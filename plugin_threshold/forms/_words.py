"""The numbers of a rule as text. They are short, but decide every row as the real ones do."""

import decimal
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._counts.cuts import flag
from .._types import Array

# Fewer digits would do for the rows at hand, but stray from the real rule on new ones.
DIGITS = range(3, 17)
_ROUNDINGS = (decimal.ROUND_HALF_EVEN, decimal.ROUND_FLOOR, decimal.ROUND_CEILING)


def short_threshold(threshold: float, scores: Array) -> float:
    """The threshold rounded as far as it can be without reaching a score: 0.15, not 0.15000000000000002."""
    if np.isinf(threshold) or rounded(threshold, DIGITS[0]) == threshold:
        return threshold
    # Rounding moves it by under 1%, so only the scores near it matter.
    scores = scores[flag(scores, threshold - abs(threshold) / 50) & ~flag(scores, threshold + abs(threshold) / 50)]
    flagged = flag(scores, threshold)
    below, above = scores.max(where=~flagged, initial=-np.inf), scores.min(where=flagged, initial=np.inf)
    for digits in DIGITS:
        for rounding in _ROUNDINGS:
            short = rounded(threshold, digits, rounding)
            with np.errstate(over="ignore", under="ignore"):
                # A reader may compare in the scores' own precision.
                if short == threshold or (float(below) < short < float(above) and below < scores.dtype.type(short)):
                    return short
    return threshold


def show_number(number: float) -> str:
    """Every digit of a number, and no more."""
    return "never" if np.isinf(number) else repr(float(number) + 0.0).removesuffix(".0")


def rounded(number: float, digits: int, rounding: str = decimal.ROUND_HALF_EVEN) -> float:
    """A number with so many significant digits."""
    return float(decimal.Context(prec=digits, rounding=rounding).create_decimal(repr(number)))


def as_condition(rule: Any, column: str, threshold: float, *, percent: bool) -> str:
    """The comparison of a named column with a threshold."""
    sign = ">=" if rule.direction == "higher" else "<="
    return f"{column} {sign} {threshold!r}" + (f" ({decimal.Decimal(repr(threshold)).scaleb(2):f}%)" if percent else "")


def reaching(rule: Any, threshold: float) -> str:
    """The scores that reach a threshold."""
    return f"{show_number(threshold)} or {'more' if rule.direction == 'higher' else 'less'}"


def name_of_score(rule: Any, columns: Sequence[str]) -> str:
    """A rule's one score, in terms of the named columns of a file."""
    own, other = columns[::-1] if len(columns) == 2 and rule._task.positive else (columns[0], columns[-1])
    return f"{own} - {other}" if rule.difference else own


def score_is(response_method: str | None) -> str:
    """How a sentence names the score."""
    return "log odds are" if response_method == "log_odds" else "score is"
