"""Counting a rule's decisions on a sample, whatever its task."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._inputs.sample import Sample
from .._types import Array, Matrix
from .confusion import Confusion, confusion_of, count_classes, count_decisions, remainder


def count_sample(sample: Sample, decided: Matrix) -> Confusion:
    """Return one confusion matrix for two classes, and else one for each class, label or segment."""
    task = sample.task
    truth = sample.truth
    weight = sample.weight
    if task.kind == "multilabel":
        return _count_known(sample, decided, weight, axis=0)
    if task.kind == "multiclass" and task.undecided is not None:
        made = decided >= 0
        if weight is None:
            weight = np.ones(len(truth))
        up = np.bincount(truth, weight * ~made, len(task.classes))
        counts = count_classes(truth, np.maximum(decided, 0), len(task.classes), weight * made)
        return confusion_of([*counts, up, remainder(up.sum(), up)])
    if task.kind == "multiclass":
        return count_classes(truth, decided, len(task.classes), weight)
    if is_plain(sample):
        return count_decisions(truth, decided, weight)
    codes, n_codes = outcome_codes(sample, decided)
    return from_outcomes(sample, np.bincount(codes, weight, n_codes).astype(np.float64))


def count_rows(sample: Sample, decided: Matrix) -> Confusion:
    """Return a confusion matrix for each row of a label matrix."""
    return _count_known(sample, decided, None, axis=1)


def is_plain(sample: Sample) -> bool:
    """Say whether the sample has neither segments nor undecided rows."""
    return sample.segments is None and sample.task.undecided is None


def outcome_codes(sample: Sample, decided: Array) -> tuple[Array, int]:
    """Number each row of two classes by its outcome and its segment. Also return how many numbers there are."""
    # The order is tp, fp, fn, tn, up, un. The decisions are 0, 1, and -1 for undecided.
    codes = np.array([2, 0, 4]).take(decided) + ~sample.truth
    if sample.segments is None:
        return codes, 4 if sample.task.undecided is None else 6
    assert sample.task.segments is not None
    return codes + 4 * sample.segments, 4 * len(sample.task.segments)


def from_outcomes(sample: Sample, sums: Array) -> Confusion:
    """Return the counts, given a sum for each of `outcome_codes` along the last axis."""
    if sample.segments is not None:
        sums = sums.reshape(*sums.shape[:-1], -1, 4)
    return confusion_of(np.moveaxis(sums, -1, 0))


def known_decisions(sample: Sample, decided: Matrix) -> Matrix:
    """Return the decisions without the cells whose label is unknown, which then look like true negatives."""
    if sample.unknown is None:
        return decided
    return decided > (sample.unknown if sparse.issparse(decided) else sample.unknown.toarray())


def without_unknown(counts: Confusion, unknown: Matrix | None, weight: Array | None, axis: int) -> Confusion:
    """Take the cells whose label is unknown out of the true negatives."""
    if unknown is None:
        return counts
    return replace(counts, tn=remainder(counts.tn, unknown.sum(axis=axis) if weight is None else weight @ unknown))


def _count_known(sample: Sample, decided: Matrix, weight: Array | None, axis: int) -> Confusion:
    counts = count_decisions(sample.truth, known_decisions(sample, decided), weight, axis)
    return without_unknown(counts, sample.unknown, weight, axis)
