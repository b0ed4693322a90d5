"""New scores as a mixture of the labelled positives' and negatives' scores. Only their counts in some bins are used.

The three sets of counts are multinomial. For each positive rate, the shares of both classes in each bin are fitted to
all three, so the noise of the labelled rows is part of every test and interval (a profile likelihood).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import chdtrc, chdtri, expit, logit, xlogy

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
        """The posterior's quantiles. They follow the best fit where it is sharp, and the old rate where it is loose."""
        return np.asarray(np.interp(share, self.belief, self.rates))


def bin_edges(scores: Array, truth: Array, weight: Array, sizes: Array) -> Array:
    """Inner edges between the labelled scores, at quantiles in which both classes count alike."""
    distinct, index = np.unique(scores.astype(np.float64), return_inverse=True)
    mass = np.bincount(index, weight / np.bincount(truth, weight)[truth.astype(np.intp)]) / 2
    inner = np.searchsorted(np.cumsum(mass) - mass / 2, np.arange(1, _BINS) / _BINS)
    rows = np.r_[0, np.cumsum(np.bincount(index, weight))] * sizes.sum() / weight.sum()
    tails = np.searchsorted(rows, _ROWS_IN_A_TAIL + 0.5) - 1, np.searchsorted(rows, rows[-1] - _ROWS_IN_A_TAIL - 0.5)
    # Where many rows tie at an end, that tail is what lies beyond them.
    margin = 1e-3 * (distinct[-1] - distinct[0]) or 1e-6 * abs(distinct[0]) or 1e-6
    cuts = np.r_[distinct[0] - margin, distinct[:-1] / 2 + distinct[1:] / 2, distinct[-1] + margin]
    return np.unique(cuts[np.r_[inner, tails]])


def design_effect(cells: Array, weight: Array, examples: Array, groups: Array) -> float:
    """How many times groups raise the variance of the cells' shares, in the worst direction (Rao and Scott, 1981)."""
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
    """The new rows' shares in each bin (columns), after undoing each of some shifts of the scores or their logits.

    The shifts are about those that would give them the `labelled` shares.
    """
    ordered = np.sort(new_scores).astype(np.float64)
    matches = np.quantile(ordered, np.cumsum(labelled)[:-1].clip(0, 1))
    moved = [edges + shift for shift in np.quantile(matches - edges, _SHIFTS)]
    with np.errstate(invalid="ignore"):
        gaps = logit(matches) - logit(edges)
    if ordered[0] >= 0 and ordered[-1] <= 1 and np.isfinite(gaps).any():
        shifts = np.quantile(gaps[np.isfinite(gaps)], _SHIFTS)
        moved += [np.where((edges > 0) & (edges < 1), expit(logit(edges) + shift), edges) for shift in shifts]
    return np.diff(ordered.searchsorted(moved), prepend=0, append=len(ordered)) / len(ordered)


def fit_mixture(counts: Array, shifted: Array, old_rate: float, level: float) -> Mixture:
    """Fit and test the mixture.

    The rows of `counts` are the independent negatives, positives and new rows in each bin. `shifted` holds the rival
    explanations of `shifted_shares`.
    """
    n_bins = int(np.count_nonzero(counts.sum(axis=0)))
    alpha = 1 - level
    old = logit(old_rate)
    sizes = counts.sum(axis=1)
    logits, deviance, shares = _profile(counts + _NEARLY_EMPTY, old, np.sqrt(1 / sizes[0] + 1 / sizes[1]))
    best = int(np.argmin(deviance + 1e-6 * np.abs(logits - old)))
    misfit = deviance[best]
    excess = deviance - deviance[best]
    strength = _deviance(counts, counts.sum(axis=0) / counts.sum()).sum() - misfit
    limit = _critical_value(alpha, n_bins, strength)

    # The old rate is an estimate too, from the numbers of labelled positives and negatives.
    moved = logits - old + np.log(sizes[1] / sizes[0])
    if_unchanged = excess + _deviance(sizes[:2], expit(np.column_stack([-moved, moved])))
    rate_changed = if_unchanged.min() > _critical_value(_FOR_RATE * alpha, n_bins, strength)

    # The likelihood is flattened to agree with the interval. Student's tails let a sharp one overrule the prior.
    density = np.exp(-excess / 2 * chdtri(1, alpha) / limit) / (1 + ((logits - old) / _USUAL_MOVE) ** 2 / 4) ** 2.5
    belief = np.r_[0, np.cumsum(np.diff(logits) * (density[1:] + density[:-1]))]
    rates = expit(logits)
    inside = np.flatnonzero(excess <= limit)
    ends = np.r_[0, rates, 1]

    # A test of every bin is slow to see a shift, which looks much like a new rate. So the two are also compared.
    if rate_changed and n_bins > 2:
        lead = _deviance_of_shift(counts, shifted, old_rate) - misfit
    else:
        lead = np.inf
    margin = chdtri(1, alpha / 2)
    fits = misfit <= chdtri(max(n_bins - 2, 1), _FOR_FIT * alpha) and lead > -margin
    return Mixture(
        float(rates[best]),
        shares[best],
        float(ends[inside[0]]),
        float(ends[inside[-1] + 2]),
        bool(rate_changed),
        bool(fits),
        bool(lead < margin),
        n_bins > 2,
        rates,
        belief / belief[-1],
    )


def _deviance_of_shift(counts: Array, shifted: Array, old_rate: float) -> float:
    """The least deviance of the labelled rows and the shifted new ones as one population."""
    sizes = counts.sum(axis=1)
    mix = np.array([1 - old_rate, old_rate])
    labelled = mix / sizes[:2] @ counts[:2] / (mix**2 / sizes[:2]).sum()
    new = shifted * sizes[2]
    pooled = (labelled + new) / (labelled.sum() + sizes[2])
    return float((_deviance(labelled, pooled) + _deviance(new, pooled)).min())


def _profile(counts: Array, old: float, old_error: float) -> tuple[Array, Array, Array]:
    """Log odds that lie close together where they are likely, and the deviance and the mixture at each."""
    logits = np.union1d(np.linspace(-_LARGEST_LOGIT, _LARGEST_LOGIT, 61), old + old_error * np.linspace(-4, 4, 41))
    for n_more in (30, 120):
        deviance = _fit_at(counts, logits)[0]
        likely = np.flatnonzero(deviance < deviance.min() + 30)
        first, last = logits[np.clip([likely[0] - 1, likely[-1] + 1], 0, len(logits) - 1)]
        even = logit(np.linspace(expit(first), expit(last), n_more))
        logits = np.unique(np.r_[logits, even, np.linspace(first, last, n_more // 2)])
    return logits, *_fit_at(counts, logits)


def _fit_at(counts: Array, logits: Array) -> tuple[Array, Array]:
    """The least deviance at each log odds of a positive, and the mixture that reaches it.

    Given a Lagrange multiplier, the odds in each bin solve a quadratic. Bisection finds the multiplier.
    """
    negatives, positives, new = counts
    exponent = np.zeros((len(logits), 1))
    for step in 32 * 0.5 ** np.arange(48):
        factor = np.exp(exponent)
        linear = (factor * (negatives + new) - (positives + new)) / (2 * np.sqrt(positives * negatives * factor))
        odds = np.sqrt(positives / (negatives * factor)) * np.exp(-np.arcsinh(linear))
        of_negatives = counts.sum(axis=0) / (factor * odds + 1)
        masses = np.array([of_negatives, odds * of_negatives])
        totals = masses.sum(axis=2, keepdims=True)
        exponent += step * np.sign(np.log(totals[1] / totals[0]) - logits[:, None])
    shares = masses / totals
    mix = expit(-logits)[:, None] * shares[0] + expit(logits)[:, None] * shares[1]
    return _deviance(negatives, shares[0]) + _deviance(positives, shares[1]) + _deviance(new, mix), mix


def _deviance(counts: Array, shares: Array) -> Array:
    """Twice the log likelihood that some shares lose against the counts' own."""
    return 2 * (xlogy(counts, counts / counts.sum(axis=-1, keepdims=True)) - xlogy(counts, shares)).sum(axis=-1)


def _critical_value(alpha: float, n_bins: int, strength: float) -> float:
    """How far above its least the deviance of the true rate may lie (Moreira's conditional likelihood ratio, 2003).

    With strong scores it is a quantile of chi-squared. With weak ones, noise passes for a difference between the
    classes, and it is larger. `strength` is the deviance that is gained by letting the classes differ at all.
    """
    if n_bins < 2 or strength <= chdtri(n_bins - 1, alpha):
        return np.inf
    others = chdtri(n_bins - 2, (np.arange(500) + 0.5) / 500) if n_bins > 2 else np.zeros(1)
    room = np.maximum(1 - others / strength, 0)

    def missed(limit: float) -> float:
        return float(chdtrc(1, limit * room).mean() - alpha)

    if missed(strength) >= 0:
        return np.inf
    return float(brentq(missed, 0, strength))
