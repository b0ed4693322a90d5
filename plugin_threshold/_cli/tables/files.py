"""Opening a file to read. Its first bytes tell its format."""

import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import Any

from ..libraries import pa, tqdm
from . import json_lines
from .base import ReadOptions, Requests, Table
from .lines import Text
from .parquet import ParquetTable
from .text import TextTable
from .workbook import WorkbookTable

STANDARD_STREAM = "-"
CODEC_OF = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_SIGNATURES = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d1AY", "zstd": rb"\x28\xb5\x2f\xfd"}
_PARQUET = b"PAR1\x15"
_ZIP = b"PK\x03\x04"
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "is an old .xls workbook, or has a password. Save it as xlsx or CSV",
    b"\xfd7zXZ": "is compressed with xz. Unpack it, or pipe it in with xz -dc and give - as the file",
    b"ARROW1\0": "is an Arrow or Feather file. Save it as Parquet",
    b"\x93NUMPY": "is a NumPy file. Save it as CSV, or pass its array to find_threshold in Python",
}
_SECONDS_BEFORE_PROGRESS = 0.5


@contextmanager
def open_table(path: str, requests: Requests, options: ReadOptions) -> Iterator[Table]:
    """Open a file, a folder or standard input, and show on a terminal how far the reading has come."""
    is_stream = path == STANDARD_STREAM
    name = "standard input" if is_stream else path
    with ExitStack() as stack:
        bar = tqdm.tqdm(
            desc="Reading", unit="B", unit_scale=True, delay=_SECONDS_BEFORE_PROGRESS, leave=False, disable=None
        )
        progress = stack.enter_context(bar)
        if not is_stream and os.path.isdir(path):
            yield ParquetTable(name, None, requests, progress)
            return

        # Open the bytes, through any compression.
        file: Any = sys.stdin.buffer if is_stream else stack.enter_context(open(path, "rb"))
        can_seek = not is_stream and file.seekable()
        progress.total = os.path.getsize(path) if can_seek else None
        stream = io.BufferedReader(_Source(name, file, progress.update))
        codec = next((codec for codec, start in _SIGNATURES.items() if re.match(start, stream.peek())), None)
        if codec:
            stream = io.BufferedReader(_Source(name, pa.CompressedInputStream(stream, codec)))
            can_seek = False

        # The first bytes tell the format.
        start = stream.peek()
        for signature, cause in _UNREADABLE.items():
            if start.startswith(signature):
                raise ValueError(f"{name} {cause}.")
        if not start.startswith((_PARQUET, _ZIP)):
            suffix, _ = split_suffix(path)
            yield _text_table(Text(name, stream, options.encoding), suffix, requests, options)
            return
        if not can_seek:
            # Both formats keep their index at the end, which a pipe cannot reach first.
            file = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, file)
        if start.startswith(_PARQUET):
            yield ParquetTable(name, file, requests, progress)
        else:
            yield WorkbookTable(name, file, requests, options, progress)


def _text_table(text: Text, suffix: str, requests: Requests, options: ReadOptions) -> Table:
    if json_lines.START.match(text.head):
        return json_lines.JsonLinesTable(text, suffix, requests)
    return TextTable(text, suffix, requests, options)


def require_workbook(sheet: str | None, *tables: Table) -> None:
    """Refuse --sheet where no file has sheets."""
    if sheet is not None and not any(isinstance(table, WorkbookTable) for table in tables):
        raise ValueError(f"--sheet is for xlsx workbooks, and {tables[0].name} is not one. Leave it out.")


def split_suffix(path: str) -> tuple[str, str | None]:
    """Return the extension that names the format, and any compression: ".csv" and "gzip" for a.csv.gz."""
    name = PurePath(path.lower())
    if name.suffix in CODEC_OF:
        return PurePath(name.stem).suffix, CODEC_OF[name.suffix]
    return name.suffix, None


class _Source(io.RawIOBase):
    """Counts the bytes that are read, and names the file if they cannot be."""

    def __init__(self, name: str, file: Any, count: Callable[[int], object] = int) -> None:
        self._name = name
        self._file = file
        self._count = count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            n_bytes = self._file.readinto(buffer)
        except OSError as error:
            raise ValueError(f"{self._name} is damaged or incomplete ({error}). Copy or save it again.") from None
        self._count(n_bytes)
        return n_bytes
