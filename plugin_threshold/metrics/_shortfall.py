"""How far candidates are from meeting constraints."""

from collections.abc import Sequence

import numpy as np

from .._types import Array
from ._constraints import Constraint
from ._expression import Values


def nearest(constraints: Sequence[Constraint], values: Sequence[Values]) -> Array:
    """Which candidates meet every constraint or, if none does, miss them by least.

    Each miss is a share of the range that its metric covers, so that counts and rates weigh alike.
    An undefined value misses by more than any other.
    """
    total = np.zeros(np.shape(values[0].value))
    for constraint, value in zip(constraints, values, strict=True):
        defined = ~value.undefined & np.isfinite(value.value)
        reach = np.ptp(np.append(value.value[defined], constraint.bound)) or 1.0
        # Standing right on a strict bound is a miss too.
        miss = np.where(defined, np.abs(value.value - constraint.bound) / reach + 1e-9, 2.0)
        total += np.where(constraint.holds(value), 0.0, miss)
    return total <= total.min() + 1e-12
