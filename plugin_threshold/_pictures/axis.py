"""The threshold axis: a scale and a range on which the curve can be read."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from .._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARGIN = 0.03
# Scores that crowd into less of a linear axis than this are spread out on another scale.
_CROWDED = 0.04
# How far such a scale reaches beyond the marked thresholds: about ten powers of ten.
_REACH = 23.0


class _Scale(NamedTuple):
    """A transformation, its inverse, and the floats between which both work."""

    forward: Any
    back: Any
    domain: tuple[float, float]


_SCALES = {
    "linear": _Scale(np.asarray, np.asarray, (-math.inf, math.inf)),
    "log": _Scale(np.log, np.exp, (1e-290, 1e290)),
    "logit": _Scale(logit, expit, (1e-290, 1 - 2.0**-52)),
}


class Axis(NamedTuple):
    """The ends of the axis, and matplotlib's name for its scale."""

    low: float
    high: float
    scale: str = "linear"

    @property
    def span(self) -> float:
        """The distance between its ends."""
        return self.high - self.low

    def grid(self, n_points: int) -> Array:
        """Choose thresholds that look evenly spaced."""
        forward, back, _ = _SCALES[self.scale]
        return back(np.linspace(forward(self.low), forward(self.high), n_points))

    def place(self, thresholds: Array) -> Array:
        """Clip thresholds to what the scale can take, and add one at each end so that a curve crosses the axis."""
        padded = [min(self.low, thresholds[0]), *thresholds, max(self.high, thresholds[-1])]
        return np.clip(padded, *_SCALES[self.scale].domain)

    def apply(self, ax: "Axes") -> "Axis":
        """Set up the x axis, keeping any earlier curve in sight, and return the axis as it then is."""
        from matplotlib.ticker import NullLocator

        axis = self
        if ax.lines:
            low, high = ax.get_xlim()
            scale = self.scale if self.scale == ax.get_xscale() else "linear"
            axis = Axis(min(low, self.low), max(high, self.high), scale)
        ax.set_xscale(axis.scale)
        ax.set_xlim(axis.low, axis.high)
        if axis.scale == "linear":
            ax.locator_params(axis="x", nbins=6)
        else:
            ticks = axis._ticks()
            ax.set_xticks(list(ticks), list(ticks.values()))
            ax.xaxis.set_minor_locator(NullLocator())
        return axis

    def _ticks(self) -> dict[float, str]:
        """Label a few powers of ten in plain text, which needs no fonts for mathematics."""
        first, last = _SCALES[self.scale].forward([self.low, self.high]) / math.log(10)
        step = max(1, math.ceil((last - first) / 5))
        ticks = {}
        for power in range(math.ceil(first / step) * step, math.floor(last) + 1, step):
            tick, text = self._tick(power)
            if self.low <= tick <= self.high:
                ticks[tick] = text
        if len(ticks) > 1:
            return ticks

        # The axis is too short for powers of ten.
        digits = max(0, 2 - math.floor(math.log10(self.span)))
        return {tick: f"{tick:.{digits}f}" for tick in self.grid(7)[1::2]}

    def _tick(self, power: int) -> tuple[float, str]:
        """Give the position and the text of a tick. On the logit scale, positive powers count the nines of 0.99."""
        if self.scale == "log" or power < 0:
            tick = 10.0**power
            short = f"1e{power}"
        else:
            tick = 1 - 10.0**-power if power else 0.5
            short = f"1 − 1e-{power}"
        if abs(power) > 4:
            return tick, short
        return tick, f"{tick:g}"


def choose_axis(scores: Array, progress: Array, marks: list[float]) -> Axis:
    """Choose an axis for ascending distinct scores and some thresholds, given the share of scores up to each."""
    first, lower, upper, last = scores[np.searchsorted(progress[:-1], [0.005, 0.1, 0.9, 0.995])]
    everything = np.array([scores[0], scores[-1], *marks])
    bulk = np.array([first, last, *marks])

    # A few outlying scores must not squash the rest.
    has_outliers = 0 < 3 * np.ptp(bulk) < np.ptp(everything)
    linear = Axis(*_with_margin(bulk if has_outliers else everything))

    # Another scale helps where most scores, or a threshold, crowd against 0 or 1.
    scale = "logit" if everything.max() <= 1 else "log"
    forward, back, (least, most) = _SCALES[scale]
    room = _CROWDED * linear.span
    is_at_an_end = any(0 < min(mark, most - mark) < room / 2 for mark in marks)
    is_crowded = is_at_an_end or upper - lower < room
    inner = scores[np.searchsorted(scores, least) : np.searchsorted(scores, most)]
    if not is_crowded or everything.min() < 0 or len(inner) < 2:
        return linear

    # On that scale, show the bulk of the scores as far as it lies within reach of the thresholds.
    placeable = [mark for mark in marks if least <= mark <= most]
    marked = forward(placeable or [inner[len(inner) // 2]])
    ends = forward(np.clip([first, last], inner[0], inner[-1]))
    ends = np.clip(ends, marked.min() - _REACH, marked.max() + _REACH)
    shown = np.concatenate([ends, marked])
    if np.ptp(shown) == 0:
        return linear
    low, high = np.clip(back(_with_margin(shown)), least, most).tolist()
    return Axis(low, high, scale)


def _with_margin(values: Array) -> tuple[float, float]:
    """Give the range of some values, with a little room on both sides."""
    low = float(values.min())
    high = float(values.max())
    span = high - low
    if span <= 1e-12 * abs(high):
        span = abs(high) or 1.0
    margin = _MARGIN * span
    return low - margin, high + margin
