"""Where P(y = 1 | score) most probably jumps, if it does. No smooth curve can follow such a step."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from .._counts.cuts import sum_below
from .._counts.tally import Tally
from .._types import Array

_NARROWEST_GAP = 1e-12
# In log evidence: places this close are equally likely, and the lowest is taken.
_ROUNDING = 1e-6


class Steps(NamedTuple):
    """For each part, the first entry above its step, and what choosing that place costs in log evidence."""

    entries: Array
    costs: Array


def locate_steps(rows: Tally, ranks: Array) -> Steps:
    """Find the likeliest step between two levels in each part. `ranks` has each entry's normal quantile."""
    firsts = rows.starts[:-1]
    lasts = rows.starts[1:] - 1

    # A step up is best placed between a negative and a positive. A part's first entry stands for no step.
    is_place = rows.positives > 0
    is_place[1:] &= rows.negatives[:-1] > 0
    is_place[firsts] = True
    places = np.flatnonzero(is_place)
    first_place = places.searchsorted(firsts)
    part = firsts.searchsorted(places, "right") - 1

    # Before the labels are seen, a step is equally likely anywhere along the ranks.
    gaps = ranks[places] - ranks[places - 1]
    gaps[first_place] = 0
    spans = ranks[lasts] - ranks[firsts]
    log_prior = np.log(gaps.clip(_NARROWEST_GAP) / spans.clip(_NARROWEST_GAP)[part])

    # With Jeffreys' prior on each level, the evidence of a place has a closed form.
    positives_below, positives_above = _sum_around(rows, rows.positives, places, part)
    negatives_below, negatives_above = _sum_around(rows, rows.negatives, places, part)
    evidence_below = betaln(positives_below + 0.5, negatives_below + 0.5)
    evidence_above = betaln(positives_above + 0.5, negatives_above + 0.5)
    log_posterior = log_prior + evidence_below + evidence_above

    # The likeliest place costs its prior, less what the other places would add to the evidence.
    relative = log_posterior - np.maximum.reduceat(log_posterior, first_place)[part]
    likeliest = np.flatnonzero(relative > -_ROUNDING)
    best = likeliest[likeliest.searchsorted(first_place)]
    n_as_likely = np.add.reduceat(np.exp(relative), first_place)
    return Steps(places[best], -log_prior[best] - np.log(n_as_likely))


def _sum_around(rows: Tally, values: Array, places: Array, part: Array) -> tuple[Array, Array]:
    """Add up a value over the entries below each place, and over the rest of its `part`. Both are (n_places,)."""
    running = sum_below(values)
    at_places = running[places]
    at_starts = running[rows.starts]
    return at_places - at_starts[part], at_starts[part + 1] - at_places
