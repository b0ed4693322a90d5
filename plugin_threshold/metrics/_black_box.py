"""Evaluating a function of labels, or a scorer, whose insides are unknown."""

import inspect
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from .._inputs.labels import Task
from .._types import Array, Matrix
from ._callables import call_scorer

if TYPE_CHECKING:
    from ._metric import Metric

_ONE_LABEL = Task("binary", np.arange(2))


def evaluate_black_box(
    metric: "Metric",
    task: Task,
    average: str | None,
    truth: Matrix,
    decided: Matrix,
    weight: Array | None,
    params: dict[str, Any],
) -> float:
    """Call the metric on all decisions at once, or on each part of a named average."""
    if average in (None, "binary"):
        return _call(metric, task, truth, decided, weight, params)
    if task.kind != "multilabel":
        truth, decided = (codes[:, None] == np.arange(len(task.classes)) for codes in (truth, decided))
    if sparse.issparse(truth):
        raise ValueError(
            f"The {average} average of a function of labels would make sparse labels dense. "
            "Write the metric as a formula over the counts, or leave average out and average inside the function."
        )
    if average == "micro":
        cell_weight = None if weight is None else np.repeat(weight, truth.shape[1])
        return _call(metric, _ONE_LABEL, truth.ravel(), decided.ravel(), cell_weight, params)
    if average == "instance":
        rows = [_call(metric, _ONE_LABEL, *pair, None, params) for pair in zip(truth, decided, strict=True)]
        return float(np.average(rows, weights=weight))
    labels = [_call(metric, _ONE_LABEL, *pair, weight, params) for pair in zip(truth.T, decided.T, strict=True)]
    support = truth.sum(axis=0) if weight is None else weight @ truth
    return float(np.average(labels, weights=support if average == "weighted" else None))


def _call(
    metric: "Metric", task: Task, truth: Matrix, decided: Matrix, weight: Array | None, params: dict[str, Any]
) -> float:
    with suppress(ZeroDivisionError):
        return _call_once(metric, task, truth, decided, weight, params)
    if not metric.greater_is_better:
        return np.nan
    if metric._sets_zero_division:
        return metric.zero_division
    # For a negated cost or a shifted rate, 0 would be as good as a perfect answer.
    with suppress(ZeroDivisionError):
        if _call_once(metric, task, truth, truth, weight, params) <= 0:
            return np.nan
    return 0.0


def _call_once(
    metric: "Metric", task: Task, truth: Matrix, decided: Matrix, weight: Array | None, params: dict[str, Any]
) -> float:
    function = metric.definition
    assert callable(function)
    if weight is not None:
        _require_weights(function, metric)
        params = {**params, "sample_weight": weight}
    if metric._style == "scorer" or metric.pos_label is not None or task.kind == "multiclass":
        y_true, y_pred = task.decode(truth), task.decode(decided)
    else:
        y_true, y_pred = truth.astype(int), decided.astype(int)
    with np.errstate(all="ignore"):
        if metric._style == "scorer":
            value = call_scorer(function, task.classes, y_true, y_pred, **params)
        else:
            value = function(y_true, y_pred, **params)
    if value is None or isinstance(value, str | dict) or np.ndim(value) != 0:
        raise ValueError(f"The metric {metric} must return one number; got {value!r}. Average inside the function.")
    return float(value) if np.isfinite(value) else np.nan


def _require_weights(function: Any, metric: "Metric") -> None:
    parameters = inspect.signature(function).parameters
    if "sample_weight" not in parameters and not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        raise ValueError(
            f"The metric {metric} takes no sample_weight, so it would ignore the weights. "
            "Give it a sample_weight parameter, or write it as a formula over the counts."
        )
