"""What a search maximises, and under which constraints."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._counts.confusion import Confusion
from .._errors import check_share, warn
from .._types import Array, Numbers
from ._constraints import Constraint, admit
from ._expression import Values
from ._guarantee import admit_guaranteed, rate_of
from ._measure import Measure, make_measure
from ._metric import Metric

# Values this close are equal: the same number can round differently along two routes.
_TIE = 1e-12
_LAST_RESORT = -1e300
# With classes of equal size, a term that depends only on how many are flagged cancels out.
_PROBES = {
    "right": (20, 0, 0, 20),
    "wrong": (0, 20, 20, 0),
    "mostly right": (19, 1, 1, 19),
    "mostly wrong": (1, 19, 19, 1),
    "everybody": (20, 20, 0, 0),
    "nobody": (0, 0, 20, 20),
    "one positive": (1, 0, 19, 20),
    "all but one negative": (20, 19, 0, 1),
}
_PROBE_COUNTS = np.array(list(_PROBES.values()), dtype=np.float64).T
_TRIVIAL = {
    "everybody": "flagging every row",
    "nobody": "flagging no row",
    "one positive": "flagging only the surest row",
    "all but one negative": "flagging all rows but the surest negative",
}


@dataclass(frozen=True, eq=False)
class Objective:
    """A measure to optimise, and constraints, each with the measure that it bounds.

    `is_part` says that the value is one label's part of an average. With `confidence` the constraints
    are to hold on new data, and `row_weights`, of one positive and one negative, turn counts into rows.
    `growth` is how much the sample's weights scale the metric's values.
    """

    measure: Measure
    constraints: tuple[Constraint, ...] = ()
    bounded: tuple[Measure, ...] = ()
    is_part: bool = False
    confidence: float | None = None
    row_weights: tuple[float, float] = (1.0, 1.0)
    growth: float = 1.0

    @property
    def sign(self) -> float:
        """What turns a value into a merit, for which more is always better."""
        return self.measure.metric._sign

    def merit(self, values: Values) -> Array:
        """Signed values, with minus infinity for those that must never win."""
        never = np.isnan(values.value) if self.measure.stand_in.may_win else np.isnan(values.value) | values.undefined
        merit = np.where(never, -np.inf, self.sign * values.value)
        # A label with no positives may be undefined at every cut, and still needs one.
        return np.where(never & values.undefined, _LAST_RESORT, merit) if self.is_part else merit

    def allowed(self, evaluate: Callable[[Measure], Values]) -> Array | None:
        """Which cuts meet the constraints, given a way to evaluate a measure at every cut."""
        if not self.constraints:
            return None
        if self.confidence is None:
            return admit(self.constraints, [evaluate(measure) for measure in self.bounded])
        counts = (evaluate(replace(self.bounded[0], metric=Metric(name))).value for name in ("tp", "fp", "fn", "tn"))
        rows = (np.round(count / weight) for count, weight in zip(counts, self.row_weights * 2, strict=True))
        return admit_guaranteed(self.constraints, Confusion(*rows), self.confidence)

    def tolerance(self, merit: Numbers) -> Numbers:
        """How far below `merit` another one still counts as equal."""
        # An added constant makes no values equal, apart from the digits that it crowds out.
        return _TIE * (np.maximum(np.abs(merit - self._shift), self._unit * self.growth) + abs(self._shift) / 100)

    def for_weight(self, typical: float) -> "Objective":
        """The same for rows of about this weight, so that the weights' scale does not decide which values tie."""
        if self.measure.average == "instance" or not 0 < typical < np.inf:
            return self
        pairs = zip(self.constraints, self.bounded, strict=True)
        constraints = tuple(replace(constraint, unit=_growth(measure, typical)) for constraint, measure in pairs)
        return replace(self, constraints=constraints, growth=_growth(self.measure, typical))

    def counted_targets(self) -> list[Constraint]:
        """The constraints on a total, such as ``pp <= 500``, whose meaning depends on the number of rows."""
        pairs = zip(self.constraints, self.bounded, strict=True)
        return [constraint for constraint, measure in pairs if measure.is_total and constraint.bound != 0]

    def for_one_label(self) -> "Objective":
        """The same objective and constraints on a single label of a multilabel task."""
        bounded = tuple(measure.for_one_label() for measure in self.bounded)
        return replace(self, measure=self.measure.for_one_label(), bounded=bounded, is_part=True)

    def check(self) -> None:
        """Refuse a metric that points the wrong way, and warn of one that needs no model."""
        merit, metric = self._probed, self.measure.metric
        pairs = (("right", "wrong"), ("mostly right", "mostly wrong"))
        gaps = [merit[good] - merit[bad] for good, bad in pairs if not np.isnan(merit[good] - merit[bad])]
        if gaps and gaps[0] < -self.tolerance(self._shift):
            raise ValueError(
                f"The metric {metric.name} rates all-wrong predictions above all-right ones. {_how_to_turn(metric)}"
            )
        if self.constraints or self.measure.task.kind == "multiclass":
            return
        for probe, how in _TRIVIAL.items():
            if merit[probe] >= merit["right"] and not self._can_beat(merit[probe]):
                warn(
                    f"The optimum of {metric.name} alone is trivial: {how} reaches it. Add a constraint, such as "
                    "constraints='precision >= 0.5' or 'recall >= 0.9', or choose a metric such as 'f1'."
                )
                return

    def treats_classes_alike(self) -> bool:
        """Whether it makes no difference which of two classes is the positive one."""
        if self.measure.is_black_box and self.constraints:
            return False
        return all(measure.treats_classes_alike() for measure in (self.measure, *self.bounded))

    def _can_beat(self, merit: float) -> bool:
        """Whether some predictions do better, as they can where the best flag rate is neither 0 nor 1."""
        if self.measure.is_black_box:
            return False
        tp, fp = np.meshgrid(np.arange(0, 20.1, 0.25), np.arange(0, 20.1, 0.25))
        return bool((self.merit(self.measure.of_counts(Confusion(tp, fp, 20 - tp, 20 - fp))) > merit + 1e-9).any())

    @cached_property
    def _shift(self) -> float:
        """The constant that the metric adds to its merit."""
        return self.sign * self.measure.metric._affine().shift

    @cached_property
    def _unit(self) -> float:
        """The size of the metric's values, up to 1. It sets the tolerance near zero."""
        sizes = [abs(merit - self._shift) for merit in self._probed.values() if np.isfinite(merit)]
        return min(1.0, max(sizes, default=0.0))

    @cached_property
    def _probed(self) -> dict[str, float]:
        """The merit of some telling predictions; NaN where it is undefined or cannot be had."""
        if self.measure.is_black_box:
            return dict(zip(_PROBES, map(self._probe_black_box, _PROBES.values()), strict=True))
        values = self.measure.of_counts(Confusion(*_PROBE_COUNTS))
        merits = np.where(values.undefined, np.nan, self.sign * values.value)
        return dict(zip(_PROBES, merits.tolist(), strict=True))

    def _probe_black_box(self, counts: tuple[int, ...]) -> float:
        task = self.measure.task
        truth, decided = (
            np.repeat([True, False, True, False], counts),
            np.repeat([True, True, False, False], counts),
        )
        if task.kind == "multilabel":
            truth, decided = (np.tile(flags[:, None], len(task.classes)) for flags in (truth, decided))
        elif task.kind == "multiclass":
            truth, decided = truth.astype(int), decided.astype(int)
        try:
            with warnings.catch_warnings(action="ignore"):
                return self.sign * self.measure.of_decisions(truth, decided)
        except Exception:  # It may need the real rows. A real fault shows again on those.
            return np.nan


def make_objective(
    measure: Measure, constraints: tuple[Constraint, ...] = (), confidence: float | None = None
) -> Objective:
    """Attach constraints to a measure. On multilabel data they take the measure's average."""
    task = measure.task
    if constraints and task.kind == "multiclass":
        raise ValueError(
            "The search for class weights cannot honour constraints. "
            "Tune one class against the rest, or leave the constraints out."
        )
    average = (measure.average or "micro") if task.kind == "multilabel" else "auto"
    for constraint in constraints:
        if task.kind == "multilabel" and constraint.metric.average not in (None, average):
            raise ValueError(
                f"The constraint {constraint.text!r} names another average than the metric's, {average}. "
                "Leave its suffix out: constraints take the metric's average."
            )
    if confidence is not None:
        check_share("confidence", confidence)
        if not constraints:
            raise ValueError("confidence guarantees constraints, and there are none. Add one, such as 'recall >= 0.9'.")
        for constraint in constraints:
            rate_of(constraint)
    bounded = tuple(replace(make_measure(c.metric, task, average), constraint=c) for c in constraints)
    return Objective(measure, constraints, bounded, confidence=confidence)


def _growth(measure: Measure, weight: float) -> float:
    """By how much a measure's values grow when every row has this weight."""
    if measure.is_black_box:
        return min(1.0, weight) ** 2
    if not measure.is_total:
        return 1.0
    shift, sizes = measure.metric._affine().shift, []
    for factor in (1.0, weight):
        value, undefined = measure.of_counts(Confusion(*(factor * _PROBE_COUNTS)))
        sizes.append(float(np.abs(value - shift).max(where=np.isfinite(value) & ~undefined, initial=0.0)))
    return min(sizes[1] / sizes[0], max(1.0, weight) ** 4) if sizes[0] else 1.0


def _how_to_turn(metric: Metric) -> str:
    """The call that makes a metric point the other way."""
    if not metric.greater_is_better:
        return "Leave out greater_is_better=False, or the leading minus."
    if metric._style == "scorer":
        return "If it is a cost, pass greater_is_better=False to make_scorer."
    if metric.definition is None:
        return "If it is a cost, set greater_is_better=False in its class."
    average = "" if metric.average is None else f", average={metric.average!r}"
    if isinstance(metric.definition, str):
        return (
            f"If it is a cost, pass Metric({metric.name!r}{average}, greater_is_better=False) "
            "or put it in brackets behind a leading minus."
        )
    name = getattr(metric.definition, "__name__", "")
    if name.isidentifier():
        return f"If it is a cost, pass Metric({name}{average}, greater_is_better=False)."
    return "If it is a cost, wrap the function in Metric, with greater_is_better=False."
