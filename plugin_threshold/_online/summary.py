"""Counts at every threshold, to within known bounds, in bounded memory."""

from dataclasses import dataclass

import numpy as np

from .._counts.cuts import run_starts
from .._types import Array


@dataclass(frozen=True, eq=False)
class Summary:
    """Bounds on some sums at each of the m + 1 cuts among m ascending scores.

    `low` and `high` have a row for each sum. The first four are tp, fp, fn and tn; any others are
    the terms of an average. Every threshold that makes a given cut has its true sums between them.
    The scores are ones that occurred, so nothing depends on their range or scale.
    """

    scores: Array
    low: Array
    high: Array

    @property
    def middle(self) -> Array:
        """The best guess at the sums."""
        return (self.low + self.high) / 2

    def __add__(self, other: "Summary") -> "Summary":
        """The summary of the rows of both. Their doubts add up, and no more is lost."""
        scores = np.concatenate([self.scores, other.scores])
        order = np.argsort(scores, kind="stable")  # which merges two sorted runs in one pass
        scores = scores[order]
        cuts = np.append(run_starts(scores), len(scores))
        ours = np.append(0, np.cumsum(order < len(self.scores)))[cuts]
        theirs = cuts - ours
        low = self.low.take(ours, axis=1) + other.low.take(theirs, axis=1)
        high = self.high.take(ours, axis=1) + other.high.take(theirs, axis=1)
        return Summary(scores[cuts[:-1]], low, high)

    def faded(self, share: float) -> "Summary":
        """The summary with every weight multiplied by `share`."""
        with np.errstate(under="ignore"):
            return self if share == 1 else Summary(self.scores, self.low * share, self.high * share)

    def thinned(self, resolution: int) -> "Summary":
        """A summary of about ``4 * resolution`` scores at most.

        Each class is divided into `resolution` bands, narrower in its tails. A band keeps the cut that is
        known best, usually its oldest, so a steady stream loses little more as it goes on. The cuts
        between two kept ones merge into one, with the widest of their bounds.
        """
        if len(self.scores) <= 4 * resolution:
            return self
        band, doubt = np.zeros((2, len(self.scores) + 1))
        for low, high in zip(self.low[:2], self.high[:2], strict=True):
            if (mass := low[0] - low[-1]) > 0:
                passed = np.clip((low[0] - (low + high) / 2) / mass, 0, 1)
                band += np.ceil(np.arcsin(np.sqrt(passed)) * (2 * resolution / np.pi))
                doubt += (high - low) / mass
        starts = run_starts(band)
        least = np.repeat(np.minimum.reduceat(doubt, starts), np.diff(starts, append=len(band)))
        # The last of equals lies just under the row that opens the next band, which is where an optimum can be.
        kept = np.zeros(len(band), dtype=bool)
        kept[np.maximum.reduceat(np.where(doubt == least, np.arange(len(band)), 0), starts)] = kept[[0, -1]] = True
        beside = np.flatnonzero(kept[:-1] | kept[1:])
        first, last = np.append(0, beside + 1), np.append(beside, len(self.scores))
        low, high = _widest(np.minimum, self.low, first, last), _widest(np.maximum, self.high, first, last)
        return Summary(self.scores[beside], low, high)


def _widest(extreme: np.ufunc, sums: Array, first: Array, last: Array) -> Array:
    """The extreme of each sum over each run of cuts. A count only falls or only rises, so its ends tell."""
    counts = extreme(sums[:4].take(first, axis=1), sums[:4].take(last, axis=1))
    return np.concatenate([counts, extreme.reduceat(sums[4:], first, axis=1)]) if len(sums) > 4 else counts
