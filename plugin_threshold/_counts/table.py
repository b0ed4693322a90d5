"""Tables of counts: weighted samples in which each row is the total for one score and label."""

from dataclasses import replace

import numpy as np

from .._inputs.sample import Sample
from .effective import count_unit

_MOST_ROWS_OF_TABLE = 1_000_000


def is_table(sample: Sample) -> bool:
    """Whether each row is the total for one score and label. Leaving out such a row would leave out too much."""
    if sample.scores.ndim > 1 or sample.weight is None or sample.groups is not None or sample.metric_params:
        return False
    scores, rank = np.unique(sample.scores, return_inverse=True)
    place = rank if sample.segments is None else rank + len(scores) * sample.segments
    is_distinct = len(np.unique(place * len(sample.task.classes) + sample.truth)) == len(sample)
    sizes = np.unique(place, return_counts=True)[1]
    return bool(is_distinct and np.count_nonzero(sizes > 1) >= min(10, max(2, len(sizes) / 2)))


def expanded(sample: Sample) -> Sample:
    """The rows that a sample stands for if it is a table of counts, and else the sample."""
    rows = rows_of_table(sample) if is_table(sample) else None
    return sample if rows is None else rows


def rows_of_table(table: Sample) -> Sample | None:
    """The rows that a table of counts stands for, or a bounded number of heavier ones. None for other totals."""
    assert table.weight is not None
    if (unit := count_unit(table.weight)) is None:
        return None
    copies = np.ceil(table.weight / max(unit, table.weight.sum() / _MOST_ROWS_OF_TABLE) - 1e-6).astype(np.intp).clip(1)
    rows = np.repeat(np.arange(len(table)), copies)
    weight = (table.weight / copies)[rows]
    return replace(table.take(rows), weight=None if (weight == 1).all() else weight)
