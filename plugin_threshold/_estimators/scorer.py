"""A scorer that rates a plain model at its own best threshold."""

import math
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from .._errors import InfeasibleError, did_you_mean, warn
from .._inputs.options import OPTION_NAMES
from .._stored import Stored
from ..forms import read_form
from ..metrics._constraints import ConstraintsLike, check_syntax
from ..metrics._metric import MetricLike, get_metric
from ..search import read_search
from .thresholded import ThresholdedClassifier

_OPTIONS = (*OPTION_NAMES, "response_method")


def threshold_scorer(metric: MetricLike = "f1", *, constraints: ConstraintsLike = None, **options: Any) -> Any:
    """Return a scorer that rates a plain model by the value to expect at its best threshold.

    With it, ``GridSearchCV`` fits each candidate once for each fold, where a search over
    :class:`ThresholdedClassifier` fits it six times. The threshold is tuned on the rows that are scored, by the smooth
    search, which fits little of their noise. The value still runs a little high with few positives, or with many
    thresholds, so report that of an assessment. Tune the chosen model's threshold afterwards.

    Parameters
    ----------
    metric : str, callable or Metric, default="f1"
        As for :func:`find_threshold`. A loss is negated, so that more is better.
    constraints : str, list of str or dict, optional
        Targets that the threshold must meet. A model that cannot meet them scores minus infinity, with a warning.
    **options : dict
        As for :class:`ThresholdedClassifier`: `search`, `average`, `form`, `pos_label`, `response_method` and the
        other options of the rule.

    Returns
    -------
    callable
        For ``scoring=``. It takes ``(estimator, X, y, sample_weight=None)``. Under scikit-learn 1.6, a search
        hands its weights to a scorer only with metadata routing on.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import GridSearchCV
    >>> X, y = make_classification(1000, weights=[0.9], random_state=0)
    >>> grid = GridSearchCV(LogisticRegression(), {"C": [0.001, 1]}, scoring=threshold_scorer("f1")).fit(X, y)
    >>> clf = ThresholdedClassifier(grid.best_estimator_, "f1").fit(X, y)
    """
    # A grid search would turn a mistake here into a NaN for every candidate.
    get_metric(metric)
    check_syntax(constraints)
    read_search(options.get("search", "auto"))
    read_form(options.get("form", "auto"))
    stray = next((name for name in options if name not in _OPTIONS), None)
    if stray:
        raise TypeError(f"threshold_scorer has no option {stray!r}.{did_you_mean(stray, _OPTIONS)}")
    goal: dict[str, Any] = {"metric": metric}
    if constraints is not None:
        goal["constraints"] = constraints
    return ThresholdScorer(goal | options)


class ThresholdScorer(Stored):
    """A scorer that rates a model at its best threshold. Get one from :func:`threshold_scorer`."""

    __module__ = "plugin_threshold"

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the value of a fitted model on labelled rows."""
        tuner = ThresholdedClassifier(FrozenEstimator(estimator), **self.options)
        try:
            return tuner.fit(X, y, sample_weight).best_score_
        except InfeasibleError as error:
            warn(f"This model scores minus infinity. {error}")
            return -math.inf

    def get_metadata_routing(self) -> MetadataRequest:
        """Request sample weights, so that with metadata routing on they arrive without being asked for."""
        request = MetadataRequest(owner="threshold_scorer")
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Say that it takes weights. With routing off, a grid search asks this of each scorer in a dict."""
        return True

    def __repr__(self) -> str:
        return f"threshold_scorer({', '.join(f'{name}={value!r}' for name, value in self.options.items())})"
