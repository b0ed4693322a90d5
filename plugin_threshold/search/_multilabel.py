"""The multilabel plug-in: one threshold that all labels share.

Koyejo, Natarajan, Ravikumar and Dhillon, "Consistent Multilabel Classification", NeurIPS 2015. For micro and instance
averages, the best classifier gives each label whose probability reaches one shared threshold, however the labels are
correlated. So:

1. Estimate the probability of each label on its own. An estimator does this, in `_estimators/per_label.py`.
2. Pool all (row, label) pairs, which we call cells.
3. Choose the one threshold with the best average on those cells.

A macro average is best with a threshold for each label, which is in `_per_label.py`.
"""

from collections.abc import Sequence
from dataclasses import replace

from .._counts.cuts import just_above
from .._counts.matrix import NO_LIMITS, LabelLimits, give_labels, matrix_cells
from .._counts.sparse import stored_values
from .._inputs.sample import Sample
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._objective import Objective
from ._average_gains import pose_average
from ._base import Search
from ._problem import Found, Problem
from ._sweep import Sweep


def search_shared_threshold(
    sample: Sample, objective: Objective, search: Search, limits: LabelLimits = NO_LIMITS
) -> Found:
    """Take steps 2 and 3. The scores of step 1 are in `sample`."""
    problem = pool_labels(sample, objective, limits)
    return find_or_skip(search, problem, sample)


def pool_labels(
    sample: Sample, objective: Objective, limits: LabelLimits = NO_LIMITS, also: Sequence[AveragedMetric] = ()
) -> Problem:
    """Pose the choice of one threshold for all cells. `also` are further metrics to prepare it for."""
    metric = objective.metric
    by_label = metric.is_mean_of_labels
    parts = matrix_cells(sample, limits, by_label=by_label)
    cells = parts.pooled()

    if metric.is_black_box:
        if objective.constraints and metric.average not in (None, "micro"):
            raise ValueError(
                f"A function of labels cannot honour constraints on a shared {metric.average} average. "
                "Write the metric as a formula over the counts."
            )

        def call(threshold: float) -> float:
            return metric.on_sample(sample, give_labels(sample.scores, threshold, limits))

        return Problem(cells, objective, call=call)
    if metric.average == "micro":
        return Problem(cells, objective)

    # Any other average is a sum over labels or rows. A row's weight scales its value, and not its counts.
    row_weight = None if by_label else sample.instance_weight()
    if row_weight is not None:
        # These are the same cells in the same order, without their weights.
        parts = matrix_cells(replace(sample, weight=None), limits, by_label=False)
    return pose_average(cells, parts, objective, also, row_weight)


def find_or_skip(search: Search, problem: Problem, sample: Sample) -> Found:
    """Search a problem. If sparse scores or `min_labels` leave it no cells, only check its constraints."""
    if len(problem.cells.scores):
        return search.find(problem)
    require_scores(sample)
    Sweep.of(problem).require_allowed()
    return Found(above_all_scores(sample), "exhaustive", exact=True)


def above_all_scores(sample: Sample) -> float:
    """Give a threshold for where no score has a say. Any will do."""
    return float(just_above(stored_values(sample.scores).max()))


def require_scores(sample: Sample) -> None:
    """Refuse a sparse matrix that is empty."""
    if stored_values(sample.scores).size == 0:
        raise ValueError("y_score stores no scores at all, so there is nothing to tune.")
