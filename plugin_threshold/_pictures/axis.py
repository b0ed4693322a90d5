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
        """Thresholds that look evenly spaced."""
        forward, back, _ = _SCALES[self.scale]
        return back(np.linspace(forward(self.low), forward(self.high), n_points))

    def place(self, thresholds: Array) -> Array:
        """Positions that the scale can take, with one more at each end so that a curve crosses the whole axis."""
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
        """A few powers of ten, in plain text, which needs no fonts for mathematics."""
        first, last = _SCALES[self.scale].forward([self.low, self.high]) / math.log(10)
        step = max(1, math.ceil((last - first) / 5))
        ticks = dict(map(self._tick, range(math.ceil(first / step) * step, math.floor(last) + 1, step)))
        ticks = {tick: text for tick, text in ticks.items() if self.low <= tick <= self.high}
        digits = max(0, 2 - math.floor(math.log10(self.span)))
        if len(ticks) > 1:
            return ticks
        return {tick: f"{tick:.{digits}f}" for tick in self.grid(7)[1::2]}

    def _tick(self, power: int) -> tuple[float, str]:
        if self.scale == "log" or power < 0:
            return 10.0**power, f"{10.0**power:g}" if abs(power) <= 4 else f"1e{power}"
        tick = 1 - 10.0**-power if power else 0.5
        return tick, f"{tick:g}" if power <= 4 else f"1 − 1e-{power}"


def choose_axis(scores: Array, progress: Array, marks: list[float]) -> Axis:
    """The axis for ascending distinct scores and some thresholds, given the share of the scores at or below each."""
    first, lower, upper, last = scores[np.searchsorted(progress[:-1], [0.005, 0.1, 0.9, 0.995])]
    everything = np.array([scores[0], scores[-1], *marks])
    bulk = np.array([first, last, *marks])
    # A few outlying scores must not squash the rest.
    linear = Axis(*_with_margin(bulk if 0 < 3 * np.ptp(bulk) < np.ptp(everything) else everything))
    scale = "logit" if everything.max() <= 1 else "log"
    room = _CROWDED * linear.span
    least, most = _SCALES[scale].domain
    at_an_end = any(0 < min(mark, most - mark) < room / 2 for mark in marks)
    inner = scores[np.searchsorted(scores, least) : np.searchsorted(scores, most)]
    if everything.min() < 0 or len(inner) < 2 or not (at_an_end or upper - lower < room):
        return linear
    forward, back, domain = _SCALES[scale]
    marked = forward([mark for mark in marks if least <= mark <= most] or [inner[len(inner) // 2]])
    ends = np.clip(forward(np.clip([first, last], inner[0], inner[-1])), marked.min() - _REACH, marked.max() + _REACH)
    shown = np.concatenate([ends, marked])
    if np.ptp(shown) == 0:
        return linear
    low, high = np.clip(back(_with_margin(shown)), *domain).tolist()
    return Axis(low, high, scale)


def _with_margin(values: Array) -> tuple[float, float]:
    low = float(values.min())
    high = float(values.max())
    margin = _MARGIN * (high - low if high - low > 1e-12 * abs(high) else abs(high) or 1.0)
    return low - margin, high + margin
