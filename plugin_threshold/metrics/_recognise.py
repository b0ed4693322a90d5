"""Finding out which named metric a scorer computes, by calling it on small random labels."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from .._counts.confusion import count_decisions
from .._inputs.labels import Task
from .._types import Array
from ._averaged_metric import AveragedMetric, average_metric
from ._base import BaseMetric
from ._callables import keywords_of, sklearn_name
from ._metric import Metric
from ._named import FORMULAS, LOSSES, WEIGHTED_KAPPAS, f_beta_name

# Values this close agree. Users guard a division by adding a number such as 1e-7, and some compute in float32.
TOLERANCE = 5e-7
_AVERAGES = {
    "binary": (None, "macro", "weighted"),
    "multiclass": (None, "weighted", "micro"),
    "multilabel": ("micro", "macro", "weighted", "instance"),
}
# Those labels are dense, which extreme multilabel data could not afford at full width.
_MAX_PROBE_LABELS = 50
_ONE_BY_DEFAULT = re.compile(r"make_scorer\((f1|fbeta|jaccard|precision|recall)_score,(?!.*average=(?!binary))")
_BETA = re.compile(r"beta=(\d+\.?\d*)[,)]")

_Probe = tuple[Array, Array]


def recognise(metric: BaseMetric, task: Task) -> Metric | None:
    """Return the metric of the counts that a scorer, or a function of scikit-learn's, agrees with."""
    if metric._style == "scorer" or (metric._style == "labels" and sklearn_name(metric.definition)):  # type: ignore[arg-type]
        return match_named(metric, task)
    return None


def match_named(metric: BaseMetric, task: Task) -> Metric | None:
    """Find the named metric that any function of labels agrees with on some invented rows."""
    if task.kind == "multilabel":
        names_its_labels = "labels" in keywords_of(metric.definition) or "labels=" in str(metric)  # type: ignore[arg-type]
        if names_its_labels:
            return None
        task = Task("multilabel", task.classes[:_MAX_PROBE_LABELS])
    task = replace(task, undecided=None)
    probes = list(_probes(task))
    black_box = average_metric(metric, task)
    try:
        with warnings.catch_warnings(action="ignore"):
            seen = np.array([black_box.of_decisions(*probe) for probe in probes])
    except Exception:  # It may need the real rows. A real fault shows again on those.
        return None
    for candidate in _candidates(metric, task, probes[0], seen[0]):
        if _agrees(average_metric(candidate, task), probes, seen):
            return candidate
    return None


def own_pos_label(metric: BaseMetric, task: Task) -> Any:
    """Find the positive class that a metric names itself, or None.

    A scorer's repr is the only public view of its arguments. Calling it cannot tell, if it is the user's own function.
    """
    if metric._style != "scorer" or task.kind != "binary":
        return metric.pos_label
    shown = "pos_label=1)" if takes_one_by_default(metric) else repr(metric.definition)
    for label in task.classes.tolist():
        if f"pos_label={label}," in shown or f"pos_label={label})" in shown:
            return label
    return metric.pos_label


def takes_one_by_default(metric: BaseMetric) -> bool:
    """Say whether the metric is a scorer of scikit-learn's that judges the class 1 because it was told no other."""
    shown = repr(metric.definition) if metric._style == "scorer" else ""
    return "pos_label=" not in shown and _ONE_BY_DEFAULT.match(shown) is not None


def _probes(task: Task) -> Iterator[_Probe]:
    """Yield predictions of several qualities, and then those at which metrics divide by zero."""
    random = np.random.default_rng(0)
    n_classes = len(task.classes)
    truth: Array
    guess: Array
    for n_rows, error_rate in ((41, 0.3), (67, 0.6), (53, 0.15)):
        if task.kind == "multiclass":
            truth = np.r_[np.arange(n_classes), random.integers(n_classes, size=n_rows) ** 2 // n_classes]
            guess = random.integers(n_classes, size=len(truth))
        else:
            shape = (n_rows,) if task.kind == "binary" else (n_rows, n_classes)
            truth = random.random(shape) < 0.35
            guess = random.random(shape) < 0.6
        yield truth, np.where(random.random(truth.shape) < error_rate, guess, truth)
    if task.kind == "multilabel":
        truth = truth.copy()
        truth[0] = truth[:, 0] = False
    yield truth, np.zeros_like(truth)
    yield truth, np.ones_like(truth)


def _candidates(metric: BaseMetric, task: Task, probe: _Probe, value: float) -> Iterator[Metric]:
    """Yield the named metrics that may give `value` on the first probe, with each meaning of 0/0."""
    if task.kind == "multiclass" and (task.graded or task.classes.dtype.kind not in "OU"):
        yield from map(Metric, WEIGHTED_KAPPAS)
    names = ["f1", *FORMULAS, *map(f_beta_name, _betas(metric, task, probe, value))]
    names.remove("abstain_rate")
    # A scorer of two classes may judge the negative one.
    pos_labels = [None, task.neg_label] if task.kind == "binary" else [None]

    # Cells take no average over their two classes, which would read as one over labels.
    averages = [None] if task.kind == "binary" and task.scores_are_cells else _AVERAGES[task.kind]

    for pos_label, name, average in product(pos_labels, names, averages):
        # A scorer negates a loss.
        signed = f"-{name}" if value < 0 and name in LOSSES else name
        has_same_direction = (signed not in LOSSES) == metric.greater_is_better
        if not has_same_direction or (average and pos_label is not None):
            continue
        candidate = Metric(signed, average=average)
        candidate.pos_label = pos_label
        # Only label matrices meet a division by zero in an ordinary probe.
        if task.kind == "multilabel" or _agrees(average_metric(candidate, task), [probe], np.array([value])):
            for zero_division in (0.0, 1.0, -1.0, np.nan):
                yield Metric(candidate, zero_division=zero_division)


def _betas(metric: BaseMetric, task: Task, probe: _Probe, value: float) -> list[float]:
    """List the values of beta to try: the one in the scorer's repr, and the one that fits the probe."""
    betas = [float(shown) for shown in _BETA.findall(str(metric))]
    if task.kind == "binary":
        # Solve value = (1 + b) * tp / (b * ap + pp) for b, the square of beta.
        counts = count_decisions(*probe)
        denominator = value * counts.ap - counts.tp
        if denominator != 0:
            square = (counts.tp - value * counts.pp) / denominator
            betas.append(round(max(square, 0) ** 0.5, 10))
    return [beta for beta in betas if 0 < beta < 1e6]


def _agrees(metric: AveragedMetric, probes: list[_Probe], seen: Array) -> bool:
    for (truth, decided), value in zip(probes, seen, strict=True):
        if not np.isclose(metric.of_decisions(truth, decided), value, rtol=TOLERANCE, atol=1e-12, equal_nan=True):
            return False
    return True
