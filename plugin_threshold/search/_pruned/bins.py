"""A tally in which a whole range of scores may stand as one entry."""

from typing import NamedTuple

import numpy as np

from ..._counts.cells import Cells
from ..._counts.confusion import Confusion
from ..._counts.cuts import threshold_of_cut
from ..._counts.tally import Tally
from ..._types import Array
from .grid import Ranges


class Bins(NamedTuple):
    """Disjoint ranges of scores in ascending order, none of them empty, and what each holds.

    The rows of `sums` are the number of cells (an estimate will do), the weights of negatives and of
    positives, and for each gain its sum and the sum of its positive part. A bin `is_open` while it
    may hold several scores and the best cut among them.
    """

    low: Array
    high: Array
    sums: Array
    is_open: Array

    @classmethod
    def of(cls, low: Array, high: Array, sums: Array) -> "Bins":
        """Return the bins that hold something."""
        filled = (sums[0] + sums[1] + sums[2]).nonzero()[0]
        low = low[filled]
        high = high[filled]
        return cls(low, high, sums.take(filled, axis=1), low < high)

    @classmethod
    def of_each_score(cls, cells: Cells) -> "Bins":
        """Return a bin for each distinct score."""
        tally = Tally.of(cells)
        sums = np.zeros((3 + 2 * len(cells.gains), len(tally.scores)))
        sums[0] = len(cells.scores) / len(tally.scores)
        sums[1] = tally.negatives
        sums[2] = tally.positives
        for term, gain in enumerate(tally.gains):
            if gain is not None:
                sums[3 + 2 * term] = gain
        scores = tally.scores.astype(np.float64, copy=False)
        return cls(scores, scores, sums, np.zeros(len(scores), dtype=bool))

    @property
    def sizes(self) -> Array:
        """About how many cells each bin holds."""
        return np.maximum(self.sums[0], 1)

    def ranges(self, chosen: Array) -> Ranges:
        """Give the ranges of scores of some bins."""
        n_up_to = self.sizes.cumsum()
        n_between = n_up_to[chosen[1:] - 1] - n_up_to[chosen[:-1]]
        return Ranges(self.low[chosen], self.high[chosen], gaps=n_between)

    def most_gained(self, term: int) -> Array:
        """Return the most that flagging a part of each open bin can add to a term."""
        return self.sums[4 + 2 * term]

    def tally(self, fixed: Confusion) -> Tally:
        """Return the tally in which each bin stands as its lowest score."""
        return Tally(self.low, self.sums[2], self.sums[1], fixed, tuple(self.sums[3::2]))

    def threshold(self, cut: int, dtype: np.dtype) -> float:
        """Give the threshold of a cut, for scores of a given type."""
        # The first cut has no score below it, and the last none above.
        below = self.high[max(cut - 1, 0) : cut]
        above = self.low[cut : cut + 1]
        return threshold_of_cut(np.concatenate([below, above]).astype(dtype), len(below))

    def merged(self, cuts: Array, is_open: Array) -> "Bins":
        """Keep the marked cuts and the open bins, and merge what lies between them into closed bins."""
        kept = cuts.copy()
        kept[:-1] |= is_open
        kept[1:] |= is_open
        kept[0] = kept[-1] = True
        edges = kept.nonzero()[0]
        starts = edges[:-1]
        sums = np.add.reduceat(self.sums, starts, axis=1)
        return Bins(self.low[starts], self.high[edges[1:] - 1], sums, is_open[starts])

    def replaced(self, chosen: Array, finer: "Bins") -> "Bins":
        """Put finer bins in the place of the chosen ones."""
        first = chosen[0]
        end = chosen[-1] + 1
        fields = zip(self, finer, strict=True)
        if end - first == len(chosen):
            # The chosen bins are neighbours, so nothing needs sorting.
            return Bins(*(np.concatenate([old[..., :first], new, old[..., end:]], axis=-1) for old, new in fields))
        stays = np.ones(len(self.low), dtype=bool)
        stays[chosen] = False
        unsorted = Bins(*(np.concatenate([old.compress(stays, axis=-1), new], axis=-1) for old, new in fields))
        order = unsorted.low.argsort(kind="stable")
        return Bins(*(field.take(order, axis=-1) for field in unsorted))


class Adder:
    """Adds cells up into the `Bins.sums` of some bins, a chunk at a time."""

    def __init__(self, size: int, n_gains: int) -> None:
        self._sums = np.zeros((3 + 2 * n_gains, size))
        # Negatives and positives alternate, so that one call counts both.
        self._weights = np.zeros(2 * size)

    def add(self, index: Array, cells: Cells, *, count_cells: bool) -> None:
        """Add cells to the bins that `index` names, which is overwritten."""
        sums = self._sums
        size = self._sums.shape[1]
        if count_cells and cells.weight is not None:
            sums[0] += np.bincount(index, minlength=size)
        index += index
        for term, gain in enumerate(cells.gains):
            if gain is not None:
                by_sign = np.bincount(index + (gain > 0), gain, 2 * size)
                sums[3 + 2 * term] += by_sign[::2] + by_sign[1::2]
                sums[4 + 2 * term] += by_sign[1::2]
        index += cells.truth
        self._weights += np.bincount(index, cells.weight, 2 * size)

    def sums(self, n_cells: int) -> Array:
        """Return the sums of `n_cells` cells. Cells that were not counted are taken to go with the weight."""
        sums = self._sums
        sums[1] = self._weights[::2]
        sums[2] = self._weights[1::2]
        if not sums[0].any():
            sums[0] = sums[1] + sums[2]
            sums[0] /= (sums[0].sum() / max(n_cells, 1)) or 1.0
        return sums
