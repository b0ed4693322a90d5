"""OCMO: online normalized gradient ascent (Yan, Koyejo, Zhong and Ravikumar, ICML 2018)."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion, count_decisions
from .._counts.cuts import flag
from .._counts.groups import group_cells
from .._errors import warn
from .._inputs.sample import Sample
from .._tuning.plan import Plan
from .._types import Array, Numbers
from ..search._gradient import calibrated_slope
from .choose import Choice
from .forgetting import Forgetting

_DEFAULT_STEP = 0.1
# The steps of rows that make up no more than this share of the counts are taken together.
_BLOCK_SHARE = 1 / 16
_N_BINS = 10
# Scores are clearly uncalibrated if, beyond this many standard errors in each bin, they misplace this
# share of the rarer class.
_STANDARD_ERRORS = 4.0
_MISPLACED_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Walk:
    """The threshold, and the running tp, fp, fn and tn of the decisions that it has made.

    `block` holds the number of the last row that took its step, and of the next that will. For each bin
    of scores, `residuals` holds the weighted sum of label minus score, and its variance; it is None
    once the warning about them has been given.
    """

    n_rows: int = 0
    threshold: Numbers = 0.5
    counts: Any = 0.0
    block: tuple[int, int] = (0, 1)
    residuals: Array | None = field(default_factory=lambda: np.zeros((2, _N_BINS)))

    def after(self, sample: Sample, plan: Plan, forgetting: Forgetting) -> "Walk":
        """The walk after more rows. Where a batch ends makes no difference."""
        _require_probabilities(sample)
        walk, first = self, 0
        while first < len(sample):
            rows: Any = slice(first, first + walk.block[1] - walk.n_rows)
            walk, first = walk._count(sample.take(rows), plan, forgetting), rows.stop
            if walk.n_rows == walk.block[1]:
                walk = walk._step(plan, forgetting)
        return walk._check_calibration(sample, forgetting)

    def choose(self, plan: Plan, forgetting: Forgetting, start: float) -> Choice:
        """Where the walk stands."""
        return Choice(np.broadcast_to(self.threshold, len(plan.task.classes)) if plan.per_label else self.threshold)

    def _count(self, sample: Sample, plan: Plan, forgetting: Forgetting) -> "Walk":
        n_rows = self.n_rows + len(sample)
        weight = forgetting.weigh(sample.weight, self.n_rows, n_rows)
        if plan.task.kind == "binary":
            # On a short batch, one call is several times faster than counting each outcome.
            counts = np.bincount(3 - sample.truth - 2 * flag(sample.scores, self.threshold), weight, 4)
        else:
            rule = (replace(plan, min_labels=0) if plan.per_label else plan).rule(threshold=self.threshold)
            counts = np.array(tuple(count_decisions(sample.truth, rule._decide(sample.scores), weight)))
            counts = counts if plan.per_label else counts.sum(axis=1)
        return replace(self, n_rows=n_rows, counts=self.counts * forgetting.share(self.n_rows, n_rows) + counts)

    def _step(self, plan: Plan, forgetting: Forgetting) -> "Walk":
        """Take the steps of a block of rows.

        While the counts stand still the slope is linear in the threshold, so single steps would walk
        to where it is zero and then hover there.
        """
        objective = plan.objective.for_one_label() if plan.per_label else plan.objective
        counts, span = Confusion(*self.counts), forgetting.span(self.n_rows)
        ends = np.multiply.outer([0.0, 1.0], np.ones(np.shape(counts.tp)))
        at_zero, at_one = calibrated_slope(lambda c: objective.merit(objective.measure.of_counts(c)), counts, ends)
        with np.errstate(all="ignore"):
            uphill = np.sign((1 - self.threshold) * at_zero + self.threshold * at_one)
            goal = np.where((at_zero > 0) & (at_one < 0), at_zero / (at_zero - at_one), self.threshold + uphill)
        step = getattr(plan.search, "step", None) or _DEFAULT_STEP
        reach = (self.block[1] - self.block[0]) * step / np.sqrt(max(span, 1))
        # One class alone gives no direction.
        move = np.where((counts.ap > 0) & (counts.an > 0), np.clip(goal - self.threshold, -reach, reach), 0.0)
        block = (self.n_rows, self.n_rows + max(1, int(span * _BLOCK_SHARE)))
        return replace(self, threshold=np.clip(self.threshold + move, 0.0, 1.0)[()], block=block)

    def _check_calibration(self, sample: Sample, forgetting: Forgetting) -> "Walk":
        if self.residuals is None:
            return self
        n_before, truth, scores = self.n_rows - len(sample), sample.truth, sample.scores
        weight = forgetting.weigh(sample.weight, n_before, self.n_rows)
        if sample.task.kind == "multilabel":
            cells = group_cells(truth, scores, weight, 0, by_label=False)
            truth, scores, weight = cells.truth, cells.scores, cells.weight
        residual = (truth - scores.astype(np.float64)) * (1.0 if weight is None else weight)
        bins = np.minimum((scores * _N_BINS).astype(np.intp), _N_BINS - 1)
        share = forgetting.share(n_before, self.n_rows)
        bias = share * self.residuals[0] + np.bincount(bins, residual, _N_BINS)
        variance = share**2 * self.residuals[1] + np.bincount(bins, residual**2, _N_BINS)
        counts = Confusion(*self.counts.reshape(4, -1).sum(axis=1))
        misplaced = np.maximum(np.abs(bias) - _STANDARD_ERRORS * np.sqrt(variance), 0).sum()
        rarer = min(counts.ap, counts.an)
        # A long start with one class says more about the order of the rows than about the scores.
        if not misplaced > _MISPLACED_SHARE * rarer > 0:
            return replace(self, residuals=np.array([bias, variance]))
        warn(
            "The scores are clearly not calibrated probabilities, which search='gradient' takes them to be, so its "
            "threshold may be far from the best. Use search='auto', which works on any scores."
        )
        return replace(self, residuals=None)


def _require_probabilities(sample: Sample) -> None:
    scores = sample.scores.data if sparse.issparse(sample.scores) else sample.scores
    if scores.size and (scores.min() < 0 or scores.max() > 1):
        raise ValueError(
            f"Online gradient search needs probabilities, but the scores run from {scores.min():g} to "
            f"{scores.max():g}. Use search='auto', which works on any scores."
        )
