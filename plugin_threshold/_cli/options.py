"""From the flags to the library's options."""

from argparse import Namespace
from typing import Any

import numpy as np

from .._errors import argument, check_share
from .._inputs.labels import Task
from .._inputs.names import plain
from .._inputs.sample import Sample, make_sample
from .._tuning.options import form_for_segments, make_plan
from .._tuning.positive import warn_if_positive_is_doubtful
from ..forms import Abstain, Relative
from ..forms._base import FormLike, Plan
from ..metrics import Metric, cost_matrix
from ..metrics._constraints import ConstraintsLike, check_syntax
from .labels import class_key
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
    share = np.count_nonzero(rows.truth) / len(rows.truth)
    warn_if_positive_is_doubtful(plan.task, plan.objective, share, single_column=rows.scores.ndim == 1)
    by_row: dict[str, Any] = {"groups": rows.groups, "segments": rows.segments, "unknown": rows.unknown}
    return make_sample(plan.task, rows.truth, rows.scores, rows.weight, to_tune=True, **by_row), plan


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
        "ignore_label": arguments.ignore_label,
        "pos_label": task.pos_label
        if task.kind == "binary" and arguments.pos_label is not None
        else arguments.pos_label,
    }
