"""What a check for drift finds, as users see it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._counts.effective import effective_counts
from .._errors import either
from .._evidence.findings import Estimate, Status
from .._evidence.mixture import Mixture
from .._evidence.sentences import ENOUGH_RARE_ROWS, about, formatter, too_few_rows
from .._evidence.tuned import TunedRuleOnSample
from .._json import as_json_value
from .._pictures.findings import plot_drift
from .._report.markup import paragraph
from .._report.page import Figure, Page, Part, render_page
from .._rule.rule import DecisionRule
from .._stored import Stored
from .._types import Array
from ..metrics._constraints import Constraint
from ..metrics._properties import is_total

_IN_DICT = (
    *("changed", "mix_explains", "positive_rate", "positive_rate_interval", "old_positive_rate"),
    *("estimate", "interval", "new_estimate", "targets", "warnings", "level"),
)
_MANY_OUTSIDE = 0.25
_CAPTION = (
    " If only the positive rate has changed, each dot lies at the top of its blue bar. With many rows, "
    "small gaps count too."
)


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Stored):
    """Whether new scores differ from labelled ones, and the rule for them. It prints as sentences.

    Get one from :func:`check_drift`.

    Attributes
    ----------
    changed : bool
        Whether the new scores differ from the labelled ones by more than chance.
    mix_explains : bool
        Whether a new positive rate alone accounts for the new scores. It is True where nothing has changed.
        Where it is False, only new labels can tell how the rule does.
    positive_rate : float
        The share of positives among the new rows. Where the scores say little, it stays near `old_positive_rate`.
        If `mix_explains` is False it is only the best of poor fits, and cannot be trusted.
    positive_rate_interval : tuple of float
        The interval around `positive_rate`, with the same caveat.
    old_positive_rate : float
        The share of positives among the labelled rows, or any that the rule was tuned for.
    estimate : float
        The metric that `old_rule` reaches on the new rows, or NaN if `mix_explains` is False. A total, such as
        a cost, is for as many rows as are new.
    interval : tuple of float
        The interval around `estimate`.
    targets : dict
        For each constraint, whether `old_rule` now has it ``"met"``, ``"missed"`` or ``"unclear"``.
    rule : DecisionRule
        The rule for the new rate. It is `old_rule` if nothing has changed, if `mix_explains` is False, or if no rule
        meets the constraints.
    new_estimate : float
        The metric that `rule` should reach on the new rows, or NaN if `mix_explains` is False.
    old_rule : DecisionRule
        The rule that was given, or else the one that the labelled rows tune.
    warnings : list of str
        Every reason to doubt the rule or these findings, as sentences.
    level : float
        The coverage that the intervals aim for.
    """

    __module__ = "plugin_threshold"

    changed: bool
    mix_explains: bool
    positive_rate: float
    positive_rate_interval: tuple[float, float]
    old_positive_rate: float
    estimate: float
    interval: tuple[float, float]
    targets: dict[str, str]
    rule: DecisionRule
    new_estimate: float
    old_rule: DecisionRule
    warnings: list[str]
    level: float
    _shares: dict[str, Array]
    _sentences: tuple[str, ...] = ()
    _metric_name: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Return the findings and both rules' thresholds as plain JSON values. A number that is not finite is None."""
        fields = {name: getattr(self, name) for name in _IN_DICT}
        fields |= {"threshold": self.rule.threshold, "old_threshold": self.old_rule.threshold}
        return as_json_value(fields | {"metric": self._metric_name})

    def to_html(self, source: str | None = None) -> str:
        """Write one self-contained page, like :meth:`Assessment.to_html`, with a picture of the old and new scores."""
        conclusion, *others = (sentence for sentence in self._sentences if sentence not in self.warnings)
        tone = "doubtful" if self.changed or self.warnings else "good"
        if "missed" in self.targets.values() or not self.mix_explains:
            tone = "bad"
        parts: list[Part] = [
            *(paragraph(sentence, "warning") for sentence in self.warnings),
            *map(paragraph, others),
            Figure(partial(plot_drift, self._shares), 3.7, "The scores before and now", _CAPTION),
        ]
        return render_page(Page(tone, conclusion, "Check for drift", "", parts), source)

    def __repr__(self) -> str:
        return "\n".join(self._sentences)


def describe(drift: Drift, tuned: TunedRuleOnSample, n_new: int) -> list[str]:
    """Put the findings into words, with the conclusion first."""
    if not drift.mix_explains:
        return [
            "The scores have changed, and a new positive rate does not explain it. New labels are needed to tell how "
            "the rule does now, so it is left alone.",
            f"That compares {n_new:,} new rows with {tuned.n_rows:,} labelled ones. Any rate that is fitted to the "
            "new rows cannot be trusted.",
            "Check that the model and its inputs are the same. Then label some new rows, and assess the rule on them.",
        ]
    metric = tuned.plan.metric
    form = drift.old_rule._form
    has_new_rule = drift.rule is not drift.old_rule
    rate = Estimate(drift.positive_rate, *drift.positive_rate_interval)
    estimate = Estimate(drift.estimate, *drift.interval)
    per = f" per {n_new:,} rows" if is_total(metric) else ""
    subject = "The old rule" if has_new_rule else "The rule"
    old_rate = _as_percent(drift.old_positive_rate)
    before = f"It was {old_rate} in the {tuned.n_rows:,} labelled rows."
    if tuned.sample.task.positive_rate is not None:
        before = f"The rule is for {old_rate}, to which the {tuned.n_rows:,} labelled rows are weighted."
    lines = [
        _conclusion(drift, metric.sign),
        f"The positive rate of the {n_new:,} new rows is {about(rate, drift.level, show=_as_percent)}. {before}",
        f"{subject} now reaches {tuned.plan.users_metric.full_name} of {about(estimate, drift.level, per)}. "
        f"{form.describe(drift.old_rule, tuned.numbers)}",
    ]
    if has_new_rule:
        line = f"The new rule should reach about {formatter(estimate)(drift.new_estimate)}{per}"
        if drift.targets:
            line += ", and is tuned to meet the targets"
        numbers = drift.rule._short_numbers(tuned.sample.scores)
        lines.append(f"{line}. {form.describe(drift.rule, numbers)}")
    return lines


def _conclusion(drift: Drift, sign: float) -> str:
    """Say whether the scores have changed, and which rule to use."""
    if not drift.changed:
        return "The scores have not clearly changed, so the rule stays as it is."
    way = "risen" if drift.positive_rate > drift.old_positive_rate else "fallen"
    if drift.rule is drift.old_rule:
        advice = "The rule stays as it is."
    elif drift.targets or sign * (drift.new_estimate - drift.estimate) > 0:
        advice = "Use the new rule."
    else:
        advice = "There is a new rule, but it may do no better."
    return f"The scores have changed, and a new positive rate explains it: the rate has {way}. {advice}"


def _as_percent(share: float) -> str:
    """Write a share with two digits of the smaller class's."""
    smaller = min(share, 1 - share)
    decimals = 0
    if smaller > 1e-6:
        decimals = max(0, -1 - math.floor(math.log10(smaller)))
    return f"{share:.{decimals}%}"


def on_new_rows(constraint: Constraint, status: Status, estimate: Estimate, level: float) -> str:
    """Say how the old rule fares on a target."""
    verb = {"met": "meets", "missed": "misses", "unclear": "may or may not meet"}[status]
    return f"On the new rows the old rule {verb} the target {constraint.text}: expect {about(estimate, level)}."


def cautions(tuned: TunedRuleOnSample, new_scores: Array, mixture: Mixture) -> Iterator[str]:
    """Return the reasons to doubt the findings."""
    sample = tuned.sample
    scores = tuned.sample.scores
    is_outside = (new_scores < scores.min()) | (new_scores > scores.max())
    if not mixture.fits and is_outside.mean() > _MANY_OUTSIDE:
        yield (
            f"The new scores may be on another scale: they run from {new_scores.min():.3g} to {new_scores.max():.3g}, "
            f"and the labelled ones from {scores.min():.3g} to {scores.max():.3g}. Check where they come from."
        )
    if not mixture.fits and tuned.plan.objective.constraints.confidence is not None:
        yield "The rule's guarantee was for rows like the labelled ones, so it does not cover the new rows."
    if mixture.fits and mixture.may_be_shift:
        yield (
            "A shift of all scores would explain the change about as well as a new positive rate. "
            "Check that the model and its inputs are the same, or label some new rows."
        )
    if mixture.fits and not mixture.can_check:
        yield (
            "The scores have too few different values to check that only the positive rate has changed. "
            "Pass the model's scores and not its decisions, or label some new rows."
        )
    if mixture.fits and mixture.high - mixture.low > 0.5:
        yield "The scores say little about the positive rate. More labelled rows, or a better model, would help."
    sizes = effective_counts(sample.truth, sample.weight, sample.units())
    if sizes.min() < ENOUGH_RARE_ROWS:
        yield too_few_rows(sample, sizes.min())
    # An excerpt and a known rate give each class a weight, and that does stand for rows.
    weight = sample.weights()
    if tuned.stands_for is None and sample.task.positive_rate is None:
        parts = [weight]
    else:
        parts = [weight[sample.truth], weight[~sample.truth]]
    if mixture.has_changed and any(np.ptp(part) for part in parts):
        yield (
            "The labelled rows have weights and the new rows have none. If the weights are amounts or costs, and not "
            f"numbers of rows, that alone can look like a change. Then leave out {either('sample_weight', '--weight')}."
        )
