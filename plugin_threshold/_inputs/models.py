"""Finding the model inside pipelines, parameter searches and freezing."""

import functools
from typing import Any, NamedTuple


class Unwrapped(NamedTuple):
    """A model, and the transformers that run before it at prediction.

    The prefixes lead from the outside to its parameters and to the arguments of its `fit`. `resamples` says that a
    sampler changes the rows before they reach it in training.
    """

    transformers: list[Any]
    model: Any
    parameter_prefix: str = ""
    fit_prefix: str = ""
    resamples: bool = False


def unwrap(model: Any, *, fitted: bool = True) -> Unwrapped:
    """Return the model that predicts or, if not `fitted`, the one that would be trained."""
    from sklearn.frozen import FrozenEstimator  # slow to import
    from sklearn.pipeline import Pipeline

    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator) if fitted else Unwrapped([], model)
    if isinstance(model, Pipeline):
        *before, (name, last) = model.steps
        steps = [step for _, step in before if step not in (None, "passthrough")]
        inner = unwrap(last, fitted=fitted)
        active = [s.estimator if isinstance(s, FrozenEstimator) else s for s in steps if not hasattr(s, "fit_resample")]
        prefixes = f"{name}__{inner.parameter_prefix}", f"{name}__{inner.fit_prefix}"
        return Unwrapped(
            active + inner.transformers, inner.model, *prefixes, inner.resamples or len(active) < len(steps)
        )
    if fitted and hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    is_parameter_search = all(hasattr(model, name) for name in ("estimator", "refit", "scoring"))
    if not fitted and is_parameter_search:
        inner = unwrap(model.estimator, fitted=False)
        return inner._replace(parameter_prefix=f"estimator__{inner.parameter_prefix}")
    return Unwrapped([], model)


def transformed(steps: list[Any], X: Any) -> Any:
    """Pass X through some transformers, as the model after them receives it."""
    return functools.reduce(lambda features, step: step.transform(features), steps, X)
