"""Tables of counts: weighted samples in which each row is the total for one score and label."""

import math
from dataclasses import replace

import numpy as np

from .._inputs.sample import Sample
from .._types import Array, Numbers
from .effective import count_unit

_MOST_ROWS_OF_TABLE = 1_000_000


def is_table(sample: Sample) -> bool:
    """Say whether each row is the total for one score and label. Leaving out such a row would leave out too much."""
    if sample.scores.ndim > 1 or sample.weight is None or sample.groups is not None or sample.metric_params:
        return False
    # A place is a score within a segment.
    scores, place = np.unique(sample.scores, return_inverse=True)
    if sample.segments is not None:
        place = place + len(scores) * sample.segments

    if sample.by is not None:
        place = place + (place.max() + 1) * sample.by

    # No place has a label twice, but many have several labels.
    n_distinct = len(np.unique(place * len(sample.task.classes) + sample.truth))
    _, labels_per_place = np.unique(place, return_counts=True)
    n_with_several = np.count_nonzero(labels_per_place > 1)
    many = min(10, max(2, len(labels_per_place) / 2))
    return bool(n_distinct == len(sample) and n_with_several >= many)


def expanded(sample: Sample) -> Sample:
    """Return the rows that a sample stands for if it is a table of counts, and else the sample."""
    rows = rows_of_table(sample) if is_table(sample) else None
    return sample if rows is None else rows


def rows_of_table(table: Sample) -> Sample | None:
    """Make the rows that a table of counts stands for, or a bounded number of heavier ones. None for other totals."""
    assert table.weight is not None
    unit = _weight_of_a_row(table, table.weight)
    if unit is None:
        return None
    row_weight = unit * max(1.0, np.sum(table.weight / unit) / _MOST_ROWS_OF_TABLE)
    # The small step down keeps rounding from adding a copy.
    n_copies = np.ceil(table.weight / row_weight - 1e-6).astype(np.intp).clip(1)
    rows = np.repeat(np.arange(len(table)), n_copies)
    weight = (table.weight / n_copies)[rows]
    return replace(table.take(rows), weight=None if (weight == 1).all() else weight)


def _weight_of_a_row(table: Sample, weight: Array) -> Numbers | None:
    """Find the weight that one row adds to each total, if the totals are counts."""
    if table.task.positive_rate is not None:
        # Each class's counts have been scaled to the rate.
        negative, positive = (count_unit(weight[table.truth == side]) for side in (False, True))
        return None if negative is None or positive is None else np.where(table.truth, positive, negative)
    unit = count_unit(weight)
    # A finer unit than both 1 and the smallest total is that of money, and cents are not rows.
    if unit is None or (unit < weight.min() and not math.isclose(unit, round(unit))):
        return None
    return unit
