"""SVMperf: a support vector machine for a metric of all rows at once.

Joachims, "A Support Vector Method for Multivariate Performance Measures", ICML 2005. Minimise α‖w‖² / 2 + R(w). With
the scores s = Xw, R(w) is the most that any labelling z of the n rows gives for

    Δ(z) + Σ (z_i - y_i) s_i / n,

where Δ is how far the metric of z falls short of perfect. There are 2ⁿ labellings, but a few of them are enough:

1. Find the worst labelling for the current w (`_worst_labelling.py`).
2. Add its term, which is linear in w, to a set of cutting planes.
3. Minimise the objective with R replaced by the highest of those planes. That gives a new w, and a lower bound.
4. Stop when the best objective seen is within `tol` of that bound.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_sample_weight

from .._errors import check_choice, check_count, check_positive, warn
from .._inputs.labels import Task
from .._progress import progress, verbosely
from .._types import Array, Matrix
from ..metrics._metric import MetricLike
from ._base import LinearClassifier
from ._worst_labelling import WorstLabelling

_IDLE_ROUNDS = 50


class Solution(NamedTuple):
    """The best weights seen, whose last is for the constant feature, and the objective there and at w = 0."""

    weights: Array
    objective: float
    at_zero: float
    gap: float
    n_iter: int


def cutting_planes(X: Matrix, truth: Array, worst: WorstLabelling, factors: Array, svm: "StructuralSVM") -> Solution:
    """Run the published algorithm. `factors` scale each row's term, and are all 1 in the paper."""
    constant = float(svm.fit_intercept)
    weights = np.zeros(X.shape[1] + 1)
    planes = _Planes(len(weights), svm.alpha)
    best = weights
    objectives = [np.inf]
    for _ in progress(range(svm.max_iter), "plane"):
        # Step 1: find the labelling that violates the margin most. It gives a plane under the loss.
        scores = X @ weights[:-1] + constant * weights[-1]
        flipped, shortfall = worst(factors * scores / len(truth))
        pull = flipped * np.where(truth, factors, -factors) / len(truth)
        slope = np.append(pull @ X, constant * pull.sum())
        objective = svm.alpha * (weights @ weights) / 2 + shortfall - slope @ weights
        if objective < min(objectives):
            best = weights
        objectives.append(objective)

        # Steps 2 and 3: add the plane, and minimise over all the planes.
        planes.add(slope, shortfall)
        weights, lower_bound = planes.minimise()

        # Step 4: stop once the best weights are provably near the optimum.
        if min(objectives) - lower_bound <= svm.tol:
            break
    gap = max(min(objectives) - lower_bound, 0.0)
    return Solution(best, min(objectives), objectives[1], gap, len(objectives) - 1)


class _Planes:
    """Lower bounds ``offset - slope @ w`` on R(w). The dual problem gives each a share, and the shares add up to 1."""

    def __init__(self, n_weights: int, alpha: float) -> None:
        self.alpha = alpha
        self.slopes = [np.zeros(n_weights)]
        self.offsets = np.zeros(1)
        self.shares = np.ones(1)
        self.idle = np.zeros(1)
        self.products = np.zeros((1, 1))

    def add(self, slope: Array, offset: float) -> None:
        """Add a plane, and drop those that have long had no share."""
        kept = np.flatnonzero(self.idle < _IDLE_ROUNDS)
        self.slopes = [*(self.slopes[index] for index in kept), slope]
        self.products = np.pad(self.products[np.ix_(kept, kept)], (0, 1))
        self.products[-1] = self.products[:, -1] = [other @ slope / self.alpha for other in self.slopes]
        self.offsets = np.append(self.offsets[kept], offset)
        self.shares = np.append(self.shares[kept], 0.0)
        self.idle = np.append(self.idle[kept], 0)

    def minimise(self) -> tuple[Array, float]:
        """Return the best w for these planes, and the objective that it would have if they were all."""
        if not np.isfinite(self.products).all():
            raise ValueError("The features are too large to train on. Scale them, as with StandardScaler.")
        self.shares = shares = maximise_on_simplex(self.products, self.offsets, self.shares)
        self.idle = np.where(shares > 0, 0, self.idle + 1)
        weights = np.sum([shares[index] * self.slopes[index] for index in np.flatnonzero(shares)], axis=0) / self.alpha
        return weights, float(self.offsets @ shares - self.alpha * (weights @ weights) / 2)


def maximise_on_simplex(products: Array, offsets: Array, start: Array) -> Array:
    """Return the shares x that maximise ``offsets @ x - x @ products @ x / 2``, by an active set method."""
    products = products + 1e-11 * (products.diagonal().max() or 1.0) * np.eye(len(offsets))
    shares = start.copy()
    free = start > 0
    for _ in range(10 * len(offsets)):
        # The best shares if only the free planes have any, and some may be negative.
        system = np.pad(products[np.ix_(free, free)], (0, 1), constant_values=1.0)
        system[-1, -1] = 0.0
        *best, level = np.linalg.solve(system, np.append(offsets[free], 1.0))
        goal = np.zeros(len(shares))
        goal[free] = best

        # Walk towards them until a share reaches 0, and fix that one.
        if (goal < 0).any():
            room = np.divide(shares, shares - goal, out=np.full(len(goal), np.inf), where=goal < 0)
            shares = np.maximum(shares + room.min() * (goal - shares), 0.0)
            shares[room.argmin()] = 0.0
            free[room.argmin()] = False
            continue

        # Free the plane that would gain most.
        shares = goal
        gain = np.where(free, 0.0, offsets - products @ goal - level)
        if gain.max() <= 1e-13:
            break
        free[gain.argmax()] = True
    return shares / shares.sum()


class StructuralSVM(LinearClassifier):
    """A linear SVM of two classes, trained for a metric by cutting planes (SVMperf).

    It minimises an upper bound on how far the metric on the training rows falls short of perfect. Scale the features
    first. Its own threshold is often poor, so try it inside :class:`~plugin_threshold.ThresholdedClassifier` too.

    Parameters
    ----------
    metric : str, callable or Metric, default="f1"
        Any bounded metric of the counts. It is rescaled so that all-wrong predictions lose 1. Training is much faster
        if an extra error never helps the metric, which holds for all common ones but kappa.
    alpha : float, default=0.001
        The strength of the penalty on the squared weights. For accuracy it is ``1 / (C * n_rows)`` of ``LinearSVC``.
    class_weight : "auto", None, "balanced" or dict, default="auto"
        None is the published method, whose best weights can all be zero when a class is rare. ``"balanced"`` makes the
        margins of both classes count alike. That avoids it, but can flag too much for F1. ``"auto"`` is None, and
        ``"balanced"`` where that collapses. A dict gives each class its own factor on the margins.
    pos_label : label, optional
        The positive class. The default is as for :class:`~plugin_threshold.ThresholdedClassifier`.

    Other Parameters
    ----------------
    fit_intercept : bool, default=True
        Whether to add a constant feature, whose weight is penalised like the others.
    tol : float, default=0.001
        Stop when the objective is proved to be within this of its minimum.
    max_iter : int, default=500
        The most cutting planes to add. Reaching it gives a ``ConvergenceWarning``.
    verbose : int, default=0
        Above 0, write to standard error how far the work has come, every few seconds.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        The weights of the score of ``classes_[1]``.
    intercept_ : ndarray of shape (1,)
        Its constant.
    classes_ : ndarray of shape (2,)
        The classes.
    n_iter_ : int
        The number of rounds.
    duality_gap_ : float
        The most by which the objective can lie above its minimum.

    References
    ----------
    Joachims, "A Support Vector Method for Multivariate Performance Measures", ICML 2005.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(1000, weights=[0.8], random_state=0)
    >>> StructuralSVM("f1").fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.8
    True
    """

    __module__ = "plugin_threshold.linear"

    def __init__(
        self,
        metric: MetricLike = "f1",
        *,
        alpha: float = 1e-3,
        class_weight: str | dict[Any, float] | None = "auto",
        fit_intercept: bool = True,
        tol: float = 1e-3,
        max_iter: int = 500,
        pos_label: Any = None,
        verbose: int = 0,
    ) -> None:
        self.metric = metric
        self.alpha = alpha
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.pos_label = pos_label
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Train on dense or sparse features `X` and the labels `y`. A failed call leaves the classifier as it was."""
        check_positive("alpha", self.alpha)
        check_positive("tol", self.tol)
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        check_count("max_iter", self.max_iter, 1)
        features, truth, objective = self._read(X, y)
        task = objective.metric.task

        # By default the published algorithm goes first, and balanced classes follow if its weights collapse.
        attempts = [None, "balanced"] if self.class_weight == "auto" else [self.class_weight]
        for class_weight in attempts:
            factors = _factors(class_weight, task, truth)
            worst = WorstLabelling(objective, truth)
            with np.errstate(over="ignore", invalid="ignore"), verbosely(self.verbose, "Fitting"):
                found = cutting_planes(features.astype(np.float64), truth, worst, factors, self)
            has_collapsed = self._has_collapsed(found, features)
            if not has_collapsed:
                break
        self._warn_if_unsolved(found, has_collapsed)

        # Weights that are all zero tie on every row. The tie goes to the class with the larger factor.
        leans_negative = not found.weights.any() and factors[~truth][0] > factors[truth][0]
        self._keep(X, task, found.weights[:-1], -1e-12 if leans_negative else found.weights[-1])
        self.n_iter_ = found.n_iter
        self.duality_gap_ = found.gap
        return self

    def _has_collapsed(self, found: Solution, features: Matrix) -> bool:
        """Say whether the weights do no better than zero, or put every row in one class."""
        flagged = features @ found.weights[:-1] + found.weights[-1] >= 0
        return bool(found.at_zero - found.objective <= self.tol or flagged.all() or not flagged.any())

    def _warn_if_unsolved(self, found: Solution, has_collapsed: bool) -> None:
        """Warn of a solution that has not converged, or that has collapsed."""
        if found.gap > self.tol:
            warn(
                f"After {found.n_iter} rounds the objective may still be {found.gap:.3g} above its minimum. Scale the "
                "features, as with StandardScaler, or raise alpha, max_iter or tol.",
                ConvergenceWarning,
            )
        elif has_collapsed:
            if self.class_weight is None:
                remedy = "Pass class_weight='balanced'"
            else:
                remedy = "Lower alpha, scale the features"
            warn(
                "The solution has collapsed to zero, or to one class for every row, so the predictions say little. "
                f"{remedy}, or use ThresholdedClassifier around a model such as LogisticRegression."
            )


def _factors(class_weight: Any, task: Task, truth: Array) -> Array:
    """Return each row's factor on its margin."""
    if isinstance(class_weight, dict):
        unknown = class_weight.keys() - set(task.classes.tolist())
        if unknown:
            raise ValueError(f"class_weight names {unknown}, but the classes are {task.classes.tolist()}.")
        for factor in class_weight.values():
            check_positive("Each class_weight", factor)
    else:
        check_choice("class_weight", class_weight, ("auto", None, "balanced"))
    return compute_sample_weight(class_weight, task.decode(truth))
