"""OCMO: online normalized gradient ascent.

Yan, Koyejo, Zhong and Ravikumar, "Online Classification with Complex Metrics", arXiv:1610.07116, 2016,
Algorithm 3. Start at the threshold δ = 1/2. For row t, with probability p and label y:

1. Predict positive if p >= δ, and add the outcome to the running confusion matrix.
2. Compute the slope g of the metric at that matrix, as it would be for true probabilities.
3. Move the threshold: δ = δ + sign(g) * step / sqrt(t).

We depart from the paper in three ways. The model scores a row before it learns from it, so every row is held out.
Early rows fade, since they were decided at poor thresholds. And the steps of a short block of rows are taken together.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._counts.confusion import Confusion, count_decisions
from .._counts.cuts import flag
from .._counts.matrix import NO_LIMITS, give_labels, matrix_cells
from .._counts.sparse import stored_values
from .._errors import warn
from .._inputs.sample import Sample
from .._inputs.scores import in_unit_range
from .._types import Array, Numbers
from ..forms._base import Plan
from ..search._gradient import calibrated_slope
from ..search._problem import Found
from .forgetting import Forgetting

_DEFAULT_STEP = 0.1
# The steps of rows that make up no more than this share of the counts are taken together.
_BLOCK_SHARE = 1 / 16
_N_BINS = 10
# Scores are clearly uncalibrated if, beyond this many standard errors in each bin, they misplace this
# share of the rarer class.
_STANDARD_ERRORS = 4.0
_MISPLACED_SHARE = 0.2


def ocmo(state: "OCMOState", sample: Sample, plan: Plan, forgetting: Forgetting) -> "OCMOState":
    """Return the state after more rows. Where a batch ends makes no difference."""
    step = getattr(plan.search, "step", None) or _DEFAULT_STEP
    n_before = state.n_rows
    while state.n_rows < n_before + len(sample):
        start, end = state.block
        # Step 1, for the rows of this block.
        rows: Any = slice(state.n_rows - n_before, end - n_before)
        state = _predict_and_count(state, sample.take(rows), plan, forgetting)
        if state.n_rows == end:
            # Step 2.
            uphill = _way_uphill(state, plan)
            t = forgetting.span(end)
            # Step 3, once for each row of the block, but not beyond the peak.
            distance = np.minimum((end - start) * step / np.sqrt(max(t, 1)), np.abs(uphill))
            threshold = np.clip(state.threshold + np.sign(uphill) * distance, 0.0, 1.0)[()]
            state = replace(state, threshold=threshold, block=(end, end + max(1, int(t * _BLOCK_SHARE))))
    return state


@dataclass(frozen=True, eq=False)
class OCMOState:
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

    def after(self, sample: Sample, plan: Plan, forgetting: Forgetting) -> "OCMOState":
        """Return the state after more rows, which must be probabilities."""
        _require_probabilities(sample)
        return ocmo(self, sample, plan, forgetting)._check_calibration(sample, forgetting)

    def choose(self, plan: Plan, forgetting: Forgetting, start: float) -> Found:
        """Return the current threshold."""
        if plan.form.per_label:
            threshold = np.broadcast_to(self.threshold, len(plan.task.classes))
        else:
            threshold = self.threshold
        return Found(threshold, "ocmo", exact=False)

    def _check_calibration(self, sample: Sample, forgetting: Forgetting) -> "OCMOState":
        """Add a batch to the residuals of each bin of scores, and warn once if they are clearly not zero."""
        if self.residuals is None:
            return self
        n_before = self.n_rows - len(sample)
        truth = sample.truth
        scores = sample.scores
        weight = forgetting.weigh(sample.weight, n_before, self.n_rows)
        if sample.task.kind == "multilabel":
            cells = matrix_cells(replace(sample, weight=weight), by_label=False)
            truth = cells.truth
            scores = cells.scores
            weight = cells.weight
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


def _way_uphill(state: OCMOState, plan: Plan) -> Numbers:
    """Return a number with the sign of the slope. Its size is the distance to the peak, or 1 if there is none.

    While the counts stand still the slope is linear in the threshold, so single steps would stop where it is zero.
    """
    objective = plan.threshold_objective
    counts = Confusion(*state.counts)
    ends = np.multiply.outer([0.0, 1.0], np.ones(np.shape(counts.tp)))
    at_zero, at_one = calibrated_slope(objective.utility_of, counts, ends)
    with np.errstate(all="ignore"):
        uphill = np.sign((1 - state.threshold) * at_zero + state.threshold * at_one)
        goal = np.where((at_zero > 0) & (at_one < 0), at_zero / (at_zero - at_one), state.threshold + uphill)
    # One class alone gives no direction.
    return np.where((counts.ap > 0) & (counts.an > 0), goal - state.threshold, 0.0)


def _predict_and_count(state: OCMOState, sample: Sample, plan: Plan, forgetting: Forgetting) -> OCMOState:
    """Decide a batch by the present threshold, and add its outcomes to the running counts."""
    n_rows = state.n_rows + len(sample)
    weight = forgetting.weigh(sample.weight, state.n_rows, n_rows)
    if plan.task.kind == "binary":
        # On a short batch, one call is several times faster than counting each outcome.
        counts = np.bincount(3 - sample.truth - 2 * flag(sample.scores, state.threshold), weight, 4)
    else:
        limits = NO_LIMITS if plan.form.per_label else plan.label_limits
        decided = give_labels(sample.scores, state.threshold, limits)
        counts = np.array(tuple(count_decisions(sample.truth, decided, weight)))
        if not plan.form.per_label:
            counts = counts.sum(axis=1)
    return replace(state, n_rows=n_rows, counts=state.counts * forgetting.share(state.n_rows, n_rows) + counts)


def _require_probabilities(sample: Sample) -> None:
    scores = stored_values(sample.scores)
    if scores.size and not in_unit_range(scores):
        raise ValueError(
            f"Online gradient search needs probabilities, but the scores run from {scores.min():g} to "
            f"{scores.max():g}. Use search='auto', which works on any scores."
        )
