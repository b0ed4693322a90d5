"""The sample of features, as scikit-learn sees it and as the graph does."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._inputs.names import column_names
from .._inputs.sample import count_rows
from .._types import Array


class Features(NamedTuple):
    """The input of a step: `sample` for scikit-learn, and the same values by tensor name for the graph."""

    sample: Any
    tensors: dict[str, Array]


def read_features(X_sample: Any, *, by_column: bool) -> Features:
    """One input called X, or an input for each column of a frame whose columns are picked by name or differ in kind."""
    if not count_rows(X_sample):
        raise ValueError("X_sample must hold at least one row of features, such as X[:1000].")
    names = column_names(X_sample) or ()
    columns = {name: as_tensor(X_sample[name]).reshape(-1, 1) for name in names}
    if columns and (by_column or len({values.dtype.kind == "O" for values in columns.values()}) > 1):
        return Features(X_sample, columns)
    return Features(X_sample, {"X": np.hstack(list(columns.values())) if columns else as_tensor(X_sample)})


def as_tensor(values: Any) -> Array:
    """A dense array of numbers, or of text as objects."""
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
