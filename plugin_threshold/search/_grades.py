"""Choosing the K - 1 thresholds between K grades.

1. For a cost matrix, dynamic programming gives the exact optimum (`_grade_table.py`).
2. Kappa is a ratio of two such costs, so Dinkelbach's method makes it exact too (`_ratio.py`).
3. Any other metric starts from the best of those rules, and is improved by coordinate ascent. On smoothed counts
   the thresholds first move together, because one at a time they would creep toward the peak for hundreds of rounds.
"""

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, remainder
from .._counts.cuts import count_reached, flag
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
from ._grade_table import GradeTable
from ._problem import Found, Problem
from ._ratio import dinkelbach

# When all thresholds move together, each can take so many strides.
_STRIDES = np.arange(-4, 5)


def search_grades(sample: Sample, objective: Objective, search: Search) -> Found:
    """Find the ascending thresholds. A rule here is a cut for each."""
    table = GradeTable(sample, search)
    is_smoothed = table.expected is not None
    name = search.name if is_smoothed else ExhaustiveSearch.name

    # Steps 1 and 2.
    as_matrix = _as_matrix_metric(objective.metric, table.sizes)
    if as_matrix is not None:
        rule, n_rounds = _minimise(table, as_matrix, objective)
        return Found(table.thresholds(rule), name, exact=not is_smoothed, n_iter=n_rounds)

    # Step 3, from the best rule for kappa, for accuracy or for balanced accuracy.
    ascent = _Ascent(sample, table, objective)
    stand_ins = [MatrixMetric("quadratic_kappa"), _errors(np.ones(table.n_grades)), _errors(table.sizes)]
    starts = [_minimise(table, metric, objective)[0] for metric in stand_ins]
    ascent.rule = max(starts, key=ascent.utility)
    if is_smoothed and not objective.metric.is_black_box:
        ascent.move_together()
    n_rounds, converged = ascend(ascent, search)
    return Found(table.thresholds(ascent.rule), name, exact=False, converged=converged, n_iter=n_rounds)


def _as_matrix_metric(metric: AveragedMetric, sizes: Array) -> MatrixMetric | None:
    """Find a cost or a kappa that has the same best rule, if there is one."""
    if metric.is_black_box:
        return metric.of_matrix
    name, scale, _ = metric.base._affine()
    usual_sign = -1 if name in LOSSES else 1
    if metric.base.average is not None or metric.sign * scale * usual_sign <= 0:
        return None
    if name in ("accuracy", "error_rate", "hamming_loss", "zero_one_loss"):
        return _errors(np.ones(len(sizes)))
    if name == "balanced_accuracy":
        return _errors(sizes)
    return MatrixMetric("kappa") if name == "kappa" else None


def _errors(divisors: Array) -> MatrixMetric:
    """Make the cost that counts each grade's errors, divided by a number for that grade."""
    is_error = 1 - np.eye(len(divisors))
    by_row = divisors[:, None]
    costs = np.divide(is_error, by_row, out=np.zeros_like(is_error), where=by_row > 0)
    return MatrixMetric("mean_cost", tuple(map(tuple, costs.tolist())))


def _minimise(table: GradeTable, metric: MatrixMetric, objective: Objective) -> tuple[Array, int]:
    """Find the best rule for a cost or a kappa. Also returns the number of rounds."""
    costs = metric.costs_for(table.n_grades)
    if metric.costs is not None:
        return table.cheapest(costs), 1

    def kappa(rule: Array) -> float:
        matrix = table.confusion(rule)
        return float(metric.value((matrix * costs).sum(), table.sizes, matrix.sum(axis=0)))

    def best_at_edges(rule: Array) -> Array:
        return table.cheapest_at_edges(metric.tangent(table.sizes, kappa(rule)))

    def best_anywhere(rule: Array) -> Array:
        return table.cheapest(metric.tangent(table.sizes, kappa(rule)))

    rule = table.cheapest_at_edges(metric.tangent(table.sizes, 0.5))
    n_rough_rounds = 0
    if table.block > 1:
        # The first rounds need only the edges of the blocks.
        rule, n_rough_rounds = dinkelbach(rule, kappa, best_at_edges, objective)
    rule, n_rounds = dinkelbach(rule, kappa, best_anywhere, objective)
    return rule, n_rough_rounds + n_rounds


def _best_chain(utility: Array, cuts: Array, objective: Objective) -> Array:
    """Choose the cuts whose bands have the highest total utility, by dynamic programming.

    `utility` has shape (n_grades, n_choices, n_choices), by lower and upper cut, and `cuts` (n_grades + 1, n_choices).
    """
    n_grades, n_choices, _ = utility.shape
    totals = np.zeros((n_grades, n_choices))
    for grade in range(1, n_grades):
        totals[grade] = (totals[grade - 1, :, None] + utility[grade - 1]).max(axis=0)

    # Go back from the highest grade. Each takes the best lower cut for its upper one.
    rule = []
    choice = 0
    for grade in range(n_grades - 1, 0, -1):
        choice = best_candidate(totals[grade] + utility[grade, :, choice], None, None, objective.tolerance) or 0
        rule.append(cuts[grade, choice])
    return np.sort(rule)


class _Ascent:
    """A `rule` whose cuts each move between their two neighbours."""

    rule: Array

    def __init__(self, sample: Sample, table: GradeTable, objective: Objective) -> None:
        self.sample = sample
        self.table = table
        self.objective = objective
        self.metric = objective.metric

    def __len__(self) -> int:
        return self.table.n_grades - 1

    def utility(self, rule: Array) -> float:
        """Rate a whole rule."""
        if self.metric.is_black_box:
            decided = count_reached(self.sample.scores, self.table.thresholds(rule))
            return self.objective.utility_on(self.sample, decided)
        return float(self.objective.utility(self.metric.of_parts(self._counts_of(rule))))

    def improve(self, index: int, search: Search) -> bool:
        """Search one threshold."""
        lowest = self.rule[index - 1] if index > 0 else 0
        highest = self.rule[index + 1] if index + 1 < len(self) else len(self.table.scores)
        if lowest == highest:
            return False
        best_cut = self._best_by_calls if self.metric.is_black_box else self._best_by_counts
        moved = self.rule.copy()
        moved[index] = best_cut(index, np.arange(lowest, highest + 1))
        return self._take_if_better(moved)

    def move_together(self) -> None:
        """Move all thresholds at once while that gains, with ever shorter strides. It needs expected counts."""
        stride = max(len(self.table.scores) // (4 * self.table.n_grades), 1)
        while stride:
            if not self._take_if_better(self._best_nearby(stride)):
                stride //= 2

    def _take_if_better(self, rule: Array) -> bool:
        if np.array_equal(rule, self.rule) or not self.objective.is_gain(self.utility(rule), self.utility(self.rule)):
            return False
        self.rule = rule
        return True

    def _best_nearby(self, stride: int) -> Array:
        """Find the rule a few strides away whose grades gain most in all. For a mean over grades that is exact."""
        table = self.table
        assert table.expected is not None
        n_scores = len(table.scores)
        inner = (self.rule[:, None] + stride * _STRIDES).clip(0, n_scores)
        cuts = np.vstack([np.zeros_like(_STRIDES), inner, np.full_like(_STRIDES, n_scores)])

        # Count each grade between any of its lower cuts and any of its upper ones: (n_strides, n_strides, n_grades).
        lower = cuts[:-1].T[:, None]
        upper = cuts[1:].T[None]
        grades = np.arange(table.n_grades)
        everyone = table.expected[cuts].sum(axis=2)
        tp = table.expected[upper, grades] - table.expected[lower, grades]
        pp = everyone[1:].T[None] - everyone[:-1].T[:, None]

        # Rate each such band while the other grades keep their counts.
        moving_terms = self.metric.combine.terms(self._counts(tp, pp, slice(None)))
        all_terms = self.metric.combine.terms(self._counts_of(self.rule))
        sums = [of_all.sum() - of_all + moving for of_all, moving in zip(all_terms, moving_terms, strict=True)]
        utility = self.objective.utility(self.metric.of_sums(sums))
        utility = np.where(lower <= upper, utility, -np.inf)
        return _best_chain(utility.transpose(2, 0, 1), cuts, self.objective)

    def _best_by_counts(self, index: int, cuts: Array) -> int:
        """Choose among some cuts for one threshold. Only the two grades beside it change their counts."""
        table = self.table
        beside = slice(index, index + 2)
        is_lower, is_upper = np.eye(table.n_grades)[beside]
        lower = table.sums_below(is_lower, cuts)
        upper = table.sums_below(is_upper, cuts)
        everyone = table.sums_below(np.ones(table.n_grades), cuts)

        # The lower grade gets the rows from the first cut up to each, and the upper grade the rest.
        tp = np.column_stack([lower - lower[0], upper[-1] - upper])  # (n_cuts, 2)
        pp = np.column_stack([everyone - everyone[0], everyone[-1] - everyone])
        moving_terms = self.metric.combine.terms(self._counts(tp, pp, beside))
        all_terms = self.metric.combine.terms(self._counts_of(self.rule))
        sums = []
        for of_all, moving in zip(all_terms, moving_terms, strict=True):
            sums.append(np.delete(of_all, beside).sum() + moving.sum(axis=1))

        utility = self.objective.utility(self.metric.of_sums(sums))
        errors = (pp - tp).sum(axis=1)
        return cuts[best_candidate(utility, errors, None, self.objective.tolerance) or 0]

    def _best_by_calls(self, index: int, cuts: Array) -> int:
        """Choose among the cuts for one threshold, with the others fixed, by calling a function of labels."""
        table = self.table
        thresholds = table.thresholds(self.rule)

        def call(threshold: float) -> float:
            thresholds[index] = threshold
            return self.metric.on_sample(self.sample, count_reached(self.sample.scores, thresholds))

        # The first row at each score guides the search to where the grades change.
        scores = table.scores[cuts[:-1]]
        is_higher = table.grades[table.first_row[cuts[:-1]]] > index
        found = ExhaustiveSearch(max_calls=100).find(Problem(Cells(scores, is_higher), self.objective, call=call))
        return cuts[np.count_nonzero(~flag(scores, found.threshold))]

    def _counts_of(self, rule: Array) -> Confusion:
        matrix = self.table.confusion(rule)
        return self._counts(matrix.diagonal(), matrix.sum(axis=0), slice(None))

    def _counts(self, tp: Array, pp: Array, grades: slice) -> Confusion:
        """Complete the counts of some grades, each against the rest. Rounding leaves no remains."""
        whole = self.table.sizes.sum()
        tp = np.where(tp > 1e-12 * whole, tp, 0.0)
        pp = np.where(pp > 1e-12 * whole, pp, 0.0)
        fp = remainder(pp, tp)
        fn = remainder(self.table.sizes[grades], tp)
        return Confusion(tp, fp, fn, remainder(whole, tp + fp + fn))
