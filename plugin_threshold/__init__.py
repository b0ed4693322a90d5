"""The best decision threshold for any classifier and any metric of the confusion matrix."""

import importlib
from typing import TYPE_CHECKING, Any

from ._old_pickles import open_old_pickles as _open_old_pickles

if TYPE_CHECKING:
    from ._assessment.assess import assess_threshold as assess_threshold
    from ._assessment.assessment import Assessment as Assessment
    from ._assessment.check_drift import check_drift as check_drift
    from ._assessment.compare import Comparison as Comparison
    from ._assessment.compare import compare_models as compare_models
    from ._assessment.drift import Drift as Drift
    from ._assessment.given import assess_rule as assess_rule
    from ._counts.confusion import Confusion as Confusion
    from ._counts.confusion import ConfusionWithUndecided as ConfusionWithUndecided
    from ._elicitation import ElicitedMetric as ElicitedMetric
    from ._elicitation import elicit_metric as elicit_metric
    from ._errors import InfeasibleError as InfeasibleError
    from ._estimators.cost_weighted import CostWeightedClassifier as CostWeightedClassifier
    from ._estimators.expected_gain import ExpectedGainClassifier as ExpectedGainClassifier
    from ._estimators.online import OnlineThresholdedClassifier as OnlineThresholdedClassifier
    from ._estimators.per_label import PerLabelClassifier as PerLabelClassifier
    from ._estimators.scorer import ThresholdScorer as ThresholdScorer
    from ._estimators.scorer import threshold_scorer as threshold_scorer
    from ._estimators.thresholded import ThresholdedClassifier as ThresholdedClassifier
    from ._find import find_threshold as find_threshold
    from ._online.threshold import OnlineThreshold as OnlineThreshold
    from ._rule.result import ThresholdResult as ThresholdResult
    from ._rule.rule import DecisionRule as DecisionRule
    from ._sampler import LabelSampler as LabelSampler
    from ._tuning.curve import threshold_curve as threshold_curve
    from ._tuning.point_estimate import point_estimate as point_estimate
    from .metrics import Metric as Metric
    from .metrics import get_metric as get_metric

__version__ = "0.3.0"

# Each name is imported on first use: scikit-learn takes over a second to load, and brings pandas and pyarrow along.
_HOMES = {
    "Assessment": "._assessment.assessment",
    "Comparison": "._assessment.compare",
    "Confusion": "._counts.confusion",
    "ConfusionWithUndecided": "._counts.confusion",
    "CostWeightedClassifier": "._estimators.cost_weighted",
    "DecisionRule": "._rule.rule",
    "Drift": "._assessment.drift",
    "ElicitedMetric": "._elicitation",
    "ExpectedGainClassifier": "._estimators.expected_gain",
    "InfeasibleError": "._errors",
    "LabelSampler": "._sampler",
    "Metric": ".metrics",
    "OnlineThreshold": "._online.threshold",
    "OnlineThresholdedClassifier": "._estimators.online",
    "PerLabelClassifier": "._estimators.per_label",
    "ThresholdResult": "._rule.result",
    "ThresholdScorer": "._estimators.scorer",
    "ThresholdedClassifier": "._estimators.thresholded",
    "assess_rule": "._assessment.given",
    "assess_threshold": "._assessment.assess",
    "check_drift": "._assessment.check_drift",
    "compare_models": "._assessment.compare",
    "elicit_metric": "._elicitation",
    "find_threshold": "._find",
    "get_metric": ".metrics",
    "point_estimate": "._tuning.point_estimate",
    "threshold_curve": "._tuning.curve",
    "threshold_scorer": "._estimators.scorer",
}
__all__ = list(_HOMES)

_open_old_pickles()


def __getattr__(name: str) -> Any:
    if name in ("forms", "linear", "metrics", "search"):
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_HOMES[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
