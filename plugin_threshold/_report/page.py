"""The report: the verdict, the rule in words, the targets and the estimates, then the pictures and the details."""

import datetime
from collections.abc import Sequence
from functools import partial
from html import escape
from importlib.resources import files
from typing import NamedTuple, TypeAlias

from .._assessment.assessment import Assessment
from .._assessment.compare import Comparison
from .._assessment.drift import Drift
from .._assessment.sentences import describe, judge, on_target, show_level
from .._assessment.tuned import TunedRuleOnSample
from .._errors import import_optional
from ..plot._curve import curve_of
from ..plot._data import PlotData, plot_data
from ..plot._evidence import comparison_height, plot_comparison, plot_drift
from .figures import figure, figures, grid
from .markup import SIGNS, badged, paragraph, section
from .tables import alternatives, confusion, each_class, each_label, estimates, standings

Result: TypeAlias = Assessment | Comparison | Drift

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = "\n" + files(__package__).joinpath("report.css").read_text("utf-8")
_PAGE_STYLE = """
html { -webkit-text-size-adjust: 100%; }
body { margin: 0; background: #fff; }
main { max-width: 860px; margin: 0 auto; }
@media screen and (min-width: 900px) {
  body { padding: 32px 0; background: #eef1f5; }
  main { padding: 20px 28px; border-radius: 12px; background: #fff; box-shadow: 0 1px 4px #1c253022; }
}
"""


class Pictures(NamedTuple):
    """The numbers of an assessment's pictures, and a note on their rows."""

    data: PlotData
    note: str


class Page(NamedTuple):
    """A verdict with its reason, what was judged on which rows, and the parts below that: HTML, or pictures to draw."""

    tone: str
    reason: str
    title: str
    rows: str
    parts: Sequence[str | Pictures]

    def without_rows(self) -> "Page":
        """The page for a pickle, in whose pictures no single row can be made out."""
        parts = [
            part if isinstance(part, str) else part._replace(data=part.data._without_rows()) for part in self.parts
        ]
        return self._replace(parts=parts)


def render_page(result: Result, source: str | None) -> str:
    """A whole page, which has no scripts and loads nothing."""
    import_optional("matplotlib", "plot")
    page = _page_of(result)
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(page.title)}</title>
<style>{_PAGE_STYLE}{_STYLE}</style>
</head>
<body>
<main>{_body(page, source)}</main>
</body>
</html>
"""


def render_for_notebook(result: Result) -> str | None:
    """The report as part of another page, or None without matplotlib, so that a notebook shows the sentences."""
    try:
        import_optional("matplotlib", "plot")
    except ImportError:
        return None
    return f"<style>{_STYLE}</style>\n{_body(_page_of(result), None)}"


def _body(page: Page, source: str | None) -> str:
    facts = filter(None, [page.title, source, page.rows, datetime.date.today().isoformat()])
    verdict = f"<b>{SIGNS[page.tone]} {page.tone.capitalize()}</b> {escape(page.reason)}"
    head = f'<header class="pt-{page.tone}"><h1>{verdict}</h1></header>'
    parts = [part if isinstance(part, str) else _draw(part) for part in page.parts]
    body = "\n".join(filter(None, [head, paragraph(" · ".join(facts), "note"), *parts]))
    # The other classes keep a notebook from typesetting names with dollar signs as mathematics.
    return f'<div class="plugin-threshold-report tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _draw(pictures: Pictures) -> str:
    drawn = figures(pictures.data)
    return section("In pictures", pictures.note, drawn) if drawn else ""


def _page_of(result: Result) -> Page:
    if isinstance(result, Assessment):
        return result._page
    return _of_comparison(result) if isinstance(result, Comparison) else _of_drift(result)


def page_of_assessment(assessment: Assessment) -> Page:
    """The page of an assessment that has its rows. It needs no matplotlib."""
    tuned, findings, level = assessment._tuned, assessment._findings, assessment.level
    curve, sentences = curve_of(tuned), describe(tuned, findings, level)
    data = plot_data(tuned, curve, level, random_state=0)
    data._expected = findings.estimate
    parts: list[str | Pictures] = [
        *(paragraph(sentence, "warning") for sentence in sentences.warnings),
        _decision(sentences.decision, " ".join(sentences.remarks)),
        *map(paragraph, [sentences.expectation, *sentences.on_gain]),
        _targets(assessment),
        section(
            "What to expect",
            "On new rows like these. The true value is likely to lie in its interval.",
            estimates(assessment),
        ),
        Pictures(data, _describe_rows(tuned)),
        confusion(tuned),
        "" if data._spread is None else each_class(tuned),
        "" if curve is None else alternatives(curve, data),
        "" if data.labels is None else each_label(tuned, data),
        f"<footer>{_describe_search(tuned)}</footer>",
    ]
    verdict, reason = judge(tuned, findings, assessment.targets.values())
    title = f"{'Rule' if tuned.words else tuned.rule._form.title} for {tuned.metric_name}"
    return Page(verdict, reason, title, f"{tuned.n_rows:,} rows", parts)


def _of_comparison(comparison: Comparison) -> Page:
    tone = "bad" if comparison._standings[0].fault else "good" if comparison.clearly_best else "doubtful"
    tone = "doubtful" if tone == "good" and comparison.warnings else tone
    remark = (
        " Grey bars are each model's own interval. A blue line is the interval of its distance from the leader, "
        "which allows for both being judged on the same rows. "
        "A model is clearly behind if that line does not reach the dotted one."
    )
    draw, height = partial(plot_comparison, comparison), comparison_height(comparison)
    note = f"{comparison._method()} In small print are {show_level(comparison.level)} intervals."
    parts = [
        *(paragraph(sentence, "warning") for sentence in comparison.warnings),
        _decision(comparison._rules[comparison.best], f"That is the rule for {comparison.best!r}."),
        grid([figure(draw, height, f"The {comparison.metric}{comparison._per} to expect", remark, is_wide=True)]),
        section("Each model", note, standings(comparison)),
        section(
            "Each rule", "Tuned on all rows.", "".join(paragraph(f"{n}: {r}") for n, r in comparison._rules.items())
        ),
    ]
    title, rows = f"Models compared by {comparison.metric}", f"{comparison._n_rows:,} rows"
    return Page(tone, comparison._conclusion(), title, rows, parts)


def _of_drift(drift: Drift) -> Page:
    conclusion, *others = (sentence for sentence in drift._sentences if sentence not in drift.warnings)
    tone = "bad" if "missed" in drift.targets.values() or not drift.mix_explains else "good"
    tone = "doubtful" if tone == "good" and (drift.changed or drift.warnings) else tone
    remark = (
        " If only the positive rate has changed, each dot lies at the top of its blue bar. With many rows, "
        "small gaps count too."
    )
    parts = [
        *(paragraph(sentence, "warning") for sentence in drift.warnings),
        *map(paragraph, others),
        grid([figure(partial(plot_drift, drift), 3.7, "The scores before and now", remark, is_wide=True)]),
    ]
    return Page(tone, conclusion, "Check for drift", "", parts)


def _decision(decision: str, remarks: str) -> str:
    return f'<p class="pt-decision"><strong>{escape(decision)}</strong> {escape(remarks)}</p>'


def _targets(assessment: Assessment) -> str:
    tuned, statuses = assessment._tuned, assessment.targets
    sentences = {target.number: on_target(tuned, target, assessment.level) for target in assessment._findings.targets}
    rows = []
    for number, constraint in enumerate(tuned.plan.objective.constraints):
        status = statuses[text := constraint.written or constraint.text]
        tone = {"met": "good", "unclear": "doubtful", "missed": "bad"}[status]
        if status == "unclear" and tuned.confidence is not None:
            tone, status = "good", "guaranteed"
        rows.append(badged(tone, status.capitalize(), sentences.get(number, f"The target {text}.")))
    note = "A target is met or missed only if its whole interval lies on one side of it."
    return section("Targets", note, "\n".join(rows)) if rows else ""


def _describe_rows(tuned: TunedRuleOnSample) -> str:
    rows = f"the {tuned.n_rows:,} rows"
    if tuned.stands_for is not None:
        rows = f"{len(tuned.sample):,} rows that stand for {rows}"
    caution = (
        "that tuned the rule, so it looks a little better here than it will on new rows"
        if tuned.tuned_on_sample
        else "that were assessed"
    )
    return f"The pictures, and the tables below them, are for {rows} {caution}."


def _describe_search(tuned: TunedRuleOnSample) -> str:
    result, is_single = tuned.result, tuned.rule._form.is_single and not tuned.words
    exact = f"The exact threshold is <code>{result.threshold!r}</code>. " if is_single else ""
    if not tuned.plan.tunes:
        return f"{exact}Assessed by plugin_threshold."
    return f"{exact}Found by plugin_threshold, with the {escape(result.search)} search."
