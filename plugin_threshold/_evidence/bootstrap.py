"""How a metric varies from sample to sample, for fixed decisions: the Bayesian bootstrap (Rubin, 1981)."""

import copy
from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, confusion_of, remainder
from .._counts.outcomes import count_rows, count_sample, from_outcomes, known_decisions, outcome_codes
from .._inputs.arrays import dense
from .._inputs.labels import UNDECIDED
from .._inputs.sample import Sample
from .._types import Array, Matrix, Numbers
from ..metrics._averaged_metric import AveragedMetric
from .jackknife import bias_of, jackknife, range_of
from .pseudo_rows import PseudoRows, swap_labels
from .resampling import repeat_in_passes

_DRAWS = 2000
_BLACK_BOX_DRAWS = 200
_MAX_BUCKETS = 1000


class Bootstrap:
    """One set of random weights on the rows, so that the draws for different decisions are paired.

    Examples, or whole groups, are dealt into buckets that share a weight, which bounds the cost for any number of rows.
    `budget` is the most rows that a rule may flag.
    """

    def __init__(self, sample: Sample, random: np.random.Generator, budget: int | None = None) -> None:
        units = sample.units()
        n_units = units.max() + 1
        if sample.groups is not None and n_units == 1:
            raise ValueError("All rows are in one group, which shows nothing of other groups. Check groups.")
        self.sample = sample
        self.budget = budget
        self.weight = sample.weights()

        # Many labels get fewer buckets and fewer draws.
        n_columns = len(sample.task.classes)
        n_buckets = min(n_units, _MAX_BUCKETS, max(100, 1_000_000 // n_columns))
        n_draws = min(_DRAWS, max(200, 2_000_000 // n_columns))
        self.n_draws = n_draws
        self.bucket = random.permutation(n_units)[units] % n_buckets
        self.to_buckets = sparse.csr_array((self.weight, (self.bucket, np.arange(len(sample)))))  # (n_buckets, n_rows)

        self.draws = random.exponential(size=(n_draws, n_buckets))
        self.draws /= self.draws.mean(axis=1, keepdims=True)
        self.pseudo_rows = PseudoRows(sample, n_draws, random)
        self.seed = int(random.integers(2**32))

    def values(self, metric: AveragedMetric, decisions: Sequence[Matrix], *, as_rival: bool = False) -> Array:
        """Draw the metric, in shape (n_draws,). Several sets of decisions for the same rows share the draws out.

        `as_rival` is for the rule that another is compared with.
        """
        n_draws = _BLACK_BOX_DRAWS if metric.needs_calls else len(self.draws)
        values = []
        for decided, which in _share_out(decisions, n_draws):
            if metric.needs_calls:
                values.append(self._draw_by_calls(metric, decided, which))
            elif metric.average == "instance":
                values.append(self._draw_mean_of_rows(metric, decided, which, as_rival=as_rival))
            elif metric.is_mean_of_parts:
                values.append(self._draw_mean_of_parts(metric, decided, which, as_rival=as_rival))
            else:
                values.append(self._draw_by_counts(metric, decided, which, as_rival=as_rival))
        return np.concatenate(values)

    def part_values(self, metric: AveragedMetric, decisions: Sequence[Matrix]) -> Array:
        """Draw a metric of one confusion matrix for each label, class or segment, in shape (n_draws, n_parts)."""
        values = []
        for decided, which in _share_out(decisions, len(self.draws)):
            counts = self._draw_counts(decided, which) + self.pseudo_rows.in_each_part(decided, which)
            values.append(metric.of_counts(self._at_known_rate(counts)).value)
        return np.concatenate(values)

    def bias(self, metric: AveragedMetric, decisions: Sequence[Matrix]) -> float:
        """Estimate by how much an average over parts is too high on samples of this size."""
        biases = [bias_of(metric, self._count_buckets(decided), self.weight.mean()) for decided in decisions]
        return float(np.mean(biases))

    def without_pseudo_rows(self) -> "Bootstrap":
        """Make a copy with the same weights on the real rows, and no others."""
        plain = copy.copy(self)
        plain.pseudo_rows = self.pseudo_rows.none()
        return plain

    def _draw_by_counts(self, metric: AveragedMetric, decided: Matrix, which: slice, *, as_rival: bool) -> Array:
        """Evaluate the metric on the counts of each draw."""
        counts = self._draw_counts(decided, which)
        pseudo_counts, pseudo_cost = self._pseudo_counts(metric, decided, which, as_rival=as_rival)
        counts = self._at_known_rate(counts + pseudo_counts)

        # A total, such as a cost, is for as much weight as the sample has.
        observed = count_sample(self.sample, decided)
        scale = np.sum(observed.n) / counts.n.sum(axis=1)
        counts = counts._map(lambda count: count * scale[:, None])
        if self.budget is not None and decided.any():
            counts = _counts_within_budget(counts, observed.pp * self.budget / decided.sum())
        if metric.of_matrix is not None:
            costs = metric.of_matrix.costs_for(len(metric.task.classes))[self.sample.truth, decided]
            total_cost = scale * (self._sums(which, costs) + pseudo_cost)
            return metric.of_matrix.value(total_cost, counts.ap, counts.pp)
        if self.sample.task.kind == "binary" and metric.across is None:
            counts = counts[:, 0]
        return metric.of_all(counts).value

    def _draw_mean_of_rows(self, metric: AveragedMetric, decided: Matrix, which: slice, *, as_rival: bool) -> Array:
        """Average the rows' own values under the weights of each draw."""
        terms = metric.combine.terms(count_rows(self.sample, decided))
        pseudo_counts, pseudo_weights = self.pseudo_rows.of_instances(which, as_rival=as_rival)
        pseudo_terms = metric.combine.terms(pseudo_counts)

        # An instance counts once, with the weight of its first row.
        to_buckets = self.to_buckets[:, self.sample.instance_starts()]
        sums = []
        for term, pseudo in zip(terms, pseudo_terms, strict=True):
            sums.append(self.draws[which] @ (to_buckets @ term) + pseudo_weights @ pseudo)
        return metric.of_sums(sums).value

    def _draw_mean_of_parts(self, metric: AveragedMetric, decided: Matrix, which: slice, *, as_rival: bool) -> Array:
        """Draw an average over parts around its value without bias, from each bucket's influence on it."""
        bias, influence = jackknife(metric, self._count_buckets(decided))
        counts = count_sample(self.sample, decided)
        pseudo_counts, _ = self._pseudo_counts(metric, decided, which, as_rival=as_rival)
        # Unseen errors would be spread over the parts, where they count for more than all in one.
        n_parts = len(counts.tp)
        value = metric.of_parts(counts).value
        with_a_share = metric.of_parts(pseudo_counts._map(lambda count: count / n_parts) + counts).value
        values = value - bias + n_parts * (with_a_share - value) + self.draws[which] @ influence
        return values.clip(*range_of(metric, counts))

    def _pseudo_counts(
        self, metric: AveragedMetric, decided: Matrix, which: slice, *, as_rival: bool
    ) -> tuple[Confusion, Numbers]:
        """Count the pseudo-rows of some draws (n_draws, n_parts), and give what they cost by a cost matrix."""
        if self.sample.task.kind == "multiclass":
            return self.pseudo_rows.of_classes(metric, decided, which, as_rival=as_rival)
        if metric.across not in ("gap", "ratio", "each"):
            return self.pseudo_rows.in_one_part(metric, decided, which, as_rival=as_rival), 0.0
        has_rows = count_sample(self.sample, decided).n > 0
        counts = self.pseudo_rows.in_each_part(decided, which, as_rival=as_rival)
        return counts._map(lambda count: count * has_rows), 0.0

    def _at_known_rate(self, counts: Confusion) -> Confusion:
        """Weight the classes of each draw (n_draws, n_parts) to any positive rate that is known, and so cannot vary."""
        rate = self.sample.task.positive_rate
        if rate is None:
            return counts
        drawn_rate = counts.ap.sum(axis=1, keepdims=True) / counts.n.sum(axis=1, keepdims=True)
        # The counts of positives and of negatives alternate.
        factors = cycle([rate / drawn_rate, (1 - rate) / (1 - drawn_rate)])
        return confusion_of([count * factor for count, factor in zip(counts._counts(), factors, strict=False)])

    def _sums(self, which: slice, values: Array) -> Array:
        """Add up a value of each row under the weights of each draw."""
        return self.draws[which] @ (self.to_buckets @ values)

    def _draw_counts(self, decided: Matrix, which: slice) -> Confusion:
        """Count the outcomes of each draw and each label, class or segment, in shape (n_draws, n_parts)."""
        return self._count_buckets(decided)._map(lambda count: self.draws[which] @ count)

    def _count_buckets(self, decided: Matrix) -> Confusion:
        """Count the outcomes of each bucket and each label, class or segment, in shape (n_buckets, n_parts)."""
        sample = self.sample
        n_buckets = self.draws.shape[1]
        if sample.task.kind == "binary":
            codes, n_codes = outcome_codes(sample, decided)
            sums = np.bincount(self.bucket * n_codes + codes, self.weight, n_buckets * n_codes)
            counts = from_outcomes(sample, sums.reshape(n_buckets, n_codes))
            return counts._map(lambda count: count.reshape(n_buckets, -1))

        everyone = self.to_buckets.sum(axis=1)[:, None]
        if sample.unknown is not None:
            decided = known_decisions(sample, decided)
            everyone = everyone - dense(self.to_buckets @ sample.unknown)
        if sample.task.undecided is None:
            return self._count_decided(sample.truth, decided, everyone)

        # Among several classes, an undecided row is in no class's column.
        is_undecided = decided == UNDECIDED
        up = dense(self.to_buckets @ self._as_columns(np.where(is_undecided, sample.truth, UNDECIDED)))
        undecided = up.sum(axis=1, keepdims=True)
        decided_truth = np.where(is_undecided, UNDECIDED, sample.truth)
        counts = self._count_decided(decided_truth, decided, remainder(everyone, undecided))
        return confusion_of([*counts, up, remainder(undecided, up)])

    def _count_decided(self, truth: Matrix, decided: Matrix, everyone: Array) -> Confusion:
        """Count each label, or each class against the rest, given the weight of the decided rows in each bucket."""
        truth = self._as_columns(truth)
        decided = self._as_columns(decided)
        tp = (self.to_buckets @ truth.multiply(decided)).toarray()
        fp = (self.to_buckets @ (decided > truth)).toarray()
        fn = (self.to_buckets @ (truth > decided)).toarray()
        return Confusion(tp, fp, fn, remainder(everyone, tp + fp + fn))

    def _as_columns(self, codes: Matrix) -> Matrix:
        """Turn encoded labels into a sparse matrix with a column for each label or class."""
        if self.sample.task.kind == "multiclass":
            return sparse.csr_array(codes[:, None] == np.arange(len(self.sample.task.classes)))
        return sparse.csr_array(codes)

    def _draw_by_calls(self, metric: AveragedMetric, decided: Matrix, which: slice) -> Array:
        """Evaluate a function of labels on each draw. It may take no weights, so its rows are repeated instead."""
        n_buckets = self.draws.shape[1]
        values = []
        for draw in range(which.start, which.stop):
            random = np.random.default_rng([self.seed, draw])
            n_copies = np.bincount(random.integers(n_buckets, size=n_buckets), minlength=n_buckets)
            rows = repeat_in_passes(n_copies[self.bucket])
            if self.budget is not None:
                rows = _rows_within_budget(rows, decided, self.budget, random)
            drawn = swap_labels(self.sample.take(rows), random)
            values.append(metric.of_decisions(drawn.truth, decided[rows], drawn.weight, drawn.metric_params))
        return np.array(values)


def _rows_within_budget(rows: Array, flagged: Array, budget: int, random: np.random.Generator) -> Array:
    """Drop the flagged rows of a draw that exceed the budget. If the sample fills it, so does every draw."""
    drawn = random.permutation(rows[flagged[rows]])
    if flagged.sum() == budget:
        drawn = np.append(drawn, random.choice(np.flatnonzero(flagged), budget))
    return np.concatenate([rows[~flagged[rows]], drawn[:budget]])


def _counts_within_budget(counts: Confusion, most_flagged: Numbers) -> Confusion:
    """Leave unflagged the share of each draw's flagged weight that exceeds a budget."""
    kept = np.minimum(most_flagged / counts.pp, 1)
    return Confusion(kept * counts.tp, kept * counts.fp, counts.ap - kept * counts.tp, counts.an - kept * counts.fp)


def _share_out(decisions: Sequence[Matrix], n_draws: int) -> Iterator[tuple[Matrix, slice]]:
    """Pair each set of decisions with its share of the draws."""
    for decided, share in zip(decisions, np.array_split(np.arange(n_draws), len(decisions)), strict=True):
        yield decided, slice(share[0], share[-1] + 1)
