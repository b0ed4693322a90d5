"""Assessing a rule on held-out scores, with no further model fits."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._counts.outcomes import count_sample
from .._errors import check_share, noting_warnings
from .._evidence.findings import Estimate, Findings, Target, status_of
from .._evidence.intervals import Evaluator, evaluator_of, threshold_range
from .._evidence.resampling import seed_from, using_jobs
from .._evidence.tuned import TunedRuleOnSample, rule_on_sample
from .._inputs.options import Options
from .._inputs.sample import Inputs, Sample
from .._progress import verbosely
from .._rule.rule import DecisionRule
from .._tuning.checks import is_tunable
from .._tuning.direction import reversed_auc
from .._tuning.read import read_for_tuning
from .._tuning.tune import bound_labels, check_constraints, tune, value_of
from .._types import Matrix
from ..forms._base import FormLike, Plan
from ..metrics._constraints import ConstraintsLike
from ..metrics._metric import MetricLike
from ..search._base import SearchLike
from .assessment import Assessment

_MOST_CONSTANT_CELLS = 5e6
# A smaller loss of accuracy is not worth a sentence.
_LEAST_TRADE = 0.002


def assess_threshold(
    y_true: Any,
    y_score: Any,
    metric: MetricLike = "f1",
    *,
    average: str = "auto",
    per_label: bool | str = "auto",
    form: FormLike = "auto",
    search: SearchLike | None = None,
    constraints: ConstraintsLike = None,
    confidence: float | None = None,
    direction: str | None = None,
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
    n_jobs: int | None = None,
    verbose: int = 0,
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
    n_jobs : int, optional
        How many processes repeat the search. It pays where one search takes a good part of a second, as for many
        classes. The result is the same.
    verbose : int, default=0
        Above 0, write to standard error how far the work has come, every few seconds.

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
    inputs = Inputs(y_true, y_score, sample_weight, groups, segments)
    options = Options(
        metric=metric,
        average=average,
        per_label=per_label,
        form=form,
        search=search,
        constraints=constraints,
        confidence=confidence,
        direction=direction,
        min_labels=min_labels,
        max_labels=max_labels,
        on_infeasible=on_infeasible,
        ignore_label=ignore_label,
        pos_label=pos_label,
    )
    with verbosely(verbose, "Assessing"), using_jobs(n_jobs):
        with noting_warnings() as noted:
            sample, plan = read_for_tuning(inputs, options)
            result = tune(sample, plan)
        tuned = rule_on_sample(sample, plan, result, baseline_threshold, noted, tuned_on_sample=True)
        return assess(tuned, level, random_state)


def assess(tuned: TunedRuleOnSample, level: float, random_state: Any) -> Assessment:
    """Assess a rule on the rows that tuned it, or on new ones."""
    tuned.require_rows()
    sample, plan, rule, seed = tuned.sample, tuned.plan, tuned.rule, seed_from(random_state)
    evaluator, metric, untuned = evaluator_of(tuned, level, seed), plan.metric, tuned.untuned_decisions()
    # What an excerpt misses of the whole is known, and is the same for every rule near this one.
    shift = 0.0 if tuned.stands_for is None else tuned.result.value - value_of(rule, sample, metric)
    targets = tuple(evaluate_targets(evaluator, plan, rule))
    # A given rule may be asked for its recall, which flagging every row would beat.
    is_one_sided = not plan.tunes and (plan.objective.trivial_optimum() is not None or not is_tunable(sample, plan))
    constants = [] if is_one_sided else _best_constants(evaluator, plan, tuned.budget)
    over_constants = [evaluator.lead(metric, [other]) for other in constants]
    findings = Findings(
        estimate=Estimate(*(end + shift for end in evaluator.estimate(metric))),
        baseline=None if untuned is None else evaluator.value(metric, [untuned]) + shift,
        gain=None if untuned is None else evaluator.lead(metric, [untuned]),
        # Only a single threshold's range is put into words, so that of several waits until it is asked for.
        thresholds=threshold_range(tuned, level, seed) if plan.form.is_single else None,
        constraints=tuple(target.estimate for target in targets),
        baseline_meets_constraints=untuned is None or bool(check_constraints(sample, plan, untuned).met.all()),
        beats_constant=all(lead.low > 0 for lead in over_constants),
        n_rare=evaluator.n_rare,
        targets=targets,
        loses_to_constant=any(lead.high < 0 for lead in over_constants),
        trade=None if untuned is None else _trade(evaluator, untuned),
        is_one_sided=is_one_sided,
    )
    if not findings.beats_constant and (auc := reversed_auc(sample.upright(plan.direction))) is not None:
        cause = f"The scores run the wrong way for this rule (ROC AUC about {auc:.2f}). Check whose scores they are."
        tuned = replace(tuned, warnings=(*tuned.warnings, cause))
    # Tables, pictures and ranges are worked out later, when the caller may have changed these arrays.
    own = {name: copy.deepcopy(getattr(sample, name)) for name in ("truth", "scores", "weight", "groups")}
    return Assessment(replace(tuned, sample=replace(sample, **own)), findings, level, seed, evaluator.decisions)


def evaluate_targets(evaluator: Evaluator, plan: Plan, rule: DecisionRule) -> Iterator[Target]:
    """How each constraint fares. One that binds only labels which are never given is left out."""
    for number, metric in enumerate(plan.threshold_objective.constraints.metrics):
        constraint = metric.constraint
        tests = (check_constraints(evaluator.sample, plan, decided) for decided in evaluator.decisions)
        repeats = np.array([test.values[number].undefined for test in tests])
        undefined = np.asarray(repeats.any(axis=0))
        if not plan.form.per_label:
            estimate = Estimate(np.nan, np.nan, np.nan) if repeats.all() else evaluator.estimate(metric)
            yield Target(number, status_of(constraint, estimate, undefined), estimate)
            continue
        labels = np.flatnonzero(bound_labels(constraint, plan.task, rule)).tolist()
        # Among many labels, some would look missed by chance alone.
        usual, wider, each = evaluator.of_parts(metric), evaluator.of_parts(metric, max(len(labels), 1)), []
        for label in labels:
            status = status_of(constraint, usual[label], undefined[label])
            status = status_of(constraint, wider[label]) if status == "missed" else status
            each.append(Target(number, status, usual[label], label))
        each.sort(key=lambda t: (("missed", "unclear", "met").index(t.status), metric.sign * t.estimate.value))
        yield from each[:1]


def _trade(evaluator: Evaluator, untuned: Matrix) -> tuple[float, float, int] | None:
    """For a rule of several classes that is less often right than the untuned one, as `Findings.trade`."""
    sample = evaluator.sample
    if sample.task.kind != "multiclass" or sample.task.undecided is not None:
        return None
    before = count_sample(sample, untuned)
    right = np.mean([count_sample(sample, decided).tp for decided in evaluator.decisions], axis=0)
    rise = (right - before.tp) / np.where(before.ap > 0, before.ap, 1.0)
    was, now = (float(np.sum(tp) / np.sum(before.ap)) for tp in (before.tp, right))
    return (was, now, int(rise.argmax())) if now < was - _LEAST_TRADE and rise.max() > 0 else None


def _best_constants(evaluator: Evaluator, plan: Plan, budget: int | None) -> list[Matrix]:
    """The two best ways to give every row the same decision that meet the constraints, and so need no scores."""
    sample, metric = evaluator.sample, plan.metric
    rated: list[tuple[float, Matrix]] = []
    for decided in (each for each in _constants(sample) if budget is None or each.sum() <= budget):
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
