"""What every format offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar, Literal, NamedTuple, TypeAlias

from ..messages import counted, quote, say
from ..names import Header

MAX_COLUMNS = 50_000
# How programs write a missing value, in lower case.
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?", "#value!", "#ref!", "#div/0!", "#name?")

# A pyarrow array. That package is optional, so its types cannot be named here.
Cells: TypeAlias = Any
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
    cells by column position. `original` is whatever the format needs to copy the rows.
    """

    rows: Sequence[int]
    cells: dict[int, Cells]
    original: Any = None


# Each chunk, with the columns to add to it.
Decided: TypeAlias = Iterable[tuple[Chunk, list[Cells]]]


@dataclass(frozen=True)
class Column:
    """A column of a table, as a message names it."""

    file: str
    name: str
    position: int

    def fault(self, row: int, cause: str) -> ValueError:
        """The error for one cell."""
        return ValueError(f"{self.file}, row {row}, column {quote(self.name)}: {cause}")


class Table(ABC):
    """An open file, with the columns that each flag asked for in `chosen`."""

    # Whether the file tells the text "12" from the number 12.
    has_types: ClassVar[bool] = False
    # Whether 1.234 may be a thousand and more, as where semicolons split the fields or a column has decimal commas.
    may_group_with_points = False

    def __init__(self, name: str, header: Sequence[str], requests: Requests) -> None:
        check_width(name, len(header))
        self.name, self.header, self.n_empty = name, list(header), 0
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
            positions = lookup.select(asked, self.name)
            self.chosen[flag] = [Column(self.name, self.header[at].strip() or str(at + 1), at) for at in positions]

    def chunks(self, purpose: Purpose = "read") -> Iterator[Chunk]:
        """At least one chunk. It holds every column to "convert", and its `original` to "copy"."""
        chosen = sorted({column.position for columns in self.chosen.values() for column in columns})
        yield from self._chunks(range(len(self.header)) if purpose == "convert" else chosen, purpose)
        if self.n_empty:
            say("note", f"Passed over {counted(self.n_empty, 'empty row')} in {self.name}.")

    @abstractmethod
    def _chunks(self, positions: Sequence[int], purpose: Purpose) -> Iterator[Chunk]: ...

    @abstractmethod
    def can_copy_to(self, suffix: str) -> bool:
        """Whether a file with this extension is of the table's own format."""

    @abstractmethod
    def copy(self, file: BinaryIO, names: Sequence[str], decided: Decided) -> None:
        """Write the table in its own format, with more columns at the end."""


def check_width(name: str, n_columns: int) -> None:
    """Refuse more columns than a table of scores ever has."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"{name} has a row of {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that each example is a row, with a line break after it."
        )


def is_blank(cells: Iterable[str]) -> bool:
    """Whether a row holds nothing but spaces."""
    return not "".join(cells).strip()
