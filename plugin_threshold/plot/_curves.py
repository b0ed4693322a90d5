"""Drawing what each cut would do: to the metric, and to precision and recall."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from .._types import Array
from ._findings import Findings
from ._style import CHOSEN, DEFAULT, GREEN, GREY, dress
from ._text import shorten, show_value, wrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_LINE: dict[str, Any] = {"linewidth": 1.8}


def draw_metric(found: Findings, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """The metric against the threshold, with its band, both cuts and the region that meets the constraints."""
    assert found.curve is not None
    is_first, axis = not ax.lines, found._axis.apply(ax)
    # The first and the last cut hold for every threshold beyond the scores.
    curve = {name: np.pad(column, 1, mode="edge") for name, column in found.curve.items()}
    x = axis.place(found.curve["threshold"])
    stepped: dict[str, Any] = {"drawstyle": "steps-pre"} if found._is_stepped else {"marker": "."}
    (line,) = ax.plot(x, curve["value"], **_LINE | stepped | style)
    # A named curve is one of several, whose legend has to stay short.
    color, is_one_of_several = line.get_color(), "label" in style
    if np.ndim(found.threshold):
        ax.axhline(found.value, color=color, ls="--", lw=1.4, label=f"A cut per label gives {show_value(found.value)}")
    else:
        label = f"Chosen cut {found._show(found.threshold)} gives {show_value(found.value)}"
        _mark_cut(ax, found.threshold, found.value, CHOSEN | {"color": color, "label": label})
    if found.baseline is not None and np.ndim(found.baseline_threshold):
        ax.axhline(found.baseline, color=GREY, ls=":", lw=1.4, label=f"Default cuts give {show_value(found.baseline)}")
    elif found.baseline is not None:
        label = f"Default cut {found._show(found.baseline_threshold)}"
        label += "" if is_one_of_several else f" gives {show_value(found.baseline)}"
        _mark_cut(ax, found.baseline_threshold, found.baseline, DEFAULT | {"label": label})
    if found.level is not None:
        label = "" if is_one_of_several else f"{100 * found.level:g}% band"
        ax.fill_between(x, curve["low"], curve["high"], step="pre", color=color, alpha=0.16, lw=0, label=label)
    if found._target is not None:
        runs = np.flatnonzero(np.diff(curve["allowed"][1:], prepend=False, append=False)).reshape(-1, 2)
        for low, high in x[runs] if len(runs) else [(x[0], x[0])]:
            ax.axvspan(low, high, color=GREEN, alpha=0.14, lw=0, zorder=0, label=_name_region(found))
    if is_first:
        _zoom_past_extremes(ax, found, curve["value"][np.searchsorted(x[:-1], axis.grid(100))])
    else:
        ax.autoscale(axis="y")
    xlabel = "Threshold" if found.labels is None else "Shared threshold"
    dress(ax, xlabel if axis.scale == "linear" else f"{xlabel} ({axis.scale} scale)", shorten(found.metric, 28), "y")
    return line


def draw_precision_recall(found: Findings, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Precision against recall, with both cuts and the stretch that meets the constraints."""
    assert found.curve is not None
    thresholds, precision, recall = (found.curve[name] for name in ("threshold", "precision", "recall"))
    (line,) = ax.plot(recall, precision, **_LINE | style)
    chosen = "A cut per label" if np.ndim(found.threshold) else f"Chosen cut {found._show(found.threshold)}"
    ax.plot(*found._rates[::-1], **CHOSEN, color=line.get_color(), label=chosen)
    if isinstance(found.baseline_threshold, float):
        point = np.searchsorted(thresholds, found.baseline_threshold)
        remark = " flags nothing" if np.isnan(precision[point]) else ""
        label = f"Default cut {found._show(found.baseline_threshold)}{remark}"
        ax.plot(recall[point], precision[point], **DEFAULT, label=label)
    if found._target is not None:
        allowed = np.where(found.curve["allowed"], precision, np.nan)
        ax.plot(
            recall, allowed, color=GREEN, alpha=0.3, lw=7, solid_capstyle="round", zorder=1, label=_name_region(found)
        )
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.04))
    average = "" if found._average == "binary" else f" ({found._average})"
    dress(ax, f"Recall{average}", f"Precision{average}", "both")
    return line


def _mark_cut(ax: "Axes", threshold: float, value: float, style: dict[str, Any]) -> None:
    # A cut at 0 or 1 lies beyond every logit axis, and is marked at its end.
    x = float(np.clip(threshold, *ax.get_xlim()))
    ax.axvline(x, color=style["color"], lw=1, ls=(0, (2, 2)), alpha=0.7)
    ax.plot(x, value, **style)


def _name_region(found: Findings) -> str:
    assert found.curve is not None
    # Non-breaking spaces keep each comparison on one line.
    target = re.sub(r"\s*([<>])=\s*", lambda sign: "\xa0≥\xa0" if sign[1] == ">" else "\xa0≤\xa0", str(found._target))
    return wrap(f"{'Meets' if found.curve['allowed'].any() else 'No cut meets'} {target}", 36)


def _zoom_past_extremes(ax: "Axes", found: Findings, evenly_spaced: Array) -> None:
    """Flagging everybody can cost so much that the rest of the curve would look flat."""
    values = evenly_spaced[np.isfinite(evenly_spaced)]
    if len(values) == 0:
        return
    marked = [value for value in (found.value, found.baseline) if value is not None and np.isfinite(value)]
    usual = np.array([*np.quantile(values, [0.05, 0.95]), *marked])
    low, high = ax.get_ylim()
    span = np.ptp(usual)
    # Rates and correlations span 2 at most, and are shown whole.
    if 0 < 4 * span < high - low and high - low > 2:
        ax.set_ylim(max(low, usual.min() - span / 2), min(high, usual.max() + span / 2))
