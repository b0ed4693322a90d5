"""A metric that is only reported for a rule, and was not tuned for."""

from dataclasses import replace
from typing import ClassVar

from .._tuning.positive import refuse_conflict
from ..forms._base import Plan, require_counts
from ..metrics._averaged_metric import AveragedMetric
from ..metrics._metric import Metric
from ..metrics._recognise import recognise


class AsMeasured(AveragedMetric):
    """A likelihood ratio with no false alarms is infinite, and not the stand-in that keeps a search away from it."""

    may_be_infinite: ClassVar[bool] = True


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
    return AsMeasured(averaged.base, averaged.task, averaged.average, across=averaged.across)
