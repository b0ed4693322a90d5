"""A model and metrics with nothing of scikit-learn's in their state, so that their pickles open under any version."""

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from plugin_threshold import Metric


class Centroids(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        vars(self).pop("classes_", None)
        return self.partial_fit(X, y, np.unique(y), sample_weight)

    def partial_fit(self, X, y, classes=None, sample_weight=None):
        if np.ndim(y) != 1:
            raise ValueError("y should be a 1d array")
        if not hasattr(self, "classes_"):
            self.classes_, self.sums_, self.sizes_ = np.asarray(classes), 0.0, 1.0
        members = (self.classes_[:, None] == y) * (1.0 if sample_weight is None else sample_weight)
        self.sums_, self.sizes_ = self.sums_ + members @ X, self.sizes_ + members.sum(axis=1, keepdims=True)
        return self

    def predict_proba(self, X):
        distances = ((X[:, None] - self.sums_ / self.sizes_) ** 2).sum(axis=2)
        return softmax(np.log(self.sizes_.T) - distances / 2, axis=1)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def agreement(y_true, y_pred):
    """A function of labels, which is searched as a black box."""
    return float(np.mean((y_true == y_pred) * (1 + 2 * (y_true == 1))))


def cautious_f1(tp, fp, fn):
    """A function of the counts that branches."""
    return 2 * tp / (2 * tp + fp + fn) if tp > 1 else 0.0


def amount(X):
    return 3 + X[:, 1]


class Threat(Metric):
    def define(self, C):
        return C.tp / (C.ap + C.fp)
