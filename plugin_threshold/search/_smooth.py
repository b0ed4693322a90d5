"""Thresholds for new data: the exact search, on the counts that new rows are expected to give."""

from dataclasses import replace

import numpy as np

from .._calibration.smoothed import Smoothed
from .._counts.cells import Tally
from .._counts.cuts import sum_below
from .._counts.effective import units_of
from .._types import Array
from ._base import Search
from ._exhaustive import ExhaustiveSearch
from ._problems import CountProblem, Found, Problem, SumProblem

# In standard deviations. Chance alone rarely passes this, even at the exact cut, which was picked for it.
_TOO_SURPRISING = 4.0
_GRID = 201


class SmoothSearch(Search):
    """The cut that should be best on new data; ``search="smooth"``.

    The exact optimum of a sample chases its noise. This search estimates P(y = 1 | score) with a
    smooth curve, replaces each label by that probability, and takes the best cut for those expected
    counts. Constraints still hold on the observed rows. With a threshold per label, or a weight per
    class, rare ones borrow from the curve of all the others.

    A function of labels is never smoothed, and classes that one cut separates get that cut.
    Weights that are whole numbers count as that many rows, and others as amounts.
    """

    name = "smooth"
    # How often each row was held out. The tuner sets it on its own copy.
    _repeats = 1.0

    def _find(self, problem: Problem) -> Found:
        cells = problem.cells
        if isinstance(problem, SumProblem):
            return _smooth_the_values(problem, self._repeats)
        if not isinstance(problem, CountProblem) or is_separated(cells.scores, cells.truth):
            return ExhaustiveSearch()._find(problem)
        smoothed = Smoothed(cells, self._repeats)
        return best_expected(problem, smoothed, smoothed.logits())


def is_separated(scores: Array, truth: Array) -> bool:
    """Whether no negative outscores a positive, and no two classes tie unless all scores do."""
    lowest_positive = scores.min(where=truth, initial=np.inf)
    return bool(lowest_positive > scores.max(where=~truth, initial=-np.inf) or scores.min() == scores.max())


def best_expected(problem: CountProblem, smoothed: Smoothed, logits: Array) -> Found:
    """The allowed cut with the best expected merit, unless the labels flatly contradict the curve there."""
    counts, expected = smoothed.tally.sweep(), smoothed.expected(logits).sweep()
    observed = problem.curve(smoothed.tally.scores, counts)
    # A ratio such as recall / fpr is best, in expectation, at cuts where these rows give it no value.
    measure, others = problem.objective.measure, problem.others
    is_lost = measure.of_counts(counts + others).undefined & ~measure.of_counts(expected + others).undefined
    merit = np.where((observed.merit == -np.inf) | is_lost, -np.inf, problem.merit_of(expected))
    cut = exact = observed.best(problem.objective)
    if (merit if observed.allowed is None else merit[observed.allowed]).max() > -np.inf:
        cut = replace(observed, merit=merit, errors=expected.fp + expected.fn).best(problem.objective)
    if not smoothed.is_sound or smoothed.surprise(logits, slice(*sorted((cut, exact)))) > _TOO_SURPRISING:
        return Found(observed.threshold(exact), ExhaustiveSearch.name, exact=True, counts=counts[exact])
    return Found(observed.threshold(cut), SmoothSearch.name, exact=False, counts=counts[cut])


def _smooth_the_values(problem: SumProblem, repeats: float) -> Found:
    """A mean over rows or labels is not a function of expected counts, so its curve is smoothed instead."""
    from scipy.signal import savgol_filter  # slow to import

    curve, objective = problem.curve(), problem.objective
    exact, tally = curve.best(objective), problem.cells.tally()
    units = units_of(problem.cells, tally if repeats == 1 else None)
    n_rare = min(tally.positives.sum() / units.positive, tally.negatives.sum() / units.negative) / repeats
    if n_rare < 1 or not np.isfinite(curve.merit).all() or is_separated(problem.cells.scores, problem.cells.truth):
        return Found(curve.threshold(exact), ExhaustiveSearch.name, exact=True)
    position, grid = _progress(tally), np.linspace(0, 1, _GRID)
    # A local parabola has no bias at a peak. Its width narrows at the usual rate for a smooth curve.
    window = 2 * round(_GRID * 0.5 * n_rare**-0.2) + 1
    smooth = savgol_filter(np.interp(grid, position, curve.merit), min(max(window, 5), _GRID), 2)
    merit = np.interp(position, grid, smooth)
    # The exact cut keeps a lead that is beyond what the steps between them could give by chance.
    cut = replace(curve, merit=merit).best(objective)
    steps = np.diff(curve.merit[slice(min(cut, exact), max(cut, exact) + 1)])
    if abs(steps.sum()) > 2 * np.sqrt(steps @ steps):
        return Found(curve.threshold(exact), ExhaustiveSearch.name, exact=True)
    return Found(curve.threshold(cut), SmoothSearch.name, exact=False)


def _progress(tally: Tally) -> Array:
    """How far along each cut is, by the shares of both classes that lie below it."""
    positives, negatives = sum_below(tally.positives), sum_below(tally.negatives)
    return (positives / positives[-1] + negatives / negatives[-1]) / 2


class AutoSearch(SmoothSearch):
    """What `search="auto"` stands for until the rows are known: see `_tuning.smoothing.settle_search`."""

    name = "auto"
