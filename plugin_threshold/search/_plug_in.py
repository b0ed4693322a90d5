"""The two-step plug-in algorithm.

Koyejo, Natarajan, Ravikumar and Dhillon, "Consistent Binary Classification with Generalized Performance Metrics",
NeurIPS 2014, Algorithm 1. For nearly any metric of the confusion matrix, the best classifier predicts positive where
P(y = 1 | x) reaches some threshold. So:

1. Estimate P(y = 1 | x) on one part of the rows, and score the others. An estimator does this, in
   `_estimators/held_out.py`. `find_threshold` is given the scores.
2. Choose the threshold with the best metric on those held-out scores. That is `plug_in`.

The paper judges each threshold on the observed counts. Our default judges it on the counts that a smooth curve expects
of new rows, which follow less of the sample's noise.
"""

import numpy as np

from .._calibration.smoothed import Smoothed
from .._types import Array
from ..metrics._expression import Values
from ..metrics._ties import NO_CUT
from ._sweep import Sweep


def plug_in(observed: Sweep, smoothed: Smoothed | None = None, labels: range | None = None) -> Array:
    """Choose the cut of each part, given the observed counts at every cut. The result has shape (n_parts,).

    A part gets `NO_CUT` if no cut is allowed, or if its smooth curve cannot be trusted.
    """
    objective = observed.objective

    # Evaluate the constraints and the metric at every threshold, and take the best.
    allowed = observed.allowed(labels)
    values = observed.values(objective.metric)
    utility = objective.utility(values)
    best_observed = observed.best(utility, allowed)
    if smoothed is None:
        return best_observed

    # Do so again with each label replaced by its probability. The constraints still hold on the observed rows.
    expected = Sweep(smoothed.expected(), objective, observed.problem)
    expected_values = expected.values(objective.metric)
    has_value = _has_observed_value(utility, values, expected_values)
    best_expected = expected.best(
        objective.utility(expected_values), has_value if allowed is None else has_value & allowed
    )

    # Trust the curve unless the labels between the two cuts clearly contradict it.
    return np.where(smoothed.explains(best_expected, best_observed), best_expected, NO_CUT)


def _has_observed_value(utility: Array, observed: Values, expected: Values) -> Array:
    """Mark the cuts where these rows give the metric a value. In expectation, recall / fpr is best at others."""
    return (utility > -np.inf) & (~observed.undefined | expected.undefined)
