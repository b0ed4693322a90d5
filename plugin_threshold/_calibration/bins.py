"""A long tally as a few hundred bins, which is all that a smooth curve needs.

Some scores of each class keep an entry to themselves, and the scores between two of those make one bin. They stand at
fixed shares of the class's weight, closer together at both ends. So repeating a row does the same as weighting it.
"""

from typing import NamedTuple

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion
from .._counts.cuts import just_above, sum_below
from .._counts.tally import Tally
from .._types import Array

MOST_UNBINNED = 600
_SHARES = np.sin(np.pi / 2 * (np.arange(96) + 0.5) / 96) ** 2
_CHUNK = 1 << 14


class _Class(NamedTuple):
    """The sorted scores of one class, and the weight below each and in all. Without that, each has the weight 1."""

    scores: Array
    running: Array | None = None

    def weight_below(self, places: Array) -> Array:
        if self.running is None:
            return places.astype(np.float64)
        return self.running[places]

    def landmarks(self) -> Array:
        if len(self.scores) == 0:
            return self.scores
        if self.running is None:
            places = (_SHARES * len(self.scores)).astype(np.intp)
        else:
            places = self.running.searchsorted(_SHARES * self.running[-1], "right") - 1
        return self.scores[np.concatenate([[0], places, [-1]])]


def bin_cells(cells: Cells) -> Tally:
    """Bin cells that have no weights, in the memory of one copy of their scores."""
    classes = [_Class(_sorted_scores(cells, True)), _Class(_sorted_scores(cells, False))]
    # A few of the scores are usually enough to show that there are many different ones.
    for most in (4 * MOST_UNBINNED, len(cells.scores)):
        distinct = []
        for each in classes:
            stride = 1 + len(each.scores) // most
            distinct.append(_distinct(each.scores[::stride]))
        if sum(map(len, distinct)) > MOST_UNBINNED:
            return _bins(classes, [each.landmarks() for each in classes], cells.fixed)
    return _bins(classes, distinct, cells.fixed)


def bin_tally(tally: Tally) -> Tally:
    """Merge a tally's entries into the bins that `bin_cells` would make of its rows."""
    if np.count_nonzero(tally.positives) + np.count_nonzero(tally.negatives) <= MOST_UNBINNED:
        return tally
    classes = []
    for weight in (tally.positives, tally.negatives):
        occurs = weight > 0
        classes.append(_Class(tally.scores[occurs], sum_below(weight[occurs])))
    return _bins(classes, [each.landmarks() for each in classes], tally.fixed)


def _sorted_scores(cells: Cells, label: bool) -> Array:
    """Sort the scores of one class. They are gathered a piece at a time, which needs no mask of all the cells."""
    n_positives = np.count_nonzero(cells.truth)
    size = n_positives if label else len(cells.scores) - n_positives
    scores = np.empty(size, cells.scores.dtype)
    done = 0
    for piece in cells.pieces(_CHUNK):
        found = piece.scores.compress(piece.truth == label)
        scores[done : done + len(found)] = found
        done += len(found)
    scores.sort()
    return scores


def _distinct(ordered: Array) -> Array:
    """Drop the repeats from sorted scores, a piece at a time to save memory."""
    distinct = [ordered[:1]]
    for start in range(0, len(ordered), _CHUNK):
        piece = ordered[start : start + _CHUNK + 1]
        is_new = piece[1:] != piece[:-1]
        distinct.append(piece[1:][is_new])
    return np.concatenate(distinct)


def _bins(classes: list[_Class], landmarks: list[Array], fixed: Confusion) -> Tally:
    """Make a bin of each landmark, and one of the scores between each two. Empty bins are left out."""
    alone = np.unique(np.concatenate(landmarks))
    bounds = np.stack([alone, just_above(alone)], axis=1).ravel()

    # Find each class's weight, lowest score and highest score in each bin.
    weights = []
    lows = []
    highs = []
    for each in classes:
        edges = each.scores.searchsorted(bounds)
        weights.append(np.diff(each.weight_below(edges)))
        if len(each.scores):
            has_any = edges[1:] > edges[:-1]
            lows.append(np.where(has_any, each.scores.take(edges[:-1], mode="clip"), np.inf))
            highs.append(np.where(has_any, each.scores.take(edges[1:] - 1, mode="clip"), -np.inf))

    low = np.minimum(lows[0], lows[-1])
    high = np.maximum(highs[0], highs[-1])
    kept = low <= high
    return Tally(low[kept], weights[0][kept], weights[1][kept], fixed, (), high[kept])
