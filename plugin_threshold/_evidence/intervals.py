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
from .._population.tune import rules_of_other_curves
from .._tuning.checks import is_tunable
from .._types import Array, Matrix
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._averages import Agreement
from ..metrics._expression import Values
from ..metrics._properties import needs_only_flagged_rows, trials_of
from .bootstrap import Bootstrap
from .findings import UNKNOWN, Estimate, across_parts, count_looks, percentile_interval
from .jackknife import range_of, reach_of_parts, undefined_parts
from .resampling import cross_decisions, resampled_rules
from .strata import Strata
from .tuned import TunedRuleOnSample

# A cross-validated decision depends on the labels of the other folds, which reweighting rows cannot see. This factor
# was set on simulated scores, and is checked on real ones: see benchmarks/evidence/coverage.py.
_CROSSED_WIDENING = 1.1
# Sampling error cancels in a paired difference. With exact thresholds, which follow single labels, that dependence can
# be all that is left. Each of two rows then helps to decide the other, which doubles the variance.
_BOTH_EXACT_WIDENING = 2**0.5
# The few labels of a population choose its threshold and judge it too: see benchmarks/few_labels/coverage.py.
_CHOSEN_WIDENING = 1.2
# In standard errors. A smaller bias is not worth the noise that its correction adds to an estimate.
_NEGLIGIBLE_BIAS = 0.25


class Evaluator:
    """Judges the `decisions` for a rule's sample: one set by the rule itself, or some by cross-validation.

    Evaluators of one sample with the same `seed` reweight its rows alike.
    """

    def __init__(self, tuned: TunedRuleOnSample, decisions: Sequence[Matrix], level: float, seed: int) -> None:
        sample = tuned.sample
        crossed = tuned.needs_cross_validation
        self._tuned = tuned
        self._level = level
        self._seed = seed
        self.sample = sample
        self.decisions = decisions
        self.n_rare = _count_rare(tuned.labelled, tuned.plan)
        if tuned.expected is not None and len(tuned.labelled) == tuned.n_rows:
            self.n_rare = np.inf  # There is no row left to label.
        # A label with an infinite threshold is known never to be given.
        self._may_be_given = np.isfinite(tuned.rule.threshold) if sample.task.kind == "multilabel" else np.True_
        self._has_only_flagged = tuned.has_only_flagged_rows
        self._expected = tuned.expected
        self._bootstrap = bootstrap_of(tuned, np.random.default_rng(seed))
        self._values: dict[AveragedMetric, float] = {}
        self._draws: dict[AveragedMetric, Array] = {}

        # An interval is widened by taking a smaller tail.
        widening = _CROSSED_WIDENING if crossed else 1.0
        if tuned.expected is not None and tuned.tuned_on_sample:
            widening = _CHOSEN_WIDENING
        if sample.groups is not None:
            widening *= _widening_for_few_units(self.n_rare, level)
        elif tuned.labelled.has_amounts():
            # Heavy pseudo-rows already give some room, so one factor is enough.
            widening = max(widening, _widening_for_few_units(self.n_rare, level))
        self._tail = _widened((1 - level) / 2, widening)

        # Rows of equal weight, decided by a fixed rule, are trials. They may not be independent ones.
        has_equal_weights = sample.weight is None or np.ptp(sample.weight) == 0
        self._has_trials = bool(has_equal_weights and not crossed and tuned.budget is None and tuned.expected is None)
        self._are_independent = sample.units().max() + 1 == len(sample)
        self._row_weight = 1.0 if sample.weight is None else float(sample.weight[0])

    def on_rows(self, rows: Array, number: int, n_looks: int = 1) -> "Evaluator":
        """Judge the same decisions on some rows alone, which are the subgroup with this `number`.

        The intervals are widened if they are `n_looks` of several that are searched for a fault.
        """
        part = self.sample.take(rows)
        # A known positive rate is that of all rows.
        part = replace(part, task=replace(part.task, positive_rate=None))
        decisions = [decided[rows] for decided in self.decisions]
        level = 1 - (1 - self._level) / n_looks
        evaluator = Evaluator(replace(self._tuned, sample=part), decisions, level, self._seed + 1 + number)
        # A subgroup may be flagged as a whole, though rows were labelled whatever their score.
        evaluator._has_only_flagged = self._has_only_flagged
        return evaluator

    def value(self, metric: AveragedMetric, decisions: Sequence[Matrix] | None = None) -> float:
        """Evaluate the metric on these decisions, or on others."""
        return mean_value(metric, self.sample, decisions or self.decisions)

    def can_tell(self, metric: AveragedMetric) -> bool:
        """Say whether these rows show what the metric needs. Flagged rows alone do not show what is missed."""
        if self._expected is not None:
            return self._expected.can_tell(metric, self.decisions[0])
        return not self._has_only_flagged or needs_only_flagged_rows(metric)

    def estimate(self, metric: AveragedMetric) -> Estimate:
        """Estimate the metric. The interval is Wilson's for a proportion of independent trials, and else drawn."""
        if not self.can_tell(metric):
            return UNKNOWN
        value = self.without_bias(metric)
        wilson = self._as_proportion(metric, value)
        # The labels of one row are not independent.
        if wilson is not None and self._are_independent and metric.task.kind != "multilabel":
            return wilson

        draws = self._draws_of(metric)
        if metric.is_mean_of_parts:
            return self._estimate_mean_of_parts(metric, draws)
        estimate = Estimate.from_draws(value, draws, self._tail)
        if wilson is not None:
            # Trials that belong together tell no more than independent ones.
            return Estimate(
                value, float(np.minimum(estimate.low, wilson.low)), float(np.maximum(estimate.high, wilson.high))
            )
        if metric.across not in ("gap", "ratio", "each"):
            return estimate

        # Resampling adds noise, which makes the worst segment look worse. So that end comes from the segments' own.
        optimistic = self._optimistic_bound(metric)
        if metric.sign > 0:
            return estimate._replace(high=float(np.fmax(optimistic, value)))
        return estimate._replace(low=float(np.fmin(optimistic, value)))

    def estimate_if_defined(self, metric: AveragedMetric) -> Estimate:
        """Do the same, but give NaN where one confusion matrix leaves the metric undefined."""
        if np.isnan(value_if_defined(metric, self.sample, self.decisions)):
            return UNKNOWN
        return self.estimate(metric)

    def without_bias(self, metric: AveragedMetric, decisions: Sequence[Matrix] | None = None) -> float:
        """Evaluate the metric as `value` does, and correct an average over parts that are too small for that."""
        if decisions is None:
            if metric not in self._values:
                self._values[metric] = self.without_bias(metric, self.decisions)
            return self._values[metric]
        value = self.value(metric, decisions)
        if not metric.is_mean_of_parts:
            return value
        bias = self._bootstrap.bias(metric, decisions)
        if not abs(bias) > _NEGLIGIBLE_BIAS * np.std(self._draws_of(metric)):
            return value
        return float(np.clip(value - bias, *range_of(metric, count_sample(self.sample, decisions[0]))))

    def count_unknown_parts(self, metric: AveragedMetric) -> int:
        """Count the parts of an average that have no value on these rows, if they leave much room for doubt."""
        if not metric.is_mean_of_parts:
            return 0
        n_parts, fall, rise = self._unknown_parts(metric)
        return n_parts if fall + rise > np.std(self._draws_of(metric)) else 0

    def leads_over_constants(self, metric: AveragedMetric, constants: Sequence[Matrix]) -> list[Estimate]:
        """Estimate how much better these decisions are than each of some that are the same for every row."""
        if metric.needs_calls or not constants:
            return [self.lead(metric, [constant]) for constant in constants]
        # No unseen row would get another decision from a constant, so pseudo-rows would only blur the difference.
        plain = self._bootstrap.without_pseudo_rows()
        own_draws = plain.values(metric, self.decisions)
        leads = []
        for constant in constants:
            value = self.value(metric) - self.value(metric, [constant])
            draws = own_draws - plain.values(metric, [constant])
            leads.append(Estimate.from_draws(metric.sign * value, metric.sign * draws, self._tail))
        return leads

    def of_parts(self, metric: AveragedMetric, n_looks: int = 1) -> list[Estimate]:
        """Estimate a metric of one confusion matrix for each label, class or segment. It is NaN where it is undefined.

        The intervals are widened if they are `n_looks` of several that are searched for a fault.
        """
        tail = self._tail / n_looks
        counts = [count_sample(self.sample, decided) for decided in self.decisions]
        values = mean_where_defined([metric.of_counts(each) for each in counts]).tolist()
        if not self.can_tell(metric):
            return [UNKNOWN] * len(values)
        if self._has_trials and self._are_independent:
            table = np.array(counts[0]._counts())  # (4 or 6, n_parts)
            is_trial = trials_of(metric, len(table))
            if is_trial is not None:
                n_trials = is_trial @ table / self._row_weight
                return [_wilson(value, n, tail) for value, n in zip(values, n_trials, strict=True)]
        draws = self._bootstrap.part_values(metric, self.decisions)
        return [Estimate.from_draws(value, own, tail) for value, own in zip(values, draws.T, strict=True)]

    def lead(self, metric: AveragedMetric, other: Sequence[Matrix], *, both_exact: bool = False) -> Estimate:
        """Estimate how much better these decisions are than others for the same rows. Positive is always better."""
        tail = self._tail
        if both_exact:
            tail = _widened(tail, _BOTH_EXACT_WIDENING / _CROSSED_WIDENING)
        value = self.without_bias(metric) - self.without_bias(metric, other)
        draws = self._draws_of(metric) - self._bootstrap.values(metric, other, as_rival=True)
        return Estimate.from_draws(metric.sign * value, metric.sign * draws, tail)

    def _as_proportion(self, metric: AveragedMetric, value: float) -> Estimate | None:
        """Give Wilson's interval, if the metric is a proportion of some trials."""
        if not self._has_trials:
            return None
        trials = _trials(metric, count_sample(self.sample, self.decisions[0]))
        return _wilson(value, trials / self._row_weight, self._tail) if trials else None

    def _estimate_mean_of_parts(self, metric: AveragedMetric, draws: Array) -> Estimate:
        """Estimate an average, and allow any value for the parts that have none on these rows."""
        _, fall, rise = self._unknown_parts(metric)
        ends = range_of(metric, count_sample(self.sample, self.decisions[0]))
        value = self.without_bias(metric)
        lowest = Estimate.from_draws(value, np.clip(draws - fall, *ends), self._tail)
        highest = Estimate.from_draws(value, np.clip(draws + rise, *ends), self._tail)
        return Estimate(value, lowest.low, highest.high)

    def _unknown_parts(self, metric: AveragedMetric) -> tuple[int, float, float]:
        """Count the parts of an average that have no value on these rows, and say how far it could fall or rise."""
        counts = count_sample(self.sample, self.decisions[0])
        is_unknown = undefined_parts(metric, counts) & self._may_be_given
        return int(is_unknown.sum()), *reach_of_parts(metric, counts, self.sample.weights().mean() * is_unknown)

    def _optimistic_bound(self, metric: AveragedMetric) -> float:
        """Find the smallest gap, the largest ratio or the best worst segment that the rows allow."""
        n_segments = len(count_sample(self.sample, self.decisions[0]).tp) - len(metric.exempt)
        across = str(metric.across)
        estimates = self.of_parts(replace(metric, across=None), count_looks(across, n_segments))
        counted = [estimate for segment, estimate in enumerate(estimates) if segment not in metric.exempt]
        bounds = across_parts(across, counted, metric.sign)
        return bounds.high if metric.sign > 0 else bounds.low

    def _draws_of(self, metric: AveragedMetric) -> Array:
        if metric not in self._draws:
            self._draws[metric] = self._bootstrap.values(metric, self.decisions)
        return self._draws[metric]


def bootstrap_of(tuned: TunedRuleOnSample, random: np.random.Generator) -> Bootstrap | Strata:
    """Make the draws that show how far a rule's figures could be off."""
    if tuned.expected is None:
        return Bootstrap(tuned.sample, random, tuned.budget)
    rules = filter(None, [tuned.rule, tuned.baseline])
    return Strata(tuned.expected, [rule._on(tuned.sample) for rule in rules], random)


def evaluator_of(
    tuned: TunedRuleOnSample, level: float, seed: int, decisions: Sequence[Matrix] | None = None
) -> Evaluator:
    """Make the evaluator of a rule. On the rows that tuned it, the search is cross-validated, if it was not yet."""
    if decisions is None:
        decisions = honest_decisions(tuned, np.random.default_rng([seed, 1]))
    return Evaluator(tuned, decisions, level, seed)


def honest_decisions(tuned: TunedRuleOnSample, random: np.random.Generator) -> list[Matrix]:
    """Decide the rows by the rule or, if it fits their noise, by rules that were tuned without them."""
    if tuned.needs_cross_validation:
        return cross_decisions(tuned.sample, tuned.plan, tuned.rule, random)
    return [tuned.rule._on(tuned.sample)]


def threshold_range(tuned: TunedRuleOnSample, level: float, seed: int) -> tuple[Any, Any]:
    """Find the range of the thresholds that other samples would give. That of a rule's own rows holds the rule."""
    rule = tuned.rule
    others = []
    random = np.random.default_rng([seed, 2])
    if tuned.can_retune and tuned.expected is not None:
        others = rules_of_other_curves(tuned.expected, tuned.plan, random)
    elif tuned.can_retune:
        others = resampled_rules(tuned.sample, tuned.plan, rule, random)
    # Thresholds for another power of a relative rule cannot be compared.
    numbers = [other._numbers() for other in others if repr(other.form) == repr(rule.form)]
    low, high = percentile_interval(numbers or [rule._numbers()], (1 - level) / 2)
    if tuned.tuned_on_sample:
        low = np.minimum(low, rule._numbers())
        high = np.maximum(high, rule._numbers())
    if np.ndim(low):
        return low, high
    return float(low), float(high)


def mean_value(metric: AveragedMetric, sample: Sample, decisions: Sequence[Matrix]) -> float:
    """Average a metric over some sets of decisions for the same rows."""
    return float(np.mean([metric.on_sample(sample, decided) for decided in decisions]))


def value_if_defined(metric: AveragedMetric, sample: Sample, decisions: Sequence[Matrix]) -> float:
    """Do the same, but give NaN where one confusion matrix leaves the metric undefined."""
    if metric.is_black_box or metric.average not in ("binary", "micro") or metric.across == "macro":
        return mean_value(metric, sample, decisions)
    return float(mean_where_defined([metric.of_all(count_sample(sample, decided)) for decided in decisions]))


def mean_where_defined(repeats: Sequence[Values]) -> Array:
    """Average the values that are defined over some repeats. The mean is NaN if none is."""
    values = np.array([repeat.value for repeat in repeats])
    undefined = np.array([repeat.undefined for repeat in repeats])
    with np.errstate(invalid="ignore"):
        return np.where(undefined, 0.0, values).sum(axis=0) / (~undefined).sum(axis=0)


def _wilson(share: float, n_trials: float, tail: float) -> Estimate:
    """Give Wilson's score interval for a proportion."""
    if n_trials == 0:
        return Estimate(share, np.nan, np.nan)
    z = -ndtri(tail)
    middle = (n_trials * share + z**2 / 2) / (n_trials + z**2)
    half_width = z * np.sqrt(n_trials * share * (1 - share) + z**2 / 4) / (n_trials + z**2)
    # Rounding must not move an end off 0 or 1.
    low = float(middle - half_width) if share > 0 else 0.0
    high = float(middle + half_width) if share < 1 else 1.0
    return Estimate(share, low, high)


def _widened(tail: float, factor: float) -> float:
    """Give the tail of a normal interval that is so many times as wide."""
    return float(ndtr(factor * ndtri(tail)))


def _widening_for_few_units(n_units: float, level: float) -> float:
    """Give Student's correction: the spread of a few groups or heavy rows is uncertain, and draws understate it."""
    n = max(n_units, 3.0)
    upper = (1 + level) / 2
    student_over_normal = stdtrit(n - 1, upper) / ndtri(upper)
    return float(student_over_normal * np.sqrt((n + 1) / (n - 1)))


def _trials(metric: AveragedMetric, counts: Confusion) -> float | None:
    """Count the rows of which the metric is a proportion, if it is one."""
    if metric.is_black_box or metric.across not in (None, "pooled") or metric.average == "instance":
        return None
    if metric.task.kind == "multilabel" and metric.average != "micro":
        return None
    if metric.task.kind == "multiclass":
        is_share = isinstance(metric.combine, Agreement) and metric.name in ("accuracy", "error_rate", "zero_one_loss")
        if is_share or metric.name == "abstain_rate":
            return float(np.sum(counts.ap))
        if metric.shown_average != "micro" or metric.base._name not in ("precision", "recall"):
            return None
    cells = trials_of(metric, len(counts._counts()))
    return None if cells is None else float(cells @ total(counts)._counts())


def _count_rare(sample: Sample, plan: Plan) -> float:
    """Count the effective rows or groups of the rarest class, of all grades but the commonest, or with any label."""
    if sample.task.kind == "multilabel":
        has_label = np.asarray(sample.truth.sum(axis=1)).ravel() > 0
        return float(effective_counts(has_label, sample.weight, sample.units())[1])
    sizes = effective_counts(sample.truth, sample.weight, sample.units(), len(sample.task.classes))
    if sample.task.graded:
        return float(sizes.sum() - sizes.max())
    needs_one_class = sample.task.kind == "binary" and not sizes.all() and is_tunable(sample, plan)
    return float(sizes.max() if needs_one_class else sizes.min())
