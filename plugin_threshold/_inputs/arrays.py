"""Scores and weights as checked arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._errors import RowError, either
from .._types import Array, Matrix

# MCC multiplies four counts, which must neither overflow nor vanish.
_WEIGHT_RANGE = (1e-60, 1e60)
_CHUNK = 1 << 16
_IF_MISSED = (
    " If the model missed that row, leaving it out would overstate the metric. In one column of scores for two "
    "classes, or in a dense label matrix, mark it with -inf (inf with direction='lower'), which is never flagged."
)
# The float types that are read as float32: their bits of precision, and their smallest normal exponent.
NARROW_TYPES = {"float16": (11, -14), "bfloat16": (8, -126), "float8_e4m3fn": (4, -6), "float8_e5m2": (3, -14)}


def as_array(values: Any) -> Array:
    """Give any container as a NumPy array, including a tensor that needs a gradient or has a type that NumPy lacks."""
    if isinstance(values, list | tuple) and len(values) > 0 and hasattr(type(values[0]), "detach"):
        return np.asarray([as_array(part) for part in values])
    if hasattr(type(values), "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
    array = np.asarray(values)
    is_foreign_float = array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32)  # such as JAX's bfloat16
    return array.astype(np.float32) if is_foreign_float else array


def narrow_type(values: Any) -> str | None:
    """Return the name of the values' type, if it is one of `NARROW_TYPES`."""
    if isinstance(values, list | tuple) and len(values) > 0:
        first = narrow_type(values[0])
        is_shared = first is not None and all(narrow_type(part) == first for part in values)
        return first if is_shared else None
    name = str(getattr(values, "dtype", "")).removeprefix("torch.")
    return name if name in NARROW_TYPES else None


def dense(matrix: Matrix) -> Array:
    """Return a dense array, from one that may be sparse."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def shape_of(values: Any) -> tuple[int, ...]:
    """Return the shape of any container, without a copy where it knows its own."""
    return tuple(values.shape if hasattr(values, "shape") else as_array(values).shape)


def count_columns(values: Any) -> int:
    """Count the columns of any container. A vector is one."""
    shape = shape_of(values)
    return shape[1] if len(shape) == 2 else 1


def error_at(fault: str, faulty: Array, remedy: str, stored_in: Matrix = None) -> RowError:
    """Return the error that says where the first True is, counting from 0.

    It may be among the entries of a CSR matrix.
    """
    first = np.argmax(faulty)
    if sparse.issparse(stored_in):
        row = np.searchsorted(stored_in.indptr, first, side="right") - 1
        return RowError(fault, int(row), f", column {stored_in.indices[first]}{remedy}")
    index = np.unravel_index(first, faulty.shape)
    column = f", column {index[1]}" if faulty.ndim > 1 and faulty.shape[1] > 1 else ""
    return RowError(fault, int(index[0]), column + remedy)


def chunks_of(array: Array) -> list[tuple[slice, ...]]:
    """Make indices that cut an array into pieces that fit the cache, along the axis that is slowest in memory."""
    if array.size <= _CHUNK:
        return [(slice(None),)]
    is_by_column = array.ndim == 2 and array.strides[0] < array.strides[1]
    length = array.shape[1] if is_by_column else len(array)
    step = max(1, _CHUNK * length // array.size)
    pieces = [slice(start, start + step) for start in range(0, length, step)]
    if is_by_column:
        return [(slice(None), piece) for piece in pieces]
    return [(piece,) for piece in pieces]


def canonical_csr(matrix: Matrix) -> Matrix:
    """Return a CSR array with sorted, distinct entries. The caller's matrix is never changed."""
    matrix = sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def read_scores(y_score: Any, name: str = "y_score") -> Matrix:
    """Read finite scores, dense or CSR. Floats keep their precision; the rest become float64."""
    scores = read_unchecked_scores(y_score, name)
    if not sparse.issparse(scores):
        require_finite(scores, name)
    return scores


def read_unchecked_scores(y_score: Any, name: str = "y_score") -> Matrix:
    """Do the same, but leave any NaN or infinity in dense scores."""
    if sparse.issparse(y_score) and y_score.ndim == 2:
        matrix = canonical_csr(y_score)
        data = _as_floats(matrix.data, name)
        if not all_finite(data):
            raise _not_finite(name, data, matrix)
        return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)
    if is_list_of_matrices(y_score):
        y_score = _stack_label_scores(y_score, name)
    scores = _as_floats(y_score.toarray() if sparse.issparse(y_score) else y_score, name)
    if scores.ndim not in (1, 2):
        raise ValueError(f"{name} must have one row per example, in 1 or 2 dimensions; got shape {scores.shape}.")
    return scores


def require_finite(scores: Array, name: str) -> None:
    """Refuse the first NaN or infinity."""
    if not all_finite(scores):
        raise _not_finite(name, scores)


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Return one finite, non-negative float64 weight per row, or None."""
    if sample_weight is None:
        return None
    weight, largest = _weights_and_largest(sample_weight, n_rows)
    check_largest_weight(largest)
    return weight


def read_weight_values(sample_weight: Any, n_rows: int) -> Array | None:
    """Check the weights of a part of the rows, which may all be zero."""
    if sample_weight is None:
        return None
    return _weights_and_largest(sample_weight, n_rows)[0]


def check_largest_weight(largest: float) -> None:
    """Refuse weights that leave no rows, or whose scale cannot be counted with."""
    if largest == 0:
        raise ValueError(
            f"Every {either('sample_weight', 'weight')} is zero, which leaves no rows. Give some row a positive weight."
        )
    if not _WEIGHT_RANGE[0] <= largest <= _WEIGHT_RANGE[1]:
        raise ValueError(
            f"The largest {either('sample_weight', 'weight')} is {largest:g}, too extreme to count with. "
            "Rescale the weights."
        )


def _weights_and_largest(sample_weight: Any, n_rows: int) -> tuple[Array, float]:
    """Check the weights, and give them as (n_rows,) with the largest."""
    weight = _as_floats(sample_weight, "sample_weight").astype(np.float64, copy=False)
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight must hold one weight for each of {n_rows} rows; got shape {weight.shape}.")
    lowest = weight.min()
    highest = weight.max()
    if not np.isfinite(highest) or not np.isfinite(lowest):
        raise _not_finite("sample_weight", weight)
    if lowest < 0:
        raise error_at("sample_weight is negative", weight < 0, ". Weights must be 0 or more.")
    return weight, highest


def _as_floats(values: Any, name: str) -> Array:
    """Convert to an array of floats, and point at the first value that is no number."""
    if np.ma.is_masked(values):
        raise error_at(f"{name} is masked", np.ma.getmaskarray(values), ". Fill in those values.")
    try:
        array = as_array(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths. Pass a rectangular array.") from error
    if array.dtype.kind == "f" and array.dtype.itemsize <= 8 and array.dtype.isnative:
        return array
    if array.dtype.kind in "biuf":
        return array.astype(np.float64)
    if array.dtype.kind != "O":
        raise ValueError(f"{name} must hold real numbers; got values of type {array.dtype}. Convert them first.")
    unusable = np.vectorize(lambda v: isinstance(v, str) or not hasattr(v, "__float__"), otypes=[bool])(array)
    if unusable.any():
        remedy = f": {array[unusable][0]!r}. Give that row a number."
        raise error_at(f"{name} is missing or not a number", np.atleast_1d(unusable), remedy)
    return array.astype(np.float64)


def all_finite(values: Array) -> bool:
    """Say whether there is no NaN or infinity, without a copy."""
    return all(np.isfinite(values[chunk]).all() for chunk in chunks_of(values))


def _not_finite(name: str, values: Array, stored_in: Matrix = None) -> RowError:
    """Make the error that points at the first NaN or infinity."""
    faulty = ~np.isfinite(values)
    first = values[faulty][0]
    fault = "NaN" if np.isnan(first) else "infinite"
    remedy = ". Give that row a finite value."
    if name == "y_score":
        remedy += _IF_MISSED
    return error_at(f"{name} is {fault}", faulty, remedy, stored_in)


def is_list_of_matrices(values: Any) -> bool:
    """Say whether this is a list of arrays that have two axes."""
    return isinstance(values, list | tuple) and len(values) > 0 and getattr(values[0], "ndim", 0) == 2


def _stack_label_scores(blocks: Sequence[Array], name: str) -> Array:
    """Read the list of (n, 2) arrays that some multilabel models return."""
    for label, block in enumerate(blocks):
        if np.shape(block) != (len(blocks[0]), 2):
            raise ValueError(
                f"{name} is a list with one array per label, but the array of label {label} has shape "
                f"{np.shape(block)}, not (n, 2). Pass one matrix with the score of each label in a column."
            )
    return np.column_stack([as_array(block)[:, 1] for block in blocks])
