"""The untuned rule that a tuned one is compared with."""

import numbers
from typing import Any

import numpy as np

from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._inputs.scores import in_unit_range
from .._rule.rule import DecisionRule, make_rule
from .._types import Array, Matrix
from ..forms import Abstain, Grades
from ..forms._base import Plan
from ..forms._words import show_number


def untuned_rule(sample: Sample, plan: Plan, baseline_threshold: Any) -> DecisionRule | None:
    """Make the rule that a `baseline_threshold` stands for, if it is known."""
    if baseline_threshold is None:
        return None
    if isinstance(baseline_threshold, str) and baseline_threshold == "auto":
        return _models_own_rule(sample, plan)

    # The user has given the numbers.
    task = sample.task
    has_several = np.ndim(baseline_threshold) > 0
    if task.graded:
        return make_rule(plan, baseline_threshold, form=Grades())
    if task.kind == "multiclass":
        raise ValueError("Several classes are compared with their largest score. Leave baseline_threshold out.")
    if has_several and isinstance(plan.form, Abstain):
        return make_rule(plan, baseline_threshold, form=plan.form)
    if has_several and plan.form.segmented:
        # The plan of a given rule knows its segments. The sample may have more.
        segments = task.segments if plan.task.segments is None else plan.task.segments
        return make_rule(plan, baseline_threshold, form="auto", segments=segments)
    is_per_label = task.kind == "multilabel" and np.shape(baseline_threshold) == task.classes.shape
    is_number = isinstance(baseline_threshold, numbers.Real) and np.isfinite(float(baseline_threshold))
    if not is_per_label and not is_number:
        raise ValueError(
            f"baseline_threshold must be 'auto', a finite number, or one per label; got {baseline_threshold!r}."
        )
    return make_rule(plan, baseline_threshold, form="auto")


def name_baseline(rule: DecisionRule, scores: Matrix) -> str:
    """Name an untuned rule, for a sentence."""
    task = rule._task
    if task.graded:
        is_rounding = np.array_equal(rule.threshold, _between_grades(task))
        if is_rounding:
            return "rounding to the nearest grade"
        return "the given rule"
    if task.kind == "multiclass":
        return "taking the highest score"
    if rule._form.is_single:
        return f"the threshold {show_number(rule._short_numbers(scores))}"
    return "the given thresholds"


def _models_own_rule(sample: Sample, plan: Plan) -> DecisionRule | None:
    """Make the rule by which a model would decide these scores, if they show what kind they are."""
    task = sample.task
    scores = sample.scored().scores
    if scores.shape[0] == 0:
        return None
    if task.graded:
        # Rounding makes sense only for scores on the scale of the grades.
        grades = task.grade_values[sample.truth]
        is_shifted = abs(scores.mean() - grades.mean()) > grades.std() / 2
        is_wider = scores.std() > 2 * grades.std()
        if is_shifted or is_wider:
            return None
        return make_rule(plan, _between_grades(task), form=Grades())
    if task.unscored is not None:
        # A threshold that every row reaches never abstains.
        return make_rule(plan, float(scores.min()))
    if task.kind == "multiclass":
        return make_rule(plan, form="auto", class_offsets=np.zeros(len(task.classes)))
    if task.difference:
        return make_rule(plan, 0.0, form="auto")
    if in_unit_range(scores):
        return make_rule(plan, 0.5, form="auto")
    return None


def _between_grades(task: Task) -> Array:
    values = task.grade_values
    return (values[:-1] + values[1:]) / 2
