"""Finding the header among the first rows, below any titles."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..messages import counted, say
from ..names import Header
from .base import Requests, Table, check_width, is_blank

HEAD_ROWS = 100
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*%?\s*")


class Candidate(NamedTuple):
    """A row that may be the header. The likelier one has the greater `merit`."""

    merit: tuple[bool, int]
    offset: int

    @property
    def is_complete(self) -> bool:
        """Whether it has every requested column."""
        return self.merit[0]


def likeliest_header(name: str, rows: Sequence[Sequence[str]], requests: Requests) -> Candidate:
    """The first row with the most words, among those with every requested column if there are any."""
    asked = [request for flag in requests.values() for request in flag]

    def merit(cells: Sequence[str]) -> tuple[bool, int]:
        check_width(name, len(cells))
        n_words = sum(bool(cell.strip()) and not _NUMBER.fullmatch(cell) for cell in cells)
        return all(map(Header(cells).has, asked)), n_words

    candidates = (Candidate(merit(cells), offset) for offset, cells in enumerate(rows) if not is_blank(cells))
    return max(candidates, key=lambda candidate: candidate.merit, default=Candidate((False, -1), 0))


def account_for_titles(table: Table, above: Sequence[Sequence[str]]) -> None:
    """Say that the rows above the header are not read, and refuse those that look like data."""
    titles = {number: cells for number, cells in enumerate(above, 1) if not is_blank(cells)}
    score = table.chosen["score"][0]
    named = [position for position, name in enumerate(table.header) if name.strip()]
    chosen = [column.position for columns in table.chosen.values() for column in columns]
    for number, cells in titles.items():
        filled = len(cells) > named[-1] and all(cells[position].strip() for position in (*chosen, named[-1]))
        # "Exported,2024" above two columns is a title, so the first cell must not be its only word.
        if filled and _NUMBER.fullmatch(cells[score.position]) and (len(named) > 2 or _NUMBER.fullmatch(cells[0])):
            raise score.fault(
                number, f"this looks like data, but the header is below it, in row {len(above) + 1}. Move one of them."
            )
    if titles:
        say("note", f"The header of {table.name} is row {len(above) + 1}, below {counted(len(titles), 'title row')}.")
