"""The threshold of one label: judged alone, or with the other labels held still."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, count_decisions, total
from .._counts.cuts import flag
from .._counts.groups import Groups
from .._errors import InfeasibleError
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._objective import Objective
from ..search._base import Search
from ..search._problems import BlackBoxProblem, CountProblem, Problem, SumProblem, Sums
from .plan import Plan


@contextmanager
def naming_label(task: Task, label: int | None) -> Iterator[None]:
    """Say which label an impossible target is about, if it is about one."""
    try:
        yield
    except InfeasibleError as error:
        if label is None:
            raise
        raise InfeasibleError(f"For {task.describe_label(label)}: {error}") from None


def separate_problem(sample: Sample, objective: Objective, labels: Groups, label: int) -> Problem:
    """The choice of one label's threshold, judged on that label alone."""
    cells = labels.cells(label)
    if objective.measure.is_black_box:
        truth = sample.truth[:, [label]]
        truth = (truth.toarray() if sparse.issparse(truth) else truth).ravel()

        def value(threshold: float) -> float:
            decided = np.zeros(len(truth), dtype=bool)
            decided[labels.rows_of(label)] = flag(cells.scores, threshold)
            return objective.measure.of_decisions(truth, decided, sample.weight, sample.metric_params)

        return BlackBoxProblem(cells, objective, value)
    return CountProblem(cells, objective)


class LabelLines(ABC):
    """A threshold per label, for an average that ties the labels together."""

    def __init__(self, sample: Sample, plan: Plan, labels: Groups, start: float) -> None:
        self.sample, self.plan, self.labels = sample, plan, labels
        self.objective = replace(plan.objective, bounded=plan.objective.for_one_label().bounded)
        self.thresholds = np.full(len(labels), start)

    def __len__(self) -> int:
        return len(self.labels)

    def improve(self, index: int, search: Search, *, must_move: bool) -> bool:
        """Search one label's threshold."""
        problem = self._problem(index)
        with naming_label(self.sample.task, index):
            if len(problem.cells.scores) == 0:
                problem.require_met_as_it_is()
                return False
            threshold = search._find(problem).threshold
        merit = problem.merit(threshold)
        if not must_move and merit - self.objective.tolerance(merit) <= problem.merit(self.thresholds[index]):
            return False
        self._move(index, threshold)
        self.thresholds[index] = threshold
        return True

    @abstractmethod
    def _problem(self, label: int) -> Problem: ...

    def _move(self, label: int, threshold: float) -> None:  # noqa: B027
        """Bring running counts up to date, before `thresholds` changes."""


def label_lines(sample: Sample, plan: Plan, labels: Groups, start: float) -> LabelLines:
    """The lines for the plan's average, starting from a shared threshold."""
    if plan.measure.is_black_box:
        return _BlackBoxLines(sample, plan, labels, start)
    return (_MicroLines if plan.measure.average == "micro" else _InstanceLines)(sample, plan, labels, start)


class _MicroLines(LabelLines):
    def __init__(self, sample: Sample, plan: Plan, labels: Groups, start: float) -> None:
        super().__init__(sample, plan, labels, start)
        self.counts = np.array([tuple(labels.cells(label).count(start)) for label in range(len(labels))])

    def _problem(self, label: int) -> Problem:
        others = total(Confusion(*np.delete(self.counts, label, axis=0).T))
        return CountProblem(self.labels.cells(label), self.objective, others)

    def _move(self, label: int, threshold: float) -> None:
        self.counts[label] = tuple(self.labels.cells(label).count(threshold))


class _InstanceLines(LabelLines):
    def __init__(self, sample: Sample, plan: Plan, labels: Groups, start: float) -> None:
        super().__init__(sample, plan, labels, start)
        decided = plan.rule(threshold=start)._decide(sample.scores)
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
        return SumProblem(cells, self.objective, {self.objective.measure: Sums(list(start), list(gains))})

    def _move(self, label: int, threshold: float) -> None:
        cells, rows = self.labels.cells(label), self.labels.rows_of(label)
        change = 1.0 * flag(cells.scores, threshold) - flag(cells.scores, self.thresholds[label])
        before = self._terms(self.counts[:, rows], rows)
        self.counts[:, rows] += _switch_on(cells.truth) * change
        self.sums += (self._terms(self.counts[:, rows], rows) - before).sum(axis=1)

    def _terms(self, counts: Array, rows: Array | slice) -> Array:
        return np.array(self.objective.measure.combine.terms(Confusion(*counts), self.weight[rows]))


class _BlackBoxLines(LabelLines):
    def _problem(self, label: int) -> Problem:
        sample = self.sample

        def value(threshold: float) -> float:
            thresholds = np.where(np.arange(len(self)) == label, threshold, self.thresholds)
            decided = self.plan.rule(threshold=thresholds)._decide(sample.scores)
            return self.plan.measure.of_decisions(sample.truth, decided, sample.weight, sample.metric_params)

        return BlackBoxProblem(self.labels.cells(label), self.objective, value)


def _switch_on(truth: Array) -> Array:
    """What flagging each cell adds to tp, fp, fn and tn."""
    hit = truth.astype(np.float64)
    return np.array([hit, 1 - hit, -hit, hit - 1])
