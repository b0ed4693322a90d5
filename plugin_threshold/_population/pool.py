"""The sorted scores of many rows, and the labels of a few of them.

A rank is an index into the sorted scores. Tied rows cannot be told apart, so they all have the rank of the first.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from .._calibration.posterior import Posterior, fit_posterior
from .._counts.cuts import just_above
from .._counts.tally import Tally
from .._types import Array

_CURVE_BINS = 160
_FINE_BINS = 2000
# A stretch between two labels is a gap if it is long beside that of so many neighbours: in rows, and in scores too.
_NEIGHBOURS = 10
_LONG_IN_ROWS = 3.0
_LONG_IN_SCORES = 0.5
# Most rows crowd into a short stretch at one end, such as that under a low threshold.
_LONG_AT_AN_END = 0.25


class Bins(NamedTuple):
    """Runs of rows in the order of their scores. Each array has shape (n_bins,).

    A bin has the ranks from `firsts`, and the scores from `scores`. Its labelled rows are `positives` and `negatives`.
    The curve gives the `rate` of positives among the `unlabelled` ones.
    """

    firsts: Array
    scores: Array
    positives: Array
    negatives: Array
    unlabelled: Array
    rate: Array
    in_gap: Array

    def tally(self, rate: Array) -> Tally:
        """Count the rows of each class, if the unlabelled ones are positive at some rate."""
        positives = self.positives + self.unlabelled * rate
        negatives = self.negatives + self.unlabelled * (1 - rate)
        return Tally(self.scores, positives, negatives)


@dataclass(frozen=True, eq=False)
class Pool:
    """Upright `scores` in ascending order, and the rank and the `truth` of each `labelled` row, in any order.

    `is_covered` says that every row had some chance of a label, so that no stretch is a gap.
    """

    scores: Array
    labelled: Array
    truth: Array
    is_covered: bool = False

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def curve_edges(self) -> Array:
        """The first rank of each bin of the curve, and then the number of rows."""
        return self._even_edges(_CURVE_BINS)

    @cached_property
    def fine_edges(self) -> Array:
        """The same for many more bins. Like those, they do not depend on the labels."""
        return self._even_edges(_FINE_BINS)

    @cached_property
    def curve(self) -> Posterior:
        """P(y = 1 | score) in the bins of `curve_edges`."""
        edges = self.curve_edges
        positives, negatives = self.count_labels(edges)
        labels = Tally(self.scores[edges[:-1]], positives, negatives, highest=self.scores[edges[1:] - 1])
        return fit_posterior(labels, np.diff(edges).astype(np.float64))

    @cached_property
    def gaps(self) -> Array:
        """The first rank and the stop of each stretch that the labels clearly passed over, in shape (n_gaps, 2)."""
        if self.is_covered or len(self.labelled) < _NEIGHBOURS:
            return np.zeros((0, 2), np.intp)
        ranks = np.sort(self.labelled)
        firsts = np.append(0, self.ends_of(ranks))
        stops = np.append(ranks, len(self))
        scores = self.scores[np.r_[0, ranks, len(self) - 1]].astype(np.float64)
        is_long_in_rows = _is_long(firsts, stops, _LONG_IN_ROWS)
        factors = np.pad(np.full(len(ranks) - 1, _LONG_IN_SCORES), 1, constant_values=_LONG_AT_AN_END)
        is_long_in_scores = _is_long(scores[:-1], scores[1:], factors)
        return np.column_stack([firsts, stops])[is_long_in_rows & is_long_in_scores]

    def bins(self, edges: Array) -> Bins:
        """Count the rows and the labels between some edges, which run from 0 to the number of rows."""
        firsts = edges[:-1]
        n_rows = np.diff(edges)
        positives, negatives = self.count_labels(edges)
        # Rows that were labelled twice, or whose scores were rounded, can outnumber those of their bin.
        share = n_rows / np.maximum(positives + negatives, n_rows)
        unlabelled = np.maximum(n_rows - positives - negatives, 0)
        rate = self.between_edges(self.curve.mean(), edges)
        return Bins(
            firsts, self.scores[firsts], share * positives, share * negatives, unlabelled, rate, self.in_gap(firsts)
        )

    def edges_with(self, cuts: Iterable[int] | Array = ()) -> Array:
        """Make fine edges that set apart each labelled score, and the scores on both sides of some cuts.

        A gap is one bin, unless one of the cuts divides it.
        """
        edges = np.concatenate([self.fine_edges, self.labelled, self.ends_of(self.labelled)])
        edges = edges[~self.in_gap(edges)]
        cuts = np.fromiter(cuts, np.intp)
        below = self.starts_of(np.maximum(cuts - 1, 0))
        return np.unique(np.concatenate([edges, self.gaps.ravel(), cuts, below]))

    def count_labels(self, edges: Array) -> tuple[Array, Array]:
        """Count the positive and the negative labels in each bin."""
        bins = edges.searchsorted(self.labelled, "right") - 1
        n_bins = len(edges) - 1
        return np.bincount(bins, self.truth, n_bins), np.bincount(bins, ~self.truth, n_bins)

    def between_edges(self, rates: Array, edges: Array) -> Array:
        """Interpolate the rates of the curve's bins at the middles of other bins."""
        return np.interp(_middles(edges), _middles(self.curve_edges), rates)

    def cut_at(self, threshold: float) -> int:
        """Count the rows that a threshold leaves unflagged."""
        # A threshold of another type would make NumPy convert all the scores.
        with np.errstate(over="ignore"):
            rounded = self.scores.dtype.type(threshold)
        return int(self.scores.searchsorted(rounded if float(rounded) >= threshold else just_above(rounded)))

    def starts_of(self, ranks: Array) -> Array:
        """Find the first row that is tied with each of some rows."""
        return self.scores.searchsorted(self.scores[ranks])

    def ends_of(self, ranks: Array) -> Array:
        """Find the first row above each of some rows."""
        return self.scores.searchsorted(self.scores[ranks], "right")

    def in_gap(self, ranks: Array) -> Array:
        """Say which of some rows are in a gap."""
        return self.gaps.ravel().searchsorted(ranks, "right") % 2 == 1

    def _even_edges(self, n_bins: int) -> Array:
        """Space edges evenly in the normal quantile of the rank, so that both tails get small bins."""
        n_rows = len(self)
        reach = -ndtri(0.5 / n_rows)
        ranks = (n_rows * ndtr(np.linspace(-reach, reach, n_bins + 1))).astype(np.intp).clip(0, n_rows - 1)
        starts = self.starts_of(ranks)
        ends = self.ends_of(ranks)
        # Tied rows get a bin of their own.
        return np.unique(np.r_[0, starts, ends[ends - starts > 1], n_rows])


def count_in_bins(indices: Array, edges: Array) -> Array:
    """Count some indices of the sorted scores between each two edges."""
    return np.diff(np.sort(indices).searchsorted(edges))


def sort_upright(scores: Array, direction: str) -> Array:
    """Sort a copy of some scores, turned so that higher means yes."""
    upright = scores.copy() if direction == "higher" else -scores
    upright.sort()
    return upright


def nearest_ranks(ordered: Array, scores: Array) -> Array:
    """Find the rank of the sorted score that is nearest to each of some scores, which may have been rounded."""
    above = ordered.searchsorted(scores.astype(ordered.dtype)).clip(max=len(ordered) - 1)
    below = np.maximum(above - 1, 0)
    is_nearer_below = scores - ordered[below] < ordered[above] - scores
    return ordered.searchsorted(ordered[np.where(is_nearer_below, below, above)])


def _is_long(starts: Array, stops: Array, factor: float | Array) -> Array:
    """Say which stretches between labels are so many times as long as the few below together, and the few above."""
    index = np.arange(len(starts))
    # Between two tied labels, a stretch stops before it starts.
    lows = np.minimum(starts, stops)
    highs = np.maximum(starts, stops)
    span_below = starts - lows[np.maximum(index - _NEIGHBOURS, 0)]
    span_above = highs[np.minimum(index + _NEIGHBOURS, len(stops) - 1)] - stops
    return stops - starts > factor * np.maximum(span_below, span_above)


def _middles(edges: Array) -> Array:
    return (edges[:-1] + edges[1:]) / 2
