"""Averages over small parts, such as macro F1 with rare labels.

A ratio of a few rows is biased. Over many labels the noise averages out, but the bias stays, and a bootstrap doubles
it. So these averages are judged by the jackknife (Quenouille, 1956), which leaves out one bucket of rows at a time.
"""

from typing import NamedTuple

import numpy as np

from .._counts.confusion import Confusion, ConfusionWithUndecided, confusion_of, remainder
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric


class Jackknife(NamedTuple):
    """The `bias` of a metric on a sample, and how much each bucket of rows adds to it, in shape (n_buckets,)."""

    bias: float
    influence: Array


def jackknife(metric: AveragedMetric, by_bucket: Confusion, *, may_lose_parts: bool = False) -> Jackknife:
    """Leave out each bucket in turn. `by_bucket` has the shape (n_buckets, n_parts).

    A part that would have no value without some bucket keeps it, unless `may_lose_parts` is set.
    """
    n_buckets = len(by_bucket.tp)
    # The other buckets stand for all rows, so that a total stays a total.
    scale = n_buckets / (n_buckets - 1)
    whole = by_bucket._map(lambda count: count.sum(axis=0))
    rest = by_bucket._map(lambda count: scale * remainder(count.sum(axis=0), count))
    if not may_lose_parts:
        is_lost = metric.value_of_part(rest).undefined
        rest = confusion_of(np.where(is_lost, np.array(whole._counts())[:, None], rest._counts()))
    changes: Array = np.nan_to_num(metric.of_parts(rest).value - metric.of_parts(whole).value, posinf=0, neginf=0)
    return Jackknife(bias=float((n_buckets - 1) * changes.mean()), influence=(changes.mean() - changes) / scale)


def bias_of(metric: AveragedMetric, by_bucket: Confusion, row_weight: float) -> float:
    """Estimate by how much an average is too high on samples of this size, with the parts that have no positive."""
    bias = jackknife(metric, by_bucket).bias
    counts = by_bucket._map(lambda count: count.sum(axis=0))
    is_unseen = undefined_parts(metric, counts) & (counts.ap == 0)
    if not is_unseen.any():
        return bias

    # The parts that rest on one row show what those with none are like (Good and Turing).
    from_unseen = jackknife(metric, by_bucket, may_lose_parts=True).bias - bias
    fall, rise = reach_of_parts(metric, counts, row_weight * is_unseen)
    return bias + float(np.clip(from_unseen, -rise, fall))


def undefined_parts(metric: AveragedMetric, counts: Confusion) -> Array:
    """Mark the parts of an average for which these rows give no value, as they give no recall without a positive."""
    return metric.value_of_part(counts).undefined & (counts.n > 0)


def reach_of_parts(metric: AveragedMetric, counts: Confusion, added: Array) -> tuple[float, float]:
    """Find how far an average would fall or rise, if each part had rows of the `added` weight: all wrong or right."""
    all_right = counts + type(counts)(tp=added, tn=added)
    all_wrong = counts + type(counts)(fp=added, fn=added)
    value, *others = (float(metric.of_parts(each).value) for each in (counts, all_right, all_wrong))
    changes = np.nan_to_num(np.subtract(others, value))
    return float(-changes.min(initial=0)), float(changes.max(initial=0))


def range_of(metric: AveragedMetric, counts: Confusion) -> tuple[float, float]:
    """Find the lowest and the highest value that an average can have."""
    # A formula may have its extremes anywhere.
    if metric.base._name is None:
        return -np.inf, np.inf
    # Nor has a likelihood ratio a highest value.
    if "ratio" in metric.base._name:
        return 0.0, np.inf

    # A little weight in both classes gives every part a value.
    little = 1e-9 * counts.n
    positives = counts.ap + little
    negatives = counts.an + little
    extremes = [counts]
    for recall, fpr in ((1, 0), (0, 1), (1, 1), (0, 0)):
        extremes.append(Confusion(recall * positives, fpr * negatives, (1 - recall) * positives, (1 - fpr) * negatives))
    if metric.task.undecided is not None:
        extremes.append(ConfusionWithUndecided(little, little, little, little, up=positives, un=negatives))
    values = [metric.of_parts(extreme).value for extreme in extremes]
    if not np.isfinite(values).all():
        return -np.inf, np.inf
    return float(np.min(values)), float(np.max(values))
