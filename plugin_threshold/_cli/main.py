"""The entry point, which turns every failure into one line and an exit status."""

import importlib
import io
import os
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._files import NO_SPACE
from .._progress import shown_by
from .arguments import make_parser
from .messages import say

# What a shell reports for a program that these signals ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_SECONDS_BEFORE_BAR = 1.0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = make_parser().parse_args(argv)
    try:
        # The readers' libraries warn of things such as a workbook's styles, which users cannot act on.
        with (
            warnings.catch_warnings(action="ignore"),
            _cleaning_up_when_terminated(),
            shown_by(_bar if sys.stderr.isatty() else None),
        ):
            # Imported only now, so that --help is quick and each command loads only what it needs.
            status = importlib.import_module(f".{arguments.command}", __package__).run(arguments)
            sys.stdout.flush()
    except KeyboardInterrupt:
        say("error", "Interrupted.")
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader, such as head, has seen enough. Python's last flush must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception as error:
        say("error", _describe_error(error))
        return 1
    return int(status or 0)


def _bar(items: Iterable[Any], what: str, total: int | None) -> Iterable[Any]:
    from .libraries import tqdm  # slow to import

    return tqdm.tqdm(items, what.capitalize(), total, leave=False, delay=_SECONDS_BEFORE_BAR)


def _describe_error(error: Exception) -> str:
    """Word an error for the terminal, with the next step."""
    if isinstance(error, OSError) and error.errno in NO_SPACE:
        name = error.filename or f"standard output, or a temporary file in {tempfile.gettempdir()}"
        return f"Cannot write {name}: {error.strerror}. Free some space, or write elsewhere."
    if isinstance(error, OSError) and error.filename:
        return f"Cannot open {error.filename}: {error.strerror}. Check the path and its permissions."
    if isinstance(error, MemoryError):
        return (
            "There is not enough memory for these rows. Tune on a random sample of them, "
            "and scale any limit on a count, such as pp <= 100, to its size."
        )
    if isinstance(error, ValueError | OSError | ImportError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error}. Please report this as a bug."


@contextmanager
def _cleaning_up_when_terminated() -> Iterator[None]:
    """Treat a scheduler's request to stop like Ctrl-C, so that no scratch file stays behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
