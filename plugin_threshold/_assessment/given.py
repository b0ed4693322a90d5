"""Assessing a rule that was tuned earlier or chosen by hand. Nothing is tuned here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.confusion import total
from .._counts.outcomes import count_sample
from .._errors import check_share, noting_warnings
from .._evidence.subgroups import read_subgroups
from .._evidence.tuned import TunedRuleOnSample, rule_on_population, rule_on_sample
from .._inputs.options import Options
from .._inputs.sample import Inputs, Layout, Sample
from .._population.population import Population, read_population
from .._population.tune import without_unknown
from .._rule.result import NOT_TUNED, ThresholdResult
from .._rule.rule import DecisionRule
from .._tuning.functions import verify_function
from .._tuning.given import RuleLike, read_for_rule
from .._tuning.tune import value_of
from ..forms._base import Plan
from ..forms._words import rounded
from ..metrics._constraints import ConstraintsLike
from ..metrics._metric import MetricLike
from .assess import assess
from .assessment import Assessment


def assess_rule(
    rule: RuleLike,
    y_true: Any,
    y_score: Any,
    metric: MetricLike | None = None,
    *,
    average: str = "auto",
    constraints: ConstraintsLike = None,
    ignore_label: Any = None,
    label_axis: int | None = None,
    batches: bool = False,
    positive_rate: float | None = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    groups: Any = None,
    segments: Any = None,
    by: Any = None,
    population: Any = None,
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
    constraints : str, list of str or dict, optional
        Targets to check, such as ``"recall >= 0.9"``. The default is those that the rule records, and ``[]`` is none.
    by : array-like of shape (n_rows,), optional
        The subgroup or period of each row, in each of which the rule is also judged. Any of the given `constraints`
        with ``each``, ``gap`` or ``ratio`` is checked on these subgroups.

    Other Parameters
    ----------------
    pos_label : label, optional
        The positive class, where `rule` is a number. A rule has its own.
    positive_rate : float, optional
        The share of positives to weight the classes to. The default is any that the rule was tuned for.
    average, ignore_label, label_axis, batches, sample_weight, segments, population
        As for :func:`find_threshold`.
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
    inputs = Inputs(y_true, y_score, sample_weight, groups, segments, layout=Layout(label_axis, batches))
    options = Options(
        metric,
        average,
        search=None,
        constraints=constraints,
        direction=None,
        ignore_label=ignore_label,
        pos_label=pos_label,
        positive_rate=positive_rate,
    )
    subgroups, inputs, options = read_subgroups(by, inputs, options)
    with noting_warnings() as noted:
        rule, sample, plan = read_for_rule(rule, inputs, options, has_population=population is not None)
        if population is not None:
            population = read_population(population, sample, plan)
    tuned = given_rule_on_sample(rule, sample, plan, baseline_threshold, noted, population)
    return assess(replace(tuned, subgroups=subgroups), level, random_state)


def given_rule_on_sample(
    rule: DecisionRule,
    sample: Sample,
    plan: Plan,
    baseline_threshold: Any,
    warnings: Sequence[str] = (),
    population: Population | None = None,
) -> TunedRuleOnSample:
    """Put a rule on rows that did not tune it, or on the population that they stand for."""
    if len(sample) < 2:
        raise ValueError(f"A rule cannot be judged on {len(sample)} rows that count. Collect more labelled rows.")
    with noting_warnings() as noted:
        rule._require_scale(sample.scores, has_missed=sample.has_missed)
    plan = verify_function(sample, plan, rule)
    warnings = (*warnings, *noted)
    if population is None:
        result = result_on(rule, sample, plan)
        tuned = rule_on_sample(sample, plan, result, baseline_threshold, warnings, tuned_on_sample=False)
    else:
        expected = population.expected_for(rule)
        result = without_unknown(result_on(rule, expected.rows(), plan), expected, plan)
        tuned = rule_on_population(population, plan, result, baseline_threshold, warnings)

    # A threshold that was typed by hand is printed as it is.
    if rule._form.is_single and rounded(rule.threshold, 6) == rule.threshold:
        tuned = replace(tuned, printed=rule.threshold)

    # A rule that was left at the default has nothing to be compared with.
    has_default_numbers = tuned.baseline is not None and np.array_equal(tuned.baseline._numbers(), rule._numbers())
    has_default_form = rule._task.graded or (rule.costs is None and rule.form == "auto")
    if has_default_numbers and has_default_form:
        tuned = replace(tuned, baseline=None)
    return tuned


def result_on(rule: DecisionRule, sample: Sample, plan: Plan) -> ThresholdResult:
    """Give what a rule that was not tuned here reaches on a sample."""
    counts = count_sample(sample, rule._on(sample))
    if rule._form.is_single:
        counts = total(counts)
    value = value_of(rule, sample, plan.metric)
    return ThresholdResult(
        rule,
        value,
        counts,
        search=NOT_TUNED,
        exact=False,
        converged=True,
        n_iter=0,
        _judged_by=plan.users_metric.full_name,
    )
