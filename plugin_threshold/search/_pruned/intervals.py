"""Interval arithmetic: the values that a formula can take while the counts stay inside a box.

In a box tp and fp each vary over a range, and fn and tn make up the classes' fixed totals. Linear
parts of a formula are followed at its corners, where they and their ratios have their extremes,
so the bounds of a linear-fractional metric are tight. An end that is NaN is unknown.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..._counts.confusion import Confusion
from ..._types import Numbers
from ...metrics._expression import UFUNCS, Expression, Term

_TOTALS = ("ap", "an", "n", "all")


class Interval(NamedTuple):
    """The least and the most that something can be."""

    low: Numbers
    high: Numbers


class Bounds(NamedTuple):
    """Bounds on a metric's values in each box, apart from NaN and divisions by zero.

    A box is `void` if it surely has no other value, and `doubtful` if it may hold a division by zero.
    """

    low: Numbers
    high: Numbers
    void: Numbers
    doubtful: Numbers


class _Linear(NamedTuple):
    """A constant or linear part of a formula, as its values at the corners."""

    corners: Numbers
    varies: bool


def bounds_of_term(term: Term, corners: Confusion) -> Bounds:
    """Bound a term in m boxes, given the counts at their corners in shape (n_corners, m)."""
    visitor = _Visitor(corners)
    with np.errstate(all="ignore"):
        return Bounds(*_interval(visitor.visit(term)), visitor.void, visitor.doubtful)


def at_corners(operation: np.ufunc, left: Interval, right: Interval) -> Interval:
    """Return the range of an operation that is monotone in each operand while the other is held."""
    values = [operation(a, b) for a in left for b in right]
    return Interval(functools.reduce(np.minimum, values), functools.reduce(np.maximum, values))


class _Visitor:
    def __init__(self, corners: Confusion) -> None:
        self.corners = corners
        self.void: Numbers = np.False_
        self.doubtful: Numbers = np.False_

    def visit(self, node: Term) -> _Linear | Interval:
        """Bound a term. One that is linear in the counts keeps its value at each corner, which bounds it exactly."""
        if isinstance(node, str):
            return _Linear(getattr(self.corners, node), varies=node not in _TOTALS)
        if not isinstance(node, Expression):
            return _Linear(np.float64(node), varies=False)

        operation = node.operation
        operands = [self.visit(operand) for operand in node.operands]
        if operation == "**":
            return self._power(*map(_interval, operands))
        if operation == "/":
            divisor = _interval(operands[1])
            self._note_divisor(divisor)

        linear = [operand for operand in operands if isinstance(operand, _Linear)]
        if len(linear) == len(operands):
            varying = [operand.varies for operand in linear]
            stays_linear = _stays_linear(operation, varying)
            if stays_linear or operation == "/":
                at_corners = UFUNCS[operation](*(operand.corners for operand in linear))
                value = _Linear(at_corners, varies=any(varying))
                if stays_linear:
                    return value
                # A ratio of linear terms also has its extremes at the corners, unless the divisor can be 0.
                return _unknown_where(_spans_zero(divisor), _interval(value))
        return self._apply(operation, *map(_interval, operands))

    def _apply(self, operation: str, left: Interval, right: Interval = Interval(0.0, 0.0)) -> Interval:  # noqa: B008
        """Bound the result of an operation, given the ranges of its operands."""
        function = UFUNCS[operation]
        match operation:
            case "+" | "min" | "max":
                return Interval(function(left.low, right.low), function(left.high, right.high))
            case "-":
                return Interval(left.low - right.high, left.high - right.low)
            case "neg":
                return Interval(-left.high, -left.low)
            case "*":
                return at_corners(function, left, right)
            case "/":
                return _unknown_where(_spans_zero(right), at_corners(function, left, right))
            case "abs":
                return Interval(np.maximum(np.maximum(left.low, -left.high), 0.0), np.maximum(-left.low, left.high))
            case "exp":
                return Interval(function(left.low), function(left.high))
            case "sqrt" | "log":
                self.void = self.void | (left.high < 0)
                return Interval(function(np.maximum(left.low, 0.0)), function(left.high))
        return Interval(np.nan, np.nan)

    def _power(self, base: Interval, exponent: Interval) -> Interval:
        """Bound base ** exponent. The ends are NaN where there may be a pole."""
        self.doubtful = self.doubtful | (_spans_zero(base) & ~(exponent.low >= 0))
        is_fixed = (exponent.low == exponent.high) & (exponent.low != 0) & np.isfinite(exponent.low)
        is_whole = is_fixed & (exponent.low == np.round(exponent.low))

        # A negative base has no fractional power, unless it is minus infinity.
        needs_positive_base = is_fixed & ~is_whole & np.isfinite(base.low)
        # NaN ** 0 and 1 ** NaN are 1, so other powers can turn an operand with no value into one.
        self.void = (self.void & is_fixed) | (needs_positive_base & (base.high < 0))
        base = Interval(np.where(needs_positive_base, np.maximum(base.low, 0.0), base.low), base.high)

        # Beside the corners, a power may be 0 at a base of 0, and 1 at an exponent of 0.
        low, high = at_corners(np.power, base, exponent)
        low = np.where(_spans_zero(base), np.minimum(low, 0.0), low)
        low = np.where(is_fixed, low, np.minimum(low, 1.0))
        high = np.where(is_fixed, high, np.maximum(high, 1.0))

        avoids_zero = (base.low > 0) | (is_whole & (base.high < 0))
        has_no_pole = (exponent.low > 0) & (is_whole | (base.low >= 0))
        return _unknown_where(~(avoids_zero | has_no_pole), Interval(low, high))

    def _note_divisor(self, divisor: Interval) -> None:
        self.doubtful = self.doubtful | _spans_zero(divisor)
        self.void = self.void | ((divisor.low == 0) & (divisor.high == 0))


def _stays_linear(operation: str, varying: list[bool]) -> bool:
    """Say whether an operation on linear operands is linear, given which of them are not constant."""
    if operation in ("+", "-", "neg") or not any(varying):
        return True
    if operation == "*":
        return not all(varying)
    return operation == "/" and not varying[1]


def _interval(value: _Linear | Interval) -> Interval:
    """Give the range of a value. A linear one has its extremes at the corners."""
    if isinstance(value, Interval):
        return value
    if np.ndim(value.corners) == 0:
        return Interval(value.corners, value.corners)
    return Interval(value.corners.min(axis=0), value.corners.max(axis=0))


def _spans_zero(interval: Interval) -> Numbers:
    return ~np.logical_or(interval.low > 0, interval.high < 0)


def _unknown_where(unknown: Numbers, interval: Interval) -> Interval:
    return Interval(np.where(unknown, np.nan, interval.low), np.where(unknown, np.nan, interval.high))
