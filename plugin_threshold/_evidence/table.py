"""Any metrics with their intervals, for all rows and for each label, class, segment or subgroup."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from .._inputs.sample import Sample
from .._tuning.curve import named_metrics
from ..metrics._averaged_metric import AveragedMetric
from .findings import Estimate
from .intervals import Evaluator
from .measured import AsMeasured, table_metric
from .subgroups import estimate_subgroups
from .tuned import TunedRuleOnSample, require_movable_rows

_OF_TWO_CLASSES = (
    "sensitivity",
    "specificity",
    "ppv",
    "npv",
    "positive_likelihood_ratio",
    "negative_likelihood_ratio",
    "flag_rate",
)
_OF_SEVERAL = ("precision", "recall", "f1")


class _Row(NamedTuple):
    """One estimate, for all rows or for those of one label, class or segment (`part`), or of one subgroup."""

    metric: str
    estimate: float
    low: float
    high: float
    part: Any = None
    by: Any = None


def metric_table(tuned: TunedRuleOnSample, evaluator: Evaluator, metrics: Any) -> dict[str, list[Any]]:
    """Work out the columns of `Assessment.table`."""
    task = tuned.plan.task
    if metrics is None:
        metrics = [*map(tuned.plan.metric.base._as_called, _OF_TWO_CLASSES if task.kind == "binary" else _OF_SEVERAL)]
        if task.undecided is not None:
            metrics.append("abstain_rate")
    named = {name: table_metric(tuned.plan, given) for name, given in named_metrics(metrics).items()}
    for metric in named.values():
        require_movable_rows(tuned.sample, metric, evaluator.decisions[0])

    # The rows for all parts together come first. `columns` has the field of a row that each one shows.
    rows = [_Row(name, *evaluator.estimate_if_defined(metric)) for name, metric in named.items()]
    columns = {name: name for name in ("metric", "estimate", "low", "high")}
    if tuned.plan.form.part is not None:
        columns["segment" if tuned.plan.form.segmented else "label"] = "part"
        rows += _rows_of_parts(tuned, evaluator, named)
    if tuned.subgroups is not None:
        columns["by"] = "by"
        rows += _rows_of_subgroups(tuned, evaluator, named)
    return {name: [getattr(row, field) for row in rows] for name, field in columns.items()}


def _rows_of_parts(tuned: TunedRuleOnSample, evaluator: Evaluator, named: dict[str, AveragedMetric]) -> Iterator[_Row]:
    """Estimate each metric of the counts for each label, class or segment."""
    by_metric = {name: _estimate_parts(evaluator, metric) for name, metric in named.items() if not metric.is_black_box}
    for index, part in enumerate(names_of_parts(tuned.sample)):
        for name, estimates in by_metric.items():
            yield _Row(name, *estimates[index], part=part)


def _rows_of_subgroups(
    tuned: TunedRuleOnSample, evaluator: Evaluator, named: dict[str, AveragedMetric]
) -> Iterator[_Row]:
    """Estimate each metric in each subgroup."""
    by_metric = estimate_subgroups(tuned, evaluator, [*named.values()])
    for index, subgroup in enumerate(tuned.subgroup_names):
        for name, estimates in zip(named, by_metric, strict=True):
            yield _Row(name, *estimates[index], by=subgroup)


def names_of_parts(sample: Sample) -> list[Any]:
    """Return the labels, the classes or the segments, in the order of their counts."""
    task = sample.task
    if task.segments is None or sample.segments is None:
        return list(task.label_names or task.classes.tolist())
    return list(task.segments.tolist())


def _estimate_parts(evaluator: Evaluator, metric: AveragedMetric) -> list[Estimate]:
    """Estimate the metric of each part. A class is judged against the rest."""
    one = replace(metric, across=None) if metric.across else metric.for_one_label()
    return evaluator.of_parts(AsMeasured(one.base, one.task, one.average))
