"""Operating targets, such as "recall >= 0.9"."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeAlias

import numpy as np

from .._counts.confusion import Confusion
from .._errors import InfeasibleError, argument, either, listed
from .._inputs.labels import Task
from .._types import Array
from ._averaged_metric import AveragedMetric
from ._expression import Values
from ._metric import Metric
from ._ties import TIE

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
        if self.across is None:
            return self.metric.name
        return f"{self.across}({self.metric.name})"

    @property
    def key(self) -> str:
        """The text under which a result lists it."""
        return self.written or self.text

    def binds(self, label: int) -> bool:
        """Say whether it applies to a label."""
        return self.labels is None or label in self.labels

    @property
    def sign(self) -> float:
        """1 if the metric must reach its bound, and -1 if it must stay under it."""
        return 1.0 if self.at_least else -1.0

    @property
    def just_met(self) -> float:
        """A value that meets the bound with next to nothing to spare."""
        return self.bound + self.sign * 1e-9 * (abs(self.bound) or self.unit)

    def holds(self, values: Values) -> Array:
        """Say where the bound is met. An undefined value never meets it."""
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
        """That of the constraint, whichever way the metric itself is better."""
        return self.constraint.sign

    def value_of_part(self, counts: Confusion) -> Values:
        """Evaluate the parts of an average, each on its own."""
        part = super().value_of_part(counts)
        # One infinite part must not meet the target for all the others.
        finite = np.where(self.constraint.holds(part), self.constraint.just_met, np.nan)
        return Values(np.where(np.isinf(part.value), finite, part.value), part.undefined)


class ConstraintTest:
    """Which candidates meet each constraint (`each`) and all of them (`met`), given each constraint's values."""

    def __init__(self, constraints: Sequence[Constraint], values: Sequence[Values]) -> None:
        self.constraints = constraints
        self.values = values
        self.each = self._test_each()
        self.met: Array = np.logical_and.reduce(self.each)

    def require(self) -> Array:
        """Return the candidates that meet every constraint. It is an error if there are none."""
        if not self.met.any():
            raise InfeasibleError(self.why_not())
        return self.met

    def why_not(self) -> str:
        """Return the message for when no candidate meets every constraint. It says what is reachable."""
        wanted = " and ".join(repr(constraint.text) for constraint in self.constraints)
        reachable = " ".join(map(self._describe_reachable, range(len(self.constraints))))
        return f"No threshold meets {wanted}. {reachable} Relax the target, or improve the model."

    def nearest(self) -> Array:
        """Return the candidates that meet every constraint or, if none does, miss them by least.

        Each miss is a share of the range that its metric covers, so that counts and rates weigh alike.
        An undefined value misses by more than any other.
        """
        misses = np.zeros(np.shape(self.met))
        for constraint, (value, undefined), holds in zip(self.constraints, self.values, self.each, strict=True):
            is_defined = ~undefined & np.isfinite(value)
            span = np.ptp(np.append(value[is_defined], constraint.bound)) or 1.0
            # Standing right on a strict bound is a miss too.
            miss = np.abs(value - constraint.bound) / span + 1e-9
            miss = np.where(is_defined, miss, 2.0)
            misses += np.where(holds, 0.0, miss)
        return misses <= misses.min() + TIE

    def others_hold(self, index: int) -> Array:
        """Say which candidates meet all the constraints but one."""
        return np.logical_and.reduce([np.ones_like(self.met), *self.each[:index], *self.each[index + 1 :]])

    def _test_each(self) -> list[Array]:
        return [constraint.holds(value) for constraint, value in zip(self.constraints, self.values, strict=True)]

    def _describe_reachable(self, index: int) -> str:
        """Say how near any candidate comes to one constraint."""
        constraint = self.constraints[index]
        value, undefined = self.values[index]
        counts = ~undefined & ~np.isnan(value)
        if not counts.any():
            return f"{constraint.metric.name} is undefined at every threshold on these rows."

        # Keep to the other constraints, if that leaves any candidate.
        others_hold = self.others_hold(index)
        condition = ""
        if (counts & others_hold).any() and not others_hold.all():
            counts = counts & others_hold
            condition = " while the other constraints hold"
        word = "highest" if constraint.at_least else "lowest"
        best = value[counts].max() if constraint.at_least else value[counts].min()
        return f"The {word} {constraint.metric.name} reachable{condition} is {best:.6g}."


def read_constraints(
    constraints: ConstraintsLike, task: Task | None = None, *, segmented: bool = False
) -> tuple[Constraint, ...]:
    """Parse one constraint or several. Those by label need their `task`, and those across segments `segmented` rows."""
    if constraints is None:
        return ()
    if isinstance(constraints, Mapping):
        return _by_label(constraints, task)
    texts = constraints if isinstance(constraints, list | tuple) else [constraints]
    parsed = tuple(_parse_constraint(text) for text in texts)
    for constraint in parsed:
        if constraint.across and not segmented:
            remedy = either(
                "segments= to find_threshold, or form=Segments(column) to ThresholdedClassifier", "--segment"
            )
            raise ValueError(
                f"The constraint {constraint.text!r} compares segments, and there are none. Pass {remedy}. "
                f"To only check it in subgroups, assess the rule with {argument('by')}."
            )
    return parsed


def split_across(constraints: ConstraintsLike) -> tuple[ConstraintsLike, tuple[Constraint, ...]]:
    """Give the constraints on all rows as they were written, and those with gap, ratio or each."""
    if constraints is None or isinstance(constraints, Mapping):
        return constraints, ()
    parsed = read_constraints(constraints, segmented=True)
    on_all_rows = [constraint.written for constraint in parsed if not constraint.across]
    return on_all_rows, tuple(constraint for constraint in parsed if constraint.across)


def check_syntax(constraints: ConstraintsLike) -> None:
    """Report a typing mistake before the labels are known."""
    for each in constraints.values() if isinstance(constraints, Mapping) else [constraints]:
        read_constraints(each, segmented=True)


def _by_label(constraints: Mapping[Any, Any], task: Task | None) -> tuple[Constraint, ...]:
    """Parse the constraints of each label. The key "*" stands for all labels that no other key names."""
    if task is None or task.kind != "multilabel":
        raise ValueError(
            "Constraints by label are for tuning a label matrix in batch. Here, give constraints as a list."
        )
    labels = {key: _find_label(key, task) for key in constraints if key != "*"}
    if len(set(labels.values())) < len(labels):
        raise ValueError("constraints names a label twice, by its name and by its number. Keep one.")
    others = frozenset(task.classes.tolist()).difference(labels.values())

    parsed = []
    for key, texts in constraints.items():
        bound = others if key == "*" else frozenset([labels[key]])
        for constraint in read_constraints(texts):
            if bound:
                parsed.append(replace(constraint, labels=bound, written=f"{key}: {constraint.text}"))
    return tuple(parsed)


def _find_label(key: Any, task: Task) -> int:
    """Find the index of the label that a key names or numbers."""
    # Columns can have numbers as their names, and then a number is a name.
    names = task.label_names or ()
    if str(key) in names:
        return names.index(str(key))
    numbers = [str(index) for index in range(len(task.classes))]
    if str(key) in numbers:
        return int(str(key))
    known = listed(names) if names else f"numbered from 0 to {len(task.classes) - 1}"
    raise ValueError(f"{either('constraints', '--constraint')} names the label {key!r}, but the labels are {known}.")


def _parse_constraint(text: object) -> Constraint:
    """Read text such as "recall >= 0.9"."""
    match = None
    if isinstance(text, str):
        match = _SYNTAX.fullmatch(text.strip().replace("≥", ">=").replace("≤", "<="))
    if match is None or not np.isfinite(float(match[3])):
        raise ValueError(
            f"Cannot read the constraint {text!r}. Write a metric or formula, >= or <=, and a number, "
            f"as in 'recall >= 0.9'. {either('Give several constraints as a list', 'Repeat --constraint for several')}."
        )
    left, comparison, number, percent = match.groups()
    at_least = comparison.startswith(">")
    across, formula = _unwrap_across(left.strip(), at_least, text)

    try:
        metric = Metric(formula)
    except ValueError as error:
        raise ValueError(f"Cannot read the constraint {text!r}. {error}") from None
    if metric._style != "counts":
        raise ValueError(f"The constraint {text!r} is not on a metric of the counts. Write it as a formula.")
    bound = float(number) / 100 if percent else float(number)
    is_strict = not comparison.endswith("=")
    return Constraint(str(text).strip(), metric, at_least, bound, is_strict, written=str(text), across=across)


def _unwrap_across(left: str, at_least: bool, text: object) -> tuple[str | None, str]:
    """Take any gap(...), ratio(...) or each(...) off the left side of the constraint `text`."""
    found = _ACROSS.search(left)
    if found is None:
        return None, left
    across = found[1].lower()
    inside = found[2]
    is_whole_side = found[0] == left and inside and not _ACROSS.search(inside)
    is_wrong_way = (across == "gap" and at_least) or (across == "ratio" and not at_least)
    if not is_whole_side or is_wrong_way:
        raise ValueError(
            f"Cannot read the constraint {text!r}. For segments, put one metric in brackets, as in "
            "'gap(recall) <= 0.02', 'ratio(flag_rate) >= 0.8' or 'each(recall) >= 0.9'."
        )
    return across, inside.strip()
