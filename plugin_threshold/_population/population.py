"""All the rows that some labels stand for, and the weighted rows that they are expected to amount to.

If rows are chosen by their score alone, P(y = 1 | score) among the labelled rows is that of all rows. So a curve that
is fitted to the labels says how many positives to expect at each score. That needs no sampling weights, and the choice
may depend on earlier labels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._errors import argument, either, listed
from .._inputs.arrays import read_scores
from .._inputs.labels import Task
from .._inputs.names import column_labels
from .._inputs.sample import Sample, match_segments, read_segments
from .._inputs.scores import order_columns, task_scores, upright_scores
from .._rule.rule import DecisionRule
from .._types import Array
from ..forms._base import Plan, require_counts
from ..metrics._averaged_metric import AveragedMetric
from .pool import Bins, Pool, nearest_ranks, sort_upright

# As a share of the largest score: what a float32, or a file's last digit, can move a score by.
_ROUNDING = 1e-6
# A value is known if the labels that a gap could have move it by no more than this share.
_KNOWN_WITHIN = 0.05


@dataclass(frozen=True, eq=False)
class Population:
    """The `labelled` rows, and a pool for each segment that has rows, by its index. Without segments that is 0."""

    labelled: Sample
    pools: dict[int, Pool]
    direction: str

    def __len__(self) -> int:
        return sum(map(len, self.pools.values()))

    @property
    def has_gaps(self) -> bool:
        """Whether the labels passed over some stretch of the scores."""
        return any(len(pool.gaps) for pool in self.pools.values())

    def cuts_of(self, rule: DecisionRule) -> dict[int, int]:
        """Count the rows of each pool that a rule leaves unflagged."""
        thresholds = np.atleast_1d(rule.threshold).tolist()
        # Segments that tuning never saw come last, and take the shared threshold.
        other = thresholds[0] if rule.segments is None else rule.shared_threshold
        cuts = {}
        for part, pool in self.pools.items():
            threshold = thresholds[part] if part < len(thresholds) else other
            cuts[part] = pool.cut_at(upright_scores(threshold, self.direction))
        return cuts

    def expected_for(self, *rules: DecisionRule) -> "Expected":
        """Bin the rows so that some rules decide all those of a bin alike."""
        cuts = [self.cuts_of(rule) for rule in rules]
        return self.expected({part: [own[part] for own in cuts] for part in self.pools})

    def expected(self, cuts: dict[int, Any]) -> "Expected":
        """Bin the rows, with some further cuts in each pool."""
        edges = {part: pool.edges_with(cuts.get(part, ())) for part, pool in self.pools.items()}
        return Expected(self, edges)

    def describe_gaps(self) -> str:
        """Say where the largest stretch with no labels is."""
        gaps = [(stop - first, first, part) for part, pool in self.pools.items() for first, stop in pool.gaps.tolist()]
        n_rows, first, part = max(gaps)
        ends = self.pools[part].scores[[first, first + n_rows - 1]]
        low, high = np.sort(upright_scores(ends, self.direction))
        segments = self.labelled.task.segments
        whose = "" if segments is None else f" of {segments.tolist()[part]!r}"
        return f"None of the {n_rows:,} rows{whose} with scores from {low:.3g} to {high:.3g} has a label."


@dataclass(frozen=True, eq=False)
class Expected:
    """A population in bins, given the `edges` in each pool."""

    population: Population
    edges: dict[int, Array]

    @cached_property
    def bins(self) -> Bins:
        """The bins of all pools, end to end."""
        each = [self.population.pools[part].bins(edges) for part, edges in self.edges.items()]
        return Bins(*map(np.concatenate, zip(*each, strict=True)))

    @cached_property
    def parts(self) -> Array:
        """The pool of each bin."""
        return np.repeat(list(self.edges), [len(edges) - 1 for edges in self.edges.values()])

    def rows(self, rate: Array | None = None) -> Sample:
        """Make a positive row for each bin, and then a negative one, each weighted by how many there should be.

        The unlabelled rows are positive at the curve's rate, unless another is given. A weight may be 0.
        """
        labelled = self.population.labelled
        tally = self.bins.tally(self.bins.rate if rate is None else rate)
        return Sample(
            labelled.task,
            truth=np.repeat([True, False], len(tally.scores)),
            scores=np.tile(upright_scores(tally.scores, self.population.direction), 2),
            weight=np.concatenate([tally.positives, tally.negatives]),
            segments=None if labelled.segments is None else np.tile(self.parts, 2),
        )

    def rows_at_extremes(self) -> list[Sample]:
        """Make the rows as they would be with only negatives in the gaps, and with only positives."""
        return [self.rows(np.where(self.bins.in_gap, rate, self.bins.rate)) for rate in (0.0, 1.0)]

    def draw_rate(self, random: np.random.Generator) -> Array:
        """Draw a curve for each pool, and give its rate in each bin."""
        rates = []
        for part, edges in self.edges.items():
            pool = self.population.pools[part]
            (curve,) = pool.curve.draw(1, random)
            rates.append(pool.between_edges(curve, edges))
        return np.concatenate(rates)

    def can_tell(self, metric: AveragedMetric, decided: Array) -> bool:
        """Say whether the value of some decisions for `rows` is about the same whatever the gaps hold."""
        if not self.population.has_gaps:
            return True
        return are_alike(*(metric.on_sample(rows, decided) for rows in self.rows_at_extremes()))


def are_alike(first: Any, second: Any) -> Any:
    """Say whether two values are too close for a gap to matter."""
    return np.isclose(first, second, rtol=_KNOWN_WITHIN, atol=0, equal_nan=True).tolist()


def read_population(given: Any, labelled: Sample, plan: Plan) -> Population:
    """Check the scores of all rows against the labelled ones, and find each of those among them."""
    check_plan_for_population(plan)
    _check_labelled_rows(labelled, plan)
    task = labelled.task
    scores, segments = _read_rows(given, task)

    labelled_scores = upright_scores(labelled.scores.astype(np.float64), plan.direction)
    pools = {}
    for part in range(1 if task.segments is None else len(task.segments)):
        if task.segments is None:
            whose = ""
            own: Any = slice(None)
            ordered = sort_upright(scores, plan.direction)
        else:
            whose = f" of the segment {task.segments.tolist()[part]!r}"
            own = labelled.segments == part
            ordered = sort_upright(scores[segments == part], plan.direction)
        if len(ordered) or len(labelled_scores[own]):
            _require_among(ordered, labelled_scores[own], plan.direction, whose)
            pools[part] = Pool(ordered, nearest_ranks(ordered, labelled_scores[own]), labelled.truth[own])
    return Population(labelled, pools, plan.direction)


def check_plan_for_population(plan: Plan) -> None:
    """Refuse a goal or a form that one curve of the scores cannot serve."""
    task = plan.task
    name = argument("population")
    if task.kind != "binary":
        raise ValueError(
            f"{name} is for two classes, since it needs rows that were chosen by one score, and these labels are "
            f"{'grades' if task.graded else task.kind}. Tune each label or class against the rest, on the rows that "
            "were chosen by its score."
        )
    if task.undecided is not None:
        raise ValueError(
            f"{name} is for a rule that decides every row, since its estimates count no undecided ones. Find each of "
            "the two thresholds on its own, with a target for precision and one for npv."
        )
    require_counts(plan, "most rows have no label to call it on")


def _check_labelled_rows(labelled: Sample, plan: Plan) -> None:
    """Refuse the options that do not go with labels which the user chose."""
    name = argument("population")
    if plan.objective.constraints.confidence is not None:
        raise ValueError(
            f"Labels that you chose cannot carry a guarantee, which needs rows that were drawn for it. Leave out "
            f"{argument('confidence')}, or let {either('LabelSampler', 'plugin-threshold sample')} choose the rows."
        )
    if labelled.task.positive_rate is not None:
        raise ValueError(f"{name} shows the positive rate, so it takes no {argument('positive_rate')}. Leave it out.")
    if labelled.has_missed or labelled.task.has_cells or labelled.by is not None:
        raise ValueError(
            f"{name} needs one finite score for each row, and takes no {argument('by')}. Leave out the rows that the "
            "model missed, flatten any cells, and assess each subgroup with its own population."
        )
    if labelled.weight is not None or labelled.groups is not None:
        raise ValueError(
            f"{name} counts each row once and on its own, so it takes neither weights nor groups. "
            "It needs no weights for how the rows were chosen. Leave those out."
        )
    if plan.tunes and plan.options.search is not None and not plan.search.smooths:
        raise ValueError(
            f"With {name}, the threshold comes from a smooth curve, since most rows have no label for the "
            f"{plan.search.name} search to count. Leave {argument('search')} out."
        )


def _read_rows(given: Any, task: Task) -> tuple[Array, Array | None]:
    """Read the score of each row and, if the task has segments, the index of its segment."""
    if task.segments is None:
        return _read_scores(given, task), None
    if not isinstance(given, tuple) or len(given) != 2:
        raise ValueError("With segments, pass the segment of every row too, as population=(scores, segments).")
    scores = _read_scores(given[0], task)
    names, codes = read_segments(given[1], len(scores))
    places = match_segments(task.segments, names)
    is_unlabelled = places == len(task.segments)
    if is_unlabelled.any():
        raise _no_labels(f" of the segment {listed(names[is_unlabelled].tolist())}")
    return scores, places[codes]


def _read_scores(given: Any, task: Task) -> Array:
    columns = read_scores(given, argument("population"))
    if columns.shape[1:] not in ([(2,)] if task.difference else [(), (1,), (2,)]):
        raise ValueError(
            f"population must hold the scores of all rows, in the same columns as y_score; got shape {columns.shape}."
        )
    return task_scores(task, order_columns(task, columns, column_labels(given)))


def _require_among(ordered: Array, labelled: Array, direction: str, whose: str) -> None:
    """Refuse labelled rows that cannot be some of a pool's. All scores are upright."""
    if len(labelled) == 0:
        raise _no_labels(whose)
    remedy = f"{argument('population')} must have the scores of all rows, the labelled ones included."
    if len(labelled) > len(ordered):
        raise ValueError(f"There are {len(labelled):,} labels for only {len(ordered):,} rows{whose}. {remedy}")
    ends = ordered[[0, -1]].astype(np.float64)
    slack = _ROUNDING * np.abs(ends).max()
    is_outside = (labelled < ends[0] - slack) | (labelled > ends[1] + slack)
    if is_outside.any():
        low, high = np.sort(upright_scores(ends, direction))
        stray = upright_scores(labelled[is_outside][0], direction)
        raise ValueError(
            f"A labelled row{whose} has the score {stray:.7g}, outside the population's range of {low:.7g} to "
            f"{high:.7g}. {remedy} Both must be on the same scale, and rounded alike."
        )


def _no_labels(whose: str) -> ValueError:
    return ValueError(f"No row{whose} has a label. Label some, or leave those rows out of {argument('population')}.")
