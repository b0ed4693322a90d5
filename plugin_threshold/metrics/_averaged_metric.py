"""A metric applied to a task: which average it takes, and which class is positive."""

import copy
import inspect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, flipped
from .._counts.outcomes import count_rows, count_sample
from .._errors import argument, check_choice, either
from .._inputs.labels import TWO_CLASSES, Task
from .._inputs.sample import Sample
from .._types import Array, Matrix, Numbers
from . import _averages as averages
from ._base import BaseMetric, ZeroDivisionValue, choose_zero_division
from ._callables import call_scorer
from ._expression import Expression, Values, counts_in, evaluate
from ._matrix import MatrixMetric
from ._named import look_up

AVERAGES = ("auto", "binary", "micro", "macro", "weighted", "instance", "samples")
_DEFAULT_AVERAGE = {"binary": "binary", "multiclass": "macro", "multilabel": "micro"}
_ALLOWED_AVERAGES = {
    "binary": ("binary", "micro", "macro", "weighted"),
    "multiclass": ("micro", "macro", "weighted"),
    "multilabel": ("micro", "macro", "weighted", "instance"),
}


@dataclass(frozen=True, eq=False)
class AveragedMetric:
    """Turns the decisions on a task into one number.

    `average` is None for a black box that is handed all labels or classes at once.
    `is_label` says that it judges one label or segment of several. Where there are segments, `across` says how they are
    combined: "pooled", "macro", or in a constraint "gap", "ratio" or "each". Those leave out any `exempt` segments.
    """

    base: BaseMetric
    task: Task
    average: str | None
    is_label: bool = False
    across: str | None = None
    exempt: tuple[int, ...] = ()

    # Whether a number above zero, divided by zero, counts as an infinite value.
    may_be_infinite: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """The name of the metric, without its average."""
        return self.base.name

    @property
    def shown_average(self) -> str | None:
        """The average, unless the metric has a meaning of its own, as accuracy has for several classes."""
        if self.across == "macro":
            return "macro"
        if self.average == "binary" or self.name == "abstain_rate" or self._is_of_all_classes:
            return None
        return self.average

    @property
    def full_name(self) -> str:
        """The name with any average, as a rule records it."""
        name = self.name
        is_function = self.base._name is None and not isinstance(self.base.definition, str)
        if is_function and look_up(name):
            # A user's function must not pass for the metric that it is named after.
            name += "()"
        average = self.shown_average
        return name if average is None else f"{name} ({average})"

    @property
    def sign(self) -> float:
        """1 if higher values are wanted, and -1 if lower ones are."""
        return self.base._sign

    @property
    def is_black_box(self) -> bool:
        """Whether the metric needs the decisions themselves, and not just their counts."""
        return self.base._style != "counts"

    @property
    def of_matrix(self) -> MatrixMetric | None:
        """The definition, if it is a metric of the whole confusion matrix of several classes."""
        if isinstance(self.base.definition, MatrixMetric):
            return self.base.definition
        return None

    @property
    def needs_calls(self) -> bool:
        """Whether it is the user's own function of labels, which can only be called."""
        return self.is_black_box and self.of_matrix is None

    @cached_property
    def at_zero_division(self) -> ZeroDivisionValue:
        """What the metric is worth where it divides by zero."""
        if self.is_black_box:
            return ZeroDivisionValue(self.base.zero_division, self.sign > 0)
        is_part = self.is_label or self.average in ("macro", "weighted", "instance")
        return choose_zero_division(self.base, self.sign, is_part=is_part)

    @cached_property
    def combine(self) -> averages.Average:
        """How the counts of labels, classes or rows become one value."""
        fill = self.at_zero_division.value
        has_classes = self.task.kind != "multilabel" and self.average != "instance"
        if self._is_of_all_classes:
            name, scale, shift = self.base._affine()
            if name in averages.Agreement.NAMES:
                return averages.Agreement(name, fill, scale, shift)
            return averages.Mean(partial(_recall, scale=scale, shift=shift), fill, averages.if_present)
        if self.average == "weighted":
            return averages.Mean(self.value_of_part, fill, averages.by_support)
        if self.average in ("macro", "instance"):
            importance = averages.equally if self.task.ignore_label is None else averages.if_counted
            return averages.Mean(self.value_of_part, fill, averages.if_seen if has_classes else importance)
        return averages.Pooled(self._value_of_matrix)

    @cached_property
    def judges_other_class(self) -> bool:
        """Whether the metric has a positive class of its own, which is not the task's."""
        own = self.base.pos_label
        return self.task.kind == "binary" and self.task.with_pos_label(own).positive != self.task.positive

    @property
    def is_mean_of_labels(self) -> bool:
        """Whether each label or class has a value of its own, and these are averaged."""
        return self.average in ("macro", "weighted")

    @property
    def is_mean_of_parts(self) -> bool:
        """Whether it is an average of the values of several labels, classes or segments."""
        if self.is_black_box or self.average == "instance":
            return False
        if self.task.kind == "binary":
            return self.across == "macro"
        return isinstance(self.combine, averages.Mean)

    @property
    def averages_two_classes(self) -> bool:
        """Whether one confusion matrix is read from the side of both classes."""
        return self.task.kind == "binary" and self.average not in ("binary", "instance")

    def of_counts(self, counts: Confusion) -> Values:
        """Evaluate single confusion matrices: of two classes, of one label, or of pooled labels."""
        if self.averages_two_classes:
            positive_terms = self.combine.terms(counts)
            negative_terms = self.combine.terms(flipped(counts))
            return self.combine.finish(
                [ours + theirs for ours, theirs in zip(positive_terms, negative_terms, strict=True)]
            )
        if self.judges_other_class:
            counts = flipped(counts)
        return self._value_of_matrix(counts)

    def of_parts(self, counts: Confusion, weight: Array | None = None) -> Values:
        """Return the average over labels, classes, segments or rows, which run along the last axis."""
        if self.across is not None:
            return self._value_of_segments(counts)
        terms = self.combine.terms(counts, 1.0 if weight is None else weight)
        return self.combine.finish([np.sum(term, axis=-1) for term in terms])

    def of_sums(self, sums: Sequence[Numbers]) -> Values:
        """Evaluate it given the sum of each of its terms over the labels, classes or rows."""
        if self.of_matrix is None:
            return self.combine.finish(sums)
        value = self.of_matrix.of_sums(*sums)
        return Values(value, np.zeros(np.shape(value), dtype=bool))

    def of_decisions(
        self, truth: Matrix, decided: Matrix, weight: Array | None = None, params: dict[str, Any] | None = None
    ) -> float:
        """Return the value of encoded decisions."""
        return self.on_sample(Sample(self.task, truth, decided, weight, metric_params=params or {}), decided)

    def on_sample(self, sample: Sample, decided: Matrix) -> float:
        """Return the value of encoded decisions for the rows of a sample."""
        if self.of_matrix is not None:
            return self.of_matrix(sample.truth, decided, sample.weight, len(self.task.classes))
        if self.is_black_box:
            return _evaluate_black_box(self, sample.truth, decided, sample.weight, sample.metric_params)
        if self.average == "instance":
            return float(self.of_parts(count_rows(sample, decided), sample.instance_weight()).value)
        return float(self.of_all(count_sample(sample, decided)).value)

    def of_all(self, counts: Confusion) -> Values:
        """Return the value of the counts that `count_sample` gives."""
        if self.task.kind == "binary" and self.across is None:
            return self.of_counts(counts)
        return self.of_parts(counts)

    def for_one_label(self) -> Self:
        """Apply the metric to a single label of a multilabel task."""
        return replace(self, task=TWO_CLASSES, average="binary", is_label=True)

    @property
    def _is_of_all_classes(self) -> bool:
        has_own_meaning = self.task.kind == "multiclass" and self.base.average is None
        return has_own_meaning and self.base._affine().core in (*averages.Agreement.NAMES, "balanced_accuracy")

    def _value_of_matrix(self, counts: Confusion) -> Values:
        return self.base._values(counts, self.at_zero_division, infinite=self.may_be_infinite)

    def _value_of_segments(self, counts: Confusion) -> Values:
        """Combine the counts of the segments, which run along the last axis, as `across` says."""
        if self.across == "pooled":
            return self.of_counts(counts._map(partial(np.sum, axis=-1)))
        if self.across == "macro":
            mean = averages.Mean(self.value_of_part, self.at_zero_division.value, averages.if_counted)
            return mean.finish([np.sum(term, axis=-1) for term in mean.terms(counts)])
        value, undefined = self.of_counts(counts)
        has_rows = counts.n > 0
        has_rows[..., list(self.exempt)] = False
        low = value.min(axis=-1, where=has_rows, initial=np.inf)
        high = value.max(axis=-1, where=has_rows, initial=-np.inf)
        any_undefined = (undefined & has_rows).any(axis=-1)
        return averages.across_segments(str(self.across), low, high, any_undefined, sign=self.sign)

    def value_of_part(self, counts: Confusion) -> Values:
        """Evaluate the parts of an average, each on its own."""
        if self.average == "instance" and self.judges_other_class:
            counts = flipped(counts)
        value, undefined = self._value_of_matrix(counts)
        if self.at_zero_division.penalty is not None:
            undefined = undefined & ((counts.ap == 0) | (counts.an == 0))
        return Values(value, undefined)


def read_average(average: str, metric: BaseMetric) -> str | None:
    """Return the average that the argument and the metric's own suffix agree on, if either names one."""
    check_choice("average", average, AVERAGES)
    if average == "auto":
        return metric.average
    if average == "samples":
        average = "instance"
    if metric.average not in (None, average):
        raise ValueError(
            f"{argument('average', average)} contradicts the metric, which is the {metric.average} average of "
            f"{metric.name}. Leave one of the two out."
        )
    return average


def average_metric(metric: BaseMetric, task: Task, average: str = "auto") -> AveragedMetric:
    """Settle the average of a metric on a task."""
    named = read_average(average, metric)
    if isinstance(metric.definition, MatrixMetric):
        return _apply_matrix_metric(metric, metric.definition, task, named)
    if task.undecided is None and counts_in(metric._term()) & {"up", "un"}:
        if task.unscored is not None:
            raise ValueError(
                f"{metric.name} counts undecided rows, but here {task.abstention!r} is a true class, so no row is "
                "undecided. Use a metric of the classes, such as accuracy, precision_macro or recall_macro."
            )
        raise ValueError(
            f"{metric.name} counts undecided rows, and only a rule that abstains has any. "
            f"Pass {argument('form', 'abstain')} to a function or estimator that takes a form."
        )
    if named is None and task.kind == "multilabel" and metric._name in ("accuracy", "zero_one_loss"):
        raise ValueError(
            f"On multilabel data scikit-learn's {metric.name} counts whole rows as right or wrong, which no "
            "threshold is known to optimise. Use 'hamming_loss' for the share of wrong decisions."
        )
    if named is None and metric._style != "counts" and task.kind != "binary":
        return AveragedMetric(metric, task, None)
    named = named or _DEFAULT_AVERAGE[task.kind]
    if task.kind == "binary" and task.scores_are_cells:
        named = _average_of_cells(named)
    is_over_rows = named == "instance" and task.kind == "binary" and task.has_cells
    if named not in _ALLOWED_AVERAGES[task.kind] and not is_over_rows:
        raise ValueError(
            f"The {named} average does not apply to {task.kind} labels. "
            f"Use one of {', '.join(map(repr, _ALLOWED_AVERAGES[task.kind]))}."
        )
    if named == "instance":
        metric = copy.copy(metric)
        metric._count_empty_rows()
    return AveragedMetric(metric, task, named)


def _average_of_cells(average: str) -> str:
    """Read an average of scores that have no axis of labels. To pool their cells is what "binary" does."""
    if average in ("macro", "weighted"):
        raise ValueError(
            f"The {average} average is over labels, but any axis of these scores could be either labels or cells. "
            "Name the axis of two or more labels as label_axis. For one label, leave the average out. For the mean "
            "over the rows, as of masks, take the samples average."
        )
    return "binary" if average == "micro" else average


def _apply_matrix_metric(
    metric: BaseMetric, definition: MatrixMetric, task: Task, average: str | None
) -> AveragedMetric:
    """Apply a cost matrix or a weighted kappa to a task. For two classes it becomes a formula."""
    definition = definition.for_task(task)
    if metric.greater_is_better != (definition.costs is None):
        raise ValueError(
            f"{metric.name} has a direction of its own. Leave {either('greater_is_better', '--minimize')} out."
        )
    if average is not None:
        raise ValueError(f"{metric.name} judges all classes at once, and takes no {argument('average')}. Leave it out.")
    metric = copy.copy(metric)
    if task.kind == "multiclass":
        metric.definition = definition
        return AveragedMetric(metric, task, None)
    metric.definition = definition.formula_for_two(task.positive)
    metric._style = "counts"
    return AveragedMetric(metric, task, "binary")


def _recall(counts: Confusion, scale: float = 1.0, shift: float = 0.0) -> Values:
    value, undefined = evaluate(Expression("/", ("tp", "ap")), counts)
    return Values(scale * value + shift, undefined)


def _evaluate_black_box(
    averaged: AveragedMetric, truth: Matrix, decided: Matrix, weight: Array | None, params: dict[str, Any]
) -> float:
    """Call a function of labels, or a scorer, on all decisions at once or on each part of a named average."""
    metric = averaged.base
    task = averaged.task
    average = averaged.average
    if average in (None, "binary"):
        return _call_on_labels(metric, task, truth, decided, weight, params)
    if task.kind != "multilabel":
        truth = truth[:, None] == np.arange(len(task.classes))
        decided = decided[:, None] == np.arange(len(task.classes))
    if sparse.issparse(truth):
        raise ValueError(
            f"The {average} average of a function of labels would make sparse labels dense. "
            "Write the metric as a formula over the counts, or leave average out and average inside the function."
        )
    if average == "micro":
        cell_weight = None if weight is None else np.repeat(weight, truth.shape[1])
        return _call_on_labels(metric, TWO_CLASSES, truth.ravel(), decided.ravel(), cell_weight, params)
    if average == "instance":
        rows = [_call_on_labels(metric, TWO_CLASSES, *pair, None, params) for pair in zip(truth, decided, strict=True)]
        return float(np.average(rows, weights=weight))
    labels = [
        _call_on_labels(metric, TWO_CLASSES, *pair, weight, params) for pair in zip(truth.T, decided.T, strict=True)
    ]
    support = truth.sum(axis=0) if weight is None else weight @ truth
    return float(np.average(labels, weights=support if average == "weighted" else None))


def _call_on_labels(
    metric: BaseMetric, task: Task, truth: Matrix, decided: Matrix, weight: Array | None, params: dict[str, Any]
) -> float:
    """Call the user's function, and choose a value if it divides by zero."""
    with suppress(ZeroDivisionError):
        return _call_once(metric, task, truth, decided, weight, params)
    if not metric.greater_is_better:
        return np.nan
    if metric._sets_zero_division:
        return metric.zero_division
    # For a negated cost or a shifted rate, 0 would be as good as a perfect answer.
    with suppress(ZeroDivisionError):
        if _call_once(metric, task, truth, truth, weight, params) <= 0:
            return np.nan
    return 0.0


def _call_once(
    metric: BaseMetric, task: Task, truth: Matrix, decided: Matrix, weight: Array | None, params: dict[str, Any]
) -> float:
    """Call the user's function on labels in the form that it expects."""
    function = metric.definition
    assert callable(function)
    if weight is not None:
        _require_weights(function, metric)
        params = {**params, "sample_weight": weight}
    if metric._style == "scorer" or metric.pos_label is not None or task.kind == "multiclass":
        y_true = task.decode(truth)
        y_pred = task.decode(decided)
    else:
        y_true = truth.astype(int)
        y_pred = decided.astype(int)
    with np.errstate(all="ignore"):
        if metric._style == "scorer":
            value = call_scorer(function, task.classes, y_true, y_pred, **params)
        else:
            value = function(y_true, y_pred, **params)
    if value is None or isinstance(value, str | dict) or np.ndim(value) != 0:
        raise ValueError(f"The metric {metric} must return one number; got {value!r}. Average inside the function.")
    return float(value) if np.isfinite(value) else np.nan


def _require_weights(function: Any, metric: BaseMetric) -> None:
    parameters = inspect.signature(function).parameters
    takes_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if "sample_weight" not in parameters and not takes_any_keyword:
        raise ValueError(
            f"The metric {metric} takes no sample_weight, so it would ignore the weights. "
            "Give it a sample_weight parameter, or write it as a formula over the counts."
        )
