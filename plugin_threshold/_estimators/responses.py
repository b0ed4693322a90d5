"""Getting scores from a fitted model, in one shape whatever the model returns."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from .._counts.groups import truth_at_stored
from .._errors import check_choice
from .._inputs.arrays import read_scores
from .._inputs.labels import Task
from .._rule.rule import DecisionRule
from .._types import Array, Matrix

_METHODS = ("predict_proba", "decision_function")
# Just beyond the logits of the float64 numbers nearest to 0 and to 1.
_LOGIT_RANGE = (-746.0, 38.0)


def check_response_method(wanted: str) -> None:
    """Refuse an unknown `response_method`."""
    check_choice("response_method", wanted, ("auto", *_METHODS))


def response_method_of(model: Any, wanted: str) -> str:
    """The method that gives a fitted model's scores. Some models reveal theirs only once fitted."""
    for method in _METHODS if wanted == "auto" else (wanted,):
        if hasattr(model, method):
            return method
    lacking = " or ".join(_METHODS) if wanted == "auto" else wanted
    raise ValueError(
        f"{type(model).__name__} has no {lacking}, so it gives no such scores to threshold. "
        "Choose another response_method or model, or use CostWeightedClassifier, which needs no scores."
    )


def model_scores(model: Any, X: Any, method: str, task: Task) -> Matrix:
    """Checked scores with a column per label or class. Two classes may have one: the positive class's."""
    if task.kind == "multilabel":
        return read_scores(label_scores(model, X, method, len(task.classes)), f"The model's {method}")
    scores = read_scores(getattr(model, method)(X), f"The model's {method}")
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
    spread = np.full(
        (len(scores), len(task.classes)), 0 if method == "predict_proba" else scores.min() - 1, scores.dtype
    )
    spread[:, [task.classes.tolist().index(label) for label in known.tolist()]] = scores
    return spread


def label_scores(model: Any, X: Any, method: str, n_labels: int) -> Matrix:
    """A matrix of each label's score, from a model that returns one, a list, or binary scores."""
    output = getattr(model, method)(X)
    if isinstance(output, list):
        return np.column_stack([_positive_column(block, model, label) for label, block in enumerate(output)])
    if sparse.issparse(output):
        return output
    output = np.asarray(output)
    if output.ndim == 3:  # labels, rows, classes
        return output[:, :, -1].T
    return output.reshape(len(output), -1)[:, -1:] if n_labels == 1 else output


def margins(rule: DecisionRule, scores: Matrix) -> Matrix:
    """Finite margins in the scores' order, positive exactly where the rule gives a 1 or the larger class."""
    task = rule._task
    if task.kind == "multiclass":
        return rule._weigh(scores)
    as_logits = rule.response_method == "predict_proba"
    if sparse.issparse(scores):
        threshold = np.broadcast_to(rule.threshold, scores.shape[1])[scores.indices]
        decided = truth_at_stored(rule._decide(scores), scores)
        data = _signed(_distance(scores.data, threshold, as_logits), decided)
        return sparse.csr_array((data, scores.indices, scores.indptr), shape=scores.shape)
    if task.kind == "multilabel":
        return _signed(_distance(scores, rule.threshold, as_logits), rule._decide(scores))
    own = scores if scores.ndim == 1 else scores[:, task.positive]
    if task.positive == 1:
        return _signed(_distance(own, rule.threshold, as_logits), rule._decide(own))
    if as_logits and scores.ndim == 2:
        # The model's ranking is that of its second column, whose tiny values the first rounds away.
        edge = 1 - rule.threshold + np.finfo(scores.dtype).eps / 4
        return _signed(_distance(scores[:, 1], edge, as_logits), ~rule._decide(own))
    return _signed(-_distance(own, rule.threshold, as_logits), ~rule._decide(own))


def _positive_column(block: Array, model: Any, label: int) -> Array:
    block = np.asarray(block)
    if block.ndim == 1 or block.shape[1] == 2:
        return block if block.ndim == 1 else block[:, 1]
    # A lone column is the probability of the only class that the label had in training.
    classes = getattr(model, "classes_", None)
    only_negatives = isinstance(classes, list) and list(classes[label]) == [0]
    return np.zeros_like(block[:, 0]) if only_negatives else block[:, 0]


def _distance(scores: Array, threshold: Any, as_logits: bool) -> Array:
    """Probabilities are compared as logits, since subtracting a threshold would merge the tiny ones."""
    scores = scores.astype(np.float64)
    if as_logits and scores.size and scores.min() >= 0 and scores.max() <= 1:
        scores, threshold = (np.clip(logit(np.clip(p, 0, 1)), *_LOGIT_RANGE) for p in (scores, threshold))
    with np.errstate(over="ignore"):
        return np.nan_to_num(scores - threshold)


def _signed(distance: Array, positive: Array) -> Array:
    tiny = np.finfo(np.float64).tiny
    return np.where(positive, np.maximum(distance, tiny), np.minimum(distance, -tiny))
