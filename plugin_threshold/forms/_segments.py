"""Two classes, with a threshold for each segment of the rows, such as each region or each sex."""

import numbers
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion
from .._counts.tally import Tally
from .._errors import InfeasibleError, either
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._averaged_metric import average_metric, read_average
from ..metrics._base import BaseMetric
from ..metrics._constraints import Constraint
from ..metrics._objective import Objective, make_objective
from ..search._problem import Found
from ..search._segments import search_segments
from ..search._smooth import expected_tally
from ..search._sweep import Sweep
from ._base import Form, Plan, Rule, require_counts, require_sweep
from ._binary import Binary
from ._words import as_condition, name_of_score, reaching, score_is, short_threshold, show_number

_MOST_IN_A_SENTENCE = 6


class Segments(Binary):
    """A threshold for each segment of the rows; ``form="segments"``, or just ``segments=``.

    The metric is that of all rows pooled. With ``average="macro"``, each segment gets its own best threshold.
    Constraints may use ``gap(m)``, the largest difference of a metric between segments, ``ratio(m)``, its smallest
    value over its largest, and ``each(m)``, which binds every segment. A segment that tuning never saw takes the best
    shared threshold, with a warning.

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
    title = "Thresholds"
    rounds = 5

    def __init__(self, column: Any = None) -> None:
        self.column = column

    @property
    def part(self) -> str:
        return "segment"

    @property
    def required_fields(self) -> tuple[str, ...]:
        return "classes", "pos_label", "segments"

    def check(self) -> None:
        if not isinstance(self.column, str | numbers.Integral | None) and not callable(self.column):
            raise ValueError(f"column must be a name, a position or a function of X; got {self.column!r}.")

    def objective(
        self, metric: BaseMetric, task: Task, average: str, constraints: Sequence[Constraint], confidence: float | None
    ) -> Objective:
        is_macro = read_average(average, metric) == "macro"
        averaged = average_metric(metric, task, average)
        averaged = replace(averaged, average="binary") if is_macro else averaged
        objective = make_objective(averaged, constraints, confidence)
        if confidence is not None and (loose := [each for each in constraints if each.across != "each"]):
            raise ValueError(
                f"With segments, confidence guarantees a target for each segment on its own. Write {loose[0].text!r} "
                "in the form 'each(recall) >= 0.9', or leave confidence out."
            )
        bounded = (replace(m, across=m.constraint.across or "pooled") for m in objective.constraints.metrics)
        averaged = replace(averaged, across="macro" if is_macro else "pooled", is_label=is_macro)
        return Objective(averaged, objective.constraints.among(bounded), is_part=is_macro)

    def check_plan(self, plan: Plan) -> None:
        require_counts(plan, "its value cannot be put together from those of the segments")
        require_sweep(plan)

    def tune(self, sample: Sample, plan: Plan) -> Found:
        if sample.segments is None or sample.task.segments is None:
            remedy = either("Pass segments=, or form=Segments(column) to an estimator.", "Pass --segment.")
            raise ValueError(f"The form 'segments' needs the segment of each row. {remedy}")
        names = sample.task.segments
        shared = self._shared_threshold(sample, plan)

        # Each segment is a part. A resample of the rows may lack some.
        sizes = np.bincount(sample.segments, minlength=len(names))
        present = np.flatnonzero(sizes)
        order = np.argsort(sample.segments.astype(np.min_scalar_type(len(names))), kind="stable")
        cells = Cells(sample.scores, sample.truth, sample.weight).at(order)
        cells = replace(cells, starts=np.r_[0, sizes[present].cumsum()], fixed=Confusion(*np.zeros((4, len(present)))))

        sweep = Sweep(Tally.of(cells), plan.objective, expected=expected_tally(cells, plan.search))
        found = search_segments(sweep, names[present].tolist(), plan.search, shared)
        thresholds = np.full(len(names), shared)
        thresholds[present] = found.threshold
        return found._replace(threshold=thresholds, fields={"segments": names, "shared_threshold": shared})

    def problems_in_blocks(self, sample: Sample, plan: Plan) -> list[Any]:
        return Form.problems_in_blocks(self, sample, plan)

    def baseline(self, sample: Sample, threshold: Any) -> dict[str, Any] | None:
        if np.ndim(threshold):
            return {"threshold": threshold, "segments": sample.task.segments}
        return super().baseline(sample, threshold)

    def is_stuck(self, sample: Sample, threshold: Any) -> bool:
        return any(super(Segments, self).is_stuck(sample, end) for end in (np.min(threshold), np.max(threshold)))

    def in_rule(self, classes: Array | None) -> Form:
        """A function cannot be written to a file."""
        return Segments(None if callable(self.column) else self.column)

    def settle(self, rule: Rule) -> None:
        if rule.segments is None or np.shape(rule.threshold) != rule.segments.shape:
            raise ValueError("A rule of the form 'segments' needs segments, and a threshold for each of them.")
        order = np.argsort(rule.segments)
        rule.segments, rule.threshold = rule.segments[order], rule.threshold[order]

    def task_of(self, rule: Rule, task: Task) -> Task:
        return replace(task, segments=rule.segments)

    def short_numbers(self, rule: Rule, scores: Array) -> Any:
        return np.array([short_threshold(threshold, scores) for threshold in rule.threshold.tolist()])

    def describe(self, rule: Rule, numbers: Any) -> str:
        subject = "the difference of the scores is" if rule.difference else f"the {score_is(rule.response_method)}"
        if len(numbers) > _MOST_IN_A_SENTENCE:
            low, high = show_number(numbers.min()), show_number(numbers.max())
            at = "at or above" if rule.direction == "higher" else "at or below"
            spread = f"The {len(numbers):,} thresholds are between {low} and {high}."
            return f"Predict {rule.pos_label!r} when {subject} {at} its segment's threshold. {spread}"
        each = [f"{reaching(rule, n)} for {name!r}" for name, n in zip(rule.segments.tolist(), numbers, strict=True)]
        return (
            f"Predict {rule.pos_label!r} when {subject} {', '.join(each[:-1])}{', and ' * (len(each) > 1)}{each[-1]}."
        )

    def describe_columns(self, rule: Rule, numbers: Any, columns: Sequence[str], *, percent: bool) -> list[str]:
        names = [*map(repr, rule.segments.tolist()), "any other"]
        thresholds, column = [*numbers.tolist(), rule.shared_threshold], name_of_score(rule, columns)
        return [
            f"Decide {rule.pos_label!r} where this holds for the row's segment, and else {rule._task.neg_label!r}:",
            *(
                f"  {name}: {as_condition(rule, column, t, percent=percent)}"
                for name, t in zip(names, thresholds, strict=True)
            ),
        ]

    def remarks(self, rule: Rule, scores: Array | None) -> list[str]:
        return []

    def to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> str:
        thresholds = np.concatenate([adjust(each).ravel() for each in (*rule.threshold, rule.shared_threshold)])
        passed = graph.add("GreaterOrEqual", scores, graph.add("Gather", thresholds, graph.segments))
        return graph.labels(rule._task.decode(np.array([False, True])), graph.cast(passed, np.int64))

    def to_sql(self, sql: Any, rule: Rule) -> Any:
        negative, positive = sql.labels(rule._task.decode(np.array([False, True])))

        def decision(threshold: float) -> Any:
            return sql.case([(sql.reaches(sql.score, threshold), positive)], negative)

        branches = [(test, decision(rule.threshold[index])) for test, index in sql.segment_tests()]
        # Without a shared threshold, a segment that the rule lacks gives NULL.
        if rule.shared_threshold is None:
            return sql.case(branches, None)
        return sql.case(branches, decision(rule.shared_threshold))

    def _shared_threshold(self, sample: Sample, plan: Plan) -> float:
        """It meets the targets on the pooled rows, if one threshold can."""
        objective = plan.objective
        targets = objective.constraints.among(
            m for m in objective.constraints.metrics if m.across in ("pooled", "each")
        )
        with suppress(InfeasibleError):
            return super().tune(sample, replace(plan, objective=replace(objective, constraints=targets))).threshold
        return (
            super().tune(sample, replace(plan, objective=replace(objective, constraints=targets.among([])))).threshold
        )
