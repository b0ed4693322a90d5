"""Thresholds for new data: the exact search, on the counts that new rows are expected to give."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._calibration.bins import bin_tally
from .._calibration.smoothed import Smoothed, class_probabilities, evidence_of, evidence_of_rows, smooth_labels
from .._counts.cells import Cells, Tally
from .._counts.confusion import Confusion
from .._counts.cuts import sum_below
from .._counts.effective import effective_counts, rows_worth, units_of
from .._counts.matrix import MatrixCells, blocks_of_runs
from .._counts.tallies import Tallies
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._objective import Objective
from ._base import Search
from ._exhaustive import ExhaustiveSearch
from ._problem import Found, Problem, Sweep
from ._sweeps import Sweeps, allowed_cuts, sweep_each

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

    __module__ = "plugin_threshold.search"

    name = "smooth"
    honours_constraints = True
    sweeps = smooths = True
    # How often each row was held out. `for_sample` sets it on a copy.
    _repeats = 1.0

    def find(self, problem: Problem) -> Found:
        if problem.summed:
            return _smooth_the_values(Sweep(problem), self._repeats)
        if problem.is_of_counts:
            evidence = evidence_of(
                MatrixCells.of(problem.cells), self._repeats, binned=not problem.objective.constraints
            )
            if not _are_separated(evidence.tallies)[0]:
                observed, cuts = _best_expected(Smoothed(evidence), problem.objective, problem.others)
                if cuts[0] >= 0:
                    return Found(
                        float(observed.thresholds(cuts)[0]), SmoothSearch.name, False, counts=observed.counts[cuts[0]]
                    )
        return ExhaustiveSearch().find(problem)

    def find_for_labels(self, labels: MatrixCells, objective: Objective, shared: Callable[[], float]) -> Array:
        smoothed = smooth_labels(labels, self._repeats, binned=not objective.constraints)
        tallies, thresholds = smoothed.tallies, np.empty(len(labels))
        for first, stop in blocks_of_runs(tallies.starts):
            observed, cuts = _best_expected(smoothed.between(first, stop), objective, first_label=first)
            thresholds[first:stop] = observed.thresholds(cuts)
            if (cuts < 0).any() and np.array_equal(observed.tallies.highest, observed.tallies.scores):
                exact = sweep_each(observed.tallies, objective, first)
                thresholds[first:stop] = np.where(cuts < 0, exact, thresholds[first:stop])
        is_free = np.array([not objective.constraints.of_label(label) for label in range(len(labels))])
        n_positives, lowest = labels.count_positives(), tallies.positives.take(tallies.starts[:-1], mode="clip")
        # A label's only positive has its lowest score when a fold's model never saw one. That row says nothing about
        # the threshold, and catching it would mean flagging every row.
        is_lost = is_free & (n_positives == 1) & (lowest > 0)
        thresholds[is_lost] = tallies.thresholds(tallies.first_cuts + tallies.sizes)[is_lost]
        if (has_none := is_free & (n_positives == 0)).any():
            thresholds[has_none] = shared()
        return thresholds

    def find_for_resamples(self, tallies: Tallies, objective: Objective) -> Array:
        binned = (
            tallies if objective.constraints else Tallies.join([bin_tally(tallies[i]) for i in range(len(tallies))])
        )
        observed, cuts = _best_expected(Smoothed(evidence_of_rows(binned, 1.0)), objective)
        thresholds = observed.thresholds(cuts)
        for part in np.flatnonzero(cuts < 0).tolist():
            thresholds[part] = sweep_each(Tallies.join([tallies[part]]), objective)[0]
        return thresholds

    def for_sample(self, sample: Sample, objective: Objective, *, per_label: bool) -> Search:
        if objective.metric.is_black_box and objective.metric.of_matrix is None:
            return ExhaustiveSearch()
        search = copy.copy(self)
        search._repeats = _count_repeats(sample)
        return search

    def for_classes(self, sample: Sample) -> tuple[Search, Array | None]:
        return ExhaustiveSearch(), class_probabilities(sample, self._repeats)

    def expected(self, cells: Cells) -> Tally | None:
        evidence = evidence_of(MatrixCells.of(cells), self._repeats, binned=False)
        return Smoothed(evidence).expected()[0] if evidence.is_reliable[0] and not _is_separated(cells) else None

    def expected_for_parts(self, parts: MatrixCells) -> Tallies | None:
        if _is_separated(parts.pooled()):
            return None
        smoothed = smooth_labels(parts, self._repeats, binned=False)
        observed, expected = smoothed.tallies, smoothed.expected()
        is_reliable = observed.at_entries(smoothed.is_reliable)
        return replace(
            observed,
            positives=np.where(is_reliable, expected.positives, observed.positives),
            negatives=np.where(is_reliable, expected.negatives, observed.negatives),
        )


class AutoSearch(SmoothSearch):
    """``search="auto"``: the smooth search where it helps, and else the exhaustive one."""

    name = "auto"

    def for_sample(self, sample: Sample, objective: Objective, *, per_label: bool) -> Search:
        if not _smoothing_helps(sample, per_label, _count_repeats(sample)):
            return ExhaustiveSearch()
        return SmoothSearch().for_sample(sample, objective, per_label=per_label)


def _is_separated(cells: Cells) -> bool:
    """Whether every positive scores above every negative, or all scores are equal."""
    scores, truth = cells.scores, cells.truth
    lowest_positive = scores.min(where=truth, initial=np.inf)
    return bool(lowest_positive > scores.max(where=~truth, initial=-np.inf) or scores.min() == scores.max())


def _are_separated(tallies: Tallies) -> Array:
    """The same for each part."""
    (above, _), (_, below) = (
        tallies.sum_both_ways(1.0 * (side > 0)) for side in (tallies.negatives, tallies.positives)
    )
    return (np.minimum.reduceat(above + below, tallies.first_cuts) == 0) | (tallies.sizes == 1)


def _best_expected(
    smoothed: Smoothed, objective: Objective, others: Confusion | None = None, first_label: int = 0
) -> tuple[Sweeps, Array]:
    """The observed sweeps, and each part's allowed cut with the best expected utility.

    That is -1 where the exact search should decide, as when the labels clearly contradict the curve at that cut.
    """
    observed, expected = Sweeps(smoothed.tallies, objective, others), Sweeps(smoothed.expected(), objective, others)
    allowed = allowed_cuts(observed.tallies, observed.counts, objective.constraints, first_label)
    # A ratio such as recall / fpr is best, in expectation, at cuts where these rows give it no value.
    has_no_value = (observed.utility == -np.inf) | (observed.values.undefined & ~expected.values.undefined)
    exact = observed.best(observed.utility, allowed)
    cuts = expected.best(np.where(has_no_value, -np.inf, expected.utility), allowed)
    is_trusted = smoothed.is_reliable & (
        smoothed.deviations(*np.maximum([cuts, exact], observed.tallies.first_cuts)) <= _MAX_DEVIATION
    )
    return observed, np.where(is_trusted & ~_are_separated(smoothed.tallies), cuts, -1)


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
        n_positives = np.count_nonzero(truth)
        is_binary = sample.task.kind == "binary"
        rarest = (
            min(n_positives, len(truth) - n_positives)
            if is_binary
            else np.bincount(truth, None, len(sample.task.classes)).min()
        )
    else:
        rarest = min(rows_worth(weight[truth == index]) for index in range(len(sample.task.classes)))
    return bool(n_decisions * max(rows_per_row, 1) / repeats >= _FEWEST_DECISIONS and rarest / repeats < _PLENTY)
