"""What the command says besides its result: one line at a time, on standard error."""

import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .._errors import on_command_line

PROGRAM = "plugin-threshold"

_LONGEST_QUOTE = 60
_MOST_LISTED = 12


def say(kind: str, message: object) -> None:
    """Write an error, a warning or a note as a single line."""
    line = re.sub(r"\s*\n\s*", " ", str(message).strip())
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    # On a terminal, first wipe the progress bar from the line.
    wipe = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{wipe}{PROGRAM}: {kind}: {printable}", file=sys.stderr)


def quote(value: object) -> str:
    """Return a user's value for a message, cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def quote_all(values: Sequence[object]) -> str:
    """Return the first few of a user's values for a message."""
    rest = len(values) - _MOST_LISTED
    return ", ".join(map(quote, values[:_MOST_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")


@contextmanager
def in_terms_of_flags() -> Iterator[None]:
    """Have the library's messages name flags, and pass its warnings on."""
    with on_command_line(), warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        warnings.simplefilter("ignore", DeprecationWarning)  # some libraries' are UserWarnings too
        try:
            yield
        finally:
            for message in dict.fromkeys(str(warning.message) for warning in caught):
                say("warning", message)
