"""What an estimator keeps of its held-out rows: some of the rows in memory, and only their counts in a pickle."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._counts.binned import count_in_bins
from .._inputs.labels import Task
from .._inputs.sample import Sample, at_known_rate, length_of
from .._rule.rule import DecisionRule
from .._types import Array

MAX_ROWS = 50_000
MAX_SCORES = 1_000_000
_COLUMNS = ("truth", "scores", "weight", "row_ids", "metric_params", "groups", "segments", "unknown")
# The models' own thresholds, for margins and for probabilities.
_UNTUNED = (0.0, 0.5)

NO_ROWS = "A pickled estimator holds no rows, and this needs more than the counts of two classes. Pass X and y."


class Kept(NamedTuple):
    """Rows that stand for the held-out ones.

    If they are an excerpt, `stands_for` is the number of all. Unless they are the very rows, `printed` has the rule's
    short numbers for those.
    """

    sample: Sample
    stands_for: int | None
    printed: Any


def keep_excerpt(sample: Sample, rule: DecisionRule | None) -> dict[str, Any]:
    """Return all rows if they are few. Else an equal number from each class, weighted to stand for the rest."""
    limit = max(1, min(MAX_ROWS, MAX_SCORES * len(sample) // max(sample.scores.size, 1)))
    n_rows = None
    printed = None
    if len(sample) > limit:
        printed = None if rule is None else rule._short_numbers(sample.scores)
        n_rows = len(sample) if sample.row_ids is None else len(np.unique(sample.row_ids))
        sample = _draw_from_each_class(sample, limit)
    columns = {name: getattr(sample, name) for name in _COLUMNS}
    # A model may hand back a view of X as its scores.
    return columns | {"scores": sample.scores.copy(), "n_rows": n_rows, "printed": printed}


def without_rows(task: Task, kept: dict[str, Any] | None, rule: DecisionRule | None) -> dict[str, Any] | None:
    """Count each class over bins of the kept scores, for a pickle. Return None if bins cannot stand for them."""
    if kept is None or are_counts(kept):
        return kept
    sample, stands_for, printed = open_kept(task, kept)
    are_independent = sample.groups is None and sample.row_ids is None
    if task.kind != "binary" or not are_independent or sample.segments is not None or sample.has_amounts():
        return None

    thresholds = np.array(_UNTUNED)
    if rule is not None:
        thresholds = np.append(thresholds, rule.threshold)
        if printed is None:
            printed = rule._short_numbers(sample.scores)
    scores, counts = count_in_bins(sample.scores, sample.truth, thresholds)
    return {
        "scores": scores,
        "counts": counts,
        "class_weights": _class_weights(sample),
        **_shared_params(sample),
        "n_rows": stands_for,
        "printed": printed,
    }


def open_kept(task: Task, kept: dict[str, Any] | None) -> Kept:
    """Return the rows that `keep_excerpt` kept, or rows with the counts of `without_rows`."""
    if kept is None:
        raise ValueError(NO_ROWS)
    if are_counts(kept):
        sample = _rows_of_counts(task, kept)
    else:
        sample = Sample(task, **{name: kept[name] for name in _COLUMNS})
    # The rule may have another positive rate than the fit had.
    return Kept(at_known_rate(sample), kept["n_rows"], kept["printed"])


def are_counts(kept: dict[str, Any] | None) -> bool:
    """Say whether only counts were kept."""
    return kept is not None and "counts" in kept


def _draw_from_each_class(sample: Sample, limit: int) -> Sample:
    """Draw `limit` rows, evenly from the classes, and weight each for the rows that it stands for."""
    if sample.task.kind == "multilabel":
        strata = np.zeros(len(sample), np.intp)
    else:
        strata = sample.truth.astype(np.intp)
    sizes = np.bincount(strata)
    # The smallest classes go first, so that the others share what those leave.
    quotas = sizes.copy()
    room = limit
    for done, stratum in enumerate(np.argsort(sizes)):
        quotas[stratum] = min(sizes[stratum], max(1, room // (len(sizes) - done)))
        room -= quotas[stratum]
    random = np.random.default_rng(0)
    drawn = [random.choice(np.flatnonzero(strata == s), quota, replace=False) for s, quota in enumerate(quotas)]
    rows = np.concatenate(drawn)
    excerpt = sample.take(rows)
    stands_for = sizes[strata[rows]] / quotas[strata[rows]]
    return replace(excerpt, weight=stands_for if excerpt.weight is None else stands_for * excerpt.weight)


def _class_weights(sample: Sample) -> Array | None:
    """Return the weight that all negatives share, and that of all positives."""
    if sample.weight is None:
        return None
    weights = np.ones(2)
    weights[sample.truth.astype(np.intp)] = sample.weight
    return weights


def _shared_params(sample: Sample) -> dict[str, dict[str, Any]]:
    """Return the metric's further arguments: the one value of those that are given for each row, and the others."""
    of_each_row = {}
    of_all_rows = {}
    for name, values in sample.metric_params.items():
        if length_of(values) == len(sample):
            of_each_row[name] = np.asarray(values)[:1].copy()
        else:
            of_all_rows[name] = values
    return {"of_each_row": of_each_row, "of_all_rows": of_all_rows}


def _rows_of_counts(task: Task, kept: dict[str, Any]) -> Sample:
    """Make rows that have the kept counts, each at the score of its bin."""
    counts = kept["counts"].ravel()
    cells = np.repeat(np.arange(len(counts)), counts)
    bins, classes = np.divmod(cells, 2)
    weight = None if kept["class_weights"] is None else kept["class_weights"][classes]
    params = {name: np.repeat(value, len(cells), axis=0) for name, value in kept["of_each_row"].items()}
    return Sample(task, classes == 1, kept["scores"][bins], weight, metric_params=params | kept["of_all_rows"])
