"""What the estimators that wrap a model share."""

import copy
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import ClassifierChain
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._errors import warn
from .._inputs.arrays import shape_of
from .._inputs.labels import Task, is_label_matrix, read_labels
from .._inputs.models import unwrap
from .._types import Array, Matrix
from ..metrics._metric import Metric
from ..search._base import Search
from .responses import positive_column


class Wrapper(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier around `estimator`, to which X is passed untouched."""

    estimator: Any
    estimator_: Any
    classes_: Array
    # The options that methods need after `fit`, which keeps them in `_fitted_with`.
    _DESCRIBED: ClassVar[tuple[str, ...]] = ()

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

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__() and "_fitted_with" not in state:
            self._fitted_with = self._copy_options()

    def _copy_options(self) -> dict[str, Any]:
        """The options as they are now, since `set_params` must not change what a fitted estimator says of itself."""
        options = {name: getattr(self, name) for name in self._DESCRIBED}
        return {
            name: copy.copy(o) if isinstance(o, Metric | Search | list | dict) else o for name, o in options.items()
        }

    def _read_target(self, y: Any) -> tuple[Task, Matrix]:
        """The task and the encoded labels. A frozen model may know classes that these rows lack."""
        if not hasattr(self.estimator, "fit") or isinstance(self.estimator, type):
            raise TypeError(f"estimator must be a classifier object, with a fit method; got {self.estimator!r}.")
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        if is_frozen:
            check_is_fitted(self.estimator)
        if is_frozen and hasattr(self.estimator, "classes_") and not is_label_matrix(y):
            task = read_labels(self.estimator.classes_, "the frozen model's classes_")[0]
            truth = task.encode(y, "y")
        else:
            task, truth = read_labels(y, "y", getattr(self, "pos_label", None) if is_frozen else None)
        if task.kind != "multilabel" and len(shape_of(y)) == 2:
            warn(
                "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
                DataConversionWarning,
            )
        return task, truth

    def _model_probabilities(self, X: Any) -> Any:
        """The model's probabilities. In a list of one block per label, each has the two columns of `classes_`."""
        check_is_fitted(self)
        output = self.estimator_.predict_proba(X)
        if not isinstance(output, list) or self.classes_.ndim == 1:
            return output
        lone = {i: positive_column(block, self.estimator_, i) for i, block in enumerate(output) if block.shape[1] == 1}
        return [np.column_stack([1 - lone[i], lone[i]]) if i in lone else block for i, block in enumerate(output)]


def classes_of(task: Task, model: Any) -> Array:
    """What `classes_` shows. scikit-learn expects each label's own classes beside a block of probabilities for each."""
    gives_blocks = task.kind == "multilabel" and isinstance(getattr(model, "classes_", None), list)
    gives_blocks = gives_blocks and not isinstance(unwrap(model)[1], ClassifierChain)
    return np.tile([0, 1], (len(task.classes), 1)) if gives_blocks else task.classes


def model_has(method: str) -> Any:
    """For `available_if`: whether the fitted model has a method, or else the unfitted one."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)
