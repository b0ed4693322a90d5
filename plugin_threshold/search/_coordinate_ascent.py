"""Coordinate ascent, where each line search is the choice of one threshold."""

from typing import Protocol

from .._progress import progress
from ._base import Search

MAX_ROUNDS = 100


class Coordinates(Protocol):
    """A rule with several numbers, of which one at a time can move."""

    def __len__(self) -> int: ...

    def improve(self, index: int, search: Search) -> bool:
        """Search one number, and move it if that gains. Returns whether it moved."""


def ascend(coordinates: Coordinates, search: Search) -> tuple[int, bool]:
    """Search each coordinate in turn, until none gains. Returns the rounds taken, and whether it converged."""
    n_idle_steps = 0
    for n_rounds in range(1, MAX_ROUNDS + 1):
        for index in progress(range(len(coordinates)), f"round {n_rounds}, step"):
            has_moved = coordinates.improve(index, search)
            n_idle_steps = 0 if has_moved else n_idle_steps + 1
            if n_idle_steps == len(coordinates):
                return n_rounds, True
    return MAX_ROUNDS, False
