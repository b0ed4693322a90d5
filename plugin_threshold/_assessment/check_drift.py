"""Following a changing positive rate without new labels."""

import copy
import math
import numbers
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._errors import InfeasibleError, argument, check_share, either, noting_warnings, warn
from .._evidence.findings import UNKNOWN, Estimate, status_of
from .._evidence.intervals import honest_decisions, mean_value
from .._evidence.mixture import Mixture, fit_mixture, shifted_shares
from .._evidence.new_rate import count_for_mixture, draw_counts, estimate_at_rate, estimate_without_labels
from .._evidence.resampling import cross_decisions, seed_from
from .._evidence.sentences import ENOUGH_RARE_ROWS
from .._evidence.tuned import TunedRuleOnSample, rule_on_sample
from .._inputs.arrays import read_scores
from .._inputs.labels import Task
from .._inputs.options import Options
from .._inputs.sample import Inputs, Sample, at_rate
from .._rule.rule import DecisionRule, record_goal
from .._tuning.direction import check_direction
from .._tuning.given import RuleLike, read_for_rule, read_rule
from .._tuning.planning import make_plan
from .._tuning.read import read_for_tuning, read_task
from .._tuning.tune import tune, value_of
from .._types import Array
from ..forms._base import Plan
from ..metrics._constraints import ConstraintsLike
from ..metrics._guarantee import row_weights
from ..metrics._metric import MetricLike
from ..metrics._properties import needs_no_labels
from ..search._base import SearchLike
from .drift import Drift, cautions, describe, on_new_rows
from .given import given_rule_on_sample

_FEWEST_NEW_ROWS = 20
_FEWEST_OF_A_CLASS = 5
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
    constraints : str or list of str, optional
        Targets that the old rule is checked against, and that the new one must meet. The default is those that `rule`
        records. A count, as in ``"pp <= 500"``, is among the new rows.

    Other Parameters
    ----------------
    search : str or Search, default="auto"
        As for :func:`find_threshold`.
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
        _require_one_score_per_row(tuned.sample)
        _read_new_scores(new_score)
        new_scores = tuned.rule._read_scores(new_score).scores
    return drift_of(replace(tuned, warnings=(*noted, *tuned.warnings)), new_scores, level, random_state)


def _tune_on_labelled_rows(inputs: Inputs, options: Options, new_score: Any) -> TunedRuleOnSample:
    """Tune the old rule, where the user has given none."""
    if options.metric is None:
        options = replace(options, metric="f1")
    sample, plan = read_for_tuning(inputs, options)
    n_new = len(_read_new_scores(new_score))
    if plan.objective.constraints.on_totals():
        # A limit on a count is for the new rows.
        weight = sample.weights()
        sample = replace(sample, weight=weight * n_new / weight.sum())
    return rule_on_sample(sample, plan, tune(sample, plan), None, tuned_on_sample=True)


def _given_rule_on_labelled_rows(given: RuleLike, inputs: Inputs, options: Options) -> TunedRuleOnSample:
    """Put the user's rule on the labelled rows."""
    rule = read_rule(given, inputs, options)
    _require_two_classes(rule._task, rule)
    rule, sample, plan = read_for_rule(rule, inputs, options)
    if options.direction is None and isinstance(given, numbers.Real):
        check_direction(sample)
    return given_rule_on_sample(rule, sample, plan, None)


class _Outlook(NamedTuple):
    """At the new `rate`: the old rule's `estimates` of the metric and of each constraint, and the rule to use."""

    rate: float
    estimates: list[Estimate]
    rule: DecisionRule
    new_estimate: float


def drift_of(tuned: TunedRuleOnSample, new_scores: Array, level: float, random_state: Any, doubt: float = 0.0) -> Drift:
    """Compare checked new scores with the rows of a rule, and tune it again with its plan if the rate has changed.

    Where other models gave the rule's scores, `doubt` is the share of rows that this alone may move past a threshold.
    """
    sample = tuned.sample
    n_new = len(new_scores)
    _require_two_classes(sample.task, tuned.rule)
    _require_enough_rows(sample, n_new)
    _require_weights(tuned)
    _require_one_score_per_row(sample)

    # Fit the new scores as a mixture of the two classes.
    old_rate = float(np.average(sample.truth, weights=sample.weight))
    counts, shares = count_for_mixture(sample, new_scores)
    shifted = shifted_shares(shares["edges"], shares["labelled"], new_scores)
    mixture = fit_mixture(counts, shifted, old_rate, level)

    # Some targets, such as a flag rate, can be judged on the new rows themselves.
    constraints = tuned.plan.objective.constraints
    new_decisions = tuned.rule._decide(new_scores)
    measured = {
        metric: estimate_without_labels(metric, new_decisions, level, random_state)
        for metric in constraints.metrics
        if needs_no_labels(metric)
    }

    with noting_warnings() as noted:
        largest_move = np.abs(np.cumsum(shares["new"] - shares["labelled"])).max()
        if mixture.has_changed and largest_move < doubt:
            # A target that is missed without any labels must be reported all the same.
            if all(status_of(metric.constraint, estimate) != "missed" for metric, estimate in measured.items()):
                raise ValueError(_OTHER_MODELS)
            warn(_OTHER_MODELS)
            mixture = mixture._replace(rate_changed=False, fits=True, may_be_shift=False)
        if mixture.fits:
            outlook = _follow_rate(tuned, mixture, old_rate, counts[:2].sum(axis=1), n_new, level, random_state)
        else:
            outlook = _Outlook(mixture.best, [UNKNOWN] * len(tuned.plan.objective.metrics), tuned.rule, np.nan)

    # Judge the targets.
    estimate, *constraint_estimates = outlook.estimates
    statuses: dict[str, str] = {}
    on_missed: list[str] = []
    on_others: list[str] = []
    for metric, by_mixture in zip(constraints.metrics, constraint_estimates, strict=True):
        reached = measured.get(metric, by_mixture)
        status = status_of(metric.constraint, reached)
        statuses[metric.constraint.key] = status
        if not math.isnan(reached.value):
            sentences = on_missed if status == "missed" else on_others
            sentences.append(on_new_rows(metric.constraint, status, reached, level))

    warnings = [*on_missed, *tuned.warnings, *noted, *cautions(tuned, new_scores, mixture)]
    drift = Drift(
        changed=mixture.has_changed,
        mix_explains=mixture.fits,
        positive_rate=outlook.rate,
        positive_rate_interval=(mixture.low, mixture.high),
        old_positive_rate=old_rate,
        estimate=estimate.value,
        interval=(estimate.low, estimate.high),
        targets=statuses,
        rule=outlook.rule,
        new_estimate=outlook.new_estimate,
        old_rule=tuned.rule,
        warnings=list(dict.fromkeys(warnings)),
        level=level,
        _metric_name=tuned.metric_name,
        _shares=shares | {"mix": mixture.shares},
    )
    return replace(drift, _sentences=(*describe(drift, tuned, n_new), *on_others, *drift.warnings))


def _follow_rate(
    tuned: TunedRuleOnSample,
    mixture: Mixture,
    old_rate: float,
    class_sizes: Array,
    n_new: int,
    level: float,
    random_state: Any,
) -> _Outlook:
    """Weight the labelled rows to the new rate, judge the old rule on them, and tune a new one if need be."""
    plan = tuned.plan
    random = np.random.default_rng(seed_from(random_state))
    rate = float(np.clip(mixture.quantile(0.5), mixture.low, mixture.high))
    # The new rate is an estimate, and takes the place of any that was known.
    now = at_rate(tuned.sample, rate, n_new)
    now = replace(now, task=replace(now.task, positive_rate=None))

    decisions = honest_decisions(tuned, random)
    draws = draw_counts(now, decisions, class_sizes, mixture, random)
    estimates = [estimate_at_rate(metric, now, decisions, draws, level) for metric in plan.objective.metrics]
    unchanged = _Outlook(rate, estimates, tuned.rule, estimates[0].value)
    has_usable_rate = mixture.rate_changed and _has_both_classes(mixture, old_rate)
    if not has_usable_rate or not _can_retune(plan, tuned.rule):
        return unchanged

    # Balanced accuracy, for one, is best at the same threshold whatever the rate.
    at_old_rate = mean_value(plan.metric, tuned.sample, decisions)
    if not plan.objective.constraints and math.isclose(at_old_rate, estimates[0].value):
        return unchanged
    retuned = _retune(now, plan, tuned.rule, random)
    if retuned is None:
        return unchanged
    return _Outlook(rate, estimates, *retuned)


def _require_two_classes(task: Task, rule: DecisionRule | None = None) -> None:
    if task.kind == "multilabel":
        refusal = "a label matrix. Check each label's column on its own."
    elif task.graded:
        refusal = "grades. Check one threshold at a time, with the grades above it as the positive class."
    elif task.kind == "multiclass":
        refusal = f"{len(task.classes)} classes. Check one class against the rest, with that class's score."
    elif rule is not None and rule.segments is not None:
        refusal = "segments, which each have their own. Check each segment's rows with that segment's threshold."
    else:
        return
    raise ValueError(f"The check for drift follows one positive rate of two classes, so it cannot serve {refusal}")


def _require_one_score_per_row(sample: Sample) -> None:
    if sample.has_missed or sample.task.has_cells:
        raise ValueError(
            "The check for drift compares one finite score for each row. Leave out the labelled rows that the model "
            "missed, as the new ones are. Flatten any cells, and pass the number of each one's row as groups."
        )


def _require_enough_rows(sample: Sample, n_new: int) -> None:
    """Refuse new or labelled rows that are too few to show a change."""
    if n_new < _FEWEST_NEW_ROWS:
        raise ValueError(
            f"There are too few new rows ({n_new}) to see a change. Collect at least {_FEWEST_NEW_ROWS}, "
            "and better some hundreds."
        )
    sizes = np.bincount(sample.truth, minlength=2)
    if sizes.min() < _FEWEST_OF_A_CLASS:
        label = sample.task.pos_label if sizes.argmin() else sample.task.neg_label
        raise ValueError(
            f"There are too few labelled rows of the class {label!r} ({sizes.min()}) to show how it scores. "
            f"Label at least {_FEWEST_OF_A_CLASS} of each class, and better {ENOUGH_RARE_ROWS}."
        )
    if sample.groups is not None and sample.units().max() == 0:
        raise ValueError("All rows are in one group, which shows nothing of other groups. Check groups.")


def _require_weights(tuned: TunedRuleOnSample) -> None:
    """Refuse a function of labels that takes no weights."""
    metric = tuned.plan.metric
    if not metric.is_black_box:
        return
    try:
        value_of(tuned.rule, replace(tuned.sample, weight=tuned.sample.weights()), metric)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "The classes are weighted to the new positive rate, but the metric fails with weights. "
            "Give the function a sample_weight parameter, name the metric, or write it as a formula."
        ) from error


def _read_new_scores(new_score: Any) -> Array:
    """Check the scores of the new rows."""
    scores = read_scores(new_score, "new_score")
    if sparse.issparse(scores) or scores.shape[1:] not in ((), (1,), (2,)):
        raise ValueError(
            f"new_score must be dense, with shape (n,), (n, 1) or (n, 2); got {scores.shape}. "
            "Pass the model's scores for the new rows, in the form of y_score."
        )
    return scores


def _has_both_classes(mixture: Mixture, old_rate: float) -> bool:
    """Warn if the rarer class may have taken over, which is also how scores look that were all moved its way."""
    may_be_all_positive = old_rate < 0.5 and mixture.high > 0.99
    may_be_all_negative = old_rate > 0.5 and mixture.low < 0.01
    if may_be_all_positive or may_be_all_negative:
        warn(
            "Nearly all the new rows may belong to the class that was the rarer one. A change in the model or its "
            "inputs is the likelier cause, so the rule is left alone. Check those, and label some new rows."
        )
        return False
    return True


def _can_retune(plan: Plan, rule: DecisionRule) -> bool:
    """Say whether enough is known of the rule's goal to tune it again, and warn if not."""
    has_unknown_targets = rule.metric is not None and rule.constraints is None
    if has_unknown_targets and not plan.tunes and plan.options.constraints is None:
        warn(
            "The rule is left alone, because it does not record whether it was tuned for any targets. Pass them as "
            + either("constraints, or constraints=[] if it had none.", "--constraint, or tune it again.")
        )
        return False
    how = None if plan.objective.constraints else plan.objective.trivial_optimum()
    if how is not None:
        warn(
            f"The rule is left alone, because the optimum of {plan.metric.name} alone is trivial: {how} reaches it. "
            f"The rule has no targets, so pass any as {either('constraints', '--constraint')}."
        )
    return how is None


def _retune(
    now: Sample, plan: Plan, old_rule: DecisionRule, random: np.random.Generator
) -> tuple[DecisionRule, float] | None:
    """Return the rule for the weighted rows, and the value to expect of it. None if the old rule is to stay."""
    constraints = plan.objective.constraints
    is_void = False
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
    rule.estimated_rate = float(np.average(now.truth, weights=now.weight))
    if old_rule.positive_rate is not None:
        rule.positive_rate = rule.estimated_rate
    if np.array_equal(rule._on(now), old_rule._on(now)):
        return None
    return rule, mean_value(plan.metric, now, cross_decisions(now, plan, rule, random))
