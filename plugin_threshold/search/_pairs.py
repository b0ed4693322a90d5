"""Choosing the two thresholds around an undecided zone.

The upper threshold fixes tp and fp, and the lower one fn and tn. So:

1. A constraint on one side rules out cuts of that side alone. With `confidence`, this is the usual guarantee.
2. Branch and bound searches the pairs that are left, in boxes. It has the same bounds as the search for one threshold.

Among pairs of equal value we take the one with the fewest undecided rows, and then the fewest errors.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, ConfusionWithUndecided
from .._counts.cuts import threshold_of_cut
from .._counts.tally import Tally
from .._errors import InfeasibleError
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._constraints import BoundedMetric
from ..metrics._expression import Values, counts_in
from ..metrics._objective import Constraints, Objective
from ..metrics._ties import TIE, best_candidate, within
from ._base import Search
from ._problem import Found
from ._pruned.bounds import bounds_at_corners
from ._pruned.intervals import Bounds
from ._smooth import expected_tally

_MOST_BOXES = 50_000
# For each of 16 corners, which end of a box its tp, fp, fn and tn are at.
_TP_END, _FP_END, _FN_END, _TN_END = np.indices((2, 2, 2, 2)).reshape(4, 16)
# Boxes have the shape (side, end, box). These name the sides and the ends.
_LOWER = 0
_UPPER = 1
_FIRST = 0
_LAST = 1


class Sides(NamedTuple):
    """Whether a metric depends on the lower threshold, and whether on the upper one."""

    lower: bool
    upper: bool


def search_pairs(sample: Sample, objective: Objective, search: Search) -> Found:
    """Find the lower and the upper threshold."""
    cells = Cells.of(sample)
    tally = Tally.of(cells)
    observed = tally.counts()
    smoothed = expected_tally(cells, search)
    expected = observed if smoothed is None else smoothed.counts()

    # Step 1.
    lows, highs = _allowed_on_each_side(observed, objective.constraints)

    # Step 2.
    two_sided = [metric for metric in objective.constraints.metrics if all(sides_of(metric))]
    best = _PairSearch(observed, expected, objective, two_sided, lows, highs).run()
    if best.pair is None:
        raise _failure(best)

    thresholds = np.array([threshold_of_cut(tally.scores, cut) for cut in best.pair])
    if smoothed is None:
        return Found(thresholds, "exhaustive", best.is_exact)
    return Found(thresholds, search.name, exact=False)


def sides_of(metric: AveragedMetric) -> Sides:
    """Find which thresholds a metric depends on."""
    term = metric.base._term()
    if term is None or metric.averages_two_classes or metric.judges_other_class:
        return Sides(lower=True, upper=True)
    names = counts_in(term)
    return Sides(lower=bool(names & {"fn", "tn", "pn", "up", "un"}), upper=bool(names & {"tp", "fp", "pp", "up", "un"}))


def _allowed_on_each_side(observed: Confusion, constraints: Constraints) -> tuple[Array, Array]:
    """Find the lower cuts and the upper cuts that meet the constraints on their own side."""
    one_sided = constraints.among(metric for metric in constraints.metrics if not all(sides_of(metric)))
    test = one_sided.test_counts(observed)
    allowed = np.ones((2, len(observed.tp)), dtype=bool)
    for metric, holds in zip(one_sided.metrics, test.each, strict=True):
        side = _UPPER if sides_of(metric).upper else _LOWER
        allowed[side] &= holds
    if not allowed.any(axis=1).all():
        raise InfeasibleError(test.why_not())
    return np.flatnonzero(allowed[_LOWER]), np.flatnonzero(allowed[_UPPER])


def _failure(failed: "_PairSearch") -> ValueError:
    """Make the error for a search that found no pair. It says what each constraint can reach."""
    objective = failed.objective
    if not objective.constraints:
        return ValueError(f"The metric {objective.metric.name} is undefined at every pair of thresholds.")
    wanted = " and ".join(repr(constraint.text) for constraint in objective.constraints)
    sentences = [f"No pair of thresholds meets {wanted}."]
    if failed.lows[0] > failed.highs[-1]:
        sentences.append("Each side's target can be met alone, but then the lower threshold lies above the upper one.")
    for metric in failed.constraints:
        others = [other for other in failed.constraints if other is not metric]
        for_metric = replace(objective, metric=metric)
        best = _PairSearch(failed.observed, failed.observed, for_metric, others, failed.lows, failed.highs).run()
        if best.pair is not None:
            word = "highest" if metric.sign > 0 else "lowest"
            value = metric.sign * best.utility
            sentences.append(f"The {word} {metric.name} reachable while the other constraints hold is {value:.6g}.")
    sentences.append("Relax a target.")
    return InfeasibleError(" ".join(sentences))


class _PairSearch:
    """Finds the best `pair` of a cut among `lows` and one among `highs`, under `constraints` on both.

    The counts are those of a single threshold at each cut. A box is a range of indices into `lows`, and one into
    `highs`.
    """

    def __init__(
        self,
        observed: Confusion,
        expected: Confusion,
        objective: Objective,
        constraints: list[BoundedMetric],
        lows: Array,
        highs: Array,
    ) -> None:
        self.observed = observed
        self.expected = expected
        self.objective = objective
        self.constraints = constraints
        self.lows = lows
        self.highs = highs
        self.unflagged = observed.pn
        self.sides = sides_of(objective.metric)
        self.pair: tuple[int, int] | None = None
        self.utility = -np.inf
        self.is_exact = True

    def run(self) -> Self:
        """Search all pairs."""
        self._try_narrowest_zones()
        boxes = self._first_boxes()
        while boxes.size:
            self._try(*self._middles(boxes))
            has_more_pairs = (boxes[:, _FIRST] < boxes[:, _LAST]).any(axis=0)
            boxes = self._promising(boxes[..., has_more_pairs])
            boxes = self._split(boxes)
        return self

    def _try_narrowest_zones(self) -> None:
        """Pair each cut of the side that matters with the nearest of the other. That settles most ties."""
        if self.sides.upper or not self.sides.lower:
            nearest = np.maximum(self.lows.searchsorted(self.highs, "right") - 1, 0)
            self._try(self.lows[nearest], self.highs)
        else:
            nearest = np.minimum(self.highs.searchsorted(self.lows), len(self.highs) - 1)
            self._try(self.lows, self.highs[nearest])

    def _first_boxes(self) -> Array:
        """Make the box of all pairs, unless those that are left to try are none."""
        lows = self.lows
        highs = self.highs
        box = np.array([[[0], [len(lows) - 1]], [[0], [len(highs) - 1]]])
        metrics = (self.objective.metric, *self.constraints)
        if any(self._bounds(metric, self.observed, box).doubtful.any() for metric in metrics):
            # With nothing on one side a metric may divide by zero, and no box at that edge would have a bound.
            self._try(np.full(len(highs), lows[0]), highs)
            self._try(lows, np.full(len(lows), highs[-1]))
            if lows[0] == 0:
                box[_LOWER, _FIRST] += 1
            if highs[-1] == len(self.unflagged) - 1:
                box[_UPPER, _LAST] -= 1
        has_pairs = (box[:, _FIRST] <= box[:, _LAST]).all(axis=0)
        return box[..., has_pairs]

    def _middles(self, boxes: Array) -> tuple[Array, Array]:
        """Give the pair of cuts in the middle of each box."""
        middles = boxes.sum(axis=1) // 2
        return self.lows[middles[_LOWER]], self.highs[middles[_UPPER]]

    def _split(self, boxes: Array) -> Array:
        """Halve the boxes. The sides that the objective depends on are split first."""
        matters = np.array(self.sides)[:, None]
        for side in (_LOWER, _UPPER):
            is_wide = boxes[:, _FIRST] < boxes[:, _LAST]
            has_turn = matters[side] | ~(is_wide & matters).any(axis=0)
            is_split = is_wide[side] & has_turn
            second_halves = boxes[..., is_split]
            middles = second_halves[side].sum(axis=0) // 2
            second_halves[side, _FIRST] = middles + 1
            boxes[side, _LAST, is_split] = middles
            boxes = np.concatenate([boxes, second_halves], axis=2)
        return boxes

    def _promising(self, boxes: Array) -> Array:
        """Keep the boxes that may hold an allowed pair which beats the best so far."""
        is_in_order = self.lows[boxes[_LOWER, _FIRST]] <= self.highs[boxes[_UPPER, _LAST]]
        boxes = boxes[..., is_in_order]
        for metric in self.constraints:
            bound = self._optimistic_bound(metric, self.observed, boxes)
            boxes = boxes[..., metric.constraint.holds(Values(bound, np.False_))]

        if self.pair is not None:
            ceiling = self.objective.sign * self._optimistic_bound(self.objective.metric, self.expected, boxes)
            tolerance = self.objective.tolerance(self.utility)
            fewest_undecided = self._undecided(self.lows[boxes[_LOWER, _LAST]], self.highs[boxes[_UPPER, _FIRST]])
            may_beat = ceiling > self.utility + tolerance
            may_win_a_tie = (ceiling >= self.utility - tolerance) & (fewest_undecided < self._undecided(*self.pair))
            boxes = boxes[..., may_beat | may_win_a_tie]

        if boxes.shape[2] > _MOST_BOXES:
            self.is_exact = False
            by_utility = np.argsort(-self._utility(*self._middles(boxes)))
            boxes = boxes[..., by_utility[:_MOST_BOXES]]
        return boxes

    def _optimistic_bound(self, metric: AveragedMetric, counts: Confusion, boxes: Array) -> Array:
        """Give the best value that a metric may have in each box."""
        bounds = self._bounds(metric, counts, boxes)
        return np.broadcast_to(bounds.high if metric.sign > 0 else bounds.low, boxes.shape[2])

    def _bounds(self, metric: AveragedMetric, counts: Confusion, boxes: Array) -> Bounds:
        """Bound a metric in each box of pairs, from the counts at its corners."""
        if metric.base._term() is None:
            return Bounds(-np.inf, np.inf, void=np.False_, doubtful=np.False_)
        at_lows = counts[self.lows[boxes[_LOWER]]]  # (end, box)
        at_highs = counts[self.highs[boxes[_UPPER]]]
        tp = at_highs.tp[_TP_END]  # (corner, box)
        fp = at_highs.fp[_FP_END]
        fn = at_lows.fn[_FN_END]
        tn = at_lows.tn[_TN_END]
        corners = ConfusionWithUndecided(tp, fp, fn, tn, up=counts.tp[0] - tp - fn, un=counts.fp[0] - fp - tn)
        return bounds_at_corners(metric, corners)

    def _try(self, lows: Array, highs: Array) -> None:
        """Keep the best of some pairs and the best so far."""
        if self.pair is not None:
            lows = np.append(lows, self.pair[0])
            highs = np.append(highs, self.pair[1])
        utility = self._utility(lows, highs)
        top = utility.max()
        if top == -np.inf:
            return
        tied = np.flatnonzero(utility >= top - self.objective.tolerance(top))
        lows = lows[tied]
        highs = highs[tied]
        errors = self.expected.fp[highs] + self.expected.fn[lows]
        best = best_candidate(-self._undecided(lows, highs), errors, None, within(TIE * self.unflagged[-1]))
        self.pair = int(lows[best]), int(highs[best])
        self.utility = float(utility[tied[best]])

    def _utility(self, lows: Array, highs: Array) -> Array:
        """Rate some pairs, with minus infinity for one that is out of order or misses a constraint."""
        allowed = lows <= highs
        counts = _counts_of(self.expected, lows, highs)
        if self.constraints:
            if self.expected is self.observed:
                observed = counts
            else:
                observed = _counts_of(self.observed, lows, highs)
            for metric in self.constraints:
                allowed &= metric.constraint.holds(metric.of_counts(observed))
        return np.where(allowed, self.objective.utility_of(counts), -np.inf)

    def _undecided(self, lows: Array | int, highs: Array | int) -> Array:
        return np.maximum(self.unflagged[highs] - self.unflagged[lows], 0)


def _counts_of(counts: Confusion, lows: Array, highs: Array) -> ConfusionWithUndecided:
    """Count the outcomes of some pairs, given the counts of a single threshold at each cut."""
    fn = counts.fn[lows]
    tn = counts.tn[lows]
    return ConfusionWithUndecided(
        counts.tp[highs], counts.fp[highs], fn, tn, up=counts.fn[highs] - fn, un=counts.tn[highs] - tn
    )
