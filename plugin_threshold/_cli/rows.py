"""From one or two files to the labels, scores, weights, groups and segments that a threshold is tuned on."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._errors import counted
from .._inputs.labels import TWO_CLASSES, Labels
from .._inputs.sample import Inputs
from .._inputs.scores import require_positive_column
from .._rule.rule import DecisionRule
from .._types import Array
from .arguments import reading_options
from .columns import MISSED_CASES, NEVER_FLAGGED, ColumnReader, GroupReader, SegmentReader, account_for_gaps, as_names
from .join import NO_ROW, join_ids
from .labels import LabelReader
from .libraries import pa
from .messages import in_terms_of_flags, quote, quote_all, say
from .missed import COLUMN_PER_CLASS, GRADES, account_for_missed, mark_of_missed, obstacle_in_flags, refuse_missed
from .names import Header, are_made_up
from .numbers import NumberReader, ScoreReader, WeightReader
from .saved_rule import score_order
from .subgroups import SubgroupReader
from .tables.base import ArrowArray, Column, Table
from .tables.files import open_table, require_workbook
from .tasks import labels_for_rule, labels_of_file
from .to_label import is_ticket
from .totals import Totals

FURTHER = ("weight", "group", "segment", "by")
# The readers of the columns that each flag names.
_Readers: TypeAlias = dict[str, list[Any]]


class Rows(NamedTuple):
    """The columns of a file. The scores are in the order of the classes or labels. `n_skipped` rows were left out.

    `by` has any subgroups as ordered categories, from the column `by_name`.
    """

    labels: Labels
    scores: Array
    weight: Array | None
    groups: Array | None
    segments: Array | None
    by: ArrowArray
    by_name: str | None
    label_names: list[str]
    score_names: list[str]
    percent: bool
    n_skipped: int
    file: str

    @property
    def n_rows(self) -> int:
        """The number of rows that were kept."""
        return len(self.scores)

    @property
    def n_missed(self) -> int:
        """The number of those that lack a score."""
        return int(np.isinf(self.scores).reshape(self.n_rows, -1).any(axis=1).sum())

    def counts(self) -> dict[str, int]:
        """Give the numbers of rows as the fields of a JSON object."""
        fields = {"n_rows": self.n_rows, "n_skipped": self.n_skipped}
        if n_missed := self.n_missed:
            fields["n_missed"] = n_missed
        return fields

    @property
    def inputs(self) -> Inputs:
        """The columns as the library takes them."""
        return Inputs(self.labels, self.scores, self.weight, self.groups, self.segments)

    @property
    def source(self) -> str:
        """Where the rows came from, for a report."""
        return f"{self.file}, with labels in {quote_all(self.label_names)} and scores in {quote_all(self.score_names)}"


def read_rows(arguments: Namespace, rule: DecisionRule | None = None, *, of_models: bool = False) -> Rows:
    """Read the columns that the flags name, as any `rule` takes them. With `of_models`, each score is a model's own."""
    has_classes = arguments.form == "grades" if rule is None else rule.kind == "multiclass"
    readers, totals, n_read, file = _read_files(arguments, mark_of_missed(arguments, rule), graded=has_classes)
    if getattr(arguments, "population", None) is None and any(map(is_ticket, totals.last_cells)):
        raise ValueError(
            f"The rows of {file} were chosen by sample, so their own counts would mislead. Run sample again for the "
            "rule, or give tune or assess the file of all scores as --population."
        )
    label_readers = readers["label"]
    score_readers = readers["score"]
    names = [reader.column.name for reader in score_readers]
    if of_models and (len(label_readers) > 1 or len(score_readers) < 2):
        raise ValueError("compare takes one --label, and a --score column for each of two or more models.")
    if not of_models and (rule is None or rule.kind == "multilabel"):
        _settle_tags(label_readers, names, forced=arguments.tags)

    obstacle = obstacle_in_flags(arguments)
    has_labels = len(label_readers) > 1 or label_readers[0].as_tags
    if len(score_readers) > 1 and not has_labels and not of_models:
        obstacle = COLUMN_PER_CLASS
    elif has_classes:
        obstacle = GRADES
    _leave_out_ignored(readers, arguments.ignore_label)
    _settle_gaps(readers, arguments.missing, obstacle)
    # A row of totals mostly lacks its label or its partner, so it is among any rows that were left out.
    if len(score_readers[0].values) >= totals.n_rows:
        totals.refuse_if_found()

    # Encode the labels, and put the scores in their order.
    if rule is None:
        labels, order = labels_of_file(label_readers, score_readers, arguments, of_models=of_models)
    else:
        labels, order = labels_for_rule(rule, label_readers, score_readers, arguments)
    in_order = [score_readers[index] for index in order]
    if rule is None and len(in_order) == 1:
        with in_terms_of_flags():
            require_positive_column(labels.task, in_order[0].column.name, arguments.direction)
    return _rows_of(readers, labels, in_order, n_read, file)


def read_scores(arguments: Namespace, rule: DecisionRule) -> tuple[Array, str]:
    """Read the columns of scores that a rule takes from a file with no labels. Also returns the name of the file."""
    rows, _ = read_unlabelled(arguments, arguments.file, rule=rule)
    order = score_order(rule, rows.score_names, arguments.score)
    return rows.scores.reshape(rows.n_rows, -1)[:, order], rows.file


def read_unlabelled(
    arguments: Namespace, path: str, further: Sequence[str] = (), rule: DecisionRule | None = None
) -> tuple[Rows, Array]:
    """Read the scores of a file that has no labels, and the columns of any `further` flags.

    Every row gets the negative label. Also returns a mask of the file's rows that are kept.
    """
    requests = {role: [name] for role in further if (name := getattr(arguments, role)) is not None}
    with open_table(path, {"score": arguments.score} | requests, reading_options(arguments)) as table:
        readers = _make_readers([table], arguments.decimal, mark_of_missed(arguments, rule), graded=False)
        totals = Totals(readers["score"][0].column)
        _read_table(table, _all_of(readers), totals)
    totals.refuse_if_found()
    obstacle = obstacle_in_flags(arguments) or (COLUMN_PER_CLASS if len(readers["score"]) > 1 else None)
    missing = _settle_gaps(readers, arguments.missing, obstacle)
    is_kept = ~np.broadcast_to(missing, totals.n_rows)

    labels = Labels(TWO_CLASSES, np.zeros(np.count_nonzero(is_kept), dtype=bool))
    return _rows_of(readers, labels, readers["score"], totals.n_rows, table.name), is_kept


def read_population_file(arguments: Namespace, rows: Rows) -> Any:
    """Read any --population as the library takes it, with the same columns as the labelled `rows`."""
    if arguments.population is None:
        return None
    everyone, _ = read_unlabelled(arguments, arguments.population, ["segment"])
    scores = everyone.scores
    if scores.ndim == 2 and sorted(everyone.score_names) == sorted(rows.score_names):
        scores = scores[:, [everyone.score_names.index(name) for name in rows.score_names]]
    return scores if everyone.segments is None else (scores, everyone.segments)


def _rows_of(readers: _Readers, labels: Labels, scores: Sequence[NumberReader], n_read: int, file: str) -> Rows:
    """Collect what was read. `scores` are in the order of the classes or labels."""
    columns = [reader.values for reader in scores]
    return Rows(
        labels=labels,
        scores=columns[0] if len(columns) == 1 else np.column_stack(columns),
        weight=readers["weight"][0].values if readers["weight"] else None,
        groups=readers["group"][0].values if readers["group"] else None,
        segments=readers["segment"][0].names() if readers["segment"] else None,
        by=readers["by"][0].in_order() if readers["by"] else None,
        by_name=readers["by"][0].column.name if readers["by"] else None,
        label_names=[reader.column.name for reader in readers["label"]],
        score_names=[reader.column.name for reader in scores],
        percent=all(reader.is_percent for reader in scores),
        n_skipped=n_read - labels.shape[0],
        file=file,
    )


def _read_files(arguments: Namespace, mark: float, *, graded: bool) -> tuple[_Readers, Totals, int, str]:
    """Read the file, and join any file of labels to it. Also returns the number of rows read, and the files' names."""
    with ExitStack() as stack:
        tables = _open_tables(arguments, stack)
        readers = _make_readers(tables, arguments.decimal, mark, graded=graded)
        totals = Totals(readers["score"][0].column)
        readers_of_table = []
        ids = []
        for table in tables:
            own = [reader for reader in _all_of(readers) if reader.column.file == table.name]
            readers_of_table.append(own)
            ids.append(_read_table(table, own, totals))

    files = [table.name for table in tables]
    n_read = sum(len(own[0].values) for own in readers_of_table)
    if len(tables) == 2:
        pairs = join_ids(files, ids, arguments.missing)
        is_unscored = pairs[0] == NO_ROW
        for own, rows in zip(readers_of_table, pairs, strict=True):
            _keep(own, rows)
        if is_unscored.any():
            _blank_scores(readers_of_table[0], is_unscored, files)
        n_read -= int(np.count_nonzero(~is_unscored))
    return readers, totals, n_read, " and ".join(files)


def _blank_scores(readers: Sequence[ColumnReader], is_unscored: Array, files: Sequence[str]) -> None:
    """Leave the scores missing in the rows that only the file of labels has. `readers` are those of the other file."""
    scores_file, labels_file = files
    for reader in readers:
        if not isinstance(reader, ScoreReader):
            raise ValueError(
                f"The column {quote(reader.column.name)} is in {scores_file}, which lacks "
                f"{counted(int(is_unscored.sum()), 'labelled row')}. Put that column in {labels_file}."
            )
        reader.values[is_unscored] = np.nan


def _all_of(readers: _Readers) -> list[ColumnReader]:
    return [reader for of_flag in readers.values() for reader in of_flag]


def _leave_out_ignored(readers: _Readers, ignore_label: str | None) -> None:
    """Leave out the rows whose only label is ignored."""
    labels = readers["label"]
    for reader in labels:
        reader.ignored = ignore_label
    if ignore_label is not None and len(labels) == 1:
        _keep(_all_of(readers), ~labels[0].unknown())
        if len(labels[0].values) == 0:
            raise ValueError("Every label is that of --ignore-label, so no row is left. Check it.")


def _settle_gaps(readers: _Readers, missing: str, obstacle: str | None) -> Array:
    """Do as --missing says with the rows that lack a value, and return which are left out.

    An `obstacle` is why no row can go without a score.
    """
    scores = readers["score"]
    refuse_missed(scores, missing, obstacle)
    lacks_score = np.any([reader.missing() for reader in scores], axis=0)
    caution = ""
    if missing == "never":
        account_for_missed(int(lacks_score.sum()))
        for reader in scores:
            reader.mark_missing()
    elif lacks_score.any():
        caution = MISSED_CASES if obstacle else f"{MISSED_CASES} {NEVER_FLAGGED}"
    if all(np.isinf(reader.values).all() for reader in scores):
        raise ValueError(f"No row of {scores[0].column.file} has a score. Check --score.")
    return _leave_out_gaps(_all_of(readers), missing, caution)


def _open_tables(arguments: Namespace, stack: ExitStack) -> list[Table]:
    """Return the file, and any file of labels. The columns of the further flags may be in either."""
    options = reading_options(arguments)
    further = {role: [name] for role in FURTHER if (name := getattr(arguments, role)) is not None}
    scores = {"score": arguments.score}
    labels = {"label": arguments.label}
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
        # Only the file of labels has the rows that the model missed.
        by_preference = tables[::-1] if arguments.missing == "never" else tables
        for role, asked in further.items():
            holders = [table for table in by_preference if Header(table.header).has(asked[0])]
            # Where neither file has the column, the first says so.
            holder = holders[0] if holders else tables[0]
            holder.choose({role: asked})
    require_workbook(options.sheet, *tables)
    return tables


def _make_readers(tables: Sequence[Table], decimal: str | None, mark: float, *, graded: bool) -> _Readers:
    """Return a reader for each column, by the flag that names it. `mark` is the score of a missed row."""
    chosen = {
        role: [(table, column) for table in tables for column in table.chosen.get(role, [])]
        for role in ("label", "score", *FURTHER)
    }
    seen: set[Column] = set()
    for _, column in chosen["label"] + chosen["score"]:
        if column in seen:
            raise ValueError(f"--label and --score name {quote(column.name)} twice. Each needs a column of its own.")
        seen.add(column)
    for role in FURTHER:
        if len(chosen[role]) > 1:
            raise ValueError(f"--{role} names several columns. Name one.")
    has_two_classes = len(chosen["label"]) >= len(chosen["score"]) and not graded
    return {
        "label": [LabelReader(column, has_two_classes=has_two_classes) for _, column in chosen["label"]],
        "score": [ScoreReader(table, column, decimal, mark) for table, column in chosen["score"]],
        "weight": [WeightReader(table, column, decimal) for table, column in chosen["weight"]],
        "group": [GroupReader(column) for _, column in chosen["group"]],
        "segment": [SegmentReader(column) for _, column in chosen["segment"]],
        "by": [SubgroupReader(column) for _, column in chosen["by"]],
    }


def _read_table(table: Table, readers: Sequence[ColumnReader], totals: Totals) -> list[ArrowArray]:
    """Give every row to the readers and its scores to `totals`, and return the columns of ids."""
    ids: dict[int, list[ArrowArray]] = {column.position: [] for column in table.chosen.get("id", [])}
    # A column that is also read as a label, a group or an id must stay text.
    texts = {*ids, *(reader.column.position for reader in readers if not isinstance(reader, NumberReader))}
    # Numbers come first, since their errors say best what is wrong with a row.
    readers = sorted(readers, key=lambda reader: not isinstance(reader, NumberReader))
    for chunk in table.chunks():
        values = {reader: reader.add(chunk.cells[reader.column.position], chunk.rows) for reader in readers}
        scores = [values[reader] for reader in readers if isinstance(reader, ScoreReader)]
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
    """Decide whether one column of labels beside several scores holds classes, or lists of tags."""
    if len(labels) > 1 or len(scores) == 1:
        if forced:
            raise ValueError("--tags needs one --label column, and a --score column for each tag.")
        return
    example = None if forced else labels[0].example_of_tags(scores)
    if example is not None:
        say("note", f"Reading the column {quote(labels[0].column.name)} as lists of tags, such as {quote(example)}.")
    labels[0].as_tags = forced or example is not None


def _leave_out_gaps(readers: Sequence[ColumnReader], missing: str, caution: str) -> Array:
    """Drop the rows that lack a value if the user asked to skip them, and else refuse them. Returns which those are."""
    gaps = {reader: gap for reader in readers if (gap := reader.first_gap()) is not None}
    has_gap = np.any([reader.missing() for reader in gaps], axis=0)
    if has_gap.any():
        account_for_gaps(
            list(gaps.values()), int(has_gap.sum()), missing=missing, effect="are left out", caution=caution
        )
        if has_gap.all():
            raise ValueError("Every row lacks a value, so none is left. Check the columns that you named.")
        _keep(readers, ~has_gap)
    return has_gap
