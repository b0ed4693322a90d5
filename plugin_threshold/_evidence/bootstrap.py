"""How a metric varies from sample to sample, for fixed decisions: the Bayesian bootstrap (Rubin, 1981)."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, confusion_of, remainder
from .._counts.outcomes import count_rows, from_outcomes, is_plain, known_decisions, outcome_codes
from .._inputs.arrays import dense
from .._inputs.sample import Sample
from .._types import Array, Matrix
from ..metrics._averaged_metric import AveragedMetric

_DRAWS = 2000
_BLACK_BOX_DRAWS = 200
_MAX_BUCKETS = 1000
# The pseudo-counts of each class, for two rules that agree or not. Without them a cell of the confusion matrix that
# happens to be empty, or two rules that happen to agree, would look certain.
_PSEUDO_COUNTS = np.array([[0.125, 0.5], [0.5, 0.125]])


class Bootstrap:
    """One set of random weights on the rows, so that the draws for different decisions are paired.

    Examples, or whole groups, are dealt into buckets that share a weight, which bounds the cost for any number of rows.
    """

    def __init__(self, sample: Sample, random: np.random.Generator) -> None:
        units = sample.units()
        n_units = units.max() + 1
        if sample.groups is not None and n_units == 1:
            raise ValueError("All rows are in one group, which shows nothing of other groups. Check groups.")
        self.sample = sample
        self.weight = sample.weights()

        # Many labels get fewer buckets and fewer draws.
        n_columns = len(sample.task.classes)
        n_buckets = min(n_units, _MAX_BUCKETS, max(100, 1_000_000 // n_columns))
        n_draws = min(_DRAWS, max(200, 2_000_000 // n_columns))
        self.bucket = random.permutation(n_units)[units] % n_buckets
        self.to_buckets = sparse.csr_array((self.weight, (self.bucket, np.arange(len(sample)))))  # (n_buckets, n_rows)

        self.draws = random.exponential(size=(n_draws, n_buckets))
        self.draws /= self.draws.mean(axis=1, keepdims=True)
        # By class, by a rule's decision, by that of the rule which it is compared with, and by draw.
        self.pseudo_counts = random.gamma(_PSEUDO_COUNTS[:, :, None], size=(2, 2, 2, n_draws))
        self.seed = int(random.integers(2**32))

    def values(self, metric: AveragedMetric, decisions: Sequence[Matrix], *, as_rival: bool = False) -> Array:
        """Draw the metric, in shape (n_draws,). Several sets of decisions for the same rows share the draws out.

        `as_rival` is for the rule that another is compared with.
        """
        n_draws = _BLACK_BOX_DRAWS if metric.needs_calls else len(self.draws)
        values = []
        for decided, which in _share_out(decisions, n_draws):
            if metric.needs_calls:
                values.append(self._of_black_box(metric, decided, which))
            else:
                values.append(self._of_counts(metric, decided, which, as_rival=as_rival))
        return np.concatenate(values)

    def part_values(self, metric: AveragedMetric, decisions: Sequence[Matrix]) -> Array:
        """Draw a metric of one confusion matrix for each label, class or segment, in shape (n_draws, n_parts)."""
        values = []
        for decided, which in _share_out(decisions, len(self.draws)):
            counts = self._count(decided, self.draws[which])
            (tn, fp), (fn, tp) = self.weight.mean() * self.pseudo_counts[..., which, None].sum(axis=2)
            values.append(metric.of_counts(counts + type(counts)(tp, fp, fn, tn)).value)
        return np.concatenate(values)

    def _of_counts(self, metric: AveragedMetric, decided: Matrix, which: slice, *, as_rival: bool) -> Array:
        draws = self.draws[which]
        if metric.average == "instance":
            terms = metric.combine.terms(count_rows(self.sample, decided))
            return metric.of_sums([self._sums(draws, term) for term in terms]).value

        counts = self._count(decided, draws)
        if metric.of_matrix is not None:
            costs = metric.of_matrix.costs_for(len(metric.task.classes))[self.sample.truth, decided]
            return metric.of_matrix.value(self._sums(draws, costs), counts.ap, counts.pp)
        if self.sample.task.kind != "binary":
            return metric.of_parts(counts).value

        # The pseudo-counts are shared out among any segments, but each has them all where it is judged alone.
        other_rules_axis = 1 if as_rival else 2
        (tn, fp), (fn, tp) = self._pseudo_weights[..., which, None].sum(axis=other_rules_axis)
        n_sharing = 1 if metric.across == "each" else counts.tp.shape[1]
        share = (counts.n > 0) / n_sharing
        counts = counts + type(counts)(share * tp, share * fp, share * fn, share * tn)

        # A total, such as a cost, is for as much weight as the sample has.
        scale = self.weight.sum() / counts.n.sum(axis=1, keepdims=True)
        counts = counts._map(lambda count: count * scale)
        if metric.across is None:
            counts = counts[:, 0]
        return metric.of_all(counts).value

    def _sums(self, draws: Array, values: Matrix) -> Array:
        """Add up a value of each row, or a row of values, under the weights of each draw."""
        return draws @ dense(self.to_buckets @ values)

    def _count(self, decided: Matrix, draws: Array) -> Confusion:
        """Count the outcomes of each draw and each label, class or segment, in shape (n_draws, n_parts)."""
        sample = self.sample
        if sample.task.kind == "binary" and not is_plain(sample):
            codes, n_codes = outcome_codes(sample, decided)
            by_bucket = sparse.csr_array((self.weight, (self.bucket, codes)), (draws.shape[1], n_codes))
            counts = from_outcomes(sample, draws @ by_bucket.toarray())
            return counts._map(lambda count: count.reshape(len(draws), -1))

        everyone = draws @ self.to_buckets.sum(axis=1)[:, None]
        if sample.unknown is not None:
            decided = known_decisions(sample, decided)
            everyone = everyone - self._sums(draws, sample.unknown)
        if sample.task.undecided is None:
            return self._count_decided(sample.truth, decided, draws, everyone)

        # Among several classes, the code -1 is in no class's column.
        is_undecided = decided < 0
        up = self._sums(draws, self._as_columns(np.where(is_undecided, sample.truth, -1)))
        undecided = up.sum(axis=1, keepdims=True)
        counts = self._count_decided(np.where(is_undecided, -1, sample.truth), decided, draws, everyone - undecided)
        return confusion_of([*counts, up, remainder(undecided, up)])

    def _count_decided(self, truth: Matrix, decided: Matrix, draws: Array, everyone: Array) -> Confusion:
        truth = self._as_columns(truth)
        decided = self._as_columns(decided)
        outcomes = (truth.multiply(decided), decided > truth, truth > decided)
        by_bucket = np.hstack([(self.to_buckets @ outcome).toarray() for outcome in outcomes])
        tp, fp, fn = np.hsplit(draws @ by_bucket, 3)
        return Confusion(tp, fp, fn, remainder(everyone, tp + fp + fn))

    def _as_columns(self, codes: Matrix) -> Matrix:
        """Turn encoded labels into a sparse matrix with a column for each label or class. Two classes have one."""
        if self.sample.task.kind == "multiclass":
            return sparse.csr_array(codes[:, None] == np.arange(len(self.sample.task.classes)))
        return sparse.csr_array(codes[:, None] if codes.ndim == 1 else codes)

    @cached_property
    def _pseudo_weights(self) -> Array:
        """The pseudo-counts, each as heavy as what an average example or group has of its class."""
        truth = self.sample.truth
        units = self.sample.units()
        n_units = [len(np.unique(units[truth == side])) for side in (False, True)]
        typical = np.bincount(truth, self.weight, 2) / np.maximum(n_units, 1)
        return self.pseudo_counts * typical[:, None, None, None]

    def _of_black_box(self, metric: AveragedMetric, decided: Matrix, which: slice) -> Array:
        """Evaluate a function of labels on each draw. It may take no weights, so its rows are repeated instead."""
        n_buckets = self.draws.shape[1]
        values = []
        for draw in range(which.start, which.stop):
            picks = np.random.default_rng([self.seed, draw]).integers(n_buckets, size=n_buckets)
            n_copies = np.bincount(picks, minlength=n_buckets)[self.bucket]
            rows = np.repeat(np.arange(len(self.sample)), n_copies)
            drawn = self.sample.take(rows)
            values.append(metric.of_decisions(drawn.truth, decided[rows], drawn.weight, drawn.metric_params))
        return np.array(values)


def _share_out(decisions: Sequence[Matrix], n_draws: int) -> Iterator[tuple[Matrix, slice]]:
    """Pair each set of decisions with its share of the draws."""
    for decided, share in zip(decisions, np.array_split(np.arange(n_draws), len(decisions)), strict=True):
        yield decided, slice(share[0], share[-1] + 1)
