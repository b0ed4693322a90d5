"""Assessing a rule on held-out scores, with no further model fits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri, stdtrit
from sklearn.utils import check_random_state

from .._counts.effective import effective_counts
from .._counts.outcomes import count_sample
from .._errors import check_share, noting_warnings
from .._inputs.sample import Sample
from .._rule.rule import DecisionRule
from .._tuning.checks import is_tunable, warn_if_reversed
from .._tuning.options import options_among, prepare
from .._tuning.tune import bound_labels, check_constraints, tune, value_of
from .._types import Array, Matrix
from ..forms._base import FormLike, Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._constraints import ConstraintsLike
from ..metrics._metric import MetricLike
from ..search._base import SearchLike
from .assessment import Assessment
from .findings import Estimate, Findings, Target, status_of
from .resampling import Bootstrap, cross_decisions, resampled_rules
from .tuned import TunedRuleOnSample, rule_on_sample

# Cross-validated decisions depend on each other, which reweighting rows cannot see. On pure noise,
# where that matters most, their value varies about this much more than the draws do.
_CROSSED_WIDENING = 1.25
_MOST_CONSTANT_CELLS = 5e6


def assess_threshold(
    y_true: Any,
    y_score: Any,
    metric: MetricLike = "f1",
    *,
    average: str = "auto",
    per_label: bool | str = "auto",
    form: FormLike = "auto",
    search: SearchLike = "exhaustive",
    constraints: ConstraintsLike = None,
    confidence: float | None = None,
    direction: str = "higher",
    min_labels: int = 0,
    max_labels: int | None = None,
    on_infeasible: str = "raise",
    ignore_label: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    groups: Any = None,
    segments: Any = None,
    baseline_threshold: Any = "auto",
    level: float = 0.95,
    random_state: Any = 0,
) -> Assessment:
    """Find a threshold, and say what to expect from it on new data.

    The metric on the rows that tuned a threshold is too high. So the search is repeated on nine
    tenths of the rows and judged on the rest, beside the model's own threshold on the same rows. The
    intervals come from reweighting the rows at random.

    Parameters
    ----------
    y_true, y_score, metric, average, per_label, form, search
        As for :func:`find_threshold`, whose very rule is assessed.
    constraints, confidence, direction, min_labels, max_labels, on_infeasible, ignore_label
        Likewise.
    sample_weight, pos_label, segments
        Likewise.
    groups : array-like of shape (n_rows,), optional
        Which rows belong together, such as those of one patient. Whole groups are then resampled,
        and `confidence` counts one row of each.
    baseline_threshold : float, array-like, "auto" or None, default="auto"
        The threshold to compare with, or as many as the rule has, in its order. ``"auto"`` is 1/2 for scores in [0, 1],
        the largest score for two logits or several classes, and rounding for grades. For other scores no gain is
        reported unless a threshold is given, such as 0 for logits.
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
    with noting_warnings() as noted:
        sample, plan = prepare(y_true, y_score, metric, sample_weight, groups, segments, **options_among(locals()))
        result = tune(sample, plan)
    tuned = rule_on_sample(sample, plan, result, baseline_threshold, noted, tuned_on_sample=True)
    return assess(tuned, level, random_state)


def assess(tuned: TunedRuleOnSample, level: float, random_state: Any) -> Assessment:
    """Assess a rule on the rows that tuned it, or on new ones."""
    sample, plan, rule = tuned.sample, tuned.plan, tuned.rule
    random = np.random.default_rng(check_random_state(random_state).randint(2**31))
    # Other rows than those that gave a guarantee may be too few, or have the wrong weights, to repeat it.
    repeatable = tuned.confidence == plan.objective.constraints.confidence
    crossed = tuned.tuned_on_sample and repeatable
    n_rare = _count_rare(sample, plan)
    widening = (_CROSSED_WIDENING if crossed else 1.0) * (1.0 if sample.groups is None else _for_few(n_rare, level))
    evaluator = _Evaluator(sample, level, widening, random)
    decisions = cross_decisions(sample, plan, rule, random) if crossed else [rule._on(sample)]
    # What an excerpt misses of the whole is known, and is the same for every rule near this one.
    shift = 0.0 if tuned.stands_for is None else tuned.result.value - value_of(rule, sample, plan.metric)
    untuned = None if tuned.baseline is None else tuned.baseline._on(sample)
    others = resampled_rules(sample, plan, rule, random) if repeatable else []
    targets = tuple(_evaluate_targets(evaluator, plan, rule, decisions))
    findings = Findings(
        estimate=Estimate(*(end + shift for end in evaluator.estimate(plan.metric, decisions))),
        baseline=None if untuned is None else evaluator.value(plan.metric, [untuned]) + shift,
        gain=None if untuned is None else evaluator.gain(plan, decisions, untuned),
        thresholds=_span(others or [rule], level, rule if tuned.tuned_on_sample else None),
        constraints=tuple(target.estimate for target in targets),
        baseline_meets_constraints=untuned is None or bool(check_constraints(sample, plan, untuned).met.all()),
        beats_constant=all(
            evaluator.gain(plan, decisions, other).low > 0 for other in _best_constants(evaluator, plan)
        ),
        n_rare=n_rare,
        targets=targets,
    )
    if not tuned.tuned_on_sample:
        with noting_warnings() as noted:
            warn_if_reversed(sample, plan, count_sample(sample, decisions[0]))
        tuned = replace(tuned, warnings=(*tuned.warnings, *noted))
    return Assessment(tuned, findings, level)


class _Evaluator:
    """Values and intervals for decisions on one sample."""

    def __init__(self, sample: Sample, level: float, widening: float, random: np.random.Generator) -> None:
        self.sample, self.bootstrap = sample, Bootstrap(sample, random)
        self.tails = ndtr(widening * ndtri([(1 - level) / 2, (1 + level) / 2]))

    def value(self, metric: AveragedMetric, decisions: Sequence[Matrix]) -> float:
        return float(np.mean([metric.on_sample(self.sample, decided) for decided in decisions]))

    def estimate(self, metric: AveragedMetric, decisions: Sequence[Matrix]) -> Estimate:
        return self.around(self.value(metric, decisions), self.bootstrap.values(metric, decisions))

    def gain(self, plan: Plan, decisions: Sequence[Matrix], other: Matrix) -> Estimate:
        metric, sign = plan.metric, plan.objective.sign
        value = self.value(metric, decisions) - self.value(metric, [other])
        draws = self.bootstrap.values(metric, decisions) - self.bootstrap.values(metric, [other], as_rival=True)
        return self.around(sign * value, sign * draws)

    def around(self, value: float, draws: Array, n_looks: int = 1) -> Estimate:
        """The interval around a value, widened if it is one of several that are searched for a fault."""
        draws, tail = draws[~np.isnan(draws)], self.tails[0] / n_looks
        method: Any = "linear" if np.isfinite(draws).all() else "nearest"
        low, high = np.quantile(draws, [tail, 1 - tail], method=method) if len(draws) else (np.nan, np.nan)
        return Estimate(value, float(min(low, value)), float(max(high, value)))


def _for_few(n_groups: float, level: float) -> float:
    """The spread of a few groups is itself uncertain, and resampling them understates it: Student's correction."""
    n, end = max(n_groups, 3.0), (1 + level) / 2
    return float(stdtrit(n - 1, end) / ndtri(end) * np.sqrt((n + 1) / (n - 1)))


def _evaluate_targets(
    evaluator: _Evaluator, plan: Plan, rule: DecisionRule, decisions: Sequence[Matrix]
) -> Iterator[Target]:
    objective = plan.threshold_objective
    observed = [
        check_constraints(evaluator.sample, plan, decided).values for decided in decisions if objective.constraints
    ]
    for number, metric in enumerate(objective.constraints.metrics):
        constraint = metric.constraint
        value = np.mean([values[number].value for values in observed], axis=0)
        undefined = np.any([values[number].undefined for values in observed], axis=0)
        if not plan.form.per_label:
            estimate = evaluator.around(float(value), evaluator.bootstrap.values(metric, decisions))
            yield Target(number, status_of(constraint, estimate, undefined), estimate)
            continue
        draws, each = evaluator.bootstrap.label_values(metric, decisions), []
        for label in (labels := np.flatnonzero(bound_labels(constraint, plan.task, rule)).tolist()):
            estimate = evaluator.around(float(value[label]), draws[:, label])
            status = status_of(constraint, estimate, undefined[label])
            # Among many labels, some would look missed by chance alone.
            if status == "missed":
                status = status_of(constraint, evaluator.around(estimate.value, draws[:, label], len(labels)))
            each.append(Target(number, status, estimate, label))
        sign = 1 if constraint.at_least else -1
        each.sort(key=lambda target: (("missed", "unclear", "met").index(target.status), sign * target.estimate.value))
        yield from each[:1]


def _span(rules: list[DecisionRule], level: float, including: DecisionRule | None) -> tuple[Any, Any]:
    # Thresholds for another power of a relative rule cannot be compared.
    numbers = [rule._numbers() for rule in rules if including is None or repr(rule.form) == repr(including.form)]
    numbers = numbers or [rule._numbers() for rule in filter(None, [including])]
    method: Any = "linear" if np.isfinite(numbers).all() else "nearest"
    low, high = np.quantile(numbers, [(1 - level) / 2, (1 + level) / 2], axis=0, method=method)
    if including is not None:
        low, high = np.minimum(low, including._numbers()), np.maximum(high, including._numbers())
    return (low, high) if np.ndim(low) else (float(low), float(high))


def _best_constants(evaluator: _Evaluator, plan: Plan) -> list[Matrix]:
    """The two best ways to give every row the same decision that meet the constraints, and so need no scores."""
    sample, metric = evaluator.sample, plan.metric
    rated: list[tuple[float, Matrix]] = []
    for decided in _constants(sample):
        if sample.task.kind == "binary" and not metric.is_black_box:
            utility = float(plan.objective.utility(metric.of_all(count_sample(sample, decided))))
        else:
            utility = plan.objective.sign * evaluator.value(metric, [decided])
        if utility > -np.inf and check_constraints(sample, plan, decided).met.all():
            rated = sorted([*rated, (utility, decided)], key=lambda pair: -pair[0])[:2]
    return [decided for _, decided in rated]


def _constants(sample: Sample) -> Iterator[Matrix]:
    """Each class for every row, or the commonest 0, 1, 2, 4, ... labels."""
    n_rows, n_classes = len(sample), len(sample.task.classes)
    if sample.task.kind != "multilabel":
        yield from (np.full(n_rows, index, dtype=sample.truth.dtype) for index in range(n_classes))
        yield from [np.full(n_rows, -1)] * (sample.task.undecided is not None)
        return
    rank = np.argsort(np.argsort(-np.asarray(sample.truth.sum(axis=0)), kind="stable"))
    for size in sorted({0, n_classes, *(2 ** np.arange(n_classes.bit_length())).tolist()}):
        if not sparse.issparse(sample.truth):
            yield np.tile(rank < size, (n_rows, 1))
        elif size * n_rows <= _MOST_CONSTANT_CELLS:
            yield sparse.csr_array((rank < size)[None])[np.zeros(n_rows, np.intp)]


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
