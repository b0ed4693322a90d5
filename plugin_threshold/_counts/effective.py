"""How many independent rows a weighted sample is worth."""

import numpy as np

from .._types import Array


def effective_counts(classes: Array, weight: Array | None, row_ids: Array | None, n_classes: int = 2) -> Array:
    """Kish's effective size of each class. The weights' scale is ignored, and a repeated row counts once."""
    if row_ids is not None:
        _, first, example = np.unique(row_ids, return_index=True, return_inverse=True)
        classes, weight = classes[first], np.bincount(example, weight).astype(np.float64)
    if weight is None:
        return np.bincount(classes, minlength=n_classes).astype(np.float64)
    weight = weight / weight.max()
    total, squares = np.bincount(classes, weight, n_classes), np.bincount(classes, weight**2, n_classes)
    return total**2 / np.where(squares > 0, squares, 1.0)
