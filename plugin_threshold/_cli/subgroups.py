"""The column of --by, whose subgroups or periods are put in the order that a reader expects."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._inputs.names import plain
from .columns import SegmentReader
from .libraries import pa
from .tables.base import ArrowArray

# With a space for any separator. Where several fit, as for 01/02/2024, the choice changes only the order of the lines.
_MONTHS = ("%b", "%B", "%m")
_DATE_FORMATS = (
    *("%a", "%A", "%b", "%B"),
    *(f"%Y {month}{day}" for month in _MONTHS for day in ("", " %d")),
    *(f"{month} %Y" for month in _MONTHS),
    *("%b %y", "%B %y"),
    *(f"%d {month} {year}" for month in _MONTHS for year in ("%Y", "%y")),
    *(f"{month} %d {year}" for month in _MONTHS for year in ("%Y", "%y")),
)
_MIDNIGHT = re.compile(r"(?<=\d)[ T]00:00(:00(\.0+)?)?Z?$")
# A dash after a digit or a letter is no minus sign.
_NUMBER = re.compile(r"((?:(?<![\w ])-)?\d+(?:[.,]\d+)?)")
_RANGE = re.compile(r"\d ?(-|\u2013|to|, ) ?-?\d")
_YEAR = re.compile(r"\b(?:19|20)\d\d$")


class SubgroupReader(SegmentReader):
    """Subgroups are named as segments are."""

    _what = "subgroup"

    def in_order(self) -> ArrowArray:
        """Return the subgroup of each row as ordered categories, whose order the library keeps."""
        distinct, codes = self.distinct_names()
        names = distinct.tolist()
        if distinct.dtype.kind == "O":
            # A sheet or a data frame stores a day as its first moment.
            if all(map(_MIDNIGHT.search, names)):
                names = [_MIDNIGHT.sub("", name) for name in names]
            keys = _sort_keys(names)
        else:
            keys = names
        order = sorted(range(len(names)), key=keys.__getitem__)
        places = np.argsort(order)
        return pa.DictionaryArray.from_arrays(places[codes], pa.array(names).take(order), ordered=True)


def _sort_keys(names: Sequence[str]) -> list[Any]:
    """Give what sorts some names as dates, as bands such as 25-45, or else as text in which 9 comes before 10."""
    spaced = [re.sub(r"[-/., ]+", " ", name).strip() for name in names]
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            return [time.strptime(name, date_format) for name in spaced]

    # Text and numbers alternate in each name, starting with text.
    pieces: list[list[Any]] = [_NUMBER.split(plain(name)) for name in names]
    for own in pieces:
        own[1::2] = [float(number.replace(",", ".")) for number in own[1::2]]
    if any(map(_RANGE.search, names)):
        # "Under 25" comes before "25-45", and a name with no number comes last.
        return [(own[1::2] or [np.inf], own) for own in pieces]
    if all(map(_YEAR.search, names)):
        # "Q4 2023" comes before "Q1 2024".
        return [(own[-2], own) for own in pieces]
    return pieces
