"""New scores as a mixture of the labelled positives' and negatives' scores. Only their counts in some bins are used.

The three sets of counts are multinomial. For each positive rate, the shares of both classes in each bin are fitted to
all three, so the noise of the labelled rows is part of every test and interval (a profile likelihood).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import chdtrc, chdtri, expit, logit, xlogy

from .._counts.cuts import sum_below
from .._types import Array

_BINS = 10
# A bin at either end holds about this many labelled rows, since scores that move together show first in the tails.
_ROWS_IN_A_TAIL = 3
# The shares of 1 - level that the two tests may spend on false alarms. The rest is a margin for small counts.
_FOR_RATE = 0.3
_FOR_FIT = 0.2
# Before any new row is seen, the log odds of a positive are thought to move by about this much.
_USUAL_MOVE = 1.5
_LARGEST_LOGIT = 15.0
_NEARLY_EMPTY = 1e-4
_SHIFTS = np.linspace(0.2, 0.8, 9)


class Mixture(NamedTuple):
    """What the counts say of the new positive rate.

    `best` is the rate that fits best, and `shares` are its mixture's shares in each bin. `low` and `high` end the
    interval. `may_be_shift` says that moving all scores together explains a change about as well. `belief` is the
    posterior probability below each of the `rates`.
    """

    best: float
    shares: Array
    low: float
    high: float
    rate_changed: bool
    fits: bool
    may_be_shift: bool
    can_check: bool
    rates: Array
    belief: Array

    @property
    def has_changed(self) -> bool:
        """Whether the new scores differ from the labelled ones, by a new rate or in any other way."""
        return self.rate_changed or not self.fits

    def quantile(self, share: float | Array) -> Array:
        """Return the posterior's quantiles.

        They follow the best fit where it is sharp, and the old rate where it is loose.
        """
        return np.asarray(np.interp(share, self.belief, self.rates))


def bin_edges(scores: Array, truth: Array, weight: Array, sizes: Array) -> Array:
    """Choose inner edges between the labelled scores, at quantiles in which both classes count alike."""
    distinct, index = np.unique(scores.astype(np.float64), return_inverse=True)
    weight_of_class = np.bincount(truth, weight)[truth.astype(np.intp)]
    mass = np.bincount(index, weight / weight_of_class) / 2
    inner = np.searchsorted(np.cumsum(mass) - mass / 2, np.arange(1, _BINS) / _BINS)

    # Cut off a few rows at each end.
    rows_below = sum_below(np.bincount(index, weight)) * sizes.sum() / weight.sum()
    low_tail = np.searchsorted(rows_below, _ROWS_IN_A_TAIL + 0.5) - 1
    high_tail = np.searchsorted(rows_below, rows_below[-1] - _ROWS_IN_A_TAIL - 0.5)

    # Where many rows tie at an end, that tail is what lies beyond them.
    margin = 1e-3 * (distinct[-1] - distinct[0]) or 1e-6 * abs(distinct[0]) or 1e-6
    middles = distinct[:-1] / 2 + distinct[1:] / 2
    edges = np.r_[distinct[0] - margin, middles, distinct[-1] + margin]
    return np.unique(edges[np.r_[inner, low_tail, high_tail]])


def design_effect(cells: Array, weight: Array, examples: Array, groups: Array) -> float:
    """Find by what factor groups raise the variance of the cells' shares at worst (Rao and Scott, 1981)."""
    cells = np.unique(cells, return_inverse=True)[1]
    by_example = sparse.csr_array((weight, (examples, cells)))
    by_group = sparse.csr_array((weight, (groups, cells)))
    centre = np.eye(cells.max() + 1) - np.bincount(cells, weight) / weight.sum()
    centre /= np.sqrt((by_example.T @ by_example).diagonal())
    largest = np.linalg.eigvalsh(centre.T @ (by_group.T @ by_group).toarray() @ centre)[-1]
    # The spread of a few groups understates that of all.
    n_groups = by_group.shape[0]
    return max(1.0, float(largest) * (n_groups + 1) / (n_groups - 1))


def shifted_shares(edges: Array, labelled: Array, new_scores: Array) -> Array:
    """Give the new rows' shares in each bin (columns), after undoing each of some shifts (rows) of the scores.

    The shifts are about those that would give them the `labelled` shares.
    """
    ordered = np.sort(new_scores).astype(np.float64)
    matches = np.quantile(ordered, np.cumsum(labelled)[:-1].clip(0, 1))
    moved = [edges + shift for shift in np.quantile(matches - edges, _SHIFTS)]

    # Probabilities may also have moved on the scale of their logits.
    with np.errstate(invalid="ignore"):
        gaps = logit(matches) - logit(edges)
    gaps = gaps[np.isfinite(gaps)]
    are_probabilities = ordered[0] >= 0 and ordered[-1] <= 1
    if are_probabilities and len(gaps):
        has_logit = (edges > 0) & (edges < 1)
        for shift in np.quantile(gaps, _SHIFTS):
            moved.append(np.where(has_logit, expit(logit(edges) + shift), edges))

    below = ordered.searchsorted(moved)
    return np.diff(below, prepend=0, append=len(ordered)) / len(ordered)


def fit_mixture(counts: Array, shifted: Array, old_rate: float, level: float) -> Mixture:
    """Fit and test the mixture.

    The rows of `counts` are the independent negatives, positives and new rows in each bin. `shifted` holds the rival
    explanations of `shifted_shares`.
    """
    n_bins = int(np.count_nonzero(counts.sum(axis=0)))
    alpha = 1 - level
    old = logit(old_rate)
    sizes = counts.sum(axis=1)
    n_negatives, n_positives, _ = sizes

    # Profile the likelihood over the new log odds. Of equal fits, take the nearest to the old rate.
    old_error = np.sqrt(1 / n_negatives + 1 / n_positives)
    logits, deviance, shares = _profile(counts + _NEARLY_EMPTY, old, old_error)
    rates = expit(logits)
    best = int(np.argmin(deviance + 1e-6 * np.abs(logits - old)))
    misfit = deviance[best]
    excess = deviance - misfit

    # The interval reaches one step of the grid beyond the rates that are not rejected.
    pooled = counts.sum(axis=0) / counts.sum()
    strength = _deviance(counts, pooled).sum() - misfit
    limit = _critical_value(alpha, n_bins, strength)
    inside = np.flatnonzero(excess <= limit)
    padded = np.r_[0, rates, 1]

    # Test for a new rate. The old one is an estimate too, from the numbers of labelled positives and negatives.
    moved = logits - old + np.log(n_positives / n_negatives)
    if_unchanged = excess + _deviance(sizes[:2], expit(np.column_stack([-moved, moved])))
    rate_changed = if_unchanged.min() > _critical_value(_FOR_RATE * alpha, n_bins, strength)

    # Test the fit. A test of every bin is slow to see a shift, which looks like a new rate, so compare the two also.
    lead_over_shift = np.inf
    if rate_changed and n_bins > 2:
        lead_over_shift = _deviance_of_shift(counts, shifted, old_rate) - misfit
    margin = chdtri(1, alpha / 2)
    fits_every_bin = misfit <= chdtri(max(n_bins - 2, 1), _FOR_FIT * alpha)

    # The likelihood is flattened to agree with the interval. Student's tails let a sharp one overrule the prior.
    likelihood = np.exp(-excess / 2 * chdtri(1, alpha) / limit)
    prior = (1 + ((logits - old) / _USUAL_MOVE) ** 2 / 4) ** -2.5
    density = likelihood * prior
    belief = sum_below(np.diff(logits) * (density[1:] + density[:-1]))

    return Mixture(
        best=float(rates[best]),
        shares=shares[best],
        low=float(padded[inside[0]]),
        high=float(padded[inside[-1] + 2]),
        rate_changed=bool(rate_changed),
        fits=bool(fits_every_bin and lead_over_shift > -margin),
        may_be_shift=bool(lead_over_shift < margin),
        can_check=n_bins > 2,
        rates=rates,
        belief=belief / belief[-1],
    )


def _deviance_of_shift(counts: Array, shifted: Array, old_rate: float) -> float:
    """Give the least deviance of the labelled rows and the shifted new ones as one population."""
    sizes = counts.sum(axis=1)
    # Mix the two classes at the old rate, and scale the mix to its effective number of rows.
    mix = np.array([1 - old_rate, old_rate])
    effective_rows = 1 / (mix**2 / sizes[:2]).sum()
    labelled = effective_rows * (mix / sizes[:2]) @ counts[:2]

    new = shifted * sizes[2]  # (n_shifts, n_bins)
    pooled = (labelled + new) / (labelled.sum() + sizes[2])
    deviance = _deviance(labelled, pooled) + _deviance(new, pooled)
    return float(deviance.min())


def _profile(counts: Array, old: float, old_error: float) -> tuple[Array, Array, Array]:
    """Choose log odds that lie close together where they are likely, and give the deviance and the mixture at each."""
    everywhere = np.linspace(-_LARGEST_LOGIT, _LARGEST_LOGIT, 61)
    near_old = old + old_error * np.linspace(-4, 4, 41)
    logits = np.union1d(everywhere, near_old)

    # Refine the likely stretch twice, evenly in the rate and in its logit.
    for n_more in (30, 120):
        deviance, _ = _fit_at(counts, logits)
        likely = np.flatnonzero(deviance < deviance.min() + 30)
        first = logits[max(likely[0] - 1, 0)]
        last = logits[min(likely[-1] + 1, len(logits) - 1)]
        by_rate = logit(np.linspace(expit(first), expit(last), n_more))
        by_logit = np.linspace(first, last, n_more // 2)
        logits = np.unique(np.r_[logits, by_rate, by_logit])

    deviance, mix = _fit_at(counts, logits)
    return logits, deviance, mix


def _fit_at(counts: Array, logits: Array) -> tuple[Array, Array]:
    """Give the least deviance at each log odds of a positive, and the mixture that reaches it.

    Given a Lagrange multiplier, the odds in each bin solve a quadratic. Bisection finds the multiplier.
    """
    negatives, positives, new = counts
    log_multiplier = np.zeros((len(logits), 1))
    for step in 32 * 0.5 ** np.arange(48):
        # The quadratic's positive root, written with arcsinh so that nothing cancels.
        multiplier = np.exp(log_multiplier)
        linear_term = multiplier * (negatives + new) - (positives + new)
        scaled = linear_term / (2 * np.sqrt(positives * negatives * multiplier))
        odds = np.sqrt(positives / (negatives * multiplier)) * np.exp(-np.arcsinh(scaled))

        # Move the multiplier towards the one whose classes have the wanted odds in all.
        negative_mass = counts.sum(axis=0) / (multiplier * odds + 1)
        masses = np.array([negative_mass, odds * negative_mass])  # (2, n_logits, n_bins)
        totals = masses.sum(axis=2, keepdims=True)
        log_multiplier += step * np.sign(np.log(totals[1] / totals[0]) - logits[:, None])

    negative_shares, positive_shares = masses / totals
    mix = expit(-logits)[:, None] * negative_shares + expit(logits)[:, None] * positive_shares
    labelled_deviance = _deviance(negatives, negative_shares) + _deviance(positives, positive_shares)
    return labelled_deviance + _deviance(new, mix), mix


def _deviance(counts: Array, shares: Array) -> Array:
    """Give twice the log likelihood that some shares lose against the counts' own."""
    own = counts / counts.sum(axis=-1, keepdims=True)
    return 2 * (xlogy(counts, own) - xlogy(counts, shares)).sum(axis=-1)


def _critical_value(alpha: float, n_bins: int, strength: float) -> float:
    """Say how far above its least the deviance of the true rate may lie (Moreira's conditional likelihood ratio, 2003).

    With strong scores it is a quantile of chi-squared. With weak ones, noise passes for a difference between the
    classes, and it is larger. `strength` is the deviance that is gained by letting the classes differ at all.
    """
    if n_bins < 2 or strength <= chdtri(n_bins - 1, alpha):
        return np.inf
    # Average over evenly spaced quantiles of the deviance that noise in the other bins gives.
    others = np.zeros(1)
    if n_bins > 2:
        others = chdtri(n_bins - 2, (np.arange(500) + 0.5) / 500)
    room = np.maximum(1 - others / strength, 0)

    def missed(limit: float) -> float:
        return float(chdtrc(1, limit * room).mean() - alpha)

    if missed(strength) >= 0:
        return np.inf
    return float(brentq(missed, 0, strength))
