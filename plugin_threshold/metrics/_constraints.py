"""Operating targets, such as "recall >= 0.9"."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeAlias

import numpy as np

from .._counts.confusion import Confusion
from .._errors import InfeasibleError, either, listed
from .._inputs.labels import Task
from .._types import Array
from ._averaged_metric import AveragedMetric
from ._expression import Values
from ._metric import Metric

ConstraintsLike: TypeAlias = str | Sequence[str] | Mapping[Any, str | Sequence[str]] | None

_SYNTAX = re.compile(r"([^<>=]+)([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)")
_ACROSS = re.compile(r"\b(gap|ratio|each)\b\s*(?:\((.+)\))?", re.IGNORECASE | re.DOTALL)
# Lets 9 of 10 meet "recall >= 0.9" however the division rounds.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Constraint:
    """A bound on a metric.

    `written` is the text with any spaces around it. `unit` is about the size of the metric's values. `across` is the
    "gap", "ratio" or "each" of segments. It binds only the `labels` that it has, or else all.
    """

    text: str
    metric: Metric
    at_least: bool
    bound: float
    strict: bool = False
    written: str = ""
    unit: float = 1.0
    across: str | None = None
    labels: frozenset[int] | None = None

    @property
    def name(self) -> str:
        """What is bounded."""
        return self.metric.name if self.across is None else f"{self.across}({self.metric.name})"

    @property
    def key(self) -> str:
        """The text under which a result lists it."""
        return self.written or self.text

    def binds(self, label: int) -> bool:
        """Whether it applies to a label."""
        return self.labels is None or label in self.labels

    @property
    def just_met(self) -> float:
        """A value that meets the bound with next to nothing to spare."""
        return self.bound + (1e-9 if self.at_least else -1e-9) * (abs(self.bound) or self.unit)

    def holds(self, values: Values) -> Array:
        """Where the bound is met. An undefined value never meets it."""
        margin = values.value - self.bound if self.at_least else self.bound - values.value
        rounding = _ROUNDING * (abs(self.bound) or 1e-3 * self.unit)
        return (margin > rounding if self.strict else margin >= -rounding) & ~values.undefined


@dataclass(frozen=True, eq=False)
class BoundedMetric(AveragedMetric):
    """The metric of a constraint, applied to a task."""

    constraint: Constraint = field(kw_only=True)

    may_be_infinite: ClassVar[bool] = True

    @property
    def sign(self) -> float:
        """1 if the metric must reach its bound, and -1 if it must stay under it."""
        return 1.0 if self.constraint.at_least else -1.0

    def _of_part(self, counts: Confusion) -> Values:
        part = super()._of_part(counts)
        # One infinite part must not meet the target for all the others.
        finite = np.where(self.constraint.holds(part), self.constraint.just_met, np.nan)
        return Values(np.where(np.isinf(part.value), finite, part.value), part.undefined)


class ConstraintTest:
    """Which candidates meet each constraint (`each`) and all of them (`met`), given each constraint's values."""

    def __init__(self, constraints: Sequence[Constraint], values: Sequence[Values]) -> None:
        self.constraints, self.values = constraints, values
        self.each = self._test_each()
        self.met: Array = np.logical_and.reduce(self.each)

    def require(self) -> Array:
        """The candidates that meet every constraint. It is an error if there are none."""
        if not self.met.any():
            raise InfeasibleError(self.why_not())
        return self.met

    def why_not(self) -> str:
        """The message for when no candidate meets every constraint. It says what is reachable."""
        wanted = " and ".join(repr(constraint.text) for constraint in self.constraints)
        reachable = " ".join(map(self._describe_reachable, range(len(self.constraints))))
        return f"No threshold meets {wanted}. {reachable} Relax the target, or improve the model."

    def nearest(self) -> Array:
        """The candidates that meet every constraint or, if none does, miss them by least.

        Each miss is a share of the range that its metric covers, so that counts and rates weigh alike.
        An undefined value misses by more than any other.
        """
        total = np.zeros(np.shape(self.met))
        for constraint, (value, undefined), holds in zip(self.constraints, self.values, self.each, strict=True):
            defined = ~undefined & np.isfinite(value)
            span = np.ptp(np.append(value[defined], constraint.bound)) or 1.0
            # Standing right on a strict bound is a miss too.
            total += np.where(holds, 0.0, np.where(defined, np.abs(value - constraint.bound) / span + 1e-9, 2.0))
        return total <= total.min() + 1e-12

    def others_hold(self, index: int) -> Array:
        """Which candidates meet all the constraints but one."""
        return np.logical_and.reduce([np.ones_like(self.met), *self.each[:index], *self.each[index + 1 :]])

    def _test_each(self) -> list[Array]:
        return [constraint.holds(value) for constraint, value in zip(self.constraints, self.values, strict=True)]

    def _describe_reachable(self, index: int) -> str:
        constraint, (value, undefined), others = self.constraints[index], self.values[index], self.others_hold(index)
        defined = ~undefined & ~np.isnan(value)
        if not defined.any():
            return f"{constraint.metric.name} is undefined at every threshold on these rows."
        jointly = (defined & others).any()
        reached = value[defined & others if jointly else defined]
        word, best = ("highest", reached.max()) if constraint.at_least else ("lowest", reached.min())
        condition = " while the other constraints hold" if jointly and not others.all() else ""
        return f"The {word} {constraint.metric.name} reachable{condition} is {best:.6g}."


def read_constraints(
    constraints: ConstraintsLike, task: Task | None = None, *, segmented: bool = False
) -> tuple[Constraint, ...]:
    """Parse one constraint or several. Those by label need their `task`, and those across segments `segmented` rows."""
    if constraints is None:
        return ()
    if isinstance(constraints, Mapping):
        return _by_label(constraints, task)
    parsed = tuple(map(_parse, constraints if isinstance(constraints, list | tuple) else [constraints]))
    if not segmented and (stray := next((c for c in parsed if c.across), None)):
        raise ValueError(
            f"The constraint {stray.text!r} compares segments, and there are none. Pass "
            f"{either('segments= to find_threshold, or form=Segments(column) to ThresholdedClassifier', '--segment')}."
        )
    return parsed


def check_syntax(constraints: ConstraintsLike) -> None:
    """Report a typing mistake before the labels are known."""
    for each in constraints.values() if isinstance(constraints, Mapping) else [constraints]:
        read_constraints(each, segmented=True)


def _by_label(constraints: Mapping[Any, Any], task: Task | None) -> tuple[Constraint, ...]:
    if task is None or task.kind != "multilabel":
        raise ValueError(
            "Constraints by label are for tuning a label matrix in batch. Here, give constraints as a list."
        )
    names = task.label_names or ()
    # Columns can have numbers as their names, and then a number is a name.
    index = {str(i): i for i in task.classes.tolist()} | {name: i for i, name in enumerate(names)}
    labels: dict[Any, Any] = {key: index.get(str(key)) for key in constraints if key != "*"}
    if unknown := [key for key, label in labels.items() if label is None]:
        known = listed(names) if names else f"numbered from 0 to {len(task.classes) - 1}"
        raise ValueError(
            f"{either('constraints', '--constraint')} names the label {unknown[0]!r}, but the labels are {known}."
        )
    if len(set(labels.values())) < len(labels):
        raise ValueError("constraints names a label twice, by its name and by its number. Keep one.")
    others = frozenset(task.classes.tolist()).difference(labels.values())
    return tuple(
        replace(each, labels=own, written=f"{key}: {each.text}")
        for key, texts in constraints.items()
        for each in read_constraints(texts)
        if (own := others if key == "*" else frozenset([labels[key]]))
    )


def _parse(text: object) -> Constraint:
    match = _SYNTAX.fullmatch(text.strip().replace("≥", ">=").replace("≤", "<=")) if isinstance(text, str) else None
    if match is None or not np.isfinite(float(match[3])):
        raise ValueError(
            f"Cannot read the constraint {text!r}. Write a metric or formula, >= or <=, and a number, "
            f"as in 'recall >= 0.9'. {either('Give several constraints as a list', 'Repeat --constraint for several')}."
        )
    left, comparison, number, percent = match.groups()
    across = None
    if found := _ACROSS.search(left := left.strip()):
        across, wanted = found[1].lower(), {"gap": "<", "ratio": ">"}.get(found[1].lower(), comparison[0])
        if found[0] != left or not found[2] or _ACROSS.search(found[2]) or comparison[0] != wanted:
            raise ValueError(
                f"Cannot read the constraint {text!r}. For segments, put one metric in brackets, as in "
                "'gap(recall) <= 0.02', 'ratio(flag_rate) >= 0.8' or 'each(recall) >= 0.9'."
            )
        left = found[2]
    try:
        metric = Metric(left.strip())
    except ValueError as error:
        raise ValueError(f"Cannot read the constraint {text!r}. {error}") from None
    if metric._style != "counts":
        raise ValueError(f"The constraint {text!r} is not on a metric of the counts. Write it as a formula.")
    bound = float(number) / (100 if percent else 1)
    return Constraint(
        str(text).strip(), metric, comparison[0] == ">", bound, len(comparison) == 1, str(text), across=across
    )
