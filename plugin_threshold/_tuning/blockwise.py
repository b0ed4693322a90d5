"""The exhaustive search on rows that come in blocks: a memory-mapped file, or partitions on a cluster.

Each block poses the same problems as all rows would in memory, and only summaries leave it. A first
pass checks the rows and takes a glimpse of them. Then all thresholds are narrowed down side by side.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._counts.bins import Items
from .._counts.confusion import Confusion
from .._counts.groups import group_cells
from .._counts.passes import Pass
from .._inputs.arrays import check_largest_weight, read_scores, read_weight_values
from .._inputs.blocks import Block, Blocks, NeedsAllRows, Survey, rows_per_piece, slice_rows, survey_block
from .._inputs.labels import Task, read_label_matrix, read_labels, read_vector
from .._inputs.names import column_labels, warn_of_reordering
from .._inputs.sample import Sample
from .._inputs.scores import column_order, settle_difference, task_scores
from .._rule.result import ThresholdResult
from .._types import Array
from ..metrics._metric import MetricLike
from ..search._exhaustive import ExhaustiveSearch
from ..search._problems import Found
from ..search._pruned import Best, Limits, first_pass, narrow
from ..search._terrain import Terrain, can_prune, take_apart
from .binary import binary_problem
from .doubts import warn_if_reversed, warn_if_rounded
from .labelwise import naming_label, separate_problem
from .multilabel import shared_problem
from .outcome import outcome_of
from .plan import Plan, make_plan
from .positive import question_positive
from .tune import report, require_tunable, settle_metric


class MappedBlocks(NamedTuple):
    """Arrays that are read from their files a piece at a time."""

    y_true: Any
    y_score: Any
    weight: Any

    def fold(self, summarise: Callable[[Block], Any], merge: Callable[[Any, Any], Any]) -> Any:
        """Summarise every block, and merge the summaries."""
        step = rows_per_piece(self.y_score.shape)
        starts = range(0, len(self.y_score), step)
        blocks = (Block(s, *(slice_rows(column, s, s + step) for column in self)) for s in starts)
        return functools.reduce(merge, map(summarise, blocks))


def tune_blocks(
    blocks: Blocks, y_true: Any, y_score: Any, metric: MetricLike, options: dict[str, Any]
) -> ThresholdResult:
    """Find the rule for the rows of `blocks`. `y_true` and `y_score` only give the names of the columns."""
    survey = blocks.fold(survey_block, Survey.merge)
    if survey.fault is not None:
        raise ValueError(survey.fault)
    for name, gap in survey.index_gaps.items():
        if gap == 0:
            warn_of_reordering("y_true", name)
    reader, glimpse = _plan(survey, column_labels(y_true), column_labels(y_score), metric, options)
    plan = reader.plan
    best = _search(blocks, reader, glimpse, survey.n_rows)
    thresholds, counts = best[0].threshold, best[0].counts
    if plan.per_label:
        thresholds = np.array([each.threshold for each in best])  # type: ignore[assignment]
        counts = Confusion(*np.array([tuple(each.counts) for each in best]).T)
    found = [Found(each.threshold, ExhaustiveSearch.name, exact=True) for each in best]
    result = report(glimpse, plan, outcome_of(plan, thresholds, found, counts))
    if settle_metric(glimpse, plan, result.rule) is not plan:
        raise NeedsAllRows("the scorer is not a metric of the confusion counts")
    if plan.task.kind == "binary":
        warn_if_reversed(glimpse, plan, result.confusion)
    warn_if_rounded(glimpse, result.threshold)
    return replace(result, value=best[0].value) if plan.measure.average == "instance" else result


@dataclass(frozen=True)
class _Reader:
    """Turns checked rows into the problems of a plan. `order` is that of the score columns."""

    plan: Plan
    task: Task
    order: list[int] | None
    dtype: np.dtype[Any]

    def sample(self, y_true: Any, y_score: Any, sample_weight: Any) -> Sample:
        task = self.task
        if task.kind == "multilabel":
            truth = read_label_matrix(y_true, "y_true")
        else:
            truth = read_vector(y_true, "y_true") == task.classes[task.positive]
        scores = read_scores(y_score).astype(self.dtype, copy=False)
        scores = task_scores(task, scores if self.order is None else scores[:, self.order])
        sample = Sample(task, truth, scores, read_weight_values(sample_weight, len(truth)))
        return sample if sample.weight is None or sample.weight.all() else sample.take(np.flatnonzero(sample.weight))

    def problems(self, sample: Sample) -> list[tuple[Terrain, Items]]:
        plan = self.plan
        if plan.per_label:
            objective = plan.objective.for_one_label()
            labels = group_cells(sample.truth, sample.scores, sample.weight, 0, by_label=True)
            problems = [separate_problem(sample, objective, labels, label) for label in range(len(labels))]
        else:
            problems = [(binary_problem if plan.task.kind == "binary" else shared_problem)(sample, plan)]
        if not can_prune(problems[0]):
            raise NeedsAllRows("the metric is not plain arithmetic on the confusion counts")
        return [take_apart(problem) for problem in problems]


def _plan(
    survey: Survey,
    label_names: tuple[str, ...] | None,
    score_names: tuple[str, ...] | None,
    metric: MetricLike,
    options: dict[str, Any],
) -> tuple[_Reader, Sample]:
    """Make the checks that need all rows, on a glimpse that shows whatever they look for."""
    columns = zip(*survey.glimpses.values(), strict=True) if survey.n_rows else [[[]]] * 4
    _, labels, scores, weight = map(np.concatenate, columns)
    task: Task = read_labels(labels, pos_label=options.get("pos_label"))[0]
    plan = make_plan(replace(task, label_names=label_names) if task.kind == "multilabel" else task, metric, **options)
    _require_additive(plan)
    check_largest_weight(survey.largest_weight)
    plan = replace(plan, objective=plan.objective.for_weight(float(weight.mean())))
    order = column_order(plan.task, score_names)
    reader = _Reader(
        plan, settle_difference(plan.task, scores if order is None else scores[:, order]), order, scores.dtype
    )
    glimpse = reader.sample(labels, scores, weight)
    share = survey.sizes.get(plan.task.pos_label, 0) / survey.n_rows
    question_positive(plan, share, single_column=scores.shape[1:] != (2,))
    require_tunable(glimpse, plan)
    return reader, glimpse


def _require_additive(plan: Plan) -> None:
    """Refuse the searches whose state is not a sum over the rows."""
    if plan.task.kind != "multilabel":
        return
    average = plan.measure.average
    if average is not None and plan.per_label != (average in ("macro", "weighted")):
        raise NeedsAllRows(f"per_label={plan.per_label} with the {average} average ties the labels' cuts together")
    if plan.min_labels and (plan.per_label or plan.min_labels == len(plan.task.classes)):
        raise NeedsAllRows(f"min_labels={plan.min_labels} leaves no shared threshold to search")


def _search(blocks: Blocks, reader: _Reader, glimpse: Sample, n_rows: int) -> list[Best]:
    """Run the pruned search of every problem, with one trip through the blocks for a pass of each."""
    problems = reader.problems(glimpse)
    limits = Limits.for_cells(n_rows * glimpse.scores[:1].size // len(problems), len(problems))
    looks: dict[int, Pass] = {i: first_pass(items.scores, limits) for i, (_, items) in enumerate(problems)}
    first = _Trip(reader, looks).through(blocks)
    searches = [
        narrow(replace(terrain, fixed=fixed, starts=starts), looks[i].finish(counted), items.scores.dtype, limits)
        for (terrain, items), (i, (fixed, starts, counted)) in zip(problems, first.parts.items(), strict=True)
    ]
    answers, best = dict.fromkeys(looks), {}
    while True:
        looks = {}
        for index, answer in answers.items():
            with naming_label(glimpse.task, index if reader.plan.per_label else None):
                try:
                    looks[index] = searches[index].send(answer)
                except StopIteration as end:
                    best[index] = end.value
        if not looks:
            return [best[index] for index in range(len(searches))]
        seen = _Trip(reader, looks).through(blocks)
        if seen.fingerprint != first.fingerprint:
            raise ValueError(
                "The labels, scores or weights changed between two passes over them. "
                "Give random steps a seed, or save or persist the data first."
            )
        answers = {index: look.finish(seen.parts[index][-1]) for index, look in looks.items()}


class _Seen(NamedTuple):
    """A sum over some rows' bits, and for each problem its fixed counts, its starts and a pass's summary."""

    fingerprint: int
    parts: dict[int, tuple[Confusion, Array, Any]]


class _Trip(NamedTuple):
    """One pass for each of several problems."""

    reader: _Reader
    looks: dict[int, Pass]

    def through(self, blocks: Blocks) -> _Seen:
        return blocks.fold(self.summarise, self.merge)

    def summarise(self, block: Block) -> _Seen:
        samples = (self.reader.sample(*piece[1:]) for piece in block.pieces())
        return functools.reduce(
            self.merge, (self._of_sample(sample) for sample in samples if len(sample)), _Seen(0, {})
        )

    def merge(self, first: _Seen, second: _Seen) -> _Seen:
        parts = first.parts | second.parts
        for index in first.parts.keys() & second.parts.keys():
            ours, theirs = first.parts[index], second.parts[index]
            parts[index] = ours[0] + theirs[0], ours[1] + theirs[1], self.looks[index].merge(ours[2], theirs[2])
        return _Seen((first.fingerprint + second.fingerprint) % 2**64, parts)

    def _of_sample(self, sample: Sample) -> _Seen:
        problems, parts = self.reader.problems(sample), {}
        for index, look in self.looks.items():
            terrain, items = problems[index]
            parts[index] = terrain.fixed, terrain.starts, look.summarise(items)
        floats = (values for values in (sample.scores, sample.weight) if values is not None)
        bits = sum(int(values.view(f"u{values.itemsize}").sum(dtype=np.uint64)) for values in floats)
        return _Seen(bits + int(np.count_nonzero(sample.truth)), parts)
