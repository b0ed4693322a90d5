"""Two classes: one threshold."""

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion
from .._counts.cuts import flag
from .._errors import warn
from .._inputs.sample import Sample
from ..search._problems import BlackBoxProblem, CountProblem, Problem
from .outcome import Outcome, outcome_of
from .plan import Plan

# Enough rows of the rarer class to see which way the scores run.
_ROWS_TO_SEE_DIRECTION = 200


def tune_binary(sample: Sample, plan: Plan) -> Outcome:
    """Search the one threshold."""
    found = plan.search._find(binary_problem(sample, plan))
    return outcome_of(plan, found.threshold, [found], found.counts)


def binary_problem(sample: Sample, plan: Plan) -> Problem:
    """The choice of a threshold for two classes."""
    cells = Cells(sample.scores, sample.truth, sample.weight)
    if not plan.measure.is_black_box:
        return CountProblem(cells, plan.objective)

    def value(threshold: float) -> float:
        return plan.measure.of_decisions(
            sample.truth, flag(sample.scores, threshold), sample.weight, sample.metric_params
        )

    return BlackBoxProblem(cells, plan.objective, value)


def warn_if_reversed(sample: Sample, counts: Confusion) -> None:
    """Warn if positives clearly score lower than negatives. A cut that separates them well rules that out."""
    if counts.tp / counts.ap - counts.fp / counts.an > 0.2:
        return
    n_positive = int(np.count_nonzero(sample.truth))
    stride = max(1, min(n_positive, len(sample) - n_positive) // _ROWS_TO_SEE_DIRECTION) | 1
    scores, truth = sample.scores[::stride], sample.truth[::stride]
    positives, negatives = np.sort(scores[truth]), np.sort(scores[~truth])
    n_pairs = len(positives) * len(negatives)
    if n_pairs == 0:
        return
    auc = (negatives.searchsorted(positives).sum() + negatives.searchsorted(positives, "right").sum()) / (2 * n_pairs)
    noise = np.sqrt((len(scores) + 1) / (12 * n_pairs))
    if auc < min(0.4, 0.5 - 2.5 * noise):
        warn(
            f"The scores run the wrong way: rows of the positive class {sample.task.pos_label!r} tend to score "
            f"lower (ROC AUC about {auc:.2f}), but a threshold flags high scores. "
            "Negate the scores, or check pos_label."
        )
