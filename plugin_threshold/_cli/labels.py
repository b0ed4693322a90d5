"""Columns of labels as people type them: Yes, yes and "YES " are one class, and so are 1 and 1.0."""

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._errors import counted
from .._inputs.arrays import chunks_of
from .._inputs.names import class_key, match_names, plain, shared_affixes
from .._types import Array
from .columns import ColumnReader, Gap, marks_missing
from .libraries import as_numpy, pa
from .messages import quote, quote_all
from .tables.base import MISSING, ArrowArray, Column
from .tables.values import text_of

# Past this many values, a column is plainly not one of two classes, and reading on would only fill memory.
_MOST_SPELLINGS = 100
# A null is missing even among tags, where an empty cell is not.
_NULL = "\\N"
PRESENT = {1, "true", "t", "yes", "y"}
ABSENT = {0, "false", "f", "no", "n"}
NONE_OF_THESE = "If a class means none of the others, pass --form abstain, and name it with --abstain-label."
# From the surest to the least sure, since a tag may hold a comma or a space.
_TAG_SEPARATORS = (r"[;|]", r"[;|,]", r"[;|,\s]")
_LIST = re.compile(r"[\[{(](.*)[]})]", re.DOTALL)
_QUOTED = re.compile(r"""(["'])(.*?)\1""")


class _Class(NamedTuple):
    key: int | str
    spelling: Any
    n_rows: int
    first_row: int


class LabelReader(ColumnReader):
    """Its `values` number the different spellings. What they mean is settled once all are known."""

    def __init__(self, column: Column, *, has_two_classes: bool) -> None:
        super().__init__(column)
        self._has_two_classes = has_two_classes
        self.as_tags = False
        # The value that means unknown.
        self.ignored: str | None = None
        self._codes: dict[Any, int] = {}
        self._first_rows: list[int] = []

    def read(self, cells: ArrowArray, rows: Sequence[int]) -> Array:
        """Return the number of each cell's spelling."""
        if pa.types.is_nested(cells.type) or isinstance(cells.type, pa.BaseExtensionType):
            cells = pa.array([None if cell is None else text_of(cell) for cell in cells.to_pylist()], pa.string())
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        encoded = (cells.cast(pa.string()) if pa.types.is_null(cells.type) else cells).dictionary_encode("encode")
        indices = as_numpy(encoded.indices)
        values = encoded.dictionary.to_pylist()
        spellings = list(map(_spelling, values))
        if not self._codes.keys() >= set(spellings):
            for spelling, first in zip(spellings, np.unique(indices, return_index=True)[1], strict=True):
                if spelling not in self._codes:
                    self._add_spelling(spelling, rows[first])
        codes = np.array([self._codes[s] for s in spellings], np.uint8 if self._has_two_classes else np.intp)
        return codes.take(indices)

    def first_gap(self) -> Gap | None:
        """Return the first label that is missing."""
        for spelling, code in self._codes.items():
            if self._is_missing(spelling):
                if spelling in ("", _NULL):
                    cause = "the label is empty"
                else:
                    cause = marks_missing(spelling, "label")
                return Gap(self.column, self._first_rows[code], cause)
        return None

    def missing(self) -> Array:
        """Say which rows have no label. An empty list of tags is a label."""
        return np.array([self._is_missing(spelling) for spelling in self._codes])[self.values]

    def classes(self) -> tuple[Array, Array]:
        """Return the classes in their commonest spelling and in a rule's order, and the index of each row's class."""
        found = self._found()
        classes = _as_labels(found)
        order = np.argsort(classes, kind="stable")
        index = {found[at].key: rank for rank, at in enumerate(order)}
        return classes[order], np.array([index.get(class_key(s), 0) for s in self._codes], np.intp)[self.values]

    def two_classes(self, pos_label: str | None) -> tuple[Array, Array]:
        """Return the two classes in their commonest spelling, ordered ignoring case, and which rows have the second.

        Where the column has one class, `pos_label` can name the other.
        """
        found = self._found()
        if len(found) == 1 and pos_label is not None:
            key = class_key(pos_label)
            seen = found[0]
            if key != seen.key and isinstance(key, int) == isinstance(seen.key, int):
                found.append(_Class(key, key == "true" if isinstance(seen.spelling, bool) else pos_label.strip(), 0, 0))
        if len(found) > 2:
            raise self._too_many_classes(found)
        if len(found) == 1:
            raise ValueError(
                f"In {self.column.file}, the column {quote(self.column.name)} holds only one class, "
                f"{quote(found[0].spelling)}. A threshold needs rows of both classes, except for a limit on false "
                "alarms alone: for that, name the missing class with --pos-label."
            )
        numeric = all(isinstance(each.key, int) for each in found)
        found.sort(key=lambda each: each.key if numeric else str(each.key))
        return _as_labels(found), self._rows_of({found[1].key})

    def index_among(self, classes: Array) -> Array:
        """Give the index of each row's class among those of a rule. Yes and true also stand for 1, and so on."""
        index: dict[Any, int] = {class_key(label): place for place, label in enumerate(classes.tolist())}
        present = index.keys() & PRESENT
        absent = index.keys() & ABSENT
        if len(index) == 2 and present and absent:
            index = dict.fromkeys(PRESENT, index[present.pop()]) | dict.fromkeys(ABSENT, index[absent.pop()])

        for found in self._found():
            with_point = str(found.key).replace(",", ".")  # the grade 2,5 is 2.5
            if found.key not in index and with_point not in index:
                raise self.column.fault(
                    found.first_row,
                    f"{quote(found.spelling)} is not one of the rule's classes, {quote_all(classes.tolist())}. "
                    "Check --label, and that this is the right rule.",
                )
            if found.key not in index:
                index[found.key] = index[with_point]
        class_of_spelling = np.array([index.get(class_key(spelling), 0) for spelling in self._codes], np.intp)
        return class_of_spelling[self.values]

    def presence(self) -> Array:
        """Say which rows have the label, for one of several label columns."""
        for found in self._found():
            if found.key not in PRESENT | ABSENT and not self._is_ignored(found.spelling):
                raise self.column.fault(
                    found.first_row,
                    f"{quote(found.spelling)} does not say whether the row has this label. "
                    "With several label columns, write 1 and 0, yes and no, or true and false. "
                    "If it means unknown, pass it as --ignore-label.",
                )
        return self._rows_of(PRESENT)

    def unknown(self) -> Array:
        """Say which rows have the value that means unknown."""
        return np.array([self._is_ignored(spelling) for spelling in self._codes])[self.values]

    def _is_ignored(self, spelling: Any) -> bool:
        """Say whether a label is ignored. Any way of writing a missing value stands for all of them."""
        if self.ignored is None:
            return False
        key = class_key(self.ignored)
        if key in PRESENT | ABSENT:
            raise ValueError(f"--ignore-label {quote(self.ignored)} means yes or no. Name what means unknown.")
        is_missing = spelling == _NULL or class_key(spelling) in MISSING
        return class_key(spelling) == key or (key in MISSING and is_missing)

    def example_of_tags(self, scores: Sequence[str]) -> str | None:
        """Return a cell that lists tags, unless the whole cells are the classes of these score columns."""
        # Keep one spelling of each class.
        spelling_of = {class_key(spelling): str(spelling) for spelling in self._codes}
        classes = [spelling for key, spelling in spelling_of.items() if key not in MISSING]
        if not classes or match_names(classes, scores) is not None:
            return None
        lists = self._split_tags(scores)
        # The name of a class may well hold a comma.
        if len(classes) == len(scores) and not _are_named(lists, scores) and not re.search("[;|]", "".join(classes)):
            return None
        for spelling, tags in zip(self._codes, lists, strict=True):
            if len(tags) > 1 or _is_list(spelling):
                return spelling
        return None

    def tags(self, scores: Sequence[str]) -> tuple[list[str], Array]:
        """Find the tag of each score column, and mark which rows have it, in shape (n_rows, n_tags)."""
        # The tags of each spelling that a kept row has.
        is_kept = np.isin(np.arange(len(self._codes)), self.values)
        lists = [tags if kept else [] for tags, kept in zip(self._split_tags(scores), is_kept, strict=True)]
        seen = _distinct(lists)
        order = match_names(seen, scores) if seen else None
        if order is None:
            unknown = [tag for tag in seen if not any(plain(tag) in plain(name) for name in scores)]
            raise ValueError(
                f"Each tag in the column {quote(self.column.name)} needs a --score column that is named after it, but "
                f"{quote_all(unknown or seen) or 'there are no tags, and none'} do not match {quote_all(scores)}."
            )

        position = dict(zip(map(plain, seen), order, strict=True))
        has_tag = np.zeros((len(lists), len(scores)), dtype=bool)  # by spelling
        for code, tags in enumerate(lists):
            has_tag[code, [position[plain(tag)] for tag in tags]] = True
            if has_tag[code].sum() < len(tags):
                raise self.column.fault(
                    self._first_rows[code], "a tag appears twice. List the names of the tags, each once, as in a;b."
                )
        if has_tag[self.values].all():
            raise ValueError(f"Every row of {quote(self.column.name)} has every tag. List only the tags that it has.")

        # A tag that no row has is named as the others are.
        start, end = shared_affixes(list(position), list(map(plain, scores))) or ("", "")
        names = [plain(name).removeprefix(start).removesuffix(end) for name in scores]
        for column, tag in zip(order, seen, strict=True):
            names[column] = tag
        return names, has_tag[self.values]

    def _add_spelling(self, spelling: Any, row: int) -> None:
        """Give a code to a spelling that first occurs in this row."""
        if self._has_two_classes and len(self._codes) == _MOST_SPELLINGS:
            raise self.column.fault(
                row, f"there are more than {_MOST_SPELLINGS} different labels by here, not two. Check --label."
            )
        self._codes[spelling] = len(self._codes)
        self._first_rows.append(row)

    def _rows_of(self, keys: set[Any]) -> Array:
        """Say which rows have one of some classes. They have few spellings, so comparing is faster than looking up."""
        rows = np.zeros(len(self.values), dtype=bool)
        for code in (code for spelling, code in self._codes.items() if class_key(spelling) in keys):
            rows |= self.values == code
        return rows

    def _is_missing(self, spelling: Any) -> bool:
        return (
            class_key(spelling) in MISSING and not (self.as_tags and spelling == "") and not self._is_ignored(spelling)
        )

    def _found(self) -> list[_Class]:
        """List the classes of the rows that are kept."""
        spellings = list(self._codes)
        # Counting a piece at a time spares a copy of the column in wide integers.
        n_rows = np.zeros(len(spellings), np.intp)
        for piece in chunks_of(self.values):
            n_rows += np.bincount(self.values[piece], minlength=len(spellings))

        codes_of_class: dict[int | str, list[int]] = {}
        for code in np.flatnonzero(n_rows).tolist():
            codes_of_class.setdefault(class_key(spellings[code]), []).append(code)
        found = []
        for key, codes in codes_of_class.items():
            commonest = codes[n_rows[codes].argmax()]
            found.append(_Class(key, spellings[commonest], int(n_rows[codes].sum()), self._first_rows[codes[0]]))
        return found

    def _split_tags(self, scores: Sequence[str]) -> list[list[str]]:
        """Return the tags of each spelling, by the first separators with which they match the scores."""
        cells = ["" if class_key(spelling) in MISSING else str(spelling) for spelling in self._codes]
        ways = [[_tags_in(cell, separators) for cell in cells] for separators in _TAG_SEPARATORS]
        return next((lists for lists in ways if _are_named(lists, scores)), ways[1])

    def _too_many_classes(self, found: list[_Class]) -> ValueError:
        """Make the error that points at the first row of a third class."""
        first, second, *others = sorted(found, key=lambda each: -each.n_rows)
        stray = min(others, key=lambda each: each.first_row)
        rest = [each.spelling for each in others if each is not stray]
        or_none = "" if self._has_two_classes or rest else f" {NONE_OF_THESE}"
        return self.column.fault(
            stray.first_row,
            f"{quote(stray.spelling)} ({counted(stray.n_rows, 'row')}) is a third class beside "
            f"{quote(first.spelling)} and {quote(second.spelling)}{f', as are {quote_all(rest)}' if rest else ''}. "
            "One score separates two classes: correct such rows, or give --score a column for each class. "
            f"If it means unknown, pass it as --ignore-label.{or_none}",
        )


def _spelling(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return _NULL if value is None else value
    return unicodedata.normalize("NFC", text_of(value).strip())


def _as_labels(found: Sequence[_Class]) -> Array:
    numeric = all(isinstance(each.key, int) for each in found)
    return np.array([each.key if numeric else each.spelling for each in found])


def _is_list(cell: Any) -> bool:
    return _LIST.fullmatch(str(cell)) is not None


def _tags_in(cell: str, separators: str) -> list[str]:
    """Read the tags of a;b, or of a list as JSON, Python or SQL writes it."""
    in_brackets = _LIST.fullmatch(cell)
    if in_brackets:
        quoted = _QUOTED.findall(cell)
        if quoted:
            with suppress(ValueError):
                return [str(tag) for tag in json.loads(cell)]
            return [tag for _, tag in quoted]
        cell = in_brackets[1]

    tags = []
    for text in re.split(separators, cell):
        key = class_key(text)
        if text.strip():
            # The tag 1.0 is 1.
            tags.append(str(key) if isinstance(key, int) else text.strip())
    return tags


def _distinct(lists: Sequence[Sequence[str]]) -> list[str]:
    """Return the different tags, each in its first spelling."""
    return sorted({plain(tag): tag for tags in reversed(lists) for tag in tags}.values())


def _are_named(lists: Sequence[Sequence[str]], scores: Sequence[str]) -> bool:
    return bool(tags := _distinct(lists)) and match_names(tags, scores) is not None
