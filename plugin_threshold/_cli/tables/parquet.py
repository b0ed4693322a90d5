"""Parquet files."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

from ..libraries import pa, pq
from .base import Chunk, Decided, Requests, Table

SUFFIXES = (".parquet", ".pq")
_CHUNK_CELLS = 1 << 19
_BUFFER_BYTES = 1 << 16


class ParquetTable(Table):
    """A Parquet file, whose rows count from 1. A chunk's `original` is its Arrow batch."""

    def __init__(self, name: str, file: BinaryIO, requests: Requests, progress: Any) -> None:
        with _reading(name):
            # With a buffer, even one huge row group is read a page at a time.
            self._file = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        super().__init__(name, self._file.schema_arrow.names, requests)
        self._progress = progress
        progress.total, progress.unit = self._file.metadata.num_rows, " rows"

    def can_copy_to(self, suffix: str) -> bool:
        """Whether the extension is Parquet's."""
        return suffix in SUFFIXES

    def copy(self, file: BinaryIO, names: Sequence[str], decided: Decided) -> None:
        """Keep the types and the metadata of the other columns."""

        def extended(batch: Any, columns: Sequence[Any]) -> Any:
            for name, column in zip(names, columns, strict=True):
                batch = batch.append_column(name, as_cells(column))
            return batch

        write_parquet(file, (extended(chunk.original, columns) for chunk, columns in decided))

    def _chunks(self, positions: Sequence[int], whole: bool) -> Iterator[Chunk]:
        names = None if whole else [self.header[position] for position in positions]
        batches = self._file.iter_batches(_CHUNK_CELLS // len(positions), columns=names, use_threads=False)
        n_rows = 0
        with _reading(self.name):
            for batch in itertools.chain(batches, self._an_empty_batch_if_needed()):
                cells = {at: batch.column(at if whole else self.header[at]) for at in positions}
                yield Chunk(range(n_rows + 1, n_rows + 1 + len(batch)), cells, batch)
                n_rows += len(batch)
                self._progress.update(len(batch))

    def _an_empty_batch_if_needed(self) -> list[Any]:
        return [] if self._file.metadata.num_rows else [pa.RecordBatch.from_pylist([], self._file.schema_arrow)]


def as_cells(decisions: Any) -> Any:
    """Decisions as an Arrow array, whose type is the same whether or not there are any."""
    return pa.array(decisions, pa.string() if decisions.dtype.kind in "OU" else None)


def write_parquet(file: BinaryIO, batches: Iterable[Any]) -> None:
    """Write Arrow batches, of which there is at least one."""
    batches = iter(batches)
    first = next(batches)
    with pq.ParquetWriter(file, first.schema) as writer:
        for batch in itertools.chain([first], batches):
            if len(batch):
                writer.write_batch(batch)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{name} is a damaged Parquet file ({str(error).strip()}). Save it again.") from None
