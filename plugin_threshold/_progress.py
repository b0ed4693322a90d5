"""Signs of life from long work. A loop passes its items through `progress`, and the entry point says who shows it."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

from ._errors import check_count

_Item = TypeVar("_Item")
# It takes the items, what they are for, and how many there are, and yields the items.
Show: TypeAlias = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

_SHOW: ContextVar[Show | None] = ContextVar("show", default=None)
_SECONDS_BETWEEN_LINES = 2.0


def progress(items: Iterable[_Item], what: str, total: int | None = None) -> Iterable[_Item]:
    """Pass on the items, with a sign of how far the loop has come if anyone has asked."""
    show = _SHOW.get()
    if show is None:
        return items
    return show(items, what, len(items) if isinstance(items, Sized) else total)


@contextmanager
def shown_by(show: Show | None) -> Iterator[None]:
    """Give the loops inside to `show`."""
    token = _SHOW.set(show)
    try:
        yield
    finally:
        _SHOW.reset(token)


@contextmanager
def verbosely(verbose: int, what: str) -> Iterator[None]:
    """Write to standard error, if `verbose`, when some work starts and ends, and every few seconds between."""
    check_count("verbose", verbose, 0)
    if not verbose:
        yield
        return
    lines = _Lines()
    lines.write(f"{what}: started")
    with shown_by(lines):
        yield
    lines.write(f"{what}: done")


class _Lines:
    """Plain lines, which suit a log and a notebook alike. Each says where all the running loops are."""

    def __init__(self) -> None:
        self._start = self._last = time.monotonic()
        self._places: list[str] = []

    def __call__(self, items: Iterable[_Item], what: str, total: int | None) -> Iterator[_Item]:
        depth = len(self._places)
        total_text = f" of {total:,}" if total else ""
        try:
            for number, item in enumerate(items, 1):
                # This takes the place of the last item, and of the loops inside that.
                self._places[depth:] = [f"{what} {number:,}{total_text}"]
                if time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES:
                    self.write(", ".join(self._places))
                yield item
        finally:
            del self._places[depth:]

    def write(self, text: str) -> None:
        self._last = time.monotonic()
        print(f"[plugin_threshold, {self._last - self._start:.1f} s] {text}", file=sys.stderr, flush=True)
