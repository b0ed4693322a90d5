"""The multilabel plug-in: one threshold that all labels share.

Koyejo, Natarajan, Ravikumar and Dhillon, "Consistent Multilabel Classification", NeurIPS 2015. For micro and instance
averages, the best classifier gives each label whose probability reaches one shared threshold, however the labels are
correlated. So:

1. Estimate the probability of each label on its own. An estimator does this, in `_estimators/per_label.py`.
2. Pool all (row, label) pairs, which we call cells.
3. Choose the one threshold with the best average on those cells.

A macro average is best with a threshold for each label, which is in `_per_label.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._counts.cuts import flag
from .._counts.matrix import matrix_cells
from .._counts.sparse import best_in_row, select_stored, stored_scores, stored_values, truth_at_stored
from .._errors import NeedsAllRows
from .._inputs.sample import Sample
from .._types import Array, Matrix, Numbers
from ..metrics._averaged_metric import AveragedMetric
from ..search._base import Search
from ..search._problem import Found, Problem, Sweep
from ._average_gains import gains_of_average
from ._base import Form, Plan, Rule
from ._thresholds import is_any_stuck, signed_distance
from ._words import as_condition, score_is, short_threshold, show_number


def tune_shared_threshold(sample: Sample, plan: Plan) -> Found:
    """The scores of step 1 are in `sample`."""
    # Step 2.
    problem = pool_labels(sample, plan)
    # Step 3.
    return find_or_skip(plan.search, problem, sample)


def pool_labels(sample: Sample, plan: Plan, also: Sequence[AveragedMetric] = ()) -> Problem:
    """The choice of one threshold for all cells. `also` are further metrics to prepare it for."""
    metric, objective, by_label = plan.metric, plan.objective, plan.metric.is_mean_of_labels
    parts = matrix_cells(sample.truth, sample.scores, sample.weight, plan.min_labels, by_label=by_label)
    cells = parts.pooled()
    if metric.is_black_box:
        if objective.constraints and metric.average not in (None, "micro"):
            raise ValueError(
                f"A function of labels cannot honour constraints on a shared {metric.average} average. "
                "Write the metric as a formula over the counts."
            )

        def call(threshold: float) -> float:
            return metric.on_sample(sample, give_labels(sample.scores, threshold, plan.min_labels))

        return Problem(cells, objective, call=call)
    if metric.average == "micro":
        return Problem(cells, objective)
    # A row's weight scales its value, and not its counts.
    row_weight = None if by_label else sample.weight
    if row_weight is not None:
        parts = matrix_cells(sample.truth, sample.scores, None, plan.min_labels, by_label=False)
    summed = (*objective.metrics, *also)
    starts, gains = zip(*(gains_of_average(parts, each, row_weight) for each in summed), strict=True)
    return Problem(replace(cells, gains=sum(gains, ())), objective, summed=summed, starts=np.concatenate(starts))


def find_or_skip(search: Search, problem: Problem, sample: Sample) -> Found:
    """Search a problem. If sparse scores or `min_labels` leave it no cells, only check its constraints."""
    if len(problem.cells.scores):
        return search.find(problem)
    require_scores(sample)
    Sweep(problem).allowed()
    return search.find_without_scores(stored_values(sample.scores).max())


def require_scores(sample: Sample) -> None:
    """Refuse a sparse matrix that is empty."""
    if stored_values(sample.scores).size == 0:
        raise ValueError("y_score stores no scores at all, so there is nothing to tune.")


def give_labels(scores: Matrix, threshold: Numbers, min_labels: int) -> Matrix:
    """The labels that reach their threshold, and then each row's best others until it has `min_labels`."""
    if not sparse.issparse(scores) and min_labels == 0:
        return flag(scores, threshold)
    stored = stored_scores(scores)
    passed = flag(stored.data, threshold[stored.indices] if np.ndim(threshold) else threshold)
    if min_labels:
        lacking = min_labels - np.diff(select_stored(stored, passed).indptr)
        passed |= best_in_row(stored, np.maximum(lacking, 0), among=~passed)
    return select_stored(stored, passed) if sparse.issparse(scores) else passed.reshape(scores.shape)


class SharedThreshold(Form):
    """The form for a label matrix with one threshold."""

    kind = "multilabel"
    is_single = True
    title = "Threshold"

    def tune(self, sample: Sample, plan: Plan) -> Found:
        return tune_shared_threshold(sample, plan)

    def problem(self, sample: Sample, plan: Plan, also: Sequence[AveragedMetric] = ()) -> Problem:
        return pool_labels(sample, plan, also)

    def problems_in_blocks(self, sample: Sample, plan: Plan) -> list[Problem]:
        self._require_independent(plan)
        return [pool_labels(sample, plan)]

    def is_stuck(self, sample: Sample, threshold: Any) -> bool:
        return is_any_stuck(sample, threshold)

    def decide(self, rule: Rule, scores: Matrix) -> Matrix:
        return give_labels(scores, rule.threshold, rule.min_labels)

    def margins(self, rule: Rule, columns: Matrix, *, as_logits: bool) -> Matrix:
        decided = self.decide(rule, columns)
        if not sparse.issparse(columns):
            return signed_distance(columns, rule.threshold, decided, as_logits=as_logits)
        threshold = np.broadcast_to(rule.threshold, columns.shape[1])[columns.indices]
        data = signed_distance(columns.data, threshold, truth_at_stored(decided, columns), as_logits=as_logits)
        return sparse.csr_array((data, columns.indices, columns.indptr), shape=columns.shape)

    def short_numbers(self, rule: Rule, scores: Matrix) -> Any:
        return short_threshold(rule.threshold, stored_values(scores))

    def describe(self, rule: Rule, numbers: Any) -> str:
        return f"Give a label when its {score_is(rule.response_method)} {show_number(numbers)} or more."

    def describe_columns(self, rule: Rule, numbers: Any, columns: Sequence[str], *, percent: bool) -> list[str]:
        lines = zip(rule.label_names or (), columns, np.broadcast_to(numbers, len(columns)).tolist(), strict=True)
        return [
            f"Give {name!r} where {as_condition(column, number, percent=percent)}" for name, column, number in lines
        ]

    def remarks(self, rule: Rule, scores: Matrix | None) -> list[str]:
        n = rule.min_labels
        return [f"Every row gets at least its best {n:,} label{'' if n == 1 else 's'}."] if n else []

    def to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> str:
        passed = graph.add("GreaterOrEqual", scores, adjust(rule.threshold))
        flags = graph.cast(passed, np.int64)
        if rule.min_labels == 0:
            return flags
        # With the labels that passed ranked first, the top few are those and then the best of the others.
        ranked = graph.add("Where", passed, np.array(np.inf), scores)
        top = graph.add("TopK", ranked, np.array([rule.min_labels], dtype=np.int64), axis=1, output=1)
        ones = graph.add("Expand", np.array(1, dtype=np.int64), graph.add("Shape", top))
        return graph.add("ScatterElements", flags, top, ones, axis=1)

    def _require_independent(self, plan: Plan) -> None:
        """Refuse the searches whose state is not a sum over the rows."""
        average = plan.metric.average
        if average is not None and self.per_label != plan.metric.is_mean_of_labels:
            raise NeedsAllRows(
                f"per_label={self.per_label} with the {average} average ties the labels' thresholds together"
            )
        if plan.min_labels and (self.per_label or plan.min_labels == len(plan.task.classes)):
            raise NeedsAllRows(f"min_labels={plan.min_labels} leaves no shared threshold to search")
