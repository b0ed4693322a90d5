"""Errors and warnings that every layer shares."""

import difflib
import importlib
import inspect
import numbers
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import numpy as np

_PACKAGE = __name__.partition(".")[0]
_NOTED: ContextVar[tuple[list[str], ...]] = ContextVar("noted", default=())
_ABOUT: ContextVar[str] = ContextVar("about", default="")
_ON_COMMAND_LINE: ContextVar[bool] = ContextVar("on_command_line", default=False)


class InfeasibleError(ValueError):
    """No threshold meets the constraints. The message says what is reachable instead."""

    __module__ = "plugin_threshold"


class ReversedScores(ValueError):
    """The scores clearly run the wrong way. The first sentence of the message says so, and the others advise."""


class NeedsAllRows(ValueError):
    """The search cannot be made from summaries of blocks."""


class RowError(ValueError):
    """An error about one row, which can be renumbered when that row was read as part of a block."""

    def __init__(self, before: str, row: int, after: str) -> None:
        super().__init__(f"{before} at row {row}{after}")
        self._parts = before, row, after

    @property
    def row(self) -> int:
        """The row at fault, counted from 0."""
        return self._parts[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return RowError, self._parts

    def after_rows(self, n_rows: int) -> "RowError":
        """Renumber the error, where so many rows came before."""
        before, row, after = self._parts
        return RowError(before, row + n_rows, after)


@contextmanager
def on_command_line() -> Iterator[None]:
    """Make messages name the command's flags, and not Python's arguments."""
    token = _ON_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _ON_COMMAND_LINE.reset(token)


def either(in_python: str, in_command: str) -> str:
    """Return a part of a message that differs between the library and the command."""
    return in_command if _ON_COMMAND_LINE.get() else in_python


def argument(name: str, *value: Any) -> str:
    """Spell an argument and any value as the user writes them: ``pos_label='a'`` or ``--pos-label 'a'``."""
    flag = "--" + name.replace("_", "-")
    if not value:
        return either(name, flag)
    return either(f"{name}={value[0]!r}", f"{flag} {value[0]!r}")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package, however deep the call is."""
    message = _ABOUT.get() + message
    for noted in _NOTED.get():
        if message not in noted:
            noted.append(message)
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def noting_warnings(about: str = "") -> Iterator[list[str]]:
    """Keep a copy of this package's warnings, whatever the filters are, so that an assessment can repeat them.

    Each starts with `about`, which can say whose they are.
    """
    noted: list[str] = []
    token = _NOTED.set((*_NOTED.get(), noted))
    subject = _ABOUT.set(_ABOUT.get() + about)
    try:
        yield noted
    finally:
        _NOTED.reset(token)
        _ABOUT.reset(subject)


def nearest_name(typed: str, known: Iterable[str]) -> str | None:
    """Find the known name that is nearest to what was typed, if it is near."""
    matches = difflib.get_close_matches(typed.lower(), list(known), n=1, cutoff=0.75)
    return matches[0] if matches else None


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest known name, or nothing."""
    nearest = nearest_name(typed, known)
    return "" if nearest is None else f" Did you mean {nearest!r}?"


def listed(values: Sequence[Any], most: int = 12) -> str:
    """List the first few of some values, for a message."""
    text = ", ".join(repr(value) for value in values[:most])
    if len(values) > most:
        text += f" and {len(values) - most:,} more"
    return text


def plural(number: int) -> str:
    """Give the ending of a noun, for so many of them."""
    return "" if number == 1 else "s"


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{plural(number)}"


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    """Refuse an option that is not one of `choices`."""
    if isinstance(value, str | numbers.Integral | np.bool_ | None) and value in choices:
        return
    hint = ""
    if isinstance(value, str):
        hint = did_you_mean(value, [choice for choice in choices if isinstance(choice, str)])
    raise ValueError(f"{argument(name)} must be one of {', '.join(map(repr, choices))}; got {value!r}.{hint}")


def check_share(name: str, value: Any) -> None:
    """Refuse an option that is not a number strictly between 0 and 1."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{argument(name)} must be a number strictly between 0 and 1; got {value!r}.")


def check_positive(name: str, value: Any) -> None:
    """Refuse an option that is not a finite number above 0."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < float("inf"):
        raise ValueError(f"{argument(name)} must be a finite number above 0; got {value!r}.")


def check_count(name: str, value: Any, least: int) -> None:
    """Refuse an option that is not a whole number from `least` up."""
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{argument(name)} must be a whole number, at least {least}; got {value!r}.")


def import_optional(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which comes with the extra plugin_threshold[{extra}]. "
            f'In a clone of the project, run: pip install ".[{extra}]"'
        ) from error
