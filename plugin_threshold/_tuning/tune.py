"""Running a plan on a sample. Every function and estimator that tunes comes through here."""

import zlib
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, count_decisions, flipped, total
from .._errors import InfeasibleError, warn
from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule
from .._types import Array, Matrix
from ..metrics._expression import Values
from ..metrics._guarantee import row_weights
from ..metrics._measure import Measure, count_task
from .binary import tune_binary
from .doubts import warn_if_reversed, warn_if_rounded
from .multiclass import tune_multiclass
from .multilabel import tune_multilabel
from .outcome import Outcome
from .plan import Plan
from .smoothing import borrows_strength, settle_search, tune_borrowing

_TUNERS = {"binary": tune_binary, "multiclass": tune_multiclass, "multilabel": tune_multilabel}


def tune(sample: Sample, plan: Plan) -> ThresholdResult:
    """Find the rule, and warn of whatever makes it doubtful."""
    require_tunable(sample, plan)
    plan = settle_metric(sample, plan, None)
    try:
        result = report(sample, plan, find_rule(sample, plan))
    except InfeasibleError:
        for end in (0.0, 1.0):
            warn_if_rounded(sample, end)
        raise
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
        warn_if_reversed(sample, plan, result.confusion)
    warn_if_rounded(sample, result.threshold)
    is_by_group = plan.objective.confidence is not None and sample.groups is not None
    if is_by_group and not meets_constraints(sample, plan, result.rule._decide(sample.scores)):
        warn(
            "The guarantee counts each group once, but over all rows the rule misses its target, since large groups "
            "fare worse than small ones. If every row matters alike, tune without confidence, and assess with groups."
        )
    return result


def find_rule(sample: Sample, plan: Plan) -> Outcome:
    """The search alone, with no checks or warnings, for callers that repeat it."""
    objective = plan.objective
    if objective.confidence is not None:
        objective = replace(objective, row_weights=row_weights(objective.constraints, sample.truth, sample.weight))
        if sample.groups is not None and (rows := one_row_per_group(sample)).size < len(sample):
            return _find_for_groups(replace(sample.take(rows), groups=None), plan)
    if sample.weight is not None:
        objective = objective.for_weight(float(sample.weight.mean()))
    plan = settle_search(sample, plan if objective is plan.objective else replace(plan, objective=objective))
    return (tune_borrowing if borrows_strength(plan) else _TUNERS[sample.task.kind])(sample, plan)


def one_row_per_group(sample: Sample) -> Array:
    """A random row of each group. These are independent, as the tests behind `confidence` need."""
    scores, truth = (np.asarray(v.sum(axis=1) if v.ndim == 2 else v, np.float64) for v in (sample.scores, sample.truth))
    units = sample.units()
    order, sizes = np.lexsort((truth, scores, units)), np.bincount(units)
    # The scores give the seed, and the groups' turns. So neither the order of the rows nor the names of the groups
    # have a say, and no one draw's luck is shared by all users.
    starts = np.cumsum(sizes) - sizes
    turns = np.lexsort((sizes, *(np.add.reduceat(values[order], starts) for values in (truth, scores))))
    random = np.random.default_rng(zlib.crc32(np.sort(scores).tobytes()))
    return order[starts[turns] + random.integers(sizes[turns])]


def _find_for_groups(drawn: Sample, plan: Plan) -> Outcome:
    try:
        return find_rule(drawn, plan)._replace(exact=False, counts=None)
    except InfeasibleError as error:
        raise InfeasibleError(f"Only one row of each of the {len(drawn):,} groups counts. {error}") from None


def value_of(rule: DecisionRule, sample: Sample, measure: Measure) -> float:
    """The metric that a rule reaches on a sample."""
    return measure.of_decisions(sample.truth, rule._decide(sample.scores), sample.weight, sample.metric_params)


def constraint_values(sample: Sample, plan: Plan, decided: Matrix) -> list[Values]:
    """What each constraint's metric is for some decisions: one value, or one per label where it binds each."""
    objective = plan.objective.for_one_label() if plan.per_label else plan.objective
    if objective.bounded and objective.bounded[0].average == "instance":
        rows = count_decisions(sample.truth, decided, axis=1)
        return [measure.of_parts(rows, sample.weight) for measure in objective.bounded]
    counts = count_task(sample.task, sample.truth, decided, sample.weight)
    return [m.of_counts(counts) if m.task.kind == "binary" else m.of_parts(counts) for m in objective.bounded]


def meets_constraints(sample: Sample, plan: Plan, decided: Matrix) -> bool:
    """Whether some decisions meet every constraint on the sample."""
    objective = plan.objective if sample.weight is None else plan.objective.for_weight(float(sample.weight.mean()))
    values = constraint_values(sample, plan, decided) if objective.constraints else []
    return all(constraint.holds(value).all() for constraint, value in zip(objective.constraints, values, strict=True))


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
    rule.difference = sample.task.difference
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


def is_tunable(sample: Sample, plan: Plan) -> bool:
    """Whether there is anything to tune for: two classes, a label that applies, or a target that one class settles."""
    truth = sample.truth
    if sample.task.kind == "multilabel":
        return bool(truth.nnz if sparse.issparse(truth) else truth.any())
    if len(truth) == 0 or truth.min() != truth.max():
        return len(truth) > 0
    measures = (plan.measure, *plan.objective.bounded)
    return len(measures) > 1 and all(_needs_one_class(measure, bool(truth[0])) for measure in measures)


def require_tunable(sample: Sample, plan: Plan) -> None:
    """Refuse a sample with nothing to tune for."""
    if is_tunable(sample, plan):
        return
    if sample.task.kind == "multilabel":
        raise ValueError("The label matrix has no 1 on the rows that count, so there is nothing to tune for.")
    other_way = ""
    if sample.task.kind == "binary" and not sample.truth.any():
        other_way = " With negatives alone you can limit false alarms: metric='flag_rate', constraints='fpr <= 0.05'."
    raise ValueError(
        f"The rows that count (held out, and with a weight above zero) hold only one class, "
        f"{sample.task.decode(sample.truth[:1]).tolist()[0]!r}. A threshold needs rows of both classes.{other_way}"
    )


def _needs_one_class(measure: Measure, positive: bool) -> bool:
    """Whether a metric stays the same when rows of the other class join this one's, or take the place of some."""
    if measure.is_black_box:
        return False
    # Three rows in ten are flagged, of either class.
    other, own = np.array([0.0, 1, 0.5]), np.array([1.0, 1, 0.5])
    counts = Confusion(3 * other, 3 * own, 7 * other, 7 * own)
    value, undefined = measure.of_counts(flipped(counts) if positive else counts)
    return not undefined.any() and bool(np.isclose(value[1:], value[0]).any())
