"""Columns of numbers as people write them: 0.375, 0,375, 37.5 % or 1.234,50."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._types import Array
from .columns import ColumnReader, Gap
from .libraries import as_numpy, pa, pc
from .messages import quote
from .tables.base import INFINITE, MISSING, ArrowArray, Column, Table
from .tables.values import text_of

_FIRST_CELLS = 1000
_MARK_NAMES = {".": "decimal point", ",": "decimal comma"}
# Spaces of three widths, and apostrophes, which can only ever group digits.
_SPACERS = " \u00a0\u202f'\u2019"
# SAS and Stata write a point, Python writes None, and people write a dash.
_MISSING = "^(" + "|".join(map(re.escape, (*MISSING, ".", "none", "-"))) + ")$"


def _grouping(mark: str) -> str:
    return f"[{_SPACERS}{',' if mark == '.' else '.'}]"


def _pattern(mark: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}({_grouping(mark)}\d{{3}})+)"
    return rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+|[{_SPACERS}]*%)?$"


class NumberReader(ColumnReader):
    """Its values are finite floats, or NaN where one is missing.

    The first cell that can be read in only one way settles the decimal mark for the rest, and the
    first that is not zero settles whether they are percentages.
    """

    def __init__(self, table: Table, column: Column, decimal: str | None) -> None:
        super().__init__(column)
        self._table = table
        self._mark = decimal
        self._mark_source = "--decimal asks for"
        self._first_nonzero: tuple[int, bool] | None = None

    @property
    def is_percent(self) -> bool:
        """Whether the cells had percent signs, and so were divided by 100."""
        return self._first_nonzero is not None and self._first_nonzero[1]

    def read(self, cells: ArrowArray, rows: Sequence[int]) -> Array:
        """Return the numbers. Those that a file stores as floats keep their precision."""
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type):
            cells = cells.cast(pa.float64(), safe=False)
        if pa.types.is_floating(cells.type):
            values = _with_nan(cells)
        elif pa.types.is_nested(cells.type) and len(rows):
            raise self._not_a_number(rows[0], str(cells[0].as_py()))
        else:
            values = self._read_text(cells.cast(pa.string()), rows)

        if not np.isfinite(values).all():
            if np.isinf(values).any():
                self._check_infinite(values, cells, rows)
            if self._gap is None and np.isnan(values).any():
                index = int(np.isnan(values).argmax())
                self._gap = Gap(self.column, rows[index], _why_no_number(text_of(cells[index].as_py())))
        return values

    def missing(self) -> Array:
        """Say which rows have no number."""
        return np.isnan(self.values)

    def _check_infinite(self, values: Array, cells: ArrowArray, rows: Sequence[int]) -> None:
        """Refuse the first of a chunk's infinite values."""
        index = int(np.isinf(values).argmax())
        raise self._not_a_number(rows[index], str(cells[index].as_py()))

    def _read_text(self, cells: ArrowArray, rows: Sequence[int]) -> Array:
        """Read text cells as floats: by a plain cast if the column's form allows, and else by `_read_any_form`."""
        if self._first_nonzero is None and len(cells) > _FIRST_CELLS:
            # A few cells usually settle the form of the column, so that the rest can be read the quick way.
            with suppress(ValueError):
                self._read_any_form(cells[:_FIRST_CELLS], rows)
        if self._is_settled_as_plain():
            with suppress(pa.ArrowInvalid):
                return _with_nan(cells.cast(pa.float64()))
        return self._read_any_form(cells, rows)

    def _read_any_form(self, cells: ArrowArray, rows: Sequence[int]) -> Array:
        """Read numbers with any decimal mark, grouping or percent sign. A missing one gives NaN."""
        text = pc.utf8_trim_whitespace(cells.fill_null("") if cells.null_count else cells)
        missing = as_numpy(pc.match_substring_regex(text, _MISSING, ignore_case=True))
        if missing.any():
            text = pc.replace_substring_regex(text, f"(?i){_MISSING}", "0")
        text = pc.replace_substring(text, "\u2212", "-")
        # An infinity has no decimal mark and no percent sign, so a zero with its sign stands in for it.
        is_infinite = as_numpy(pc.match_substring_regex(text, INFINITE, ignore_case=True))
        if is_infinite.any():
            text = pc.replace_substring_regex(text, f"(?i){INFINITE}", r"\10")
        mark = self._check_mark(text, cells, rows)
        percent = as_numpy(pc.ends_with(text, "%"))
        if as_numpy(pc.match_substring_regex(text, _grouping(mark))).any():
            text = pc.replace_substring_regex(text, _grouping(mark), "")
        # Moving the point gives the very float of 0.351, which dividing 35.1 by 100 does not.
        text = pc.replace_substring(pc.replace_substring(text, mark, "."), "%", "e-2")
        values = as_numpy(text.cast(pa.float64()))
        self._check_percent(percent, np.flatnonzero(values), cells, rows)
        if self._is_settled_as_plain():
            self._table.plain_numbers.add(self.column.position)
        if is_infinite.any():
            values = np.where(is_infinite, np.copysign(np.inf, values), values)
        return np.where(missing, np.nan, values)

    def _is_settled_as_plain(self) -> bool:
        has_points = self._mark == "." or (self._mark is None and not self._table.may_group_with_points)
        return has_points and self._first_nonzero is not None and not self.is_percent

    def _check_mark(self, text: ArrowArray, cells: ArrowArray, rows: Sequence[int]) -> str:
        """Find the decimal mark with which every cell is a number."""
        fits = {mark: as_numpy(pc.match_substring_regex(text, _pattern(mark))) for mark in _MARK_NAMES}

        # The first cell that fits only one mark settles it.
        is_telling = fits["."] != fits[","]
        if self._mark is None and is_telling.any():
            index = int(is_telling.argmax())
            self._mark = "." if fits["."][index] else ","
            self._mark_source = f"row {rows[index]} has"
            self._table.may_group_with_points |= self._mark == ","

        mark = self._mark or "."
        if not fits[mark].all():
            index = int(fits[mark].argmin())
            if not is_telling[index]:
                raise self._not_a_number(rows[index], cells[index].as_py())
            raise self.column.fault(
                rows[index],
                f"{quote(cells[index].as_py())} does not fit the {_MARK_NAMES[mark]} that {self._mark_source}. "
                "Write the whole column in one way.",
            )
        if self._mark is None:
            self._refuse_ambiguous_marks(text, cells, rows)
        return mark

    def _refuse_ambiguous_marks(self, text: ArrowArray, cells: ArrowArray, rows: Sequence[int]) -> None:
        """Refuse a number such as 1,234 while no cell has settled the decimal mark."""
        marks = "[.,]" if self._table.may_group_with_points else ","
        is_ambiguous = as_numpy(pc.match_substring_regex(text, marks))
        if is_ambiguous.any():
            index = int(is_ambiguous.argmax())
            raise self.column.fault(
                rows[index],
                f"{quote(cells[index].as_py())} is ambiguous: its mark may start the decimals, or group "
                "thousands. Name the decimal mark with --decimal point or --decimal comma.",
            )

    def _check_percent(self, percent: Array, nonzero: Array, cells: ArrowArray, rows: Sequence[int]) -> None:
        """Refuse bare numbers beside percentages: beside 35%, 0.4 could be 40% or 0.4%."""
        if len(nonzero) == 0:
            return
        if self._first_nonzero is None:
            self._first_nonzero = rows[nonzero[0]], bool(percent[nonzero[0]])
        first_row, expected = self._first_nonzero
        odd = nonzero[percent[nonzero] != expected]
        if len(odd):
            has, other_has = ("no", "one") if expected else ("a", "none")
            raise self.column.fault(
                rows[odd[0]],
                f"{quote(cells[int(odd[0])].as_py())} has {has} percent sign but row {first_row} has {other_has}, "
                "so the scale is ambiguous. Write the whole column in one way.",
            )

    def _not_a_number(self, row: int, text: str) -> ValueError:
        return self.column.fault(row, f"{_why_no_number(text)}. Put a number there.")


class ScoreReader(NumberReader):
    """Numbers that may also be the infinity `mark`, for a row that the model missed."""

    def __init__(self, table: Table, column: Column, decimal: str | None, mark: float) -> None:
        super().__init__(table, column, decimal)
        self.mark = mark
        self.first_infinite: int | None = None

    def mark_missing(self) -> None:
        """Take the missing `values` as rows that the model missed."""
        self.values = np.where(self.missing(), self.mark, self.values)
        self._gap = None

    def _check_infinite(self, values: Array, cells: ArrowArray, rows: Sequence[int]) -> None:
        """Refuse the infinity that every threshold would flag."""
        is_wrong = values == -self.mark
        if is_wrong.any():
            index = int(is_wrong.argmax())
            direction = "higher" if self.mark < 0 else "lower"
            raise self.column.fault(
                rows[index],
                f"{_why_no_number(str(cells[index].as_py()))}. Put a number there. Where {direction} scores mean "
                f"yes, only {self.mark} marks a row that is never flagged.",
            )
        if self.first_infinite is None:
            self.first_infinite = rows[int(np.isinf(values).argmax())]


class WeightReader(NumberReader):
    """Numbers that may not be negative."""

    def read(self, cells: ArrowArray, rows: Sequence[int]) -> Array:
        """Return the weights."""
        weights = super().read(cells, rows)
        if (weights < 0).any():
            index = int((weights < 0).argmax())
            raise self.column.fault(rows[index], f"the weight {weights[index]:g} is negative. It must be 0 or more.")
        return weights


def _why_no_number(text: str) -> str:
    if text.strip():
        return f"{quote(text)} is not a finite number"
    return "the cell is empty"


def _with_nan(floats: ArrowArray) -> Array:
    if floats.null_count:
        return floats.to_numpy(zero_copy_only=False)
    return as_numpy(floats)
