"""Evaluating a function of the counts that does more than arithmetic, such as branching."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._counts.confusion import Confusion
from .._types import Array
from ._expression import Values

_Define = Callable[[Confusion], Any]


def evaluate_opaque(define: _Define, counts: Confusion) -> Values:
    """Call `define` on whole arrays where that works, and else on one matrix at a time."""
    shaped = np.broadcast_arrays(*counts)
    table = np.array([count.ravel() for count in shaped], dtype=np.float64)
    value = _on_arrays(define, table)
    undefined = np.zeros(len(value), dtype=bool)
    # Only a call on plain numbers tells a division by zero from another NaN.
    pending = np.flatnonzero(~np.isfinite(value))
    with np.errstate(divide="raise", invalid="raise", over="ignore"):
        for index, matrix in zip(pending, table[:, pending].T.tolist(), strict=True):
            value[index], undefined[index] = _on_numbers(define, matrix)
    return Values(value.reshape(shaped[0].shape), undefined.reshape(shaped[0].shape))


def _on_arrays(define: _Define, table: Array) -> Array:
    unknown = np.full(table.shape[1], np.nan)
    try:
        with np.errstate(all="ignore"):
            value = np.array(define(Confusion(*table.copy())), dtype=np.float64)
            if value.shape != unknown.shape:
                return unknown
            # A function such as np.max would mix the cuts up without failing.
            for index in {0, len(value) // 2, len(value) - 1}:
                alone, undefined = _on_numbers(define, table[:, index].tolist())
                if not undefined and not np.isclose(alone, value[index], rtol=1e-9, atol=0, equal_nan=True):
                    return unknown
    except Exception:  # A real fault shows again in the calls on numbers.
        return unknown
    return value


def _on_numbers(define: _Define, matrix: list[float]) -> tuple[float, bool]:
    try:
        value = define(Confusion(*matrix))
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
