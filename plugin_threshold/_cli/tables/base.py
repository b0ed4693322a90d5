"""What every format offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from ..._types import Array
from ..messages import counted, quote, say
from ..names import Header

MAX_COLUMNS = 50_000
# A pyarrow array. That package is optional, so its types cannot be named here.
Cells: TypeAlias = Any
# The columns that each flag asks for, as they were typed.
Requests: TypeAlias = Mapping[str, Sequence[str]]


class Chunk(NamedTuple):
    """Some consecutive rows of a table.

    `rows` are the numbers of those that hold data, as the user's editor shows them, and `cells` their
    cells by column position. `original` is whatever the format needs to write the rows again.
    """

    rows: Sequence[int]
    cells: dict[int, Cells]
    original: Any = None


# Each chunk, with the columns to add to it.
Decided: TypeAlias = Iterable[tuple[Chunk, list[Array]]]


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

    # Whether 1.234 may be a thousand and more, as where semicolons split the fields or a column has decimal commas.
    may_group_with_points = False

    def __init__(self, name: str, header: Sequence[str], requests: Requests) -> None:
        check_width(name, len(header))
        self.name, self.header, self.n_empty = name, list(header), 0
        # The positions of columns that have proved to hold plain numbers, which a format may then parse by itself.
        self.plain_numbers: set[int] = set()
        lookup = Header(header)
        self.chosen = {
            flag: [Column(name, header[at].strip(), at) for at in lookup.select(asked, name)]
            for flag, asked in requests.items()
        }

    def chunks(self, *, whole: bool = False) -> Iterator[Chunk]:
        """At least one chunk. Only with `whole` do they hold every column, and their `original`."""
        chosen = sorted({column.position for columns in self.chosen.values() for column in columns})
        yield from self._chunks(range(len(self.header)) if whole else chosen, whole)
        if self.n_empty:
            say("note", f"Passed over {counted(self.n_empty, 'empty row')} in {self.name}.")

    @abstractmethod
    def _chunks(self, positions: Sequence[int], whole: bool) -> Iterator[Chunk]: ...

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
