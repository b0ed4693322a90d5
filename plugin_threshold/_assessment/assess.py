"""Assessing a rule on held-out scores, with no further model fits."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._counts.outcomes import count_sample
from .._errors import check_share
from .._evidence.findings import UNKNOWN, Estimate, Findings, Target, status_of
from .._evidence.intervals import Evaluator, evaluator_of, threshold_range
from .._evidence.resampling import seed_from, using_jobs
from .._evidence.subgroups import judge_subgroups, meets_subgroup_targets, read_subgroups
from .._evidence.tuned import TunedRuleOnSample, tune_and_place
from .._inputs.labels import UNDECIDED
from .._inputs.options import Options
from .._inputs.sample import Inputs, Layout, Sample
from .._progress import verbosely
from .._tuning.checks import bound_labels, check_constraints, constraints_on, is_tunable
from .._tuning.direction import reversed_auc
from .._tuning.tune import value_of
from .._types import Matrix
from ..forms._base import FormLike, Plan
from ..metrics._averaged_metric import average_metric
from ..metrics._constraints import BoundedMetric, ConstraintsLike
from ..metrics._metric import Metric, MetricLike
from ..search._base import SearchLike
from .assessment import Assessment

_MOST_CONSTANT_CELLS = 5e6
# A smaller loss of accuracy is not worth a sentence.
_LEAST_TRADE = 0.002
_WORST_FIRST = ("missed", "unclear", "met")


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
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Assessment:
    """Find a threshold, and say what to expect from it on new data.

    The metric on the rows that tuned a threshold is too high. So the search is repeated on nine
    tenths of the rows and judged on the rest, beside the model's own threshold on the same rows. The
    intervals come from reweighting the rows at random.

    Parameters
    ----------
    y_true, y_score, metric, constraints, confidence, search, pos_label
        As for :func:`find_threshold`, whose very rule is assessed.
    groups : array-like of shape (n_rows,), optional
        Which rows belong together, such as those of one patient. Whole groups are then resampled,
        and `confidence` counts one row of each.
    by : array-like of shape (n_rows,), optional
        The subgroup or period of each row, in each of which the rule is also judged. It changes no decision. Unless
        there are `segments`, constraints with ``each``, ``gap`` or ``ratio`` are only checked, on these subgroups.
    baseline_threshold : float, array-like, "auto" or None, default="auto"
        The threshold to compare with, or as many as the rule has, in its order. ``"auto"`` is 1/2 for scores in [0, 1],
        the largest score for two logits or several classes, and rounding for grades. For other scores no gain is
        reported unless a threshold is given, such as 0 for logits.

    Other Parameters
    ----------------
    sample_weight, positive_rate, population
        What the rows stand for, as in :func:`find_threshold`.
    form, direction, segments
        The kind of rule, likewise.
    average, per_label, min_labels, max_labels, on_infeasible
        For several labels or classes, likewise.
    ignore_label, label_axis, batches
        The shape of the input, likewise.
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
    inputs = Inputs(y_true, y_score, sample_weight, groups, segments, layout=Layout(label_axis, batches))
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
        positive_rate=positive_rate,
    )
    subgroups, inputs, options = read_subgroups(by, inputs, options, has_segments=segments is not None)
    with verbosely(verbose, "Assessing"), using_jobs(n_jobs):
        tuned = tune_and_place(inputs, options, population, baseline_threshold)
        return assess(replace(tuned, subgroups=subgroups), level, random_state)


def assess(tuned: TunedRuleOnSample, level: float, random_state: Any) -> Assessment:
    """Assess a rule on the rows that tuned it, or on new ones."""
    tuned.require_rows()
    seed = seed_from(random_state)
    evaluator = evaluator_of(tuned, level, seed)
    findings = _collect_findings(tuned, evaluator, level, seed)

    sample = tuned.sample
    if not findings.beats_constant:
        auc = reversed_auc(tuned.labelled.upright(tuned.plan.direction))
        if auc is not None:
            cause = (
                f"The scores run the wrong way for this rule (ROC AUC about {auc:.2f}). Check whose scores they are."
            )
            tuned = replace(tuned, warnings=(*tuned.warnings, cause))

    # Tables, pictures and ranges are worked out later, when the caller may have changed these arrays.
    copies = {name: copy.deepcopy(getattr(sample, name)) for name in ("truth", "scores", "weight", "groups")}
    tuned = replace(tuned, sample=replace(sample, **copies))
    return Assessment(tuned, findings, level, seed, evaluator.decisions)


def _collect_findings(tuned: TunedRuleOnSample, evaluator: Evaluator, level: float, seed: int) -> Findings:
    """Estimate the metric, the targets, and the rule's lead over the rules that it is compared with."""
    sample = tuned.sample
    plan = tuned.plan
    metric = plan.metric

    # The metric and the targets. What an excerpt misses of the whole is known, and is the same for any near rule.
    shift = 0.0
    if tuned.stands_for is not None:
        shift = tuned.result.value - value_of(tuned.rule, sample, metric)
    estimate = evaluator.estimate(metric)
    subgroups, subgroup_targets = judge_subgroups(tuned, evaluator)
    targets = (*evaluate_targets(evaluator, tuned), *subgroup_targets)

    # The lead over ignoring the scores. A given rule may be asked for its recall, which flagging every row would beat.
    is_one_sided = not plan.tunes and (plan.objective.trivial_optimum() is not None or not is_tunable(sample, plan))
    can_compare = not tuned.has_only_flagged_rows and not tuned.has_gaps
    constants = [] if is_one_sided or not can_compare else _best_constants(evaluator, plan, tuned.budget)
    leads = evaluator.leads_over_constants(metric, constants)

    findings = Findings(
        estimate=Estimate(estimate.value + shift, estimate.low + shift, estimate.high + shift),
        baseline=None,
        gain=None,
        # Only a single threshold's range is put into words, so that of several waits until it is asked for.
        thresholds=threshold_range(tuned, level, seed) if plan.form.is_single else None,
        constraints=tuple(target.estimate for target in targets),
        baseline_meets_constraints=True,
        beats_constant=all(lead.low > 0 for lead in leads),
        n_rare=evaluator.n_rare,
        targets=targets,
        loses_to_constant=any(lead.high < 0 for lead in leads),
        is_one_sided=is_one_sided,
        n_unknown_parts=evaluator.count_unknown_parts(metric),
        missed=_count_missed(evaluator, tuned),
        subgroups=tuple(subgroups),
    )

    # The gain over the untuned rule.
    untuned = tuned.untuned_decisions()
    if untuned is None or not can_compare:
        return findings
    meets_own_targets = bool(check_constraints(sample, plan, untuned).met.all())
    return findings._replace(
        baseline=evaluator.without_bias(metric, [untuned]) + shift,
        gain=evaluator.lead(metric, [untuned]),
        baseline_meets_constraints=meets_own_targets and meets_subgroup_targets(tuned, untuned),
        trade=_trade(evaluator, untuned),
    )


def _count_missed(evaluator: Evaluator, tuned: TunedRuleOnSample) -> Estimate | None:
    """Estimate the positives of a population that the rule misses. Few labels leave those most in doubt."""
    if tuned.expected is None:
        return None
    missed = average_metric(Metric("fn"), tuned.plan.task, "binary")
    return evaluator.estimate(replace(missed, across=tuned.plan.metric.across and "pooled"))


def evaluate_targets(evaluator: Evaluator, tuned: TunedRuleOnSample) -> Iterator[Target]:
    """Say how each constraint fares. One that binds only labels which are never given is left out."""
    plan = tuned.plan
    metrics = constraints_on(plan, tuned.rule).metrics
    if metrics:
        tests = [check_constraints(evaluator.sample, plan, decided, tuned.rule) for decided in evaluator.decisions]
    else:
        tests = []
    for number, metric in enumerate(metrics):
        undefined = np.array([test.values[number].undefined for test in tests])  # by repeat, and by any label
        if plan.form.per_label:
            labels = np.flatnonzero(bound_labels(metric.constraint, plan.task, tuned.rule)).tolist()
            if labels:
                yield _weakest_label(evaluator, number, metric, labels, undefined.any(axis=0))
        else:
            estimate = UNKNOWN if undefined.all() else evaluator.estimate(metric)
            # A target on every segment is not met while one has no rows.
            lacks_a_segment = bool(metric.constraint.across and tuned.absent_segments)
            yield Target(number, status_of(metric.constraint, estimate, undefined.any() or lacks_a_segment), estimate)


def _weakest_label(
    evaluator: Evaluator, number: int, metric: BoundedMetric, labels: list[int], undefined: Any
) -> Target:
    """Judge a target on each of some labels, and keep the one that fares worst."""
    estimates = evaluator.of_parts(metric)
    # Among many labels, some would look missed by chance alone.
    wider = evaluator.of_parts(metric, n_looks=len(labels))
    targets = []
    for label in labels:
        status = status_of(metric.constraint, estimates[label], undefined[label])
        if status == "missed":
            status = status_of(metric.constraint, wider[label])
        targets.append(Target(number, status, estimates[label], label))
    return min(targets, key=lambda target: (_WORST_FIRST.index(target.status), metric.sign * target.estimate.value))


def _trade(evaluator: Evaluator, untuned: Matrix) -> tuple[float, float, int] | None:
    """Work out `Findings.trade`, for a rule of several classes that is less often right than the untuned one."""
    sample = evaluator.sample
    if sample.task.kind != "multiclass" or sample.task.undecided is not None:
        return None
    before = count_sample(sample, untuned)
    right = np.mean([count_sample(sample, decided).tp for decided in evaluator.decisions], axis=0)
    rise_in_recall = (right - before.tp) / np.where(before.ap > 0, before.ap, 1.0)
    accuracy_before = float(before.tp.sum() / before.ap.sum())
    accuracy = float(right.sum() / before.ap.sum())
    if accuracy < accuracy_before - _LEAST_TRADE and rise_in_recall.max() > 0:
        return accuracy_before, accuracy, int(rise_in_recall.argmax())
    return None


def _best_constants(evaluator: Evaluator, plan: Plan, budget: int | None) -> list[Matrix]:
    """Find the two best ways to give every row the same decision that meet the constraints, and so need no scores."""
    sample = evaluator.sample
    metric = plan.metric
    best: list[tuple[float, Matrix]] = []
    for decided in _constant_decisions(sample):
        if budget is not None and decided.sum() > budget:
            continue
        if sample.has_missed:
            # No rule can flag these rows, so no constant does.
            decided[np.isinf(sample.scores)] = 0
        if sample.task.kind == "binary" and not metric.is_black_box and metric.average != "instance":
            utility = float(plan.objective.utility(metric.of_all(count_sample(sample, decided))))
        else:
            utility = plan.objective.utility_on(sample, decided)
        if utility > -np.inf and check_constraints(sample, plan, decided).met.all():
            best.append((utility, decided))
            best.sort(key=lambda pair: -pair[0])
            del best[2:]
    return [decided for _, decided in best]


def _constant_decisions(sample: Sample) -> Iterator[Matrix]:
    """Give every row each class in turn, or the commonest 0, 1, 2, 4, ... labels."""
    n_rows = len(sample)
    n_classes = len(sample.task.classes)
    if sample.task.kind != "multilabel":
        for index in range(n_classes):
            yield np.full(n_rows, index, dtype=sample.truth.dtype)
        if sample.task.undecided is not None:
            yield np.full(n_rows, UNDECIDED)
        return

    commonest_first = np.argsort(-np.asarray(sample.truth.sum(axis=0)), kind="stable")
    rank = np.argsort(commonest_first)
    powers_of_two = [2**power for power in range(n_classes.bit_length())]
    for n_given in sorted({0, *powers_of_two, n_classes}):
        one_row = (rank < n_given)[None]
        if not sparse.issparse(sample.truth):
            yield np.tile(one_row, (n_rows, 1))
        elif n_given * n_rows <= _MOST_CONSTANT_CELLS:
            always_the_first = np.zeros(n_rows, np.intp)
            yield sparse.csr_array(one_row)[always_the_first]
