"""A threshold for each of many labels, in one pass over them all."""

from collections.abc import Callable

import numpy as np

from .._calibration.smoothed import Smoothed
from .._counts.cells import Cells
from .._counts.tally import Tally, blocks_of_parts
from .._progress import progress
from .._types import Array
from ..metrics._objective import Objective
from ..metrics._ties import NO_CUT
from ._base import Search
from ._plug_in import plug_in
from ._sweep import Sweep

# From this many cells a label, the fixed cost of a search for each no longer matters, and pruning pays.
_CELLS_TO_SEARCH_ALONE = 2048


def search_labels(labels: Cells, objective: Objective, search: Search, shared: Callable[[], float]) -> Array:
    """Find each label's threshold for a metric of its own counts. `shared` gives the best one for all labels.

    A label with NaN must then be searched by itself: with `search`, or exactly if that smooths.
    """
    smoothed = search.smooth(labels, binned=not objective.constraints)
    if smoothed is not None:
        thresholds = _smooth_thresholds(smoothed, objective)
        return _for_rarest_labels(thresholds, labels, smoothed.tally, objective, shared)

    thresholds = np.full(labels.n_parts, np.nan)
    if search.sweeps and len(labels.scores) < _CELLS_TO_SEARCH_ALONE * labels.n_parts:
        for first, stop in progress(blocks_of_parts(labels.starts), "block of labels"):
            tally = Tally.of(labels.between(first, stop))
            thresholds[first:stop] = tally.thresholds(plug_in(Sweep(tally, objective), labels=range(first, stop)))
    return thresholds


def _smooth_thresholds(smoothed: Smoothed, objective: Objective) -> Array:
    thresholds = np.empty(smoothed.tally.n_parts)
    for first, stop in blocks_of_parts(smoothed.tally.starts):
        block = smoothed.between(first, stop)
        labels = range(first, stop)
        sweep = Sweep(block.tally, objective)
        cuts = plug_in(sweep, block, labels)
        # Where a curve is not trusted the exact cut decides, and bins may hide that.
        is_binned = not np.array_equal(block.tally.highest, block.tally.scores)
        if (cuts == NO_CUT).any() and not is_binned:
            cuts = np.where(cuts == NO_CUT, plug_in(sweep, labels=labels), cuts)
        thresholds[first:stop] = block.tally.thresholds(cuts)
    return thresholds


def _for_rarest_labels(
    thresholds: Array, labels: Cells, tally: Tally, objective: Objective, shared: Callable[[], float]
) -> Array:
    """Replace the thresholds of the labels without targets whose positives say nothing."""
    has_no_target = np.array([not objective.constraints.of_label(label) for label in range(labels.n_parts)])
    n_positives = labels.count_positives()

    # A label's only positive has its lowest score when a fold's model never saw one. Catching it would flag every row.
    lowest_is_positive = tally.positives.take(tally.starts[:-1], mode="clip") > 0
    is_lost = has_no_target & (n_positives == 1) & lowest_is_positive
    thresholds[is_lost] = tally.thresholds(tally.last_cuts)[is_lost]

    is_absent = has_no_target & (n_positives == 0)
    if is_absent.any():
        thresholds[is_absent] = shared()
    return thresholds
