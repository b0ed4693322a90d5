"""What moving one class's offset does to a metric, as the choice of a threshold on that class's leads."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, remainder
from .._counts.cuts import run_starts
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._objective import Objective
from ._problem import Problem


class Step(NamedTuple):
    """The move of the class with the index `moving`. `decided`, `rival` and `lead` have shape (n_rows,).

    Only the `rows` can move, which are in descending order of lead. `next_lead` is the largest of the others', and
    `unit` is about the size of a lead.
    """

    moving: int
    decided: Array
    rival: Array
    lead: Array
    rows: Array
    next_lead: float
    unit: float

    def clear_of_leads(self, threshold: float) -> float:
        """Move a threshold off the highest or the lowest lead, where rounding would decide that row."""
        clearance = 1e-6 * (self.unit + abs(threshold))
        if threshold > self.lead[self.rows[0]]:
            return threshold + clearance
        if threshold > self.lead[self.rows[-1]]:
            return threshold
        if self.next_lead == -np.inf:
            return threshold - clearance
        return threshold / 2 + self.next_lead / 2

    def decisions(self, threshold: float) -> Array:
        """Give each row's class, for a threshold on the leads."""
        return np.where(self.lead >= self.clear_of_leads(threshold), self.moving, self.rival)


class ClassSteps(ABC):
    """Rates decisions for several classes, and poses each step as a `Problem`.

    `probabilities` may stand in for the labels. They have shape (n_rows, n_classes).
    """

    def __init__(self, sample: Sample, objective: Objective, probabilities: Array | None) -> None:
        self.sample = sample
        self.objective = objective
        self.probabilities = probabilities
        self.weight = sample.weights()
        self.n_classes = sample.scores.shape[1]
        if probabilities is None:
            self.class_sizes = np.bincount(sample.truth, self.weight, self.n_classes)
        else:
            self.class_sizes = self.weight @ probabilities

    @abstractmethod
    def utility(self, decided: Array) -> float:
        """Rate the class that each row is given."""

    @abstractmethod
    def problem(self, step: Step) -> Problem:
        """Pose the choice of the threshold on a step's leads."""

    def forget_counts(self) -> None:  # noqa: B027
        """Take note that the decisions have changed."""

    def _cells(self, step: Step, gains: Iterable[Array] = ()) -> Cells:
        rows = step.rows
        changing = tuple(gain if gain.any() else None for gain in gains)
        return Cells(step.lead[rows], self.sample.truth[rows] == step.moving, self.weight[rows], gains=changing)


def class_steps(sample: Sample, objective: Objective, probabilities: Array | None) -> ClassSteps:
    """Choose the steps that suit the metric."""
    if objective.metric.of_matrix is not None:
        return CostSteps(sample, objective, probabilities)
    if objective.metric.is_black_box:
        return _BlackBoxSteps(sample, objective, probabilities)
    return _CountSteps(sample, objective, probabilities)


class _BlackBoxSteps(ClassSteps):
    """A function of labels is called at each threshold."""

    def utility(self, decided: Array) -> float:
        return self.objective.utility_on(self.sample, decided)

    def problem(self, step: Step) -> Problem:
        def call(threshold: float) -> float:
            return self.objective.metric.on_sample(self.sample, step.decisions(threshold))

        return Problem(self._cells(step), self.objective, call=call)


class CostSteps(ClassSteps):
    """A metric of the whole matrix follows from three sums over the rows, as in `MatrixMetric.of_sums`."""

    def __init__(self, sample: Sample, objective: Objective, probabilities: Array | None) -> None:
        super().__init__(sample, objective, probabilities)
        assert objective.metric.of_matrix is not None
        self.metric = objective.metric.of_matrix
        self.costs = self.metric.costs_for(self.n_classes)
        # The cost of giving each row each class, and that of giving each class to a random row.
        if probabilities is None:
            self.row_costs = self.costs[sample.truth]
        else:
            self.row_costs = probabilities @ self.costs
        self.chance_costs = self.class_sizes @ self.costs / self.class_sizes.sum()

    def utility(self, decided: Array) -> float:
        """Rate the class that each row is given."""
        sums = self._terms(np.arange(len(decided)), decided).sum(axis=1)
        return self.objective.sign * float(self.metric.of_sums(*sums))

    def problem(self, step: Step) -> Problem:
        """Start with every row that can move at its rival. Each then adds the difference of two costs."""
        at_start = np.where(step.lead == np.inf, step.moving, step.rival)
        terms = self._terms(np.arange(len(at_start)), at_start)
        gains = self._terms(step.rows, step.moving) - terms[:, step.rows]
        summed = (self.objective.metric,)
        return Problem(self._cells(step, gains), self.objective, summed=summed, initial_sums=terms.sum(axis=1))

    def _terms(self, rows: Array, classes: Array | int) -> Array:
        weight = self.weight[rows]
        return np.array([weight * self.row_costs[rows, classes], weight * self.chance_costs[classes], weight])


class _CountSteps(ClassSteps):
    """Any other metric is a sum of terms over the classes. A row that moves changes those of two classes."""

    # The counts of each class under the current decisions.
    _counts: Confusion | None = None

    def utility(self, decided: Array) -> float:
        value = float(self.objective.metric.of_parts(self._count(decided)).value)
        return -np.inf if np.isnan(value) else self.objective.sign * value

    def forget_counts(self) -> None:
        self._counts = None

    def problem(self, step: Step) -> Problem:
        metric = self.objective.metric
        n_classes = self.n_classes
        n_rows = len(step.rows)
        if self._counts is None:
            self._counts = self._count(step.decided)

        # Start with every row that can move at its rival. Changes are in right and wrong weight, along the first axis.
        at_start = self._change_of_leaving(step)  # (2, n_classes)

        # The class then gains the rows in turn.
        gained = at_start[:, [step.moving]] + np.cumsum(self._outcomes(step.rows, step.moving), axis=1)

        # Each rival loses its own rows in turn.
        by_rival = np.argsort(step.rival[step.rows].astype(np.min_scalar_type(n_classes)), kind="stable")
        rivals = step.rival[step.rows[by_rival]]
        firsts = run_starts(rivals)
        lost = at_start[:, rivals] - _cumsum_in_runs(np.array(self._outcomes(step.rows[by_rival], rivals)), firsts)

        # All three kinds of counts are evaluated in one call, whose fixed cost is most of a step.
        classes = np.concatenate([np.arange(n_classes), np.full(n_rows, step.moving), rivals])
        right, wrong = np.hstack([at_start, gained, lost])
        terms = np.array(metric.combine.terms(_changed(self._counts[classes], right, wrong)))  # (n_terms, n_counts)
        start_terms, own_terms, rival_terms = np.hsplit(terms, [n_classes, n_classes + n_rows])

        # A row adds the change in its new class's terms, and that in its rival's.
        gains = np.diff(own_terms, axis=1, prepend=start_terms[:, [step.moving]])
        rival_terms_before = np.roll(rival_terms, 1, axis=1)
        rival_terms_before[:, firsts] = start_terms[:, rivals[firsts]]
        for gain, change in zip(gains, rival_terms - rival_terms_before, strict=True):
            gain[by_rival] += change
        return Problem(self._cells(step, gains), self.objective, summed=(metric,), initial_sums=start_terms.sum(axis=1))

    def _change_of_leaving(self, step: Step) -> Array:
        """Give the right and the wrong weight that each class gains, if the step's class loses all rows that it can."""
        rows = np.flatnonzero((step.decided == step.moving) & (step.lead < np.inf))
        rivals = step.rival[rows]
        arriving = [np.bincount(rivals, amounts, self.n_classes) for amounts in self._outcomes(rows, rivals)]
        changes = np.array(arriving, dtype=np.float64)
        changes[:, step.moving] -= np.sum(self._outcomes(rows, step.moving), axis=1)
        return changes

    def _outcomes(self, rows: Array, classes: Array | int) -> tuple[Array, Array]:
        """Give how much of each row's weight is right, and how much is wrong, if it is given a class."""
        if self.probabilities is None:
            right = self.sample.truth[rows] == classes
        else:
            right = self.probabilities[rows, classes]
        weight = self.weight[rows]
        return weight * right, weight * (1 - right)

    def _count(self, decided: Array) -> Confusion:
        """Count each class against the rest, given the class that each row gets."""
        right, wrong = self._outcomes(np.arange(len(decided)), decided)
        tp = np.bincount(decided, right, self.n_classes)
        fp = np.bincount(decided, wrong, self.n_classes)
        fn = remainder(self.class_sizes, tp)
        return Confusion(tp, fp, fn, remainder(self.weight.sum(), tp + fp + fn))


def _cumsum_in_runs(amounts: Array, firsts: Array) -> Array:
    """Add up along the second axis, starting again at each of `firsts`."""
    running = np.cumsum(amounts, axis=1)
    before_run = np.where(firsts > 0, running[:, firsts - 1], 0.0)
    run_sizes = np.diff(firsts, append=amounts.shape[1])
    return running - before_run.repeat(run_sizes, axis=1)


def _changed(counts: Confusion, right: Array, wrong: Array) -> Confusion:
    """Give the counts once a class is given more weight, rightly and wrongly, or less. Rounding leaves no remains."""
    changed = Confusion(counts.tp + right, counts.fp + wrong, counts.fn - right, counts.tn - wrong)
    least = 1e-13 * counts[0].n
    return changed._map(lambda count: count * (count > least))
