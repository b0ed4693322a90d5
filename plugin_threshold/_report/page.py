"""The report: the decision in words, then the pictures, then the tables."""

from html import escape

import numpy as np

from .._assessment.assessment import Assessment
from .._assessment.case import Case
from .._assessment.sentences import describe
from .._errors import import_optional
from ..plot._findings import find, sweep_of
from .figures import figures
from .markup import section
from .style import PAGE_STYLE, ROOT, STYLE
from .tables import alternatives, confusion, each_label

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render_page(assessment: Assessment) -> str:
    """A whole page, which has no scripts and loads nothing."""
    import_optional("matplotlib", "plot")
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{_title(assessment)}</title>
<style>{PAGE_STYLE}{STYLE}</style>
</head>
<body>
<main>{_report(assessment)}</main>
</body>
</html>
"""


def render_for_notebook(assessment: Assessment) -> str | None:
    """The report as part of another page, or None without matplotlib, so that a notebook shows the sentences."""
    try:
        import_optional("matplotlib", "plot")
    except ImportError:
        return None
    return f"<style>{STYLE}</style>\n{_report(assessment)}"


def _title(assessment: Assessment) -> str:
    rule = assessment.result.rule
    what = "Class weights" if rule.threshold is None else "Thresholds" if np.ndim(rule.threshold) else "Threshold"
    return escape(f"{what} for {rule.metric}")


def _report(assessment: Assessment) -> str:
    case = assessment._case
    sweep = sweep_of(case)
    found = find(case, sweep, assessment.level, random_state=0)
    account = describe(case, assessment._findings, assessment.level)
    remarks = escape(" ".join(account.remarks))
    parts = [
        f"<h1>{_title(assessment)}</h1>",
        *(f'<p class="pt-warning">{escape(sentence)}</p>' for sentence in (*account.missed, *account.warnings)),
        f'<p class="pt-decision"><strong>{escape(account.decision)}</strong> {remarks}</p>',
        *(f"<p>{escape(sentence)}</p>" for sentence in account.findings),
        section("In pictures", _describe_rows(case), figures(found)),
        confusion(case),
        "" if sweep is None else alternatives(sweep, found),
        "" if found.labels is None else each_label(case, found),
        f"<footer>{_describe_search(assessment)}</footer>",
    ]
    body = "\n".join(filter(None, parts))
    # The other classes keep a notebook from typesetting names with dollar signs as mathematics.
    return f'<div class="{ROOT} tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _describe_rows(case: Case) -> str:
    rows = f"the {case.n_rows:,} rows"
    if case.stands_for is not None:
        rows = f"{len(case.sample):,} rows that stand for {rows}"
    caution = "that tuned the rule, so they flatter it a little" if case.tuned_on_sample else "that were assessed"
    return f"The pictures and tables are for {rows} {caution}."


def _describe_search(assessment: Assessment) -> str:
    result = assessment.result
    exact = f"The exact cut is <code>{result.threshold!r}</code>. " if isinstance(result.threshold, float) else ""
    return f"{exact}Found by plugin_threshold, with the {escape(result.search)} search."
