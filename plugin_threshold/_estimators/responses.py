"""Getting scores from a fitted model, in one shape whatever the model returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.utils import _safe_indexing

from .._counts.sparse import stored_values
from .._errors import check_choice, listed
from .._inputs.arrays import as_array, dense, read_scores, shape_of
from .._inputs.labels import Task
from .._inputs.models import unwrap
from .._inputs.names import column_names
from .._inputs.scores import LOGIT_RANGE
from .._types import Array, Matrix
from .log_odds import log_odds

_METHODS = ("predict_proba", "decision_function")


def check_response_method(wanted: str) -> None:
    """Refuse an unknown `response_method`."""
    check_choice("response_method", wanted, ("auto", *_METHODS, "log_odds"))


def response_method_of(model: Any, wanted: str, *, graded: bool = False) -> str:
    """Return the method that gives a fitted model's scores. Some models reveal theirs only once fitted."""
    if graded:
        if wanted != "auto" or not (predicts_numbers(model) or hasattr(model, "predict_proba")):
            raise ValueError(
                "Grades take a regressor's predictions, or the expected grade by a classifier's predict_proba. "
                "Pass such a model, and leave response_method out."
            )
        return "predict" if predicts_numbers(model) else "expected_grade"
    for method in _METHODS if wanted == "auto" else (wanted,):
        if hasattr(model, "predict_proba" if method == "log_odds" else method):
            if method == "decision_function":
                _refuse_pairwise_scores(model)
            return method
    lacking = {"auto": " or ".join(_METHODS), "log_odds": "predict_proba"}.get(wanted, wanted)
    for_regressor = " A regressor goes with form='grades'." if predicts_numbers(model) else ""
    raise ValueError(
        f"{type(model).__name__} has no {lacking}, so it gives no such scores to threshold. "
        f"Choose another response_method or model, or use CostWeightedClassifier, which needs no scores.{for_regressor}"
    )


def predicts_numbers(model: Any) -> bool:
    """Say whether a model is a regressor."""
    return hasattr(model, "__sklearn_tags__") and bool(is_regressor(model))


def segments_of(X: Any, column: Any) -> Any:
    """Return the segment of each row of X, from a column's name or position, or from a function."""
    if column is None:
        raise ValueError("Say where X has the segments: form=Segments(column), with a name, a position or a function.")
    if callable(column):
        return column(X)
    try:
        return dense(_safe_indexing(np.asarray(X, dtype=object) if isinstance(X, list) else X, column, axis=1))
    except (ValueError, KeyError, IndexError, TypeError) as error:
        names = column_names(X)
        if names:
            has = f"Its columns are {listed(names)}."
        else:
            has = f"It has the shape {shape_of(X)}, and no column names."
        raise ValueError(
            f"X has no column {column!r} to take the segments from. {has} In a Pipeline, put the steps that drop or "
            "rename columns inside ThresholdedClassifier."
        ) from error


def own_threshold(method: str | None, task: Task) -> float | str:
    """Return the `baseline_threshold` that decides as the model itself does."""
    if task.kind == "multiclass":
        return "auto"
    return 0.5 if method == "predict_proba" and not task.difference else 0.0


def respond(model: Any, X: Any, method: str, n_labels: int | None = None) -> Any:
    """Return a model's scores, in the shape that it gives them."""
    if method == "log_odds":
        return log_odds(model, X, n_labels)
    return getattr(model, method)(X)


def model_scores(model: Any, X: Any, method: str, task: Task) -> Matrix:
    """Give checked scores with a column per label or class. Two classes may have one: the positive class's."""
    name = f"The model's {method}"
    if task.kind == "multilabel":
        return read_scores(label_scores(model, X, method, len(task.classes)), name)
    if method == "expected_grade":
        return _expected_grade(model, X, task)
    scores = read_scores(respond(model, X, method), name)
    if task.graded:
        return scores

    # A single column is the score of the model's second class.
    known = np.asarray(getattr(model, "classes_", task.scored_classes))
    if task.kind == "binary" and scores.shape[1:] in ((), (1,)) and len(known) == 2:
        scores = scores.reshape(-1)
        if known[1] == task.pos_label:
            return scores
        return 1 - scores if method == "predict_proba" else -scores
    if scores.ndim == 1 and len(known) == 2:
        scores = np.column_stack([-scores, scores])

    if scores.shape[1:] != (len(known),):
        raise ValueError(
            f"{name} has shape {scores.shape}, but a column for each of its {len(known)} classes is "
            "needed. For SVC, use decision_function_shape='ovr'."
        )
    if np.array_equal(known, task.scored_classes):
        return scores

    # A fold may lack a rare class, which then never wins.
    all_classes = task.scored_classes.tolist()
    columns = [all_classes.index(label) for label in known.tolist()]
    spread = np.zeros((len(scores), len(all_classes)), scores.dtype)
    if method != "predict_proba":
        spread += scores.min(axis=1, keepdims=True) + LOGIT_RANGE[0]
    spread[:, columns] = scores
    return spread


def _expected_grade(model: Any, X: Any, task: Task) -> Array:
    """Average the grades' values by a classifier's probabilities, which gives (n_rows,)."""
    value_of = dict(zip(task.classes.tolist(), task.grade_values, strict=True))
    values = []
    for label in model.classes_.tolist():
        if label not in value_of:
            raise ValueError(f"The model knows the class {label!r}, which is no grade here. Give all in the order.")
        values.append(value_of[label])
    return read_scores(model.predict_proba(X) @ values, "The expected grade")


def is_margin_of_negatives(model: Any, method: str, task: Task, some_scores: Callable[[], Matrix]) -> bool:
    """Say whether the model gives one margin, which is that of the negative class.

    `model_scores` negates such a margin.
    """
    if task.kind != "binary" or getattr(model, "classes_", task.classes)[1] == task.pos_label:
        return False
    return method == "log_odds" or (method == "decision_function" and some_scores().ndim == 1)


def label_scores(model: Any, X: Any, method: str, n_labels: int) -> Matrix:
    """Return a matrix of each label's score, from a model that returns one, a list, or binary scores."""
    output = respond(model, X, method, n_labels)
    if isinstance(output, list):
        return np.column_stack([positive_column(block, model, label) for label, block in enumerate(output)])
    if sparse.issparse(output):
        return output
    output = as_array(output)
    if output.ndim == 3:  # labels, rows, classes
        return output[:, :, -1].T
    if n_labels == 1:
        return output.reshape(len(output), -1)[:, -1:]
    return output


def are_probabilities(method: str, task: Task, scores: Matrix) -> bool:
    """Say whether scores are probabilities. Some models' ``predict_proba`` returns margins."""
    values = stored_values(scores)
    is_in_range = values.min(initial=0) >= -1e-6 and values.max(initial=0) <= 1 + 1e-6
    return bool(method == "predict_proba" and not task.difference and is_in_range)


def positive_column(block: Array, model: Any, label: int) -> Array:
    """Return the score of one label, from its block in a model's list."""
    block = as_array(block)
    if block.ndim == 1 or block.shape[1] == 2:
        return block if block.ndim == 1 else block[:, 1]
    # A lone column is the probability of the only class that the label had in training.
    classes = getattr(model, "classes_", None)
    only_negatives = isinstance(classes, list) and list(classes[label]) == [0]
    return np.zeros_like(block[:, 0]) if only_negatives else block[:, 0]


def _refuse_pairwise_scores(model: Any) -> None:
    """Refuse one-against-one scores. Three classes make three pairs, so their shape does not reveal them."""
    core = unwrap(model).model
    scores_pairs = getattr(core, "decision_function_shape", None) == "ovo"
    if scores_pairs and len(getattr(model, "classes_", ())) > 2:
        raise ValueError(
            f"With decision_function_shape='ovo', {type(core).__name__} scores pairs of classes, but a column for "
            "each class is needed. Use decision_function_shape='ovr'."
        )
    # Stacking, bagging and feature selection hand on the scores of the model inside them.
    inner = getattr(core, "final_estimator_", getattr(core, "estimator_", None))
    if inner is not None and len(getattr(model, "classes_", ())) > 2:
        _refuse_pairwise_scores(inner if hasattr(inner, "classes_") else getattr(core, "estimators_", [inner])[0])


def scores_if_ready(model: Any, X: Any, method: str, task: Task) -> Matrix | None:
    """Return the model's scores, or None while it has seen too little to give any.

    Gaussian naive Bayes returns NaN until it has seen some spread, and must be allowed to learn on.
    """
    try:
        return model_scores(model, X, method, task)
    except ValueError:
        if np.isfinite(respond(model, X, method, len(task.classes) if task.kind == "multilabel" else None)).all():
            raise
        return None
