"""The HTML that the reports are made of. Every text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

SIGNS = {"good": "✓", "doubtful": "?", "bad": "✗"}


class Cell(NamedTuple):
    """A table's cell: its text, a remark in small print beneath, and a CSS class."""

    text: str
    remark: str = ""
    tone: str = ""


def section(heading: str, note: str, html: str) -> str:
    """Return a heading and a note, both plain text, above some HTML."""
    return f'<section>\n<h2>{escape(heading)}</h2>\n<p class="pt-note">{escape(note)}</p>\n{html}\n</section>'


def paragraph(text: str, tone: str = "") -> str:
    """Return a paragraph of plain text."""
    return f"<p{_class(tone)}>{escape(text)}</p>"


def badged(tone: str, word: str, text: str) -> str:
    """Give a sentence behind a word that says, in a colour and a sign as well, whether it is good, doubtful or bad."""
    return f'<p class="pt-badged"><b class="pt-{tone}">{SIGNS[tone]} {escape(word)}</b> <span>{escape(text)}</span></p>'


def row(cells: Sequence[Cell], tone: str = "") -> str:
    """Return a table's row, which its first cell names."""
    first, *others = cells
    return f"<tr{_class(tone)}>{_cell(first, 'th', 'row')}{''.join(_cell(cell, 'td') for cell in others)}</tr>"


def table(columns: Sequence[Cell], rows: Iterable[str]) -> str:
    """Return a table that scrolls by itself if it is wider than the screen."""
    head = "".join(_cell(column, "th", "col") for column in columns)
    body = "\n".join(rows)
    return f'<div class="pt-table"><table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table></div>'


def folded(summary: str, html: str, *, is_open: bool = False) -> str:
    """Wrap HTML so that it opens on a click."""
    tag = "<details open>" if is_open else "<details>"
    return f"{tag}<summary>{escape(summary)}</summary>\n{html}\n</details>"


def _cell(cell: Cell, tag: str, scope: str = "") -> str:
    remark = f"<small>{escape(cell.remark)}</small>" if cell.remark else ""
    scope = f' scope="{scope}"' if scope else ""
    # On a narrow screen, a long name breaks between its words.
    return f"<{tag}{scope}{_class(cell.tone)}>{escape(cell.text).replace('_', '_<wbr>')}{remark}</{tag}>"


def _class(tone: str) -> str:
    return f' class="pt-{tone}"' if tone else ""


def decision(rule: str, remarks: str) -> str:
    """Return a rule in words, which stands out, and remarks on it."""
    return f'<p class="pt-decision"><strong>{escape(rule)}</strong> {escape(remarks)}</p>'
