"""A stand-in model, on which a scorer can be called."""

from sklearn.base import BaseEstimator, ClassifierMixin

from .._types import Array, Matrix


class Echo(ClassifierMixin, BaseEstimator):
    """A fitted classifier that predicts the labels it is handed."""

    def __init__(self, classes: Array) -> None:
        self.classes = self.classes_ = classes

    def predict(self, X: Matrix) -> Matrix:
        """The labels that it is handed."""
        return X
