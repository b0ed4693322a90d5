"""Drawing what tuning did to each label or class."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._rule.words import show_number
from .._types import Array
from ._findings import Findings
from ._style import CHOSEN, DEFAULT, GREY, dress
from ._text import LITERAL, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_NAMED = 30
_MOST_AS_VECTORS = 500
# How long a name may be, for the width of the axes.
_LETTERS_PER_INCH = 5


def draw_labels(found: Findings, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Each label's metric before and after: on a named row, or for many labels against its positives."""
    assert found.labels is not None
    order = commonest_first(found.labels)
    labels = {name: column[order] for name, column in found.labels.items()}
    if found._numbers is not None:
        labels["threshold" if "threshold" in labels else "class_weight"] = np.broadcast_to(found._numbers, len(order))[
            order
        ]
    draw = _draw_rows if len(order) <= _MOST_NAMED else _draw_cloud
    return draw(labels, shorten(found._label_metric, 28), ax, {"label": "Tuned"} | style)


def commonest_first(labels: dict[str, Array]) -> Array:
    """The order in which labels are listed."""
    return np.argsort(-labels["positives"], kind="stable")


def height_for(found: Findings) -> float:
    """The height in inches that leaves room for every named row."""
    assert found.labels is not None
    n_labels = len(found.labels["label"])
    return max(2.2, 1.0 + 0.25 * n_labels) if n_labels <= _MOST_NAMED else 3.6


def _draw_rows(labels: dict[str, Array], metric: str, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    rows = np.arange(len(labels["label"]))
    (line,) = ax.plot(labels["value"], rows, **CHOSEN | style)
    if "baseline" in labels:
        ax.plot(labels["baseline"], rows, **DEFAULT, label="Default")
        ax.hlines(rows, labels["baseline"], labels["value"], color=GREY, alpha=0.5, lw=2)
    width = round(_LETTERS_PER_INCH * ax.bbox.width / ax.figure.dpi)
    ax.set_yticks(rows, [shorten(name, max(15, width)) for name in labels["label"]], **LITERAL)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.margins(x=0.07)
    ax.locator_params(axis="x", nbins=5)
    dress(ax, metric, "", "both")
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    heading, settings = ("Cut", labels["threshold"]) if "threshold" in labels else ("Weight", labels["class_weight"])
    beside: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "annotation_clip": False}
    for row, setting in zip(rows, settings, strict=True):
        ax.annotate(show_number(setting), (1, row), xycoords=ax.get_yaxis_transform(), va="center", **beside)
    ax.annotate(heading, (1, 1.02), xycoords="axes fraction", va="bottom", weight="bold", **beside)
    return line


def _draw_cloud(labels: dict[str, Array], metric: str, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    seen = labels["positives"] > 0
    positives, value = labels["positives"][seen], labels["value"][seen]
    dense = len(value) > _MOST_AS_VECTORS
    small: dict[str, Any] = {"ms": 2.5 if dense else 5, "mew": 0, "alpha": 0.5 if dense else 0.9, "rasterized": dense}
    (line,) = ax.plot(positives, value, **CHOSEN | small | style)
    if "baseline" in labels:
        baseline, hollow = labels["baseline"][seen], {"mew": 0.8, "ms": 0.8 * small["ms"]}
        ax.plot(positives, baseline, **DEFAULT | small | hollow, label="Default")
        if not dense:
            ax.vlines(positives, baseline, value, color=GREY, alpha=0.35, lw=0.8)
    _set_log_axis(ax)
    unseen = "" if seen.all() else f"\n({np.count_nonzero(~seen):,} more have none)"
    parts = "labels" if "threshold" in labels else "classes"
    dress(ax, f"Positives, for each of {len(value):,} {parts}{unseen}", metric, "both")
    return line


def _set_log_axis(ax: "Axes") -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
