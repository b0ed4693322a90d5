"""How much a row counts as later ones arrive."""

from dataclasses import dataclass

import numpy as np

from .._types import Array, Numbers


@dataclass(frozen=True)
class Forgetting:
    """Row i of n counts ``(i / n) ** power``, halved for every `half_life` rows that followed it.

    The power suits a model that settles as it learns: it forgets a fixed share of the stream, so the
    rows that count still grow without bound.
    """

    half_life: float | None = None
    power: float = 0.0

    def share(self, row: Numbers, n_rows: int) -> Numbers:
        """Return what is left of a row, numbered from 1, once `n_rows` have arrived."""
        share = (row / n_rows) ** self.power
        if self.half_life is None:
            return share
        with np.errstate(under="ignore"):
            return share * np.exp2((row - n_rows) / self.half_life)

    def weigh(self, weight: Array | None, n_before: int, n_rows: int, rows: Array | None = None) -> Array | None:
        """Return the weights, by now, of the rows that followed the first `n_before`, or of cells in these `rows`."""
        if self.half_life is None and not self.power:
            return weight
        if rows is None:
            rows = np.arange(n_before, n_rows)
        share = self.share(rows + 1, n_rows)
        return share if weight is None else share * weight

    def span(self, n_rows: int) -> float:
        """Say about how many rows still count."""
        return min(n_rows / (1 + self.power), (self.half_life or np.inf) / np.log(2))
