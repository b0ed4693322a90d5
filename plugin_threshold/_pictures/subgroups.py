"""The picture of one metric in each subgroup or period."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._evidence.findings import Estimate, Findings
from .._evidence.sentences import show_level
from .._evidence.tuned import TunedRuleOnSample
from .style import ACCENT, GREY, LITERAL, add_legend, name_rows, new_axes, shorten, style_axes, wrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More subgroups than this are mostly periods, and run from left to right.
_MOST_ROWS = 20
_NAMES_ACROSS = 10


class SubgroupPicture(NamedTuple):
    """The estimates of a metric for all rows, and for each of some named subgroups."""

    metric: str
    level: float
    overall: Estimate
    names: list[str]
    estimates: list[Estimate]

    @property
    def height(self) -> float:
        """The height in inches that leaves room for every subgroup."""
        return 1.7 + 0.3 * len(self.names) if len(self.names) <= _MOST_ROWS else 3.7


def subgroup_picture(tuned: TunedRuleOnSample, findings: Findings, level: float) -> SubgroupPicture | None:
    """Collect the numbers for a rule's own metric, if there are subgroups."""
    if tuned.subgroups is None:
        return None
    names = [str(name) for name in tuned.subgroup_names]
    return SubgroupPicture(tuned.metric_name, level, findings.estimate, names, list(findings.subgroups))


def plot_subgroups(picture: SubgroupPicture, ax: "Axes | None") -> "Axes":
    """Draw each subgroup's estimate and interval, beside a line for all rows."""
    if ax is None:
        ax = new_axes(picture.height)
    values, lows, highs = np.transpose(picture.estimates)
    places = np.arange(len(values))
    interval = f"{show_level(picture.level)} interval"
    metric = wrap(picture.metric, 36)

    if len(places) <= _MOST_ROWS:
        ax.axvline(picture.overall.value, color=GREY, ls="--", lw=1.2, label="All rows")
        ax.hlines(places, lows, highs, color=ACCENT, lw=2, label=interval)
        ax.plot(values, places, "o", color=ACCENT)
        name_rows(ax, places, picture.names)
        ax.set_ylim(len(places) - 0.5, -0.5)
        ax.locator_params(axis="x", nbins=4)
        style_axes(ax, metric, "", "x")
        ax.tick_params(axis="y", length=0)
    else:
        ax.axhline(picture.overall.value, color=GREY, ls="--", lw=1.2, label="All rows")
        ax.vlines(places, lows, highs, color=ACCENT, lw=1.2, alpha=0.5, label=interval)
        ax.plot(places, values, "o", color=ACCENT, ms=3)
        named = places[:: math.ceil(len(places) / _NAMES_ACROSS)]
        names = [shorten(picture.names[place], 16) for place in named]
        ax.set_xticks(named, names, rotation=40, ha="right", **LITERAL)
        style_axes(ax, "", metric, "y")
    add_legend(ax, above=True)
    return ax
