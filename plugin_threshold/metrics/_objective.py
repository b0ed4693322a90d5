"""What a search maximises, and under which constraints."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._counts.confusion import Confusion
from .._errors import check_share, either, warn
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._types import Array, Matrix, Numbers
from ._averaged_metric import AveragedMetric, average_metric
from ._base import BaseMetric
from ._constraints import BoundedMetric, Constraint, ConstraintTest
from ._expression import Values
from ._guarantee import GuaranteeTest, check_guarantee, row_weights
from ._metric import Metric
from ._properties import (
    extreme_utilities,
    growth,
    is_total,
    lead_of_right_over_wrong,
    never_gain_by_abstaining,
    treats_classes_alike,
    trivial_optimum,
)
from ._ties import TIE, best_candidate

_LAST_RESORT = -1e300

Evaluate = Callable[[AveragedMetric], Values]


@dataclass(frozen=True, eq=False)
class Constraints:
    """The constraints on a task, as the metrics that they bound.

    With `confidence` they are to hold on new data. Then `row_weights`, of one positive and of one negative, turn
    counts into rows.
    """

    metrics: tuple[BoundedMetric, ...] = ()
    confidence: float | None = None
    row_weights: tuple[float, float] = (1.0, 1.0)

    def __len__(self) -> int:
        return len(self.metrics)

    def __iter__(self) -> Iterator[Constraint]:
        return (metric.constraint for metric in self.metrics)

    def test(self, evaluate: Evaluate) -> ConstraintTest:
        """Test some candidates, given a way to evaluate a metric on all of them."""
        if self.confidence is None or not self.metrics:
            return ConstraintTest(list(self), [evaluate(metric) for metric in self.metrics])

        def count_as_rows(name: str, row_weight: float) -> Array:
            count = replace(self.metrics[0], base=Metric(name))
            return np.round(evaluate(count).value / row_weight)

        positive, negative = self.row_weights
        rows = Confusion(
            tp=count_as_rows("tp", positive),
            fp=count_as_rows("fp", negative),
            fn=count_as_rows("fn", positive),
            tn=count_as_rows("tn", negative),
        )
        return GuaranteeTest(list(self), rows, self.confidence, self.row_weights)

    def test_counts(self, counts: Confusion) -> ConstraintTest:
        """Test some candidates, given one confusion matrix for each."""
        return self.test(lambda metric: metric.of_counts(counts))

    def allowed(self, evaluate: Evaluate) -> Array | None:
        """Say which candidates meet the constraints, or None if there are no constraints. Some candidate must."""
        return self.test(evaluate).require() if self.metrics else None

    def for_weight(self, weight: Numbers) -> "Constraints":
        """Adapt them to rows with these weights, so that their scale does not decide what counts as rounding."""
        if not self.metrics or weight is None:
            return self
        typical = float(np.mean(weight))
        metrics = []
        for metric in self.metrics:
            constraint = replace(metric.constraint, unit=growth(metric, typical))
            metrics.append(replace(metric, constraint=constraint))
        return self.among(metrics)

    def for_one_label(self) -> "Constraints":
        """Apply them to a single label of a multilabel task."""
        return replace(self, metrics=tuple(metric.for_one_label() for metric in self.metrics))

    def of_label(self, label: int) -> "Constraints":
        """Select the constraints that bind one label."""
        return self.among(metric for metric in self.metrics if metric.constraint.binds(label))

    def among(self, metrics: Iterable[BoundedMetric]) -> "Constraints":
        """Keep only the constraints of some metrics."""
        return replace(self, metrics=tuple(metrics))

    def on_totals(self) -> list[Constraint]:
        """Return the constraints such as ``pp <= 500``, whose meaning depends on the number of rows."""
        return [metric.constraint for metric in self.metrics if is_total(metric) and metric.constraint.bound != 0]


@dataclass(frozen=True, eq=False)
class Objective:
    """A metric to optimise under constraints.

    `is_part` says that the value is one label's part of an average. `growth` is how much the sample's weights scale
    the metric's values.
    """

    metric: AveragedMetric
    constraints: Constraints = Constraints()
    is_part: bool = False
    growth: float = 1.0

    @property
    def sign(self) -> float:
        """What turns a value into a utility, for which more is always better."""
        return self.metric.sign

    @property
    def metrics(self) -> tuple[AveragedMetric, ...]:
        """The metric to optimise, and those of the constraints."""
        return self.metric, *self.constraints.metrics

    def utility(self, values: Values) -> Array:
        """Give the signed values, with minus infinity for those that must never win."""
        never_wins = np.isnan(values.value)
        if not self.metric.at_zero_division.may_win:
            never_wins = never_wins | values.undefined
        utility = np.where(never_wins, -np.inf, self.sign * values.value)
        if self.is_part:
            # A label with no positives may be undefined at every threshold, and still needs one.
            utility = np.where(never_wins & values.undefined, _LAST_RESORT, utility)
        return utility

    def utility_of(self, counts: Confusion) -> Array:
        """Give the utility of some confusion matrices."""
        return self.utility(self.metric.of_counts(counts))

    def utility_on(self, sample: Sample, decided: Matrix) -> float:
        """Give the signed value of some decisions, or minus infinity if they have none."""
        value = self.metric.on_sample(sample, decided)
        return -np.inf if np.isnan(value) else self.sign * value

    def best(self, utility: Array, errors: Array, allowed: Array | None) -> int:
        """Return the index of the best allowed candidate."""
        best = best_candidate(utility, errors, allowed, self.tolerance)
        if best is None:
            raise self.undefined_error()
        return best

    def undefined_error(self) -> ValueError:
        """Return the error for a metric that has a value at no allowed threshold."""
        where = " that meets the constraints" if self.constraints else ""
        return ValueError(
            f"The metric {self.metric.name} is undefined at every threshold{where}. "
            "Check it for a division by zero on these labels."
        )

    def tolerance(self, utility: Numbers) -> Numbers:
        """Say how far below `utility` another one still counts as equal."""
        size = np.maximum(np.abs(utility - self._shift), self._unit * self.growth)
        # An added constant must not create ties, except through the digits that it takes up.
        return TIE * (size + abs(self._shift) / 100)

    def is_gain(self, utility: float, before: float) -> bool:
        """Say whether a utility is higher than another, by more than a tie."""
        return bool(utility - self.tolerance(utility) > before)

    def for_weight(self, weight: Numbers) -> "Objective":
        """Adapt it to rows with these weights, so that their scale does not decide which values tie."""
        if weight is None:
            return self
        typical = float(np.mean(weight))
        return replace(self, constraints=self.constraints.for_weight(typical), growth=growth(self.metric, typical))

    def for_rows(self, truth: Matrix, weight: Array | None) -> "Objective":
        """Adapt it to the rows of a sample, and refuse weights that void a guarantee."""
        objective = self.for_weight(weight)
        if self.constraints.confidence is None:
            return objective
        knows_rate = self.metric.task.positive_rate is not None
        weights = row_weights([*self.constraints], truth, weight, knows_rate=knows_rate)
        return replace(objective, constraints=replace(objective.constraints, row_weights=weights))

    def without_confidence(self) -> "Objective":
        """Ask only that the constraints hold on the counts at hand."""
        return replace(self, constraints=replace(self.constraints, confidence=None))

    def for_one_label(self) -> "Objective":
        """Apply the objective and its constraints to a single label of a multilabel task."""
        return Objective(
            self.metric.for_one_label(), self.constraints.for_one_label(), is_part=True, growth=self.growth
        )

    def of_label(self, label: int) -> "Objective":
        """Keep only the constraints that bind one label."""
        if all(constraint.labels is None for constraint in self.constraints):
            return self
        return replace(self, constraints=self.constraints.of_label(label))

    def check(self) -> None:
        """Refuse a metric that rewards errors, and warn of one whose best value needs no model."""
        self.check_direction()
        if self.metric.task.undecided is not None and never_gain_by_abstaining(self.metrics):
            goal = f"{self.metric.name} under its targets" if self.constraints else f"{self.metric.name} alone"
            warn(
                f"The optimum of {goal} is trivial for a rule that abstains: leaving a row undecided never helps. "
                "Minimise 'error_rate' under 'abstain_rate <= 0.1', or 'abstain_rate' under 'error_rate <= 0.02'."
            )
            return
        how = None if self.constraints else self.trivial_optimum()
        if how is not None:
            warn(
                f"The optimum of {self.metric.name} alone is trivial: {how} reaches it. {_remedy_for(self.metric.task)}"
            )

    def trivial_optimum(self) -> str | None:
        """Say how to reach the metric's best value without a model, if that is possible.

        Constraints are not considered.
        """
        return trivial_optimum(self.metric, self._extremes)

    def check_direction(self) -> None:
        """Refuse a metric that rewards errors."""
        if lead_of_right_over_wrong(self._extremes) < -self.tolerance(self._shift):
            metric = self.metric.base
            raise ValueError(
                f"The metric {metric.name} rates all-wrong predictions above all-right ones. {_how_to_turn(metric)}"
            )

    def treats_classes_alike(self) -> bool:
        """Say whether it makes no difference which of two classes is the positive one."""
        if self.metric.is_black_box and self.constraints:
            return False
        return all(map(treats_classes_alike, self.metrics))

    @cached_property
    def _shift(self) -> float:
        """The constant that the metric adds to its utility."""
        return self.sign * self.metric.base._affine().shift

    @cached_property
    def _unit(self) -> float:
        """The size of the metric's values, up to 1. It sets the tolerance near zero."""
        sizes = [abs(utility - self._shift) for utility in self._extremes.values() if np.isfinite(utility)]
        return min(1.0, max(sizes, default=0.0))

    @cached_property
    def _extremes(self) -> dict[str, float]:
        return extreme_utilities(self.metric)


def make_objective(
    metric: AveragedMetric, constraints: Sequence[Constraint] = (), confidence: float | None = None
) -> Objective:
    """Attach constraints to a metric."""
    return Objective(metric, make_constraints(metric.task, metric.average, constraints, confidence))


def make_constraints(
    task: Task, average: str | None, constraints: Sequence[Constraint], confidence: float | None = None
) -> Constraints:
    """Apply constraints to a task. On multilabel data they take the given average, as they do a mean over the rows."""
    takes_average = task.kind == "multilabel" or average == "instance"
    average = average or "micro"
    for constraint in constraints:
        own = constraint.metric.average
        if own not in (None, average) and (takes_average or own == "instance"):
            raise ValueError(
                f"The constraint {constraint.text!r} names another average than the metric's, {average}. "
                "Leave its suffix out: constraints take the metric's average."
            )
    if not takes_average:
        average = "auto"
    if confidence is not None:
        check_share("confidence", confidence)
        if not constraints:
            raise ValueError("confidence guarantees constraints, and there are none. Add one, such as 'recall >= 0.9'.")
        for constraint in constraints:
            check_guarantee(constraint, task)
    averaged = [average_metric(constraint.metric, task, average) for constraint in constraints]
    bounded = (
        BoundedMetric(metric.base, task, metric.average, constraint=constraint)
        for metric, constraint in zip(averaged, constraints, strict=True)
    )
    return Constraints(tuple(bounded), confidence)


def _remedy_for(task: Task) -> str:
    """Say how to give a task a goal that needs a model."""
    option = either("constraints=", "--constraint ")
    if task.undecided is not None:
        return f"Add a constraint, such as {option}'abstain_rate <= 0.1', or give undecided rows a cost."
    if task.kind == "multiclass":
        return "Choose a metric that counts the errors on every class, such as 'f1_macro'."
    return f"Add a constraint, such as {option}'precision >= 0.5' or 'recall >= 0.9', or choose a metric such as 'f1'."


def _how_to_turn(metric: BaseMetric) -> str:
    """Return the call that makes a metric point the other way."""
    if not metric.greater_is_better:
        return f"Leave out {either('greater_is_better=False', '--minimize')}, or the leading minus."
    if metric._style == "scorer":
        return "If it is a cost, pass greater_is_better=False to make_scorer."
    if metric.definition is None:
        return "If it is a cost, set greater_is_better=False in its class."
    average = "" if metric.average is None else f", average={metric.average!r}"
    if isinstance(metric.definition, str):
        return either(
            f"If it is a cost, pass Metric({metric.name!r}{average}, greater_is_better=False) "
            "or put it in brackets behind a leading minus.",
            "If it is a cost, pass --minimize.",
        )
    name = getattr(metric.definition, "__name__", "")
    if name.isidentifier():
        return f"If it is a cost, pass Metric({name}{average}, greater_is_better=False)."
    return "If it is a cost, wrap the function in Metric, with greater_is_better=False."
