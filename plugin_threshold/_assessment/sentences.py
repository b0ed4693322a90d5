"""An assessment in words, for readers who are not statisticians."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._rule.result import ThresholdResult
from .case import Case
from .findings import Estimate, Findings

# Below this many rows of the rarer class, the intervals' coverage has not been shown.
ENOUGH_RARE_ROWS = 30


def describe(case: Case, findings: Findings, level: float) -> tuple[str, ...]:
    """The decision, what to expect, the gain, and any caution, a sentence or two each."""
    result, estimate = case.result, findings.estimate
    name, show = result.rule.metric, _formatter(estimate)
    expectation = f"On new data, expect {name} of about {show(estimate.value)} ({_range(estimate, level)})."
    if case.tuned_on_sample:
        expectation += f" It was {show(result.value)} on the {case.n_rows:,} rows that tuned it."
    else:
        expectation += f" This was measured on {case.n_rows:,} rows."
    targets = [
        f"For the target {constraint.text}, expect about {_formatter(value)(value.value)} ({_range(value, level)})."
        for constraint, value in zip(case.plan.objective.constraints, findings.constraints, strict=False)
    ]
    verdict = _verdict(case, findings, level, show)
    return (_decision(result, findings.thresholds), expectation, *targets, verdict, *_cautions(case, findings))


def _decision(result: ThresholdResult, span: tuple[Any, Any]) -> str:
    threshold = result.threshold
    if threshold is None:
        return f"Predict the class with the highest score, after weighting the {len(result.rule.classes)} classes."
    if np.ndim(threshold):
        low, high = _tell_apart(threshold.min(), threshold.max())
        return f"Give each of the {len(threshold)} labels its own threshold, between {low} and {high}."
    cut, low, high = _tell_apart(threshold, *span)
    action = f"Predict {result.rule.pos_label!r} when the" if result.rule.kind == "binary" else "Give a label when its"
    others = "" if low == high else f" Other samples like this one would give cuts from {low} to {high}."
    return f"{action} score is {cut} or more.{others}"


def _verdict(case: Case, findings: Findings, level: float, show: Callable[[float], str]) -> str:
    baseline, gain = findings.baseline, findings.gain
    if case.baseline is None or baseline is None or gain is None:
        return "No gain is reported, because the model's own cut is unknown. Pass baseline_threshold to compare."
    cut = case.baseline.threshold
    own = "taking the highest score" if cut is None else "the given cuts" if np.ndim(cut) else f"the cut at {cut:g}"
    interval = f"{level:.0%} interval of the gain {show(gain.low)} to {show(gain.high)}"
    if not findings.baseline_meets_constraints:
        return f"Untuned, {own} gives {show(baseline)}, but it does not meet the target."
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
        count = f"{findings.n_rare:.0f}" if sample.weight is None else f"in effect {findings.n_rare:.0f}"
        cautions.append(
            f"There are too few {rare} ({count}) to tell with confidence. Collect {ENOUGH_RARE_ROWS} or more."
        )
    if not findings.beats_constant:
        cautions.append("The rule is not clearly better than ignoring the scores and giving every row the same class.")
    return cautions


def _range(estimate: Estimate, level: float, show: Callable[[float], str] | None = None) -> str:
    show = show or _formatter(estimate)
    return f"{level:.0%} interval {show(estimate.low)} to {show(estimate.high)}"


def _formatter(estimate: Estimate) -> Callable[[float], str]:
    """Numbers with about two digits of the interval's width."""
    width = estimate.high - estimate.low
    decimals = max(0, 1 - math.floor(math.log10(width))) if 0 < width < math.inf else 3
    return lambda number: f"{number:z,.{min(decimals, 9)}f}"


def _tell_apart(*numbers: float) -> list[str]:
    """The fewest digits, from three up, at which different numbers look different."""
    for digits in range(3, 18):
        shown = [f"{number:.{digits}g}" for number in numbers]
        if len(set(shown)) == len(set(numbers)):
            break
    return shown
