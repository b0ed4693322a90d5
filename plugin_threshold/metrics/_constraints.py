"""Operating targets, such as "recall >= 0.9"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._errors import InfeasibleError
from .._types import Array
from ._expression import Values
from ._metric import Metric

ConstraintsLike: TypeAlias = str | Sequence[str] | None

_SYNTAX = re.compile(r"([^<>=]+)([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)")
# Lets 9 of 10 meet "recall >= 0.9" however the division rounds.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Constraint:
    """A bound on a metric.

    `written` is the text with any spaces around it. `unit` is about the size of the metric's values.
    """

    text: str
    metric: Metric
    at_least: bool
    bound: float
    strict: bool = False
    written: str = ""
    unit: float = 1.0

    @property
    def just_met(self) -> float:
        """A value that meets the bound with next to nothing to spare."""
        return self.bound + (1e-9 if self.at_least else -1e-9) * (abs(self.bound) or self.unit)

    def holds(self, values: Values) -> Array:
        """Where the bound is met. An undefined value never meets it."""
        margin = values.value - self.bound if self.at_least else self.bound - values.value
        rounding = _ROUNDING * (abs(self.bound) or 1e-3 * self.unit)
        return (margin > rounding if self.strict else margin >= -rounding) & ~values.undefined


def read_constraints(constraints: ConstraintsLike) -> tuple[Constraint, ...]:
    """Parse one constraint or several."""
    if constraints is None:
        return ()
    return tuple(map(_parse, constraints if isinstance(constraints, list | tuple) else [constraints]))


def admit(constraints: Sequence[Constraint], values: Sequence[Values]) -> Array:
    """Which cuts meet every constraint, given each one's values at all cuts. Some cut must."""
    met = [constraint.holds(value) for constraint, value in zip(constraints, values, strict=True)]
    allowed = np.logical_and.reduce(met)
    if allowed.any():
        return allowed
    wanted = " and ".join(repr(constraint.text) for constraint in constraints)
    reachable = []
    for index, (constraint, value) in enumerate(zip(constraints, values, strict=True)):
        others = np.logical_and.reduce([np.ones_like(allowed), *met[:index], *met[index + 1 :]])
        reachable.append(_describe_reachable(constraint, value, others))
    raise InfeasibleError(f"No threshold meets {wanted}. {' '.join(reachable)} Relax the target, or improve the model.")


def _describe_reachable(constraint: Constraint, values: Values, others: Array) -> str:
    defined = ~values.undefined & ~np.isnan(values.value)
    if not defined.any():
        return f"{constraint.metric.name} is undefined at every threshold on these rows."
    jointly = (defined & others).any()
    reached = values.value[defined & others if jointly else defined]
    word, best = ("highest", reached.max()) if constraint.at_least else ("lowest", reached.min())
    condition = " while the other constraints hold" if jointly and not others.all() else ""
    return f"The {word} {constraint.metric.name} reachable{condition} is {best:.6g}."


def _parse(text: object) -> Constraint:
    match = _SYNTAX.fullmatch(text.strip().replace("≥", ">=").replace("≤", "<=")) if isinstance(text, str) else None
    if match is None or not np.isfinite(float(match[3])):
        raise ValueError(
            f"Cannot read the constraint {text!r}. Write a metric or formula, >= or <=, and a number, "
            "as in 'recall >= 0.9'. Give several constraints as a list."
        )
    left, comparison, number, percent = match.groups()
    try:
        metric = Metric(left.strip())
    except ValueError as error:
        raise ValueError(f"Cannot read the constraint {text!r}. {error}") from None
    if metric._style != "counts":
        raise ValueError(f"The constraint {text!r} is not on a metric of the counts. Write it as a formula.")
    bound = float(number) / (100 if percent else 1)
    return Constraint(str(text).strip(), metric, comparison[0] == ">", bound, len(comparison) == 1, str(text))
