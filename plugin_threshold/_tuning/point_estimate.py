"""One decision from many draws of correlated decisions."""

from typing import Any

import numpy as np

from .._counts.confusion import Confusion
from .._counts.cuts import flag, run_starts, sum_below, sum_from, threshold_of_cut
from .._inputs.arrays import as_array, read_weights
from .._inputs.labels import Labels, Task, read_label_matrix
from .._inputs.names import require_same_order
from .._inputs.options import Options
from .._inputs.sample import make_sample
from .._types import Array
from ..forms._base import Plan
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._constraints import ConstraintsLike
from ..metrics._expression import Values
from ..metrics._metric import MetricLike
from .planning import check_goal, make_plan
from .tune import tune

_BLOCK_CELLS = 1 << 20


def point_estimate(
    samples: Any, metric: MetricLike = "f1", *, constraints: ConstraintsLike = None, sample_weight: Any = None
) -> Array:
    """Choose one set of binary decisions from draws of them, such as a posterior's.

    The share of draws in which each decision is 1 is compared with the threshold that maximises the
    metric, averaged over the draws as if each were the truth. Majority vote is a threshold of 1/2,
    which suits only accuracy.

    Parameters
    ----------
    samples : array-like of shape (n_draws, ...)
        Draws of 0/1 decisions, each of any shape.
    metric : str, callable or Metric, default="f1"
        The metric between one draw and the estimate.
    constraints : str or list of str, optional
        Targets that must hold on average over the draws, such as ``"precision >= 0.8"``.
    sample_weight : array-like of shape (n_draws,), optional
        The weight of each draw, such as an importance weight.

    Returns
    -------
    ndarray
        Zeros and ones, in the shape of one draw.

    Examples
    --------
    >>> point_estimate([[1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0]])
    array([1, 1, 0])
    """
    require_same_order(samples=samples, sample_weight=sample_weight)
    draws = as_array(samples)
    if draws.ndim < 2 or draws.size == 0:
        raise ValueError(f"samples must have shape (n_draws, ...), with at least one decision; got {draws.shape}.")
    truth = read_label_matrix(draws.reshape(len(draws), -1), "samples")
    task = Task("multilabel", np.arange(truth.shape[1]))
    plan = make_plan(task, Options(metric, average="instance", constraints=constraints))
    check_goal(plan)
    weight = read_weights(sample_weight, len(truth))
    marginals = truth.mean(axis=0) if weight is None else _weighted_marginals(truth, weight)
    if plan.metric.is_black_box:
        sample = make_sample(Labels(task, truth), np.broadcast_to(marginals, truth.shape), weight)
        threshold = tune(sample, plan).threshold
    else:
        threshold = _best_threshold(truth, marginals, np.ones(len(truth)) if weight is None else weight, plan)
    return flag(marginals, threshold).astype(int).reshape(draws.shape[1:])


def _weighted_marginals(truth: Array, weight: Array) -> Array:
    # Rounded, so that equal shares summed in another order stay tied.
    return (np.einsum("i,ij->j", weight, truth) / weight.sum()).round(13)


def _best_threshold(truth: Array, marginals: Array, weight: Array, plan: Plan) -> float:
    """Sweep the marginals. All draws share one ranking, so one sort serves them all."""
    order = np.argsort(marginals)
    starts = run_starts(marginals[order])
    distinct = marginals[order][starts]
    sizes = np.diff(starts, append=len(order))
    draws_per_block = max(1, _BLOCK_CELLS // len(order))

    def count_at_cuts(draws: Array) -> Confusion:
        """Count the outcomes, in shape (n_draws, n_cuts)."""
        hits = np.add.reduceat(draws[:, order], starts, axis=1, dtype=np.float64)
        fn = np.cumsum(np.pad(hits, ((0, 0), (1, 0))), axis=1)
        tp = fn[:, -1:] - fn
        return Confusion(tp, sum_from(sizes) - tp, fn, sum_below(sizes) - fn)

    def mean_over_draws(metric: AveragedMetric) -> Values:
        sums: Any = 0.0
        for first in range(0, len(truth), draws_per_block):
            block = slice(first, first + draws_per_block)
            terms = metric.combine.terms(count_at_cuts(truth[block]), weight[block, None])
            sums = sums + np.sum(terms, axis=1)
        return metric.of_sums(list(sums))

    objective = plan.objective
    utility = objective.utility(mean_over_draws(plan.metric))
    expected_errors = sum_from(sizes * (1 - distinct)) + sum_below(sizes * distinct)
    cut = objective.best(utility, expected_errors, objective.constraints.allowed(mean_over_draws))
    return threshold_of_cut(distinct, cut)
