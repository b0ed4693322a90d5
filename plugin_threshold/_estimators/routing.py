"""Who gets which argument of `fit`: the model, the splitter or the metric."""

from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import MultiOutputClassifier
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from .._errors import warn
from .._inputs.arrays import read_weights, shape_of
from .._inputs.labels import read_groups, read_vector
from .._inputs.models import unwrap
from .._inputs.names import require_same_order
from .._types import Array
from .folds import is_splitter


class Routed(NamedTuple):
    """The arguments for each receiver. `weight` is the metric's, and `groups` are numbered from 0."""

    model: dict[str, Any]
    splitter: dict[str, Any]
    metric: dict[str, Any]
    weight: Any
    groups: Array | None


def make_router(owner: Any) -> MetadataRouter:
    """Return the routing of an estimator that has `estimator`, `cv` and perhaps `metric`."""
    router = MetadataRouter(owner=type(owner).__name__).add_self_request(owner)
    if not isinstance(owner.estimator, FrozenEstimator):
        router.add(estimator=owner.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
    if is_splitter(owner.cv):
        router.add(splitter=owner.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    scorer = _scorer_of(owner)
    if scorer:
        calls = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        router.add(scorer=scorer, method_mapping=calls)
    return router


def route_fit(owner: Any, X: Any, y: Any, sample_weight: Any, groups: Any, params: dict[str, Any]) -> Routed:
    """Check the arguments of `fit` and share them out, by scikit-learn's requests if its routing is on."""
    require_same_order(X=X, y=y, sample_weight=sample_weight, groups=groups, **params)
    n_rows = shape_of(y)[0]
    sample_weight = read_weights(sample_weight, n_rows)
    codes = read_groups(groups, n_rows)
    split_params = {} if groups is None else {"groups": read_vector(groups, "groups")}
    if not get_config()["enable_metadata_routing"]:
        if params and isinstance(owner.estimator, FrozenEstimator):
            raise TypeError(f"A frozen model is never fitted, so nothing takes {sorted(params)}. Leave that out.")
        return Routed(params | _model_weights(owner.estimator, sample_weight), split_params, {}, sample_weight, codes)
    routed = _process(owner, "fit", sample_weight=sample_weight, **split_params, **params)
    model = dict(routed["estimator"]["fit"]) if "estimator" in routed else {}
    splitter = dict(routed["splitter"]["split"]) if "splitter" in routed else split_params
    return Routed(model, splitter, *_metric_share(routed, sample_weight), codes)


def route_score(owner: Any, sample_weight: Any, params: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """Return the metric's further arguments, and its weights, out of the arguments of `score`."""
    if get_config()["enable_metadata_routing"]:
        return _metric_share(_process(owner, "score", sample_weight=sample_weight, **params), sample_weight)
    if params:
        raise ValueError(
            f"score passes {sorted(params)} to the metric only through metadata routing. "
            "Call sklearn.set_config(enable_metadata_routing=True)."
        )
    return {}, sample_weight


def weight_parameter(model: Any) -> str | None:
    """Return the argument of `model.fit` that takes row weights, with routing off."""
    inner = unwrap(model, fitted=False)
    # MultiOutputClassifier declares weights, but can pass them on only by that name.
    if isinstance(inner.model, MultiOutputClassifier):
        final = inner.model.estimator
    else:
        final = inner.model
    members = [member for _, member in getattr(inner.model, "estimators", ()) if member != "drop"]  # voting, stacking
    takes = has_fit_parameter(final, "sample_weight") or {*map(weight_parameter, members)} == {"sample_weight"}
    return f"{inner.fit_prefix}sample_weight" if takes else None


def _model_weights(model: Any, sample_weight: Any) -> dict[str, Any]:
    """Give the argument by which the model takes weights, and warn if it has none."""
    if sample_weight is None or isinstance(model, FrozenEstimator):
        return {}
    name = weight_parameter(model)
    if name is None:
        warn(f"{type(model).__name__} takes no sample_weight, so the weights reach only the metric.")
        return {}
    return {name: sample_weight}


def _scorer_of(owner: Any) -> Any:
    metric = getattr(owner, "metric", None)
    scorer = getattr(metric, "definition", metric)
    return scorer if hasattr(scorer, "get_metadata_routing") else None


def _process(owner: Any, method: str, **params: Any) -> dict[str, Any]:
    given = {name: value for name, value in params.items() if value is not None}
    return dict(process_routing(owner, method, **given)) if given else {}


def _metric_share(routed: dict[str, Any], sample_weight: Any) -> tuple[dict[str, Any], Any]:
    if "scorer" not in routed:
        return {}, sample_weight
    params = dict(routed["scorer"]["score"])
    return params, params.pop("sample_weight", None)
