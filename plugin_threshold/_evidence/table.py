"""Any metrics with their intervals, for all rows and for each label, class, segment or subgroup."""

from dataclasses import replace
from typing import Any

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

    # The rows for all parts together come first. Each ends with its label or segment, and its subgroup.
    rows = [(name, *evaluator.estimate_if_defined(metric), None, None) for name, metric in named.items()]
    part_column = None
    if tuned.plan.form.part is not None:
        part_column = "segment" if tuned.plan.form.segmented else "label"
        by_metric = {
            name: _estimate_parts(evaluator, metric) for name, metric in named.items() if not metric.is_black_box
        }
        for index, part in enumerate(names_of_parts(tuned.sample)):
            rows += [(name, *estimates[index], part, None) for name, estimates in by_metric.items()]
    if tuned.subgroups is not None:
        by_metric = dict(zip(named, estimate_subgroups(tuned, evaluator, [*named.values()]), strict=True))
        for index, subgroup in enumerate(tuned.subgroup_names):
            rows += [(name, *estimates[index], None, subgroup) for name, estimates in by_metric.items()]

    columns = ["metric", "estimate", "low", "high", part_column, None if tuned.subgroups is None else "by"]
    return {name: [row[index] for row in rows] for index, name in enumerate(columns) if name is not None}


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
