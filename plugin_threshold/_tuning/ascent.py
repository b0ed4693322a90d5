"""Coordinate ascent, where each line search is the choice of one threshold."""

from typing import Protocol

from ..search._base import Search

MAX_ROUNDS = 100


class Lines(Protocol):
    """A rule with several numbers, of which one at a time can move."""

    def __len__(self) -> int: ...

    def improve(self, index: int, search: Search, *, must_move: bool) -> bool:
        """Search one number, and move it if that gains or `must_move`. Returns whether it moved."""


def ascend(lines: Lines, search: Search, *, must_move: bool = False) -> tuple[int, bool]:
    """Go round the lines until none gains. Returns the rounds taken, and whether that point was reached."""
    idle = 0
    for n_rounds in range(1, MAX_ROUNDS + 1):
        for index in range(len(lines)):
            idle = 0 if lines.improve(index, search, must_move=must_move and n_rounds == 1) else idle + 1
            if idle == len(lines):
                return n_rounds, True
    return MAX_ROUNDS, False
