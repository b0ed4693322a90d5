"""``tune``: from a file of labels and scores to a rule."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from .._errors import import_optional, noting_warnings
from .._files import replacing
from .._inputs.labels import Task
from .._inputs.sample import Sample, make_sample
from .._rule.result import ThresholdResult
from .._tuning.options import make_plan
from .._tuning.positive import warn_if_positive_is_doubtful
from .._tuning.tune import tune
from .._types import Array
from ..forms._base import Plan
from ..metrics import Metric
from ..metrics._constraints import read_constraints
from .labels import GroupReader, LabelReader, class_key
from .messages import in_terms_of_flags, quote, quote_all
from .names import pair_scores
from .numbers import NumberReader
from .summary import as_json, in_words
from .tables.base import Column, Table
from .tables.files import open_table, require_distinct

_REPORT_LEVEL, _REPORT_SEED = 0.95, 0


class _Rows(NamedTuple):
    labels: dict[Column, LabelReader]
    scores: Array
    weight: Array | None
    score_names: list[str]
    percent: bool
    groups: Array | None


def run(arguments: Namespace) -> None:
    """Tune, write the files that were asked for (all or none), and print the result."""
    # Whatever can be checked without the file comes first, since reading it may take a while.
    require_distinct({"the input": arguments.file, "--save": arguments.save, "--report": arguments.report})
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
        rows = _read(arguments)
        task, truth = _binary_task(rows, arguments.pos_label) if len(rows.labels) == 1 else _multilabel_task(rows)
        with in_terms_of_flags(), noting_warnings() as noted:
            plan = make_plan(task, metric, **_options(arguments, task))
            warn_if_positive_is_doubtful(plan.task, plan.objective, truth.mean(), single_column=True)
            sample = make_sample(plan.task, truth, rows.scores, rows.weight, groups=rows.groups)
            result = tune(sample, plan)
            if report_file:
                report_file.write_text(_report(sample, plan, result, noted), encoding="utf-8")
        if rule_file:
            result.rule.save(rule_file)
    if arguments.json:
        print(as_json(sample, plan, result, len(truth)))
    else:
        print(in_words(sample, plan, result, len(truth), rows.score_names, rows.scores, percent=rows.percent))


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


def _read(arguments: Namespace) -> _Rows:
    requests = {"label": arguments.label, "score": arguments.score}
    requests |= {role: [name] for role in ("weight", "group") if (name := getattr(arguments, role)) is not None}
    with open_table(arguments.file, requests, sheet=arguments.sheet, encoding=arguments.encoding) as table:
        scores, weights = _paired_scores(table, [*arguments.label, *arguments.score]), table.chosen.get("weight", [])
        labels = {column: LabelReader(column) for column in table.chosen["label"]}
        groups = {column: GroupReader(column) for column in table.chosen.get("group", [])}
        readers = {column: NumberReader(table, column, arguments.decimal) for column in (*scores, *weights)}
        parts: dict[Column, list[Array]] = {column: [] for column in readers}
        for chunk in table.chunks():
            for column, reader in readers.items():
                parts[column].append(reader.read(chunk.cells[column.position], chunk.rows))
            for column, label_reader in labels.items():
                label_reader.add(chunk.cells[column.position], chunk.rows)
            for column, group_reader in groups.items():
                group_reader.add(chunk.cells[column.position], chunk.rows)
            for column in weights:
                _refuse_negative(column, parts[column][-1], chunk.rows)
    values = {column: np.concatenate(parts.pop(column)) for column in readers}
    if len(values[scores[0]]) == 0:
        raise ValueError(f"{table.name} has a header but no rows. Tuning needs rows of both classes.")
    return _Rows(
        labels,
        values[scores[0]] if len(scores) == 1 else np.column_stack([values[column] for column in scores]),
        values[weights[0]] if weights else None,
        [column.name for column in scores],
        all(readers[column].is_percent for column in scores),
        next((reader.groups() for reader in groups.values()), None),
    )


def _paired_scores(table: Table, requests: Sequence[str]) -> list[Column]:
    """The score column of each label column."""
    labels, scores = table.chosen["label"], table.chosen["score"]
    seen = set()
    for column in (*labels, *scores):
        if column in seen:
            raise ValueError(f"--label and --score name {quote(column.name)} twice. Each needs a column of its own.")
        seen.add(column)
    for role in ("weight", "group"):
        if len(table.chosen.get(role, ())) > 1:
            raise ValueError(f"--{role} names several columns. Name one.")
    if len(labels) == 1 and len(scores) > 1:
        raise ValueError(
            "One --label takes one --score: that of the positive class. "
            "For more than two classes, use find_threshold in Python, and apply its rule here."
        )
    label_names, score_names = ([column.name for column in columns] for columns in (labels, scores))
    return [scores[index] for index in pair_scores(label_names, score_names, requests)]


def _refuse_negative(column: Column, weights: Array, rows: Sequence[int]) -> None:
    if (weights < 0).any():
        index = int((weights < 0).argmax())
        raise column.fault(rows[index], f"the weight {weights[index]:g} is negative. Weights must be 0 or more.")


def _binary_task(rows: _Rows, pos_label: str | None) -> tuple[Task, Array]:
    ((column, reader),) = rows.labels.items()
    classes, is_second = reader.two_classes(pos_label)
    keys = [class_key(label) for label in classes.tolist()]
    if pos_label is None:
        positive = 1
    elif class_key(pos_label) in keys:
        positive = keys.index(class_key(pos_label))
    else:
        raise ValueError(
            f"--pos-label {quote(pos_label)} is not in the column {quote(column.name)}, "
            f"which holds {quote_all(classes.tolist())}. Name one of those."
        )
    # The positive class was chosen whatever the case, but a rule sorts its classes by code point.
    task = Task("binary", np.sort(classes)).with_pos_label(classes.tolist()[positive])
    return task, is_second if positive else ~is_second


def _multilabel_task(rows: _Rows) -> tuple[Task, Array]:
    task = Task("multilabel", np.arange(len(rows.labels)), label_names=tuple(column.name for column in rows.labels))
    return task, np.column_stack([reader.presence() for reader in rows.labels.values()])
