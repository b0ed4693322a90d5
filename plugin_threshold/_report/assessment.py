"""An assessment's page: the verdict, the rule, the targets and the estimates, then the pictures and the details."""

from html import escape
from typing import Any

import numpy as np

from .._evidence.findings import Findings
from .._evidence.sentences import CROSS_VALIDATED, describe, holds_on_average, on_target
from .._evidence.tuned import TunedRuleOnSample
from .._evidence.verdict import judge
from .._pictures.curve import curve_of
from .._pictures.data import plot_data
from .._pictures.subgroups import subgroup_picture
from .markup import badged, decision, paragraph, section
from .page import Page, Part, Pictures
from .tables import alternatives, confusion, each_class, each_label, estimates, in_subgroups


def page_of_assessment(
    tuned: TunedRuleOnSample, findings: Findings, level: float, table: dict[str, list[Any]], statuses: dict[str, str]
) -> Page:
    """Make the page, given the default `table` and the `statuses` of the targets. This needs no matplotlib."""
    curve = curve_of(tuned)
    sentences = describe(tuned, findings, level)
    data = plot_data(tuned, curve, level, random_state=0)
    if tuned.labelled.has_amounts():
        # A report is passed on, and a step of a curve would show one row's amount.
        data = data._without_rows()
    data._expected = findings.estimate
    whose = "On new rows like these." if tuned.expected is None else "On all these rows, labelled or not."
    if tuned.needs_cross_validation:
        whose += f" {CROSS_VALIDATED}"
    parts: list[Part] = [
        *(paragraph(sentence, "warning") for sentence in sentences.warnings),
        decision(sentences.decision, " ".join(sentences.remarks)),
        *map(paragraph, [sentences.expectation, *sentences.on_gain]),
        _section_of_targets(tuned, findings, level, statuses),
        section(
            "What to expect",
            f"{whose} The true value is likely to lie in its interval.",
            estimates(tuned, findings.estimate, table, level),
        ),
        in_subgroups(tuned, findings, table, level),
        subgroup_picture(tuned, findings, level) or "",
        Pictures(data, _describe_rows(tuned)),
        "" if tuned.has_gaps else confusion(tuned),
        "" if data._spread is None else each_class(tuned),
        "" if curve is None else alternatives(curve, data),
        "" if data.labels is None else each_label(tuned, data),
        f"<footer>{_describe_search(tuned)}</footer>",
    ]
    verdict, reason = judge(tuned, findings, statuses.values())
    title = f"{_name_of_rule(tuned)} for {tuned.metric_name}"
    rows = f"{tuned.n_rows:,} rows"
    if tuned.expected is not None:
        rows += f", {len(tuned.labelled):,} of them labelled"
    return Page(verdict, reason, title, rows, parts)


def _name_of_rule(tuned: TunedRuleOnSample) -> str:
    rule = tuned.rule
    if tuned.words or rule.costs is not None:
        return "Rule"
    if rule.threshold is None:
        return "Class weights"
    return "Thresholds" if np.ndim(rule.threshold) else "Threshold"


def _section_of_targets(tuned: TunedRuleOnSample, findings: Findings, level: float, statuses: dict[str, str]) -> str:
    """Write a badge and a sentence for each target."""
    sentences = {target.number: on_target(tuned, target, level) for target in findings.targets}
    on_average = [target.number for target in findings.targets if holds_on_average(tuned, target)]
    rows = []
    for number, metric in enumerate(tuned.targets):
        constraint = metric.constraint
        status = statuses[constraint.key]
        tone = {"met": "good", "unclear": "doubtful", "missed": "bad"}[status]
        if status == "unclear" and tuned.is_guaranteed(number):
            tone = "good"
            status = "guaranteed"
        elif number in on_average:
            tone = "good"
            status = "on target"
        rows.append(badged(tone, status.capitalize(), sentences.get(number, f"The target {constraint.key}.")))
    note = "A target is met or missed only if its whole interval lies on one side of it."
    return section("Targets", note, "\n".join(rows)) if rows else ""


def _describe_rows(tuned: TunedRuleOnSample) -> str:
    """Say which rows the pictures show."""
    rows = f"the {tuned.n_rows:,} rows"
    if tuned.expected is not None:
        return f"The pictures, and any tables below them, are estimates for {rows} from {len(tuned.labelled):,} labels."
    if tuned.stands_for is not None:
        rows = f"{len(tuned.sample):,} rows that stand for {rows}"
    if tuned.tuned_on_sample:
        caution = "that tuned the rule, so it looks a little better here than it will on new rows"
    else:
        caution = "that were assessed"
    return f"The pictures, and the tables below them, are for {rows} {caution}."


def _describe_search(tuned: TunedRuleOnSample) -> str:
    """Write the footnote, as HTML: the exact threshold, and how it was found."""
    result = tuned.result
    is_single = tuned.rule._form.is_single and not tuned.words
    if is_single:
        exact = f"The exact threshold is <code>{result.threshold!r}</code>. "
    else:
        exact = ""
    if not tuned.plan.tunes:
        return f"{exact}Assessed by plugin_threshold."
    return f"{exact}Found by plugin_threshold, with the {escape(result.search)} search."
