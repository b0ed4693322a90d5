"""Aliases for annotations."""

from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
# A NumPy array or a SciPy sparse array, which share no type.
Matrix: TypeAlias = Any
# A number, or an array with one per threshold, label or row.
Numbers: TypeAlias = Any
Kind: TypeAlias = Literal["binary", "multiclass", "multilabel"]
