"""Fitting a label matrix with a model that cannot take it whole."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.multioutput import ClassifierChain
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed

from .._inputs.arrays import dense
from .._inputs.models import unwrap
from .._inputs.sample import take_params
from .._inputs.scores import LOGIT_RANGE
from .._progress import progress
from .._stored import Stored
from .._types import Array, Matrix
from .responses import label_scores


class PerLabelClassifier(Stored, ClassifierMixin, BaseEstimator):
    """A binary model fitted once per label, or a multilabel one fitted on the labels that vary.

    It is the ``estimator_`` of a classifier whose model cannot take the label matrix whole. A label that is the same in
    every training row gets that value as its probability, and -1 or 1 as its decision score.

    Parameters
    ----------
    estimator : classifier
        The model.
    n_jobs : int, optional
        How many models joblib fits at once.

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted models.
    labels_ : list of ndarray
        The labels that each of them predicts.
    """

    __module__ = "plugin_threshold"

    def __init__(self, estimator: Any, *, n_jobs: int | None = None) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Matrix, **params: Any) -> Self:
        """Fit the models on a dense or sparse 0/1 matrix."""
        return self.fit_known(X, y, None, params)

    def fit_known(self, X: Any, y: Matrix, unknown: Matrix | None, params: dict[str, Any]) -> Self:
        """Fit each label on the rows in which it is not `unknown`."""
        if sparse.issparse(y):
            y = sparse.csc_array(y)
        n_positive = y.sum(axis=0)
        n_known = y.shape[0] - (0 if unknown is None else unknown.sum(axis=0))
        varying = np.flatnonzero((n_positive > 0) & (n_positive < n_known))
        self.constants_ = (n_positive > 0).astype(np.float64)
        self.classes_ = np.arange(y.shape[1])

        # The labels that vary share one model if it takes several, and else each gets its own.
        tags = get_tags(unwrap(self.estimator).model).target_tags
        together = tags.multi_output and len(varying) > 1 and unknown is None
        self.labels_ = [varying] if together else list(varying[:, None])
        as_matrix = together or not tags.single_output
        self.estimators_ = Parallel(n_jobs=self.n_jobs)(
            delayed(_fit_labels)(self.estimator, X, y, labels, as_matrix, params, unknown)
            for labels in progress(self.labels_, "model of a label")
        )
        return self._with_feature_names()

    @available_if(lambda self: hasattr(self.estimator, "partial_fit"))
    def partial_fit(self, X: Any, y: Matrix, **params: Any) -> Self:
        """Update each label's model with a batch, given as a dense or sparse 0/1 matrix."""
        if sparse.issparse(y):
            y = sparse.csc_array(y)
        if not hasattr(self, "estimators_"):
            self.classes_ = np.arange(y.shape[1])
            self.labels_ = list(self.classes_[:, None])
            self.constants_ = np.zeros(y.shape[1])
            self.estimators_ = [clone(self.estimator) for _ in self.labels_]
            params = {"classes": np.arange(2), **params}
        for model, label in zip(self.estimators_, self.labels_, strict=True):
            model.partial_fit(X, dense(y[:, label]).ravel(), **params)
        return self._with_feature_names()

    def predict(self, X: Any) -> Array:
        """Return each model's own 0/1 predictions."""
        return self._gather(X, self.constants_, lambda model, n_labels: model.predict(X)).astype(int)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each label."""
        return self._gather(X, self.constants_, lambda model, n: label_scores(model, X, "predict_proba", n))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Return the decision score of each label."""
        return self._gather(X, 2 * self.constants_ - 1, lambda model, n: label_scores(model, X, "decision_function", n))

    def predict_log_odds(self, X: Any) -> Array:
        """Return the log odds of each label."""
        constants = np.where(self.constants_, *LOGIT_RANGE[::-1])
        return self._gather(X, constants, lambda model, n: label_scores(model, X, "log_odds", n))

    def _with_feature_names(self) -> Self:
        for name in ("n_features_in_", "feature_names_in_"):
            if self.estimators_ and hasattr(self.estimators_[0], name):
                setattr(self, name, getattr(self.estimators_[0], name))
        return self

    def _gather(self, X: Any, constants: Array, respond: Any) -> Array:
        scores = np.tile(constants, (X.shape[0] if hasattr(X, "shape") else len(X), 1))
        for model, labels in zip(self.estimators_, self.labels_, strict=True):
            scores[:, labels] = np.reshape(respond(model, len(labels)), (len(scores), len(labels)))
        return scores


def _fit_labels(
    model: Any, X: Any, y: Matrix, labels: Array, as_matrix: bool, params: dict[str, Any], unknown: Matrix | None
) -> Any:
    """Fit a copy of the model for some labels, on the rows where those are known."""
    y = dense(y[:, labels])
    if unknown is not None:
        rows = np.flatnonzero(~dense(unknown[:, labels]))
        params = take_params(params, rows, len(y))
        X = _safe_indexing(X, rows)
        y = y[rows]
    fitted = clone(model)
    chain = unwrap(fitted).model
    if isinstance(chain, ClassifierChain) and np.ndim(chain.order):
        # The chain's order is renumbered for the labels that are left.
        order = [label for label in chain.order if label in labels]
        chain.set_params(order=np.searchsorted(labels, order))
    fitted.fit(X, y if as_matrix else y.ravel(), **params)
    return fitted
