"""From a model's scores to probabilities that money can be staked on."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import LogisticRegression

from .._counts.cells import Cells, Tally
from .._counts.cuts import run_starts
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
        """The probability of the positive class."""
        if self.method is None:
            return _require_probabilities(scores).astype(np.float64)
        return expit(self.logit_at(_axis(scores, self.of_probabilities)))

    def logit_at(self, x: Array) -> Array:
        """The calibrated logit, at scores or at the logits of probabilities."""
        return np.interp(x, self.knots, self.logits) + self.slope * (x - self.knots[0])


def calibrate(sample: Sample, method: str | None, *, of_probabilities: bool) -> Calibration:
    """Fit a calibration to held-out scores."""
    if method is None and not of_probabilities:
        raise ValueError(
            "calibration=None takes the model's probabilities as they are, but its scores come from "
            "decision_function. Use calibration='auto'."
        )
    cells = Cells(_axis(sample.scores, of_probabilities), sample.truth, sample.weight)
    if method == "auto":
        method = _choose(cells, sample.row_ids, of_probabilities)
    return _fit(method, cells, of_probabilities)


def _fit(method: str | None, cells: Cells, of_probabilities: bool) -> Calibration:
    if method is None:
        return Calibration(None, of_probabilities)
    if cells.truth.min() == cells.truth.max():
        raise ValueError(
            "The rows that count (held out, and with a weight above zero) hold only one class. "
            "Calibration needs rows of both classes."
        )
    return Calibration(method, of_probabilities, *_CURVES[method](_softened(cells)))


def _choose(cells: Cells, row_ids: Array | None, of_probabilities: bool) -> str | None:
    """The simplest method, unless a richer one has a cross-validated log loss a standard error lower."""
    simplest, *richer = [None, *_CURVES] if of_probabilities else list(_CURVES)
    ids = np.arange(len(cells.truth)) if row_ids is None else row_ids
    if min(len(np.unique(ids[cells.truth == side])) for side in (False, True)) < _FOLDS:
        return simplest
    # Each class is dealt out in turn, and the copies of a row stay together.
    fold = np.unique(ids + cells.truth * (ids.max() + 1), return_inverse=True)[1] % _FOLDS
    share = np.ones(len(ids)) if cells.weight is None else cells.weight
    share = share / share.sum()
    best, best_loss = simplest, _held_out_loss(simplest, cells, fold)
    for method in richer:
        loss = _held_out_loss(method, cells, fold)
        saved = best_loss - loss
        if share @ saved > np.linalg.norm(share * (saved - share @ saved)):
            best, best_loss = method, loss
    return best


def _held_out_loss(method: str | None, cells: Cells, fold: Array) -> Array:
    logits = np.empty(len(fold))
    for held_out in fold == np.arange(_FOLDS)[:, None]:
        weight = None if cells.weight is None else cells.weight[~held_out]
        rest = Cells(cells.scores[~held_out], cells.truth[~held_out], weight)
        logits[held_out] = _fit(method, rest, False).logit_at(cells.scores[held_out])
    return np.logaddexp(0, np.where(cells.truth, -logits, logits))


def _softened(cells: Cells) -> Tally:
    """The share of all weight at each score, with about one row of each class lent to the other (Platt, 1999).

    That keeps the curves finite when the classes are separated.
    """
    tally = cells.tally()
    ap, an = tally.positives.sum(), tally.negatives.sum()
    row = (ap + an) / len(cells.truth)
    lent = tally.positives * row / (ap + 2 * row) - tally.negatives * row / (an + 2 * row)
    return Tally(tally.scores, (tally.positives - lent) / (ap + an), (tally.negatives + lent) / (ap + an))


def _sigmoid(tally: Tally) -> tuple[Array, Array, float]:
    share = tally.positives + tally.negatives
    centre = share @ tally.scores
    scale = share @ np.abs(tally.scores - centre) if len(share) > 1 else 1.0
    x = np.tile((tally.scores - centre) / scale, 2)[:, None]
    weight = np.r_[tally.negatives, tally.positives]
    line = LogisticRegression(C=1e12, solver="newton-cg", tol=1e-8).fit(x, np.repeat([0, 1], len(share)), weight)
    return np.array([centre]), line.intercept_, float(line.coef_[0, 0] / scale)


def _isotonic(tally: Tally) -> tuple[Array, Array, float]:
    """A line through the centres of the isotonic steps, which unlike the steps keeps the scores' ranking."""
    share = tally.positives + tally.negatives
    levels = isotonic_regression(tally.positives / share, sample_weight=share)
    starts = run_starts(levels)
    centres = np.add.reduceat(share * tally.scores, starts) / np.add.reduceat(share, starts)
    return centres, _axis(levels[starts], True), _TILT / float(np.ptp(tally.scores) or 1.0)


_CURVES: dict[str, Callable[[Tally], tuple[Array, Array, float]]] = {"sigmoid": _sigmoid, "isotonic": _isotonic}


def _axis(scores: Array, of_probabilities: bool) -> Array:
    scores = scores.astype(np.float64)
    return logit(np.clip(_require_probabilities(scores), _EDGE, 1 - _EDGE)) if of_probabilities else scores


def _require_probabilities(scores: Array) -> Array:
    if scores.size and (scores.min() < -1e-6 or scores.max() > 1 + 1e-6):
        raise ValueError(
            f"The model's predict_proba runs from {scores.min():g} to {scores.max():g}, so it gives no "
            "probabilities. Fix the model, or pass response_method='decision_function'."
        )
    return scores
