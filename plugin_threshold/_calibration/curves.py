"""P(y = 1 | score) as an average of logistic curves, each weighted by how well it explains the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri, softmax

from .._counts.cuts import run_starts
from .._types import Array

_RANK_BINS = 48
_OVERLAP_BINS = 16
_FREQUENCIES = np.arange(1, 13)
_LARGEST_LOGIT = 12.0
_MAX_STEPS = 40
# In logits: the longest Newton step that is trusted, and the one at which a fit has settled.
_LONGEST_STEP = 3.0
_SETTLED = 0.03


class Prior(NamedTuple):
    """A prior for the curve's logit: a straight line on some axis, plus cosine waves.

    The axis "rank" is the scores' normal quantile and "score" their value, both standardised. On "own"
    (the scores are probabilities) and "shared" (a curve from other labels) the axis is itself a guess
    of the logit. The waves' sizes fall with frequency to the power `decay`.
    """

    axis: str
    weight: float
    slope: float
    slope_spread: float
    level_spread: float
    wave_spread: float
    decay: float = 1.0


# The weights are about how often each explained real models' scores best; see the benchmarks.
PRIORS = (
    Prior("own", 0.35, 1, 0.02, 0.03, 0),
    Prior("own", 0.25, 1, 0.4, 0.3, 0.7, decay=1.5),
    Prior("rank", 0.20, 1.5, 1, 2, 0.5),
    Prior("rank", 0.05, 1.5, 2, 2, 1.5),
    Prior("score", 0.08, 0.8, 0.5, 2, 0.3),
    Prior("score", 0.05, 3, 1.5, 2, 1, decay=1.5),
    Prior("score", 0.02, 5, 5, 5, 2),
)
# For one label among several. They are narrow, since the other labels choose between them.
SHARED_PRIORS = (
    *(Prior("rank", 0.25, slope, 0.1 + slope / 5, 2, 0.1) for slope in (0.1, 0.4, 0.8, 1.4, 2.5)),
    Prior("shared", 0.5, 1, 0.05, 0.1, 0),
    Prior("shared", 0.5, 1, 0.2, 0.5, 0.1),
    Prior("shared", 0.5, 1, 0.4, 1.5, 0.3),
)


class Fits(NamedTuple):
    """The logits that each prior leads to, at some ranks, and the log evidence for each."""

    ranks: Array
    knots: Array
    logits: Array
    evidence: Array

    def average(self, weights: Array) -> Array:
        """The logit at every score, given the prior weight of each fit."""
        with np.errstate(divide="ignore"):
            return np.interp(self.ranks, self.knots, softmax(self.evidence + np.log(weights)) @ self.logits)


def weights_of(priors: Sequence[Prior]) -> Array:
    """The priors' own weights."""
    return np.array([prior.weight for prior in priors])


def fit_curves(
    scores: Array, positives: Array, negatives: Array, priors: Sequence[Prior], shared: Array | None = None
) -> Fits:
    """Fit every prior to the independent rows at each distinct score. `shared` is a logit per score."""
    rows = positives + negatives
    # From both ends, so that the outermost ranks stay finite.
    below, above = np.cumsum(rows) - rows / 2, np.cumsum(rows[::-1])[::-1] - rows / 2
    ranks = np.sign(above - below) * ndtri(np.maximum(np.minimum(below, above) / rows.sum(), 1e-12))
    starts = _bin_starts(ranks, positives > negatives)
    size, hits = np.add.reduceat(rows, starts), np.add.reduceat(positives, starts)

    def in_bins(values: Array) -> Array:
        return np.add.reduceat(values * rows, starts) / size

    scores = scores.astype(np.float64)
    are_probabilities = scores[0] >= 0 and scores[-1] <= 1
    # Naive Bayes gives logits in the hundreds, which the inverse hyperbolic sine compresses.
    own = np.clip(logit(scores), -37, 37) if are_probabilities else scores / np.abs(scores).max()
    knots = in_bins(ranks)
    axes = {"rank": knots, "score": in_bins(np.arcsinh(own / 2) if are_probabilities else own)}
    axes = {name: _standardised(axis, size) for name, axis in axes.items()}
    guesses = {"own": own if are_probabilities else None, "shared": shared}
    axes |= {n: in_bins(np.clip(g, -_LARGEST_LOGIT, _LARGEST_LOGIT)) for n, g in guesses.items() if g is not None}

    usable = np.array([prior.axis in axes for prior in priors])
    base = logit((hits.sum() + 0.01) / (size.sum() + 0.02))
    waves = {name: _waves(axes[name]) for name in ("rank", "score")}
    models = [_model(prior, axes[prior.axis], size, base, waves) for prior in priors if prior.axis in axes]
    logits, evidence = np.zeros((len(priors), len(size))), np.full(len(priors), -np.inf)
    designs, means = map(np.array, zip(*models, strict=True))
    logits[usable], evidence[usable] = _fit_logistic(designs, means, hits, size)
    return Fits(ranks, knots, logits, evidence)


def _bin_starts(ranks: Array, is_positive: Array) -> Array:
    """Bins that are even in normal quantiles, and finer where the labels alternate."""
    even = run_starts(np.floor((ranks - ranks[0]) / max(np.ptp(ranks), 1e-9) * _RANK_BINS))
    switches = run_starts(is_positive)
    return np.union1d(even, switches[np.linspace(0, len(switches) - 1, _OVERLAP_BINS).astype(int)])


def _model(prior: Prior, axis: Array, size: Array, base: float, waves: dict[str, Array]) -> tuple[Array, Array]:
    """The design, scaled by the prior's spreads, and the prior's mean."""
    if prior.axis in waves:
        mean, wave = base + prior.slope * axis, waves[prior.axis]
    else:
        # Centre the slope term where the prior probability is near 1/2.
        mean, wave = axis, waves["rank"]
        axis = axis - np.average(axis, weights=size / np.cosh(axis / 2) ** 2)
    spreads = prior.wave_spread / _FREQUENCIES**prior.decay
    return np.column_stack([np.full(len(axis), prior.level_spread), prior.slope_spread * axis, wave * spreads]), mean


def _standardised(axis: Array, size: Array) -> Array:
    centred = axis - size @ axis / size.sum()
    return centred / (np.sqrt(size @ centred**2 / size.sum()) or 1.0)


def _waves(axis: Array) -> Array:
    position = (axis - axis.min()) / (np.ptp(axis) or 1.0)
    return np.sqrt(2) * np.cos(np.pi * position[:, None] * _FREQUENCIES)


def _fit_logistic(design: Array, offset: Array, positives: Array, rows: Array) -> tuple[Array, Array]:
    """Fit ``logit p = offset + design @ beta`` with a standard normal prior on beta, for m designs.

    `design` is (m, bins, coefficients) and `offset` (m, bins). Returns each fit's logits, and the
    logarithm of its evidence by Laplace's approximation.
    """
    transposed, prior = design.transpose(0, 2, 1), np.eye(design.shape[2])
    # Starting from the data, and not from the prior, is safe however wrong the prior is.
    start = np.clip((positives + 0.5 * positives.sum() / rows.sum()) / (rows + 0.5), 1e-6, 1 - 1e-6)
    logits = np.broadcast_to(logit(start), offset.shape)
    beta = np.zeros((len(design), design.shape[2], 1))
    for step in range(_MAX_STEPS):
        rate = expit(logits)
        variance, residual = rows * rate * (1 - rate), positives - rows * rate
        hessian = (transposed * variance[:, None]) @ design + prior
        move = np.linalg.solve(hessian, transposed @ (variance * (logits - offset) + residual)[..., None]) - beta
        length = np.full(len(design), np.inf)
        if step > 0:
            matters = variance + np.abs(residual) > 1e-3
            length = (np.abs(design @ move)[..., 0] * matters).max(axis=1)
            move *= (_LONGEST_STEP / np.maximum(length, _LONGEST_STEP))[:, None, None]
        beta += move
        logits = offset + (design @ beta)[..., 0]
        if length.max() < _SETTLED:
            break
    likelihood = (positives * logits - rows * np.logaddexp(0, logits)).sum(axis=1)
    return logits, likelihood - (beta**2).sum(axis=(1, 2)) / 2 - np.linalg.slogdet(hessian)[1] / 2
