"""The file of rows to label, which people fill in and `sample` extends.

The file holds all that `sample` needs to go on. Each row has a ticket, such as r1207-2-40-9f3ac1d2: its number among
the scores, its round, the size of that round, and a checksum that ties those to the scores. A g after the round marks
the fresh one of a guarantee, whose checksum takes in the target too.
"""

import io
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from .._files import replacing
from .._inputs.labels import CONVENTIONAL_PAIRS
from .._inputs.names import class_key, plain
from .._types import Array
from .labels import ABSENT, PRESENT
from .messages import quote
from .names import Header
from .tables import text, workbook
from .tables.base import MISSING, Column, ReadOptions, Table
from .tables.files import open_table, split_suffix
from .tables.values import text_of

TICKET = "ticket"
_TICKET = re.compile(r"r(\d{1,12})-(\d{1,6})(g?)-(\d{1,12})-([0-9a-f]{8})")


class Ticket(NamedTuple):
    """Which row was asked for, counted from 0, and in which round."""

    row: int
    round: int
    is_fresh: bool
    size: int


class Seal(NamedTuple):
    """What a ticket is valid for: the checksum of the scores and, in a fresh round, the target."""

    scores: int
    target: str

    def write(self, ticket: Ticket) -> str:
        """Spell a ticket. It starts with a letter, so that no spreadsheet takes it for a date."""
        start = f"r{ticket.row + 1}-{ticket.round}{'g' if ticket.is_fresh else ''}-{ticket.size}"
        sealed = start + self.target if ticket.is_fresh else start
        return f"{start}-{zlib.crc32(sealed.encode(), self.scores):08x}"

    def read(self, cell: str) -> tuple[Ticket | None, bool]:
        """Give the ticket in a cell if there is one, and whether it is valid."""
        match = _TICKET.fullmatch(cell.lower())
        if match is None:
            return None, False
        ticket = Ticket(int(match[1]) - 1, int(match[2]), bool(match[3]), int(match[4]))
        return ticket, self.write(ticket) == match[0]


class Filled(NamedTuple):
    """The `tickets` in a file, and the `labels` that were typed, by row. None marks a row that nobody could label."""

    tickets: list[Ticket]
    labels: dict[int, Any]
    has_decimal_commas: bool = False


class _Line(NamedTuple):
    """One row of the file, with the text of its cells."""

    number: int
    ticket: str
    label: str
    score: str


def check_format(path: str) -> None:
    """Refuse a file that a spreadsheet would not open."""
    suffix, codec = split_suffix(path)
    if codec or suffix not in (".csv", ".tsv", ".txt", workbook.SUFFIX):
        raise ValueError(f"--output {path} is for a spreadsheet. End it in .csv, .tsv or .xlsx.")


def read_filled(path: str, label: str, score: str, scores: Array, seal: Seal, options: ReadOptions) -> Filled:
    """Read the file as it was saved, and check each row against the `scores`. `label` and `score` name its columns."""
    if not os.path.exists(path):
        return Filled([], {})
    with _opened(path, label, options) as table:
        has_score = Header(table.header).has(score)
        if has_score:
            table.choose({"shown": [score]})
        lines = _lines_of(table)
    (ticket_column,) = table.chosen["id"]
    (label_column,) = table.chosen["label"]

    tickets = _read_tickets(lines, ticket_column, seal)
    if has_score:
        _check_scores(lines, tickets, scores, table.chosen["shown"][0])
    labels = _read_labels(lines, tickets, label_column)
    return Filled([*dict.fromkeys(tickets)], labels, any("," in line.score for line in lines))


def meaning_of(label: Any) -> int | str:
    """Give what all spellings of a class share. Over several days, people type 1, yes and TRUE for the same thing."""
    key = class_key(label)
    if key in PRESENT:
        return "yes"
    return "no" if key in ABSENT else key


def is_ticket(cell: str) -> bool:
    """Say whether a cell shows that `sample` chose its row."""
    return _TICKET.fullmatch(cell.strip()) is not None


def add_rows(path: str, header: Sequence[str], rows: list[list[Any]], options: ReadOptions, delimiter: str) -> None:
    """Start the file with this `delimiter`, or add rows below all that it holds. The `header` ends in the label."""
    suffix, _ = split_suffix(path)
    # The old file closes first, so that the new one can take its place on any system.
    with replacing(path) as scratch, open(scratch, "wb") as file:
        if os.path.exists(path):
            # Any note on its layout was printed when it was read.
            with redirect_stderr(io.StringIO()), _opened(path, header[-1], options) as table:
                table.extend(file, _in_order_of(table.header, header, rows))
        elif suffix == workbook.SUFFIX:
            workbook.write_for_people(file, [list(header), *rows])
        else:
            text.write_for_people(file, [list(header), *rows], "\t" if suffix == ".tsv" else delimiter)


@contextmanager
def _opened(path: str, label: str, options: ReadOptions) -> Iterator[Table]:
    try:
        with open_table(path, {"id": [TICKET], "label": [label]}, options) as table:
            yield table
    except ValueError as error:
        # The readers name the flag that is for the scores.
        raise ValueError(str(error).replace("--encoding", "--label-encoding")) from None


def _lines_of(table: Table) -> list[_Line]:
    """Read the rows that have a ticket or a label. Others are the user's own notes."""
    lines: list[_Line] = []
    for chunk in table.chunks():
        columns = []
        for flag in ("id", "label", "shown"):
            cells = [None] * len(chunk.rows)
            if flag in table.chosen:
                cells = chunk.cells[table.chosen[flag][0].position].to_pylist()
            columns.append([text_of(cell).strip() for cell in cells])
        lines += map(_Line, chunk.rows, *columns)
    return [line for line in lines if line.ticket or line.label]


def _read_tickets(lines: list[_Line], column: Column, seal: Seal) -> list[Ticket]:
    """Give the ticket of each line, and refuse a row that was not asked for."""
    read = [seal.read(line.ticket) for line in lines]
    invalid = [(line, ticket) for line, (ticket, is_valid) in zip(lines, read, strict=True) if not is_valid]
    if not invalid:
        return [ticket for ticket, _ in read if ticket is not None]

    # Which tickets fail shows the cause: all those of the fresh round, all of the file, or only some.
    line, ticket = invalid[0]
    fresh_lines = [each for each, (own, _) in zip(lines, read, strict=True) if own is not None and own.is_fresh]
    if [each for each, _ in invalid] == fresh_lines:
        assert ticket is not None
        raise ValueError(
            f"In {column.file}, round {ticket.round} was drawn for another guarantee, or from other scores. Pass the "
            "same file, --constraint, --confidence and --direction as then. For another target, these labels give an "
            "estimate with tune --population."
        )
    if ticket is not None and len(invalid) == len(lines):
        raise ValueError(
            f"The scores have changed since the rows in {column.file} were chosen: they differ, or are in another "
            "order. Pass the same file and --score as then. These labels also serve tune --population."
        )
    raise column.fault(
        line.number,
        f"{quote(line.ticket)} is no ticket of ours, so this row was not asked for. Put its ticket back, or move the "
        "row to another file. For rows that you chose, use tune --population.",
    )


def _check_scores(lines: list[_Line], tickets: list[Ticket], scores: Array, column: Column) -> None:
    """Refuse a score that is not its ticket's, as after sorting only some columns. It may have been rounded."""
    for line, ticket in zip(lines, tickets, strict=True):
        with suppress(InvalidOperation):
            shown = Decimal(line.score.replace(",", ".").replace("%", "e-2"))
            score = float(scores[ticket.row])
            if shown.is_finite() and abs(float(shown) - score) > _last_digit(shown) + 1e-6 * abs(score):
                raise column.fault(
                    line.number,
                    f"the score is {line.score}, but that of its ticket is {score:.7g}. If only some columns were "
                    "sorted, undo that. If just the scores were spoilt, delete their column.",
                )


def _last_digit(number: Decimal) -> float:
    return float(Decimal(1).scaleb(int(number.as_tuple().exponent)))


def _read_labels(lines: list[_Line], tickets: list[Ticket], column: Column) -> dict[int, Any]:
    """Give the label of each row that has one. A class takes the spelling that is commonest."""
    typed = [(line, ticket) for line, ticket in zip(lines, tickets, strict=True) if line.label]
    spellings = Counter(line.label for line, _ in typed if class_key(line.label) not in MISSING)
    classes: dict[Any, Any] = {}
    for spelling, _ in spellings.most_common():
        classes.setdefault(meaning_of(spelling), spelling)
    if (
        classes.keys() >= {"yes", "no"}
        and (class_key(classes["no"]), class_key(classes["yes"])) not in CONVENTIONAL_PAIRS
    ):
        classes |= {"yes": "yes", "no": "no"}
    if all(isinstance(class_key(spelling), int) for spelling in list(classes.values())[:2]):
        classes = {meaning: class_key(spelling) for meaning, spelling in classes.items()}
    first_two = list(classes.values())[:2]

    labels: dict[int, Any] = {}
    first_lines: dict[int, _Line] = {}
    for line, ticket in typed:
        label = classes.get(meaning_of(line.label))
        if label is not None and label not in first_two:
            raise column.fault(
                line.number,
                f"{quote(line.label)} is a third class beside {quote(first_two[0])} and {quote(first_two[1])}. "
                "Correct it, or type ? if nobody can label that row.",
            )
        earlier = labels.get(ticket.row)
        if earlier is None:
            labels[ticket.row] = label
            first_lines[ticket.row] = line
        elif label not in (None, earlier):
            first = first_lines[ticket.row]
            raise column.fault(
                line.number,
                f"{quote(line.label)} contradicts {quote(first.label)} in row {first.number}, which has the same "
                "ticket. Keep one of the two.",
            )
    return labels


def _in_order_of(wanted: Sequence[str], header: Sequence[str], rows: list[list[Any]]) -> list[list[Any]]:
    """Put the cells under the columns as the user has left them: moved, deleted, or with some of their own."""
    places = {key: place for place, key in enumerate(_keys_of(header))}
    order = [places.get(key) for key in _keys_of(wanted)]
    return [[None if place is None else row[place] for place in order] for row in rows]


def _keys_of(header: Sequence[str]) -> list[tuple[str, int]]:
    """Tell the columns apart by their names, and those with the same name by their order."""
    names = [plain(name.removeprefix("'")) for name in header]
    return [(name, names[:place].count(name)) for place, name in enumerate(names)]
