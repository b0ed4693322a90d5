"""Two classes: one threshold."""

from .._counts.cells import Cells
from .._counts.cuts import flag
from .._inputs.sample import Sample
from ..search._problems import BlackBoxProblem, CountProblem, Problem
from .outcome import Outcome, outcome_of
from .plan import Plan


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
