"""The numbers behind the pictures."""

import numbers
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from .._counts.binned import FEWEST_IN_A_BIN
from .._counts.confusion import Confusion, total
from .._counts.outcomes import count_sample
from .._evidence.findings import Estimate, percentile_interval
from .._evidence.intervals import bootstrap_of
from .._evidence.resampling import seed_from
from .._evidence.sentences import formatter, show_level
from .._evidence.table import names_of_parts
from .._evidence.tuned import TunedRuleOnSample
from .._rule.rule import DecisionRule, make_rule
from .._tuning.tune import value_of
from .._types import Array
from ..forms._words import show_number
from ..metrics._averages import Mean
from ..metrics._base import BaseMetric, choose_zero_division
from ..metrics._metric import Metric
from .axis import Axis
from .curve import Curve
from .labelled import Labelled, labelled_of
from .scores import Spread, spread_of
from .style import show_value

# About how many cells the band may go through, in all of its thresholds.
_BAND_BUDGET = 5e6


@dataclass(kw_only=True, eq=False, repr=False)
class PlotData:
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
    # The user's words for precision and recall.
    _rate_names: tuple[str, str] = ("Precision", "Recall")
    # The rule's tp, fp, fn and tn, over all labels or segments. A pickle of an earlier release has none.
    _counts: tuple[float, ...] | None = None
    # How the scores can be read as probabilities, if at all: see `_meaning_of_scores`.
    _scores_are: str | None = None
    # The numbers to print for the chosen rule and the default one, which decide every row as the real ones do.
    _numbers: Any = None
    _baseline_numbers: Any = None
    _is_lower: bool = False
    _part: str = "label"
    # False where the default rule is of another kind than those on the curve.
    _marks_baseline: bool = True
    _spread: Spread | None = None
    _labelled: Labelled | None = None
    # A report writes the metric with the digits of its estimate.
    _expected: Estimate | None = None
    # A step of a curve, or a bar, that stands for one row shows that row. A pickle has these fields in their place.
    _in_bins: dict[str, Any] = field(default_factory=dict)

    def _without_rows(self) -> "PlotData":
        """Make a copy in which no single row can be made out."""
        numbers = {each.name: getattr(self, each.name) for each in fields(PlotData)}
        numbers.update(self._in_bins, _in_bins={})
        return PlotData(**numbers)

    @property
    def _has_one_threshold(self) -> bool:
        return isinstance(self.threshold, numbers.Real)

    @property
    def _baseline_mark(self) -> float | None:
        """The default threshold, if it is a point of the curve."""
        if self._marks_baseline and isinstance(self.baseline_threshold, float):
            return self.baseline_threshold
        return None

    @property
    def _curve_counts(self) -> Confusion:
        """The counts at each threshold of the curve."""
        assert self.curve is not None
        return Confusion(*(self.curve[name] for name in ("tp", "fp", "fn", "tn")))

    @property
    def _rule_counts(self) -> Confusion | None:
        """The counts of the chosen rule, if they were kept or are a point of the curve."""
        if self._counts is not None:
            return Confusion(*self._counts)
        if self.curve is None or not self._has_one_threshold:
            return None
        return self._curve_counts[np.searchsorted(self.curve["threshold"], self.threshold)]

    @property
    def _rule_name(self) -> str:
        """What a legend calls the chosen rule."""
        if self._has_one_threshold:
            return f"Chosen threshold {self._show(self.threshold)}"
        return f"A threshold per {self._part}"

    def _show_value(self, value: float) -> str:
        """Return a value of the metric as text."""
        if self._expected is None or not np.isfinite(value):
            return show_value(value)
        return formatter(self._expected)(value)

    def _show(self, threshold: float) -> str:
        """Return a shared threshold as text."""
        for real, short in ((self.threshold, self._numbers), (self.baseline_threshold, self._baseline_numbers)):
            if isinstance(short, float) and real == threshold:
                return show_number(short)
        return show_number(threshold)


def plot_data(tuned: TunedRuleOnSample, every: Curve | None, level: float | None, random_state: Any) -> PlotData:
    """Compute everything that can be drawn for a tuned rule."""
    sample = tuned.sample
    metric = tuned.plan.metric
    baseline = tuned.baseline
    untuned = tuned.untuned_decisions()
    data = PlotData(
        metric=tuned.metric_name,
        threshold=tuned.rule.threshold,
        value=value_of(tuned.rule, sample, metric),
        baseline_threshold=None if baseline is None else baseline.threshold,
        baseline=None if untuned is None else metric.on_sample(sample, untuned),
        curve=None,
        labels=None,
        # A band would call a black box hundreds of times at each threshold.
        level=None if metric.is_black_box else level,
        _numbers=tuned.numbers,
        _baseline_numbers=None if baseline is None else baseline._short_numbers(sample.scores),
        _is_lower=tuned.plan.direction == "lower",
        _part=tuned.plan.form.part or "label",
        _marks_baseline=not getattr(tuned.rule.form, "power", 0),
        _spread=spread_of(tuned, fewest_rows=1),
    )
    if data._spread is not None:
        data._in_bins["_spread"] = spread_of(tuned, FEWEST_IN_A_BIN)
    if tuned.expected is not None:
        data._labelled = labelled_of(tuned, tuned.expected.population, level, seed_from(random_state))
        data._in_bins["_labelled"] = data._labelled.without_rows()
    if tuned.has_gaps:
        # Any other view would show the curve's guess at the gaps as if it were known.
        data.value = tuned.result.value
        data.baseline = None
        return data
    if every is not None:
        _add_curve(data, every, random_state)
    if tuned.plan.form.part is not None and data._spread is None:
        _add_labels(data, tuned)
    return data


def counts_of(tuned: TunedRuleOnSample, rule: DecisionRule) -> Confusion:
    """Return a rule's counts: one matrix for two classes, else one per label, class or segment."""
    return count_sample(tuned.sample, rule._on(tuned.sample))


def untuned_counts(tuned: TunedRuleOnSample) -> Confusion | None:
    """Count the outcomes of the default decisions, which the rule's are compared with."""
    decided = tuned.untuned_decisions()
    if decided is None:
        return None
    return count_sample(tuned.sample, decided)


def _add_curve(data: PlotData, every: Curve, random_state: Any) -> None:
    """Store the metric at the thresholds that are worth drawing, with its band."""
    tuned = every.tuned
    marks = [mark for mark in (data.threshold, data._baseline_mark) if isinstance(mark, float)]
    data._axis = every.axis(marks)
    edges = every.thin(data._axis)
    data.curve = curve = every.at(np.union1d(edges, marks))
    if data.level is not None:
        curve["low"], curve["high"] = _band(tuned, curve, marks, data.level, random_state)
    data._is_stepped = len(edges) == len(every.edges) or not tuned.plan.metric.is_black_box
    is_kept = np.isin(curve["threshold"], [*every.with_wide_steps(edges, marks, FEWEST_IN_A_BIN), *marks])
    data._in_bins |= {"curve": {name: values[is_kept] for name, values in curve.items()}, "_is_stepped": False}
    data._average = every.average
    data._rates = every.rates_of(tuned.rule)
    metric = tuned.plan.metric.base
    data._rate_names = (metric._as_called("Precision"), metric._as_called("Recall"))
    data._counts = tuple(total(counts_of(tuned, tuned.rule)))
    data._scores_are = _meaning_of_scores(tuned, every)
    constraints = every.objective.constraints
    if constraints:
        level = every.objective.constraints.confidence
        confidence = "" if level is None else f" with {show_level(level)} confidence"
        data._target = " and ".join(constraint.text for constraint in constraints) + confidence


def _meaning_of_scores(tuned: TunedRuleOnSample, every: Curve) -> str | None:
    """Say whether the scores are the positive class's "probability" or its "log_odds".

    They are "doubtful" if they lie in [0, 1], but their mean is far from the share of positives.
    """
    task = tuned.sample.task
    method = tuned.rule.response_method
    if task.kind != "binary" or task.difference or tuned.plan.direction == "lower":
        return None
    if method == "log_odds":
        return "log_odds"
    scores = every.edges[:-1]
    # A margin may lie in [0, 1] by chance.
    if method in (None, "predict_proba") and scores[0] >= 0 and scores[-1] <= 1:
        return "doubtful" if tuned.is_baseline_assumed else "probability"
    return None


def _band(
    tuned: TunedRuleOnSample, curve: dict[str, Array], marks: list[float], level: float, seed: Any
) -> tuple[Array, Array]:
    """Find the bootstrap interval at some thresholds. Between them, its distance from the curve is interpolated."""
    sample = tuned.sample
    thresholds = curve["threshold"]
    value = curve["value"]
    # The curve runs past any budget, so its band must too.
    bootstrap = bootstrap_of(replace(tuned, budget=None), np.random.default_rng(seed_from(seed)))
    cost_per_point = sample.scores.size + bootstrap.n_draws * len(sample.task.classes)
    n_points = int(np.clip(_BAND_BUDGET / cost_per_point, 10, 40))
    form = tuned.rule.form if tuned.rule._form.is_single else "auto"

    points = []
    intervals = []
    for point in _points_of_band(thresholds, marks, n_points, tuned.plan.direction):
        decided = make_rule(tuned.plan, thresholds[point], form=form)._on(sample)
        draws = bootstrap.values(tuned.plan.metric, [decided])
        draws = draws[np.isfinite(draws)]
        if np.isfinite(value[point]) and len(draws):
            points.append(point)
            intervals.append(percentile_interval(draws, (1 - level) / 2))
    if not points:
        return value, value

    lows, highs = np.transpose(intervals)
    everywhere = np.arange(len(value))
    below = np.minimum(np.interp(everywhere, points, lows - value[points]), 0)
    above = np.maximum(np.interp(everywhere, points, highs - value[points]), 0)
    # Clipping keeps the band of a rate from passing 0 or 1 between those thresholds.
    floor = min(lows.min(), np.nanmin(value))
    ceiling = max(highs.max(), np.nanmax(value))
    return np.clip(value + below, floor, ceiling), np.clip(value + above, floor, ceiling)


def _points_of_band(thresholds: Array, marks: list[float], n_points: int, direction: str) -> Array:
    """Choose the indices of about so many thresholds, with the marks and the last one that flags any row."""
    last = len(thresholds) - 1
    # They are closer together at the ends, where few rows are left and the width changes fast.
    spread = np.round(last * np.sin(np.linspace(0, np.pi / 2, n_points)) ** 2)
    flags_fewest = max(last - 1, 0) if direction == "higher" else 1
    return np.union1d(spread, [flags_fewest, *np.searchsorted(thresholds, marks)]).astype(np.intp)


def _add_labels(data: PlotData, tuned: TunedRuleOnSample) -> None:
    """Store each label's, class's or segment's threshold, and its value before and after tuning."""
    task = tuned.sample.task
    rule = tuned.rule
    metric = _metric_of_one_label(tuned)
    counts = counts_of(tuned, rule)
    names = names_of_parts(tuned.sample)
    numbers = rule._numbers()
    if task.segments is not None:
        # Segments that tuning never saw take the shared threshold.
        n_unseen = len(names) - len(numbers)
        numbers = np.append(numbers, np.full(n_unseen, rule.shared_threshold or 0.0))
        data._numbers = np.append(data._numbers, np.full(n_unseen, rule._short_shared(tuned.sample.scores) or 0.0))
    labels = {"label": np.array([str(name) for name in names], dtype=object), "positives": counts.ap}
    labels[name_of_numbers_column(rule)] = np.full(len(names), numbers)
    at_zero_division = choose_zero_division(metric, metric._sign, is_part=True)
    labels["value"] = np.where(counts.n > 0, metric._values(counts, at_zero_division).value, np.nan)
    before = untuned_counts(tuned)
    if before is not None:
        labels["baseline"] = np.where(counts.n > 0, metric._values(before, at_zero_division).value, np.nan)
    data.labels = labels
    data._label_metric = metric.name


def name_of_numbers_column(rule: DecisionRule) -> str:
    """Return what the tuned number of each part is called: "threshold", "class_weight" or "class_offset"."""
    return ("" if rule.threshold is not None else "class_") + rule._form.number_name


def _metric_of_one_label(tuned: TunedRuleOnSample) -> BaseMetric:
    """Return the tuned metric, or a stand-in where that cannot be had from the counts of one label or class."""
    metric = tuned.plan.metric
    if metric.is_black_box:
        return Metric("f1" if metric.of_matrix is None else "recall")
    is_averaged = isinstance(metric.combine, Mean) and metric.base._affine().core != "balanced_accuracy"
    if is_averaged or tuned.plan.form.part != "class":
        return metric.base
    return Metric("recall")
