"""Telling apart, and calling, the kinds of function that users give as a metric."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Literal

from .._types import Array, Matrix
from ._expression import COUNTS
from ._named import f_beta_name

Style = Literal["counts", "labels", "scorer"]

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
THRESHOLD_FREE = (
    "roc_auc",
    "auc",
    "average_precision",
    "log_loss",
    "brier_score",
    "d2_log_loss",
    "d2_brier",
    "hinge_loss",
    "top_k_accuracy",
    "label_ranking",
    "coverage_error",
    "ndcg",
    "dcg",
)


def threshold_free_error(name: str) -> ValueError:
    """The refusal of a metric of the scores themselves."""
    return ValueError(
        f"{name} does not depend on the threshold: it judges the scores, not the decisions. "
        "Choose a metric of the confusion matrix, such as 'f1', 'mcc' or 'balanced_accuracy'."
    )


def keywords_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The keyword arguments that a partial has bound."""
    return function.keywords if isinstance(function, functools.partial) else {}


def sklearn_name(function: Callable[..., Any]) -> str | None:
    """The name of the scikit-learn metric that `function` is, or is a partial of."""
    from sklearn import metrics as sklearn_metrics  # slow to import

    inner = function.func if isinstance(function, functools.partial) else function
    name = getattr(inner, "__name__", "")
    return name if getattr(sklearn_metrics, name, None) is inner else None


def named_scorer(name: str) -> Callable[..., Any] | None:
    """The scorer that scikit-learn knows by this name, if there is one."""
    from sklearn.metrics import get_scorer, get_scorer_names  # slow to import

    return get_scorer(name) if name in get_scorer_names() else None


def native_form(function: Callable[..., Any]) -> tuple[str, dict[str, Any]] | None:
    """Our name and options for one of scikit-learn's metric functions, if we have the same."""
    name, options = _SKLEARN_NAMES.get(sklearn_name(function) or ""), dict(keywords_of(function))
    if name == "f":
        if "beta" not in options:
            raise ValueError("fbeta_score needs its beta. Pass partial(fbeta_score, beta=2), or the name 'f2'.")
        beta = options.pop("beta")
        name = f_beta_name(beta) if 0 <= beta < 1e9 else None
    if options.get("zero_division") == "warn":
        del options["zero_division"]
    if name is None or not options.keys() <= {"average", "zero_division", "pos_label"}:
        return None
    return None if options.get("average", "binary") is None else (name, options)


def style_of(function: Callable[..., Any]) -> Style:
    """What a function takes, judged by its parameters."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return "labels"
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = [p for p in named if p.default is p.empty and p.name != "sample_weight"]
    if any(p.name.lower() in COUNTS for p in (required or named)):
        if strangers := [p.name for p in required if p.name not in COUNTS]:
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
    from ._echo import Echo  # slow to import

    try:
        return scorer(Echo(classes), y_pred, y_true, **params)
    except AttributeError as error:
        if "predict_proba" in str(error) or "decision_function" in str(error):
            raise threshold_free_error(repr(scorer)) from error
        raise
    except (IndexError, KeyError) as error:
        raise ValueError(
            f"The scorer failed with {error!r}. It is called on given predictions, so it cannot read X. "
            "Pass per-row amounts through metadata routing, or use ExpectedGainClassifier."
        ) from error


def _count_parameters(function: Callable[..., Any]) -> tuple[list[str], list[str]]:
    # Reading a signature costs more than most metrics do, so plain functions take a short cut.
    if inspect.isfunction(function) and not hasattr(function, "__wrapped__"):
        code = function.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        n_positional = code.co_posonlyargcount
    else:
        parameters = inspect.signature(function).parameters
        names = tuple(name for name in parameters if name not in keywords_of(function))
        n_positional = sum(p.kind is p.POSITIONAL_ONLY for p in parameters.values())
    return [n for n in names[:n_positional] if n in COUNTS], [n for n in names[n_positional:] if n in COUNTS]
