"""The parts that `sql.py` builds a rule's expression from. sqlglot writes them in each dialect."""

import functools
import operator
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._errors import listed
from .._types import Array
from ..forms._base import Rule
from .dialect import Dialect
from .sql_segments import are_numbers, segment_tests

# Up to this many values, their largest can be written without GREATEST. That text grows with their square.
_MOST_WITHOUT_GREATEST = 10


class Sql:
    """The parts of one expression. `score` is that of two classes or of grades, and `scores` has all."""

    def __init__(self, rule: Rule, names: list[str], segment: Any, dialect: str | None, *, lower: bool) -> None:
        if not isinstance(segment, str | None) or segment == "":
            raise ValueError(f"segment must name a column; got {segment!r}.")
        self._dialect = Dialect(dialect)
        self._exp = self._dialect.exp
        self._lower = lower
        self._takes_negatives = True
        self._segment = None if segment is None else self._dialect.column(segment)
        self._segment_names = [] if rule.segments is None else rule.segments.tolist()
        self.scores = [self._dialect.as_double(self._dialect.column(name)) for name in names]
        self.score = self.scores[0]
        task = rule._task
        # A score that marks a missed row reaches no threshold, which is all that these rules ask of it.
        is_one_column = task.kind == "binary" and len(names) == 1
        self._takes_missed = is_one_column or (task.kind == "multilabel" and not rule.min_labels)
        if task.kind == "binary" and len(names) == 2:
            self.score = self.scores[task.positive]
            if task.difference:
                self.score = self.score - self.scores[1 - task.positive]

    def number(self, value: float) -> Any:
        """Return a float."""
        return self._dialect.number(value)

    def labels(self, labels: Array) -> list[Any]:
        """Write the labels as literals of one type, as a column needs."""
        values = labels.tolist()
        if not all(isinstance(value, str | int | float) for value in values):
            raise ValueError(f"SQL has no literal for the labels {listed(values)}. Use text, numbers or booleans.")
        if self._exp.true().sql(self._dialect.name) != "TRUE":  # SQL Server has bits in place of booleans
            values = [int(value) if isinstance(value, bool) else value for value in values]
        if any(isinstance(value, str) for value in values):
            return [self._dialect.text(str(value)) for value in values]
        return [self.number(x) if isinstance(x, float) and np.isfinite(x) else self._exp.convert(x) for x in values]

    def segment_tests(self) -> list[tuple[Any, int]]:
        """Pair conditions with the indices of segments. A row is in the segment of the first that holds."""
        return segment_tests(self._dialect, self._segment, self._segment_names)

    def reaches(self, score: Any, threshold: Any) -> Any:
        """Say whether a score reaches an upright threshold, which is a number or an expression."""
        if not isinstance(threshold, float):
            return score >= threshold
        if threshold == np.inf:
            return self._exp.convert(1).eq(0)
        if self._lower:
            return score <= self.number(0.0 - threshold)
        return score >= self.number(threshold)

    def outranks(self, score: Any, other: Any, *, on_tie: bool) -> Any:
        """Write the condition that one label's score is better than another's."""
        if self._lower:
            score, other = other, score
        return score >= other if on_tie else score > other

    def case(self, branches: Sequence[tuple[Any, Any]], default: Any) -> Any:
        """Return the value of the first branch whose condition holds."""
        case = self._exp.case()
        for condition, value in branches:
            case.when(condition, value, copy=False)  # or each branch would copy all those before it
        return case.else_(self._exp.convert(default), copy=False)

    def count(self, conditions: Sequence[Any]) -> Any:
        """Say how many conditions hold."""
        return functools.reduce(
            operator.add, (self.case([(each, "1")], 0) for each in conditions), self._exp.convert(0)
        )

    def call(self, name: str, *operands: Any) -> Any:
        """Return a function of expressions and numbers."""
        return self._exp.func(name, *(self.number(x) if isinstance(x, int | float) else x for x in operands))

    def greatest(self, values: Sequence[Any]) -> Any:
        """Return the largest of some values."""
        self.require_few(len(values), 100)
        if len(values) == 1:
            return values[0]
        # SQLite has no GREATEST. Older sqlglot writes it anyway, and newer repeats each value for every other.
        if self._dialect.name == "sqlite":
            return self._exp.Anonymous(this="MAX", expressions=[value.copy() for value in values])
        if self._dialect.name is None and len(values) <= _MOST_WITHOUT_GREATEST:
            branches = []
            for index, value in enumerate(values[:-1]):
                beats_the_rest = self._exp.and_(*(value >= other for other in values[index + 1 :]))
                branches.append((beats_the_rest, value.copy()))
            return self.case(branches, values[-1].copy())
        return self.call("GREATEST", *values)

    def argmax(self, values: Sequence[Any], labels: Sequence[Any]) -> Any:
        """Write the label of the largest value, the first on a tie."""
        branches = []
        for index, value in enumerate(values[:-1]):
            beats_the_rest = value >= self.greatest(values[index + 1 :])
            branches.append((beats_the_rest, labels[index]))
        return self.case(branches, labels[-1])

    def require_few(self, n_columns: int, most: int) -> None:
        """Refuse an expression that databases would find too large."""
        if n_columns > most:
            raise ValueError(
                f"This rule compares {n_columns:,} scores of a row with each other, and SQL can do that for {most} at "
                "most. Deploy it as a rule file, or through ONNX."
            )

    def rule_out_negatives(self) -> None:
        """Give NULL for a negative score too."""
        self._takes_negatives = False

    def finish(self, decision: Any) -> str:
        """Return the text. It gives NULL where `predict` would refuse a value that it reads."""
        columns = list(dict.fromkeys(decision.find_all(self._exp.Column, bfs=False)))
        # These come first, since a database may stop at the first condition that does not hold.
        conditions = [self._dialect.fail_if_read_as_text(column) for column in columns if self._may_be_misread(column)]
        for column in columns:
            conditions += self._value_checks(column)
        if conditions:
            decision = self._exp.case().when(self._exp.and_(*conditions), decision, copy=False)
        return decision.sql(self._dialect.name)

    def _may_be_misread(self, column: Any) -> bool:
        # A column "S" that holds the sizes S, M and L rightly has its own name for a value.
        holds_own_name = column == self._segment and column.name in self._segment_names
        return self._dialect.may_be_read_as_text(column) and not holds_own_name

    def _value_checks(self, column: Any) -> list[Any]:
        """List the conditions under which a column's value can be decided. Other rows get NULL."""
        if column == self._segment:
            if are_numbers(self._segment_names):
                return [self._dialect.is_finite(column)]
            return [column.is_(self._exp.null()).not_()]
        is_usable = self._dialect.is_finite(column)
        if self._takes_missed:
            # Only an infinity lies below the lowest float. NaN does not, even where a database sorts it last.
            score = self._dialect.as_double(column)
            is_usable = is_usable | ((-score if self._lower else score) < self.number(-sys.float_info.max))
        checks = [is_usable, *self._dialect.number_checks(column)]
        if not self._takes_negatives:
            checks.append(self._dialect.as_double(column) >= 0)
        return checks
