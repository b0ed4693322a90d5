"""A metric applied to a task: which average it takes, and which class is positive."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, count_classes, count_decisions, flipped
from .._errors import check_choice
from .._inputs.arrays import read_weights
from .._inputs.labels import Task, distinct_labels, is_label_matrix, read_labels, read_vector, warn_if_one_is_negative
from .._inputs.names import warn_if_reordered
from .._types import Array, Matrix
from . import _averages as averages
from ._black_box import evaluate_black_box
from ._expression import Expression, Values, evaluate
from ._undefined import StandIn, choose_stand_in

if TYPE_CHECKING:
    from ._constraints import Constraint
    from ._metric import Metric

AVERAGES = ("auto", "binary", "micro", "macro", "weighted", "instance", "samples")
_DEFAULT_AVERAGE = {"binary": "binary", "multiclass": "macro", "multilabel": "micro"}
_ALLOWED_AVERAGES = {
    "binary": ("binary", "micro", "macro", "weighted"),
    "multiclass": ("micro", "macro", "weighted"),
    "multilabel": ("micro", "macro", "weighted", "instance"),
}


@dataclass(frozen=True, eq=False)
class Measure:
    """Turns the decisions on a task into one number.

    `average` is None for a black box that is handed all labels or classes at once. `constraint` is what
    bounds the measure, if anything does. `is_label` says that it judges one label of several.
    """

    metric: "Metric"
    task: Task
    average: str | None
    constraint: "Constraint | None" = None
    is_label: bool = False

    @property
    def is_black_box(self) -> bool:
        """Whether the metric needs the decisions themselves, and not just their counts."""
        return self.metric._style != "counts"

    @cached_property
    def stand_in(self) -> StandIn:
        """What the metric is worth where it divides by zero."""
        sign = self.metric._sign if self.constraint is None else 1.0 if self.constraint.at_least else -1.0
        if self.is_black_box:
            return StandIn(self.metric.zero_division, sign > 0)
        is_part = self.is_label or self.average in ("macro", "weighted", "instance")
        return choose_stand_in(self.metric, sign, is_part=is_part)

    @cached_property
    def combine(self) -> averages.Average:
        """How the counts of labels, classes or rows become one value."""
        fill, of_classes = self.stand_in.value, self.task.kind != "multilabel"
        if self.task.kind == "multiclass" and self.metric.average is None:
            name, scale, shift = self.metric._affine()
            if name in averages.Agreement.NAMES:
                return averages.Agreement(name, fill, scale, shift)
            if name == "balanced_accuracy":
                return averages.Mean(partial(_recall, scale=scale, shift=shift), fill, averages.if_present)
        if self.average == "weighted":
            return averages.Mean(self._of_part, fill, averages.by_support)
        if self.average in ("macro", "instance"):
            return averages.Mean(self._of_part, fill, averages.if_seen if of_classes else averages.equally)
        return averages.Pooled(self._of_matrix)

    @cached_property
    def is_total(self) -> bool:
        """Whether a metric of the counts changes with the number of rows, as a cost does and a rate does not."""
        if self.is_black_box or self.average == "instance":
            return False
        once, twice = self.metric._values(Confusion(*np.outer([7.0, 3, 2, 19], [1, 2]))).value
        return not np.isclose(once, twice, rtol=1e-9, atol=0, equal_nan=True)

    @cached_property
    def judges_other_class(self) -> bool:
        """Whether the metric has a positive class of its own, which is not the task's."""
        own = self.metric.pos_label
        return (
            self.task.kind == "binary"
            and own is not None
            and self.task.with_pos_label(own).positive != self.task.positive
        )

    @property
    def averages_two_classes(self) -> bool:
        """Whether one confusion matrix is read from the side of both classes."""
        return self.task.kind == "binary" and self.average != "binary"

    def of_counts(self, counts: Confusion) -> Values:
        """The value of single confusion matrices: of two classes, of one label, or of pooled labels."""
        if self.averages_two_classes:
            both = zip(self.combine.terms(counts), self.combine.terms(flipped(counts)), strict=True)
            return self.combine.finish([ours + theirs for ours, theirs in both])
        return self._of_matrix(flipped(counts) if self.judges_other_class else counts)

    def of_parts(self, counts: Confusion, weight: Array | None = None) -> Values:
        """The average over labels, classes or rows, which run along the last axis."""
        terms = self.combine.terms(counts, 1.0 if weight is None else weight)
        return self.combine.finish([np.sum(term, axis=-1) for term in terms])

    def of_decisions(
        self,
        truth: Matrix,
        decided: Matrix,
        weight: Array | None = None,
        params: dict[str, Any] | None = None,
    ) -> float:
        """The value of encoded decisions."""
        if self.is_black_box:
            return evaluate_black_box(self.metric, self.task, self.average, truth, decided, weight, params or {})
        if self.average == "instance":
            return float(self.of_parts(count_decisions(truth, decided, axis=1), weight).value)
        counts = count_task(self.task, truth, decided, weight)
        return float((self.of_counts(counts) if self.task.kind == "binary" else self.of_parts(counts)).value)

    def treats_classes_alike(self) -> bool:
        """Whether it makes no difference which of two classes is the positive one."""
        if self.is_black_box or self.task.kind != "binary":
            return self.metric._style == "scorer" or self.task.kind != "binary"
        counts = Confusion(*np.array([7.0, 3.0, 2.0, 19.0]))
        return bool(np.isclose(self.of_counts(counts).value, self.of_counts(flipped(counts)).value, atol=0))

    def for_one_label(self) -> "Measure":
        """The same metric on a single label of a multilabel task."""
        return replace(self, task=Task("binary", np.arange(2)), average="binary", is_label=True)

    def _of_matrix(self, counts: Confusion) -> Values:
        return self.metric._values(counts, self.stand_in, infinite=self.constraint is not None)

    def _of_part(self, counts: Confusion) -> Values:
        value, undefined = self._of_matrix(counts)
        if self.stand_in.penalty is not None:
            undefined = undefined & ((counts.ap == 0) | (counts.an == 0))
        if self.constraint is not None:
            # One infinite part must not meet the target for all the others.
            meets = self.constraint.holds(Values(value, undefined))
            value = np.where(np.isinf(value), np.where(meets, self.constraint.just_met, np.nan), value)
        return Values(value, undefined)


def count_task(task: Task, truth: Matrix, decided: Matrix, weight: Array | None) -> Confusion:
    """The counts of encoded decisions: one matrix for two classes, else one per class or label."""
    if task.kind == "multiclass":
        return count_classes(truth, decided, len(task.classes), weight)
    return count_decisions(truth, decided, weight)


def read_average(average: str, metric: "Metric") -> str | None:
    """The average that the argument and the metric's own suffix agree on, if either names one."""
    check_choice("average", average, AVERAGES)
    if average == "auto":
        return metric.average
    average = "instance" if average == "samples" else average
    if metric.average not in (None, average):
        raise ValueError(
            f"average={average!r} contradicts the metric, which is the {metric.average} average of "
            f"{metric.name}. Leave one of the two out."
        )
    return average


def make_measure(metric: "Metric", task: Task, average: str = "auto") -> Measure:
    """Settle the average of a metric on a task."""
    named = read_average(average, metric)
    if named is None and task.kind == "multilabel" and metric._name in ("accuracy", "zero_one_loss"):
        raise ValueError(
            f"On multilabel data scikit-learn's {metric.name} counts whole rows as right or wrong, which no "
            "threshold is known to optimise. Use 'hamming_loss' for the share of wrong decisions."
        )
    if named is None and metric._style != "counts" and task.kind != "binary":
        return Measure(metric, task, None)
    named = named or _DEFAULT_AVERAGE[task.kind]
    if named not in _ALLOWED_AVERAGES[task.kind]:
        raise ValueError(
            f"The {named} average does not apply to {task.kind} labels. "
            f"Use one of {', '.join(map(repr, _ALLOWED_AVERAGES[task.kind]))}."
        )
    return Measure(metric, task, named)


def evaluate_labels(
    metric: "Metric", y_true: Any, y_pred: Any, sample_weight: Any, average: str, pos_label: Any
) -> float:
    """Evaluate a metric on labels as users hold them."""
    pos_label = metric.pos_label if pos_label is None else pos_label
    warn_if_reordered(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    if is_label_matrix(y_true):
        task, truth = read_labels(y_true)
    else:
        task = _task_of_both(read_vector(y_true, "y_true"), read_vector(y_pred, "y_pred"), pos_label)
        truth = task.encode(y_true)
    decided = task.encode(y_pred, "y_pred")
    if truth.shape != decided.shape:
        raise ValueError(f"y_true has shape {truth.shape} but y_pred has {decided.shape}. They must be the same.")
    if sparse.issparse(truth) != sparse.issparse(decided):
        truth, decided = sparse.csr_array(truth), sparse.csr_array(decided)
    weight = read_weights(sample_weight, truth.shape[0])
    measure = make_measure(metric, task, average)
    if pos_label is None and not measure.treats_classes_alike():
        warn_if_one_is_negative(task)
    return measure.of_decisions(truth, decided, weight)


def _task_of_both(y_true: Array, y_pred: Array, pos_label: Any) -> Task:
    labels = [*distinct_labels(y_true, "y_true").tolist(), *distinct_labels(y_pred, "y_pred").tolist()]
    if len(set(labels)) == 1:
        # With one class in sight, the other is a placeholder that no row has.
        only = labels[0]
        if pos_label is None and only not in (-1, 0, 1):
            raise ValueError(f"Only the class {only!r} occurs, so the positive class is unknown. Pass pos_label.")
        pos_label = 1 if pos_label is None else pos_label
        labels.append(pos_label if pos_label != only else f"not {only}" if isinstance(only, str) else only - 1)
    task = read_labels(distinct_labels(np.array(labels, dtype=object), "y_true and y_pred"), "y_pred")[0]
    return task.with_pos_label(pos_label)


def _recall(counts: Confusion, scale: float = 1.0, shift: float = 0.0) -> Values:
    value, undefined = evaluate(Expression("/", ("tp", "ap")), counts)
    return Values(scale * value + shift, undefined)
