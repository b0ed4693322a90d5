"""The numbers behind the pictures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._assessment.bootstrap import Bootstrap
from .._assessment.case import Case
from .._counts.confusion import Confusion
from .._rule.rule import DecisionRule
from .._rule.words import short_numbers, show_number
from .._tuning.tune import value_of
from .._types import Array
from ..metrics._averages import Mean
from ..metrics._measure import count_task
from ..metrics._metric import Metric
from ..metrics._undefined import choose_stand_in
from ._axis import Axis
from ._sweep import Sweep

# About how many cells the band may go through, in all of its cuts.
_BAND_BUDGET = 5e6


@dataclass(kw_only=True, eq=False, repr=False)
class Findings:
    """What `ThresholdDisplay` keeps and describes. Its private fields say how to draw and name the rest."""

    metric: str
    threshold: Any
    value: float
    baseline_threshold: Any
    baseline: float | None
    curve: dict[str, Array] | None
    labels: dict[str, Array] | None
    level: float | None
    _label_metric: str = ""
    _axis: Axis = Axis(0.0, 1.0)  # noqa: RUF009
    _is_stepped: bool = True
    _average: str = "binary"
    _target: str | None = None
    _rates: tuple[float, float] = (np.nan, np.nan)
    # The numbers to print for the chosen rule and the default one, which decide every row as the real ones do.
    _numbers: Any = None
    _baseline_numbers: Any = None

    def _show(self, threshold: float) -> str:
        """A shared threshold as text."""
        for real, short in ((self.threshold, self._numbers), (self.baseline_threshold, self._baseline_numbers)):
            if isinstance(short, float) and real == threshold:
                return show_number(short)
        return show_number(threshold)


def sweep_of(case: Case) -> Sweep | None:
    """The sweep, unless there is no score for a threshold to move."""
    sweep = None if case.rule.kind == "multiclass" else Sweep(case)
    return sweep if sweep is not None and len(sweep.edges) else None


def find(case: Case, sweep: Sweep | None, level: float | None, random_state: Any) -> Findings:
    """Compute everything that can be drawn for a case."""
    sample, measure, baseline = case.sample, case.plan.measure, case.baseline
    findings = Findings(
        metric=str(case.rule.metric),
        threshold=case.rule.threshold,
        value=value_of(case.rule, sample, measure),
        baseline_threshold=None if baseline is None else baseline.threshold,
        baseline=None if baseline is None else value_of(baseline, sample, measure),
        curve=None,
        labels=None,
        # A band would call a black box hundreds of times at each cut.
        level=None if measure.is_black_box else level,
        _numbers=case.numbers,
        _baseline_numbers=None if baseline is None else short_numbers(baseline, sample.scores),
    )
    if sweep is not None:
        _add_curve(findings, sweep, random_state)
    if sample.task.kind != "binary":
        _add_labels(findings, case)
    return findings


def counts_of(case: Case, rule: DecisionRule) -> Confusion:
    """A rule's counts: one matrix for two classes, else one per label or class."""
    sample = case.sample
    return count_task(sample.task, sample.truth, rule._decide(sample.scores), sample.weight)


def _add_curve(findings: Findings, sweep: Sweep, random_state: Any) -> None:
    case = sweep.case
    marks = [cut for cut in (findings.threshold, findings.baseline_threshold) if isinstance(cut, float)]
    findings._axis = sweep.axis(marks)
    edges = sweep.thin(findings._axis)
    findings.curve = curve = sweep.at(np.union1d(edges, marks))
    if findings.level is not None:
        curve["low"], curve["high"] = _band(case, curve, marks, findings.level, random_state)
    findings._is_stepped = len(edges) == len(sweep.edges) or not case.plan.measure.is_black_box
    findings._average = sweep.average
    findings._rates = sweep.rates_of(case.rule)
    if constraints := sweep.objective.constraints:
        level = sweep.objective.confidence
        confidence = "" if level is None else f" with {100 * level:g}% confidence"
        findings._target = " and ".join(constraint.text for constraint in constraints) + confidence


def _band(case: Case, curve: dict[str, Array], marks: list[float], level: float, seed: Any) -> tuple[Array, Array]:
    """The bootstrap interval at some cuts. Between them, its distance from the curve is interpolated."""
    sample, thresholds, value = case.sample, curve["threshold"], curve["value"]
    bootstrap = Bootstrap(sample, np.random.default_rng(check_random_state(seed).randint(2**31)))
    cost = sample.scores.size + len(bootstrap.draws) * len(sample.task.classes)
    n_cuts = int(np.clip(_BAND_BUDGET / cost, 10, 40))
    # They are closer together at the ends, where few rows are left and the width changes fast.
    spread = np.round((len(thresholds) - 1) * np.sin(np.linspace(0, np.pi / 2, n_cuts)) ** 2)
    points, ends = [], []
    for point in np.union1d(spread, [len(thresholds) - 2, *np.searchsorted(thresholds, marks)]).astype(np.intp):
        decided = case.plan.rule(threshold=thresholds[point])._decide(sample.scores)
        draws = bootstrap.values(case.plan.measure, [decided])
        if np.isfinite(value[point]) and np.isfinite(draws).any():
            points.append(point)
            ends.append(np.quantile(draws[np.isfinite(draws)], [(1 - level) / 2, (1 + level) / 2]))
    if not points:
        return value, value
    # Clipping keeps the band of a rate from passing 0 or 1 between those cuts.
    reach = min(np.min(ends), np.nanmin(value)), max(np.max(ends), np.nanmax(value))
    below, above = (np.interp(np.arange(len(value)), points, end - value[points]) for end in np.transpose(ends))
    return np.clip(value + np.minimum(below, 0), *reach), np.clip(value + np.maximum(above, 0), *reach)


def _add_labels(findings: Findings, case: Case) -> None:
    task, rule, metric = case.sample.task, case.rule, _metric_of_one_label(case)
    counts = counts_of(case, rule)
    names = task.label_names or task.classes.tolist()
    labels = {"label": np.array([str(name) for name in names], dtype=object), "positives": counts.ap}
    if rule.threshold is not None:
        labels["threshold"] = np.full(len(names), rule.threshold)
    else:
        labels["class_weight"] = np.exp(rule.class_offsets) if rule.class_weights is None else rule.class_weights
    stand_in = choose_stand_in(metric, metric._sign, is_part=True)
    labels["value"] = metric._values(counts, stand_in).value
    if case.baseline is not None:
        labels["baseline"] = metric._values(counts_of(case, case.baseline), stand_in).value
    findings.labels, findings._label_metric = labels, metric.name


def _metric_of_one_label(case: Case) -> Metric:
    """The tuned metric, or a stand-in where that cannot be had from the counts of one label or class."""
    measure = case.plan.measure
    if measure.is_black_box:
        return Metric("f1")
    is_averaged = isinstance(measure.combine, Mean) and measure.metric._affine().core != "balanced_accuracy"
    return measure.metric if is_averaged or measure.task.kind == "multilabel" else Metric("recall")
