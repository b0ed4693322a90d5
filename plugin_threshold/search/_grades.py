"""Choosing the K - 1 thresholds between K grades.

1. For a cost matrix, the total cost is a sum of one term for each threshold. A running minimum for each threshold in
   turn keeps them in order, and gives the exact optimum.
2. Kappa is a ratio of two such costs, so Dinkelbach's method makes it exact too (`_ratio.py`).
3. Any other metric starts from the best of those rules, and is improved by coordinate ascent.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, remainder
from .._counts.cuts import count_reached, flag, run_starts, threshold_of_cut
from .._counts.tally import Tally
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._matrix import MatrixMetric
from ..metrics._named import LOSSES
from ..metrics._objective import Objective
from ..metrics._ties import best_candidate
from ._base import Search
from ._coordinate_ascent import ascend
from ._exhaustive import ExhaustiveSearch
from ._problem import Found, Problem
from ._ratio import dinkelbach
from ._smooth import expected_tally

# With many scores, bounds on blocks of this many cuts rule most of them out.
_BLOCK = 64


def search_grades(sample: Sample, objective: Objective, search: Search) -> Found:
    """The ascending thresholds. A rule here is a cut for each."""
    table = _Table(sample, search)
    own = _as_matrix_metric(objective.metric, table.sizes)
    name = search.name if table.expected is not None else ExhaustiveSearch.name
    if own is not None:
        # Steps 1 and 2.
        rule, n_rounds = _minimise(table, own, objective)
        return Found(table.thresholds(rule), name, table.expected is None, n_iter=n_rounds)
    # Step 3.
    ascent = _Ascent(sample, table, objective)
    starts = MatrixMetric("quadratic_kappa"), _errors(np.ones(table.n_grades)), _errors(table.sizes)
    ascent.rule = max((_minimise(table, start, objective)[0] for start in starts), key=ascent.utility)
    n_rounds, converged = ascend(ascent, search)
    return Found(table.thresholds(ascent.rule), name, False, converged, n_rounds)


def cheapest_cuts(terms: list[Array], cuts: list[Array]) -> Array:
    """Step 1. Each threshold has some ascending `cuts` to choose from, and a term of the cost at each."""
    totals = _totals(terms, cuts)
    rule, tie = [cuts[-1][-1]], 1e-12 * max(np.abs(term).max() for term in terms)
    for own, total in zip(cuts[::-1], totals[::-1], strict=True):
        total = total[: own.searchsorted(rule[-1], "right")]
        rule.append(own[np.flatnonzero(total <= total.min() + tie)[-1]])
    return np.array(rule[:0:-1])


def _totals(terms: list[Array], cuts: list[Array]) -> list[Array]:
    """For each threshold and cut, the least cost of that one and those below it."""
    totals = [terms[0]]
    for term, below, own in zip(terms[1:], cuts, cuts[1:], strict=False):
        least = np.minimum.accumulate(totals[-1])
        totals.append(term + (least if below is own else np.append(np.inf, least)[below.searchsorted(own, "right")]))
    return totals


def _as_matrix_metric(metric: AveragedMetric, sizes: Array) -> MatrixMetric | None:
    """A cost or a kappa that has the same best rule, if there is one."""
    if metric.is_black_box:
        return metric.of_matrix
    name, scale, _ = metric.base._affine()
    if metric.base.average is not None or metric.sign * scale * (-1 if name in LOSSES else 1) <= 0:
        return None
    if name in ("accuracy", "error_rate", "hamming_loss", "zero_one_loss", "balanced_accuracy"):
        return _errors(sizes if name == "balanced_accuracy" else np.ones(len(sizes)))
    return MatrixMetric("kappa") if name == "kappa" else None


def _errors(per: Array) -> MatrixMetric:
    """The count of each grade's errors, divided by a number for that grade."""
    costs = np.divide(1 - np.eye(len(per)), per[:, None], out=np.zeros((len(per),) * 2), where=per[:, None] > 0)
    return MatrixMetric("mean_cost", tuple(map(tuple, costs.tolist())))


def _minimise(table: "_Table", metric: MatrixMetric, objective: Objective) -> tuple[Array, int]:
    costs = metric.costs_for(len(table.sizes))

    def value(rule: Array) -> float:
        cells = table.confusion(rule)
        return float(metric.value((cells * costs).sum(), table.sizes, cells.sum(axis=0)))

    if metric.costs is not None:
        return table.cheapest(costs), 1

    def best_on_tangent(rule: Array, cheapest: Callable[[Array], Array]) -> Array:
        return cheapest(metric.tangent(table.sizes, value(rule)))

    # The first rounds need only the edges of the blocks.
    rule, n_rounds = table.cheapest_at_edges(metric.tangent(table.sizes, 0.5)), 0
    for cheapest in (table.cheapest_at_edges, table.cheapest)[table.block == 1 :]:
        rule, more = dinkelbach(rule, value, partial(best_on_tangent, cheapest=cheapest), objective)
        n_rounds += more
    return rule, n_rounds


class _Table:
    """The weight of each grade below any cut. It is `expected` where the search smooths the labels."""

    def __init__(self, sample: Sample, search: Search) -> None:
        order, self.n_grades = np.argsort(sample.scores), len(sample.task.classes)
        ordered = sample.scores.take(order)
        self.grades = sample.truth.astype(np.min_scalar_type(self.n_grades)).take(order)
        self.weight = None if sample.weight is None else sample.weight.take(order)
        self.first_row = np.append(run_starts(ordered), len(ordered))
        self.scores = ordered if len(self.first_row) > len(ordered) else ordered[self.first_row[:-1]]
        self.expected = _expected_below(sample, search)
        self.block = _BLOCK if len(self.scores) > _BLOCK**2 else 1
        self.edges = np.append(np.arange(0, len(self.scores), self.block), len(self.scores))
        self.below_edges = self.below(self.edges)
        self.sizes = self.below_edges[-1]

    def below(self, cuts: Array) -> Array:
        """By ascending cut and grade."""
        if self.expected is not None:
            return self.expected[cuts]
        lengths = np.diff(self.first_row[cuts], prepend=0)
        codes = np.repeat(np.arange(len(cuts)) * self.n_grades, lengths)
        codes += self.grades[: len(codes)]
        sums = np.bincount(codes, None if self.weight is None else self.weight[: len(codes)], len(cuts) * self.n_grades)
        return sums.reshape(len(cuts), -1).cumsum(axis=0, dtype=np.float64)

    def terms(self, step: Array, cuts: Array) -> Array:
        """The sum below each of some ascending cuts of a value for each grade. It reads only the rows between them."""
        if self.expected is not None:
            return self.expected[cuts] @ step
        start = cuts[0] // self.block
        rows = slice(self.first_row[self.edges[start]], self.first_row[cuts[-1]])
        values = step.take(self.grades[rows]) * (1.0 if self.weight is None else self.weight[rows])
        return self.below_edges[start] @ step + np.r_[0.0, values.cumsum()][self.first_row[cuts] - rows.start]

    def confusion(self, rule: Array) -> Array:
        """By true grade and predicted grade."""
        below = self.below_edges[rule // self.block] if self.expected is None else self.expected[rule]
        for index, cut in enumerate(rule if self.expected is None and self.block > 1 else ()):
            rows = slice(self.first_row[cut - cut % self.block], self.first_row[cut])
            below[index] += np.bincount(
                self.grades[rows], self.weight if self.weight is None else self.weight[rows], self.n_grades
            )
        return np.diff(below, axis=0, prepend=0, append=self.sizes[None]).T.clip(0)

    def cheapest_at_edges(self, costs: Array) -> Array:
        """The best rule whose cuts are edges of blocks."""
        return cheapest_cuts([*(-np.diff(costs).T @ self.below_edges.T)], [self.edges] * (self.n_grades - 1))

    def cheapest(self, costs: Array) -> Array:
        """The best of all rules."""
        if self.block == 1:
            return self.cheapest_at_edges(costs)
        # What a row of each grade adds to the cost by lying below each threshold, and not above it.
        steps, edges = -np.diff(costs).T, [self.edges] * (self.n_grades - 1)
        at_edges = steps @ self.below_edges.T
        least = at_edges[:, :-1] + np.minimum(steps, 0) @ np.diff(self.below_edges, axis=0).T
        through = (
            np.array(_totals([*least], edges)) + np.array(_totals([*least[::-1, ::-1]], edges))[::-1, ::-1] - least
        )
        reached = _totals([*at_edges], edges)[-1].min() + 1e-9 * np.abs(at_edges).max()
        blocks = (np.flatnonzero(bounds <= reached) for bounds in through)
        cuts = [np.arange(self.edges[live[0]], self.edges[live[-1] + 1] + 1) for live in blocks]
        return cheapest_cuts([*map(self.terms, steps, cuts)], cuts)

    def thresholds(self, rule: Array) -> Array:
        """The threshold of each cut. Unused outer grades get bands beyond the scores, as wide as an average one."""
        width = self.scores[-1] / np.float64(self.n_grades) - self.scores[0] / np.float64(self.n_grades)
        steps = np.cumsum(rule == len(self.scores)) - np.cumsum(rule[::-1] == 0)[::-1]
        with np.errstate(over="ignore"):
            return np.nan_to_num(steps * width + [threshold_of_cut(self.scores, cut) for cut in rule])


def _expected_below(sample: Sample, search: Search) -> Array | None:
    """From a smooth curve for the chance of reaching each grade, if the search gives any."""
    present = np.flatnonzero(np.bincount(sample.truth)) if search.smooths else np.arange(0)
    cells = [Cells(sample.scores, sample.truth >= grade, sample.weight) for grade in present[1:]]
    if not any(tallies := [expected_tally(each, search) for each in cells]):
        return None
    shares = []
    for each, tally in zip(cells, tallies, strict=True):
        tally = tally or Tally.of(each)
        shares.append(tally.positives / (weight := tally.positives + tally.negatives))
    chances = np.zeros((len(weight) + 1, len(sample.task.classes)))
    chances[1:, present] = np.diff(np.sort(shares, axis=0), axis=0, prepend=0, append=1)[::-1].T
    return (chances * np.r_[0, weight][:, None]).cumsum(axis=0)


class _Ascent:
    """Each threshold moves between its two neighbours."""

    rule: Array

    def __init__(self, sample: Sample, table: _Table, objective: Objective) -> None:
        self.sample, self.table, self.objective = sample, table, objective

    def __len__(self) -> int:
        return self.table.n_grades - 1

    def utility(self, rule: Array) -> float:
        """The utility of a whole rule."""
        metric = self.objective.metric
        if metric.is_black_box:
            return np.nan_to_num(metric.sign * self._call(self.table.thresholds(rule)), nan=-np.inf)
        cells = self.table.confusion(rule)
        return float(
            self.objective.utility(metric.of_parts(self._counts(cells.diagonal(), cells.sum(axis=0), slice(None))))
        )

    def improve(self, index: int, search: Search, *, must_move: bool) -> bool:
        """Search one threshold."""
        low, _, high = np.r_[0, self.rule, len(self.table.scores)][index : index + 3]
        moved = self.rule.copy()
        if low < high:
            find = self._by_calls if self.objective.metric.is_black_box else self._by_counts
            moved[index] = find(index, np.arange(low, high + 1), self.objective.metric)
        utility = self.utility(moved)
        if not utility - self.objective.tolerance(utility) > self.utility(self.rule):
            return False
        self.rule = moved
        return True

    def _by_counts(self, index: int, cuts: Array, metric: AveragedMetric) -> int:
        """Only the two grades beside the threshold change their counts."""
        table, two, units = self.table, slice(index, index + 2), np.eye(self.table.n_grades)
        lower, upper, rows = (table.terms(step, cuts) for step in (*units[two], units.sum(axis=0)))
        cells = table.confusion(self.rule)
        fixed = metric.combine.terms(self._counts(cells.diagonal(), cells.sum(axis=0), slice(None)))
        tp, pp = np.array([lower - lower[0], upper[-1] - upper]).T, np.array([rows - rows[0], rows[-1] - rows]).T
        moving = metric.combine.terms(self._counts(tp, pp, two))
        sums = [np.delete(rest, two).sum() + own.sum(axis=1) for rest, own in zip(fixed, moving, strict=True)]
        utility = self.objective.utility(metric.combine.finish(sums))
        return cuts[best_candidate(utility, (pp - tp).sum(axis=1), None, self.objective.tolerance) or 0]

    def _by_calls(self, index: int, cuts: Array, metric: AveragedMetric) -> int:
        table, thresholds = self.table, self.table.thresholds(self.rule)
        scores = table.scores[cuts[:-1]]

        def call(threshold: float) -> float:
            return self._call(np.where(np.arange(len(self)) == index, threshold, thresholds))

        cells = Cells(scores, table.grades[table.first_row[cuts[:-1]]] > index)
        found = ExhaustiveSearch(max_calls=100).find(Problem(cells, self.objective, call=call))
        return cuts[np.count_nonzero(~flag(scores, found.threshold))]

    def _call(self, thresholds: Array) -> float:
        return self.objective.metric.on_sample(self.sample, count_reached(self.sample.scores, thresholds))

    def _counts(self, tp: Array, pp: Array, grades: slice) -> Confusion:
        whole = self.table.sizes.sum()
        tp, pp = (np.where(count > 1e-12 * whole, count, 0.0) for count in (tp, pp))
        fp, fn = remainder(pp, tp), remainder(self.table.sizes[grades], tp)
        return Confusion(tp, fp, fn, remainder(whole, tp + fp + fn))
