"""Matching the names that users type to those in a file."""

import re
from collections import defaultdict
from collections.abc import Sequence

from .._errors import did_you_mean
from .._inputs.names import match_names, plain, require_names_in_place
from .messages import in_terms_of_flags, quote, quote_all, say


class Header:
    """A row of column names, in which to look up what a flag asks for."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            if name.strip():
                self._positions[plain(name)].append(position)

    def has(self, request: str) -> bool:
        """Say whether every column of a request is here."""
        return all(self._matches(part) for part in self._parts(request))

    def select(self, requests: Sequence[str], file: str) -> list[int]:
        """Return the positions of the requested columns.

        A request is a name, a number, a list, or a pattern with a *.
        """
        selected = []
        for part in (part for request in requests for part in self._parts(request)):
            matches = self._matches(part) or self._numbered(part)
            if not matches:
                raise ValueError(
                    f"{file} has no column {quote(part)}.{did_you_mean(part, self._positions)} "
                    f"Its header seems to be: {quote_all([name for name in self.names if name.strip()])}."
                )
            for positions in matches:
                exact = [position for position in positions if self.names[position] == part]
                if len(exact or positions) > 1:
                    raise ValueError(
                        f"In {file}, columns {positions[0] + 1} and {positions[1] + 1} are both called "
                        f"{quote(self.names[positions[0]])}. Rename one of them."
                    )
                selected += exact or positions
        return selected

    def _numbered(self, part: str) -> list[list[int]]:
        """Find columns by their number, from 1. Where some names are numbers, only names count."""
        has_numbers = any(name.isdecimal() for name in self._positions)
        if has_numbers or not part.strip().isdecimal() or len(part) >= 10:
            return []
        number = int(part)
        return [[number - 1]] if 0 < number <= len(self.names) else []

    def _parts(self, request: str) -> list[str]:
        if plain(request) in self._positions:
            return [request]
        return request.split(",")

    def _matches(self, part: str) -> list[list[int]]:
        """Find the positions of each column name that a name or a pattern with * matches."""
        wanted = plain(part)
        if wanted in self._positions:
            return [self._positions[wanted]]
        start, star, end = wanted.partition("*")
        if not star:
            return []
        return [
            at for name, at in self._positions.items() if name.startswith(start) and name[len(start) :].endswith(end)
        ]


def made_up_name(position: int) -> str:
    """Return the name of a column that has none."""
    return f"column_{position + 1}"


def are_made_up(names: Sequence[str]) -> bool:
    """Say whether names only number the columns."""
    return all(re.fullmatch(r"column_\d+", name) for name in names)


def match_scores(labels: Sequence[str], scores: Sequence[str]) -> list[int] | None:
    """Find the index of the score that is named after each label. Scores with no names go in the order given."""
    if are_made_up(scores) and len(labels) == len(scores):
        return list(range(len(scores)))
    return match_names(labels, scores)


def pair_scores(labels: Sequence[str], scores: Sequence[str], requests: Sequence[str]) -> list[int]:
    """Find the index of each label's score column: by name, as is_cat goes with p_cat, and else in order."""
    if len(scores) != len(labels):
        raise ValueError(
            f"--score needs a column for each of {quote_all(labels)}, but it names {len(scores)}: {quote_all(scores)}."
        )
    in_order = list(range(len(labels)))
    by_pattern = any("*" in request for request in requests if plain(request) not in map(plain, [*labels, *scores]))
    order = match_scores(labels, scores)
    if order is not None:
        if order != in_order and not by_pattern:
            say("note", f"Paired by name: {quote_all(labels)} go with {quote_all([scores[i] for i in order])}.")
        return order
    if by_pattern:
        raise ValueError(
            f"The names do not show which of the scores {quote_all(scores)} goes with which of {quote_all(labels)}. "
            "List the columns in matching order, without a *."
        )
    with in_terms_of_flags():
        require_names_in_place(labels, scores)
    return in_order
