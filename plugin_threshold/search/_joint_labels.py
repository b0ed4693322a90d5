"""A threshold for each label, for an average that ties the labels together.

Dinkelbach's method is exact for a micro average that is a ratio, such as F-beta or Jaccard. Any other metric is tuned
by coordinate ascent, from the best shared threshold.
"""

import functools
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, total
from .._counts.cuts import flag
from .._counts.matrix import give_labels, matrix_cells
from .._counts.outcomes import count_rows
from .._counts.tally import Tally
from .._errors import InfeasibleError
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._objective import Objective
from ..metrics._properties import is_bounded_ratio
from ._base import Search
from ._coordinate_ascent import ascend
from ._multilabel import search_shared_threshold
from ._per_label import require_feasible
from ._problem import Found, Problem
from ._ratio import maximise_pooled, most_gain, thresholds_of_rule
from ._smooth import expected_tally
from ._sweep import Sweep, allowed_for_labels


def search_labels_jointly(sample: Sample, objective: Objective, search: Search, on_infeasible: str) -> Found:
    """Find the thresholds, of shape (n_labels,). The constraints bind each label."""
    metric = objective.metric
    labels = matrix_cells(sample, by_label=True)
    shared = search_shared_threshold(sample, Objective(metric), search)

    is_of_pooled_counts = not metric.is_black_box and metric.average == "micro"
    if is_of_pooled_counts and search.sweeps and is_bounded_ratio(metric):
        sweep = Sweep(Tally.of(labels), objective, expected=expected_tally(labels, search))
        allowed, is_never_given = _apply_constraints(sweep, on_infeasible)
        cuts, n_rounds, is_exact = maximise_pooled(sweep, functools.partial(most_gain, sweep, allowed))
        thresholds = thresholds_of_rule(sweep.tally, cuts, shared.threshold)
        thresholds[is_never_given] = np.inf
        return Found(thresholds, shared.search, is_exact, n_iter=n_rounds)

    start = np.full(labels.n_parts, shared.threshold)
    if objective.constraints:
        _, is_never_given = _apply_constraints(Sweep(Tally.of(labels), objective), on_infeasible)
        start[is_never_given] = np.inf
    ascent: _LabelAscent
    if metric.is_black_box:
        ascent = _BlackBoxAscent(sample, objective, labels, start)
    elif metric.average == "micro":
        ascent = _MicroAscent(sample, objective, labels, start)
    else:
        ascent = _InstanceAscent(sample, objective, labels, start)

    n_rounds, converged = ascend(ascent, search)
    return Found(
        ascent.thresholds, shared.search, exact=False, converged=converged and shared.converged, n_iter=n_rounds
    )


def _apply_constraints(sweep: Sweep, on_infeasible: str) -> tuple[Array, Array]:
    """Mark the cuts that meet their label's targets, and the labels that have none, and so are never given."""
    tally = sweep.tally
    constraints = sweep.objective.constraints.for_one_label()
    allowed = np.ones(len(sweep.errors), dtype=bool)
    if constraints:
        allowed = allowed_for_labels(tally, sweep.observed, constraints, range(tally.n_parts))
    is_never_given = ~np.logical_or.reduceat(allowed, tally.first_cuts)

    if on_infeasible == "raise":
        faults = {}
        for label in np.flatnonzero(is_never_given).tolist():
            test = constraints.of_label(label).test_counts(sweep.observed[tally.cuts_of(label)])
            faults[label] = InfeasibleError(test.why_not())
        require_feasible(sweep.objective.metric.task, faults)
    allowed[tally.last_cuts[is_never_given]] = True
    return allowed, is_never_given


class _LabelAscent(ABC):
    """The `thresholds` of the labels, of which one at a time moves."""

    def __init__(self, sample: Sample, objective: Objective, labels: Cells, start: Array) -> None:
        self.sample = sample
        self.objective = replace(objective, constraints=objective.constraints.for_one_label())
        self.labels = labels
        self.thresholds = start
        # The shared threshold need not meet each label's constraints, so under those every label moves once.
        self._must_move = np.full(labels.n_parts, bool(objective.constraints))

    def __len__(self) -> int:
        return self.labels.n_parts

    def improve(self, index: int, search: Search) -> bool:
        """Search one label's threshold."""
        problem = replace(self._problem(index), objective=self.objective.of_label(index))
        if len(problem.cells.scores) == 0 or self.thresholds[index] == np.inf:
            return False
        threshold = search.find(problem).threshold
        if not self._must_move[index]:
            before = problem.utility_at(self.thresholds[index])
            if not self.objective.is_gain(problem.utility_at(threshold), before):
                return False
        self._move(index, threshold)
        self.thresholds[index] = threshold
        self._must_move[index] = False
        return True

    @abstractmethod
    def _problem(self, label: int) -> Problem:
        """Pose the choice of one label's threshold, while the others stay."""

    def _move(self, label: int, threshold: float) -> None:  # noqa: B027
        """Bring running counts up to date, before `thresholds` changes."""


class _MicroAscent(_LabelAscent):
    """It keeps the `counts` of each label, in shape (n_labels, 4)."""

    def __init__(self, sample: Sample, objective: Objective, labels: Cells, start: Array) -> None:
        super().__init__(sample, objective, labels, start)
        self.counts = np.empty((labels.n_parts, 4))
        for label in range(labels.n_parts):
            self._move(label, start[label])

    def _problem(self, label: int) -> Problem:
        others = Confusion(*np.delete(self.counts, label, axis=0).T)
        return Problem(self.labels.part(label), self.objective, total(others))

    def _move(self, label: int, threshold: float) -> None:
        self.counts[label] = tuple(self.labels.part(label).count(threshold))


class _InstanceAscent(_LabelAscent):
    """It keeps the `counts` of each row, in shape (4, n_rows), and the `sums` of the average's terms."""

    def __init__(self, sample: Sample, objective: Objective, labels: Cells, start: Array) -> None:
        super().__init__(sample, objective, labels, start)
        self.counts = np.array(tuple(count_rows(sample, give_labels(sample.scores, start))))
        self.weight = sample.weights()
        self.sums = self._terms(self.counts, slice(None)).sum(axis=1)

    def _problem(self, label: int) -> Problem:
        """Pose the choice of one label's threshold, with the others fixed."""
        cells = self.labels.part(label)
        rows = self.labels.rows_of(label)
        change = _change_of_flagging(cells.truth)

        # Take the label from every row, and then see what giving it to each adds.
        now = self.counts[:, rows]
        without = now - change * flag(cells.scores, self.thresholds[label])
        terms_without = self._terms(without, rows)
        initial_sums = self.sums + (terms_without - self._terms(now, rows)).sum(axis=1)
        gains = self._terms(without + change, rows) - terms_without

        cells = replace(cells, gains=tuple(gains))
        return Problem(cells, self.objective, summed=(self.objective.metric,), initial_sums=initial_sums)

    def _move(self, label: int, threshold: float) -> None:
        """Update the rows' counts and the sums for a label's new threshold."""
        cells = self.labels.part(label)
        rows = self.labels.rows_of(label)
        # 1 where a row gains the label, and -1 where it loses it.
        moved = flag(cells.scores, threshold).astype(np.float64) - flag(cells.scores, self.thresholds[label])
        before = self._terms(self.counts[:, rows], rows)
        self.counts[:, rows] += _change_of_flagging(cells.truth) * moved
        self.sums += (self._terms(self.counts[:, rows], rows) - before).sum(axis=1)

    def _terms(self, counts: Array, rows: Array | slice) -> Array:
        return np.array(self.objective.metric.combine.terms(Confusion(*counts), self.weight[rows]))


class _BlackBoxAscent(_LabelAscent):
    def _problem(self, label: int) -> Problem:
        """Pose the choice of one label's threshold, with the others fixed."""

        def call(threshold: float) -> float:
            thresholds = self.thresholds.copy()
            thresholds[label] = threshold
            return self.objective.metric.on_sample(self.sample, give_labels(self.sample.scores, thresholds))

        return Problem(self.labels.part(label), self.objective, call=call)


def _change_of_flagging(truth: Array) -> Array:
    """Give what flagging each cell adds to tp, fp, fn and tn, in shape (4, n_cells)."""
    hit = truth.astype(np.float64)
    return np.array([hit, 1 - hit, -hit, hit - 1])
