"""Telling copies of one record from different records that happen to share a score.

Copies share their label, so they say no more about the curve than one row does. But if rows repeat
in the sample they will repeat in new data, and for those the observed label is the best forecast.
"""

from typing import NamedTuple

import numpy as np

from .._types import Array


class Copies(NamedTuple):
    """Factors on each distinct score's weight, as evidence and as a share of new rows.

    `seen` is the share of new rows that will be copies of these.
    """

    evidence: Array | float = 1.0
    mass: Array | float = 1.0
    seen: float = 0.0


def find_copies(positives: Array, negatives: Array) -> Copies:
    """Judge the ties, given the number of rows of each class at each distinct score."""
    rows = positives + negatives
    tied, mixed = rows > 1.5, (positives > 0) & (negatives > 0)
    if not tied.any() or not positives.any() or not negatives.any():
        return Copies()
    # Independent rows would give ties with both labels about this often.
    passed = sum((np.cumsum(side) - side / 2) / side.sum() for side in (positives, negatives))
    region = (5 * np.asarray(passed)).astype(np.intp)
    rate = (np.bincount(region, positives / rows) / np.maximum(np.bincount(region), 1))[region[tied]]
    by_chance = (1 - rate ** rows[tied] - (1 - rate) ** rows[tied]).sum()
    purity = max(0.0, 1 - (np.count_nonzero(mixed & tied) + 0.25) / (by_chance + 0.25))
    # A pile at a saturated score is no single record, even if its labels agree.
    alike = ~mixed & (rows <= 3 + 4 * np.median(rows))
    if purity == 0 or not alike.any():
        return Copies()
    evidence = np.where(alike & tied, 1 / (1 + (rows - 1) * purity), 1.0)
    mass = np.where(alike, evidence * rows[alike].sum() / (rows * evidence)[alike].sum(), 1.0)
    # Good and Turing: the share of rows seen just once estimates the share of new rows not yet seen.
    return Copies(evidence, mass, purity * rows[alike & tied].sum() / rows[alike].sum())
