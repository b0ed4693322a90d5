"""A rule as a SQL expression. sqlglot writes each dialect, and quotes every name and label."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._errors import check_choice, import_optional, listed
from .._inputs.scores import column_order
from .._types import Array
from ..forms._base import Form, Rule


def rule_to_sql(form: Form, rule: Rule, lower: bool, score: Any, segment: Any, dialect: str | None) -> Any:
    """The expression, or one for each label. `rule` is upright, and `lower` says that the real one was turned round."""
    if (segment is None) != (rule.segments is None):
        raise ValueError("Pass segment, the name of the column of segments, for a rule that has segments and no other.")
    sql = Sql(rule, _columns_in_order(rule, score), segment, dialect, lower=lower)
    written = form.to_sql(sql, rule)
    if rule._task.kind != "multilabel":
        return sql.finish(written)
    return dict(zip(rule.label_names or range(len(written)), map(sql.finish, written), strict=True))


def _columns_in_order(rule: Rule, score: Any) -> list[str]:
    names, task = [score] if isinstance(score, str) or np.ndim(score) != 1 else [*score], rule._task
    sizes = (1,) if task.graded else (1, 2) if task.kind == "binary" else (len(task.classes),)
    if (
        not all(isinstance(name, str) and name for name in names)
        or len(set(names)) not in sizes
        or len(set(names)) < len(names)
    ):
        wanted = "one column" if sizes[0] == 1 else f"{sizes[0]} different columns, one for each label or class"
        raise ValueError(f"score must name {wanted}; got {score!r}.")
    order = column_order(task, tuple(names)) if len(names) > 1 else None
    return names if order is None else [names[index] for index in order]


class Sql:
    """What a form builds its expression from. `score` is that of two classes or of grades, and `scores` has all."""

    def __init__(self, rule: Rule, names: list[str], segment: Any, dialect: str | None, *, lower: bool) -> None:
        self._sqlglot = import_optional("sqlglot", "sql")
        self._exp, self._lower = self._sqlglot.exp, lower
        check_choice("dialect", dialect, (None, *(each.value for each in self._sqlglot.Dialects if each.value)))
        if not isinstance(segment, str | None):
            raise ValueError(f"segment must name a column; got {segment!r}.")
        self._dialect = dialect
        self.segment = None if segment is None else self._exp.column(segment, quoted=True)
        # A 32-bit column is widened, so that the threshold is never narrowed.
        self.scores = [self._exp.cast(self._exp.column(name, quoted=True), "DOUBLE") for name in names]
        self.score, task = self.scores[0], rule._task
        if task.kind == "binary" and len(names) == 2:
            own, other = self.scores[task.positive], self.scores[1 - task.positive]
            self.score = own - other if task.difference else own

    def number(self, value: float) -> Any:
        """With an exponent, which makes it a float and not a decimal."""
        # SQLite reads the shortest digits of a few floats as their neighbour.
        text = format(abs(float(value)), ".18g" if self._dialect == "sqlite" else "")
        literal = self._exp.Literal.number(text if "e" in text else f"{text}e0")
        return self._exp.Neg(this=literal) if value < 0 else literal

    def labels(self, labels: Array) -> list[Any]:
        """Literals of one type, as a column needs."""
        values = labels.tolist()
        if not all(isinstance(value, str | int | float) for value in values):
            raise ValueError(f"SQL has no literal for the labels {listed(values)}. Use text, numbers or booleans.")
        if self._exp.true().sql(self._dialect) != "TRUE":  # SQL Server has bits in place of booleans
            values = [int(value) if isinstance(value, bool) else value for value in values]
        if any(isinstance(value, str) for value in values):
            values = [str(value) for value in values]
        return [self.number(x) if isinstance(x, float) and np.isfinite(x) else self._exp.convert(x) for x in values]

    def reaches(self, score: Any, threshold: Any) -> Any:
        """Whether a score reaches an upright threshold, which is a number or an expression."""
        if not isinstance(threshold, float):
            return score >= threshold
        if threshold == np.inf:
            return self._exp.convert(1).eq(0)
        return score <= self.number(0.0 - threshold) if self._lower else score >= self.number(threshold)

    def outranks(self, score: Any, other: Any, *, on_tie: bool) -> Any:
        """Whether one label's score is better than another's."""
        score, other = (other, score) if self._lower else (score, other)
        return score >= other if on_tie else score > other

    def case(self, branches: Sequence[tuple[Any, Any]], default: Any) -> Any:
        """The value of the first branch whose condition holds."""
        case = self._exp.case()
        for condition, value in branches:
            case.when(condition, value, copy=False)  # or each branch would copy all those before it
        return case.else_(self._exp.convert(default), copy=False)

    def count(self, conditions: Sequence[Any]) -> Any:
        """How many conditions hold."""
        return functools.reduce(
            operator.add, (self.case([(each, "1")], 0) for each in conditions), self._exp.convert(0)
        )

    def call(self, name: str, *operands: Any) -> Any:
        """A function of expressions and numbers."""
        return self._exp.func(name, *(self.number(x) if isinstance(x, int | float) else x for x in operands))

    def greatest(self, values: Sequence[Any]) -> Any:
        """The largest of some values."""
        self.require_few(len(values), 100)
        if len(values) == 1:
            return values[0]
        # SQLite has no GREATEST. Older sqlglot writes it anyway, and newer repeats each value for every other.
        if self._dialect == "sqlite":
            return self._exp.Anonymous(this="MAX", expressions=[value.copy() for value in values])
        return self.call("GREATEST", *values)

    def argmax(self, values: Sequence[Any], labels: Sequence[Any]) -> Any:
        """The label of the largest value, the first on a tie."""
        return self.case(
            [(values[i] >= self.greatest(values[i + 1 :]), labels[i]) for i in range(len(values) - 1)], labels[-1]
        )

    def require_few(self, n_columns: int, most: int) -> None:
        """Refuse an expression that databases would find too large."""
        if n_columns > most:
            raise ValueError(
                f"This rule compares {n_columns:,} scores of a row with each other, and SQL can do that for {most} at "
                "most. Deploy it as a rule file, or through ONNX."
            )

    def finish(self, decision: Any) -> str:
        """The text. It gives NULL if a column that it reads is NULL."""
        columns = {column.name: column for column in decision.find_all(self._exp.Column, bfs=False)}
        if columns:
            is_null = self._exp.or_(*(column.is_(self._exp.null()) for column in columns.values()))
            branches = [(branch.this, branch.args["true"]) for branch in decision.args["ifs"]]
            decision = self.case([(is_null, self._exp.null()), *branches], decision.args["default"])
        text = decision.sql(self._dialect)
        # Not every dialect can quote every character.
        try:
            survives = self._texts(self._sqlglot.parse_one(text, dialect=self._dialect)) == self._texts(decision)
        except self._sqlglot.errors.SqlglotError:
            survives = False
        if not survives or "\0" in "".join(self._texts(decision)):
            raise ValueError(
                f"The dialect {self._dialect!r} cannot quote one of {listed(sorted(self._texts(decision)))}. Rename it."
            )
        return text

    def _texts(self, tree: Any) -> set[str]:
        nodes = tree.find_all(self._exp.Identifier, self._exp.Literal)
        return {node.name for node in nodes if node.is_string or isinstance(node, self._exp.Identifier)}
