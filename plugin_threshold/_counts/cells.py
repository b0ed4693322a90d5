"""Scored yes-or-no decisions, in parts that each have a confusion matrix and a threshold of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._inputs.sample import Sample
from .._types import Array
from .confusion import Confusion, count_decisions, total
from .cuts import flag


@dataclass(eq=False)
class Cells:
    """The rows of two classes, or the (row, label) pairs of a label matrix. Each array has shape (n_cells,).

    A part is a label, a segment or a row of a label matrix. Part p has the cells from ``starts[p]`` to
    ``starts[p + 1]``. By default all cells are one part.

    `fixed` counts each part's further decisions that no threshold moves, such as those without a score. Each of `gains`
    has what flagging a cell adds to some sum, such as a term of an average, and None stands for no change. `rows` has
    the row of each cell, where the cells of a label skip some.
    """

    scores: Array
    truth: Array
    weight: Array | None = None
    fixed: Confusion = field(default_factory=Confusion)
    gains: Sequence[Array | None] = ()
    starts: Any = None
    rows: Array | None = None

    def __post_init__(self) -> None:
        if self.starts is None:
            self.starts = np.array([0, len(self.scores)])

    @classmethod
    def of(cls, sample: Sample, starts: Array | None = None) -> "Cells":
        """Take the upright rows of two classes, in any parts. No threshold moves those that the model missed."""
        cells = cls(sample.scores, sample.truth, sample.weight, starts=starts)
        if starts is not None:
            cells.fixed = Confusion(*np.zeros((4, cells.n_parts)))
        if not sample.has_missed:
            return cells

        is_missed = sample.scores == -np.inf
        missed = np.flatnonzero(is_missed)
        part = cells.starts.searchsorted(missed, "right") - 1
        weight = None if sample.weight is None else sample.weight[missed]
        sums = np.bincount(2 * part + sample.truth[missed], weight, 2 * cells.n_parts).astype(np.float64)
        fixed = replace(cells.fixed, fn=sums[1::2], tn=sums[::2])
        new_starts = cells.starts - missed.searchsorted(cells.starts)
        return cells._take(~is_missed, total(fixed) if starts is None else fixed, new_starts)

    @classmethod
    def join(cls, pieces: list["Cells"]) -> "Cells":
        """Join some `pieces` of one part."""
        if len(pieces) == 1:
            return pieces[0]

        def joined(columns: list[Array | None]) -> Any:
            # A gain may be None in only some pieces, where it changes nothing.
            if all(column is None for column in columns):
                return None
            filled = []
            for column, piece in zip(columns, pieces, strict=True):
                filled.append(np.zeros(len(piece.scores)) if column is None else column)
            return np.concatenate(filled)

        n_gains = len(pieces[0].gains)
        return cls(
            scores=joined([piece.scores for piece in pieces]),
            truth=joined([piece.truth for piece in pieces]),
            weight=joined([piece.weight for piece in pieces]),
            fixed=pieces[0].fixed,
            gains=tuple(joined([piece.gains[term] for piece in pieces]) for term in range(n_gains)),
        )

    @property
    def n_parts(self) -> int:
        """The number of parts."""
        return len(self.starts) - 1

    @property
    def sizes(self) -> Array:
        """The number of cells in each part."""
        return np.diff(self.starts)

    def part(self, index: int) -> "Cells":
        """Take one part on its own."""
        if self.n_parts == 1:
            return self.pooled()
        return self._take(self._cells_of(index, index + 1), self.fixed[index])

    def between(self, first: int, stop: int) -> "Cells":
        """Take some neighbouring parts."""
        starts = self.starts[first : stop + 1]
        return self._take(self._cells_of(first, stop), self.fixed[first:stop], starts - starts[0])

    def pooled(self) -> "Cells":
        """Merge all parts into one."""
        return Cells(self.scores, self.truth, self.weight, total(self.fixed), self.gains)

    def at(self, index: Array | slice) -> "Cells":
        """Take some cells of one part."""
        return self._take(index, self.fixed)

    def pieces(self, size: int) -> list["Cells"]:
        """Split one part into views of at most `size` cells."""
        if 0 < len(self.scores) <= size:
            return [self]
        return [self.at(slice(start, start + size)) for start in range(0, len(self.scores), size)]

    def rows_of(self, label: int) -> Array | slice:
        """Find the rows that a label's cells belong to."""
        if self.rows is None:
            return slice(None)
        return self.rows[self._cells_of(label, label + 1)]

    def count(self, threshold: float) -> Confusion:
        """Count the outcomes of one part at one threshold."""
        return count_decisions(self.truth, flag(self.scores, threshold), self.weight) + self.fixed

    def rarer_scores(self) -> tuple[Array, bool]:
        """Give the scores of the class that has fewer cells, and say whether that is the positive one."""
        is_positive = bool(2 * np.count_nonzero(self.truth) <= len(self.truth))
        return self.scores.compress(self.truth if is_positive else ~self.truth), is_positive

    def count_positives(self) -> Array:
        """Count the positive cells of each part."""
        size = self.starts[1]
        if (self.sizes == size).all():
            # A sum in a small type is several times faster.
            by_part = self.truth.reshape(self.n_parts, size)
            return by_part.sum(axis=1, dtype=np.min_scalar_type(size)).astype(np.intp)
        return np.diff(np.flatnonzero(self.truth).searchsorted(self.starts))

    def _cells_of(self, first: int, stop: int) -> slice:
        return slice(self.starts[first], self.starts[stop])

    def _take(self, index: Array | slice, fixed: Confusion, starts: Array | None = None) -> "Cells":
        weight = None if self.weight is None else self.weight[index]
        gains = tuple(None if gain is None else gain[index] for gain in self.gains)
        return Cells(self.scores[index], self.truth[index], weight, fixed, gains, starts)
