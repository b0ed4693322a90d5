"""What the search for a whole rule hands back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._counts.confusion import Confusion
from .._rule.rule import DecisionRule
from .._types import Numbers
from ..search._problems import Found
from .plan import Plan


class Outcome(NamedTuple):
    """A rule, and how its search went. `counts` are given only if the value follows from them."""

    rule: DecisionRule
    search: str
    exact: bool
    converged: bool
    n_iter: int
    counts: Confusion | None = None


def outcome_of(plan: Plan, threshold: Numbers, found: Sequence[Found], counts: Confusion | None = None) -> Outcome:
    """The outcome of the searches for one threshold or for several."""
    if not np.isfinite(threshold).all():
        raise ValueError("The best rule flags nobody, but no float lies above the highest score. Rescale the scores.")
    exact, converged = all(f.exact for f in found), all(f.converged for f in found)
    names = [f.search for f in found]
    search = max(dict.fromkeys(names), key=names.count)
    return Outcome(plan.rule(threshold=threshold), search, exact, converged, max(f.n_iter for f in found), counts)
