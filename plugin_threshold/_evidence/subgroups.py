"""One rule, judged in each subgroup or period. Each is a sample of its own, and its rows keep their decisions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.by import read_by
from .._inputs.names import require_same_order
from .._inputs.options import Options
from .._inputs.sample import Inputs
from .._inputs.shapes import join_batches
from .._progress import progress
from .._types import Array, Matrix
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._constraints import BoundedMetric, Constraint, split_across
from ..metrics._expression import Values
from .findings import UNKNOWN, Estimate, Target, across_parts, count_looks, status_of
from .intervals import Evaluator, value_if_defined
from .measured import table_metric
from .tuned import Subgroups, TunedRuleOnSample


def read_subgroups(
    by: Any, inputs: Inputs, options: Options, *, has_segments: bool = False
) -> tuple[Subgroups | None, Inputs, Options]:
    """Number each row's subgroup, and set aside the targets that compare subgroups.

    If a rule `has_segments` to tune, those targets are for its segments, and stay.
    """
    if by is None:
        return None, inputs, options
    require_same_order(y_true=inputs.y_true, y_score=inputs.y_score, by=by)
    if inputs.layout.batches:
        by = join_batches(by)
    names, codes = read_by(by)
    targets: tuple[Constraint, ...] = ()
    if not has_segments:
        on_all_rows, targets = split_across(options.constraints)
        options = replace(options, constraints=on_all_rows)
    return Subgroups(names, targets), inputs._replace(by=codes), options


def estimate_subgroups(
    tuned: TunedRuleOnSample, evaluator: Evaluator, metrics: Sequence[AveragedMetric], n_looks: int = 1
) -> list[list[Estimate]]:
    """Estimate some metrics in each subgroup, as a list for each metric. Intervals allow for `n_looks` at them."""
    by_subgroup = []
    for number, rows in enumerate(progress(list(_rows_of_each(tuned)), "subgroup")):
        if len(np.unique(tuned.sample.take(rows).units())) < 2:
            # One row or one group shows nothing of others.
            values = [_value_on(tuned, rows, metric, evaluator.decisions) for metric in metrics]
            by_subgroup.append([UNKNOWN._replace(value=value) for value in values])
        else:
            own = evaluator.on_rows(rows, number, n_looks)
            by_subgroup.append([own.estimate_if_defined(metric) for metric in metrics])
    return [list(estimates) for estimates in zip(*by_subgroup, strict=True)]


def judge_subgroups(tuned: TunedRuleOnSample, evaluator: Evaluator) -> tuple[list[Estimate], list[Target]]:
    """Estimate the rule's own metric in each subgroup, and say how the targets that compare them fare."""
    if tuned.subgroups is None:
        return [], []
    bounded = tuned.subgroup_targets
    metrics = [table_metric(tuned.plan, each.constraint.metric) for each in bounded]
    own, *of_targets = estimate_subgroups(tuned, evaluator, [tuned.plan.metric, *metrics])

    targets = []
    for index, (each, estimates) in enumerate(zip(bounded, of_targets, strict=True)):
        across = str(each.constraint.across)
        estimate = across_parts(across, estimates, each.sign)
        if status_of(each.constraint, estimate) == "missed":
            # Among many subgroups, some would look missed by chance alone. So the hopeful end allows for that.
            (wider,) = estimate_subgroups(tuned, evaluator, [metrics[index]], count_looks(across, len(estimates)))
            end = "high" if each.sign > 0 else "low"
            estimate = estimate._replace(**{end: getattr(across_parts(across, wider, each.sign), end)})
        lacking = [place for place, part in enumerate(estimates) if np.isnan(part).any()]
        status = status_of(each.constraint, estimate, undefined=bool(lacking))
        number = len(tuned.plan.objective.constraints) + index
        targets.append(Target(number, status, estimate, _weakest(each, estimates, estimate), tuple(lacking)))
    return own, targets


def meets_subgroup_targets(tuned: TunedRuleOnSample, decided: Matrix) -> bool:
    """Say whether some decisions meet those targets on these very rows."""
    for each in tuned.subgroup_targets:
        metric = table_metric(tuned.plan, each.constraint.metric)
        values = [_value_on(tuned, rows, metric, [decided]) for rows in _rows_of_each(tuned)]
        estimates = [Estimate(value, value, value) for value in values]
        reached = across_parts(str(each.constraint.across), estimates, each.sign).value
        if not each.constraint.holds(Values(reached, np.isnan(values).any())):
            return False
    return True


def _rows_of_each(tuned: TunedRuleOnSample) -> Iterator[Array]:
    """Yield the rows of each subgroup, in their own order."""
    by = tuned.sample.by
    assert by is not None
    ends = np.bincount(by, minlength=len(tuned.subgroup_names)).cumsum()
    yield from np.split(np.argsort(by, kind="stable"), ends[:-1])


def _value_on(tuned: TunedRuleOnSample, rows: Array, metric: AveragedMetric, decisions: Sequence[Matrix]) -> float:
    if len(rows) == 0:
        return np.nan
    return value_if_defined(metric, tuned.sample.take(rows), [decided[rows] for decided in decisions])


def _weakest(metric: BoundedMetric, estimates: list[Estimate], worst: Estimate) -> int | None:
    """Find the subgroup that a target on each of them is judged by."""
    if metric.constraint.across != "each" or np.isnan(worst.value):
        return None
    return [estimate.value for estimate in estimates].index(worst.value)
