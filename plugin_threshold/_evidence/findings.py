"""The numbers that an assessment arrives at."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from .._types import Array
from ..metrics._constraints import Constraint
from ..metrics._expression import Values

Status = Literal["met", "missed", "unclear"]
Verdict = Literal["good", "doubtful", "bad"]
# The fault of a model for which no rule was found.
NO_RULE = "cannot meet the targets"
# The factor by which a near miss may fall short of a target.
_NEAR_MISS = 2.0


class Estimate(NamedTuple):
    """A value to expect on new data, and the ends of its interval."""

    value: float
    low: float
    high: float

    @classmethod
    def from_draws(cls, value: float, draws: Array, tail: float) -> "Estimate":
        """Put the percentile interval of some draws around a value. Undefined draws are left out."""
        draws = draws[~np.isnan(draws)]
        if np.isnan(value) or len(draws) == 0:
            return cls(value, np.nan, np.nan)
        low, high = percentile_interval(draws, tail)
        return cls(value, float(min(low, value)), float(max(high, value)))


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


class Target(NamedTuple):
    """How the constraint with this number fares.

    Where it binds each label or subgroup, the estimate is for the weakest, whose index is `label`. `lacking` has the
    indices of any subgroups whose rows cannot tell.
    """

    number: int
    status: Status
    estimate: Estimate
    label: int | None = None
    lacking: tuple[int, ...] = ()


class Findings(NamedTuple):
    """Everything that the sentences and the report say.

    `constraints` are the estimates of `targets`. `beats_constant` says whether the rule clearly beats
    giving every row the same decision. `n_rare` is the effective size of the rarest class. Where a rule for several
    classes gives up accuracy, `trade` is the accuracy before and after, and the class whose recall rises most.
    `is_one_sided` says that the metric, or these rows, show only one kind of error of a given rule.
    `n_unknown_parts` is how many parts of an average have no value on these rows, if that leaves much in doubt.
    `missed` counts the positives that the rule misses in a population. `subgroups` has the metric in each of those.
    """

    estimate: Estimate
    baseline: float | None
    gain: Estimate | None
    thresholds: tuple[Any, Any] | None
    constraints: tuple[Estimate, ...]
    baseline_meets_constraints: bool
    beats_constant: bool
    n_rare: float
    targets: tuple[Target, ...] = ()
    loses_to_constant: bool = False
    trade: tuple[float, float, int] | None = None
    is_one_sided: bool = False
    n_unknown_parts: int = 0
    missed: Estimate | None = None
    subgroups: tuple[Estimate, ...] = ()


class Standing(NamedTuple):
    """How one model did. `behind` is the best model's lead over it, and `fault` says why it cannot be the best."""

    name: Any
    estimate: Estimate
    behind: Estimate
    fault: str | None = None


def percentile_interval(draws: Any, tail: float) -> Array:
    """Find the ends that leave a share `tail` of the draws on either side. The draws run along the first axis."""
    # Nothing lies between a number and infinity.
    method: Any = "linear" if np.isfinite(draws).all() else "nearest"
    return np.quantile(draws, [tail, 1 - tail], axis=0, method=method)


def across_parts(across: str, estimates: Sequence[Estimate], sign: float) -> Estimate:
    """Estimate the "gap", the "ratio" or the worst ("each") of a metric, from the estimates of independent parts.

    The worst is the lowest if `sign` is positive. A part that has no interval is left out.
    """
    table = np.array(estimates).reshape(-1, 3)
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < (1 if across == "each" else 2):
        return UNKNOWN
    if across == "each":
        return Estimate(*(table.min(axis=0) if sign > 0 else table.max(axis=0)).tolist())

    if across == "ratio":
        # A ratio is a gap between logarithms.
        table = np.log(table.clip(1e-12))
    value, low, high = table.T
    # Newcombe's interval for a difference, of every pair.
    differences = value[:, None] - value
    lows = differences - np.hypot((value - low)[:, None], high - value)
    highs = differences + np.hypot((high - value)[:, None], value - low)
    is_pair = ~np.eye(len(table), dtype=bool)
    gap = Estimate(*(float(each.max(where=is_pair, initial=0.0)) for each in (differences, lows, highs)))
    if across == "gap":
        return gap
    return Estimate(math.exp(-gap.value), math.exp(-gap.high), math.exp(-gap.low))


def count_looks(across: str, n_parts: int) -> int:
    """Count the comparisons among which chance alone could find a fault: the parts, or their pairs."""
    return max(1, n_parts if across == "each" else n_parts * (n_parts - 1) // 2)


def status_of(constraint: Constraint, estimate: Estimate, undefined: Any = False) -> Status:
    """Say where an interval lies beside a constraint's bound.

    A metric that is `undefined` on these rows never meets it.
    """
    ends = np.array([estimate.low, estimate.high])
    holds = constraint.holds(Values(ends, np.False_))
    if holds.all() and not undefined:
        return "met"
    return "unclear" if holds.any() or np.isnan(ends).any() else "missed"


def is_on_target(constraint: Constraint, estimate: Estimate) -> bool:
    """Say whether an estimate is at its bound, and sure enough that missing it would be a near miss."""
    sign = constraint.sign
    bound = constraint.bound
    worst = estimate.low if constraint.at_least else estimate.high
    # The estimate falls short by at most about a standard error.
    is_at_bound = sign * (bound - estimate.value) <= sign * (estimate.value - worst) / 2
    if 0 < bound < 1 and 0 <= worst <= 1:
        # For a share it is the odds that count, since 0.99 is far from 0.999.
        reached = worst * (1 - bound)
        wanted = bound * (1 - worst)
    else:
        reached = worst
        wanted = bound
    return bool(is_at_bound and wanted / _NEAR_MISS < reached < wanted * _NEAR_MISS)
