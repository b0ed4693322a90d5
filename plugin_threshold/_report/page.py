"""The report: the decision in words, then the pictures, then the tables."""

from html import escape
from importlib.resources import files

from .._assessment.assessment import Assessment
from .._assessment.sentences import describe
from .._assessment.tuned import TunedRuleOnSample
from .._errors import import_optional
from ..plot._curve import curve_of
from ..plot._data import plot_data
from .figures import figures
from .tables import alternatives, confusion, each_class, each_label, section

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


def render_page(assessment: Assessment, source=None) -> str:
    """A whole page, which has no scripts and loads nothing."""
    import_optional("matplotlib", "plot")
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{_title(assessment)}</title>
<style>{_PAGE_STYLE}{_STYLE}</style>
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
    return f"<style>{_STYLE}</style>\n{_report(assessment)}"


def _title(assessment: Assessment) -> str:
    rule = assessment.result.rule
    return escape(f"{rule._form.title} for {rule.metric}")


def _report(assessment: Assessment) -> str:
    tuned = assessment._tuned
    curve = curve_of(tuned)
    data = plot_data(tuned, curve, assessment.level, random_state=0)
    sentences = describe(tuned, assessment._findings, assessment.level)
    remarks = escape(" ".join(sentences.remarks))
    pictures = figures(data, tuned.plan.form)
    parts = [
        f"<h1>{_title(assessment)}</h1>",
        *(f'<p class="pt-warning">{escape(sentence)}</p>' for sentence in (*sentences.missed, *sentences.warnings)),
        f'<p class="pt-decision"><strong>{escape(sentences.decision)}</strong> {remarks}</p>',
        *(f"<p>{escape(sentence)}</p>" for sentence in sentences.findings),
        section("In pictures", _describe_rows(tuned), pictures) if pictures else "",
        confusion(tuned),
        "" if data._spread is None else each_class(tuned),
        "" if curve is None else alternatives(curve, data),
        "" if data.labels is None else each_label(tuned, data),
        f"<footer>{_describe_search(assessment)}</footer>",
    ]
    body = "\n".join(filter(None, parts))
    # The other classes keep a notebook from typesetting names with dollar signs as mathematics.
    return f'<div class="plugin-threshold-report tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _describe_rows(tuned: TunedRuleOnSample) -> str:
    rows = f"the {tuned.n_rows:,} rows"
    if tuned.stands_for is not None:
        rows = f"{len(tuned.sample):,} rows that stand for {rows}"
    caution = (
        "that tuned the rule, so it looks a little better here than it will on new rows"
        if tuned.tuned_on_sample
        else "that were assessed"
    )
    return f"The pictures and tables are for {rows} {caution}."


def _describe_search(assessment: Assessment) -> str:
    result = assessment.result
    exact = f"The exact threshold is <code>{result.threshold!r}</code>. " if result.rule._form.is_single else ""
    return f"{exact}Found by plugin_threshold, with the {escape(result.search)} search."
