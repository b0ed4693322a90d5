"""Splitting delimited text into rows and cells. Arrow reads regular rows fast, and `csv` any others."""

import csv
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..libraries import pa, pa_csv
from .base import ArrowArray
from .lines import MARK, split_lines

_OPENED = r'"(?:[^"]++|"")*+'


class Record(NamedTuple):
    """The text of one row, which has several lines if a quoted cell holds a line break."""

    text: str
    n_lines: int
    cells: list[str]

    @property
    def n_cells(self) -> int:
        """The number of cells."""
        return len(self.cells)


class Dialect:
    """A delimiter, and whether spaces after it are padding. Text goes through `standardise` before any other method."""

    def __init__(self, delimiter: str, *, spaced: bool) -> None:
        self.delimiter = delimiter
        self.spaced = spaced or delimiter == " "
        d = re.escape(delimiter)

        # A cell is quoted, or does not start with a quote, or is empty.
        after_quote = "" if delimiter == " " else " *+"
        cell = rf'(?:{_OPENED}"{after_quote}|[^"{d}\r\n][^{d}\r\n]*+|)'
        self._closed = re.compile(rf"(?:{cell}[{d}\r\n])*+{cell}")
        self._open = re.compile(rf"(?:{cell}[{d}\r\n])*+{_OPENED}")
        self._blank = re.compile(rf'[\s{d}]*+(?:"\s*"(?!")[\s{d}]*+)*+')

        # Padding is the spaces before a cell and, where spaces are the delimiter, those at the end of a line.
        trailing = r"(?<=[^ \r\n]) ++(?![^\r\n])|" if delimiter == " " else ""
        self._padding = re.compile(rf'{trailing}(^|[{d}\r\n]) *+(?=[^\r\n])({_OPENED}"?)?')

    def standardise(self, text: str) -> str:
        """Put lines in the standard form: with no padding, and with doubled quotes inside quotes."""
        # Spark and R write a quote inside quotes as \". Looking for one character first is much faster.
        if "\\" in text and '\\"' in text and not self.is_well_quoted(text):
            doubled = text.replace('\\"', '""')
            is_better = self.is_well_quoted(doubled) or (self.ends_in_quotes(doubled) and not self.ends_in_quotes(text))
            if is_better:
                text = doubled
        if self.spaced and self._may_have_padding(text):
            text = self._padding.sub(r"\1\2", text)
        return text

    def _may_have_padding(self, text: str) -> bool:
        """Take a quick look, which spares most text the slow pattern."""
        signs = ["  ", " \n", " \r", "\n ", "\r "] if self.delimiter == " " else [f"{self.delimiter} "]
        return text.startswith(" ") or text.endswith(" ") or any(sign in text for sign in signs)

    def is_blank(self, text: str) -> bool:
        """Say whether every cell is empty, or only spaces."""
        return self._blank.fullmatch(text) is not None

    def is_well_quoted(self, text: str) -> bool:
        """Say whether every cell that starts with a quote also ends with one."""
        return self._closed.fullmatch(text) is not None

    def ends_in_quotes(self, text: str) -> bool:
        """Say whether the text stops inside a quoted cell."""
        return self._open.fullmatch(text) is not None

    def records(self, text: str) -> Iterator[Record]:
        """Return the rows, however many cells each has."""
        lines = split_lines(text)
        # The limit on a row's length is checked as the text is read.
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        reader = csv.reader(lines, delimiter=self.delimiter)
        first = 0
        for cells in reader:
            yield Record("".join(lines[first : reader.line_num]), reader.line_num - first, cells or [""])
            first = reader.line_num

    def columns(
        self, text: str, width: int, types: Mapping[int, Any], n_threads: int = 1
    ) -> dict[int, ArrowArray] | None:
        """Return some columns of rows that all have `width` cells. None if a row or a cell does not fit.

        With several threads it is also None if a row is longer than one thread's share.
        """
        try:
            return self._read_with_arrow(text.encode(errors="surrogateescape"), width, types, n_threads=n_threads)
        except pa.ArrowInvalid:
            return None

    def padded(self, record: Record, width: int) -> str:
        """Return a row's text without its line break, and with `width` cells."""
        return record.text.rstrip("\r\n") + self.delimiter * (width - record.n_cells)

    def _read_with_arrow(
        self,
        data: bytes,
        width: int,
        types: Mapping[int, Any],
        n_threads: int = 1,
    ) -> dict[int, ArrowArray]:
        """Parse rows of `width` cells, and give the columns at the positions that `types` names."""
        if not data:
            return {at: pa.nulls(0, kind) for at, kind in types.items()}
        if data.startswith(MARK.encode()):  # Arrow drops one, but here it is part of a cell
            data = MARK.encode() + data
        named = {str(at): kind for at, kind in types.items()}
        # Before Arrow 23, its threads can hang for good on a block that they refuse.
        if pa.cpp_version_info.major < 23:
            n_threads = 1
        split = {"delimiter": self.delimiter, "newlines_in_values": b'"' in data, "ignore_empty_lines": False}
        table = pa_csv.read_csv(
            pa.BufferReader(data),
            pa_csv.ReadOptions(
                use_threads=n_threads > 1,
                block_size=len(data) // n_threads + 1,
                column_names=list(map(str, range(width))),
            ),
            pa_csv.ParseOptions(**split),
            pa_csv.ConvertOptions(column_types=named, include_columns=named, null_values=["", "NA"]),
        )
        return {at: column.combine_chunks() for at, column in zip(types, table.columns, strict=True)}
