"""The threshold and the power of a relative rule, which gives a label when ``score >= threshold * top ** power``.

Dividing each row by a power of its top score turns this into the search for one shared threshold. We try a few powers,
from 0, which is the plain shared threshold, to 1.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._counts.cuts import centre_threshold
from .._counts.matrix import LabelLimits, give_labels
from .._counts.sparse import stored_rows, stored_values
from .._errors import InfeasibleError
from .._inputs.arrays import dense
from .._inputs.sample import Sample
from .._progress import progress
from .._types import Array, Matrix
from ..metrics._objective import Objective
from ._base import Search
from ._multilabel import search_shared_threshold
from ._problem import Found

POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
# Ratios are compared to this many bits, so that equal ones do not come apart in the last digit.
_BITS = 40
_CLEARANCE = 1e-9


def search_relative(
    sample: Sample, objective: Objective, search: Search, limits: LabelLimits, powers: Sequence[float]
) -> tuple[Found, float]:
    """Find the best threshold for each of the `powers`. Returns the best of those, and its power."""
    best = None
    best_utility = -np.inf
    failures = []
    for power in progress(powers, "power"):
        ratios = ratios_to_top(sample.scores, power)
        try:
            found = search_shared_threshold(replace(sample, scores=ratios), objective, search, limits)
        except InfeasibleError as error:
            failures.append(error)
            continue
        utility = objective.utility_on(sample, give_labels(ratios, found.threshold, limits))
        if best is None or objective.is_gain(utility, best_utility):
            if power:
                found = found._replace(threshold=_clear_of(found.threshold, stored_values(ratios)))
            best = found, power
            best_utility = utility
    if best is None:
        raise failures[0]
    return best


def top_to_the_power(scores: Matrix, power: float) -> Array:
    """Raise each row's top score to the power, in a shape that broadcasts against the stored scores."""
    lowest = stored_values(scores).min(initial=0)
    if lowest < 0:
        raise ValueError(
            f"The relative form takes probabilities, but a score is {lowest:g}. Pass the sigmoid of logits."
        )
    top = dense(scores.max(axis=1)).ravel().astype(np.float64)
    # A row of zeros takes 1, or else it would get every label.
    scale = np.where(top > 0, top, 1.0) ** power
    if sparse.issparse(scores):
        return scale[stored_rows(scores)]
    return scale[:, None]


def ratios_to_top(scores: Matrix, power: float) -> Matrix:
    """Divide each score by its row's top score to the power."""
    scale = top_to_the_power(scores, power)
    if not power:
        return scores
    fractions, exponents = np.frexp(stored_values(scores) / scale)
    ratios = np.ldexp(np.round(fractions * 2**_BITS), exponents - _BITS)
    if sparse.issparse(scores):
        return sparse.csr_array((ratios, scores.indices, scores.indptr), scores.shape)
    return ratios


def _clear_of(threshold: float, ratios: Array) -> float:
    """Find a threshold that decides alike, and does not stand on a ratio, where rounding would decide."""
    threshold = centre_threshold(ratios, threshold)
    if threshold <= ratios.min():
        return threshold * (1 - _CLEARANCE)
    if threshold > ratios.max():
        return threshold * (1 + _CLEARANCE)
    return threshold
