"""A report, from its verdict and its finished parts."""

import datetime
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias

from .._errors import import_optional
from .._pictures.data import PlotData
from .._pictures.subgroups import SubgroupPicture, plot_subgroups
from .figures import figure, figures, grid
from .markup import SIGNS, paragraph, section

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


class Figure(NamedTuple):
    """One wide picture: the function that draws it on some axes, its height in inches, and its caption."""

    draw: Callable[[Any], object]
    height: float
    title: str
    remark: str


# Pictures are drawn last, since only that needs matplotlib.
Part: TypeAlias = str | Pictures | Figure | SubgroupPicture


class Page(NamedTuple):
    """A verdict with its reason, what was judged on which rows, and the parts below that: HTML, or pictures to draw."""

    tone: str
    reason: str
    title: str
    rows: str
    parts: Sequence[Part]

    def without_rows(self) -> "Page":
        """Return the page for a pickle, in whose pictures no single row can be made out."""
        parts = [
            part._replace(data=part.data._without_rows()) if isinstance(part, Pictures) else part for part in self.parts
        ]
        return self._replace(parts=parts)


def render_page(page: Page, source: str | None) -> str:
    """Return a whole page, which has no scripts and loads nothing."""
    import_optional("matplotlib", "plot")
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


def render_for_notebook(page: Page) -> str | None:
    """Return the report as part of another page, or None without matplotlib, so that a notebook shows the sentences."""
    try:
        import_optional("matplotlib", "plot")
    except ImportError:
        return None
    return f"<style>{_STYLE}</style>\n{_body(page, None)}"


def _body(page: Page, source: str | None) -> str:
    """Write the report as one HTML element: the verdict, a line of facts, and the parts."""
    facts = filter(None, [page.title, source, page.rows, datetime.date.today().isoformat()])
    verdict = f"<b>{SIGNS[page.tone]} {page.tone.capitalize()}</b> {escape(page.reason)}"
    head = f'<header class="pt-{page.tone}"><h1>{verdict}</h1></header>'
    parts = map(_as_html, page.parts)
    body = "\n".join(filter(None, [head, paragraph(" · ".join(facts), "note"), *parts]))
    # The other classes keep a notebook from typesetting names with dollar signs as mathematics.
    return f'<div class="plugin-threshold-report tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _as_html(part: Part) -> str:
    """Draw a part's pictures, if it is not HTML already."""
    if isinstance(part, str):
        return part
    if isinstance(part, SubgroupPicture):
        part = Figure(partial(plot_subgroups, part), part.height, f"The value of {part.metric} in each subgroup", "")
    if isinstance(part, Figure):
        return grid([figure(*part, is_wide=True)])
    drawn = figures(part.data)
    return section("In pictures", part.note, drawn) if drawn else ""
