"""Finding a row's segment in SQL, as `predict` does: by the very name first, and then by other spellings of it."""

from typing import Any

from .._inputs.names import class_key
from .dialect import Dialect
from .spellings import usual_spellings

_LARGEST_EXACT_INTEGER = 2**53


def are_numbers(names: list[Any]) -> bool:
    """Say whether the segments are numbers that a 64-bit float holds exactly."""
    for name in names:
        is_too_long = isinstance(name, int) and abs(name) > _LARGEST_EXACT_INTEGER
        if isinstance(name, str | bool) or is_too_long:
            return False
    return True


def segment_tests(dialect: Dialect, column: Any, names: list[Any]) -> list[tuple[Any, int]]:
    """Pair conditions with indices among the names. A row is in the segment of the first that holds."""
    exp = dialect.exp
    if are_numbers(names):
        number = dialect.as_double(column)
        checks = dialect.number_checks(column)
        return [(exp.and_(number.eq(dialect.number(name)), *checks), index) for index, name in enumerate(names)]

    text = dialect.as_text(column)
    tests = [(dialect.same_text(text, str(name)), index) for index, name in enumerate(names)]

    lowered = exp.Lower(this=exp.Trim(this=text.copy()))
    index_of_key = {class_key(name): index for index, name in enumerate(names)}
    are_booleans = set(index_of_key) <= {"true", "false"}
    for key, index in index_of_key.items():
        spellings = _lowered_spellings(str(names[index]))
        if are_booleans:
            spellings.append("1" if key == "true" else "0")  # as SQLite and MariaDB store them
        matches = [dialect.same_text(lowered, spelling) for spelling in spellings]
        if isinstance(key, int):
            matches.append(_has_zero_decimals(dialect, lowered, key))
        tests.append((exp.or_(*matches), index))
    return tests


def _lowered_spellings(name: str) -> list[str]:
    """Return what LOWER can make of the usual ways to write a name.

    In SQLite it lowers only the letters from A to Z.
    """
    lowered = set()
    for spelling in usual_spellings(name):
        lowered.add(spelling.lower())
        lowered.add(spelling.encode().lower().decode())
    return sorted(lowered)


def _has_zero_decimals(dialect: Dialect, text: Any, number: int) -> Any:
    """Say whether the text is a whole number as a column of floats or decimals shows it, such as 20.0 or 20.000."""
    start = f"{number}.0"
    without_zeros = dialect.replace(text, dialect.text("0"), dialect.text(""))
    has_start = dialect.start_of(text, len(start)).eq(dialect.text(start))
    # With every 0 removed, 20.000 and 20.0 both give "2.", but 20.05 gives "2.5".
    rest_is_zeros = without_zeros.eq(dialect.text(start.replace("0", "")))
    return has_start & rest_is_zeros
