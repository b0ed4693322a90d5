"""The threshold below which a row's likeliest class is left undecided.

Chow, "On Optimum Recognition Error and Reject Tradeoff", 1970. One threshold on the top score decides which predictions
to keep. That is a problem of two classes, in which a right prediction is a positive.

The other rows may instead be given a class that has no scores, such as "none". Then they are right or wrong too.
"""

from typing import Any

import numpy as np

from .._counts.cells import Cells
from .._counts.confusion import Confusion, ConfusionWithUndecided, confusion_of, remainder
from .._counts.cuts import sum_below, sum_from, threshold_of_cut
from .._counts.tally import Tally
from .._inputs.sample import Sample
from .._types import Array
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._averages import Agreement
from ..metrics._expression import Values
from ..metrics._guarantee import GuaranteeTest
from ..metrics._objective import Objective
from ._base import Search
from ._problem import Found
from ._smooth import expected_tally


def search_top_class(sample: Sample, objective: Objective, search: Search) -> Found:
    """Find the threshold on each row's top score."""
    predicted = sample.task.scored_codes[sample.scores.argmax(axis=1)]
    cells = Cells(sample.scores.max(axis=1), predicted == sample.truth, sample.weight)
    observed = Tally.of(cells)
    expected = expected_tally(cells, search) if _is_pooled(objective.metric) else None

    def values(metric: AveragedMetric, tally: Tally = observed) -> Values:
        if _is_pooled(metric):
            return metric.of_counts(_pooled_counts(tally.counts(), len(sample.task.classes)))
        return _average_of_classes(metric, sample, predicted, tally.scores.searchsorted(cells.scores))

    kept = observed.counts()
    constraints = objective.constraints
    if constraints.confidence is None:
        allowed = constraints.allowed(values)
    else:
        rows = kept._map(lambda count: np.round(count / constraints.row_weights[0]))
        allowed = GuaranteeTest(list(constraints), rows, constraints.confidence).require()

    # Among equals, the fewest rows are left undecided.
    utility = objective.utility(values(objective.metric, expected or observed))
    cut = objective.best(utility, kept.pn, allowed)
    threshold = threshold_of_cut(observed.scores, cut)
    if expected is None:
        return Found(threshold, "exhaustive", exact=True)
    return Found(threshold, search.name, exact=False)


def _is_pooled(metric: AveragedMetric) -> bool:
    """Say whether the metric needs only how many right and wrong predictions are kept."""
    if metric.task.unscored is not None:
        return False
    return not isinstance(metric.combine, Agreement) and (metric.average == "micro" or metric.name == "abstain_rate")


def _pooled_counts(kept: Confusion, n_classes: int) -> Confusion:
    """Add up the counts of the classes, each against the rest, given the right and wrong predictions that are kept."""
    right = kept.tp
    wrong = kept.fp
    undecided = kept.pn
    tn = (n_classes - 1) * right + (n_classes - 2) * wrong
    return ConfusionWithUndecided(tp=right, fp=wrong, fn=wrong, tn=tn, up=undecided, un=(n_classes - 1) * undecided)


def _average_of_classes(metric: AveragedMetric, sample: Sample, predicted: Array, rank: Array) -> Values:
    """Evaluate an average over the classes at every cut, given the rank of each row's top score."""
    weight = sample.weights()
    everyone = np.bincount(rank, weight)
    unscored = sample.task.unscored

    def at_each_score(rows: Array) -> Array:
        return np.bincount(rank[rows], weight[rows], len(everyone))

    sums: Any = 0.0
    for index in range(len(sample.task.classes)):
        is_own = sample.truth == index
        is_chosen = predicted == index
        tp = at_each_score(is_own & is_chosen)
        fp = at_each_score(~is_own & is_chosen)
        fn = at_each_score(is_own & ~is_chosen)
        tn = remainder(everyone, tp + fp + fn)

        # The rows from a cut up get their top class.
        kept = Confusion(sum_from(tp), sum_from(fp), sum_from(fn), sum_from(tn))
        own_below = sum_below(tp + fn)
        others_below = sum_below(fp + tn)
        if unscored is None:
            counts = confusion_of([*kept, own_below, others_below])
        elif index == unscored:
            counts = kept + Confusion(tp=own_below, fp=others_below)
        else:
            counts = kept + Confusion(fn=own_below, tn=others_below)
        sums = sums + np.array(np.broadcast_arrays(*metric.combine.terms(counts)))
    return metric.combine.finish(list(sums))
