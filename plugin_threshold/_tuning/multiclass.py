"""Several classes: a weight for each, by coordinate ascent from plain argmax."""

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, remainder
from .._inputs.sample import Sample
from .._rule.rule import DecisionRule
from .._types import Array
from ..search._base import Search
from ..search._exhaustive import ExhaustiveSearch
from ..search._problems import BlackBoxProblem, Problem, SumProblem, Sums
from ..search._smooth import SmoothSearch
from .ascent import ascend
from .outcome import Outcome
from .plan import Plan
from .smoothing import class_probabilities

# Keeps every weight, and every ratio of two, an ordinary float.
_MAX_LOG_WEIGHT = 300.0


def tune_multiclass(sample: Sample, plan: Plan) -> Outcome:
    """Search the class weights. Among the classes that these rows have, the result is never worse than argmax."""
    observed = ClassLines(sample, plan, sample.truth[:, None] == np.arange(len(sample.task.classes)))
    search, probabilities = plan.search, None
    if isinstance(search, SmoothSearch):
        probabilities = class_probabilities(sample, search._repeats)
        search = ExhaustiveSearch()
    if probabilities is None:
        n_rounds, converged = ascend(observed, search)
        return Outcome(observed.rule(observed.offsets), observed.search_name, False, converged, n_rounds)
    expected = ClassLines(sample, plan, probabilities)
    n_rounds, converged = ascend(expected, search)
    steps = (share * expected.offsets for share in (1, 0.5, 0.25, 0))
    offsets = next(step for step in steps if observed.merit_of(step) >= observed.merit)
    return Outcome(observed.rule(offsets), plan.search.name, False, converged, n_rounds)


class ClassLines:
    """An offset per class, on the scale of logits or of log probabilities.

    `membership` says how far each row belongs to each class: its label, or its probabilities. A class
    that no row has takes no part, since the search would only suppress it, and gets the others' median offset.
    """

    def __init__(self, sample: Sample, plan: Plan, membership: Array) -> None:
        self.sample, self.plan, self.membership = sample, plan, membership
        self.are_probabilities = bool(sample.scores.min() >= 0 and sample.scores.max() <= 1)
        scores = sample.scores.astype(np.float64)
        with np.errstate(divide="ignore"):
            self.logits = np.log(scores) if self.are_probabilities else scores
        self.seen = np.bincount(sample.truth, minlength=scores.shape[1]) > 0
        self.logits[:, ~self.seen] = -np.inf
        self.weight = np.ones(len(sample)) if sample.weight is None else sample.weight
        self.support = self.weight @ membership
        self.offsets = np.zeros(scores.shape[1])
        self.merit = self.merit_of(self.offsets)
        self.search_name = plan.search.name

    def __len__(self) -> int:
        return len(self.offsets)

    def rule(self, offsets: Array) -> DecisionRule:
        """The rule with these offsets, scaled so that the largest weight is 1."""
        if not self.seen.all():
            offsets = np.where(self.seen, offsets, np.median(offsets[self.seen]))
        offsets = offsets - offsets.max()
        if self.are_probabilities:
            return self.plan.rule(class_weights=np.exp(np.maximum(offsets, -2 * _MAX_LOG_WEIGHT)))
        return self.plan.rule(class_offsets=offsets)

    def improve(self, index: int, search: Search, *, must_move: bool) -> bool:
        """Search one class's offset. The move is judged by the rule itself, rounding included."""
        problem = self._problem(index)
        if problem is None:
            return False
        found = search._find(problem)
        self.search_name = found.search
        offsets = self._moved(index, found.threshold, problem.cells.scores)
        merit = self.merit_of(offsets)
        if merit == -np.inf or merit - self.plan.objective.tolerance(merit) <= self.merit:
            return False
        self.offsets, self.merit = offsets, merit
        return True

    def _moved(self, index: int, threshold: float, leads: Array) -> Array:
        # The two outer cuts stand on a score, where rounding would decide the row.
        clearance = 1e-6 * (1 + abs(threshold))
        threshold += clearance * ((threshold > leads.max()) * 1 - (threshold <= leads.min()) * 1)
        return np.where(np.arange(len(self)) == index, -threshold, self.offsets)

    def merit_of(self, offsets: Array) -> float:
        """The merit of the rule with these offsets."""
        merit = self.plan.objective.sign * self._value(offsets)
        return -np.inf if np.isnan(merit) else merit

    def _value(self, offsets: Array) -> float:
        sample = self.sample
        weighed = self.rule(offsets)._weigh(sample.scores)
        weighed[:, ~self.seen] = -np.inf
        decided = weighed.argmax(axis=1)
        if self.plan.measure.is_black_box:
            return self.plan.measure.of_decisions(sample.truth, decided, sample.weight, sample.metric_params)
        return float(self.plan.measure.of_parts(self._count(decided)).value)

    def _count(self, decided: Array) -> Confusion:
        right = self.membership[np.arange(len(decided)), decided]
        tp, fp = (np.bincount(decided, self.weight * share, len(self)) for share in (right, 1 - right))
        fn = remainder(self.support, tp)
        return Confusion(tp, fp, fn, remainder(self.weight.sum(), tp + fp + fn))

    def _problem(self, index: int) -> Problem | None:
        """A row goes to this class, and not to its best rival, when its lead reaches minus the offset."""
        others = self.logits + self.offsets
        others[:, index] = -np.inf
        rival = others.argmax(axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            lead = self.logits[:, index] - others[np.arange(len(rival)), rival]
        rows = np.flatnonzero(np.isfinite(lead))
        if len(rows) == 0:
            return None
        rows = rows[np.argsort(-lead[rows])]
        # Equal ratios of probabilities must not come apart in the logarithm's last digit.
        leads = lead[rows].round(11) if self.are_probabilities else lead[rows]
        cells = Cells(leads, self.sample.truth[rows] == index, self.weight[rows])
        objective = self.plan.objective
        if self.plan.measure.is_black_box:
            return BlackBoxProblem(
                cells, objective, lambda threshold: self._value(self._moved(index, threshold, leads))
            )
        start = self._count(np.where(lead == np.inf, index, rival))
        return SumProblem(cells, objective, {objective.measure: self._sums(start, index, rows, rival[rows])})

    def _sums(self, start: Confusion, index: int, rows: Array, rivals: Array) -> Sums:
        """What each row, in turn, changes by joining class `index` and leaving its rival."""
        terms = self.plan.measure.combine.terms
        at_start = np.array(terms(start)).sum(axis=1)
        gains = np.zeros((len(at_start), len(rows)))
        for label in (index, *np.unique(rivals)):
            movers = np.arange(len(rows)) if label == index else np.flatnonzero(rivals == label)
            weight, hit = self.weight[rows[movers]], self.membership[rows[movers], label]
            right, wrong = (np.r_[0.0, np.cumsum(weight * side)] for side in (hit, 1 - hit))
            tp, fp, fn, tn = start[label]
            if label == index:
                counts = Confusion(tp + right, fp + wrong, remainder(fn, right), remainder(tn, wrong))
            else:
                counts = Confusion(remainder(tp, right), remainder(fp, wrong), fn + right, tn + wrong)
            gains[:, movers] += np.diff(terms(counts), axis=1)
        return Sums(list(at_start), list(gains))
