"""Rules that leave some rows undecided, such as those that a person should review.

For two classes there is a zone between two thresholds. For several, a row is undecided where its top probability is
below one threshold (Chow, "On Optimum Recognition Error and Reject Tradeoff", 1970).
"""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, ConfusionWithUndecided, confusion_of, remainder
from .._counts.cuts import flag, sum_below, sum_from, threshold_of_cut
from .._counts.tally import Tally
from .._errors import argument, either
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._inputs.scores import task_scores
from .._types import Array, Kind
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._averages import Agreement
from ..metrics._expression import Values
from ..metrics._guarantee import GuaranteeTest
from ..search._pairs import search_pairs, sides_of
from ..search._problem import Found
from ..search._smooth import expected_tally
from ._bands import Bands
from ._base import Form, Plan, Rule, require_counts, require_sweep
from ._binary import Binary
from ._multiclass import ClassWeights
from ._thresholds import signed_distance
from ._words import short_threshold, show_number


class Abstain(Bands):
    """A rule that may leave a row undecided; ``form="abstain"``.

    For two classes it has two thresholds: negative below the first, positive from the second, and undecided between.
    For several classes it predicts the likeliest, if that probability reaches one threshold.

    In a formula, ``up`` and ``un`` are the undecided positives and negatives. ``tp fp fn tn pp pn`` count decided
    rows, and ``ap an n`` all rows. ``"abstain_rate"`` is the loss ``(up + un) / n``.

    Parameters
    ----------
    label : str or number, optional
        What is predicted for an undecided row. The default is ``"undecided"`` for text classes, and else -1.

    Examples
    --------
    >>> from plugin_threshold import find_threshold
    >>> y, scores = [0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6]
    >>> result = find_threshold(y, scores, "abstain_rate", form="abstain", constraints=["fnr <= 0", "fpr <= 0"])
    >>> result.threshold, result.predict([2, 4, 6])
    (array([2.5, 4.5]), array([ 0, -1,  1]))
    """

    __module__ = "plugin_threshold.forms"

    name = "abstain"
    kind = "binary"
    rounds = 5

    def __init__(self, label: Any = None) -> None:
        self.label = label

    def check(self) -> None:
        label = self.label
        if not isinstance(label, str | None) and not (isinstance(label, numbers.Real) and np.isfinite(float(label))):
            raise ValueError(f"The label of undecided rows must be text or a finite number; got {label!r}.")

    def for_kind(self, kind: Kind) -> Form:
        return _AbstainAmongClasses(self.label) if kind == "multiclass" else self

    def extend_task(self, task: Task) -> Task:
        return replace(task, undecided=_undecided_label(self.label, task.classes))

    def check_plan(self, plan: Plan) -> None:
        require_counts(plan, "an undecided row has no label")
        require_sweep(plan)
        constraints = plan.objective.constraints
        if constraints.confidence is not None and (both := [m for m in constraints.metrics if all(sides_of(m))]):
            raise ValueError(
                f"confidence guarantees targets on one side each, such as fnr, npv, fpr and precision, but "
                f"{both[0].constraint.text!r} depends on both thresholds. Make it the metric, or leave confidence out."
            )

    def tune(self, sample: Sample, plan: Plan) -> Found:
        cells = Cells(sample.scores, sample.truth, sample.weight)
        tally, expected = Tally.of(cells), expected_tally(cells, plan.search)
        observed = tally.counts()
        *cuts, is_exact = search_pairs(observed, observed if expected is None else expected.counts(), plan.objective)
        thresholds = np.array([threshold_of_cut(tally.scores, cut) for cut in cuts])
        return Found(thresholds, "exhaustive" if expected is None else plan.search.name, is_exact and expected is None)

    def baseline(self, sample: Sample, threshold: Any) -> dict[str, Any] | None:
        if np.ndim(threshold):
            return {"threshold": threshold, "form": self}
        return super().baseline(sample, threshold)

    def in_rule(self, classes: Array | None) -> Form:
        return Abstain(_undecided_label(self.label, np.asarray(classes)))

    def task_of(self, rule: Rule, task: Task) -> Task:
        return self.extend_task(task)

    def decisions(self, rule: Rule) -> Array:
        return np.array([0, -1, 1])

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        """The distance from the middle of the zone."""
        scores, middle = task_scores(rule._task, columns), rule.threshold.mean()
        margins = signed_distance(scores, middle, flag(scores, middle), as_logits=as_logits)
        return margins if rule._task.positive else -margins

    def remarks(self, rule: Rule, scores: Array | None) -> list[str]:
        if rule.threshold[0] == rule.threshold[1]:
            return ["No row is left undecided."]
        label = rule._task.undecided
        return [] if isinstance(label, str) else [f"The label {label!r} means undecided."]

    def scores_to_onnx(self, graph: Any, rule: Rule, model_scores: str, columns: list[int]) -> str:
        return Binary().scores_to_onnx(graph, rule, model_scores, columns)


class _AbstainAmongClasses(Form):
    """What `Abstain` is for several classes."""

    name = "abstain"
    kind = "multiclass"
    takes_direction = False
    title = "Threshold"

    def __init__(self, label: Any = None) -> None:
        self.label = label

    def extend_task(self, task: Task) -> Task:
        return Abstain(self.label).extend_task(task)

    def check_plan(self, plan: Plan) -> None:
        require_counts(plan, "an undecided row has no label")
        require_sweep(plan)
        for metric in plan.objective.metrics:
            if isinstance(metric.combine, Agreement) and metric.combine.name in ("mcc", "kappa"):
                raise ValueError(f"{metric.name} of several classes has no meaning with undecided rows. Use another.")

    def tune(self, sample: Sample, plan: Plan) -> Found:
        objective, n_classes, predicted = plan.objective, len(sample.task.classes), sample.scores.argmax(axis=1)
        # One threshold decides which predictions to keep, and a right one is a positive.
        cells = Cells(sample.scores.max(axis=1), predicted == sample.truth, sample.weight)
        tally, constraints = Tally.of(cells), objective.constraints
        expected = expected_tally(cells, plan.search) if _is_pooled(objective.metric) else None

        def values(metric: AveragedMetric, tally: Tally = tally) -> Values:
            if _is_pooled(metric):
                return metric.of_counts(_pooled_counts(tally.counts(), n_classes))
            return _average_of_classes(metric, sample, predicted, tally.scores.searchsorted(cells.scores))

        if constraints.confidence is None:
            allowed = constraints.allowed(values)
        else:
            rows = tally.counts()._map(lambda count: np.round(count / constraints.row_weights[0]))
            allowed = GuaranteeTest([*constraints], rows, constraints.confidence).require()
        # Among equals, the fewest rows are left undecided.
        cut = objective.best(objective.utility(values(objective.metric, expected or tally)), tally.counts().pn, allowed)
        return Found(
            threshold_of_cut(tally.scores, cut),
            "exhaustive" if expected is None else plan.search.name,
            expected is None,
        )

    def in_rule(self, classes: Array | None) -> Form:
        return Abstain(self.label).in_rule(classes)

    def settle(self, rule: Rule) -> None:
        if not isinstance(rule.threshold, float):
            raise ValueError(f"A rule that abstains among several classes has one threshold; got {rule.threshold}.")

    def task_of(self, rule: Rule, task: Task) -> Task:
        return self.extend_task(task)

    def decide(self, rule: Rule, scores: Array) -> Array:
        return np.where(flag(scores.max(axis=1), rule.threshold), scores.argmax(axis=1), -1)

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        return columns

    def short_numbers(self, rule: Rule, scores: Array) -> float:
        return short_threshold(rule.threshold, scores.max(axis=1))

    def zones(self, rule: Rule) -> list[Any]:
        return [rule._task.undecided, "the top class"]

    def describe(self, rule: Rule, numbers: float) -> str:
        return (
            f"Predict the class with the highest score if that score is {show_number(numbers)} or more, "
            f"and else {rule._task.undecided!r}."
        )

    def describe_columns(self, rule: Rule, numbers: float, columns: Sequence[str], *, percent: bool) -> list[str]:
        return [self.describe(rule, numbers)]

    def scores_to_onnx(self, graph: Any, rule: Rule, model_scores: str, columns: list[int]) -> str:
        return ClassWeights().scores_to_onnx(graph, rule, model_scores, columns)

    def to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> str:
        reached = graph.cast(graph.add("GreaterOrEqual", scores, adjust(rule.threshold)), np.float64)
        is_sure = graph.cast(graph.add("ReduceMax", reached, axes=[1], keepdims=0), bool)
        index = graph.add(
            "Where", is_sure, graph.add("ArgMax", scores, axis=1, keepdims=0), np.array(len(rule.classes))
        )
        return graph.labels(rule._task.decode(np.r_[np.arange(len(rule.classes)), -1]), index)

    def to_sql(self, sql: Any, rule: Rule) -> Any:
        *classes, undecided = sql.labels(rule._task.decode(np.r_[np.arange(len(rule.classes)), -1]))
        return sql.case(
            [(sql.reaches(sql.greatest(sql.scores), rule.threshold), sql.argmax(sql.scores, classes))], undecided
        )


def _undecided_label(label: Any, classes: Array) -> Any:
    known = classes.tolist()
    label = ("undecided" if isinstance(known[0], str) else -1) if label is None else label
    if label in known:
        remedy = either("form=Abstain(label=...)", argument("abstain_label"))
        raise ValueError(
            f"{label!r} is one of the classes, so it cannot also mean undecided. Choose another with {remedy}."
        )
    return label.item() if isinstance(label, np.generic) else label


def _is_pooled(metric: AveragedMetric) -> bool:
    return not isinstance(metric.combine, Agreement) and (metric.average == "micro" or metric.name == "abstain_rate")


def _pooled_counts(kept: Confusion, n_classes: int) -> Confusion:
    """The sums over the classes, each against the rest, from how many right and wrong predictions are kept."""
    right, wrong, undecided = kept.tp, kept.fp, kept.pn
    tn = (n_classes - 1) * right + (n_classes - 2) * wrong
    return ConfusionWithUndecided(right, wrong, wrong, tn, undecided, (n_classes - 1) * undecided)


def _average_of_classes(metric: AveragedMetric, sample: Sample, predicted: Array, rank: Array) -> Values:
    """The value at every cut, given the rank of each row's top score."""
    weight, sums = sample.weights(), 0.0
    everyone = np.bincount(rank, weight)
    for index in range(len(sample.task.classes)):
        is_own, is_chosen = sample.truth == index, predicted == index
        sides = (is_own & is_chosen, ~is_own & is_chosen, is_own & ~is_chosen)
        tp, fp, fn = (np.bincount(rank[side], weight[side], len(everyone)) for side in sides)
        kept = map(sum_from, (tp, fp, fn, remainder(everyone, tp + fp + fn)))
        counts = confusion_of([*kept, sum_below(tp + fn), sum_below(remainder(everyone, tp + fn))])
        sums = sums + np.array(np.broadcast_arrays(*metric.combine.terms(counts)))
    return metric.combine.finish([*np.asarray(sums)])
