"""JSON Lines: one object on each line.

Arrow's reader turns text that looks like a date into a date, and long integers into floats. Python's changes no value.
"""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

from ..libraries import pa
from ..messages import quote
from .base import ArrowArray, Chunk, Decided, Purpose, Requests, Table
from .lines import Text, split_lines
from .values import as_json, text_of, values_of

SUFFIXES = (".jsonl", ".ndjson")
# It also matches what is nearly JSON Lines, so that the error names the real cause.
START = re.compile(r'\s*(?:(?:#|//|```).*\n\s*)*(\[\s*)?\{\s*"[^"\n]*"\s*:')


class JsonLinesTable(Table):
    """The columns are the keys of the first block. A chunk's `original` is each line, with its object if it has one."""

    has_types = True
    text: Text

    def __init__(self, text: Text, suffix: str, requests: Requests) -> None:
        self.name = text.name
        self.text = text
        self._suffix = suffix
        rows = (self._parse_line(line, number) for number, line in enumerate(split_lines(text.head), 1))
        super().__init__(text.name, list({key: None for row in rows for key in row or ()}), requests)

    def can_copy_to(self, suffix: str) -> bool:
        """Say whether the extension is that of JSON Lines, or none."""
        return suffix in (*SUFFIXES, "") or suffix == self._suffix == ".json"

    def copy(self, file: BinaryIO, names: Sequence[str], decided: Decided) -> None:
        """Add keys at the end of each line's own text."""
        with self.text.writer(file) as out:
            for chunk, columns in decided:
                added = zip(*(column.tolist() for column in columns), strict=True)
                for line, row in chunk.original:
                    if row is not None:
                        taken = row.keys() & names
                        if taken:
                            raise ValueError(f"{self.name} has a key {quote(taken.pop())}. Choose another --decision.")
                        start, _, end = line.rpartition("}")
                        new = as_json(dict(zip(names, next(added), strict=True)))
                        self.require_known_encoding([new])
                        line = f"{start}{', ' if row else ''}{new[1:]}{end}"
                    out.write(line)

    def _chunks(self, positions: Sequence[int], purpose: Purpose) -> Iterator[Chunk]:
        n_lines = 0
        known = set(self.header)
        for lines in map(split_lines, self.text):
            parsed = [self._parse_line(line, number) for number, line in enumerate(lines, n_lines + 1)]
            rows = {number: row for number, row in enumerate(parsed, n_lines + 1) if row is not None}
            n_lines += len(lines)
            for number, row in rows.items() if purpose == "convert" else ():
                new = row.keys() - known
                if new:
                    raise ValueError(
                        f"{self.name}, row {number}: the key {quote(min(new))} first appears here, when the columns "
                        "are already written. End --output in .jsonl, or give the first row every key."
                    )
            try:
                cells = {at: _as_cells([row.get(self.header[at]) for row in rows.values()]) for at in positions}
            except UnicodeEncodeError:
                raise self.text.not_valid() from None
            last = next(reversed(rows.values()), {})
            last_row = [text_of(last.get(key)) for key in self.header]
            yield Chunk(list(rows), cells, zip(lines, parsed, strict=True), last_row)

    def _parse_line(self, line: str, number: int) -> dict[str, Any] | None:
        """Read one line as a JSON object. A blank line gives None."""
        if line.isspace():
            return None
        try:
            row = _decode(line)
            if isinstance(row, dict):
                return row
            cause = "it is a single value"
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", str(error))
        if line.lstrip().startswith("["):
            cause = "it is a JSON array"
        raise ValueError(
            f"{self.name}, row {number}: {quote(line.strip())} is not one JSON object ({cause}). "
            "Save the file as JSON Lines, with a whole object on each line."
        )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        raise ValueError(f"the key {quote(Counter(key for key, _ in pairs).most_common(1)[0][0])} appears twice")
    return row


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode


def _as_cells(values: list[Any]) -> ArrowArray:
    """Make an array of numbers or booleans if all values are such, and else of text."""
    if set(map(type, values)) - {type(None)} in ({bool}, {int}, {float}, {int, float}):
        with suppress(OverflowError, pa.ArrowInvalid):  # an integer that the type cannot hold
            return pa.array(values)
    return pa.array([value if isinstance(value, str | None) else as_json(value) for value in values], pa.string())


def write_json_lines(file: BinaryIO, batches: Iterable[Any]) -> None:
    """Write Arrow batches as UTF-8."""
    with io.TextIOWrapper(file, "utf-8", newline="") as out:
        for batch in batches:
            names = batch.schema.names
            for values in zip(*map(values_of, batch.columns), strict=True):
                out.write(as_json(dict(zip(names, values, strict=True))) + "\n")
