"""Finding the header among the first rows: below any titles, or nowhere."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..messages import counted, quote, quote_all, say
from ..names import Header, made_up_name
from .base import MISSING, ReadOptions, Requests, Table, check_width, is_blank

HEAD_ROWS = 100
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*%?\s*")

Rows: TypeAlias = Sequence[Sequence[str]]


class Candidate(NamedTuple):
    """One way to read the first rows. The likelier way is the greater.

    `n_telling` counts the words of a header, or the numbers where there is none. `offset` is the header's index, or -1.
    """

    is_complete: bool
    n_telling: int
    offset: int

    @property
    def merit(self) -> tuple[bool, int]:
        """What two candidates are compared by."""
        return self.is_complete, self.n_telling


def likeliest_header(name: str, rows: Rows, requests: Requests, options: ReadOptions) -> Candidate:
    """The first row with the most words, among those with every requested column if there are any."""
    asked = [request for flag in requests.values() for request in flag]
    filled = {offset: cells for offset, cells in enumerate(rows) if not is_blank(cells)}
    check_width(name, max(map(len, rows), default=0))
    if not filled:
        return Candidate(False, -1, 0)
    first = next(iter(filled.values()))
    if options.no_header or _starts_with_data(list(filled.values()), asked, requests.get("score", asked)):
        return Candidate(len(first) >= max(_as_numbers(asked) or [0]), sum(map(is_number, first)), -1)
    if _as_numbers(asked):
        # A row of data may well hold these numbers, so only titles of one cell may stand above the header.
        sizes = [sum(bool(cell.strip()) for cell in cells) for cells in filled.values()]
        n_titles = next(index for index, size in enumerate(sizes) if size >= min(2, max(sizes)))
        filled = dict(itertools.islice(filled.items(), n_titles + 1))
    candidates = (
        Candidate(all(map(Header(cells).has, asked)), sum(bool(c.strip()) and not is_number(c) for c in cells), offset)
        for offset, cells in filled.items()
    )
    return max(candidates, key=lambda candidate: candidate.merit)


def fits_numbered_columns(rows: Rows, requests: Requests) -> bool:
    """Whether the columns are asked for by number, and the last rows are split evenly, with a number for a score."""
    asked = [request for flag in requests.values() for request in flag]
    last = [cells for cells in rows if not is_blank(cells)][-2:]
    if not (numbers := _as_numbers(asked)) or {len(cells) >= max(2, *numbers) for cells in last} != {True}:
        return False
    score = last[-1][_as_numbers(requests.get("score", asked))[-1] - 1]
    return "score" not in requests or is_number(score) or score.strip().lower() in MISSING


def column_names(name: str, rows: Rows, found: Candidate, requests: Requests, options: ReadOptions) -> list[str]:
    """The cells of the header, or made-up names where there is none. Says so wherever that could be a surprise."""
    asked = [request for flag in requests.values() for request in flag]
    first, *below = (list(cells) for cells in rows[max(found.offset, 0) :] if not is_blank(cells))
    if found.offset < 0 and not options.no_header:
        counts = [cell.strip() for cell in first if is_number(cell)]
        if counts == list(map(str, range(max(len(counts), 2)))):
            raise ValueError(
                f"The first row of {name}, {quote_all(first)}, could be data or the names of the columns. "
                "Pass --no-header if it is data, and else use those names."
            )
    if found.offset < 0:
        return list(map(made_up_name, range(len(first))))
    numeric = list(map(is_number, first))
    looks_like_data = any(numeric) and all(numeric == list(map(is_number, cells)) for cells in below[:1])
    if looks_like_data and found.is_complete and _as_numbers(asked) and not _numbers_columns(first, below):
        raise ValueError(
            f"The first row of {name}, {quote_all(first)}, could be data or the names of the columns. "
            "Pass --no-header if it is data, and else put a letter before each of those names."
        )
    if looks_like_data and not (found.is_complete or _as_numbers(asked)):
        absent = next(request for request in asked if not Header(first).has(request))
        raise ValueError(
            f"{name} seems to have no header, and so no column {quote(absent)}: it starts with {quote_all(first)}. "
            "Name the columns by their numbers from 1, as in --score 2."
        )
    return first


def account_for_titles(table: Table, above: Rows) -> None:
    """Say that the rows above the header are not read, and refuse those that look like data."""
    titles = {number: cells for number, cells in enumerate(above, 1) if not is_blank(cells)}
    key = table.key_column
    named = [position for position, name in enumerate(table.header) if name.strip()]
    needed = [column.position for columns in table.chosen.values() for column in columns] + named[-1:]
    for number, cells in titles.items():
        filled = len(cells) > max(needed) and all(cells[position].strip() for position in needed)
        # "Exported,2024" above two columns is a title, so the first cell must not be its only word.
        if filled and is_number(cells[key.position]) and (len(named) > 2 or is_number(cells[0])):
            raise key.fault(
                number, f"this looks like data, but the header is below it, in row {len(above) + 1}. Move one of them."
            )
    if titles:
        say("note", f"The header of {table.name} is row {len(above) + 1}, below {counted(len(titles), 'title row')}.")


def _numbers_columns(first: Sequence[str], below: Rows) -> bool:
    """Whether a row counts 0, 1, 2 as pandas names columns, or 1, 2, 3 as classes are named above their scores."""
    counts = [cell.strip() for cell in first if is_number(cell)]
    has_fractions = any(is_number(cell) and not cell.strip().isdecimal() for cells in below for cell in cells)
    starts = (0, 1) if has_fractions else (0,)
    return len(counts) > 1 and any(counts == [str(start + n) for n in range(len(counts))] for start in starts)


def _starts_with_data(rows: Rows, asked: Sequence[str], scores: Sequence[str]) -> bool:
    """Whether all columns are asked for by number, and the scores have no name above them."""
    if not _as_numbers(asked):
        return False
    has_fraction = any(is_number(cell) and not cell.strip().isdecimal() for cell in rows[0])
    if not has_fraction and all(map(Header(rows[0]).has, asked)):
        return False
    at = _as_numbers(scores)[-1] - 1
    cells = (row[at] if at < len(row) else "a title" for row in rows)
    return is_number(next((cell for cell in cells if cell.strip().lower() not in MISSING), ""))


def _as_numbers(asked: Sequence[str]) -> list[int]:
    """The columns that are asked for, if all are whole numbers from 1."""
    parts = ",".join(asked).split(",")
    return list(map(int, parts)) if all(re.fullmatch(r" *[1-9][0-9]{0,8} *", part) for part in parts) else []


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None
