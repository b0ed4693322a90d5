"""Assessing a rule that was tuned earlier or chosen by hand. Nothing is tuned here."""

import numbers
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from .._counts.confusion import Confusion, total
from .._counts.outcomes import count_sample
from .._errors import argument, check_share, either, noting_warnings
from .._evidence.tuned import TunedRuleOnSample, rule_on_sample
from .._inputs.ignored import without_ignored
from .._inputs.labels import Task, read_groups
from .._inputs.names import require_same_order
from .._inputs.sample import Sample, pair_rows, require_same_length
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._tuning.options import prepare, read_options
from .._tuning.positive import refuse_conflict
from .._tuning.tune import value_of, verify_scorer
from ..forms._base import Plan
from ..forms._words import rounded
from ..metrics._averaged_metric import read_average
from ..metrics._constraints import ConstraintsLike
from ..metrics._families import cost_matrix
from ..metrics._metric import Metric, MetricLike, in_order_of_labels
from ..metrics._record import metric_from_record
from .assess import assess
from .assessment import Assessment

RuleLike: TypeAlias = DecisionRule | ThresholdResult | float | str | os.PathLike[str]

_RECORD = re.compile(r"(.*?)(?: \((micro|macro|weighted|instance)\))?", re.DOTALL)
_MOSTLY_RIGHT_THEN_WRONG = Confusion(*np.array([[19.0, 1], [1, 19], [1, 19], [19, 1]]))


def assess_rule(
    rule: RuleLike,
    y_true: Any,
    y_score: Any,
    metric: MetricLike | None = None,
    *,
    average: str = "auto",
    constraints: ConstraintsLike = None,
    ignore_label: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    groups: Any = None,
    segments: Any = None,
    baseline_threshold: Any = "auto",
    level: float = 0.95,
    random_state: Any = 0,
) -> Assessment:
    """Say what a given rule reaches on labelled rows, with intervals. Nothing is tuned.

    Use rows that tuned neither the model nor the rule. For the rows that are to tune a rule, use
    :func:`assess_threshold`.

    Parameters
    ----------
    rule : DecisionRule, ThresholdResult, path or float
        The rule, the file that it was saved to, or a threshold for two classes or a label matrix.
    y_true, y_score
        As for :func:`find_threshold`. The scores must be of the kind that the rule takes.
    metric : str, callable or Metric, optional
        The default is the metric that the rule records, and else F1, or quadratic kappa for grades.
    average, ignore_label, sample_weight, segments
        As for :func:`find_threshold`.
    constraints : str, list of str or dict, optional
        Targets to check, such as ``"recall >= 0.9"``. The default is those that the rule records, and ``[]`` is none.
    pos_label : label, optional
        The positive class, where `rule` is a number. A rule has its own.
    groups, baseline_threshold, level, random_state
        As for :func:`assess_threshold`.

    Returns
    -------
    Assessment
        The findings, which print as plain sentences.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> p = random.beta(1, 8, size=2000)
    >>> assess_rule(0.2, random.random(2000) < p, p, constraints="recall >= 0.9").targets
    {'recall >= 0.9': 'missed'}
    """
    check_share("level", level)
    rows = {
        "y_true": y_true,
        "y_score": y_score,
        "sample_weight": sample_weight,
        "groups": groups,
        "segments": segments,
    }
    (y_true, y_score, sample_weight, groups, segments), ignore_label = without_ignored(ignore_label, **rows)
    with noting_warnings() as noted:
        rule = read_rule(rule, y_true, y_score, sample_weight, None, pos_label, ignore_label)
        metric = metric if metric is None or rule._task.graded else in_order_of_labels(metric, y_true)
        plan = judging_plan(rule, metric, average, constraints, ignore_label)
        sample = sample_for(rule, plan, y_true, y_score, sample_weight, groups, segments)
    return assess(given_rule_on_sample(rule, sample, plan, baseline_threshold, noted), level, random_state)


def read_rule(
    rule: RuleLike,
    y_true: Any,
    y_score: Any,
    weight: Any,
    direction: str | None,
    pos_label: Any,
    ignore_label: Any = None,
) -> DecisionRule:
    """The rule itself. A bare threshold takes its classes from the labels."""
    if isinstance(rule, numbers.Real):
        options = {"direction": direction, "pos_label": pos_label, "ignore_label": ignore_label}
        return rule_of_threshold(rule, prepare(y_true, y_score, "f1", weight, **options)[0].task, direction)
    rule = DecisionRule.load(rule) if isinstance(rule, str | os.PathLike) else rule
    rule = rule.rule if isinstance(rule, ThresholdResult) else rule
    if not isinstance(rule, DecisionRule):
        raise TypeError(
            f"rule must be a DecisionRule, the path of its file, or one threshold; got a {type(rule).__name__}. "
            "A fitted classifier has its rule in rule_, and several thresholds go in DecisionRule(...)."
        )
    for name, given in (("direction", direction), ("pos_label", pos_label)):
        if given is not None and given != getattr(rule, name):
            raise ValueError(f"{argument(name, given)}, but the rule's is {getattr(rule, name)!r}. Leave it out.")
    return rule


def rule_of_threshold(threshold: Any, task: Task, direction: str | None) -> DecisionRule:
    """The rule that one threshold stands for."""
    if task.kind == "multiclass":
        raise ValueError(f"One threshold cannot decide among {len(task.classes)} classes. Pass a whole rule.")
    fields: dict[str, Any] = {"classes": task.classes, "pos_label": task.pos_label, "difference": task.difference}
    if task.kind == "multilabel":
        fields = {"n_labels": len(task.classes), "label_names": task.label_names}
    return DecisionRule(threshold, direction=direction or "higher", **fields)


def judging_plan(
    rule: DecisionRule,
    metric: MetricLike | None,
    average: str = "auto",
    constraints: ConstraintsLike = None,
    ignore_label: Any = None,
    *,
    may_retune: bool = False,
) -> Plan:
    """The plan that judges a rule, by its own metric and constraints unless others are given."""
    confidence = None
    if constraints is None:
        constraints = rule.constraints
        confidence = rule.confidence if may_retune else None
    if metric is None:
        metric, recorded = _recorded_metric(rule)
        average = recorded if average == "auto" else average
    # Targets by label can be checked whether or not the labels share a threshold.
    per_label = rule._form.per_label or isinstance(constraints, Mapping)
    plan = read_options(
        rule._task,
        metric,
        average=average,
        per_label=per_label if rule.kind == "multilabel" else "auto",
        constraints=constraints,
        confidence=confidence,
        ignore_label=ignore_label,
        tunes=False,
        **{name: getattr(rule, name) for name in ("form", "direction", "min_labels", "max_labels", "pos_label")},
    )
    given, named = (plan.as_given or plan.objective).metric.base, plan.metric.base if plan.as_given else None
    refuse_conflict(plan.task, given, named, rule.pos_label)
    plan.objective.check_direction()
    return plan


def sample_for(
    rule: DecisionRule, plan: Plan, y_true: Any, y_score: Any, weight: Any, groups: Any = None, segments: Any = None
) -> Sample:
    """Labelled rows, checked against the rule that is to decide them."""
    truth = plan.task.encode(y_true)
    require_same_order(y_true=y_true, y_score=y_score, sample_weight=weight, groups=groups, segments=segments)
    scores = rule._read_scores(y_score)
    require_same_length(y_true=truth, y_score=scores)
    groups, segments = read_groups(groups, truth.shape[0]), rule._encode_segments(segments, truth.shape[0])
    sample = Sample(plan.task, truth, scores, groups=groups, segments=segments, unknown=plan.task.unknown_cells(y_true))
    return pair_rows(sample, weight)


def given_rule_on_sample(
    rule: DecisionRule, sample: Sample, plan: Plan, baseline_threshold: Any, warnings: Sequence[str] = ()
) -> TunedRuleOnSample:
    """The rule on rows that did not tune it."""
    if len(sample) < 2:
        raise ValueError(f"A rule cannot be judged on {len(sample)} rows that count. Collect more labelled rows.")
    with noting_warnings() as noted:
        rule._require_scale(sample.scores)
    plan, counts = verify_scorer(sample, plan, rule), count_sample(sample, rule._on(sample))
    confusion = total(counts) if rule._form.is_single else counts
    result = ThresholdResult(rule, value_of(rule, sample, plan.metric), confusion, "none", False, True, 0)
    tuned = rule_on_sample(sample, plan, result, baseline_threshold, (*warnings, *noted), tuned_on_sample=False)
    if rule._form.is_single and rounded(rule.threshold, 6) == rule.threshold:
        tuned = replace(tuned, printed=rule.threshold)
    # A rule that was left at the default has nothing to be compared with.
    is_default = tuned.baseline is not None and np.array_equal(tuned.baseline._numbers(), rule._numbers())
    is_plain = rule.costs is None and rule.form == "auto"
    return replace(tuned, baseline=None) if is_default and (is_plain or rule._task.graded) else tuned


def _recorded_metric(rule: DecisionRule) -> tuple[Metric, str]:
    """The metric that a rule records, and its average."""
    if rule.metric_options is None:
        return _metric_by_name(rule)
    metric = metric_from_record(rule.metric_options)
    if metric is None:
        raise _only_a_name(rule)
    return metric, rule.metric_options.get("average", "auto")


def _only_a_name(rule: DecisionRule) -> ValueError:
    return ValueError(f"The rule was tuned for {rule.metric!r}, and holds only that name. {_pass_the_metric()}")


def _pass_the_metric() -> str:
    return f"Pass the metric itself as {either('metric=', '--metric or --costs')}."


def _metric_by_name(rule: DecisionRule) -> tuple[Metric, str]:
    """The metric of a rule that has at most a name or a formula, which does not say whether it is a cost."""
    if rule.metric is None:
        default = "quadratic_kappa" if rule._task.graded else "f1"
        return Metric(default) if rule.costs is None else cost_matrix(rule.costs), "auto"
    record = _RECORD.fullmatch(rule.metric)
    assert record is not None
    if record[1] == "mean_cost" and rule.costs is not None:
        return cost_matrix(rule.costs), "auto"
    try:
        metric = Metric(record[1])
    except ValueError:
        raise _only_a_name(rule) from None
    if metric._name is None and metric._style == "counts":
        right, wrong = metric._values(_MOSTLY_RIGHT_THEN_WRONG).value
        if not abs(right - wrong) > 1e-9 * abs(right):
            raise ValueError(
                f"The rule was tuned for {rule.metric!r}, but does not say if less is better. {_pass_the_metric()}"
            )
        metric = Metric(metric, greater_is_better=bool(right > wrong))
    return metric, read_average(record[2] or "auto", metric) or "auto"
