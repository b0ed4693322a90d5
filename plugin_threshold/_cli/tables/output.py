"""Writing a table with more columns. The extension of the output tells its format."""

import functools
import itertools
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from ..._files import naming_file, replacing
from ..libraries import pa
from ..messages import quote
from ..names import made_up_name
from . import json_lines, parquet, text, workbook
from .base import Chunk, Decided, Table
from .files import STANDARD_STREAM, split_suffix


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears only if the block succeeds."""
    with ExitStack() as stack:
        if path == STANDARD_STREAM:
            stack.enter_context(naming_file("standard output"))
        # A copy of the descriptor, which the writers are free to close.
        target = os.dup(sys.stdout.fileno()) if path == STANDARD_STREAM else stack.enter_context(replacing(path))
        file = stack.enter_context(open(target, "wb"))
        codec = split_suffix(path)[1]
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
        convert(file, (pa.record_batch([*chunk.cells.values(), *added], names=header) for chunk, added in ahead))


def _distinct_names(header: list[str]) -> list[str]:
    """Names for a format that finds its columns by them."""
    header = [name or made_up_name(at) for at, name in enumerate(header)] if header.count("") > 1 else header
    name, count = Counter(header).most_common(1)[0]
    if count > 1:
        raise ValueError(f"This format cannot hold {count} columns called {quote(name)}. Rename one, or write CSV.")
    return header


def _converter(path: str, table: Table) -> Callable[[BinaryIO, Iterator[Any]], None] | None:
    """What writes Arrow batches in the format of `path`. None if that is the table's own."""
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
        return functools.partial(text.write_text, delimiter=text.DELIMITER_OF[suffix])
    raise ValueError(f"Cannot write a {quote(suffix)} file. End --output in .csv, .tsv, .jsonl, .parquet or .xlsx.")


def require_distinct(inputs: Mapping[str, str | None], outputs: Mapping[str, str | None]) -> None:
    """Refuse an output that would destroy an input or another output, or would join an input's folder."""
    given = {argument: path for argument, path in {**inputs, **outputs}.items() if path not in (None, STANDARD_STREAM)}
    for (first, old), (second, new) in itertools.combinations(given.items(), 2):
        target, earlier = Path(str(new)).resolve(), Path(str(old)).resolve()
        if second in outputs and target == earlier:
            raise ValueError(f"{second} would overwrite {first}, {old}. Choose another name for it.")
        if second in outputs and earlier in target.parents:
            raise ValueError(f"{second} would become a part of {first}, the folder {old}. Write it elsewhere.")


def require_no_loss(path: str, output: str, table: Table) -> None:
    """Refuse to write over the input where some of it would be lost."""
    if isinstance(table, workbook.WorkbookTable):  # its formulas, styles and other sheets
        require_distinct({"the workbook": path}, {"--output": output})
    elif os.path.isdir(path) or _converter(output, table) is not None:
        require_distinct({"the input": path}, {"--output": output})
