"""``apply``: add a rule's decision to each row, a chunk at a time."""

from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .._errors import RowError, counted
from .._inputs.arrays import dense
from .._inputs.names import plain
from .._rule.rule import DecisionRule
from .._types import Array
from .arguments import reading_options
from .columns import NEVER_FLAGGED, SegmentReader, account_for_gaps
from .libraries import pa
from .messages import in_terms_of_flags, quote
from .missed import account_for_missed, mark_of_missed, obstacle_in_task, refuse_missed
from .numbers import ScoreReader
from .overwriting import check_output, check_output_path
from .saved_rule import SegmentMatcher, check_segment_flag, outcomes, score_order
from .tables.base import ArrowArray, Chunk, Table
from .tables.files import STANDARD_STREAM, open_table, require_workbook
from .tables.output import open_output, write_table
from .totals import Totals


def run(arguments: Namespace) -> None:
    """Read the rule and the file, and write the file again with the decisions."""
    check_output_path(arguments)
    rule = DecisionRule.load(arguments.rule)
    check_segment_flag(rule, arguments.segment)
    requests = {"score": arguments.score}
    if arguments.segment is not None:
        requests["segment"] = [arguments.segment]

    # The input closes first, so that the output can take its place on any system.
    with (
        open_output(arguments.output) as output,
        open_table(arguments.file, requests, reading_options(arguments)) as table,
    ):
        require_workbook(arguments.sheet, table)
        decider = _make_decider(rule, table, arguments)
        names = _names_of_new_columns(rule, table, arguments.decision)
        check_output(arguments, table, names, rule)
        write_table(output, arguments.output, table, names, decider.run)
    if arguments.output != STANDARD_STREAM:
        print(f"Wrote {decider.summary()} to {arguments.output}.")


def _make_decider(rule: DecisionRule, table: Table, arguments: Namespace) -> "_Decider":
    """Pair the table's columns with the rule's scores and segments."""
    columns = table.chosen["score"]
    if len(set(columns)) < len(columns):
        raise ValueError("--score names a column twice. Give each label a column of its own.")
    order = score_order(rule, [column.name for column in columns], arguments.score)
    mark = mark_of_missed(arguments, rule)
    readers = [ScoreReader(table, columns[index], arguments.decimal, mark) for index in order]
    segments = None
    if arguments.segment is not None:
        segments = SegmentReader(table.chosen["segment"][0], rule.segments)
    return _Decider(rule, readers, segments, arguments.missing)


class _Decider:
    """Decides each chunk, and keeps only a few totals."""

    def __init__(
        self, rule: DecisionRule, readers: Sequence[ScoreReader], segments: SegmentReader | None, missing: str
    ) -> None:
        self._rule = rule
        self._readers = readers
        self._missing = missing
        self._obstacle = obstacle_in_task(rule._task, len(readers))
        self._segments = segments
        self._matcher = SegmentMatcher(rule)
        self._n_rows = self._n_flagged = self._n_missing = self._n_missed = self._n_abstained = 0

    def run(self, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, list[ArrowArray]]]:
        """Yield each chunk with its decisions.

        It waits for the next, so that a short file is checked before any output.
        """
        waiting: list[tuple[Chunk, list[ArrowArray]]] = []
        for chunk, scores in self._with_scores(chunks):
            refuse_missed(self._readers, self._missing, self._obstacle)
            if self._missing == "never":
                self._n_missed += int(np.isnan(scores).any(axis=1).sum())
                scores = np.where(np.isnan(scores), self._readers[0].mark, scores)
            missing = np.asarray(np.isnan(scores).any(axis=1))
            segments = None
            if self._segments is not None:
                missing |= self._segments.read(chunk.cells[self._segments.column.position], chunk.rows)
                segments = self._matcher.encode(self._segments.take_names()[~missing])
            self._n_rows += len(scores)
            self._n_missing += int(missing.sum())
            # Without --missing skip, the rest of the file is read only to count such rows.
            if self._missing == "skip" or not self._n_missing:
                decided = self._decide(chunk, scores[~missing], segments, missing)
                yield from waiting
                waiting = [(chunk, decided)]

        self._account_for_gaps()
        self._matcher.check()
        yield from waiting

    def summary(self) -> str:
        details = []
        if self._rule.kind == "binary":
            details.append(f"{self._n_flagged:,} of them {self._rule.pos_label!r}")
        task = self._rule._task
        if task.undecided is not None:
            details.append(f"{self._n_abstained:,} undecided")
        if task.unscored is not None:
            details.append(f"{self._n_abstained:,} of them {task.abstention!r}")
        if self._n_missing:
            details.append(f"{self._n_missing:,} with no decision")
        rows = counted(self._n_rows, "row")
        return f"{rows}, {' and '.join(details)}," if details else rows

    def _account_for_gaps(self) -> None:
        """Refuse the rows that lacked a value, or say what became of them."""
        first_gaps = [] if self._missing == "never" else [reader.first_gap() for reader in self._readers]
        can_be_missed = any(first_gaps) and self._obstacle is None
        if self._segments is not None:
            first_gaps.append(self._segments.first_gap())
        gaps = [gap for gap in first_gaps if gap is not None]
        if gaps:
            caution = NEVER_FLAGGED if can_be_missed and self._missing == "refuse" else ""
            account_for_gaps(
                gaps, self._n_missing, missing=self._missing, effect="get a blank decision", caution=caution
            )
        account_for_missed(self._n_missed)

    def _decide(self, chunk: Chunk, columns: Array, segments: Array | None, missing: Array) -> list[ArrowArray]:
        """Make the new columns of a chunk. The `columns` of scores and the `segments` lack its `missing` rows."""
        task = self._rule._task
        scores, has_missed = self._rule._read_scores(columns)
        try:
            with in_terms_of_flags():
                self._rule._require_scale(scores, has_missed=has_missed)
        except RowError as error:
            checked = np.flatnonzero(~missing)
            row_in_file = chunk.rows[checked[error.row]]
            raise ValueError(
                f"In {self._readers[0].column.file}: {error.after_rows(row_in_file - error.row)}"
            ) from None

        codes = dense(self._rule._decide(scores, segments))
        self._n_flagged += int(np.count_nonzero(codes == 1))
        self._n_abstained += int(np.count_nonzero(codes == task.abstention_code))
        decided = task.decode(codes)
        if decided.dtype.kind == "O" and task.undecided is not None:
            decided = decided.astype(str)  # a column cannot mix numbers and text

        # Spread the decisions over all rows, with null for the missing ones.
        places = pa.array(np.cumsum(~missing) - 1, mask=missing)
        column_type = pa.string() if decided.dtype.kind in "OU" else None
        by_label = decided.T if decided.ndim == 2 else [decided]
        return [pa.array(column, column_type).take(places) for column in by_label]

    def _with_scores(self, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, Array]]:
        """Yield each chunk and its scores.

        It waits until more rows follow, so that a last row of totals is never decided.
        """
        totals = Totals(self._readers[0].column)
        waiting: list[tuple[Chunk, Array]] = []
        for chunk in chunks:
            numbers = {
                reader.column.position: reader.read(chunk.cells[reader.column.position], chunk.rows)
                for reader in self._readers
            }
            scores = np.column_stack(list(numbers.values()))
            totals.see(chunk, scores)
            if len(scores):
                yield from waiting
                waiting = []
            waiting.append((chunk._replace(scores=numbers), scores))
        totals.refuse_if_found()
        yield from waiting


def _names_of_new_columns(rule: DecisionRule, table: Table, name: str) -> list[str]:
    """Name the columns of decisions, and refuse a name that the table has."""
    if rule._form.part == "label":
        names = [f"{name}_{label}" for label in outcomes(rule)]
    else:
        names = [name]
    existing = set(map(plain, table.header))
    taken = [name for name in names if plain(name) in existing]
    if taken:
        raise ValueError(f"{table.name} already has a column {quote(taken[0])}. Choose another name with --decision.")
    return names
