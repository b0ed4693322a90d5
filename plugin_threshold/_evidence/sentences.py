"""An assessment in words, for readers who are not statisticians."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._errors import argument, counted, either, listed
from .._inputs.sample import Sample
from .._tuning.baseline import name_baseline
from .._tuning.tune import value_of
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._metric import Metric
from ..metrics._properties import is_total
from .findings import Estimate, Findings, Target, is_on_target
from .tuned import TunedRuleOnSample

# Below this many rows of the rarer class, the intervals' coverage has not been shown.
ENOUGH_RARE_ROWS = 30
CROSS_VALIDATED = "The figures are cross-validated: each row was decided by a rule that was tuned without it."
# A bound on the missed positives is worth a sentence if it is so many times their estimate.
_MANY_MISSED = 3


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
        """Return the sentences as they are printed."""
        rule = " ".join([self.decision, *self.remarks])
        return *self.missed, rule, *self.warnings, self.expectation, *self.other_targets, *self.on_gain


def describe(tuned: TunedRuleOnSample, findings: Findings, level: float) -> Sentences:
    """Put the findings into words."""
    form = tuned.rule._form
    # What a rule does to an excerpt says nothing of all the rows.
    all_scores = tuned.sample.scores if tuned.stands_for is None else None
    on_gain = _on_gain(tuned, findings, level)
    return Sentences(
        missed=[on_target(tuned, target, level) for target in findings.targets if target.status == "missed"],
        decision=tuned.words or form.describe(tuned.rule, tuned.numbers),
        remarks=[*form.remarks(tuned.rule, all_scores), *_on_other_samples(tuned, findings)],
        warnings=[*tuned.warnings, *_cautions(tuned, findings)],
        expectation=_on_estimate(tuned, findings.estimate, level)
        + _on_missed(tuned, findings.missed)
        + _on_subgroups(tuned, findings, level),
        other_targets=[on_target(tuned, target, level) for target in findings.targets if target.status != "missed"],
        on_gain=_on_trade(tuned, findings) + ([on_gain] if on_gain else []),
    )


def _on_estimate(tuned: TunedRuleOnSample, estimate: Estimate, level: float) -> str:
    """Say what to expect on new data, and what the rows themselves gave if that differs."""
    if tuned.expected is not None:
        return _on_population(tuned, estimate, level)
    if tuned.has_only_flagged_rows and math.isnan(estimate.value):
        return f"On new data, {tuned.metric_name} cannot be told from these rows."
    expected = about(estimate, level, per_rows(tuned, tuned.plan.metric))
    text = f"On new data, expect {tuned.metric_name} of {expected}."
    show = formatter(estimate)
    # An estimator's result is of the rows that tuned it, also where it is judged on others.
    measured = show(
        tuned.result.value if tuned.tuned_on_sample else value_of(tuned.rule, tuned.sample, tuned.plan.metric)
    )
    if tuned.tuned_on_sample:
        text += f" It was {measured} on the {tuned.n_rows:,} rows that tuned it."
    elif measured != show(estimate.value):
        text += f" It was {measured} on these {tuned.n_rows:,} rows, which are too few to show it without bias."
    else:
        text += f" This was measured on {tuned.n_rows:,} rows."
    if tuned.sample.groups is not None and not tuned.sample.task.has_cells:
        text += " The interval is for new groups."
    return text + on_positive_rate(tuned.plan.task.positive_rate)


def on_positive_rate(rate: float | None) -> str:
    """Add a sentence on any rate that the classes were weighted to."""
    if rate is None:
        return ""
    # An estimated rate has many digits. Three of the smaller class's share are enough.
    smaller = float(f"{min(rate, 1 - rate):.3g}")
    return f" All figures are for a positive rate of {show_level(smaller if rate < 0.5 else 1 - smaller)}."


def _on_population(tuned: TunedRuleOnSample, estimate: Estimate, level: float) -> str:
    """Say what to expect of all the rows, and how many labels stand behind that."""
    labelled = tuned.labelled
    n_positive = np.count_nonzero(labelled.truth)
    verb = "is" if n_positive == 1 else "are"
    labels = f"{counted(len(labelled), 'label')}, of which {n_positive:,} {verb} positive"
    if math.isnan(estimate.value):
        return f"On all {tuned.n_rows:,} rows, {tuned.metric_name} cannot be told from these {labels}."
    expected = about(estimate, level)
    return f"On all {tuned.n_rows:,} rows, expect {tuned.metric_name} of {expected}. That rests on {labels}."


def _on_missed(tuned: TunedRuleOnSample, missed: Estimate | None) -> str:
    """Explain a wide interval, where few labels cannot rule out many positives among the unflagged rows."""
    if missed is None or not missed.high > _MANY_MISSED * missed.value + ENOUGH_RARE_ROWS:
        return ""
    return (
        f" The rule should miss about {counted(round(missed.value), 'positive')}, but the unflagged "
        f"rows have too few labels to rule out {missed.high:,.0f}."
    )


def _on_subgroups(tuned: TunedRuleOnSample, findings: Findings, level: float) -> str:
    """Give the lowest and the highest value of the metric in any subgroup."""
    values = np.array([estimate.value for estimate in findings.subgroups])
    if np.count_nonzero(~np.isnan(values)) < 2:
        return ""
    lowest, highest = (
        f"{about(findings.subgroups[index], level)} for {name_subgroup(tuned, index)}"
        for index in (int(np.nanargmin(values)), int(np.nanargmax(values)))
    )
    return f" In the {len(values):,} subgroups it runs from {lowest} to {highest}."


def name_subgroup(tuned: TunedRuleOnSample, index: int) -> str:
    """Name a subgroup, for a sentence."""
    return repr(str(tuned.subgroup_names[index]))


def _on_other_samples(tuned: TunedRuleOnSample, findings: Findings) -> list[str]:
    """Give the range of the thresholds that tuning on other such rows would choose."""
    if not tuned.plan.form.is_single or findings.thresholds is None:
        return []
    low, high = findings.thresholds
    if math.isclose(low, high, rel_tol=1e-12):
        return []
    if tuned.tuned_on_sample:
        # The range of a rule's own rows holds the rule as it is printed.
        low = min(low, tuned.numbers)
        high = max(high, tuned.numbers)
    _, lowest, highest = _tell_apart(tuned.numbers, low, high)
    subject = "Other samples like this one" if tuned.tuned_on_sample else "Tuning again, on rows like these new ones,"
    if tuned.expected is not None:
        subject = "Other curves that fit these labels"
    return [f"{subject} would give thresholds from {lowest} to {highest}."]


def on_target(tuned: TunedRuleOnSample, target: Target, level: float) -> str:
    """Say how a target fares."""
    metric = tuned.targets[target.number]
    text = metric.constraint.text
    if math.isnan(target.estimate.value):
        return f"The target {text} cannot be judged{_why_unknown(tuned, target)}."

    unit = "" if tuned.is_on_subgroups(target.number) else per_rows(tuned, metric)
    expected = about(target.estimate, level, unit + _for_weakest(tuned, target))
    if target.status == "missed":
        return f"The target {text} is missed: expect {expected}."
    return f"For the target {text}, expect {expected}. {_outlook(tuned, target)}"


def _for_weakest(tuned: TunedRuleOnSample, target: Target) -> str:
    """Name the label or subgroup that a target on each of them is judged by."""
    if target.label is None:
        return ""
    if tuned.is_on_subgroups(target.number):
        return f" for {name_subgroup(tuned, target.label)}, the weakest"
    task = tuned.plan.task
    bound_labels = tuned.targets[target.number].constraint.labels or task.classes
    weakest = ", the weakest" if len(bound_labels) > 1 else ""
    return f" for {task.describe_label(target.label)}{weakest}"


def _why_unknown(tuned: TunedRuleOnSample, target: Target) -> str:
    """End the sentence on a target that has no estimate."""
    if tuned.has_only_flagged_rows:
        return " without rows that the rule does not flag"
    if tuned.has_gaps:
        return " without labels at all scores"
    if tuned.is_on_subgroups(target.number):
        return ", because too few subgroups have the rows that its metric needs"
    return f"{_for_weakest(tuned, target)}, because its metric is undefined on these rows"


def _outlook(tuned: TunedRuleOnSample, target: Target) -> str:
    """Say whether a target that is not missed will hold."""
    if target.status == "met":
        return "It is met."
    if target.lacking:
        names = [str(tuned.subgroup_names[index]) for index in target.lacking]
        return f"It may or may not be met, since the rows of {listed(names)} cannot tell."
    if tuned.confidence is not None and tuned.is_guaranteed(target.number):
        return f"It is guaranteed with {show_level(tuned.confidence)} confidence."
    if holds_on_average(tuned, target):
        return "It is on target on average, so it may or may not be met."
    is_on_segments = tuned.targets[target.number].constraint.across and not tuned.is_on_subgroups(target.number)
    if is_on_segments and tuned.absent_segments:
        return f"It may or may not be met, since there are no rows of {listed(tuned.absent_segments)}."
    return "It may or may not be met."


def holds_on_average(tuned: TunedRuleOnSample, target: Target) -> bool:
    """Say whether a target is unclear only because tuning has put the rule right at its bound."""
    constraint = tuned.targets[target.number].constraint
    if tuned.is_on_subgroups(target.number):
        return False
    if not tuned.aims_at_targets or (constraint.across and tuned.absent_segments):
        return False
    return target.status == "unclear" and is_on_target(constraint, target.estimate)


def per_rows(tuned: TunedRuleOnSample, metric: AveragedMetric) -> str:
    """Say of how many rows a total, such as a cost, is. Any other metric gets no words."""
    sample = tuned.sample
    n_rows = tuned.n_rows
    if metric.is_black_box:
        # A function of labels sees repeated rows as they are, and shows itself a total by growing with them.
        n_rows = tuned.stands_for or len(sample)
        twice = sample.take(np.tile(np.arange(len(sample)), 2))
        grows = not np.isclose(value_of(tuned.rule, sample, metric), value_of(tuned.rule, twice, metric), atol=0)
    else:
        grows = is_total(metric)
    if not grows:
        return ""
    text = f" per {n_rows:,} rows"
    if sample.weight is not None and not math.isclose(sample.weight.sum(), n_rows):
        text += f" of total weight {sample.weight.sum():,.10g}"
    return text


def _on_gain(tuned: TunedRuleOnSample, findings: Findings, level: float) -> str | None:
    gain = findings.gain
    is_given = not tuned.plan.tunes
    if findings.baseline is None or gain is None:
        if is_given or tuned.has_gaps:
            return None
        how = either(" Pass baseline_threshold to assess_threshold to compare.", "")
        return f"No gain is reported, because the model's own threshold is unknown.{how}"
    show = formatter(findings.estimate)
    untuned = name_untuned(tuned)
    gives = f"{untuned} gives {show(findings.baseline)}"

    # In these cases the gain is not what matters.
    opening = f"By comparison, {gives}" if is_given else f"Untuned, {gives}"
    is_missed = any(target.status == "missed" for target in findings.targets)
    if not findings.baseline_meets_constraints:
        ending = " either" if is_missed else ""
        return f"{opening}, but it does not meet the target{ending}."
    if is_missed:
        return f"{opening}, and it does meet the target on these rows."
    if findings.is_one_sided:
        return f"{opening}."
    if math.isnan(gain.value):
        return f"No gain is reported, because the metric is undefined for {untuned} or for the rule."
    if gain.low > 0 and not findings.beats_constant:
        verb = "does" if findings.loses_to_constant else "may"
        return f"{opening}. The rule beats that, but so {verb} ignoring the scores."

    subject = "The rule" if is_given else "Tuning"
    if gain.low > 0 and tuned.is_baseline_assumed:
        return (
            f"The rule is {show(gain.value)} better ({show_range(gain, level, show)}) than {untuned}, which gives "
            f"{show(findings.baseline)}. The scores are not calibrated probabilities, so that matters only if you "
            "would otherwise use it."
        )
    if gain.low > 0:
        return f"{subject} helped: {gives}, so the gain is {show(gain.value)} ({show_range(gain, level, show)})."
    interval = f"{show_level(level)} interval of the gain {show(gain.low)} to {show(gain.high)}"
    if gain.value <= 0:
        return f"{subject} did not help: {gives}, which is at least as good ({interval})."
    return f"{subject} did not clearly help: {gives}, and the difference may be chance ({interval})."


def name_untuned(tuned: TunedRuleOnSample) -> str:
    """Name what the rule is compared with, for a sentence."""
    if tuned.baseline is None:
        return "the model's own threshold"
    return name_baseline(tuned.baseline, tuned.sample.scores)


def _on_trade(tuned: TunedRuleOnSample, findings: Findings) -> list[str]:
    if findings.trade is None or findings.gain is None or not findings.gain.value > 0:
        return []
    was, now, index = findings.trade
    return [
        f"The rule gives up some accuracy for {tuned.metric_name}: expect an accuracy of {now:.3f}, where "
        f"{name_untuned(tuned)} gives {was:.3f}. The metric counts some errors more than others. So the rule makes "
        f"more errors in all, to make fewer on classes such as {tuned.plan.task.classes.tolist()[index]!r}."
    ]


def too_few_rows(sample: Sample, n_rare: float) -> str:
    """Word the warning for a sample whose rarest class has only this effective size."""
    rare = _name_rare_rows(sample, n_rare)
    if sample.task.has_cells:
        rare = f"rows, or groups of them, that have {rare.replace('rows', 'cells')}"
    elif sample.groups is not None:
        rare = f"groups that have {rare}"
    count = f"{n_rare:.0f}"
    if sample.weight is not None or sample.groups is not None:
        count = f"in effect {count}"
    return f"There are too few {rare} ({count}) to tell with confidence. Collect {ENOUGH_RARE_ROWS} or more."


def _name_rare_rows(sample: Sample, n_rare: float) -> str:
    if sample.task.graded:
        return "rows outside the commonest grade"
    if sample.task.kind == "multilabel":
        return "rows with a label"
    if sample.task.kind == "multiclass":
        return "rows of the rarest class"
    # A limit on false alarms needs only one class, and then `n_rare` counts that.
    if n_rare and sample.truth.min() == sample.truth.max():
        return "rows"
    if 2 * sample.truth.sum() <= len(sample):
        return "positives"
    return "negatives"


def _cautions(tuned: TunedRuleOnSample, findings: Findings) -> list[str]:
    task = tuned.sample.task
    cautions = []
    if tuned.has_only_flagged_rows and is_partly_unknown(findings):
        cautions.append(
            "The rule says no to nothing that is labelled here. If only its alerts were labelled, they show its "
            "precision, but recall cannot be told from them. Label some of the other rows too, and pass the scores of "
            f"all rows as {argument('population')}."
        )
    if tuned.has_gaps and is_partly_unknown(findings):
        cautions.append(_on_gaps(tuned))
    if findings.n_unknown_parts:
        cautions.append(
            f"These rows give {tuned.plan.metric.name} no value for {findings.n_unknown_parts:,} of the "
            f"{name_parts(tuned)}, which are too rare or are never predicted here. The interval allows any value for "
            "those. Collect more rows, or judge the rule by a metric of the pooled counts."
        )
    if findings.n_rare < ENOUGH_RARE_ROWS:
        cautions.append(too_few_rows(tuned.labelled, findings.n_rare))
    if findings.is_one_sided and not tuned.targets:
        cautions.append(
            f"Here {tuned.metric_name} shows only one kind of error. The rule has no targets, so pass any "
            f"as {either('constraints', '--constraint')}, or judge it by a metric such as f1 on rows of both classes."
        )
    if not findings.beats_constant:
        outcome = "labels" if task.kind == "multilabel" else "class"
        if task.undecided is not None:
            outcome = "decision"
        how = "worse" if findings.loses_to_constant else "not clearly better"
        rows = "every row that has a score" if tuned.sample.has_missed else "every row"
        cautions.append(f"The rule is {how} than ignoring the scores and giving {rows} the same {outcome}.")
    return cautions


def is_partly_unknown(findings: Findings) -> bool:
    """Say whether rows with no labels at some scores leave the metric, a target or the verdict open."""
    estimates = [findings.estimate, *findings.constraints]
    is_unknown = any(math.isnan(estimate.value) for estimate in estimates)
    # Without targets, a rule is judged beside other rules, which would flag other rows.
    return is_unknown or not findings.targets


def _on_gaps(tuned: TunedRuleOnSample) -> str:
    """Say which of the usual rates the labels of a population with gaps can tell."""
    assert tuned.expected is not None
    decided = tuned.rule._on(tuned.sample)
    known = ["the flag rate"]
    unknown: list[str] = []
    for name in ("precision", "recall"):
        metric = replace(tuned.plan.metric, base=Metric(name), average="binary")
        (known if tuned.expected.can_tell(metric, decided) else unknown).append(name)
    but_not = f", but not {' or '.join(unknown)}" if unknown else ""
    shown = f"The labels show {' and '.join(known)}{but_not}. To know more, label some of those rows."
    gaps = tuned.expected.population.describe_gaps()
    return shown if any(gaps in warning for warning in tuned.warnings) else f"{gaps} {shown}"


def name_parts(tuned: TunedRuleOnSample) -> str:
    """Give the word for the labels, classes or segments of a rule."""
    part = tuned.plan.form.part
    return "classes" if part == "class" else f"{part}s"


def about(estimate: Estimate, level: float, unit: str = "", show: Callable[[float], str] | None = None) -> str:
    """Word an estimate, as in "about 0.712 (95% interval 0.655 to 0.760)". Any `unit` follows the value."""
    show = show or formatter(estimate)
    return f"about {show(estimate.value)}{unit} ({show_range(estimate, level, show)})"


def show_range(estimate: Estimate, level: float, show: Callable[[float], str] | None = None) -> str:
    """Return an interval in words."""
    show = show or formatter(estimate)
    return f"{show_level(level)} interval {show(estimate.low)} to {show(estimate.high)}"


def formatter(estimate: Estimate) -> Callable[[float], str]:
    """Choose the one format of a quantity: three decimals for a rate, and else two digits of the interval's width."""
    width = estimate.high - estimate.low
    size = max(abs(number) for number in estimate)
    is_rate = size <= 1 and (size >= 0.01 or estimate.value == 0)
    decimals = 3
    if 0 < width < math.inf and not is_rate:
        decimals = max(0, 1 - math.floor(math.log10(width)))
    return partial(_show, decimals=decimals)


def _show(number: float, decimals: int) -> str:
    if math.isnan(number):
        return "undefined"
    if math.isinf(number):
        return "infinity" if number > 0 else "minus infinity"
    return f"{number:z,.{decimals}f}" if decimals <= 9 else f"{number:z.3g}"


def show_level(level: float) -> str:
    """Write a level, such as 95% or 99.9%."""
    return f"{100 * level:.10g}%"


def _tell_apart(*numbers: float) -> list[str]:
    """Return the fewest digits, from three up, at which different numbers look different."""
    for digits in range(3, 13):
        shown = [f"{number:.{digits}g}" for number in numbers]
        if len(set(shown)) == len({f"{number:.12g}" for number in numbers}):
            break
    return shown
