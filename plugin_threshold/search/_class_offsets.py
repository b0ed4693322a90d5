"""An offset for each of several classes: a row gets the class whose rating, plus its offset, is highest.

For class weights, the ratings are the logits. For a cost matrix they are minus the expected costs, which is the best
rule for true probabilities, and the offsets correct those that are poorly calibrated.

The offsets are tuned by coordinate ascent. One class's offset is a threshold on its lead over each row's best other
class, its rival. Each row's two best classes are kept, so a step costs one pass over the rows, however many classes
there are. `_class_steps.py` has what such a step does to the metric.
"""

import numpy as np

from .._inputs.sample import Sample
from .._inputs.scores import in_unit_range
from .._types import Array
from ..metrics._objective import Objective
from ._base import Search
from ._class_steps import ClassSteps, CostSteps, Step, class_steps
from ._coordinate_ascent import ascend
from ._exhaustive import ExhaustiveSearch
from ._problem import Found
from ._ratio import dinkelbach
from ._smooth import class_probabilities

# Keeps every weight, and every ratio of two, an ordinary float.
_MAX_LOG_WEIGHT = 300.0
# A step looks at the rows with the largest leads: this many times as many as the class has, is given, or would have
# if all were equal. Later steps look further if the class grows.
_REACH = 2
_FEWEST_IN_REACH = 300
# A long search ends with a round that adds less than this share of what was gained so far.
_LEAST_ROUND = 0.005
_STEPS_OF_A_LONG_SEARCH = 200
# Expected counts reward every small move a little, so their share is larger, and holds from the start.
_LEAST_EXPECTED_ROUND = 0.02
_BLOCK_CELLS = 1 << 18


def search_class_weights(sample: Sample, objective: Objective, search: Search) -> Found:
    """Find `class_weights` for probabilities, or `class_offsets` for logits, starting from equal ones.

    A class that no row has takes no part, since the search would only suppress it. It gets the others' median.
    """
    are_probabilities = in_unit_range(sample.scores)
    is_absent = np.bincount(sample.truth, minlength=sample.scores.shape[1]) == 0
    logits = sample.scores.astype(np.float64)
    if are_probabilities:
        with np.errstate(divide="ignore"):
            logits = np.log(logits)
    logits[:, is_absent] = -np.inf

    # Curves on margins are too rough for a cost matrix, under which the observed labels do better on new rows.
    probabilities = class_probabilities(sample, search) if objective.metric.of_matrix is None else None
    steps = class_steps(sample, objective, probabilities)
    ascent = _Ascent(steps, logits, np.zeros(len(is_absent)), unit=1.0 if are_probabilities else None)
    found = ascent.run(search)

    def fields_of(offsets: Array) -> dict[str, Array]:
        offsets = np.where(is_absent, np.median(offsets[~is_absent]), offsets)
        offsets -= offsets.max()
        if are_probabilities:
            return {"class_weights": np.exp(np.maximum(offsets, -2 * _MAX_LOG_WEIGHT))}
        return {"class_offsets": offsets}

    def observed_utility(offsets: Array) -> float:
        weighed = weigh(sample.scores, **fields_of(offsets))
        weighed[:, is_absent] = -np.inf
        return objective.utility_on(sample, weighed.argmax(axis=1))

    # The rule must do no worse than the highest score, on the observed labels and with its own rounding.
    untuned = observed_utility(0 * ascent.offsets)
    for share in (1, 0.5, 0.25, 0):
        if observed_utility(share * ascent.offsets) >= untuned:
            break
    return found._replace(fields=fields_of(share * ascent.offsets))


def search_least_cost(sample: Sample, objective: Objective, search: Search) -> Found:
    """Find the `class_offsets` on the expected costs, for probabilities and a metric of the whole matrix."""
    steps = CostSteps(sample, objective, class_probabilities(sample, search))
    ratings = -expected_costs(sample.scores, steps.costs)

    def utility(offsets: Array) -> float:
        return steps.utility((ratings + offsets).argmax(axis=1))

    def best_on_tangent(offsets: Array) -> Array:
        # A kappa's tangent lowers each class's costs by one amount, which is then its offset.
        tangent = steps.metric.tangent(steps.class_sizes, utility(offsets))
        return (steps.costs - tangent)[0]

    start, _ = dinkelbach(np.zeros(len(steps.costs)), utility, best_on_tangent, objective)
    ascent = _Ascent(steps, ratings, start, unit=np.abs(steps.costs).max())
    found = ascent.run(search)
    return found._replace(fields={"costs": steps.costs, "class_offsets": ascent.offsets - ascent.offsets.max()})


def weigh(scores: Array, class_weights: Array | None = None, class_offsets: Array | None = None) -> Array:
    """Adjust the scores, so that each row's largest is predicted."""
    if class_weights is None:
        return scores + class_offsets
    # Similarities may go a little below 0, and stay within 1.
    if scores.size and scores.min() < 0 and np.abs(scores).max() > 1:
        raise ValueError("This rule weighs probabilities, but some scores are negative. Pass predict_proba's output.")
    return scores * class_weights


def expected_costs(probabilities: Array, costs: Array) -> Array:
    """Give the expected cost of predicting each class for each row, in shape (n_rows, n_classes)."""
    # The terms are added in the order of the classes, so that any other program can get the very same floats.
    expected = probabilities[:, [0]] * costs[0]
    for index in range(1, len(costs)):
        expected += probabilities[:, [index]] * costs[index]
    return expected


class _Ascent:
    """The `offsets`, of which one at a time moves. `ratings` has shape (n_rows, n_classes).

    Leads that agree to 11 digits of the `unit` are equal, if there is one. Equal ratios of probabilities would
    otherwise come apart in the logarithm's last digit.
    """

    def __init__(self, steps: ClassSteps, ratings: Array, start: Array, unit: float | None) -> None:
        self.steps = steps
        self.ratings = ratings
        self.offsets = start
        self.unit = unit
        self.class_sizes = np.bincount(steps.sample.truth, minlength=len(start))

        # Each row's best class and its second, and their ratings with the offsets. Both have shape (2, n_rows).
        n_rows = len(ratings)
        self.top = np.zeros((2, n_rows), np.intp)
        self.top_ratings = np.zeros((2, n_rows))
        self._rank(np.arange(n_rows))

        self.utility = steps.utility(self.top[0])
        self.utility_at_rounds: list[float] = []
        self.search_name: str | None = None

    def __len__(self) -> int:
        return len(self.offsets)

    def run(self, search: Search) -> Found:
        """Move the offsets until none gains."""
        # Each step is exact for the smoothed labels, and must not smooth them again.
        n_rounds, converged = ascend(self, ExhaustiveSearch() if search.smooths else search)
        name = search.name
        if self.steps.probabilities is None and self.search_name is not None:
            name = self.search_name
        return Found(None, name, exact=False, converged=converged, n_iter=n_rounds)

    def improve(self, index: int, search: Search) -> bool:
        """Search one class's offset. A row goes to it, and not to its rival, when its lead reaches minus the offset."""
        if index == 0:
            self.utility_at_rounds.append(self.utility)
        if self._has_settled():
            return False

        # Find each row's rival, and this class's lead over it.
        ratings = self.ratings[:, index].copy()
        decided = self.top[0]
        is_given = decided == index
        rival = np.where(is_given, self.top[1], decided)
        with np.errstate(invalid="ignore", over="ignore"):
            lead = ratings - np.where(is_given, self.top_ratings[1], self.top_ratings[0])
            if self.unit is not None:
                lead = (lead / self.unit).round(11) * self.unit

        # Choose a threshold on the leads.
        rows, next_lead = self._in_reach(lead, np.count_nonzero(is_given) + self.class_sizes[index])
        if len(rows) == 0:
            return False
        step = Step(index, decided, rival, lead, rows, next_lead, self.unit or 1.0)
        found = search.find(self.steps.problem(step))
        self.search_name = found.search

        # Move if that gains.
        moved = step.decisions(found.threshold)
        if np.array_equal(moved, decided):
            return False
        utility = self.steps.utility(moved)
        if utility == -np.inf or not self.steps.objective.is_gain(utility, self.utility):
            return False
        self.utility = utility
        self.offsets[index] = -step.clear_of_leads(found.threshold)
        may_be_in_top = (self.top == index).any(axis=0) | (ratings + self.offsets[index] >= self.top_ratings[1])
        self._rank(np.flatnonzero(may_be_in_top))
        self.steps.forget_counts()
        return True

    def _has_settled(self) -> bool:
        """Say whether the last whole round gained too little to go on."""
        history = self.utility_at_rounds
        if len(history) < 2 or history[0] == -np.inf:
            return False
        last_gain = history[-1] - history[-2]
        whole_gain = history[-1] - history[0]
        if self.steps.probabilities is not None:
            return last_gain < _LEAST_EXPECTED_ROUND * whole_gain
        n_steps = (len(history) - 1) * len(self)
        return n_steps >= _STEPS_OF_A_LONG_SEARCH and last_gain < _LEAST_ROUND * whole_gain

    def _rank(self, rows: Array) -> None:
        """Find the two best classes of some rows."""
        n_blocks = 1 + len(rows) * len(self) // _BLOCK_CELLS
        for block in np.array_split(rows, n_blocks):
            adjusted = self.ratings[block] + self.offsets
            each_row = np.arange(len(block))
            for place in (0, 1):
                best = adjusted.argmax(axis=1)
                self.top[place, block] = best
                self.top_ratings[place, block] = adjusted[each_row, best]
                adjusted[each_row, best] = -np.inf

    def _in_reach(self, lead: Array, n_own: int) -> tuple[Array, float]:
        """Find the rows that a step may move, by descending lead, and the largest lead of any others."""
        is_movable = np.isfinite(lead)
        leads = lead[is_movable]
        next_lead = -np.inf
        reach = max(_REACH * (n_own + len(lead) // len(self)), _FEWEST_IN_REACH)
        if reach < len(leads):
            least = np.partition(leads, -reach)[-reach]
            is_movable &= lead >= least
            next_lead = np.where(leads < least, leads, -np.inf).max()
        rows = np.flatnonzero(is_movable)
        return rows[np.argsort(-lead[rows])], next_lead
