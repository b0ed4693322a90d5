"""A metric as a value: one type for every way of writing one."""

import copy
import numbers
import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._counts.confusion import Confusion
from .._errors import check_choice
from .._inputs.models import unwrap
from . import _callables as callables
from ._expression import COUNTS, Affine, Term, Values, affine_form, evaluate, to_text, trace
from ._formula import MAX_LENGTH, parse, parse_with_names
from ._measure import evaluate_labels, read_average
from ._named import KNOWN_NAMES, LOSSES, look_up, suggest_name
from ._opaque import evaluate_opaque
from ._undefined import StandIn, choose_stand_in


class Metric:
    """A metric of the confusion matrix, with its direction and its meaning of 0/0.

    Pass a definition, or subclass this and write ``define(self, C)``.

    Parameters
    ----------
    definition : str or callable
        A name (``"f1"``), a formula over the counts (``"fp + 20 * fn"``, at most 1,000 characters),
        a function of the counts, a function of ``(y_true, y_pred)``, or a scorer.
    greater_is_better : bool, optional
        False for a loss. The default is True, except for named losses and scikit-learn's ``*_loss``.
    zero_division : float, optional
        The value of the whole metric wherever it divides by zero. It never meets a constraint and
        never wins for a loss. NaN leaves such labels or rows out of an average. The default is 0,
        except in a formula that would rate 0 above guessing, such as ``"-(fp / tp)"``.
    average : {"binary", "micro", "macro", "weighted", "instance"}, optional
        The average that this metric stands for, as a suffix of its name would say.

    Examples
    --------
    >>> cost = Metric("fp + 20 * fn", greater_is_better=False)
    >>> cost([1, 1, 0, 0], [1, 0, 1, 0])
    21.0
    >>> class Threat(Metric):
    ...     def define(self, C):
    ...         return C.tp / (C.ap + C.fp)
    >>> print(Threat())
    tp / (ap + fp)
    """

    # Class-level defaults, so that a subclass need not call __init__.
    definition: str | Callable[..., Any] | None = None
    greater_is_better: bool = True
    zero_division: float = 0.0
    average: str | None = None
    pos_label: Any = None
    _name: str | None = None
    _style: callables.Style = "counts"

    def __init__(
        self,
        definition: str | Callable[..., Any] | None = None,
        *,
        greater_is_better: bool | None = None,
        zero_division: float | None = None,
        average: str | None = None,
    ) -> None:
        if isinstance(definition, Metric) and type(definition) is Metric:
            vars(self).update(vars(definition))
        elif isinstance(definition, Metric):
            raise TypeError("A Metric subclass takes its options itself. Pass it as the metric, unwrapped.")
        elif isinstance(definition, str):
            self._read_text(definition)
        elif callable(definition):
            self._read_callable(definition)
        elif definition is not None or type(self).define is Metric.define:
            raise TypeError(
                f"A metric must be a name, a formula, a function, a scorer or a Metric; got {definition!r}."
            )
        if greater_is_better is not None:
            check_choice("greater_is_better", greater_is_better, (True, False))
            self.greater_is_better = greater_is_better
        if zero_division is not None:
            if not isinstance(zero_division, numbers.Real) or np.isinf(float(zero_division)):
                raise ValueError(f"zero_division must be a finite number or NaN; got {zero_division!r}.")
            self.zero_division = float(zero_division)
        if average is not None:
            self.average = read_average(average, self)

    def define(self, C: Confusion) -> Any:
        """The metric in terms of the counts. Override this in a subclass.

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

    def __call__(
        self,
        y_true: Any,
        y_pred: Any,
        _y: Any = None,
        *,
        sample_weight: Any = None,
        average: str = "auto",
        pos_label: Any = None,
    ) -> float:
        """Evaluate the metric on predicted labels, with its own sign.

        Called with ``(estimator, X, y)``, as by ``scoring=``, it is a scorer, and negates a loss.

        Parameters
        ----------
        y_true, y_pred : array-like of shape (n_rows,) or (n_rows, n_labels)
            True and predicted labels.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.
        average : str, default="auto"
            As in :func:`~plugin_threshold.find_threshold`.
        pos_label : label, optional
            The positive class of two. The default is the larger.

        Returns
        -------
        float
            The value of the metric.
        """
        if _y is None:
            return evaluate_labels(self, y_true, y_pred, sample_weight, average, pos_label)
        estimator, X = y_true, y_pred
        if not hasattr(estimator, "predict"):
            raise TypeError("A metric takes y_true and y_pred. Pass anything else by name, as in sample_weight=w.")
        if pos_label is None and self.pos_label is None:
            pos_label = getattr(unwrap(estimator)[1], "pos_label", None)
        return self._sign * evaluate_labels(self, _y, estimator.predict(X), sample_weight, average, pos_label)

    @property
    def __name__(self) -> str:
        """What ``make_scorer`` calls a function."""
        return self.name

    @property
    def name(self) -> str:
        """The metric's name if it has one, and else its formula."""
        return self._name or str(self)

    def __str__(self) -> str:
        if isinstance(self.definition, str):
            return self.definition
        term = self._term()
        if term is not None:
            return to_text(term)
        named: Any = type(self) if self.definition is None else self.definition
        return getattr(named, "__name__", repr(named))

    def __repr__(self) -> str:
        shown = {"greater_is_better": self._name not in LOSSES, "zero_division": 0.0, "average": None}
        if self._name is None and self._sets_zero_division:
            shown["zero_division"] = None  # In a formula, asking for 0 differs from the default.
        options = "".join(
            f", {key}={getattr(self, key)!r}" for key, usual in shown.items() if getattr(self, key) != usual
        )
        return f"{type(self).__name__}({self.name!r}{options})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and type(other) is type(self) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __sklearn_clone__(self) -> "Metric":
        return copy.deepcopy(self)

    def _identity(self) -> tuple[Any, ...]:
        # Where the arithmetic cannot be read, different metrics can print alike.
        hidden = None if self._term() is not None else repr(sorted(vars(self).items()))
        return repr(self), repr(self.pos_label), hidden

    def _term(self) -> Term | None:
        """The metric as an expression tree, if it is plain arithmetic."""
        if isinstance(self.definition, str) and type(self).define is Metric.define:
            return parse(self.definition)
        return trace(self.define) if self._style == "counts" else None

    @property
    def _sign(self) -> float:
        """What turns a value into a merit, for which more is always better."""
        return 1.0 if self.greater_is_better else -1.0

    @property
    def _sets_zero_division(self) -> bool:
        owners = (self, *(owner for owner in type(self).__mro__ if owner is not Metric))
        return any("zero_division" in vars(owner) for owner in owners)

    def _affine(self) -> Affine:
        """The metric without its constant factors and summands. The core is a named metric, if that is all."""
        if isinstance(self.definition, str) and type(self).define is Metric.define:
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
        value, undefined = evaluate_opaque(self.define, counts) if term is None else evaluate(term, counts)
        shape = np.broadcast(*counts).shape
        if np.shape(value) != shape or np.shape(undefined) != shape:
            value, undefined = np.broadcast_to(value, shape), np.broadcast_to(undefined, shape)
        return Values(value, undefined)

    def _values(self, counts: Confusion, stand_in: StandIn | None = None, *, infinite: bool = False) -> Values:
        """The same, with a stand-in for a division by zero and NaN for other failures.

        With `infinite`, as in a constraint, only 0/0 needs the stand-in.
        """
        stand_in = stand_in or choose_stand_in(self, self._sign, is_part=False)
        value, undefined = self._evaluate(counts)
        if infinite:
            undefined = undefined & np.isnan(value)
        value = np.where(undefined, stand_in.value, value)
        if stand_in.penalty is not None:
            value[undefined & (counts.ap > 0) & (counts.an > 0)] = stand_in.penalty
        if not infinite:
            value[np.isinf(value)] = np.nan
        return Values(value, undefined)

    def _read_text(self, text: str) -> None:
        word = text.strip().lower()
        if (named := look_up(word)) is not None:
            self._name, self.definition, self.average = named
            self.greater_is_better = named.canonical not in LOSSES
        elif word in COUNTS or len(word) > MAX_LENGTH or not re.fullmatch(r"[a-z_][\w.]*|", word):
            parse(text)
            self.definition = text.strip()
        elif word.removeprefix("neg_").startswith(callables.THRESHOLD_FREE):
            raise callables.threshold_free_error(repr(text))
        elif word == "neg_negative_likelihood_ratio":
            # scikit-learn's scorer counts an undefined ratio as 1, which is that of guessing.
            self.definition, self.zero_division = "-negative_likelihood_ratio", -1.0
        elif (scorer := callables.named_scorer(word)) is not None:
            self._read_callable(scorer)
        else:
            raise ValueError(
                f"Unknown metric {text!r}.{suggest_name(word)} "
                f"Pass a formula over tp, fp, fn and tn, or one of: {', '.join(KNOWN_NAMES)}."
            )

    def _read_callable(self, function: Callable[..., Any]) -> None:
        if isinstance(function, type):
            raise TypeError(f"The metric is the class {function.__name__}. Pass an instance: {function.__name__}().")
        known_as = callables.sklearn_name(function) or ""
        if known_as.startswith(callables.THRESHOLD_FREE):
            raise callables.threshold_free_error(known_as)
        self.pos_label = callables.keywords_of(function).get("pos_label")
        if (native := callables.native_form(function)) is not None:
            name, options = native
            self._read_text(name)
            self.zero_division = float(options.get("zero_division", 0.0))
            self.average = read_average(options.get("average", "auto"), self)
        else:
            self.definition, self._style = function, callables.style_of(function)
            self.greater_is_better = not known_as.endswith("_loss")


MetricLike: TypeAlias = Metric | str | Callable[..., Any]


def get_metric(spec: MetricLike) -> Metric:
    """Return the :class:`Metric` for any way of writing one.

    Parameters
    ----------
    spec : str, callable or Metric
        A name, a scikit-learn scorer name, a formula, a function of the counts, a function of
        labels, a scorer, or a ``Metric``, which is returned as it is.

    Returns
    -------
    Metric
        The metric.

    Examples
    --------
    >>> print(get_metric("f2"))
    5 * tp / (4 * ap + pp)
    >>> get_metric(lambda tp, fp: tp - 2 * fp)
    Metric('tp - 2 * fp')
    """
    return spec if isinstance(spec, Metric) else Metric(spec)
