"""``apply``: add a rule's decision to each row, a chunk at a time."""

from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .._inputs.names import plain
from .._inputs.scores import task_scores, wrong_class_warning
from .._rule.rule import NOT_LOG_ODDS, ROWS_TO_SEE_SCALE, DecisionRule
from .._types import Array
from .arguments import read_options
from .columns import SegmentReader, account_for_gaps
from .labels import class_key
from .libraries import pa
from .messages import counted, quote, quote_all, say
from .names import match_scores, pair_scores
from .numbers import NumberReader
from .tables.base import Cells, Chunk, Column, Table
from .tables.files import STANDARD_STREAM, open_table, require_workbook
from .tables.output import open_output, require_distinct, require_no_loss, write_table

# A sum that a spreadsheet shows is rounded.
_SUM_TOLERANCE = 1e-3
_MOST_UNSEEN = 1000


def run(arguments: Namespace) -> None:
    """Read the rule and the file, and write the file again with the decisions."""
    require_distinct({"the rule": arguments.rule}, {"--output": arguments.output})
    rule = DecisionRule.load(arguments.rule)
    requests = {"score": arguments.score} | _segment_request(rule, arguments.segment)
    # The input closes first, so that the output can take its place on any system.
    with (
        open_output(arguments.output) as output,
        open_table(arguments.file, requests, read_options(arguments)) as table,
    ):
        require_workbook(arguments.sheet, table)
        require_no_loss(arguments.file, arguments.output, table)
        columns = _score_columns(rule, table, arguments.score)
        readers = [NumberReader(table, column, arguments.decimal) for column in columns]
        segments = SegmentReader(table.chosen["segment"][0], rule.segments) if "segment" in requests else None
        decider = _Decider(rule, readers, segments, skip=arguments.missing == "skip")
        write_table(output, arguments.output, table, _new_names(rule, table, arguments.decision), decider.run)
    decider.warn()
    if arguments.output != STANDARD_STREAM:
        print(f"Wrote {decider.summary()} to {arguments.output}.")


class _Decider:
    """Decides each chunk, and keeps only a few totals."""

    def __init__(
        self, rule: DecisionRule, readers: Sequence[NumberReader], segments: SegmentReader | None, *, skip: bool
    ) -> None:
        self._rule, self._readers, self._skip = rule, readers, skip
        self._segments, self._unseen = segments, dict[str, None]()
        self._n_rows = self._n_flagged = self._n_missing = self._n_undecided = 0
        self._watcher = _ScaleWatcher(readers[0].column.file, rule)

    def run(self, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, list[Cells]]]:
        for chunk in chunks:
            scores = np.column_stack([self._read(reader, chunk) for reader in self._readers])
            missing, segments = np.isnan(scores).any(axis=1), None
            if self._segments is not None:
                missing |= self._segments.read(chunk.cells[self._segments.column.position], chunk.rows)
                segments = self._encode(self._segments.take_names()[~missing])
            self._n_rows, self._n_missing = self._n_rows + len(scores), self._n_missing + int(missing.sum())
            # Without --missing skip, the rest of the file is read only to count such rows.
            if self._skip or not self._n_missing:
                yield chunk, self._decide(chunk, scores[~missing], segments, missing)
        if gaps := [gap for reader in (*self._readers, self._segments) if reader and (gap := reader.first_gap())]:
            account_for_gaps(gaps, self._n_missing, skip=self._skip, effect="get a blank decision")

    def warn(self) -> None:
        self._watcher.warn()
        if self._unseen:
            say(
                "warning",
                f"Tuning never saw the segments {quote_all([*self._unseen])}, so they took the shared threshold.",
            )

    def summary(self) -> str:
        flagged = [f"{self._n_flagged:,} of them {self._rule.pos_label!r}"] if self._rule.kind == "binary" else []
        flagged += [f"{self._n_undecided:,} undecided"] if self._rule._task.undecided is not None else []
        details = flagged + ([f"{self._n_missing:,} with no decision"] if self._n_missing else [])
        return counted(self._n_rows, "row") + (f", {' and '.join(details)}," if details else "")

    def _decide(self, chunk: Chunk, scores: Array, segments: Array | None, missing: Array) -> list[Cells]:
        task = self._rule._task
        codes = self._rule._decide(task_scores(task, scores), segments)
        decided = task.decode(codes)
        decided = decided.astype(str) if decided.dtype.kind == "O" and task.undecided is not None else decided
        self._n_flagged += int(np.count_nonzero(codes == 1))
        self._n_undecided += int(np.count_nonzero(codes < 0))
        if len(scores):
            self._watcher.see(chunk.rows[np.flatnonzero(~missing)[-1]], scores)
        at = pa.array(np.cumsum(~missing) - 1, mask=missing)
        kind = pa.string() if decided.dtype.kind in "OU" else None
        return [pa.array(column, kind).take(at) for column in (decided.T if decided.ndim == 2 else [decided])]

    def _encode(self, names: Array) -> Array:
        """Segments match as labels do, so Male is male, and 1.0 is 1."""
        known = self._rule.segments.tolist()
        index = {class_key(name): at for at, name in enumerate(known)} | {
            str(name): at for at, name in enumerate(known)
        }
        distinct, codes = np.unique(names, return_inverse=True)
        found = [index.get(name, index.get(class_key(name), len(known))) for name in distinct]
        self._unseen |= {
            name: None
            for name, at in zip(distinct, found, strict=True)
            if at == len(known) and len(self._unseen) < _MOST_UNSEEN
        }
        if self._unseen and self._rule.shared_threshold is None:
            raise ValueError(f"The rule has no threshold for {quote_all([*self._unseen])}. Give it a shared_threshold.")
        return np.array(found, dtype=np.intp)[codes]

    def _read(self, reader: NumberReader, chunk: Chunk) -> Array:
        scores = reader.read(chunk.cells[reader.column.position], chunk.rows)
        if self._rule._form.needs_probabilities(self._rule):
            # A model's own rounding can leave a probability slightly above 1.
            outside = (scores < 0) | ((scores > 1.001) & (self._rule.response_method == "predict_proba"))
            if outside.any():
                index = int(outside.argmax())
                raise reader.column.fault(
                    chunk.rows[index],
                    f"{scores[index]:g} is not a probability, which this rule was tuned on. "
                    "Check --score, and write percentages with their % sign.",
                )
        return scores


def _segment_request(rule: DecisionRule, name: str | None) -> dict[str, list[str]]:
    if (name is None) != (rule.segments is None):
        raise ValueError(
            "This rule has no segments. Leave --segment out."
            if rule.segments is None
            else "This rule has a threshold for each segment. Name their column with --segment."
        )
    return {} if name is None else {"segment": [name]}


def _score_columns(rule: DecisionRule, table: Table, requests: Sequence[str]) -> list[Column]:
    """The score columns in the order that the rule expects."""
    columns, takes_one = table.chosen["score"], rule._task.has_one_score
    if len(set(columns)) < len(columns):
        raise ValueError("--score names a column twice. Give each label a column of its own.")
    if rule._task.graded and len(columns) > 1:
        raise ValueError(f"Grades take one --score, but {len(columns)} were named.")
    if rule.difference and len(columns) == 1:
        say("warning", "This rule was tuned on the difference of two scores, which the one --score is taken to be.")
    elif takes_one and not rule.difference and len(columns) > 1:
        if len(columns) == 2 and (order := match_scores(_outcomes(rule), [column.name for column in columns])):
            return [columns[order[rule._task.positive]]]
        raise ValueError(f"This rule takes one --score, that of {rule.pos_label!r}, but {len(columns)} were named.")
    if takes_one and len(columns) == 1:
        if (
            not rule.difference
            and rule.direction == "higher"
            and (warning := wrong_class_warning(rule._task, columns[0].name))
        ):
            say("warning", warning)
        return columns
    return [columns[index] for index in pair_scores(_outcomes(rule), [column.name for column in columns], requests)]


def _new_names(rule: DecisionRule, table: Table, name: str) -> list[str]:
    names = [f"{name}_{label}" for label in _outcomes(rule)] if rule._form.part == "label" else [name]
    existing = set(map(plain, table.header))
    if taken := [name for name in names if plain(name) in existing]:
        raise ValueError(f"{table.name} already has a column {quote(taken[0])}. Choose another name with --decision.")
    return names


def _outcomes(rule: DecisionRule) -> list[str]:
    """The names of a rule's labels or classes. Labels without names are numbered from 0."""
    return list(rule.label_names or map(str, rule._task.classes.tolist()))


class _ScaleWatcher:
    """Gathers a few numbers as the scores stream by, and warns at the end if they are not what the rule expects."""

    def __init__(self, file: str, rule: DecisionRule) -> None:
        self._file, self._of_log_odds = file, rule.response_method == "log_odds"
        is_plain = not (
            rule.difference or self._of_log_odds or rule.threshold is None or np.isinf(rule.threshold).any()
        )
        self._threshold = rule.threshold if is_plain else None
        self._n_rows = self._n_above_one = self._last_row = 0
        self._lowest, self._highest, self._sum, self._last = np.inf, -np.inf, 0.0, 0.0

    def see(self, last_row: int, scores: Array) -> None:
        """Take in the scores of some rows, with a column for each label."""
        self._n_rows += len(scores)
        self._n_above_one += int(np.count_nonzero((scores > 1).any(axis=1)))
        self._lowest, self._highest = min(self._lowest, scores.min()), max(self._highest, scores.max())
        self._sum += float(scores.sum(dtype=np.float64))
        self._last_row, self._last = last_row, float(scores[-1].sum())

    def warn(self) -> None:
        """Say what looks wrong."""
        others = self._sum - self._last
        if self._n_rows > 4 and self._lowest >= 0 and others > 1 and abs(self._last / others - 1) < _SUM_TOLERANCE:
            say(
                "warning",
                f"{self._file}, row {self._last_row}: this last score is the sum of the others. "
                "If it is a row of totals, ignore its decision.",
            )
        if self._of_log_odds and self._n_rows >= ROWS_TO_SEE_SCALE and 0 <= self._lowest <= self._highest <= 1:
            say("warning", NOT_LOG_ODDS)
        if clash := self._clash_of_scales():
            say("warning", f"The rule may be for another scale: {clash}. A score of 35% is read as 0.35, and 35 as 35.")

    def _clash_of_scales(self) -> str | None:
        """A rule does not record its scale, but percentages without their sign can be recognised."""
        if self._threshold is None or not 0 <= self._lowest <= self._highest <= 100:
            return None
        low, high = np.min(self._threshold), np.max(self._threshold)
        if low > 0 and high < 1 and 2 * self._n_above_one > self._n_rows:
            return f"its threshold is below 1, but the scores run up to {self._highest:g}"
        return "its threshold is above 1, but no score is" if self._highest <= 1 < low else None
