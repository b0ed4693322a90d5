"""Finding out which named metric a scorer computes, by calling it on small made-up labels."""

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

_AVERAGES = {
    "binary": (None, "macro", "weighted"),
    "multiclass": (None, "weighted", "micro"),
    "multilabel": ("micro", "macro", "weighted", "instance"),
}
# Made-up labels are dense, which extreme multilabel data could not afford at full width.
_MAX_PROBE_LABELS = 50
_ONE_BY_DEFAULT = re.compile(r"make_scorer\((f1|fbeta|jaccard|precision|recall)_score,(?!.*average=(?!binary))")

_Probe = tuple[Array, Array]


def recognise(metric: BaseMetric, task: Task) -> Metric | None:
    """The metric of the counts that a scorer, or a function of scikit-learn's, agrees with."""
    if metric._style == "counts" or not (metric._style == "scorer" or sklearn_name(metric.definition)):  # type: ignore[arg-type]
        return None
    if task.kind == "multilabel":
        if "labels" in keywords_of(metric.definition) or "labels=" in str(metric):  # type: ignore[arg-type]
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
    """The positive class that a metric names itself. A scorer shows its arguments only in its repr."""
    if metric._style != "scorer" or task.kind != "binary":
        return metric.pos_label
    shown = "pos_label=1)" if takes_one_by_default(metric) else repr(metric.definition)
    named = (c for c in task.classes.tolist() for end in ",)" if f"pos_label={c}{end}" in shown)
    return next(named, metric.pos_label)


def takes_one_by_default(metric: BaseMetric) -> bool:
    """Whether the metric is a scorer of scikit-learn's that judges the class 1 because it was told no other."""
    shown = repr(metric.definition) if metric._style == "scorer" else ""
    return "pos_label=" not in shown and _ONE_BY_DEFAULT.match(shown) is not None


def _probes(task: Task) -> Iterator[_Probe]:
    """Predictions of several qualities, and then those at which metrics divide by zero."""
    random, n_classes = np.random.default_rng(0), len(task.classes)
    truth: Array
    guess: Array
    for n_rows, error_rate in ((41, 0.3), (67, 0.6), (53, 0.15)):
        if task.kind == "multiclass":
            truth = np.r_[np.arange(n_classes), random.integers(n_classes, size=n_rows) ** 2 // n_classes]
            guess = random.integers(n_classes, size=len(truth))
        else:
            shape = (n_rows,) if task.kind == "binary" else (n_rows, n_classes)
            truth, guess = random.random(shape) < 0.35, random.random(shape) < 0.6
        yield truth, np.where(random.random(truth.shape) < error_rate, guess, truth)
    if task.kind == "multilabel":
        truth = truth.copy()
        truth[0] = truth[:, 0] = False
    yield truth, np.zeros_like(truth)
    yield truth, np.ones_like(truth)


def _candidates(metric: BaseMetric, task: Task, probe: _Probe, value: float) -> Iterator[Metric]:
    """Named metrics that may give `value` on the first probe, with each meaning of 0/0."""
    sides = [task.pos_label, task.neg_label] if task.kind == "binary" else [None]
    if task.kind == "multiclass" and (task.graded or task.classes.dtype.kind not in "OU"):
        yield from map(Metric, WEIGHTED_KAPPAS)
    names = [
        "f1",
        *(name for name in FORMULAS if name != "abstain_rate"),
        *(f_beta_name(beta) for beta in _betas(metric, task, probe, value)),
    ]
    for side, name, average in product(sides, names, _AVERAGES[task.kind]):
        signed = name if value >= 0 or name not in LOSSES else f"-{name}"
        if (signed in LOSSES) == metric.greater_is_better or (average and side != sides[0]):
            continue
        candidate = Metric(signed, average=average)
        candidate.pos_label = None if side == sides[0] else side
        # Only label matrices meet a division by zero in an ordinary probe.
        if task.kind == "multilabel" or _agrees(average_metric(candidate, task), [probe], np.array([value])):
            yield from (Metric(candidate, zero_division=fill) for fill in (0.0, 1.0, -1.0, np.nan))


def _betas(metric: BaseMetric, task: Task, probe: _Probe, value: float) -> list[float]:
    """Values of beta to try: the one in the scorer's repr, and the one that fits the probe."""
    shown = str(metric).partition("beta=")[2].replace(")", ",").partition(",")[0]
    betas = [float(shown)] if shown.replace(".", "", 1).isdigit() else []
    if task.kind == "binary":
        counts = count_decisions(*probe)
        if (gap := value * counts.ap - counts.tp) != 0:
            betas.append(round(max((counts.tp - value * counts.pp) / gap, 0) ** 0.5, 10))
    return [beta for beta in betas if 0 < beta < 1e6]


def _agrees(metric: AveragedMetric, probes: list[_Probe], seen: Array) -> bool:
    pairs = zip(probes, seen, strict=True)
    return all(np.isclose(metric.of_decisions(*p), v, rtol=1e-9, atol=1e-12, equal_nan=True) for p, v in pairs)
