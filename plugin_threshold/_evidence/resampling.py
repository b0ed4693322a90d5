"""Tuning again on other rows, to see how a rule varies and what the search does on rows that it has not seen."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, parallel_config
from scipy import sparse
from sklearn.utils import check_random_state

from .._calibration.bins import bin_tally
from .._calibration.smoothed import Smoothed, smooth_each
from .._counts.tally import Tally
from .._errors import InfeasibleError
from .._inputs.sample import Sample, at_known_rate
from .._inputs.scores import upright_scores
from .._progress import progress
from .._rule.rule import DecisionRule, make_rule
from .._tuning.checks import is_tunable
from .._tuning.tune import find_rule
from .._types import Array, Matrix
from ..forms._base import Plan
from ..metrics._objective import Objective
from ..search._plug_in import plug_in
from ..search._sweep import Sweep

# About how many cells all the repeated searches may go through, beyond the least that is needed.
_CELL_BUDGET = 4e6
_MOST_ROWS_TO_REWEIGHT = 20_000
_ROWS_IN_A_PASS = 50_000
N_FOLDS = 10

_Model = TypeVar("_Model")


def seed_from(random_state: Any) -> int:
    """Return a seed for NumPy's generators, from scikit-learn's `random_state`."""
    return int(check_random_state(random_state).randint(2**31))


def using_jobs(n_jobs: int | None) -> AbstractContextManager[Any]:
    """Let the searches on resamples inside use so many processes."""
    if n_jobs is None:
        return nullcontext()
    return parallel_config(n_jobs=n_jobs)


def cross_validate(
    sample: Sample,
    fit_each: Callable[[Iterable[Array], int], Iterable[_Model]],
    predict: Callable[[_Model, Sample], Matrix],
    random: np.random.Generator,
    n_folds: int = N_FOLDS,
    n_splits: int = 1,
) -> list[Matrix]:
    """Predict every row by what was fitted on the other folds, once for each of some random splits.

    `fit_each` is given the training rows of all folds, and their number, so that it can fit them together.
    """
    splits = [stratified_order(sample, random) % n_folds for _ in range(n_splits)]
    training_rows = (np.flatnonzero(split != fold) for split in splits for fold in np.unique(split))
    models = iter(list(fit_each(training_rows, n_splits * n_folds)))

    predictions = []
    for split in splits:
        held_out = [np.flatnonzero(split == fold) for fold in np.unique(split)]
        parts = [predict(next(models), sample.take(rows)) for rows in held_out]
        if sparse.issparse(parts[0]):
            stacked = sparse.vstack(parts, format="csr")
        else:
            stacked = np.concatenate(parts)
        predictions.append(stacked[np.argsort(np.concatenate(held_out))])
    return predictions


def cross_decisions(sample: Sample, plan: Plan, rule: DecisionRule, random: np.random.Generator) -> list[Matrix]:
    """Cross-validate the search, as often as is affordable. A fold that gives no rule is decided by `rule`."""
    n_searches = _affordable(sample, plan, rule, least=5, most=50)
    n_folds = min(n_searches, N_FOLDS)

    def decide(retuned: DecisionRule | None, held_out: Sample) -> Matrix:
        return (retuned or rule)._on(held_out)

    return cross_validate(sample, _Retuner(sample, plan, "fold"), decide, random, n_folds, n_searches // n_folds)


def resampled_rules(sample: Sample, plan: Plan, rule: DecisionRule, random: np.random.Generator) -> list[DecisionRule]:
    """Tune rules on bootstrap resamples of the examples, or of whole groups."""
    units = sample.units()
    n_units = units.max() + 1
    n_resamples = _affordable(sample, plan, rule, least=20, most=100)

    def draw_rows() -> Array:
        n_copies = np.bincount(random.integers(n_units, size=n_units), minlength=n_units)
        return repeat_in_passes(n_copies[units])

    resamples = (draw_rows() for _ in range(n_resamples))
    rules = _Retuner(sample, plan, "resample")(resamples, n_resamples)
    return [other for other in rules if other is not None]


def repeat_in_passes(n_copies: Array) -> Array:
    """List each row so many times, once in each pass through the rows. Every copy of a group then keeps its order."""
    return np.concatenate([np.flatnonzero(n_copies > done) for done in range(n_copies.max())])


def stratified_order(sample: Sample, random: np.random.Generator) -> Array:
    """Give each row its example's place in a shuffled order that is sorted by class. Its remainders are folds."""
    units = sample.units()
    mean_class = np.zeros(units.max() + 1)
    if sample.task.kind != "multilabel":
        mean_class = np.bincount(units, sample.truth) / np.bincount(units)
    order = np.lexsort((random.random(len(mean_class)), mean_class))
    return np.argsort(order)[units]


def rescale_weights(part: Sample, whole: Sample) -> Sample:
    """Weight some rows to stand for all. A limit such as pp <= 500 is meant for the whole sample."""
    return replace(part, weight=part.weights() * (len(whole) / len(part)))


def _affordable(sample: Sample, plan: Plan, rule: DecisionRule, *, least: int, most: int) -> int:
    """Say how often the search can be repeated in little time."""
    if plan.metric.needs_calls:
        return least
    # Each threshold costs about as much as 2,000 more cells, and ten times that if it has a smooth curve to fit.
    if plan.search_for(sample).smooths and plan.form.part:
        cells_per_threshold = 20_000
    else:
        cells_per_threshold = 2000
    cells_per_round = sample.scores.size + cells_per_threshold * np.size(rule._numbers())
    return int(np.clip(_CELL_BUDGET / (plan.form.rounds * cells_per_round), least, most))


class _Retuner:
    """Tunes a rule on each of many resamples of one sample. Signs of life call a resample `what`.

    For two classes and few rows, the fixed cost of a search is most of its time. Then the scores are sorted once, a
    resample is a weight for each row, and a few resamples are searched in one pass.
    """

    def __init__(self, sample: Sample, plan: Plan, what: str) -> None:
        self.sample = sample
        self.plan = plan
        self.what = what
        self.search = plan.search_for(sample)

    def __call__(self, resamples: Iterable[Array], total: int) -> Iterable[DecisionRule | None]:
        """Give the rule for the rows of each resample, or None if they cannot give one."""
        resamples = progress(resamples, self.what, total)
        if self._can_sort_once():
            return self._from_tallies(resamples)
        # One threshold for a metric of the counts is found faster than its rows can be sent to a process.
        is_slow = not self.plan.form.is_single or self.plan.metric.is_black_box
        return Parallel(n_jobs=None if is_slow else 1)(delayed(self._from_rows)(rows) for rows in resamples)

    def _can_sort_once(self) -> bool:
        """Say whether a tally of each resample is all that the search needs."""
        sample = self.sample
        constraints = self.plan.objective.constraints
        if sample.task.kind != "binary" or not self.plan.form.is_single or self.plan.metric.is_black_box:
            return False
        if sample.instances is not None or sample.has_missed or sample.task.positive_rate is not None:
            return False
        if not self.search.sweeps or constraints.confidence is not None or constraints.on_totals():
            return False
        # A smooth curve must know how many rows a weight stands for, which a tally does not say.
        if self.search.smooths and (sample.weight is not None or sample.row_ids is not None):
            return False
        return len(sample) <= _MOST_ROWS_TO_REWEIGHT

    def _from_tallies(self, resamples: Iterable[Array]) -> Iterator[DecisionRule | None]:
        """Tune on each resample as a new weighting of the scores, which are sorted once."""
        sample = self.sample
        objective = self.plan.objective.for_weight(sample.weight)
        scores, entry = np.unique(sample.upright(self.plan.direction).scores, return_inverse=True)
        codes = entry + len(scores) * sample.truth

        def tally_of(rows: Array) -> Tally:
            weight = None if sample.weight is None else sample.weight[rows]
            sums = np.bincount(codes[rows], weight, 2 * len(scores))
            negatives, positives = sums.reshape(2, -1).astype(np.float64)
            kept = np.flatnonzero(negatives + positives)
            return Tally(scores[kept], positives[kept], negatives[kept])

        tallies = map(tally_of, resamples)
        batch_size = max(1, _ROWS_IN_A_PASS // len(sample))
        while batch := list(islice(tallies, batch_size)):
            for tally, threshold in zip(batch, self._thresholds(batch, objective).tolist(), strict=True):
                has_both_classes = tally.positives.any() and tally.negatives.any()
                if np.isfinite(threshold) and (objective.constraints or has_both_classes):
                    yield make_rule(self.plan, upright_scores(threshold, self.plan.direction))
                else:
                    yield None

    def _thresholds(self, tallies: list[Tally], objective: Objective) -> Array:
        """Search each resample as a part of one tally. One that has no threshold gets NaN."""
        if not self.search.smooths:
            return _plug_in_thresholds(Tally.join(tallies), objective)
        if objective.constraints:
            to_smooth = tallies
        else:
            to_smooth = [bin_tally(tally) for tally in tallies]
        smoothed = smooth_each(Tally.join(to_smooth))
        thresholds = _plug_in_thresholds(smoothed.tally, objective, smoothed)
        # Where the curve is not trusted, the observed counts decide.
        for part in np.flatnonzero(np.isnan(thresholds)).tolist():
            (thresholds[part],) = _plug_in_thresholds(tallies[part], objective)
        return thresholds

    def _from_rows(self, rows: Array) -> DecisionRule | None:
        """Tune on some rows as on any sample. Give None if they allow no rule."""
        whole = self.sample
        plan = self.plan
        sample = whole.take(rows)
        if whole.groups is not None:
            # Each copy of a group stands for another group like it.
            starts_a_pass = np.diff(rows, prepend=-1) <= 0
            copy_number = np.cumsum(starts_a_pass)
            sample = replace(sample, groups=whole.units()[rows] + copy_number * len(whole))
        if not is_tunable(sample, plan):
            return None
        sample = at_known_rate(sample)
        if plan.objective.constraints.on_totals() and not plan.metric.is_black_box:
            sample = rescale_weights(sample, whole)
        try:
            found = find_rule(sample, plan)
        except InfeasibleError:
            return None
        return make_rule(plan, found.threshold, **found.fields)


def _plug_in_thresholds(tally: Tally, objective: Objective, smoothed: Smoothed | None = None) -> Array:
    return tally.thresholds(plug_in(Sweep(tally, objective), smoothed))
