"""Turning scores into decisions."""

import copy
import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._errors import argument, check_choice, check_count, check_share, either
from .._inputs.arrays import dense
from .._inputs.labels import Task, two_classes
from .._inputs.names import require_same_order
from .._inputs.sample import Sample, encode_segments, read_segments
from .._inputs.scores import (
    DIRECTIONS,
    Columns,
    name_of_column,
    read_columns,
    require_positive_column,
    task_scores,
    upright_scores,
)
from .._inputs.shapes import FlatScores, naming_rows_of
from .._stored import Stored
from .._types import Array, Kind, Matrix
from ..forms import implied_form, read_form
from ..forms._base import Form, FormLike, Plan, require_direction
from ..metrics._constraints import ConstraintsLike
from ..metrics._record import read_constraints_record, read_metric_record, record_constraints, record_metric
from .file import FIELDS, RECORDS, as_content, from_content, read_file, write_file
from .scale import Scale, is_unit, read_scale, require_probabilities, require_scale, warn_of_scale
from .sql import rule_to_sql

_RESPONSE_METHODS = (None, "predict_proba", "decision_function", "log_odds", "predict", "expected_grade")
# What the numbers of a field may be: their numbers of dimensions, and how a message says so.
_NUMBER = (0,), "a finite number"
_NUMBER_OR_LIST = (0, 1), "a finite number, or a list of them"
_LIST = (1,), "a list of finite numbers"
_TABLE = (2,), "a table of numbers"


class DecisionRule(Stored):
    """The deployable part of a search: it turns scores into labels, and needs no model or metric.

    A row is positive when ``score >= threshold``, or with ``direction="lower"`` when ``score <= threshold``.

    Tuning makes a rule, and :meth:`load` reads one. To make one by hand, a threshold is enough. The other parameters
    describe, in this order, rules for label matrices, several classes, segments and more axes. Last come records
    that decide nothing.

    Parameters
    ----------
    threshold : float or array-like
        The threshold, or one for each label or segment, or the ascending ones of grades or of an undecided zone. A
        label or segment whose threshold is infinite or None is never flagged. Leave it out for class weights.
    classes : array-like, optional
        The class labels in ascending order, which is the order of the score columns. Two classes
        default to 0 and 1. Grades are in their own order.
    pos_label : label, optional
        The positive class of two, whose score a single column holds. The default is the one that convention
        names, as 1 or "Yes", and else the larger.
    direction : {"higher", "lower"}, default="higher"
        Which scores stand for the positive class, a label, or a higher grade.

    Other Parameters
    ----------------
    form : str or form object, default="auto"
        The kind of rule. ``"auto"`` is the one that the other arguments describe.
    difference : bool, default=False
        For two classes with a column each, such as a network's two logits: the score is the column of
        `pos_label` minus the other. By default it is that column alone.
    label_names : sequence of str, optional
        The labels of a multilabel rule. The columns of a frame of scores are matched to them.
    n_labels : int, optional
        How many labels share the threshold, where they have no names.
    min_labels : int, default=0
        A row with fewer labels than this also gets the highest-scoring of its other labels.
    max_labels : int, optional
        A row with more labels than this keeps the highest-scoring of them.
    class_weights : array-like of shape (n_classes,), optional
        For several classes with probabilities: predict the largest ``weight * score``.
    class_offsets : array-like of shape (n_classes,), optional
        For several classes with logits: predict the largest ``offset + score``.
    costs : array-like of shape (n_classes, n_classes), optional
        With `class_offsets` and probabilities: predict the largest ``offset - scores @ costs``.
    segments : array-like, optional
        The segment that each threshold is for. The rule keeps both in sorted order.
    shared_threshold : float, optional
        The threshold for any other segment. Without it, such a segment is an error.
    label_axis : int, optional
        In scores of three axes or more, the axis of the labels or classes. By default it is the one of their length.
    cells : bool, default=False
        For two classes or grades: every score is decided on its own, whatever the shape, as the pixels of masks are.
    response_method : {"predict_proba", "decision_function", "log_odds", "predict", "expected_grade"}, optional
        A record of where the scores come from.
    metric : str, optional
        A record of what the rule was tuned for.
    metric_options : dict, optional
        A record of all that defines that metric, such as its average and its `zero_division`.
    constraints : list of str, or dict, optional
        A record of the targets, which :func:`assess_rule` and :func:`check_drift` check and keep to. The attribute
        is None for a stored rule that has no such record.
    confidence : float, optional
        A record of the confidence with which those were guaranteed.
    positive_rate : float, optional
        A record of the share of positives that it was tuned for, to which :func:`assess_rule` weights the classes.
    estimated_rate : float, optional
        A record of the share of positives that :func:`check_drift` estimated, and tuned it for. New labelled rows show
        their own, so only the older rows of an estimator's ``fit`` are weighted to it.
    scale : dict, optional
        A record of the range of the tuning scores, by which :meth:`predict` refuses a batch that clearly has another
        scale. Rules that differ only in these last six records are equal.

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
    >>> DecisionRule([0.1, 0.4], form="grades", classes=["low", "medium", "high"]).predict([0.05, 0.4]).tolist()
    ['low', 'high']
    """

    __module__ = "plugin_threshold"

    def __init__(
        self,
        threshold: Any = None,
        *,
        classes: Any = None,
        pos_label: Any = None,
        label_names: Any = None,
        n_labels: int | None = None,
        min_labels: int = 0,
        max_labels: int | None = None,
        class_weights: Any = None,
        class_offsets: Any = None,
        costs: Any = None,
        segments: Any = None,
        shared_threshold: float | None = None,
        direction: str = "higher",
        difference: bool = False,
        label_axis: int | None = None,
        cells: bool = False,
        form: FormLike = "auto",
        response_method: str | None = None,
        metric: str | None = None,
        metric_options: dict[str, Any] | None = None,
        constraints: ConstraintsLike = None,
        confidence: float | None = None,
        positive_rate: float | None = None,
        estimated_rate: float | None = None,
        scale: Scale | None = None,
    ) -> None:
        if sum(given is not None for given in (threshold, class_weights, class_offsets)) != 1:
            raise ValueError("A rule needs exactly one of threshold, class_weights and class_offsets.")
        check_count("min_labels", min_labels, 0)
        check_choice("response_method", response_method, _RESPONSE_METHODS)
        check_choice("direction", direction, DIRECTIONS)
        check_choice("difference", difference, (False, True))
        if not isinstance(metric, str | None):
            raise ValueError(f"metric is a record, and must be text; got {metric!r}.")

        # The form, and its numbers.
        if segments is not None and form == "auto":
            form = "segments"
        self.form: FormLike = read_form(form) or "auto"
        self.direction = direction
        self.difference = bool(difference)
        self.threshold = _read_threshold(threshold, direction, may_be_never=self.form == "auto" or segments is not None)
        self.class_weights = _read_numbers("class_weights", class_weights, _LIST)
        self.class_offsets = _read_numbers("class_offsets", class_offsets, _LIST)
        self.costs = _read_numbers("costs", costs, _TABLE)
        self.segments: Any = None if segments is None else _read_segments(segments)
        self.shared_threshold = _read_numbers("shared_threshold", shared_threshold, _NUMBER)

        # What it predicts. A form may need the number of classes to say how it reads them.
        self.label_names = _read_names(label_names)
        self.n_labels = self._count_labels(n_labels)
        self.classes = classes
        self.classes = self._read_classes(classes)
        if isinstance(self.form, Form):
            self.form = self.form.in_rule(self.classes)
        self.pos_label = self._read_pos_label(pos_label)
        if difference and self.kind != "binary":
            raise ValueError(f"difference is for two classes, but the rule is {self.kind}. Leave it out.")

        # How it reads scores of more axes.
        check_choice("cells", cells, (False, True))
        self.cells = bool(cells)
        self.label_axis = _read_axis(label_axis)

        # The limits on a row's labels.
        self.min_labels = int(min_labels)
        if self.min_labels > (self.n_labels or 0):
            raise ValueError(f"min_labels={min_labels} needs a multilabel rule with at least that many labels.")
        check_max_labels(self.kind, self.min_labels, max_labels)
        self.max_labels = None if max_labels is None else int(max_labels)

        # The records, which change no decision.
        self.response_method = response_method
        self.metric = metric
        self.metric_options = read_metric_record(metric_options)
        self.constraints = read_constraints_record(constraints)
        self.confidence = _read_share("confidence", confidence)
        self.positive_rate = _read_share("positive_rate", positive_rate)
        self.estimated_rate = _read_share("estimated_rate", estimated_rate)
        self.scale = read_scale(scale)

        self._refuse_strays()
        self._form.validate(self)

    @property
    def kind(self) -> Kind:
        """What the rule predicts."""
        return self._form.kind

    def predict(self, y_score: Any, *, segments: Any = None) -> Matrix:
        """Turn scores into labels.

        Parameters
        ----------
        y_score : array-like or sparse matrix
            For two classes, shape (n,), (n, 1) or (n, 2); a single column is the score of `pos_label`.
            Otherwise a column per label or class, or one such row alone. Scores may have further axes of cells, of
            any size. A score of -inf (inf with ``direction="lower"``), or a missing sparse one, is never flagged.
        segments : array-like of shape (n,), optional
            The segment of each row, for a rule that has segments.

        Returns
        -------
        ndarray or sparse matrix
            The original labels, or for several labels 0 and 1 in the shape of the scores, sparse if those are.
        """
        require_same_order(y_score=y_score, segments=segments)
        task = self._task
        flat = FlatScores.of(y_score, task)
        with naming_rows_of(flat.instances()):
            scores, has_missed = self._read_scores(flat.scores)
            self._require_scale(scores, has_missed=has_missed)
        _, codes = self._encode_segments(task, flat.for_each_cell(segments, "segments"), scores.shape[0])
        labels = task.decode(self._decide(scores, codes))
        if not sparse.issparse(y_score):
            return flat.in_shape(dense(labels))
        # SciPy has sparse matrices and sparse arrays, and the caller gets back the kind that came.
        if sparse.isspmatrix(y_score):
            return sparse.csr_matrix(labels)
        return labels

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rule to `path` as JSON. A failed call leaves any earlier file as it was."""
        write_file(path, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """Return what :meth:`save` writes, as plain JSON values, such as for a model's config file."""
        return as_content(self._form, self._fields() | {name: getattr(self, name) for name in RECORDS})

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "DecisionRule":
        """Return the rule that :meth:`to_dict` gave `content` for, in this release or an earlier one."""
        return from_content(content, cls, "This dict")

    def to_sql(self, score: Any, *, segment: str | None = None, dialect: str | None = None) -> Any:
        """Return the decision as a SQL expression. It needs the ``sql`` extra.

        Parameters
        ----------
        score : str or list of str
            The name of the column of scores, or of the column of each label or class. Each is taken as one name.
        segment : str, optional
            The name of the column of segments, for a rule that has them.
        dialect : str, optional
            One of sqlglot's, such as ``"postgres"``, ``"bigquery"`` or ``"sqlite"``, or ``"mariadb"``. Without
            one, PostgreSQL, MariaDB, SQLite and DuckDB each read the text rightly or fail.

        Returns
        -------
        str or dict
            The expression, which is NULL where a value that it reads is NULL, NaN, or an infinity that does not mark a
            missed row. A multilabel rule gives one for each label, under its name or index.
        """
        return rule_to_sql(self._form, self._upright(), score, segment, dialect, lower=self.direction == "lower")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "DecisionRule":
        """Read the rule that :meth:`save` wrote to `path`, in this release or an earlier one."""
        return from_content(read_file(path), cls, path)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DecisionRule) and self._fields() == other._fields()

    def __repr__(self) -> str:
        fields = self._fields()
        if not self.min_labels:
            del fields["min_labels"]
        arguments = [f"{name}={value!r}" for name, value in fields.items() if value is not None]
        return f"DecisionRule({', '.join(arguments)})"

    @property
    def _form(self) -> Form:
        """The rule's form. This is the one place that tells it from the fields."""
        if isinstance(self.form, Form):
            return self.form.for_kind("multiclass" if np.size(self.classes) > 2 else "binary")
        if self.threshold is None:
            return implied_form("multiclass", has_costs=self.costs is not None)
        if self.n_labels is None:
            return implied_form("binary")
        return implied_form("multilabel", per_label=isinstance(self.threshold, np.ndarray))

    @property
    def _task(self) -> Task:
        classes = np.arange(self.n_labels) if self.n_labels else self.classes
        task = Task(
            self.kind, classes, label_names=self.label_names, difference=self.difference, segments=self.segments
        )
        task = replace(task, has_cells=self.cells or self.label_axis is not None, label_axis=self.label_axis)
        return self._form.extend_task(task.with_pos_label(self.pos_label))

    def _read_scores(self, y_score: Any, unknown: Matrix | None = None) -> Columns:
        """Read scores into the shape of the task, from the columns that the rule takes. `unknown` cells need none."""
        task = self._task
        columns, has_missed = read_columns(task, y_score, self.direction, unknown)
        if columns.shape[1:] in ((), (1,)):
            self._require_own_column(name_of_column(y_score))
        return Columns(task_scores(task, columns), has_missed)

    def _require_own_column(self, name: Any) -> None:
        """Refuse a single column of scores, which may have a name, that is not the one that the rule compares."""
        if self.difference:
            raise ValueError(
                "This rule was tuned on the difference of two columns of scores, such as two logits, and one column "
                f"does not show that difference. {either('Pass both columns', 'Name both with --score')}."
            )
        require_positive_column(self._task, name, self.direction)

    def _require_scale(self, scores: Matrix, *, has_missed: bool = False) -> None:
        """Refuse checked scores that clearly have another scale than those that tuned the rule."""
        if has_missed:
            scored_rows = np.flatnonzero(np.isfinite(scores))
            with naming_rows_of(scored_rows):
                self._require_scale(scores[scored_rows])
            return
        is_from_model = self.response_method == "predict_proba" and not self.difference
        if self.scale is None:
            if self._form.needs_probabilities(self):
                require_probabilities(scores, 1.0 if is_from_model else math.inf)
            elif self.threshold is not None and not self.difference:
                warn_of_scale(self.threshold, scores, of_log_odds=self.response_method == "log_odds")
        elif is_from_model and is_unit(self.scale):
            require_probabilities(scores, 1.0)
        else:
            require_scale(self.scale, scores, difference=self.difference)

    def _decide(self, scores: Matrix, segments: Array | None = None) -> Matrix:
        """Decide on checked scores and any encoded segments. The decisions are encoded too."""
        return self._form.decide(self._upright(segments), upright_scores(scores, self.direction))

    def _on(self, sample: Sample) -> Matrix:
        """Decide on the rows of a sample. The decisions are encoded."""
        return self._decide(sample.scores, sample.segments)

    def _upright(self, segments: Array | None = None) -> "DecisionRule":
        """Return the rule for scores in which higher means yes.

        Given each row's segment, it has a threshold for each row.
        """
        if self.direction == "higher" and self.segments is None:
            return self
        rule = self._mirrored() if self.direction == "lower" else copy.copy(self)
        if self.segments is not None and segments is not None:
            rule.threshold = np.append(rule.threshold, rule.shared_threshold or 0.0).take(segments, mode="clip")
        return rule

    def _replace(self, **changes: Any) -> "DecisionRule":
        """Make a rule like this one with some other fields, and check it."""
        fields = {name: getattr(self, name) for name in (*FIELDS, *RECORDS, "form")}
        return DecisionRule(**fields | changes)

    def _mirrored(self) -> "DecisionRule":
        """Return the rule that decides negated scores alike."""
        rule = copy.copy(self)
        rule.direction = "higher" if self.direction == "lower" else "lower"
        rule.threshold = self._form.mirror(self.threshold)
        rule.shared_threshold = None if self.shared_threshold is None else 0.0 - self.shared_threshold
        rule.scale = None
        return rule

    def _encode_segments(self, task: Task, segments: Any, n_rows: int) -> tuple[Task, Array | None]:
        """Do as `encode_segments` does for the rule's task, if the rule has segments."""
        if self.segments is None:
            if segments is not None:
                raise ValueError("This rule has no segments, so leave them out.")
            return task, None
        if segments is None:
            raise ValueError(
                "This rule has a threshold for each segment, so pass the segment of each row as segments=."
            )
        return encode_segments(task, segments, n_rows, has_shared=self.shared_threshold is not None)

    def _numbers(self) -> Any:
        """Return the threshold, the thresholds or the class weights."""
        return self._form.numbers(self)

    def _short_numbers(self, scores: Matrix) -> Any:
        """Give those numbers with as few digits as decide these checked scores alike."""
        short = self._form.short_numbers(self._upright(), upright_scores(scores, self.direction))
        return short if self.direction == "higher" else self._form.mirror(short)

    def _short_shared(self, scores: Array) -> float | None:
        """Shorten the threshold of other segments in that way."""
        if self.shared_threshold is None:
            return None
        return DecisionRule(self.shared_threshold, direction=self.direction)._short_numbers(scores)

    def _fields(self) -> dict[str, Any]:
        """Give the fields that make two rules equal, as plain Python values. One that does not apply is None."""
        fields = {}
        for name in FIELDS:
            value = getattr(self, name)
            fields[name] = np.asarray(value).tolist() if isinstance(value, np.ndarray | tuple) else value
        for name in ("difference", "cells"):
            fields[name] = fields[name] or None
        if self.direction == "higher":
            fields["direction"] = None
        if np.ndim(self.threshold):
            # JSON has no infinity, for a label that is never given.
            fields["threshold"] = [number if math.isfinite(number) else None for number in fields["threshold"]]
        if isinstance(self.form, Form):
            options = {name: value for name, value in self.form.get_params().items() if value is not None}
            fields["form"] = self.form.name
            fields["form_options"] = options or None
        return fields

    def _count_labels(self, n_labels: int | None) -> int | None:
        """Find the number of labels from whichever arguments show it. It is None for a rule of classes."""
        sizes = set()
        if n_labels is not None:
            check_count("n_labels", n_labels, 1)
            sizes.add(int(n_labels))
        if self.label_names is not None:
            sizes.add(len(self.label_names))
        # A form with a name may have several thresholds for other reasons.
        if self.form == "auto" and isinstance(self.threshold, np.ndarray):
            sizes.add(len(self.threshold))
        if not sizes:
            return None
        if len(sizes) > 1:
            raise ValueError(f"threshold, label_names and n_labels disagree on the number of labels: {sorted(sizes)}.")
        if self.threshold is None:
            raise ValueError("label_names and n_labels are for multilabel rules, which need a threshold.")
        return sizes.pop()

    def _read_pos_label(self, pos_label: Any) -> Any:
        """Check the positive class, and spell it as `classes` does. Other kinds of rule have none."""
        if self.kind == "binary":
            return two_classes(self.classes).with_pos_label(pos_label).pos_label
        Task(self.kind, self.classes).with_pos_label(pos_label)  # refuses any
        return None

    def _read_classes(self, classes: Any) -> Any:
        if self.kind == "multilabel":
            if classes is not None:
                raise ValueError("A multilabel rule predicts 0 and 1, and takes no classes. Pass label_names instead.")
            return None
        return self._form.read_classes(self, classes)

    def _refuse_strays(self) -> None:
        """Refuse fields that the form would ignore."""
        form = self._form
        require_direction(form, self.direction)
        has_threshold = self.threshold is not None
        if (self.form != "auto" and not has_threshold) or (self.costs is not None and has_threshold):
            raise ValueError("costs, class_weights and class_offsets go with neither a threshold nor a named form.")
        if (self.segments is not None or self.shared_threshold is not None) and not form.segmented:
            raise ValueError(f"A rule of the form {form.name!r} takes no segments.")
        if self.cells and (self.label_axis is not None or self.difference or not self._task.has_one_score):
            raise ValueError("cells is for one score in each cell. For several, name their axis as label_axis instead.")
        if self.n_labels and form.kind != "multilabel":
            raise ValueError(f"A rule of the form {form.name!r} takes no labels.")


def make_rule(plan: Plan, threshold: Any = None, **fields: Any) -> DecisionRule:
    """Make the rule for a plan's task, with a threshold or other numbers."""
    task = plan.task
    if task.kind == "multilabel":
        fields["n_labels"] = len(task.classes)
        fields["label_names"] = task.label_names
        fields["min_labels"], fields["max_labels"] = plan.label_limits
    else:
        fields["classes"] = task.classes
    if task.kind == "binary":
        fields["pos_label"] = task.pos_label
    if "form" not in fields and plan.form.name != "auto":
        fields["form"] = plan.form.in_rule(task.classes)
    fields["cells"] = task.scores_are_cells and task.has_one_score
    fields["label_axis"] = task.label_axis
    return DecisionRule(threshold, **fields, direction=plan.direction, metric=plan.users_metric.full_name)


def _read_threshold(given: Any, direction: str, *, may_be_never: bool) -> Any:
    """Check one threshold or several. For a label or a segment, None or the infinity beyond all scores is never."""
    if not may_be_never or np.ndim(np.array(given, dtype=object)) != 1:
        return _read_numbers("threshold", given, _NUMBER_OR_LIST)
    never = np.inf if direction == "higher" else -np.inf
    values = [never if value is None else value for value in np.array(given, dtype=object).tolist()]
    # A float is checked below, with all the others at once.
    if values and all(isinstance(value, float) or _is_finite_number(value) for value in values):
        thresholds = np.array(values, dtype=np.float64)
        if (np.isfinite(thresholds) | (thresholds == never)).all():
            return thresholds
    raise ValueError(f"threshold must be a finite number, or a list of them; got {given!r}.")


def record_goal(rule: DecisionRule, plan: Plan) -> None:
    """Note on a rule all that it was tuned for."""
    rule.metric = plan.users_metric.full_name
    rule.metric_options = record_metric(plan.users_metric.base, plan.options.average)
    rule.constraints = record_constraints(plan.options.constraints)
    rule.confidence = plan.objective.constraints.confidence
    rule.positive_rate = plan.task.positive_rate


def _read_share(name: str, share: Any) -> float | None:
    if share is None:
        return None
    check_share(name, share)
    return float(share)


def _read_axis(axis: Any) -> int | None:
    if axis is not None and (not isinstance(axis, numbers.Integral) or isinstance(axis, bool) or axis == 0):
        raise ValueError(
            f"label_axis must be a whole number other than 0, which is the axis of the rows; got {axis!r}."
        )
    return None if axis is None else int(axis)


def _read_numbers(name: str, given: Any, allowed: tuple[tuple[int, ...], str]) -> Any:
    """Check a field of finite numbers, and give it as a float or an array."""
    if given is None:
        return None
    dimensions, expected = allowed
    array = np.array(given, dtype=object)
    if array.ndim not in dimensions or array.size == 0 or not all(map(_is_finite_number, array.flat)):
        raise ValueError(f"{name} must be {expected}; got {given!r}.")
    return array.astype(np.float64) if array.ndim else float(array)


def _is_finite_number(value: Any) -> bool:
    # `float` comes first because testing for it is much faster.
    if not isinstance(value, float | numbers.Real) or isinstance(value, bool):
        return False
    try:
        return math.isfinite(value)
    except OverflowError:  # an integer beyond every float
        return False


def _read_segments(given: Any) -> Array:
    names, codes = read_segments(given, len(given) if np.ndim(given) else 1)
    if len(names) < len(codes):
        raise ValueError(f"segments must be different names, one for each threshold; got {given!r}.")
    return names[codes]


def check_max_labels(kind: Kind, min_labels: int, max_labels: Any) -> None:
    """Refuse a `max_labels` that the labels cannot have."""
    if max_labels is None:
        return
    if isinstance(max_labels, bool):
        max_labels = str(max_labels)  # or True would pass for 1
    check_count("max_labels", max_labels, max(min_labels, 1))
    if kind != "multilabel":
        raise ValueError(f"{argument('max_labels')} is for multilabel data, but the labels are {kind}. Leave it out.")


def _read_names(names: Any) -> tuple[str, ...] | None:
    if names is None:
        return None
    are_text = np.ndim(names) == 1 and all(isinstance(name, str) for name in names)
    if not are_text or len(names) == 0 or len(set(names)) < len(names):
        raise ValueError(f"label_names must be a list of different names; got {names!r}.")
    return tuple(map(str, names))
