"""``apply``: add a rule's decision to each row, a chunk at a time."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import PurePath

import numpy as np

from .._inputs.names import plain
from .._inputs.scores import wrong_class_warning
from .._rule.rule import DecisionRule
from .._types import Array
from .doubts import Doubts
from .messages import counted, quote, say
from .names import pair_scores
from .numbers import NumberReader
from .paths import require_distinct
from .tables.base import Chunk, Column, Table
from .tables.files import STANDARD_STREAM, open_output, open_table, write_table
from .tables.workbook import SUFFIX as WORKBOOK


def run(arguments: Namespace) -> None:
    """Read the rule and the file, and write the file again with the decisions."""
    require_distinct({"the rule": arguments.rule, "--output": arguments.output})
    if PurePath(arguments.output).suffix.lower() == WORKBOOK:  # its formulas and other sheets would be lost
        require_distinct({"the workbook": arguments.file, "--output": arguments.output})
    rule = DecisionRule.load(arguments.rule)
    # The input closes first, so that the output can take its place on any system.
    with (
        open_output(arguments.output) as output,
        open_table(
            arguments.file, {"score": arguments.score}, sheet=arguments.sheet, encoding=arguments.encoding
        ) as table,
    ):
        decider = _Decider(rule, table, _score_columns(rule, table, arguments.score), arguments.decimal)
        write_table(output, arguments.output, table, _new_names(rule, table, arguments.decision), decider.run())
    decider.doubts.warn()
    if arguments.output != STANDARD_STREAM:
        print(f"Wrote {decider.summary()} to {arguments.output}.")


class _Decider:
    """Decides each chunk, and keeps only a few totals."""

    def __init__(self, rule: DecisionRule, table: Table, columns: Sequence[Column], decimal: str | None) -> None:
        self._rule, self._table = rule, table
        self._readers = {column: NumberReader(table, column, decimal) for column in columns}
        self._n_rows = self._n_flagged = 0
        self.doubts = Doubts(table.name, rule)

    def run(self) -> Iterator[tuple[Chunk, list[Array]]]:
        for chunk in self._table.chunks(whole=True):
            scores = np.column_stack([self._read(column, chunk) for column in self._readers])
            decided = self._rule.predict(scores)
            self._n_rows += len(scores)
            self._n_flagged += int(np.count_nonzero(decided == self._rule.pos_label))
            self.doubts.see(chunk, scores)
            yield chunk, list(decided.T) if decided.ndim == 2 else [decided]

    def summary(self) -> str:
        rows = counted(self._n_rows, "row")
        return f"{rows}, {self._n_flagged:,} of them {self._rule.pos_label!r}," if self._rule.kind == "binary" else rows

    def _read(self, column: Column, chunk: Chunk) -> Array:
        scores = self._readers[column].read(chunk.cells[column.position], chunk.rows)
        if (
            self._rule.response_method == "predict_proba" and not self._rule.difference
        ) or self._rule.class_weights is not None:
            # A model's own rounding can leave a probability a hair above 1.
            outside = (scores < 0) | ((scores > 1.001) & (self._rule.response_method == "predict_proba"))
            if outside.any():
                index = int(outside.argmax())
                raise column.fault(
                    chunk.rows[index],
                    f"{scores[index]:g} is not a probability, which this rule was tuned on. "
                    "Check --score, and write percentages with their % sign.",
                )
        return scores


def _score_columns(rule: DecisionRule, table: Table, requests: Sequence[str]) -> list[Column]:
    """The score columns in the order that the rule expects."""
    columns = table.chosen["score"]
    if len(set(columns)) < len(columns):
        raise ValueError("--score names a column twice. Give each label a column of its own.")
    if rule.difference and len(columns) == 1:
        say("warning", "This rule was tuned on the difference of two scores, which the one --score is taken to be.")
    elif rule.kind == "binary" and not rule.difference and len(columns) > 1:
        raise ValueError(f"This rule takes one --score, that of {rule.pos_label!r}, but {len(columns)} were named.")
    if rule.kind == "binary" and len(columns) == 1:
        if not rule.difference and (warning := wrong_class_warning(rule._task, columns[0].name)):
            say("warning", warning)
        return columns
    return [columns[index] for index in pair_scores(_outcomes(rule), [column.name for column in columns], requests)]


def _new_names(rule: DecisionRule, table: Table, name: str) -> list[str]:
    names = [f"{name}_{label}" for label in _outcomes(rule)] if rule.kind == "multilabel" else [name]
    existing = set(map(plain, table.header))
    if taken := [name for name in names if plain(name) in existing]:
        raise ValueError(f"{table.name} already has a column {quote(taken[0])}. Choose another name with --decision.")
    return names


def _outcomes(rule: DecisionRule) -> list[str]:
    """The names of a rule's labels or classes. Labels without names are numbered from 0."""
    return list(rule.label_names or map(str, rule._task.classes.tolist()))
