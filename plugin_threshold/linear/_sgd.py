"""A linear classifier that learns a metric by stochastic gradient descent. The methods are in `_methods.py`."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from .._counts.sparse import stored_values
from .._errors import check_choice, check_count, check_positive
from .._inputs.labels import require_same_classes
from .._inputs.names import require_same_order
from .._inputs.sample import require_same_length
from .._progress import progress, verbosely
from .._reweighting import objective_of_counts
from .._types import Array, Matrix
from ..metrics._metric import MetricLike, get_metric
from ..metrics._objective import Objective
from ._base import LinearClassifier
from ._methods import METHODS, Method

_ROWS_TO_SEE = 100_000
_MOST_PASSES = 200
# How far AdaGrad's first step can move the score of a typical row.
_ADAGRAD_REACH = 5.0


class MetricSGDClassifier(LinearClassifier):
    """A linear classifier of two classes, trained for a metric by stochastic gradient descent.

    It weighs the two classes by how much the metric depends on each, and adjusts those weights as it learns. It can
    learn from a stream. Give the features similar scales first, as with ``StandardScaler`` or tf-idf.

    Parameters
    ----------
    metric : str, callable or Metric, default="f1"
        A metric of the counts.
    method : {"running", "spade", "stamp"}, default="running"
        ``"running"`` takes any such metric, and usually does best. ``"spade"`` takes ``"q_mean"``, ``"h_mean"`` and
        ``"min(tpr, tnr)"``. ``"stamp"`` takes ratios of linear functions, such as F-beta and Jaccard.
    pos_label : label, optional
        The positive class. The default is as for :class:`~plugin_threshold.ThresholdedClassifier`.

    Other Parameters
    ----------------
    step : float, default=1
        A factor on the size of all steps.
    batch_size : int, default=64
        The rows for each step.
    max_iter : int, optional
        The number of passes that :meth:`fit` makes. The default is enough to see 100,000 rows, and at most 200.
    random_state : int, RandomState or None, default=0
        Seeds the order of the rows in :meth:`fit`.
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
    class_weight_ : dict
        The weight that the rows of each class now have in the loss.
    n_iter_ : int
        The number of passes in the last call.

    References
    ----------
    Narasimhan, Kar and Jain, "Optimizing Non-decomposable Performance Measures: A Tale of Two Classes", ICML 2015.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(3000, weights=[0.9], random_state=0)
    >>> clf = MetricSGDClassifier("h_mean")
    >>> for start in range(0, 2000, 500):
    ...     clf = clf.partial_fit(X[start : start + 500], y[start : start + 500], classes=[0, 1])
    >>> clf.score(X[2000:], y[2000:]) > 0.8
    True
    """

    __module__ = "plugin_threshold.linear"

    def __init__(
        self,
        metric: MetricLike = "f1",
        *,
        method: str = "running",
        step: float = 1.0,
        batch_size: int = 64,
        max_iter: int | None = None,
        pos_label: Any = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.metric = metric
        self.method = method
        self.step = step
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.pos_label = pos_label
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and learn from dense or sparse features `X` and the labels `y`, in shuffled passes."""
        self._check_options()
        features, truth, objective = self._read(X, y)
        learner = _Learner.start(self.method, objective, features)
        random = check_random_state(self.random_state)
        n_passes = self.max_iter or min(-(-_ROWS_TO_SEE // len(truth)), _MOST_PASSES)
        with verbosely(self.verbose, "Fitting"):
            for _ in progress(range(n_passes), "pass"):
                order = random.permutation(len(truth))
                learner.learn(objective, features[order], truth[order], self.step, self.batch_size)
        return self._store_fit(X, objective, learner, n_passes)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from more rows, in the order given. A failed call leaves the classifier as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The features. The first call's rows set the size of the steps, so they should be typical.
        y : array-like of shape (n_rows,)
            The labels. They may all be of one class.
        classes : array-like of shape (2,), optional
            The two labels. The first call needs them if its rows have only one.

        Returns
        -------
        self
            The classifier.
        """
        self._check_options()
        if not hasattr(self, "coef_"):
            features, truth, objective = self._read(X, y, classes, is_batch=True)
            learner = _Learner.start(self.method, objective, features)
        else:
            if self._stream_options() != self._started_with:
                raise ValueError(
                    "metric, method or pos_label was changed after learning began. Undo that, or call fit."
                )
            if classes is not None:
                require_same_classes(classes, self.classes_)
            features = validate_data(self, X, accept_sparse="csr", dtype=(np.float64, np.float32), reset=False)
            truth = self._task.encode(y, "y")
            learner = copy.deepcopy(self._learner)
            require_same_length(X=features, y=truth)
            require_same_order(X=X, y=y)
            objective = objective_of_counts(self.metric, self._task, type(self).__name__, already_checked=True)
        learner.learn(objective, features, truth, self.step, self.batch_size)
        return self._store_fit(X, objective, learner, 1)

    def _stream_options(self) -> tuple[Any, ...]:
        return repr(get_metric(self.metric)), self.method, self.pos_label

    def _check_options(self) -> None:
        check_choice("method", self.method, tuple(METHODS))
        check_positive("step", self.step)
        check_count("batch_size", self.batch_size, 1)
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter, 1)

    def _store_fit(self, X: Any, objective: Objective, learner: "_Learner", n_passes: int) -> Self:
        """Set the fitted attributes from a learner that has finished."""
        task = objective.metric.task
        weights = learner.model()
        self._keep(X, task, weights[:-1], weights[-1] * learner.scale)
        self.class_weight_ = dict(zip((task.pos_label, task.neg_label), learner.method.weights.tolist(), strict=True))
        self._learner = learner
        self._started_with = self._stream_options()
        self.n_iter_ = n_passes
        return self


@dataclass
class _Learner:
    """The weights, whose last is for a constant feature of the size `scale`, which is that of a typical value.

    `row_size` is a typical row's sum of absolute values. `squares` are AdaGrad's sums. Iterate t counts
    t (t + 1) (t + 2) times in the average. `lag` adds up each change, times the total count of the iterates before it,
    so that a step touches only the features of its rows.
    """

    method: Method
    scale: float
    row_size: float
    weights: Array
    squares: Array
    lag: Array
    n_steps: int = 0

    @classmethod
    def start(cls, name: str, objective: Objective, X: Matrix) -> "_Learner":
        """Start from zero weights, with the scale of the first rows of `X`."""
        method = METHODS[name]()
        method.start(objective)

        first = abs(X[:1000].astype(np.float64))
        with np.errstate(over="ignore"):
            # The largest hundredth of the rows is left out, so that one wild value does not shrink every step.
            row_sizes = np.asarray(first.sum(axis=1)).ravel()
            n_typical = len(row_sizes) - len(row_sizes) // 100
            typical = np.argsort(row_sizes)[:n_typical]
            values = stored_values(first[typical]).ravel()
            mean_square = values @ values / (np.count_nonzero(values) or 1)
            scale = float(np.sqrt(mean_square)) or 1.0
            row_size = float(values.sum()) / n_typical + scale

        size = X.shape[1] + 1
        squares = np.full(size, (1e-8 * scale) ** 2)
        return cls(method, scale, row_size, weights=np.zeros(size), squares=squares, lag=np.zeros(size))

    def learn(self, objective: Objective, X: Matrix, truth: Array, step: float, batch_size: int) -> None:
        """Make one pass over the rows."""
        method = self.method
        signs = np.where(truth, 1.0, -1.0)
        with np.errstate(over="ignore", invalid="ignore"):
            for first in progress(range(0, len(truth), batch_size), "batch"):
                rows = slice(first, first + batch_size)
                batch = _SparseBatch(X, rows) if sparse.issparse(X) else _DenseBatch(X, rows)
                scores = batch.scores(self.weights) + self.scale * self.weights[-1]
                method.n_batches += 1
                method.n_rows += len(scores)
                pull = method.step(objective, signs[rows] * scores, truth[rows])
                if pull is not None:
                    pull *= signs[rows] / len(pull)
                    self.n_steps += 1
                    self._move(*batch.gradient(pull), step)
                    self._move(slice(-1, None), np.array([self.scale * pull.sum()]), step)
            if not np.isfinite(self.squares.sum() + self.lag.sum()):
                raise ValueError("The weights overflowed in training. Scale the features, as with StandardScaler.")

    def model(self) -> Array:
        """Return the weights that predict."""
        averages = self.method.averages and self.n_steps
        if averages:
            return self.weights - self.lag / _count_of_iterates(self.n_steps)
        return self.weights.copy()

    def _move(self, columns: Array | slice, change: Array, step: float) -> None:
        """Take a step along minus the gradient, which is overwritten."""
        if self.method.uses_adagrad:
            self.squares[columns] = squares = self.squares[columns] + change * change
            change /= np.sqrt(squares)
            change *= step * _ADAGRAD_REACH / self.row_size
        else:
            change *= step / (self.scale**2 * np.sqrt(self.n_steps))
        self.weights[columns] += change
        change *= _count_of_iterates(self.n_steps - 1)
        self.lag[columns] += change


def _count_of_iterates(n: int) -> float:
    return n * (n + 1.0) * (n + 2) * (n + 3) / 4


class _DenseBatch:
    def __init__(self, X: Array, rows: slice) -> None:
        self._features = X[rows]

    def scores(self, weights: Array) -> Array:
        return self._features @ weights[:-1]

    def gradient(self, pull: Array) -> tuple[Array | slice, Array]:
        return slice(-1), pull @ self._features


class _SparseBatch:
    """Some rows of a CSR matrix. SciPy would take longer to slice them than to multiply them."""

    def __init__(self, X: Matrix, rows: slice) -> None:
        starts = X.indptr[rows.start : rows.stop + 1]
        self._values = X.data[starts[0] : starts[-1]]
        self._columns = X.indices[starts[0] : starts[-1]].astype(np.intp)
        self._starts = starts[:-1] - starts[0]
        self._lengths = starts[1:] - starts[:-1]
        self._width = X.shape[1]

    def scores(self, weights: Array) -> Array:
        terms = np.append(self._values * weights.take(self._columns), 0.0)
        return np.add.reduceat(terms, self._starts) * (self._lengths > 0)

    def gradient(self, pull: Array) -> tuple[Array | slice, Array]:
        """Return the columns that these rows use, and the gradient in those."""
        terms = self._values * pull.repeat(self._lengths)
        if self._width > 30 * len(terms):  # sorting is then quicker than a pass over all columns
            columns, places = np.unique(self._columns, return_inverse=True)
            return columns, np.bincount(places, terms).astype(np.float64)
        sums = np.bincount(self._columns, terms)
        columns = np.flatnonzero(sums != 0)
        return columns, sums.take(columns)
