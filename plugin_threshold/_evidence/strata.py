"""How a metric of a population could differ from its estimate, given a few labels: draws by strata of the scores.

The curve's own draws will not do. Most rows have low scores and few labels, so its prior would decide how many
positives hide there. Here the labels of each stratum decide that, and the curve only says where in it they are.
"""

import copy
from collections.abc import Sequence

import numpy as np

from .._counts.confusion import Confusion
from .._counts.cuts import run_starts
from .._population.population import Expected
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric

_DRAWS = 2000
_LABELS_IN_A_STRATUM = 10
_TINY = 1e-12


class Strata:
    """Draws of how many unlabelled rows are positive in each stratum. It serves in the place of a `Bootstrap`.

    Decisions are for `expected.rows()`. No stratum is divided by any of `decisions`, of which the first is the rule's.
    """

    n_draws = _DRAWS

    def __init__(self, expected: Expected, decisions: Sequence[Array], random: np.random.Generator) -> None:
        bins = expected.bins
        self._bins = bins
        self._segments = expected.population.labelled.task.segments

        # A stratum ends after so many labels, and where the pool, a gap or a decision does.
        n_labels = bins.positives + bins.negatives
        kinds = [expected.parts, bins.in_gap, *map(self._of_bins, decisions)]
        runs = np.unique(np.concatenate([run_starts(kind) for kind in kinds]))
        self._starts = _divide(runs, n_labels)
        self._parts = expected.parts[self._starts]
        self._sides = self._of_bins(decisions[0])[self._starts].astype(np.intp)
        self._seed = int(random.integers(2**32))

        # Pseudo-rows in every segment would add up to a bias in their sum.
        self._pooled = self._draw_positives(self._pseudo_rows(self._sides))
        self._apart = self._draw_positives(self._pseudo_rows(2 * self._parts + self._sides))

    def values(self, metric: AveragedMetric, decisions: Sequence[Array], *, as_rival: bool = False) -> Array:
        """Draw the metric, in shape (n_draws,). A rival is judged on the same draws."""
        if metric.across in ("gap", "ratio", "each"):
            return metric.of_all(self._count(decisions[0], self._apart)).value
        counts = self._count(decisions[0], self._pooled)
        return metric.of_all(counts[:, 0] if metric.across is None else counts).value

    def part_values(self, metric: AveragedMetric, decisions: Sequence[Array]) -> Array:
        """Draw a metric of one confusion matrix for each segment, in shape (n_draws, n_segments)."""
        return metric.of_counts(self._count(decisions[0], self._apart)).value

    def bias(self, metric: AveragedMetric, decisions: Sequence[Array]) -> float:
        """Give no correction: an estimate is of expected counts, and not of a few observed ones."""
        return 0.0

    def without_pseudo_rows(self) -> "Strata":
        """Make a copy whose draws allow only for what was seen."""
        plain = copy.copy(self)
        plain._pooled = plain._apart = self._draw_positives(np.zeros(len(self._starts)))
        return plain

    def _of_bins(self, decided: Array) -> Array:
        return decided[: len(self._bins.scores)].astype(bool)

    def _sums(self, values: Array) -> Array:
        """Add up a value of each bin over each stratum."""
        return np.add.reduceat(values, self._starts, dtype=np.float64)

    def _pseudo_rows(self, groups: Array) -> Array:
        """Share a pseudo-row out over each group of strata, by their unlabelled rows. It stands for the unseen."""
        unlabelled = self._sums(self._bins.unlabelled * ~self._bins.in_gap)
        return unlabelled / np.bincount(groups, unlabelled).clip(1)[groups]

    def _draw_positives(self, pseudo_rows: Array) -> Array:
        """Draw the positives among the unlabelled rows, in shape (n_draws, n_strata).

        Each class gets a gamma weight for its labels, so that their ratio is a beta draw of the stratum's rate.
        """
        bins = self._bins
        random = np.random.default_rng(self._seed)
        n_labels = bins.positives + bins.negatives
        unlabelled = self._sums(bins.unlabelled)
        rate = self._mean_rate(bins.unlabelled)
        labelled_rate = self._mean_rate(n_labels)

        in_gap = bins.in_gap[self._starts]
        weights = []
        for seen, own, where_seen in (
            (bins.positives, rate, labelled_rate),
            (bins.negatives, 1 - rate, 1 - labelled_rate),
        ):
            # The curve counts as one more label. Labels at one end of a stratum are moved to its middle by the curve.
            weight = random.gamma(self._sums(seen) + where_seen, size=(_DRAWS, len(rate))) * own / where_seen
            # As in `pseudo_rows.py`, half of the draws have the pseudo-rows of a class. In a gap, any rate is possible.
            has_pseudo_rows = random.random((_DRAWS, 1)) < 0.5
            unseen = random.gamma(np.where(in_gap, 0.5, pseudo_rows * has_pseudo_rows))
            weights.append(weight * ~in_gap + unseen)
        positive, negative = weights
        drawn_rate = (positive + _TINY * rate) / (positive + negative + _TINY)
        return random.binomial(unlabelled.astype(np.int64), drawn_rate)

    def _mean_rate(self, weight: Array) -> Array:
        """Average the curve over each stratum. Without any weight, all its bins count alike."""
        weight = weight + _TINY
        rate = self._sums(weight * self._bins.rate) / self._sums(weight)
        return rate.clip(_TINY, 1 - _TINY)

    def _count(self, decided: Array, positives: Array) -> Confusion:
        """Count the outcomes of each draw and segment, in shape (n_draws, n_segments)."""
        flagged = self._of_bins(decided)
        tp, fp = self._count_classes(flagged, positives)
        fn, tn = self._count_classes(~flagged, positives)
        n_segments = 1 if self._segments is None else len(self._segments)
        to_segments = self._parts[:, None] == np.arange(n_segments)
        return Confusion(tp, fp, fn, tn)._map(lambda count: count @ to_segments)

    def _count_classes(self, chosen: Array, positives: Array) -> tuple[Array, Array]:
        """Count the positives and the negatives in some bins of each stratum, in shape (n_draws, n_strata)."""
        bins = self._bins
        unlabelled = self._sums(bins.unlabelled)
        n_chosen = self._sums(chosen * bins.unlabelled)
        expected = self._sums(bins.unlabelled * bins.rate)
        expected_chosen = self._sums(chosen * bins.unlabelled * bins.rate)

        # The class of which a draw has fewer than expected shrinks alike in all bins, and the other fills the rest.
        if_fewer = positives * expected_chosen / expected.clip(_TINY)
        share_of_negatives = (n_chosen - expected_chosen) / (unlabelled - expected).clip(_TINY)
        if_more = n_chosen - (unlabelled - positives) * share_of_negatives
        drawn = np.where(positives <= expected, if_fewer, if_more).clip(0, n_chosen)
        return self._sums(chosen * bins.positives) + drawn, self._sums(chosen * bins.negatives) + n_chosen - drawn


def _divide(runs: Array, n_labels: Array) -> Array:
    """Divide each run of bins into strata with about equally many labels, and give the first bin of each."""
    starts = [runs]
    for first, stop in zip(runs, [*runs[1:], len(n_labels)], strict=True):
        running = np.cumsum(n_labels[first:stop])
        n_strata = max(1, int(running[-1] // _LABELS_IN_A_STRATUM))
        lasts = running.searchsorted(running[-1] * np.arange(1, n_strata) / n_strata)
        starts.append(np.minimum(first + lasts + 1, stop - 1))
    return np.unique(np.concatenate(starts))
