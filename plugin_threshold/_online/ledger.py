"""The default online search: keep a summary of the scores, and search it when asked."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._counts.cells import Cells
from .._counts.cuts import run_starts, sum_from
from .._counts.groups import group_cells, stored_scores
from .._inputs.sample import Sample
from .._tuning.multilabel import shared_problem
from .._tuning.plan import Plan
from .._types import Array, Matrix
from ..search._problems import SumProblem
from .choose import Choice, average_of_labels, choose
from .forgetting import Forgetting
from .summary import Summary

_RESOLUTION = 512
_RESOLUTION_PER_LABEL = 256
# Rows wait until there are this many, which spreads the cost of a merge over them.
_MAX_WAITING_ROWS = 4000
_MAX_WAITING_BATCHES = 32

_Batch = tuple[Matrix, Matrix, Array | None]


@dataclass(frozen=True, eq=False)
class Ledger:
    """The first `n_summarised` of `n_rows` rows as one summary, or one per label, and the others as they came."""

    n_rows: int = 0
    n_summarised: int = 0
    summaries: tuple[Summary, ...] = ()
    waiting: tuple[_Batch, ...] = ()

    def after(self, sample: Sample, plan: Plan, forgetting: Forgetting) -> "Ledger":
        """The ledger with more rows."""
        n_rows, batch = self.n_rows + len(sample), (sample.truth, sample.scores, sample.weight)
        if n_rows - self.n_summarised >= _MAX_WAITING_ROWS:
            summaries = replace(self, n_rows=n_rows, waiting=(*self.waiting, batch))._summarise(plan, forgetting)
            resolution = _RESOLUTION if len(summaries) == 1 else _RESOLUTION_PER_LABEL
            return Ledger(n_rows, n_rows, tuple(summary.thinned(resolution) for summary in summaries))
        # Joining copies, so the caller may fill its arrays again.
        if len(self.waiting) < _MAX_WAITING_BATCHES:
            return Ledger(n_rows, self.n_summarised, self.summaries, (*self.waiting, _join((batch,))))
        return Ledger(n_rows, self.n_summarised, self.summaries, (_join((*self.waiting, batch)),))

    def choose(self, plan: Plan, forgetting: Forgetting, start: float) -> Choice:
        """Search all rows so far. This changes nothing, so when it is called has no bearing on later results."""
        summaries = self._summarise(plan, forgetting)
        if not plan.per_label:
            pooled = average_of_labels(summaries, plan.objective) if _by_label(plan) else summaries[0]
            return choose(pooled, plan.objective, start, self.n_rows)
        objective = plan.objective.for_one_label()
        choices = [choose(summary, objective, start, self.n_rows) for summary in summaries]
        thresholds = np.array([choice.threshold for choice in choices])
        missed = [label for label, choice in enumerate(choices) if choice.unmet]
        if not missed:
            return Choice(thresholds, None, any(choice.is_stuck for choice in choices))
        others = f" (and {len(missed) - 1} more)" if len(missed) > 1 else ""
        return Choice(thresholds, f"For {plan.task.describe_label(missed[0])}{others}: {choices[missed[0]].unmet}")

    def _summarise(self, plan: Plan, forgetting: Forgetting) -> list[Summary]:
        if not self.waiting:
            return list(self.summaries)
        truth, scores, weight = _join(self.waiting)
        weight = forgetting.weigh(weight, self.n_summarised, self.n_rows)
        recent = _exact_summaries(Sample(plan.task, truth, scores, weight), plan)
        if not self.summaries:
            return recent
        share = forgetting.share(self.n_summarised, self.n_rows)
        return [old.faded(share) + new for old, new in zip(self.summaries, recent, strict=True)]


def _by_label(plan: Plan) -> bool:
    return plan.task.kind == "multilabel" and plan.measure.average in ("macro", "weighted")


def _exact_summaries(sample: Sample, plan: Plan) -> list[Summary]:
    if plan.task.kind == "binary":
        return [_exact_summary(Cells(sample.scores, sample.truth, sample.weight))]
    if _by_label(plan):
        # As in a batch, cuts per label are chosen without min_labels, which would couple them.
        min_labels = 0 if plan.per_label else plan.min_labels
        labels = group_cells(sample.truth, sample.scores, sample.weight, min_labels, by_label=True)
        return [_exact_summary(labels.cells(label)) for label in range(len(labels))]
    problem = shared_problem(sample, plan)
    sums = [problem.sums[m] for m in (plan.measure, *plan.objective.bounded)] if isinstance(problem, SumProblem) else []
    return [_exact_summary(problem.cells, *(term for start, gains in sums for term in zip(start, gains, strict=True)))]


def _exact_summary(cells: Cells, *terms: tuple[float, Array | None]) -> Summary:
    """Each term is its value with no cell flagged, and what flagging each cell adds."""
    order = np.argsort(cells.scores)
    tally = cells.tally(order)
    sums = list(tally.sweep())
    starts = run_starts(cells.scores[order]) if terms else order
    for start, gains in terms:
        sums.append(start + sum_from(np.zeros(len(starts)) if gains is None else np.add.reduceat(gains[order], starts)))
    table = np.array(sums)
    return Summary(tally.scores, table, table)


def _join(batches: tuple[_Batch, ...]) -> _Batch:
    truths, scores, weights = zip(*batches, strict=True)
    weight: Any = None
    if any(given is not None for given in weights):
        weight = np.concatenate([np.ones(truth.shape[0]) if given is None else given for truth, _, given in batches])
    if not any(map(sparse.issparse, scores)):
        return np.concatenate(truths), np.concatenate(scores), weight
    truth = sparse.vstack([sparse.csr_array(block) for block in truths], format="csr")
    stored = sparse.vstack([stored_scores(block) for block in scores], format="csr")
    return sparse.csr_array(truth, copy=True), sparse.csr_array(stored, copy=True), weight
