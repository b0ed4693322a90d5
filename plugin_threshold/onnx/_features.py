"""The graph's inputs: which columns a model reads, and their sample as scikit-learn and the graph see it."""

import copy
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.pipeline import FeatureUnion, Pipeline

from .._inputs.models import unwrap
from .._inputs.names import column_names
from .._inputs.sample import length_of
from .._types import Array

OUTPUTS = ("label", "label_score")


class Features(NamedTuple):
    """The input of a step: `sample` for scikit-learn, and the same values by tensor name for the graph.

    If there is a tensor for each column, `columns` names all those of the sample, even any that were left out.
    """

    sample: Any
    tensors: dict[str, Array]
    columns: tuple[str, ...] = ()


def read_features(X_sample: Any, *, by_column: bool, used: Collection[str] | None) -> Features:
    """Declare one input called X, or one for each column if they are picked by name or differ in kind.

    `used` names the columns that the model reads, or is None for all.
    """
    if not length_of(X_sample):
        raise ValueError("X_sample must hold at least one row of features, such as X[:1000].")
    names = column_names(X_sample) or ()
    unused = set() if used is None else set(names).difference(used)
    columns = {}
    for name in names:
        try:
            columns[name] = as_tensor(X_sample[name]).reshape(-1, 1)
        except Exception as error:  # polars has errors of its own
            if name not in unused:
                raise ValueError(
                    f"The model uses the column {name!r} of X_sample, which has values of type {X_sample[name].dtype} "
                    "that an ONNX input cannot hold: it takes either numbers or text. Fill in missing text, or turn "
                    "dates and the like into numbers and fit again."
                ) from error
    if not columns:
        return Features(X_sample, {"X": as_tensor(X_sample)})
    kinds = {values.dtype.kind == "O" for values in columns.values()}
    is_mixed = len(columns) < len(names) or len(kinds) > 1
    if not by_column and not is_mixed:
        return Features(X_sample, {"X": np.hstack(list(columns.values()))})

    if "" in columns and "" not in unused:
        raise ValueError("The model uses a column whose name is empty, as no ONNX input's is. Name it, and fit again.")
    # A column that is not needed does not get to take an output's name.
    left_out = unused.intersection(("", *OUTPUTS))
    return Features(X_sample, {name: values for name, values in columns.items() if name not in left_out}, names)


def as_tensor(values: Any) -> Array:
    """Return a dense array of numbers, or of text as objects."""
    array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "OU" and all(isinstance(value, str) for value in array.flat):
        return array.astype(object)
    if array.dtype.kind == "O" and not any(isinstance(value, str) for value in array.flat):
        return array.astype(np.float64)
    raise ValueError(
        f"An ONNX input holds either numbers or text, but X_sample has values of type {array.dtype} that are neither, "
        "or both. Fill in missing text, turn dates into numbers, and pass mixed columns as a data frame."
    )


def as_labels(labels: Array) -> Array:
    """Convert labels to a type that ONNX has: text, int64, bool or float."""
    if labels.dtype.kind not in "biufOU":
        raise ValueError(f"Classes of type {labels.dtype} cannot be exported. Use text, numbers or booleans as labels.")
    if labels.dtype.kind == "O" and any(isinstance(label, str) for label in labels.flat):
        return labels.astype(str).astype(object)  # undecided rows may have text beside classes that are numbers
    if labels.dtype.kind in "iu":
        return labels.astype(np.int64)
    return as_tensor(labels)


def picks_columns(model: Any) -> bool:
    """Say whether the first thing that a model does is to pick columns, as a ColumnTransformer does."""
    steps, core, *_ = unwrap(model)
    if steps:
        first = steps[0]
        while isinstance(first, Pipeline):
            first = first[0]
        return hasattr(first, "transformers_")
    parts = getattr(core, "estimators_", None)
    return isinstance(parts, list) and any(map(picks_columns, parts))


def used_columns(model: Any) -> set[str] | None:
    """Return the columns of a frame that a model reads, or None if it may read all."""
    readers = _first_readers(model)
    if not all(map(_picks_from_frame, readers)):
        return None
    selections = [selection for reader in readers for selection in _selections(reader)]
    return {column for _, part, columns in selections for column in used_columns(part) or columns}


def _first_readers(model: Any) -> list[Any]:
    """Return the parts of a model that are given its input as it is."""
    steps, core, *_ = unwrap(model)
    if steps:
        return _first_readers(steps[0])
    if hasattr(core, "rule_"):
        parts = [core.estimator_]
    elif isinstance(core, FeatureUnion):
        parts = [part for _, part in core.transformer_list if part != "drop"]
    elif picks_columns(core) and not getattr(core, "passthrough", False):
        # One without classes is a stand-in for a constant label, and reads nothing.
        parts = [part for part in core.estimators_ if hasattr(part, "classes_")]
    else:
        return [core]
    return [reader for part in parts for reader in _first_readers(part)]


def _picks_from_frame(step: Any) -> bool:
    return hasattr(step, "transformers_") and hasattr(step, "feature_names_in_")


def _selections(picker: Any) -> list[tuple[str, Any, list[str]]]:
    """Return a ColumnTransformer's parts that are not dropped, with the names of their columns."""
    names = picker.feature_names_in_.tolist()
    selections = []
    for title, part, key in picker.transformers_:
        if isinstance(key, slice):
            # A slice by name includes its end.
            start = names.index(key.start) if isinstance(key.start, str) else key.start
            stop = names.index(key.stop) + 1 if isinstance(key.stop, str) else key.stop
            columns = names[start : stop : key.step]
        else:
            keys = np.atleast_1d(key).tolist()
            if all(isinstance(one, str) for one in keys):
                columns = keys
            else:
                columns = picker.feature_names_in_[keys].tolist()
        if part != "drop" and columns:
            selections.append((title, part, columns))
    return selections


def selecting_by_name(model: Any, features: Features) -> Any:
    """Give a copy that names its columns. skl2onnx misreads masks and negative positions, and fails on open slices."""
    if not features.columns or not any(map(_picks_from_frame, _first_readers(model))):
        return model
    model = copy.deepcopy(model)
    for picker in filter(_picks_from_frame, _first_readers(model)):
        picker.transformers_ = _selections(picker)
    return model
