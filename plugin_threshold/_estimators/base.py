"""What the estimators that wrap a model share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._errors import warn
from .._inputs.labels import Task, read_labels
from .._types import Array, Matrix


class Wrapper(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier around `estimator`, to which X is passed untouched."""

    estimator: Any
    estimator_: Any

    @property
    def n_features_in_(self) -> int:
        """The number of features that the fitted model saw."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features that the fitted model saw."""
        return self.estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _read_target(self, y: Any) -> tuple[Task, Matrix]:
        """The task and the encoded labels. A frozen model may know classes that these rows lack."""
        if not hasattr(self.estimator, "fit") or isinstance(self.estimator, type):
            raise TypeError(f"estimator must be a classifier object, with a fit method; got {self.estimator!r}.")
        task, truth = read_labels(y, "y")
        if task.kind != "multilabel" and np.asarray(y).ndim == 2:
            warn(
                "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
                DataConversionWarning,
            )
        if isinstance(self.estimator, FrozenEstimator):
            check_is_fitted(self.estimator)
            if task.kind != "multilabel" and hasattr(self.estimator, "classes_"):
                task = read_labels(self.estimator.classes_, "the frozen model's classes_")[0]
                truth = task.encode(y, "y")
        return task, truth


def model_has(method: str) -> Any:
    """For `available_if`: whether the fitted model has a method, or else the unfitted one."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)
