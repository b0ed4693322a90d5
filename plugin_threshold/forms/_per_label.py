"""A threshold for each label.

A macro or weighted average is best when each label is, so there the thresholds are tuned separately (Koyejo, Natarajan,
Ravikumar and Dhillon, NeurIPS 2015). Any other average ties them together. Dinkelbach's method is exact for micro
F-beta and Jaccard, and the rest are tuned by coordinate ascent.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from operator import methodcaller

import numpy as np
from scipy import sparse

from .._counts.cells import Cells
from .._counts.confusion import Confusion, total
from .._counts.cuts import flag
from .._counts.outcomes import count_rows
from .._counts.tally import Tally
from .._errors import InfeasibleError, argument, listed
from .._inputs.arrays import dense
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._progress import progress
from .._types import Array, Matrix
from ..metrics._objective import Objective
from ..metrics._properties import is_bounded_ratio
from ..search._base import Search
from ..search._coordinate_ascent import ascend
from ..search._exhaustive import ExhaustiveSearch
from ..search._labels import search_labels
from ..search._problem import Found, Problem
from ..search._ratio import maximise_pooled, most_gain, thresholds_of_rule
from ..search._smooth import expected_tally
from ..search._sweep import Sweep, allowed_for_labels
from ._base import Plan, Rule
from ._multilabel import (
    SharedThreshold,
    above_all_scores,
    find_or_skip,
    give_labels,
    group_cells,
    require_scores,
    tune_shared_threshold,
)
from ._words import short_threshold, show_number

_MOST_REASONS = 3


class ThresholdPerLabel(SharedThreshold):
    """The form for a label matrix with a threshold for each label. A label that is never given has an infinite one."""

    is_single = False
    per_label = True
    title = "Thresholds"

    def tune(self, sample: Sample, plan: Plan) -> Found:
        if plan.options.min_labels or plan.options.max_labels:
            # Limits on a row couple the labels, so their thresholds are chosen without them.
            return self.tune(
                sample, replace(plan, options=replace(plan.options, min_labels=0, max_labels=None))
            )._replace(exact=False, counts=None)
        require_scores(sample)
        labels = group_cells(sample, plan, by_label=True)
        return (_tune_separately if plan.metric.is_mean_of_labels else _tune_jointly)(sample, plan, labels)

    def problems_in_blocks(self, sample: Sample, plan: Plan) -> list[Problem]:
        self._require_independent(plan)
        labels, objective = group_cells(sample, plan, by_label=True), plan.threshold_objective
        return [_separate_problem(sample, objective, labels, label) for label in range(labels.n_parts)]

    def settle(self, rule: Rule) -> None:
        if rule.min_labels and np.isinf(rule.threshold).any():
            raise ValueError("min_labels could add a label that is never to be given. Leave one of the two out.")

    def short_numbers(self, rule: Rule, scores: Matrix) -> Array:
        columns = scores.T
        if sparse.issparse(scores):
            by_label = scores.tocsc()
            columns = np.split(by_label.data, by_label.indptr[1:-1])
        return np.array([short_threshold(*label) for label in zip(rule.threshold.tolist(), columns, strict=True)])

    def describe(self, rule: Rule, numbers: Array) -> str:
        if len(given := numbers[np.isfinite(numbers)]) == 0:
            return "Give no label."
        low, high, which = (
            show_number(given.min()),
            show_number(given.max()),
            "" if len(given) < len(numbers) else "the ",
        )
        lower = ", which a score reaches from above" if rule.direction == "lower" else ""
        return f"Give each of {which}{len(given)} labels its own threshold, between {low} and {high}{lower}."

    def remarks(self, rule: Rule, scores: Matrix | None) -> list[str]:
        never = rule._task.labels_at(np.isinf(rule.threshold))
        return [
            *super().remarks(rule, scores),
            *[f"Never give {listed(never)}, whose target is out of reach."] * bool(never),
        ]


def require_feasible(task: Task, faults: Mapping[int, InfeasibleError]) -> None:
    """Name every label that cannot meet its targets, and say why for the first few."""
    if not faults:
        return
    names = task.labels_at(np.isin(task.classes, [*faults]))
    parts = [f"{len(names):,} labels cannot meet their targets: {listed(names, 500)}."] * (len(names) > 1)
    parts += (f"For {task.describe_label(label)}: {faults[label]}" for label in sorted(faults)[:_MOST_REASONS])
    parts.append(f"To never give such labels, pass {argument('on_infeasible', 'never')}.")
    raise InfeasibleError(" ".join(parts))


def _tune_separately(sample: Sample, plan: Plan, labels: Cells) -> Found:
    @functools.cache
    def shared_threshold() -> float:
        unconstrained = replace(plan, objective=Objective(plan.metric), search=ExhaustiveSearch())
        return tune_shared_threshold(sample, unconstrained).threshold

    objective, search, is_empty = plan.threshold_objective, plan.search, labels.sizes == 0
    thresholds = np.full(labels.n_parts, np.nan)
    if not objective.metric.is_black_box and len(labels.scores):
        thresholds = search_labels(labels, objective, search, shared_threshold)
    if is_empty.any():
        without_scores = shared_threshold() if search.smooths else above_all_scores(sample)
        thresholds[is_empty] = np.nan if objective.constraints else without_scores
    found, faults, alone = [], {}, ExhaustiveSearch() if search.smooths else search
    for label in progress(np.flatnonzero(np.isnan(thresholds)).tolist(), "label"):
        try:
            found.append(find_or_skip(alone, _separate_problem(sample, objective, labels, label), sample))
            thresholds[label] = without_scores if is_empty[label] else found[-1].threshold
        except InfeasibleError as error:
            faults[label], thresholds[label] = error, np.inf
    if plan.options.on_infeasible == "raise":
        require_feasible(sample.task, faults)
    joined = Found.join(found) if found else Found(thresholds, "exhaustive", exact=True)
    joined = joined._replace(threshold=thresholds, counts=joined.counts if len(found) == labels.n_parts else None)
    return joined._replace(search=search.name, exact=False) if search.smooths else joined


def _separate_problem(sample: Sample, objective: Objective, labels: Cells, label: int) -> Problem:
    """The choice of one label's threshold, judged on that label alone."""
    cells, objective = labels.part(label), objective.of_label(label)
    if not objective.metric.is_black_box:
        return Problem(cells, objective)
    truth = dense(sample.truth[:, [label]]).ravel()

    def call(threshold: float) -> float:
        decided = np.zeros(len(truth), dtype=bool)
        decided[labels.rows_of(label)] = flag(cells.scores, threshold)
        return objective.metric.of_decisions(truth, decided, sample.weight, sample.metric_params)

    return Problem(cells, objective, call=call)


def _tune_jointly(sample: Sample, plan: Plan, labels: Cells) -> Found:
    """Dinkelbach's method for a ratio, and else coordinate ascent from the shared threshold."""
    shared = tune_shared_threshold(sample, replace(plan, objective=Objective(plan.metric)))
    is_micro = plan.metric.average == "micro" and not plan.metric.is_black_box
    is_ratio = is_micro and plan.search.sweeps and is_bounded_ratio(plan.metric)
    never = np.zeros(labels.n_parts, dtype=bool)
    if is_ratio or plan.objective.constraints:
        expected = expected_tally(labels, plan.search) if is_ratio else None
        sweep = Sweep(Tally.of(labels), plan.objective, expected=expected)
        allowed, never = _apply_constraints(sweep, plan)
    if is_ratio:
        cuts, n_rounds, is_exact = maximise_pooled(sweep, functools.partial(most_gain, sweep, allowed))
        thresholds = np.where(never, np.inf, thresholds_of_rule(sweep.tally, cuts, shared.threshold))
        return Found(thresholds, shared.search, is_exact, n_iter=n_rounds)
    of_counts = _MicroCoordinates if is_micro else _InstanceCoordinates
    start = np.where(never, np.inf, shared.threshold)
    rule = (_BlackBoxCoordinates if plan.metric.is_black_box else of_counts)(sample, plan, labels, start)
    # The shared threshold need not meet each label's constraints, so the first round moves them all.
    n_rounds, converged = ascend(rule, plan.search, must_move=bool(plan.objective.constraints))
    return Found(rule.thresholds, shared.search, False, converged and shared.converged, n_rounds)


def _apply_constraints(sweep: Sweep, plan: Plan) -> tuple[Array, Array]:
    """Mark the cuts that meet their label's targets, and the labels that have none, and so are never given."""
    tally = sweep.tally
    constraints = plan.threshold_objective.constraints
    allowed = np.ones(len(sweep.errors), dtype=bool)
    if constraints:
        allowed = allowed_for_labels(tally, sweep.observed, constraints, range(tally.n_parts))
    never = ~np.logical_or.reduceat(allowed, tally.first_cuts)

    if plan.options.on_infeasible == "raise":
        faults = {}
        for label in np.flatnonzero(never).tolist():
            test = constraints.of_label(label).test(methodcaller("of_counts", sweep.observed[tally.cuts_of(label)]))
            faults[label] = InfeasibleError(test.why_not())
        require_feasible(plan.task, faults)
    allowed[tally.last_cuts[never]] = True
    return allowed, never


class _LabelCoordinates(ABC):
    """A threshold per label, for an average that ties the labels together."""

    def __init__(self, sample: Sample, plan: Plan, labels: Cells, start: Array) -> None:
        self.sample, self.plan, self.labels = sample, plan, labels
        self.objective = replace(plan.objective, constraints=plan.objective.constraints.for_one_label())
        self.thresholds = start

    def __len__(self) -> int:
        return self.labels.n_parts

    def improve(self, index: int, search: Search, *, must_move: bool) -> bool:
        """Search one label's threshold."""
        problem = replace(self._problem(index), objective=self.objective.of_label(index))
        if len(problem.cells.scores) == 0 or self.thresholds[index] == np.inf:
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
    def __init__(self, sample: Sample, plan: Plan, labels: Cells, start: Array) -> None:
        super().__init__(sample, plan, labels, start)
        self.counts = np.array([tuple(labels.part(label).count(start[label])) for label in range(labels.n_parts)])

    def _problem(self, label: int) -> Problem:
        others = total(Confusion(*np.delete(self.counts, label, axis=0).T))
        return Problem(self.labels.part(label), self.objective, others)

    def _move(self, label: int, threshold: float) -> None:
        self.counts[label] = tuple(self.labels.part(label).count(threshold))


class _InstanceCoordinates(_LabelCoordinates):
    def __init__(self, sample: Sample, plan: Plan, labels: Cells, start: Array) -> None:
        super().__init__(sample, plan, labels, start)
        decided = give_labels(sample.scores, start, 0)
        self.counts = np.array(tuple(count_rows(sample, decided)))
        self.weight = sample.weights()
        self.sums = self._terms(self.counts, slice(None)).sum(axis=1)

    def _problem(self, label: int) -> Problem:
        cells, rows = self.labels.part(label), self.labels.rows_of(label)
        now, switch = self.counts[:, rows], _switch_on(cells.truth)
        off = now - switch * flag(cells.scores, self.thresholds[label])
        terms_off = self._terms(off, rows)
        start = self.sums + (terms_off - self._terms(now, rows)).sum(axis=1)
        gains = self._terms(off + switch, rows) - terms_off
        return Problem(
            replace(cells, gains=tuple(gains)), self.objective, summed=(self.objective.metric,), initial_sums=start
        )

    def _move(self, label: int, threshold: float) -> None:
        cells, rows = self.labels.part(label), self.labels.rows_of(label)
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

        return Problem(self.labels.part(label), self.objective, call=value)


def _switch_on(truth: Array) -> Array:
    """What flagging each cell adds to tp, fp, fn and tn."""
    hit = truth.astype(np.float64)
    return np.array([hit, 1 - hit, -hit, hit - 1])
