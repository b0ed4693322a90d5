"""What every format offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar, Literal, NamedTuple, TypeAlias

from ..._types import Array
from ..libraries import pa, pc
from ..messages import quote
from ..names import Header
from .lines import Text

MAX_COLUMNS = 50_000
# How programs write a missing value, in lower case.
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?", "#value!", "#ref!", "#div/0!", "#name?")

# How they write an infinite number, as a pattern for any case.
INFINITE = "^([-+]?)(?:inf|infinity|\u221e)$"

# A pyarrow array. That package is optional, so its types cannot be named here.
ArrowArray: TypeAlias = Any
# The columns that each flag asks for, as they were typed.
Requests: TypeAlias = Mapping[str, Sequence[str]]
# Why rows are read: for the requested columns alone, to be written in the same format, or in another.
Purpose: TypeAlias = Literal["read", "copy", "convert"]


class ReadOptions(NamedTuple):
    """The flags that settle what a file leaves open."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    no_header: bool = False


class Chunk(NamedTuple):
    """Some consecutive rows of a table.

    `rows` are the numbers of those that hold data, as the user's editor shows them, and `cells` their
    cells by column position. `original` is whatever the format needs to copy the rows. `last_row` is the text
    of every cell in the last row that holds data. `scores` has the columns of scores once they are read as numbers.
    """

    rows: Sequence[int]
    cells: dict[int, ArrowArray]
    original: Any
    last_row: Sequence[str]
    scores: Mapping[int, Array] = {}


# Each chunk, with the columns to add to it.
Decided: TypeAlias = Iterable[tuple[Chunk, list[ArrowArray]]]


@dataclass(frozen=True)
class Column:
    """A column of a table, as a message names it."""

    file: str
    name: str
    position: int

    def fault(self, row: int, cause: str) -> ValueError:
        """Return the error for one cell."""
        return ValueError(f"{self.file}, row {row}, column {quote(self.name)}: {cause}")


class Table(ABC):
    """An open file, with the columns that each flag asked for in `chosen`."""

    # Whether the file tells the text "12" from the number 12.
    has_types: ClassVar[bool] = False
    # Whether 1.234 may be a thousand and more, as where semicolons split the fields or a column has decimal commas.
    may_group_with_points = False
    # The source of a format that is text.
    text: Text | None = None

    def __init__(self, name: str, header: Sequence[str], requests: Requests) -> None:
        check_width(name, len(header))
        self.name = name
        self.header = list(header)
        # The positions of columns that have proved to hold plain numbers, which a format may then parse by itself.
        self.plain_numbers: set[int] = set()
        self.chosen: dict[str, list[Column]] = {}
        self.choose(requests)

    @property
    def key_column(self) -> Column:
        """A column that every row of data should fill: the first score, or in a file without scores the id."""
        return (self.chosen.get("score") or self.chosen["id"])[0]

    def choose(self, requests: Requests) -> None:
        """Look up more columns, before any row is read."""
        lookup = Header(self.header)
        for flag, asked in requests.items():
            # A name that the user typed was read rightly. One that is not found, or fits a pattern, may not be.
            if not all(request.isascii() or lookup.has(request) for request in asked):
                self.require_known_encoding(self.header)
            positions = lookup.select(asked, self.name)
            if any("*" in request for request in asked):
                self.require_known_encoding(self.header[at] for at in positions)
            self.chosen[flag] = [Column(self.name, self.header[at].strip() or str(at + 1), at) for at in positions]

    def chunks(self, purpose: Purpose = "read") -> Iterator[Chunk]:
        """Yield at least one chunk. It holds every column to "convert", and its `original` to "copy"."""
        positions: Sequence[int] = sorted({column.position for columns in self.chosen.values() for column in columns})
        # The text of these is stored in a rule or a result, or is matched with that of another file.
        stored = [column.position for flag in ("label", "segment", "by", "id") for column in self.chosen.get(flag, [])]
        if purpose == "convert":
            self.require_known_encoding(self.header)
            positions = range(len(self.header))
            stored = list(positions)
        for chunk in self._chunks(positions, purpose):
            if self.text is not None and self.text.is_doubtful:
                if purpose == "copy" and self.text.is_copied_as_utf8:
                    raise self.text.doubt()
                for position in stored:
                    self.require_known_encoding(_beyond_ascii(chunk.cells[position]))
            yield chunk

    def require_known_encoding(self, texts: Iterable[str]) -> None:
        """Refuse text that is only right if a doubtful guess at the file's encoding is."""
        if self.text is not None and self.text.is_doubtful:
            for text in texts:
                if not text.isascii():
                    raise self.text.doubt(text)

    @abstractmethod
    def _chunks(self, positions: Sequence[int], purpose: Purpose) -> Iterator[Chunk]: ...

    @abstractmethod
    def can_copy_to(self, suffix: str) -> bool:
        """Say whether a file with this extension is of the table's own format."""

    @abstractmethod
    def copy(self, file: BinaryIO, names: Sequence[str], decided: Decided) -> None:
        """Write the table in its own format, with more columns at the end."""

    def extend(self, file: BinaryIO, rows: Sequence[Sequence[Any]]) -> None:
        """Write the whole file as it is, with more rows below, for people to read. No chunk may have been read."""
        raise ValueError(f"Rows cannot be added to {self.name}. Save it as CSV or xlsx.")


def check_width(name: str, n_columns: int) -> None:
    """Refuse more columns than a table of scores ever has."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"{name} has a row of {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that each example is a row, with a line break after it."
        )


def _beyond_ascii(cells: ArrowArray) -> list[str]:
    """Return the first cell that is not plain ASCII, if there is one."""
    if not pa.types.is_string(cells.type):
        return []
    return cells.filter(pc.invert(pc.string_is_ascii(cells)))[:1].to_pylist()


def is_blank(cells: Iterable[str]) -> bool:
    """Say whether a row holds nothing but spaces."""
    return not "".join(cells).strip()
