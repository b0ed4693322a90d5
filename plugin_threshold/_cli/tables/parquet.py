"""Parquet files, and folders of them."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote

import numpy as np

from ..libraries import as_numpy, pa, pq
from ..messages import quote
from .base import ArrowArray, Chunk, Decided, Purpose, Requests, Table

SUFFIXES = (".parquet", ".pq")
_CHUNK_CELLS = 1 << 19
_BUFFER_BYTES = 1 << 16
# Tables that keep old files beside the current ones, and the log that tells which are which.
_LOG_OF = {"a Delta table": "_delta_log", "a Hudi table": ".hoodie", "an Iceberg table": "metadata/*.metadata.json"}


class _Part(NamedTuple):
    """One file. `keys` are the columns that its folders name, as in day=monday/."""

    name: str
    source: str | BinaryIO
    keys: dict[str, str | None]


class ParquetTable(Table):
    """A file or a folder, whose rows count from 1. A chunk's `original` is its Arrow batch."""

    has_types = True

    def __init__(self, name: str, file: BinaryIO | None, requests: Requests, progress: Any) -> None:
        self.name = name
        self._parts = _parts_of_folder(name) if file is None else [_Part(name, file, {})]
        self._progress = progress
        self._time_unit = "us"
        progress.total = sum(file.metadata.num_rows for _, file in self._open_files())
        progress.unit = " rows"
        super().__init__(name, self._schema().names, requests)

    def can_copy_to(self, suffix: str) -> bool:
        """Say whether the extension is Parquet's."""
        return suffix in SUFFIXES

    def copy(self, file: BinaryIO, names: Sequence[str], decided: Decided) -> None:
        """Keep the types and the metadata of the other columns."""

        def extended(batch: Any, columns: Sequence[ArrowArray]) -> Any:
            for name, column in zip(names, columns, strict=True):
                batch = batch.append_column(name, column)
            return batch

        write_parquet(file, (extended(chunk.original, columns) for chunk, columns in decided))

    def _chunks(self, positions: Sequence[int], purpose: Purpose) -> Iterator[Chunk]:
        if purpose != "read":
            self._require_known_types()
            self._time_unit = self._exact_time_unit()
        schema = self._schema()
        n_rows = 0
        if purpose == "read":
            schema = pa.schema([schema.field(at) for at in positions])
        for batch in self._batches(schema):
            cells = {at: batch.column(index if purpose == "read" else at) for index, at in enumerate(positions)}
            rows = range(n_rows + 1, n_rows + 1 + len(batch))
            yield Chunk(rows, cells, batch, _last_row(batch))
            n_rows += len(batch)
            self._progress.update(len(batch))

    def _open_files(self, time_unit: str | None = None) -> Iterator[tuple[_Part, Any]]:
        """Open each file of the table in turn."""
        # With a buffer, even one huge row group is read a page at a time.
        options = {"buffer_size": _BUFFER_BYTES, "pre_buffer": False}
        for part in self._parts:
            with _reading(part.name):
                file = pq.ParquetFile(part.source, coerce_int96_timestamp_unit=time_unit or self._time_unit, **options)
            yield part, file

    def _schema(self) -> Any:
        """Return the columns of all parts. One that a part lacks is empty there."""
        schemas = [file.schema_arrow for _, file in self._open_files()]
        try:
            if len(schemas) == 1:
                schema = schemas[0]
            else:
                schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise self._not_one_table(error) from None
        for field in (field for own in schemas for field in own if pa.types.is_decimal(field.type)):
            if not pa.types.is_decimal(schema.field(field.name).type):
                raise self._not_one_table(f"{field.name!r} is a decimal in only some")
        for key in dict.fromkeys(key for part in self._parts for key in part.keys if key not in schema.names):
            # The notes that pandas leaves would give the column its old type.
            schema = schema.append(pa.field(key, pa.string())).remove_metadata()
        return schema

    def _batches(self, schema: Any) -> Iterator[Any]:
        """Yield the rows of all files in one schema. A column that a file lacks comes from its folder's name."""
        if self._progress.total == 0:
            yield pa.RecordBatch.from_pylist([], schema)
        for part, file in self._open_files():
            stored = set(file.schema_arrow.names)
            names = None if len(schema) == len(self.header) else [name for name in schema.names if name in stored]
            with _reading(part.name):
                for batch in file.iter_batches(_CHUNK_CELLS // len(schema), columns=names, use_threads=False):
                    if batch.schema != schema:
                        columns = (
                            batch.column(name) if name in stored else pa.repeat(part.keys.get(name), len(batch))
                            for name in schema.names
                        )
                        try:
                            batch = pa.record_batch(list(columns), names=schema.names).cast(schema)
                        except pa.ArrowInvalid as error:
                            raise self._not_one_table(error) from None
                    yield batch.replace_schema_metadata(schema.metadata)

    def _not_one_table(self, cause: object) -> ValueError:
        return ValueError(
            f"The files in {self.name} are not one table ({cause}). Write them again with the same types."
        )

    def _require_known_types(self) -> None:
        """Refuse a type that Arrow reads as bare bytes, such as an interval, since its meaning would be lost."""
        for part, file in self._open_files():
            buffer = pa.BufferOutputStream()
            pq.ParquetWriter(buffer, file.schema_arrow).close()
            written = pq.ParquetFile(pa.BufferReader(buffer.getvalue())).schema
            for old, new in zip(file.schema, written, strict=False):
                is_bytes = new.logical_type.type == "NONE" and new.physical_type.endswith("BYTE_ARRAY")
                if is_bytes and old.logical_type.type != "NONE":
                    raise ValueError(
                        f"In {part.name}, the column {quote(old.path)} has the type {old.logical_type}, which cannot "
                        "be written again. Export the file with that column as text or as a number."
                    )

    def _exact_time_unit(self) -> str:
        """Return the unit that holds all times of the old type INT96.

        In nanoseconds, the year 9999 would silently wrap.
        """
        has_nanoseconds = is_far = False
        for (part, coarse), (_, fine) in zip(self._open_files("us"), self._open_files("ns"), strict=True):
            names = [field.name for field, other in _field_pairs(coarse, fine) if field != other]
            if not names:
                continue
            with _reading(part.name):
                for batches in zip(*(file.iter_batches(columns=names) for file in (coarse, fine)), strict=True):
                    for micro, nano in zip(*(_times(batch.columns) for batch in batches), strict=True):
                        if micro.type != nano.type:
                            us = as_numpy(micro.drop_null().cast(pa.int64()))
                            ns = as_numpy(nano.drop_null().cast(pa.int64()))
                            has_nanoseconds |= bool((us * 1000 != ns).any())
                            is_far |= bool((np.abs(us) > np.iinfo(np.int64).max // 1000).any())
        if has_nanoseconds and is_far:
            raise ValueError(
                f"{self.name} has times with nanoseconds, and also times outside the years 1678 to 2261. "
                "No type can hold both. Save them in microseconds."
            )
        return "ns" if has_nanoseconds else "us"


def _last_row(batch: Any) -> list[str]:
    """Return the text of the last row, as far as its columns were read. A value of another type stands as 0."""
    if len(batch) == 0:
        return []
    texts = []
    for cells in batch.columns:
        if not cells[-1].is_valid:
            texts.append("")
        elif pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
            texts.append(cells[-1].as_buffer().to_pybytes().decode(errors="replace"))
        else:
            texts.append("0")
    return texts


def _field_pairs(first: Any, second: Any) -> Iterator[tuple[Any, Any]]:
    return zip(first.schema_arrow, second.schema_arrow, strict=True)


def _times(columns: Iterable[ArrowArray]) -> Iterator[ArrowArray]:
    """Return the timestamps in some columns, however deep they lie in lists and records."""
    for cells in columns:
        if pa.types.is_timestamp(cells.type):
            yield cells
        elif pa.types.is_nested(cells.type):
            yield from _times(cells.flatten() if pa.types.is_struct(cells.type) else [cells.values])


def _parts_of_folder(folder: str) -> list[_Part]:
    """Return the files in the order of their numbers."""
    for parent in Path(folder).resolve().parents:
        _refuse_table_with_log(folder, parent)
    files = []
    for path, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        _refuse_table_with_log(folder, Path(path))
        # Writers keep their own files under such names. But _day=mon is a partition of the column _day.
        folders[:] = [name for name in folders if not name.startswith(".") and (name[0] != "_" or "=" in name)]
        files += [os.path.join(path, name) for name in names if not name.startswith(("_", "."))]
    for path in files:
        with open(path, "rb") as file:
            if file.read(4) != b"PAR1":
                raise ValueError(f"{path} is not Parquet, and a folder must hold only Parquet. Name one file instead.")
    if not files:
        raise ValueError(f"The folder {folder} holds no Parquet files. Name a file, or another folder.")
    files.sort(key=lambda path: [piece.zfill(20) for piece in re.split(r"(\d+)", path)])
    return [_Part(path, path, _keys_of(Path(os.path.relpath(path, folder)))) for path in files]


def _raise(error: OSError) -> None:
    raise error


def _refuse_table_with_log(folder: str, root: Path) -> None:
    """Refuse a table format whose log says which of its files still count."""
    for kind, log in _LOG_OF.items():
        if any(root.glob(log)):
            raise ValueError(
                f"{root} is {kind}, so the files in {folder} may also hold deleted rows. "
                "Export the rows as plain Parquet, to a place outside the table."
            )


def _keys_of(path: Path) -> dict[str, str | None]:
    """Return the columns that folders name. They stay text, so that 007 is not read as 7."""
    pairs = (map(unquote, folder.split("=", 1)) for folder in path.parent.parts if "=" in folder)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def write_parquet(file: BinaryIO, batches: Iterable[Any]) -> None:
    """Write Arrow batches, of which there is at least one. The first settles the types."""
    batches = iter(batches)
    first = next(batches)
    with pq.ParquetWriter(file, first.schema) as writer:
        for batch in itertools.chain([first], batches):
            if batch.schema != first.schema:
                batch = pa.record_batch(list(map(_as_field, batch.columns, first.schema)), schema=first.schema)
            if len(batch):
                writer.write_batch(batch)


def _as_field(cells: ArrowArray, field: Any) -> ArrowArray:
    """Cast cells of JSON Lines to the type of the earlier ones, where that changes no value."""
    are_numbers = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in (cells.type, field.type))
    if are_numbers or field.type in (cells.type, pa.string()) or cells.null_count == len(cells):
        with suppress(pa.ArrowInvalid):
            return cells.cast(field.type)
    raise ValueError(
        f"The column {quote(field.name)} starts as {field.type} and later holds {cells.type}, "
        "but Parquet needs one type. End --output in .jsonl or .csv."
    )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{name} is a damaged Parquet file ({str(error).strip()}). Save it again.") from None
