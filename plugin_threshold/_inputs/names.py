"""The names of a frame's columns and rows, and what they say about which values belong together."""

import itertools
import numbers
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._errors import either, listed

_SEPARATORS = str.maketrans(" .-", "___")
_WHOLE_NUMBER = re.compile(r"([-+]?(?:0|[1-9]\d{0,17}))(?:[.,]0{1,18}(?:e\+?0+)?)?")
_PROBABILITY = re.compile("p|pr|prob[a-z]*|pred[a-z]*|class")
# Where words meet: at a sign, between letters and digits, and before a capital, as in P(ham), p0 and probHam.
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[^\W\d])(?=\d)|(?<=[a-z])(?=[A-Z])")
_NEGATIONS = ("no", "non", "not")
# Dask has no flag for the steps that leave a frame's rows in an arbitrary order, so they are known by their keys.
# A persisted collection has none of these, and nor do an array's own reorderings, which keep a fixed order.
_SHUFFLE = re.compile("(disk|task|simple|p2p)shuffle|hash-join-transfer|inter-broadcastjoin")


def column_names(table: Any) -> tuple[str, ...] | None:
    """Return the column names of a frame, if they are all text."""
    names = _columns(table)
    if names and all(isinstance(name, str) for name in names):
        return tuple(map(str, names))
    return None


def column_labels(table: Any) -> tuple[str, ...] | None:
    """Give the names of columns of labels or scores. Numbers can name those too, unless they just count from 0."""
    names = _columns(table)
    if not all(isinstance(name, numbers.Real | np.bool_) for name in names):
        return column_names(table)
    if names == list(range(len(names))):
        return None
    return tuple(map(label_text, names))


def label_text(label: Any) -> str:
    """Return a class as a column's name would spell it."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)


def plain(text: str) -> str:
    """Remove the differences that people do not mean: case, spacing and how accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def class_key(label: object) -> int | str:
    """Return what all spellings of one class or segment share: Yes is yes, and 1.0 is 1."""
    text = plain(str(label)).replace("\u2212", "-")
    number = _WHOLE_NUMBER.fullmatch(text)
    return int(number[1]) if number else text


def match_names(labels: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """Return the position of each label among the names, as cat or is_cat goes with p_cat. None if one is not there."""
    for wanted, found in _spellings(labels, names):
        affixes = shared_affixes(wanted, found)
        if affixes is not None:
            position = {name: index for index, name in enumerate(found)}
            return [position[label.join(affixes)] for label in wanted]
    return None


def shared_affixes(labels: Sequence[str], names: Sequence[str]) -> tuple[str, str] | None:
    """Return the shortest start and end that turn every label into one of the names."""
    known = set(names)
    longest = max(labels, key=len)
    if len(known) < len(names) or len(set(labels)) < len(labels):
        return None
    for name in sorted((name for name in names if longest in name), key=len):
        for at in range(len(name) - len(longest) + 1):
            affixes = name[:at], name[at + len(longest) :]
            if name.startswith(longest, at) and all(label.join(affixes) in known for label in labels):
                return affixes
    return None


def labels_named(labels: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the labels that stand out in some of the names."""
    if counts_from(0, names) or counts_from(1, names):
        return []
    telling = set.union(*_telling_parts(names))
    return [label for label, key in zip(labels, _keys(labels), strict=True) if key in telling]


def require_names_in_place(labels: Sequence[str], names: Sequence[str]) -> None:
    """Refuse to pair labels and columns by position if a column is named after another position's label."""
    if counts_from(0, names) or counts_from(1, names):
        return
    # The label is_cat also goes by cat, where all labels start with is.
    spellings = [*zip(_keys(labels), _without_shared_words(_keys(labels)), strict=True)]
    positions: dict[str, int] = {word: position for position, words in enumerate(spellings) for word in words}
    for position, parts in enumerate(_telling_parts(names)):
        # In p_wild_cat, the label "wild cat" wins over "cat".
        found = max(sorted(parts & positions.keys()), key=len, default=None)
        if found is not None and positions[found] != position:
            raise ValueError(
                f"The score columns {listed(names)} match {listed(labels)} only in part, and {names[position]!r} is "
                f"named after {labels[positions[found]]!r} but stands in the place of {labels[position]!r}. "
                f"Name every column after its own, or {either('put', 'list')} them in that order."
            )


def is_named_for(name: str, label: str, other: str, synonyms: Sequence[str] = ()) -> bool:
    """Say whether a lone column's name says that it is the score of `label`, or its `synonyms`, and not of `other`."""
    label, other = _keys([label, other])
    phrases = _runs_in(name)

    def is_denied(phrase: str) -> bool:
        return any(f"{negation}_{phrase}" in phrases for negation in _NEGATIONS)

    # The name says "the probability of" the label or a synonym, or it says "not" the other.
    words = _words_in(name)
    subject = "_".join(word for word in words if word != "y" and not _PROBABILITY.fullmatch(word))
    says_probability = any(_PROBABILITY.fullmatch(word) for word in words)
    if (says_probability and subject in (label, *synonyms)) or is_denied(other):
        return True

    # Otherwise a number or a short word may mean anything, unless that word is the whole name.
    if label.isdigit():
        return False
    if len(label) <= 2:
        return _keys([name]) == [label]

    names_both = other in phrases and other not in _word_runs(label)
    is_part_of_other = other in phrases and label in _word_runs(other)
    return label in phrases and not (names_both or is_part_of_other or is_denied(label))


def counts_from(first: int, names: Sequence[str]) -> bool:
    """Say whether names differ only by a running number, as logit_0 and logit_1 do."""
    return _stems(names) == [str(first + index) for index in range(len(names))]


def are_default(names: Sequence[str]) -> bool:
    """Say whether these are the names that a library or a file gives to columns that have none."""
    return all(name.removeprefix("column_") == str(index) for index, name in enumerate(names))


def index_gap(first: Any, second: Any) -> int | None:
    """Compare two pandas or Dask indexes: None unless they differ, and then a hash that is 0 if only in order.

    The gaps of several blocks of rows add up to that of all rows, modulo 2 ** 64.
    """
    if not (_has_index(first) and _has_index(second)):
        return None
    indexes = [_index_of(first), _index_of(second)]
    if indexes[0].equals(indexes[1]):
        return None
    from pandas.util import hash_pandas_object  # optional, and loaded already

    # Joined, both have one type, so that 1 and 1.0 get the same hash.
    hashes = hash_pandas_object(indexes[0].append(indexes[1])).to_numpy()
    ours, theirs = (int(part.sum()) for part in np.split(hashes, [len(indexes[0])]))
    return (ours - theirs) % 2**64


def require_same_order(**columns: Any) -> None:
    """Refuse pandas or Dask objects that have the same index in another order, since rows are paired by position.

    So are Dask collections from a shuffled frame, since each would be computed in an order of its own.
    """
    for name, column in columns.items():
        if dask_shuffles(column):
            raise ValueError(
                f"{name} comes from a Dask frame that was shuffled, as by sort_values, set_index, merge or groupby, "
                "so its rows may come in another order each time. Take all inputs from one frame.compute()."
            )
    indexed = {name: column for name, column in columns.items() if _has_index(column)}
    for first, second in itertools.combinations(indexed, 2):
        if index_gap(indexed[first], indexed[second]) == 0:
            raise reordering_error(first, second)


def dask_shuffles(column: Any) -> set[str]:
    """Name the steps that shuffle rows on the way to a Dask collection. Other inputs have none."""
    if not hasattr(type(column), "__dask_graph__"):
        return set()
    # A key is the name of a step, or that with the number of a partition.
    steps = {str(key[0] if isinstance(key, tuple) else key) for key in column.__dask_graph__() or ()}
    return {step for step in steps if _SHUFFLE.search(step)}


def reordering_error(first: str, second: str) -> ValueError:
    """Return the error for two inputs that have the same index in another order."""
    return ValueError(
        f"{first} and {second} have the same index in another order, so it is unclear which rows belong together. "
        "If the index says so, align them, as with .sort_index() on each. If the position does, pass arrays, "
        "as with .to_numpy()."
    )


def _has_index(column: Any) -> bool:
    return hasattr(column, "reset_index") and hasattr(column, "index")


def _index_of(column: Any) -> Any:
    is_lazy = hasattr(type(column), "__dask_graph__")
    return column.index.compute() if is_lazy else column.index


def _columns(table: Any) -> list[Any]:
    # An Arrow table's `columns` are its data. On a pandas frame, any attribute may be a column.
    return list(getattr(table, "column_names" if hasattr(type(table), "column_names") else "columns", ()))


def _spellings(labels: Sequence[str], names: Sequence[str]) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Yield both lists of names, from the strictest reading to the loosest."""
    yield labels, names
    labels = _keys(labels)
    names = _keys(names)
    yield labels, names
    if len(labels) == len(names):
        yield _stems(labels), names


def _keys(names: Sequence[str]) -> list[str]:
    return [plain(name).translate(_SEPARATORS) for name in names]


def _stems(names: Sequence[str]) -> list[str]:
    """Take off the start and the end that all names share."""
    backwards = [rest[::-1] for rest in _without_shared_start(names)]
    return [rest[::-1] for rest in _without_shared_start(backwards)]


def _without_shared_start(names: Sequence[str]) -> list[str]:
    """Cut off the letters that all names begin with."""
    n_shared = 0
    for letters in zip(*names, strict=False):
        if len(set(letters)) > 1:
            break
        n_shared += 1
    return [name[n_shared:] for name in names]


def _without_shared_words(keys: Sequence[str]) -> list[str]:
    words = [key.split("_") for key in keys]
    shared = set.intersection(*map(set, words))
    distinctive = ["_".join(word for word in own if word not in shared) for own in words]
    return [name or key for name, key in zip(distinctive, keys, strict=True)]


def _telling_parts(names: Sequence[str]) -> list[set[str]]:
    """Collect each name itself, its stem, and its runs of words that not all names share."""
    keys = _keys(names)
    runs = [_runs_in(name) for name in names]
    shared = set.intersection(*runs)
    return [(own - shared) | {key, stem} for own, key, stem in zip(runs, keys, _stems(keys), strict=True)]


def _words_in(name: str) -> list[str]:
    return [plain(word) for word in _BETWEEN_WORDS.split(name) if word]


def _runs_in(name: str) -> set[str]:
    """Return every run of words in a name, whether it is split only at separators or wherever words meet."""
    return {*_word_runs(_keys([name])[0]), *_word_runs("_".join(_words_in(name)))}


def _word_runs(key: str) -> Iterator[str]:
    words = key.split("_")
    return ("_".join(words[start:stop]) for stop in range(1, len(words) + 1) for start in range(stop))
