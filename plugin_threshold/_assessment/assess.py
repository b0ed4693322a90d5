"""Assessing a rule on held-out scores, with no further model fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.utils import check_random_state

from .._counts.effective import effective_counts
from .._errors import check_share
from .._inputs.sample import Sample
from .._rule.rule import DecisionRule
from .._tuning.functions import prepare
from .._tuning.plan import Plan
from .._tuning.tune import tune, value_of
from .._types import Array, Matrix
from ..metrics._constraints import ConstraintsLike
from ..metrics._expression import Values
from ..metrics._measure import Measure, count_task
from ..metrics._metric import MetricLike
from ..search._choose import SearchLike
from .assessment import Assessment
from .bootstrap import Bootstrap
from .case import Case, make_case
from .findings import Estimate, Findings
from .retuning import cross_decisions, resampled_rules

# Cross-validated decisions depend on each other, which reweighting rows cannot see. On pure noise,
# where that matters most, their value varies about this much more than the draws do.
_CROSSED_WIDENING = 1.25


def assess_threshold(
    y_true: Any,
    y_score: Any,
    metric: MetricLike = "f1",
    *,
    average: str = "auto",
    per_label: bool | str = "auto",
    search: SearchLike = "exhaustive",
    constraints: ConstraintsLike = None,
    confidence: float | None = None,
    min_labels: int = 0,
    sample_weight: Any = None,
    pos_label: Any = None,
    baseline_threshold: Any = "auto",
    level: float = 0.95,
    random_state: Any = 0,
) -> Assessment:
    """Find a threshold, and say what to expect from it on new data.

    The metric on the rows that tuned a threshold is too high. So the search is repeated on nine
    tenths of the rows and judged on the rest, beside the model's own cut on the same rows. The
    intervals come from reweighting the rows at random.

    Parameters
    ----------
    y_true, y_score, metric, average, per_label, search
        As for :func:`find_threshold`, whose very rule is assessed.
    constraints, confidence, min_labels, sample_weight, pos_label
        Likewise.
    baseline_threshold : float, array-like of shape (n_labels,), "auto" or None, default="auto"
        The cut to compare with. ``"auto"`` is 1/2 for scores in [0, 1] and the largest score for
        several classes. For other scores no gain is reported unless a cut is given, such as 0 for logits.
    level : float, default=0.95
        The coverage of the intervals.
    random_state : int, RandomState or None, default=0
        Seeds the resampling.

    Returns
    -------
    Assessment
        The findings, which print as plain sentences.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> p = random.beta(1, 8, size=2000)
    >>> assessment = assess_threshold(random.random(2000) < p, p, "f1")
    >>> assessment.gain_interval[0] > 0
    True
    """
    check_share("level", level)
    options = {"average": average, "per_label": per_label, "search": search, "min_labels": min_labels}
    targets = {"constraints": constraints, "confidence": confidence, "pos_label": pos_label}
    sample, plan = prepare(y_true, y_score, metric, sample_weight, **options, **targets)
    case = make_case(sample, plan, tune(sample, plan), baseline_threshold, tuned_on_sample=True)
    return assess(case, level, random_state)


def assess(case: Case, level: float, random_state: Any) -> Assessment:
    """Assess a rule on the rows that tuned it, or on new ones."""
    sample, plan, rule = case.sample, case.plan, case.rule
    random = np.random.default_rng(check_random_state(random_state).randint(2**31))
    # Other rows than those that gave a guarantee may be too few, or have the wrong weights, to repeat it.
    repeatable = case.confidence == plan.objective.confidence
    crossed = case.tuned_on_sample and repeatable
    judge = _Judge(sample, level, _CROSSED_WIDENING if crossed else 1.0, random)
    decisions = cross_decisions(sample, plan, rule, random) if crossed else [rule._decide(sample.scores)]
    # What an excerpt misses of the whole is known, and is the same for every rule near this one.
    shift = 0.0 if case.stands_for is None else case.result.value - value_of(rule, sample, plan.measure)
    untuned = None if case.baseline is None else case.baseline._decide(sample.scores)
    others = resampled_rules(sample, plan, random) if repeatable else []
    findings = Findings(
        estimate=Estimate(*(end + shift for end in judge.estimate(plan.measure, decisions))),
        baseline=None if untuned is None else judge.value(plan.measure, [untuned]) + shift,
        gain=None if untuned is None else judge.gain(plan, decisions, untuned),
        thresholds=_span(others or [rule], level, rule if case.tuned_on_sample else None),
        constraints=() if plan.per_label else tuple(judge.estimate(m, decisions) for m in plan.objective.bounded),
        baseline_meets_constraints=untuned is None or _meets_constraints(sample, plan, untuned),
        beats_constant=_beats_constant(judge, plan, decisions),
        n_rare=_count_rare(sample),
    )
    return Assessment(case, findings, level)


class _Judge:
    """Values and intervals for decisions on one sample."""

    def __init__(self, sample: Sample, level: float, widening: float, random: np.random.Generator) -> None:
        self.sample, self.bootstrap = sample, Bootstrap(sample, random)
        self.tails = ndtr(widening * ndtri([(1 - level) / 2, (1 + level) / 2]))

    def value(self, measure: Measure, decisions: Sequence[Matrix]) -> float:
        s = self.sample
        return float(np.mean([measure.of_decisions(s.truth, d, s.weight, s.metric_params) for d in decisions]))

    def estimate(self, measure: Measure, decisions: Sequence[Matrix]) -> Estimate:
        return self._around(self.value(measure, decisions), self.bootstrap.values(measure, decisions))

    def gain(self, plan: Plan, decisions: Sequence[Matrix], other: Matrix) -> Estimate:
        measure, sign = plan.measure, plan.objective.sign
        value = self.value(measure, decisions) - self.value(measure, [other])
        draws = self.bootstrap.values(measure, decisions) - self.bootstrap.values(measure, [other], as_rival=True)
        return self._around(sign * value, sign * draws)

    def _around(self, value: float, draws: Array) -> Estimate:
        draws = draws[~np.isnan(draws)]
        low, high = np.quantile(draws, self.tails) if len(draws) else (np.nan, np.nan)
        return Estimate(value, float(min(low, value)), float(max(high, value)))


def _span(rules: list[DecisionRule], level: float, including: DecisionRule | None) -> tuple[Any, Any]:
    def numbers_of(rule: DecisionRule) -> Any:
        if rule.threshold is not None:
            return rule.threshold
        return np.exp(rule.class_offsets) if rule.class_weights is None else rule.class_weights

    low, high = np.quantile([numbers_of(rule) for rule in rules], [(1 - level) / 2, (1 + level) / 2], axis=0)
    if including is not None:
        low, high = np.minimum(low, numbers_of(including)), np.maximum(high, numbers_of(including))
    return (low, high) if np.ndim(low) else (float(low), float(high))


def _meets_constraints(sample: Sample, plan: Plan, decided: Matrix) -> bool:
    objective = plan.objective.for_one_label() if plan.per_label else plan.objective

    def values(measure: Measure) -> Values:
        if measure.average == "instance":
            return Values(measure.of_decisions(sample.truth, decided, sample.weight), np.False_)
        counts = count_task(sample.task, sample.truth, decided, sample.weight)
        return measure.of_counts(counts) if measure.task.kind == "binary" else measure.of_parts(counts)

    return all(c.holds(values(m)).all() for c, m in zip(objective.constraints, objective.bounded, strict=True))


def _beats_constant(judge: _Judge, plan: Plan, decisions: Sequence[Matrix]) -> bool:
    if plan.task.kind != "binary" or plan.objective.constraints:
        return True
    return all(judge.gain(plan, decisions, np.full(len(judge.sample), flag)).low > 0 for flag in (False, True))


def _count_rare(sample: Sample) -> float:
    """The effective rows of the rarest class, or the rows that have any label."""
    if sample.task.kind == "multilabel":
        has_label = np.asarray(sample.truth.sum(axis=1)).ravel() > 0
        return float(effective_counts(has_label, sample.weight, sample.row_ids)[1])
    return float(effective_counts(sample.truth, sample.weight, sample.row_ids, len(sample.task.classes)).min())
