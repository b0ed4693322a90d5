"""Getting scores from a fitted model, in one shape whatever the model returns."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from .._counts.groups import truth_at_stored
from .._errors import check_choice
from .._inputs.arrays import as_array, read_scores
from .._inputs.labels import Task
from .._inputs.models import unwrap
from .._inputs.scores import task_scores
from .._rule.rule import DecisionRule
from .._types import Array, Matrix
from .log_odds import LOGIT_RANGE, log_odds

_METHODS = ("predict_proba", "decision_function")


def check_response_method(wanted: str) -> None:
    """Refuse an unknown `response_method`."""
    check_choice("response_method", wanted, ("auto", *_METHODS, "log_odds"))


def response_method_of(model: Any, wanted: str) -> str:
    """The method that gives a fitted model's scores. Some models reveal theirs only once fitted."""
    for method in _METHODS if wanted == "auto" else (wanted,):
        if hasattr(model, "predict_proba" if method == "log_odds" else method):
            if method == "decision_function":
                _refuse_pairwise_scores(model)
            return method
    lacking = {"auto": " or ".join(_METHODS), "log_odds": "predict_proba"}.get(wanted, wanted)
    raise ValueError(
        f"{type(model).__name__} has no {lacking}, so it gives no such scores to threshold. "
        "Choose another response_method or model, or use CostWeightedClassifier, which needs no scores."
    )


def own_threshold(method: str | None, task: Task) -> float:
    """The threshold at which a model itself cuts these scores."""
    return 0.5 if method == "predict_proba" and not task.difference else 0.0


def respond(model: Any, X: Any, method: str, n_labels: int | None = None) -> Any:
    """A model's scores, in the shape that it gives them."""
    return log_odds(model, X, n_labels) if method == "log_odds" else getattr(model, method)(X)


def model_scores(model: Any, X: Any, method: str, task: Task) -> Matrix:
    """Checked scores with a column per label or class. Two classes may have one: the positive class's."""
    if task.kind == "multilabel":
        return read_scores(label_scores(model, X, method, len(task.classes)), f"The model's {method}")
    scores = read_scores(respond(model, X, method), f"The model's {method}")
    known = np.asarray(getattr(model, "classes_", task.classes))
    if task.kind == "binary" and scores.shape[1:] in ((), (1,)) and len(known) == 2:
        scores = scores.reshape(-1)
        if known[1] == task.pos_label:
            return scores
        return 1 - scores if method == "predict_proba" else -scores
    if scores.ndim == 1 and len(known) == 2:
        scores = np.column_stack([-scores, scores])
    if scores.shape[1:] != (len(known),):
        raise ValueError(
            f"The model's {method} has shape {scores.shape}, but a column for each of its {len(known)} classes is "
            "needed. For SVC, use decision_function_shape='ovr'."
        )
    if np.array_equal(known, task.classes):
        return scores
    # A fold may lack a rare class, which then never wins.
    spread = np.zeros((len(scores), len(task.classes)), scores.dtype)
    if method != "predict_proba":
        spread += scores.min(axis=1, keepdims=True) + LOGIT_RANGE[0]
    spread[:, [task.classes.tolist().index(label) for label in known.tolist()]] = scores
    return spread


def label_scores(model: Any, X: Any, method: str, n_labels: int) -> Matrix:
    """A matrix of each label's score, from a model that returns one, a list, or binary scores."""
    output = respond(model, X, method, n_labels)
    if isinstance(output, list):
        return np.column_stack([positive_column(block, model, label) for label, block in enumerate(output)])
    if sparse.issparse(output):
        return output
    output = as_array(output)
    if output.ndim == 3:  # labels, rows, classes
        return output[:, :, -1].T
    return output.reshape(len(output), -1)[:, -1:] if n_labels == 1 else output


def are_probabilities(method: str, task: Task, scores: Matrix) -> bool:
    """Whether scores are probabilities. Some models' ``predict_proba`` returns margins."""
    values = scores.data if sparse.issparse(scores) else scores
    is_in_range = values.min(initial=0) >= -1e-6 and values.max(initial=0) <= 1 + 1e-6
    return bool(method == "predict_proba" and not task.difference and is_in_range)


def margins(rule: DecisionRule, scores: Matrix, *, as_logits: bool = True) -> Matrix:
    """Finite margins in the scores' order, positive exactly where the rule gives a 1 or the larger class.

    Probabilities are compared `as_logits`, since subtracting a threshold would merge the tiny ones.
    """
    task = rule._task
    if task.kind == "multiclass":
        return rule._weigh(scores)
    as_logits = as_logits and rule.response_method == "predict_proba" and not rule.difference
    if sparse.issparse(scores):
        threshold = np.broadcast_to(rule.threshold, scores.shape[1])[scores.indices]
        decided = truth_at_stored(rule._decide(scores), scores)
        data = _signed(_distance(scores.data, threshold, as_logits), decided)
        return sparse.csr_array((data, scores.indices, scores.indptr), shape=scores.shape)
    if task.kind == "multilabel":
        return _signed(_distance(scores, rule.threshold, as_logits), rule._decide(scores))
    own = task_scores(task, scores)
    if task.positive == 1:
        return _signed(_distance(own, rule.threshold, as_logits), rule._decide(own))
    if as_logits and scores.ndim == 2:
        # The model's ranking is that of its second column, whose tiny values the first rounds away.
        edge = 1 - rule.threshold + np.finfo(scores.dtype).eps / 4
        return _signed(_distance(scores[:, 1], edge, as_logits), ~rule._decide(own))
    return _signed(-_distance(own, rule.threshold, as_logits), ~rule._decide(own))


def positive_column(block: Array, model: Any, label: int) -> Array:
    """The score of one label, from its block in a model's list."""
    block = as_array(block)
    if block.ndim == 1 or block.shape[1] == 2:
        return block if block.ndim == 1 else block[:, 1]
    # A lone column is the probability of the only class that the label had in training.
    classes = getattr(model, "classes_", None)
    only_negatives = isinstance(classes, list) and list(classes[label]) == [0]
    return np.zeros_like(block[:, 0]) if only_negatives else block[:, 0]


def _refuse_pairwise_scores(model: Any) -> None:
    """Three classes make three pairs, so the shape of one-against-one scores does not give them away."""
    core = unwrap(model)[1]
    if getattr(core, "decision_function_shape", None) == "ovo" and len(getattr(model, "classes_", ())) > 2:
        raise ValueError(
            f"With decision_function_shape='ovo', {type(core).__name__} scores pairs of classes, but a column for "
            "each class is needed. Use decision_function_shape='ovr'."
        )
    # Stacking, bagging and feature selection hand on the scores of the model inside them.
    inner = getattr(core, "final_estimator_", getattr(core, "estimator_", None))
    if inner is not None and len(getattr(model, "classes_", ())) > 2:
        _refuse_pairwise_scores(inner if hasattr(inner, "classes_") else getattr(core, "estimators_", [inner])[0])


def _distance(scores: Array, threshold: Any, as_logits: bool) -> Array:
    scores = scores.astype(np.float64)
    if as_logits:
        scores, threshold = _logit(scores), _logit(threshold)
    with np.errstate(over="ignore"):
        return np.nan_to_num(scores - threshold)


def _logit(probability: Any) -> Array:
    """Finite, and still rising beyond 0 and 1, so that no row's value depends on the others in its batch."""
    inside = np.clip(probability, 0, 1)
    return np.clip(logit(inside), *LOGIT_RANGE) + (probability - inside)


def _signed(distance: Array, positive: Array) -> Array:
    tiny = np.finfo(np.float64).tiny
    return np.where(positive, np.maximum(distance, tiny), np.minimum(distance, -tiny))
