"""The sample of features, as scikit-learn sees it and as the graph does."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._inputs.names import column_names
from .._inputs.sample import count_rows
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
    """One input called X, or an input for each column of a frame whose columns are picked by name or differ in kind.

    `used` names the columns that the model reads, or is None for all.
    """
    if not count_rows(X_sample):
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
    is_mixed = len(columns) < len(names) or len({values.dtype.kind == "O" for values in columns.values()}) > 1
    if not (columns and (by_column or is_mixed)):
        return Features(X_sample, {"X": np.hstack(list(columns.values())) if columns else as_tensor(X_sample)})
    if "" in columns and "" not in unused:
        raise ValueError("The model uses a column whose name is empty, as no ONNX input's is. Name it, and fit again.")
    # A column that is not needed does not get to take an output's name.
    left_out = unused.intersection(("", *OUTPUTS))
    return Features(X_sample, {name: values for name, values in columns.items() if name not in left_out}, names)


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
