"""An assessment in words, for readers who are not statisticians."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._rule.words import as_sentence, on_min_labels, short_numbers, show_number
from .._tuning.tune import value_of
from ..metrics._measure import Measure
from .case import Case
from .findings import Estimate, Findings, Target

# Below this many rows of the rarer class, the intervals' coverage has not been shown.
ENOUGH_RARE_ROWS = 30


class Account(NamedTuple):
    """What an assessment says, in the order of reading: a missed target comes first, and the verdict last."""

    missed: list[str]
    decision: str
    remarks: list[str]
    warnings: list[str]
    findings: list[str]

    def lines(self) -> tuple[str, ...]:
        """The sentences as they are printed."""
        return (*self.missed, " ".join([self.decision, *self.remarks]), *self.warnings, *self.findings)


def describe(case: Case, findings: Findings, level: float) -> Account:
    """Put the findings into words."""
    result, estimate = case.result, findings.estimate
    name, show, per = result.rule.metric, _formatter(estimate), _per(case, case.plan.measure)
    expectation = f"On new data, expect {name} of about {show(estimate.value)}{per} ({_range(estimate, level)})."
    if case.tuned_on_sample:
        expectation += f" It was {show(result.value)} on the {case.n_rows:,} rows that tuned it."
    else:
        expectation += f" This was measured on {case.n_rows:,} rows."
    if case.sample.groups is not None:
        expectation += " The interval is for new groups."
    missed = [_on_target(case, target, level) for target in findings.targets if target.status == "missed"]
    others = [_on_target(case, target, level) for target in findings.targets if target.status != "missed"]
    return Account(
        missed,
        as_sentence(case.rule, case.numbers),
        [*on_min_labels(case.rule), *_on_decisions(case), *_on_other_samples(case, findings)],
        [*case.warnings, *_cautions(case, findings)],
        [expectation, *others, _verdict(case, findings, level, show)],
    )


def _on_decisions(case: Case) -> list[str]:
    if case.rule.kind != "binary" or case.stands_for is not None:
        return []
    decided = case.rule._decide(case.sample.scores)
    return ["That is every row here."] if decided.all() else [] if decided.any() else ["That is no row here."]


def _on_other_samples(case: Case, findings: Findings) -> list[str]:
    if not isinstance(case.rule.threshold, float):
        return []
    low, high = findings.thresholds
    if math.isclose(low, high, rel_tol=1e-12):
        return []
    # The range of a rule's own rows holds the rule as it is printed.
    ends = (min(low, case.numbers), max(high, case.numbers)) if case.tuned_on_sample else (low, high)
    _, lowest, highest = _tell_apart(case.numbers, *ends)
    return [f"Other samples like this one would give cuts from {lowest} to {highest}."]


def _on_target(case: Case, target: Target, level: float) -> str:
    constraints, value = case.plan.objective.constraints, target.estimate
    text, per = constraints[target.number].text, _per(case, case.plan.objective.bounded[target.number])
    where = "" if target.label is None else f" for {case.plan.task.describe_label(target.label)}, the weakest"
    expectation = f"expect about {_formatter(value)(value.value)}{per}{where} ({_range(value, level)})"
    if target.status == "missed":
        return f"The target {text} is missed: {expectation}."
    outlook = "It is met." if target.status == "met" else "It may or may not be met."
    return f"For the target {text}, {expectation}. {outlook}"


def _per(case: Case, measure: Measure) -> str:
    """For a total, such as a cost, how many rows it is of."""
    sample, n_rows = case.sample, case.n_rows
    if measure.is_black_box:
        twice, n_rows = sample.take(np.tile(np.arange(len(sample)), 2)), len(sample)
        is_total = not np.isclose(value_of(case.rule, sample, measure), value_of(case.rule, twice, measure), atol=0)
    else:
        is_total = measure.is_total
    if not is_total:
        return ""
    weight = n_rows if sample.weight is None else float(sample.weight.sum())
    return f" per {n_rows:,} rows" + ("" if math.isclose(weight, n_rows) else f" of total weight {weight:,.10g}")


def _verdict(case: Case, findings: Findings, level: float, show: Callable[[float], str]) -> str:
    baseline, gain = findings.baseline, findings.gain
    if case.baseline is None or baseline is None or gain is None:
        return (
            "No gain is reported, because the model's own cut is unknown. "
            "Pass baseline_threshold to assess_threshold to compare."
        )
    cut = case.baseline.threshold
    own = "taking the highest score" if cut is None else "the given cuts"
    if isinstance(cut, float):
        own = f"the cut at {show_number(short_numbers(case.baseline, case.sample.scores))}"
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
        size = f"{show(gain.value)} ({_range(gain, level, show)})"
        return f"Tuning helped: {own} gives {show(baseline)}, so the gain is {size}."
    if gain.value <= 0:
        return f"Tuning did not help: {own} gives {show(baseline)}, which is at least as good ({interval})."
    return f"Tuning did not clearly help: {own} gives {show(baseline)}, and the difference may be chance ({interval})."


def _cautions(case: Case, findings: Findings) -> list[str]:
    cautions, sample = [], case.sample
    if findings.n_rare < ENOUGH_RARE_ROWS:
        rare = "rows with a label" if sample.task.kind == "multilabel" else "rows of the rarest class"
        if sample.task.kind == "binary":
            rare = "positives" if 2 * sample.truth.sum() <= len(sample) else "negatives"
            rare = "rows" if findings.n_rare and sample.truth.min() == sample.truth.max() else rare
        rare = rare if sample.groups is None else f"groups that have {rare}"
        is_plain = sample.weight is None and sample.groups is None
        count = f"{findings.n_rare:.0f}" if is_plain else f"in effect {findings.n_rare:.0f}"
        cautions.append(
            f"There are too few {rare} ({count}) to tell with confidence. Collect {ENOUGH_RARE_ROWS} or more."
        )
    if not findings.beats_constant:
        same = "labels" if sample.task.kind == "multilabel" else "class"
        cautions.append(
            f"The rule is not clearly better than ignoring the scores and giving every row the same {same}."
        )
    return cautions


def _range(estimate: Estimate, level: float, show: Callable[[float], str] | None = None) -> str:
    show = show or _formatter(estimate)
    return f"{level:.0%} interval {show(estimate.low)} to {show(estimate.high)}"


def _formatter(estimate: Estimate) -> Callable[[float], str]:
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
