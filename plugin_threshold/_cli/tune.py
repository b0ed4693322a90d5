"""``tune``: from a file of labels and scores to a rule."""

import json
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

import numpy as np

from .._errors import argument, import_optional, noting_warnings
from .._files import replacing
from .._inputs.labels import Task
from .._inputs.names import plain
from .._inputs.sample import Sample, make_sample
from .._rule.result import ThresholdResult
from .._tuning.options import form_for_segments, make_plan
from .._tuning.positive import warn_if_positive_is_doubtful
from .._tuning.tune import tune
from ..forms import Abstain, Relative
from ..forms._base import FormLike, Plan
from ..metrics import Metric, cost_matrix
from ..metrics._constraints import ConstraintsLike, check_syntax
from .labels import class_key
from .messages import in_terms_of_flags
from .rows import read_rows
from .summary import as_fields, in_words
from .tables.output import require_distinct

_REPORT_LEVEL, _REPORT_SEED = 0.95, 0


def run(arguments: Namespace) -> None:
    """Tune, write the files that were asked for (all or none), and print the result."""
    # Whatever can be checked without the file comes first, since reading it may take a while.
    inputs = {"the input": arguments.file, "--label-file": arguments.label_file}
    require_distinct(inputs, {"--save": arguments.save, "--report": arguments.report})
    with in_terms_of_flags():
        metric, form = _metric(arguments), _form(arguments)
        check_syntax(_constraints(arguments.constraint, None))
    if arguments.report:
        import_optional("matplotlib", "plot")
    with ExitStack() as outputs:
        rule_file, report_file = (
            None if path is None else outputs.enter_context(replacing(path))
            for path in (arguments.save, arguments.report)
        )
        rows = read_rows(arguments)
        with in_terms_of_flags(), noting_warnings() as noted:
            plan = make_plan(rows.task, metric, form=form, **_options(arguments, rows.task))
            share = np.count_nonzero(rows.truth) / len(rows.truth)
            warn_if_positive_is_doubtful(plan.task, plan.objective, share, single_column=rows.scores.ndim == 1)
            by_row: dict[str, Any] = {"groups": rows.groups, "segments": rows.segments, "unknown": rows.unknown}
            sample = make_sample(plan.task, rows.truth, rows.scores, rows.weight, to_tune=True, **by_row)
            result = tune(sample, plan)
            if report_file:
                report_file.write_text(_report(sample, plan, result, noted), encoding="utf-8")
        if rule_file:
            result.rule.save(rule_file)
    if arguments.json:
        print(json.dumps(as_fields(rows, sample, plan, result)))
    else:
        print(in_words(rows, sample, plan, result, str(result.rule.metric)))


def _report(sample: Sample, plan: Plan, result: ThresholdResult, warnings: list[str]) -> str:
    # Most runs need not wait for these imports.
    from .._assessment.assess import assess
    from .._assessment.tuned import rule_on_sample

    tuned = rule_on_sample(sample, plan, result, "auto", warnings, tuned_on_sample=True)
    return assess(tuned, _REPORT_LEVEL, _REPORT_SEED).to_html()


def _metric(arguments: Namespace) -> Metric:
    if arguments.costs is None:
        text = "f1" if arguments.metric is None else arguments.metric
        return Metric(text, greater_is_better=False if arguments.minimize else None)
    if arguments.metric is not None:
        raise ValueError("--costs is a metric of its own. Leave --metric out.")
    return cost_matrix(arguments.costs)


def _form(arguments: Namespace) -> FormLike:
    for flag, form in (("order", "grades"), ("abstain_label", "abstain"), ("power", "relative")):
        if getattr(arguments, flag) is not None and arguments.form != form:
            raise ValueError(f"{argument(flag)} goes with --form {form}. Add that, or leave it out.")
    label = arguments.abstain_label
    label = key if label is not None and isinstance(key := class_key(label), int) else label
    named = {"abstain": Abstain(label), "relative": Relative(arguments.power)}.get(arguments.form, arguments.form)
    return named if arguments.segment is None else form_for_segments(named)


def _constraints(texts: list[str] | None, task: Task | None) -> ConstraintsLike:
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
        "constraints": _constraints(arguments.constraint, task),
        "confidence": arguments.confidence,
        **{name: getattr(arguments, name) for name in ("direction", "min_labels", "max_labels", "on_infeasible")},
        "ignore_label": arguments.ignore_label,
        "pos_label": task.pos_label
        if task.kind == "binary" and arguments.pos_label is not None
        else arguments.pos_label,
    }
