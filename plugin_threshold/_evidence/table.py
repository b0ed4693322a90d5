"""Any metrics with their intervals, for all rows and for each label, class or segment."""

import math
from dataclasses import replace
from typing import Any, ClassVar

from .._counts.outcomes import count_sample
from .._inputs.sample import Sample
from .._tuning.curve import named_metrics
from .._tuning.positive import refuse_conflict
from ..forms._base import Plan, require_counts
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._metric import Metric
from ..metrics._recognise import recognise
from .findings import UNKNOWN, Estimate
from .intervals import Evaluator, mean_where_defined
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


class _AsMeasured(AveragedMetric):
    """A likelihood ratio with no false alarms is infinite, and not the stand-in that keeps a search away from it."""

    may_be_infinite: ClassVar[bool] = True


def metric_table(tuned: TunedRuleOnSample, evaluator: Evaluator, metrics: Any) -> dict[str, list[Any]]:
    """Work out the columns of `Assessment.table`."""
    task = tuned.plan.task
    if metrics is None:
        metrics = list(_OF_TWO_CLASSES if task.kind == "binary" else _OF_SEVERAL)
        if task.undecided is not None:
            metrics.append("abstain_rate")
    named = {name: table_metric(tuned.plan, given) for name, given in named_metrics(metrics).items()}
    for metric in named.values():
        require_movable_rows(tuned.sample, metric, evaluator.decisions[0])

    # The rows for all parts together come first.
    rows: list[tuple[Any, ...]] = [
        (name, *_estimate_overall(evaluator, metric), None) for name, metric in named.items()
    ]
    columns = ["metric", "estimate", "low", "high"]
    if tuned.plan.form.part is not None:
        columns.append("segment" if tuned.plan.form.segmented else "label")
        by_metric = {
            name: _estimate_parts(evaluator, metric) for name, metric in named.items() if not metric.is_black_box
        }
        for index, part in enumerate(names_of_parts(tuned.sample)):
            rows += [(name, *estimates[index], part) for name, estimates in by_metric.items()]
    return {name: [row[index] for row in rows] for index, name in enumerate(columns)}


def table_metric(plan: Plan, given: Metric) -> AveragedMetric:
    """Return a metric as the table takes it: with its own average, or else with that of the plan's."""
    named = recognise(given, plan.task)
    refuse_conflict(plan.task, given, named, plan.task.pos_label if plan.task.kind == "binary" else None)
    metric = named or given
    has_own = metric.average is not None or metric._style != "counts" or metric._name in ("accuracy", "zero_one_loss")
    average = None if has_own or plan.task.kind == "binary" else plan.metric.shown_average
    objective = plan.form.objective(metric, plan.task, average or "auto", (), None)
    if plan.form.segmented or plan.task.undecided is not None or plan.task.ignore_label is not None:
        require_counts(replace(plan, objective=objective), "of the segments, undecided rows or unknown labels")
    averaged = objective.metric
    if averaged.average not in ("binary", "micro") or averaged.across == "macro":
        return averaged
    return _AsMeasured(averaged.base, averaged.task, averaged.average, across=averaged.across)


def names_of_parts(sample: Sample) -> list[Any]:
    """Return the labels, the classes or the segments, in the order of their counts."""
    task = sample.task
    if task.segments is None or sample.segments is None:
        return list(task.label_names or task.classes.tolist())
    return list(task.segments.tolist())


def _estimate_overall(evaluator: Evaluator, metric: AveragedMetric) -> Estimate:
    """Estimate a metric on all rows. It is NaN if it is undefined there."""
    if isinstance(metric, _AsMeasured) and not metric.is_black_box:
        values = [metric.of_all(count_sample(evaluator.sample, decided)) for decided in evaluator.decisions]
        if math.isnan(mean_where_defined(values)):
            return UNKNOWN
    return evaluator.estimate(metric)


def _estimate_parts(evaluator: Evaluator, metric: AveragedMetric) -> list[Estimate]:
    """Estimate the metric of each part. A class is judged against the rest."""
    one = replace(metric, across=None) if metric.across else metric.for_one_label()
    return evaluator.of_parts(_AsMeasured(one.base, one.task, one.average))
