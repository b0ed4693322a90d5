"""The default online search: keep the counts at every threshold, to within known bounds, and search them when asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion
from .._counts.cuts import run_starts, threshold_of_cut
from .._counts.matrix import NO_LIMITS, matrix_cells
from .._counts.sparse import stored_scores
from .._counts.tally import Tally
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._tuning.saturation import is_near_0_or_1, is_threshold_saturated
from .._types import Array, Matrix
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._constraints import ConstraintTest
from ..metrics._expression import Values
from ..metrics._objective import Objective
from ..search._problem import Found
from ..search._sweep import Sweep
from .forgetting import Forgetting

_RESOLUTION = 512
_RESOLUTION_PER_LABEL = 256
# Rows wait until there are this many, which spreads the cost of a merge over them.
_MAX_WAITING_ROWS = 4000
_MAX_WAITING_BATCHES = 32


class _Batch(NamedTuple):
    """Rows that wait to be summarised, with the columns of a `Sample`. `instances` count from the stream's start."""

    truth: Matrix
    scores: Matrix
    weight: Array | None
    unknown: Matrix | None = None
    instances: Array | None = None


@dataclass(frozen=True, eq=False)
class Summary:
    """Bounds on some sums at each of the m + 1 cuts among m ascending scores.

    `low` and `high` have a row for each sum. The first four are tp, fp, fn and tn; any others are
    the terms of an average. Every threshold that makes a given cut has its true sums between them.
    The scores are ones that occurred, so nothing depends on their range or scale.
    """

    scores: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, sweep: Sweep) -> "Summary":
        """Return the exact summary of some rows."""
        table = np.array([*sweep.counts, *sweep.sums])
        return cls(sweep.tally.scores, table, table)

    @property
    def middle(self) -> Array:
        """The best guess at the sums."""
        return (self.low + self.high) / 2

    def __add__(self, other: "Summary") -> "Summary":
        """Return the summary of the rows of both. The widths of their bounds add up."""
        scores = np.concatenate([self.scores, other.scores])
        order = np.argsort(scores, kind="stable")  # which merges two sorted runs in one pass
        scores = scores[order]
        cuts = np.append(run_starts(scores), len(scores))
        ours = np.append(0, np.cumsum(order < len(self.scores)))[cuts]
        theirs = cuts - ours
        low = self.low.take(ours, axis=1) + other.low.take(theirs, axis=1)
        high = self.high.take(ours, axis=1) + other.high.take(theirs, axis=1)
        return Summary(scores[cuts[:-1]], low, high)

    def faded(self, share: float) -> "Summary":
        """Return the summary with every weight multiplied by `share`."""
        with np.errstate(under="ignore"):
            if share == 1:
                return self
            return Summary(self.scores, self.low * share, self.high * share)

    def thinned(self, resolution: int) -> "Summary":
        """Return a summary of about ``4 * resolution`` scores at most.

        Each class is divided into `resolution` bands, narrower in its tails. A band keeps the cut that is
        known best, usually its oldest, so a steady stream loses little more as it goes on. The cuts
        between two kept ones merge into one, with the widest of their bounds.
        """
        if len(self.scores) <= 4 * resolution:
            return self
        n_cuts = len(self.scores) + 1

        # Number the bands, and measure how loosely each cut's tp and fp are known.
        band = np.zeros(n_cuts)
        uncertainty = np.zeros(n_cuts)
        for low, high in zip(self.low[:2], self.high[:2], strict=True):
            mass = low[0] - low[-1]
            if mass > 0:
                passed = np.clip((low[0] - (low + high) / 2) / mass, 0, 1)
                band += np.ceil(np.arcsin(np.sqrt(passed)) * (2 * resolution / np.pi))
                uncertainty += (high - low) / mass

        # Keep both ends, and the cut of each band that is known best. The last of equals lies just under the row that
        # opens the next band, which is where an optimum can be.
        starts = run_starts(band)
        least = np.repeat(np.minimum.reduceat(uncertainty, starts), np.diff(starts, append=n_cuts))
        candidates = np.where(uncertainty == least, np.arange(n_cuts), 0)
        kept = np.zeros(n_cuts, dtype=bool)
        kept[np.maximum.reduceat(candidates, starts)] = True
        kept[[0, -1]] = True

        # Keep the scores on both sides of those cuts, and merge each run of cuts between them.
        beside = np.flatnonzero(kept[:-1] | kept[1:])
        first = np.append(0, beside + 1)
        last = np.append(beside, len(self.scores))
        low = _widest(np.minimum, self.low, first, last)
        high = _widest(np.maximum, self.high, first, last)
        return Summary(self.scores[beside], low, high)


def _widest(extreme: np.ufunc, sums: Array, first: Array, last: Array) -> Array:
    """Return the extreme of each sum over each run of cuts. A count only falls or only rises, so its ends tell."""
    counts = extreme(sums[:4].take(first, axis=1), sums[:4].take(last, axis=1))
    if len(sums) > 4:
        return np.concatenate([counts, extreme.reduceat(sums[4:], first, axis=1)])
    return counts


@dataclass(frozen=True, eq=False)
class SummaryState:
    """The first `n_summarised` of `n_rows` rows as one summary, or one per label, and the others as they came."""

    n_rows: int = 0
    n_summarised: int = 0
    summaries: tuple[Summary, ...] = ()
    waiting: tuple[_Batch, ...] = ()

    def after(self, sample: Sample, plan: Plan, forgetting: Forgetting) -> "SummaryState":
        """Return the state with more rows."""
        n_rows = self.n_rows + sample.count_instances()
        batch = self._as_batch(sample)
        n_waiting = sum(truth.shape[0] for truth, *_ in self.waiting)
        if n_waiting + len(sample) >= _MAX_WAITING_ROWS:
            summaries = replace(self, n_rows=n_rows, waiting=(*self.waiting, batch))._summarise(plan, forgetting)
            resolution = _RESOLUTION if len(summaries) == 1 else _RESOLUTION_PER_LABEL
            return SummaryState(n_rows, n_rows, tuple(summary.thinned(resolution) for summary in summaries))
        # Joining copies, so the caller may fill its arrays again.
        if len(self.waiting) < _MAX_WAITING_BATCHES:
            return SummaryState(n_rows, self.n_summarised, self.summaries, (*self.waiting, _join_batches((batch,))))
        return SummaryState(n_rows, self.n_summarised, self.summaries, (_join_batches((*self.waiting, batch)),))

    def recent_rows(self, sample: Sample) -> Sample:
        """Return the rows that are not yet summarised, and a batch after them."""
        return _as_sample(sample.task, _join_batches((*self.waiting, self._as_batch(sample))))

    def choose(self, plan: Plan, forgetting: Forgetting, start: float) -> Found:
        """Search all rows so far. This changes nothing, so when it is called has no bearing on later results."""
        summaries = self._summarise(plan, forgetting)
        if not plan.form.per_label:
            if _by_label(plan):
                pooled = _average_of_labels(summaries, plan.objective)
            else:
                pooled = summaries[0]
            return _choose(pooled, plan.objective, start, self.n_rows)
        objective = plan.threshold_objective
        choices = [_choose(summary, objective, start, self.n_rows) for summary in summaries]
        found = Found.join(choices)
        missed = [label for label, choice in enumerate(choices) if choice.unmet]
        if not missed:
            return found
        others = f" (and {len(missed) - 1} more)" if len(missed) > 1 else ""
        unmet = f"For {plan.task.describe_label(missed[0])}{others}: {choices[missed[0]].unmet}"
        return found._replace(unmet=unmet, is_saturated=False)

    def _as_batch(self, sample: Sample) -> _Batch:
        """Take what must be kept of the next rows."""
        instances = None
        if sample.instances is not None:
            sizes = np.diff(sample.instance_starts(), append=len(sample))
            instances = np.repeat(self.n_rows + np.arange(len(sizes)), sizes)
        return _Batch(sample.truth, sample.scores, sample.weight, sample.unknown, instances)

    def _summarise(self, plan: Plan, forgetting: Forgetting) -> list[Summary]:
        """Add the waiting batches to the summaries, which fade as the rows grow older."""
        if not self.waiting:
            return list(self.summaries)
        sample = _as_sample(plan.task, _join_batches(self.waiting))
        weight = forgetting.weigh(sample.weight, self.n_summarised, self.n_rows, sample.instances)
        recent = _exact_summaries(replace(sample, weight=weight), plan)
        if not self.summaries:
            return recent
        share = forgetting.share(self.n_summarised, self.n_rows)
        return [old.faded(share) + new for old, new in zip(self.summaries, recent, strict=True)]


def _by_label(plan: Plan) -> bool:
    return plan.task.kind == "multilabel" and plan.metric.is_mean_of_labels


def _exact_summaries(sample: Sample, plan: Plan) -> list[Summary]:
    """Summarise some rows with an entry for each score: once, or for each label."""
    if not _by_label(plan):
        problem = plan.form.problem(sample, plan)
        assert problem is not None
        return [Summary.of(Sweep.of(problem))]
    # As in a batch, thresholds per label are chosen without min_labels, which would couple them.
    limits = NO_LIMITS if plan.form.per_label else plan.label_limits
    labels = matrix_cells(sample, limits, by_label=True)
    return [Summary.of(Sweep(Tally.of(labels.part(label)), plan.objective)) for label in range(labels.n_parts)]


def _join_batches(batches: tuple[_Batch, ...]) -> _Batch:
    """Stack some batches into one."""
    # The pickles of 0.1.0 and 0.2.0 have plain tuples of three columns.
    truths, scores, weights, unknowns, instances = zip(*(_Batch(*batch) for batch in batches), strict=True)
    weight = _stack_optional(weights, lambda shape: np.ones(shape[0]), truths)
    unknown = _stack_optional(unknowns, lambda shape: sparse.csr_array(shape, dtype=bool), truths)
    instance = None if instances[0] is None else np.concatenate(instances)
    if any(map(sparse.issparse, scores)):
        truths = tuple(map(sparse.csr_array, truths))
        scores = tuple(map(stored_scores, scores))
    return _Batch(_stack(truths), _stack(scores), weight, unknown, instance)


def _stack_optional(
    blocks: Sequence[Matrix | None], default: Callable[[tuple[int, ...]], Matrix], truths: Sequence[Matrix]
) -> Matrix | None:
    """Stack a column that only some batches have. The others get a `default` for the shape of their labels."""
    if all(block is None for block in blocks):
        return None
    return _stack([default(truth.shape) if b is None else b for b, truth in zip(blocks, truths, strict=True)])


def _stack(blocks: Sequence[Matrix]) -> Matrix:
    """Copy some blocks of rows into one."""
    if sparse.issparse(blocks[0]):
        return sparse.csr_array(sparse.vstack(blocks, format="csr"), copy=True)
    return np.concatenate(blocks)


def _as_sample(task: Task, batch: _Batch) -> Sample:
    truth, scores, weight, unknown, instances = batch
    has_missed = truth.ndim == 1 and bool(np.isinf(scores).any())
    return Sample(
        task, truth, scores, weight, groups=instances, unknown=unknown, instances=instances, has_missed=has_missed
    )


def _choose(summary: Summary, objective: Objective, start: float, n_rows: int) -> Found:
    """Choose the cut that is best by the summary's best guess, among those that surely meet the constraints.

    If none does, it is the best of those that come nearest. With no scores, it is `start`.
    """
    middle = summary.middle
    counts = Confusion(*middle[:4])
    typical_weight = float(middle[:4, 0].sum()) / n_rows or 1.0
    objective = objective.for_weight(typical_weight)
    estimate, extremes = _estimate_and_extremes(summary, objective)

    allowed = None
    unmet = None
    if objective.constraints:
        test = _test_worst_case(objective, extremes)
        allowed = test.met
        if not allowed.any():
            allowed = test.nearest()
            unmet = test.why_not()
    if len(summary.scores) == 0:
        return Found(start, "summary", False, unmet=unmet)

    # Like a rare label, a short stream may leave the metric undefined at every cut, and still needs one.
    utility = replace(objective, is_part=True).utility(estimate)
    cut = objective.best(utility, counts.fp + counts.fn, allowed)
    threshold = threshold_of_cut(summary.scores, cut)

    is_saturated = False
    if is_near_0_or_1(threshold):
        positives = -np.diff(counts.tp) / typical_weight
        negatives = -np.diff(counts.fp) / typical_weight
        is_saturated = is_threshold_saturated(summary.scores, positives, negatives, threshold)
    return Found(threshold, "summary", False, unmet=unmet, is_saturated=is_saturated)


def _estimate_and_extremes(summary: Summary, objective: Objective) -> tuple[Values, list[Values]]:
    """Give the best guess of the metric at each cut, and each constrained metric at the corners of the bounds."""
    middle = summary.middle
    constrained = objective.constraints.metrics
    if len(middle) == 4:
        estimate = objective.metric.of_counts(Confusion(*middle))
        return estimate, [metric.of_counts(_corners(summary)) for metric in constrained]

    # After the counts come the terms of each metric's average.
    own_terms, *other_terms = np.split(np.arange(4, len(middle)), len(objective.metrics))
    estimate = objective.metric.combine.finish(list(middle[own_terms]))
    pairs = zip(constrained, other_terms, strict=True)
    return estimate, [_extreme_averages(summary, metric, terms) for metric, terms in pairs]


def _test_worst_case(objective: Objective, extremes: list[Values]) -> ConstraintTest:
    """Test each constraint at the worse of its extreme values, which run along the first axis."""
    worst = []
    for constraint, (value, undefined) in zip(objective.constraints, extremes, strict=True):
        worst_of = np.min if constraint.at_least else np.max
        worst.append(Values(worst_of(value, axis=0), np.any(undefined, axis=0)))
    return ConstraintTest([*objective.constraints], worst)


def _average_of_labels(summaries: list[Summary], objective: Objective) -> Summary:
    """Summarise one shared threshold from each label's counts: the pooled counts, and the terms of the averages."""
    if len(summaries) > 1:
        half = len(summaries) // 2
        return _average_of_labels(summaries[:half], objective) + _average_of_labels(summaries[half:], objective)
    (label,) = summaries
    counts = _corners(label)
    terms = np.array([term for m in objective.metrics for term in m.combine.terms(counts)])
    return Summary(label.scores, np.r_[label.low, terms.min(axis=1)], np.r_[label.high, terms.max(axis=1)])


def _corners(summary: Summary) -> Confusion:
    """Return the four extreme confusion matrices of each cut: fewest or most positives flagged, and negatives."""
    fewest = np.array([summary.low[0], summary.low[1], summary.high[2], summary.high[3]])
    most = np.array([summary.high[0], summary.high[1], summary.low[2], summary.low[3]])
    tp, _, fn, _ = np.stack([fewest, fewest, most, most], axis=1)
    _, fp, _, tn = np.stack([fewest, most, fewest, most], axis=1)
    return Confusion(tp, fp, fn, tn)


def _extreme_averages(summary: Summary, metric: AveragedMetric, terms: Array) -> Values:
    """Return the average at each cut, for every way of putting its terms at their bounds."""
    corners = np.array(list(product(*zip(summary.low[terms], summary.high[terms], strict=True))))
    return metric.combine.finish(list(corners.swapaxes(0, 1)))
