"""From observed counts to expected ones, in which each label is replaced by its probability on a smooth curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from .._counts.cells import Cells
from .._counts.tally import Tally
from .._types import Array
from .curves import PRIORS, SHARED_PRIORS, Fits, Prior, are_steps, fit_curves, weights_of
from .effective_rows import EffectiveCounts, counts_of_rows, effective_counts_of

# In standard deviations. Chance alone rarely takes the labels so far from the curve.
_MAX_DEVIATION = 4.0
_EM_STEPS = 20
# A curve is taken to have a step if that is at least so probable.
_LIKELY_STEP = 0.3


@dataclass(frozen=True, eq=False)
class Smoothed:
    """A curve for each part of a `tally`. `logits` has its value at each entry, for the independent `rows`.

    `has_step` marks the parts whose curve probably jumps. The other fields are those of `EffectiveCounts`.
    """

    tally: Tally
    rows: Tally
    units: Array
    is_reliable: Array
    logits: Array
    has_step: Array

    def between(self, first: int, stop: int) -> "Smoothed":
        """Take some neighbouring parts."""
        return Smoothed(
            self.tally.between(first, stop),
            self.rows.between(first, stop),
            self.units[:, first:stop],
            self.is_reliable[first:stop],
            self.logits[self.tally.entries_of(first, stop)],
            self.has_step[first:stop],
        )

    def expected(self) -> Tally:
        """Make the tally to expect of new rows. Each part keeps its total weight."""
        tally = self.tally
        n_rows = self.rows.positives + self.rows.negatives
        positive_unit, negative_unit = self.units
        positives = tally.at_entries(positive_unit) * n_rows * expit(self.logits)
        negatives = tally.at_entries(negative_unit) * n_rows * expit(-self.logits)
        actual_total = tally.at_entries(tally.sums(tally.positives + tally.negatives))
        scale = actual_total / tally.at_entries(tally.sums(positives + negatives))
        return replace(tally, positives=scale * positives, negatives=scale * negatives)

    def logits_at(self, part: int, scores: Array) -> Array:
        """Interpolate the logit of P(y = 1) in one part, at any scores."""
        logits = self.logits[self.tally.entries_of(part, part + 1)] + _weighted_log_odds(self.units)[part]
        return np.interp(scores, self.tally.between(part, part + 1).middles, logits)

    def explains(self, cuts: Array, other_cuts: Array) -> Array:
        """Say of each part whether its curve can be trusted, and accounts for the labels between two of its cuts."""
        rate = expit(self.logits)
        n_rows = self.rows.positives + self.rows.negatives
        # A part that has no cut is judged from its first.
        parts = np.arange(self.tally.n_parts)
        first_entry = np.maximum(cuts, self.tally.first_cuts) - parts
        other_entry = np.maximum(other_cuts, self.tally.first_cuts) - parts

        def between_the_cuts(values: Array) -> Array:
            running = np.r_[0, np.cumsum(values)]
            return np.abs(running[first_entry] - running[other_entry])

        excess = between_the_cuts(self.rows.positives - n_rows * rate)
        variance = between_the_cuts(n_rows * rate * (1 - rate))
        fits = excess / np.sqrt(variance + 1) <= _MAX_DEVIATION
        # A step may lie inside a bin, where no cut can reach it.
        is_binned = self.tally.sums(self.tally.highest > self.tally.scores) > 0
        hides_step = self.has_step & is_binned
        # No curve is as steep as the step between separated classes.
        return self.is_reliable & fits & ~hides_step & ~self.tally.are_separated()


def smooth(cells: Cells, repeats: float, *, binned: bool) -> Smoothed:
    """Fit a curve to each part. Several parts borrow from the curve of them all.

    `repeats` is how often each row was held out. If `binned`, a long part is first put into a few hundred bins.
    """
    counts = effective_counts_of(cells, repeats, binned=binned)
    if cells.n_parts == 1:
        return _fit_alone(counts)
    pooled = _fit_alone(effective_counts_of(cells.pooled(), repeats, binned=True))
    return _fit_around(counts, pooled)


def smooth_each(tally: Tally) -> Smoothed:
    """Fit a curve to each part of a tally of rows that have no weights. No part borrows from another."""
    return _fit_alone(counts_of_rows(tally, repeats=1.0))


def _fit_alone(counts: EffectiveCounts) -> Smoothed:
    fits = fit_curves(_without_empty_parts(counts.rows), PRIORS)
    return _average(counts, fits, PRIORS, weights_of(PRIORS))


def _fit_around(counts: EffectiveCounts, pooled: Smoothed) -> Smoothed:
    """Let the parts follow the pooled curve as far as they show that they should (empirical Bayes)."""
    priors = PRIORS + SHARED_PRIORS
    # A curve is fitted to independent rows, so what the weights do to the odds is taken out.
    guess = pooled.logits_at(0, counts.tally.middles) - counts.tally.at_entries(_weighted_log_odds(counts.units))
    fits = fit_curves(_without_empty_parts(counts.rows), priors, guess)

    # Expectation-maximisation finds the priors' weights that best explain all parts.
    likelihood = np.exp(fits.evidence - fits.evidence.max(axis=1, keepdims=True))  # (parts, priors)
    own_weights = weights_of(priors)
    weights = own_weights
    for _ in range(_EM_STEPS):
        joint = likelihood * weights
        weights = own_weights + (joint / joint.sum(axis=1, keepdims=True)).sum(axis=0)
    return _average(counts, fits, priors, weights)


def _average(counts: EffectiveCounts, fits: Fits, priors: Sequence[Prior], weights: Array) -> Smoothed:
    """Average the curves of each part, given the prior weight of each."""
    posterior = fits.posterior(weights)
    has_step = np.zeros(counts.tally.n_parts, dtype=bool)
    has_step[counts.tally.sizes > 0] = posterior @ are_steps(priors) >= _LIKELY_STEP
    return Smoothed(*counts, logits=fits.average(posterior), has_step=has_step)


def _weighted_log_odds(units: Array) -> Array:
    """Return what the weights add to the log odds of a positive, in each part."""
    positive_unit, negative_unit = units
    return np.log(positive_unit) - np.log(negative_unit)


def _without_empty_parts(tally: Tally) -> Tally:
    return replace(tally, starts=np.unique(tally.starts))
