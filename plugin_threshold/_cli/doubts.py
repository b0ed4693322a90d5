"""Signs that scores are not what a rule expects, gathered in a few numbers as the rows stream by."""

import numpy as np

from .._rule.rule import NOT_LOG_ODDS, ROWS_TO_SEE_SCALE, DecisionRule
from .._types import Array
from .messages import say
from .tables.base import Chunk

# A sum that a spreadsheet shows is rounded.
_SUM_TOLERANCE = 1e-3


class Doubts:
    """Watches the scores, and warns at the end."""

    def __init__(self, file: str, rule: DecisionRule) -> None:
        self._file, self._of_log_odds = file, rule.response_method == "log_odds"
        self._threshold = None if rule.difference or self._of_log_odds else rule.threshold
        self._n_rows = self._n_above_one = self._last_row = 0
        self._lowest, self._highest, self._sum, self._last = np.inf, -np.inf, 0.0, 0.0

    def see(self, chunk: Chunk, scores: Array) -> None:
        """Take in a chunk's scores, with a column for each label."""
        if len(scores):
            self._n_rows += len(scores)
            self._n_above_one += int(np.count_nonzero((scores > 1).any(axis=1)))
            self._lowest, self._highest = min(self._lowest, scores.min()), max(self._highest, scores.max())
            self._sum += float(scores.sum(dtype=np.float64))
            self._last_row, self._last = chunk.rows[-1], float(scores[-1].sum())

    def warn(self) -> None:
        """Say what looks wrong."""
        others = self._sum - self._last
        if self._n_rows > 4 and self._lowest >= 0 and others > 1 and abs(self._last / others - 1) < _SUM_TOLERANCE:
            say(
                "warning",
                f"{self._file}, row {self._last_row}: this last score is the sum of the others. "
                "If it is a row of totals, ignore its decision.",
            )
        if self._of_log_odds and self._n_rows >= ROWS_TO_SEE_SCALE and 0 <= self._lowest <= self._highest <= 1:
            say("warning", NOT_LOG_ODDS)
        if clash := self._clash_of_scales():
            say("warning", f"The rule may be for another scale: {clash}. A score of 35% is read as 0.35, and 35 as 35.")

    def _clash_of_scales(self) -> str | None:
        """A rule does not record its scale, but percentages without their sign give themselves away."""
        if self._threshold is None or not 0 <= self._lowest <= self._highest <= 100:
            return None
        low, high = np.min(self._threshold), np.max(self._threshold)
        if low > 0 and high < 1 and 2 * self._n_above_one > self._n_rows:
            return f"its threshold is below 1, but the scores run up to {self._highest:g}"
        return "its threshold is above 1, but no score is" if self._highest <= 1 < low else None
