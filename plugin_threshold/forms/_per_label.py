"""A threshold for each label.

A macro or weighted average is best when each label is, so there the thresholds are tuned separately (Koyejo, Natarajan,
Ravikumar and Dhillon, NeurIPS 2015). Any other average ties them together, and they are tuned by coordinate ascent.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, count_decisions, total
from .._counts.cuts import flag
from .._counts.matrix import MatrixCells, matrix_cells
from .._errors import InfeasibleError
from .._inputs.arrays import dense
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._types import Array, Matrix
from ..metrics._objective import Objective
from ..search._base import Search
from ..search._coordinate_ascent import ascend
from ..search._exhaustive import ExhaustiveSearch
from ..search._problem import Found, Problem, Sweep
from ._base import Plan, Rule
from ._multilabel import SharedThreshold, find_or_skip, give_labels, require_scores, tune_shared_threshold
from ._words import short_threshold, show_number


class ThresholdPerLabel(SharedThreshold):
    """The form for a label matrix with a threshold for each label. It decides as a shared threshold does."""

    is_single = False
    per_label = True
    title = "Thresholds"

    def tune(self, sample: Sample, plan: Plan) -> Found:
        if plan.min_labels:
            # Topping up a row couples the labels, so their thresholds are chosen without it.
            return self.tune(sample, replace(plan, min_labels=0))._replace(exact=False, counts=None)
        require_scores(sample)
        labels = matrix_cells(sample.truth, sample.scores, sample.weight, 0, by_label=True)
        return (_tune_separately if plan.metric.is_mean_of_labels else _tune_jointly)(sample, plan, labels)

    def problems_in_blocks(self, sample: Sample, plan: Plan) -> list[Problem]:
        self._require_independent(plan)
        labels = matrix_cells(sample.truth, sample.scores, sample.weight, 0, by_label=True)
        objective = plan.threshold_objective
        return [_separate_problem(sample, objective, labels, label) for label in range(len(labels))]

    def short_numbers(self, rule: Rule, scores: Matrix) -> Array:
        columns = scores.T
        if sparse.issparse(scores):
            by_label = scores.tocsc()
            columns = np.split(by_label.data, by_label.indptr[1:-1])
        return np.array([short_threshold(*label) for label in zip(rule.threshold.tolist(), columns, strict=True)])

    def describe(self, rule: Rule, numbers: Array) -> str:
        low, high = show_number(numbers.min()), show_number(numbers.max())
        return f"Give each of the {len(numbers)} labels its own threshold, between {low} and {high}."


def _tune_separately(sample: Sample, plan: Plan, labels: MatrixCells) -> Found:
    @functools.cache
    def shared_threshold() -> float:
        unconstrained = replace(plan, objective=Objective(plan.metric), search=ExhaustiveSearch())
        return tune_shared_threshold(sample, unconstrained).threshold

    objective, found = plan.threshold_objective, []
    for label, search in enumerate(plan.search.for_labels(labels, shared_threshold)):
        with naming_label(sample.task, label):
            found.append(find_or_skip(search, _separate_problem(sample, objective, labels, label), sample))
    return Found.join(found)


def _separate_problem(sample: Sample, objective: Objective, labels: MatrixCells, label: int) -> Problem:
    """The choice of one label's threshold, judged on that label alone."""
    cells = labels.cells(label)
    if not objective.metric.is_black_box:
        return Problem(cells, objective)
    truth = dense(sample.truth[:, [label]]).ravel()

    def call(threshold: float) -> float:
        decided = np.zeros(len(truth), dtype=bool)
        decided[labels.rows_of(label)] = flag(cells.scores, threshold)
        return objective.metric.of_decisions(truth, decided, sample.weight, sample.metric_params)

    return Problem(cells, objective, call=call)


def _tune_jointly(sample: Sample, plan: Plan, labels: MatrixCells) -> Found:
    """Coordinate ascent from the shared threshold. Constraints bind each label, so they start with the first round."""
    shared = tune_shared_threshold(sample, replace(plan, objective=Objective(plan.metric)))
    of_counts = _MicroCoordinates if plan.metric.average == "micro" else _InstanceCoordinates
    rule = (_BlackBoxCoordinates if plan.metric.is_black_box else of_counts)(sample, plan, labels, shared.threshold)
    n_rounds, converged = ascend(rule, plan.search, must_move=bool(plan.objective.constraints))
    return Found(rule.thresholds, shared.search, False, converged and shared.converged, n_rounds)


@contextmanager
def naming_label(task: Task, label: int | None) -> Iterator[None]:
    """Say which label an impossible target is about, if it is about one."""
    try:
        yield
    except InfeasibleError as error:
        if label is None:
            raise
        raise InfeasibleError(f"For {task.describe_label(label)}: {error}") from None


class _LabelCoordinates(ABC):
    """A threshold per label, for an average that ties the labels together."""

    def __init__(self, sample: Sample, plan: Plan, labels: MatrixCells, start: float) -> None:
        self.sample, self.plan, self.labels = sample, plan, labels
        self.objective = replace(plan.objective, constraints=plan.objective.constraints.for_one_label())
        self.thresholds = np.full(len(labels), start)

    def __len__(self) -> int:
        return len(self.labels)

    def improve(self, index: int, search: Search, *, must_move: bool) -> bool:
        """Search one label's threshold."""
        problem = self._problem(index)
        with naming_label(self.sample.task, index):
            if len(problem.cells.scores) == 0:
                Sweep(problem).allowed()
                return False
            threshold = search.find(problem).threshold
        utility = problem.utility_at(threshold)
        if not must_move and utility - self.objective.tolerance(utility) <= problem.utility_at(self.thresholds[index]):
            return False
        self._move(index, threshold)
        self.thresholds[index] = threshold
        return True

    @abstractmethod
    def _problem(self, label: int) -> Problem: ...

    def _move(self, label: int, threshold: float) -> None:  # noqa: B027
        """Bring running counts up to date, before `thresholds` changes."""


class _MicroCoordinates(_LabelCoordinates):
    def __init__(self, sample: Sample, plan: Plan, labels: MatrixCells, start: float) -> None:
        super().__init__(sample, plan, labels, start)
        self.counts = np.array([tuple(labels.cells(label).count(start)) for label in range(len(labels))])

    def _problem(self, label: int) -> Problem:
        others = total(Confusion(*np.delete(self.counts, label, axis=0).T))
        return Problem(self.labels.cells(label), self.objective, others)

    def _move(self, label: int, threshold: float) -> None:
        self.counts[label] = tuple(self.labels.cells(label).count(threshold))


class _InstanceCoordinates(_LabelCoordinates):
    def __init__(self, sample: Sample, plan: Plan, labels: MatrixCells, start: float) -> None:
        super().__init__(sample, plan, labels, start)
        decided = give_labels(sample.scores, start, 0)
        self.counts = np.array(tuple(count_decisions(sample.truth, decided, axis=1)))
        self.weight = np.ones(len(sample)) if sample.weight is None else sample.weight
        self.sums = self._terms(self.counts, slice(None)).sum(axis=1)

    def _problem(self, label: int) -> Problem:
        cells, rows = self.labels.cells(label), self.labels.rows_of(label)
        now, switch = self.counts[:, rows], _switch_on(cells.truth)
        off = now - switch * flag(cells.scores, self.thresholds[label])
        terms_off = self._terms(off, rows)
        start = self.sums + (terms_off - self._terms(now, rows)).sum(axis=1)
        gains = self._terms(off + switch, rows) - terms_off
        return Problem(
            replace(cells, gains=tuple(gains)), self.objective, summed=(self.objective.metric,), starts=start
        )

    def _move(self, label: int, threshold: float) -> None:
        cells, rows = self.labels.cells(label), self.labels.rows_of(label)
        change = 1.0 * flag(cells.scores, threshold) - flag(cells.scores, self.thresholds[label])
        before = self._terms(self.counts[:, rows], rows)
        self.counts[:, rows] += _switch_on(cells.truth) * change
        self.sums += (self._terms(self.counts[:, rows], rows) - before).sum(axis=1)

    def _terms(self, counts: Array, rows: Array | slice) -> Array:
        return np.array(self.objective.metric.combine.terms(Confusion(*counts), self.weight[rows]))


class _BlackBoxCoordinates(_LabelCoordinates):
    def _problem(self, label: int) -> Problem:
        sample = self.sample

        def value(threshold: float) -> float:
            thresholds = np.where(np.arange(len(self)) == label, threshold, self.thresholds)
            decided = give_labels(sample.scores, thresholds, 0)
            return self.plan.metric.on_sample(sample, decided)

        return Problem(self.labels.cells(label), self.objective, call=value)


def _switch_on(truth: Array) -> Array:
    """What flagging each cell adds to tp, fp, fn and tn."""
    hit = truth.astype(np.float64)
    return np.array([hit, 1 - hit, -hit, hit - 1])
