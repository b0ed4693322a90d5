"""P(y = 1 | score) over a whole population, from the labels of a few rows that were chosen by their score.

The priors are those of `curves.py`, on the population's axes. Laplace's approximation gives draws as well as a mean.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from .._counts.tally import Tally
from .._types import Array
from .curves import PRIORS, are_steps, fit_logistic, lay_out, normal_ranks, place_on_axes, weights_of
from .steps import locate_steps


@dataclass(frozen=True, eq=False)
class Posterior:
    """The curve of each prior, at bins with these normal quantiles (`ranks`), and the probability of each prior.

    `logits` is (priors, bins). `noise`, of shape (priors, coefficients, bins), turns standard normal numbers into the
    errors of those.
    """

    ranks: Array
    weights: Array
    logits: Array
    noise: Array

    def mean(self) -> Array:
        """Return P(y = 1) in each bin."""
        return self.weights @ expit(self.logits)

    def draw(self, n_draws: int, random: np.random.Generator) -> Array:
        """Draw curves that could have given the labels, as probabilities (n_draws, bins)."""
        priors = random.choice(len(self.weights), n_draws, p=self.weights)
        normal = random.standard_normal((n_draws, self.noise.shape[1]))
        errors = np.einsum("dc,dcb->db", normal, self.noise[priors])
        return expit(self.logits[priors] + errors)


def fit_posterior(labels: Tally, n_rows: Array) -> Posterior:
    """Fit every prior to the labels in some bins, of which most may have none. `n_rows` is each bin's population."""
    size = labels.positives + labels.negatives
    ranks = normal_ranks(labels, n_rows)
    are_probabilities = np.array([labels.scores[0] >= 0 and labels.highest[-1] <= 1])
    axes = place_on_axes(labels, ranks, are_probabilities, shared=None)
    axes["step"], step_cost = _place_step(labels, ranks)

    # All priors have as many waves, so they make one batch.
    usable = are_probabilities[:, None] | [prior.axis != "own" for prior in PRIORS]
    one_part = {name: axis[None] for name, axis in axes.items()}
    ((parts, priors, design, offset),) = lay_out(
        PRIORS, one_part, labels.positives[None], size[None], usable, n_rows[None]
    )
    logits, evidence = fit_logistic(design, offset, labels.positives[None][parts], size[None][parts])
    evidence -= step_cost * are_steps(PRIORS)[priors]
    weights = softmax(evidence + np.log(weights_of(PRIORS)[priors]))

    # The covariance of the coefficients is the inverse of the Hessian.
    variance = size * expit(logits) * expit(-logits)
    hessian = (design * variance[:, None]) @ design.transpose(0, 2, 1) + np.eye(design.shape[1])
    noise = np.linalg.solve(np.linalg.cholesky(hessian), design)
    return Posterior(ranks, weights, logits, noise)


def _place_step(labels: Tally, ranks: Array) -> tuple[Array, float]:
    """Give 1 for the bins above the likeliest step and 0 for the others, and that place's cost in log evidence."""
    seen = np.flatnonzero(labels.positives + labels.negatives)
    seen_only = Tally(labels.scores[seen], labels.positives[seen], labels.negatives[seen])
    (entry,), (cost,) = locate_steps(seen_only, ranks[seen])
    # Between two labels, the step could be anywhere.
    place = (ranks[seen[max(entry - 1, 0)]] + ranks[seen[entry]]) / 2
    return 1.0 * (ranks >= place), cost
