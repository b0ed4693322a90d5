"""The best decision threshold for any classifier and any metric of the confusion matrix."""

from ._errors import InfeasibleError
from ._estimators.thresholded import ThresholdedClassifier
from ._rule.result import ThresholdResult
from ._rule.rule import DecisionRule
from ._tuning.functions import find_threshold, threshold_curve
from ._tuning.point_estimate import point_estimate
from .metrics import Metric, get_metric

__version__ = "0.1.0"

__all__ = [
    "DecisionRule",
    "InfeasibleError",
    "Metric",
    "ThresholdResult",
    "ThresholdedClassifier",
    "find_threshold",
    "get_metric",
    "point_estimate",
    "threshold_curve",
]
