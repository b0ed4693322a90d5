"""The names of a frame's columns and rows, and what they say about which values belong together."""

import itertools
import numbers
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._errors import warn

_SEPARATORS = str.maketrans(" .-", "___")
# Dask has no flag for the steps that leave a frame's rows in an arbitrary order, so they are known by their keys.
# A persisted collection has none of these, and nor do an array's own reorderings, which keep a fixed order.
_SHUFFLE = re.compile("(disk|task|simple|p2p)shuffle|hash-join-transfer|inter-broadcastjoin")


def column_names(table: Any) -> tuple[str, ...] | None:
    """The column names of a frame, if they are all text."""
    names = _columns(table)
    return tuple(map(str, names)) if names and all(isinstance(name, str) for name in names) else None


def column_labels(table: Any) -> tuple[str, ...] | None:
    """The same for columns of labels or scores, which numbers can name too, unless they just count from 0."""
    names = _columns(table)
    if not all(isinstance(name, numbers.Real | np.bool_) for name in names):
        return column_names(table)
    return None if names == list(range(len(names))) else tuple(map(label_text, names))


def label_text(label: Any) -> str:
    """A class as a column's name would spell it."""
    return str(int(label)) if isinstance(label, float | np.floating) and float(label).is_integer() else str(label)


def plain(text: str) -> str:
    """Text without the differences that people do not mean: case, spacing and how accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def match_names(labels: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """The position of each label among the names, as cat or is_cat goes with p_cat. None if one is not there."""
    for wanted, found in _spellings(labels, names):
        if (affixes := shared_affixes(wanted, found)) is not None:
            position = {name: index for index, name in enumerate(found)}
            return [position[label.join(affixes)] for label in wanted]
    return None


def shared_affixes(labels: Sequence[str], names: Sequence[str]) -> tuple[str, str] | None:
    """The shortest start and end that turn every label into one of the names."""
    known, longest = set(names), max(labels, key=len)
    if len(known) < len(names) or len(set(labels)) < len(labels):
        return None
    for name in sorted((name for name in names if longest in name), key=len):
        for at in range(len(name) - len(longest) + 1):
            affixes = name[:at], name[at + len(longest) :]
            if name.startswith(longest, at) and all(label.join(affixes) in known for label in labels):
                return affixes
    return None


def labels_named(labels: Sequence[str], names: Sequence[str]) -> list[str]:
    """The labels that stand out in some of the names. Names that only count the columns have none."""
    if any(_stems(names) == [str(first + index) for index in range(len(names))] for first in (0, 1)):
        return []
    keys = _keys(names)
    words = [set(_word_runs(key)) for key in keys]
    telling = (set.union(*words) - set.intersection(*words)) | {*keys, *_stems(keys)}
    return [label for label, key in zip(labels, _keys(labels), strict=True) if key in telling]


def is_named_for(name: str, label: str, other: str) -> bool:
    """Whether a lone column's name says that it is the score of one class, and not of the other."""
    name, label, other = _keys([name, label, other])
    words = set(_word_runs(name))
    if len(label) > 2 and not label.isdigit():
        return label in words and not words & {other, "no", "non", "not"}
    return re.fullmatch(rf"(p|prob[a-z]*|_?pred[a-z]*|class)_?{re.escape(label)}", name) is not None


def are_default(names: Sequence[str]) -> bool:
    """Whether these are the names that a library or a file gives to columns that have none."""
    return all(name.removeprefix("column_") == str(index) for index, name in enumerate(names))


def index_gap(first: Any, second: Any) -> int | None:
    """None unless both are pandas objects whose indexes differ. Then a hash that is 0 if only their order does.

    The gaps of several blocks of rows add up to that of all rows, modulo 2 ** 64.
    """
    if not all(hasattr(side, "iloc") and hasattr(side, "index") for side in (first, second)):
        return None
    if first.index.equals(second.index):
        return None
    from pandas.util import hash_pandas_object  # optional, and loaded already

    ours, theirs = (int(hash_pandas_object(side.index).to_numpy().sum()) for side in (first, second))
    return (ours - theirs) % 2**64


def warn_if_reordered(**columns: Any) -> None:
    """Warn of pandas objects that have the same index in another order, since rows are paired by position.

    Dask collections from a shuffled frame are refused, since each would be computed in an order of its own.
    """
    for name, column in columns.items():
        if dask_shuffles(column):
            raise ValueError(
                f"{name} comes from a Dask frame that was shuffled, as by sort_values, set_index, merge or groupby, "
                "so its rows may come in another order each time. Take all inputs from one frame.compute()."
            )
    indexed = [(name, column) for name, column in columns.items() if hasattr(column, "iloc")]
    for name, column in indexed[1:]:
        if index_gap(indexed[0][1], column) == 0:
            warn_of_reordering(indexed[0][0], name)


def dask_shuffles(column: Any) -> set[str]:
    """The names of the steps that shuffle rows on the way to a Dask collection. Other inputs have none."""
    keys = column.__dask_graph__() if hasattr(type(column), "__dask_graph__") else ()
    return set(filter(_SHUFFLE.search, {str(key[0] if isinstance(key, tuple) else key) for key in keys or ()}))


def warn_of_reordering(first: str, second: str) -> None:
    """The warning of `warn_if_reordered`."""
    warn(
        f"{first} and {second} have the same index in another order, but rows are paired by position. "
        "Align them first, with .loc or .sort_index(). If the positions are right, pass .to_numpy()."
    )


def _columns(table: Any) -> list[Any]:
    # An Arrow table's `columns` are its data. On a pandas frame, any attribute may be a column.
    return list(getattr(table, "column_names" if hasattr(type(table), "column_names") else "columns", ()))


def _spellings(labels: Sequence[str], names: Sequence[str]) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Both lists, from the strictest reading to the loosest."""
    yield labels, names
    labels, names = _keys(labels), _keys(names)
    yield labels, names
    if len(labels) == len(names):
        yield _stems(labels), names


def _keys(names: Sequence[str]) -> list[str]:
    return [plain(name).translate(_SEPARATORS) for name in names]


def _stems(names: Sequence[str]) -> list[str]:
    """The names without the start and the end that they all share."""
    stems = list(names)
    for _ in ("start", "end"):
        shared = len(list(itertools.takewhile(lambda chars: len(set(chars)) == 1, zip(*stems, strict=False))))
        stems = [stem[shared:][::-1] for stem in stems]
    return stems


def _word_runs(key: str) -> Iterator[str]:
    words = key.split("_")
    return ("_".join(words[start:stop]) for stop in range(1, len(words) + 1) for start in range(stop))
