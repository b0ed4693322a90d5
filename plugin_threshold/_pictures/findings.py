"""The pictures of a comparison of models, and of a check for drift."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._evidence.findings import NO_RULE, Standing
from .._evidence.sentences import formatter, show_level
from .._types import Array
from .style import ACCENT, CHOSEN, DEFAULT, GREY, add_legend, name_rows, new_axes, style_axes, wrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def comparison_height(standings: list[Standing]) -> float:
    """Return the height in inches that leaves room for every model."""
    return 1.6 + 0.45 * len(standings)


def plot_comparison(
    ax: "Axes | None", standings: list[Standing], metric: str, level: float, *, is_loss: bool
) -> "Axes":
    """Draw each model's estimate and interval, and the paired interval that says whether it is behind the best."""
    if ax is None:
        ax = new_axes(comparison_height(standings))
    best = standings[0]
    show = formatter(best.estimate)
    sign = -1 if is_loss else 1
    ax.axvline(best.estimate.value, color=ACCENT, lw=1, ls=(0, (2, 2)))

    bar: dict[str, Any] = {"color": GREY, "alpha": 0.3, "lw": 9, "solid_capstyle": "butt"}
    beside: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "annotation_clip": False, "va": "center"}
    for row, each in enumerate(standings):
        value, low, high = each.estimate
        ax.plot([low, high], [row, row], label=f"{show_level(level)} interval", **bar)
        if each is best:
            ax.plot(value, row, **CHOSEN, color=ACCENT)
        else:
            ends = best.estimate.value - sign * np.array([each.behind.low, each.behind.high])
            ax.plot(ends, [row, row], color=ACCENT, lw=2, label="Paired with the leader")
            ax.plot(value, row, **DEFAULT)

        text = show(value)
        if each.fault == NO_RULE:
            text = "no rule"
        elif each.fault:
            text += " ✗"
        ax.annotate(text, (1, row), xycoords=ax.get_yaxis_transform(), **beside)

    name_rows(ax, range(len(standings)), (str(each.name) for each in standings))
    ax.set_ylim(len(standings) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    xlabel = f"{metric} (less is better)" if is_loss else metric
    style_axes(ax, wrap(xlabel, 36), "", "x")
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    add_legend(ax, above=True)
    return ax


def plot_drift(shares: dict[str, Array], ax: "Axes") -> "Axes":
    """Draw the share of rows in each band of scores: of the labelled rows, of the new ones, and of the best mixture."""
    bands = np.arange(len(shares["new"]))
    ax.bar(bands - 0.2, shares["labelled"], 0.4, color=GREY, alpha=0.55, label="Labelled rows")
    ax.bar(bands + 0.2, shares["new"], 0.4, color=ACCENT, label="New rows")
    ax.plot(bands + 0.2, shares["mix"], "o", color="black", mfc="white", label="Expected at the best-fitting rate")
    step = 1 + len(bands) // (1 + int(1.6 * ax.bbox.width / ax.figure.dpi))
    ax.set_xticks(bands[1::step] - 0.5, [f"{edge:.3g}" for edge in shares["edges"][::step]])
    style_axes(ax, "Score, in bands", "Share of rows", "y")
    add_legend(ax, above=True)
    return ax
