"""Simulated populations for every form and average, and ways to draw a sample from one."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtri, softmax

from plugin_threshold import Metric
from plugin_threshold.metrics import cost_matrix

N_ROWS = 60_000
GROUP_SIZE = 5
DESIGNS = ("plain rows", "sampling weights", "amounts", "groups")
# In standard deviations, between the scores of the classes.
MODELS = {"ordinary": 2.0, "nearly perfect": 5.0}


class Population(NamedTuple):
    y: np.ndarray
    scores: np.ndarray
    segments: np.ndarray
    amounts: np.ndarray


class Case(NamedTuple):
    """A kind of labels, the options of a rule, and how many rows are few and many. Many give a part 100 positives."""

    labels: str
    options: dict[str, Any]
    sizes: tuple[int, int] = (200, 1000)


RATES = {
    "two classes": np.array([0.15]),
    "4 labels": np.array([0.11, 0.15, 0.2, 0.3]),
    "20 labels": np.linspace(0.01, 0.13, 20),
    "150 labels": np.geomspace(0.002, 0.05, 150),
}
SHARES = np.array([0.6, 0.28, 0.12])
ONE_COSTLY_ERROR = cost_matrix([[0, 1, 2], [1, 0, 1], [100, 1, 0]])
BY_SEGMENT = {"form": "segments"}
CASES = {
    "F1": Case("two classes", {"metric": "f1"}),
    "a cost": Case("two classes", {"metric": Metric("(fp + 5 * fn) / n", greater_is_better=False)}),
    "precision at a recall": Case("two classes", {"metric": "precision", "constraints": "recall >= 0.8"}),
    "segments, pooled": Case("two classes", BY_SEGMENT | {"metric": "f1"}, (400, 2200)),
    "segments, macro": Case("two classes", BY_SEGMENT | {"metric": "f1_macro"}, (400, 2200)),
    "segments, each recall": Case(
        "two classes", BY_SEGMENT | {"metric": "precision", "constraints": "each(recall) >= 0.8"}, (400, 2200)
    ),
    "undecided zone": Case(
        "two classes", {"form": "abstain", "metric": "error_rate", "constraints": "abstain_rate <= 0.1"}
    ),
    "micro F1": Case("4 labels", {"metric": "f1_micro"}, (60, 1000)),
    "macro F1": Case("4 labels", {"metric": "f1_macro"}, (150, 1000)),
    "weighted F1, shared": Case("4 labels", {"metric": "f1_weighted", "per_label": False}, (150, 1000)),
    "instance F1": Case("4 labels", {"metric": "f1_samples"}, (100, 1000)),
    "relative": Case("4 labels", {"metric": "f1_samples", "form": "relative"}, (100, 1000)),
    "macro F1, 20 labels": Case("20 labels", {"metric": "f1_macro"}, (150, 600)),
    "macro F1, 150 labels": Case("150 labels", {"metric": "f1_macro"}, (200, 500)),
    "class weights, macro F1": Case("classes", {"metric": "f1_macro"}),
    "class weights, MCC": Case("classes", {"metric": "mcc"}),
    "least cost": Case("classes", {"metric": ONE_COSTLY_ERROR}, (300, 1000)),
    "top class or undecided": Case(
        "classes", {"form": "abstain", "metric": "precision_micro", "constraints": "abstain_rate <= 0.2"}
    ),
    "grades, kappa": Case("grades", {"form": "grades", "metric": "quadratic_kappa"}),
    "grades, one costly error": Case("grades", {"form": "grades", "metric": ONE_COSTLY_ERROR}, (300, 1000)),
}


@cache
def population(labels: str, distance: float, *, grouped: bool) -> Population:
    """Make rows whose neighbours, if they are `grouped`, share part of their labels' and their scores' noise."""
    random = np.random.default_rng(0)
    n_rows = N_ROWS // 3 if labels == "150 labels" else N_ROWS

    def noise(n_columns):
        own = random.normal(size=(n_rows, n_columns))
        shared = np.repeat(random.normal(size=(n_rows // GROUP_SIZE, n_columns)), GROUP_SIZE, axis=0)
        return (own + shared) / np.sqrt(2) if grouped else own

    if labels in RATES:
        rates = RATES[labels]
        y = 1 * (noise(len(rates)) < ndtri(rates))
        margins = distance * y + noise(len(rates))
        scores = expit(distance * (margins - distance / 2) + np.log(rates / (1 - rates)))
    else:
        y = np.digitize(noise(1), ndtri(SHARES.cumsum()[:-1]))
        if labels == "grades":
            scores = y + noise(1) / distance
        else:
            scores = softmax(distance * (0.7 * distance * (y == np.arange(3)) + noise(3)) + np.log(SHARES), axis=1)
    segments = np.repeat(random.integers(3, size=n_rows // GROUP_SIZE), GROUP_SIZE)
    return Population(y.squeeze(), scores.squeeze(), segments, random.lognormal(0, 1, n_rows))


def draw(everyone: Population, design: str, n_rows: int, random: np.random.Generator) -> tuple[np.ndarray, dict]:
    """Draw the indices of some rows, and give the weights or the groups that go with them."""
    if design == "groups":
        groups = random.integers(len(everyone.y) // GROUP_SIZE, size=n_rows // GROUP_SIZE)
        rows = (GROUP_SIZE * groups[:, None] + np.arange(GROUP_SIZE)).ravel()
        return rows, {"groups": np.arange(len(rows)) // GROUP_SIZE}
    if design == "sampling weights":
        # The fifth of the rows with the highest scores is 7.5 times as likely to be labelled.
        top = everyone.scores if everyone.scores.ndim == 1 else everyone.scores[:, 1:].max(axis=1)
        chances = np.where(top > np.quantile(top, 0.8), 7.5, 1.0)
        rows = random.choice(len(top), n_rows, p=chances / chances.sum())
        return rows, {"sample_weight": 1 / chances[rows]}
    rows = random.integers(len(everyone.y), size=n_rows)
    return rows, {"sample_weight": everyone.amounts[rows]} if design == "amounts" else {}
