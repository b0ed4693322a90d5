"""Keeping the files that a command writes apart from those that it needs."""

import itertools
from collections.abc import Mapping
from pathlib import Path


def require_distinct(paths: Mapping[str, str | None]) -> None:
    """Refuse two arguments that name one file, since writing one would destroy the other."""
    given = {argument: Path(path).resolve() for argument, path in paths.items() if path not in (None, "-")}
    for first, second in itertools.combinations(given, 2):
        if given[first] == given[second]:
            raise ValueError(f"{second} would overwrite {first}, {paths[first]}. Choose another name for it.")
