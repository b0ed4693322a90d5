"""Thresholds for new data: the exact search, on the counts that new rows are expected to give."""

import copy
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from .._calibration.smoothed import Smoothed, smooth
from .._counts.cells import Cells
from .._counts.cuts import sum_below
from .._counts.effective import effective_counts, rows_worth, units_of
from .._counts.matrix import matrix_cells
from .._counts.tally import Tally
from .._inputs.sample import Sample
from .._inputs.scores import in_unit_range
from .._types import Array
from ..metrics._objective import Objective
from ..metrics._ties import NO_CUT
from ._base import Search
from ._exhaustive import ExhaustiveSearch
from ._plug_in import plug_in
from ._problem import Found, Problem
from ._sweep import Sweep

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

    A black box is never smoothed, and nor are classes that a threshold separates perfectly.
    Weights that are whole multiples of one unit count as that many rows. Others show importance, not extra rows.
    """

    __module__ = "plugin_threshold.search"

    name = "smooth"
    sweeps = True
    smooths = True
    # How often each row was held out. `for_sample` sets it on a copy.
    _repeats = 1.0

    def find(self, problem: Problem) -> Found:
        if problem.summed:
            return _smooth_the_values(problem, self._repeats)
        if not problem.is_of_counts:
            return ExhaustiveSearch().find(problem)
        # Constraints hold on the observed rows, so they need every cut and no bins.
        smoothed = self.smooth(problem.cells, binned=not problem.objective.constraints)
        observed = Sweep(smoothed.tally, problem.objective, problem)
        (cut,) = plug_in(observed, smoothed)
        if cut == NO_CUT:
            return ExhaustiveSearch().find(problem)
        return observed.found(cut, SmoothSearch.name, exact=False)

    def for_sample(self, sample: Sample, objective: Objective, *, per_label: bool) -> Search:
        if objective.metric.needs_calls:
            return ExhaustiveSearch()
        search = copy.copy(self)
        search._repeats = _count_repeats(sample)
        return search

    def smooth(self, cells: Cells, *, binned: bool) -> Smoothed:
        return smooth(cells, self._repeats, binned=binned)


class AutoSearch(SmoothSearch):
    """``search="auto"``: the smooth search where it helps, and else the exhaustive one."""

    name = "auto"

    def for_sample(self, sample: Sample, objective: Objective, *, per_label: bool) -> Search:
        if not _smoothing_helps(sample, per_label, _count_repeats(sample)):
            return ExhaustiveSearch()
        return SmoothSearch().for_sample(sample, objective, per_label=per_label)


def expected_tally(cells: Cells, search: Search) -> Tally | None:
    """Give the counts that a search uses in place of the observed ones, if any, with an entry for each score."""
    if not search.smooths or _is_separated(cells):
        return None
    smoothed = search.smooth(cells, binned=False)
    if smoothed is None or not smoothed.is_reliable.any():
        return None
    observed = smoothed.tally
    expected = smoothed.expected()
    is_reliable = observed.at_entries(smoothed.is_reliable)
    return replace(
        observed,
        positives=np.where(is_reliable, expected.positives, observed.positives),
        negatives=np.where(is_reliable, expected.negatives, observed.negatives),
    )


def class_probabilities(sample: Sample, search: Search) -> Array | None:
    """Give each row's probability of each class, if a search uses those in place of the labels (n_rows, n_classes)."""
    if not search.smooths:
        return None
    scores = sample.scores
    if not in_unit_range(scores):
        scores = softmax(scores.astype(np.float64), axis=1)

    # Each class gets a curve against the rest.
    is_of_class = sample.truth[:, None] == np.arange(scores.shape[1])
    classes = matrix_cells(Sample(sample.task, is_of_class, scores, sample.weight), by_label=True)
    smoothed = search.smooth(classes, binned=True)
    if smoothed is None or not smoothed.is_reliable.all():
        return None

    probabilities = np.zeros(scores.shape, order="F")
    for index in np.unique(sample.truth).tolist():
        logits = smoothed.logits_at(index, classes.part(index).scores)
        probabilities[:, index] = np.maximum(expit(logits), 1e-300)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _is_separated(cells: Cells) -> bool:
    """Say whether every positive scores above every negative, whatever its part, or all scores are equal."""
    lowest_positive = cells.scores.min(where=cells.truth, initial=np.inf)
    highest_negative = cells.scores.max(where=~cells.truth, initial=-np.inf)
    return bool(lowest_positive > highest_negative or cells.scores.min() == cells.scores.max())


def _smooth_the_values(problem: Problem, repeats: float) -> Found:
    """Smooth the curve of a mean over rows or labels, which is not a function of expected counts."""
    from scipy.signal import savgol_filter  # slow to import

    sweep = Sweep.of(problem)
    tally = sweep.tally
    utility = sweep.utility()
    allowed = sweep.require_allowed()
    exact_cut = problem.objective.best(utility, sweep.errors, allowed)
    exact = sweep.found(exact_cut, ExhaustiveSearch.name, exact=True)

    units = units_of(problem.cells, tally if repeats == 1 else None)
    n_rare = min(tally.positives.sum() / units.positive, tally.negatives.sum() / units.negative) / repeats
    if n_rare < 1 or not np.isfinite(utility).all() or _is_separated(problem.cells):
        return exact

    # A local parabola has no bias at a peak. Its width narrows at the usual rate for a smooth curve.
    position = _share_passed(tally)
    grid = np.linspace(0, 1, _GRID)
    window = 2 * round(_GRID * 0.5 * n_rare**-0.2) + 1
    on_grid = savgol_filter(np.interp(grid, position, utility), min(max(window, 5), _GRID), 2)
    cut = problem.objective.best(np.interp(position, grid, on_grid), sweep.errors, allowed)

    # Keep the exact threshold if it is better by more than chance.
    steps = np.diff(utility[min(cut, exact_cut) : max(cut, exact_cut) + 1])
    if abs(steps.sum()) > 2 * np.sqrt(steps @ steps):
        return exact
    return sweep.found(cut, SmoothSearch.name, exact=False)


def _share_passed(tally: Tally) -> Array:
    """Say how far along each cut is, by the shares of both classes that lie below it."""
    positives = sum_below(tally.positives)
    negatives = sum_below(tally.negatives)
    return (positives / positives[-1] + negatives / negatives[-1]) / 2


def _count_repeats(sample: Sample) -> float:
    """Count how often each row was held out, on average."""
    if sample.row_ids is None:
        return 1.0
    one_class = np.zeros(len(sample), np.intp)
    n_held_out = effective_counts(one_class, sample.weight, np.arange(len(sample)))[0]
    n_distinct = effective_counts(one_class, sample.weight, sample.row_ids)[0]
    return float(n_held_out / n_distinct)


def _smoothing_helps(sample: Sample, per_label: bool, repeats: float) -> bool:
    """Say whether there are decisions to learn from, and the rarest class that is tuned for has few rows."""
    rows_per_row = 1.0 if sample.weight is None else rows_worth(sample.weight) / len(sample)
    n_decisions = len(sample)
    if sample.task.kind == "multilabel":
        if sparse.issparse(sample.scores):
            n_decisions = sample.scores.nnz
        else:
            n_decisions = sample.scores.size
    has_enough = n_decisions * max(rows_per_row, 1) / repeats >= _FEWEST_DECISIONS
    return bool(has_enough and _count_rarest(sample, per_label, rows_per_row) / repeats < _PLENTY)


def _count_rarest(sample: Sample, per_label: bool, rows_per_row: float) -> float:
    """Count the independent rows of the rarest class, in any label or segment that gets its own threshold."""
    truth = sample.truth
    weight = sample.weight
    n_classes = len(sample.task.classes)
    if sample.task.kind == "multilabel":
        if weight is None:
            positives = np.asarray(truth.sum(axis=0))  # (n_labels,)
        else:
            positives = weight @ truth * rows_per_row / weight.mean()
        return positives.min() if per_label else positives.sum()
    if sample.segments is not None:
        return np.bincount(2 * sample.segments + truth).min() * rows_per_row
    if weight is not None:
        return min(rows_worth(weight[truth == index]) for index in range(n_classes))
    if sample.task.kind == "binary":
        n_positives = int(np.count_nonzero(truth))
        return min(n_positives, len(truth) - n_positives)
    return np.bincount(truth, minlength=n_classes).min()
