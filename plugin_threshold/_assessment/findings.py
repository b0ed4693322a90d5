"""The numbers that an assessment arrives at."""

from typing import Any, NamedTuple


class Estimate(NamedTuple):
    """A value to expect on new data, and the ends of its interval."""

    value: float
    low: float
    high: float


class Findings(NamedTuple):
    """Everything that the sentences and the report say.

    `constraints` estimates each constraint's metric, where it binds a single value. `beats_constant`
    says whether the rule clearly beats giving every row the same class, for two classes. `n_rare` is
    the effective size of the rarest class.
    """

    estimate: Estimate
    baseline: float | None
    gain: Estimate | None
    thresholds: tuple[Any, Any]
    constraints: tuple[Estimate, ...]
    baseline_meets_constraints: bool
    beats_constant: bool
    n_rare: float
