"""Two classes, with a threshold for each segment of the rows, such as each region or each sex."""

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import argument, either, listed
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._averaged_metric import average_metric, read_average
from ..metrics._base import BaseMetric
from ..metrics._constraints import Constraint
from ..metrics._objective import Objective, make_objective
from ..search._problem import Found
from ..search._segments import search_segments
from ._base import Form, Plan, Rule, require_counts, require_sweep
from ._binary import Binary
from ._words import in_a_sentence, reaching, short_threshold, show_number, the_score_is

_MOST_IN_A_SENTENCE = 6


class Segments(Binary):
    """A threshold for each segment of the rows; ``form="segments"``, or just ``segments=``.

    The metric is that of all rows pooled. With ``average="macro"``, each segment gets its own best threshold.
    Constraints may use ``gap(m)``, the largest difference of a metric between segments, ``ratio(m)``, its smallest
    value over its largest, and ``each(m)``, which binds every segment. A segment that tuning never saw takes the best
    shared threshold, with a warning. With ``on_infeasible="never"``, one that cannot meet an ``each`` target is never
    flagged.

    Parameters
    ----------
    column : str, int or callable, optional
        For :class:`~plugin_threshold.ThresholdedClassifier`: the name or the position of the column of X that holds
        the segments, or a function of X that returns them. The model still gets all of X.

    Examples
    --------
    >>> from plugin_threshold import find_threshold
    >>> result = find_threshold([0, 1, 0, 1], [1, 2, 5, 6], segments=["a", "a", "b", "b"])
    >>> result.rule.segments.tolist(), result.threshold
    (['a', 'b'], array([1.5, 5.5]))
    >>> result.predict([3, 3], segments=["a", "b"])
    array([1, 0])
    """

    __module__ = "plugin_threshold.forms"

    name = "segments"
    is_single = False
    segmented = True
    rounds = 5

    def __init__(self, column: Any = None) -> None:
        self.column = column

    def check(self) -> None:
        if not isinstance(self.column, str | numbers.Integral | None) and not callable(self.column):
            raise ValueError(f"column must be a name, a position or a function of X; got {self.column!r}.")

    def objective(
        self, metric: BaseMetric, task: Task, average: str, constraints: Sequence[Constraint], confidence: float | None
    ) -> Objective:
        # Here a macro average is over the segments, and not over the two classes.
        averaged = average_metric(metric, task, average)
        is_macro = read_average(average, metric) == "macro"
        if is_macro:
            averaged = replace(averaged, average="binary", across="macro", is_label=True)
        else:
            averaged = replace(averaged, across="pooled")

        on_rows = make_objective(averaged, constraints, confidence).constraints
        for constraint in constraints:
            if confidence is not None and constraint.across != "each":
                raise ValueError(
                    f"With segments, confidence guarantees a target for each segment on its own. Write "
                    f"{constraint.text!r} in the form 'each(recall) >= 0.9', or leave confidence out."
                )
        bounded = [replace(each, across=each.constraint.across or "pooled") for each in on_rows.metrics]
        return Objective(averaged, on_rows.among(bounded), is_part=is_macro)

    def check_plan(self, plan: Plan) -> None:
        require_counts(plan, "its value cannot be put together from those of the segments")
        require_sweep(plan)
        has_own_targets = any(constraint.across == "each" for constraint in plan.objective.constraints)
        if plan.options.on_infeasible == "never" and not has_own_targets:
            raise ValueError(
                f"{argument('on_infeasible', 'never')} is for a target that binds each segment, and there is none. "
                "Write it in the form 'each(precision) >= 0.9'."
            )

    def tune(self, sample: Sample, plan: Plan) -> Found:
        if sample.segments is None:
            remedy = either("Pass segments=, or form=Segments(column) to an estimator.", "Pass --segment.")
            raise ValueError(f"The form 'segments' needs the segment of each row. {remedy}")
        return search_segments(sample, plan.objective, plan.search, plan.options.on_infeasible)

    def in_rule(self, classes: Array | None) -> Form:
        """Return the form as a rule holds it: without a function, which cannot be written to a file."""
        return Segments(None if callable(self.column) else self.column)

    def validate(self, rule: Rule) -> None:
        if rule.segments is None or np.shape(rule.threshold) != rule.segments.shape:
            raise ValueError("A rule of the form 'segments' needs segments, and a threshold for each of them.")
        order = np.argsort(rule.segments)
        rule.segments, rule.threshold = rule.segments[order], rule.threshold[order]

    def short_numbers(self, rule: Rule, scores: Array) -> Any:
        return np.array([short_threshold(threshold, scores) for threshold in rule.threshold.tolist()])

    def describe(self, rule: Rule, numbers: Any) -> str:
        start = f"Predict {rule.pos_label!r} when {the_score_is(rule)}"
        is_flagged = np.isfinite(numbers)
        numbers = numbers[is_flagged]
        if len(numbers) == 0:
            return f"Never predict {rule.pos_label!r}."
        if len(numbers) <= _MOST_IN_A_SENTENCE:
            segments = zip(rule.segments[is_flagged].tolist(), numbers, strict=True)
            parts = [f"{reaching(rule, threshold)} for {name!r}" for name, threshold in segments]
            return f"{start} {in_a_sentence(parts)}."
        side = "at or above" if rule.direction == "higher" else "at or below"
        spread = f"between {show_number(numbers.min())} and {show_number(numbers.max())}"
        return f"{start} {side} its segment's threshold. The {len(numbers):,} thresholds are {spread}."

    def remarks(self, rule: Rule, scores: Array | None) -> list[str]:
        never_flagged = self.left_out(rule)
        return [f"Never flag {listed(never_flagged)}, whose target is out of reach."] if never_flagged else []

    def left_out(self, rule: Rule) -> list[Any]:
        return list(rule.segments[np.isinf(rule.threshold)].tolist())
