"""``tune``: from a file of labels and scores to a rule."""

import json
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

import numpy as np

from .._errors import import_optional, noting_warnings
from .._files import replacing
from .._inputs.labels import Task
from .._inputs.sample import Sample, make_sample
from .._rule.result import ThresholdResult
from .._tuning.options import make_plan
from .._tuning.positive import warn_if_positive_is_doubtful
from .._tuning.tune import tune
from ..forms._base import Plan
from ..metrics import Metric
from ..metrics._constraints import read_constraints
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
        metric = Metric(arguments.metric, greater_is_better=False if arguments.minimize else None)
        read_constraints(arguments.constraint)
    if arguments.report:
        import_optional("matplotlib", "plot")
    with ExitStack() as outputs:
        rule_file, report_file = (
            None if path is None else outputs.enter_context(replacing(path))
            for path in (arguments.save, arguments.report)
        )
        rows = read_rows(arguments)
        with in_terms_of_flags(), noting_warnings() as noted:
            plan = make_plan(rows.task, metric, **_options(arguments, rows.task))
            share = np.count_nonzero(rows.truth) / len(rows.truth)
            warn_if_positive_is_doubtful(plan.task, plan.objective, share, single_column=rows.scores.ndim == 1)
            sample = make_sample(plan.task, rows.truth, rows.scores, rows.weight, groups=rows.groups, to_tune=True)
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


def _options(arguments: Namespace, task: Task) -> dict[str, Any]:
    return {
        "average": arguments.average,
        "per_label": "auto" if arguments.per_label is None else arguments.per_label,
        "search": arguments.search,
        "constraints": arguments.constraint,
        "confidence": arguments.confidence,
        "min_labels": arguments.min_labels,
        "pos_label": task.pos_label
        if task.kind == "binary" and arguments.pos_label is not None
        else arguments.pos_label,
    }
