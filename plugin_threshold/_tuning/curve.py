"""Metrics at every threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.cuts import round_up_to, thresholds_of_cuts
from .._errors import check_choice
from .._inputs.ignored import with_column_classes, without_ignored
from .._inputs.labels import read_labels
from .._inputs.scores import DIRECTIONS, with_unseen_classes
from .._rule.rule import check_max_labels
from .._types import Array
from ..forms import implied_form
from ..forms._base import Plan, require_counts
from ..metrics._averaged_metric import average_metric
from ..metrics._metric import Metric, MetricLike, get_metric
from ..metrics._objective import Objective
from ..metrics._recognise import recognise
from ..search._exhaustive import ExhaustiveSearch
from ..search._sweep import Sweep
from .direction import check_direction
from .options import check_min_labels, check_positive_class, read_sample
from .positive import choose_positive, refuse_conflict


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
    average, direction, min_labels, max_labels, ignore_label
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
    rows = {"y_true": y_true, "y_score": y_score, "sample_weight": sample_weight}
    (y_true, y_score, sample_weight), ignore_label = without_ignored(ignore_label, **rows)
    task, truth = with_unseen_classes(*read_labels(y_true, "y_true", pos_label, ignore_label), y_score)
    task, truth = with_column_classes(task, truth, y_score, None)
    task = choose_positive(task, pos_label, *named.values())
    check_choice("direction", direction, (None, *DIRECTIONS))
    check_min_labels(task, min_labels)
    check_max_labels(task, min_labels, max_labels)
    sample = read_sample(task, truth, y_score, sample_weight, None, unknown=task.unknown_cells(y_true))
    form = implied_form(task.kind)
    if not form.is_single:
        raise ValueError("Several classes have weights and no threshold to sweep. Pass one class against the rest.")
    metrics_of_task = {}
    for name, given in named.items():
        native = recognise(given, sample.task)
        refuse_conflict(sample.task, given, native, pos_label)
        metrics_of_task[name] = average_metric(native or given, sample.task, average)
        check_positive_class(sample, y_score, Objective(metrics_of_task[name]), direction)
    if direction is None:
        check_direction(sample)
    sample = sample.upright(direction or "higher")
    curves: dict[str, Array] = {}
    sweep = None
    for name, metric in metrics_of_task.items():
        plan = Plan(Objective(metric), ExhaustiveSearch(), form, int(min_labels), max_labels=max_labels)
        if ignore_label is not None:
            require_counts(plan, "it cannot leave out the cells that have ignore_label")
        problem = form.problem(sample, plan)
        assert problem is not None
        # Without gains, the sorted scores of the last metric serve again.
        if sweep is None or problem.summed:
            sweep = Sweep.of(problem)
        else:
            sweep = Sweep(replace(sweep.tally, gains=()), problem.objective, problem)
        if not curves:
            curves["threshold"] = thresholds_of_cuts(sweep.tally.scores)
            if sample.task.score_type and not sample.task.difference:
                curves["threshold"] = round_up_to(sample.task.score_type, curves["threshold"])
        curves[name] = np.array(sweep.values(metric).value)
    if direction == "lower":
        curves = {name: (0.0 - values if name == "threshold" else values)[::-1] for name, values in curves.items()}
    return curves


def named_metrics(metrics: Any) -> dict[str, Metric]:
    """One metric, a list or a dict of them, each under its name."""
    if isinstance(metrics, Mapping):
        pairs = [(name, get_metric(spec)) for name, spec in metrics.items()]
    else:
        specs = [metrics] if isinstance(metrics, str) or callable(metrics) else list(metrics)
        pairs = [(_name_of(spec), get_metric(spec)) for spec in specs]
    named = dict(pairs)
    if not named or len(named) < len(pairs) or "threshold" in named:
        raise ValueError(
            f"metrics needs at least one metric, with different names other than 'threshold'; got "
            f"{[name for name, _ in pairs]}. Pass a dict to choose the names."
        )
    return named


def _name_of(spec: MetricLike) -> str:
    name = spec if isinstance(spec, str) else getattr(spec, "__name__", "<lambda>")
    return get_metric(spec).name if name == "<lambda>" else name
