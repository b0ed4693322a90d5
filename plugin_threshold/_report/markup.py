"""The pieces of HTML that the report is made of. Every text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple


class Cell(NamedTuple):
    """A table's cell: its text, a remark in small print beneath, and a CSS class."""

    text: str
    remark: str = ""
    tone: str = ""


def section(heading: str, note: str, html: str) -> str:
    """A heading and a note, both plain text, above some HTML."""
    return f'<section>\n<h2>{escape(heading)}</h2>\n<p class="pt-note">{escape(note)}</p>\n{html}\n</section>'


def row(cells: Sequence[Cell], tone: str = "") -> str:
    """A table's row, which its first cell names."""
    first, *others = cells
    return f"<tr{_class(tone)}>{_cell(first, 'th', 'row')}{''.join(_cell(cell, 'td') for cell in others)}</tr>"


def table(columns: Sequence[Cell], rows: Iterable[str]) -> str:
    """A table that scrolls by itself if it is wider than the screen."""
    head, body = "".join(_cell(column, "th", "col") for column in columns), "\n".join(rows)
    return f'<div class="pt-table"><table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table></div>'


def folded(summary: str, html: str) -> str:
    """HTML that opens on a click."""
    return f"<details><summary>{escape(summary)}</summary>\n{html}\n</details>"


def _cell(cell: Cell, tag: str, scope: str = "") -> str:
    remark = f"<small>{escape(cell.remark)}</small>" if cell.remark else ""
    scope = f' scope="{scope}"' if scope else ""
    return f"<{tag}{scope}{_class(cell.tone)}>{escape(cell.text)}{remark}</{tag}>"


def _class(tone: str) -> str:
    return f' class="pt-{tone}"' if tone else ""
