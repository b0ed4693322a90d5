"""What a rule reaches on new rows that have no labels, if only their positive rate differs from labelled ones'."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.confusion import confusion_of
from .._counts.effective import effective_counts
from .._counts.outcomes import outcome_codes
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._properties import is_total
from .findings import Estimate
from .intervals import mean_value
from .mixture import Mixture, bin_edges, design_effect
from .resampling import seed_from

_DRAWS = 4000
_BLACK_BOX_DRAWS = 200
# It keeps an outcome that happens to be empty from looking impossible.
_PSEUDO_COUNT = 0.5


def count_for_mixture(sample: Sample, new_scores: Array) -> tuple[Array, dict[str, Array]]:
    """Count the independent negatives, positives and new rows that each bin is worth, in shape (3, n_bins).

    Also returns the bins' "edges", and the shares of the "labelled" and the "new" rows in each.
    """
    weight = sample.weights()
    examples = replace(sample, groups=None).units()
    class_sizes = effective_counts(sample.truth, sample.weight, examples)
    edges = bin_edges(sample.scores, sample.truth, weight, class_sizes)
    n_bins = len(edges) + 1

    cells = edges.searchsorted(sample.scores, "right") + n_bins * sample.truth
    labelled = np.bincount(cells, weight, 2 * n_bins).reshape(2, n_bins)
    new = np.bincount(edges.searchsorted(new_scores, "right"), minlength=n_bins)

    rows_per_weight = class_sizes / labelled.sum(axis=1)
    counts = np.vstack([labelled * rows_per_weight[:, None], new])
    if sample.groups is not None:
        counts /= design_effect(cells, weight, examples, sample.units())
    return counts, {"edges": edges, "labelled": labelled.sum(axis=0) / labelled.sum(), "new": new / new.sum()}


def draw_counts(
    now: Sample, decisions: Sequence[Array], class_sizes: Array, mixture: Mixture, random: np.random.Generator
) -> Array:
    """Draw the new rows' confusion counts, from draws of the rate and of how each class is decided.

    `now` are the labelled rows at the new rate, and `class_sizes` their independent negatives and positives. The result
    has shape (4 or 6, n_draws).
    """
    # A row for flagged, unflagged and any undecided rows, and a column for the positives and the negatives.
    by_repeat = [np.bincount(outcome_codes(now, decided)[0], now.weight, 6) for decided in decisions]
    counts = np.mean(by_repeat, axis=0).reshape(3, 2)[: _count_decisions(now.task)]

    rates = mixture.quantile(random.random(_DRAWS))
    class_shares = np.column_stack([rates, 1 - rates])

    # Each class's shares of the decisions have a Dirichlet distribution.
    rows = counts / counts.sum(axis=0) * class_sizes[::-1]
    drawn = random.gamma(rows + _PSEUDO_COUNT, size=(_DRAWS, *counts.shape))
    shares = drawn / drawn.sum(axis=1, keepdims=True) * class_shares[:, None]
    return counts.sum() * shares.reshape(_DRAWS, -1).T


def estimate_at_rate(
    metric: AveragedMetric, now: Sample, decisions: Sequence[Array], draws: Array, level: float
) -> Estimate:
    """Estimate a metric on the new rows, given the `draws` of `draw_counts`."""
    if metric.is_black_box:
        # Each row takes its share of the drawn count of its outcome.
        codes, _ = outcome_codes(now, decisions[0])
        share = now.weights() / np.bincount(codes, now.weight)[codes]
        samples = (replace(now, weight=share * counts[codes]) for counts in draws.T[:_BLACK_BOX_DRAWS])
        values = np.array([metric.on_sample(sample, decisions[0]) for sample in samples])
    else:
        values = metric.of_counts(confusion_of(draws)).value
    return Estimate.from_draws(mean_value(metric, now, decisions), values, (1 - level) / 2)


def estimate_without_labels(metric: AveragedMetric, decided: Array, level: float, random_state: Any) -> Estimate:
    """Estimate a metric of the decisions alone. A count is known exactly, and a rate has the interval of a share."""
    sizes = np.array([np.count_nonzero(decided == code) for code in (1, 0, -1)], dtype=np.float64)

    def values_of(sizes: Array) -> Array:
        # The labels make no difference, so half the rows of each decision are taken to be positive.
        halves = sizes[: _count_decisions(metric.task)] / 2
        return metric.of_counts(confusion_of(np.repeat(halves, 2, axis=0))).value

    value = float(values_of(sizes[:, None])[0])
    if is_total(metric):
        return Estimate(value, value, value)
    random = np.random.default_rng(seed_from(random_state))
    shares = random.dirichlet(sizes + _PSEUDO_COUNT, _DRAWS).T
    return Estimate.from_draws(value, values_of(shares), (1 - level) / 2)


def _count_decisions(task: Task) -> int:
    return 2 if task.undecided is None else 3
