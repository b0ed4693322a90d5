"""From the flags to the arguments of the library's functions."""

from argparse import Namespace
from typing import Any

from .._errors import argument, check_share
from .._inputs.labels import Task
from .._inputs.names import class_key, plain
from .._tuning.read import form_for_segments
from ..forms import Abstain, Relative
from ..forms._base import FormLike
from ..metrics import Metric, cost_matrix
from ..metrics._constraints import ConstraintsLike, check_syntax
from .messages import in_terms_of_flags
from .rows import Rows

# The flags that only one form takes.
_FORM_OF_FLAG = {"order": "grades", "abstain_label": "abstain", "power": "relative"}


def check_flags(arguments: Namespace) -> None:
    """Refuse whatever can be checked without the file, since reading that may take a while."""
    with in_terms_of_flags():
        metric_of(arguments)
        form_of(arguments)
        check_syntax(constraints_of(arguments.constraint, None))
        check_share("level", arguments.level)
        if arguments.positive_rate is not None:
            check_share("positive_rate", arguments.positive_rate)


def tuning_arguments(arguments: Namespace, rows: Rows) -> dict[str, Any]:
    """Give the arguments of `find_threshold` that follow the labels and the scores."""
    task = rows.labels.task
    return {
        **goal_arguments(arguments, rows),
        "metric": metric_of(arguments),
        "per_label": "auto" if arguments.per_label is None else arguments.per_label,
        "form": form_of(arguments, task),
        "search": arguments.search,
        "confidence": arguments.confidence,
        "direction": arguments.direction,
        "min_labels": arguments.min_labels,
        "max_labels": arguments.max_labels,
        "on_infeasible": arguments.on_infeasible,
        "pos_label": pos_label_of(arguments, task),
        "sample_weight": rows.weight,
        "groups": rows.groups,
        "segments": rows.segments,
    }


def goal_arguments(arguments: Namespace, rows: Rows) -> dict[str, Any]:
    """Give the arguments that judge any rule, new or saved, beside the metric."""
    task = rows.labels.task
    return {
        "average": arguments.average,
        "constraints": constraints_of(arguments.constraint, task),
        "positive_rate": arguments.positive_rate,
        # Rows with an ignored class are gone already.
        "ignore_label": arguments.ignore_label if task.kind == "multilabel" else None,
    }


def metric_of(arguments: Namespace) -> Metric:
    """Make the metric that the flags name."""
    if arguments.costs is None:
        text = "f1" if arguments.metric is None else arguments.metric
        return Metric(text, greater_is_better=False if arguments.minimize else None)
    if arguments.metric is not None:
        raise ValueError("--costs is a metric of its own. Leave --metric out.")
    return cost_matrix(arguments.costs)


def form_of(arguments: Namespace, task: Task | None = None) -> FormLike:
    """Make the form with its options. If it abstains with a class of the `task`, that is spelt as in the file."""
    for flag, name in _FORM_OF_FLAG.items():
        if getattr(arguments, flag) is not None and arguments.form != name:
            raise ValueError(f"{argument(flag)} goes with --form {name}. Add that, or leave it out.")
    form = arguments.form
    if task is not None and task.unscored is not None:
        form = Abstain(task.abstention)
    elif form == "abstain":
        label = arguments.abstain_label
        is_number = label is not None and isinstance(class_key(label), int)
        form = Abstain(class_key(label) if is_number else label)
    elif form == "relative":
        form = Relative(arguments.power)
    return form if arguments.segment is None else form_for_segments(form)


def constraints_of(texts: list[str] | None, task: Task | None) -> ConstraintsLike:
    """Read the targets. One for a single label starts with its name and a colon, and the others serve the rest."""
    if texts is None or not any(":" in text for text in texts):
        return texts
    label_names = None if task is None else task.label_names
    spelling = {plain(name): name for name in label_names or ()}
    by_label: dict[str, list[str]] = {}
    for text in texts:
        label, _, target = text.rpartition(":")
        key = spelling.get(plain(label), label.strip() or "*")
        by_label.setdefault(key, []).append(target)
    return by_label


def pos_label_of(arguments: Namespace, task: Task) -> Any:
    """Give the class that --pos-label names, as the file spells it."""
    if arguments.pos_label is not None and task.kind == "binary":
        return task.pos_label
    return arguments.pos_label
