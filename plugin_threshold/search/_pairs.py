"""Choosing the two thresholds around an undecided zone.

The upper threshold fixes tp and fp, and the lower one fn and tn. So:

1. A constraint on one side rules out cuts of that side alone. With `confidence`, this is the usual guarantee.
2. Branch and bound searches the pairs that are left, in boxes. It has the same bounds as the search for one threshold.

Among pairs of equal value we take the one with the fewest undecided rows, and then the fewest errors.
"""

from dataclasses import replace

import numpy as np

from .._counts.confusion import Confusion, ConfusionWithUndecided
from .._errors import InfeasibleError
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._constraints import BoundedMetric
from ..metrics._expression import Values, counts_in
from ..metrics._objective import Objective
from ..metrics._ties import best_candidate
from ._pruned.bounds import bounds_at_corners
from ._pruned.intervals import Bounds

_MOST_BOXES = 50_000
# For each of 16 corners, which end of a box its tp, fp, fn and tn are at.
_CORNERS = np.indices((2, 2, 2, 2)).reshape(4, 16)


def search_pairs(observed: Confusion, expected: Confusion, objective: Objective) -> tuple[int, int, bool]:
    """The lower and the upper cut, and whether no pair is better. The counts are those of one threshold at each cut."""
    constraints = objective.constraints
    # Step 1.
    one_sided = constraints.among(metric for metric in constraints.metrics if not all(sides_of(metric)))
    test, allowed = one_sided.test(lambda metric: metric.of_counts(observed)), np.ones((2, len(observed.tp)), bool)
    for metric, holds in zip(one_sided.metrics, test.each, strict=True):
        allowed[int(sides_of(metric)[1])] &= holds
    if not allowed.any(axis=1).all():
        raise InfeasibleError(test.why_not())
    # Step 2.
    two_sided = [metric for metric in constraints.metrics if all(sides_of(metric))]
    search = _Search(observed, expected, objective, two_sided, *map(np.flatnonzero, allowed))
    if search.pair is None:
        raise _failure(search, observed, objective)
    return *search.pair, search.is_exact


def sides_of(metric: AveragedMetric) -> tuple[bool, bool]:
    """Whether a metric depends on the lower threshold, and whether on the upper one."""
    term = metric.base._term()
    if term is None or metric.averages_two_classes or metric.judges_other_class:
        return True, True
    names = counts_in(term)
    return bool(names & {"fn", "tn", "pn", "up", "un"}), bool(names & {"tp", "fp", "pp", "up", "un"})


def _failure(search: "_Search", observed: Confusion, objective: Objective) -> ValueError:
    if not objective.constraints:
        return ValueError(f"The metric {objective.metric.name} is undefined at every pair of thresholds.")
    reasons = []
    if search.lows[0] > search.highs[-1]:
        reasons.append("Each side's target can be met alone, but then the lower threshold lies above the upper one.")
    for metric in search.constraints:
        others = [other for other in search.constraints if other is not metric]
        alone = _Search(observed, observed, replace(objective, metric=metric), others, search.lows, search.highs)
        if alone.pair is not None:
            word, value = "highest" if metric.sign > 0 else "lowest", metric.sign * alone.utility
            reasons.append(f"The {word} {metric.name} reachable while the other constraints hold is {value:.6g}.")
    wanted = " and ".join(repr(constraint.text) for constraint in objective.constraints)
    return InfeasibleError(" ".join([f"No pair of thresholds meets {wanted}.", *reasons, "Relax a target."]))


class _Search:
    """Finds the best `pair` of a cut among `lows` and one among `highs`, under constraints on both."""

    def __init__(
        self,
        observed: Confusion,
        expected: Confusion,
        objective: Objective,
        constraints: list[BoundedMetric],
        lows: Array,
        highs: Array,
    ) -> None:
        self.observed, self.expected, self.objective, self.constraints = observed, expected, objective, constraints
        self.lows, self.highs, self.unflagged = lows, highs, observed.pn
        self.pair: tuple[int, int] | None = None
        self.utility, self.is_exact = -np.inf, True
        sides, last = sides_of(objective.metric), len(observed.tp) - 1
        # The narrowest zone for each cut settles most ties.
        if sides[1] or not sides[0]:
            self._try(lows[np.maximum(lows.searchsorted(highs, "right") - 1, 0)], highs)
        else:
            self._try(lows, highs[np.minimum(highs.searchsorted(lows), len(highs) - 1)])
        box = np.array([[[0], [len(lows) - 1]], [[0], [len(highs) - 1]]])
        if any(self._bounds(metric, observed, box).doubtful.any() for metric in (objective.metric, *constraints)):
            # With nothing on one side a metric may divide by zero, and no box at that edge would have a bound.
            box[0, 0], box[1, 1] = lows[0] == 0, len(highs) - 1 - (highs[-1] == last)
            self._try(np.full(len(highs), lows[0]), highs)
            self._try(lows, np.full(len(lows), highs[-1]))
        self._branch_and_bound(box[..., (box[:, 0] <= box[:, 1]).all(axis=0)], np.array(sides)[:, None])

    def _branch_and_bound(self, boxes: Array, matters: Array) -> None:
        """Boxes have the shape (side, end, box), and index `lows` and `highs`."""
        while boxes.size:
            middles = boxes.sum(axis=1) // 2
            self._try(self.lows[middles[0]], self.highs[middles[1]])
            boxes = self._promising(boxes[..., (boxes[:, 0] < boxes[:, 1]).any(axis=0)])
            for side in (0, 1):
                # The sides that the objective depends on are split first.
                is_wide = boxes[:, 0] < boxes[:, 1]
                split = is_wide[side] & (matters[side] | ~(is_wide & matters).any(axis=0))
                upper = boxes[..., split]
                upper[side, 0] = upper[side].sum(axis=0) // 2 + 1
                boxes[side, 1, split] = upper[side, 0] - 1
                boxes = np.concatenate([boxes, upper], axis=2)

    def _promising(self, boxes: Array) -> Array:
        boxes = boxes[..., self.lows[boxes[0, 0]] <= self.highs[boxes[1, 1]]]
        for metric in self.constraints:
            boxes = boxes[..., metric.constraint.holds(Values(self._hope(metric, self.observed, boxes), np.False_))]
        hope = self.objective.sign * self._hope(self.objective.metric, self.expected, boxes)
        if self.pair is not None:
            tie, least = (
                self.objective.tolerance(self.utility),
                self._undecided(self.lows[boxes[0, 1]], self.highs[boxes[1, 0]]),
            )
            may_win = (hope > self.utility + tie) | (
                (hope >= self.utility - tie) & (least < self._undecided(*self.pair))
            )
            boxes, hope = boxes[..., may_win], hope[may_win]
        if len(hope) > _MOST_BOXES:
            self.is_exact, middles = False, boxes.sum(axis=1) // 2
            boxes = boxes[..., np.argsort(-self._utility(self.lows[middles[0]], self.highs[middles[1]]))[:_MOST_BOXES]]
        return boxes

    def _hope(self, metric: AveragedMetric, counts: Confusion, boxes: Array) -> Array:
        """The best value that a metric may have in each box."""
        bounds = self._bounds(metric, counts, boxes)
        return np.broadcast_to(bounds.high if metric.sign > 0 else bounds.low, boxes.shape[2])

    def _bounds(self, metric: AveragedMetric, counts: Confusion, boxes: Array) -> Bounds:
        if metric.base._term() is None:
            return Bounds(-np.inf, np.inf, np.False_, np.False_)
        below, above = counts[self.lows[boxes[0]]], counts[self.highs[boxes[1]]]
        tp, fp, fn, tn = (ends[at] for ends, at in zip((above.tp, above.fp, below.fn, below.tn), _CORNERS, strict=True))
        corners = ConfusionWithUndecided(tp, fp, fn, tn, counts.tp[0] - tp - fn, counts.fp[0] - fp - tn)
        return bounds_at_corners(metric, corners)

    def _try(self, lows: Array, highs: Array) -> None:
        """Keep the best of some pairs and the best so far."""
        if self.pair is not None:
            lows, highs = np.append(lows, self.pair[0]), np.append(highs, self.pair[1])
        utility = self._utility(lows, highs)
        if (top := utility.max()) > -np.inf:
            tied = np.flatnonzero(utility >= top - self.objective.tolerance(top))
            lows, highs = lows[tied], highs[tied]
            errors, slack = self.expected.fp[highs] + self.expected.fn[lows], 1e-12 * self.unflagged[-1]
            best = best_candidate(-self._undecided(lows, highs), errors, None, lambda _: slack)
            self.pair, self.utility = (int(lows[best]), int(highs[best])), float(utility[tied[best]])

    def _utility(self, lows: Array, highs: Array) -> Array:
        """Minus infinity for a pair that is out of order, or misses a constraint."""
        allowed, counts = lows <= highs, _counts_of(self.expected, lows, highs)
        if self.constraints:
            observed = counts if self.expected is self.observed else _counts_of(self.observed, lows, highs)
            for metric in self.constraints:
                allowed &= metric.constraint.holds(metric.of_counts(observed))
        return np.where(allowed, self.objective.utility(self.objective.metric.of_counts(counts)), -np.inf)

    def _undecided(self, lows: Array | int, highs: Array | int) -> Array:
        return np.maximum(self.unflagged[highs] - self.unflagged[lows], 0)


def _counts_of(counts: Confusion, lows: Array, highs: Array) -> ConfusionWithUndecided:
    fn, tn = counts.fn[lows], counts.tn[lows]
    return ConfusionWithUndecided(
        counts.tp[highs], counts.fp[highs], fn, tn, counts.fn[highs] - fn, counts.tn[highs] - tn
    )
