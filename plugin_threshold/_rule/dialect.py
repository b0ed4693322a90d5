"""Names, text and numbers in SQL, where databases differ in ways that sqlglot does not mend.

With no dialect, the text is for PostgreSQL, MariaDB, SQLite and DuckDB at once. Each of them reads it rightly or fails.
"""

import functools
import itertools
import re
from typing import Any

from .._errors import check_choice, import_optional

# The dialects that are run in the tests, and None for all of them at once.
_RUN = (None, "postgres", "mysql", "sqlite", "duckdb")
_SQL_SERVER = ("tsql", "fabric")
# The name of a 64-bit float, where sqlglot's DOUBLE will not do. Oracle's DOUBLE PRECISION is a decimal type.
_DOUBLES = {None: "FLOAT8", "oracle": "BINARY_DOUBLE"}
_NUMBER = "^[[:space:]]*[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?[[:space:]]*$"
_PLAIN_NAME = re.compile(r"(?!current_)[a-z][a-z0-9_]*")
# Words that sqlglot does not list, and that one of the four databases reserves or reads as a value.
_MORE_KEYWORDS = """anti asof at autoincrement collation commit concurrently escape glob lambda nothing pivot_longer
    pivot_wider portion positional qualify raise semi summarize sysdate system_user tablesample transaction unpack"""
_LARGEST_INTEGER = 2**63 - 1


class Dialect:
    """Builds the smallest parts of an expression, as sqlglot's trees."""

    def __init__(self, name: str | None) -> None:
        self._sqlglot = import_optional("sqlglot", "sql")
        self.exp = self._sqlglot.exp
        known = [each.value for each in self._sqlglot.Dialects if each.value]
        check_choice("dialect", name, (None, "mariadb", *known))
        self.name = "mysql" if name == "mariadb" else name

    def column(self, name: str) -> Any:
        """Return the column with this name."""
        if self.name == "sqlite":
            # SQLite takes a name in double quotes for text if no column has it. In backticks it is an error.
            quoted = "`" + name.replace("`", "``") + "`"
            return self._checked(self.exp.Column(this=self.exp.var(quoted)), name)
        if self.name is None and "\\" in name:
            raise ValueError(f"Databases read the backslash in {name!r} in different ways. Pass dialect.")
        # The four databases share no quotes, so a name that needs none gets none.
        if self.name is None and _PLAIN_NAME.fullmatch(name) and name not in _keywords(self._sqlglot):
            return self.exp.column(name, quoted=False)
        return self._checked(self.exp.column(name, quoted=True), name)

    def may_be_read_as_text(self, column: Any) -> bool:
        """Say whether it has double quotes, which in MariaDB make text.

        So they do in SQLite, if no column has the name.
        """
        return self.name is None and column.this.quoted

    def fail_if_read_as_text(self, column: Any) -> Any:
        """Return a condition that holds for a real column. SQLite cannot raise an error, but it can overflow."""
        is_own_name = self.as_text(column).eq(self.text(column.name))
        one_if_so = self.exp.case().when(is_own_name, "1").else_("0")
        return self.exp.Abs(this=self.exp.convert(-_LARGEST_INTEGER) - one_if_so) > 0

    def text(self, value: str) -> Any:
        """Return a literal."""
        if self.name in _SQL_SERVER and not value.isascii():
            # Without the N, letters that the database's code page lacks become question marks.
            return self._checked(self.exp.National(this=value), value)
        if self.name is None and "\\" in value:
            # A backslash is an escape in MariaDB alone. The first character of '\\' is a backslash everywhere.
            marker = next(mark for mark in map(chr, itertools.count(ord("^"))) if mark not in value)
            backslash = self.start_of(self.exp.Literal.string("\\\\"), 1)
            return self.replace(self.text(value.replace("\\", marker)), self.text(marker), backslash)
        return self._checked(self.exp.Literal.string(value), value)

    def number(self, value: float) -> Any:
        """Return a literal with an exponent, which makes it a float and not a decimal."""
        size = abs(float(value))
        # SQLite reads the shortest digits of a few floats as their neighbour.
        digits = format(size, ".18g") if self.name in (None, "sqlite") else repr(size)
        if "e" not in digits:
            digits += "e0"
        if self.name == "oracle" and size and not 1e-130 <= size < 1e126:
            digits += "d"  # beyond the range of Oracle's decimals
        literal = self.exp.Literal(this=digits, is_string=False)
        return self.exp.Neg(this=literal) if value < 0 else literal

    def as_double(self, column: Any) -> Any:
        """Return the value as a 64-bit float. A 32-bit column is widened, so that the threshold is never narrowed."""
        if self.name not in _DOUBLES:
            return self.exp.cast(column, "DOUBLE")
        own_type = self.exp.DataType(this=self.exp.DataType.Type.USERDEFINED, kind=_DOUBLES[self.name])
        return self.exp.cast(column, own_type)

    def as_text(self, column: Any) -> Any:
        """Return the value as text."""
        if self.name in _SQL_SERVER:
            return self.exp.cast(column, "NVARCHAR(4000)")
        if self.name is not None and self.name in _RUN:
            return self.exp.cast(column, "TEXT")
        if self.may_be_read_as_text(column):
            return self.exp.cast(column, "TEXT")  # MariaDB cannot cast to TEXT, so it fails, and does not misread
        return self.exp.cast(column, "VARCHAR(4000)")

    def is_finite(self, column: Any) -> Any:
        """Make a test that is false or NULL for NULL, NaN and the infinities, however the database orders them."""
        return (self.as_double(column) * 0).eq(0)

    def number_checks(self, column: Any) -> list[Any]:
        """Make conditions that rule out text that is no number, where a cast would make one of it and not fail."""
        if self.name == "mysql":
            position = self.exp.Anonymous(this="REGEXP_INSTR", expressions=[column.copy(), self.text(_NUMBER)])
            return [position.eq(1)]
        if self.name in (*_SQL_SERVER, "teradata"):
            return [self.exp.Length(this=self.exp.Trim(this=self.as_text(column))) > 0]
        if self.name not in (None, "sqlite"):
            return []
        # To compare text with a number, SQLite converts it only if all of it is a number.
        is_own_number = column.eq(self.as_double(column))
        if self.name == "sqlite" or self.may_be_read_as_text(column):
            return [is_own_number]
        # MariaDB runs a comment that starts with "!", and the others skip it. The name is a plain word.
        return [self.exp.var(f"{is_own_number.sql()} /*! AND {column.name} REGEXP '{_NUMBER}' */")]

    def same_text(self, text: Any, value: str) -> Any:
        """Say whether an expression is this very text, though its collation may ignore case, accents or spaces."""
        literal = self.text(value)
        if self.name in _SQL_SERVER:
            wide = self.exp.cast(literal, "NVARCHAR(4000)")
            return self.exp.cast(text, "VARBINARY(8000)").eq(self.exp.cast(wide, "VARBINARY(8000)"))
        if self.name not in _RUN:
            return text.eq(literal)
        # REPLACE looks for the very characters.
        rest = self.replace(text, literal, self.text(""))
        return text.eq(literal) & self.exp.Length(this=rest).eq(0)

    def replace(self, text: Any, old: Any, new: Any) -> Any:
        """Return the text with `new` for each `old`."""
        return self.exp.Anonymous(this="REPLACE", expressions=[text.copy(), old.copy(), new.copy()])

    def start_of(self, text: Any, length: int) -> Any:
        """Return the first characters of the text."""
        return self.exp.Substring(this=text.copy(), start=self.exp.convert(1), length=self.exp.convert(length))

    def _checked(self, node: Any, value: str) -> Any:
        """Return the name or literal, if it reads back as `value`. Not every dialect can quote every character."""
        try:
            read = self._sqlglot.parse_one(node.sql(self.name), dialect=self.name)
        except self._sqlglot.errors.SqlglotError:
            read = None
        if type(read) is not type(node) or read.name != value or "\0" in value:
            raise ValueError(f"The dialect {self.name!r} cannot quote {value!r}. Rename it.")
        return node


@functools.cache
def _keywords(sqlglot: Any) -> set[str]:
    """Return the words that a column's name cannot be without quotes."""
    words = set(_MORE_KEYWORDS.split())
    # sqlglot lists PostgreSQL's reserved words under Redshift.
    for name in ("redshift", "mysql", "duckdb"):
        dialect = sqlglot.Dialect.get_or_raise(name)
        words.update(word.lower() for word in dialect.generator_class.RESERVED_KEYWORDS)
    return words
