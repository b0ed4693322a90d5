"""Following a changing positive rate without new labels."""

import copy
import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, confusion_of
from .._counts.effective import effective_counts
from .._counts.outcomes import outcome_codes
from .._errors import InfeasibleError, argument, check_share, either, noting_warnings, warn
from .._evidence.findings import Estimate, status_of
from .._evidence.mixture import Mixture, bin_edges, design_effect, fit_mixture, shifted_shares
from .._evidence.resampling import cross_decisions, seed_from
from .._evidence.sentences import ENOUGH_RARE_ROWS
from .._evidence.tuned import TunedRuleOnSample, rule_on_sample
from .._inputs.arrays import read_scores
from .._inputs.labels import Task
from .._inputs.options import Options
from .._inputs.sample import Inputs, Sample
from .._rule.rule import DecisionRule, record_goal
from .._tuning.direction import check_direction
from .._tuning.given import RuleLike, read_for_rule, read_rule
from .._tuning.planning import make_plan
from .._tuning.read import read_for_tuning, read_task
from .._tuning.tune import tune, value_of
from .._types import Array
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._constraints import ConstraintsLike
from ..metrics._guarantee import row_weights
from ..metrics._metric import MetricLike
from ..metrics._properties import is_total, needs_no_labels
from ..search._base import SearchLike
from .drift import Drift, cautions, describe, on_target
from .given import given_rule_on_sample

_FEWEST_NEW_ROWS = 20
_FEWEST_OF_A_CLASS = 5
_DRAWS = 4000
_BLACK_BOX_DRAWS = 200
_OTHER_MODELS = (
    "The new scores differ from the held-out ones. But those came from the folds' models, which alone can cause a "
    "change of this size. Pass labelled rows that the model has not seen as X and y, or fit with cv=0.3."
)


def check_drift(
    y_true: Any,
    y_score: Any,
    new_score: Any,
    metric: MetricLike | None = None,
    *,
    rule: RuleLike | None = None,
    search: SearchLike = "auto",
    constraints: ConstraintsLike = None,
    direction: str | None = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    groups: Any = None,
    level: float = 0.95,
    random_state: Any = 0,
) -> Drift:
    """Say whether scores have changed, and tune the rule for a new positive rate. It needs no new labels.

    If only the positive rate has changed, the new scores are a mixture of the scores of the labelled positives and
    negatives. The share that fits is the new rate, and the rule is tuned again with the two classes weighted to it.
    If no share fits, more has changed, and the rule is left alone. A change in the labels that leaves the scores
    as they were, or moves them as a new rate would, cannot be seen.

    Parameters
    ----------
    y_true, y_score
        Labelled rows of two classes, as for :func:`find_threshold`. The model must not have been fitted on them.
    new_score : array-like
        The same model's scores for the new rows, in the form of `y_score`.
    metric : str, callable or Metric, optional
        The default is the metric that `rule` records, and else F1. A total, such as a cost, is for as many rows as
        are new. A function of labels must take `sample_weight`.
    rule : DecisionRule, ThresholdResult, path or float, optional
        The rule in use, with one threshold or an undecided zone. The default is the one that the labelled rows tune.
    search : str or Search, default="auto"
        As for :func:`find_threshold`.
    constraints : str or list of str, optional
        Targets that the old rule is checked against, and that the new one must meet. The default is those that `rule`
        records. A count, as in ``"pp <= 500"``, is among the new rows.
    direction, pos_label
        As for :func:`find_threshold`. A rule has its own.
    sample_weight : array-like of shape (n_rows,), optional
        How many rows each labelled row stands for, as when only some negatives were labelled. New rows count alike.
    groups : array-like of shape (n_rows,), optional
        Which labelled rows belong together. The new rows are taken to come in such groups too.
    level : float, default=0.95
        The coverage of the intervals. With no change, `changed` is True less than ``1 - level`` of the time.
    random_state : int, RandomState or None, default=0
        Seeds the resampling behind the metric's estimates. The rate and the rule do not depend on it.

    Returns
    -------
    Drift
        The findings, which print as plain sentences.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> y, unknown = random.random(2000) < 0.1, random.random(5000) < 0.4
    >>> drift = check_drift(y, random.normal(2 * y), random.normal(2 * unknown))
    >>> drift.changed, drift.mix_explains, round(drift.positive_rate, 1)
    (True, True, 0.4)
    >>> drift.rule.threshold < drift.old_rule.threshold
    True
    """
    check_share("level", level)
    inputs = Inputs(y_true, y_score, sample_weight, groups)
    options = Options(metric, search=search, constraints=constraints, direction=direction, pos_label=pos_label)
    with noting_warnings() as noted:
        if rule is None or isinstance(rule, numbers.Real):
            _require_two_classes(read_task(y_true, "y_true", options).task)
        if rule is None:
            tuned = _tune_on_labelled_rows(inputs, options, new_score)
        else:
            tuned = _given_rule_on_labelled_rows(rule, inputs, options)
        _read_new(new_score)
        new_scores = tuned.rule._read_scores(new_score)
    return drift_of(replace(tuned, warnings=(*noted, *tuned.warnings)), new_scores, level, random_state)


def _tune_on_labelled_rows(inputs: Inputs, options: Options, new_score: Any) -> TunedRuleOnSample:
    if options.metric is None:
        options = replace(options, metric="f1")
    sample, plan = read_for_tuning(inputs, options)
    n_new = len(_read_new(new_score))
    if plan.objective.constraints.on_totals():
        # A limit on a count is for the new rows.
        weight = sample.weights()
        sample = replace(sample, weight=weight * n_new / weight.sum())
    return rule_on_sample(sample, plan, tune(sample, plan), None, tuned_on_sample=True)


def _given_rule_on_labelled_rows(given: RuleLike, inputs: Inputs, options: Options) -> TunedRuleOnSample:
    rule = read_rule(given, inputs, options)
    _require_two_classes(rule._task, rule)
    rule, sample, plan = read_for_rule(rule, inputs, options)
    if options.direction is None and isinstance(given, numbers.Real):
        check_direction(sample)
    return given_rule_on_sample(rule, sample, plan, None)


def drift_of(tuned: TunedRuleOnSample, new_scores: Array, level: float, random_state: Any, doubt: float = 0.0) -> Drift:
    """Compare checked new scores with the rows of a rule, and tune it again with its plan if the rate has changed.

    Where other models gave the rule's scores, `doubt` is the share of rows that this alone may move past a threshold.
    """
    sample, plan, old_rule = tuned.sample, tuned.plan, tuned.rule
    _require_two_classes(sample.task, old_rule)
    _require_enough(sample, n_new := len(new_scores))
    _require_weights(tuned)
    old_rate = float(np.average(sample.truth, weights=sample.weight))
    counts, shares = _count_in_bins(sample, new_scores)
    mixture = fit_mixture(counts, shifted_shares(shares["edges"], shares["labelled"], new_scores), old_rate, level)

    rate, retuned, constraints = mixture.best, None, plan.objective.constraints
    estimate, *bounded = [Estimate(np.nan, np.nan, np.nan)] * len(plan.objective.metrics)
    new_decisions = old_rule._decide(new_scores)
    of_decisions = {
        index: _of_decisions(metric, new_decisions, level, random_state)
        for index, metric in enumerate(constraints.metrics)
        if needs_no_labels(metric)
    }
    changed = mixture.rate_changed or not mixture.fits
    moved = np.abs(np.cumsum(shares["new"] - shares["labelled"])).max()
    is_in_doubt = changed and moved < doubt
    if is_in_doubt:
        # A target that is missed without any labels must be reported all the same.
        if not any(status_of(constraints.metrics[i].constraint, each) == "missed" for i, each in of_decisions.items()):
            raise ValueError(_OTHER_MODELS)
        changed = False
        mixture = mixture._replace(rate_changed=False, fits=True, may_be_shift=False)
    with noting_warnings() as noted:
        if is_in_doubt:
            warn(_OTHER_MODELS)
        if mixture.fits:
            random = np.random.default_rng(seed_from(random_state))
            rate = float(np.clip(mixture.quantile(0.5), mixture.low, mixture.high))
            now = _at_rate(sample, rate, n_new)
            # As in an assessment, rows that tuned the rule are decided by rules that were tuned without them.
            crossed = tuned.needs_cross_validation
            decisions = cross_decisions(sample, plan, old_rule, random) if crossed else [old_rule._on(sample)]
            draws = _draw_counts(now, decisions, counts[:2].sum(axis=1), mixture, random)
            estimate, *bounded = (_estimate(metric, now, decisions, draws, level) for metric in plan.objective.metrics)
            # Balanced accuracy, for one, is best at the same threshold whatever the rate.
            is_same = not constraints and math.isclose(_value(plan.metric, sample, decisions), estimate.value)
            if (
                mixture.rate_changed
                and _has_both_classes(mixture, old_rate)
                and _can_retune(plan, old_rule)
                and not is_same
            ):
                retuned = _retune(now, plan, old_rule, random)
    rule, new_estimate = retuned or (old_rule, estimate.value)

    bounded = [of_decisions.get(index, each) for index, each in enumerate(bounded)]
    statuses = {c.written or c.text: status_of(c, each) for c, each in zip(constraints, bounded, strict=True)}
    known = [(c, each) for c, each in zip(constraints, bounded, strict=True) if not math.isnan(each.value)]
    targets = [on_target(*pair, level) for pair in known]
    missed = [sentence for status, sentence in targets if status == "missed"]
    drift = Drift(
        changed=changed,
        mix_explains=mixture.fits,
        positive_rate=rate,
        positive_rate_interval=(mixture.low, mixture.high),
        old_positive_rate=old_rate,
        estimate=estimate.value,
        interval=(estimate.low, estimate.high),
        targets={**statuses},
        rule=rule,
        new_estimate=new_estimate,
        old_rule=old_rule,
        warnings=[*dict.fromkeys([*missed, *tuned.warnings, *noted, *cautions(tuned, new_scores, mixture)])],
        level=level,
        _metric_name=tuned.metric_name,
        _shares=shares | {"mix": mixture.shares},
    )
    others = [sentence for status, sentence in targets if status != "missed"]
    return replace(drift, _sentences=(*describe(drift, tuned, n_new), *others, *drift.warnings))


def _require_two_classes(task: Task, rule: DecisionRule | None = None) -> None:
    if task.kind == "multilabel":
        what, step = "a label matrix", "Check each label's column on its own."
    elif task.graded:
        what, step = "grades", "Check one threshold at a time, with the grades above it as the positive class."
    elif task.kind == "multiclass":
        what, step = f"{len(task.classes)} classes", "Check one class against the rest, with that class's score."
    elif rule is not None and rule.segments is not None:
        what, step = "segments, which each have their own", "Check each segment's rows with that segment's threshold."
    else:
        return
    raise ValueError(f"The check for drift follows one positive rate of two classes, so it cannot serve {what}. {step}")


def _require_enough(sample: Sample, n_new: int) -> None:
    if n_new < _FEWEST_NEW_ROWS:
        raise ValueError(
            f"There are too few new rows ({n_new}) to see a change. Collect at least {_FEWEST_NEW_ROWS}, "
            "and better some hundreds."
        )
    if (sizes := np.bincount(sample.truth, minlength=2)).min() < _FEWEST_OF_A_CLASS:
        label = sample.task.pos_label if sizes.argmin() else sample.task.neg_label
        raise ValueError(
            f"There are too few labelled rows of the class {label!r} ({sizes.min()}) to show how it scores. "
            f"Label at least {_FEWEST_OF_A_CLASS} of each class, and better {ENOUGH_RARE_ROWS}."
        )
    if sample.groups is not None and sample.units().max() == 0:
        raise ValueError("All rows are in one group, which shows nothing of other groups. Check groups.")


def _require_weights(tuned: TunedRuleOnSample) -> None:
    if not tuned.plan.metric.is_black_box:
        return
    try:
        value_of(tuned.rule, replace(tuned.sample, weight=tuned.sample.weights()), tuned.plan.metric)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "The classes are weighted to the new positive rate, but the metric fails with weights. "
            "Give the function a sample_weight parameter, name the metric, or write it as a formula."
        ) from error


def _read_new(new_score: Any) -> Array:
    scores = read_scores(new_score, "new_score")
    if sparse.issparse(scores) or scores.shape[1:] not in ((), (1,), (2,)):
        raise ValueError(
            f"new_score must be dense, with shape (n,), (n, 1) or (n, 2); got {scores.shape}. "
            "Pass the model's scores for the new rows, in the form of y_score."
        )
    return scores


def _count_in_bins(sample: Sample, new_scores: Array) -> tuple[Array, dict[str, Array]]:
    """The independent negatives, positives and new rows that each bin is worth, and what a picture needs."""
    weight, examples = sample.weights(), replace(sample, groups=None).units()
    sizes = effective_counts(sample.truth, sample.weight, examples)
    edges = bin_edges(sample.scores, sample.truth, weight, sizes)
    n_bins = len(edges) + 1
    cells = edges.searchsorted(sample.scores, "right") + n_bins * sample.truth
    labelled = np.bincount(cells, weight, 2 * n_bins).reshape(2, n_bins)
    new = np.bincount(edges.searchsorted(new_scores, "right"), minlength=n_bins)
    counts = np.vstack([labelled * (sizes / labelled.sum(axis=1))[:, None], new])
    if sample.groups is not None:
        counts /= design_effect(cells, weight, examples, sample.units())
    return counts, {"edges": edges, "labelled": labelled.sum(axis=0) / labelled.sum(), "new": new / new.sum()}


def _at_rate(sample: Sample, rate: float, n_rows: int) -> Sample:
    """The labelled rows, weighted to stand for so many rows with this positive rate."""
    factors = n_rows * np.array([1 - rate, rate]) / np.bincount(sample.truth, sample.weight)
    return replace(sample, weight=sample.weights() * factors[sample.truth.astype(np.intp)])


def _draw_counts(
    now: Sample, decisions: Sequence[Array], sizes: Array, mixture: Mixture, random: np.random.Generator
) -> Array:
    """Draws (columns) of the confusion counts, from draws of the rate and of how each class is decided."""
    counts = np.mean([np.bincount(outcome_codes(now, each)[0], now.weight, 6) for each in decisions], axis=0)
    # A row for flagged, unflagged and any undecided rows, with the positives first.
    counts = counts.reshape(3, 2)[: 2 if now.task.undecided is None else 3]
    rates = mixture.quantile(random.random(_DRAWS))
    # Half a made-up row keeps an outcome that happens to be empty from looking impossible.
    rows = random.gamma(counts / counts.sum(axis=0) * sizes[::-1] + 0.5, size=(_DRAWS, *counts.shape))
    shares = rows / rows.sum(axis=1, keepdims=True) * np.column_stack([rates, 1 - rates])[:, None]
    return counts.sum() * shares.reshape(_DRAWS, -1).T


def _value(metric: AveragedMetric, now: Sample, decisions: Sequence[Array]) -> float:
    return float(np.mean([metric.on_sample(now, decided) for decided in decisions]))


def _estimate(metric: AveragedMetric, now: Sample, decisions: Sequence[Array], draws: Array, level: float) -> Estimate:
    if metric.is_black_box:
        codes = outcome_codes(now, decisions[0])[0]
        part = now.weights() / np.bincount(codes, now.weight)[codes]
        drawn = (replace(now, weight=part * counts[codes]) for counts in draws.T[:_BLACK_BOX_DRAWS])
        values = np.array([metric.on_sample(each, decisions[0]) for each in drawn])
    else:
        values = metric.of_counts(confusion_of(draws)).value
    value = _value(metric, now, decisions)
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], method="nearest")
    return Estimate(value, float(min(low, value)), float(max(high, value)))


def _as_counts(metric: AveragedMetric, sizes: Array) -> Confusion:
    """Counts for so many flagged, unflagged and undecided rows, along the first axis. Half of each are positive."""
    n_decisions = 2 if metric.task.undecided is None else 3
    return confusion_of(np.repeat(sizes[:n_decisions] / 2, 2, axis=0))


def _of_decisions(metric: AveragedMetric, decided: Array, level: float, random_state: Any) -> Estimate:
    """Such a metric on the new rows. A count is known exactly, and a rate has the interval of a share of rows."""
    sizes = np.array([np.count_nonzero(decided == code) for code in (1, 0, -1)], dtype=np.float64)
    value = float(metric.of_counts(_as_counts(metric, sizes[:, None])).value[0])
    if is_total(metric):
        return Estimate(value, value, value)
    shares = np.random.default_rng(seed_from(random_state)).dirichlet(sizes + 0.5, _DRAWS).T
    values = metric.of_counts(_as_counts(metric, shares)).value
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2])
    return Estimate(value, float(min(low, value)), float(max(high, value)))


def _has_both_classes(mixture: Mixture, old_rate: float) -> bool:
    """Warn if the rarer class may have taken over, which is also how scores look that were all moved its way."""
    if is_doubtful := (mixture.high > 0.99 and old_rate < 0.5) or (mixture.low < 0.01 and old_rate > 0.5):
        warn(
            "Nearly all the new rows may belong to the class that was the rarer one. A change in the model or its "
            "inputs is the likelier cause, so the rule is left alone. Check those, and label some new rows."
        )
    return not is_doubtful


def _can_retune(plan: Plan, rule: DecisionRule) -> bool:
    has_unknown_targets = rule.metric is not None and rule.constraints is None
    if has_unknown_targets and not plan.tunes and plan.options.constraints is None:
        warn(
            "The rule is left alone, because it does not record whether it was tuned for any targets. Pass them as "
            + either("constraints, or constraints=[] if it had none.", "--constraint, or tune it again.")
        )
        return False
    if how := None if plan.objective.constraints else plan.objective.trivial_optimum():
        warn(
            f"The rule is left alone, because the optimum of {plan.metric.name} alone is trivial: {how} reaches it. "
            f"The rule has no targets, so pass any as {either('constraints', '--constraint')}."
        )
    return how is None


def _retune(
    now: Sample, plan: Plan, old_rule: DecisionRule, random: np.random.Generator
) -> tuple[DecisionRule, float] | None:
    """The rule for the weighted rows, and the value to expect of it. None if the old rule is to stay."""
    constraints, is_void = plan.objective.constraints, False
    if constraints.confidence is not None:
        try:
            row_weights([*constraints], now.truth, now.weight)
        except ValueError:
            plan = make_plan(now.task, replace(plan.options, confidence=None), tunes=plan.tunes)
            is_void = True
    try:
        found = tune(now, plan).rule
    except InfeasibleError as error:
        warn(f"The constraints cannot be met at the new positive rate, so the rule is left alone. {error}")
        return None
    if is_void:
        warn(
            f"The new rule carries no guarantee, and the old rule's has lapsed: {argument('confidence')} cannot cover "
            "these targets at a rate that is only estimated. Label some new rows, and tune on those."
        )
    rule = copy.copy(old_rule)
    rule.threshold = found.threshold
    record_goal(rule, plan)
    if np.array_equal(rule._on(now), old_rule._on(now)):
        return None
    return rule, _value(plan.metric, now, cross_decisions(now, plan, rule, random))
