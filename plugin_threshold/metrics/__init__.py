"""Metrics of the confusion matrix, and the families that take parameters."""

from ._families import cost_matrix, fbeta, linear_fractional, net_benefit, weighted_accuracy, weighted_error
from ._metric import Metric, get_metric

__all__ = [
    "Metric",
    "cost_matrix",
    "fbeta",
    "get_metric",
    "linear_fractional",
    "net_benefit",
    "weighted_accuracy",
    "weighted_error",
]
