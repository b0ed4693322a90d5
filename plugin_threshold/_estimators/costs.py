"""Making a model weigh the two classes as told."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from .._errors import warn
from .fitting import TrainingData, fit_copy
from .routing import weight_parameter

# Under metadata routing, a name of their own keeps the costs from reaching a scaler or a scorer.
_ALIAS = "cost_weight"


@dataclass(frozen=True, eq=False)
class CostedModel:
    """An unfitted model, and how costs reach it.

    They are the argument `argument` of its ``fit``, or else its parameter `class_weight`. `user_weight`
    is the argument that holds the user's own row weights, and `shares` says that other steps want those too.
    """

    model: Any
    argument: str | None
    class_weight: str | None
    user_weight: str | None
    shares: bool = False

    def fit(self, data: TrainingData, delta: float) -> Any:
        """A copy fitted with weight 1 - delta on positives and delta on negatives.

        They are scaled to leave the total weight as it was, so that delta does not also change the regularisation.
        """
        task, positive = data.task, data.y == data.task.pos_label
        given = data.params.get(self.user_weight or "")
        weight = np.ones(len(positive)) if given is None else np.asarray(given)
        costs = np.array([delta, 1 - delta])
        costs *= weight.sum() / (weight @ costs[1 * positive])
        if self.argument is not None:
            params = {name: value for name, value in data.params.items() if name != self.user_weight or self.shares}
            return fit_copy(self.model, replace(data, params=params | {self.argument: weight * costs[1 * positive]}))
        by_class = {label: float(costs[1 * (label == task.pos_label)]) for label in task.classes.tolist()}
        return fit_copy(clone(self.model).set_params(**{str(self.class_weight): by_class}), data)


def costed_model(estimator: Any) -> CostedModel:
    """Find the way in: row weights if the model takes them, and else class weights."""
    if isinstance(estimator, FrozenEstimator):
        raise TypeError("A frozen model cannot be fitted with costs. Use ThresholdedClassifier to tune its threshold.")
    model = clone(estimator)
    path, final, resampled = _final_step(model)
    has_class_weight = "class_weight" in final.get_params(deep=False)
    if has_class_weight and final.class_weight is not None:
        # "balanced" would even undo the costs.
        warn(f"The costs take the place of class_weight={final.class_weight!r}. Leave class_weight out of the model.")
        final.set_params(class_weight=None)
    argument = user_weight = weight_parameter(model)
    if get_config()["enable_metadata_routing"]:
        argument = user_weight = argument and "sample_weight"
        if argument and final is not model and not resampled and hasattr(final, "set_fit_request"):
            final.set_fit_request(sample_weight=_ALIAS)
            shares = get_routing_for_object(model).consumes("fit", ["sample_weight"])
            return CostedModel(model, _ALIAS, None, user_weight, bool(shares))
    if argument is not None and not resampled:
        return CostedModel(model, argument, None, user_weight)
    if has_class_weight:
        return CostedModel(model, None, f"{path}class_weight", user_weight)
    fault = "follows a sampler and has no class_weight" if resampled else "takes neither sample_weight nor class_weight"
    raise TypeError(f"{type(final).__name__} {fault}, so it cannot be fitted with costs. Use ThresholdedClassifier.")


def _final_step(model: Any) -> tuple[str, Any, bool]:
    """The classifier in pipelines and parameter searches, its parameters' prefix, and whether a sampler precedes it."""
    if isinstance(model, Pipeline):
        (name, inner), resamples = model.steps[-1], any(hasattr(step, "fit_resample") for _, step in model.steps)
    elif all(hasattr(model, name) for name in ("estimator", "refit", "scoring")):
        name, inner, resamples = "estimator", model.estimator, False
    else:
        return "", model, False
    path, final, resampled = _final_step(inner)
    return f"{name}__{path}", final, resampled or resamples
