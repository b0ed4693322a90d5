"""Finding a threshold from scores alone, in memory or out of it."""

import contextlib
from dataclasses import replace
from typing import Any

from ._errors import NeedsAllRows
from ._inputs.options import Options
from ._inputs.sample import Inputs, Layout
from ._out_of_core.blocks import MappedBlocks, is_large_file
from ._out_of_core.tune import tune_blocks
from ._population.population import read_population
from ._population.tune import tune_population
from ._progress import verbosely
from ._rule.result import ThresholdResult
from ._tuning.read import read_for_tuning
from ._tuning.tune import tune
from ._tuning.unlabelled import tune_without_labels
from .forms._base import FormLike
from .metrics._constraints import ConstraintsLike
from .metrics._metric import MetricLike
from .search import read_search
from .search._base import SearchLike


def find_threshold(
    y_true: Any,
    y_score: Any,
    metric: MetricLike = "f1",
    *,
    average: str = "auto",
    per_label: bool | str = "auto",
    form: FormLike = "auto",
    search: SearchLike | None = None,
    constraints: ConstraintsLike = None,
    confidence: float | None = None,
    direction: str | None = None,
    min_labels: int = 0,
    max_labels: int | None = None,
    on_infeasible: str = "raise",
    ignore_label: Any = None,
    label_axis: int | None = None,
    batches: bool = False,
    positive_rate: float | None = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    groups: Any = None,
    segments: Any = None,
    population: Any = None,
    verbose: int = 0,
) -> ThresholdResult:
    """Find the threshold on scores that is best for a metric.

    A row is positive when ``score >= threshold``. The threshold lies midway between the two scores
    that it separates. Among thresholds of equal value it makes the fewest errors, and then is the highest.
    Use scores of rows that the model was not trained on.

    Memory-mapped arrays are read a block at a time. Dask arrays, series and frames stay on their
    workers, and give the same result in a few passes, by the exhaustive search.

    Most jobs need only the labels, the scores and a metric. The other parameters come in four groups:

    - what the rows stand for, from `sample_weight` to `population`;
    - the kind of rule, from `form` to `segments`;
    - several labels or classes, from `average` to `on_infeasible`;
    - the shape of the input, from `ignore_label` to `batches`.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,), or 0/1 matrix of shape (n_rows, n_labels)
        The true labels. A matrix may be sparse. It may be None if the goal needs no labels, as the flag rate does not.
    y_score : array-like or sparse matrix
        Any scores, where higher means more likely. For two classes the shape is (n,), (n, 1)
        or (n, 2), and a single column is the score of `pos_label`. Two columns count by their
        difference, unless one fixes the other, as with probabilities. Otherwise there is a column for
        each label, or for each class in sorted order. A frame's columns are matched by name.

        With three axes or more, the first is the row, and the others are its cells, except for any axis of labels or
        classes. A score of -inf (inf with ``direction="lower"``) marks a row that is never flagged.
    metric : str, callable or Metric, default="f1"
        A name, a formula over the counts, a function of the counts or of labels, or a scorer.
    constraints : str, list of str or dict, optional
        Targets that must hold on these rows, such as ``"recall >= 0.9"``. With a threshold per
        label they bind each label, and with a shared one the average. A dict gives targets by the name or the
        index of a label, and its key ``"*"`` serves the other labels.
    confidence : float, optional
        Make the constraints hold on new data with this probability, such as 0.95. It applies to
        recall, specificity, precision, NPV, their complements and the flag rate.
    search : {"exhaustive", "smooth", "gradient", "auto"} or search object, optional
        ``"exhaustive"`` is the best threshold on these rows, and ``"auto"`` the best we know for new data. The default
        is the first, except for a label matrix in memory with a threshold per label, where exact thresholds mostly
        fit noise. Objects from :mod:`plugin_threshold.search` carry options.
    pos_label : label, optional
        The positive class of two. The default is the metric's own, that of a pair such as 0/1 or no/yes, or the label
        that sorts last if it is clearly the rarer. Otherwise it must be given, unless nothing depends on it.

    Other Parameters
    ----------------
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row. Integer weights act as repeated rows.
    groups : array-like of shape (n_rows,), optional
        Which rows belong together, such as those of one patient. With `confidence`, one row of
        each group then tunes the threshold, and the guarantee is for a row of a new group.
    positive_rate : float, optional
        The share of positives where the rule will run, if these rows have another. The two classes are weighted to it.
    population : array-like, optional
        The scores of all rows, the labelled ones included. The labelled rows may then have been chosen by their score,
        and the value, the counts and the constraints are those to expect of all rows. It is for two classes. With
        `segments`, pass the pair ``(scores, segments)``.
    form : str or form object, default="auto"
        The kind of rule. ``"auto"`` is one threshold, one per label, or a weight for each of several classes. The
        others are ``"grades"``, ``"abstain"``, ``"segments"`` and ``"relative"``, or objects from
        :mod:`plugin_threshold.forms` that carry options.
    direction : {"higher", "lower"}, optional
        With ``"lower"``, a row is positive when ``score <= threshold``. Thresholds stay in the units of the scores.
        The default is ``"higher"``, but scores that clearly run the other way are then refused.
    segments : array-like of shape (n_rows,), optional
        The segment of each row, such as its region. Each segment gets a threshold; see :class:`~.forms.Segments`.
    average : {"auto", "binary", "micro", "macro", "weighted", "instance"}, default="auto"
        ``"auto"`` takes the metric's suffix, and else binary for two classes, micro for multilabel
        and macro for multiclass. ``"samples"`` is another name for ``"instance"``.
    per_label : bool or "auto", default="auto"
        Whether each label gets its own threshold. ``"auto"`` does so for macro and weighted averages.
    min_labels : int, default=0
        The fewest labels that a row gets, for multilabel data.
    max_labels : int, optional
        The most labels that a row gets. It keeps those with the highest scores.
    on_infeasible : {"raise", "never"}, default="raise"
        With ``"never"``, a label or segment that cannot meet its own target is never flagged, and the result's
        ``infeasible`` lists it.
    ignore_label : label, optional
        Rows, or cells of a label matrix, with this label are unknown and count nowhere. It is often NaN or -100.
    label_axis : int, optional
        For scores of three axes or more, the axis of the labels, as 1 is for masks of shape (N, C, H, W). An axis of
        classes, which `y_true` lacks, needs it only where the shapes leave a doubt.
    batches : bool, default=False
        Whether `y_true` and `y_score` are lists of batches, to be joined along their first axis. They may differ in
        size. Weights, groups and segments may come in batches too.
    verbose : int, default=0
        Above 0, write to standard error how far the work has come, every few seconds.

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
    inputs = Inputs(y_true, y_score, sample_weight, groups, segments, layout=Layout(label_axis, batches))
    options = Options(
        metric=metric,
        average=average,
        per_label=per_label,
        form=form,
        search=search,
        constraints=constraints,
        confidence=confidence,
        direction=direction,
        min_labels=min_labels,
        max_labels=max_labels,
        on_infeasible=on_infeasible,
        ignore_label=ignore_label,
        pos_label=pos_label,
        positive_rate=positive_rate,
    )
    with verbosely(verbose, "Tuning"):
        if y_true is None:
            if population is not None:
                raise ValueError("population goes with labels. Without any, pass all the scores as y_score.")
            return tune_without_labels(inputs, options)
        if population is not None:
            sample, plan = read_for_tuning(inputs, options)
            return tune_population(read_population(population, sample, plan), plan)
        if any(hasattr(type(column), "__dask_graph__") for column in (y_true, y_score, sample_weight)):
            from ._out_of_core.dask import tune_partitions

            return tune_partitions(inputs, _for_blocks(inputs, options))
        if _suits_blocks_of_a_file(inputs, options):
            # Whatever cannot be done block by block is done on the whole arrays.
            with contextlib.suppress(NeedsAllRows):
                return tune_blocks(MappedBlocks(y_true, y_score, sample_weight), inputs, _for_blocks(inputs, options))
        sample, plan = read_for_tuning(inputs, options)
        return tune(sample, plan)


def _suits_blocks_of_a_file(inputs: Inputs, options: Options) -> bool:
    """Say whether the inputs are a large file that the search can read a block at a time."""
    if not is_large_file(inputs.y_true, inputs.y_score, inputs.sample_weight):
        return False
    options = _for_blocks(inputs, options)
    further = (options.confidence, options.ignore_label, options.positive_rate)
    is_plain = options.form == "auto" and all(option is None for option in further) and inputs.layout == Layout()
    return is_plain and read_search(options.search).is_exact


def _for_blocks(inputs: Inputs, options: Options) -> Options:
    """Fill in the search, which on blocks of rows is the exhaustive one, and the form that any segments stand for."""
    if options.search is None:
        options = replace(options, search="exhaustive")
    if inputs.segments is not None:
        options = replace(options, form="segments")
    return options
