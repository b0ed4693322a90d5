"""The game on its full matrix, with a row and a column for every 0/1 vector. It shares no code with the package."""

# ruff: noqa: E741

from itertools import product
from math import sqrt

import numpy as np
from scipy.optimize import linprog

# Of t true positives, k predicted and l actual positives, in n rows; then the special cases that the authors use.
METRICS = {
    "accuracy": (lambda t, k, l, n: (n - k - l + 2 * t) / n, "none"),
    "f1": (lambda t, k, l, n: 2 * t / (k + l), "positive"),
    "f2": (lambda t, k, l, n: 5 * t / (k + 4 * l), "positive"),
    "precision": (lambda t, k, l, n: t / k, "positive"),
    "recall": (lambda t, k, l, n: t / l, "positive"),
    "gpr": (lambda t, k, l, n: t / sqrt(k * l), "positive"),
    "specificity": (lambda t, k, l, n: (n - k - l + t) / (n - l), "negative"),
    "balanced_accuracy": (lambda t, k, l, n: (t / l + (n - k - l + t) / (n - l)) / 2, "both"),
    "informedness": (lambda t, k, l, n: t / l + (n - k - l + t) / (n - l) - 1, "both"),
    "markedness": (lambda t, k, l, n: t / k + (n - k - l + t) / (n - k) - 1, "both"),
    "mcc": (lambda t, k, l, n: (n * t - k * l) / sqrt(k * l * (n - k) * (n - l)), "both"),
    "kappa": (lambda t, k, l, n: 2 * (n * t - k * l) / (k * (n - l) + l * (n - k)), "both"),
}


def score(formula, special_cases, predicted, actual):
    n, k, l = len(actual), int(sum(predicted)), int(sum(actual))
    edges = {"none": (), "positive": (0,), "negative": (n,), "both": (0, n)}[special_cases]
    if k in edges or l in edges:
        return float(k == l)
    try:
        return formula(int(np.dot(predicted, actual)), k, l, n)
    except ZeroDivisionError:
        return 0.0


def brute_force_loss(formula, special_cases, potentials, labels, at_least=None):
    """The loss, from the predictor's side: the most that it can guarantee against every vector of the adversary."""
    vectors = np.array(list(product((0, 1), repeat=len(labels))))
    payoff = np.array([[score(formula, special_cases, h, z) for h in vectors] for z in vectors])
    rows, limits = list(np.c_[-payoff, np.ones(len(vectors))]), list(-vectors @ potentials)
    for name, bound in (at_least or {}).items():
        rows.append([*(-score(*METRICS[name], h, labels) for h in vectors), 0])
        limits.append(-bound)
    is_value = np.arange(len(vectors) + 1) == len(vectors)
    result = linprog(
        -1.0 * is_value,
        A_ub=rows,
        b_ub=limits,
        A_eq=[1.0 - is_value],
        b_eq=[1],
        bounds=[(0, None)] * len(vectors) + [(None, None)],
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    assert result.success
    return result.fun - np.dot(potentials, labels)
