"""Cells with each label replaced by its estimated probability."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, softmax

from .._counts.cells import Cells, Tally
from .._counts.effective import units_of
from .._counts.matrix import MatrixCells, matrix_cells
from .._inputs.sample import Sample
from .._types import Array
from .curves import PRIORS, SHARED_PRIORS, fit_curves, weights_of

SharedCurve = Callable[[Array], Array]

_FEWEST_IN_A_PILE = 20
# In standard deviations of the mean rank of the rows with the largest amounts.
_DEPENDS_ON_SCORE = 2.5
_POOLED_CELLS = 500_000


class Smoothed:
    """The curves fitted to some cells.

    `repeats` is how often each row was held out. `shared` gives the logit that other labels suggest for a score.
    `is_reliable` is False where the weights are such that no smooth curve should be trusted.
    """

    def __init__(self, cells: Cells, repeats: float = 1.0, shared: SharedCurve | None = None) -> None:
        self.tally = evidence = cells.tally()
        units = units_of(cells, evidence if repeats == 1 else None)
        if units.are_counts:
            positives, negatives = evidence.positives / units.positive, evidence.negatives / units.negative
            self.is_reliable = not _has_pile(positives, negatives) and not _has_pile(negatives, positives)
        else:
            cells = _trimmed(cells)
            evidence, units = cells.tally(), units_of(cells, None)
            self.is_reliable = _are_ordinary_amounts(self.tally, evidence)
        # The curve is fitted to independent rows, and what the weights do to the odds is put back after.
        self.units, self.log_odds = units, units.log_odds
        self.positives = evidence.positives / (units.positive * repeats)
        self.negatives = evidence.negatives / (units.negative * repeats)
        self.priors = PRIORS if shared is None else PRIORS + SHARED_PRIORS
        guess = None if shared is None else shared(evidence.scores) - self.log_odds
        self.fits = fit_curves(evidence.scores, self.positives, self.negatives, self.priors, guess)

    def logits(self, weights: Array | None = None) -> Array:
        """The logit of P(y = 1) at each distinct score. `weights` replace those of the priors."""
        return self.fits.average(weights_of(self.priors) if weights is None else weights) + self.log_odds

    def expected(self, logits: Array) -> Tally:
        """The tally to expect of new rows, of the same total weight."""
        tally, rows = self.tally, self.positives + self.negatives
        positives = self.units.positive * rows * expit(logits - self.log_odds)
        negatives = self.units.negative * rows * expit(self.log_odds - logits)
        scale = (tally.positives.sum() + tally.negatives.sum()) / (positives.sum() + negatives.sum())
        return replace(tally, positives=scale * positives, negatives=scale * negatives)

    def deviation(self, logits: Array, between: slice) -> float:
        """By how many standard deviations the positives among some scores differ from the curve."""
        rate, rows = expit(logits[between] - self.log_odds), (self.positives + self.negatives)[between]
        return float(abs(self.positives[between].sum() - rows @ rate) / np.sqrt(rows @ (rate * (1 - rate)) + 1))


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


def _has_pile(own: Array, other: Array) -> bool:
    """Whether a third of a class has one score to itself. At either end that is saturation, which a curve follows."""
    return bool(((own > max(own.sum() / 3, _FEWEST_IN_A_PILE)) & (other == 0))[1:-1].any())


def _are_ordinary_amounts(tally: Tally, trimmed: Tally) -> bool:
    """Not if a few rows hold most of a class's weight, or if most scores have both labels, as in a table of totals."""
    kept = 2 * trimmed.positives.sum() >= tally.positives.sum() and 2 * trimmed.negatives.sum() >= tally.negatives.sum()
    return bool(kept and np.mean((tally.positives > 0) & (tally.negatives > 0)) <= 0.5)


class LabelCurves:
    """A curve per label. How far they follow the curve of all labels is estimated from the labels (empirical Bayes)."""

    def __init__(self, labels: MatrixCells, repeats: float) -> None:
        pooled = Smoothed(_thinned(labels.pooled()), repeats)
        logits = pooled.logits()

        def shared(scores: Array) -> Array:
            return np.interp(scores, pooled.tally.scores, logits)

        each = (labels.cells(label) for label in range(len(labels)))
        self.members = [Smoothed(cells, repeats, shared) if len(cells.scores) else None for cells in each]
        self.weights = _estimate_prior_weights([member for member in self.members if member is not None])

    def of_label(self, label: int) -> tuple[Smoothed, Array]:
        """A label's curves, and the logit of P(y = 1) at each of its distinct scores."""
        member = self.members[label]
        assert member is not None
        return member, member.logits(self.weights)


def class_probabilities(sample: Sample, repeats: float) -> Array | None:
    """Each row's probability of each class, from curves of each class against the rest, if they are reliable."""
    scores = sample.scores
    if scores.min() < 0 or scores.max() > 1:
        scores = softmax(scores.astype(np.float64), axis=1)
    truth = sample.truth[:, None] == np.arange(scores.shape[1])
    family = LabelCurves(matrix_cells(truth, scores, sample.weight, 0, by_label=True), repeats)
    if not all(member and member.is_reliable for member in family.members):
        return None
    curves = map(family.of_label, range(scores.shape[1]))
    columns = [
        expit(logits)[own.tally.scores.searchsorted(s)] for (own, logits), s in zip(curves, scores.T, strict=True)
    ]
    probabilities = np.maximum(np.column_stack(columns), 1e-300) * truth.any(axis=0)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _estimate_prior_weights(members: Sequence[Smoothed]) -> Array:
    """The priors' weights that best explain all labels, by expectation-maximisation from their own."""
    own = weights_of(members[0].priors)
    evidence, weights = np.array([member.fits.evidence for member in members]), own
    for _ in range(20):
        weights = own + softmax(evidence + np.log(weights), axis=1).sum(axis=0)
    return weights


def _thinned(cells: Cells) -> Cells:
    """Evenly spaced scores of each class, whatever the order of the rows."""
    if len(cells.scores) <= _POOLED_CELLS or cells.weight is not None:
        return cells
    step = -(-len(cells.scores) // _POOLED_CELLS)
    sides = [np.sort(cells.scores[cells.truth == side])[step // 2 :: step] for side in (False, True)]
    return Cells(np.concatenate(sides), np.repeat([False, True], [len(side) for side in sides]))
