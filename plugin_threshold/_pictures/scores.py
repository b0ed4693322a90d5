"""The view of the scores themselves: how each class's are spread, and where the thresholds cut them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._evidence.tuned import TunedRuleOnSample
from .._types import Array
from ..forms._abstain import AbstainAmongClasses
from ..forms._bands import Bands
from ..forms._words import show_number
from .style import GREY, LITERAL, name_rows, shorten, style_axes, wrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_BINS = 40
_LETTERS_PER_INCH = 11


class Spread(NamedTuple):
    """A histogram for each of some named kinds of row, and the decision in each zone between the thresholds."""

    edges: Array
    heights: Array
    names: list[str]
    zones: list[str]
    thresholds: Array
    score: str


def spread_of(tuned: TunedRuleOnSample, fewest_rows: int) -> Spread | None:
    """Return the numbers to draw, if the rule cuts one score into zones.

    In a bar of fewer rows, each has the mean weight.
    """
    sample = tuned.sample.scored()
    task = sample.task
    form = tuned.rule._form
    if isinstance(form, Bands):
        zones = form.zones(tuned.rule)
        scores = sample.scores
        kinds = sample.truth
        names = task.classes.tolist() if task.graded else [task.neg_label, task.pos_label]
    elif isinstance(form, AbstainAmongClasses):
        zones = [task.abstention, "the top class"]
        scores = sample.scores.max(axis=1)
        kinds = task.scored_codes[sample.scores.argmax(axis=1)] == sample.truth
        names = ["wrong", "right"]
    else:
        return None
    thresholds = np.atleast_1d(tuned.numbers)
    # A few outlying scores go into the end bins, and do not squash the rest.
    ends = np.r_[np.quantile(scores.astype(np.float64), [0.002, 0.998]), thresholds]
    edges = np.histogram_bin_edges(ends, int(np.clip(np.sqrt(len(scores)), 10, _MOST_BINS)))
    n_bins = len(edges) - 1
    bars = kinds * n_bins + edges[1:-1].searchsorted(scores, "right")
    weight = sample.weight
    if weight is not None:
        is_alone = np.bincount(bars)[bars] < fewest_rows
        weight = np.where(is_alone, weight.mean(), weight)
    heights = np.bincount(bars, weight, len(names) * n_bins).reshape(len(names), n_bins)
    score = "Score" if task.has_one_score else "Top score"
    return Spread(
        edges,
        heights,
        [*map(str, names)],
        ["undecided" if zone == task.undecided == -1 else str(zone) for zone in zones],
        thresholds,
        score,
    )


def draw_spread(spread: Spread, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw a histogram for each class, scaled to its own tallest bar so that a rare class shows too."""
    edges = spread.edges
    n_rows = len(spread.names)
    n_thresholds = len(spread.thresholds)

    # One line, broken by NaN, draws all the thresholds and gets one entry in the legend.
    noun = "Thresholds" if n_thresholds > 1 else "Threshold"
    numbers = ", ".join(map(show_number, spread.thresholds))
    dashed: dict[str, Any] = {"lw": 1.4, "ls": (0, (3, 2)), "label": wrap(f"{noun} {numbers}", 40), "zorder": 3}
    x = np.repeat(spread.thresholds, 3)
    y = np.tile([0, n_rows, np.nan], n_thresholds)
    (line,) = ax.plot(x, y, **dashed | style)

    for row, heights in enumerate(spread.heights):
        tops = row + 0.85 * heights / (heights.max() or 1)
        ax.stairs(tops, edges, baseline=row, fill=True, color=GREY, alpha=0.55)

    margin = (edges[-1] - edges[0]) / 30
    bounds = np.r_[edges[0] - margin, spread.thresholds, edges[-1] + margin]
    _name_zones(ax, spread.zones, bounds, n_rows + 0.42, line.get_color())

    ax.set(xlim=bounds[[0, -1]], ylim=(0, n_rows + 0.5))
    name_rows(ax, np.arange(n_rows) + 0.4, spread.names)
    style_axes(ax, spread.score, "True class" if spread.score == "Score" else "The top class is", "x")
    ax.grid(False)
    ax.tick_params(axis="y", length=0)
    return line


def _name_zones(ax: "Axes", names: Sequence[str], bounds: Array, height: float, color: Any) -> None:
    """Write the decision into each zone between two `bounds`, and shade every other zone."""
    letters_across = _LETTERS_PER_INCH * ax.bbox.width / ax.figure.dpi
    # With few zones, a name may reach well into its neighbours.
    overhang = 2 if len(names) <= 3 else 1.2
    place: dict[str, Any] = {"ha": "center", "va": "top", "zorder": 4, "weight": "bold"}
    for index, name in enumerate(names):
        left, right = bounds[index : index + 2]
        if index % 2:
            ax.axvspan(left, right, color=color, alpha=0.1, lw=0, zorder=0)
        room = (right - left) / np.ptp(bounds) * letters_across
        if room > 0.5:
            # A name that is too long for its zone stands upright in it.
            rotation = 90 if len(name) > overhang * room else 0
            text = shorten(name, max(16, int(room)))
            ax.text((left + right) / 2, height, text, rotation=rotation, **place, **LITERAL)
