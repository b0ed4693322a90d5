"""An assessment in words, for readers who are not statisticians."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._tuning.tune import value_of
from ..metrics._averaged_metric import AveragedMetric
from .findings import Estimate, Findings, Target
from .tuned import TunedRuleOnSample

# Below this many rows of the rarer class, the intervals' coverage has not been shown.
ENOUGH_RARE_ROWS = 30


class Sentences(NamedTuple):
    """What an assessment says, in the order of reading: a missed target comes first, and the verdict last."""

    missed: list[str]
    decision: str
    remarks: list[str]
    warnings: list[str]
    findings: list[str]

    def lines(self) -> tuple[str, ...]:
        """The sentences as they are printed."""
        return (*self.missed, " ".join([self.decision, *self.remarks]), *self.warnings, *self.findings)


def describe(tuned: TunedRuleOnSample, findings: Findings, level: float) -> Sentences:
    """Put the findings into words."""
    result, estimate, form = tuned.result, findings.estimate, tuned.rule._form
    name, show, per = result.rule.metric, formatter(estimate), _per(tuned, tuned.plan.metric)
    expectation = f"On new data, expect {name} of about {show(estimate.value)}{per} ({show_range(estimate, level)})."
    if tuned.tuned_on_sample:
        expectation += f" It was {show(result.value)} on the {tuned.n_rows:,} rows that tuned it."
    else:
        expectation += f" This was measured on {tuned.n_rows:,} rows."
    if tuned.sample.groups is not None:
        expectation += " The interval is for new groups."
    missed = [_on_target(tuned, target, level) for target in findings.targets if target.status == "missed"]
    others = [_on_target(tuned, target, level) for target in findings.targets if target.status != "missed"]
    return Sentences(
        missed,
        form.describe(tuned.rule, tuned.numbers),
        [
            *form.remarks(tuned.rule, tuned.sample.scores if tuned.stands_for is None else None),
            *_on_other_samples(tuned, findings),
        ],
        [*tuned.warnings, *_cautions(tuned, findings)],
        [expectation, *others, _verdict(tuned, findings, level, show)],
    )


def _on_other_samples(tuned: TunedRuleOnSample, findings: Findings) -> list[str]:
    if not tuned.plan.form.is_single:
        return []
    low, high = findings.thresholds
    if math.isclose(low, high, rel_tol=1e-12):
        return []
    # The range of a rule's own rows holds the rule as it is printed.
    ends = (min(low, tuned.numbers), max(high, tuned.numbers)) if tuned.tuned_on_sample else (low, high)
    _, lowest, highest = _tell_apart(tuned.numbers, *ends)
    return [f"Other samples like this one would give thresholds from {lowest} to {highest}."]


def _on_target(tuned: TunedRuleOnSample, target: Target, level: float) -> str:
    metric, value = tuned.plan.objective.constraints.metrics[target.number], target.estimate
    text, per = metric.constraint.text, _per(tuned, metric)
    where = "" if target.label is None else f" for {tuned.plan.task.describe_label(target.label)}, the weakest"
    expectation = f"expect about {formatter(value)(value.value)}{per}{where} ({show_range(value, level)})"
    if target.status == "missed":
        return f"The target {text} is missed: {expectation}."
    outlook = "It is met." if target.status == "met" else "It may or may not be met."
    return f"For the target {text}, {expectation}. {outlook}"


def _per(tuned: TunedRuleOnSample, metric: AveragedMetric) -> str:
    """For a total, such as a cost, how many rows it is of."""
    sample, n_rows = tuned.sample, tuned.n_rows
    if metric.is_black_box:
        twice, n_rows = sample.take(np.tile(np.arange(len(sample)), 2)), len(sample)
        is_total = not np.isclose(value_of(tuned.rule, sample, metric), value_of(tuned.rule, twice, metric), atol=0)
    else:
        is_total = metric.is_total
    if not is_total:
        return ""
    weight = n_rows if sample.weight is None else float(sample.weight.sum())
    return f" per {n_rows:,} rows" + ("" if math.isclose(weight, n_rows) else f" of total weight {weight:,.10g}")


def _verdict(tuned: TunedRuleOnSample, findings: Findings, level: float, show: Callable[[float], str]) -> str:
    baseline, gain = findings.baseline, findings.gain
    if tuned.baseline is None or baseline is None or gain is None:
        return (
            "No gain is reported, because the model's own threshold is unknown. "
            "Pass baseline_threshold to assess_threshold to compare."
        )
    own = tuned.baseline._form.name_baseline(tuned.baseline, tuned.sample.scores)
    interval = f"{level:.0%} interval of the gain {show(gain.low)} to {show(gain.high)}"
    is_missed = any(target.status == "missed" for target in findings.targets)
    if not findings.baseline_meets_constraints:
        return f"Untuned, {own} gives {show(baseline)}, but it does not meet the target{' either' * is_missed}."
    if is_missed:
        return f"Untuned, {own} gives {show(baseline)}, and it does meet the target on these rows."
    if math.isnan(gain.value):
        return f"No gain is reported, because the metric is undefined for {own} or for the tuned rule."
    if gain.low > 0 and not findings.beats_constant:
        return f"Untuned, {own} gives {show(baseline)}. The rule beats that, but so may ignoring the scores."
    if gain.low > 0:
        size = f"{show(gain.value)} ({show_range(gain, level, show)})"
        return f"Tuning helped: {own} gives {show(baseline)}, so the gain is {size}."
    if gain.value <= 0:
        return f"Tuning did not help: {own} gives {show(baseline)}, which is at least as good ({interval})."
    return f"Tuning did not clearly help: {own} gives {show(baseline)}, and the difference may be chance ({interval})."


def _cautions(tuned: TunedRuleOnSample, findings: Findings) -> list[str]:
    cautions, sample = [], tuned.sample
    if findings.n_rare < ENOUGH_RARE_ROWS:
        rare = "rows with a label" if sample.task.kind == "multilabel" else "rows of the rarest class"
        if sample.task.kind == "binary":
            rare = "positives" if 2 * sample.truth.sum() <= len(sample) else "negatives"
            rare = "rows" if findings.n_rare and sample.truth.min() == sample.truth.max() else rare
        rare = "rows outside the commonest grade" if sample.task.graded else rare
        rare = rare if sample.groups is None else f"groups that have {rare}"
        is_plain = sample.weight is None and sample.groups is None
        count = f"{findings.n_rare:.0f}" if is_plain else f"in effect {findings.n_rare:.0f}"
        cautions.append(
            f"There are too few {rare} ({count}) to tell with confidence. Collect {ENOUGH_RARE_ROWS} or more."
        )
    if not findings.beats_constant:
        same = (
            "labels" if sample.task.kind == "multilabel" else "class" if sample.task.undecided is None else "decision"
        )
        cautions.append(
            f"The rule is not clearly better than ignoring the scores and giving every row the same {same}."
        )
    return cautions


def show_range(estimate: Estimate, level: float, show: Callable[[float], str] | None = None) -> str:
    show = show or formatter(estimate)
    return f"{level:.0%} interval {show(estimate.low)} to {show(estimate.high)}"


def formatter(estimate: Estimate) -> Callable[[float], str]:
    """Numbers with about two digits of the interval's width."""
    width = estimate.high - estimate.low
    decimals = max(0, 1 - math.floor(math.log10(width))) if 0 < width < math.inf else 3
    return lambda number: f"{number:z,.{decimals}f}" if decimals <= 9 else f"{number:z.3g}"


def _tell_apart(*numbers: float) -> list[str]:
    """The fewest digits, from three up, at which different numbers look different."""
    for digits in range(3, 13):
        shown = [f"{number:.{digits}g}" for number in numbers]
        if len(set(shown)) == len({f"{number:.12g}" for number in numbers}):
            break
    return shown
