"""Tallies with each label replaced by its estimated probability."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from .._counts.cells import Cells, Tally
from .._counts.effective import units_of, with_factors
from .._counts.matrix import MatrixCells, matrix_cells
from .._counts.tallies import Tallies
from .._inputs.sample import Sample
from .._progress import progress
from .._types import Array
from .bins import MOST_UNBINNED, bin_cells, bin_tally
from .curves import PRIORS, SHARED_PRIORS, fit_curves, weights_of

_FEWEST_IN_A_PILE = 20
# In standard deviations of the mean rank of the rows with the largest amounts.
_DEPENDS_ON_SCORE = 2.5


class Evidence(NamedTuple):
    """The `tallies` of some parts, and the independent `rows` that their entries are worth.

    `units` are the weight of one such positive (first row) and negative, for each part. `is_reliable` is False where
    the weights are such that no smooth curve should be trusted.
    """

    tallies: Tallies
    rows: Tallies
    units: Array
    is_reliable: Array


def evidence_of(parts: MatrixCells, repeats: float, *, binned: bool) -> Evidence:
    """What some cells show. `repeats` is how often each row was held out."""
    if parts.weight is None:
        if not binned or np.diff(parts.starts).max() <= MOST_UNBINNED:
            return evidence_of_rows(Tallies.of(parts), repeats)
        each = map(parts.cells, progress(range(len(parts)), "column"))
        bins = [bin_cells(cells) if len(cells.scores) > MOST_UNBINNED else cells.tally() for cells in each]
        return evidence_of_rows(Tallies.join(bins), repeats)
    tallies, trimmed, units, are_counts, is_reliable = zip(
        *(_weigh_evidence(parts.cells(part), binned=binned) for part in progress(range(len(parts)), "column")),
        strict=True,
    )
    evidence = _count_rows(Tallies.join(trimmed), np.transpose(units), np.array(are_counts), repeats)
    return evidence._replace(tallies=Tallies.join(tallies), is_reliable=evidence.is_reliable & is_reliable)


def evidence_of_rows(tallies: Tallies, repeats: float) -> Evidence:
    """The same for tallies of rows that have no weights."""
    return _count_rows(tallies, np.ones((2, len(tallies))), np.ones(len(tallies), dtype=bool), repeats)


def _weigh_evidence(cells: Cells, *, binned: bool) -> tuple[Tally, Tally, tuple[float, float], bool, bool]:
    """The tally, the one to fit a curve to, its units, whether those are counts, and whether it can be trusted."""
    tally = cells.tally()
    if len(cells.scores) == 0:
        return tally, tally, (1.0, 1.0), True, True
    if (units := units_of(cells, None)).are_counts:
        tally = bin_tally(tally) if binned else tally
        return tally, tally, units[:2], True, True
    cells = _trimmed(cells)
    return tally, (trimmed := cells.tally()), units_of(cells, None)[:2], False, _are_ordinary_amounts(tally, trimmed)


def _count_rows(tallies: Tallies, units: Array, are_counts: Array, repeats: float) -> Evidence:
    sides, has_any = (tallies.positives, tallies.negatives), tallies.sizes > 0
    if repeats == 1:
        for unit, side in zip(units, sides, strict=True):
            factored = with_factors(unit[has_any], side, np.unique(tallies.starts))
            unit[has_any] = np.where(are_counts[has_any], factored, unit[has_any])
    positives, negatives = (side / tallies.at_entries(unit) for side, unit in zip(sides, units, strict=True))
    has_pile = _has_pile(tallies, positives, negatives) | _has_pile(tallies, negatives, positives)
    rows = replace(tallies, positives=positives / repeats, negatives=negatives / repeats)
    return Evidence(tallies, rows, units, ~(are_counts & has_pile))


def _has_pile(tallies: Tallies, own: Array, other: Array) -> Array:
    """Whether a third of a class has one score to itself. At either end that is saturation, which a curve follows."""
    is_pile = (own > tallies.at_entries(np.maximum(tallies.sums(own) / 3, _FEWEST_IN_A_PILE))) & (other == 0)
    ends = np.unique(tallies.starts)
    is_pile[ends[:-1]] = is_pile[ends[1:] - 1] = False
    return tallies.sums(is_pile) > 0


class Smoothed:
    """A curve for each part of some evidence. `logits` are those of its rows, at each entry.

    Given the curve of all labels, as `pooled`, the parts follow that as far as they show that they should
    (empirical Bayes).
    """

    def __init__(self, evidence: Evidence, pooled: "Smoothed | None" = None) -> None:
        self.tallies, self.rows, self.units, self.is_reliable = evidence
        # The curve is fitted to independent rows, and what the weights do to the odds is put back after.
        self.log_odds = self.tallies.at_entries(np.log(self.units[0]) - np.log(self.units[1]))
        priors = PRIORS if pooled is None else PRIORS + SHARED_PRIORS
        guess = None if pooled is None else pooled.logits_at(0, _middles(self.tallies)) - self.log_odds
        fits = fit_curves(replace(self.rows, starts=np.unique(self.rows.starts)), priors, guess)
        weights = own = weights_of(priors)
        # Expectation-maximisation finds the priors' weights that best explain all parts.
        for _ in range(0 if pooled is None else 20):
            likely = np.exp(fits.evidence - fits.evidence.max(axis=1, keepdims=True)) * weights
            weights = own + (likely / likely.sum(axis=1, keepdims=True)).sum(axis=0)
        self.logits = fits.average(weights)

    def between(self, first: int, stop: int) -> "Smoothed":
        """The curves of some neighbouring parts."""
        some, run = copy.copy(self), slice(self.tallies.starts[first], self.tallies.starts[stop])
        some.tallies, some.rows = self.tallies.between(first, stop), self.rows.between(first, stop)
        some.units, some.is_reliable = self.units[:, first:stop], self.is_reliable[first:stop]
        some.logits, some.log_odds = self.logits[run], self.log_odds[run]
        return some

    def logits_at(self, part: int, scores: Array) -> Array:
        """The logit of P(y = 1) in one part, at any scores."""
        run = slice(self.tallies.starts[part], self.tallies.starts[part + 1])
        return np.interp(scores, _middles(self.tallies[part]), self.logits[run] + self.log_odds[run])

    def expected(self) -> Tallies:
        """The tallies to expect of new rows, each of the same total weight."""
        tallies, rows = self.tallies, self.rows.positives + self.rows.negatives
        positives = tallies.at_entries(self.units[0]) * rows * expit(self.logits)
        negatives = tallies.at_entries(self.units[1]) * rows * expit(-self.logits)
        actual, expected = (
            tallies.at_entries(tallies.sums(w)) for w in (tallies.positives + tallies.negatives, positives + negatives)
        )
        return replace(tallies, positives=actual / expected * positives, negatives=actual / expected * negatives)

    def deviations(self, cuts: Array, others: Array) -> Array:
        """By how many standard deviations the positives between two cuts of each part differ from its curve."""
        rate, rows = expit(self.logits), self.rows.positives + self.rows.negatives
        first, second = (each - np.arange(len(each)) for each in (cuts, others))
        running = (np.r_[0, np.cumsum(x)] for x in (self.rows.positives - rows * rate, rows * rate * (1 - rate)))
        excess, variance = (np.abs(each[first] - each[second]) for each in running)
        return excess / np.sqrt(variance + 1)


def smooth_labels(labels: MatrixCells, repeats: float, *, binned: bool) -> Smoothed:
    """A curve for each label or segment, which borrows from the curve of all."""
    pooled = Smoothed(evidence_of(MatrixCells.of(labels.pooled()), repeats, binned=True))
    return Smoothed(evidence_of(labels, repeats, binned=binned), pooled)


def class_probabilities(sample: Sample, repeats: float) -> Array | None:
    """Each row's probability of each class, from curves of each class against the rest, if they are reliable."""
    scores = sample.scores
    if scores.min() < 0 or scores.max() > 1:
        scores = softmax(scores.astype(np.float64), axis=1)
    truth = sample.truth[:, None] == np.arange(scores.shape[1])
    classes = matrix_cells(truth, scores, sample.weight, 0, by_label=True)
    smoothed = smooth_labels(classes, repeats, binned=True)
    if not smoothed.is_reliable.all():
        return None
    probabilities = np.zeros(scores.shape, order="F")
    for index in np.unique(sample.truth).tolist():
        probabilities[:, index] = np.maximum(expit(smoothed.logits_at(index, classes.cells(index).scores)), 1e-300)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _middles(tally: Tally | Tallies) -> Array:
    assert tally.highest is not None
    return tally.scores.astype(np.float64) / 2 + tally.highest / 2


def _trimmed(cells: Cells) -> Cells:
    """The cells with the largest few amounts of each class capped."""
    assert cells.weight is not None
    weight = cells.weight.copy()
    for side in (cells.truth, ~cells.truth):
        if side.any():
            weight[side] = _capped(cells.scores[side], weight[side])
    return replace(cells, weight=weight)


def _capped(scores: Array, weight: Array) -> Array:
    """New rows will have large amounts too, but at other scores, unless the amounts depend on the score."""
    cap = np.sort(weight)[-1 - int(np.sqrt(len(weight)) / 2)]
    large, ordered = weight > cap, np.sort(scores)
    ranks = (ordered.searchsorted(scores[large]) + ordered.searchsorted(scores[large], "right")) / (2 * len(scores))
    if not large.any() or abs(ranks.mean() - 0.5) * np.sqrt(12 * len(ranks)) > _DEPENDS_ON_SCORE:
        return weight
    # Spread the excess over all rows. The fewer rows it came from, the less of it is kept.
    capped, excess = np.minimum(weight, cap), weight[large] - cap
    returned = excess.sum() * (1 - excess @ excess / excess.sum() ** 2) ** 2
    return capped * (1 + returned / capped.sum())


def _are_ordinary_amounts(tally: Tally, trimmed: Tally) -> bool:
    """Not if a few rows hold most of a class's weight, or if most scores have both labels, as in a table of totals."""
    kept = 2 * trimmed.positives.sum() >= tally.positives.sum() and 2 * trimmed.negatives.sum() >= tally.negatives.sum()
    return bool(kept and np.mean((tally.positives > 0) & (tally.negatives > 0)) <= 0.5)
