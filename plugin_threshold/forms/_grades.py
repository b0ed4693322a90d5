"""Ordered classes from one score, such as a regressor's prediction or a risk that is cut into bands."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import argument, either, listed
from .._inputs.labels import Task, is_label_matrix, number_labels, ordered_categories, read_vector
from .._inputs.sample import Sample
from .._types import Array, Matrix
from ..search._grades import search_grades
from ..search._problem import Found
from ._bands import Bands
from ._base import Form, Plan, Rule, require_sweep
from ._thresholds import signed_distance

_MOST_GRADES = 1000


class Grades(Bands):
    """K ordered classes from one score, by K - 1 ascending thresholds; ``form="grades"``.

    A row gets the grade that is numbered by how many thresholds it reaches. Two thresholds may be equal, which leaves
    a grade unused. The search is exact for kappa, weighted kappa, accuracy, balanced accuracy and a cost matrix.

    Parameters
    ----------
    order : sequence, optional
        The grades from lowest to highest. The default is the order of an ordered categorical, or else that of numbers.

    Examples
    --------
    >>> from plugin_threshold import find_threshold
    >>> grades, scores = ["low", "mid", "low", "high", "mid"], [1.0, 4.0, 2.0, 9.0, 5.0]
    >>> find_threshold(grades, scores, "quadratic_kappa", form=Grades(["low", "mid", "high"])).threshold
    array([3., 7.])
    """

    __module__ = "plugin_threshold.forms"

    name = "grades"
    kind = "multiclass"
    rounds = 3

    def __init__(self, order: Any = None) -> None:
        self.order = order

    @property
    def required_fields(self) -> tuple[str, ...]:
        return "classes", "threshold"

    def check(self) -> None:
        if self.order is not None:
            _as_grades(self.order, argument("order"))

    def read_labels(self, y: Any, name: str, pos_label: Any, ignore_label: Any) -> tuple[Task, Matrix]:
        if is_label_matrix(y) or ignore_label is not None:
            return super().read_labels(y, name, pos_label, ignore_label)
        seen, codes = number_labels(read_vector(y, name), name)
        order = ordered_categories(y) if self.order is None else self.order
        if order is None:
            _require_numbers(seen, len(codes), name)
            return Task("multiclass", seen, graded=True), codes
        grades = _as_grades(order, argument("order"))
        rank = {grade: index for index, grade in enumerate(grades.tolist())}
        if strays := [label for label in seen.tolist() if label not in rank]:
            raise ValueError(
                f"{name} holds {listed(strays)}, which the order {listed([*rank])} lacks. Add it, or fix it."
            )
        return Task("multiclass", grades, graded=True), np.array([rank[label] for label in seen.tolist()])[codes]

    def check_plan(self, plan: Plan) -> None:
        require_sweep(plan)

    def tune(self, sample: Sample, plan: Plan) -> Found:
        return search_grades(sample, plan.objective, plan.search)

    def baseline(self, sample: Sample, threshold: Any) -> dict[str, Any] | None:
        if not isinstance(threshold, str):
            return {"threshold": threshold, "form": Grades()}
        # Rounding makes sense only for scores on the scale of the grades.
        values = sample.task.grade_values
        actual = values[sample.truth]
        if abs(sample.scores.mean() - actual.mean()) > actual.std() / 2 or sample.scores.std() > 2 * actual.std():
            return None
        return {"threshold": (values[:-1] + values[1:]) / 2, "form": Grades()}

    def read_classes(self, rule: Rule, classes: Any) -> Array:
        if classes is not None and self.order is not None and list(classes) != list(self.order):
            raise ValueError("classes and the form's order differ. Give the grades in one of them.")
        classes = self.order if classes is None else classes
        return np.arange(np.size(rule.threshold) + 1) if classes is None else _as_grades(classes, "classes")

    def in_rule(self, classes: Array | None) -> Form:
        """The rule's classes have the order."""
        return Grades()

    def task_of(self, rule: Rule, task: Task) -> Task:
        return replace(task, graded=True)

    def decisions(self, rule: Rule) -> Array:
        return np.arange(len(rule.classes))

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        """How far a score is inside each grade's band, with the grades in sorted order."""
        scores, edges = columns.reshape(-1, 1), np.r_[-np.inf, rule.threshold, np.inf]
        is_own = self.decide(rule, scores[:, 0])[:, None] == self.decisions(rule)
        inside = np.minimum(scores - edges[:-1], edges[1:] - scores)
        margins = signed_distance(inside, 0.0, is_own, as_logits=False)[:, np.argsort(rule.classes)]
        return margins if len(rule.classes) > 2 else margins[:, 1]

    def needs_probabilities(self, rule: Rule) -> bool:
        return False

    def remarks(self, rule: Rule, scores: Array | None) -> list[str]:
        unused = np.array(self.zones(rule), dtype=object)[1:-1][np.diff(rule.threshold) == 0]
        return [f"No score gives {listed(unused.tolist())}."] if len(unused) else []

    def name_baseline(self, rule: Rule, scores: Array) -> str:
        values = rule._task.grade_values
        is_rounding = np.array_equal(rule.threshold, (values[:-1] + values[1:]) / 2)
        return "rounding to the nearest grade" if is_rounding else "the given rule"

    def scores_to_onnx(self, graph: Any, rule: Rule, model_scores: str, columns: list[int]) -> str:
        return graph.columns(model_scores, -1)


def _as_grades(order: Any, name: str) -> Array:
    labels = (
        [] if isinstance(order, str | set) or not hasattr(order, "__len__") else np.array(order, dtype=object).tolist()
    )
    is_text = [isinstance(label, str) for label in labels]
    is_listed = np.ndim(labels) == 1 and None not in labels and 2 <= len(set(labels)) == len(labels)
    if not is_listed or any(is_text) != all(is_text):
        raise ValueError(f"{name} must list two or more different grades of one type, lowest first; got {order!r}.")
    return np.array(labels)


def _require_numbers(seen: Array, n_rows: int, name: str) -> None:
    if seen.dtype.kind not in "biuf":
        remedy = either("form=Grades(order=[...]), or make the labels an ordered categorical", "--order")
        raise ValueError(
            f"The grades {listed(seen.tolist())} have no known order, and the alphabet would put 'high' before 'low'. "
            f"Pass {remedy}."
        )
    if len(seen) == 1:
        raise ValueError(f"{name} holds only one class, {seen.tolist()[0]!r}. Grades need rows of two or more.")
    if len(seen) > _MOST_GRADES or (2 * len(seen) > n_rows > 20 and (seen != np.round(seen + 0.0)).any()):
        raise ValueError(
            f"Unknown label type: {name} is continuous, with {len(seen):,} different values. Pass grades; if these are "
            "the scores, swap the arguments."
        )
