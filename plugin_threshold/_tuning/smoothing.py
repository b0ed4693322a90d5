"""When to smooth, and how labels and classes borrow strength from each other when they are."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from .._calibration.curves import weights_of
from .._calibration.smoothed import Smoothed
from .._counts.cells import Cells
from .._counts.cuts import just_above
from .._counts.effective import effective_counts, rows_worth
from .._counts.groups import Groups, group_cells
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._objective import make_objective
from ..search._exhaustive import ExhaustiveSearch
from ..search._problems import CountProblem, Found
from ..search._smooth import AutoSearch, SmoothSearch, best_expected, is_separated
from .labelwise import naming_label
from .multilabel import find_shared
from .outcome import Outcome, outcome_of
from .plan import Plan

# With fewer decisions than this a curve is all prior. With this many of the rarest class the exact
# cut's regret is below 0.001, and it is the faster.
_FEWEST_DECISIONS = 20
_PLENTY = 20_000
_POOLED_CELLS = 500_000


def settle_search(sample: Sample, plan: Plan) -> Plan:
    """Resolve ``search="auto"`` for these rows, and tell a smoothing search how often they repeat."""
    if not isinstance(plan.search, SmoothSearch):
        return plan
    repeats = 1.0
    if sample.row_ids is not None:
        everyone = np.zeros(len(sample), np.intp)
        sizes = (effective_counts(everyone, sample.weight, ids)[0] for ids in (np.arange(len(sample)), sample.row_ids))
        repeats = float(np.divide(*sizes))
    automatic = isinstance(plan.search, AutoSearch)
    if plan.measure.is_black_box or (automatic and not _smoothing_helps(sample, plan, repeats)):
        return replace(plan, search=ExhaustiveSearch())
    search = SmoothSearch() if automatic else copy.copy(plan.search)
    search._repeats = repeats
    return replace(plan, search=search)


def borrows_strength(plan: Plan) -> bool:
    """Whether the plan is for `tune_borrowing`."""
    separate = plan.per_label and plan.measure.average in ("macro", "weighted")
    return separate and isinstance(plan.search, SmoothSearch)


def tune_borrowing(sample: Sample, plan: Plan) -> Outcome:
    """A threshold per label, each from a curve that leans on the curve of all labels."""
    assert isinstance(plan.search, SmoothSearch)
    labels = group_cells(sample.truth, sample.scores, sample.weight, 0, by_label=True)
    family, objective = LabelCurves(labels, plan.search._repeats), plan.objective.for_one_label()
    unconstrained = replace(plan, objective=make_objective(plan.measure), search=ExhaustiveSearch(), min_labels=0)
    shared_cut = cache(lambda: find_shared(sample, unconstrained).threshold)

    def threshold_of(label: int) -> float:
        problem, smoothed = CountProblem(labels.cells(label), objective), family.members[label]
        scores, truth = problem.cells.scores, problem.cells.truth
        if smoothed is None:
            problem.require_met_as_it_is()
            return shared_cut()
        if not objective.constraints and not truth.any():
            return shared_cut()
        if not objective.constraints and _is_unlearnt(problem.cells):
            return float(just_above(scores.max()))
        if is_separated(scores, truth):
            return ExhaustiveSearch()._find(problem).threshold
        return best_expected(problem, smoothed, family.logits(label)).threshold

    thresholds = np.empty(len(labels))
    for label in range(len(labels)):
        with naming_label(sample.task, label):
            thresholds[label] = threshold_of(label)
    return outcome_of(plan, thresholds, [Found(np.nan, SmoothSearch.name, exact=False)])


def _is_unlearnt(cells: Cells) -> bool:
    """Whether a label's only positive has its lowest score, as from a fold's model that never saw one.

    That row says nothing about the cut, and catching it would mean flagging every row.
    """
    return np.count_nonzero(cells.truth) == 1 and cells.scores[cells.truth][0] == cells.scores.min()


def class_probabilities(sample: Sample, repeats: float) -> Array | None:
    """Each row's estimated probability of each class, from curves of each class against the rest, if they are sound."""
    scores = sample.scores
    if scores.min() < 0 or scores.max() > 1:
        scores = softmax(scores.astype(np.float64), axis=1)
    truth = sample.truth[:, None] == np.arange(scores.shape[1])
    family = LabelCurves(group_cells(truth, scores, sample.weight, 0, by_label=True), repeats)
    if not all(member and member.is_sound for member in family.members):
        return None
    columns = [
        expit(family.logits(label))[np.searchsorted(smoothed.tally.scores, scores[:, label])]
        for label, smoothed in enumerate(family.members)
        if smoothed is not None
    ]
    probabilities = np.maximum(np.column_stack(columns), 1e-300) * truth.any(axis=0)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


class LabelCurves:
    """A curve per label. The labels vote on how far they follow the pooled curve (empirical Bayes)."""

    def __init__(self, labels: Groups, repeats: float) -> None:
        pooled = Smoothed(_thinned(labels.pooled()), repeats)
        logits = pooled.logits()

        def shared(scores: Array) -> Array:
            return np.interp(scores, pooled.tally.scores, logits)

        each = (labels.cells(label) for label in range(len(labels)))
        self.members = [Smoothed(cells, repeats, shared) if len(cells.scores) else None for cells in each]
        self.weights = _vote([member for member in self.members if member is not None])

    def logits(self, label: int) -> Array:
        """The logit of P(y = 1) at each distinct score of a label."""
        member = self.members[label]
        assert member is not None
        return member.logits(self.weights)


def _vote(members: Sequence[Smoothed]) -> Array:
    """The priors' weights that best explain all labels, by expectation-maximisation from their own."""
    own = weights_of(members[0].priors)
    evidence, weights = np.array([member.fits.evidence for member in members]), own
    for _ in range(20):
        weights = own + softmax(evidence + np.log(weights), axis=1).sum(axis=0)
    return weights


def _thinned(cells: Cells) -> Cells:
    """Evenly spaced scores of each class, whatever the order of the rows."""
    if len(cells.scores) <= _POOLED_CELLS or cells.weight is not None:
        return cells
    step = -(-len(cells.scores) // _POOLED_CELLS)
    sides = [np.sort(cells.scores[cells.truth == side])[step // 2 :: step] for side in (False, True)]
    return Cells(np.concatenate(sides), np.repeat([False, True], [len(side) for side in sides]))


def _smoothing_helps(sample: Sample, plan: Plan, repeats: float) -> bool:
    truth, weight = sample.truth, sample.weight
    rows_per_row = 1.0 if weight is None else rows_worth(weight) / len(sample)
    n_decisions = len(sample)
    if sample.task.kind == "multilabel":
        positives = np.asarray(truth.sum(axis=0)) if weight is None else weight @ truth * rows_per_row / weight.mean()
        rarest = positives.min() if plan.per_label else positives.sum()
        n_decisions = sample.scores.nnz if sparse.issparse(sample.scores) else sample.scores.size
    elif weight is None:
        rarest = np.bincount(truth, minlength=len(sample.task.classes)).min()
    else:
        rarest = min(rows_worth(weight[truth == index]) for index in range(len(sample.task.classes)))
    return bool(n_decisions * max(rows_per_row, 1) / repeats >= _FEWEST_DECISIONS and rarest / repeats < _PLENTY)
