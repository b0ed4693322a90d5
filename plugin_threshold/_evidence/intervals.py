"""Estimates and intervals for the decisions on one sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from .._counts.confusion import Confusion, total
from .._counts.effective import effective_counts
from .._counts.outcomes import count_sample
from .._inputs.sample import Sample
from .._tuning.checks import is_tunable
from .._types import Array, Matrix
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._averages import Agreement
from ..metrics._expression import Values
from ..metrics._properties import trials_of
from .findings import Estimate
from .resampling import Bootstrap, cross_decisions, resampled_rules
from .tuned import TunedRuleOnSample

# A cross-validated decision depends on the labels of the other folds, which reweighting rows cannot see. This factor
# was set on simulated scores, and is checked on real ones: see benchmarks/evidence/coverage.py.
_CROSSED_WIDENING = 1.1
# Between two similar rules the rows' luck cancels out. With exact thresholds, which follow single labels, that
# dependence can be all that is left. Each of two rows then helps to decide the other, which doubles the variance.
_BOTH_EXACT_WIDENING = 2**0.5


class Evaluator:
    """Judges the `decisions` for a sample: one set by a fixed rule or, if `crossed`, some by cross-validation.

    Evaluators of one sample with the same `seed` reweight its rows alike.
    """

    def __init__(
        self, sample: Sample, plan: Plan, decisions: Sequence[Matrix], level: float, seed: int, *, crossed: bool
    ) -> None:
        self.sample, self.decisions, self.n_rare = sample, decisions, _count_rare(sample, plan)
        self._bootstrap = Bootstrap(sample, np.random.default_rng(seed))
        widening = _CROSSED_WIDENING if crossed else 1.0
        widening *= 1.0 if sample.groups is None else _for_few(self.n_rare, level)
        self._tail = float(ndtr(widening * ndtri((1 - level) / 2)))
        self._row_weight = 1.0 if sample.weight is None else float(sample.weight[0])
        is_even = sample.weight is None or np.ptp(sample.weight) == 0
        self._has_trials = bool(is_even and not crossed and sample.units().max() + 1 == len(sample))
        self._draws: dict[AveragedMetric, Array] = {}

    def value(self, metric: AveragedMetric, decisions: Sequence[Matrix] | None = None) -> float:
        """The metric of these decisions, or of others."""
        return float(np.mean([metric.on_sample(self.sample, decided) for decided in decisions or self.decisions]))

    def estimate(self, metric: AveragedMetric) -> Estimate:
        """The metric with its interval: Wilson's for a proportion of independent rows, and else the bootstrap's."""
        value = self.value(metric)
        if self._has_trials and (trials := _trials(metric, count_sample(self.sample, self.decisions[0]))):
            return self._wilson(value, trials, self._tail)
        estimate = self._around(value, self._draws_of(metric), self._tail)
        if metric.across not in ("gap", "ratio", "each"):
            return estimate
        # Resampling adds noise, which makes the worst segment look worse. So that end comes from the segments' own.
        hope = self._best_across_segments(metric)
        is_high = metric.across == "ratio" or (metric.across == "each" and metric.sign > 0)
        return estimate._replace(high=max(hope, value)) if is_high else estimate._replace(low=min(hope, value))

    def of_parts(self, metric: AveragedMetric, n_looks: int = 1) -> list[Estimate]:
        """A metric of one confusion matrix for each label, class or segment. It is NaN where it is undefined.

        The intervals are widened if they are `n_looks` of several that are searched for a fault.
        """
        counts = [count_sample(self.sample, decided) for decided in self.decisions]
        values = mean_where_defined([metric.of_counts(each) for each in counts]).tolist()
        if self._has_trials and (cells := trials_of(metric, len(counts[0]._counts()))) is not None:
            trials = cells @ np.array(counts[0]._counts())
            return [self._wilson(*pair, self._tail / n_looks) for pair in zip(values, trials, strict=True)]
        draws = self._bootstrap.part_values(metric, self.decisions).T
        return [self._around(*pair, self._tail / n_looks) for pair in zip(values, draws, strict=True)]

    def lead(self, metric: AveragedMetric, other: Sequence[Matrix], *, both_exact: bool = False) -> Estimate:
        """How much better these decisions are than others for the same rows. Positive is better, for a loss too."""
        tail = ndtr(ndtri(self._tail) * _BOTH_EXACT_WIDENING / _CROSSED_WIDENING) if both_exact else self._tail
        value = self.value(metric) - self.value(metric, other)
        draws = self._draws_of(metric) - self._bootstrap.values(metric, other, as_rival=True)
        return self._around(metric.sign * value, metric.sign * draws, tail)

    def _best_across_segments(self, metric: AveragedMetric) -> float:
        """The smallest gap, the largest ratio or the best worst segment that the rows allow."""
        n_segments = len(count_sample(self.sample, self.decisions[0]).tp)
        n_looks = n_segments if metric.across == "each" else max(1, n_segments * (n_segments - 1) // 2)
        parts = np.array(self.of_parts(replace(metric, across=None), n_looks))
        parts = parts[np.isfinite(parts).all(axis=1)]
        if metric.across == "each":
            return float(parts[:, 2].min(initial=np.inf) if metric.sign > 0 else parts[:, 1].max(initial=-np.inf))
        value, low, high = (parts if metric.across == "gap" else np.log(parts.clip(1e-12))).T
        # Newcombe's interval for a difference, of every pair.
        gap = (value[:, None] - value - np.hypot((value - low)[:, None], high - value)).max(initial=0.0)
        return float(gap if metric.across == "gap" else np.exp(-gap))

    def _draws_of(self, metric: AveragedMetric) -> Array:
        if metric not in self._draws:
            self._draws[metric] = self._bootstrap.values(metric, self.decisions)
        return self._draws[metric]

    def _around(self, value: float, draws: Array, tail: float) -> Estimate:
        draws = draws[~np.isnan(draws)]
        if np.isnan(value) or not len(draws):
            return Estimate(value, np.nan, np.nan)
        low, high = np.quantile(draws, [tail, 1 - tail], method="linear" if np.isfinite(draws).all() else "nearest")
        return Estimate(value, float(min(low, value)), float(max(high, value)))

    def _wilson(self, share: float, weight: float, tail: float) -> Estimate:
        n, z = weight / self._row_weight, -ndtri(tail)
        if n == 0:
            return Estimate(share, np.nan, np.nan)
        middle, half = (n * share + z**2 / 2) / (n + z**2), z * np.sqrt(n * share * (1 - share) + z**2 / 4) / (n + z**2)
        return Estimate(share, float(middle - half) if share > 0 else 0.0, float(middle + half) if share < 1 else 1.0)


def evaluator_of(
    tuned: TunedRuleOnSample, level: float, seed: int, decisions: Sequence[Matrix] | None = None
) -> Evaluator:
    """The evaluator of a rule. On the rows that tuned it, the search is cross-validated, if it was not yet."""
    sample, plan, rule, crossed = tuned.sample, tuned.plan, tuned.rule, tuned.needs_cross_validation
    if decisions is None:
        random = np.random.default_rng([seed, 1])
        decisions = cross_decisions(sample, plan, rule, random) if crossed else [rule._on(sample)]
    return Evaluator(sample, plan, decisions, level, seed, crossed=crossed)


def threshold_range(tuned: TunedRuleOnSample, level: float, seed: int) -> tuple[Any, Any]:
    """The range of the thresholds that other samples would give. That of a rule's own rows holds the rule."""
    rule, random = tuned.rule, np.random.default_rng([seed, 2])
    others = resampled_rules(tuned.sample, tuned.plan, rule, random) if tuned.can_retune else []
    # Thresholds for another power of a relative rule cannot be compared.
    numbers = [other._numbers() for other in others if repr(other.form) == repr(rule.form)] or [rule._numbers()]
    method: Any = "linear" if np.isfinite(numbers).all() else "nearest"
    low, high = np.quantile(numbers, [(1 - level) / 2, (1 + level) / 2], axis=0, method=method)
    if tuned.tuned_on_sample:
        low, high = np.minimum(low, rule._numbers()), np.maximum(high, rule._numbers())
    return (low, high) if np.ndim(low) else (float(low), float(high))


def mean_where_defined(repeats: Sequence[Values]) -> Array:
    """The mean over some repeats of the values that are defined, and NaN if none is."""
    value, undefined = (np.array(part) for part in zip(*repeats, strict=True))
    with np.errstate(invalid="ignore"):
        return np.where(undefined, 0.0, value).sum(axis=0) / (~undefined).sum(axis=0)


def _trials(metric: AveragedMetric, counts: Confusion) -> float | None:
    """Of how many rows the metric is a proportion, if it is one."""
    if metric.is_black_box or metric.task.kind == "multilabel" or metric.across not in (None, "pooled"):
        return None
    if metric.task.kind == "multiclass":
        is_share = isinstance(metric.combine, Agreement) and metric.name in ("accuracy", "error_rate", "zero_one_loss")
        if is_share or metric.name == "abstain_rate":
            return float(np.sum(counts.ap))
        if metric.shown_average != "micro" or metric.name not in ("precision", "recall"):
            return None
    cells = trials_of(metric, len(counts._counts()))
    return None if cells is None else float(cells @ total(counts)._counts())


def _for_few(n_groups: float, level: float) -> float:
    """The spread of a few groups is itself uncertain, and resampling them understates it: Student's correction."""
    n, end = max(n_groups, 3.0), (1 + level) / 2
    return float(stdtrit(n - 1, end) / ndtri(end) * np.sqrt((n + 1) / (n - 1)))


def _count_rare(sample: Sample, plan: Plan) -> float:
    """The effective rows or groups of the rarest class, of all grades but the commonest, or that have any label."""
    if sample.task.kind == "multilabel":
        has_label = np.asarray(sample.truth.sum(axis=1)).ravel() > 0
        return float(effective_counts(has_label, sample.weight, sample.units())[1])
    sizes = effective_counts(sample.truth, sample.weight, sample.units(), len(sample.task.classes))
    if sample.task.graded:
        return float(sizes.sum() - sizes.max())
    needs_one_class = sample.task.kind == "binary" and not sizes.all() and is_tunable(sample, plan)
    return float(sizes.max() if needs_one_class else sizes.min())
