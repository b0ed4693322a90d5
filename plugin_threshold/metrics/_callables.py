"""Telling apart, and calling, the kinds of function that users give as a metric."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from .._counts.confusion import Confusion, confusion_of
from .._types import Array, Matrix
from ._expression import COUNTS, Values
from ._named import f_beta_name

Style = Literal["counts", "labels", "scorer", "matrix"]

_SKLEARN_NAMES = {
    "accuracy_score": "accuracy",
    "balanced_accuracy_score": "balanced_accuracy",
    "cohen_kappa_score": "kappa",
    "f1_score": "f1",
    "fbeta_score": "f",
    "hamming_loss": "hamming_loss",
    "jaccard_score": "jaccard",
    "matthews_corrcoef": "mcc",
    "precision_score": "precision",
    "recall_score": "recall",
    "zero_one_loss": "zero_one_loss",
}
_OF_PROBABILITIES = ("log_loss", "brier_score", "d2_log_loss", "d2_brier", "hinge_loss")
_OF_RANKS = ("roc_auc", "auc", "average_precision", "top_k_accuracy", "label_ranking", "coverage_error", "ndcg", "dcg")
THRESHOLD_FREE = _OF_PROBABILITIES + _OF_RANKS
_Define = Callable[[Confusion], Any]


def threshold_free_error(name: str) -> ValueError:
    """Return the refusal of a metric of the scores themselves."""
    return ValueError(
        f"{name} does not depend on the threshold: it judges the scores, not the decisions. "
        "Choose a metric of the confusion matrix, such as 'f1', 'mcc' or 'balanced_accuracy'."
    )


def keywords_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the keyword arguments that a partial has bound."""
    if isinstance(function, functools.partial):
        return function.keywords
    return {}


def sklearn_name(function: Callable[..., Any]) -> str | None:
    """Return the name of the scikit-learn metric that `function` is, or is a partial of."""
    from sklearn import metrics as sklearn_metrics  # slow to import

    inner = function.func if isinstance(function, functools.partial) else function
    name = getattr(inner, "__name__", "")
    return name if getattr(sklearn_metrics, name, None) is inner else None


def named_scorer(name: str) -> Callable[..., Any] | None:
    """Return the scorer that scikit-learn knows by this name, if there is one."""
    from sklearn.metrics import get_scorer, get_scorer_names  # slow to import

    return get_scorer(name) if name in get_scorer_names() else None


def native_form(function: Callable[..., Any]) -> tuple[str, dict[str, Any]] | None:
    """Find our name and options for one of scikit-learn's metric functions, if we have the same."""
    name = _SKLEARN_NAMES.get(sklearn_name(function) or "")
    options = dict(keywords_of(function))
    if name == "f":
        if "beta" not in options:
            raise ValueError("fbeta_score needs its beta. Pass partial(fbeta_score, beta=2), or the name 'f2'.")
        beta = options.pop("beta")
        name = f_beta_name(beta) if 0 <= beta < 1e9 else None
    if options.get("zero_division") == "warn":
        del options["zero_division"]
    if name is None or not options.keys() <= {"average", "zero_division", "pos_label"}:
        return None
    if options.get("average", "binary") is None:
        return None
    return name, options


def style_of(function: Callable[..., Any]) -> Style:
    """Return what a function takes, judged by its parameters."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return "labels"
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = [p for p in named if p.default is p.empty and p.name != "sample_weight"]
    if any(p.name.lower() in COUNTS for p in (required or named)):
        strangers = [p.name for p in required if p.name not in COUNTS]
        if strangers:
            raise ValueError(
                f"A function of the counts may only require {', '.join(COUNTS)}, but this one requires "
                f"{strangers[0]!r}. Rename that parameter, or give it a default."
            )
        return "counts"
    n_positional = sum(p.kind is not p.KEYWORD_ONLY for p in required)
    if n_positional not in (2, 3) and not any(p.kind is p.VAR_POSITIONAL for p in parameters):
        raise ValueError(
            f"Cannot tell how to call the metric {function!r}. Give it counts as parameters (tp, fp, fn, tn), "
            "or labels (y_true, y_pred), or make it a scorer (estimator, X, y)."
        )
    return "scorer" if n_positional == 3 else "labels"


def call_on_counts(function: Callable[..., Any], counts: Any) -> Any:
    """Call a function of the counts with those that it names."""
    by_position, by_name = _count_parameters(function)
    return function(
        *(getattr(counts, name) for name in by_position), **{name: getattr(counts, name) for name in by_name}
    )


def call_scorer(scorer: Callable[..., Any], classes: Array, y_true: Matrix, y_pred: Matrix, **params: Any) -> Any:
    """Call a scorer on given predictions, through its public interface."""
    try:
        return scorer(_echo_classifier()(classes), y_pred, y_true, **params)
    except AttributeError as error:
        if "predict_proba" in str(error) or "decision_function" in str(error):
            raise threshold_free_error(repr(scorer)) from error
        raise
    except (IndexError, KeyError) as error:
        raise ValueError(
            f"The scorer failed with {error!r}. It is called on given predictions, so it cannot read X. "
            "Pass per-row amounts through metadata routing, or use ExpectedGainClassifier."
        ) from error


@functools.cache
def _echo_classifier() -> type:
    """Return the class of a fitted classifier that predicts the labels it is handed."""
    from sklearn.base import BaseEstimator, ClassifierMixin  # slow to import

    class Echo(ClassifierMixin, BaseEstimator):
        def __init__(self, classes: Array) -> None:
            self.classes = self.classes_ = classes

        def predict(self, X: Matrix) -> Matrix:
            return X

    return Echo


def _count_parameters(function: Callable[..., Any]) -> tuple[list[str], list[str]]:
    """List the counts that a function takes by position only, and those that it takes by name."""
    # Reading a signature costs more than most metrics do, so plain functions are read directly.
    if inspect.isfunction(function) and not hasattr(function, "__wrapped__"):
        code = function.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        n_positional = code.co_posonlyargcount
    else:
        parameters = inspect.signature(function).parameters
        names = tuple(name for name in parameters if name not in keywords_of(function))
        n_positional = sum(parameter.kind is parameter.POSITIONAL_ONLY for parameter in parameters.values())
    by_position = [name for name in names[:n_positional] if name in COUNTS]
    by_name = [name for name in names[n_positional:] if name in COUNTS]
    return by_position, by_name


def evaluate_opaque(define: _Define, counts: Confusion) -> Values:
    """Call `define` on whole arrays where that works, and else on one matrix at a time."""
    shaped = np.broadcast_arrays(*counts._counts())
    table = np.array([count.ravel() for count in shaped], dtype=np.float64)
    value = _call_on_arrays(define, table)
    undefined = np.zeros(len(value), dtype=bool)
    # Only a call on plain numbers tells a division by zero from another NaN.
    pending = np.flatnonzero(~np.isfinite(value))
    with np.errstate(divide="raise", invalid="raise", over="ignore"):
        for index, matrix in zip(pending, table[:, pending].T.tolist(), strict=True):
            value[index], undefined[index] = _call_on_numbers(define, matrix)
    return Values(value.reshape(shaped[0].shape), undefined.reshape(shaped[0].shape))


def _call_on_arrays(define: _Define, table: Array) -> Array:
    """Evaluate all columns of `table` (4 or 6, n) in one call. They are all NaN if the function cannot do that."""
    unknown = np.full(table.shape[1], np.nan)
    try:
        with np.errstate(all="ignore"):
            value = np.array(define(confusion_of(table.copy())), dtype=np.float64)
            if value.shape != unknown.shape:
                return unknown
            # A function such as np.max would mix the thresholds up without failing.
            for index in {0, len(value) // 2, len(value) - 1}:
                alone, undefined = _call_on_numbers(define, table[:, index].tolist())
                if not undefined and not np.isclose(alone, value[index], rtol=1e-9, atol=0, equal_nan=True):
                    return unknown
    except Exception:  # A real fault shows again in the calls on numbers.
        return unknown
    return value


def _call_on_numbers(define: _Define, matrix: list[float]) -> tuple[float, bool]:
    """Evaluate one confusion matrix, and say whether that divided by zero."""
    try:
        value = define(confusion_of(matrix))
    except ZeroDivisionError:
        return np.nan, True
    except FloatingPointError as error:
        return np.nan, str(error).endswith("divide")
    except ValueError as error:
        if "domain" not in str(error) and "expected a" not in str(error):  # math.sqrt and math.log
            raise
        return np.nan, False
    if value is None or isinstance(value, str) or np.ndim(value) != 0:
        raise ValueError(f"A function of the counts must return one number; got {value!r}.")
    return (np.nan if isinstance(value, complex) else float(value)), False
