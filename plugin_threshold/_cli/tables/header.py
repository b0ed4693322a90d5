"""Finding the header among the first rows: below any titles, or nowhere."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..._errors import counted
from ..messages import quote, quote_all, say
from ..names import Header, made_up_name
from .base import INFINITE, MISSING, ReadOptions, Requests, Table, check_width, is_blank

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
    """Find the first row with the most words, among those with every requested column if there are any."""
    asked = _requested_columns(requests)
    numbers = _as_numbers(asked)
    filled = {offset: cells for offset, cells in enumerate(rows) if not is_blank(cells)}
    check_width(name, max(map(len, rows), default=0))
    if not filled:
        return Candidate(False, -1, 0)

    # A file with no header has the offset -1, and its numbers count in place of words.
    first = next(iter(filled.values()))
    if options.no_header or _starts_with_data(list(filled.values()), asked, requests.get("score", asked)):
        has_all_columns = len(first) >= max(numbers, default=0)
        return Candidate(has_all_columns, sum(map(is_number, first)), -1)

    if numbers:
        # A row of data may well hold these numbers, so only titles of one cell may stand above the header.
        sizes = [sum(bool(cell.strip()) for cell in cells) for cells in filled.values()]
        n_titles = next(index for index, size in enumerate(sizes) if size >= min(2, max(sizes)))
        filled = dict(itertools.islice(filled.items(), n_titles + 1))

    candidates = []
    for offset, cells in filled.items():
        header = Header(cells)
        n_words = sum(bool(cell.strip()) and not is_number(cell) for cell in cells)
        candidates.append(Candidate(all(header.has(request) for request in asked), n_words, offset))
    return max(candidates, key=lambda candidate: candidate.merit)


def fits_numbered_columns(rows: Rows, requests: Requests) -> bool:
    """Say whether columns are asked for by number, and the last rows have enough cells, with a number for a score."""
    asked = _requested_columns(requests)
    last_rows = [cells for cells in rows if not is_blank(cells)][-2:]
    numbers = _as_numbers(asked)
    if not numbers or not last_rows:
        return False
    if any(len(cells) < max(2, *numbers) for cells in last_rows):
        return False
    if "score" not in requests:
        return True
    score_column = _as_numbers(requests["score"])[-1]
    score = last_rows[-1][score_column - 1]  # Columns count from 1.
    return is_number(score) or _is_no_score(score)


def column_names(name: str, rows: Rows, found: Candidate, requests: Requests, options: ReadOptions) -> list[str]:
    """Give the cells of the header, or names by number where there is none. Refuse a first row that is ambiguous."""
    asked = _requested_columns(requests)
    first, *below = [list(cells) for cells in rows[max(found.offset, 0) :] if not is_blank(cells)]
    could_be_either = f"The first row of {name}, {quote_all(first)}, could be data or the names of the columns."

    if found.offset < 0:
        if not options.no_header and _counts_from(0, first):
            raise ValueError(f"{could_be_either} Pass --no-header if it is data, and else use those names.")
        return [made_up_name(position) for position in range(len(first))]

    # A header looks like data if it has numbers just where the next row has.
    is_numeric = [is_number(cell) for cell in first]
    is_like_next = not below or is_numeric == [is_number(cell) for cell in below[0]]
    if not (any(is_numeric) and is_like_next):
        return first
    is_by_number = bool(_as_numbers(asked))
    if is_by_number and found.is_complete and not _numbers_columns(first, below):
        raise ValueError(
            f"{could_be_either} Pass --no-header if it is data, and else put a letter before each of those names."
        )
    if not is_by_number and not found.is_complete:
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
    # A row of data fills the requested columns, and the last one.
    needed = [column.position for columns in table.chosen.values() for column in columns] + named[-1:]
    for number, cells in titles.items():
        if len(cells) <= max(needed) or not all(cells[position].strip() for position in needed):
            continue
        # "Exported,2024" above two columns is a title, so the first cell must not be its only word.
        if is_number(cells[key.position]) and (len(named) > 2 or is_number(cells[0])):
            raise key.fault(
                number, f"this looks like data, but the header is below it, in row {len(above) + 1}. Move one of them."
            )
    if titles:
        say("note", f"The header of {table.name} is row {len(above) + 1}, below {counted(len(titles), 'title row')}.")


def _numbers_columns(first: Sequence[str], below: Rows) -> bool:
    """Say whether a row counts 0, 1, 2 as pandas names columns, or 1, 2, 3 as classes are named above their scores."""
    return _counts_from(0, first) or (_counts_from(1, first) and any(map(_has_fraction, below)))


def _counts_from(start: int, cells: Sequence[str]) -> bool:
    """Say whether the numbers in a row are two or more, and count up from `start`."""
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    return len(numbers) > 1 and numbers == [str(start + index) for index in range(len(numbers))]


def _has_fraction(cells: Sequence[str]) -> bool:
    return any(is_number(cell) and not cell.strip().isdecimal() for cell in cells)


def _starts_with_data(rows: Rows, asked: Sequence[str], scores: Sequence[str]) -> bool:
    """Say whether all columns are asked for by number, and the scores have no name above them."""
    if not _as_numbers(asked):
        return False
    # The numbers that were asked for may be the names in the first row.
    if not _has_fraction(rows[0]) and all(map(Header(rows[0]).has, asked)):
        return False

    # The first score that is not missing tells. A row that is too short for one is a title.
    position = _as_numbers(scores)[-1] - 1
    for row in rows:
        if position >= len(row):
            return False
        if not _is_no_score(row[position]):
            return is_number(row[position])
    return False


def _is_no_score(cell: str) -> bool:
    """Say whether a cell is missing, or has the infinity that marks a missed row."""
    text = cell.strip().lower()
    return text in MISSING or re.match(INFINITE, text) is not None


def _as_numbers(asked: Sequence[str]) -> list[int]:
    """Return the columns that are asked for, if all are whole numbers from 1."""
    parts = ",".join(asked).split(",")
    if all(re.fullmatch(r" *[1-9][0-9]{0,8} *", part) for part in parts):
        return list(map(int, parts))
    return []


def is_number(cell: str) -> bool:
    """Say whether a cell looks like a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def _requested_columns(requests: Requests) -> list[str]:
    """List the names and numbers that all the flags ask for."""
    return list(itertools.chain.from_iterable(requests.values()))
