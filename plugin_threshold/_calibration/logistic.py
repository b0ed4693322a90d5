"""Many small Bayesian logistic regressions, fitted at once."""

import numpy as np
from scipy.special import expit, logit

from .._types import Array

_MAX_STEPS = 40
# In logits: the longest Newton step that is trusted, and the one at which a fit has settled.
_LONGEST_STEP = 3.0
_SETTLED = 0.03


def fit_logistic(design: Array, offset: Array, positives: Array, rows: Array) -> tuple[Array, Array]:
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
