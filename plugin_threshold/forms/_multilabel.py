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

from .._counts.cells import Cells
from .._counts.cuts import flag, just_above
from .._counts.matrix import matrix_cells
from .._counts.sparse import best_in_row, select_stored, stored_scores, stored_values, truth_at_stored
from .._errors import NeedsAllRows
from .._inputs.sample import Sample
from .._types import Array, Matrix, Numbers
from ..metrics._averaged_metric import AveragedMetric
from ..search._base import Search
from ..search._problem import Found, Problem
from ..search._sweep import Sweep
from ._average_gains import gains_of_average
from ._base import Form, Plan, Rule
from ._thresholds import is_any_stuck, signed_distance
from ._words import as_condition, reaching, score_is, short_threshold


def tune_shared_threshold(sample: Sample, plan: Plan) -> Found:
    """The scores of step 1 are in `sample`."""
    # Step 2.
    problem = pool_labels(sample, plan)
    # Step 3.
    return find_or_skip(plan.search, problem, sample)


def pool_labels(sample: Sample, plan: Plan, also: Sequence[AveragedMetric] = ()) -> Problem:
    """The choice of one threshold for all cells. `also` are further metrics to prepare it for."""
    metric, objective, by_label = plan.metric, plan.objective, plan.metric.is_mean_of_labels
    parts = group_cells(sample, plan, by_label=by_label)
    cells = parts.pooled()
    if metric.is_black_box:
        if objective.constraints and metric.average not in (None, "micro"):
            raise ValueError(
                f"A function of labels cannot honour constraints on a shared {metric.average} average. "
                "Write the metric as a formula over the counts."
            )

        def call(threshold: float) -> float:
            return metric.on_sample(
                sample, give_labels(sample.scores, threshold, plan.options.min_labels, plan.options.max_labels)
            )

        return Problem(cells, objective, call=call)
    if metric.average == "micro":
        return Problem(cells, objective)
    # A row's weight scales its value, and not its counts.
    row_weight = None if by_label else sample.weight
    if row_weight is not None:
        parts = group_cells(replace(sample, weight=None), plan, by_label=False)
    summed = (*objective.metrics, *also)
    starts, gains = zip(*(gains_of_average(parts, each, row_weight) for each in summed), strict=True)
    return Problem(replace(cells, gains=sum(gains, ())), objective, summed=summed, initial_sums=np.concatenate(starts))


def group_cells(sample: Sample, plan: Plan, *, by_label: bool) -> Cells:
    """The cells that a threshold decides, by label or by row."""
    limits: dict[str, Any] = {"max_labels": plan.options.max_labels, "unknown": sample.unknown}
    return matrix_cells(
        sample.truth, sample.scores, sample.weight, plan.options.min_labels, by_label=by_label, **limits
    )


def find_or_skip(search: Search, problem: Problem, sample: Sample) -> Found:
    """Search a problem. If sparse scores or `min_labels` leave it no cells, only check its constraints."""
    if len(problem.cells.scores):
        return search.find(problem)
    require_scores(sample)
    Sweep.of(problem).require_allowed()
    return Found(above_all_scores(sample), "exhaustive", exact=True)


def above_all_scores(sample: Sample) -> float:
    """The threshold where no score has a say. Any will do."""
    return float(just_above(stored_values(sample.scores).max()))


def require_scores(sample: Sample) -> None:
    """Refuse a sparse matrix that is empty."""
    if stored_values(sample.scores).size == 0:
        raise ValueError("y_score stores no scores at all, so there is nothing to tune.")


def give_labels(scores: Matrix, threshold: Numbers, min_labels: int, max_labels: int | None = None) -> Matrix:
    """The labels that reach a shared threshold or their own, within the limits on their number."""
    return _limit_labels(scores, flag(stored_values(scores), _at_stored(threshold, scores)), min_labels, max_labels)


def _at_stored(threshold: Numbers, scores: Matrix) -> Numbers:
    return threshold[scores.indices] if np.ndim(threshold) and sparse.issparse(scores) else threshold


def _limit_labels(scores: Matrix, passed: Array, min_labels: int, max_labels: int | None) -> Matrix:
    """Keep each row's best `max_labels` of those that passed, and add its best others until it has `min_labels`."""
    if not sparse.issparse(scores) and min_labels == 0 and max_labels is None:
        return passed
    stored, passed = stored_scores(scores), passed.ravel()
    if max_labels is not None:
        passed = best_in_row(stored, max_labels, among=passed)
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
        return _limit_labels(
            scores, flag(stored_values(scores), self.thresholds(rule, scores)), rule.min_labels, rule.max_labels
        )

    def thresholds(self, rule: Rule, scores: Matrix) -> Numbers:
        """The threshold of each score that a matrix holds, in a shape that broadcasts."""
        return _at_stored(rule.threshold, scores)

    def margins(self, rule: Rule, columns: Matrix, *, as_logits: bool) -> Matrix:
        decided = self.decide(rule, columns)
        threshold = self.thresholds(rule, columns)
        if not sparse.issparse(columns):
            return signed_distance(columns, threshold, decided, as_logits=as_logits)
        data = signed_distance(columns.data, threshold, truth_at_stored(decided, columns), as_logits=as_logits)
        return sparse.csr_array((data, columns.indices, columns.indptr), shape=columns.shape)

    def short_numbers(self, rule: Rule, scores: Matrix) -> Any:
        return short_threshold(rule.threshold, stored_values(scores))

    def describe(self, rule: Rule, numbers: Any) -> str:
        return f"Give a label when its {score_is(rule.response_method)} {reaching(rule, numbers)}."

    def describe_columns(self, rule: Rule, numbers: Any, columns: Sequence[str], *, percent: bool) -> list[str]:
        lines = zip(rule.label_names or (), columns, np.broadcast_to(numbers, len(columns)).tolist(), strict=True)
        return [
            f"Give {name!r} where {as_condition(rule, column, number, percent=percent)}"
            for name, column, number in lines
            if np.isfinite(number)
        ]

    def remarks(self, rule: Rule, scores: Matrix | None) -> list[str]:
        limits = {"at least": rule.min_labels, "at most": rule.max_labels}
        return [f"Every row gets {word} its best {n:,} label{'s' * (n > 1)}." for word, n in limits.items() if n]

    def thresholds_to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> Any:
        """`thresholds` in a graph."""
        return adjust(rule.threshold)

    def to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> str:
        passed = graph.add("GreaterOrEqual", scores, self.thresholds_to_onnx(graph, rule, scores, adjust))
        flags = graph.cast(passed, np.int64)

        def best(ranked: str, n_labels: int) -> str:
            top = graph.add("TopK", ranked, np.array([n_labels], dtype=np.int64), axis=1, output=1)
            ones = graph.add("Expand", np.array(1, dtype=np.int64), graph.add("Shape", top))
            return graph.add("ScatterElements", graph.add("Sub", flags, flags), top, ones, axis=1)

        if rule.max_labels is not None and rule.max_labels < len(rule._task.classes):
            flags = graph.add(
                "Mul", flags, best(graph.add("Where", passed, scores, np.array(-np.inf)), rule.max_labels)
            )
        if rule.min_labels:
            # With the labels that were given ranked first, the top few are those and then the best of the others.
            ranked = graph.add("Where", graph.cast(flags, bool), np.array(np.inf), scores)
            flags = graph.add("Max", flags, best(ranked, rule.min_labels))
        return flags

    def thresholds_to_sql(self, sql: Any, rule: Rule) -> list[Any]:
        """`thresholds` in SQL."""
        return list(np.broadcast_to(rule.threshold, len(sql.scores)).tolist())

    def to_sql(self, sql: Any, rule: Rule) -> list[Any]:
        passed = [*map(sql.reaches, sql.scores, self.thresholds_to_sql(sql, rule))]
        if not rule.min_labels and rule.max_labels is None:
            return [sql.case([(each, "1")], 0) for each in passed]
        sql.require_few(len(passed), 30)
        written = []
        for label, score in enumerate(sql.scores):
            others = [
                (passed[i], sql.outranks(other, score, on_tie=i < label))
                for i, other in enumerate(sql.scores)
                if i != label
            ]
            kept = (
                passed[label]
                if rule.max_labels is None
                else passed[label] & (sql.count([a & b for a, b in others]) < rule.max_labels)
            )
            added = [(sql.count([a | b for a, b in others]) < rule.min_labels, "1")] if rule.min_labels else []
            written.append(sql.case([(kept, "1"), *added], 0))
        return written

    def _require_independent(self, plan: Plan) -> None:
        """Refuse the searches whose state is not a sum over the rows."""
        average = plan.metric.average
        if average is not None and self.per_label != plan.metric.is_mean_of_labels:
            raise NeedsAllRows(
                f"per_label={self.per_label} with the {average} average ties the labels' thresholds together"
            )
        if (plan.options.max_labels and self.per_label) or plan.options.on_infeasible != "raise":
            raise NeedsAllRows("max_labels with a threshold per label, and on_infeasible, need the rule's decisions")
        if plan.options.min_labels and plan.options.min_labels == plan.options.max_labels:
            raise NeedsAllRows("min_labels and max_labels leave no threshold to search")
        if plan.options.min_labels and (self.per_label or plan.options.min_labels == len(plan.task.classes)):
            raise NeedsAllRows(f"min_labels={plan.options.min_labels} leaves no shared threshold to search")
