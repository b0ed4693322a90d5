"""Metrics at every threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.cuts import round_up_to, thresholds_of_cuts
from .._counts.tally import Tally
from .._inputs.labels import Task
from .._inputs.options import Options
from .._inputs.sample import Inputs, Layout, Sample
from .._types import Array
from ..forms._base import Plan
from ..metrics._metric import Metric, MetricLike, get_metric
from ..search._sweep import Sweep
from .direction import check_direction
from .functions import with_formula
from .planning import make_plan, refuse_conflict_in
from .positive import check_positive_class, choose_positive
from .read import read_known_labels, read_sample, require_instance_weights


def threshold_curve(
    y_true: Any,
    y_score: Any,
    metrics: MetricLike | Sequence[MetricLike] | Mapping[str, MetricLike] = ("precision", "recall", "f1"),
    *,
    average: str = "auto",
    direction: str | None = None,
    min_labels: int = 0,
    max_labels: int | None = None,
    ignore_label: Any = None,
    label_axis: int | None = None,
    batches: bool = False,
    positive_rate: float | None = None,
    sample_weight: Any = None,
    pos_label: Any = None,
) -> dict[str, Array]:
    """Evaluate metrics at every distinct threshold, in ascending order.

    Parameters
    ----------
    y_true, y_score : array-like
        Labels and scores, of two classes or multilabel, as for :func:`find_threshold`. All labels
        share each threshold.
    metrics : metric, sequence of metrics or dict, default=("precision", "recall", "f1")
        What to evaluate. A dict gives the names. A black-box function is called once for every threshold.
    average, direction, min_labels, max_labels, ignore_label, label_axis, batches, positive_rate
        As for :func:`find_threshold`.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    pos_label : label, optional
        The positive class of two. The default is the first metric's own, and else as for :func:`find_threshold`.

    Returns
    -------
    dict of str to ndarray
        ``"threshold"``, ascending, and an array of the same length for each metric, under the text
        that named it or the function's name. It can go straight into a data frame.

    Examples
    --------
    >>> threshold_curve([0, 1, 1], [0.25, 0.5, 0.75], "recall")["recall"]
    array([1. , 1. , 0.5, 0. ])
    """
    named = named_metrics(metrics)
    inputs = Inputs(y_true, y_score, sample_weight, layout=Layout(label_axis, batches))
    options = Options(
        average=average,
        per_label=False,
        direction=direction,
        min_labels=min_labels,
        max_labels=max_labels,
        ignore_label=ignore_label,
        pos_label=pos_label,
        positive_rate=positive_rate,
    )
    sample, plans = _read_for_curves(inputs, options, named)
    if direction is None:
        check_direction(sample)
    return sweep_metrics(sample, plans, direction or "higher")


def sweep_metrics(sample: Sample, plans: dict[str, Plan], direction: str) -> dict[str, Array]:
    """Evaluate the metric of each plan at every threshold of a sample."""
    sample = sample.upright(direction)

    values = {}
    tally = None
    for name, plan in plans.items():
        problem = plan.form.problem(sample, plan)
        assert problem is not None
        if tally is None or problem.summed:
            tally = Tally.of(problem.cells)
        else:
            # This metric has no gains of its own, so the sorted scores of the last one serve again.
            tally = replace(tally, gains=())
        values[name] = np.array(Sweep(tally, problem.objective, problem).values(plan.metric).value)

    assert tally is not None
    if len(tally.scores) == 0:
        raise ValueError("No row has a score that a threshold could reach, so there is no curve.")
    thresholds = thresholds_of_cuts(tally.scores)
    if sample.task.score_type and not sample.task.difference:
        thresholds = round_up_to(sample.task.score_type, thresholds)
    if direction == "lower":
        thresholds = 0.0 - thresholds[::-1]
        values = {name: curve[::-1] for name, curve in values.items()}
    return {"threshold": thresholds, **values}


def _read_for_curves(inputs: Inputs, options: Options, metrics: dict[str, Metric]) -> tuple[Sample, dict[str, Plan]]:
    """Take the steps of `read_for_tuning`, with a plan for each metric. They all share one positive class."""
    labels, inputs, options = read_known_labels(inputs, options)
    task = choose_positive(labels.task, options.pos_label, *metrics.values())
    plans = plans_for_curves(task, options, metrics)

    task = replace(task, positive_rate=options.positive_rate)
    sample = read_sample(labels.for_task(task), inputs, options.direction or "higher")
    for plan in plans.values():
        check_positive_class(sample, inputs.y_score, plan.objective, options.direction)
        require_instance_weights(sample, plan)
    return sample, {name: with_formula(sample, plan) for name, plan in plans.items()}


def plans_for_curves(task: Task, options: Options, metrics: dict[str, Metric]) -> dict[str, Plan]:
    """Make a plan for each metric, with one threshold and the task's positive class."""
    if task.kind == "multiclass":
        raise ValueError("Several classes have weights and no threshold to sweep. Pass one class against the rest.")
    pos_label = task.pos_label if task.kind == "binary" else None
    plans = {}
    for name, metric in metrics.items():
        plans[name] = make_plan(task, replace(options, metric=metric, pos_label=pos_label), tunes=False)
        refuse_conflict_in(plans[name], options.pos_label)
    return plans


def named_metrics(metrics: Any) -> dict[str, Metric]:
    """Read one metric, a list or a dict of them, and give each under its name."""
    if isinstance(metrics, str) or callable(metrics):
        metrics = [metrics]
    if isinstance(metrics, Mapping):
        pairs = list(metrics.items())
    else:
        pairs = [(_name_of(spec), spec) for spec in metrics]
    named = {name: get_metric(spec) for name, spec in pairs}
    if not named or len(named) < len(pairs) or "threshold" in named:
        raise ValueError(
            f"metrics needs at least one metric, with different names other than 'threshold'; got "
            f"{[name for name, _ in pairs]}. Pass a dict to choose the names."
        )
    return named


def _name_of(spec: MetricLike) -> str:
    name = spec if isinstance(spec, str) else getattr(spec, "__name__", "<lambda>")
    return get_metric(spec).name if name == "<lambda>" else name
