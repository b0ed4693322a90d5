"""Cells with each label replaced by its estimated probability."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from .._counts.cells import Cells, Tally
from .._counts.effective import effective_counts
from .._types import Array
from .copies import find_copies
from .curves import PRIORS, SHARED_PRIORS, fit_curves, weights_of

SharedCurve = Callable[[Array], Array]


class Smoothed:
    """The curves fitted to some cells.

    `repeats` is how often each row was held out. `shared` gives the logit that other labels suggest for a score.
    """

    def __init__(self, cells: Cells, repeats: float = 1.0, shared: SharedCurve | None = None) -> None:
        self.tally = tally = cells.tally()
        plain = tally if cells.weight is None else replace(cells, weight=None).tally()
        self.copies = find_copies(plain.positives / repeats, plain.negatives / repeats)
        # Weights are amounts and not rows: each class counts as its effective size, and the odds are put back after.
        effective = effective_counts(cells.truth, cells.weight, None)[::-1] / repeats
        totals = np.array([tally.positives.sum(), tally.negatives.sum()])
        unit = np.where(totals > 0, totals / np.maximum(effective, 1e-300), totals.sum() / effective.sum())
        self.log_odds = float(np.log(unit[0]) - np.log(unit[1]))
        self.positives = tally.positives / unit[0] * self.copies.evidence
        self.negatives = tally.negatives / unit[1] * self.copies.evidence
        self.priors = PRIORS if shared is None else PRIORS + SHARED_PRIORS
        guess = None if shared is None else shared(tally.scores) - self.log_odds
        self.fits = fit_curves(tally.scores, self.positives, self.negatives, self.priors, guess)

    def logits(self, weights: Array | None = None) -> Array:
        """The logit of P(y = 1) at each distinct score. `weights` replace those of the priors."""
        return self.fits.average(weights_of(self.priors) if weights is None else weights) + self.log_odds

    def expected(self, logits: Array) -> Tally:
        """The tally to expect of new rows."""
        tally, (_, mass, seen) = self.tally, self.copies
        fresh = (1 - seen) * (tally.positives + tally.negatives)
        positives = mass * (seen * tally.positives + fresh * expit(logits))
        negatives = mass * (seen * tally.negatives + fresh * expit(-logits))
        return replace(tally, positives=positives, negatives=negatives)

    def surprise(self, logits: Array, between: slice) -> float:
        """By how many standard deviations the positives among some scores differ from the curve."""
        rate, rows = expit(logits[between] - self.log_odds), (self.positives + self.negatives)[between]
        return float(abs(self.positives[between].sum() - rows @ rate) / np.sqrt(rows @ (rate * (1 - rate)) + 1))
