"""Drawing the views: the metric, one rate against another, each label, class or segment, and the scores."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from .._evidence.sentences import show_level
from .._types import Array
from ..forms._words import show_number
from .data import PlotData
from .decision_curve import draw_decision_curve
from .labelled import draw_labelled_rows
from .scores import draw_spread
from .style import CHOSEN, DEFAULT, GREEN, GREY, LINE, name_rows, style_axes, wrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_NAMED = 30
_MOST_AS_VECTORS = 500


def draw_metric(data: PlotData, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw the metric against the threshold, with its band, both thresholds and the region that meets the targets."""
    assert data.curve is not None
    is_first = not ax.lines
    # A named curve is one of several, whose legend has to stay short.
    is_one_of_several = "label" in style
    axis = data._axis.apply(ax)

    # The curve is flat beyond the lowest and the highest score.
    curve = {name: np.pad(column, 1, mode="edge") for name, column in data.curve.items()}
    x = axis.place(data.curve["threshold"])
    step: Any = "post" if data._is_lower else "pre"
    stepped: dict[str, Any] = {"drawstyle": f"steps-{step}"} if data._is_stepped else {"marker": "."}
    (line,) = ax.plot(x, curve["value"], **LINE | stepped | style)
    color = line.get_color()

    _mark_chosen(ax, data, color)
    _mark_default(ax, data, is_brief=is_one_of_several)
    if data.level is not None:
        label = "" if is_one_of_several else f"{show_level(data.level)} band"
        ax.fill_between(x, curve["low"], curve["high"], step=step, color=color, alpha=0.16, lw=0, label=label)
    if data._target is not None:
        _shade_region(ax, data, x, curve["allowed"])

    if is_first:
        evenly_spaced = np.searchsorted(x[:-1], axis.grid(100))
        _zoom_past_extremes(ax, data, curve["value"][evenly_spaced])
    else:
        ax.autoscale(axis="y")
    xlabel = "Threshold" if data.labels is None else "Shared threshold"
    if axis.scale != "linear":
        xlabel += f" ({axis.scale} scale)"
    style_axes(ax, xlabel, wrap(data.metric, 30), "y")
    return line


def _mark_chosen(ax: "Axes", data: PlotData, color: Any) -> None:
    """Mark the rule's threshold or, if it has several, the level of its value."""
    label = f"{data._rule_name} gives {data._show_value(data.value)}"
    if data._has_one_threshold:
        _mark_threshold(ax, data.threshold, data.value, CHOSEN | {"color": color, "label": label})
    else:
        ax.axhline(data.value, color=color, ls="--", lw=1.4, label=label)


def _mark_default(ax: "Axes", data: PlotData, *, is_brief: bool) -> None:
    """Mark the untuned threshold or, if it is not on this axis, the level of its value."""
    if data.baseline is None:
        return
    value = data._show_value(data.baseline)
    if data._baseline_mark is None:
        name = "Default thresholds give" if np.ndim(data.baseline_threshold) else "The default rule gives"
        ax.axhline(data.baseline, color=GREY, ls=":", lw=1.4, label=f"{name} {value}")
        return
    label = f"Default threshold {data._show(data.baseline_threshold)}"
    if not is_brief:
        label += f" gives {value}"
    _mark_threshold(ax, data.baseline_threshold, data.baseline, DEFAULT | {"label": label})


def _shade_region(ax: "Axes", data: PlotData, x: Array, allowed: Array) -> None:
    """Shade each stretch of the thresholds `x` that meets the constraints."""
    in_gaps = allowed[:-1] if data._is_lower else allowed[1:]
    flips = np.flatnonzero(np.diff(in_gaps, prepend=False, append=False))
    if len(flips) == 0:
        # An empty stretch still gets its entry in the legend.
        flips = np.array([0, 0])
    for low, high in x[flips].reshape(-1, 2):
        ax.axvspan(low, high, color=GREEN, alpha=0.14, lw=0, zorder=0, label=_name_region(data))


def draw_precision_recall(data: PlotData, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw precision against recall."""
    assert data.curve is not None
    own_precision, own_recall = data._rates
    line = _draw_rates(data, ax, style, data.curve["recall"], data.curve["precision"], (own_recall, own_precision))
    average = "" if data._average == "binary" else f" ({data._average})"
    precision, recall = data._rate_names
    style_axes(ax, recall + average, precision + average, "both")
    return line


def draw_roc(data: PlotData, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw the true against the false positive rate, beside the diagonal of guessing. Labels are pooled."""
    counts = data._curve_counts
    own = data._rule_counts
    assert own is not None
    chosen = (own.fp / own.an, own.tp / own.ap)
    line = _draw_rates(data, ax, style, counts.fp / counts.an, counts.tp / counts.ap, chosen)
    ax.plot([0, 1], [0, 1], color=GREY, ls=":", lw=1.2, zorder=1, label="Chance")
    if data._average == "binary":
        style_axes(ax, "False positive rate (1 − specificity)", "True positive rate (sensitivity)", "both")
    else:
        style_axes(ax, "False positive rate (micro)", "True positive rate (micro)", "both")
    return line


def _draw_rates(
    data: PlotData, ax: "Axes", style: dict[str, Any], x: Array, y: Array, chosen: tuple[float, float]
) -> "Line2D":
    """Draw one rate against another, with both thresholds and the stretch that meets the constraints.

    `x` and `y` have a value for each threshold of the curve, and `chosen` is the point of the rule.
    """
    assert data.curve is not None
    (line,) = ax.plot(x, y, **LINE | style)
    ax.plot(*chosen, **CHOSEN, color=line.get_color(), label=data._rule_name)

    if data._baseline_mark is not None:
        point = np.searchsorted(data.curve["threshold"], data.baseline_threshold)
        remark = " flags nothing" if np.isnan(data.curve["precision"][point]) else ""
        label = f"Default threshold {data._show(data.baseline_threshold)}{remark}"
        ax.plot(x[point], y[point], **DEFAULT, label=label)
    if data._target is not None:
        allowed = np.where(data.curve["allowed"], y, np.nan)
        ax.plot(x, allowed, color=GREEN, alpha=0.3, lw=7, solid_capstyle="round", zorder=1, label=_name_region(data))
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.04))
    return line


def _mark_threshold(ax: "Axes", threshold: float, value: float, style: dict[str, Any]) -> None:
    # A threshold at 0 or 1 lies beyond every logit axis, and is marked at its end.
    x = float(np.clip(threshold, *ax.get_xlim()))
    ax.axvline(x, color=style["color"], lw=1, ls=(0, (2, 2)), alpha=0.7)
    ax.plot(x, value, **style)


def _name_region(data: PlotData) -> str:
    assert data.curve is not None
    # Non-breaking spaces keep each comparison on one line.
    target = re.sub(r"\s*([<>])=\s*", lambda sign: "\xa0≥\xa0" if sign[1] == ">" else "\xa0≤\xa0", str(data._target))
    return wrap(f"{'Meets' if data.curve['allowed'].any() else 'No threshold meets'} {target}", 36)


def _zoom_past_extremes(ax: "Axes", data: PlotData, evenly_spaced: Array) -> None:
    """Narrow the y axis where flagging everybody costs so much that the rest of the curve would look flat."""
    values = evenly_spaced[np.isfinite(evenly_spaced)]
    if len(values) == 0:
        return
    marked = [value for value in (data.value, data.baseline) if value is not None and np.isfinite(value)]
    usual = np.array([*np.quantile(values, [0.05, 0.95]), *marked])
    low, high = ax.get_ylim()
    span = np.ptp(usual)
    # Rates and correlations span 2 at most, and are shown whole.
    if 0 < 4 * span < high - low and high - low > 2:
        ax.set_ylim(max(low, usual.min() - span / 2), min(high, usual.max() + span / 2))


def draw_labels(data: PlotData, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw each label's metric before and after: on a named row, or for many labels against its positives."""
    assert data.labels is not None
    order = commonest_first(data.labels)
    labels = {name: column[order] for name, column in data.labels.items()}
    if data._numbers is not None:
        labels[_tuned_column(labels)] = np.broadcast_to(data._numbers, len(order))[order]
    metric = wrap(data._label_metric, 30)
    style = {"label": "Tuned"} | style
    if len(order) <= _MOST_NAMED:
        return _draw_rows(labels, metric, ax, style)
    return _draw_cloud(labels, metric, data._part, ax, style)


def draw_scores(data: PlotData, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw each class's scores, and the zones between the thresholds."""
    assert data._spread is not None
    return draw_spread(data._spread, ax, style)


def draw_labelled(data: PlotData, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw the few labels of a population, and the curve through them."""
    assert data._labelled is not None
    return draw_labelled_rows(data._labelled, ax, style)


def _tuned_column(labels: dict[str, Array]) -> str:
    return next(name for name in ("threshold", "class_weight", "class_offset") if name in labels)


def commonest_first(labels: dict[str, Array]) -> Array:
    """Return the order in which labels are listed."""
    return np.argsort(-labels["positives"], kind="stable")


def height_for(data: PlotData) -> float:
    """Return the height in inches that leaves room for every named row."""
    if data._spread is not None:
        return min(1.6 + 0.55 * len(data._spread.names), 6.0)
    assert data.labels is not None
    n_labels = len(data.labels["label"])
    if n_labels <= _MOST_NAMED:
        return max(2.2, 1.0 + 0.25 * n_labels)
    return 3.6


def _draw_rows(labels: dict[str, Array], metric: str, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw a row for each label, with its value before and after tuning, and its threshold at the side."""
    rows = np.arange(len(labels["label"]))
    (line,) = ax.plot(labels["value"], rows, **CHOSEN | style)
    if "baseline" in labels:
        ax.plot(labels["baseline"], rows, **DEFAULT, label="Default")
        ax.hlines(rows, labels["baseline"], labels["value"], color=GREY, alpha=0.5, lw=2)
    name_rows(ax, rows, labels["label"])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.margins(x=0.07)
    ax.locator_params(axis="x", nbins=5)
    style_axes(ax, metric, "", "both")
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    heading = _tuned_column(labels).removeprefix("class_").capitalize()
    settings = labels[_tuned_column(labels)]
    beside: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "annotation_clip": False}
    for row, setting in zip(rows, settings, strict=True):
        ax.annotate(show_number(setting), (1, row), xycoords=ax.get_yaxis_transform(), va="center", **beside)
    ax.annotate(heading, (1, 1.02), xycoords="axes fraction", va="bottom", weight="bold", **beside)
    return line


def _draw_cloud(labels: dict[str, Array], metric: str, part: str, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw each label's value against its number of positives, for more labels than can be named."""
    seen = labels["positives"] > 0
    positives = labels["positives"][seen]
    value = labels["value"][seen]

    is_dense = len(value) > _MOST_AS_VECTORS
    small: dict[str, Any] = {"ms": 5, "mew": 0, "alpha": 0.9, "rasterized": False}
    if is_dense:
        small.update(ms=2.5, alpha=0.5, rasterized=True)
    (line,) = ax.plot(positives, value, **CHOSEN | small | style)
    if "baseline" in labels:
        baseline = labels["baseline"][seen]
        hollow = {"mew": 0.8, "ms": 0.8 * small["ms"]}
        ax.plot(positives, baseline, **DEFAULT | small | hollow, label="Default")
        if not is_dense:
            ax.vlines(positives, baseline, value, color=GREY, alpha=0.35, lw=0.8)

    _set_log_axis(ax)
    parts = f"{part}s" if "threshold" in labels else "classes"
    xlabel = f"Positives, for each of {len(value):,} {parts}"
    if not seen.all():
        xlabel += f"\n({np.count_nonzero(~seen):,} more have none)"
    style_axes(ax, xlabel, metric, "both")
    return line


def _set_log_axis(ax: "Axes") -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_formatter(NullFormatter())


DRAWINGS = {
    "metric": draw_metric,
    "precision_recall": draw_precision_recall,
    "roc": draw_roc,
    "decision_curve": draw_decision_curve,
    "labels": draw_labels,
    "scores": draw_scores,
    "population": draw_labelled,
}
