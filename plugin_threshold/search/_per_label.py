"""A threshold for each label, for a macro or weighted average.

Such an average is best when each label is, so the thresholds are tuned separately (Koyejo, Natarajan, Ravikumar and
Dhillon, NeurIPS 2015). Any other average ties them together, which is in `_joint_labels.py`.
"""

import functools
from collections.abc import Callable, Mapping

import numpy as np

from .._calibration.smoothed import Smoothed
from .._counts.cells import Cells
from .._counts.cuts import flag
from .._counts.matrix import matrix_cells
from .._counts.tally import Tally, blocks_of_parts
from .._errors import InfeasibleError, argument, listed
from .._inputs.arrays import dense
from .._inputs.labels import Task
from .._inputs.sample import Sample
from .._progress import progress
from .._types import Array
from ..metrics._objective import Objective
from ..metrics._ties import NO_CUT
from ._base import Search
from ._exhaustive import CELLS_TO_PRUNE, ExhaustiveSearch
from ._multilabel import above_all_scores, find_or_skip, search_shared_threshold
from ._plug_in import plug_in
from ._problem import Found, Problem
from ._pull import pull_together
from ._sweep import Sweep

_MOST_REASONS = 3


def search_each_label(sample: Sample, objective: Objective, search: Search, on_infeasible: str) -> Found:
    """Find each label's threshold, judged on that label alone. The thresholds have shape (n_labels,)."""

    @functools.cache
    def shared_threshold() -> float:
        return search_shared_threshold(sample, Objective(objective.metric), ExhaustiveSearch()).threshold

    labels = matrix_cells(sample, by_label=True)
    label_objective = objective.for_one_label()

    # Search all labels at once. That leaves NaN for those that need a search of their own.
    thresholds = np.full(labels.n_parts, np.nan)
    if not objective.metric.is_black_box and len(labels.scores):
        thresholds = _search_at_once(labels, label_objective, search, shared_threshold)

    # A label with no scores says nothing of its threshold, but may still miss its targets.
    is_empty = labels.sizes == 0
    if is_empty.any():
        without_scores = shared_threshold() if search.smooths else above_all_scores(sample)
        thresholds[is_empty] = np.nan if objective.constraints else without_scores

    # Search the rest one by one. A curve has been tried for them already.
    search_alone = ExhaustiveSearch() if search.smooths else search
    results = []
    faults = {}
    for label in progress(np.flatnonzero(np.isnan(thresholds)).tolist(), "label"):
        try:
            found = find_or_skip(search_alone, label_problem(sample, label_objective, labels, label), sample)
        except InfeasibleError as error:
            faults[label] = error
            thresholds[label] = np.inf
            continue
        results.append(found)
        thresholds[label] = without_scores if is_empty[label] else found.threshold
    if on_infeasible == "raise":
        require_feasible(sample.task, faults)

    joined = Found.join(results) if results else Found(thresholds, "exhaustive", exact=True)
    if len(results) < labels.n_parts:
        joined = joined._replace(counts=None)
    if search.smooths:
        joined = joined._replace(search=search.name, exact=False)
    return joined._replace(threshold=thresholds)


def label_problem(sample: Sample, objective: Objective, labels: Cells, label: int) -> Problem:
    """Pose the choice of one label's threshold. The `objective` is that of one label."""
    cells = labels.part(label)
    objective = objective.of_label(label)
    if not objective.metric.is_black_box:
        return Problem(cells, objective)
    truth = dense(sample.truth[:, [label]]).ravel()

    def call(threshold: float) -> float:
        decided = np.zeros(len(truth), dtype=bool)
        decided[labels.rows_of(label)] = flag(cells.scores, threshold)
        return objective.metric.of_decisions(truth, decided, sample.weight, sample.metric_params)

    return Problem(cells, objective, call=call)


def require_feasible(task: Task, faults: Mapping[int, InfeasibleError]) -> None:
    """Name every label that cannot meet its targets, and say why for the first few."""
    if not faults:
        return
    sentences = []
    if len(faults) > 1:
        names = task.labels_at(np.isin(task.classes, list(faults)))
        sentences.append(f"{len(names):,} labels cannot meet their targets: {listed(names, 500)}.")
    for label in sorted(faults)[:_MOST_REASONS]:
        sentences.append(f"For {task.describe_label(label)}: {faults[label]}")
    sentences.append(f"To never give such labels, pass {argument('on_infeasible', 'never')}.")
    raise InfeasibleError(" ".join(sentences))


def _search_at_once(labels: Cells, objective: Objective, search: Search, shared: Callable[[], float]) -> Array:
    """Find the thresholds that one pass over all labels can, and NaN for others. `shared` gives one for all."""
    smoothed = search.smooth(labels, binned=not objective.constraints)
    if smoothed is not None:
        thresholds = _smooth_thresholds(smoothed, objective)
        return _for_rarest_labels(thresholds, labels, smoothed, objective, shared)

    thresholds = np.full(labels.n_parts, np.nan)
    if search.sweeps and len(labels.scores) < CELLS_TO_PRUNE * labels.n_parts:
        for first, stop in progress(blocks_of_parts(labels.starts), "block of labels"):
            tally = Tally.of(labels.between(first, stop))
            thresholds[first:stop] = tally.thresholds(plug_in(Sweep(tally, objective), labels=range(first, stop)))
    return thresholds


def _smooth_thresholds(smoothed: Smoothed, objective: Objective) -> Array:
    """Choose each label's threshold on its curve, a block of labels at a time. It is NaN where that fails."""
    thresholds = np.empty(smoothed.tally.n_parts)
    for first, stop in blocks_of_parts(smoothed.tally.starts):
        block = smoothed.between(first, stop)
        labels = range(first, stop)
        sweep = Sweep(block.tally, objective)
        cuts = plug_in(sweep, block, labels)
        # Where a curve is not trusted the exact cut decides, and bins may hide that.
        is_binned = not np.array_equal(block.tally.highest, block.tally.scores)
        if (cuts == NO_CUT).any() and not is_binned:
            cuts = np.where(cuts == NO_CUT, plug_in(sweep, labels=labels), cuts)
        thresholds[first:stop] = block.tally.thresholds(cuts)
    return thresholds


def _for_rarest_labels(
    thresholds: Array, labels: Cells, smoothed: Smoothed, objective: Objective, shared: Callable[[], float]
) -> Array:
    """Replace the thresholds of the labels without targets whose positives say little or nothing."""
    tally = smoothed.tally
    has_no_target = np.array([not objective.constraints.of_label(label) for label in range(labels.n_parts)])
    n_positives = labels.count_positives()

    # A label's only positive has its lowest score when a fold's model never saw one. Catching it would flag every row.
    lowest_is_positive = tally.positives.take(tally.starts[:-1], mode="clip") > 0
    is_lost = has_no_target & (n_positives == 1) & lowest_is_positive
    thresholds[is_lost] = tally.thresholds(tally.last_cuts)[is_lost]

    thresholds = pull_together(thresholds, smoothed, objective, has_no_target & ~is_lost & ~np.isnan(thresholds))

    is_absent = has_no_target & (n_positives == 0)
    if is_absent.any():
        thresholds[is_absent] = shared()
    return thresholds
