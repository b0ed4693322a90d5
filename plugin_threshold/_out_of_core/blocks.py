"""Rows that come a block at a time, because all of them would not fit in memory."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy import sparse

from .._errors import NeedsAllRows, RowError
from .._inputs.arrays import all_finite, read_unchecked_scores, read_weight_values, require_finite
from .._inputs.labels import distinct_labels, is_label_matrix, read_label_matrix, read_vector
from .._inputs.names import index_gap
from .._inputs.scores import upright_scores
from .._progress import progress
from .._types import Array

PIECE_CELLS = 1 << 20
_SUBSAMPLE_ROWS = 512
_SUBSAMPLE_CELLS = 1 << 17

_Summary = TypeVar("_Summary")


class Misaligned(ValueError):
    """The labels, scores and weights of a block differ in length."""


class Block(NamedTuple):
    """Some rows as the user gave them. The weight may be None or one number."""

    number: int
    y_true: Any
    y_score: Any
    weight: Any

    def pieces(self) -> Iterator["Block"]:
        """Return the block in pieces that are small enough to copy. An empty block has none."""
        if sparse.issparse(self.y_true) or sparse.issparse(self.y_score):
            raise NeedsAllRows("its blocks are sparse matrices")
        columns = [column for column in self[1:] if np.ndim(column)]
        if len({len(column) for column in columns}) > 1:
            raise Misaligned
        n_rows = len(self.y_score)
        step = rows_per_piece(np.shape(self.y_score))
        for start in range(0, n_rows, step):
            yield Block(self.number + start, *(slice_rows(column, start, start + step) for column in self[1:]))


class Blocks(Protocol):
    """All the rows, in order."""

    def fold(self, summarise: Callable[[Block], _Summary], merge: Callable[[_Summary, _Summary], _Summary]) -> _Summary:
        """Summarise every block, and merge neighbouring summaries until one is left."""


class MappedBlocks(NamedTuple):
    """Arrays that are read from their files a piece at a time."""

    y_true: Any
    y_score: Any
    weight: Any

    def fold(self, summarise: Callable[[Block], Any], merge: Callable[[Any, Any], Any]) -> Any:
        """Summarise every block, and merge the summaries."""
        step = rows_per_piece(self.y_score.shape)
        starts = range(0, len(self.y_score), step)
        blocks = (Block(s, *(slice_rows(column, s, s + step) for column in self)) for s in progress(starts, "block"))
        return functools.reduce(merge, map(summarise, blocks))


class Subsample(NamedTuple):
    """A random subsample of rows. Those with the lowest `ranks` stay, so that subsamples merge fairly."""

    ranks: Array
    labels: Array
    scores: Array
    weight: Array

    def __add__(self, other: Any) -> "Subsample":
        both = Subsample(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))
        kept = np.argsort(both.ranks, kind="stable")[: _subsample_size(both.scores)]
        return Subsample(*(column[kept] for column in both))


class BlockStats(NamedTuple):
    """What checking some rows has shown.

    The rows fall into kinds: by class, or for a label matrix by whether any label applies. A `fault`
    is the error of the first check that failed, with its row counted from the first of these.
    `index_gaps` has the `index_gap` to the labels of each input whose index differs from theirs.
    """

    n_rows: int
    sizes: dict[Any, int]
    subsamples: dict[Any, Subsample]
    largest_weight: float = 0.0
    fault: ValueError | None = None
    index_gaps: dict[str, int] = {}  # noqa: RUF012

    def merge(self, later: "BlockStats") -> "BlockStats":
        """Return the stats of these rows and the next."""
        if self.fault is not None:
            return self
        if isinstance(later.fault, RowError):
            return later._replace(fault=later.fault.after_rows(self.n_rows))
        if later.fault is not None:
            return later
        sizes = dict(self.sizes)
        subsamples = dict(self.subsamples)
        for kind, subsample in later.subsamples.items():
            sizes[kind] = sizes.get(kind, 0) + later.sizes[kind]
            subsamples[kind] = subsamples[kind] + subsample if kind in subsamples else subsample
        _require_two_at_most(list(sizes))
        gaps = {name: (self.index_gaps.get(name, 0) + gap) % 2**64 for name, gap in later.index_gaps.items()}
        largest = max(self.largest_weight, later.largest_weight)
        return BlockStats(self.n_rows + later.n_rows, sizes, subsamples, largest, None, self.index_gaps | gaps)


def check_block(block: Block, direction: str) -> BlockStats:
    """Check a block's values, and take a subsample of each kind of its rows."""
    gaps = {"y_score": index_gap(block.y_true, block.y_score), "sample_weight": index_gap(block.y_true, block.weight)}
    stats = BlockStats(0, {}, {}, index_gaps={name: gap for name, gap in gaps.items() if gap is not None})
    for piece in block.pieces():
        try:
            labels = (read_label_matrix if is_label_matrix(piece.y_true) else read_vector)(piece.y_true, "y_true")
            scores = _read_finite_scores(piece.y_score, direction)
            weight = read_weight_values(piece.weight, len(labels))
            kinds = _rows_of_each_class(labels)
        except NeedsAllRows:
            raise
        except ValueError as error:
            return stats.merge(BlockStats(0, {}, {}, fault=error))
        random = np.random.default_rng(piece.number)
        sizes = {kind: int(np.count_nonzero(rows)) for kind, rows in kinds.items()}
        subsamples = {kind: _subsample(rows, labels, scores, weight, random) for kind, rows in kinds.items()}
        stats = stats.merge(BlockStats(len(labels), sizes, subsamples, 1.0 if weight is None else weight.max()))
    return stats


def is_large_file(y_true: Any, y_score: Any, sample_weight: Any) -> bool:
    """Say whether these are arrays of one length, some of them memory-mapped, and too large to copy."""
    columns = [y_true, y_score]
    if sample_weight is not None and not np.isscalar(sample_weight):
        columns.append(sample_weight)
    if not any(isinstance(column, np.memmap) for column in columns):
        return False
    if not all(isinstance(column, np.ndarray) and column.ndim in (1, 2) for column in columns):
        return False
    lengths = {len(column) for column in columns}
    return len(lengths) == 1 and y_score.size > 2 * PIECE_CELLS


def rows_per_piece(shape: tuple[int, ...]) -> int:
    """Say how many rows of an array make a piece."""
    return max(1, PIECE_CELLS // max(1, int(np.prod(shape[1:]))))


def slice_rows(column: Any, start: int, stop: int) -> Any:
    """Return some rows of an array, series or frame, by position. A single value stands for all rows."""
    if np.ndim(column):
        return getattr(column, "iloc", column)[start:stop]
    return column


def _read_finite_scores(y_score: Any, direction: str) -> Array:
    """Read a block's scores. Blocks do not serve the infinity that marks a row which the model missed."""
    scores = read_unchecked_scores(y_score)
    if not all_finite(scores):
        require_finite(np.where(upright_scores(scores, direction) == -np.inf, 0, scores), "y_score")
        raise NeedsAllRows("infinite scores mark rows that the model missed")
    return scores


def _rows_of_each_class(labels: Array) -> dict[Any, Array]:
    """Mark the rows of each class. In a label matrix, the classes are having a label and having none."""
    if labels.ndim == 2:
        labels = np.asarray(labels.any(axis=1))
    if labels.dtype.kind in "biuf":
        kinds = {label.item(): labels == label for label in {labels.min(), labels.max()}}
        if sum(map(np.count_nonzero, kinds.values())) == len(labels):
            return kinds
    classes = distinct_labels(labels, "y_true")
    _require_two_at_most(classes[:3].tolist())
    return {classes.tolist()[index]: labels == label for index, label in enumerate(classes)}


def _require_two_at_most(classes: list[Any]) -> None:
    if len(classes) > 2:
        raise NeedsAllRows(f"y_true has more than two classes, among them {classes[:3]}")


def _subsample(
    rows: Array, labels: Array, scores: Array, weight: Array | None, random: np.random.Generator
) -> Subsample:
    """Draw some of a block's `rows`, with random ranks by which the draws of two blocks can be merged."""
    if weight is None:
        weight = np.broadcast_to(1.0, len(rows))
    counted = np.flatnonzero(rows & (weight > 0))
    if len(counted):
        size = min(len(counted), _subsample_size(scores))
        chosen = random.choice(counted, size, replace=False)
        # These are distributed as the lowest would be if every row drew a rank.
        gaps = random.exponential(size=size) / (len(counted) - np.arange(size))
        ranks = gaps.cumsum()
    else:
        # Rows of weight zero still tell what the classes are.
        chosen = np.array([rows.argmax()])
        ranks = np.array([np.inf])
    return Subsample(ranks, labels[chosen], scores[chosen], weight[chosen])


def _subsample_size(scores: Array) -> int:
    return min(max(_SUBSAMPLE_CELLS // max(1, scores[:1].size), 8), _SUBSAMPLE_ROWS)
