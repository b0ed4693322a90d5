"""The subgroup or period of each row, by which a rule is judged."""

from typing import Any

import numpy as np

from .._errors import argument
from .._types import Array
from .arrays import as_array, error_at
from .labels import is_ignored, number_labels, ordered_categories

MOST_SUBGROUPS = 500


def read_by(by: Any) -> tuple[list[Any], Array]:
    """Give the names of the subgroups, sorted or in their own order, and the index of each row's."""
    name = argument("by")
    # NumPy would turn a NaN in a list of text into the text "nan".
    values = np.array(by, dtype=object) if isinstance(by, list) else as_array(by)
    if values.ndim == 0 or values.size != len(values) or len(values) == 0:
        raise ValueError(
            f"{name} must name one subgroup for each row; got shape {values.shape}. To cross two columns, join them "
            "into one column of text."
        )
    values = values.reshape(-1)
    is_missing = is_ignored(values, None)
    if is_missing.any():
        raise error_at(f"{name} is missing", is_missing, ". Give such rows a subgroup of their own, such as 'unknown'.")

    names, codes = number_labels(values, name)
    if len(names) > MOST_SUBGROUPS:
        raise ValueError(
            f"{name} has {len(names):,} different values, and the limit is {MOST_SUBGROUPS}. Put them in bands, or "
            "in longer periods."
        )
    if names.dtype.kind in "mM":
        # In nanoseconds, `tolist` would give integers.
        names = names.astype("datetime64[us]" if names.dtype.kind == "M" else "timedelta64[us]")
    sorted_names = names.tolist()

    order = ordered_categories(by)
    if order is None:
        return sorted_names, codes
    in_order = [each for each in order if each in sorted_names]
    return in_order, np.array([in_order.index(each) for each in sorted_names])[codes]
