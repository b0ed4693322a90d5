"""The best decision threshold for any classifier and any metric of the confusion matrix."""

from ._assessment.assess import assess_threshold
from ._assessment.assessment import Assessment
from ._errors import InfeasibleError
from ._estimators.cost_weighted import CostWeightedClassifier
from ._estimators.expected_gain import ExpectedGainClassifier
from ._estimators.online import OnlineThresholdedClassifier
from ._estimators.thresholded import ThresholdedClassifier
from ._online.threshold import OnlineThreshold
from ._rule.result import ThresholdResult
from ._rule.rule import DecisionRule
from ._tuning.functions import find_threshold, threshold_curve
from ._tuning.point_estimate import point_estimate
from .metrics import Metric, get_metric

__version__ = "0.1.0"

__all__ = [
    "Assessment",
    "CostWeightedClassifier",
    "DecisionRule",
    "ExpectedGainClassifier",
    "InfeasibleError",
    "Metric",
    "OnlineThreshold",
    "OnlineThresholdedClassifier",
    "ThresholdResult",
    "ThresholdedClassifier",
    "assess_threshold",
    "find_threshold",
    "get_metric",
    "point_estimate",
    "threshold_curve",
]
