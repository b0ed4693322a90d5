"""What the readers of one column share, and what happens to rows that lack a value."""

import re
import unicodedata
import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._errors import counted
from .._inputs.names import plain
from .._types import Array
from .libraries import as_numpy, pa, pc
from .messages import quote, say
from .tables.base import MISSING, ArrowArray, Column
from .tables.values import values_of

MISSED_CASES = "If the model missed a row, leaving it out makes the result look better than it is."
NEVER_FLAGGED = "With --missing never, a row that has no score counts, and is never flagged."


class Gap(NamedTuple):
    """A cell that lacks its value."""

    column: Column
    row: int
    cause: str


def account_for_gaps(gaps: Sequence[Gap], n_rows: int, *, missing: str, effect: str, caution: str = "") -> None:
    """Refuse the rows that lack a value, or say what `effect` it has on them that --missing is skip."""
    first = min(gaps, key=lambda gap: gap.row)
    found = f"A value is missing in {counted(n_rows, 'row')}"
    if missing == "never":
        raise first.column.fault(
            first.row, f"{first.cause}. {found}. --missing never is only for scores, so fill it in."
        )
    if missing == "refuse":
        remedy = f"Fill in the values, or pass --missing skip, so that such rows {effect}."
        raise first.column.fault(first.row, f"{first.cause}. {found}. {remedy} {caution}".strip())
    say("note", f"{found}, first in row {first.row} of {first.column.file}. Such rows {effect}. {caution}")


def marks_missing(text: str, what: str) -> str:
    """Return the cause of a gap such as NA, which may also be North America."""
    return f"{quote(text)} marks a missing {what} (if it is a real {what}, give it another name)"


class ColumnReader(ABC):
    """Reads one column a chunk at a time. After `add` and `finish`, `values` has an entry for each row."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.values: Array = np.empty(0)
        self._parts: list[Array] = []
        self._gap: Gap | None = None

    @abstractmethod
    def read(self, cells: ArrowArray, rows: Sequence[int]) -> Array:
        """Return the values of one chunk."""

    @abstractmethod
    def missing(self) -> Array:
        """Say which of the `values` are missing."""

    def first_gap(self) -> Gap | None:
        """Return the first value that is missing, if any is."""
        return self._gap

    def add(self, cells: ArrowArray, rows: Sequence[int]) -> Array:
        """Read a chunk, and keep and return its values."""
        self._parts.append(self.read(cells, rows))
        return self._parts[-1]

    def finish(self) -> None:
        """Join the chunks."""
        self.values = np.concatenate(self._parts)
        self._parts = []


class GroupReader(ColumnReader):
    """Its `values` number the groups in sorted order, as the functions do."""

    _what = "group"

    def __init__(self, column: Column, known: Sequence[object] = ()) -> None:
        """Take a `known` name, such as NA for North America, as a value and not as a missing one."""
        super().__init__(column)
        self._names: list[ArrowArray] = []
        self._marks = [mark for mark in MISSING if not mark or mark not in {str(name).lower() for name in known}]

    def read(self, cells: ArrowArray, rows: Sequence[int]) -> Array:
        """Say which rows have no group. The numbers must wait until all groups are known."""
        self._names.append(as_names(cells))
        lower = pc.utf8_lower(self._names[-1]).fill_null("")
        empty = as_numpy(pc.is_in(lower, pa.array(self._marks, lower.type)))
        if self._gap is None and empty.any():
            mark = self._names[-1][int(empty.argmax())].as_py()
            if mark is None:
                cause = f"the {self._what} is missing"
            else:
                cause = marks_missing(mark, self._what)
            self._gap = Gap(self.column, rows[int(empty.argmax())], cause)
        return empty

    def finish(self) -> None:
        """Number the groups, with -1 for none."""
        super().finish()
        ranks = as_numpy(pc.rank(pa.concat_arrays(self._names), tiebreaker="dense")).astype(np.intp)
        self.values = np.where(self.values, -1, ranks - 1)

    def missing(self) -> Array:
        """Say which rows have no group."""
        return self.values < 0


class SegmentReader(GroupReader):
    """Segments are named by their text, or by numbers or booleans if all of them are."""

    _what = "segment"

    def take_names(self) -> Array:
        """Return the text of the rows that were read since the last call, for a caller that streams."""
        names = pa.concat_arrays(self._names)
        self._names = []
        return np.array(names.fill_null("").to_pylist(), dtype=object)

    def names(self) -> Array:
        """Return the segment of each row, after `finish`."""
        names, codes = self.distinct_names()
        return names[codes]

    def distinct_names(self) -> tuple[Array, Array]:
        """Return the segments of the rows that are kept, and the index of each row's."""
        distinct = np.array(sorted(pa.concat_arrays(self._names).drop_null().unique().to_pylist()), dtype=object)
        used, codes = np.unique(self.values, return_inverse=True)
        names = distinct[used]
        spellings = {plain(name): name for name in names}
        if len(spellings) < len(names):
            name = next(name for name in names if spellings[plain(name)] != name)
            raise ValueError(
                f"The column {quote(self.column.name)} has the {self._what}s {quote(name)} and "
                f"{quote(spellings[plain(name)])}. Spell them alike, or give them names that differ in more than case."
            )
        if set(spellings) <= {"true", "false"}:
            return np.array([plain(name) == "true" for name in names]), codes
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names):
            return names.astype(np.int64), codes
        if all(map(_is_plain_number, names)):
            return names.astype(np.float64), codes
        return names, codes


def _is_plain_number(name: str) -> bool:
    """Say whether a float is written in just this way.

    Otherwise the name is a code, as 007 and the version 1.10 are.
    """
    return bool(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", name)) and str(float(name)) in (name, f"{name}.0")


def as_names(cells: ArrowArray) -> ArrowArray:
    """Turn ids, groups or segments into text without spaces around it, and null where they are empty."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
    if is_text and not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        # Names repeat, so each is converted only once.
        encoded = cells.dictionary_encode()
        cells = _names_of(encoded.dictionary).take(encoded.indices)
    elif not (is_text or pa.types.is_integer(cells.type) or pa.types.is_temporal(cells.type)):
        cells = _names_of(cells)
    names = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    return pc.if_else(pc.equal(names, ""), None, names)


def _names_of(cells: ArrowArray) -> ArrowArray:
    values = values_of(cells)
    if cells.type == pa.binary(16):  # older releases of Arrow read a UUID as this
        values = [value and uuid.UUID(bytes=value) for value in values]
    return pa.array(list(map(_name_of_cell, values)), pa.string())


def _name_of_cell(value: object) -> str | None:
    """Spell a cell as text, so that equal values look alike. A missing one gives None."""
    if value is None or value != value:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():  # as text, a long whole number would get an exponent
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    # An accent is stored with its letter by some programs, and after it by others.
    return unicodedata.normalize("NFC", str(value))
