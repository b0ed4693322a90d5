"""Teaching a model one batch at a time."""

import inspect
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags

from .._inputs.labels import Task
from .._types import Matrix
from .per_label import PerLabelClassifier
from .responses import model_scores, respond


class OnlinePerLabelClassifier(PerLabelClassifier):
    """A binary model with ``partial_fit``, once for each label."""

    def partial_fit(self, X: Any, y: Matrix, **params: Any) -> Self:
        """Teach each label's model a batch, given as a dense or sparse 0/1 matrix."""
        y = sparse.csc_array(y) if sparse.issparse(y) else y
        if not hasattr(self, "estimators_"):
            self.classes_ = np.arange(y.shape[1])
            self.labels_, self.constants_ = list(self.classes_[:, None]), np.zeros(y.shape[1])
            self.estimators_ = [clone(self.estimator) for _ in self.labels_]
            params = {"classes": np.arange(2), **params}
        for model, label in zip(self.estimators_, self.labels_, strict=True):
            model.partial_fit(X, _dense(y[:, label]).ravel(), **params)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimators_[0], name):
                setattr(self, name, getattr(self.estimators_[0], name))
        return self


def first_lesson(estimator: Any, X: Any, task: Task, truth: Matrix, params: dict[str, Any]) -> Any:
    """A copy of the model that has learnt from one batch, and knows all classes."""
    if not hasattr(estimator, "partial_fit"):
        raise TypeError(
            f"{type(estimator).__name__} has no partial_fit, so it cannot learn from a stream. Use a model such as "
            "SGDClassifier, or wrap a fitted one in FrozenEstimator to keep only its threshold current."
        )
    model, classes = clone(estimator), task.classes
    if task.kind == "multilabel":
        tags = get_tags(estimator)
        if tags.target_tags.multi_output:
            classes = [np.arange(2)] * len(classes)  # type: ignore[assignment]
        elif not (tags.classifier_tags and tags.classifier_tags.multi_label):
            model = OnlinePerLabelClassifier(estimator)
    if "classes" in inspect.signature(model.partial_fit).parameters:
        params = {"classes": classes, **params}
    teach(model, X, task, truth, params)
    return model


def teach(model: Any, X: Any, task: Task, truth: Matrix, params: dict[str, Any]) -> None:
    """Pass a batch to `partial_fit`."""
    y = task.decode(truth)
    model.partial_fit(X, y if isinstance(model, OnlinePerLabelClassifier) else _dense(y), **params)


def takes_weights(model: Any) -> bool:
    """Whether `partial_fit` takes row weights."""
    return "sample_weight" in inspect.signature(getattr(model, "partial_fit", takes_weights)).parameters


def scores_if_ready(model: Any, X: Any, method: str, task: Task) -> Matrix | None:
    """The model's scores, or None while it has seen too little to give any.

    Gaussian naive Bayes returns NaN until it has seen some spread, and must be allowed to learn on.
    """
    try:
        return model_scores(model, X, method, task)
    except ValueError:
        if np.isfinite(respond(model, X, method, len(task.classes) if task.kind == "multilabel" else None)).all():
            raise
        return None


def _dense(y: Matrix) -> Matrix:
    return y.toarray() if sparse.issparse(y) else y
