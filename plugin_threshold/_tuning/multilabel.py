"""Label matrices: one shared threshold, or one for each label."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._counts.confusion import Confusion
from .._counts.cuts import just_above
from .._counts.groups import Groups, group_cells
from .._inputs.sample import Sample
from ..metrics._objective import make_objective
from ..search._problems import BlackBoxProblem, CountProblem, Found, Problem, SumProblem
from .ascent import ascend
from .group_sums import sum_over_groups
from .labelwise import label_lines, naming_label, separate_problem
from .outcome import Outcome, outcome_of
from .plan import Plan


def tune_multilabel(sample: Sample, plan: Plan) -> Outcome:
    """Search the thresholds of the form that the plan asks for."""
    if not plan.per_label:
        found = find_shared(sample, plan)
        return outcome_of(plan, found.threshold, [found], found.counts)
    if plan.min_labels:
        # Topping up a row couples the labels, so their cuts are chosen without it.
        outcome = tune_multilabel(sample, replace(plan, min_labels=0))
        return outcome._replace(rule=plan.rule(threshold=outcome.rule.threshold), exact=False, counts=None)
    labels = group_cells(sample.truth, sample.scores, sample.weight, 0, by_label=True)
    if plan.measure.average in ("macro", "weighted"):
        return _tune_separately(sample, plan, labels)
    return _tune_jointly(sample, plan, labels)


def find_shared(sample: Sample, plan: Plan) -> Found:
    """The one threshold for all labels."""
    problem = shared_problem(sample, plan)
    if len(problem.cells.scores) == 0:
        return _nothing_to_move(sample, problem)
    return plan.search._find(problem)


def shared_problem(sample: Sample, plan: Plan) -> Problem:
    """The choice of one threshold for all labels."""
    measure, objective = plan.measure, plan.objective
    by_label = measure.average in ("macro", "weighted")
    groups = group_cells(sample.truth, sample.scores, sample.weight, plan.min_labels, by_label=by_label)
    if measure.is_black_box:
        if objective.constraints and measure.average not in (None, "micro"):
            raise ValueError(
                f"A function of labels cannot honour constraints on a shared {measure.average} average. "
                "Write the metric as a formula over the counts."
            )

        def value(threshold: float) -> float:
            decided = plan.rule(threshold=threshold)._decide(sample.scores)
            return measure.of_decisions(sample.truth, decided, sample.weight, sample.metric_params)

        return BlackBoxProblem(groups.pooled(), objective, value)
    if measure.average == "micro":
        return CountProblem(groups.pooled(), objective)
    # A row's weight scales its value, and not its counts.
    row_weight = None if by_label else sample.weight
    parts = (
        groups
        if row_weight is None
        else group_cells(sample.truth, sample.scores, None, plan.min_labels, by_label=False)
    )
    sums = {m: sum_over_groups(parts, m, row_weight) for m in (measure, *objective.bounded)}
    return SumProblem(groups.pooled(), objective, sums)


def _tune_separately(sample: Sample, plan: Plan, labels: Groups) -> Outcome:
    """A macro or weighted average is best when each label is."""
    objective, found = plan.objective.for_one_label(), []
    for label in range(len(labels)):
        problem = separate_problem(sample, objective, labels, label)
        with naming_label(sample.task, label):
            found.append(plan.search._find(problem) if len(problem.cells.scores) else _nothing_to_move(sample, problem))
    known = [tuple(f.counts) for f in found if f.counts is not None]
    counts = Confusion(*np.array(known).T) if len(known) == len(found) else None
    return outcome_of(plan, np.array([f.threshold for f in found]), found, counts)


def _tune_jointly(sample: Sample, plan: Plan, labels: Groups) -> Outcome:
    """Coordinate ascent from the shared cut. Constraints bind each label, so they start with the first round."""
    shared = find_shared(sample, replace(plan, objective=make_objective(plan.measure)))
    lines = label_lines(sample, plan, labels, shared.threshold)
    n_rounds, converged = ascend(lines, plan.search, must_move=bool(plan.objective.constraints))
    return Outcome(
        plan.rule(threshold=lines.thresholds), shared.search, False, converged and shared.converged, n_rounds
    )


def _nothing_to_move(sample: Sample, problem: Problem) -> Found:
    """No score is left to a threshold, so any will do: take one above every score."""
    stored = sample.scores.data if sparse.issparse(sample.scores) else sample.scores
    if stored.size == 0:
        raise ValueError("y_score stores no scores at all, so there is nothing to tune.")
    problem.require_met_as_it_is()
    return Found(float(just_above(stored.max())), "exhaustive", exact=True)
