"""Excel workbooks."""

import datetime
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from ..._inputs.names import plain
from ..libraries import openpyxl, pa
from ..messages import quote, quote_all
from .base import Chunk, Decided, Requests, Table, is_blank
from .header import HEAD_ROWS, account_for_titles, likeliest_header

SUFFIX = ".xlsx"
_CHUNK_ROWS = 4096
# What a sheet can hold.
_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 1_048_576, 16_384, 32_767
# Numbers that a spreadsheet shows again as they were written, which an ID such as 00123 is not.
_SAFE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,10}|-?(0|[1-9][0-9]{0,5})\.[0-9]{0,8}[1-9]")


class WorkbookTable(Table):
    """One sheet of a workbook. A chunk's `original` has each row's cells, and whether that row holds data."""

    def __init__(self, name: str, file: BinaryIO, requests: Requests, sheet: str | None, progress: Any) -> None:
        with _reading(name):
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        self._sheet, head, offset = _find_sheet(name, sheets, sheet, requests)
        width = max((at + 1 for cells in head[offset:] for at, text in enumerate(cells) if text.strip()), default=0)
        super().__init__(name, (head[offset] + [""] * width)[:width], requests)
        account_for_titles(self, head[:offset])
        self._header_row, self._progress = offset + 1, progress
        progress.total, progress.unit = None, " rows"

    def can_copy_to(self, suffix: str) -> bool:
        """Whether the extension is a workbook's."""
        return suffix == SUFFIX

    def copy(self, file: BinaryIO, names: Sequence[str], decided: Decided) -> None:
        """Keep the sheet's values and number formats."""
        width = len(self.header)

        def contents(cells: Sequence[Any]) -> list[tuple[Any, str | None]]:
            return [(cell.value, cell.number_format) for cell in cells]

        def extended(cells: Sequence[Any], values: Iterable[Any]) -> list[tuple[Any, str | None]]:
            return (contents(cells) + [(None, None)] * width)[:width] + [(value, None) for value in values]

        def rows() -> Iterator[list[tuple[Any, str | None]]]:
            *titles, header = itertools.islice(_rows_of(self.name, self._sheet), self._header_row)
            yield from map(contents, titles)
            yield extended(header, names)
            for chunk, columns in decided:
                added = zip(*(column.tolist() for column in columns), strict=True)
                yield from (extended(cells, next(added) if full else ()) for cells, full in chunk.original)

        _write_sheet(file, self._sheet.title, rows())

    def _chunks(self, positions: Sequence[int], whole: bool) -> Iterator[Chunk]:
        numbered = itertools.islice(enumerate(_rows_of(self.name, self._sheet), 1), self._header_row, None)
        width = len(self.header)
        while True:
            block = list(itertools.islice(numbered, _CHUNK_ROWS))
            texts = {row: [_text_of(cell) for cell in cells] + [""] * width for row, cells in block}
            kept = {row: cells for row, cells in texts.items() if not is_blank(cells)}
            if whole and (wide := [row for row, cells in kept.items() if not is_blank(cells[width:])]):
                raise ValueError(
                    f"{self.name}, row {wide[0]}: there is a value to the right of the table, where the decision "
                    "would go. Give its column a name in the header."
                )
            self.n_empty += len(block) - len(kept)
            self._progress.update(len(block))
            columns = {at: pa.array([cells[at] for cells in kept.values()], pa.string()) for at in positions}
            yield Chunk(list(kept), columns, [(cells, row in kept) for row, cells in block])
            if len(block) < _CHUNK_ROWS:
                return


def write_workbook(file: BinaryIO, batches: Iterable[Any]) -> None:
    """Write Arrow batches as one sheet."""

    def rows() -> Iterator[list[tuple[Any, str | None]]]:
        for index, batch in enumerate(batches):
            if index == 0:
                yield [(name, None) for name in batch.schema.names]
            for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield [(_value_for_sheet(value), None) for value in values]

    _write_sheet(file, "decisions", rows())


def _write_sheet(file: BinaryIO, title: str, rows: Iterable[Sequence[tuple[Any, str | None]]]) -> None:
    """Write rows of values, each with its number format."""
    book = openpyxl.Workbook(write_only=True)
    sheet, new_cell = book.create_sheet(title), openpyxl.cell.WriteOnlyCell
    illegal = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE

    def cell_of(value: Any, number_format: str | None) -> Any:
        is_text = isinstance(value, str)
        if is_text and (len(value) > _MAX_TEXT or illegal.search(value)):
            raise ValueError(f"A sheet cannot hold the text {quote(value)}. Write CSV or Parquet instead.")
        cell = new_cell(sheet, value)
        if is_text:
            cell.data_type = "s"  # or else "=1+1" would become a formula
        elif number_format:
            cell.number_format = number_format
        return cell

    try:
        for n_rows, row in enumerate(rows, 1):
            if n_rows > _MAX_ROWS or len(row) > _MAX_COLUMNS:
                raise ValueError(
                    f"A sheet holds only {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns. Write CSV or Parquet instead."
                )
            sheet.append([cell_of(*content) for content in row])
    except BaseException:
        with suppress(Exception):  # left open, the sheet would print a traceback as it is collected
            sheet.close()
        raise
    book.save(file)


def _find_sheet(
    name: str, sheets: Sequence[Any], title: str | None, requests: Requests
) -> tuple[Any, list[list[str]], int]:
    """The sheet with the requested columns, its first rows, and which of them is the header."""
    named = [sheet for sheet in sheets if title is None or plain(sheet.title) == plain(title)]
    if not named:
        raise ValueError(f"{name} has no sheet {quote(title)}. It has {quote_all([sheet.title for sheet in sheets])}.")
    heads = {
        sheet: [[_text_of(cell) for cell in row] for row in itertools.islice(_rows_of(name, sheet), HEAD_ROWS + 1)]
        for sheet in named
    }
    found = {sheet: likeliest_header(name, head, requests) for sheet, head in heads.items()}
    if len(complete := [sheet.title for sheet in named if found[sheet].is_complete]) > 1:
        raise ValueError(f"In {name}, the sheets {quote_all(complete)} all have these columns. Choose with --sheet.")
    best = max(found, key=lambda sheet: found[sheet].merit)
    if all(map(is_blank, heads[best])):
        raise ValueError(f"{name} is empty. It needs a header with the column names, and then the rows.")
    return best, heads[best], found[best].offset


def _rows_of(name: str, sheet: Any) -> Iterator[Sequence[Any]]:
    # Some programs declare too small a range, and the rows beyond it would be lost.
    sheet.reset_dimensions()
    with _reading(name):
        yield from sheet.iter_rows()


def _text_of(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", str(value)):
        return f"{value}0"  # so that, beside text with decimal commas, 1.234 is never taken for a thousand
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _value_for_sheet(value: Any) -> Any:
    if isinstance(value, str):
        return float(value) if _SAFE_NUMBER.fullmatch(value) else value or None
    fits = value is None or isinstance(value, bool | float | datetime.date | datetime.time)
    return value if fits and getattr(value, "tzinfo", None) is None else _value_for_sheet(str(value))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise ValueError(f"{name} is damaged, or is not an xlsx workbook ({error}). Save it as xlsx or CSV.") from None
