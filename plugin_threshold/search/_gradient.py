"""Normalized gradient ascent (Yan, Koyejo, Zhong and Ravikumar, ICML 2018)."""

import functools
from collections.abc import Callable

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion
from .._counts.cuts import centre_threshold, just_above
from .._errors import check_choice, check_count, check_share
from .._types import Array, Numbers
from ._base import Search
from ._problems import CountProblem, Found, Problem

_MAX_LANDMARKS = 4096
# Where to look for other hills: evenly, and ever closer to the ends, where saturated scores put their peaks.
_SURVEY_STEP = 1 / 16
_TAIL = _SURVEY_STEP / 4.0 ** np.arange(1, 5)
_SURVEY = np.unique(np.r_[_TAIL, np.arange(0, 1, _SURVEY_STEP), 1 - _TAIL, 1])
_RESTARTS = 2


class GradientSearch(Search):
    """Climb the metric in steps of fixed length; ``search="gradient"``.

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

    name = "gradient"

    def __init__(
        self,
        *,
        step: float | None = None,
        max_iter: int = 100,
        tol: float = 1e-3,
        assume_calibrated: bool = False,
    ) -> None:
        self.step = step
        self.max_iter = max_iter
        self.tol = tol
        self.assume_calibrated = assume_calibrated

    def _check(self, *, constrained: bool) -> None:
        if self.step is not None:
            check_share("step", self.step)
        check_share("tol", self.tol)
        check_count("max_iter", self.max_iter, 1)
        check_choice("assume_calibrated", self.assume_calibrated, (False, True))
        if constrained:
            raise ValueError("Gradient search cannot honour constraints. Use search='exhaustive' or 'auto'.")

    def _find(self, problem: Problem) -> Found:
        visited: dict[float, float] = {}
        climb = self._climb_published if self.assume_calibrated else self._climb_observed
        n_iter, converged = climb(problem, visited)
        best = max(visited, key=lambda threshold: (visited[threshold], threshold))
        if visited[best] == -np.inf:
            raise ValueError(
                f"The metric {problem.objective.measure.metric.name} is undefined at every threshold that "
                "gradient search tried. Check it for a division by zero, or use search='exhaustive'."
            )
        return Found(centre_threshold(problem.cells.scores, best), self.name, False, converged, n_iter)

    def _climb_observed(self, problem: Problem, visited: dict[float, float]) -> tuple[int, bool]:
        landmarks = _landmarks(problem.cells)

        def merit(position: float) -> float:
            threshold = float(landmarks[round(min(max(position, 0), 1) * (len(landmarks) - 1))])
            if threshold not in visited:
                visited[threshold] = problem.merit(threshold)
            return visited[threshold]

        def direction(position: float, step: float) -> int:
            merit(position)
            below, above = merit(position - step), merit(position + step)
            return (above > below) - (above < below)

        n_iter, converged = self._walk(direction, 0.5, self.step or 0.25, self.max_iter)
        for start in _peaks(np.array([merit(position) for position in _SURVEY]))[:_RESTARTS]:
            if converged and n_iter < self.max_iter:
                more, converged = self._walk(direction, _SURVEY[start], _SURVEY_STEP / 2, self.max_iter - n_iter)
                n_iter += more
        return n_iter, converged

    def _climb_published(self, problem: Problem, visited: dict[float, float]) -> tuple[int, bool]:
        if not isinstance(problem, CountProblem):
            raise ValueError(
                "assume_calibrated=True needs a metric of one confusion matrix: two classes, a micro average, "
                "or a macro average with a threshold per label. Leave it out."
            )
        scores = problem.cells.scores
        if scores.min() < 0 or scores.max() > 1:
            raise ValueError(
                f"assume_calibrated=True needs probabilities, but the scores run from {scores.min():g} to "
                f"{scores.max():g}. Leave it out."
            )
        count = functools.cache(problem.cells.count)

        def direction(threshold: float, step: float) -> int:
            visited[threshold] = float(problem.merit_of(count(threshold)))
            return int(np.sign(calibrated_slope(problem.merit_of, count(threshold), threshold)))

        return self._walk(direction, 0.5, self.step or 0.05, self.max_iter)

    def _walk(
        self, direction: Callable[[float, float], int], position: float, step: float, max_iter: int
    ) -> tuple[int, bool]:
        """Walk on [0, 1]. Returns the steps taken, and whether they converged."""
        heading = 0
        for n_iter in range(1, max_iter + 1):
            sign = direction(position, step)
            if sign in (0, -heading) or not 0 <= position + sign * step <= 1:
                step /= 2
            if step < self.tol:
                return n_iter, True
            position, heading = min(max(position + sign * step, 0.0), 1.0), sign or heading
        return max_iter, False


def calibrated_slope(merit_of: Callable[[Confusion], Array], counts: Confusion, threshold: Numbers) -> Numbers:
    """A number with the sign of d merit / d threshold, if the scores are true probabilities.

    Raising the threshold past a row turns `threshold` of a true positive into a false negative,
    and the rest of it from a false positive into a true negative.
    """
    nudge = 1e-6 * counts.n
    # Starting just inside keeps clear of the corners where a metric divides by zero.
    tp, fp, fn, tn = (count + 2 * nudge for count in counts)
    hit, miss = (
        np.multiply.outer([1, -1], nudge * threshold),
        np.multiply.outer([1, -1], nudge * (1 - threshold)),
    )
    raised, lowered = merit_of(Confusion(tp - hit, fp - miss, fn + hit, tn + miss))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(raised - lowered)


def _peaks(merit: Array) -> Array:
    """The indices of the local maxima, the highest first. A plateau counts once."""
    padded = np.r_[-np.inf, merit, -np.inf]
    peaks = np.flatnonzero((merit > padded[:-2]) & (merit >= padded[2:]))
    return peaks[np.argsort(-merit[peaks], kind="stable")]


def _landmarks(cells: Cells) -> Array:
    """Thresholds that pass the rarer class a row at a time, between flagging everybody and nobody."""
    rare_is_positive = 2 * np.count_nonzero(cells.truth) <= len(cells.truth)
    rare = cells.scores[cells.truth == rare_is_positive]
    if len(rare) > _MAX_LANDMARKS:
        rare = np.r_[rare.min(), rare[:: len(rare) // _MAX_LANDMARKS + 1], rare.max()]
    ends = [cells.scores.min(), just_above(cells.scores.max())]
    return np.unique(np.r_[ends, rare if rare_is_positive else just_above(rare)])
