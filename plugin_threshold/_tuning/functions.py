"""Tuning from scores alone."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts.cuts import thresholds_of_cuts
from .._inputs.arrays import shape_of
from .._inputs.blocks import NeedsAllRows, is_large_file
from .._inputs.labels import read_groups, read_labels
from .._inputs.names import warn_if_reordered
from .._inputs.sample import Sample, make_sample
from .._inputs.scores import with_unseen_classes
from .._rule.result import ThresholdResult
from .._types import Array
from ..metrics._constraints import ConstraintsLike
from ..metrics._measure import make_measure
from ..metrics._metric import Metric, MetricLike, get_metric
from ..metrics._objective import make_objective
from ..metrics._recognise import own_pos_label, recognise
from ..search._choose import SearchLike
from ..search._exhaustive import ExhaustiveSearch
from .binary import binary_problem
from .blockwise import MappedBlocks, tune_blocks
from .multilabel import shared_problem
from .plan import Plan, recall_plan
from .positive import orient, refuse_conflict
from .tune import tune


def find_threshold(
    y_true: Any,
    y_score: Any,
    metric: MetricLike = "f1",
    *,
    average: str = "auto",
    per_label: bool | str = "auto",
    search: SearchLike = "exhaustive",
    constraints: ConstraintsLike = None,
    confidence: float | None = None,
    min_labels: int = 0,
    sample_weight: Any = None,
    pos_label: Any = None,
    groups: Any = None,
) -> ThresholdResult:
    """Find the threshold on scores that is best for a metric.

    A row is positive when ``score >= threshold``. The threshold lies midway between the two scores
    that it separates. Among cuts of equal value it makes the fewest errors, and then is the highest.
    Use scores of rows that the model was not trained on.

    Memory-mapped arrays are read a block at a time. Dask arrays, series and frames stay on their
    workers, and give the same result in a few passes, by the exhaustive search.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,), or 0/1 matrix of shape (n_rows, n_labels)
        The true labels. A matrix may be sparse.
    y_score : array-like or sparse matrix
        Any finite scores, where higher means more likely. For two classes the shape is (n,), (n, 1)
        or (n, 2), and a single column is the score of `pos_label`. Two columns count by their
        difference, unless one fixes the other, as with probabilities. Otherwise there is a column for
        each label, or for each class in sorted order. A frame's columns are matched by name.
    metric : str, callable or Metric, default="f1"
        A name, a formula over the counts, a function of the counts or of labels, or a scorer.
    average : {"auto", "binary", "micro", "macro", "weighted", "instance"}, default="auto"
        ``"auto"`` takes the metric's suffix, and else binary for two classes, micro for multilabel
        and macro for multiclass. ``"samples"`` is another name for ``"instance"``.
    per_label : bool or "auto", default="auto"
        Whether each label gets its own threshold. ``"auto"`` does so for macro and weighted averages.
    search : {"exhaustive", "smooth", "gradient", "auto"} or search object, default="exhaustive"
        ``"exhaustive"`` is the best cut on these rows, and ``"auto"`` the best we know for new data.
        Objects from :mod:`plugin_threshold.search` carry options.
    constraints : str or list of str, optional
        Targets that must hold on these rows, such as ``"recall >= 0.9"``. With a threshold per
        label they bind each label, and with a shared one the average.
    confidence : float, optional
        Make the constraints hold on new data with this probability, such as 0.95. It applies to
        recall, specificity, precision, NPV, their complements and the flag rate.
    min_labels : int, default=0
        The fewest labels that a row gets, for multilabel data.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row. Integer weights act as repeated rows.
    pos_label : label, optional
        The positive class of two. The default is the metric's own, and else the larger.
    groups : array-like of shape (n_rows,), optional
        Which rows belong together, such as those of one patient. With `confidence`, one row of
        each group then tunes the threshold, and the guarantee is for a row of a new group.

    Returns
    -------
    ThresholdResult
        The threshold, the value and counts that it reaches here, and the rule to deploy.

    Raises
    ------
    InfeasibleError
        If no threshold meets the constraints.

    Examples
    --------
    >>> result = find_threshold([0, 0, 1, 0, 1], [0.125, 0.25, 0.375, 0.5, 0.75], "f1")
    >>> result.threshold, result.value
    (0.3125, 0.8)
    >>> result.predict([0.3, 0.4])
    array([0, 1])
    """
    options = {
        "average": average,
        "per_label": per_label,
        "search": search,
        "constraints": constraints,
        "confidence": confidence,
        "min_labels": min_labels,
        "pos_label": pos_label,
    }
    if any(hasattr(type(column), "__dask_graph__") for column in (y_true, y_score, sample_weight)):
        from .._dask.partitions import tune_partitions

        return tune_partitions(y_true, y_score, metric, sample_weight, options)
    if is_large_file(y_true, y_score, sample_weight) and confidence is None and _is_exhaustive(search):
        # Whatever cannot be done block by block is done on the whole arrays.
        with contextlib.suppress(NeedsAllRows):
            return tune_blocks(MappedBlocks(y_true, y_score, sample_weight), y_true, y_score, metric, options)
    return tune(*prepare(y_true, y_score, metric, sample_weight, groups, **options))


def _is_exhaustive(search: SearchLike) -> bool:
    return isinstance(search, ExhaustiveSearch) or search == ExhaustiveSearch.name


def prepare(
    y_true: Any, y_score: Any, metric: MetricLike, sample_weight: Any, groups: Any = None, **options: Any
) -> tuple[Sample, Plan]:
    """Check labels, scores and the options of `make_plan`."""
    task, truth = with_unseen_classes(*read_labels(y_true, pos_label=options.get("pos_label")), y_score)
    plan = recall_plan(task, metric, **options)
    warn_if_reordered(y_true=y_true, y_score=y_score, sample_weight=sample_weight, groups=groups)
    sample = make_sample(
        plan.task, truth, y_score, sample_weight, groups=read_groups(groups, truth.shape[0]), to_tune=True
    )
    single_column = task.kind == "binary" and shape_of(y_score)[1:] != (2,)
    return replace(sample, truth=orient(plan, sample.truth, single_column=single_column)), plan


def threshold_curve(
    y_true: Any,
    y_score: Any,
    metrics: MetricLike | Sequence[MetricLike] | Mapping[str, MetricLike] = ("precision", "recall", "f1"),
    *,
    average: str = "auto",
    min_labels: int = 0,
    sample_weight: Any = None,
    pos_label: Any = None,
) -> dict[str, Array]:
    """Evaluate metrics at every distinct cut, from flagging everybody to flagging nobody.

    Parameters
    ----------
    y_true, y_score : array-like
        Labels and scores, of two classes or multilabel, as for :func:`find_threshold`. All labels
        share each threshold.
    metrics : metric, sequence of metrics or dict, default=("precision", "recall", "f1")
        What to evaluate. A dict gives the names. A black-box function is called once for every cut.
    average : str, default="auto"
        As for :func:`find_threshold`.
    min_labels : int, default=0
        The fewest labels that a row gets, for multilabel data.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    pos_label : label, optional
        The positive class of two. The default is the first metric's own that has one, and else the larger.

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
    named, asked_for = _named(metrics), pos_label
    if pos_label is None and (task := read_labels(y_true)[0]).kind == "binary":
        pos_label = next((own for m in named.values() if (own := own_pos_label(m, task)) is not None), None)
    sample, base = prepare(
        y_true, y_score, "f1", sample_weight, per_label=False, min_labels=min_labels, pos_label=pos_label
    )
    if sample.task.kind == "multiclass":
        raise ValueError("Several classes have weights and no threshold to sweep. Pass one class against the rest.")
    curves: dict[str, Array] = {}
    for name, metric in named.items():
        native = recognise(metric, sample.task)
        refuse_conflict(sample.task, metric, native, asked_for)
        measure = make_measure(native or metric, sample.task, average)
        plan = Plan(make_objective(measure), ExhaustiveSearch(), min_labels=base.min_labels)
        problem = binary_problem(sample, plan) if sample.task.kind == "binary" else shared_problem(sample, plan)
        if not curves:
            tally = problem.cells.tally()
            curves["threshold"] = thresholds_of_cuts(tally.scores)
        curves[name] = np.array(problem.sweep(measure, tally).value)
    return curves


def _named(metrics: Any) -> dict[str, Metric]:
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
