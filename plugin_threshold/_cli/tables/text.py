"""CSV, TSV and their like. Each row keeps its line number and its exact text."""

import csv
import functools
import io
import itertools
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..._errors import counted
from ..libraries import as_numpy, pa, pc
from ..messages import quote, say
from ..names import Header
from .base import MISSING, ArrowArray, Chunk, Decided, Purpose, ReadOptions, Requests, Table, check_width, is_blank
from .dialect import Dialect, Record
from .header import (
    HEAD_ROWS,
    Candidate,
    Rows,
    account_for_titles,
    column_names,
    fits_numbered_columns,
    is_number,
    likeliest_header,
)
from .lines import MAX_LINE, Text, count_breaks, split_lines
from .values import text_of, values_of

DELIMITER_OF = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": ",", "": ","}
_THREADS = 4
# What a spreadsheet computes as it opens a text file. A phone number, a list's dash and a @name are left as they are.
_FORMULA = r"(?s)^\s*(=.|[-+][\d.]+[+*^]|[-+@].*([A-Za-z]\w*\(|\|.*!))"


class _Head(NamedTuple):
    """The first rows, as one delimiter splits them."""

    delimiter: str
    records: list[Record]
    rows: list[list[str]]
    header: Candidate


class TextTable(Table):
    """Delimited text. A chunk's `original` is the text of each row, and the indices of the empty ones."""

    text: Text

    def __init__(self, text: Text, suffix: str, requests: Requests, options: ReadOptions) -> None:
        self.text = text
        self._suffix = suffix

        # Find the delimiter and the header in the first lines. Without a header, `header` is empty.
        lines = list(itertools.islice(io.StringIO(text.head, newline=""), HEAD_ROWS + 1))
        head = _split_head(text.name, "".join(lines), requests, options)
        names = column_names(text.name, head.rows, head.header, requests, options)
        n_titles = max(head.header.offset, 0)
        n_before_data = head.header.offset + 1
        n_title_lines = sum(record.n_lines for record in head.records[:n_titles])
        self._n_lines = sum(record.n_lines for record in head.records[:n_before_data])
        self._titles = "".join(lines[:n_title_lines])
        header = "".join(lines[n_title_lines : self._n_lines])
        self._body_start = len(self._titles + header)

        # The header, or else the first line, shows the padding and the line break.
        example = header or lines[0]
        outside_quotes = re.sub('"[^"]*"', "", example)
        self._dialect = Dialect(head.delimiter, spaced=f"{head.delimiter} " in outside_quotes)
        self._newline = example.removeprefix(example.rstrip("\r\n")) or "\n"

        # The header may have a cell more or less than the rows.
        below = [cells for cells in head.rows[n_before_data:] if not is_blank(cells)]
        # NumPy writes a "#" before the names.
        widths_below = {len(cells) for cells in below}
        if names[0] == "#" and widths_below == {len(names) - 1}:
            names = names[1:]
        elif _has_row_names(text.name, names, below, head.delimiter, "".join(lines[self._n_lines :]), requests):
            names = ["", *names]
        # Some programs end the header with a delimiter but not the rows, or the other way round.
        first = below[0] if below else names
        shorter, longer = sorted((first, names), key=len)
        self._row_width = len(first) if is_blank(longer[len(shorter) :]) else len(names)
        self._widths = {self._row_width, len(names)}

        super().__init__(text.name, names + [""] * (self._row_width - len(names)), requests)
        account_for_titles(self, head.rows[:n_titles])
        if count_breaks(header) > 1 and self._count_rows_in(header):
            raise self._stray_quotes(n_title_lines + 1, count_breaks(header))
        self.may_group_with_points = head.delimiter == ";"
        self._header = self._dialect.padded(Record(header, 1, names), len(self.header)) if header else None

    def can_copy_to(self, suffix: str) -> bool:
        """Say whether the text can keep its form, which it does unless the new extension asks for another delimiter."""
        if suffix in ("", ".txt", self._suffix):
            return True
        if suffix == ".csv":
            return self.delimiter in ",;|"
        return self.delimiter == DELIMITER_OF.get(suffix)

    def copy(self, file: BinaryIO, names: Sequence[str], decided: Decided) -> None:
        """Append to each row's own text, in the file's encoding."""
        field = functools.cache(self._field)
        with self.text.writer(file) as out:
            if self._header is not None:
                out.write(self._titles + self._header + "".join(map(field, names)) + self._newline)
            for chunk, columns in decided:
                texts, empty = chunk.original
                added = list(map("".join, zip(*(map(field, column.tolist()) for column in columns), strict=True)))
                if empty:
                    cells = iter(added)
                    added = ["" if index in empty else next(cells) for index in range(len(texts))]
                out.write(self._newline.join([*map(operator.add, texts, added), ""]))

    @property
    def delimiter(self) -> str:
        """The character between the cells."""
        return self._dialect.delimiter

    def extend(self, file: BinaryIO, rows: Sequence[Sequence[Any]]) -> None:
        """Keep the file's own text, and add to it in its dialect. A letter that its encoding lacks becomes "?"."""
        old = "".join(self.text)
        new = _lines_for_people([row[: self._row_width] for row in rows], self.delimiter, self._newline)
        self.require_known_encoding(text_of(cell) for row in rows for cell in row)
        encoding = self.text.encoding or "utf-8"
        with self.text.writer(file) as out:
            out.write(old if old.endswith(("\r", "\n")) else old + self._newline)
            out.write(new.encode(encoding, "replace").decode(encoding))

    def _chunks(self, positions: Sequence[int], purpose: Purpose) -> Iterator[Chunk]:
        blocks = iter(self.text)
        unfinished = ""
        for lines in itertools.chain([next(blocks)[self._body_start :]], blocks):
            block = unfinished + lines
            unfinished = ""
            standard = self._dialect.standardise(block)
            chunk = self._split_regular(block, standard, positions, purpose)
            if chunk is None:
                chunk, unfinished = self._split_any(block, standard, positions, purpose)
            yield chunk
            if len(unfinished) > 2 * MAX_LINE:
                break
        if unfinished:
            raise self._open_quote(self._n_lines + 1)

    def _split_regular(self, block: str, standard: str, positions: Sequence[int], purpose: Purpose) -> Chunk | None:
        """Split a block the quick way, if every line is one full row. Otherwise give None."""
        if self._row_width < len(self.header):
            return None
        parsed = set() if purpose == "convert" else self.plain_numbers
        types = {at: pa.float64() if at in parsed else pa.string() for at in positions}
        cells = self._dialect.columns(standard, self._row_width, types, _THREADS)
        if cells is None:
            return None

        # Quotes may have joined lines, and a line may be empty.
        keys = cells[self.key_column.position]
        if '"' in standard:
            if not self._has_a_row_per_line(standard, len(keys)):
                return None
            if purpose == "convert" and not self._dialect.is_well_quoted(standard):
                return None
        blanks = _blanks(keys)
        if len(blanks):
            lines = split_lines(standard)
            if any(self._is_empty(lines[index]) for index in blanks):
                return None

        rows = range(self._n_lines + 1, self._n_lines + 1 + len(keys))
        self._n_lines += len(rows)
        texts = []
        if purpose == "copy":
            texts = io.StringIO(block, newline=None).read().split("\n")[: len(rows)]
        return Chunk(rows, cells, (texts, set()), self._rough_cells(_last_line(standard)))

    def _has_a_row_per_line(self, block: str, n_rows: int) -> bool:
        """Say whether no quote hides a line break, the last one included."""
        n_lines = count_breaks(block) + (block[-1] not in "\r\n")
        return n_rows == n_lines and self._dialect.is_well_quoted(_last_line(block))

    def _rough_cells(self, line: str) -> list[str]:
        """Return the cells of one line, as if its quotes meant nothing."""
        delimiter = self._dialect.delimiter
        return [cell.strip('"\r\n') for cell in line.split(None if delimiter == " " else delimiter)]

    def _is_empty(self, row: str) -> bool:
        # In a single column, this is how pandas writes a missing score.
        return self._dialect.is_blank(row) and not (len(self.header) == 1 and '"' in row)

    def _split_any(self, block: str, standard: str, positions: Sequence[int], purpose: Purpose) -> tuple[Chunk, str]:
        """Check the rows one by one. Also returns a last row whose quoted cell goes on in the next block."""
        dialect = self._dialect
        width = len(self.header)
        lines = iter(split_lines(block))

        # The numbers and the standard text of the rows with data. Then every row's own text, and which are empty.
        rows = []
        kept = []
        texts: list[str] = []
        empty = set()
        for record in dialect.records(standard):
            if '"' in record.text:
                if dialect.ends_in_quotes(record.text):
                    break
                self._check_quotes(record, self._n_lines + 1, purpose)
            original = "".join(itertools.islice(lines, record.n_lines)).rstrip("\r\n")
            if self._is_empty(record.text):
                empty.add(len(texts))
                texts.append(original)
            else:
                self._check_width(record, self._n_lines + 1)
                rows.append(self._n_lines + 1)
                texts.append(original + dialect.delimiter * (width - record.n_cells))
                kept.append(f"{dialect.padded(record, width)}\n")
            self._n_lines += record.n_lines

        cells = dialect.columns("".join(kept), width, dict.fromkeys(positions, pa.string()))
        if cells is None:
            raise self.text.not_valid()
        last_row = self._rough_cells(kept[-1]) if kept else []
        return Chunk(rows, cells, (texts, empty), last_row), "".join(lines)

    def _check_quotes(self, record: Record, row: int, purpose: Purpose) -> None:
        """Refuse a stray quote, which would swallow the rows after it or be lost on the way to another format."""
        if record.n_lines == 1 and purpose != "convert":
            return
        if not self._dialect.is_well_quoted(record.text):
            raise self._open_quote(row)
        # An honest cell with line breaks leaves at most one line that has the row's score in its place.
        if record.n_lines > 1 and self._count_rows_in(record.text) > 1:
            raise self._stray_quotes(row, record.n_lines)

    def _count_rows_in(self, text: str) -> int:
        """Say how many lines would be rows of data if their quotes meant nothing."""
        n_rows = 0
        for line in split_lines(text):
            cells = self._rough_cells(line)
            # The text around a stray quote may hold delimiters too, before or after the score.
            n_extra = len(cells) - self._row_width
            position = self.key_column.position
            if len(cells) in self._widths or n_extra > 0:
                keys = cells[position : position + 1] + cells[position + n_extra : position + n_extra + 1]
                n_rows += any(self._could_be_key(cell, is_exact=n_extra <= 0) for cell in keys)
        return n_rows

    def _could_be_key(self, cell: str, *, is_exact: bool) -> bool:
        """Say whether a cell looks like a score or, where there is none, like an id."""
        if "score" not in self.chosen:
            return is_exact and cell != "" and " " not in cell
        if re.fullmatch(r" \d+", cell) and not self._dialect.spaced:  # as in "rooms 1, 2, and 3"
            return False
        return is_number(cell) or (cell != "" and cell.lower() in MISSING)

    def _check_width(self, record: Record, row: int) -> None:
        """Refuse a row with more or fewer cells than the table has."""
        if record.n_cells in self._widths:
            return
        check_width(self.name, record.n_cells)
        if record.n_cells > self._row_width:
            delimiter = self._dialect.delimiter
            remedy = f"Put quotes around a value that holds {delimiter!r}, such as a number with a decimal comma."
        else:
            remedy = f"It ends before the column {quote(self.header[record.n_cells])}. Complete the row."
        raise ValueError(
            f"{self.name}, row {row}: {quote(record.text.strip())} has {counted(record.n_cells, 'cell')}, "
            f"where the table has {self._row_width}. {remedy}"
        )

    def _field(self, value: Any) -> str:
        """Return a value as the next cell of a row."""
        if isinstance(value, str):
            self.require_known_encoding([value])
            _refuse_formulas(pa.array([value]))
        row = io.StringIO()
        delimiter = self._dialect.delimiter
        csv.writer(row, delimiter=delimiter).writerow(["first", value])
        field = row.getvalue().removeprefix("first").removesuffix("\r\n")
        return ' ""' if field == " " else field

    def _stray_quotes(self, row: int, n_lines: int) -> ValueError:
        """Make the error for quotes that have swallowed some lines."""
        return ValueError(
            f"{self.name}, row {row}: quotes join this line and the next {n_lines - 1:,} into one row, though those "
            'look like rows of their own. Remove the quotes, or write a cell that holds one as in "5"" pipe". '
            "If the lines really are one cell, save the file as xlsx."
        )

    def _open_quote(self, row: int) -> ValueError:
        return ValueError(
            f"{self.name}, row {row}: a cell starts with a quote that does not close at the end of the cell, so its "
            "text cannot be told. Close or remove the quote, and double any quote inside it."
        )


def _split_head(name: str, text: str, requests: Requests, options: ReadOptions) -> _Head:
    """Split the first lines by the delimiter that gives the likeliest header."""

    def split(delimiter: str) -> _Head:
        dialect = Dialect(delimiter, spaced=True)
        records = list(dialect.records(dialect.standardise(text)))
        check_width(name, max((record.n_cells for record in records), default=1))
        rows = [record.cells for record in records]
        return _Head(delimiter, records, rows, likeliest_header(name, rows, requests, options))

    # Try the usual delimiters. Without names to look for, a comma that is the decimal mark is not one.
    delimiters = options.delimiter or ",;\t|"
    is_by_number = "".join(requests.get("score", "")).replace(",", "").isdecimal()
    if not options.delimiter and is_by_number and options.decimal == "," and '"' not in text:
        delimiters = ";\t|"
    heads = [split(delimiter) for delimiter in delimiters]
    best = max(heads, key=lambda head: (head.header.merit, _width(head)))

    # Without names to look for, a comma comes late, since it may be a decimal mark.
    heads.sort(key=lambda head: head.delimiter == ",")
    if not options.delimiter and " " in text:
        by_spaces = split(" ")
        heads.append(by_spaces)
        if _splits_better_by_spaces(by_spaces, best):
            best = by_spaces
    best = next((head for head in heads if fits_numbered_columns(head.rows, requests)), best)

    if not best.header.is_complete and "\0" in text:
        raise ValueError(f"{name} is not text, Parquet or xlsx. Save it as one of those, or name its --encoding.")
    if all(map(is_blank, best.rows)):
        raise ValueError(f"{name} has no header: its first rows are empty, or lie in a quote that never closes.")
    has_wider_rows = any(len(cells) > 1 for cells in best.rows[max(best.header.offset, 0) :])
    if _width(best) == 1 and best.delimiter == "," and has_wider_rows:
        return split(";")  # a single column has no delimiters, so these are decimal commas
    return best


def _width(head: _Head) -> int:
    """Count the cells of the header, or of the first row where there is none."""
    return len(head.rows[max(head.header.offset, 0)]) if head.rows else 0


def _splits_better_by_spaces(by_spaces: _Head, other: _Head) -> bool:
    """Say whether spaces are the delimiter. They are common inside cells, so they count only where no other does."""
    if other.header.is_complete or by_spaces.header.merit <= other.header.merit:
        return False
    widths = {len(cells) for cells in by_spaces.rows[by_spaces.header.offset + 1 :] if not is_blank(cells)}
    return by_spaces.header.is_complete or (len(widths) == 1 and _width(other) == 1)


def _has_row_names(name: str, header: Sequence[str], rows: Rows, delimiter: str, text: str, requests: Requests) -> bool:
    """Say whether each row starts with a name of its own that has no cell in the header, as R writes tables."""
    firsts = [cells[0] for cells in rows]
    if {len(cells) for cells in rows} != {len(header) + 1} or len(set(firsts)) < len(firsts):
        return False
    if is_blank(cells[-1] for cells in rows):
        is_counted = firsts == [str(number) for number in range(1, len(rows) + 1)]
        if is_counted and _has_scores_further_right(header, rows, requests):
            raise ValueError(
                f"The rows of {name} end in an empty cell that the header lacks, so their first cell could be "
                f"{quote(header[0])} or a row name from R. If it is {quote(header[0])}, add a {delimiter!r} at the end "
                "of the header. If it is a row name from R, put a name for it at the start of the header."
            )
        return False

    # R quotes its row names. Without quotes, a comma inside a number or a name may have made the rows wider.
    if not text.startswith('"'):
        has_decimal_points = re.search(r"\d\.\d", text)
        if delimiter == "," and (not has_decimal_points or ", " in text):
            return False
        # A score is no row name.
        if any(re.fullmatch(r"[-+]?\d*[.,]\d+", first) for first in firsts):
            return False
    say("note", f"The rows of {name} have one more cell than its header, so the first is a row name.")
    return True


def _has_scores_further_right(header: Sequence[str], rows: Rows, requests: Requests) -> bool:
    """Say whether the scores would also be numbers if the header belonged one cell further to the right."""
    lookup = Header(header)
    asked = requests.get("score", [])
    if not asked or not all(map(lookup.has, asked)):
        return False
    return all(any(is_number(cells[at + 1]) for cells in rows) for at in lookup.select(asked, "the header"))


def _last_line(block: str) -> str:
    return block[max(block.rfind(end, 0, len(block) - 2) for end in "\r\n") + 1 :]


def _blanks(cells: ArrowArray) -> Sequence[int]:
    """Return the indices of the cells that are empty or only spaces."""
    if not pa.types.is_string(cells.type):
        if cells.null_count:
            return np.flatnonzero(as_numpy(cells.is_null())).tolist()
        return []
    return np.flatnonzero(as_numpy(pc.binary_length(pc.utf8_trim_whitespace(cells))) == 0).tolist()


def write_text(file: BinaryIO, batches: Iterable[Any], delimiter: str, *, n_from_text: int) -> None:
    """Write Arrow batches as UTF-8 text.

    The first `n_from_text` columns come from a text file, and so mean to a spreadsheet what they meant before.
    """
    with io.TextIOWrapper(file, "utf-8", newline="") as out:
        writer = csv.writer(out, delimiter=delimiter)
        for index, batch in enumerate(batches):
            columns = [list(map(text_of, values_of(cells))) for cells in batch.columns]
            names = batch.schema.names
            for texts in (names[n_from_text:], *columns[n_from_text:]):
                _refuse_formulas(pa.array(texts, pa.large_string()))
            if index == 0:
                writer.writerow(names)
            writer.writerows(zip(*columns, strict=True))


def write_for_people(file: BinaryIO, rows: Sequence[Sequence[Any]], delimiter: str) -> None:
    """Write rows that are to be opened in a spreadsheet. Excel takes them for UTF-8 only after a byte order mark."""
    lines = _lines_for_people(rows, delimiter, "\r\n")
    file.write(lines.encode("utf-8" if lines.isascii() else "utf-8-sig"))


def _lines_for_people(rows: Sequence[Sequence[Any]], delimiter: str, newline: str) -> str:
    """Join rows as text. No program reads these cells back, so an apostrophe can keep one from being a formula."""
    lines = []
    for row in rows:
        cells = [f"'{cell}" if re.match(_FORMULA, cell) else cell for cell in map(text_of, row)]
        line = io.StringIO()
        # The writer quotes only the line breaks that it writes itself.
        csv.writer(line, delimiter=delimiter).writerow(cells)
        lines.append(line.getvalue().removesuffix("\r\n") + newline)
    return "".join(lines)


def _refuse_formulas(texts: ArrowArray) -> None:
    """Refuse text that a spreadsheet would run. A text file cannot mark it as text without changing its value."""
    formulas = texts.filter(pc.match_substring_regex(texts, _FORMULA))
    if len(formulas):
        raise ValueError(
            f"A spreadsheet would run the text {quote(formulas[0].as_py())} as a formula if it stood in a text file. "
            "To keep it text, give an --output that ends in .xlsx, .parquet or .jsonl."
        )
