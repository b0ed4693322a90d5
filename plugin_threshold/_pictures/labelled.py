"""The view of few labels: where they lie among all the scores, and the curve that they lead to."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._evidence.findings import percentile_interval
from .._evidence.sentences import show_level
from .._evidence.tuned import TunedRuleOnSample
from .._inputs.scores import upright_scores
from .._population.pool import Pool
from .._population.population import Population
from .._types import Array
from ..forms._words import show_number
from .axis import Axis, choose_axis
from .style import GREEN, GREY, shorten, style_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_OTHER_COLORS = ("#d9730d", GREEN, "#9b51a6")
_MOST_SEGMENTS = 1 + len(_OTHER_COLORS)
_CURVES_IN_A_BAND = 1000
_FINE_BINS_IN_A_POINT = 3
_BARS = 40
# The labels stand in strips of this height, above and below the probabilities.
_STRIP = 0.07


class Labelled(NamedTuple):
    """What to draw for a population, in the units of its scores.

    Each of `curves` has the ``"scores"``, the ``"rate"`` and any ``"low"`` and ``"high"`` of one pool, which are NaN
    in its gaps, its ``"threshold"`` and its ``"name"``. `n_rows` counts all rows between the `edges`.
    """

    axis: Axis
    curves: list[dict[str, Any]]
    edges: Array
    n_rows: Array
    positives: Array
    negatives: Array
    level: float | None

    def without_rows(self) -> "Labelled":
        """Leave out the labelled rows."""
        return self._replace(positives=np.zeros(0), negatives=np.zeros(0))


def labelled_of(tuned: TunedRuleOnSample, population: Population, level: float | None, seed: int) -> Labelled:
    """Return the numbers to draw. Of many segments, only the largest are shown."""
    random = np.random.default_rng(seed)
    direction = population.direction
    parts = sorted(population.pools, key=lambda part: -len(population.pools[part]))[:_MOST_SEGMENTS]
    pools = [population.pools[part] for part in parts]

    names = population.labelled.task.segments
    thresholds = np.atleast_1d(tuned.numbers).tolist()
    curves = []
    for part, pool in zip(parts, pools, strict=True):
        curve = _curve_of(pool, level, random)
        curve["scores"] = upright_scores(curve["scores"], direction)
        curve["threshold"] = thresholds[part] if part < len(thresholds) else tuned.rule.shared_threshold
        curve["name"] = None if names is None else str(names.tolist()[part])
        curves.append(curve)

    # The labels show where the classes part, so they choose the axis. It has room for the ends of all scores too.
    scores = upright_scores(np.concatenate([pool.scores[pool.labelled] for pool in pools]), direction)
    truth = np.concatenate([pool.truth for pool in pools])
    distinct = np.unique(np.concatenate([scores, *(curve["scores"] for curve in curves)]).astype(np.float64))
    passed = np.arange(1, len(distinct) + 1) / len(distinct)
    axis = choose_axis(distinct, passed, [curve["threshold"] for curve in curves])

    edges = axis.grid(_BARS + 1)
    # Outlying scores go into the end bars.
    inner = upright_scores(edges[1:-1], direction).tolist()
    n_rows = np.zeros(_BARS)
    for pool in pools:
        ends = [0, len(pool)] if direction == "higher" else [len(pool), 0]
        n_rows += np.abs(np.diff([ends[0], *map(pool.cut_at, inner), ends[1]]))
    return Labelled(axis, curves, edges, n_rows, scores[truth], scores[~truth], level)


def _curve_of(pool: Pool, level: float | None, random: np.random.Generator) -> dict[str, Any]:
    """Give the curve of one pool and its band, at the upright score in the middle of each of its bins."""
    edges = np.append(pool.fine_edges[:-1:_FINE_BINS_IN_A_POINT], len(pool))
    middles = (edges[:-1] + edges[1:]) // 2
    rates = {"rate": pool.curve.mean()}
    if level is not None:
        rates["low"], rates["high"] = percentile_interval(pool.curve.draw(_CURVES_IN_A_BAND, random), (1 - level) / 2)
    curve = {"scores": pool.scores[middles].astype(np.float64)}
    for name, values in rates.items():
        curve[name] = np.where(pool.in_gap(middles), np.nan, pool.between_edges(values, edges))
    return curve


def draw_labelled_rows(data: Labelled, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw each curve with its band and threshold, the labels above and below, and all rows as bars behind."""
    axis = data.axis.apply(ax)
    _draw_all_rows(data, ax)
    styles = [style, *({"color": color} for color in _OTHER_COLORS)]
    lines = [_draw_curve(curve, data.level, axis, ax, own) for curve, own in zip(data.curves, styles, strict=False)]

    ticks: dict[str, Any] = {"marker": "|", "ls": "", "ms": 9, "mew": 1, "alpha": 0.45, "color": "black"}
    scores = np.concatenate([data.positives, data.negatives]).clip(axis.low, axis.high)
    if len(scores):
        heights = np.repeat([1 + _STRIP, -_STRIP], [len(data.positives), len(data.negatives)])
        label = f"Labels: {len(data.positives):,} positive (top), {len(data.negatives):,} negative"
        ax.plot(scores, heights, **ticks, label=label)
    ax.set_ylim(-2 * _STRIP, 1 + 2 * _STRIP)
    ax.set_yticks(np.linspace(0, 1, 5))
    style_axes(ax, "Score" if axis.scale == "linear" else f"Score ({axis.scale} scale)", "Share of positives", "y")
    return lines[0]


def _draw_curve(curve: dict[str, Any], level: float | None, axis: Axis, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    threshold = show_number(curve["threshold"])
    if curve["name"] is None:
        label = "Curve" if level is None else f"Curve and {show_level(level)} band"
    else:
        # A legend leaves out the labels that start with an underscore.
        label = f" {shorten(curve['name'], 24)}: threshold {threshold}"
    x = curve["scores"].clip(axis.low, axis.high)
    look: dict[str, Any] = {"linewidth": 1.8, "label": label}
    (line,) = ax.plot(x, curve["rate"], **look | style)
    color = line.get_color()
    if level is not None:
        ax.fill_between(x, curve["low"], curve["high"], color=color, alpha=0.16, lw=0)
    mark = f"Threshold {threshold}" if curve["name"] is None else ""
    ax.axvline(np.clip(curve["threshold"], axis.low, axis.high), color=color, lw=1.2, ls=(0, (2, 2)), label=mark)
    return line


def _draw_all_rows(data: Labelled, ax: "Axes") -> None:
    """Draw the bars on a scale of their own. It is logarithmic, since most rows have about the same score."""
    behind = ax.twinx()
    behind.set_yscale("log")
    behind.stairs(data.n_rows.clip(0.5), data.edges, baseline=0.5, fill=True, color=GREY, alpha=0.22)
    n_powers = len(f"{data.n_rows.max():.0f}")
    powers = 10 ** np.arange(0, n_powers + 1, 1 + n_powers // 6)
    behind.set_yticks(powers, [f"{power:,}" for power in powers], color=GREY)
    behind.set_yticks([], minor=True)
    behind.set_ylim(0.5, 2 * 10**n_powers)
    behind.set_ylabel("All rows (bars)", color=GREY)
    behind.spines[:].set_visible(False)
    behind.tick_params(length=0)
    behind.set_zorder(ax.get_zorder() - 1)
    ax.patch.set_visible(False)
