"""What a form of rule is. To add one, subclass `Form`, and list it in `FORMS`."""

import copy
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np

from .._errors import NeedsAllRows, argument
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
from ._words import show_number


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

    def _short_numbers(self, scores: Matrix) -> Any: ...


@dataclass(frozen=True, eq=False)
class Plan:
    """What to tune, and how: the user's `options`, checked against the labels.

    Where a scorer was recognised as a named metric, `as_given` is the objective that calls the scorer. Unless it
    `tunes`, the plan only judges a rule that was given.
    """

    objective: Objective
    search: Search
    form: "Form"
    options: Options
    as_given: Objective | None = None
    tunes: bool = True

    @property
    def metric(self) -> AveragedMetric:
        """The metric, with its average."""
        return self.objective.metric

    @property
    def task(self) -> Task:
        """What is predicted."""
        return self.objective.metric.task

    @property
    def direction(self) -> str:
        """Whether "higher" or "lower" scores mean yes."""
        return self.options.direction or "higher"

    @property
    def threshold_objective(self) -> Objective:
        """The objective as one threshold sees it. With a threshold per label, it is that of one label."""
        return self.objective.for_one_label() if self.form.per_label else self.objective

    @property
    def reads_counts(self) -> bool:
        """Whether the metric was given as a function of tp, fp, fn and tn, and so takes any weights."""
        return self.as_given is None and not self.metric.is_black_box

    def search_for(self, sample: Sample) -> Search:
        """Choose the search that runs on these rows."""
        return self.search.for_sample(sample, self.objective, per_label=self.form.per_label)


class Form(HasOptions, ABC):
    """A kind of rule: how it is tuned, decides, gives margins, is described, stored and exported.

    A form must have `name`, `kind`, `tune`, `decide` and `describe`. Where it leaves out another method, that feature
    is simpler or is refused. Scores are checked and in the shape of the task, and decisions are encoded as by
    `Task.encode`. None of these methods is part of the public interface.

    Only the wording knows of `direction`. Every other method gets upright scores and rules, in which higher means yes.
    """

    # What `form=` and a rule file call it. The forms that the labels imply are all called "auto".
    name: ClassVar[str] = "auto"
    # The labels that it predicts.
    kind: ClassVar[Kind]
    # Whether the rule is one threshold, and whether it is one for each label.
    is_single: ClassVar[bool] = False
    per_label: ClassVar[bool] = False
    # Whether each row has a segment, and whether low scores may stand for yes.
    segmented: ClassVar[bool] = False
    takes_direction: ClassVar[bool] = True
    # Whether its thresholds are compared with the scores themselves.
    cuts_scores: ClassVar[bool] = True
    # What a report calls the rule.
    title: ClassVar[str] = "Thresholds"
    # About how many times tuning goes through the scores.
    rounds: ClassVar[int] = 1

    @property
    def part(self) -> str | None:
        """What has counts of its own: each "label", "class" or "segment", or with two classes nothing."""
        return {"multilabel": "label", "multiclass": "class"}.get(self.kind)

    @property
    def required_fields(self) -> tuple[str, ...]:
        """The fields without which a rule file would still load, but decide differently."""
        others = {"multilabel": ("n_labels", "min_labels"), "multiclass": ("classes",)}
        return others.get(self.kind, ("classes", "pos_label"))

    # Reading the options

    def read_labels(self, y: Any, name: str, pos_label: Any, ignore_label: Any) -> tuple[Task, Matrix]:
        """The task that some labels pose, and those labels encoded."""
        return read_labels(y, name, pos_label, ignore_label)

    def for_kind(self, kind: Kind) -> "Form":
        """The form that does the work, if this one stands for several."""
        return self

    def extend_task(self, task: Task) -> Task:
        """The task, with whatever this form adds to it."""
        return task

    def objective(
        self, metric: BaseMetric, task: Task, average: str, constraints: Sequence[Constraint], confidence: float | None
    ) -> Objective:
        """The metric with its average, and its constraints."""
        return make_objective(average_metric(metric, task, average), constraints, confidence)

    def check_plan(self, plan: Plan) -> None:
        """Refuse options that this form cannot serve."""

    # Tuning

    @abstractmethod
    def tune(self, sample: Sample, plan: Plan) -> Found:
        """Find the rule, by calling `plan.search.find` for each threshold."""

    def problem(self, sample: Sample, plan: Plan, also: Sequence[AveragedMetric] = ()) -> Problem | None:
        """The choice of a single threshold, if there is one for curves to show. `also` are further metrics for them."""
        return None

    def problems_in_blocks(self, sample: Sample, plan: Plan) -> list[Problem]:
        """The independent problems whose thresholds are the rule, for some of the rows."""
        raise NeedsAllRows(f"a rule of the form {self.name!r} is not tuned from sums over the rows")

    def baseline(self, sample: Sample, threshold: Any) -> dict[str, Any] | None:
        """The fields of the untuned rule for a `baseline_threshold` other than None, if that rule is known."""
        task, scores, is_auto = sample.task, sample.scores, isinstance(threshold, str) and threshold == "auto"
        if task.kind == "multiclass":
            if not is_auto:
                raise ValueError("Several classes are compared with their largest score. Leave baseline_threshold out.")
            return {"class_offsets": np.zeros(len(task.classes))}
        if is_auto:
            if task.difference:
                return {"threshold": 0.0}
            return {"threshold": 0.5} if scores.min() >= 0 and scores.max() <= 1 else None
        is_per_label = task.kind == "multilabel" and np.shape(threshold) == task.classes.shape
        if not is_per_label and not (isinstance(threshold, numbers.Real) and np.isfinite(float(threshold))):
            raise ValueError(
                f"baseline_threshold must be 'auto', a finite number, or one per label; got {threshold!r}."
            )
        return {"threshold": threshold}

    def is_stuck(self, sample: Sample, threshold: Any) -> bool:
        """Whether probabilities that were rounded to 0 or 1 hold the rule back."""
        return False

    # Making a rule

    def count_classes(self, rule: Rule) -> int:
        """How many classes a rule with these numbers has. It may also refuse the numbers."""
        return 2 if self.kind == "binary" else np.size(rule.classes)

    def read_classes(self, rule: Rule, classes: Any) -> Array:
        """The classes of a rule, checked."""
        n_classes = self.count_classes(rule)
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

    def in_rule(self, classes: Array | None) -> "Form":
        """The form as a rule with these classes keeps it. Its options must be JSON values."""
        return copy.copy(self)

    def settle(self, rule: Rule) -> None:
        """Refuse a new rule's numbers if they do not fit the form, or put them in order."""

    def task_of(self, rule: Rule, task: Task) -> Task:
        """The task of a rule, given what its classes alone say."""
        return task

    def mirror(self, threshold: Any) -> Any:
        """The thresholds that decide negated scores as these do the scores."""
        return 0.0 - threshold

    # Deciding

    @abstractmethod
    def decide(self, rule: Rule, scores: Matrix) -> Matrix:
        """The decisions: True for a positive row or a given label, and for several classes the index of the class."""

    def margins(self, rule: Rule, columns: Matrix, *, as_logits: bool) -> Matrix:
        """An estimator's `decision_function`, from the model's columns. Probabilities are compared `as_logits`."""
        decided = self.decide(rule, task_scores(rule._task, columns))
        if self.kind == "multiclass":
            return np.eye(len(rule.classes))[decided]
        return np.where(decided == (rule._task.positive if self.kind == "binary" else 1), 1.0, -1.0)

    def needs_probabilities(self, rule: Rule) -> bool:
        """Whether a negative score shows that the scores are of the wrong kind."""
        return rule.response_method == "predict_proba" and not rule.difference

    # Wording

    def numbers(self, rule: Rule) -> Any:
        """What was tuned: a float or an array."""
        return rule.threshold

    def name_of_numbers(self) -> str:
        """What one of those numbers is called."""
        return "threshold"

    def zones(self, rule: Rule) -> list[Any] | None:
        """If the thresholds cut one score into bands, the decision in each, from low scores to high ones."""
        return None

    def short_numbers(self, rule: Rule, scores: Matrix) -> Any:
        """The numbers to print, which decide these scores as the real ones do."""
        return self.numbers(rule)

    @abstractmethod
    def describe(self, rule: Rule, numbers: Any) -> str:
        """A sentence that says what the rule does, given its short numbers."""

    def describe_columns(self, rule: Rule, numbers: Any, columns: Sequence[str], *, percent: bool) -> list[str]:
        """The same for the named columns of a file."""
        return [self.describe(rule, numbers)]

    def remarks(self, rule: Rule, scores: Matrix | None) -> list[str]:
        """Further sentences about the rule, and about what it does to any scores."""
        return []

    def name_baseline(self, rule: Rule, scores: Matrix) -> str:
        """How a sentence names an untuned rule of this form."""
        if self.is_single:
            return f"the threshold {show_number(rule._short_numbers(scores))}"
        return "the given thresholds"

    # Exporting. `graph` is an `onnx._graph.Graph`, and tensors are known by their names.

    def scores_to_onnx(self, graph: Any, rule: Rule, model_scores: str, columns: list[int]) -> str:
        """The scores that the rule takes, given the model's column for each of the rule's classes."""
        return model_scores

    def to_onnx(self, graph: Any, rule: Rule, scores: str, adjust: Callable[[Any], Array]) -> str:
        """The labels. `adjust` moves thresholds so that the graph's rounding changes no decision."""
        raise ValueError(f"A rule of the form {self.name!r} cannot be exported to ONNX. Deploy it with rule_.save.")

    def to_sql(self, sql: Any, rule: Rule) -> Any:
        """A CASE expression, or a list with one for each label. `sql` is a `_rule.sql.Sql`."""
        raise ValueError(f"A rule of the form {self.name!r} cannot be written in SQL. Deploy it with rule.save.")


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
    """Refuse a function of labels."""
    if plan.metric.is_black_box:
        raise ValueError(
            f"This cannot be {'tuned for' if plan.tunes else 'judged by'} a function of labels, because {reason}. "
            "Name the metric, or write a formula."
        )


FormLike: TypeAlias = str | Form
