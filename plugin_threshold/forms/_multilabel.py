"""A label matrix: a label is given when its score reaches a shared threshold, or its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._counts.cuts import flag
from .._counts.matrix import NO_LIMITS, LabelLimits, limit_labels, thresholds_at_stored
from .._counts.sparse import stored_values, truth_at_stored
from .._errors import counted, listed
from .._inputs.sample import Sample
from .._types import Array, Matrix, Numbers
from ..metrics._averaged_metric import AveragedMetric
from ..search._joint_labels import search_labels_jointly
from ..search._multilabel import pool_labels, require_scores, search_shared_threshold
from ..search._per_label import search_each_label
from ..search._problem import Found, Problem
from ._base import Form, Plan, Rule
from ._margins import signed_distance
from ._words import reaching, score_is, short_threshold, show_number


class SharedThreshold(Form):
    """The form for a label matrix with one threshold."""

    kind = "multilabel"
    is_single = True

    def tune(self, sample: Sample, plan: Plan) -> Found:
        return search_shared_threshold(sample, plan.objective, plan.search, plan.label_limits)

    def problem(self, sample: Sample, plan: Plan, also: Sequence[AveragedMetric] = ()) -> Problem:
        return pool_labels(sample, plan.objective, plan.label_limits, also)

    def decide(self, rule: Rule, scores: Matrix) -> Matrix:
        passed = flag(stored_values(scores), self.thresholds(rule, scores))
        return limit_labels(scores, passed, LabelLimits(rule.min_labels, rule.max_labels))

    def thresholds(self, rule: Rule, scores: Matrix) -> Numbers:
        """Give the threshold of each score that a matrix holds, in a shape that broadcasts."""
        return thresholds_at_stored(rule.threshold, scores)

    def margins(self, rule: Rule, columns: Matrix, *, as_logits: bool) -> Matrix:
        decided = self.decide(rule, columns)
        thresholds = self.thresholds(rule, columns)
        if not sparse.issparse(columns):
            return signed_distance(columns, thresholds, decided, as_logits=as_logits)
        data = signed_distance(columns.data, thresholds, truth_at_stored(decided, columns), as_logits=as_logits)
        return sparse.csr_array((data, columns.indices, columns.indptr), shape=columns.shape)

    def short_numbers(self, rule: Rule, scores: Matrix) -> Any:
        return short_threshold(rule.threshold, stored_values(scores))

    def describe(self, rule: Rule, numbers: Any) -> str:
        return f"Give a label when its {score_is(rule)} {reaching(rule, numbers)}."

    def remarks(self, rule: Rule, scores: Matrix | None) -> list[str]:
        remarks = []
        if rule.min_labels:
            remarks.append(f"Every row gets at least its best {counted(rule.min_labels, 'label')}.")
        if rule.max_labels:
            remarks.append(f"Every row gets at most its best {counted(rule.max_labels, 'label')}.")
        return remarks


class ThresholdPerLabel(SharedThreshold):
    """The form for a label matrix with a threshold for each label. A label that is never given has an infinite one."""

    is_single = False
    per_label = True

    def tune(self, sample: Sample, plan: Plan) -> Found:
        require_scores(sample)
        if plan.metric.is_mean_of_labels:
            search_labels = search_each_label
        else:
            search_labels = search_labels_jointly
        found = search_labels(sample, plan.objective, plan.search, plan.options.on_infeasible)
        if plan.label_limits != NO_LIMITS:
            # Limits on a row couple the labels, and the thresholds were chosen without them.
            return found._replace(exact=False, counts=None)
        return found

    def validate(self, rule: Rule) -> None:
        if rule.min_labels and np.isinf(rule.threshold).any():
            raise ValueError("min_labels could add a label that is never to be given. Leave one of the two out.")

    def short_numbers(self, rule: Rule, scores: Matrix) -> Array:
        columns = scores.T
        if sparse.issparse(scores):
            by_label = scores.tocsc()
            columns = np.split(by_label.data, by_label.indptr[1:-1])
        labels = zip(rule.threshold.tolist(), columns, strict=True)
        return np.array([short_threshold(threshold, column) for threshold, column in labels])

    def describe(self, rule: Rule, numbers: Array) -> str:
        given = numbers[np.isfinite(numbers)]
        if len(given) == 0:
            return "Give no label."
        if len(given) == len(numbers):
            labels = f"the {len(given)} labels"
        else:
            labels = f"{len(given)} labels"
        spread = f"between {show_number(given.min())} and {show_number(given.max())}"
        sentence = f"Give each of {labels} its own threshold, {spread}"
        if rule.direction == "lower":
            sentence += ", which a score reaches from above"
        return f"{sentence}."

    def remarks(self, rule: Rule, scores: Matrix | None) -> list[str]:
        remarks = super().remarks(rule, scores)
        never_given = self.left_out(rule)
        if never_given:
            remarks.append(f"Never give {listed(never_given)}, whose target is out of reach.")
        return remarks

    def left_out(self, rule: Rule) -> list[Any]:
        return rule._task.labels_at(np.isinf(rule.threshold))
