"""A model's log odds, computed so that probabilities which round to 0 or 1 stay apart."""

import inspect
import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, log_softmax, logit, softmax
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neural_network import MLPClassifier

from .._errors import warn
from .._inputs.arrays import as_array
from .._inputs.labels import Task
from .._inputs.models import transformed, unwrap
from .._inputs.sample import Sample
from .._inputs.scores import LOGIT_RANGE
from .._rule.rule import DecisionRule
from .._tuning.saturation import FEWEST_ROUNDED, TAIL, has_saturated_scores
from .._tuning.tune import best_utility
from .._types import Array, Matrix
from ..forms._base import Plan

# A margin is the log odds if it gives the model's probability to within this, which allows for float32.
_SAME = 1e-6
# For a smaller share of the value, a threshold in probabilities is the easier to read and to export.
_CLEAR_GAIN = 0.005
# How XGBoost, LightGBM and CatBoost are asked for their margins.
_RAW_OUTPUTS = {"output_margin": True, "raw_score": True, "prediction_type": "RawFormulaVal"}
_ACTIVATIONS = {"identity": np.positive, "logistic": expit, "tanh": np.tanh, "relu": lambda z: np.maximum(z, 0)}


def log_odds(model: Any, X: Any, n_labels: int | None = None) -> Array:
    """Return the log odds of the second of two classes or of each label, or log probabilities of several classes.

    `n_labels` is given for a label matrix. Each row is computed on its own, whatever else is in its batch.
    """
    steps, model, *_ = unwrap(model)
    X = transformed(steps, X)
    if hasattr(model, "predict_log_odds"):
        return model.predict_log_odds(X)
    if isinstance(model, ClassifierChain):
        return _log_odds_of_chain(model, X)
    is_binary_wrapper = isinstance(model, OneVsRestClassifier) and _is_binary(model)
    if isinstance(model, MultiOutputClassifier) or is_binary_wrapper:
        columns = [log_odds(part, X) for part in model.estimators_]
        if len(columns) == 1 and isinstance(model, OneVsRestClassifier):
            return columns[0]
        return np.column_stack(columns)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return _log_odds_of_model(model, X, n_labels)


def _log_odds_of_model(model: Any, X: Any, n_labels: int | None) -> Array:
    """Take the log odds from a model's probabilities, or from its margins where those agree and are not rounded."""
    output = model.predict_proba(X)
    if isinstance(output, list):
        pairs = zip(output, model.classes_, strict=True)
        return np.column_stack([_log_odds_of_two_classes(np.log(block), classes) for block, classes in pairs])
    probabilities = as_array(output).astype(np.float64)
    if probabilities.min(initial=0) < -_SAME or probabilities.max(initial=0) > 1 + _SAME:
        raise ValueError(
            f"The predict_proba of {type(model).__name__} gives no probabilities, so it has no log odds. "
            "Use response_method='predict_proba', which takes any scores."
        )
    margins = _margins(model, X)

    # A column for each label, or only the second class's.
    classes = getattr(model, "classes_", [0, 1])
    if probabilities.ndim == 1 or probabilities.shape[1] == (n_labels or len(classes) - 1):
        return _prefer(margins, _finite(logit(probabilities)), probabilities)

    # A column for each class.
    if hasattr(model, "predict_log_proba"):
        logs = as_array(model.predict_log_proba(X))
    else:
        logs = np.log(probabilities)
    if logs.shape[1] <= 2:
        return _prefer(margins, _log_odds_of_two_classes(logs, classes), probabilities[:, -1])
    if margins is None or margins.shape != logs.shape:
        return _finite(logs)
    gaps = np.abs(softmax(margins, axis=1) - probabilities)
    agrees = (gaps <= _SAME).all(axis=1, keepdims=True)
    return np.where(agrees, log_softmax(margins, axis=1), _finite(logs))


def may_be_rounded(probabilities: Matrix) -> bool:
    """Say whether some probabilities seem to be rounded to 0 or 1.

    Shares of votes reach both ends, but have no tails.
    """
    if sparse.issparse(probabilities):
        return False
    lowest = probabilities.min()
    highest = probabilities.max()
    reaches_an_end = lowest == 0 or highest == 1
    if lowest < 0 or highest > 1 or not reaches_an_end:
        return False
    inside = probabilities[(probabilities > 0) & (probabilities < 1)]
    return bool(inside.size == 0 or inside.min() < TAIL or inside.max() > 1 - TAIL)


def log_odds_of(probabilities: Array, task: Task) -> Array:
    """Return what `log_odds` gives for probabilities that lost no digits, with the columns of `model_scores`."""
    with np.errstate(divide="ignore"):
        wide = probabilities.astype(np.float64)
        if task.kind == "multiclass":
            return _finite(np.log(wide))
        if task.kind == "binary" and wide.ndim == 2:
            return _finite(np.log(wide[:, task.positive]) - np.log(wide[:, 1 - task.positive]))
        return _finite(logit(wide))


def has_sure_errors(sample: Sample) -> bool:
    """Say whether several rows have the probability 0 for their own class, or 1 for a label that they lack."""
    scores = sample.scores
    truth = sample.truth
    if sample.task.kind == "multiclass":
        return bool(np.count_nonzero(scores[np.arange(len(truth)), truth] == 0) >= FEWEST_ROUNDED)
    return bool(np.count_nonzero(np.where(truth, scores == 0, scores == 1)) >= FEWEST_ROUNDED)


def gains_from_log_odds(of_probabilities: Sample, of_log_odds: Sample, plan: Plan) -> bool:
    """Say whether the best rule on the log odds is clearly better than that on the probabilities."""
    before = _reachable_utility(of_probabilities, plan)
    after = _reachable_utility(of_log_odds, plan)
    return after > before and not math.isclose(after, before, rel_tol=_CLEAR_GAIN)


def _reachable_utility(sample: Sample, plan: Plan) -> float:
    try:
        return best_utility(sample, plan)
    except ValueError:  # The targets are out of reach, or the form takes only probabilities.
        return -math.inf


def warn_if_still_rounded(sample: Sample, rule: DecisionRule) -> None:
    """Warn where log odds had to come from probabilities that were rounded already, as those of an ensemble are."""
    if rule.threshold is None or np.abs(sample.scores).max() != -LOGIT_RANGE[0]:
        return
    scores = np.clip(expit(sample.scores), np.finfo(np.float64).tiny, np.nextafter(1, 0))
    scores = np.where(np.abs(sample.scores) == -LOGIT_RANGE[0], sample.scores > 0, scores)
    if has_saturated_scores(rule._form, replace(sample, scores=scores), expit(rule.threshold)):
        warn(
            "This model gives only probabilities, and many are rounded to exactly 0 or 1, so their log odds are tied "
            "too. No threshold can tell those rows apart. Use a model that has decision_function or predict_log_proba."
        )


def _log_odds_of_chain(chain: ClassifierChain, X: Any) -> Array:
    """Give each label's log odds. Each model sees the features, and then the outputs of the models before it."""
    features = X if sparse.issparse(X) else as_array(X)
    columns = []
    for link in chain.estimators_:
        columns.append(log_odds(link, features))
        output = getattr(link, chain.chain_method_)(features)
        output = np.reshape(output, (features.shape[0], -1))[:, -1:]
        if sparse.issparse(X):
            features = sparse.hstack([features, output], "csr")
        else:
            features = np.hstack([features, output])
    return np.column_stack(columns)[:, np.argsort(chain.order_)]


def _is_binary(model: OneVsRestClassifier) -> bool:
    """Say whether each inner model decides one label by itself."""
    return bool(model.multilabel_ or len(model.estimators_) == 1)


def _log_odds_of_two_classes(logs: Array, classes: Any) -> Array:
    if logs.shape[1] == 1:  # The label was constant in training.
        return np.full(len(logs), LOGIT_RANGE[int(classes[0] == 1)])
    return _finite(logs[:, 1].astype(np.float64) - logs[:, 0])


def _prefer(margins: Array | None, from_probabilities: Array, probabilities: Array) -> Array:
    """Return the margins, which have lost no digits, wherever they are the log odds. Those of an SVM are not."""
    if margins is None or margins.size != probabilities.size:
        return from_probabilities
    margins = margins.reshape(probabilities.shape)
    return np.where(np.abs(expit(margins) - probabilities) <= _SAME, margins, from_probabilities)


def _margins(model: Any, X: Any) -> Array | None:
    """Return what the model has before its logistic or softmax function, if it tells."""
    if hasattr(model, "decision_function"):
        return as_array(model.decision_function(X)).astype(np.float64)
    if isinstance(model, MLPClassifier):
        layer = X if hasattr(X, "tocsr") else as_array(X).astype(np.float64)
        for index, (weights, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
            layer = (_ACTIVATIONS[model.activation](layer) if index else layer) @ weights + bias
        return np.asarray(layer, dtype=np.float64)
    takes = inspect.signature(model.predict).parameters if hasattr(model, "predict") else ()
    option = next((name for name in _RAW_OUTPUTS if name in takes), None)
    if option is None:
        return None
    return as_array(model.predict(X, **{option: _RAW_OUTPUTS[option]})).astype(np.float64)


def _finite(logits: Array) -> Array:
    """Put an exact 0 or 1, as from a forest's votes, beyond what any other probability gives."""
    return np.nan_to_num(logits, nan=np.nan, posinf=-LOGIT_RANGE[0], neginf=LOGIT_RANGE[0])
