"""Fitting copies of a model: on some rows, or a batch at a time."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._inputs.arrays import dense
from .._inputs.labels import Task
from .._inputs.models import unwrap
from .._inputs.sample import length_of, take_params
from .._types import Array, Matrix
from .per_label import PerLabelClassifier
from .responses import predicts_numbers
from .routing import weight_parameter


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The arguments of a model's `fit`. `pairwise` says that X holds distances or a kernel between its rows."""

    X: Any
    y: Any
    task: Task
    params: dict[str, Any]
    pairwise: bool
    unknown: Matrix | None = None

    def features(self, rows: Array, train: Array) -> Any:
        """Take some rows of X, as a model that was trained on `train` expects them."""
        X = _safe_indexing(self.X, rows)
        return _safe_indexing(X, train, axis=1) if self.pairwise else X

    def take(self, rows: Array) -> "TrainingData":
        """Return the data at some rows."""
        params = take_params(self.params, rows, length_of(self.y) or 0)
        unknown = None if self.unknown is None else self.unknown[rows]
        return replace(
            self, X=self.features(rows, rows), y=_safe_indexing(self.y, rows), params=params, unknown=unknown
        )


def training_data(model: Any, X: Any, task: Task, truth: Matrix, params: dict[str, Any]) -> TrainingData:
    """Check that X has a row per label, and make it indexable without changing what it is."""
    if sparse.issparse(X):
        if X.format not in ("csr", "csc"):
            X = X.tocsr()
    elif not hasattr(X, "__getitem__") and hasattr(X, "__array__"):
        X = np.asarray(X)
    if length_of(X) != truth.shape[0]:
        raise ValueError(
            f"X has {length_of(X) or 'no'} rows but y has {truth.shape[0]}, an inconsistent number of samples. "
            "Pass an array, frame or list with one row for each label."
        )
    pairwise = get_tags(model).input_tags.pairwise
    if pairwise and np.shape(X) != (truth.shape[0],) * 2:
        raise ValueError(f"This model takes a square kernel or distance matrix, but X has shape {np.shape(X)}.")
    # The label of undecided rows must not change the type of those that the model learns.
    labels = replace(task, undecided=None).decode(truth)
    y = task.grade_values[truth] if task.graded and predicts_numbers(model) else labels
    if pairwise and isinstance(X, list):
        X = np.asarray(X)
    return TrainingData(X, y, task, params, pairwise)


def fit_copy(model: Any, data: TrainingData, n_jobs: int | None = None) -> Any:
    """Fit a clone. Two kinds of labels that a model may refuse are put to it in another way."""
    if data.task.kind == "multilabel":
        return _fit_label_matrix(model, data, n_jobs)
    try:
        return _fit_clone(model, data)
    except (ValueError, TypeError):
        # XGBoost refuses a gap in the classes, which a fold may have. Any other fault shows again in the second fit.
        padded = _with_every_class(model, data)
        if padded is None:
            raise
    return _fit_clone(model, padded)


def _fit_clone(model: Any, data: TrainingData) -> Any:
    fitted = clone(model)
    fitted.fit(data.X, data.y, **data.params)
    return fitted


def _fit_label_matrix(model: Any, data: TrainingData, n_jobs: int | None) -> Any:
    """Fit the whole matrix if the model takes it and all labels are known, and else a label at a time."""
    per_label = PerLabelClassifier(model, n_jobs=n_jobs)
    if data.unknown is not None:
        if data.pairwise:
            raise ValueError("With ignore_label each label has its own rows, which a precomputed kernel cannot serve.")
        return per_label.fit_known(data.X, data.y, data.unknown, data.params)

    # Only a try can tell: OneVsRestClassifier has no tag for it, and a chain fails only on a constant label. Any other
    # fault shows again on the first label. An old SciPy raises NotImplementedError, on sparse labels.
    with suppress(ValueError, TypeError, NotImplementedError):
        fitted = _fit_clone(model, data)
        if not _misread_sparse_labels(fitted) and not _needs_both_values(fitted, data.y):
            return fitted
    return per_label.fit(data.X, data.y, **data.params)


def _with_every_class(model: Any, data: TrainingData) -> TrainingData | None:
    """Add a copied row for each of several classes that the data lack, or give None if there is nothing to add.

    The copies have the weight 0, where the model takes weights.
    """
    if data.task.kind != "multiclass" or predicts_numbers(model) or data.pairwise:
        return None
    absent = np.setdiff1d(data.task.classes, data.y)
    if len(absent) == 0:
        return None
    n_rows = len(data.y)
    padded = data.take(np.append(np.arange(n_rows), np.zeros(len(absent), np.intp)))

    params = dict(padded.params)
    name = weight_parameter(model)
    if name is not None and get_config()["enable_metadata_routing"]:
        # A Pipeline then takes weights only if the user has asked for them.
        is_accepted = "sample_weight" in params or unwrap(model).model is model
        name = "sample_weight" if is_accepted else None
    if name is not None:
        params[name] = np.append(data.params.get(name, np.ones(n_rows)), np.zeros(len(absent)))
    return replace(padded, y=np.append(data.y, absent), params=params)


def _misread_sparse_labels(model: Any) -> bool:
    """Say whether a model took each column of a sparse label matrix for one class, as nearest neighbours do."""
    classes = getattr(model, "classes_", None)
    if not isinstance(classes, list):
        return False
    return isinstance(classes[0], np.ndarray) and sparse.issparse(classes[0][0])


def _needs_both_values(model: Any, y: Matrix) -> bool:
    """Say whether a label is constant, and the model can fit such a label but not score it.

    A chain of forests then fails. One-vs-rest without probabilities gives it the margin 0, which is its own threshold.
    """
    core = unwrap(model).model
    lacks_margins = isinstance(core, OneVsRestClassifier) and not hasattr(core.estimator, "predict_proba")
    if not lacks_margins and not isinstance(core, ClassifierChain):
        return False
    is_constant = np.isin(y.sum(axis=0), (0, y.shape[0]))
    return bool(is_constant.any())


def run_fits(fit: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], n_jobs: int | None, verbose: int) -> list[Any]:
    """Call `fit` with each tuple of arguments, through joblib."""
    # joblib reports every finished job only above level 10.
    parallel = Parallel(n_jobs=n_jobs, verbose=10 + verbose if verbose else 0)
    return list(parallel(delayed(fit)(*job) for job in jobs))


def first_partial_fit(estimator: Any, X: Any, task: Task, truth: Matrix, params: dict[str, Any]) -> Any:
    """Return a copy of the model that was fitted on one batch, and knows all classes."""
    if not hasattr(estimator, "partial_fit"):
        raise TypeError(
            f"{type(estimator).__name__} has no partial_fit, so it cannot learn from a stream. Use a model such as "
            "SGDClassifier, or wrap a fitted one in FrozenEstimator to keep only its threshold current."
        )
    model = clone(estimator)
    classes = task.classes
    if task.kind == "multilabel":
        tags = get_tags(estimator)
        if tags.target_tags.multi_output:
            classes = [np.arange(2)] * len(classes)  # type: ignore[assignment]
        elif not (tags.classifier_tags and tags.classifier_tags.multi_label):
            model = PerLabelClassifier(estimator)
    if "classes" in inspect.signature(model.partial_fit).parameters:
        params = {"classes": classes, **params}
    partial_fit_model(model, X, task, truth, params)
    return model


def partial_fit_model(model: Any, X: Any, task: Task, truth: Matrix, params: dict[str, Any]) -> None:
    """Pass a batch to `partial_fit`."""
    y = task.decode(truth)
    model.partial_fit(X, y if isinstance(model, PerLabelClassifier) else dense(y), **params)


def takes_weights(model: Any) -> bool:
    """Say whether `partial_fit` takes row weights."""
    return "sample_weight" in inspect.signature(getattr(model, "partial_fit", takes_weights)).parameters
