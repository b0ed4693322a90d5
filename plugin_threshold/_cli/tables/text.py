"""CSV, TSV and their like.

The file is read in blocks of whole lines. Arrow splits a block in which every line is one full row,
and the csv module any other, so that each row keeps its line number and its exact text.
"""

import csv
import functools
import io
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any, BinaryIO, NamedTuple, TextIO

from ..libraries import pa, pa_csv, pc
from ..messages import counted, quote, say
from .base import Cells, Chunk, Decided, Requests, Table, check_width, is_blank
from .header import HEAD_ROWS, account_for_titles, likeliest_header

MAX_LINE = 10_000_000
BLOCK = 1 << 21
DELIMITER_OF = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": ",", "": ","}
_DELIMITERS = ",;\t|"
_THREADS = 4
_MARK = "\ufeff"


class _Record(NamedTuple):
    cells: list[str]
    lines: list[str]


class TextTable(Table):
    """Delimited text. A chunk's `original` is the text of each row, and the indices of the empty ones."""

    def __init__(self, name: str, stream: TextIO, requests: Requests) -> None:
        csv.field_size_limit(2 * MAX_LINE)
        self.name, self._stream = name, stream
        head = self._read_head()
        self._mark = _MARK if head[0].startswith(_MARK) else ""
        head[0] = head[0].removeprefix(_MARK)
        self._delimiter, records, offset = _find_header(name, head, requests)
        *above, header = records[: offset + 1]
        below = [record.cells for record in records[offset + 1 :] if not is_blank(record.cells)]
        # Some programs end the header with a delimiter but not the rows, or the other way round.
        first = below[0] if below else header.cells
        shorter, longer = sorted((first, header.cells), key=len)
        self._row_width = len(first if is_blank(longer[len(shorter) :]) else header.cells)
        self._widths = {self._row_width, len(header.cells)}
        super().__init__(name, header.cells + [""] * (self._row_width - len(header.cells)), requests)
        account_for_titles(self, [record.cells for record in above])
        self.may_group_with_points = self._delimiter == ";"
        self._spaced = f"{self._delimiter} " in header.lines[0]
        self._titles = "".join(line for record in above for line in record.lines)
        self._header_text = self._padded(header)
        self._newline = header.lines[-1][len(header.lines[-1].rstrip("\r\n")) :] or "\n"
        self._n_lines = sum(len(record.lines) for record in (*above, header))
        self._unread = iter(head[self._n_lines :])

    def can_copy_to(self, suffix: str) -> bool:
        """Text keeps its form, unless the new extension asks for tabs or for their absence."""
        if suffix in ("", ".txt", PurePath(self.name).suffix.lower()):
            return True
        return suffix in DELIMITER_OF and (DELIMITER_OF[suffix] == "\t") == (self._delimiter == "\t")

    def copy(self, file: BinaryIO, names: Sequence[str], decided: Decided) -> None:
        """Append to each row's own text, in the file's encoding."""
        field = functools.cache(self._field)
        with io.TextIOWrapper(file, self._stream.encoding, self._stream.errors, newline="") as out:
            out.write(self._mark + self._titles + self._header_text + "".join(map(field, names)) + self._newline)
            for chunk, columns in decided:
                texts, empty = chunk.original
                added = list(map("".join, zip(*(map(field, column.tolist()) for column in columns), strict=True)))
                if empty:
                    cells = iter(added)
                    added = ["" if index in empty else next(cells) for index in range(len(texts))]
                out.write(self._newline.join([*map(operator.add, texts, added), ""]))

    def _chunks(self, positions: Sequence[int], whole: bool) -> Iterator[Chunk]:
        for block in itertools.chain([self._read_block()], iter(self._read_block, "")):
            yield self._split_regular(block, positions, whole) or self._split_any(block, positions)

    def _read_block(self) -> str:
        return "".join([*self._unread, self._stream.read(BLOCK), self._read_line()])

    def _split_regular(self, block: str, positions: Sequence[int], whole: bool) -> Chunk | None:
        quoted = '"' in block
        if (quoted and self._spaced) or self._row_width < len(self.header) or len(block) > MAX_LINE:
            return None
        data, names = block.encode(), [str(position) for position in range(self._row_width)]
        parsed = set() if whole else self.plain_numbers
        types = {names[at]: pa.float64() if at in parsed else pa.string() for at in positions}
        # Before Arrow 23, its threads can hang for good on a block that they refuse.
        threads = pa.cpp_version_info.major >= 23
        try:
            table = pa_csv.read_csv(
                pa.BufferReader(data),
                pa_csv.ReadOptions(column_names=names, block_size=BLOCK // _THREADS, use_threads=threads),
                pa_csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=quoted, ignore_empty_lines=False),
                pa_csv.ConvertOptions(check_utf8=False, column_types=types, include_columns=types, null_values=[]),
            )
        except pa.ArrowInvalid:
            return None
        cells = {position: column.combine_chunks() for position, column in zip(positions, table.columns, strict=True)}
        scores = cells[self.chosen["score"][0].position]
        if _has_a_blank(scores) or (quoted and not self._has_a_row_per_line(block, len(scores))):
            return None
        rows = range(self._n_lines + 1, self._n_lines + 1 + len(scores))
        self._n_lines += len(rows)
        texts = io.StringIO(block, newline=None).read().split("\n")[: len(rows)] if whole else []
        return Chunk(rows, cells, (texts, set()))

    def _has_a_row_per_line(self, block: str, n_rows: int) -> bool:
        """Whether no quote hides a line break, the last one included."""
        n_breaks = block.count("\n") + (block.count("\r") - block.count("\r\n") if "\r" in block else 0)
        n_lines = n_breaks + (block[-1] not in "\r\n")
        body = block.rstrip("\r\n")
        return n_rows == n_lines and self._is_well_quoted([body[max(map(body.rfind, "\r\n")) + 1 :]])

    def _split_any(self, block: str, positions: Sequence[int]) -> Chunk:
        # Unlike str.splitlines, this splits only where CSV does.
        lines = io.StringIO(block, newline="").readlines()
        last_line = self._n_lines + len(lines)
        # A quoted cell may run on past the end of the block.
        source = itertools.chain(lines, iter(self._read_line, ""))
        records = _records(source, self._delimiter, self._spaced)
        rows, kept, texts, empty = [], [], [], set()
        while self._n_lines < last_line:
            row = self._n_lines + 1
            try:
                record = next(records)
            except csv.Error:
                raise self._open_quote(row) from None
            self._check_quotes(record, row)
            self._n_lines += len(record.lines)
            texts.append(self._padded(record))
            if is_blank(record.cells):
                empty.add(len(texts) - 1)
            else:
                self._check_size(record, row)
                rows.append(row)
                kept.append(record.cells + [""] * (len(self.header) - len(record.cells)))
        self.n_empty += len(empty)
        columns = {at: pa.array([cells[at] for cells in kept], pa.string()) for at in positions}
        return Chunk(rows, columns, (texts, empty))

    def _check_quotes(self, record: _Record, row: int) -> None:
        """A stray quote would swallow the rows after it."""
        if len(record.lines) == 1 and record.lines[0].count('"') % 2 == 0:
            return
        if not self._is_well_quoted(record.lines):
            raise self._open_quote(row)
        like_rows = all(line.count(self._delimiter) == self._row_width - 1 for line in record.lines)
        if like_rows and len(record.lines) > 1:
            say(
                "warning",
                f"{self.name}, row {row}: quotes join {len(record.lines)} lines into one row, though each of "
                "them looks like a row. If they are rows, remove those quotes.",
            )

    def _check_size(self, record: _Record, row: int) -> None:
        if max(map(len, record.lines)) > MAX_LINE:
            raise self._too_long()
        cells = record.cells
        if len(cells) not in self._widths:
            check_width(self.name, len(cells))
            remedy = (
                f"Put quotes around a value that holds {self._delimiter!r}, such as a number with a decimal comma."
                if len(cells) > self._row_width
                else f"It ends before the column {quote(self.header[len(cells)])}. Complete or remove the row."
            )
            raise ValueError(
                f"{self.name}, row {row}: {quote(record.lines[0].strip())} has {counted(len(cells), 'cell')}, "
                f"where the table has {self._row_width}. {remedy}"
            )

    def _is_well_quoted(self, lines: list[str]) -> bool:
        with suppress(csv.Error):
            list(csv.reader(lines, delimiter=self._delimiter, skipinitialspace=self._spaced, strict=True))
            return True
        return False

    def _read_head(self) -> list[str]:
        head: list[str] = []
        size = 0
        while len(head) <= HEAD_ROWS and size < BLOCK and (line := self._read_line()):
            head.append(line)
            size += len(line)
        if not "".join(head).strip().strip(_MARK):
            raise ValueError(f"{self.name} is empty. It needs a header with the column names, and then the rows.")
        return head

    def _read_line(self) -> str:
        line = self._stream.readline(MAX_LINE + 1)
        if len(line) > MAX_LINE:
            raise self._too_long()
        return line

    def _padded(self, record: _Record) -> str:
        """A row's text without its line break, and with as many cells as the header."""
        missing = 0 if is_blank(record.cells) else len(self.header) - len(record.cells)
        return "".join(record.lines).rstrip("\r\n") + self._delimiter * missing

    def _field(self, value: Any) -> str:
        """A value as the next cell of a row."""
        row = io.StringIO()
        csv.writer(row, delimiter=self._delimiter).writerow(["", value])
        return row.getvalue().removesuffix("\r\n")

    def _too_long(self) -> ValueError:
        return ValueError(
            f"{self.name} has a line longer than the limit of {MAX_LINE:,} characters. "
            "Check that it is a table, with a line break after each row."
        )

    def _open_quote(self, row: int) -> ValueError:
        return ValueError(
            f"{self.name}, row {row}: a cell starts with a quote that does not close at the end of a cell, and would "
            "swallow the rows after it. Close or remove the quote."
        )


def _has_a_blank(cells: Cells) -> bool:
    """Whether a row may be empty. An empty cell would not have been parsed as a number."""
    is_text = pa.types.is_string(cells.type)
    return is_text and (pc.min(pc.binary_length(cells)).as_py() == 0 or pc.utf8_is_space(cells).true_count > 0)


def _records(lines: Iterable[str], delimiter: str, spaced: bool) -> Iterator[_Record]:
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    for cells in csv.reader(take(), delimiter=delimiter, skipinitialspace=spaced):
        yield _Record(cells, taken)
        taken = []


def _find_header(name: str, head: list[str], requests: Requests) -> tuple[str, list[_Record], int]:
    """The delimiter that gives the likeliest header, the rows that it gives, and which of them is the header."""
    records = {delimiter: list(_records(head, delimiter, True)) for delimiter in _DELIMITERS}
    found = {d: likeliest_header(name, [record.cells for record in records[d]], requests) for d in _DELIMITERS}
    delimiter = max(found, key=lambda d: (found[d].merit, len(records[d][found[d].offset].cells)))
    offset = found[delimiter].offset
    if not found[delimiter].is_complete and any("\0" in line for line in head):
        raise ValueError(f"{name} is not text, Parquet or xlsx. Save it as one of those, or name its --encoding.")
    single = len(records[delimiter][offset].cells) == 1
    if single and any(len(record.cells) > 1 for record in records[delimiter][offset:]):
        delimiter = ";"  # a single column has no delimiters, so these are decimal commas
    return delimiter, records[delimiter], offset


def write_text(file: BinaryIO, batches: Iterable[Any], delimiter: str) -> None:
    """Write Arrow batches as UTF-8 text."""
    with io.TextIOWrapper(file, "utf-8", newline="") as out:
        writer = csv.writer(out, delimiter=delimiter)
        for index, batch in enumerate(batches):
            if index == 0:
                writer.writerow(batch.schema.names)
            writer.writerows(zip(*(column.to_pylist() for column in batch.columns), strict=True))
