"""Three ways to choose the class weights of stochastic gradient descent, so that it improves a metric.

SPADE and STAMP are from Narasimhan, Kar and Jain, "Optimizing Non-decomposable Performance Measures: A Tale of Two
Classes", ICML 2015. Both reward a row with min(1, m), where m is its margin: its score, negated for a negative row.

SPADE is for a metric that is concave in the true positive and true negative rates. Such a metric is the least of a set
of weighted sums A * TPR + B * TNR, plus constants. For each batch:

1. Take a gradient step on the rewards, with weights A and B for the two classes as wholes.
2. Move A and B toward the class whose reward was lower, and project them back onto the metric's set.

STAMP is for a ratio of linear functions, such as F1. It alternates two stages, which double in length:

1. Train with fixed class weights.
2. Freeze the model, and measure the metric on its rewards. The slopes at that level are the next class weights.

Our running form takes any metric. It uses the logistic loss, and the slopes at running counts of its own decisions.
The papers step once for each row and bound the norm of the weights. We step once for each batch, and set no bound.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy.special import expit

from .._counts.confusion import Confusion, count_decisions
from .._reweighting import (
    class_weights,
    is_same_metric,
    require,
    running_rate,
    should_reweigh,
)
from .._types import Array
from ..metrics._objective import Objective
from ..metrics._properties import is_kinked, is_linear_fractional

_DUAL_STEP = 0.1
_FIRST_STAGE = 100
_THETA = np.linspace(0, 1, 513)
_EDGE_OF_H_MEAN = 2 * np.column_stack([_THETA**2, (1 - _THETA) ** 2])


@dataclass
class Method(ABC):
    """The class weights, c+ and c-, and what they are learnt from."""

    weights: Array = field(default_factory=lambda: np.ones(2))
    n_batches: int = 0
    n_rows: int = 0
    kinked: bool = False

    # Whether the model is the average of its iterates, and whether each feature has its own step size.
    averages: ClassVar[bool] = True
    uses_adagrad: ClassVar[bool] = False

    @abstractmethod
    def start(self, objective: Objective) -> None:
        """Refuse a metric that the method cannot take."""

    @abstractmethod
    def step(self, objective: Objective, margins: Array, truth: Array) -> Array | None:
        """Say how much each row wants a larger margin, or None to leave the model alone. Then learn from the batch."""

    def _weight_of(self, truth: Array) -> Array:
        return np.where(truth, self.weights[0], self.weights[1])

    def _reweigh(self, objective: Objective, counts: Array) -> None:
        self.weights = class_weights(objective.utility_of, Confusion(*counts[:, None]), kinked=self.kinked)[:, 0]


@dataclass
class Spade(Method):
    """`dual` holds A and B."""

    dual: Array = field(default_factory=lambda: np.full(2, 0.5))
    n_positives: int = 0
    metric: str = ""

    def start(self, objective: Objective) -> None:
        self.metric = next((name for name in ("eer", "q_mean", "h_mean") if is_same_metric(objective, name)), "")
        require(bool(self.metric), objective, "spade", "one of 'q_mean', 'h_mean' and 'min(tpr, tnr)'")

    def step(self, objective: Objective, margins: Array, truth: Array) -> Array:
        self.n_positives += int(np.count_nonzero(truth))
        shares = (np.array([self.n_positives, self.n_rows - self.n_positives]) + 0.5) / (self.n_rows + 1)
        # Step 1.
        self.weights = self.dual / shares
        # Step 2.
        rewards = np.bincount(~truth, np.minimum(margins, 1), 2) / (shares * len(truth))
        ideal = 1.0 if self.metric == "q_mean" else 0.0
        self.dual = project(self.metric, self.dual + _DUAL_STEP / np.sqrt(self.n_batches) * (ideal - rewards))
        return self._weight_of(truth) * (margins < 1)


def project(metric: str, dual: Array) -> Array:
    """Return the nearest weights (A, B) in the set of a metric."""
    if metric == "eer":  # A + B = 1
        first = min(max((1 + dual[0] - dual[1]) / 2, 0.0), 1.0)
        return np.array([first, 1 - first])
    inside = np.maximum(dual, 0)
    if metric == "h_mean" and np.sqrt(inside).sum() < np.sqrt(2):
        return _EDGE_OF_H_MEAN[((_EDGE_OF_H_MEAN - dual) ** 2).sum(axis=1).argmin()]
    radius = 2.0 if metric == "h_mean" else np.sqrt(0.5)
    return inside * radius / max(float(np.hypot(*inside)), radius)


@dataclass
class Stamp(Method):
    """A stage ends at the row `stage_end`. `sums` has each class's rows and rewards in a measuring stage."""

    stage_length: int = _FIRST_STAGE
    stage_end: int = _FIRST_STAGE
    sums: Array | None = None

    averages = False

    def start(self, objective: Objective) -> None:
        needs = "a ratio of two linear functions of the counts, such as F1 or Jaccard"
        require(is_linear_fractional(objective.metric), objective, "stamp", needs)
        self._reweigh(objective, np.zeros(4))

    def step(self, objective: Objective, margins: Array, truth: Array) -> Array | None:
        is_last = self.n_rows >= self.stage_end
        if self.sums is None:
            # Step 1: train the model on the weighted hinge loss.
            if is_last:
                self.sums = np.zeros((2, 2))
                self.stage_end = self.n_rows + self.stage_length
            return self._weight_of(truth) * (margins < 1)

        # Step 2: hold the model still, and add up each class's rows and hinge rewards.
        sizes = np.bincount(~truth, minlength=2)
        rewards = np.bincount(~truth, np.minimum(margins, 1), minlength=2)
        self.sums = self.sums + np.array([sizes, rewards])
        if is_last:
            (positives, negatives), (tp, tn) = self.sums
            tp = max(tp, 0)
            self._reweigh(objective, np.array([tp, negatives - tn, positives - tp, max(tn, 0)]))
            self.sums = None
            self.stage_length *= 2
            self.stage_end = self.n_rows + self.stage_length
        return None


@dataclass
class Running(Method):
    """`shares` are the running shares of tp, fp, fn and tn."""

    shares: Array = field(default_factory=lambda: np.zeros(4))

    uses_adagrad = True

    def start(self, objective: Objective) -> None:
        self.kinked = is_kinked(objective.metric)
        self._reweigh(objective, np.zeros(4))

    def step(self, objective: Objective, margins: Array, truth: Array) -> Array:
        pull = self._weight_of(truth) * expit(-margins)
        flagged = np.where(truth, margins >= 0, margins <= 0)
        counts = np.array(tuple(count_decisions(truth, flagged)))
        self.shares = self.shares + running_rate(self.n_batches) * (counts / len(truth) - self.shares)
        if should_reweigh(self.n_batches):
            self._reweigh(objective, self.n_rows * self.shares)
        return pull


METHODS: dict[str, type[Method]] = {"running": Running, "spade": Spade, "stamp": Stamp}
