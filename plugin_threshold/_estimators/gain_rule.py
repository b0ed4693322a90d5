"""Which rows are worth flagging, under constraints and under a budget."""

from typing import NamedTuple

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import count_decisions
from .._counts.cuts import run_starts, sum_from
from .._errors import InfeasibleError
from .._types import Array
from ..metrics._expression import Values
from ..metrics._objective import Objective
from ..search._problems import Curve
from .gains import Gains

# In units of a row's mean stake. The last ranks the rows by their probability alone.
_BONUSES = np.r_[0.0, 2.0 ** np.arange(-4, 7), 1e9]


class GainRule(NamedTuple):
    """Flag a row whose advantage, plus `bonus` times its probability, is above `threshold`.

    A constraint on the counts puts a price on each positive and each negative that is flagged: its
    Lagrange multiplier. Those two prices come to a bonus and a threshold.
    """

    bonus: float = 0.0
    threshold: float = 0.0

    def margins(self, gains: Gains, probability: Array) -> Array:
        """Positive for the rows to flag."""
        return gains.advantage(probability) + self.bonus * probability - self.threshold


def constrained_rule(held_out: Cells, gains: Gains, objective: Objective) -> GainRule:
    """The rule of highest expected gain that meets the constraints on rows whose scores are probabilities."""
    if held_out.weight is not None:
        objective = objective.for_weight(float(held_out.weight.mean()))
    if _meets(held_out, GainRule().margins(gains, held_out.scores) > 0, objective):
        return GainRule()
    stake = float(np.average(np.abs(gains.tp - gains.fn) + np.abs(gains.tn - gains.fp), weights=held_out.weight))
    # Gains are compared in units of a typical row's stake, so that no scale makes them all tie.
    unit = (stake or 1.0) * (1.0 if held_out.weight is None else float(held_out.weight.mean()))
    best, best_gain = None, -np.inf
    for bonus in _BONUSES * (stake or 1.0):
        try:
            rule, gain = _best_threshold(held_out, gains, objective, float(bonus), unit)
        except InfeasibleError as error:
            # The last ranking, by probability, knows best what is reachable.
            refusal = error
        else:
            if gain - objective.tolerance(gain) > best_gain:
                best, best_gain = rule, gain
    if best is None:
        raise refusal
    return best


def within_budget(margins: Array, budget: int | None) -> Array:
    """Flag the positive margins, but at most `budget` of them: the largest, and then the earliest."""
    flagged = margins > 0
    if budget is not None:
        wanted = np.flatnonzero(flagged)
        flagged[wanted[np.argsort(-margins[wanted], kind="stable")[budget:]]] = False
    return flagged


def _meets(held_out: Cells, flagged: Array, objective: Objective) -> bool:
    counts = count_decisions(held_out.truth, flagged, held_out.weight)
    return all(
        constraint.holds(Values(*map(np.atleast_1d, measure.of_counts(counts)))).all()
        for constraint, measure in zip(objective.constraints, objective.bounded, strict=True)
    )


def _best_threshold(
    held_out: Cells, gains: Gains, objective: Objective, bonus: float, unit: float
) -> tuple[GainRule, float]:
    """The exact best cut for one bonus, and what it is expected to gain over flagging nobody."""
    ranking = GainRule(bonus).margins(gains, held_out.scores)
    order = np.argsort(ranking)
    tally = Cells(ranking, held_out.truth, held_out.weight).tally(order)
    counts = tally.sweep()
    allowed = objective.allowed(lambda measure: measure.of_counts(counts))
    expected = gains.advantage(held_out.scores) * (1.0 if held_out.weight is None else held_out.weight)
    merit = sum_from(np.add.reduceat(expected[order], run_starts(ranking[order]))) / unit
    curve = Curve(tally.scores, merit, counts.fp + counts.fn, allowed)
    cut = curve.best(objective)
    # A curve flags the scores that reach its threshold, and this rule only those above its own.
    return GainRule(bonus, float(np.nextafter(curve.threshold(cut), -np.inf))), float(merit[cut])
