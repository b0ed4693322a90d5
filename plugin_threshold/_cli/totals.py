"""Telling a row of totals, which spreadsheets add to a table, from a row of data."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._inputs.names import plain
from .._types import Array
from .tables.base import Chunk, Column

# The whole cell, since a note or a name may well hold such a word.
_NAME_OF_TOTALS = re.compile(
    r"(grand |sub)?(tota+l[es]*|sum|summ?[ae]|som|somm?[ae]|gesamt\w*|ergebnis|celkem|razem|toplam|итого|всего"
    r"|[合总總][计計]|합계|overall|average|avg|mean|mittelwert|moyenne|promedio)( (général|general|geral|\(.*\)))?\W*"
)
# A sheet shows rounded numbers, so the sums never agree fully. A row that says what it is gets more room.
_EXACT = 0.001
_ROUNDED = 0.02


class _Row(NamedTuple):
    """A row's number and scores, and the sum of each column of scores above it."""

    number: int
    scores: Array
    sum_above: Array


class Totals:
    """Follows the scores as they stream by. Only two rows can give totals away: the last, and the largest."""

    def __init__(self, column: Column) -> None:
        """Start with no rows, and keep the column of scores for messages."""
        self._column = column
        self.n_rows = 0
        self._sum: Array = np.zeros(1)
        self._are_whole = True
        self._last = self._largest = _Row(0, self._sum, self._sum)
        self.last_cells: Sequence[str] = ()
        self._top_two: Array = np.zeros(2)

    def see(self, chunk: Chunk, scores: Array) -> None:
        """Take in the scores of a chunk, with a column for each label."""
        if len(scores) == 0:
            return
        scores = np.where(np.isfinite(scores), scores, 0)
        sizes = np.abs(scores).max(axis=1)
        at = int(sizes.argmax())
        if sizes[at] > self._top_two[1]:
            self._largest = _Row(chunk.rows[at], scores[at], self._sum + scores[:at].sum(axis=0, dtype=np.float64))
        next_size = np.delete(sizes, at).max(initial=0)
        self._top_two = np.sort([*self._top_two, sizes[at], next_size])[-2:]
        self.n_rows += len(scores)
        self._sum = self._sum + scores.sum(axis=0, dtype=np.float64)
        self._are_whole = self._are_whole and bool((scores == scores.round()).all())
        self._last = _Row(chunk.rows[-1], scores[-1], self._sum - scores[-1])
        self.last_cells = chunk.last_row

    def refuse_if_found(self) -> None:
        """Refuse a row that sums up the others, once all have been seen."""
        if self._is_last_marked_as_totals():
            raise self._fault(self._last)
        if self._is_largest_a_sum():
            raise self._fault(self._largest)

    def _is_last_marked_as_totals(self) -> bool:
        """Say whether the last row has the name of totals, or none at all, and its scores bear that out."""
        last = self._last
        cells = self.last_cells
        if self.n_rows < 3 or not last.scores.any():
            return False
        words = next((cell for cell in cells if any(map(str.isalpha, cell))), "")
        if _NAME_OF_TOTALS.fullmatch(plain(words)):
            expected = [last.sum_above]
            if self.n_rows > 5:  # subtotals count each row a second time
                expected.append(last.sum_above / 2)
            if words == cells[0]:  # further right, "average" is as likely a rating
                expected.append(last.sum_above / (self.n_rows - 1))
                # A row of averages above the totals is in the sum, but is no data.
                expected.append(last.sum_above * (self.n_rows - 2) / (self.n_rows - 1))
        elif words == cells[0] and plain(words).rstrip(":") == "count":
            # Up to two other rows of totals may stand between it and the data.
            return bool(np.isin(last.scores, self.n_rows - np.arange(1, 4)).all())
        elif len(cells) > len(last.scores) and not cells[0].strip():
            expected = [last.sum_above]
        else:
            return False
        return any(np.allclose(last.scores, values, rtol=_ROUNDED, atol=0) for values in expected)

    def _is_largest_a_sum(self) -> bool:
        """Say whether the largest score is the sum of the others, and too large for that to be chance."""
        next_size, size = self._top_two
        # Probabilities and small whole numbers often add up by chance, as 1, 1, 1, 1 and 4 do.
        is_ordinary = size <= 1 or (self._are_whole and size < 100)
        factor = 20 if is_ordinary else 2
        if self.n_rows < 5 or size <= factor * next_size:
            return False
        largest = self._largest
        # The totals may stand above the table, or have a row of averages below them.
        expected = (self._sum - largest.scores, largest.sum_above)
        return any(np.allclose(largest.scores, values, rtol=_EXACT, atol=0) for values in expected)

    def _fault(self, row: _Row) -> ValueError:
        return self._column.fault(
            row.number, "this score sums up those of the other rows, so this is a row of totals. Remove the row."
        )
