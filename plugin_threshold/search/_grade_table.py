"""The weight of each grade below any cut, and the rule of least cost that follows from it.

A rule here is one cut for each of the K - 1 thresholds. For a cost matrix, the total cost is a sum of one term for each
threshold. A running minimum for each threshold in turn keeps them in order, and gives the exact optimum.
"""

import numpy as np

from .._counts.cells import Cells
from .._counts.cuts import run_starts, threshold_of_cut
from .._counts.tally import Tally
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._ties import TIE, best_candidate, within
from ._base import Search
from ._smooth import expected_tally

# With many scores, bounds on blocks of this many cuts rule most of them out.
_BLOCK = 64


class GradeTable:
    """The sorted rows of a sample, with the sums at the edges of blocks of cuts.

    Where the search smooths the labels, `expected` has the weight below every cut, in shape (n_cuts, n_grades).
    """

    def __init__(self, sample: Sample, search: Search) -> None:
        self.n_grades = len(sample.task.classes)
        order = np.argsort(sample.scores)
        ordered = sample.scores.take(order)
        self.grades = sample.truth.astype(np.min_scalar_type(self.n_grades)).take(order)
        self.weight = None if sample.weight is None else sample.weight.take(order)

        # The distinct scores, and the first row from each cut up.
        starts = run_starts(ordered)
        self.scores = ordered if len(starts) == len(ordered) else ordered[starts]
        self.first_row = np.append(starts, len(ordered))
        self.expected = _expected_below(sample, search)

        self.block = _BLOCK if len(self.scores) > _BLOCK**2 else 1
        self.edges = np.append(np.arange(0, len(self.scores), self.block), len(self.scores))
        self.below_edges = self._below(self.edges)  # (n_edges, n_grades)
        self.sizes = self.below_edges[-1]

    def sums_below(self, values: Array, cuts: Array) -> Array:
        """Add up a value for each grade over the rows below each of a run of cuts. It reads only the rows between."""
        if self.expected is not None:
            return self.expected[cuts[0] : cuts[-1] + 1] @ values
        edge = cuts[0] // self.block
        rows = slice(self.first_row[self.edges[edge]], self.first_row[cuts[-1]])
        row_values = values.take(self.grades[rows])
        if self.weight is not None:
            row_values = row_values * self.weight[rows]
        from_edge = np.append(0.0, row_values.cumsum())
        return self.below_edges[edge] @ values + from_edge[self.first_row[cuts] - rows.start]

    def confusion(self, rule: Array) -> Array:
        """Count a rule's outcomes, by true grade and predicted grade."""
        if self.expected is not None:
            below = self.expected[rule]
        else:
            below = self.below_edges[rule // self.block]
            for index in np.flatnonzero(rule % self.block):
                # Add the rows between the block's edge and the cut.
                cut = rule[index]
                rows = slice(self.first_row[cut - cut % self.block], self.first_row[cut])
                weight = None if self.weight is None else self.weight[rows]
                below[index] += np.bincount(self.grades[rows], weight, self.n_grades)
        in_bands = np.diff(below, axis=0, prepend=0, append=self.sizes[None])
        return in_bands.T.clip(0)

    def cheapest_at_edges(self, costs: Array) -> Array:
        """Find the best rule whose cuts are edges of blocks."""
        terms = _steps_of(costs) @ self.below_edges.T
        return cheapest_cuts(list(terms), [self.edges] * len(terms))

    def cheapest(self, costs: Array) -> Array:
        """Find the best of all rules."""
        if self.block == 1:
            return self.cheapest_at_edges(costs)
        steps = _steps_of(costs)
        edges = [self.edges] * len(steps)

        # Some rule at the edges reaches this cost.
        at_edges = steps @ self.below_edges.T  # (n_thresholds, n_edges)
        reached = _running_totals(list(at_edges), edges)[-1].min() + 1e-9 * np.abs(at_edges).max()

        # Inside a block, a term is lowest if the cut passes only the rows that lower it.
        in_blocks = np.diff(self.below_edges, axis=0)
        least = at_edges[:, :-1] + np.minimum(steps, 0) @ in_blocks.T  # (n_thresholds, n_blocks)

        # That bounds the cost of every rule with this threshold in this block.
        from_below = np.array(_running_totals(list(least), edges))
        from_above = np.array(_running_totals(list(least[::-1, ::-1]), edges))[::-1, ::-1]
        bounds = from_below + from_above - least

        # Search all cuts from each threshold's first block that may win to its last.
        cuts = []
        for of_threshold in bounds:
            may_win = np.flatnonzero(of_threshold <= reached)
            cuts.append(np.arange(self.edges[may_win[0]], self.edges[may_win[-1] + 1] + 1))
        terms = [self.sums_below(step, own) for step, own in zip(steps, cuts, strict=True)]
        return cheapest_cuts(terms, cuts)

    def thresholds(self, rule: Array) -> Array:
        """Give the threshold of each cut. Unused outer grades get bands beyond the scores, of an average width."""
        n_grades = np.float64(self.n_grades)
        width = self.scores[-1] / n_grades - self.scores[0] / n_grades
        n_above = np.cumsum(rule == len(self.scores))
        n_below = np.cumsum(rule[::-1] == 0)[::-1]
        at_cuts = [threshold_of_cut(self.scores, cut) for cut in rule]
        with np.errstate(over="ignore"):
            return np.nan_to_num((n_above - n_below) * width + at_cuts)

    def _below(self, cuts: Array) -> Array:
        """Give the weight of each grade below some ascending cuts, in shape (len(cuts), n_grades)."""
        if self.expected is not None:
            return self.expected[cuts]
        n_rows_between = np.diff(self.first_row[cuts], prepend=0)
        codes = np.repeat(np.arange(len(cuts)) * self.n_grades, n_rows_between)
        codes += self.grades[: len(codes)]
        weight = None if self.weight is None else self.weight[: len(codes)]
        between = np.bincount(codes, weight, len(cuts) * self.n_grades)
        return between.reshape(len(cuts), -1).cumsum(axis=0, dtype=np.float64)


def cheapest_cuts(terms: list[Array], cuts: list[Array]) -> Array:
    """Find the ascending cuts of least total cost. Each threshold has ascending `cuts`, and a term at each."""
    totals = _running_totals(terms, cuts)
    tolerance = within(TIE * max(np.abs(term).max() for term in terms))

    # Go back from the highest threshold. Each takes its best cut that is not above the next one's.
    rule = []
    highest = cuts[-1][-1]
    for own, total in zip(cuts[::-1], totals[::-1], strict=True):
        n_possible = own.searchsorted(highest, "right")
        highest = own[best_candidate(-total[:n_possible], None, None, tolerance)]
        rule.append(highest)
    return np.array(rule[::-1])


def _running_totals(terms: list[Array], cuts: list[Array]) -> list[Array]:
    """Find, for each threshold and each of its cuts, the least cost of that threshold and those below it."""
    totals = [terms[0]]
    for index in range(1, len(terms)):
        least_below = np.minimum.accumulate(totals[-1])
        if cuts[index] is not cuts[index - 1]:
            n_not_above = cuts[index - 1].searchsorted(cuts[index], "right")
            least_below = np.append(np.inf, least_below)[n_not_above]
        totals.append(terms[index] + least_below)
    return totals


def _steps_of(costs: Array) -> Array:
    """Give what a row adds to the cost by lying below a threshold and not above it: (n_thresholds, n_grades)."""
    return -np.diff(costs).T


def _expected_below(sample: Sample, search: Search) -> Array | None:
    """Work out `GradeTable.expected` from a smooth curve for the chance of reaching each grade, if there are any."""
    if not search.smooths:
        return None
    present = np.flatnonzero(np.bincount(sample.truth))
    problems = [Cells(sample.scores, sample.truth >= grade, sample.weight) for grade in present[1:]]
    smoothed = [expected_tally(cells, search) for cells in problems]
    if not any(smoothed):
        return None
    tallies = [tally or Tally.of(cells) for tally, cells in zip(smoothed, problems, strict=True)]
    weight = tallies[-1].positives + tallies[-1].negatives  # (n_scores,)
    reaching = np.array([tally.positives / (tally.positives + tally.negatives) for tally in tallies])

    # Sorting undoes any crossing of the curves. The gaps between them are the chances of the grades, highest first.
    gaps = np.diff(np.sort(reaching, axis=0), axis=0, prepend=0, append=1)
    at_scores = np.zeros((len(weight) + 1, len(sample.task.classes)))
    at_scores[1:, present] = gaps[::-1].T * weight[:, None]
    return at_scores.cumsum(axis=0)
