"""What a form of rule is. To add one, subclass `Form`, and list it in `FORMS`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np

from .._counts.matrix import LabelLimits
from .._errors import argument
from .._inputs.labels import Task, read_labels
from .._inputs.options import Options
from .._inputs.sample import Sample
from .._inputs.scores import task_scores
from .._types import Array, Kind, Matrix
from ..metrics._averaged_metric import AveragedMetric, average_metric
from ..metrics._base import BaseMetric
from ..metrics._constraints import Constraint
from ..metrics._objective import Objective, make_objective
from ..search._base import HasOptions, Search
from ..search._problem import Found, Problem


class Rule(Protocol):
    """The fields of a `DecisionRule`, as its form reads them."""

    threshold: Any
    class_weights: Any
    class_offsets: Any
    costs: Any
    segments: Any
    shared_threshold: Any
    direction: str
    classes: Any
    pos_label: Any
    label_names: tuple[str, ...] | None
    n_labels: int | None
    min_labels: int
    max_labels: int | None
    difference: bool
    response_method: str | None

    @property
    def _task(self) -> Task: ...

    def _decide(self, scores: Matrix) -> Matrix: ...


@dataclass(frozen=True, eq=False)
class Plan:
    """What to tune, and how: the user's `options`, checked against the labels.

    Where a function of labels was recognised, `as_given` is the objective that calls it. `is_inferred` says that its
    stand-in was found from the rows. If `tunes` is False, the plan only judges a rule that was given.
    """

    objective: Objective
    search: Search
    form: "Form"
    options: Options
    as_given: Objective | None = None
    tunes: bool = True
    is_inferred: bool = False

    @property
    def metric(self) -> AveragedMetric:
        """The metric, with its average."""
        return self.objective.metric

    @property
    def users_metric(self) -> AveragedMetric:
        """The metric as a result names and records it. An inferred formula holds only for the rows that checked it."""
        return self.as_given.metric if self.as_given and self.is_inferred else self.metric

    @property
    def task(self) -> Task:
        """What is predicted."""
        return self.objective.metric.task

    @property
    def direction(self) -> str:
        """Whether "higher" or "lower" scores mean yes."""
        return self.options.direction or "higher"

    @property
    def label_limits(self) -> LabelLimits:
        """The fewest and the most labels that a row gets."""
        return LabelLimits(int(self.options.min_labels), self.options.max_labels)

    @property
    def threshold_objective(self) -> Objective:
        """The objective as one threshold sees it. With a threshold per label, it is that of one label."""
        if self.form.per_label:
            return self.objective.for_one_label()
        return self.objective

    @property
    def reads_counts(self) -> bool:
        """Whether the metric was given as a function of tp, fp, fn and tn, and so takes any weights."""
        return self.as_given is None and not self.metric.is_black_box

    def search_for(self, sample: Sample) -> Search:
        """Choose the search that runs on these rows."""
        return self.search.for_sample(sample, self.objective, per_label=self.form.per_label)


class Form(HasOptions, ABC):
    """A kind of rule: the options that it takes, the search that tunes it, how it decides, and how it is described.

    A form must have `name`, `kind`, `tune`, `decide` and `describe`. Scores are checked and in the shape of the task,
    and decisions are encoded as by `Task.encode`. None of these methods is part of the public interface.

    Only the wording knows of `direction`. Every other method gets upright scores and rules, in which higher means yes.
    """

    # What `form=` and a rule file call it. The forms that the labels imply are all called "auto".
    name: ClassVar[str] = "auto"
    # The labels that it predicts.
    kind: ClassVar[Kind]
    # Whether the rule is one threshold.
    is_single: ClassVar[bool] = False
    # Whether it has a threshold for each label.
    per_label: ClassVar[bool] = False
    # Whether each row has a segment.
    segmented: ClassVar[bool] = False
    # Whether low scores may stand for yes.
    takes_direction: ClassVar[bool] = True
    # Whether its thresholds are compared with the scores themselves.
    cuts_scores: ClassVar[bool] = True
    # What one of its tuned numbers is called.
    number_name: ClassVar[str] = "threshold"
    # About how many times tuning goes through the scores.
    rounds: ClassVar[int] = 1

    @property
    def part(self) -> str | None:
        """What has counts of its own: each "label", "class" or "segment", or with two classes nothing."""
        if self.segmented:
            return "segment"
        return {"multilabel": "label", "multiclass": "class"}.get(self.kind)

    # Making a plan

    def read_labels(self, y: Any, name: str, pos_label: Any, ignore_label: Any) -> tuple[Task, Matrix]:
        """Find the task that some labels pose, and encode them."""
        return read_labels(y, name, pos_label, ignore_label)

    def for_kind(self, kind: Kind) -> "Form":
        """Choose the form that does the work, if this one stands for several."""
        return self

    def extend_task(self, task: Task) -> Task:
        """Add to a task whatever this form brings, such as the label of undecided rows."""
        return task

    def objective(
        self, metric: BaseMetric, task: Task, average: str, constraints: Sequence[Constraint], confidence: float | None
    ) -> Objective:
        """Settle the metric's average, and attach the constraints."""
        return make_objective(average_metric(metric, task, average), constraints, confidence)

    def check_plan(self, plan: Plan) -> None:
        """Refuse options that this form cannot serve."""

    # Tuning

    @abstractmethod
    def tune(self, sample: Sample, plan: Plan) -> Found:
        """Find the rule's numbers, by `plan.search` or by a function of `search/` that uses it."""

    def problem(self, sample: Sample, plan: Plan, also: Sequence[AveragedMetric] = ()) -> Problem | None:
        """Pose the choice of a single threshold, if a curve can show one. `also` are further metrics for that curve."""
        return None

    # Making a rule

    def read_classes(self, rule: Rule, classes: Any) -> Array:
        """Check the classes that a rule is given."""
        return sorted_classes(classes, 2 if self.kind == "binary" else np.size(classes))

    def in_rule(self, classes: Array | None) -> "Form":
        """Copy the form as a rule with these classes keeps it. Its options must be JSON values."""
        return copy.copy(self)

    def validate(self, rule: Rule) -> None:
        """Refuse a new rule's numbers if they do not fit the form, or put them in order."""

    def mirror(self, threshold: Any) -> Any:
        """Give the thresholds that decide negated scores as these do the scores."""
        return 0.0 - threshold

    # Deciding

    @abstractmethod
    def decide(self, rule: Rule, scores: Matrix) -> Matrix:
        """Give True for a positive row or a given label, and for several classes the index of the class."""

    def margins(self, rule: Rule, columns: Matrix, *, as_logits: bool) -> Matrix:
        """Give an estimator's `decision_function`, from the model's columns. Probabilities are compared `as_logits`."""
        task = rule._task
        decided = self.decide(rule, task_scores(task, columns))
        if self.kind == "multiclass":
            return np.eye(len(rule.classes))[decided]
        # The margin is that of the second class, which may be the negative one.
        margins = np.where(decided, 1.0, -1.0)
        return margins if task.positive else -margins

    def needs_probabilities(self, rule: Rule) -> bool:
        """Say whether a negative score shows that the scores are of the wrong kind."""
        return rule.response_method == "predict_proba" and not rule.difference

    # Describing

    def numbers(self, rule: Rule) -> Any:
        """Give what was tuned: a float or an array."""
        return rule.threshold

    def short_numbers(self, rule: Rule, scores: Matrix) -> Any:
        """Give the numbers to print, which decide these scores as the real ones do."""
        return self.numbers(rule)

    @abstractmethod
    def describe(self, rule: Rule, numbers: Any) -> str:
        """Say in a sentence what the rule does, given its short numbers."""

    def left_out(self, rule: Rule) -> list[Any]:
        """Name the labels or segments that are never flagged, because their target was out of reach."""
        return []

    def remarks(self, rule: Rule, scores: Matrix | None) -> list[str]:
        """Give further sentences about the rule, and about what it does to any scores."""
        return []


def sorted_classes(classes: Any, n_classes: int) -> Array:
    """Check that there are so many classes, of one type and in ascending order. By default they count from 0."""
    if classes is None:
        return np.arange(n_classes)
    array = np.array(classes)
    try:
        is_valid = array.shape == (n_classes,) and bool((array[:-1] < array[1:]).all())
    except TypeError:
        is_valid = False
    if is_valid and array.dtype.kind == "U":
        # NumPy turns numbers that stand beside text into text.
        is_valid = all(isinstance(label, str) for label in classes)
    if not is_valid:
        raise ValueError(
            f"classes must be {n_classes} different labels of one type, in ascending order; got {classes!r}. "
            "To choose the positive one of two, pass pos_label."
        )
    return array


def require_direction(form: Form, direction: str) -> None:
    """Refuse to turn round scores that must be probabilities."""
    if direction == "lower" and not form.takes_direction:
        raise ValueError(
            f"{argument('direction', 'lower')} is for a threshold on each score, but this rule compares a row's scores "
            "with each other. Pass probabilities, and leave it out."
        )


def require_sweep(plan: Plan) -> None:
    """Refuse a search that can only move one threshold."""
    if not plan.search.sweeps:
        raise ValueError(
            f"The {plan.search.name} search moves one threshold, but this rule's must be chosen together. "
            f"Use {argument('search', 'exhaustive')} or 'auto'."
        )


def require_counts(plan: Plan, reason: str) -> None:
    """Refuse a metric that is not one of the counts."""
    if plan.metric.is_black_box:
        kind = "a function of labels" if plan.metric.of_matrix is None else "a cost matrix or a weighted kappa"
        raise ValueError(
            f"This cannot be {'tuned for' if plan.tunes else 'judged by'} {kind}, because {reason}. "
            "Name the metric, or write a formula."
        )


FormLike: TypeAlias = str | Form
