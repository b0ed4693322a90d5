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
    """Round a threshold as far as it can be without reaching a score: 0.15, not 0.15000000000000002."""
    if np.isinf(threshold) or rounded(threshold, DIGITS[0]) == threshold:
        return threshold

    # Rounding moves it by under 1%, so only the scores near it matter.
    reach = abs(threshold) / 50
    near = scores[flag(scores, threshold - reach) & ~flag(scores, threshold + reach)]
    flagged = flag(near, threshold)
    below = near.max(where=~flagged, initial=-np.inf)
    above = near.min(where=flagged, initial=np.inf)

    for digits in DIGITS:
        for rounding in _ROUNDINGS:
            short = rounded(threshold, digits, rounding)
            # A reader may compare in the scores' own precision.
            with np.errstate(over="ignore", under="ignore"):
                is_between = float(below) < short < float(above) and below < scores.dtype.type(short)
            if short == threshold or is_between:
                return short
    return threshold


def show_number(number: float) -> str:
    """Return every digit of a number, and no more."""
    if np.isinf(number):
        return "never"
    return repr(float(number) + 0.0).removesuffix(".0")


def rounded(number: float, digits: int, rounding: str = decimal.ROUND_HALF_EVEN) -> float:
    """Return a number with so many significant digits."""
    return float(decimal.Context(prec=digits, rounding=rounding).create_decimal(repr(number)))


def reaching(rule: Any, threshold: float) -> str:
    """Return the scores that reach a threshold."""
    return f"{show_number(threshold)} or {'more' if rule.direction == 'higher' else 'less'}"


def score_is(rule: Any) -> str:
    """Name a rule's score as the subject of a sentence, without its article."""
    if rule.response_method == "log_odds":
        return "log odds are"
    return "score is"


def the_score_is(rule: Any) -> str:
    """Name what a rule of two classes or of grades compares, as the subject of a sentence."""
    if rule.difference:
        return "the difference of the scores is"
    return f"the {score_is(rule)}"


def in_a_sentence(parts: Sequence[str]) -> str:
    """Join some parts as "a, b, and c"."""
    if len(parts) == 1:
        return parts[0]
    return f"{', '.join(parts[:-1])}, and {parts[-1]}"
