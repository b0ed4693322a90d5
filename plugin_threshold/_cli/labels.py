"""Columns of labels as people type them: Yes, yes and "YES " are one class, and so are 1 and 1.0."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._inputs.names import plain
from .._types import Array
from .libraries import as_numpy, pa
from .messages import counted, quote, quote_all
from .tables.base import Cells, Column

# Past this many classes, the column is plainly not a label, and reading on would only fill memory.
_MOST_CLASSES = 100
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?", "#value!", "#ref!", "#div/0!", "#name?"}
_PRESENT, _ABSENT = {1, "true", "t", "yes", "y"}, {0, "false", "f", "no", "n"}
_WHOLE_NUMBER = re.compile(r"([-+]?(?:0|[1-9]\d{0,17}))(?:[.,]0{1,18}(?:e\+?0+)?)?")


def class_key(label: object) -> int | str:
    """What all spellings of one class share."""
    text = plain(str(label)).replace("\u2212", "-")
    number = _WHOLE_NUMBER.fullmatch(text)
    return int(number[1]) if number else text


@dataclass
class _Class:
    code: int
    first_row: int
    spellings: Counter[Any] = field(default_factory=Counter)

    @property
    def spelling(self) -> Any:
        return self.spellings.most_common(1)[0][0]


class LabelReader:
    """Gathers one column a chunk at a time."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._classes: dict[int | str, _Class] = {}
        self._codes: list[Array] = []

    def add(self, cells: Cells, rows: Sequence[int]) -> None:
        """Take in more rows."""
        if len(rows) == 0:
            return
        if pa.types.is_nested(cells.type):
            raise self._column.fault(rows[0], "the cell holds several values. Give each label a column of 0 and 1.")
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        encoded = cells.dictionary_encode(null_encoding="encode")
        indices, codes = as_numpy(encoded.indices), np.zeros(len(rows), dtype=np.uint8)
        for index, value in enumerate(encoded.dictionary.to_pylist()):
            here = indices == index
            spelling = value if isinstance(value, bool) else _tidy("" if value is None else str(value))
            key = class_key(spelling)
            if key not in self._classes:
                self._add_class(key, spelling, rows[int(here.argmax())])
            self._classes[key].spellings[spelling] += int(np.count_nonzero(here))
            codes += here * np.uint8(self._classes[key].code)
        self._codes.append(codes)

    def two_classes(self, pos_label: str | None) -> tuple[Array, Array]:
        """The two classes in their commonest spelling, ordered whatever their case, and which rows have the second.

        Where the column has one class, `pos_label` can name the other.
        """
        if len(self._classes) == 1 and pos_label is not None and (key := class_key(pos_label)) not in self._classes:
            (seen,) = self._classes
            if isinstance(key, int) == isinstance(seen, int):
                spelling = key == "true" if isinstance(self._classes[seen].spelling, bool) else _tidy(pos_label)
                self._classes[key] = _Class(1, 0, Counter({spelling: 0}))
        if len(self._classes) > 2:
            raise self._too_many_classes()
        if len(self._classes) == 1:
            (only,) = self._classes.values()
            raise ValueError(
                f"In {self._column.file}, the column {quote(self._column.name)} holds only one class, "
                f"{quote(only.spelling)}. A threshold needs rows of both classes, except for a limit on false "
                "alarms alone: for that, name the missing class with --pos-label."
            )
        numeric = all(isinstance(key, int) for key in self._classes)
        keys = sorted(self._classes, key=int if numeric else str)
        classes = np.array(keys if numeric else [self._classes[key].spelling for key in keys])
        return classes, np.concatenate(self._codes) == self._classes[keys[1]].code

    def presence(self) -> Array:
        """Which rows have the label, for one of several label columns."""
        for key, found in self._classes.items():
            if key not in _PRESENT | _ABSENT:
                raise self._column.fault(
                    found.first_row,
                    f"{quote(found.spelling)} does not say whether the row has this label. "
                    "With several label columns, write 1 and 0, yes and no, or true and false.",
                )
        return np.array([key in _PRESENT for key in self._classes]).take(np.concatenate(self._codes))

    def _add_class(self, key: int | str, spelling: Any, row: int) -> None:
        if key in _MISSING:
            cause = f"{quote(spelling)} marks a missing label" if spelling else "the label is empty"
            raise self._column.fault(row, f"{cause}. Fill it in, or remove the row.")
        if len(self._classes) == _MOST_CLASSES:
            raise self._column.fault(
                row, f"there are more than {_MOST_CLASSES} different labels by here, not two. Check --label."
            )
        self._classes[key] = _Class(len(self._classes), row)

    def _too_many_classes(self) -> ValueError:
        first, second, *others = sorted(self._classes.values(), key=lambda found: -found.spellings.total())
        stray = min(others, key=lambda found: found.first_row)
        rest = [found.spelling for found in others if found is not stray]
        return self._column.fault(
            stray.first_row,
            f"{quote(stray.spelling)} ({counted(stray.spellings.total(), 'row')}) is a third class beside "
            f"{quote(first.spelling)} and {quote(second.spelling)}{f', as are {quote_all(rest)}' if rest else ''}. "
            "A threshold separates two classes: correct or remove such rows.",
        )


class GroupReader:
    """Numbers the groups of one column, a chunk at a time."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._numbers: dict[str, int] = {}
        self._codes: list[Array] = []

    def add(self, cells: Cells, rows: Sequence[int]) -> None:
        """Take in more rows."""
        names = [_tidy("" if value is None else str(value)) for value in cells.to_pylist()]
        if "" in names:
            raise self._column.fault(rows[names.index("")], "the group is empty. Fill it in, or remove the row.")
        self._codes.append(np.array([self._numbers.setdefault(name, len(self._numbers)) for name in names], np.intp))

    def groups(self) -> Array:
        """The group of each row, numbered in sorted order, as the functions do."""
        return np.argsort(np.argsort(list(self._numbers)))[np.concatenate(self._codes)]


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())
