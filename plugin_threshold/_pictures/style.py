"""The look that the pictures share, and how they write numbers and names."""

import math
import textwrap
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from .._errors import import_optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ACCENT = "#1f6fb5"
GREY = "#7a828c"
GREEN = "#2e9e6b"
LINE: dict[str, Any] = {"linewidth": 1.8}
# The two rules differ in fill as well as in colour, for readers and printers without colour.
CHOSEN: dict[str, Any] = {"marker": "o", "ls": "", "ms": 9, "mec": "white", "mew": 1.2, "zorder": 5}
DEFAULT: dict[str, Any] = {"marker": "o", "ls": "", "ms": 7, "mfc": "white", "mew": 1.6, "color": GREY, "zorder": 4}
# Text properties under which matplotlib reads neither "$" nor TeX in a name.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_LETTERS_PER_INCH = 8
_LEAST_INCHES = 1.8


def name_rows(ax: "Axes", places: Any, names: Iterable[str]) -> None:
    """Name the rows of a picture. The names get whatever width the picture itself can spare."""
    width = max(16, round(_LETTERS_PER_INCH * (ax.bbox.width / ax.figure.dpi - _LEAST_INCHES)))
    ax.set_yticks(places, [shorten(name, width) for name in names], **LITERAL)


def style_axes(ax: "Axes", xlabel: str, ylabel: str, grid: Literal["x", "y", "both"]) -> None:
    """Name the axes, and make the frame and the grid faint."""
    ax.set_xlabel(xlabel, **LITERAL)
    ax.set_ylabel(ylabel, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, length=3)
    ax.grid(axis=grid, color=GREY, alpha=0.18, linewidth=0.8)
    ax.set_axisbelow(True)


def new_axes(height: float) -> "Axes":
    """Return the axes of a new pyplot figure."""
    return import_optional("matplotlib.pyplot", "plot").subplots(figsize=(6.4, height), layout="constrained")[1]


def add_legend(ax: "Axes", *, above: bool = False, n_columns: int | None = None) -> None:
    """Add a legend with each label once. It goes above the axes, off the lines, if the figure can make room."""
    above = above or (ax.figure.figure.get_layout_engine() is not None and not ax.get_title())
    n_columns = n_columns or (2 if above and ax.bbox.width / ax.figure.dpi > 4.5 else 1)
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1.02), "borderaxespad": 0, "borderpad": 0}
    place = place | {"frameon": False} if above else {"loc": "best", "edgecolor": "none"}
    spacing: dict[str, Any] = {"handlelength": 1.3, "handletextpad": 0.7, "labelspacing": 0.35, "columnspacing": 1.2}
    legend = ax.legend(entries.values(), entries.keys(), ncols=n_columns, **spacing, **place)
    for text in legend.get_texts():
        text.set(**LITERAL)


def shorten(name: str, width: int) -> str:
    """Return a name on one line. A long one loses its middle, since names often differ only at the end."""
    # Control characters have no glyph, and would break an SVG file.
    name = "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in name)
    tail = (width - 1) // 2
    if len(name) <= width:
        return name
    return f"{name[: width - 1 - tail]}…{name[-tail:]}"


def wrap(text: str, width: int) -> str:
    """Return a text on a few short lines."""
    return textwrap.fill(shorten(text, 3 * width), width)


def show_value(value: float) -> str:
    """Return a metric's value: three decimals for a rate, and whole numbers for a large total."""
    if not math.isfinite(value):
        return "–"
    size = abs(value)
    if size >= 1e12 or 0 < size < 0.01:
        return f"{value:.3g}"
    if size >= 100:
        decimals = 0
    elif size >= 10:
        decimals = 1
    elif size > 1:
        decimals = 2
    else:
        decimals = 3
    return f"{value:z,.{decimals}f}"


def show_threshold(threshold: float, span: float = math.inf) -> str:
    """Return a threshold to three digits, or more where it is close to 1 or the scores have a narrow span."""
    distance_to_one = 1 - threshold if 0.99 < threshold < 1 else math.inf
    tolerance = 0.005 * min(span, 10 * distance_to_one)
    digits = next((d for d in range(3, 17) if abs(float(f"{threshold:.{d}g}") - threshold) <= tolerance), 17)
    return f"{float(f'{threshold:.{digits}g}')!r}".removesuffix(".0")
