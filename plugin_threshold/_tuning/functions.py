"""Letting a formula stand in for a user's function of labels, as long as the two agree on the real rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._inputs.sample import Sample
from .._rule.rule import DecisionRule
from .._types import Matrix
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._infer import infer
from ..metrics._recognise import TOLERANCE

_FLAG_RATES = np.r_[0.003, 0.01, 0.025, np.arange(1, 20) / 20]
_SHARES_OF_OTHER_ROWS = (0.05, 0.3, 1.0)


def with_formula(sample: Sample, plan: Plan) -> Plan:
    """Put a formula in the place of a function of labels that depends only on the confusion matrix."""
    function = plan.metric
    if not function.needs_calls or sample.metric_params or len(sample) == 0:
        return plan
    # On a label matrix, constraints have taken the average that was known before.
    has_averaged_constraints = plan.task.kind == "multilabel" and plan.objective.constraints
    for formula in infer(function):
        if has_averaged_constraints and formula.average != (function.average or "micro"):
            continue
        # Invented rows show neither a function's use of amounts, nor a limit that only many rows reach.
        try:
            agrees = all(_agree(function, formula, sample, decided) for decided in _some_decisions(sample))
        except (TypeError, ValueError):  # It may take no weights. The search says so, if it matters.
            return plan
        if agrees:
            objective = replace(plan.objective, metric=formula)
            return replace(plan, objective=objective, as_given=plan.objective, is_inferred=True)
    return plan


def verify_function(sample: Sample, plan: Plan, rule: DecisionRule | None) -> Plan:
    """Go back to calling a function if the metric that it was taken for does not give its value for this rule."""
    if plan.as_given is None:
        return plan
    calling_the_function = replace(plan, objective=plan.as_given, as_given=None, is_inferred=False)
    if sample.metric_params:
        return calling_the_function
    if rule is None:
        return plan
    try:
        agrees = _agree(plan.as_given.metric, plan.metric, sample, rule._on(sample))
    except (TypeError, ValueError):
        if not plan.is_inferred:
            raise
        # The function takes no weights. These are our own, such as those for a new positive rate.
        agrees = _agree(plan.as_given.metric, plan.metric, replace(sample, weight=None), rule._on(sample))
    return plan if agrees else calling_the_function


def _agree(function: AveragedMetric, formula: AveragedMetric, sample: Sample, decided: Matrix) -> bool:
    theirs = function.sign * function.on_sample(sample, decided)
    ours = formula.sign * formula.on_sample(sample, decided)
    return bool(np.isclose(theirs, ours, rtol=TOLERANCE, atol=1e-10))


def _some_decisions(sample: Sample) -> Iterator[Matrix]:
    """Make decisions of several qualities for the real rows."""
    random = np.random.default_rng(0)
    rows = np.arange(len(sample))
    for share in _SHARES_OF_OTHER_ROWS:
        yield sample.truth[np.where(random.random(len(rows)) < share, random.permutation(rows), rows)]
    if sample.task.kind == "binary":
        for threshold in np.quantile(sample.scores, 1 - _FLAG_RATES, method="nearest"):
            yield sample.scores >= threshold
