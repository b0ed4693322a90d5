"""Linear classifiers that are trained for the metric itself."""

from ._sgd import MetricSGDClassifier
from ._svm import StructuralSVM

__all__ = ["MetricSGDClassifier", "StructuralSVM"]
