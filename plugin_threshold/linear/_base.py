"""What the linear classifiers share: scikit-learn's contract for two classes."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from .._inputs.arrays import read_weights
from .._inputs.labels import (
    Labels,
    Task,
    distinct_labels,
    is_label_matrix,
    read_labels,
    read_vector,
    warn_if_column_vector,
)
from .._inputs.names import require_same_order
from .._inputs.sample import require_same_length
from .._reweighting import objective_of_counts
from .._stored import Stored
from .._tuning.positive import check_estimators_guess, choose_positive, refuse_conflict
from .._types import Array, Matrix
from ..metrics._averaged_metric import average_metric
from ..metrics._metric import MetricLike, get_metric
from ..metrics._objective import Objective


class LinearClassifier(Stored, ClassifierMixin, BaseEstimator):
    """A linear model of two classes. It predicts the positive one where that class's score is 0 or more."""

    metric: MetricLike
    pos_label: Any

    def decision_function(self, X: Any) -> Array:
        """Return the score of ``classes_[1]`` for each row of `X`.

        It is not a logit, so its sigmoid is no probability.
        """
        check_is_fitted(self, "coef_")
        return validate_data(self, X, accept_sparse="csr", reset=False) @ self.coef_[0] + self.intercept_[0]

    def predict(self, X: Any) -> Array:
        """Return the label of each row of `X`."""
        flagged = self._decide(X)
        return self._task.decode(flagged)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the metric of the last fit on the rows of `X` with the labels `y`, negated for a loss."""
        flagged = self._decide(X)
        truth = self._task.encode(y, "y")
        require_same_length(X=flagged, y=truth)
        require_same_order(X=X, y=y, sample_weight=sample_weight)
        metric = average_metric(get_metric(self._fitted_metric), self._task)
        return metric.sign * metric.of_decisions(truth, flagged, read_weights(sample_weight, len(truth)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _fitted_pos_label(self) -> Any:
        return self._task.pos_label

    def _decide(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return scores >= 0 if self._task.positive else scores <= 0

    def _read(self, X: Any, y: Any, classes: Any = None, *, is_batch: bool = False) -> tuple[Matrix, Array, Objective]:
        """Return the checked features, which rows are positive, and the objective. The estimator does not change."""
        features = check_array(X, accept_sparse="csr", dtype=(np.float64, np.float32), estimator=self, input_name="X")

        if classes is None:
            _require_two_classes(y, is_batch=is_batch)
            task, truth = read_labels(y, "y")
        else:
            task, truth = read_labels(classes, "classes")
        if task.kind != "binary":
            raise ValueError(
                f"Only binary classification is supported, but the labels are {task.kind}. Wrap this classifier in "
                "OneVsRestClassifier, or use ThresholdedClassifier around another model."
            )
        warn_if_column_vector(task, y)
        if classes is not None:
            truth = task.encode(y, "y")
        require_same_length(X=features, y=truth)
        require_same_order(X=X, y=y)

        # The metric may have a say in which class is positive.
        metric = get_metric(self.metric)
        objective = objective_of_counts(metric, choose_positive(task, self.pos_label, metric), type(self).__name__)
        refuse_conflict(objective.metric.task, metric, objective.metric.base, self.pos_label)
        truth = Labels(task, truth).for_task(objective.metric.task).truth
        check_estimators_guess(objective.metric.task, truth, objective, is_batch=is_batch)
        return features, truth, objective

    def _keep(self, X: Any, task: Task, coef: Array, intercept: float) -> None:
        """Take a finished model, whose scores are those of the positive class."""
        validate_data(self, X, skip_check_array=True)
        sign = 1.0 if task.positive else -1.0
        self.coef_ = sign * coef[None]
        self.intercept_ = np.array([sign * intercept])
        self.classes_ = task.classes
        self._task = task
        self._fitted_metric = self.metric


def _require_two_classes(y: Any, *, is_batch: bool) -> None:
    if is_label_matrix(y):
        return
    if len(distinct_labels(read_vector(y, "y"), "y")) == 1:
        remedy = "Pass both to partial_fit as classes" if is_batch else "Add rows of the other"
        raise ValueError(f"y holds only one class. {remedy}.")
