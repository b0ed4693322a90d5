"""The steps of coordinate ascent for class weights: an offset for each class, on the scale of logits.

One class's offset is a threshold on its lead over each row's best other class. Each row's two best classes are kept,
so a step costs one pass over the rows, however many classes there are.
"""

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, remainder
from .._counts.cuts import run_starts
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._objective import Objective
from ._base import Search
from ._problem import Problem

# Keeps every weight, and every ratio of two, an ordinary float.
_MAX_LOG_WEIGHT = 300.0
# A step looks at the rows with the largest leads: this many times as many as the class has, is given, or would have
# if all were equal. Later steps look further if the class grows.
_REACH = 2
_FEWEST_IN_REACH = 300
# A long search ends with a round that adds less than this share of what was gained so far. Expected counts reward
# every small move a little, so their share is larger, and holds from the start.
_LEAST_ROUND, _LEAST_EXPECTED_ROUND, _STEPS_OF_A_LONG_SEARCH = 0.005, 0.02, 200
_BLOCK_CELLS = 1 << 18


def weigh(scores: Array, class_weights: Array | None = None, class_offsets: Array | None = None) -> Array:
    """The adjusted scores, whose largest is predicted."""
    if class_weights is None:
        return scores + class_offsets
    # Similarities may go a little below 0, and stay within 1.
    if scores.size and scores.min() < 0 and np.abs(scores).max() > 1:
        raise ValueError("This rule weighs probabilities, but some scores are negative. Pass predict_proba's output.")
    return scores * class_weights


class ClassOffsets:
    """`probabilities` may stand in for the labels, and say how far each row belongs to each class.

    A class that no row has takes no part, since the search would only suppress it, and gets the others' median offset.
    """

    def __init__(self, sample: Sample, objective: Objective, probabilities: Array | None) -> None:
        self.sample, self.objective, self.probabilities = sample, objective, probabilities
        self.are_probabilities = bool(sample.scores.min() >= 0 and sample.scores.max() <= 1)
        self.weight = sample.weights()
        self.offsets, self.search_name = np.zeros(sample.scores.shape[1]), ""
        self.sizes = np.bincount(sample.truth, minlength=len(self))
        self.support = (
            np.bincount(sample.truth, self.weight, len(self)) if probabilities is None else self.weight @ probabilities
        )
        with np.errstate(divide="ignore"):
            self.logits = (np.log if self.are_probabilities else np.array)(sample.scores, dtype=np.float64)
        self.logits[:, self.sizes == 0] = -np.inf
        # Each row's best class and its second, and their adjusted logits.
        self.best, self.best_logits = np.zeros((2, len(sample)), np.intp), np.zeros((2, len(sample)))
        self._rank(np.arange(len(sample)))
        self.counts = self._count(self.best[0])
        self.utility = self._utility(self.best[0], self.counts)
        # The utility at the start of each round.
        self.round_starts: list[float] = []

    def __len__(self) -> int:
        return len(self.offsets)

    def fields(self, offsets: Array) -> dict[str, Array]:
        """The fields of the rule with these offsets, scaled so that the largest weight is 1."""
        if not self.sizes.all():
            offsets = np.where(self.sizes > 0, offsets, np.median(offsets[self.sizes > 0]))
        offsets = offsets - offsets.max()
        if self.are_probabilities:
            return {"class_weights": np.exp(np.maximum(offsets, -2 * _MAX_LOG_WEIGHT))}
        return {"class_offsets": offsets}

    def observed_utility(self, offsets: Array) -> float:
        """The utility of the rule with these offsets, on the rows' own labels."""
        weighed = weigh(self.sample.scores, **self.fields(offsets))
        weighed[:, self.sizes == 0] = -np.inf
        return self._signed(self.objective.metric.on_sample(self.sample, weighed.argmax(axis=1)))

    def improve(self, index: int, search: Search, *, must_move: bool) -> bool:
        """Search one class's offset. A row goes to it, and not to its rival, when its lead reaches minus the offset."""
        if self._is_settled(index):
            return False
        logits, is_given = self.logits[:, index].copy(), self.best[0] == index
        rival, rival_logits = (np.where(is_given, pair[1], pair[0]) for pair in (self.best, self.best_logits))
        with np.errstate(invalid="ignore", over="ignore"):
            lead = logits - rival_logits
            # Equal ratios of probabilities must not come apart in the logarithm's last digit.
            lead = lead.round(11) if self.are_probabilities else lead
        rows, beyond = self._in_reach(lead, np.count_nonzero(is_given) + self.sizes[index])
        if len(rows) == 0:
            return False

        def placed(threshold: float) -> float:
            # The two outer cuts stand on a lead, where rounding would decide the row.
            clearance = 1e-6 * (1 + abs(threshold))
            if threshold > lead[rows[-1]]:
                return threshold + clearance * (threshold > lead[rows[0]])
            return threshold - clearance if beyond == -np.inf else threshold / 2 + beyond / 2

        def decided(threshold: float) -> Array:
            return np.where(lead >= placed(threshold), index, rival)

        cells = Cells(lead[rows], self.sample.truth[rows] == index, self.weight[rows])
        if self.objective.metric.is_black_box:
            problem = Problem(
                cells, self.objective, call=lambda t: self.objective.metric.on_sample(self.sample, decided(t))
            )
        else:
            problem = self._problem(cells, index, rows, rival, np.flatnonzero(is_given & (lead < np.inf)))
        found = search.find(problem)
        self.search_name, new = found.search, decided(found.threshold)
        if np.array_equal(new, self.best[0]):
            return False
        utility = self._utility(new, self._count(new))
        if utility == -np.inf or utility - self.objective.tolerance(utility) <= self.utility:
            return False
        self.offsets[index], self.utility = -placed(found.threshold), utility
        is_near_top = (self.best == index).any(axis=0) | (logits + self.offsets[index] >= self.best_logits[1])
        self._rank(np.flatnonzero(is_near_top))
        self.counts = self._count(self.best[0])
        return True

    def _is_settled(self, index: int) -> bool:
        """Whether the last whole round gained too little to go on."""
        if index == 0:
            self.round_starts.append(self.utility)
        starts, is_expected = self.round_starts, self.probabilities is not None
        if len(starts) < 2 or starts[0] == -np.inf:
            return False
        may_end = is_expected or (len(starts) - 1) * len(self) >= _STEPS_OF_A_LONG_SEARCH
        least = _LEAST_EXPECTED_ROUND if is_expected else _LEAST_ROUND
        return may_end and starts[-1] - starts[-2] < least * (starts[-1] - starts[0])

    def _rank(self, rows: Array) -> None:
        """Find the two best classes of some rows."""
        for block in np.array_split(rows, 1 + len(rows) * len(self) // _BLOCK_CELLS):
            adjusted, each = self.logits[block] + self.offsets, np.arange(len(block))
            for place in (0, 1):
                self.best[place, block] = best = adjusted.argmax(axis=1)
                self.best_logits[place, block], adjusted[each, best] = adjusted[each, best], -np.inf

    def _in_reach(self, lead: Array, n_own: int) -> tuple[Array, float]:
        """The rows that a step may move, by descending lead, and the largest lead of any others."""
        is_movable, beyond = np.isfinite(lead), -np.inf
        reach = max(_REACH * (n_own + len(lead) // len(self)), _FEWEST_IN_REACH)
        if reach < len(leads := lead[is_movable]):
            least = np.partition(leads, -reach)[-reach]
            is_movable, beyond = is_movable & (lead >= least), np.where(leads < least, leads, -np.inf).max()
        rows = np.flatnonzero(is_movable)
        return rows[np.argsort(-lead[rows])], beyond

    def _problem(self, cells: Cells, index: int, rows: Array, rival: Array, given: Array) -> Problem:
        """The metric's terms with no row `given` to this class, and what each of the `rows` adds by joining it."""
        metric = self.objective.metric
        leaving, arriving = self._outcomes(given, index), self._outcomes(given, rival[given])
        changes = np.array([np.bincount(rival[given], amounts, len(self)) for amounts in arriving], dtype=np.float64)
        changes[:, index] -= np.sum(leaving, axis=1)
        # The class gains the rows in turn, and each rival loses its own.
        order = np.argsort(rival[rows].astype(np.min_scalar_type(len(self))), kind="stable")
        rivals = rival[rows[order]]
        firsts = run_starts(rivals)
        gained, lost = (
            np.cumsum(self._outcomes(rows, index), axis=1),
            np.cumsum(self._outcomes(rows[order], rivals), axis=1),
        )
        earlier = np.where(firsts > 0, lost[:, firsts - 1], 0.0).repeat(np.diff(firsts, append=len(rivals)), axis=1)
        # All three kinds of counts are evaluated in one call, whose fixed cost is most of a step.
        classes = np.concatenate([np.arange(len(self)), np.full(len(rows), index), rivals])
        moved = changes[:, classes] + np.hstack([0 * changes, gained, earlier - lost])
        terms = np.array(metric.combine.terms(_after(self.counts[classes], *moved)))
        at_start, joining, after = terms[:, : len(self)], terms[:, len(self) : -len(rows)], terms[:, -len(rows) :]
        before = np.empty_like(after)
        before[:, 1:], before[:, firsts] = after[:, :-1], at_start[:, rivals[firsts]]
        gains, steps = joining - np.hstack([at_start[:, index, None], joining[:, :-1]]), after - before
        for gain, step in zip(gains, steps, strict=True):
            gain[order] += step
        cells = Cells(
            cells.scores, cells.truth, cells.weight, gains=tuple(gain if gain.any() else None for gain in gains)
        )
        return Problem(cells, self.objective, summed=(metric,), initial_sums=at_start.sum(axis=1))

    def _outcomes(self, rows: Array, classes: Array | int) -> tuple[Array, Array]:
        """How much of each row's weight is right, and how much is wrong, if it is given a class."""
        right = self.sample.truth[rows] == classes if self.probabilities is None else self.probabilities[rows, classes]
        weight = self.weight[rows]
        return weight * right, weight * (1 - right)

    def _count(self, decided: Array) -> Confusion:
        tp, fp = (np.bincount(decided, side, len(self)) for side in self._outcomes(np.arange(len(decided)), decided))
        fn = remainder(self.support, tp)
        return Confusion(tp, fp, fn, remainder(self.weight.sum(), tp + fp + fn))

    def _utility(self, decided: Array, counts: Confusion) -> float:
        metric = self.objective.metric
        if metric.is_black_box:
            return self._signed(metric.on_sample(self.sample, decided))
        return self._signed(float(metric.of_parts(counts).value))

    def _signed(self, value: float) -> float:
        return -np.inf if np.isnan(value) else self.objective.sign * value


def _after(counts: Confusion, right: Array, wrong: Array) -> Confusion:
    """The counts once a class is given more weight, rightly and wrongly, or less. Rounding leaves no remains."""
    changed = (counts.tp + right, counts.fp + wrong, counts.fn - right, counts.tn - wrong)
    least = 1e-13 * counts[0].n
    return Confusion(*(count * (count > least) for count in changed))
