"""An assessment in words, for readers who are not statisticians."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from .._errors import either
from .._inputs.sample import Sample
from .._tuning.baseline import name_baseline
from .._tuning.tune import value_of
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._properties import is_total
from .findings import Estimate, Findings, Target, Verdict
from .tuned import TunedRuleOnSample

# Below this many rows of the rarer class, the intervals' coverage has not been shown.
ENOUGH_RARE_ROWS = 30


class Sentences(NamedTuple):
    """What an assessment says, in the order of reading: a missed target comes first, and the gain last."""

    missed: list[str]
    decision: str
    remarks: list[str]
    warnings: list[str]
    expectation: str
    other_targets: list[str]
    on_gain: list[str]

    def lines(self) -> tuple[str, ...]:
        """The sentences as they are printed."""
        rule = " ".join([self.decision, *self.remarks])
        return (*self.missed, rule, *self.warnings, self.expectation, *self.other_targets, *self.on_gain)


def describe(tuned: TunedRuleOnSample, findings: Findings, level: float) -> Sentences:
    """Put the findings into words."""
    result, estimate, form = tuned.result, findings.estimate, tuned.rule._form
    name, show, per = tuned.metric_name, formatter(estimate), per_rows(tuned, tuned.plan.metric)
    expectation = f"On new data, expect {name} of about {show(estimate.value)}{per} ({show_range(estimate, level)})."
    if tuned.tuned_on_sample:
        expectation += f" It was {show(result.value)} on the {tuned.n_rows:,} rows that tuned it."
    else:
        expectation += f" This was measured on {tuned.n_rows:,} rows."
    if tuned.sample.groups is not None:
        expectation += " The interval is for new groups."
    missed = [on_target(tuned, target, level) for target in findings.targets if target.status == "missed"]
    others = [on_target(tuned, target, level) for target in findings.targets if target.status != "missed"]
    return Sentences(
        missed,
        tuned.words or form.describe(tuned.rule, tuned.numbers),
        [
            *form.remarks(tuned.rule, tuned.sample.scores if tuned.stands_for is None else None),
            *_on_other_samples(tuned, findings),
        ],
        [*tuned.warnings, *_cautions(tuned, findings)],
        expectation,
        others,
        [*_on_trade(tuned, findings), *filter(None, [_on_gain(tuned, findings, level, show)])],
    )


def _on_other_samples(tuned: TunedRuleOnSample, findings: Findings) -> list[str]:
    if not tuned.plan.form.is_single or findings.thresholds is None:
        return []
    low, high = findings.thresholds
    if math.isclose(low, high, rel_tol=1e-12):
        return []
    # The range of a rule's own rows holds the rule as it is printed.
    ends = (min(low, tuned.numbers), max(high, tuned.numbers)) if tuned.tuned_on_sample else (low, high)
    _, lowest, highest = _tell_apart(tuned.numbers, *ends)
    return [f"Other samples like this one would give thresholds from {lowest} to {highest}."]


def on_target(tuned: TunedRuleOnSample, target: Target, level: float) -> str:
    """How a target fares."""
    metric, value = tuned.plan.objective.constraints.metrics[target.number], target.estimate
    text, per = metric.constraint.text, per_rows(tuned, metric)
    which = ", the weakest" * (len(metric.constraint.labels or tuned.plan.task.classes) > 1)
    where = "" if target.label is None else f" for {tuned.plan.task.describe_label(target.label)}{which}"
    if math.isnan(value.value):
        return f"The target {text} cannot be judged{where}, because its metric is undefined on these rows."
    expectation = f"expect about {formatter(value)(value.value)}{per}{where} ({show_range(value, level)})"
    if target.status == "missed":
        return f"The target {text} is missed: {expectation}."
    outlook = "It is met." if target.status == "met" else "It may or may not be met."
    if target.status == "unclear" and tuned.confidence is not None:
        outlook = f"It is guaranteed with {show_level(tuned.confidence)} confidence."
    return f"For the target {text}, {expectation}. {outlook}"


def per_rows(tuned: TunedRuleOnSample, metric: AveragedMetric) -> str:
    """For a total, such as a cost, how many rows it is of."""
    sample, n_rows = tuned.sample, tuned.n_rows
    if metric.is_black_box:
        twice, n_rows = sample.take(np.tile(np.arange(len(sample)), 2)), tuned.stands_for or len(sample)
        grows = not np.isclose(value_of(tuned.rule, sample, metric), value_of(tuned.rule, twice, metric), atol=0)
    else:
        grows = is_total(metric)
    if not grows:
        return ""
    weight = n_rows if sample.weight is None else float(sample.weight.sum())
    return f" per {n_rows:,} rows" + ("" if math.isclose(weight, n_rows) else f" of total weight {weight:,.10g}")


def _on_gain(tuned: TunedRuleOnSample, findings: Findings, level: float, show: Callable[[float], str]) -> str | None:
    baseline, gain, is_given = findings.baseline, findings.gain, not tuned.plan.tunes
    if baseline is None or gain is None:
        how = either(" Pass baseline_threshold to assess_threshold to compare.", "")
        return None if is_given else f"No gain is reported, because the model's own threshold is unknown.{how}"
    own = _name_baseline(tuned)
    interval = f"{show_level(level)} interval of the gain {show(gain.low)} to {show(gain.high)}"
    is_missed = any(target.status == "missed" for target in findings.targets)
    gives = f"{'By comparison' if is_given else 'Untuned'}, {own} gives {show(baseline)}"
    if not findings.baseline_meets_constraints:
        return f"{gives}, but it does not meet the target{' either' * is_missed}."
    if is_missed:
        return f"{gives}, and it does meet the target on these rows."
    if findings.is_one_sided:
        return f"{gives}."
    if math.isnan(gain.value):
        return f"No gain is reported, because the metric is undefined for {own} or for the rule."
    if gain.low > 0 and not findings.beats_constant:
        verb = "does" if findings.loses_to_constant else "may"
        return f"{gives}. The rule beats that, but so {verb} ignoring the scores."
    subject, gives = "The rule" if is_given else "Tuning", f"{own} gives {show(baseline)}"
    if gain.low > 0:
        return f"{subject} helped: {gives}, so the gain is {show(gain.value)} ({show_range(gain, level, show)})."
    if gain.value <= 0:
        return f"{subject} did not help: {gives}, which is at least as good ({interval})."
    return f"{subject} did not clearly help: {gives}, and the difference may be chance ({interval})."


def _name_baseline(tuned: TunedRuleOnSample) -> str:
    if tuned.baseline is None:
        return "the model's own threshold"
    return name_baseline(tuned.baseline, tuned.sample.scores)


def _on_trade(tuned: TunedRuleOnSample, findings: Findings) -> list[str]:
    if findings.trade is None or findings.gain is None or not findings.gain.value > 0:
        return []
    was, now, index = findings.trade
    return [
        f"The rule gives up some accuracy for {tuned.metric_name}: expect an accuracy of {now:.3f}, where "
        f"{_name_baseline(tuned)} gives {was:.3f}. The metric counts some errors more than others. So the rule makes "
        f"more errors in all, to make fewer on classes such as {tuned.plan.task.classes.tolist()[index]!r}."
    ]


def judge(tuned: TunedRuleOnSample, findings: Findings, statuses: Collection[str]) -> tuple[Verdict, str]:
    """The verdict and its main reason, given the status of each target."""
    # A baseline that misses a target is no alternative, however good its metric.
    gain = findings.gain if findings.baseline_meets_constraints and not findings.is_one_sided else None
    own, has_few = _name_baseline(tuned), findings.n_rare < ENOUGH_RARE_ROWS
    sure = None if tuned.confidence is None else f", with {show_level(tuned.confidence)} confidence"
    targets = "its target" if len(statuses) == 1 else "one of its targets"
    reasons: list[tuple[bool, Verdict, str]] = [
        ("missed" in statuses, "bad", f"The rule misses {targets}."),
        (findings.loses_to_constant, "bad", "The rule does worse than ignoring the scores."),
        (gain is not None and gain.high < 0 and not statuses, "bad", f"The rule does worse than {own}."),
        (has_few, "doubtful", "There are too few rows to judge the rule."),
        (not findings.beats_constant, "doubtful", "The rule is not clearly better than ignoring the scores."),
        (findings.is_one_sided and not statuses, "doubtful", "One kind of error is not enough to judge the rule."),
        (bool(tuned.warnings), "doubtful", "The rule comes with a warning, so check that first."),
        ("unclear" in statuses and sure is None, "doubtful", f"The rule may or may not meet {targets}."),
        (gain is not None and gain.high < 0, "doubtful", f"The rule meets its targets, but {own} does better."),
        (
            bool(statuses),
            "good",
            f"The rule meets {'its target' if len(statuses) == 1 else 'all its targets'}{sure or ''}.",
        ),
        (gain is None, "good", "The rule is clearly better than ignoring the scores."),
        (gain is not None and gain.low > 0, "good", f"The rule is clearly better than {own}."),
        (True, "doubtful", f"The rule is not clearly better than {own}."),
    ]
    return next((verdict, reason) for holds, verdict, reason in reasons if holds)


def too_few_rows(sample: Sample, n_rare: float) -> str:
    """The warning for a sample whose rarest class has only this effective size."""
    rare = "rows with a label" if sample.task.kind == "multilabel" else "rows of the rarest class"
    if sample.task.kind == "binary":
        rare = "positives" if 2 * sample.truth.sum() <= len(sample) else "negatives"
        rare = "rows" if n_rare and sample.truth.min() == sample.truth.max() else rare
    rare = "rows outside the commonest grade" if sample.task.graded else rare
    rare = rare if sample.groups is None else f"groups that have {rare}"
    count = f"{n_rare:.0f}" if sample.weight is None and sample.groups is None else f"in effect {n_rare:.0f}"
    return f"There are too few {rare} ({count}) to tell with confidence. Collect {ENOUGH_RARE_ROWS} or more."


def _cautions(tuned: TunedRuleOnSample, findings: Findings) -> list[str]:
    sample = tuned.sample
    cautions = [too_few_rows(sample, findings.n_rare)] if findings.n_rare < ENOUGH_RARE_ROWS else []
    if findings.is_one_sided and not tuned.plan.objective.constraints:
        cautions.append(
            f"Here {tuned.metric_name} shows only one kind of error. The rule has no targets, so pass any "
            f"as {either('constraints', '--constraint')}, or judge it by a metric such as f1 on rows of both classes."
        )
    if not findings.beats_constant:
        same = (
            "labels" if sample.task.kind == "multilabel" else "class" if sample.task.undecided is None else "decision"
        )
        how = "worse" if findings.loses_to_constant else "not clearly better"
        cautions.append(f"The rule is {how} than ignoring the scores and giving every row the same {same}.")
    return cautions


def show_range(estimate: Estimate, level: float, show: Callable[[float], str] | None = None) -> str:
    """An interval in words."""
    show = show or formatter(estimate)
    return f"{show_level(level)} interval {show(estimate.low)} to {show(estimate.high)}"


def formatter(estimate: Estimate) -> Callable[[float], str]:
    """The one format of a quantity: three decimals for a rate, and else about two digits of the interval's width."""
    width, size = estimate.high - estimate.low, max(map(abs, estimate))
    is_rate = size <= 1 and (size >= 0.01 or estimate.value == 0)
    decimals = max(0, 1 - math.floor(math.log10(width))) if 0 < width < math.inf and not is_rate else 3
    return partial(_show, decimals=decimals)


def _show(number: float, decimals: int) -> str:
    if not math.isfinite(number):
        return "undefined" if math.isnan(number) else "infinity" if number > 0 else "minus infinity"
    return f"{number:z,.{decimals}f}" if decimals <= 9 else f"{number:z.3g}"


def show_level(level: float) -> str:
    """Such as 95% or 99.9%."""
    return f"{100 * level:.10g}%"


def _tell_apart(*numbers: float) -> list[str]:
    """The fewest digits, from three up, at which different numbers look different."""
    for digits in range(3, 13):
        shown = [f"{number:.{digits}g}" for number in numbers]
        if len(set(shown)) == len({f"{number:.12g}" for number in numbers}):
            break
    return shown
