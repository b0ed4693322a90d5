"""From a model's scores to calibrated probabilities, by a sigmoid or an isotonic curve."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, logit
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import LogisticRegression

from .._counts.cells import Cells
from .._counts.cuts import run_starts
from .._counts.effective import Units, units_of
from .._counts.tally import Tally
from .._inputs.sample import Sample
from .._types import Array

CALIBRATIONS = ("auto", "sigmoid", "isotonic", None)

_FOLDS = 5
# No probability is taken to be nearer than this to 0 or 1.
_EDGE = 1e-15
# A rise in logits over the whole range of scores: it keeps their order where a curve is flat.
_TILT = 1e-6


@dataclass(frozen=True, eq=False)
class Calibration:
    """A probability whose logit is a broken line through (`knots`, `logits`), level at its ends, plus `slope`.

    It is a function of the score, or of the score's logit where that is a probability. With no
    `method` the scores are kept.
    """

    method: str | None
    of_probabilities: bool
    knots: Array = field(default_factory=lambda: np.zeros(1))
    logits: Array = field(default_factory=lambda: np.zeros(1))
    slope: float = 1.0

    def probability(self, scores: Array) -> Array:
        """Return the probability of the positive class."""
        if self.method is None and self.of_probabilities:
            return _require_probabilities(scores).astype(np.float64)
        return expit(self.logit_at(_axis(scores, self.of_probabilities)))

    def logit_at(self, x: Array) -> Array:
        """Return the calibrated logit, at scores or at the logits of probabilities."""
        return np.interp(x, self.knots, self.logits) + self.slope * (x - self.knots[0])


def calibrate(sample: Sample, method: str | None, *, of_probabilities: bool, of_log_odds: bool) -> Calibration:
    """Fit a calibration to held-out scores."""
    may_stay = of_probabilities or of_log_odds
    if method is None and not may_stay:
        raise ValueError(
            "calibration=None takes the model's probabilities as they are, but its scores come from "
            "decision_function, or are not between 0 and 1. Use calibration='auto'."
        )
    cells = Cells(_axis(sample.scores, of_probabilities), sample.truth, sample.weight)
    tally = Tally.of(cells)
    units = units_of(cells, tally)
    if method == "auto":
        method = _choose(_folds(cells, tally, units, sample.row_ids), units, may_stay)
    return _fit(method, tally, units, of_probabilities)


def _fit(method: str | None, tally: Tally, units: Units, of_probabilities: bool) -> Calibration:
    """Fit the curve to the rows, and then shift it by what the weights do to the odds."""
    if method is None:
        return Calibration(None, of_probabilities)
    if not tally.positives.any() or not tally.negatives.any():
        raise ValueError(
            "The rows that count (held out, and with a weight above zero) hold only one class. "
            "Calibration needs rows of both classes."
        )
    knots, logits, slope = _CURVES[method](_softened(tally, units))
    return Calibration(method, of_probabilities, knots, logits + units.log_odds, slope)


def _folds(cells: Cells, tally: Tally, units: Units, row_ids: Array | None) -> list[Tally]:
    """Split the rows into random folds, each as a tally over all the scores."""
    if row_ids is not None:
        # Each class is dealt out in turn, and the copies of a row stay together.
        by_class = row_ids + cells.truth * (row_ids.max() + 1)
        _, place = np.unique(by_class, return_inverse=True)
        fold = place % _FOLDS
        weight = 1.0 if cells.weight is None else cells.weight
        return [Tally.of(replace(cells, weight=weight * (fold == index))) for index in range(_FOLDS)]

    # Dealing out the tally makes the order of the rows irrelevant, and a count the same as that many rows.
    if units.are_counts:
        rows = Tally(tally.scores, tally.positives / units.positive, tally.negatives / units.negative)
    else:
        rows = Tally.of(replace(cells, weight=None))
    random = np.random.default_rng(0)

    def dealt(totals: Array, sizes: Array) -> Array:
        n_in_fold = random.multinomial(np.round(sizes).astype(np.int64), [1 / _FOLDS] * _FOLDS)
        return n_in_fold.T * totals / np.maximum(sizes, 1)  # (n_folds, n_scores)

    positives = dealt(tally.positives, rows.positives)
    negatives = dealt(tally.negatives, rows.negatives)
    return [Tally(tally.scores, positives[fold], negatives[fold]) for fold in range(_FOLDS)]


def _choose(folds: list[Tally], units: Units, may_stay: bool) -> str | None:
    """Choose the simplest method, unless a richer one has a cross-validated log loss a standard error lower."""
    simplest, *richer = [None, *_CURVES] if may_stay else list(_CURVES)
    scores = folds[0].scores
    weight = np.array([(fold.positives, fold.negatives) for fold in folds])  # (n_folds, 2, n_scores)
    rows = weight / np.array([[units.positive], [units.negative]])

    # Cross-validation needs some rows of each class, in more than one fold.
    in_folds = rows.sum(axis=2)
    has_enough = in_folds.sum(axis=0).min() >= _FOLDS - 1e-6
    is_spread = np.count_nonzero(in_folds, axis=0).min() >= 2
    if not (has_enough and is_spread):
        return simplest

    best = simplest
    best_loss = _held_out_loss(simplest, scores, weight, units)
    for method in richer:
        loss = _held_out_loss(method, scores, weight, units)
        saved = best_loss - loss
        mean = np.average(saved, weights=rows)
        variance = np.average((saved - mean) ** 2, weights=rows)
        if mean > np.sqrt(variance / rows.sum()):
            best = method
            best_loss = loss
    return best


def _held_out_loss(method: str | None, scores: Array, weight: Array, units: Units) -> Array:
    """Return the log loss of a row of each fold, class and score, before the weights shift the odds."""
    losses = []
    for index in range(_FOLDS):
        positives, negatives = np.delete(weight, index, axis=0).sum(axis=0)
        seen = positives + negatives > 0
        fitted = _fit(method, Tally(scores[seen], positives[seen], negatives[seen]), units, False)
        logits = fitted.logit_at(scores) - units.log_odds
        losses.append(np.logaddexp(0, [-logits, logits]))
    return np.array(losses)


def _softened(tally: Tally, units: Units) -> Tally:
    """Return the share of all rows at each score, with about one row of each class moved to the other (Platt, 1999).

    That keeps the curves finite when the classes are separated.
    """
    positives = tally.positives / units.positive
    negatives = tally.negatives / units.negative
    ap = positives.sum()
    an = negatives.sum()
    moved = positives / (ap + 2) - negatives / (an + 2)
    return Tally(tally.scores, (positives - moved) / (ap + an), (negatives + moved) / (ap + an))


def _fit_sigmoid(tally: Tally) -> tuple[Array, Array, float]:
    """Fit Platt's sigmoid. Give the score at its centre, the logit there, and the slope."""
    share = tally.positives + tally.negatives
    centre = share @ tally.scores
    scale = share @ np.abs(tally.scores - centre) if len(share) > 1 else 1.0
    x = np.tile((tally.scores - centre) / scale, 2)[:, None]
    weight = np.r_[tally.negatives, tally.positives]
    line = LogisticRegression(C=1e12, solver="newton-cg", tol=1e-8).fit(x, np.repeat([0, 1], len(share)), weight)
    return np.array([centre]), line.intercept_, float(line.coef_[0, 0] / scale)


def _isotonic(tally: Tally) -> tuple[Array, Array, float]:
    """Return a line through the centres of the isotonic steps, which unlike the steps keeps the scores' ranking."""
    share = tally.positives + tally.negatives
    levels = isotonic_regression(tally.positives / share, sample_weight=share)
    starts = run_starts(levels)
    centres = np.add.reduceat(share * tally.scores, starts) / np.add.reduceat(share, starts)
    return centres, _axis(levels[starts], True), _TILT / float(np.ptp(tally.scores) or 1.0)


_CURVES: dict[str, Callable[[Tally], tuple[Array, Array, float]]] = {"sigmoid": _fit_sigmoid, "isotonic": _isotonic}


def _axis(scores: Array, of_probabilities: bool) -> Array:
    scores = scores.astype(np.float64)
    if of_probabilities:
        return logit(np.clip(_require_probabilities(scores), _EDGE, 1 - _EDGE))
    return scores


def _require_probabilities(scores: Array) -> Array:
    if scores.size and (scores.min() < -1e-6 or scores.max() > 1 + 1e-6):
        raise ValueError(
            f"The model's predict_proba runs from {scores.min():g} to {scores.max():g}, so it gives no "
            "probabilities for these rows, although it did in fit. Check the model and its input."
        )
    return scores
