"""How many independent rows some weighted cells are worth, at each score. A smooth curve is fitted to those."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._counts.cells import Cells
from .._counts.effective import units_of, with_factors
from .._counts.tally import Tally
from .._progress import progress
from .._types import Array
from .bins import MOST_UNBINNED, bin_cells, bin_tally

_FEWEST_IN_A_PILE = 20
# In standard deviations of the mean rank of the rows with the largest amounts.
_DEPENDS_ON_SCORE = 2.5


class EffectiveCounts(NamedTuple):
    """A `tally` of weights, and the same entries as independent `rows`.

    `units`, of shape (2, n_parts), has the weight of one such positive and of one such negative. `is_reliable` is False
    for a part whose weights are such that no smooth curve should be trusted.
    """

    tally: Tally
    rows: Tally
    units: Array
    is_reliable: Array


class _WeightedPart(NamedTuple):
    """One part's tally, and the one to fit a curve to, in which the largest amounts are capped."""

    tally: Tally
    capped: Tally
    units: tuple[float, float]
    are_counts: bool
    is_reliable: bool


def effective_counts_of(cells: Cells, repeats: float, *, binned: bool) -> EffectiveCounts:
    """Count the independent rows of each part. `repeats` is how often each row was held out."""
    if cells.weight is None and (not binned or cells.sizes.max() <= MOST_UNBINNED):
        return counts_of_rows(Tally.of(cells), repeats)
    each_part = map(cells.part, progress(range(cells.n_parts), "column"))
    if cells.weight is None:
        bins = [bin_cells(part) if len(part.scores) > MOST_UNBINNED else Tally.of(part) for part in each_part]
        return counts_of_rows(Tally.join(bins), repeats)

    parts = [_tally_weighted(part, binned=binned) for part in each_part]
    capped = Tally.join([part.capped for part in parts])
    units = np.transpose([part.units for part in parts])
    counts = _in_units(capped, units, np.array([part.are_counts for part in parts]), repeats)
    is_reliable = counts.is_reliable & [part.is_reliable for part in parts]
    return counts._replace(tally=Tally.join([part.tally for part in parts]), is_reliable=is_reliable)


def counts_of_rows(tally: Tally, repeats: float) -> EffectiveCounts:
    """Count the independent rows of a tally whose rows have no weights."""
    return _in_units(tally, np.ones((2, tally.n_parts)), np.ones(tally.n_parts, dtype=bool), repeats)


def _tally_weighted(cells: Cells, *, binned: bool) -> _WeightedPart:
    """Tally one part, and find the weight of one independent row of each class."""
    tally = Tally.of(cells)
    if len(cells.scores) == 0:
        return _WeightedPart(tally, tally, (1.0, 1.0), are_counts=True, is_reliable=True)
    units = units_of(cells, None)
    if units.are_counts:
        if binned:
            tally = bin_tally(tally)
        return _WeightedPart(tally, tally, units[:2], are_counts=True, is_reliable=True)
    cells = _cap_amounts(cells)
    capped = Tally.of(cells)
    units = units_of(cells, None)
    return _WeightedPart(tally, capped, units[:2], are_counts=False, is_reliable=_are_ordinary_amounts(tally, capped))


def _in_units(tally: Tally, units: Array, are_counts: Array, repeats: float) -> EffectiveCounts:
    """Divide each class of each part by its unit."""
    if repeats == 1:
        # Repeating every row of a class adds no evidence, so a factor that all its counts share joins the unit.
        has_entries = tally.sizes > 0
        for unit, weights in zip(units, (tally.positives, tally.negatives), strict=True):
            factored = with_factors(unit[has_entries], weights, np.unique(tally.starts))
            unit[has_entries] = np.where(are_counts[has_entries], factored, unit[has_entries])
    positive_unit, negative_unit = units
    positives = tally.positives / tally.at_entries(positive_unit)
    negatives = tally.negatives / tally.at_entries(negative_unit)
    # Counts are made whole again, so that the rounding of scaled weights cannot tip a comparison.
    is_count = tally.at_entries(are_counts)
    np.rint(positives, out=positives, where=is_count)
    np.rint(negatives, out=negatives, where=is_count)
    has_pile = _has_pile(tally, positives, negatives) | _has_pile(tally, negatives, positives)
    rows = replace(tally, positives=positives / repeats, negatives=negatives / repeats)
    return EffectiveCounts(tally, rows, units, is_reliable=~(are_counts & has_pile))


def _has_pile(tally: Tally, own: Array, other: Array) -> Array:
    """Say of each part whether a third of a class has one score to itself."""
    pile = np.maximum(tally.sums(own) / 3, _FEWEST_IN_A_PILE)
    is_pile = (own > tally.at_entries(pile)) & (other == 0)
    # At either end of a part that is saturation, which a curve follows.
    ends = np.unique(tally.starts)
    is_pile[ends[:-1]] = False
    is_pile[ends[1:] - 1] = False
    return tally.sums(is_pile) > 0


def _cap_amounts(cells: Cells) -> Cells:
    """Cap the largest few amounts of each class."""
    assert cells.weight is not None
    weight = cells.weight.copy()
    for in_class in (cells.truth, ~cells.truth):
        if in_class.any():
            weight[in_class] = _capped(cells.scores[in_class], weight[in_class])
    return replace(cells, weight=weight)


def _capped(scores: Array, weight: Array) -> Array:
    """Cap the largest amounts, unless they depend on the score. New rows will have such amounts at other scores."""
    n_large = int(np.sqrt(len(weight)) / 2)
    cap = np.sort(weight)[-1 - n_large]
    is_large = weight > cap
    if not is_large.any():
        return weight

    # Test whether the large amounts have unusual scores, by their mean rank.
    ordered = np.sort(scores)
    below = ordered.searchsorted(scores[is_large])
    up_to = ordered.searchsorted(scores[is_large], "right")
    ranks = (below + up_to) / (2 * len(scores))
    deviations = abs(ranks.mean() - 0.5) * np.sqrt(12 * len(ranks))
    if deviations > _DEPENDS_ON_SCORE:
        return weight

    # Spread the excess over all rows. The fewer rows it came from, the less of it is kept.
    capped = np.minimum(weight, cap)
    excess = weight[is_large] - cap
    concentration = excess @ excess / excess.sum() ** 2
    returned = excess.sum() * (1 - concentration) ** 2
    return capped * (1 + returned / capped.sum())


def _are_ordinary_amounts(tally: Tally, capped: Tally) -> bool:
    """Say whether weights look like amounts: no few rows hold most of a class, and it is no table of totals."""
    keeps_positives = 2 * capped.positives.sum() >= tally.positives.sum()
    keeps_negatives = 2 * capped.negatives.sum() >= tally.negatives.sum()
    has_both_labels = (tally.positives > 0) & (tally.negatives > 0)
    return bool(keeps_positives and keeps_negatives and has_both_labels.mean() <= 0.5)
