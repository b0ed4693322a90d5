"""Running a plan on a sample. Every function and estimator that tunes comes through here."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, total
from .._errors import warn
from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from ..metrics._guarantee import row_weights
from ..metrics._measure import Measure, count_task
from .binary import tune_binary, warn_if_reversed
from .multiclass import tune_multiclass
from .multilabel import tune_multilabel
from .outcome import Outcome
from .plan import Plan
from .smoothing import borrows_strength, settle_search, tune_borrowing

_TUNERS = {"binary": tune_binary, "multiclass": tune_multiclass, "multilabel": tune_multilabel}


def tune(sample: Sample, plan: Plan) -> ThresholdResult:
    """Find the rule, and warn of whatever makes it doubtful."""
    require_both_outcomes(sample)
    plan = settle_metric(sample, plan, None)
    result = report(sample, plan, find_rule(sample, plan))
    if (settled := settle_metric(sample, plan, result.rule)) is not plan:
        return tune(sample, settled)
    if not result.converged:
        from sklearn.exceptions import ConvergenceWarning  # slow to import

        warn(
            f"The {result.search} search did not converge in {result.n_iter} steps, so a better threshold may "
            "exist. Raise max_iter, or use search='exhaustive'.",
            ConvergenceWarning,
        )
    if sample.task.kind == "binary":
        warn_if_reversed(sample, result.confusion)
    return result


def find_rule(sample: Sample, plan: Plan) -> Outcome:
    """The search alone, with no checks or warnings, for callers that repeat it."""
    if plan.objective.confidence is not None:
        weights = row_weights(plan.objective.constraints, sample.truth, sample.weight)
        plan = replace(plan, objective=replace(plan.objective, row_weights=weights))
    plan = settle_search(sample, plan)
    return (tune_borrowing if borrows_strength(plan) else _TUNERS[sample.task.kind])(sample, plan)


def value_of(rule: DecisionRule, sample: Sample, measure: Measure) -> float:
    """The metric that a rule reaches on a sample."""
    return measure.of_decisions(sample.truth, rule._decide(sample.scores), sample.weight, sample.metric_params)


def report(sample: Sample, plan: Plan, outcome: Outcome) -> ThresholdResult:
    """The result for an outcome: its value and counts on the sample."""
    rule, measure, counts = outcome.rule, plan.measure, outcome.counts
    if counts is None:
        decided = rule._decide(sample.scores)
        counts = count_task(sample.task, sample.truth, decided, sample.weight)
        needs_decisions = measure.is_black_box or measure.average == "instance"
    else:
        needs_decisions = False
    if needs_decisions:
        value = measure.of_decisions(sample.truth, decided, sample.weight, sample.metric_params)
    else:
        value = float((measure.of_parts(counts) if np.ndim(counts.tp) else measure.of_counts(counts)).value)
    single = rule.threshold is not None and np.ndim(rule.threshold) == 0
    confusion: Confusion = total(counts) if single else counts
    return ThresholdResult(rule, value, confusion, outcome.search, outcome.exact, outcome.converged, outcome.n_iter)


def settle_metric(sample: Sample, plan: Plan, rule: DecisionRule | None) -> Plan:
    """Go back to calling a scorer if the named metric that it was taken for does not fit these rows.

    Agreement on small made-up labels is strong evidence, but the value of a real rule has the last word.
    """
    if plan.as_given is None:
        return plan
    if not sample.metric_params:
        if rule is None:
            return plan
        own, named = (o.sign * value_of(rule, sample, o.measure) for o in (plan.as_given, plan.objective))
        if np.isclose(own, named, rtol=1e-7, atol=1e-10):
            return plan
    return replace(plan, objective=plan.as_given, as_given=None)


def has_both_outcomes(sample: Sample) -> bool:
    """Whether there is anything to tune for: two classes, or a label that applies."""
    truth = sample.truth
    if sample.task.kind == "multilabel":
        return bool(truth.nnz if sparse.issparse(truth) else truth.any())
    return len(truth) > 0 and truth.min() != truth.max()


def require_both_outcomes(sample: Sample) -> None:
    """Refuse a sample with nothing to tune for."""
    if has_both_outcomes(sample):
        return
    if sample.task.kind == "multilabel":
        raise ValueError("The label matrix has no 1 on the rows that count, so there is nothing to tune for.")
    raise ValueError(
        f"The rows that count (held out, and with a weight above zero) hold only one class, "
        f"{sample.task.decode(sample.truth[:1]).tolist()[0]!r}. A threshold needs rows of both classes."
    )
