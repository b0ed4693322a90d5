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
    """Return a confusion matrix for each instance: a row of a label matrix, or all the cells of a user's row."""
    if sample.task.kind == "multilabel":
        counts = _count_known(sample, decided, None, axis=1)
        return counts if sample.instances is None else sum_instances(counts, sample)
    starts = sample.instance_starts()
    tp, pp, ap = (_count_in_runs(flags, starts) for flags in (sample.truth & decided, decided, sample.truth))
    sizes = np.diff(starts, append=len(sample))
    return Confusion(tp, pp - tp, ap - tp, sizes - pp - ap + tp)


def sum_instances(counts: Confusion, sample: Sample) -> Confusion:
    """Add up the counts of each row of a sample over each instance."""
    starts = sample.instance_starts()
    return counts._map(lambda count: np.add.reduceat(count, starts))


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


def _count_in_runs(flags: Array, starts: Array) -> Array:
    """Count the True values from each start to the next."""
    places = np.flatnonzero(flags)
    return np.diff(places.searchsorted(starts), append=len(places)).astype(np.float64)
