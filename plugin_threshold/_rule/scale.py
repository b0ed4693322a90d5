"""The scale of the scores that tuned a rule, and the refusal of a batch that clearly has another.

An honest batch may be one row, only positives, a slice of a ranked list, or similarities that go below 0 for the first
time. So a batch is refused only for what none of those would show.
"""

import decimal
import math
import numbers
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from .._counts.sparse import stored_rows, stored_values
from .._errors import either, warn
from .._inputs.arrays import error_at
from .._inputs.sample import Sample
from .._types import Array, Matrix
from ..forms._words import rounded

# A model's own rounding can leave a probability this far outside [0, 1].
_ROUNDING = 1e-3
# Probabilities, similarities and correlations all stay within this of 0.
_UNIT_LIMIT = 1.1
# Fewer rows can lie in [0, 1] by chance, and it takes more to show the range of other scores.
_ROWS_TO_SEE_UNIT = 6
_ROWS_TO_SEE_RANGE = 30
_FEWEST_STRAYS = 5
_CHANCE = 1e-6


class Scale(TypedDict):
    """The range of some tuning rows' scores.

    `unit_share` is the share of rows whose scores look like probabilities, in the class, the decision or the segment
    where that share is highest.
    """

    low: float
    high: float
    n_rows: int
    unit_share: float


_USUAL_LOG_ODDS = Scale(low=-10.0, high=10.0, n_rows=0, unit_share=0.5)


def scale_of(sample: Sample, decided: Matrix) -> Scale | None:
    """Return the scale of some rows and their encoded decisions, or None if they are too few or of one class."""
    values = stored_values(sample.scores)
    if len(sample) < _ROWS_TO_SEE_UNIT or values.size == 0:
        return None
    if sample.truth.ndim == 1 and sample.truth.min() == sample.truth.max():
        return None
    is_unit = ~_rows_beyond(sample.scores, *_unit_range(sample.task.difference))
    splits = [split for split in (sample.truth, decided, sample.segments) if split is not None]
    unit_share = 1.0 if is_unit.all() else max(_highest_share(is_unit, split) for split in splits)
    # The ends are rounded outward, so that a rule holds no row's own score.
    low = _with_few_digits(values.min(), decimal.ROUND_FLOOR)
    high = _with_few_digits(values.max(), decimal.ROUND_CEILING)
    return Scale(low=low, high=high, n_rows=len(sample), unit_share=unit_share)


def join_scales(first: Scale, second: Scale) -> Scale:
    """Return the scale of two sets of rows, which may overlap."""
    return Scale(
        low=min(first["low"], second["low"]),
        high=max(first["high"], second["high"]),
        n_rows=max(first["n_rows"], second["n_rows"]),
        unit_share=max(first["unit_share"], second["unit_share"]),
    )


def read_scale(given: Any) -> Scale | None:
    """Return a checked copy of a recorded scale."""
    if given is None:
        return None
    values = [given.get(name) if isinstance(given, dict) else None for name in Scale.__annotations__]
    if not all(isinstance(value, numbers.Real) and math.isfinite(value) for value in values):
        raise ValueError(f"scale must be a dict of the numbers {', '.join(Scale.__annotations__)}; got {given!r}.")
    return Scale(low=given["low"], high=given["high"], n_rows=given["n_rows"], unit_share=given["unit_share"])


def is_unit(scale: Scale) -> bool:
    """Say whether all the tuning scores could be probabilities."""
    return scale["low"] >= -_ROUNDING and scale["high"] <= 1 + _ROUNDING


def require_probabilities(scores: Matrix, highest: float) -> None:
    """Refuse the first score that is below 0 or above `highest`."""
    values = stored_values(scores)
    if values.min(initial=0) < -_ROUNDING or values.max(initial=0) > highest + _ROUNDING:
        is_stray = (values < -_ROUNDING) | (values > highest + _ROUNDING)
        raise error_at(
            f"The score {values[is_stray][0]:g} is not a probability",
            is_stray if sparse.issparse(scores) else is_stray.reshape(scores.shape),
            f", and this rule was tuned on probabilities. {_how_to_convert()}",
            scores,
        )


def require_scale(scale: Scale, scores: Matrix, *, difference: bool) -> None:
    """Refuse scores that clearly have another scale. They may be the `difference` of two columns."""
    values = stored_values(scores)
    if scores.shape[0] < _FEWEST_STRAYS or values.size == 0:
        return
    low = float(values.min())
    high = float(values.max())
    is_too_wide = _reach_too_far(scale, scores, low, high) or _are_percentages(scale, scores, low, high)
    if is_too_wide or _are_too_narrow(scale, scores, difference):
        raise ValueError(
            f"These scores have another scale than the rule: they run from {low:.3g} to {high:.3g}, and those that "
            f"tuned it from {scale['low']:.3g} to {scale['high']:.3g}. {_how_to_convert()} If the scale is the same, "
            + either("set rule.scale = None.", 'delete "scale" from the rule file.')
        )


def warn_of_scale(thresholds: Any, scores: Matrix, *, of_log_odds: bool) -> None:
    """Warn of scores that seem to have another scale, for a rule that has no record of its own.

    They cannot be refused, since a marker that is mostly above 1 may well have a threshold below 1.
    """
    values = stored_values(scores)
    if scores.shape[0] < _FEWEST_STRAYS or values.size == 0 or values.min() < 0:
        return
    lowest = np.min(thresholds)
    highest = np.max(thresholds)
    if of_log_odds:
        is_doubtful = _are_too_narrow(_USUAL_LOG_ODDS, scores, difference=False)
    elif lowest > 1:
        is_doubtful = 0 < values.max() < 1
    else:
        is_doubtful = lowest > 0 and highest < 1 and 10 < values.max() <= 100 and float(np.mean(values > 1)) > 0.5
    if is_doubtful:
        tuned_on = "was tuned on log odds" if of_log_odds else f"has the threshold {lowest:.3g}"
        warn(
            f"The rule may be for another scale: it {tuned_on}, but the scores run from {values.min():.3g} to "
            f"{values.max():.3g}. It has no record of its own scale, so check that these are the right scores."
        )


def _with_few_digits(score: Any, rounding: str) -> float:
    short = rounded(float(score), 3, rounding)
    return short if math.isfinite(short) else float(score)


def _how_to_convert() -> str:
    percent = either("", " A score of 35% is read as 0.35, and 35 as 35.")
    return f"Pass the kind of scores that tuned it, such as probabilities and not logits or percentages.{percent}"


def _reach_too_far(scale: Scale, scores: Matrix, low: float, high: float) -> bool:
    """Say whether many rows lie far beyond the tuning scores, as logits and percentages do beyond probabilities."""
    if max(-scale["low"], scale["high"]) <= 1 + _ROUNDING:
        floor = -_UNIT_LIMIT
        ceiling = _UNIT_LIMIT
    elif scale["n_rows"] >= _ROWS_TO_SEE_RANGE:
        span = scale["high"] - scale["low"]
        floor = -_UNIT_LIMIT if scale["low"] >= 0 else scale["low"] - span
        ceiling = scale["high"] + span
    else:
        return False
    if floor <= low and high <= ceiling:
        return False
    n_beyond = int(np.count_nonzero(_rows_beyond(scores, floor, ceiling)))
    return n_beyond >= max(_FEWEST_STRAYS, scores.shape[0] / 4)


def _are_percentages(scale: Scale, scores: Matrix, low: float, high: float) -> bool:
    """Say whether the top rows show percentages in place of probabilities or logits.

    Most of a rare class's are below 1.
    """
    has_sign = scale["low"] < 0 and scale["n_rows"] >= _ROWS_TO_SEE_RANGE
    far = max(5.0, 2 * scale["high"])
    if not (is_unit(scale) or has_sign) or low < 0 or not far < high <= 100:
        return False
    n_far = int(np.count_nonzero(_rows_beyond(scores, 0.0, far)))
    return n_far >= _FEWEST_STRAYS and (high >= 50 or n_far >= scores.shape[0] / 100)


def _are_too_narrow(scale: Scale, scores: Matrix, difference: bool) -> bool:
    """Say whether all rows look like probabilities, where too few of the tuning rows did for that to be chance."""
    values = stored_values(scores).ravel()
    largest = max(-scale["low"], scale["high"])
    if scale["unit_share"] == 1 or largest <= _UNIT_LIMIT or values.size == 0:
        return False
    floor, ceiling = _unit_range(difference)
    low = float(values.min())
    high = float(values.max())
    # The lowest percentages lie in [0, 1] too, but need not reach as high as the probabilities would.
    if low < floor or high > ceiling or high < min(scale["high"], 100) / 200:
        return False
    steps = np.diff(values)
    is_slice_of_ranking = high - low < 0.5 and ((steps >= 0).all() or (steps <= 0).all())
    n_distinct = min(scores.shape[0], len(np.unique(values)))
    chance_of_all_in_unit = scale["unit_share"] ** n_distinct
    return n_distinct >= _FEWEST_STRAYS and chance_of_all_in_unit < _CHANCE and not is_slice_of_ranking


def _unit_range(difference: bool) -> tuple[float, float]:
    """Return the range of probabilities, or of the difference of two."""
    return (-1.0 if difference else 0.0) - _ROUNDING, 1 + _ROUNDING


def _rows_beyond(scores: Matrix, floor: float, ceiling: float) -> Array:
    """Say which rows have a score outside a range."""
    if sparse.issparse(scores):
        is_beyond = (scores.data < floor) | (scores.data > ceiling)
        return np.bincount(stored_rows(scores), is_beyond, scores.shape[0]) > 0
    wide = scores.astype(np.float64, copy=False).reshape(len(scores), -1)
    return ((wide < floor) | (wide > ceiling)).any(axis=1)


def _highest_share(is_unit: Array, labels: Matrix) -> float:
    """Return the highest share of marked rows in any class. Rows of a label matrix go by whether they have a label."""
    classes = np.asarray(labels.sum(axis=1)) > 0 if labels.ndim == 2 else labels
    codes = classes.astype(np.intp) + 1  # an undecided row is -1
    n_rows = np.bincount(codes)
    n_unit = np.bincount(codes, is_unit)
    # One more marked row in each class keeps a share from being 0 by chance.
    return float(((n_unit + 1) / (n_rows + 1))[n_rows > 0].max())
