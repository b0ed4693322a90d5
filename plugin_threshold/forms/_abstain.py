"""Rules that leave some rows undecided, such as those that a person should review.

For two classes there is a zone between two thresholds. For several, a row is undecided where its top probability is
below one threshold.
"""

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.cuts import flag
from .._inputs.labels import UNDECIDED, Task, read_vector
from .._inputs.sample import Sample
from .._inputs.scores import label_is_taken, task_scores
from .._types import Array, Kind
from ..metrics._averages import Agreement
from ..search._pairs import search_pairs, sides_of
from ..search._problem import Found
from ..search._top_class import search_top_class
from ._bands import Bands
from ._base import Form, Plan, Rule, require_counts, require_sweep
from ._margins import signed_distance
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

        It may also be one of several true classes, such as "none", if that class has no column of scores. Giving it
        to a row of that class is then right, no row counts as undecided, and metrics are those of all the classes.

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
        is_number = isinstance(self.label, numbers.Real) and np.isfinite(float(self.label))
        if not is_number and not isinstance(self.label, str | None):
            raise ValueError(f"The label of undecided rows must be text or a finite number; got {self.label!r}.")

    def with_label_in(self, y: Any, classes: Array) -> Array:
        """Add the label to some classes that have scores, if it is among the true labels `y`."""
        label = _label_or_default(self.label, classes)
        is_of_same_type = isinstance(label, str) == isinstance(classes.tolist()[0], str)
        if is_of_same_type and (read_vector(y, "y_true") == label).any():
            return np.array(sorted({*classes.tolist(), label}))
        return classes

    def for_kind(self, kind: Kind) -> Form:
        return AbstainAmongClasses(self.label) if kind == "multiclass" else self

    def extend_task(self, task: Task) -> Task:
        label = _label_or_default(self.label, task.classes)
        if label in task.classes.tolist():
            raise label_is_taken(label)
        return replace(task, undecided=label)

    def check_plan(self, plan: Plan) -> None:
        require_counts(plan, "an undecided row has no label")
        require_sweep(plan)
        constraints = plan.objective.constraints
        if constraints.confidence is None:
            return
        for metric in constraints.metrics:
            if all(sides_of(metric)):
                raise ValueError(
                    f"confidence guarantees targets on one side each, such as fnr, npv, fpr and precision, but "
                    f"{metric.constraint.text!r} depends on both thresholds. "
                    "Make it the metric, or leave confidence out."
                )

    def tune(self, sample: Sample, plan: Plan) -> Found:
        return search_pairs(sample, plan.objective, plan.search)

    def in_rule(self, classes: Array | None) -> Form:
        return Abstain(_label_or_default(self.label, np.asarray(classes)))

    def decisions(self, rule: Rule) -> Array:
        return np.array([0, UNDECIDED, 1])

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        """Give the distance from the middle of the zone."""
        scores = task_scores(rule._task, columns)
        middle = rule.threshold.mean()
        margins = signed_distance(scores, middle, flag(scores, middle), as_logits=as_logits)
        return margins if rule._task.positive else -margins

    def remarks(self, rule: Rule, scores: Array | None) -> list[str]:
        if rule.threshold[0] == rule.threshold[1]:
            return ["No row is left undecided."]
        label = rule._task.undecided
        if isinstance(label, str):
            return []
        return [f"The label {label!r} means undecided."]


class AbstainAmongClasses(Form):
    """What `Abstain` is for several classes."""

    name = "abstain"
    kind = "multiclass"
    takes_direction = False

    def __init__(self, label: Any = None) -> None:
        self.label = label

    def extend_task(self, task: Task) -> Task:
        classes = task.classes.tolist()
        label = _label_or_default(self.label, task.classes)
        if label in classes:
            return replace(task, unscored=classes.index(label))
        return replace(task, undecided=label)

    def check_plan(self, plan: Plan) -> None:
        require_sweep(plan)
        if plan.task.unscored is not None:
            require_counts(plan, "only metrics of the counts are known at every threshold")
            if plan.objective.constraints.confidence is not None:
                raise ValueError(
                    f"confidence cannot guarantee a metric of several classes, and here {plan.task.abstention!r} is "
                    "one of them. Leave it out, or tune that class against the rest, on each row's top score."
                )
            return
        require_counts(plan, "an undecided row has no label")
        for metric in plan.objective.metrics:
            if isinstance(metric.combine, Agreement) and metric.combine.name in ("mcc", "kappa"):
                raise ValueError(f"{metric.name} of several classes has no meaning with undecided rows. Use another.")

    def tune(self, sample: Sample, plan: Plan) -> Found:
        return search_top_class(sample, plan.objective, plan.search)

    def in_rule(self, classes: Array | None) -> Form:
        return Abstain(self.label).in_rule(classes)

    def validate(self, rule: Rule) -> None:
        if not isinstance(rule.threshold, float):
            raise ValueError(f"A rule that abstains among several classes has one threshold; got {rule.threshold}.")

    def decide(self, rule: Rule, scores: Array) -> Array:
        task = rule._task
        top_class = task.scored_codes[scores.argmax(axis=1)]
        return np.where(flag(scores.max(axis=1), rule.threshold), top_class, task.abstention_code)

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        unscored = rule._task.unscored
        if unscored is None:
            return columns
        # The class that has no score wins where no other reaches the threshold.
        return np.insert(columns.astype(np.float64), unscored, np.nextafter(rule.threshold, -np.inf), axis=1)

    def short_numbers(self, rule: Rule, scores: Array) -> float:
        return short_threshold(rule.threshold, scores.max(axis=1))

    def describe(self, rule: Rule, numbers: float) -> str:
        return (
            f"Predict the class with the highest score if that score is {show_number(numbers)} or more, "
            f"and else {rule._task.abstention!r}."
        )


def _label_or_default(label: Any, classes: Array) -> Any:
    """Choose the label of the rows that a rule abstains on."""
    if label is None:
        return "undecided" if isinstance(classes.tolist()[0], str) else -1
    return label.item() if isinstance(label, np.generic) else label
