"""The best rule for a population: the exact search, on the rows that its labels lead us to expect."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._counts.confusion import Confusion, total
from .._counts.cuts import sum_below, threshold_of_cut
from .._counts.outcomes import count_sample
from .._errors import InfeasibleError, listed, warn
from .._inputs.sample import Sample
from .._rule.result import ThresholdResult
from .._rule.rule import DecisionRule, make_rule
from .._tuning.checks import check_constraints, is_tunable
from .._tuning.tune import in_users_units, make_result, require_upright
from .._types import Array
from ..forms._base import Plan
from ..metrics._properties import needs_no_labels
from ..search import ExhaustiveSearch, SmoothSearch
from ..search._problem import Found
from ..search._sweep import Sweep
from .population import Expected, Population, are_alike

_CURVES_FOR_ONE = 100
_CURVES_FOR_SEVERAL = 20
# The cut of each pool, by its index.
Cuts = dict[int, int]


def tune_population(population: Population, plan: Plan) -> ThresholdResult:
    """Find the rule. Its value and counts are those to expect of all the rows."""
    labelled = population.labelled
    # Any threshold would then come from the curve's priors alone.
    if not labelled.truth.any() and not is_tunable(labelled, plan):
        raise InfeasibleError(
            f"No label is {labelled.task.pos_label!r}, so nothing shows where such rows are. Label more rows, "
            "above all those with the likeliest scores."
        )
    check_labels(population, plan)
    coarse = population.expected({})
    if population.has_gaps:
        return _tune_beside_gaps(coarse, plan)

    # Search the bins, and then once more with every score of the two bins beside each cut.
    cuts, _ = _search(coarse, coarse.rows(), plan)
    near = {}
    for part, cut in cuts.items():
        edges = coarse.edges[part]
        place = int(edges.searchsorted(cut))
        ranks = np.arange(edges[max(place - 1, 0)], edges[min(place + 1, len(edges) - 1)])
        near[part] = np.unique(population.pools[part].starts_of(ranks))
    fine = population.expected(near)
    return result_for(population, plan, find_in(fine, fine.rows(), plan))


def tune_within(population: Population, plan: Plan, allowed: Array) -> ThresholdResult:
    """Find the best rule for one pool among the `fine_edges` that a guarantee has `allowed`."""
    (pool,) = population.pools.values()
    bins = pool.bins(pool.fine_edges)
    # The tests have settled every target that needs labels.
    constraints = plan.objective.without_confidence().constraints
    objective = replace(plan.objective, constraints=constraints.among(filter(needs_no_labels, constraints.metrics)))
    sweep = Sweep(bins.tally(bins.rate), objective)
    if objective.constraints:
        allowed = allowed & sweep.require_allowed()
        if not allowed.any():
            raise InfeasibleError("No threshold that these labels guarantee has the flag rate too. Relax a target.")
    cut = pool.fine_edges[objective.best(sweep.utility(), sweep.errors, allowed)]
    found = place_thresholds(population, plan, {0: cut}, Found(0.0, SmoothSearch.name, exact=False))
    return result_for(population, plan, found)


def check_labels(population: Population, plan: Plan) -> None:
    """Refuse scores that run the wrong way, and warn of labels that are all of one class."""
    labelled = population.labelled
    if labelled.truth.all() or not labelled.truth.any():
        (label,) = labelled.task.decode(labelled.truth[:1]).tolist()
        warn(f"Every label is {label!r}, so they do not show where the classes part. Label more rows.")
    # The labels may crowd into one stretch where the curve falls, so the whole curve must agree.
    elif _expected_auc(population) < 0.5:
        require_upright(labelled, plan)


def find_in(expected: Expected, rows: Sample, plan: Plan) -> Found:
    """Search some `rows` of these bins, and put each threshold between two real scores."""
    cuts, found = _search(expected, rows, plan)
    return place_thresholds(expected.population, plan, cuts, found)


def place_thresholds(population: Population, plan: Plan, cuts: Cuts, found: Found) -> Found:
    """Give a search's result the threshold of each pool's cut, in the user's units."""
    thresholds = np.array(found.threshold, ndmin=1)
    for part, cut in cuts.items():
        if np.isfinite(thresholds[part]):
            thresholds[part] = threshold_of_cut(population.pools[part].scores, cut)
    is_all_labelled = len(population.labelled) == len(population)
    found = Found(
        thresholds if plan.form.segmented else thresholds.item(),
        SmoothSearch.name,
        exact=found.exact and is_all_labelled,
        n_iter=found.n_iter,
        fields=found.fields,
    )
    return in_users_units(found, plan, population.labelled.task)


def result_for(population: Population, plan: Plan, found: Found) -> ThresholdResult:
    """Make the public result of some thresholds."""
    expected = population.expected_for(make_rule(plan, found.threshold, **found.fields))
    return without_unknown(make_result(expected.rows(), plan, found), expected, plan)


def without_unknown(result: ThresholdResult, expected: Expected, plan: Plan) -> ThresholdResult:
    """Put NaN for the value and the counts that depend on what the gaps hold."""
    if not expected.population.has_gaps:
        return result
    extremes = expected.rows_at_extremes()
    decided = result.rule._on(extremes[0])
    fewest, most = (count_sample(rows, decided) for rows in extremes)
    if plan.form.is_single:
        fewest = total(fewest)
        most = total(most)
    counts = []
    for count, first, second in zip(result.confusion, fewest, most, strict=True):
        # The brackets turn an array of no dimensions into a number.
        counts.append(np.where(are_alike(first, second), count, np.nan)[()])
    value = result.value if expected.can_tell(plan.metric, decided) else np.nan
    return replace(result, value=value, confusion=Confusion(*counts))


def _search(expected: Expected, rows: Sample, plan: Plan) -> tuple[Cuts, Found]:
    """Run the exact search on some `rows` of these bins, and find the cut that it makes in each pool."""
    exact = replace(plan, search=ExhaustiveSearch(), objective=plan.objective.without_confidence())
    found = plan.form.tune(rows.upright(plan.direction), exact)
    thresholds = np.atleast_1d(found.threshold)
    cuts = {}
    for part, edges in expected.edges.items():
        # The rows of a bin all stand at its lowest score.
        lowest = expected.population.pools[part].scores[edges[:-1]].astype(np.float64)
        cuts[part] = int(edges[lowest.searchsorted(thresholds[part])])
    return cuts, found


def _tune_beside_gaps(expected: Expected, plan: Plan) -> ThresholdResult:
    """Find a rule that meets the targets, and is about the best of those that do, whatever the gaps hold."""
    population = expected.population
    extremes = expected.rows_at_extremes()

    # Tune for the curve's guess at the gaps, and for both extremes.
    candidates = []
    errors = []
    for rows in (expected.rows(), *extremes):
        try:
            candidates.append(result_for(population, plan, find_in(expected, rows, plan)))
        except InfeasibleError as error:
            errors.append(error)
    sure = [result for result in candidates if _surely_meets_targets(result.rule, expected, plan)]

    # Flagging every row surely has a high recall, but that is no finding.
    founded = [result for result in sure if not np.isnan(result.value) or _is_among_labels(result.rule, population)]
    for result in founded:
        if not any(_is_beaten(result.rule, other.rule, rows, plan) for other in sure for rows in extremes):
            if np.isnan(result.value):
                warn(
                    f"{population.describe_gaps()} The threshold was chosen among the labelled scores. The value of "
                    f"{plan.metric.name} depends on those other rows too, so it is NaN."
                )
            return result

    # A target may be out of reach among the labelled scores, which more labels elsewhere would hardly change.
    if errors and not candidates:
        raise errors[0]
    names = listed(list(dict.fromkeys(metric.name for metric in plan.objective.metrics)))
    raise (InfeasibleError if errors else ValueError)(
        f"{population.describe_gaps()} The best threshold for {names} depends on those rows, so it cannot be known. "
        "Where only flagged rows have labels, they show precision and the flag rate, but not recall. Tune recall "
        "under a target such as 'precision >= 0.9', or label some of those rows too."
    )


def _is_among_labels(rule: DecisionRule, population: Population) -> bool:
    """Say whether no threshold lies beyond a gap at either end of its pool."""
    for part, cut in population.cuts_of(rule).items():
        pool = population.pools[part]
        if cut in (0, len(pool)) and cut in pool.gaps:
            return False
    return True


def _surely_meets_targets(rule: DecisionRule, expected: Expected, plan: Plan) -> bool:
    """Say whether the labels can tell each target, and it holds."""
    rows = expected.rows()
    decided = rule._on(rows)
    can_tell = all(expected.can_tell(metric, decided) for metric in plan.objective.constraints.metrics)
    return can_tell and bool(check_constraints(rows, plan, decided).met.all())


def _is_beaten(rule: DecisionRule, other: DecisionRule, rows: Sample, plan: Plan) -> bool:
    utility = plan.objective.utility_on(rows, rule._on(rows))
    other_utility = plan.objective.utility_on(rows, other._on(rows))
    return other_utility > utility and not are_alike(utility, other_utility)


def _expected_auc(population: Population) -> float:
    """Work out how often a positive should score above a negative of its pool."""
    n_right = 0.0
    n_pairs = 0.0
    for pool in population.pools.values():
        bins = pool.bins(pool.curve_edges)
        tally = bins.tally(bins.rate)
        n_right += float(tally.positives @ (sum_below(tally.negatives)[:-1] + tally.negatives / 2))
        n_pairs += tally.positives.sum() * tally.negatives.sum()
    return n_right / n_pairs if n_pairs else 0.5


def rules_of_other_curves(expected: Expected, plan: Plan, random: np.random.Generator) -> list[DecisionRule]:
    """Tune a rule on each of some curves that could have given the labels."""
    rules = []
    for _ in range(_CURVES_FOR_ONE if plan.form.is_single else _CURVES_FOR_SEVERAL):
        with suppress(InfeasibleError):
            found = find_in(expected, expected.rows(expected.draw_rate(random)), plan)
            rules.append(make_rule(plan, found.threshold, **found.fields))
    return rules
