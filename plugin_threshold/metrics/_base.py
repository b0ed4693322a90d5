"""What the package needs of a metric: its formula, its direction, and its value where it divides by zero."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._counts.confusion import Confusion
from .._types import Array
from . import _callables as callables
from ._expression import COUNTS, FUNCTIONS, Affine, Term, Values, affine_form, evaluate, to_text, trace
from ._formula import parse, parse_with_names
from ._named import ALIASES, OVERLAPS

_N_ROWS = 400


def _make_guesses() -> Confusion:
    """Count random guesses at several rates, and rules that do a little better: log(mcc) has no value for a guess."""
    n_positives = np.repeat([20.0, 100, 200, 360], 3)
    flag_rates = np.tile([0.05, 0.5, 0.95], 4)
    tp = np.round(n_positives * flag_rates)
    fp = np.round((_N_ROWS - n_positives) * flag_rates)

    n_positives = np.tile(n_positives, 2)
    tp = np.append(tp, np.ceil(tp * 1.04))
    fp = np.append(fp, np.floor(fp * 0.9))
    return Confusion(tp, fp, n_positives - tp, _N_ROWS - n_positives - fp)


_GUESSES = _make_guesses()
_ALL_WRONG = Confusion(*np.array([[0.0], [_N_ROWS / 2], [_N_ROWS / 2], [0]]))


class ZeroDivisionValue(NamedTuple):
    """The value of a metric where it divides by zero.

    The usual 0 is safe for F1 or MCC, where it is no better than guessing. For ``-(fp / tp)`` it would beat every real
    value, and a search would flag nobody to get it.

    Where both classes occur, other decisions would avoid the division, and any `penalty` takes the place of `value`.
    """

    value: float
    may_win: bool
    penalty: float | None = None


class BaseMetric:
    """A metric whose definition has been read. The public `Metric` adds the reading."""

    # Class-level defaults, so that a subclass need not call __init__.
    definition: str | Callable[..., Any] | None = None
    greater_is_better: bool = True
    zero_division: float = 0.0
    average: str | None = None
    pos_label: Any = None
    _style: callables.Style = "counts"
    # Code knows a named metric by `_name`, such as "f1". Users see the `_alias` that they gave, such as "dice".
    _name: str | None = None
    _alias: str | None = None

    def define(self, C: Confusion) -> Any:
        """Return the metric in terms of the counts. Override this in a subclass.

        Parameters
        ----------
        C : Confusion
            Has ``tp fp fn tn``, ``pp pn`` (predicted), ``ap an`` (actual) and ``n`` (or ``all``).

        Returns
        -------
        float or ndarray
            The metric. Plain arithmetic and NumPy's ``sqrt`` are fastest; any Python works.
        """
        if isinstance(self.definition, str):
            return evaluate(parse(self.definition), C).value
        if self.definition is None or self._style != "counts":
            raise TypeError(f"{self!r} is not a function of the counts. Write it as a formula over tp, fp, fn and tn.")
        return callables.call_on_counts(self.definition, C)

    @property
    def name(self) -> str:
        """The metric's name as it was given, if it has one, and else its formula."""
        return self._alias or self._canonical_name

    @property
    def _canonical_name(self) -> str:
        """The name that all its aliases share, or else its formula."""
        return self._name or str(self)

    def _as_called(self, name: str) -> str:
        """Return the user's alias if `name`, in any case, is a name of this metric too. Any other name stays."""
        word = name.lower()
        is_same = ALIASES.get(word, word) == self._name
        return self._alias if self._alias and is_same else name

    def __str__(self) -> str:
        if isinstance(self.definition, str):
            return self.definition
        term = self._term()
        if term is not None:
            return to_text(term)
        named: Any = type(self) if self.definition is None else self.definition
        return getattr(named, "__name__", repr(named))

    def _count_empty_rows(self) -> None:
        """Make Dice and IoU count a rightly empty row as 1 in an average over rows."""
        if self._sets_zero_division:
            return
        names = set(re.findall(r"\b[a-z]\w*", str(self).lower())) - FUNCTIONS.keys()
        if self._alias in OVERLAPS:
            self.zero_division = 1.0
        elif isinstance(self.definition, str) and names and names <= set(OVERLAPS):
            # A formula of these alone, such as "1 - dice", gives an empty row the value of a perfect one.
            self.zero_division = float(self.define(Confusion(1.0, 0.0, 0.0, 0.0)))

    def _term(self) -> Term | None:
        """Return the metric as an expression tree, if it is plain arithmetic."""
        if isinstance(self.definition, str) and type(self).define is BaseMetric.define:
            return parse(self.definition)
        return trace(self.define) if self._style == "counts" else None

    @property
    def _sign(self) -> float:
        """What turns a value into a utility, for which more is always better."""
        return 1.0 if self.greater_is_better else -1.0

    @property
    def _sets_zero_division(self) -> bool:
        owners = (self, *(owner for owner in type(self).__mro__ if owner is not BaseMetric))
        return any("zero_division" in vars(owner) for owner in owners)

    def _affine(self) -> Affine:
        """Return the metric without its constant factors and summands. The core is a named metric, if that is all."""
        if isinstance(self.definition, str) and type(self).define is BaseMetric.define:
            if self._name is not None:
                return Affine(self._name, 1.0, 0.0)
            form = affine_form(parse_with_names(self.definition))
        else:
            form = affine_form(self._term() or "n")
        shift = form.shift if np.isfinite(form.shift) else 0.0
        return Affine(None if form.core in COUNTS else form.core, form.scale, shift)

    def _evaluate(self, counts: Confusion) -> Values:
        """Evaluate on counts of any shape. Where a formula divides by zero, the values are infinite or NaN."""
        term = self._term()
        if term is None:
            value, undefined = callables.evaluate_opaque(self.define, counts)
        else:
            value, undefined = evaluate(term, counts)
        shape = np.broadcast(*counts).shape
        if np.shape(value) != shape or np.shape(undefined) != shape:
            value = np.broadcast_to(value, shape)
            undefined = np.broadcast_to(undefined, shape)
        return Values(value, undefined)

    def _values(
        self, counts: Confusion, at_zero_division: ZeroDivisionValue | None = None, *, infinite: bool = False
    ) -> Values:
        """Evaluate it with a chosen value for a division by zero, and NaN for other failures.

        With `infinite`, as in a constraint, only 0/0 needs that value.
        """
        at_zero_division = at_zero_division or choose_zero_division(self, self._sign, is_part=False)
        value, undefined = self._evaluate(counts)
        if infinite:
            undefined = undefined & np.isnan(value)
        value = np.where(undefined, at_zero_division.value, value)
        if at_zero_division.penalty is not None:
            value[undefined & (counts.ap > 0) & (counts.an > 0)] = at_zero_division.penalty
        if not infinite:
            value[np.isinf(value)] = np.nan
        return Values(value, undefined)


def choose_zero_division(metric: BaseMetric, sign: float, *, is_part: bool) -> ZeroDivisionValue:
    """Choose that value, where `sign` times the metric is maximised. `is_part` is for a part of an average."""
    if metric._sets_zero_division:
        return ZeroDivisionValue(metric.zero_division, may_win=sign > 0)
    name, scale, shift = metric._affine()
    if name is not None:
        return ZeroDivisionValue(shift, may_win=sign * scale > 0)

    # Inside an average the value moves with an added constant, which must not change the best threshold.
    value = shift if is_part else 0.0
    guesses = sign * _real_values(metric, _GUESSES)
    beats_a_guess = (guesses < sign * value - 1e-9 * np.abs(guesses)).any()
    if not beats_a_guess:
        return ZeroDivisionValue(value, may_win=True)

    # This is NaN, which never wins, for a metric that has no worst value.
    (all_wrong,) = sign * _real_values(metric, _ALL_WRONG)
    worst = np.minimum(all_wrong, np.nanmin(guesses))
    return ZeroDivisionValue(value, may_win=is_part, penalty=sign * float(worst))


def _real_values(metric: BaseMetric, counts: Confusion) -> Array:
    value, undefined = metric._evaluate(counts)
    return np.where(undefined | np.isinf(value), np.nan, value)
