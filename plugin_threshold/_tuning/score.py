"""An estimator's `score`, which never rewards a missed target.

A model that flags more rows than its budget allows has a higher recall for that alone. A grid search that ranked by the
plain metric would prefer the model that overshoots most.
"""

import copy
import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._counts.cuts import flag, threshold_of_cut
from .._errors import InfeasibleError
from .._inputs.sample import Sample
from .._rule.rule import DecisionRule
from ..forms._base import Plan
from ..search._exhaustive import ExhaustiveSearch
from ..search._sweep import Sweep
from .checks import check_constraints
from .tune import best_utility


def score_under_targets(sample: Sample, plan: Plan, rule: DecisionRule) -> float:
    """Return the signed metric of a rule.

    If that misses a target here, it is at most the value of one that does not.
    """
    objective = plan.as_given or plan.objective
    decided = rule._on(sample)
    own = objective.sign * objective.metric.on_sample(sample, decided)
    if not objective.constraints or check_constraints(sample, plan, decided, rule).met.all():
        return own
    # These rows judge the targets as they are, and guarantee nothing.
    objective = replace(objective, constraints=replace(objective.constraints, confidence=None))
    plan = replace(plan, objective=objective.for_weight(sample.weight), search=ExhaustiveSearch())
    try:
        if plan.form.is_single:
            feasible = _at_nearest_threshold(sample, plan, rule)
        else:
            feasible = best_utility(sample, plan)
    except InfeasibleError:
        return min(own, _worst(sample, plan))
    return min(own, feasible)


def _at_nearest_threshold(sample: Sample, plan: Plan, rule: DecisionRule) -> float:
    """Return the signed metric at the threshold that meets the targets and changes the fewest distinct scores."""
    upright = rule._upright()
    upright_sample = sample.upright(plan.direction)
    problem = rule._form.problem(upright_sample, replace(plan, form=rule._form))
    assert problem is not None
    sweep = Sweep.of(problem)
    own_cut = np.count_nonzero(~flag(sweep.tally.scores, upright.threshold))
    allowed = np.flatnonzero(plan.objective.constraints.test(sweep.values).require())
    nearest = allowed[np.abs(allowed - own_cut).argmin()]
    moved = copy.copy(upright)
    moved.threshold = threshold_of_cut(sweep.tally.scores, nearest)
    decided = moved._on(upright_sample)
    return plan.objective.sign * plan.metric.on_sample(sample, decided)


def _worst(sample: Sample, plan: Plan) -> float:
    """Return the signed metric if every decision is wrong, or if all are alike, whichever is lowest."""
    truth = sample.truth
    if sparse.issparse(truth):
        # Wrong decisions would fill the matrix.
        outcomes = [sparse.csr_array(truth.shape, dtype=bool)]
    elif sample.task.kind == "multiclass":
        outcomes = [(truth + 1) % len(sample.task.classes)]
    else:
        outcomes = [~truth, np.ones_like(truth), np.zeros_like(truth)]
    if sample.task.undecided is not None:
        outcomes = [*(decided.astype(np.intp) for decided in outcomes), np.full(len(sample), -1)]
    elif sample.segments is not None:
        outcomes = [decided.astype(np.intp) for decided in outcomes]
    values = [plan.objective.sign * plan.metric.on_sample(sample, decided) for decided in outcomes]
    return -math.inf if np.isnan(values).any() else min(values)
