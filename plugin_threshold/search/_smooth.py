"""Thresholds for new data: the exact search, on the counts that new rows are expected to give."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._calibration.smoothed import LabelCurves, Smoothed, class_probabilities
from .._counts.cells import Cells, Tally
from .._counts.cuts import just_above, sum_below
from .._counts.effective import effective_counts, rows_worth, units_of
from .._counts.matrix import MatrixCells
from .._inputs.sample import Sample
from .._types import Array, Numbers
from ..metrics._objective import Objective
from ._base import Search
from ._exhaustive import ExhaustiveSearch
from ._problem import Found, Problem, Sweep

# In standard deviations. Chance alone rarely gives the exact threshold so large a lead.
_MAX_DEVIATION = 4.0
_GRID = 201
# With fewer decisions than this a curve reflects only its prior. With this many rows of the rarest class, the exact
# threshold loses under 0.001 on new data, and is faster to find.
_FEWEST_DECISIONS = 20
_PLENTY = 20_000


class SmoothSearch(Search):
    """The threshold that should be best on new data; ``search="smooth"``.

    The best threshold of a sample also fits its noise. This search estimates P(y = 1 | score) with a
    smooth curve, replaces each label by that probability, and takes the best threshold for those expected
    counts. Constraints still hold on the observed rows. With a threshold per label, or a weight per
    class, rare ones borrow from the curve of all the others.

    A function of labels is never smoothed, and nor are classes that a threshold separates perfectly.
    Weights that are whole numbers count as that many rows. Other weights show importance, not extra rows.
    """

    name = "smooth"
    honours_constraints = True
    sweeps = smooths = True
    # How often each row was held out. `for_sample` sets it on a copy.
    _repeats = 1.0

    def find(self, problem: Problem) -> Found:
        if problem.summed:
            return _smooth_the_values(Sweep(problem), self._repeats)
        if not problem.is_of_counts or _is_separated(problem.cells):
            return ExhaustiveSearch().find(problem)
        smoothed = Smoothed(problem.cells, self._repeats)
        return _best_expected(problem, smoothed, smoothed.logits())

    def for_sample(self, sample: Sample, objective: Objective, *, per_label: bool) -> Search:
        if objective.metric.is_black_box and objective.metric.of_matrix is None:
            return ExhaustiveSearch()
        search = copy.copy(self)
        search._repeats = _count_repeats(sample)
        return search

    def for_labels(self, labels: MatrixCells, shared_threshold: Callable[[], float]) -> list[Search]:
        curves = LabelCurves(labels, self._repeats)
        return [_LabelSearch(curves, label, shared_threshold) for label in range(len(labels))]

    def for_classes(self, sample: Sample) -> tuple[Search, Array | None]:
        return ExhaustiveSearch(), class_probabilities(sample, self._repeats)

    def expected(self, cells: Cells) -> Tally | None:
        smoothed = None if _is_separated(cells) else Smoothed(cells, self._repeats)
        return smoothed.expected(smoothed.logits()) if smoothed and smoothed.is_reliable else None

    def expected_for_parts(self, parts: MatrixCells) -> list[Tally] | None:
        if _is_separated(parts.pooled()):
            return None
        curves = map(LabelCurves(parts, self._repeats).of_label, range(len(parts)))
        return [own.expected(logits) if own.is_reliable else own.tally for own, logits in curves]


class AutoSearch(SmoothSearch):
    """``search="auto"``: the smooth search where it helps, and else the exhaustive one."""

    name = "auto"

    def for_sample(self, sample: Sample, objective: Objective, *, per_label: bool) -> Search:
        if not _smoothing_helps(sample, per_label, _count_repeats(sample)):
            return ExhaustiveSearch()
        return SmoothSearch().for_sample(sample, objective, per_label=per_label)


@dataclass
class _LabelSearch(Search):
    """The smooth search of one label, whose curve borrows from the curve of all labels."""

    curves: LabelCurves
    label: int
    shared_threshold: Callable[[], float]

    name = SmoothSearch.name

    def find(self, problem: Problem) -> Found:
        cells, is_free = problem.cells, not problem.objective.constraints
        if is_free and not cells.truth.any():
            threshold = self.shared_threshold()
        elif is_free and _model_saw_no_positive(cells):
            threshold = float(just_above(cells.scores.max()))
        elif _is_separated(cells):
            threshold = ExhaustiveSearch().find(problem).threshold
        else:
            threshold = _best_expected(problem, *self.curves.of_label(self.label)).threshold
        return Found(threshold, self.name, exact=False)

    def find_without_scores(self, highest_score: Numbers) -> Found:
        return Found(self.shared_threshold(), self.name, exact=False)


def _is_separated(cells: Cells) -> bool:
    """Whether every positive scores above every negative, or all scores are equal."""
    scores, truth = cells.scores, cells.truth
    lowest_positive = scores.min(where=truth, initial=np.inf)
    return bool(lowest_positive > scores.max(where=~truth, initial=-np.inf) or scores.min() == scores.max())


def _best_expected(problem: Problem, smoothed: Smoothed, logits: Array) -> Found:
    """The allowed cut with the best expected utility, unless the labels clearly contradict the curve there."""
    objective = problem.objective
    observed, expected = Sweep(problem, smoothed.tally), Sweep(problem, smoothed.expected(logits))
    actual, predicted = observed.values(objective.metric), expected.values(objective.metric)
    allowed = observed.allowed()
    cut = exact = objective.best(objective.utility(actual), observed.errors, allowed)
    # A ratio such as recall / fpr is best, in expectation, at cuts where these rows give it no value.
    has_no_value = (objective.utility(actual) == -np.inf) | (actual.undefined & ~predicted.undefined)
    utility = np.where(has_no_value, -np.inf, objective.utility(predicted))
    if (utility if allowed is None else utility[allowed]).max() > -np.inf:
        cut = objective.best(utility, expected.errors, allowed)
    if not smoothed.is_reliable or smoothed.deviation(logits, slice(*sorted((cut, exact)))) > _MAX_DEVIATION:
        return observed.found(exact, ExhaustiveSearch.name, exact=True)
    return observed.found(cut, SmoothSearch.name, exact=False)


def _smooth_the_values(sweep: Sweep, repeats: float) -> Found:
    """A mean over rows or labels is not a function of expected counts, so its curve is smoothed instead."""
    from scipy.signal import savgol_filter  # slow to import

    cells, tally, utility, allowed = sweep.problem.cells, sweep.tally, sweep.utility(), sweep.allowed()
    exact = sweep.objective.best(utility, sweep.errors, allowed)
    units = units_of(cells, tally if repeats == 1 else None)
    n_rare = min(tally.positives.sum() / units.positive, tally.negatives.sum() / units.negative) / repeats
    if n_rare < 1 or not np.isfinite(utility).all() or _is_separated(cells):
        return sweep.found(exact, ExhaustiveSearch.name, exact=True)
    position, grid = _share_passed(tally), np.linspace(0, 1, _GRID)
    # A local parabola has no bias at a peak. Its width narrows at the usual rate for a smooth curve.
    window = 2 * round(_GRID * 0.5 * n_rare**-0.2) + 1
    smooth = savgol_filter(np.interp(grid, position, utility), min(max(window, 5), _GRID), 2)
    cut = sweep.objective.best(np.interp(position, grid, smooth), sweep.errors, allowed)
    # Keep the exact threshold if it is better by more than chance.
    steps = np.diff(utility[slice(min(cut, exact), max(cut, exact) + 1)])
    if abs(steps.sum()) > 2 * np.sqrt(steps @ steps):
        return sweep.found(exact, ExhaustiveSearch.name, exact=True)
    return sweep.found(cut, SmoothSearch.name, exact=False)


def _share_passed(tally: Tally) -> Array:
    """How far along each cut is, by the shares of both classes that lie below it."""
    positives, negatives = sum_below(tally.positives), sum_below(tally.negatives)
    return (positives / positives[-1] + negatives / negatives[-1]) / 2


def _count_repeats(sample: Sample) -> float:
    """How often each row was held out, on average."""
    if sample.row_ids is None:
        return 1.0
    everyone = np.zeros(len(sample), np.intp)
    sizes = (effective_counts(everyone, sample.weight, ids)[0] for ids in (np.arange(len(sample)), sample.row_ids))
    return float(np.divide(*sizes))


def _model_saw_no_positive(cells: Cells) -> bool:
    """Whether a label's only positive has its lowest score, as from a fold's model that never saw one.

    That row says nothing about the cut, and catching it would mean flagging every row.
    """
    return np.count_nonzero(cells.truth) == 1 and cells.scores[cells.truth][0] == cells.scores.min()


def _smoothing_helps(sample: Sample, per_label: bool, repeats: float) -> bool:
    truth, weight = sample.truth, sample.weight
    rows_per_row = 1.0 if weight is None else rows_worth(weight) / len(sample)
    n_decisions = len(sample)
    if sample.task.kind == "multilabel":
        positives = np.asarray(truth.sum(axis=0)) if weight is None else weight @ truth * rows_per_row / weight.mean()
        rarest = positives.min() if per_label else positives.sum()
        n_decisions = sample.scores.nnz if sparse.issparse(sample.scores) else sample.scores.size
    elif sample.segments is not None:
        rarest = np.bincount(2 * sample.segments + truth).min() * rows_per_row
    elif weight is None:
        rarest = np.bincount(truth, minlength=len(sample.task.classes)).min()
    else:
        rarest = min(rows_worth(weight[truth == index]) for index in range(len(sample.task.classes)))
    return bool(n_decisions * max(rows_per_row, 1) / repeats >= _FEWEST_DECISIONS and rarest / repeats < _PLENTY)
