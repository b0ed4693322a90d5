"""A threshold kept current, for `OnlineThreshold` and the online estimator alike."""

import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import check_choice, warn
from .._inputs.arrays import as_array
from .._inputs.labels import Task
from .._inputs.sample import Sample, make_sample
from .._inputs.scores import are_in_step, has_two_columns, read_columns
from .._rule.rule import DecisionRule
from .._tuning.doubts import warn_if_counted, warn_of_rounding
from .._tuning.plan import Plan, make_plan, settle_plan
from .._tuning.positive import question_positive
from .._types import Matrix
from ..search import ExhaustiveSearch, GradientSearch
from .choose import Choice
from .forgetting import Forgetting
from .ledger import Ledger
from .walk import Walk

OPTIONS = ("metric", "average", "per_label", "search", "constraints", "min_labels", "pos_label", "half_life")
# Fewer rows than this do not show which class is the commoner.
_ROWS_TO_SEE_MAJORITY = 30


class Stream:
    """The options, the task and the state of an online search.

    States never change: `after` returns the next, and `adopt` takes it. So a caller can do all that
    may fail before anything is updated. `start` is the rule before any row, and the record of the task.
    """

    # Worked out again when needed, and never pickled.
    _plan: Plan | None = None
    _choice: Choice | None = None
    _warned = _warned_of_rounding = False

    def __init__(self, task: Task, options: dict[str, Any], *, power: float = 0.0) -> None:
        self.options = options
        self._plan = _online_plan(task, options, make_plan)
        self.start = self._plan.rule(threshold=0.5)
        half_life, walks = options["half_life"], isinstance(self._plan.search, GradientSearch)
        # A walk counts its own decisions, and the early ones were made at poor thresholds.
        self.forgetting = Forgetting(None if half_life is None else float(half_life), max(power, float(walks)))
        self.state: Ledger | Walk = Walk() if walks else Ledger()
        if half_life is not None or power:
            warn_if_counted(self._plan.objective, "rows whose weights fade")

    @property
    def plan(self) -> Plan:
        """The options, checked against the task."""
        if self._plan is None:
            self._plan = _online_plan(self.start._task, self.options, settle_plan)
        return self._plan

    @property
    def response_method(self) -> Any:
        """The method of a model that gives the scores, if they come from one."""
        return self.start.response_method

    def read_scores_from(self, method: str) -> None:
        """Record which method of a model gives the scores, and start from that method's own cut."""
        if method != "predict_proba" and isinstance(self.state, Walk):
            raise ValueError(
                f"Online gradient search needs probabilities, but the scores come from {method}. "
                "Use search='auto', which works on any scores."
            )
        self.start = self.plan.rule(threshold=0.5 if method == "predict_proba" else 0.0)
        self.start.response_method = method

    def require_options(self, options: dict[str, Any], remedy: str) -> None:
        """Refuse to carry on under other options, which the state was not built for."""
        if options != self.options:
            changed = next(name for name in OPTIONS if options[name] != self.options[name])
            raise ValueError(f"{changed} was changed after the stream began. Change it back, or {remedy}.")

    def question_pos_label(self, truth: Matrix, *, single_column: bool) -> None:
        """Warn if a first batch shows the guess at the positive class to be doubtful."""
        shows_majority = truth.ndim == 1 and len(truth) >= _ROWS_TO_SEE_MAJORITY and not truth.all()
        question_positive(self.plan, truth.mean() if shows_majority else 0.0, single_column=single_column)

    def read(self, truth: Matrix, y_score: Any, sample_weight: Any) -> Sample | None:
        """A checked batch, or None if every weight is zero. The first one settles how two columns are read."""
        task, is_first = replace(self.plan.task, difference=self.start.difference), self.state.n_rows == 0
        scores = read_columns(task, y_score)
        if not is_first and task.difference and not has_two_columns(task, scores):
            raise ValueError("This stream follows the difference of two columns of scores. Pass both columns.")
        if not is_first and not task.difference and has_two_columns(task, scores) and not are_in_step(scores):
            warn(
                "This stream follows the positive class's column alone, but here the other column matters too, as "
                "with two logits. Start a new stream with such scores, to follow their difference."
            )
        if is_weightless(sample_weight, truth.shape[0]):
            make_sample(task, truth, scores)
            return None
        return make_sample(task, truth, scores, sample_weight, to_tune=is_first)

    def after(self, sample: Sample | None) -> Ledger | Walk:
        """The state that a batch leads to."""
        return self.state if sample is None else self.state.after(sample, self.plan, self.forgetting)

    def adopt(self, state: Ledger | Walk, task: Task | None) -> None:
        """Move on to a state that `after` returned, for a sample of this task."""
        if task is not None:
            self.start.difference = task.difference
        self.state, self._choice = state, None

    @property
    def feasible(self) -> bool:
        """Whether the rule meets the constraints on the rows so far."""
        return self._choose().unmet is None

    @property
    def threshold(self) -> Any:
        """The current cut. It comes with a warning each time that the constraints go out of reach."""
        threshold, unmet, is_stuck = self._choose()
        if is_stuck and not self._warned_of_rounding:
            self._warned_of_rounding = True
            warn_of_rounding()
        if unmet and not self._warned:
            warn(f"{unmet} Until the target is in reach, the threshold is the one that comes nearest.")
        self._warned = unmet is not None
        return np.array(threshold) if np.ndim(threshold) else float(threshold)

    @property
    def rule(self) -> DecisionRule:
        """The current rule, which later batches leave alone."""
        rule = self.plan.rule(threshold=self.threshold)
        rule.response_method, rule.difference = self.response_method, self.start.difference
        return rule

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _choose(self) -> Choice:
        plan, start = self.plan, self.start.threshold
        if self._choice is None and self.state.n_rows:
            self._choice = self.state.choose(plan, self.forgetting, start)
        elif self._choice is None:
            unmet = "No scored row has arrived to check the constraints on." if plan.objective.constraints else None
            self._choice = Choice(np.full(len(plan.task.classes), start) if plan.per_label else start, unmet)
        return self._choice


def options_of(owner: Any) -> dict[str, Any]:
    """The options of a stream, from an object that has them as attributes."""
    return {name: getattr(owner, name) for name in OPTIONS}


def is_weightless(sample_weight: Any, n_rows: int) -> bool:
    """Whether every weight is zero, which in a stream is just a batch with no rows that count."""
    if sample_weight is None:
        return False
    weight = as_array(sample_weight)
    return weight.shape in ((), (n_rows,)) and weight.dtype.kind in "biuf" and not weight.any()


def check_online_options(search: Any, half_life: Any) -> None:
    """Refuse a search or a half-life that no stream can use."""
    if not isinstance(search, ExhaustiveSearch | GradientSearch):
        check_choice("search, on a stream,", search, ("auto", "exhaustive", "gradient"))
    if half_life is not None and not (isinstance(half_life, numbers.Real) and float(half_life) >= 1):
        raise ValueError(f"half_life must be a number of rows, at least 1, or None; got {half_life!r}.")


def _online_plan(task: Task, options: dict[str, Any], make: Callable[..., Plan]) -> Plan:
    options = dict(options)
    search = options.pop("search")
    check_online_options(search, options.pop("half_life"))
    if task.kind == "multiclass":
        raise ValueError(
            f"Only binary classification is supported online, and label matrices; got {len(task.classes)} classes. "
            "Pass one class against the rest, or use ThresholdedClassifier."
        )
    plan = make(task, search="exhaustive" if search == "auto" else search, **options)
    average = plan.measure.average
    if plan.measure.is_black_box:
        raise ValueError(
            f"The metric {plan.measure.metric} needs the rows themselves, which a stream does not keep. "
            "Name the metric, or write it as a formula or a function of tp, fp, fn and tn."
        )
    if plan.per_label and average not in ("macro", "weighted"):
        raise ValueError(
            f"On a stream, per_label=True needs a macro or weighted average, but the average is {average}. "
            "Leave per_label out, to share one threshold."
        )
    gradient = isinstance(plan.search, GradientSearch)
    if gradient and task.kind == "multilabel" and average != "micro" and not plan.per_label:
        raise ValueError(
            f"Online gradient search cannot tune one shared threshold for the {average} average. Use search='auto'."
        )
    return plan
