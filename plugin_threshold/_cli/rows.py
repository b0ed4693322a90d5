"""From one or two files to the labels, scores, weights, groups and segments that a threshold is tuned on."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._inputs.ignored import with_column_classes
from .._inputs.labels import Task
from .._inputs.names import class_key
from .._inputs.scores import task_scores, with_unseen_classes
from .._rule.rule import DecisionRule
from .._types import Array, Matrix
from ..forms import Grades
from .arguments import read_options
from .columns import MISSED_CASES, ColumnReader, GroupReader, SegmentReader, account_for_gaps, as_names
from .join import join_ids
from .labels import LabelReader
from .libraries import pa
from .messages import in_terms_of_flags, quote, quote_all, say
from .names import Header, are_made_up, match_scores, pair_scores
from .numbers import NumberReader, WeightReader
from .saved_rule import outcomes, score_order
from .tables.base import Cells, Column, Table
from .tables.files import open_table, require_workbook
from .totals import Totals

_FURTHER = ("weight", "group", "segment")


class Rows(NamedTuple):
    """Encoded labels, and the columns of scores in their order. `n_skipped` rows were left out."""

    task: Task
    truth: Array
    scores: Array
    score_names: list[str]
    percent: bool
    weight: Array | None
    groups: Array | None
    n_skipped: int
    segments: Array | None
    unknown: Matrix | None
    label_names: list[str]
    file: str

    @property
    def score_name(self) -> str | None:
        """The name of the column of scores, if there is just one."""
        return self.score_names[0] if len(self.score_names) == 1 else None

    @property
    def source(self) -> str:
        """Where the rows came from, for a report."""
        return f"{self.file}, with labels in {quote_all(self.label_names)} and scores in {quote_all(self.score_names)}"


def read_rows(arguments: Namespace, rule: DecisionRule | None = None, *, of_models: bool = False) -> Rows:
    """Read the columns that the flags name, as any `rule` takes them. With `of_models`, each score is a model's own."""
    skip = arguments.missing == "skip"
    with ExitStack() as stack:
        tables = _open_tables(arguments, stack)
        readers = _make_readers(
            tables, arguments.decimal, graded=rule._task.kind == "multiclass" if rule else arguments.form == "grades"
        )
        everyone = [reader for role in readers.values() for reader in role]
        of_table = [[reader for reader in everyone if reader.column.file == table.name] for table in tables]
        totals = Totals(readers["score"][0].column)
        ids = [_read_table(table, own, totals) for table, own in zip(tables, of_table, strict=True)]
    n_read = sum(len(own[0].values) for own in of_table)
    if len(tables) == 2:
        pairs = join_ids([table.name for table in tables], ids, skip=skip)
        for own, rows in zip(of_table, pairs, strict=True):
            _keep(own, rows)
        n_read -= len(pairs[0])
    labels, scores = readers["label"], readers["score"]
    names = [reader.column.name for reader in scores]
    if of_models and (len(labels) > 1 or len(scores) < 2):
        raise ValueError("compare takes one --label, and a --score column for each of two or more models.")
    if not of_models and (rule is None or rule.kind == "multilabel"):
        _settle_tags(labels, names, forced=arguments.tags)
    for reader in labels:
        reader.ignored = arguments.ignore_label
    if arguments.ignore_label is not None and len(labels) == 1:
        _keep(everyone, ~labels[0].unknown())
        if len(labels[0].values) == 0:
            raise ValueError("Every label is that of --ignore-label, so no row is left. Check it.")
    lacks_scores = any(reader.first_gap() and reader.missing().any() for reader in scores)
    _leave_out_gaps(everyone, skip=skip, caution=MISSED_CASES if lacks_scores else "")
    # A row of totals mostly lacks its label or its partner, so it is among any rows that were left out.
    if len(scores[0].values) == totals.n_rows:
        totals.refuse()
    if rule is not None and (rule.kind == "multilabel") != (len(labels) > 1 or labels[0].as_tags):
        wanted = (
            "a --label column for each label, or one of tags" if rule.kind == "multilabel" else "one --label column"
        )
        raise ValueError(f"This rule is {rule.kind}, so it needs {wanted}. Check that it is the right rule.")
    if rule is not None and rule.kind != "multilabel":
        task, order = rule._task, score_order(rule, names, arguments.score)
        truth = labels[0].index_among(task.classes)
        truth = truth == task.positive if task.kind == "binary" else truth
    elif arguments.form == "grades" and len(labels) == 1 and (of_models or len(scores) == 1):
        task, truth, order = *_grades(labels[0], arguments.order), list(range(len(scores)))
    elif of_models:
        task, truth, order = *_two_classes(labels[0], arguments.pos_label), list(range(len(scores)))
    elif len(labels) > 1:
        task, truth, order = _several_labels(labels, names, [*arguments.label, *arguments.score])
    elif labels[0].as_tags:
        tags, truth = labels[0].tags(names)
        task, order = Task("multilabel", np.arange(len(tags)), label_names=tuple(tags)), list(range(len(tags)))
    else:
        task, truth, order = _classes(labels[0], scores, arguments)
    unknown = None
    if arguments.ignore_label is not None and len(labels) > 1:
        unknown = np.column_stack([reader.unknown() for reader in labels])
    if rule is not None and rule.kind == "multilabel":
        own = _order_of_labels(rule, task.label_names or ())
        task, truth, order = rule._task, truth[:, own], [order[index] for index in own]
        unknown = None if unknown is None else unknown[:, own]
    columns = [scores[index].values for index in order]
    weight, groups = (readers[role][0].values if readers[role] else None for role in ("weight", "group"))
    return Rows(
        task,
        truth,
        columns[0] if len(columns) == 1 else np.column_stack(columns),
        [names[index] for index in order],
        all(reader.is_percent for reader in scores),
        weight,
        groups,
        n_read - len(truth),
        readers["segment"][0].names() if readers["segment"] else None,
        None if unknown is None else sparse.csr_array(unknown),
        [reader.column.name for reader in labels],
        " and ".join(table.name for table in tables),
    )


def read_scores(arguments: Namespace, rule: DecisionRule) -> tuple[Array, str]:
    """The scores of a file with no labels, as a rule takes them, and the name of the file."""
    with open_table(arguments.file, {"score": arguments.score}, read_options(arguments)) as table:
        readers = [NumberReader(table, column, arguments.decimal) for column in table.chosen["score"]]
        totals = Totals(readers[0].column)
        _read_table(table, readers, totals)
    totals.refuse()
    _leave_out_gaps(readers, skip=arguments.missing == "skip", caution=MISSED_CASES)
    order = score_order(rule, [reader.column.name for reader in readers], arguments.score)
    scores = np.column_stack([readers[index].values for index in order])
    return task_scores(rule._task, scores), table.name


def _order_of_labels(rule: DecisionRule, names: Sequence[str]) -> list[int]:
    """For each of a rule's labels, its place in the file. Those with no names go in the order given."""
    order = match_scores(rule.label_names, names) if rule.label_names else list(range(len(names)))
    if order is None or len(names) != rule.n_labels:
        raise ValueError(
            f"The rule's labels are {quote_all(outcomes(rule))}, but the file's are {quote_all(names)}. "
            "Name a --label and a --score for each of the rule's."
        )
    return order


def _open_tables(arguments: Namespace, stack: ExitStack) -> list[Table]:
    """The file, and any file of labels. Weights, groups and segments may be in either."""
    options = read_options(arguments)
    further = {role: [name] for role in _FURTHER if (name := getattr(arguments, role)) is not None}
    scores, labels = {"score": arguments.score}, {"label": arguments.label}
    if (arguments.label_file is None) != (arguments.id is None):
        raise ValueError("--label-file and --id go together: the id says which label belongs to which score.")
    if arguments.label_file is None:
        tables = [stack.enter_context(open_table(arguments.file, labels | scores | further, options))]
    elif arguments.label_file == arguments.file:
        raise ValueError("--label-file names the file of scores. Leave it and --id out.")
    else:
        tables = [stack.enter_context(open_table(arguments.file, scores | {"id": arguments.id}, options))]
        # Labels and ids that are words look like a header, so the scores' file must tell whether there is one.
        is_bare = are_made_up(tables[0].header) and "".join(arguments.label).replace(",", "").isdecimal()
        options = options._replace(no_header=options.no_header or is_bare)
        tables.append(stack.enter_context(open_table(arguments.label_file, labels | {"id": arguments.id}, options)))
        for role, asked in further.items():
            next((table for table in tables if Header(table.header).has(asked[0])), tables[0]).choose({role: asked})
    require_workbook(options.sheet, *tables)
    return tables


def _make_readers(tables: Sequence[Table], decimal: str | None, *, graded: bool) -> dict[str, list[Any]]:
    """A reader for each column, by the flag that names it."""
    chosen = {
        role: [(table, column) for table in tables for column in table.chosen.get(role, [])]
        for role in ("label", "score", *_FURTHER)
    }
    seen: set[Column] = set()
    for _, column in chosen["label"] + chosen["score"]:
        if column in seen:
            raise ValueError(f"--label and --score name {quote(column.name)} twice. Each needs a column of its own.")
        seen.add(column)
    for role in _FURTHER:
        if len(chosen[role]) > 1:
            raise ValueError(f"--{role} names several columns. Name one.")
    has_two_classes = len(chosen["label"]) >= len(chosen["score"]) and not graded
    return {
        "label": [LabelReader(column, has_two_classes=has_two_classes) for _, column in chosen["label"]],
        "score": [NumberReader(table, column, decimal) for table, column in chosen["score"]],
        "weight": [WeightReader(table, column, decimal) for table, column in chosen["weight"]],
        "group": [GroupReader(column) for _, column in chosen["group"]],
        "segment": [SegmentReader(column) for _, column in chosen["segment"]],
    }


def _read_table(table: Table, readers: Sequence[ColumnReader], totals: Totals) -> list[Cells]:
    """Give every row to the readers and its scores to `totals`, and return the columns of ids."""
    ids: dict[int, list[Cells]] = {column.position: [] for column in table.chosen.get("id", [])}
    # A column that is also read as a label, a group or an id must stay text.
    texts = {*ids, *(reader.column.position for reader in readers if not isinstance(reader, NumberReader))}
    # Numbers come first, since their errors say best what is wrong with a row.
    readers = sorted(readers, key=lambda reader: not isinstance(reader, NumberReader))
    for chunk in table.chunks():
        values = {reader: reader.add(chunk.cells[reader.column.position], chunk.rows) for reader in readers}
        scores = [values[reader] for reader in readers if type(reader) is NumberReader]
        if scores:
            totals.see(chunk, np.column_stack(scores))
        for position, parts in ids.items():
            parts.append(as_names(chunk.cells[position]))
        table.plain_numbers -= texts
    for reader in readers:
        reader.finish()
    if len(readers[0].values) == 0:
        raise ValueError(f"{table.name} has a header but no rows. Check that it is the right file.")
    return [pa.concat_arrays(parts) for parts in ids.values()]


def _keep(readers: Sequence[ColumnReader], rows: Array) -> None:
    for reader in readers:
        reader.values = reader.values[rows]


def _settle_tags(labels: Sequence[LabelReader], scores: Sequence[str], *, forced: bool) -> None:
    """One column of labels with several scores holds classes, or lists of tags."""
    if len(labels) > 1 or len(scores) == 1:
        if forced:
            raise ValueError("--tags needs one --label column, and a --score column for each tag.")
        return
    example = None if forced else labels[0].example_of_tags(scores)
    if example is not None:
        say("note", f"Reading the column {quote(labels[0].column.name)} as lists of tags, such as {quote(example)}.")
    labels[0].as_tags = forced or example is not None


def _leave_out_gaps(readers: Sequence[ColumnReader], *, skip: bool, caution: str) -> None:
    gaps = {reader: gap for reader in readers if (gap := reader.first_gap()) is not None}
    missing = np.any([reader.missing() for reader in gaps], axis=0)
    if missing.any():
        account_for_gaps(list(gaps.values()), int(missing.sum()), skip=skip, effect="are left out", caution=caution)
        if missing.all():
            raise ValueError("Every row lacks a value, so none is left. Check the columns that you named.")
        _keep(readers, ~missing)


def _several_labels(
    labels: Sequence[LabelReader], scores: Sequence[str], requests: Sequence[str]
) -> tuple[Task, Array, list[int]]:
    names = tuple(reader.column.name for reader in labels)
    order = pair_scores(names, scores, requests)
    truth = np.column_stack([reader.presence() for reader in labels])
    return Task("multilabel", np.arange(len(names)), label_names=names), truth, order


def _classes(label: LabelReader, scores: Sequence[NumberReader], arguments: Namespace) -> tuple[Task, Array, list[int]]:
    """Two classes with one score, or any number of classes with a score each."""
    names = [reader.column.name for reader in scores]
    if len(scores) <= 2:
        task, truth = _two_classes(label, arguments.pos_label)
        order = [0] if len(scores) == 1 else match_scores(_as_text(task.classes), names)
        if order is None:
            raise ValueError(
                "One --label takes one --score, that of the positive class, or a column for each class that is named "
                f"after it. But the classes are {quote_all(task.classes.tolist())}, and the scores {quote_all(names)}."
            )
        return task, truth, order
    classes, truth = label.classes()
    with in_terms_of_flags():
        frame = pa.table([reader.values for reader in scores], names=names)
        task, truth = with_unseen_classes(Task("multiclass", classes), truth, frame)
        ignored = None if arguments.ignore_label is None else class_key(arguments.ignore_label)
        task, truth = with_column_classes(task, truth, frame, ignored)
    return task, truth, pair_scores(_as_text(task.classes), names, arguments.score)


def _grades(label: LabelReader, order: str | None) -> tuple[Task, Array]:
    """The names in --order match the labels as those match each other, whatever their case."""
    classes, codes = label.classes()
    grades: Any = None
    if order is not None:
        spelling = {class_key(each): each for each in classes.tolist()}
        is_numeric = classes.dtype.kind == "i"
        grades = [spelling.get(class_key(n), class_key(n) if is_numeric else n.strip()) for n in order.split(",")]
    elif classes.dtype.kind == "U":
        with suppress(ValueError):  # grades such as 2.5 are text until here
            classes = np.char.replace(classes, ",", ".").astype(np.float64)
    with in_terms_of_flags():
        return Grades(grades).read_labels(classes[codes], f"The column {quote(label.column.name)}", None, None)


def _two_classes(label: LabelReader, pos_label: str | None) -> tuple[Task, Array]:
    classes, is_second = label.two_classes(pos_label)
    keys = [class_key(each) for each in classes.tolist()]
    if pos_label is not None and class_key(pos_label) not in keys:
        raise ValueError(
            f"--pos-label {quote(pos_label)} is not in the column {quote(label.column.name)}, "
            f"which holds {quote_all(classes.tolist())}. Name one of those."
        )
    positive = 1 if pos_label is None else keys.index(class_key(pos_label))
    # The positive class was chosen whatever the case, but a rule sorts its classes by code point.
    task = Task("binary", np.sort(classes)).with_pos_label(classes.tolist()[positive])
    return task, is_second if positive else ~is_second


def _as_text(classes: Array) -> list[str]:
    return list(map(str, classes.tolist()))
