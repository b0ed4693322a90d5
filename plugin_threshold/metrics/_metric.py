"""The public `Metric`, which reads every way of writing a metric."""

import copy
import numbers
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._errors import check_choice, listed
from .._inputs.arrays import read_weights
from .._inputs.ignored import refuse_padding
from .._inputs.labels import (
    Task,
    conventional_positive,
    distinct_labels,
    is_label_matrix,
    ordered_categories,
    read_labels,
    read_vector,
    require_rare_positive,
)
from .._inputs.models import unwrap
from .._inputs.names import label_text, require_same_order
from .._inputs.sample import Sample
from .._stored import Stored
from .._types import Array
from . import _callables as callables
from ._averaged_metric import average_metric, read_average
from ._base import BaseMetric
from ._expression import COUNTS, counts_in
from ._formula import MAX_LENGTH, parse
from ._matrix import MatrixMetric
from ._named import KNOWN_NAMES, LOSSES, WEIGHTED_KAPPAS, look_up, suggest_name, why_unclear
from ._properties import treats_classes_alike


class Metric(Stored, BaseMetric):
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

    __module__ = "plugin_threshold"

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
        elif isinstance(definition, MatrixMetric):
            self._read_matrix(definition)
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
        if self.average == "instance":
            self._count_empty_rows()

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
            The positive class of two, as in :func:`~plugin_threshold.find_threshold`.

        Returns
        -------
        float
            The value of the metric.
        """
        if _y is None:
            return _evaluate_labels(self, y_true, y_pred, sample_weight, average, pos_label)

        # As a scorer, the first two arguments are an estimator and its X.
        estimator = y_true
        X = y_pred
        if not hasattr(estimator, "predict"):
            raise TypeError("A metric takes y_true and y_pred. Pass anything else by name, as in sample_weight=w.")
        model = unwrap(estimator).model
        if pos_label is None and self.pos_label is None:
            pos_label = getattr(model, "_fitted_pos_label", getattr(model, "pos_label", None))
        value = _evaluate_labels(
            self, _y, estimator.predict(X), sample_weight, average, pos_label, _task_of_model(model)
        )
        return self._sign * value

    @property
    def __name__(self) -> str:
        """What ``make_scorer`` calls a function."""
        return self.name

    def __repr__(self) -> str:
        return self._as_call(self.name)

    def _as_call(self, name: str) -> str:
        """Write the call that makes this metric under one of its names."""
        is_cost_matrix = isinstance(self.definition, MatrixMetric) and self.definition.costs
        if is_cost_matrix and not self.greater_is_better:
            return repr(self.definition)
        arguments = [repr(name)]
        if self.greater_is_better == (self._name in LOSSES):
            arguments.append(f"greater_is_better={self.greater_is_better!r}")
        # In a formula, asking for 0 differs from the default.
        if self.zero_division != 0 or (self._name is None and self._sets_zero_division):
            arguments.append(f"zero_division={self.zero_division!r}")
        if self.average is not None:
            arguments.append(f"average={self.average!r}")
        return f"{type(self).__name__}({', '.join(arguments)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and type(other) is type(self) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __sklearn_clone__(self) -> "Metric":
        return copy.deepcopy(self)

    def _identity(self) -> tuple[Any, ...]:
        # Where the arithmetic cannot be read, different metrics can print alike.
        hidden = None if self._term() is not None else repr(sorted(vars(self).items()))
        # A subclass may show its parameters in a repr of its own.
        shown = repr(self) if self._alias is None else self._as_call(self._canonical_name)
        return shown, repr(self.pos_label), hidden

    def _read_text(self, text: str) -> None:
        """Take the definition from a name or a formula."""
        word = text.strip().lower()
        named = look_up(word)
        is_a_name = re.fullmatch(r"[a-z_][\w.]*|", word) and word not in COUNTS and len(word) <= MAX_LENGTH
        if named is not None:
            self._name, self.definition, self.average, self._alias = named
            self.greater_is_better = named.canonical not in LOSSES
        elif word in WEIGHTED_KAPPAS:
            self._read_matrix(MatrixMetric(word))
        elif advice := why_unclear(word):
            raise ValueError(advice)
        elif is_a_name:
            self._read_name_of_scorer(word, text)
        else:
            parse(text)
            self.definition = text.strip()

    def _read_name_of_scorer(self, word: str, text: str) -> None:
        """Take the definition from the name of one of scikit-learn's scorers."""
        if word.removeprefix("neg_").startswith(callables.THRESHOLD_FREE):
            raise callables.threshold_free_error(repr(text))
        if word == "neg_negative_likelihood_ratio":
            # scikit-learn's scorer counts an undefined ratio as 1, which is that of guessing.
            self.definition = "-negative_likelihood_ratio"
            self.zero_division = -1.0
            return
        scorer = callables.named_scorer(word)
        if scorer is None:
            raise ValueError(
                f"Unknown metric {text!r}.{suggest_name(word)} "
                f"Pass a formula over tp, fp, fn and tn, or one of: {', '.join(KNOWN_NAMES)}."
            )
        self._read_callable(scorer)

    def _read_matrix(self, definition: MatrixMetric) -> None:
        self.definition = definition
        self._name = definition.name
        self._style = "matrix"
        self.greater_is_better = definition.costs is None

    def _read_callable(self, function: Callable[..., Any]) -> None:
        """Take the definition from a function. Those of scikit-learn become our own formulas."""
        if isinstance(function, type):
            raise TypeError(f"The metric is the class {function.__name__}. Pass an instance: {function.__name__}().")
        known_as = callables.sklearn_name(function) or ""
        if known_as.startswith(callables.THRESHOLD_FREE):
            raise callables.threshold_free_error(known_as)
        self.pos_label = callables.keywords_of(function).get("pos_label")
        native = callables.native_form(function)
        if native is not None:
            name, options = native
            self._read_text(name)
            self.zero_division = float(options.get("zero_division", 0.0))
            self.average = read_average(options.get("average", "auto"), self)
        else:
            self.definition = function
            self._style = callables.style_of(function)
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


def in_order_of_labels(spec: MetricLike, y: Any) -> MetricLike:
    """Give a weighted kappa the order of an ordered categorical. For a plain cost matrix that order is ambiguous."""
    order = ordered_categories(y)
    definition = None if order is None else get_metric(spec).definition
    if order is None or not isinstance(definition, MatrixMetric) or definition.names or order == sorted(order):
        return spec
    if definition.costs is not None:
        raise ValueError(
            f"The labels have the order {listed(order)}, but their scores and a plain cost matrix are in sorted order. "
            "Give cost_matrix a pandas frame whose rows and columns are named after the classes."
        )
    names = tuple(map(label_text, order))
    return Metric(replace(definition, names=(names, names)))


def _evaluate_labels(
    metric: Metric, y_true: Any, y_pred: Any, sample_weight: Any, average: str, pos_label: Any, task: Task | None = None
) -> float:
    """Evaluate a metric on labels as users hold them."""
    if pos_label is None:
        pos_label = metric.pos_label
    require_same_order(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    if task is None and is_label_matrix(y_true):
        task, truth = read_labels(y_true)
    else:
        if task:
            task = task.with_pos_label(pos_label)
        else:
            task = _task_for(metric, y_true, y_pred, pos_label)
        truth = task.encode(y_true)
    decided = task.encode(y_pred, "y_pred", decisions=True)
    if truth.shape != decided.shape:
        raise ValueError(f"y_true has shape {truth.shape} but y_pred has {decided.shape}. They must be the same.")
    if sparse.issparse(truth) != sparse.issparse(decided):
        truth = sparse.csr_array(truth)
        decided = sparse.csr_array(decided)
    weight = read_weights(sample_weight, truth.shape[0])
    averaged = average_metric(metric, task, average)
    is_guessed = pos_label is None and task.kind == "binary" and conventional_positive(task.classes) is None
    if is_guessed and not treats_classes_alike(averaged):
        require_rare_positive(task, truth.sum(), len(truth))
    refuse_padding(task)
    unknown = task.unknown_cells(y_true)
    if unknown is not None and averaged.is_black_box:
        raise ValueError("A function of labels cannot leave out the cells that have ignore_label. Name the metric.")
    return averaged.on_sample(Sample(task, truth, decided, weight, unknown=unknown), decided)


def _task_of_model(model: Any) -> Task | None:
    """Get the task of our own estimator where the labels cannot show it: with grades, undecided or unknown labels."""
    rule = getattr(getattr(model, "result_", None), "rule", None)
    task = getattr(rule, "_task", None)
    if task is None:
        return None
    ignore_label = getattr(model, "ignore_label", None)
    if ignore_label is not None:
        return replace(task, ignore_label=ignore_label)
    return task if task.graded or task.undecided is not None else None


def _task_for(metric: Metric, y_true: Any, y_pred: Any, pos_label: Any) -> Task:
    """Find the task that true and predicted labels pose together."""
    actual = read_vector(y_true, "y_true")
    predicted = read_vector(y_pred, "y_pred")
    order = ordered_categories(y_true)
    if metric._style == "matrix" and order is not None:
        return Task("multiclass", np.array(order), graded=True)
    if not counts_in(metric._term()) & {"up", "un"}:
        return _task_of_both(actual, predicted, pos_label)

    # The metric counts undecided rows, so a prediction that is no true class stands for those.
    task, _ = read_labels(actual, pos_label=pos_label)
    task = task.with_pos_label(pos_label)
    others = set(predicted.tolist()) - set(task.classes.tolist())
    if len(others) > 1:
        raise ValueError(f"y_pred holds {listed([*others])} beside the classes, but only one label can mean undecided.")
    return replace(task, undecided=others.pop() if others else "")


def _task_of_both(y_true: Array, y_pred: Array, pos_label: Any) -> Task:
    """Find the task whose classes are those of the true and the predicted labels together."""
    labels = [*distinct_labels(y_true, "y_true").tolist(), *distinct_labels(y_pred, "y_pred").tolist()]
    if len(set(labels)) == 1:
        # With one class in sight, the other is a placeholder that no row has.
        only = labels[0]
        if pos_label is None and only not in (-1, 0, 1):
            raise ValueError(f"Only the class {only!r} occurs, so the positive class is unknown. Pass pos_label.")
        if pos_label is None:
            pos_label = 1
        if pos_label != only:
            labels.append(pos_label)
        else:
            labels.append(f"not {only}" if isinstance(only, str) else only - 1)
    classes = distinct_labels(np.array(labels, dtype=object), "y_true and y_pred")
    task, _ = read_labels(classes, "y_pred")
    return task.with_pos_label(pos_label)
