"""Normalized gradient ascent.

Yan, Koyejo, Zhong and Ravikumar, "Online Classification with Complex Metrics", arXiv:1610.07116, 2016.
On true probabilities, the usual metrics have a single peak as a function of the threshold. So:

1. Start at the threshold 1/2.
2. Count the confusion matrix at the threshold, and compute the slope of the metric from it.
3. Move one step uphill. Only the sign of the slope is used, which is what "normalized" means.
4. Repeat, and return the best threshold that was visited.

This runs with `assume_calibrated=True`. The paper's step has a fixed length. We halve it when the direction changes,
so that the search can stop. Our default, `_ascend_on_ranks`, takes the slope from observed counts, so it also works
on scores that are not calibrated.
"""

import functools
from collections.abc import Callable

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion
from .._counts.cuts import centre_threshold, just_above
from .._errors import argument, check_choice, check_count, check_share
from .._inputs.scores import in_unit_range
from .._types import Array, Numbers
from ._base import Search
from ._problem import Found, Problem

_MAX_RANKS = 4096
# Where to look for other hills: evenly, and ever closer to the ends, where saturated scores put their peaks.
_PROBE_STEP = 1 / 16
_TAIL = _PROBE_STEP / 4.0 ** np.arange(1, 5)
_PROBES = np.unique(np.r_[_TAIL, np.arange(0, 1, _PROBE_STEP), 1 - _TAIL, 1])
_RESTARTS = 2

# The utility of each threshold that was visited, the number of steps, and whether they converged.
_Ascent = tuple[dict[float, float], int, bool]


def normalized_gradient_ascent(problem: Problem, options: "GradientSearch") -> _Ascent:
    """Run the published algorithm."""
    visited = {}
    count = functools.cache(problem.cells.count)

    def uphill(threshold: float, step: float) -> int:
        # Step 2.
        counts = count(threshold)
        visited[threshold] = float(problem.utility_of(counts))
        return int(np.sign(calibrated_slope(problem.utility_of, counts, threshold)))

    # Steps 1 and 3. The caller takes the best of `visited`.
    n_iter, converged = _take_steps(uphill, 0.5, options.step or 0.05, options.tol, options.max_iter)
    return visited, n_iter, converged


def _take_steps(
    uphill: Callable[[float, float], int], position: float, step: float, tol: float, max_iter: int
) -> tuple[int, bool]:
    """Walk uphill on [0, 1]. Returns the number of steps, and whether they became shorter than `tol`."""
    heading = 0
    for n_iter in range(1, max_iter + 1):
        sign = uphill(position, step)
        has_passed_the_peak = sign in (0, -heading)
        would_leave = not 0 <= position + sign * step <= 1
        if has_passed_the_peak or would_leave:
            step /= 2
        if step < tol:
            return n_iter, True
        position = min(max(position + sign * step, 0.0), 1.0)
        heading = sign or heading
    return max_iter, False


def calibrated_slope(utility_of: Callable[[Confusion], Array], counts: Confusion, threshold: Numbers) -> Numbers:
    """Return a number with the sign of d utility / d threshold, if the scores are true probabilities.

    A row with the score t counts as t positives and 1 - t negatives. Raising the threshold past it moves those from tp
    to fn, and from fp to tn.
    """
    nudge = 1e-6 * counts.n
    # Starting just inside keeps clear of the corners where a metric divides by zero.
    inside = counts._map(lambda count: count + 2 * nudge)
    # The first axis is for raising the threshold, and for lowering it.
    positives = np.multiply.outer([1, -1], nudge * threshold)
    negatives = np.multiply.outer([1, -1], nudge * (1 - threshold))
    raised, lowered = utility_of(inside + Confusion(-positives, -negatives, positives, negatives))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(raised - lowered)


class GradientSearch(Search):
    """Climb the metric step by step; ``search="gradient"``.

    Only the sign of the slope is used, the step is halved whenever that flips, and the best point
    visited is returned. A metric on a sample has many small peaks, so the climb is repeated from the
    two best of about 25 probes. It still finds only a local optimum, and cannot honour constraints.

    Parameters
    ----------
    step : float, optional
        The first step. The default is 0.25 of the rarer class's rows or, with `assume_calibrated`,
        0.05 in probability.
    max_iter : int, default=100
        The most steps, over all climbs. Reaching it gives a ``ConvergenceWarning``.
    tol : float, default=0.001
        The search has converged once the step is shorter than this.
    assume_calibrated : bool, default=False
        By default the walk is in quantiles of the rarer class's scores, from their median, and the
        slope is the observed change across one step, so any scores will do. True gives the published
        form: climb once from 1/2, with the slope that true probabilities would have. On scores that
        are not calibrated that form can end far from the optimum.
    """

    __module__ = "plugin_threshold.search"

    name = "gradient"
    on_stream = "ocmo"

    def __init__(
        self, *, step: float | None = None, max_iter: int = 100, tol: float = 1e-3, assume_calibrated: bool = False
    ) -> None:
        self.step = step
        self.max_iter = max_iter
        self.tol = tol
        self.assume_calibrated = assume_calibrated

    def check(self) -> None:
        if self.step is not None:
            check_share("step", self.step)
        check_share("tol", self.tol)
        check_count("max_iter", self.max_iter, 1)
        check_choice("assume_calibrated", self.assume_calibrated, (False, True))

    def find(self, problem: Problem) -> Found:
        if self.assume_calibrated:
            _require_probabilities(problem)
        ascend = normalized_gradient_ascent if self.assume_calibrated else _ascend_on_ranks
        visited, n_iter, converged = ascend(problem, self)
        best = max(visited, key=lambda threshold: (visited[threshold], threshold))
        if visited[best] == -np.inf:
            raise ValueError(
                f"The metric {problem.objective.metric.name} is undefined at every threshold that "
                f"gradient search tried. Check it for a division by zero, or use {argument('search', 'exhaustive')}."
            )
        return Found(centre_threshold(problem.cells.scores, best), self.name, False, converged, n_iter)


def _ascend_on_ranks(problem: Problem, options: GradientSearch) -> _Ascent:
    """Walk over the ranks of the rarer class, and start again from the best of some probes. This is our variant."""
    thresholds = _thresholds_by_rank(problem.cells)
    visited = {}

    def utility(position: float) -> float:
        position = min(max(position, 0), 1)
        threshold = float(thresholds[round(position * (len(thresholds) - 1))])
        if threshold not in visited:
            visited[threshold] = problem.utility_at(threshold)
        return visited[threshold]

    def uphill(position: float, step: float) -> int:
        utility(position)  # so that it counts as visited
        below = utility(position - step)
        above = utility(position + step)
        if above == below:
            return 0
        return 1 if above > below else -1

    n_iter, converged = _take_steps(uphill, 0.5, options.step or 0.25, options.tol, options.max_iter)
    at_probes = np.array([utility(position) for position in _PROBES])
    for start in _PROBES[_peaks(at_probes)[:_RESTARTS]]:
        steps_left = options.max_iter - n_iter
        if converged and steps_left > 0:
            n_more, converged = _take_steps(uphill, start, _PROBE_STEP / 2, options.tol, steps_left)
            n_iter += n_more
    return visited, n_iter, converged


def _require_probabilities(problem: Problem) -> None:
    if not problem.is_of_counts:
        raise ValueError(
            "assume_calibrated=True needs a metric of one confusion matrix: two classes, a micro average, "
            "or a macro average with a threshold per label. Leave it out."
        )
    scores = problem.cells.scores
    if not in_unit_range(scores):
        raise ValueError(
            f"assume_calibrated=True needs probabilities, but the scores run from {scores.min():g} to "
            f"{scores.max():g}. Leave it out."
        )


def _peaks(utility: Array) -> Array:
    """Return the indices of the local maxima, the highest first. A plateau counts once."""
    padded = np.r_[-np.inf, utility, -np.inf]
    peaks = np.flatnonzero((utility > padded[:-2]) & (utility >= padded[2:]))
    return peaks[np.argsort(-utility[peaks], kind="stable")]


def _thresholds_by_rank(cells: Cells) -> Array:
    """List thresholds that pass the rarer class a row at a time, between flagging everybody and nobody."""
    rare, rare_is_positive = cells.rarer_scores()
    if len(rare) > _MAX_RANKS:
        rare = np.r_[rare.min(), rare[:: len(rare) // _MAX_RANKS + 1], rare.max()]
    ends = [cells.scores.min(), just_above(cells.scores.max())]
    return np.unique(np.r_[ends, rare if rare_is_positive else just_above(rare)])
