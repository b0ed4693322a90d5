"""A threshold kept current, for `OnlineThreshold` and the online estimator alike."""

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import check_choice, warn
from .._inputs.arrays import as_array, narrow_type
from .._inputs.labels import Labels, Task, distinct_labels, is_label_matrix, read_labels, read_vector
from .._inputs.options import Options
from .._inputs.sample import Inputs, Sample, make_sample, require_same_length
from .._inputs.scores import are_in_step, choose_difference, has_two_columns, read_columns, task_scores
from .._rule.rule import DecisionRule, make_rule, record_goal
from .._tuning.planning import check_goal, make_plan
from .._tuning.read import require_instance_weights
from .._tuning.saturation import warn_of_rounding
from .._tuning.tune import in_users_units
from ..forms._base import Plan
from ..metrics._constraints import read_constraints
from ..search import SEARCHES
from ..search._problem import Found
from .forgetting import Forgetting
from .ocmo import OCMOState
from .summary import SummaryState

OPTIONS = ("metric", "average", "per_label", "search", "constraints", "min_labels", "pos_label", "half_life")


class Stream:
    """The options, the task and the state of an online search.

    States never change: `after` returns the next, and `adopt` takes it. So a caller can do all that
    may fail before anything is updated. `start` is the rule before any row, and the record of the task.
    """

    # Worked out again when needed, and never pickled.
    _plan: Plan | None = None
    _choice: Found | None = None
    _warned = _warned_of_rounding = False
    # As in a `Task`, if all batches share it.
    score_type: str | None = None

    def __init__(self, task: Task, options: dict[str, Any], *, power: float = 0.0) -> None:
        self.options = options
        self._plan = _online_plan(task, options, is_new=True)
        self.start = make_rule(self._plan, 0.5)
        half_life = options["half_life"]
        is_ocmo = self._plan.search.on_stream == "ocmo"
        # OCMO counts its own decisions, and the early ones were made at poor thresholds.
        self.forgetting = Forgetting(None if half_life is None else float(half_life), max(power, float(is_ocmo)))
        self.state: SummaryState | OCMOState = OCMOState() if is_ocmo else SummaryState()
        counts = self._plan.objective.constraints.on_totals()
        if counts and (half_life is not None or power):
            raise ValueError(
                f"The constraint {counts[0].text!r} is a count, but on this stream old rows fade, so it counts no "
                "particular rows. Constrain a rate instead, such as flag_rate, fpr or fnr."
            )

    @property
    def plan(self) -> Plan:
        """The options, checked against the task."""
        if self._plan is None:
            self._plan = _online_plan(self.start._task, self.options, is_new=False)
        return self._plan

    @property
    def response_method(self) -> Any:
        """The method of a model that gives the scores, if they come from one."""
        return self.start.response_method

    def read_scores_from(self, method: str) -> None:
        """Record which method of a model gives the scores, and start from that method's own threshold."""
        if method != "predict_proba" and isinstance(self.state, OCMOState):
            raise ValueError(
                f"Online gradient search needs probabilities, but the scores come from {method}. "
                "Use search='auto', which works on any scores."
            )
        self.start = make_rule(self.plan, 0.5 if method == "predict_proba" else 0.0, response_method=method)

    def require_options(self, options: dict[str, Any], remedy: str) -> None:
        """Refuse to carry on under other options, which the state was not built for."""
        for name in options | self.options:
            new = options.get(name)
            old = self.options.get(name)
            are_both_nan = new != new and old != old
            if new != old and not are_both_nan:
                raise ValueError(f"{name} was changed after the stream began. Change it back, or {remedy}.")

    def read(self, labels: Labels, inputs: Inputs) -> Sample | None:
        """Return a checked batch, or None if no row counts. The first one settles how two columns are read."""
        task = replace(self.plan.task, difference=self.start.difference)
        is_first = self.state.n_rows == 0
        if task.has_cells and inputs.instances is None:
            raise ValueError("The rows of this stream have cells, but these have none. Keep to one layout.")
        if not task.has_cells and inputs.instances is not None:
            raise ValueError("The rows of this stream have no cells, but these have them. Keep to one layout.")
        scores, has_missed = read_columns(task, inputs.y_score, self.plan.direction, labels.unknown)
        if not is_first and task.difference and not has_two_columns(task, scores):
            raise ValueError("This stream follows the difference of two columns of scores. Pass both columns.")
        has_had_one_score = not is_first and not task.difference
        if has_had_one_score and has_two_columns(task, scores) and not are_in_step(scores):
            raise ValueError(
                "This stream follows the positive class's column alone, but here the other column matters too, as "
                "with two logits. Start a new stream with such scores, to follow their difference."
            )
        if is_first and scores.shape[0]:
            task = choose_difference(task, scores)
        scores = task_scores(task, scores)
        if is_weightless(inputs.sample_weight, labels.shape[0]):
            require_same_length(y_true=labels.truth, y_score=scores)
            return None
        task = replace(task, score_type=inputs.layout.score_type or narrow_type(inputs.y_score))
        labels = replace(labels, task=task)
        sample = make_sample(labels, scores, inputs.sample_weight, instances=inputs.instances, has_missed=has_missed)
        require_instance_weights(sample, self.plan)
        return sample if len(sample) else None

    def after(self, sample: Sample | None) -> SummaryState | OCMOState:
        """Return the state that a batch leads to."""
        if sample is None:
            return self.state
        return self.state.after(sample.upright(self.plan.direction), self.plan, self.forgetting)

    def adopt(self, state: SummaryState | OCMOState, task: Task | None) -> None:
        """Move on to a state that `after` returned, for a sample of this task."""
        if task is not None:
            self.start.difference = task.difference
            is_shared = self.state.n_rows == 0 or task.score_type == self.score_type
            self.score_type = task.score_type if is_shared else None
        self.state = state
        self._choice = None

    @property
    def feasible(self) -> bool:
        """Whether the rule meets the constraints on the rows so far."""
        return self._choose_threshold().unmet is None

    @property
    def threshold(self) -> Any:
        """The current threshold. It comes with a warning each time that the constraints go out of reach."""
        found = self._choose_threshold()
        threshold = found.threshold
        unmet = found.unmet
        if found.is_saturated and not self._warned_of_rounding:
            self._warned_of_rounding = True
            warn_of_rounding()
        if unmet and not self._warned:
            warn(f"{unmet} Until the target is in reach, the threshold is the one that comes nearest.")
        self._warned = unmet is not None
        return np.array(threshold) if np.ndim(threshold) else float(threshold)

    @property
    def rule(self) -> DecisionRule:
        """The current rule, which later batches leave alone."""
        records = {"response_method": self.response_method, "scale": self.start.scale}
        rule = make_rule(self.plan, self.threshold, difference=self.start.difference, **records)
        record_goal(rule, self.plan)
        return rule

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _choose_threshold(self) -> Found:
        """Find the threshold for the rows so far. It is kept until the next batch."""
        plan = self.plan
        start = self.start.threshold
        if self._choice is None and self.state.n_rows:
            found = self.state.choose(plan, self.forgetting, self.start._upright().threshold)
            self._choice = in_users_units(found, plan, replace(self.start._task, score_type=self.score_type))
        elif self._choice is None:
            if plan.objective.constraints:
                unmet = "No scored row has arrived to check the constraints on."
            else:
                unmet = None
            threshold = np.full(len(plan.task.classes), start) if plan.form.per_label else start
            self._choice = Found(threshold, plan.search.name, exact=False, unmet=unmet)
        return self._choice


def options_of(owner: Any) -> dict[str, Any]:
    """Return the options of a stream, from an object that has them as attributes."""
    options = {name: getattr(owner, name) for name in OPTIONS}

    # Only `OnlineThreshold` has these.
    if getattr(owner, "direction", None) == "lower":
        options["direction"] = "lower"
    if getattr(owner, "ignore_label", None) is not None:
        options["ignore_label"] = owner.ignore_label
    return options


def is_weightless(sample_weight: Any, n_rows: int) -> bool:
    """Say whether every weight is zero, which in a stream is just a batch with no rows that count."""
    if sample_weight is None:
        return False
    weight = as_array(sample_weight)
    return weight.shape in ((), (n_rows,)) and weight.dtype.kind in "biuf" and not weight.any()


def check_online_options(search: Any, half_life: Any) -> None:
    """Refuse a search or a half-life that no stream can use."""
    # A Search object that works on streams passes. Anything else must name one.
    if not getattr(search, "on_stream", None):
        names = [name for name, search_class in SEARCHES.items() if search_class.on_stream]
        check_choice("search, on a stream,", search, ("auto", *names))
    if half_life is not None and not (isinstance(half_life, numbers.Real) and float(half_life) >= 1):
        raise ValueError(f"half_life must be a number of rows, at least 1, or None; got {half_life!r}.")


def _online_plan(task: Task, options: dict[str, Any], *, is_new: bool) -> Plan:
    """Make the plan, and refuse what a stream cannot do. Only a new goal is checked, since that may warn."""
    options = dict(options)
    search = options.pop("search")
    check_online_options(search, options.pop("half_life"))
    if task.kind == "multiclass":
        raise ValueError(
            f"Only binary classification is supported online, and label matrices; got {len(task.classes)} classes. "
            "Pass one class against the rest, or use ThresholdedClassifier."
        )
    read_constraints(options["constraints"])  # refuses those by label and across segments
    if search == "auto":
        search = "exhaustive"
    if task.kind != "multilabel":
        # Rows of two classes that have it are gone already.
        options.pop("ignore_label", None)
    plan = make_plan(task, Options(search=search, **options))
    if is_new:
        check_goal(plan)

    average = plan.metric.average
    if plan.metric.is_black_box:
        raise ValueError(
            f"The metric {plan.metric.base} needs the rows themselves, which a stream does not keep. "
            "Name the metric, or write it as a formula or a function of tp, fp, fn and tn."
        )
    if plan.form.per_label and not plan.metric.is_mean_of_labels:
        raise ValueError(
            f"On a stream, per_label=True needs a macro or weighted average, but the average is {average}. "
            "Leave per_label out, to share one threshold."
        )
    by_gradient = plan.search.on_stream == "ocmo"
    if by_gradient and plan.direction == "lower":
        raise ValueError("Online gradient search needs probabilities, so it takes no direction. Use search='auto'.")
    if by_gradient and (task.has_cells or plan.task.ignore_label is not None):
        raise ValueError("Online gradient search takes neither rows with cells nor unknown cells. Use search='auto'.")
    shares_a_threshold = task.kind == "multilabel" and not plan.form.per_label
    if by_gradient and shares_a_threshold and average != "micro":
        raise ValueError(
            f"Online gradient search cannot tune one shared threshold for the {average} average. Use search='auto'."
        )
    return plan


def known_task(y: Any, name: str, classes: Any, *others: Any, ignore_label: Any = None) -> Task | None:
    """Return the task, if `classes` or else the labels of a batch and some `others` show more than one class."""
    if is_label_matrix(y):
        return read_labels(y, name, ignore_label=ignore_label)[0]
    if classes is not None:
        return read_labels(classes, "classes")[0]
    seen = distinct_labels(read_vector(y, name), name)
    if len(seen) == 1:
        new = [label for label in dict.fromkeys(others) if label is not None and label != seen[0]]
        if seen.dtype.kind == "b":
            seen = np.array([False, True])
        elif new:
            # The first known label is the one to keep; any further one is then reported as a stray.
            seen = distinct_labels(
                np.array([*seen.tolist(), new[0]], dtype=object), f"{name}, with pos_label and earlier batches,"
            )
    return read_labels(seen, name)[0] if len(seen) > 1 else None


def usual_task(y: Any, name: str) -> Task | None:
    """Return the task that a lone 0 or 1 (of 0 and 1) or a lone -1 (of -1 and 1) suggests."""
    labels = read_vector(y, name)
    only = labels[:1].tolist()[0]
    if labels.dtype.kind not in "iufO" or only not in (-1, 0, 1):
        return None
    return Task("binary", np.array([min(only, 0), 1], dtype=type(only) if labels.dtype.kind == "O" else labels.dtype))


def supposed_tasks(only: Any) -> list[Task]:
    """Give the two tasks that a lone label may belong to: with a placeholder class after it, and with one before it."""
    if isinstance(only, str) and only:
        return [Task("binary", np.array(pair, dtype=object)) for pair in ([only, only + "~"], ["", only])]
    if isinstance(only, int | float):
        return [Task("binary", np.array(pair)) for pair in ([only, only + 1], [only - 1, only])]
    raise ValueError(f"The first batch holds only the class {only!r}. Pass both labels as classes=[...].")
