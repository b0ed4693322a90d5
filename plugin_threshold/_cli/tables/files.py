"""Choosing the format: by its first bytes for a file to read, and by its extension for one to write."""

import io
import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from ..._files import replacing
from ..libraries import pa, tqdm
from ..messages import quote
from . import parquet, text, workbook
from .base import Decided, Requests, Table
from .encoding import LENIENT, guess_encoding

STANDARD_STREAM = "-"
_START_BYTES = 1 << 20
_SECONDS_BEFORE_PROGRESS = 0.5
_PARQUET, _ZIP = b"PAR1\x15", b"PK\x03\x04"
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "is an old .xls workbook, or has a password. Save it as xlsx or CSV",
    b"\x1f\x8b": "is compressed. Unpack it, or pipe it in with gzip -dc and give - as the file",
}


@contextmanager
def open_table(path: str, requests: Requests, *, sheet: str | None, encoding: str | None) -> Iterator[Table]:
    """Open a file or standard input, and show on a terminal how far the reading has come."""
    name = "standard input" if path == STANDARD_STREAM else path
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == STANDARD_STREAM else stack.enter_context(open(path, "rb"))
        size = os.path.getsize(path) if path != STANDARD_STREAM and file.seekable() else None
        options = {"unit": "B", "unit_scale": True, "delay": _SECONDS_BEFORE_PROGRESS, "leave": False, "disable": None}
        progress = stack.enter_context(tqdm.tqdm(desc="Reading", total=size, **options))
        start = file.read(_START_BYTES)
        for signature, cause in _UNREADABLE.items():
            if start.startswith(signature):
                raise ValueError(f"{name} {cause}.")
        if sheet is not None and not start.startswith(_ZIP):
            raise ValueError(f"--sheet is for xlsx workbooks, and {name} is not one. Leave it out.")
        if not start.startswith((_PARQUET, _ZIP)):
            stream = io.BufferedReader(_FromTheStart(start, file, progress.update))
            errors = "strict" if encoding else LENIENT
            with _naming_encoding(name):
                decoded = io.TextIOWrapper(stream, encoding or guess_encoding(start), errors, newline="")
                yield text.TextTable(name, decoded, requests)
            return
        if size is None:
            # Both formats keep their index at the end, which a pipe cannot reach first.
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            file.write(start)
            shutil.copyfileobj(pipe, file)
        if start.startswith(_PARQUET):
            yield parquet.ParquetTable(name, file, requests, progress)
        else:
            yield workbook.WorkbookTable(name, file, requests, sheet, progress)


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears only if the block succeeds."""
    if path == STANDARD_STREAM:
        # A copy of the descriptor, which the writers are free to close.
        with open(os.dup(sys.stdout.fileno()), "wb") as file:
            yield file
    else:
        with replacing(path) as scratch, open(scratch, "wb") as file:
            yield file


def write_table(file: BinaryIO, path: str, table: Table, names: Sequence[str], decided: Decided) -> None:
    """Write a table with more columns, in the format that the extension of `path` names."""
    suffix = PurePath(path).suffix.lower()
    # A fault in the first rows should come before anything is printed.
    decided = iter(decided)
    decided = itertools.chain([next(decided)], decided)
    batches = (
        pa.record_batch([*chunk.cells.values(), *map(parquet.as_cells, columns)], names=[*table.header, *names])
        for chunk, columns in decided
    )
    if suffix in parquet.SUFFIXES and not isinstance(table, parquet.ParquetTable):
        parquet.write_parquet(file, batches)
    elif suffix == workbook.SUFFIX and not isinstance(table, workbook.WorkbookTable):
        workbook.write_workbook(file, batches)
    elif table.can_copy_to(suffix):
        table.copy(file, names, decided)
    elif suffix in text.DELIMITER_OF:
        text.write_text(file, batches, text.DELIMITER_OF[suffix])
    else:
        raise ValueError(f"Cannot write a {quote(suffix)} file. End --output in .csv, .tsv, .parquet or .xlsx.")


class _FromTheStart(io.RawIOBase):
    """A stream whose first bytes were already taken. A pipe cannot go back to them."""

    def __init__(self, start: bytes, rest: Any, count: Callable[[int], object]) -> None:
        self._start, self._rest, self._count = io.BytesIO(start), rest, count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        n_bytes = self._start.readinto(buffer) or self._rest.readinto(buffer)
        self._count(n_bytes)
        return n_bytes


@contextmanager
def _naming_encoding(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(f"{name} is not valid {error.encoding} ({error.reason}). Name its --encoding.") from None
    except UnicodeEncodeError as error:
        raise ValueError(
            f"The decisions hold {quote(error.object[error.start : error.end])}, which the encoding of {name} "
            "cannot express. Save that file as UTF-8."
        ) from None


def require_distinct(paths: Mapping[str, str | None]) -> None:
    """Refuse two arguments that name one file, since writing one would destroy the other."""
    given = {argument: Path(path).resolve() for argument, path in paths.items() if path not in (None, "-")}
    for first, second in itertools.combinations(given, 2):
        if given[first] == given[second]:
            raise ValueError(f"{second} would overwrite {first}, {paths[first]}. Choose another name for it.")
