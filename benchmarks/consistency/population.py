"""Simulated populations, and the exact regret of methods on them. The tests use these too."""

from functools import cache
from itertools import product

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression, SGDClassifier

from plugin_threshold import CostWeightedClassifier, OnlineThresholdedClassifier, ThresholdedClassifier, find_threshold

# Restated here, so that the package is not its own judge.
FORMULAS = {
    "f1": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn),
    "jaccard": lambda tp, fp, fn, tn: tp / (tp + fp + fn),
    "h_mean": lambda tp, fp, fn, tn: 2 * tp * tn / (tp * (tn + fp) + tn * (tp + fn)),
    "q_mean": lambda tp, fp, fn, tn: 1 - np.hypot(fp / (fp + tn), fn / (fn + tp)) / np.sqrt(2),
    "mcc": lambda tp, fp, fn, tn: (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
}
# X is standard normal, and P(y = 1 | x) is the logistic function of WEIGHTS @ x + INTERCEPT.
WEIGHTS, INTERCEPT = np.array([1.0, -0.8, 0.6, 0.4, 0.0]), -2.2
FIXED = "fixed threshold of ½"
_FAR = 9.0


def best_of_all(metric, eta, mass):
    """On a finite X: the best value of any classifier, and the value of `find_threshold` on `eta`.

    `eta` has an entry per point, or a row per point with an entry per label.
    """
    cell_mass = np.repeat(mass, eta.size // len(eta))
    positive, negative = cell_mass * eta.ravel(), cell_mass * (1 - eta.ravel())
    flags = _all_classifiers(eta.size)
    with np.errstate(invalid="ignore"):
        counts = flags @ positive, flags @ negative, (1 - flags) @ positive, (1 - flags) @ negative
        best = np.nanmax(FORMULAS[metric.removesuffix("_micro")](*counts))
    # The population as a weighted sample: every point with every labelling.
    labellings = _all_classifiers(eta[0].size).reshape(-1, *eta.shape[1:])
    y, scores = np.concatenate([labellings] * len(eta)), np.repeat(eta, len(labellings), axis=0)
    chance = np.where(y, scores, 1 - scores).reshape(len(y), -1).prod(axis=1)
    found = find_threshold(y, scores, metric, sample_weight=chance * np.repeat(mass, len(labellings)))
    return float(best), found.value


def draw(n_rows, seed):
    """The last column is 1, since scikit-learn's averaged SGD restarts its own intercept at each batch."""
    random = np.random.default_rng([seed, n_rows])
    X = random.normal(size=(n_rows, len(WEIGHTS)))
    return np.c_[X, np.ones(n_rows)], (random.random(n_rows) < expit(X @ WEIGHTS + INTERCEPT)).astype(int)


def unequal_spreads(n_rows, seed):
    """Negatives are standard normal. The 5% of positives are tight in one feature and widely spread in the other."""
    random = np.random.default_rng([seed, n_rows])
    X, y = random.normal(size=(n_rows, 2)), random.random(n_rows) < 0.05
    return np.where(y[:, None], 1.5 + X * [0.3, 3.0], X), y.astype(int)


def methods(metric):
    """The methods to compare, for the rows of `draw`."""
    batch = LogisticRegression(fit_intercept=False, solver="newton-cholesky")
    steps = {"learning_rate": "invscaling", "eta0": 0.5, "average": True}
    online = SGDClassifier("log_loss", alpha=1e-8, fit_intercept=False, random_state=0, **steps)
    return {
        "plug-in, exhaustive": ThresholdedClassifier(batch, metric, search="exhaustive", cv=0.5),
        "plug-in, gradient": ThresholdedClassifier(batch, metric, search="gradient", cv=0.5),
        "weighted": CostWeightedClassifier(batch, metric, cv=0.5),
        "online, default": OnlineThresholdedClassifier(online, metric, shuffle=False),
        "online, OCMO": OnlineThresholdedClassifier(online, metric, search="gradient", shuffle=False),
        FIXED: batch,
    }


def value_of_half_space(direction, cut, metric):
    """The metric of the classifier ``direction @ x >= cut`` on the whole population, by quadrature."""
    length = np.linalg.norm(direction)
    along, edge = WEIGHTS @ direction / length, np.clip(cut / length, -_FAR, _FAR)
    across = np.sqrt(max(WEIGHTS @ WEIGHTS - along**2, 0))
    (nodes, node_weights), (others, other_weights) = _quadrature()
    sides = []
    for low, high in ((edge, _FAR), (-_FAR, edge)):
        u = low + (high - low) * (nodes + 1) / 2
        mass = node_weights * (high - low) / 2 * norm.pdf(u)
        eta = expit(along * u[:, None] + across * others + INTERCEPT) @ other_weights / other_weights.sum()
        sides += [mass @ eta, mass @ (1 - eta)]
    return FORMULAS[metric](*sides)


@cache
def best_value(metric):
    """The value of the best threshold on the true probability."""
    return -minimize_scalar(lambda cut: -value_of_half_space(WEIGHTS, cut, metric), bounds=(-3, 5)).fun


def regret(classifier, metric):
    """How far a fitted linear classifier, wrapped or not, falls short of the best."""
    *direction, intercept = getattr(classifier, "estimator_", classifier).coef_[0]
    cut = logit(min(getattr(classifier, "threshold_", 0.5), 1)) - intercept
    return best_value(metric) - value_of_half_space(np.array(direction), cut, metric)


@cache
def _all_classifiers(n_points):
    return np.array(list(product([0, 1], repeat=n_points)))


@cache
def _quadrature():
    return np.polynomial.legendre.leggauss(80), np.polynomial.hermite_e.hermegauss(40)
