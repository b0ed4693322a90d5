"""The way in for a rule that exists already: from the user's `Inputs` to the `Sample` and `Plan` that judge it."""

import copy
import numbers
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from .._errors import argument, either
from .._inputs.ignored import without_ignored
from .._inputs.labels import Labels, Task, encode_labels
from .._inputs.options import Options
from .._inputs.sample import Inputs, Sample, make_sample
from .._inputs.shapes import flatten, naming_rows_of
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule, make_rule
from ..forms import Abstain
from ..forms._base import Plan
from ..metrics._averaged_metric import read_average
from ..metrics._families import cost_matrix
from ..metrics._metric import Metric, in_order_of_labels
from ..metrics._properties import rises_with_accuracy
from ..metrics._record import metric_from_record
from .functions import with_formula
from .planning import check_goal, make_plan
from .read import read_for_tuning, require_instance_weights

RuleLike: TypeAlias = DecisionRule | ThresholdResult | float | str | os.PathLike[str]

_NAME_AND_AVERAGE = re.compile(r"(.*?)(?: \((micro|macro|weighted|instance)\))?", re.DOTALL)


def read_for_rule(
    given: RuleLike, inputs: Inputs, options: Options, *, has_population: bool = False
) -> tuple[DecisionRule, Sample, Plan]:
    """Check a rule, and the rows that are to judge it.

    The rule has its own form. It also has its own metric, constraints, direction, positive class and rate,
    where those `options` are None. Rows that stand for a population take its rate instead.
    A `confidence` is kept only for the rule's own constraints, and only if a `search` is to run.
    """
    rule = None if isinstance(given, numbers.Real) else read_rule(given, inputs, options)
    inputs = flatten(inputs, None if rule is None else rule._task)
    inputs, ignore_label = without_ignored(inputs, options.ignore_label)
    options = replace(options, ignore_label=ignore_label)
    if rule is None:
        rule = read_rule(given, inputs, options)
    rule = _with_class_of_abstention(rule, inputs.y_true)
    if options.metric is not None and not rule._task.graded:
        options = replace(options, metric=in_order_of_labels(options.metric, inputs.y_true))
    plan = _plan_for_rule(rule, inputs.layout.on(rule._task), options)

    with naming_rows_of(inputs.instances):
        labels = encode_labels(plan.task, inputs.y_true)
        scores, has_missed = rule._read_scores(inputs.y_score, labels.unknown)

    # Rows of one class cannot be weighted to a rate.
    takes_own_rate = options.positive_rate is None and rule.positive_rate is not None and not has_population
    if takes_own_rate and labels.truth.min() != labels.truth.max():
        plan = _plan_for_rule(rule, plan.task, replace(options, positive_rate=rule.positive_rate))
        labels = labels.for_task(plan.task)

    task, segments = rule._encode_segments(labels.task, inputs.segments, labels.shape[0])
    sample = make_sample(
        replace(labels, task=task),
        scores,
        inputs.sample_weight,
        groups=inputs.groups,
        segments=segments,
        by=inputs.by,
        instances=inputs.instances,
        has_missed=has_missed,
    )
    require_instance_weights(sample, plan)
    return rule, sample, with_formula(sample, plan)


def read_rule(given: RuleLike, inputs: Inputs, options: Options) -> DecisionRule:
    """Get the rule itself. A bare threshold takes its classes from the labels."""
    if isinstance(given, numbers.Real):
        return _rule_of_threshold(given, inputs, options)
    if isinstance(given, str | os.PathLike):
        rule = DecisionRule.load(given)
    elif isinstance(given, ThresholdResult):
        rule = given.rule
    elif isinstance(given, DecisionRule):
        rule = given
    else:
        raise TypeError(
            f"rule must be a DecisionRule, the path of its file, or one threshold; got a {type(given).__name__}. "
            "A fitted classifier has its rule in rule_, several thresholds go in DecisionRule(...), and a dict in "
            "DecisionRule.from_dict."
        )
    for name in ("direction", "pos_label"):
        wanted = getattr(options, name)
        own = getattr(rule, name)
        if wanted is not None and wanted != own:
            raise ValueError(f"{argument(name, wanted)}, but the rule's is {own!r}. Leave it out.")
    return rule


def _rule_of_threshold(threshold: Any, inputs: Inputs, options: Options) -> DecisionRule:
    """Make the rule that one threshold stands for. Its classes and columns are read as they would be for tuning."""
    rows = inputs._replace(groups=None, segments=None)
    label_options = Options(direction=options.direction, pos_label=options.pos_label, ignore_label=options.ignore_label)
    sample, plan = read_for_tuning(rows, label_options)
    task = sample.task
    if task.kind == "multiclass":
        raise ValueError(f"One threshold cannot decide among {len(task.classes)} classes. Pass a whole rule.")
    rule = make_rule(plan, threshold, difference=task.difference)
    rule.metric = None
    return rule


def _with_class_of_abstention(rule: DecisionRule, y_true: Any) -> DecisionRule:
    """Make a class of the label that a rule abstains with, if rows truly have it. The rule decides as before."""
    if rule.kind != "multiclass" or not isinstance(rule.form, Abstain) or isinstance(y_true, Labels):
        return rule
    classes = rule.form.with_label_in(y_true, rule.classes)
    if len(classes) > len(rule.classes):
        rule = copy.copy(rule)
        rule.classes = classes
    return rule


def _plan_for_rule(rule: DecisionRule, task: Task, options: Options) -> Plan:
    """Make the plan that judges a rule, by its own goal unless the options give another."""
    if options.constraints is None:
        confidence = None if options.search is None else rule.confidence
        options = replace(options, constraints=rule.constraints, confidence=confidence)
    if options.metric is None:
        metric, average = recorded_metric(rule)
        options = replace(options, metric=metric)
        if options.average == "auto":
            options = replace(options, average=average)
    if rule.kind == "multilabel":
        # Targets by label can be checked whether or not the labels share a threshold.
        options = replace(options, per_label=rule._form.per_label or isinstance(options.constraints, Mapping))
    options = replace(
        options,
        form=rule.form,
        search=options.search or "exhaustive",
        direction=rule.direction,
        min_labels=rule.min_labels,
        max_labels=rule.max_labels,
        pos_label=rule.pos_label,
    )
    plan = make_plan(task, options, tunes=False)
    check_goal(plan)
    return plan


def recorded_metric(rule: DecisionRule) -> tuple[Metric, str]:
    """Get the metric that a rule records, and its average."""
    if rule.metric_options is None:
        return _metric_by_name(rule)
    metric = metric_from_record(rule.metric_options)
    if metric is None:
        raise _unknown_metric(rule, "and holds only that name")
    return metric, rule.metric_options.get("average", "auto")


def _metric_by_name(rule: DecisionRule) -> tuple[Metric, str]:
    """Get the metric of a rule that has at most a name or a formula, which does not say whether it is a cost."""
    match = _NAME_AND_AVERAGE.fullmatch(rule.metric or "")
    assert match is not None
    name, average = match.groups()
    if rule.costs is not None and name in ("", "mean_cost"):
        return cost_matrix(rule.costs), "auto"
    if rule.metric is None:
        return Metric("quadratic_kappa" if rule._task.graded else "f1"), "auto"
    try:
        metric = Metric(name)
    except ValueError:
        raise _unknown_metric(rule, "and holds only that name") from None
    if metric._name is None and metric._style == "counts":
        greater_is_better = rises_with_accuracy(metric)
        if greater_is_better is None:
            raise _unknown_metric(rule, "but does not say if less is better")
        metric = Metric(metric, greater_is_better=greater_is_better)
    return metric, read_average(average or "auto", metric) or "auto"


def _unknown_metric(rule: DecisionRule, fault: str) -> ValueError:
    return ValueError(
        f"The rule was tuned for {rule.metric!r}, {fault}. "
        f"Pass the metric itself as {either('metric=', '--metric or --costs')}."
    )
