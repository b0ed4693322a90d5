"""From the flags to the library's options."""

from argparse import Namespace
from typing import Any

from .._errors import argument, check_share
from .._inputs.labels import Task
from .._inputs.names import class_key, plain
from .._inputs.sample import Sample, make_sample
from .._inputs.scores import require_positive_column
from .._tuning.options import form_for_segments, make_plan
from .._tuning.positive import check_guess_on_sample, choose_positive
from ..forms import Abstain, Relative
from ..forms._base import FormLike, Plan
from ..metrics import Metric, cost_matrix
from ..metrics._constraints import ConstraintsLike, check_syntax
from ..metrics._objective import Objective
from .messages import in_terms_of_flags
from .rows import Rows


def check_goal(arguments: Namespace) -> None:
    """Refuse whatever can be checked without the file, since reading that may take a while."""
    with in_terms_of_flags():
        metric_of(arguments)
        form_of(arguments)
        check_syntax(constraints_of(arguments.constraint, None))
        check_share("level", arguments.level)


def prepare_rows(arguments: Namespace, rows: Rows) -> tuple[Sample, Plan]:
    """The sample to tune on, and the plan."""
    plan = make_plan(rows.task, metric_of(arguments), form=form_of(arguments), **_options(arguments, rows.task))
    return sample_of(rows, plan.task, plan.objective, arguments.direction), plan


def sample_of(rows: Rows, task: Task, objective: Objective | None, direction: str | None) -> Sample:
    """The sample that settles a new rule's classes and columns. It refuses a positive class that is in doubt."""
    by_row: dict[str, Any] = {"groups": rows.groups, "segments": rows.segments, "unknown": rows.unknown}
    sample = make_sample(task, rows.truth, rows.scores, rows.weight, to_tune=True, **by_row)
    check_guess_on_sample(sample, objective if rows.scores.ndim == 2 else None)
    require_positive_column(task, rows.score_name, direction)
    return sample


def task_of(arguments: Namespace, rows: Rows) -> Task:
    """The rows' task, for a command that has no metric to name the positive class."""
    return choose_positive(rows.task, _pos_label(arguments, rows.task))


def metric_of(arguments: Namespace) -> Metric:
    """The metric that the flags name."""
    if arguments.costs is None:
        text = "f1" if arguments.metric is None else arguments.metric
        return Metric(text, greater_is_better=False if arguments.minimize else None)
    if arguments.metric is not None:
        raise ValueError("--costs is a metric of its own. Leave --metric out.")
    return cost_matrix(arguments.costs)


def form_of(arguments: Namespace) -> FormLike:
    """The form with its options."""
    for flag, form in (("order", "grades"), ("abstain_label", "abstain"), ("power", "relative")):
        if getattr(arguments, flag) is not None and arguments.form != form:
            raise ValueError(f"{argument(flag)} goes with --form {form}. Add that, or leave it out.")
    label = arguments.abstain_label
    label = key if label is not None and isinstance(key := class_key(label), int) else label
    named = {"abstain": Abstain(label), "relative": Relative(arguments.power)}.get(arguments.form, arguments.form)
    return named if arguments.segment is None else form_for_segments(named)


def constraints_of(texts: list[str] | None, task: Task | None) -> ConstraintsLike:
    """A target for one label starts with its name and a colon. The others then serve the remaining labels."""
    if not any(":" in text for text in texts or ()):
        return texts
    names = {plain(name): name for name in (task and task.label_names) or ()}
    by_label: dict[str, list[str]] = {}
    for label, _, target in (text.rpartition(":") for text in texts or ()):
        by_label.setdefault(names.get(plain(label), label.strip() or "*"), []).append(target)
    return by_label


def _options(arguments: Namespace, task: Task) -> dict[str, Any]:
    return {
        "average": arguments.average,
        "per_label": "auto" if arguments.per_label is None else arguments.per_label,
        "search": arguments.search,
        "constraints": constraints_of(arguments.constraint, task),
        "confidence": arguments.confidence,
        **{name: getattr(arguments, name) for name in ("direction", "min_labels", "max_labels", "on_infeasible")},
        "ignore_label": arguments.ignore_label if task.kind == "multilabel" else None,
        "pos_label": _pos_label(arguments, task),
    }


def _pos_label(arguments: Namespace, task: Task) -> Any:
    """The class that --pos-label names, as the file spells it."""
    if arguments.pos_label is not None and task.kind == "binary":
        return task.pos_label
    return arguments.pos_label
