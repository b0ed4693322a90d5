"""Turning scores into decisions."""

import copy
import math
import numbers
import os
from typing import Any

import numpy as np
from scipy import sparse

from .._errors import check_choice, check_count, warn
from .._inputs.labels import Task
from .._inputs.names import column_names
from .._inputs.scores import read_columns, task_scores, wrong_class_warning
from .._types import Kind, Matrix
from ..forms import implied_form, read_form
from ..forms._base import Form, FormLike, Plan
from .file import FIELDS, read_fields, write_fields

ROWS_TO_SEE_SCALE = 20
NOT_LOG_ODDS = (
    "This rule was tuned on log odds, but every score is between 0 and 1, as probabilities are. "
    "Pass the model's log odds, or predict with the fitted classifier."
)


class DecisionRule:
    """The deployable part of a search: it turns scores into labels, and needs no model or metric.

    A row is positive when ``score >= threshold``.

    Parameters
    ----------
    threshold : float or array-like of shape (n_labels,)
        The threshold, or one for each label. Leave it out for several classes.
    classes : array-like, optional
        The class labels in ascending order, which is the order of the score columns. Two classes
        default to 0 and 1.
    pos_label : label, optional
        The positive class of two, whose score a single column holds. The default is the larger.
    label_names : sequence of str, optional
        The labels of a multilabel rule. The columns of a frame of scores are matched to them.
    n_labels : int, optional
        How many labels share the threshold, where they have no names.
    min_labels : int, default=0
        A row with fewer labels than this also gets the highest-scoring of its other labels.
    class_weights : array-like of shape (n_classes,), optional
        For several classes with probabilities: predict the largest ``weight * score``.
    class_offsets : array-like of shape (n_classes,), optional
        For several classes with logits: predict the largest ``offset + score``.
    difference : bool, default=False
        For two classes with a column each, such as a network's two logits: the score is the column of
        `pos_label` minus the other. By default it is that column alone.
    form : str or form object, default="auto"
        The kind of rule. ``"auto"`` is the one that the other arguments describe.
    response_method : {"predict_proba", "decision_function", "log_odds"}, optional
        A record of where the scores come from.
    metric : str, optional
        A record of what the rule was tuned for.

    Attributes
    ----------
    kind : {"binary", "multilabel", "multiclass"}
        What the rule predicts. Every parameter is an attribute too.

    Examples
    --------
    >>> DecisionRule(0.3).predict([0.1, 0.3, 0.8])
    array([0, 1, 1])
    >>> DecisionRule(0.3, classes=["fraud", "ok"], pos_label="fraud").predict([0.1, 0.8]).tolist()
    ['ok', 'fraud']
    """

    # For rules that were pickled without these.
    difference = False
    form: FormLike = "auto"

    def __init__(
        self,
        threshold: Any = None,
        *,
        classes: Any = None,
        pos_label: Any = None,
        label_names: Any = None,
        n_labels: int | None = None,
        min_labels: int = 0,
        class_weights: Any = None,
        class_offsets: Any = None,
        difference: bool = False,
        form: FormLike = "auto",
        response_method: str | None = None,
        metric: str | None = None,
    ) -> None:
        if sum(given is not None for given in (threshold, class_weights, class_offsets)) != 1:
            raise ValueError("A rule needs exactly one of threshold, class_weights and class_offsets.")
        check_count("min_labels", min_labels, 0)
        check_choice("response_method", response_method, (None, "predict_proba", "decision_function", "log_odds"))
        check_choice("difference", difference, (False, True))
        if not isinstance(metric, str | None):
            raise ValueError(f"metric is a record, and must be text; got {metric!r}.")
        self.threshold = _read_numbers("threshold", threshold, (0, 1))
        self.class_weights = _read_numbers("class_weights", class_weights, (1,))
        self.class_offsets = _read_numbers("class_offsets", class_offsets, (1,))
        self.form = read_form(form) or "auto"
        self.label_names = _read_names(label_names)
        self.n_labels = self._count_labels(n_labels)
        self.classes = classes
        self.classes = self._read_classes(classes)
        self.pos_label = pos_label
        self.pos_label = self._task.pos_label if self._task.kind == "binary" else None
        self.min_labels = int(min_labels)
        if self.min_labels > (self.n_labels or 0):
            raise ValueError(f"min_labels={min_labels} needs a multilabel rule with at least that many labels.")
        if difference and self.kind != "binary":
            raise ValueError(f"difference is for two classes, but the rule is {self.kind}. Leave it out.")
        self.difference, self.response_method, self.metric = bool(difference), response_method, metric

    @property
    def kind(self) -> Kind:
        """What the rule predicts."""
        return self._form.kind

    def predict(self, y_score: Any) -> Matrix:
        """Turn scores into labels.

        Parameters
        ----------
        y_score : array-like or sparse matrix
            For two classes, shape (n,), (n, 1) or (n, 2); a single column is the score of `pos_label`.
            Otherwise a column per label or class. A missing sparse score is never flagged.

        Returns
        -------
        ndarray or sparse matrix
            The original labels, or a 0/1 matrix that is sparse if the scores are.
        """
        task = self._task
        columns = read_columns(task, y_score)
        self._warn_of_other_scores(columns, (column_names(y_score) or [getattr(y_score, "name", None)])[0])
        labels = task.decode(self._decide(task_scores(task, columns)))
        return sparse.csr_matrix(labels) if sparse.isspmatrix(y_score) and sparse.issparse(labels) else labels

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rule to `path` as JSON. A failed call leaves any earlier file as it was."""
        write_fields(path, self._form, self._fields())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "DecisionRule":
        """Read the rule that :meth:`save` wrote to `path`, in this release or an earlier one."""
        return read_fields(path, cls)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DecisionRule) and self._fields() == other._fields()

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self._fields().items() if value is not None)
        return f"DecisionRule({', '.join(text for text in shown if text != 'min_labels=0')})"

    @property
    def _form(self) -> Form:
        """The rule's form. This is the one place that tells it from the fields."""
        if isinstance(self.form, Form):
            return self.form
        if self.threshold is None:
            return implied_form("multiclass")
        return implied_form("binary" if self.n_labels is None else "multilabel", isinstance(self.threshold, np.ndarray))

    @property
    def _task(self) -> Task:
        classes = np.arange(self.n_labels) if self.n_labels else self.classes
        return Task(self.kind, classes, label_names=self.label_names, difference=self.difference).with_pos_label(
            self.pos_label
        )

    def _warn_of_other_scores(self, columns: Matrix, name: Any) -> None:
        """Warn of scores that seem to be of another kind than those that the rule was tuned on."""
        is_single = columns.shape[1:] in ((), (1,))
        if self.difference and is_single:
            warn(
                "This rule was tuned on the difference of two columns of scores, so a single column is taken to be "
                "that difference. Pass both columns, or compare your own difference with the threshold."
            )
        elif is_single and (warning := wrong_class_warning(self._task, name)):
            warn(warning)
        has_enough = self.response_method == "log_odds" and columns.shape[0] >= ROWS_TO_SEE_SCALE
        if has_enough and columns.min() >= 0 and columns.max() <= 1:
            warn(NOT_LOG_ODDS)

    def _decide(self, scores: Matrix) -> Matrix:
        """Encoded decisions for checked scores."""
        return self._form.decide(self, scores)

    def _numbers(self) -> Any:
        """The threshold, the thresholds or the class weights."""
        return self._form.numbers(self)

    def _short_numbers(self, scores: Matrix) -> Any:
        """The same with as few digits as decide these checked scores alike."""
        return self._form.short_numbers(self, scores)

    def _fields(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in FIELDS} | {"difference": self.difference or None}
        if isinstance(self.form, Form):
            values |= {"form": self.form.name, "form_options": self.form.get_params() or None}
        return {name: np.asarray(v).tolist() if isinstance(v, np.ndarray | tuple) else v for name, v in values.items()}

    def _count_labels(self, n_labels: int | None) -> int | None:
        # A form with a name may have several thresholds for other reasons.
        per_label = self.threshold if self.form == "auto" else None
        sizes = {len(given) for given in (self.label_names, per_label) if isinstance(given, tuple | np.ndarray)}
        if n_labels is not None:
            check_count("n_labels", n_labels, 1)
            sizes.add(int(n_labels))
        if len(sizes) > 1:
            raise ValueError(f"threshold, label_names and n_labels disagree on the number of labels: {sorted(sizes)}.")
        if sizes and self.threshold is None:
            raise ValueError("label_names and n_labels are for multilabel rules, which need a threshold.")
        return sizes.pop() if sizes else None

    def _read_classes(self, classes: Any) -> Any:
        if self.kind == "multilabel":
            if classes is not None:
                raise ValueError("A multilabel rule predicts 0 and 1, and takes no classes. Pass label_names instead.")
            return None
        n_classes = self._form.count_classes(self)
        array = np.arange(n_classes) if classes is None else np.array(classes)
        try:
            in_order = array.shape == (n_classes,) and bool((array[:-1] < array[1:]).all())
        except TypeError:
            in_order = False
        mixed = array.dtype.kind == "U" and in_order and not all(isinstance(label, str) for label in classes)
        if mixed or not in_order:
            raise ValueError(
                f"classes must be {n_classes} different labels of one type, in ascending order; got {classes!r}. "
                "To choose the positive one of two, pass pos_label."
            )
        return array


def make_rule(plan: Plan, threshold: Any = None, **fields: Any) -> DecisionRule:
    """The rule for a plan's task, with a threshold or other numbers."""
    task, metric = plan.task, plan.metric
    if task.kind == "multilabel":
        fields |= {"n_labels": len(task.classes), "label_names": task.label_names, "min_labels": plan.min_labels}
    else:
        fields |= {"classes": task.classes, "pos_label": task.pos_label if task.kind == "binary" else None}
    fields.setdefault("form", "auto" if plan.form.name == "auto" else copy.copy(plan.form))
    suffix = "" if metric.average in (None, "binary") else f" ({metric.average})"
    return DecisionRule(threshold, **fields, metric=metric.name + suffix)


def _read_numbers(name: str, given: Any, dimensions: tuple[int, ...]) -> Any:
    if given is None:
        return None
    array = np.array(given, dtype=object)
    real = all(isinstance(v, numbers.Real) and not isinstance(v, bool) and _is_finite(v) for v in array.flat)
    if not real or array.ndim not in dimensions or array.size == 0:
        expected = "a finite number, or a list of them" if 0 in dimensions else "a list of finite numbers"
        raise ValueError(f"{name} must be {expected}; got {given!r}.")
    return array.astype(np.float64) if array.ndim else float(array)


def _is_finite(number: Any) -> bool:
    try:
        return math.isfinite(number)
    except OverflowError:  # an integer beyond every float
        return False


def _read_names(names: Any) -> tuple[str, ...] | None:
    if names is None:
        return None
    if np.ndim(names) != 1 or not all(isinstance(name, str) for name in names) or not 0 < len(set(names)) == len(names):
        raise ValueError(f"label_names must be a list of different names; got {names!r}.")
    return tuple(map(str, names))
