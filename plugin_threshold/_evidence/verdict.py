"""The verdict on a rule: bad if there is a clear fault, doubtful if the rows leave it open, and else good."""

from collections.abc import Collection

from .._errors import argument
from .findings import Estimate, Findings, Verdict
from .sentences import ENOUGH_RARE_ROWS, holds_on_average, is_partly_unknown, name_parts, name_untuned, show_level
from .tuned import TunedRuleOnSample


def judge(tuned: TunedRuleOnSample, findings: Findings, statuses: Collection[str]) -> tuple[Verdict, str]:
    """Give the verdict and its main reason, from the status of each target."""
    # A baseline that misses a target is no alternative, however good its metric.
    is_alternative = findings.baseline_meets_constraints and not findings.is_one_sided
    gain = findings.gain if is_alternative else None

    # Clear faults.
    if "missed" in statuses:
        return "bad", f"The rule misses {_a_target(statuses)}."
    if findings.loses_to_constant:
        return "bad", "The rule does worse than ignoring the scores."
    if gain is not None and gain.high < 0 and not statuses:
        return "bad", f"The rule does worse than {name_untuned(tuned)}."

    doubt = _doubt_of_any_rule(tuned, findings, has_targets=bool(statuses))
    if doubt is not None:
        return "doubtful", doubt
    if statuses:
        return _judge_by_targets(tuned, findings, statuses, gain)
    return _judge_by_gain(tuned, gain)


def _doubt_of_any_rule(tuned: TunedRuleOnSample, findings: Findings, *, has_targets: bool) -> str | None:
    """Give the first reason why these rows cannot show that a rule is good, whatever it reaches."""
    if tuned.has_only_flagged_rows and is_partly_unknown(findings):
        return "Recall cannot be told from these rows, since the rule says no to none of them."
    if tuned.has_gaps and is_partly_unknown(findings):
        return "Not all of the goal can be told, since some scores have no labels."
    if findings.n_rare < ENOUGH_RARE_ROWS:
        return "There are too few rows to judge the rule."
    if findings.n_unknown_parts:
        return f"The metric is unknown for some {name_parts(tuned)}, which are rare or never predicted."
    if not findings.beats_constant:
        return "The rule is not clearly better than ignoring the scores."
    if findings.is_one_sided and not has_targets:
        return "One kind of error is not enough to judge the rule."
    if tuned.warnings:
        return "The rule comes with a warning, so check that first."
    return None


def _judge_by_targets(
    tuned: TunedRuleOnSample, findings: Findings, statuses: Collection[str], gain: Estimate | None
) -> tuple[Verdict, str]:
    """Judge a rule that misses none of its targets."""
    n_unclear = sum(status == "unclear" and not tuned.is_guaranteed(number) for number, status in enumerate(statuses))
    n_on_target = sum(holds_on_average(tuned, target) for target in findings.targets)
    if n_unclear > n_on_target:
        return "doubtful", f"The rule may or may not meet {_a_target(statuses)}."
    if gain is not None and gain.high < 0:
        return "doubtful", f"The rule meets its targets, but {name_untuned(tuned)} does better."
    if n_unclear:
        return "good", f"The rule is on target on average. To be sure of a target, tune with {argument('confidence')}."
    targets = "its target" if len(statuses) == 1 else "all its targets"
    if tuned.confidence is not None and not tuned.subgroup_targets:
        targets += f", with {show_level(tuned.confidence)} confidence"
    return "good", f"The rule meets {targets}."


def _judge_by_gain(tuned: TunedRuleOnSample, gain: Estimate | None) -> tuple[Verdict, str]:
    """Judge a rule that has no targets, and clearly beats ignoring the scores."""
    if gain is None or (gain.low > 0 and tuned.is_baseline_assumed):
        return "good", "The rule is clearly better than ignoring the scores."
    if gain.low > 0:
        return "good", f"The rule is clearly better than {name_untuned(tuned)}."
    return "doubtful", f"The rule is not clearly better than {name_untuned(tuned)}."


def _a_target(statuses: Collection[str]) -> str:
    return "its target" if len(statuses) == 1 else "one of its targets"
