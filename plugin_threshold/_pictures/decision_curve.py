"""The decision curve: net benefit against the threshold probability.

Vickers and Elkin, "Decision curve analysis: a novel method for evaluating prediction models", Medical Decision Making
2006. Someone who would treat from a risk of p counts a false positive as p / (1 - p) true ones. So for each p:

1. Treat the rows whose probability is at least p.
2. Work out the net benefit, (tp - fp * p / (1 - p)) / n.
3. Compare it with that of treating all rows, and with the 0 of treating none.

Step 1 needs probabilities. The chosen rule treats the same rows at every p, so it has a curve for any score.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from .._counts.confusion import Confusion
from .._types import Array
from .data import PlotData
from .style import CHOSEN, GREY, LINE, style_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_POINTS = 200
# These are shares of the highest net benefit that any rule can have, which is the share of positives.
_NEGLIGIBLE = 0.05
_BOTTOM = -0.2
_TOP = 1.08


def draw_decision_curve(data: PlotData, ax: "Axes", style: dict[str, Any]) -> "Line2D":
    """Draw the net benefit of the chosen rule, of the model if it gives probabilities, and of treating all or none."""
    own = data._rule_counts
    assert own is not None
    earlier_right = ax.get_xlim()[1] if ax.lines else 0.0
    earlier_top = ax.get_ylim()[1] if ax.lines else 0.0
    right = _right_end(data, own)
    # The curves run past the end of the axis, which another model may move.
    p = np.union1d(np.linspace(0, right, _POINTS + 1), np.linspace(0, 1, _POINTS + 1))[:-1]

    look = dict(LINE)
    if data._scores_are is None:
        look["label"] = f"{data._rule_name}, in units of the score"
        (line,) = ax.plot(p, _net_benefit(own, p), **look | style)
    else:
        look["label"] = "Scores, read as probabilities" if data._scores_are == "doubtful" else "Model"
        if not data._is_stepped:
            look |= {"marker": ".", "ms": 4}
        (line,) = ax.plot(*_model_curve(data, p), **look | style)
        _draw_rule(data, own, p, ax, line.get_color())
    everybody = Confusion(tp=own.ap, fp=own.an)
    ax.plot(p, _net_benefit(everybody, p), color=GREY, lw=1.4, zorder=1.8, label="Treat all")
    ax.axhline(0, color="black", lw=1, zorder=1.8, label="Treat none")

    # Treating all does ever more harm, so the axis stops a little below 0.
    top = max(_TOP * own.ap / own.n, earlier_top)
    ax.set(xlim=(0, max(right, earlier_right)), ylim=(_BOTTOM * top, top))
    style_axes(ax, "Threshold probability", "Net benefit", "y")
    return line


def _net_benefit(counts: Confusion, p: Array) -> Array:
    return (counts.tp - counts.fp * p / (1 - p)) / counts.n


def _as_probability(data: PlotData, thresholds: Any) -> Any:
    return expit(thresholds) if data._scores_are == "log_odds" else thresholds


def _model_curve(data: PlotData, wanted: Array) -> tuple[Array, Array]:
    """Give threshold probabilities, and the net benefit of cutting the scores at each.

    They are the curve's own thresholds, and those of the `wanted` ones at which it has the counts.
    """
    assert data.curve is not None
    thresholds = _as_probability(data, data.curve["threshold"])
    if not data._is_stepped:
        # The counts between two of its thresholds were not kept.
        wanted = wanted[(wanted < thresholds[0]) | (wanted > thresholds[-1])]
    p = np.union1d(wanted, thresholds[(thresholds >= 0) & (thresholds < 1)])
    cuts = np.searchsorted(thresholds[:-1], p)
    return p, _net_benefit(data._curve_counts[cuts], p)


def _draw_rule(data: PlotData, own: Confusion, p: Array, ax: "Axes", color: Any) -> None:
    """Draw the rule beside the model. The two meet where the threshold probability is the rule's threshold."""
    unit = ", in log odds" if data._scores_are == "log_odds" else ""
    ax.plot(p, _net_benefit(own, p), color=color, ls="--", lw=1.2, label=data._rule_name + unit)
    if data._has_one_threshold:
        meeting = _as_probability(data, data.threshold)
        if 0 <= meeting < 1:
            ax.plot(meeting, _net_benefit(own, meeting), **CHOSEN, color=color)


def _right_end(data: PlotData, own: Confusion) -> float:
    """Choose where the axis ends: a little past the last threshold probability at which treating does any good."""
    share_positive = own.ap / own.n
    # A fixed rule breaks even where the threshold probability is its precision.
    ends = [share_positive, own.tp / own.pp if own.pp else 0.0]
    if data._scores_are is not None:
        p, benefit = _model_curve(data, np.zeros(0))
        ends.append(p[benefit > _NEGLIGIBLE * share_positive].max(initial=0.0))
    return min(1.15 * max(ends), 1.0)
