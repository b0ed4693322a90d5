"""Resampling the rows, to see how a metric varies and what the search does on rows that it has not seen."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
from joblib import Parallel, delayed, parallel_config
from scipy import sparse
from sklearn.utils import check_random_state

from .._calibration.bins import bin_tally
from .._calibration.smoothed import Smoothed, smooth_each
from .._counts.confusion import Confusion, confusion_of, remainder
from .._counts.outcomes import count_rows, from_outcomes, is_plain, known_decisions, outcome_codes
from .._counts.tally import Tally
from .._errors import InfeasibleError
from .._inputs.sample import Sample
from .._inputs.scores import upright_scores
from .._progress import progress
from .._rule.rule import DecisionRule, make_rule
from .._tuning.checks import is_tunable
from .._tuning.tune import find_rule
from .._types import Array, Matrix
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._objective import Objective
from ..search._plug_in import plug_in
from ..search._sweep import Sweep

_DRAWS = 2000
_BLACK_BOX_DRAWS = 200
_MAX_BUCKETS = 1000
# Made-up rows of each class, for two rules that agree or not. Without them a cell of the confusion
# matrix that happens to be empty, or two rules that happen to agree, would look certain.
_UNSEEN_ROWS = np.array([[0.125, 0.5], [0.5, 0.125]])
# About how many cells all the repeated searches may go through, beyond the least that is needed.
_CELL_BUDGET = 4e6
_MOST_ROWS_TO_REWEIGHT, _ROWS_IN_A_PASS = 20_000, 50_000


def seed_from(random_state: Any) -> int:
    """A seed for NumPy's generators, from scikit-learn's `random_state`."""
    return int(check_random_state(random_state).randint(2**31))


def using_jobs(n_jobs: int | None) -> AbstractContextManager[Any]:
    """Let the searches on resamples inside use so many processes."""
    return nullcontext() if n_jobs is None else parallel_config(n_jobs=n_jobs)


class Bootstrap:
    """One set of random weights on the rows, so that the draws for different decisions are paired.

    Examples, or whole groups, are dealt into buckets that share a weight, which bounds the cost for any number of rows.
    """

    def __init__(self, sample: Sample, random: np.random.Generator) -> None:
        self.sample = sample
        examples = sample.units()
        if sample.groups is not None and examples.max() == 0:
            raise ValueError("All rows are in one group, which shows nothing of other groups. Check groups.")
        n_examples, n_columns = examples.max() + 1, len(sample.task.classes)
        n_buckets = min(n_examples, _MAX_BUCKETS, max(100, 1_000_000 // n_columns))
        self.bucket = random.permutation(n_examples)[examples] % n_buckets
        self.weight = sample.weights()
        self.draws = random.exponential(size=(min(_DRAWS, max(200, 2_000_000 // n_columns)), n_buckets))
        self.draws /= self.draws.mean(axis=1, keepdims=True)
        # By class, by a rule's decision, and by that of the rule which it is compared with.
        self.unseen = random.gamma(_UNSEEN_ROWS[:, :, None], size=(2, 2, 2, len(self.draws)))
        self.seed = random.integers(2**32)
        self.to_buckets = sparse.csr_array((self.weight, (self.bucket, np.arange(len(sample)))))

    def values(self, metric: AveragedMetric, decisions: Sequence[Matrix], *, as_rival: bool = False) -> Array:
        """Draws of the metric. Several sets of decisions for the same rows share the draws out.

        `as_rival` is for the rule that another is compared with.
        """
        is_called = metric.is_black_box and metric.of_matrix is None
        shares = np.array_split(np.arange(_BLACK_BOX_DRAWS if is_called else len(self.draws)), len(decisions))
        draw = self._of_black_box if is_called else partial(self._of_counts, as_rival=as_rival)
        return np.concatenate([draw(metric, *pair) for pair in zip(decisions, shares, strict=True)])

    def part_values(self, metric: AveragedMetric, decisions: Sequence[Matrix]) -> Array:
        """Draws (rows) of a metric of one confusion matrix, for each label, class or segment (columns)."""
        shares, values = np.array_split(np.arange(len(self.draws)), len(decisions)), []
        for decided, which in zip(decisions, shares, strict=True):
            (tn, fp), (fn, tp) = self.weight.mean() * self.unseen[..., which, None].sum(axis=2)
            counts = self._count(self.sample.truth, decided, self.draws[which])
            values.append(metric.of_counts(counts + type(counts)(tp, fp, fn, tn)).value)
        return np.concatenate(values)

    def _of_counts(self, metric: AveragedMetric, decided: Matrix, which: Array, *, as_rival: bool) -> Array:
        truth, draws = self.sample.truth, self.draws[which[0] : which[-1] + 1]
        if metric.average == "instance":
            terms = metric.combine.terms(count_rows(self.sample, decided))
            return metric.combine.finish([draws @ (self.to_buckets @ term) for term in terms]).value
        counts = self._count(truth, decided, draws)
        if metric.of_matrix is not None:
            costs = metric.of_matrix.costs_for(len(metric.task.classes))[truth, decided]
            return metric.of_matrix.value(draws @ (self.to_buckets @ costs), counts.ap, counts.pp)
        if self.sample.task.kind != "binary":
            return metric.of_parts(counts).value
        # The made-up rows are shared out among any segments, but each has them all where it is judged alone.
        (tn, fp), (fn, tp) = self._unseen_weight[..., which, None].sum(axis=1 if as_rival else 2)
        share = (counts.n > 0) / (1 if metric.across == "each" else counts.tp.shape[1])
        counts = counts + type(counts)(*(share * count for count in (tp, fp, fn, tn)))
        scale = self.weight.sum() / counts.n.sum(axis=1, keepdims=True)
        counts = counts._map(lambda count: count * scale)
        return metric.of_all(counts[:, 0] if metric.across is None else counts).value

    def _count(self, truth: Matrix, decided: Matrix, draws: Array) -> Confusion:
        """The counts of each draw (rows) and label, class or segment (columns)."""
        sample, everyone = self.sample, draws @ self.to_buckets.sum(axis=1)[:, None]
        if sample.task.kind == "binary" and not is_plain(sample):
            codes, n_codes = outcome_codes(sample, decided)
            sums = sparse.csr_array((self.weight, (self.bucket, codes)), (draws.shape[1], n_codes))
            return from_outcomes(sample, draws @ sums.toarray())._map(lambda count: count.reshape(len(draws), -1))
        if sample.unknown is not None:
            decided, everyone = (
                known_decisions(sample, decided),
                everyone - draws @ (self.to_buckets @ sample.unknown).toarray(),
            )
        if sample.task.undecided is not None:
            up = draws @ (self.to_buckets @ self._indicators(np.where(decided < 0, truth, -1))).toarray()
            undecided = up.sum(axis=1, keepdims=True)
            made = self._count_indicators(np.where(decided < 0, -1, truth), decided, draws, everyone - undecided)
            return confusion_of([*made, up, remainder(undecided, up)])
        return self._count_indicators(truth, decided, draws, everyone)

    def _count_indicators(self, truth: Matrix, decided: Matrix, draws: Array, everyone: Array) -> Confusion:
        truth, decided = self._indicators(truth), self._indicators(decided)
        outcomes = (truth.multiply(decided), decided > truth, truth > decided)
        tp, fp, fn = np.hsplit(draws @ np.hstack([(self.to_buckets @ outcome).toarray() for outcome in outcomes]), 3)
        return Confusion(tp, fp, fn, remainder(everyone, tp + fp + fn))

    def _indicators(self, codes: Matrix) -> Matrix:
        if self.sample.task.kind == "multiclass":
            return sparse.csr_array(codes[:, None] == np.arange(len(self.sample.task.classes)))
        return sparse.csr_array(codes[:, None] if codes.ndim == 1 else codes)

    @cached_property
    def _unseen_weight(self) -> Array:
        """The made-up rows, each as heavy as what an average example or group has of its class."""
        truth = self.sample.truth
        units = self.sample.units()
        n_units = [len(np.unique(units[truth == side])) for side in (False, True)]
        typical = np.bincount(truth, self.weight, 2) / np.maximum(n_units, 1)
        return self.unseen * typical[:, None, None, None]

    def _of_black_box(self, metric: AveragedMetric, decided: Matrix, which: Array) -> Array:
        """A function of labels may take no weights, so its rows are repeated instead."""
        values, n_buckets = [], self.draws.shape[1]
        for index in which:
            picks = np.random.default_rng([self.seed, index]).integers(n_buckets, size=n_buckets)
            rows = np.repeat(np.arange(len(self.sample)), np.bincount(picks, minlength=n_buckets)[self.bucket])
            drawn = self.sample.take(rows)
            values.append(metric.of_decisions(drawn.truth, decided[rows], drawn.weight, drawn.metric_params))
        return np.array(values)


def cross_decisions(sample: Sample, plan: Plan, rule: DecisionRule, random: np.random.Generator) -> list[Matrix]:
    """For each of some random splits into folds, every row's decision by a rule tuned on the other folds."""
    searches = _affordable(sample, plan, rule, least=5, most=50)
    n_folds = min(searches, 10)
    folds = [deal(sample, random) % n_folds for _ in range(searches // n_folds)]
    training = (np.flatnonzero(fold != index) for fold in folds for index in np.unique(fold))
    retuned, repeats = iter([*_Retuner(sample, plan)(training, "fold", len(folds) * n_folds)]), []
    for fold in folds:
        held_out = [np.flatnonzero(fold == index) for index in np.unique(fold)]
        rules = [next(retuned) or rule for _ in held_out]
        parts = [
            tuned._decide(sample.scores[rows], None if sample.segments is None else sample.segments[rows])
            for tuned, rows in zip(rules, held_out, strict=True)
        ]
        stacked = sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        repeats.append(stacked[np.argsort(np.concatenate(held_out))])
    return repeats


def resampled_rules(sample: Sample, plan: Plan, rule: DecisionRule, random: np.random.Generator) -> list[DecisionRule]:
    """Rules tuned on bootstrap resamples of the examples, or of whole groups."""
    examples = sample.units()
    n_examples, n_samples = examples.max() + 1, _affordable(sample, plan, rule, least=20, most=100)
    times = (
        np.bincount(random.integers(n_examples, size=n_examples), minlength=n_examples)[examples]
        for _ in range(n_samples)
    )
    rules = _Retuner(sample, plan)((np.repeat(np.arange(len(sample)), each) for each in times), "resample", n_samples)
    return [other for other in rules if other is not None]


def _affordable(sample: Sample, plan: Plan, rule: DecisionRule, *, least: int, most: int) -> int:
    if plan.metric.is_black_box and plan.metric.of_matrix is None:
        return least
    # Each threshold costs about as much as 2,000 more cells, and ten times that if it has a smooth curve to fit.
    smooths = plan.search_for(sample).smooths
    each = 20_000 if smooths and plan.form.part else 2000
    cells = plan.form.rounds * (sample.scores.size + each * np.size(rule._numbers()))
    return int(np.clip(_CELL_BUDGET / cells, least, most))


def deal(sample: Sample, random: np.random.Generator) -> Array:
    """A shuffled order of the examples, sorted by class, so that dealing them out gives stratified folds."""
    examples = sample.units()
    kind = np.zeros(examples.max() + 1)
    if sample.task.kind != "multilabel":
        kind = np.bincount(examples, sample.truth) / np.bincount(examples)
    return np.argsort(np.lexsort((random.random(len(kind)), kind)))[examples]


def as_heavy_as(whole: Sample, part: Sample) -> Sample:
    """Some rows, weighted to stand for all. A limit such as pp <= 500 is meant for the whole sample."""
    return replace(part, weight=(np.ones(len(part)) if part.weight is None else part.weight) * (len(whole) / len(part)))


def _plug_in_thresholds(tally: Tally, objective: Objective, smoothed: Smoothed | None = None) -> Array:
    return tally.thresholds(plug_in(Sweep(tally, objective), smoothed))


class _Retuner:
    """Tunes a rule on each of many resamples of one sample.

    For two classes and few rows, the fixed cost of a search is most of its time. Then the scores are sorted once, a
    resample is a weight for each row, and a few resamples are searched in one pass.
    """

    def __init__(self, sample: Sample, plan: Plan) -> None:
        self.sample, self.plan, constraints = sample, plan, plan.objective.constraints
        self.search = plan.search_for(sample)
        is_simple = sample.task.kind == "binary" and plan.form.is_single and not plan.metric.is_black_box
        is_simple &= self.search.sweeps and constraints.confidence is None and not constraints.on_totals()
        is_simple &= not self.search.smooths or (sample.weight is None and sample.row_ids is None)
        self.sorted = None
        if is_simple and len(sample) <= _MOST_ROWS_TO_REWEIGHT:
            self.sorted = np.unique(sample.upright(plan.direction).scores, return_inverse=True)

    def __call__(self, resamples: Iterable[Array], what: str, total: int) -> Iterator[DecisionRule | None]:
        """For the rows of each resample, the rule, or None if they cannot give one."""
        resamples = progress(resamples, what, total)
        if self.sorted is None:
            # One threshold for a metric of the counts is found faster than its rows can be sent to a process.
            is_slow = not self.plan.form.is_single or self.plan.metric.is_black_box
            yield from Parallel(n_jobs=None if is_slow else 1)(delayed(self._from_rows)(rows) for rows in resamples)
            return
        objective, tallies = self.plan.objective.for_weight(self.sample.weight), map(self._tally, resamples)
        while batch := list(islice(tallies, max(1, _ROWS_IN_A_PASS // len(self.sample)))):
            thresholds = self._thresholds(batch, objective)
            for tally, threshold in zip(batch, thresholds.tolist(), strict=True):
                is_tuned = np.isfinite(threshold) and (
                    objective.constraints or (tally.positives.any() and tally.negatives.any())
                )
                yield make_rule(self.plan, upright_scores(threshold, self.plan.direction)) if is_tuned else None

    def _thresholds(self, tallies: list[Tally], objective: Objective) -> Array:
        """Search each resample as a part of one tally. One that has no threshold gets NaN."""
        if not self.search.smooths:
            return _plug_in_thresholds(Tally.join(tallies), objective)
        to_smooth = tallies if objective.constraints else [bin_tally(tally) for tally in tallies]
        smoothed = smooth_each(Tally.join(to_smooth))
        thresholds = _plug_in_thresholds(smoothed.tally, objective, smoothed)
        for part in np.flatnonzero(np.isnan(thresholds)).tolist():
            (thresholds[part],) = _plug_in_thresholds(tallies[part], objective)
        return thresholds

    def _tally(self, rows: Array) -> Tally:
        assert self.sorted is not None
        (scores, entry), weight = self.sorted, None if self.sample.weight is None else self.sample.weight[rows]
        sums = np.bincount(entry[rows] + len(scores) * self.sample.truth[rows], weight, 2 * len(scores)).reshape(2, -1)
        kept = np.flatnonzero(sums[0] + sums[1])
        return Tally(scores[kept], 1.0 * sums[1, kept], 1.0 * sums[0, kept])

    def _from_rows(self, rows: Array) -> DecisionRule | None:
        whole, plan, sample = self.sample, self.plan, self.sample.take(rows)
        if whole.groups is not None:
            # Each copy of a group stands for another group like it.
            copy = np.arange(len(rows)) - np.searchsorted(rows, rows)
            sample = replace(sample, groups=whole.units()[rows] + copy * len(whole))
        if not is_tunable(sample, plan):
            return None
        if plan.objective.constraints.on_totals() and not plan.metric.is_black_box:
            sample = as_heavy_as(whole, sample)
        try:
            found = find_rule(sample, plan)
        except InfeasibleError:
            return None
        return make_rule(plan, found.threshold, **found.fields)
