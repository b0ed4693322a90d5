"""Writing a table with more columns. The extension of the output tells its format."""

import functools
import itertools
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

import numpy as np

from ..._files import naming_file, replacing
from ..libraries import pa
from ..messages import quote
from ..names import made_up_name
from . import json_lines, parquet, text, workbook
from .base import ArrowArray, Chunk, Decided, Table
from .files import STANDARD_STREAM, split_suffix


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """Open standard output, or a file that appears only if the block succeeds."""
    target: Any
    with ExitStack() as stack:
        if path == STANDARD_STREAM:
            stack.enter_context(naming_file("standard output"))
            # A copy of the descriptor, which the writers are free to close.
            target = os.dup(sys.stdout.fileno())
        else:
            target = stack.enter_context(replacing(path))
        file = stack.enter_context(open(target, "wb"))
        _, codec = split_suffix(path)
        yield file if codec is None else stack.enter_context(pa.CompressedOutputStream(file, codec))


def write_table(
    file: BinaryIO, path: str, table: Table, names: Sequence[str], decide: Callable[[Iterator[Chunk]], Decided]
) -> None:
    """Write the table, and the columns that `decide` gives for each chunk."""
    convert = _converter(path, table)
    decided = iter(decide(table.chunks("copy" if convert is None else "convert")))
    # A fault in the first rows should come before anything is printed.
    ahead = itertools.chain([next(decided)], decided)
    if convert is None:
        table.copy(file, names, ahead)
    else:
        header = [*table.header, *names]
        if convert in (parquet.write_parquet, json_lines.write_json_lines):
            header = _distinct_names(header)
        has_numbers = split_suffix(path)[0] not in text.DELIMITER_OF
        columns = ([*_cells_of(chunk, has_numbers=has_numbers), *added] for chunk, added in ahead)
        convert(file, (pa.record_batch(cells, names=header) for cells in columns))


def keeps_format(path: str, table: Table) -> bool:
    """Say whether a file of this name is written in the table's own format."""
    return _converter(path, table) is None


def _cells_of(chunk: Chunk, *, has_numbers: bool) -> list[ArrowArray]:
    """Return every column. Scores that were text, such as 0,50 or 35%, become numbers in a format that has those."""
    cells = dict(chunk.cells)
    for position, scores in chunk.scores.items():
        if has_numbers and pa.types.is_string(cells[position].type):
            cells[position] = pa.array(scores, mask=np.isnan(scores))
    return list(cells.values())


def _distinct_names(header: list[str]) -> list[str]:
    """Make the names distinct, for a format that finds its columns by them."""
    if header.count("") > 1:
        header = [name or made_up_name(at) for at, name in enumerate(header)]
    name, count = Counter(header).most_common(1)[0]
    if count > 1:
        raise ValueError(f"This format cannot hold {count} columns called {quote(name)}. Rename one, or write CSV.")
    return header


def _converter(path: str, table: Table) -> Callable[[BinaryIO, Iterator[Any]], None] | None:
    """Return what writes Arrow batches in the format of `path`. None if that is the table's own."""
    suffix, codec = split_suffix(path)
    if codec is not None and suffix in (*parquet.SUFFIXES, workbook.SUFFIX):
        raise ValueError(f"A {suffix} file is compressed already. End --output in {suffix}.")
    # The content tells the table's format, whatever its name says.
    is_own = not isinstance(table, text.TextTable) and table.can_copy_to(suffix)
    if suffix in parquet.SUFFIXES and not is_own:
        return parquet.write_parquet
    if suffix in json_lines.SUFFIXES and not is_own:
        return json_lines.write_json_lines
    if suffix == workbook.SUFFIX and not is_own:
        return functools.partial(workbook.write_workbook, has_types=table.has_types)
    if table.can_copy_to(suffix):
        return None
    if suffix in text.DELIMITER_OF:
        n_from_text = len(table.header) if isinstance(table, text.TextTable) else 0
        return functools.partial(text.write_text, delimiter=text.DELIMITER_OF[suffix], n_from_text=n_from_text)
    raise ValueError(f"Cannot write a {quote(suffix)} file. End --output in .csv, .tsv, .jsonl, .parquet or .xlsx.")
