"""Excel workbooks."""

import datetime
import errno
import itertools
import math
import os
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any, BinaryIO, NamedTuple

from ..._files import NO_SPACE
from ..._inputs.names import plain
from ..libraries import openpyxl, pa
from ..messages import quote, quote_all
from .base import Chunk, Decided, Purpose, ReadOptions, Requests, Table, is_blank
from .header import HEAD_ROWS, Candidate, account_for_titles, column_names, likeliest_header
from .lines import MAX_LINE
from .values import text_of, values_of

SUFFIX = ".xlsx"
_CHUNK_ROWS = 4096
# What a sheet can hold.
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_TEXT = 32_767
# Numbers that a spreadsheet shows again as they were written, which an ID such as 00123 is not.
_SAFE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,10}|-?(0|[1-9][0-9]{0,5})\.[0-9]{0,8}[1-9]")
_ERROR_OF_LXML = {f"IO_{errno.errorcode[code]}": code for code in NO_SPACE}
_ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A sheet writes a carriage return as _x000D_, so text of that shape must itself be escaped.
_LOOKS_ESCAPED = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
_ESCAPED = re.compile("_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)
_STRICT = b"purl.oclc.org/ooxml"


class _Stored(NamedTuple):
    """A cell of another sheet, to be written as it was stored there."""

    text: str
    data_type: str


class WorkbookTable(Table):
    """One sheet of a workbook. A chunk's `original` has each row's cells, and whether that row holds data."""

    def __init__(self, name: str, file: BinaryIO, requests: Requests, options: ReadOptions, progress: Any) -> None:
        _check_archive(name, file)
        with _reading(name):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        self._sheet, head, found = _find_sheet(name, book.worksheets, requests, options)
        self.other_sheets = [title for title in book.sheetnames if title != self._sheet.title]

        # The table ends with the last column that has a value, in the header or below it.
        start = max(found.offset, 0)
        width = max(at + 1 for cells in head[start:] for at, text in enumerate(cells) if text.strip())
        head = [(cells + [""] * width)[:width] for cells in head]
        super().__init__(name, column_names(name, head, found, requests, options), requests)
        account_for_titles(self, head[:start])

        self._file = file
        self._header_row = found.offset + 1
        self._progress = progress
        self._has_commas = options.decimal == ","
        progress.total = None
        progress.unit = " rows"

    def can_copy_to(self, suffix: str) -> bool:
        """Say whether the extension is a workbook's."""
        return suffix == SUFFIX

    def copy(self, file: BinaryIO, names: Sequence[str], decided: Decided) -> None:
        """Keep the sheet's values and number formats."""
        width = len(self.header)
        literals = _literal_escapes(self._file)

        def contents(cells: Sequence[Any]) -> list[tuple[Any, str | None]]:
            return [(_as_stored(cell, literals), cell.number_format) for cell in cells]

        def extended(cells: Sequence[Any], values: Iterable[Any]) -> list[tuple[Any, str | None]]:
            padded = contents(cells) + [(None, None)] * width
            return padded[:width] + [(value, None) for value in values]

        def rows() -> Iterator[list[tuple[Any, str | None]]]:
            head = itertools.islice(_rows_of(self.name, self._sheet), self._header_row)
            for number, cells in enumerate(head, 1):
                yield extended(cells, names) if number == self._header_row else contents(cells)
            for chunk, columns in decided:
                decisions = zip(*(column.tolist() for column in columns), strict=True)
                for cells, has_data in chunk.original:
                    yield extended(cells, next(decisions) if has_data else ())

        _write_sheet(file, self._sheet.title, rows())

    def extend(self, file: BinaryIO, rows: Sequence[Sequence[Any]]) -> None:
        """Keep every sheet with its formulas and styles, and add the rows after the last that holds anything."""
        with _reading(self.name):
            book = openpyxl.load_workbook(self._file, rich_text=True)
        sheet = book[self._sheet.title]
        last_row = max(cell.row for cells in sheet.iter_rows() for cell in cells if cell.value is not None)
        last_row = max([last_row, *(cells.max_row for cells in sheet.merged_cells.ranges)])
        # A table or a filter that ends there grows with the rows.
        filters = [each.autoFilter for each in sheet.tables.values()]
        for area in (*sheet.tables.values(), *filters, sheet.auto_filter):
            if area is not None and area.ref:
                area.ref = re.sub(rf"(?<=[A-Z$]){last_row}$", str(last_row + len(rows)), area.ref)
        for number, row in enumerate(rows, last_row + 1):
            for column, value in enumerate(row, 1):
                new = _new_cell(sheet, _for_people(value), None)
                if new is not None:
                    sheet.cell(number, column, new.value).data_type = new.data_type
            # A filter may have hidden the empty rows.
            sheet.row_dimensions[number].hidden = False
        book.save(file)

    def _chunks(self, positions: Sequence[int], purpose: Purpose) -> Iterator[Chunk]:
        is_written_again = purpose != "read"
        all_rows = self._with_stored_values(None if is_written_again else positions)
        numbered = itertools.islice(all_rows, self._header_row, None)
        width = len(self.header)
        while True:
            block = list(itertools.islice(numbered, _CHUNK_ROWS))
            texts = {row: [_text_of(cell) for cell in cells] + [""] * width for row, cells in block}
            kept = {row: cells for row, cells in texts.items() if not is_blank(cells)}
            if is_written_again:
                self._require_room_for_decisions(kept)
            self._progress.update(len(block))
            self._mark_decimals(block, kept)

            columns = {at: pa.array([cells[at] for cells in kept.values()], pa.string()) for at in positions}
            original = [(cells, row in kept) for row, cells in block]
            last_row = next(reversed(kept.values()), [])[:width]
            yield Chunk(list(kept), columns, original, last_row)
            if len(block) < _CHUNK_ROWS:
                return

    def _require_room_for_decisions(self, texts: dict[int, list[str]]) -> None:
        for row, cells in texts.items():
            if not is_blank(cells[len(self.header) :]):
                raise ValueError(
                    f"{self.name}, row {row}: there is a value to the right of the table, where the decision "
                    "would go. Give its column a name in the header."
                )

    def _mark_decimals(self, block: Sequence[tuple[int, Sequence[Any]]], texts: dict[int, list[str]]) -> None:
        """Write the number 1.234 as 1.2340 beside text with decimal commas, so that it is not taken for a thousand."""
        numeric = [column.position for role in ("score", "weight") for column in self.chosen.get(role, [])]
        self._has_commas |= any("," in cells[at] for cells in texts.values() for at in numeric)
        if not self._has_commas:
            return
        for row, cells in block:
            for at in numeric:
                is_number = at < len(cells) and isinstance(cells[at].value, float)
                if is_number and re.search(r"\.\d{3}$", texts[row][at]):
                    texts[row][at] += "0"

    def _with_stored_values(self, positions: Sequence[int] | None) -> Iterator[tuple[int, Sequence[Any]]]:
        """Return the numbered rows. A formula that was saved without its value looks empty, so it is refused."""
        formulas = self._formulas()
        for row, cells in enumerate(_rows_of(self.name, self._sheet), 1):
            if positions is None:
                needed = cells
            else:
                needed = [cells[at] for at in positions if at < len(cells)]
            empty = [c for c in needed if c.value is None and c.data_type == "n" and hasattr(c, "coordinate")]
            if empty:
                written = next(cells for number, cells in formulas if number == row)
                for cell in (cell for cell in empty if written[cell.column - 1].data_type == "f"):
                    raise ValueError(
                        f"{self.name}, row {row}: the formula in {cell.coordinate} was saved without its value. "
                        "Open the workbook in a spreadsheet program, and save it again."
                    )
            # This is how openpyxl reads a number that no date has, and the number itself is not to be had.
            for cell in needed:
                if cell.data_type == "e" and cell.value == "#VALUE!" and _has_date_format(cell):
                    raise ValueError(
                        f"{self.name}, row {row}: {cell.coordinate} has the format of a date, but holds no date. "
                        "Give that cell the format General."
                    )
            yield row, cells

    def _formulas(self) -> Iterator[tuple[int, Sequence[Any]]]:
        """Return the numbered rows as they were typed. Most sheets never need this second reading."""
        with _reading(self.name):
            sheet = openpyxl.load_workbook(self._file, read_only=True)[self._sheet.title]
        yield from enumerate(_rows_of(self.name, sheet), 1)


def write_workbook(file: BinaryIO, batches: Iterable[Any], *, has_types: bool) -> None:
    """Write Arrow batches as one sheet. Text may become a number only if its file could not tell the two apart."""

    def cell_value(value: Any) -> Any:
        if isinstance(value, str) and not has_types and _SAFE_NUMBER.fullmatch(value):
            return Decimal(value)
        return value

    def rows() -> Iterator[list[tuple[Any, str | None]]]:
        for index, batch in enumerate(batches):
            if index == 0:
                yield [(name, None) for name in batch.schema.names]
            for values in zip(*map(values_of, batch.columns), strict=True):
                yield [(cell_value(value), None) for value in values]

    _write_sheet(file, "decisions", rows())


def write_for_people(file: BinaryIO, rows: Sequence[Sequence[Any]]) -> None:
    """Write rows that are to be opened in a spreadsheet."""
    _write_sheet(file, "labels", ([(_for_people(value), None) for value in row] for row in rows))


def _for_people(value: Any) -> Any:
    """Turn text into a number if it is safely one, and drop what a sheet cannot hold. No program reads it back."""
    if not isinstance(value, str):
        return value
    if _SAFE_NUMBER.fullmatch(value):
        return Decimal(value)
    return _ILLEGAL.sub(" ", value)[: _MAX_TEXT // 2]


def _write_sheet(file: BinaryIO, title: str, rows: Iterable[Sequence[tuple[Any, str | None]]]) -> None:
    """Write rows of values, each with its number format."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(title)
    try:
        for n_rows, row in enumerate(rows, 1):
            if n_rows > _MAX_ROWS or len(row) > _MAX_COLUMNS:
                raise ValueError(
                    f"A sheet holds only {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns. Write CSV or Parquet instead."
                )
            sheet.append([_new_cell(sheet, *content) for content in row])
        book.save(file)
    except BaseException as error:
        with suppress(Exception):  # left open, the sheet would print a traceback as it is collected
            sheet.close()
        code = _ERROR_OF_LXML.get(str(error))
        if code:
            raise OSError(code, f"{os.strerror(code)}, there or in {tempfile.gettempdir()}") from None
        raise


def _new_cell(sheet: Any, value: Any, number_format: str | None) -> Any:
    """Return a cell with the very value, as text if a sheet has no other way to hold it."""
    if value is None or value == "":
        return None
    if isinstance(value, _Stored):
        cell = openpyxl.cell.WriteOnlyCell(sheet, value.text)
        cell.data_type = value.data_type
    elif _is_exact_number(value):
        cell = openpyxl.cell.WriteOnlyCell(sheet, str(value))
        cell.data_type = "n"  # given a float, openpyxl would round it to 16 digits
    elif isinstance(value, bool) or _is_exact_time(value):
        cell = openpyxl.cell.WriteOnlyCell(sheet, value)
    else:
        text = _LOOKS_ESCAPED.sub("_x005F_", text_of(value))
        if len(text) > _MAX_TEXT or _ILLEGAL.search(text) or ("\r" in text and not openpyxl.LXML):
            raise ValueError(f"A sheet cannot hold the text {quote(text)}. Write CSV or Parquet instead.")
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # or else "=1+1" would become a formula
        return cell
    if number_format:
        cell.number_format = number_format
    return cell


def _is_exact_number(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    # A sheet shows only 15 digits.
    return type(value) in (int, Decimal) and len(Decimal(value).as_tuple().digits) <= 15


def _is_exact_time(value: Any) -> bool:
    """Say whether a sheet can hold a time. It has no zones, keeps milliseconds, and is wrong before March 1900."""
    if isinstance(value, datetime.timedelta):
        return value.microseconds % 1000 == 0 and abs(value.days) < 100_000
    if isinstance(value, datetime.date) and (value.year, value.month) < (1900, 3):
        return False
    is_plain = getattr(value, "tzinfo", None) is None and getattr(value, "microsecond", 0) % 1000 == 0
    return isinstance(value, datetime.date | datetime.time) and is_plain


def _check_archive(name: str, file: BinaryIO) -> None:
    """Refuse a zip file that is no ordinary workbook, or that unpacks to far too much."""
    with _reading(name), zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        is_strict = "_rels/.rels" in archive.namelist() and _STRICT in archive.open("_rels/.rels").read(MAX_LINE)
    if is_strict:
        raise ValueError(
            f"{name} is a Strict Open XML workbook, which cannot be read. Save it as an ordinary Excel workbook (xlsx)."
        )
    if not any(member.filename == "[Content_Types].xml" for member in members):
        raise ValueError(f"{name} is a zip archive, but not an xlsx workbook. Unpack it, or save it as xlsx or CSV.")
    # openpyxl would hold a whole cell in memory, however long. Real sheets shrink about tenfold.
    if any(member.file_size > max(MAX_LINE, 200 * member.compress_size) for member in members):
        raise ValueError(f"{name} unpacks to over 200 times its size, which no table does. Save it as CSV.")


def _find_sheet(
    name: str, sheets: Sequence[Any], requests: Requests, options: ReadOptions
) -> tuple[Any, list[list[str]], Candidate]:
    """Return the sheet with the requested columns, its first rows, and its header."""
    if not sheets:
        raise ValueError(
            f"{name} has no sheet of cells that can be read. Save it as an ordinary xlsx workbook, or as CSV."
        )
    title = options.sheet
    named = [sheet for sheet in sheets if title is None or plain(sheet.title) == plain(title)]
    if not named:
        raise ValueError(f"{name} has no sheet {quote(title)}. It has {quote_all([sheet.title for sheet in sheets])}.")
    heads = {
        sheet: [[_text_of(cell) for cell in row] for row in itertools.islice(_rows_of(name, sheet), HEAD_ROWS + 1)]
        for sheet in named
    }
    found = {sheet: likeliest_header(name, head, requests, options) for sheet, head in heads.items()}
    complete = [sheet.title for sheet in named if found[sheet].is_complete]
    if len(complete) > 1:
        raise ValueError(f"In {name}, the sheets {quote_all(complete)} all have these columns. Choose with --sheet.")
    best = max(found, key=lambda sheet: found[sheet].merit)
    if all(map(is_blank, heads[best])):
        raise ValueError(f"{name} is empty. It needs a header with the column names, and then the rows.")
    return best, heads[best], found[best]


def _rows_of(name: str, sheet: Any) -> Iterator[Sequence[Any]]:
    # Some programs declare too small a range, and the rows beyond it would be lost.
    sheet.reset_dimensions()
    with _reading(name):
        yield from sheet.iter_rows()


def _value_of(cell: Any) -> Any:
    """Return the value, with the control characters that a sheet stores as _x000B_ and the like."""
    if isinstance(cell.value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), cell.value)
    return cell.value


def _as_stored(cell: Any, literals: set[str]) -> Any:
    """Return the value of a cell in the form that gives the same cell in a new sheet."""
    value = cell.value
    if isinstance(value, str):
        text = _LOOKS_ESCAPED.sub(lambda at: "_x005F_" if value[at.start() :][:7] in literals else "_", value)
        return _Stored(text, "e" if cell.data_type == "e" else "s")
    if isinstance(value, datetime.datetime | datetime.timedelta) and not _is_exact_time(value):
        return _Stored(str(openpyxl.utils.datetime.to_excel(value)), "n")
    if isinstance(value, int) and not isinstance(value, bool):  # it was a number there, however long it is
        return _Stored(str(value), "n")
    return value


def _literal_escapes(file: BinaryIO) -> set[str]:
    """Return the texts such as _x0020_ that a workbook means literally. openpyxl drops the mark which says so."""
    with zipfile.ZipFile(file) as archive:
        strings = [archive.read(name) for name in archive.namelist() if name.endswith("sharedStrings.xml")]
    return {found.decode() for found in re.findall(rb"_x005F(?=(_x[0-9A-Fa-f]{4}_))", b"".join(strings))}


def _has_date_format(cell: Any) -> bool:
    return bool(openpyxl.styles.numbers.is_date_format(cell.number_format))


def _text_of(cell: Any) -> str:
    """Write a cell much as a spreadsheet shows it."""
    value = _value_of(cell)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Turn any failure of the reader inside into an error that names the file."""
    try:
        yield
    except ImportError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise ValueError(f"{name} is damaged, or is not an xlsx workbook ({error}). Save it as xlsx or CSV.") from None
