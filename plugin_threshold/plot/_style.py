"""The look that the pictures share."""

from typing import TYPE_CHECKING, Any, Literal

from ._text import LITERAL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY = "#7a828c"
GREEN = "#2e9e6b"
# The two rules differ in fill as well as in colour, for readers and printers without colour.
CHOSEN: dict[str, Any] = {"marker": "o", "ls": "", "ms": 9, "mec": "white", "mew": 1.2, "zorder": 5}
DEFAULT: dict[str, Any] = {"marker": "o", "ls": "", "ms": 7, "mfc": "white", "mew": 1.6, "color": GREY, "zorder": 4}


def dress(ax: "Axes", xlabel: str, ylabel: str, grid: Literal["x", "y", "both"]) -> None:
    """Name the axes, and let the frame and the grid recede."""
    ax.set_xlabel(xlabel, **LITERAL)
    ax.set_ylabel(ylabel, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, length=3)
    ax.grid(axis=grid, color=GREY, alpha=0.18, linewidth=0.8)
    ax.set_axisbelow(True)


def add_legend(ax: "Axes", *, above: bool, n_columns: int = 1) -> None:
    """One entry for each different label, inside the axes where there is room, or else above them."""
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1.02), "borderaxespad": 0, "borderpad": 0}
    place = place | {"frameon": False} if above else {"loc": "best", "edgecolor": "none"}
    spacing: dict[str, Any] = {"handlelength": 1.3, "handletextpad": 0.7, "labelspacing": 0.35, "columnspacing": 1.2}
    legend = ax.legend(entries.values(), entries.keys(), ncols=n_columns, **spacing, **place)
    for text in legend.get_texts():
        text.set(**LITERAL)
