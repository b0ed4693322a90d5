"""Rules that leave some rows undecided, such as those that a person should review.

For two classes there is a zone between two thresholds. For several, a row is undecided where its top probability is
below one threshold.
"""

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.cuts import flag
from .._errors import argument, either
from .._inputs.labels import UNDECIDED, Task
from .._inputs.sample import Sample
from .._inputs.scores import task_scores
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

    def for_kind(self, kind: Kind) -> Form:
        return AbstainAmongClasses(self.label) if kind == "multiclass" else self

    def extend_task(self, task: Task) -> Task:
        return replace(task, undecided=_undecided_label(self.label, task.classes))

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
        return Abstain(_undecided_label(self.label, np.asarray(classes)))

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
        return Abstain(self.label).extend_task(task)

    def check_plan(self, plan: Plan) -> None:
        require_counts(plan, "an undecided row has no label")
        require_sweep(plan)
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
        return np.where(flag(scores.max(axis=1), rule.threshold), scores.argmax(axis=1), UNDECIDED)

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        return columns

    def short_numbers(self, rule: Rule, scores: Array) -> float:
        return short_threshold(rule.threshold, scores.max(axis=1))

    def describe(self, rule: Rule, numbers: float) -> str:
        return (
            f"Predict the class with the highest score if that score is {show_number(numbers)} or more, "
            f"and else {rule._task.undecided!r}."
        )


def _undecided_label(label: Any, classes: Array) -> Any:
    """Choose the label of undecided rows, and refuse one that is a class."""
    known = classes.tolist()
    if label is None:
        label = "undecided" if isinstance(known[0], str) else -1
    if label in known:
        remedy = either("form=Abstain(label=...)", argument("abstain_label"))
        raise ValueError(
            f"{label!r} is one of the classes, so it cannot also mean undecided. Choose another with {remedy}."
        )
    return label.item() if isinstance(label, np.generic) else label
