"""From a fitted estimator to the case that is pictured."""

from dataclasses import replace
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._assessment.case import Case
from .._estimators.base import Wrapper
from .._estimators.thresholded import ThresholdedClassifier
from .._inputs.models import transformed, unwrap


def case_of_estimator(estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any, options: dict[str, Any]) -> Case:
    """The rule of a thresholded classifier, or one that is tuned here for any other fitted model."""
    check_is_fitted(estimator)
    steps, last = unwrap(estimator)
    if isinstance(last, ThresholdedClassifier):
        if options:
            raise ValueError(
                f"A ThresholdedClassifier is drawn as it was fitted, so {', '.join(options)} cannot be set here. "
                "Leave that out, or pass its estimator_ to tune another cut on these rows."
            )
        return last._case(None if X is None else transformed(steps, X), y, sample_weight, groups)
    if isinstance(last, Wrapper):
        raise TypeError(
            f"{type(last).__name__} decides in a way of its own, which this display cannot draw. "
            "Pass its estimator_ to tune and draw a cut on that model's scores."
        )
    if X is None or y is None:
        raise ValueError(
            f"{type(last).__name__} has no tuned cut. Pass X and y that it was not fitted on, to tune one."
        )
    tuned = ThresholdedClassifier(FrozenEstimator(estimator), search=options.pop("search", "exhaustive"), **options)
    # Fitting keeps only an excerpt of many rows, so they are scored again.
    return replace(tuned.fit(X, y, sample_weight, groups)._case(X, y, sample_weight, groups), tuned_on_sample=True)
