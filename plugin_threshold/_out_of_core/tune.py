"""The pruned search on rows that come in blocks.

Each block poses the same problems as all rows would in memory, and only summaries leave it. A first
pass checks the rows and takes a subsample of them. Then all thresholds are narrowed down side by side.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._counts.confusion import Confusion
from .._counts.matrix import matrix_cells
from .._errors import InfeasibleError, NeedsAllRows
from .._inputs.arrays import check_largest_weight, narrow_type, read_scores, read_weight_values
from .._inputs.labels import Task, read_label_matrix, read_labels, read_vector
from .._inputs.names import column_labels, reordering_error
from .._inputs.options import Options
from .._inputs.sample import Inputs, Sample
from .._inputs.scores import (
    choose_difference,
    column_order,
    has_two_columns,
    name_of_column,
    order_columns,
    require_positive_column,
    task_scores,
)
from .._rule.result import ThresholdResult
from .._tuning.checks import require_tunable, warn_if_doubtful
from .._tuning.functions import verify_function
from .._tuning.planning import check_goal, make_plan
from .._tuning.positive import check_guess
from .._tuning.tune import in_users_units, make_result, require_upright
from .._types import Array
from ..forms._base import Plan
from ..search._per_label import label_problem, require_feasible
from ..search._problem import Found, Problem
from ..search._pruned.passes import Pass
from ..search._pruned.search import Limits, can_prune, first_pass, narrow
from .blocks import Block, Blocks, BlockStats, check_block


def tune_blocks(blocks: Blocks, inputs: Inputs, options: Options) -> ThresholdResult:
    """Find the rule for the rows of `blocks`. The `inputs` only give the names of the columns."""
    y_score = inputs.y_score
    stats = blocks.fold(partial(check_block, direction=options.direction or "higher"), BlockStats.merge)
    if stats.fault is not None:
        raise stats.fault
    for name, gap in stats.index_gaps.items():
        if gap == 0:
            raise reordering_error("y_true", name)
    reader, subsample = _plan(stats, inputs, options)
    plan = reader.plan
    require_positive_column(plan.task, name_of_column(y_score), plan.direction)
    require_upright(subsample, plan)
    best = _search(blocks, reader, subsample, stats.n_rows)
    found = Found.join(best) if plan.form.per_label else best[0]
    task = replace(subsample.task, score_type=narrow_type(y_score))
    result = make_result(subsample, plan, in_users_units(found, plan, task))
    if verify_function(subsample, plan, result.rule) is not plan:
        raise NeedsAllRows("the scorer is not a metric of the confusion counts")
    warn_if_doubtful(subsample, plan, result)
    return result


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
        if sample.weight is None or sample.weight.all():
            return sample
        return sample.take(np.flatnonzero(sample.weight))

    def problems(self, sample: Sample) -> list[Problem]:
        problems = _independent_problems(sample.upright(self.plan.direction), self.plan)
        if not can_prune(problems[0]):
            raise NeedsAllRows("the metric is not plain arithmetic on the confusion counts")
        return problems


def _independent_problems(sample: Sample, plan: Plan) -> list[Problem]:
    """Pose the problems whose thresholds are the rule, for some of the rows."""
    if plan.task.kind == "multilabel":
        _require_independent_labels(plan)
    if plan.form.per_label:
        labels = matrix_cells(sample, by_label=True)
        objective = plan.threshold_objective
        return [label_problem(sample, objective, labels, label) for label in range(labels.n_parts)]
    problem = plan.form.problem(sample, plan)
    assert problem is not None
    return [problem]


def _require_independent_labels(plan: Plan) -> None:
    """Refuse the searches of a label matrix whose state is not a sum over the rows."""
    average = plan.metric.average
    per_label = plan.form.per_label
    fewest, most = plan.label_limits
    if average is not None and per_label != plan.metric.is_mean_of_labels:
        raise NeedsAllRows(f"per_label={per_label} with the {average} average ties the labels' thresholds together")
    if (most and per_label) or plan.options.on_infeasible != "raise":
        raise NeedsAllRows("max_labels with a threshold per label, and on_infeasible, need the rule's decisions")
    if fewest and fewest == most:
        raise NeedsAllRows("min_labels and max_labels leave no threshold to search")
    if fewest and (per_label or fewest == len(plan.task.classes)):
        raise NeedsAllRows(f"min_labels={fewest} leaves no shared threshold to search")


def _plan(stats: BlockStats, inputs: Inputs, options: Options) -> tuple[_Reader, Sample]:
    """Make the checks that need all rows, on a subsample that shows whatever they look for."""
    labels = scores = weight = np.empty(0)
    if stats.n_rows:
        subsamples = stats.subsamples.values()
        labels = np.concatenate([each.labels for each in subsamples])
        scores = np.concatenate([each.scores for each in subsamples])
        weight = np.concatenate([each.weight for each in subsamples])

    task, _ = read_labels(labels, pos_label=options.pos_label)
    if task.kind == "multilabel":
        task = replace(task, label_names=column_labels(inputs.y_true))
    plan = make_plan(task, options)
    check_goal(plan)
    check_largest_weight(stats.largest_weight)
    plan = replace(plan, objective=plan.objective.for_weight(weight))

    score_names = column_labels(inputs.y_score)
    task = choose_difference(plan.task, order_columns(plan.task, scores, score_names))
    reader = _Reader(plan, task, column_order(task, score_names), scores.dtype)
    subsample = reader.sample(labels, scores, weight)

    objective = plan.objective if has_two_columns(task, scores) else None
    check_guess(task, stats.sizes.get(task.pos_label, 0), stats.n_rows, objective)
    require_tunable(subsample, plan)
    return reader, subsample


def _search(blocks: Blocks, reader: _Reader, subsample: Sample, n_rows: int) -> list[Found]:
    """Run the pruned search of every problem, side by side, so that one read of the blocks serves a pass of each."""
    problems = reader.problems(subsample)
    cells_in_a_row = subsample.scores[:1].size
    limits = Limits.for_cells(n_rows * cells_in_a_row // len(problems), len(problems))

    # The first pass counts all cells into bins, and adds up what no threshold changes.
    passes: dict[int, Pass] = {}
    for index, problem in enumerate(problems):
        passes[index] = first_pass(problem.cells.scores, limits)
    first = _Passes(reader, passes).through(blocks)
    searches = []
    for index, problem in enumerate(problems):
        fixed, initial_sums, counted = first.parts[index]
        whole = replace(problem, cells=replace(problem.cells, fixed=fixed), initial_sums=initial_sums)
        searches.append(narrow(whole, passes[index].finish(counted), problem.cells.scores.dtype, limits))

    # Each search yields the pass that it needs next, and is sent the answer, until it returns.
    answers = dict.fromkeys(passes)
    best = {}
    faults = {}
    while True:
        passes = {}
        for index, answer in answers.items():
            try:
                passes[index] = searches[index].send(answer)
            except StopIteration as end:
                best[index] = end.value
            except InfeasibleError as error:
                if not reader.plan.form.per_label:
                    raise
                faults[index] = error
        if not passes:
            require_feasible(subsample.task, faults)
            return [best[index] for index in range(len(searches))]

        seen = _Passes(reader, passes).through(blocks)
        if seen.fingerprint != first.fingerprint:
            raise ValueError(
                "The labels, scores or weights changed between two passes over them. "
                "Give random steps a seed, or save or persist the data first."
            )
        answers = {index: one_pass.finish(seen.parts[index].summary) for index, one_pass in passes.items()}


class _Part(NamedTuple):
    """What some rows add to one problem: the counts and sums that no threshold changes, and a pass's summary."""

    fixed: Confusion
    initial_sums: Array
    summary: Any


class _PassResults(NamedTuple):
    """A sum over some rows' bits, and what they add to each problem."""

    fingerprint: int
    parts: dict[int, _Part]


class _Passes(NamedTuple):
    """One pass for each of several problems."""

    reader: _Reader
    passes: dict[int, Pass]

    def through(self, blocks: Blocks) -> _PassResults:
        return blocks.fold(self.summarise, self.merge)

    def summarise(self, block: Block) -> _PassResults:
        results = _PassResults(0, {})
        for _, labels, scores, weight in block.pieces():
            sample = self.reader.sample(labels, scores, weight)
            if len(sample):
                results = self.merge(results, self._run_on_block(sample))
        return results

    def merge(self, first: _PassResults, second: _PassResults) -> _PassResults:
        parts = first.parts | second.parts
        for index in first.parts.keys() & second.parts.keys():
            ours = first.parts[index]
            theirs = second.parts[index]
            summary = self.passes[index].merge(ours.summary, theirs.summary)
            parts[index] = _Part(ours.fixed + theirs.fixed, ours.initial_sums + theirs.initial_sums, summary)
        return _PassResults((first.fingerprint + second.fingerprint) % 2**64, parts)

    def _run_on_block(self, sample: Sample) -> _PassResults:
        """Run each search's pass on one block of rows."""
        problems = self.reader.problems(sample)
        parts = {}
        for index, one_pass in self.passes.items():
            problem = problems[index]
            initial_sums = np.asarray(problem.initial_sums)
            parts[index] = _Part(problem.cells.fixed, initial_sums, one_pass.summarise(problem.cells))

        # The sum of the numbers' bits is the same in any order, and shows when the rows change between passes.
        fingerprint = int(np.count_nonzero(sample.truth))
        for values in (sample.scores, sample.weight):
            if values is not None:
                bits = values.view(f"u{values.itemsize}")
                fingerprint += int(bits.sum(dtype=np.uint64))
        return _PassResults(fingerprint, parts)
