"""Finding the model inside pipelines, parameter searches and freezing."""

import functools
from typing import Any


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The transformers that run at prediction, and the fitted model after them."""
    from sklearn.frozen import FrozenEstimator  # slow to import
    from sklearn.pipeline import Pipeline

    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, Pipeline):
        *before, last = (step for _, step in model.steps)
        later, core = unwrap(last)
        # Samplers act only in training.
        active = [step for step in before if step not in (None, "passthrough") and not hasattr(step, "fit_resample")]
        return [step.estimator if isinstance(step, FrozenEstimator) else step for step in active] + later, core
    return unwrap(model.best_estimator_) if hasattr(model, "best_estimator_") else ([], model)


def transformed(steps: list[Any], X: Any) -> Any:
    """X as the model after some transformers receives it."""
    return functools.reduce(lambda features, step: step.transform(features), steps, X)
