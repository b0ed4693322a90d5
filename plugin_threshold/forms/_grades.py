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
from ._margins import signed_distance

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
        strays = [label for label in seen.tolist() if label not in rank]
        if strays:
            raise ValueError(
                f"{name} holds {listed(strays)}, which the order {listed(list(rank))} lacks. Add it, or fix it."
            )
        ranks_of_seen = np.array([rank[label] for label in seen.tolist()])
        return Task("multiclass", grades, graded=True), ranks_of_seen[codes]

    def extend_task(self, task: Task) -> Task:
        return replace(task, graded=True)

    def check_plan(self, plan: Plan) -> None:
        require_sweep(plan)

    def tune(self, sample: Sample, plan: Plan) -> Found:
        return search_grades(sample, plan.objective, plan.search)

    def read_classes(self, rule: Rule, classes: Any) -> Array:
        if classes is None:
            classes = self.order
        elif self.order is not None and list(classes) != list(self.order):
            raise ValueError("classes and the form's order differ. Give the grades in one of them.")
        if classes is None:
            return np.arange(np.size(rule.threshold) + 1)
        return _as_grades(classes, "classes")

    def in_rule(self, classes: Array | None) -> Form:
        """Return the form as a rule holds it: without the order, which the rule's classes have."""
        return Grades()

    def decisions(self, rule: Rule) -> Array:
        return np.arange(len(rule.classes))

    def margins(self, rule: Rule, columns: Array, *, as_logits: bool) -> Array:
        """Give how far a score is inside each grade's band, with the grades in sorted order."""
        scores = columns.reshape(-1, 1)
        edges = np.r_[-np.inf, rule.threshold, np.inf]
        inside = np.minimum(scores - edges[:-1], edges[1:] - scores)  # (n_rows, n_grades)
        is_own = self.decide(rule, scores[:, 0])[:, None] == self.decisions(rule)
        margins = signed_distance(inside, 0.0, is_own, as_logits=False)
        margins = margins[:, np.argsort(rule.classes)]
        return margins if len(rule.classes) > 2 else margins[:, 1]

    def needs_probabilities(self, rule: Rule) -> bool:
        return False

    def remarks(self, rule: Rule, scores: Array | None) -> list[str]:
        inner_grades = self.zones(rule)[1:-1]
        widths = np.diff(rule.threshold)
        unused = [grade for grade, width in zip(inner_grades, widths, strict=True) if width == 0]
        return [f"No score gives {listed(unused)}."] if unused else []


def _as_grades(order: Any, name: str) -> Array:
    """Check the user's order of grades, and give it as an array."""
    labels = []
    if hasattr(order, "__len__") and not isinstance(order, str | set):
        labels = np.array(order, dtype=object).tolist()
    is_list = np.ndim(labels) == 1 and None not in labels
    are_different = is_list and len(labels) >= 2 and len(set(labels)) == len(labels)
    is_text = [isinstance(label, str) for label in labels]
    if not are_different or any(is_text) != all(is_text):
        raise ValueError(f"{name} must list two or more different grades of one type, lowest first; got {order!r}.")
    return np.array(labels)


def _require_numbers(seen: Array, n_rows: int, name: str) -> None:
    """Refuse labels that have no order of their own, or that look like scores."""
    if seen.dtype.kind not in "biuf":
        remedy = either("form=Grades(order=[...]), or make the labels an ordered categorical", "--order")
        raise ValueError(
            f"The grades {listed(seen.tolist())} have no known order, and the alphabet would put 'high' before 'low'. "
            f"Pass {remedy}."
        )
    if len(seen) == 1:
        raise ValueError(f"{name} holds only one class, {seen.tolist()[0]!r}. Grades need rows of two or more.")
    are_mostly_different = 2 * len(seen) > n_rows > 20
    has_fractions = seen.dtype.kind == "f" and (seen != np.round(seen)).any()
    if len(seen) > _MOST_GRADES or (are_mostly_different and has_fractions):
        raise ValueError(
            f"Unknown label type: {name} is continuous, with {len(seen):,} different values. Pass grades; if these are "
            "the scores, swap the arguments."
        )
