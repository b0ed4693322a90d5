"""P(y = 1 | score) as an average of logistic curves, each weighted by how well it explains the labels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri, softmax

from .._counts.cuts import run_starts
from .._counts.tally import Tally
from .._progress import progress
from .._types import Array
from .steps import locate_steps

_RANK_BINS = 48
_OVERLAP_BINS = 16
_FREQUENCIES = np.arange(1, 13)
_LARGEST_LOGIT = 12.0
_MAX_STEPS = 40
# The axes that are themselves a guess of the logit.
_GUESSES = ("own", "shared")
# Further than the normal quantiles of one part can reach.
_RANKS_APART = 16.0
# So many bins of all priors fit the processor's cache.
_BINS_IN_A_BLOCK = 2000
# In logits: the longest Newton step that is trusted, and the one at which a fit has settled.
_LONGEST_STEP = 3.0
_SETTLED = 0.1


class Prior(NamedTuple):
    """A prior for the curve's logit: a straight line on some axis, plus cosine waves.

    The axis "rank" is the scores' normal quantile and "score" their value, both standardised. On "own"
    (the scores are probabilities) and "shared" (a curve from other labels) the axis is itself a guess
    of the logit. The axis "step" rises by 1 at the likeliest place for a jump, so its slope is the jump's height.
    The waves' sizes fall with frequency to the power `decay`, so small ones need few waves.
    """

    axis: str
    weight: float
    slope: float
    slope_spread: float
    level_spread: float
    wave_spread: float
    decay: float = 1.0
    n_waves: int = len(_FREQUENCIES)


# These were chosen for their regret on real models' scores and on simulated steps; see the benchmarks.
PRIORS = (
    Prior("own", 0.35, 1, 0.02, 0.03, 0),
    Prior("own", 0.25, 1, 0.4, 0.3, 0.5, decay=1.3),
    Prior("rank", 0.30, 1.2, 0.8, 2, 0.3),
    Prior("rank", 0.07, 1.5, 1.5, 2, 0.7, decay=0.6),
    Prior("score", 0.15, 2, 1.5, 2, 0.5, decay=1.5),
    Prior("step", 0.03, 4, 2.5, 2, 0),
    Prior("step", 0.04, 2.5, 1, 2, 1.2, decay=1.5),
)
# For one label among several. They are narrow, since the other labels choose between them.
SHARED_PRIORS = (
    *(Prior("rank", 0.25, slope, 0.1 + slope / 5, 2, 0.1, n_waves=4) for slope in (0.1, 0.4, 0.8, 1.4, 2.5)),
    Prior("shared", 0.5, 1, 0.05, 0.1, 0, n_waves=4),
    Prior("shared", 0.5, 1, 0.2, 0.5, 0.1, n_waves=4),
    Prior("shared", 0.5, 1, 0.4, 1.5, 0.3),
)


class Fits(NamedTuple):
    """The logits that each prior (rows) leads to at some `knots`, and each part's log evidence for each prior.

    The knots and the `ranks` of the entries are on one axis, on which the parts follow each other.
    """

    ranks: Array
    knots: Array
    part_of_knot: Array
    logits: Array
    evidence: Array

    def posterior(self, weights: Array) -> Array:
        """Return each fit's probability in each part (parts, priors), given its prior weight."""
        with np.errstate(divide="ignore"):
            return softmax(self.evidence + np.log(weights), axis=1)

    def average(self, posterior: Array) -> Array:
        """Return the logit at every entry, given each fit's probability in each part."""
        return np.interp(self.ranks, self.knots, np.einsum("kp,pk->k", posterior[self.part_of_knot], self.logits))


class Regressions(NamedTuple):
    """Some logistic regressions: the part and the prior of each, and its arguments of `fit_logistic`."""

    parts: Array
    priors: Array
    design: Array
    offset: Array


def weights_of(priors: Sequence[Prior]) -> Array:
    """Return the priors' own weights."""
    return np.array([prior.weight for prior in priors])


def are_steps(priors: Sequence[Prior]) -> Array:
    """Mark the priors whose curve has a step."""
    return np.array([prior.axis == "step" for prior in priors])


def fit_curves(rows: Tally, priors: Sequence[Prior], shared: Array | None = None) -> Fits:
    """Fit every prior to each part's independent rows. No part is empty. `shared` is a logit for each entry."""
    size = rows.positives + rows.negatives
    ranks = normal_ranks(rows, size)
    steps = locate_steps(rows, ranks)
    are_probabilities = (rows.scores[rows.starts[:-1]] >= 0) & (rows.highest[rows.starts[1:] - 1] <= 1)

    # Pool the entries into a few dozen bins for each part, each at the mean of its rows on every axis.
    bins = _bin_starts(rows, ranks, steps.entries)
    bin_size = np.add.reduceat(size, bins)
    hits = np.add.reduceat(rows.positives, bins)
    axes: dict[str, Array] = {}
    for name, values in place_on_axes(rows, ranks, are_probabilities, shared).items():
        axes[name] = np.add.reduceat(values * size, bins) / bin_size
    starts = bins.searchsorted(rows.starts)
    part_of_knot = np.repeat(np.arange(rows.n_parts), np.diff(starts))
    axes["step"] = 1.0 * (bins >= steps.entries[part_of_knot])

    # Fit all priors to a block of parts at a time.
    takes_any_scores = [prior.axis != "own" for prior in priors]
    logits = np.zeros((len(priors), len(bins)))
    evidence = np.zeros((rows.n_parts, len(priors)))
    for parts, at, is_real in progress([*_blocks(starts)], "block of curves"):
        usable = are_probabilities[parts, None] | takes_any_scores
        block = {name: axis[at] for name, axis in axes.items()}
        found, evidence[parts] = _fit_block(priors, block, hits[at] * is_real, bin_size[at] * is_real, usable)
        logits[:, at[is_real]] = found.transpose(1, 0, 2)[:, is_real]
    evidence -= np.outer(steps.costs, are_steps(priors))

    # Lay the parts side by side on one axis, so that one interpolation serves them all.
    knots = axes["rank"]
    first_knot = rows.at_entries(knots[starts[:-1]])
    last_knot = rows.at_entries(knots[starts[1:] - 1])
    part_of_entry = rows.at_entries(np.arange(rows.n_parts))
    ranks = ranks.clip(first_knot, last_knot) + _RANKS_APART * part_of_entry
    return Fits(ranks, knots + _RANKS_APART * part_of_knot, part_of_knot, logits, evidence)


def place_on_axes(rows: Tally, ranks: Array, are_probabilities: Array, shared: Array | None) -> dict[str, Array]:
    """Place each entry on every axis that a prior can name."""
    scores = rows.middles
    own = logit(scores.clip(0, 1)).clip(-37, 37)

    # Naive Bayes gives logits in the hundreds, which the inverse hyperbolic sine compresses.
    lowest = scores[rows.starts[:-1]]
    highest = scores[rows.starts[1:] - 1]
    largest = np.maximum(np.abs(lowest), np.abs(highest)).clip(np.finfo(np.float64).tiny)
    value = np.where(rows.at_entries(are_probabilities), np.arcsinh(own / 2), scores / rows.at_entries(largest))

    axes = {"rank": ranks, "score": value, "own": own.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)}
    if shared is not None:
        axes["shared"] = shared.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
    return axes


def normal_ranks(rows: Tally, size: Array) -> Array:
    """Give the normal quantile of each entry within its part."""
    above, below = rows.sum_both_ways(size)
    # Each earlier part has one more cut than it has entries.
    cut = np.arange(len(size)) + rows.at_entries(np.arange(rows.n_parts))
    below = below[cut] + size / 2
    above = above[cut + 1] + size / 2

    # Measure from the nearer end, so that the outermost ranks stay finite.
    tail = np.minimum(below, above) / (below + above)
    return np.sign(above - below) * ndtri(np.maximum(tail, 1e-12))


def _bin_starts(rows: Tally, ranks: Array, steps: Array) -> Array:
    """Give the first entry of each bin. Bins are even in normal quantiles, and finer where the labels alternate."""
    firsts = rows.starts[:-1]
    lasts = rows.starts[1:] - 1
    spans = np.maximum(ranks[lasts] - ranks[firsts], 1e-9)
    share = (ranks - rows.at_entries(ranks[firsts])) / rows.at_entries(spans)
    even = run_starts(np.floor(share * _RANK_BINS))

    # Take a fixed number of each part's switches between the classes, evenly from its first to its last.
    switches = np.union1d(run_starts(rows.positives > rows.negatives), firsts)
    first_switch = switches.searchsorted(rows.starts)
    n_later = np.diff(first_switch) - 1
    taken = n_later[:, None] * np.arange(_OVERLAP_BINS) // (_OVERLAP_BINS - 1)  # (n_parts, _OVERLAP_BINS)
    at_switches = switches[first_switch[:-1, None] + taken]

    # The entries on both sides of a step get a bin each, so that interpolating between bins leaves it sharp.
    at_steps = [np.maximum(steps - 1, firsts), steps, np.minimum(steps + 1, lasts)]
    return np.unique(np.concatenate([even, at_switches.ravel(), *at_steps]))


def _blocks(starts: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Yield a few parts of like size at a time: their indices, their bins as rows, and a mask of the real bins."""
    sizes = np.diff(starts)
    order = np.argsort(-sizes, kind="stable")
    done = 0
    while done < len(order):
        columns = np.arange(sizes[order[done]])
        parts = order[done : done + _BINS_IN_A_BLOCK // (len(columns) + len(_FREQUENCIES))]
        done += len(parts)
        # A shorter part repeats its last bin.
        bins = starts[parts, None] + np.minimum(columns, sizes[parts, None] - 1)
        yield parts, bins, columns < sizes[parts, None]


def _fit_block(
    priors: Sequence[Prior], axes: dict[str, Array], hits: Array, size: Array, usable: Array
) -> tuple[Array, Array]:
    """Give the logits (parts, priors, bins) and the log evidence (parts, priors), given a row of bins for each part."""
    logits = np.zeros((*usable.shape, size.shape[1]))
    evidence = np.full(usable.shape, -np.inf)
    for part, index, design, offset in lay_out(priors, axes, hits, size, usable, population=size):
        logits[part, index], evidence[part, index] = fit_logistic(design, offset, hits[part], size[part])
    return logits, evidence


def lay_out(
    priors: Sequence[Prior], axes: dict[str, Array], hits: Array, size: Array, usable: Array, population: Array
) -> Iterator[Regressions]:
    """Write each usable prior of each part as a logistic regression. Those with as many waves come together.

    `usable` is (parts, priors), and the other arrays are (parts, bins). A bin has `size` labels, of which `hits` are
    positive, and stands for `population` rows.
    """
    base = logit((hits.sum(axis=1, keepdims=True) + 0.01) / (size.sum(axis=1, keepdims=True) + 0.02))
    slopes = {name: _standardised(axes[name], size, population) for name in ("rank", "score")}
    slopes["step"] = axes["step"] - _mean(axes["step"], size)
    slopes |= {name: _centred(axes[name], size) for name in _GUESSES if name in axes}
    waves = {name: _waves(axes[name]) for name in ("rank", "score")}
    for n_waves in {prior.n_waves for prior in priors}:
        chosen = usable & [prior.n_waves == n_waves for prior in priors]
        index, part = np.nonzero(chosen.T)
        # Each design is scaled by its prior's spreads, and each offset is its prior's mean.
        design = np.empty((len(part), 2 + n_waves, size.shape[1]))
        offset = np.empty((len(part), size.shape[1]))
        for number, prior in enumerate(priors):
            run = slice(*index.searchsorted([number, number + 1]))
            own = chosen[:, number]
            if run.start < run.stop:
                slope = slopes[prior.axis][own]
                wave = waves.get(prior.axis, waves["rank"])[own, :n_waves]
                design[run, 0] = prior.level_spread
                design[run, 1] = prior.slope_spread * slope
                np.multiply(wave, prior.wave_spread / _FREQUENCIES[:n_waves, None] ** prior.decay, out=design[run, 2:])
                if prior.axis in _GUESSES:
                    offset[run] = axes[prior.axis][own]
                else:
                    offset[run] = base[own] + prior.slope * slope
        yield Regressions(part, index, design, offset)


def _standardised(axis: Array, size: Array, population: Array) -> Array:
    """Centre an axis on the labels, and scale it by the spread of the rows that they stand for."""
    spread = np.sqrt(_mean((axis - _mean(axis, population)) ** 2, population))
    return (axis - _mean(axis, size)) / np.where(spread > 0, spread, 1.0)


def _centred(guess: Array, size: Array) -> Array:
    """Centre a guessed logit, so that its slope turns about the place where it is a probability near 1/2."""
    return guess - _mean(guess, size / np.cosh(guess / 2) ** 2)


def _mean(values: Array, weight: Array) -> Array:
    return (values * weight).sum(axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)


def _waves(axis: Array) -> Array:
    span = np.ptp(axis, axis=1, keepdims=True)
    position = (axis - axis.min(axis=1, keepdims=True)) / np.where(span > 0, span, 1.0)
    return np.sqrt(2) * np.cos(np.pi * position[:, None] * _FREQUENCIES[:, None])


def fit_logistic(design: Array, offset: Array, positives: Array, rows: Array) -> tuple[Array, Array]:
    """Fit ``logit p = offset + beta @ design`` with a standard normal prior on beta, for m designs.

    `design` is (m, coefficients, bins), and the others are (m, bins). Returns each fit's logits, and the
    logarithm of its evidence by Laplace's approximation.
    """
    n_fits, n_coefficients, _ = design.shape
    prior = np.eye(n_coefficients)
    beta = np.zeros((n_fits, n_coefficients))
    hessians = np.empty((n_fits, n_coefficients, n_coefficients))

    # Starting from the data, and not from the prior, is safe however wrong the prior is.
    overall = positives.sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True)
    observed = (positives + 0.5 * overall) / (rows + 0.5)
    logits = logit(observed.clip(1e-6, 1 - 1e-6))

    active = np.arange(n_fits)
    for step in range(_MAX_STEPS):
        # Newton's step, as iteratively reweighted least squares.
        now = logits[active]
        rate = expit(now)
        variance = rows[active] * rate * (1 - rate)
        residual = positives[active] - rows[active] * rate
        hessian = (design * variance[:, None]) @ design.transpose(0, 2, 1) + prior
        response = variance * (now - offset[active]) + residual
        target = np.linalg.solve(hessian, design @ response[..., None])[..., 0]
        change = offset[active] + (target[:, None] @ design)[:, 0] - now
        hessians[active] = hessian

        # The first step leads from the data onto a curve, so it is taken whole.
        if step == 0:
            beta = target
            logits = now + change
            continue

        # Shorten a step that is too long in a bin that still matters.
        matters = variance + np.abs(residual) > 1e-3
        length = np.abs(change * matters).max(axis=1, keepdims=True)
        share = _LONGEST_STEP / np.maximum(length, _LONGEST_STEP)
        beta[active] += share * (target - beta[active])
        logits[active] = now + share * change

        goes_on = length[:, 0] >= _SETTLED
        if not goes_on.any():
            break
        if not goes_on.all():
            active = active[goes_on]
            design = design[goes_on]

    log_likelihood = (positives * logits - rows * np.logaddexp(0, logits)).sum(axis=1)
    log_prior = -(beta**2).sum(axis=1) / 2
    roots = np.linalg.cholesky(hessians).diagonal(axis1=1, axis2=2)
    return logits, log_likelihood + log_prior - np.log(roots).sum(axis=1)
