"""The best threshold that a summary allows."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from .._counts.confusion import Confusion
from .._errors import InfeasibleError
from .._tuning.doubts import is_near_0_or_1, is_stuck_on_rounding
from .._types import Array, Numbers
from ..metrics._constraints import admit
from ..metrics._expression import Values
from ..metrics._measure import Measure
from ..metrics._objective import Objective
from ..metrics._shortfall import nearest
from ..search._problems import Curve
from .summary import Summary


class Choice(NamedTuple):
    """A threshold, or one per label. If it misses the constraints, `unmet` says what is reachable.

    `is_stuck` says that it stands beside probabilities that were rounded to 0 or 1.
    """

    threshold: Numbers
    unmet: str | None = None
    is_stuck: bool = False


def choose(summary: Summary, objective: Objective, start: float, n_rows: int) -> Choice:
    """The cut that is best by the summary's best guess, among those that surely meet the constraints.

    If none does, it is the best of those that come nearest. With no score to cut at, it is `start`.
    """
    middle, measures = summary.middle, (objective.measure, *objective.bounded)
    typical = float(middle[:4, 0].sum()) / n_rows or 1.0
    objective = objective.for_weight(typical)
    if len(middle) == 4:
        estimate = objective.measure.of_counts(Confusion(*middle))
        extremes = [measure.of_counts(_corners(summary)) for measure in objective.bounded]
    else:
        terms = np.split(np.arange(4, len(middle)), len(measures))
        estimate = objective.measure.combine.finish(list(middle[terms[0]]))
        extremes = [_extreme_averages(summary, *pair) for pair in zip(objective.bounded, terms[1:], strict=True)]
    allowed, unmet = None, None
    if objective.constraints:
        worst = [
            Values((np.min if constraint.at_least else np.max)(value, axis=0), np.any(undefined, axis=0))
            for constraint, (value, undefined) in zip(objective.constraints, extremes, strict=True)
        ]
        try:
            allowed = admit(objective.constraints, worst)
        except InfeasibleError as error:
            allowed, unmet = nearest(objective.constraints, worst), str(error)
    if len(summary.scores) == 0:
        return Choice(start, unmet)
    # Like a rare label, a young stream may leave the metric undefined at every cut, and still needs one.
    merit = replace(objective, is_part=True).merit(estimate)
    curve = Curve(summary.scores, merit, middle[1] + middle[2], allowed)
    threshold = curve.threshold(curve.best(objective))
    rows = -np.diff(middle[:2]) / typical
    is_stuck = bool(is_near_0_or_1(threshold)) and is_stuck_on_rounding(summary.scores, rows[0], rows[1], threshold)
    return Choice(threshold, unmet, is_stuck)


def average_of_labels(summaries: list[Summary], objective: Objective) -> Summary:
    """From each label's counts, the pooled counts and the terms of the averages under one shared threshold."""
    if len(summaries) > 1:
        half = len(summaries) // 2
        return average_of_labels(summaries[:half], objective) + average_of_labels(summaries[half:], objective)
    (label,) = summaries
    counts = _corners(label)
    terms = np.array([term for m in (objective.measure, *objective.bounded) for term in m.combine.terms(counts)])
    return Summary(label.scores, np.r_[label.low, terms.min(axis=1)], np.r_[label.high, terms.max(axis=1)])


def _corners(summary: Summary) -> Confusion:
    """The four extreme confusion matrices of each cut: fewest or most positives flagged, and negatives."""
    fewest = np.array([summary.low[0], summary.low[1], summary.high[2], summary.high[3]])
    most = np.array([summary.high[0], summary.high[1], summary.low[2], summary.low[3]])
    tp, _, fn, _ = np.stack([fewest, fewest, most, most], axis=1)
    _, fp, _, tn = np.stack([fewest, most, fewest, most], axis=1)
    return Confusion(tp, fp, fn, tn)


def _extreme_averages(summary: Summary, measure: Measure, terms: Array) -> Values:
    """The average at each cut, for every way of putting its terms at their bounds."""
    corners = np.array(list(product(*zip(summary.low[terms], summary.high[terms], strict=True))))
    return measure.combine.finish(list(corners.swapaxes(0, 1)))
