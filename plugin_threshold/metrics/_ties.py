"""The one rule that chooses among candidates: the highest utility, then the fewest errors, then the last."""

from collections.abc import Callable

import numpy as np

from .._types import Array, Numbers

# Values this close are equal: the same number can round differently along two routes.
TIE = 1e-12
# The choice in a part where no allowed candidate has a utility.
NO_CUT = -1
_ONE_PART = np.zeros(1, np.intp)

# Says how far below each top utility another one still counts as equal.
Tolerance = Callable[[Numbers], Numbers]


def within(distance: float) -> Tolerance:
    """Make the tolerance that is the same for every utility."""
    return lambda top: distance


def best_in_each_part(
    utility: Array, errors: Array | None, allowed: Array | None, firsts: Array, tolerance: Tolerance
) -> Array:
    """Choose a candidate in each part. The parts lie end to end, begin at `firsts`, and are not empty."""
    if allowed is not None:
        utility = np.where(allowed, utility, -np.inf)

    # The highest utility.
    top = np.maximum.reduceat(utility, firsts)
    least = top - tolerance(top)
    if len(firsts) > 1:
        least = np.repeat(least, np.diff(firsts, append=len(utility)))
    tied = np.flatnonzero(utility >= least)

    # Then the fewest errors.
    if errors is not None and len(tied) > len(firsts):
        part = firsts.searchsorted(tied, "right") - 1
        fewest = np.minimum.reduceat(errors[tied], tied.searchsorted(firsts))
        limit = fewest + TIE * np.maximum.reduceat(errors, firsts)
        tied = tied[errors[tied] <= limit[part]]

    # Then the last, which for cuts is the highest threshold.
    last = np.maximum.reduceat(tied, tied.searchsorted(firsts))
    return np.where(top > -np.inf, last, NO_CUT)


def best_candidate(utility: Array, errors: Array | None, allowed: Array | None, tolerance: Tolerance) -> int | None:
    """Choose among the candidates of a single part. Give None if no allowed one has a utility."""
    best = best_in_each_part(utility, errors, allowed, _ONE_PART, tolerance).item()
    return None if best == NO_CUT else best
