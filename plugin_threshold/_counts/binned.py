"""Counts over bins of scores, in which no single row can be made out. Pickles keep these."""

import numpy as np

from .._types import Array
from .cells import Cells
from .cuts import run_starts
from .tally import Tally

FEWEST_IN_A_BIN = 3
_MOST_BINS = 1000


def count_in_bins(scores: Array, truth: Array, thresholds: Array) -> tuple[Array, Array]:
    """Return the mean score of each bin, shape (bins,), and its numbers of negatives and positives, shape (bins, 2).

    No bin reaches across one of the `thresholds`, so those decide the means as they do the scores.
    """
    tally = Tally.of(Cells(scores.astype(np.float64), truth))
    sizes = np.column_stack([tally.negatives, tally.positives])  # (distinct scores, 2)
    n_rows = sizes.sum(axis=1)

    # The classes count alike, and the bins are narrowest at both ends, where a check for drift looks first.
    mass = (sizes / sizes.sum(axis=0).clip(1)).sum(axis=1)
    share_below = (mass.cumsum() - mass / 2) / mass.sum()
    places = np.floor(_MOST_BINS * np.arcsin(np.sqrt(share_below)) / (np.pi / 2))
    at_thresholds = np.concatenate([tally.scores.searchsorted(thresholds, side) for side in ("left", "right")])
    cuts = wide_cuts(n_rows[:, None], run_starts(places), at_thresholds, FEWEST_IN_A_BIN)

    starts = cuts[:-1]
    means = np.add.reduceat(tally.scores * n_rows, starts) / np.add.reduceat(n_rows, starts)
    # Rounding must not move a score that all rows of a bin share.
    means = means.clip(tally.scores[starts], tally.scores[cuts[1:] - 1])
    return means, np.add.reduceat(sizes, starts).astype(np.int64)


def wide_cuts(sizes: Array, wanted: Array, required: Array, fewest: int) -> Array:
    """Keep the first, last and `required` cuts, and those of the ascending `wanted` ones that leave no small bin.

    `sizes` has a row for each distinct score, with a count for each kind of row. A bin is small if it has some rows of
    a kind, but not `fewest`.
    """
    below = np.vstack([np.zeros(sizes.shape[1]), sizes.cumsum(axis=0)])  # (cuts, kinds)
    required = np.union1d(required, [0, len(sizes)]).astype(np.intp)

    def is_small(first: int, last: int) -> bool:
        inside = below[last] - below[first]
        return bool(((inside > 0) & (inside < fewest)).any())

    kept = [0]
    for end in required[1:]:
        for cut in wanted[(wanted > kept[-1]) & (wanted < end)]:
            if not is_small(kept[-1], cut) and not is_small(cut, end):
                kept.append(cut)
        kept.append(end)
    return np.array(kept)
