"""Arrow cells as Python values, for the formats that are written a row at a time. No value may change on the way."""

import json
from typing import Any

from ..libraries import pa
from ..messages import quote
from .base import Cells


def values_of(cells: Cells) -> list[Any]:
    """The values. Times that Python cannot hold, such as nanoseconds or the year 10000, become text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if not pa.types.is_temporal(cells.type):
        return cells.to_pylist()
    try:
        if getattr(cells.type, "unit", None) != "ns":
            return cells.to_pylist()
        if pa.types.is_timestamp(cells.type):
            return cells.cast(pa.timestamp("us", cells.type.tz)).to_pylist()
        return cells.cast(pa.time64("us") if pa.types.is_time(cells.type) else pa.duration("us")).to_pylist()
    except (OverflowError, ValueError):
        unit = f" {cells.type.unit}" if pa.types.is_duration(cells.type) else ""
        return [text and text + unit for text in cells.cast(pa.string()).to_pylist()]


def text_of(value: Any) -> str:
    """A value as text. Lists and records are written as JSON."""
    if isinstance(value, list | dict):
        return as_json(value)
    if not isinstance(value, bytes):
        return "" if value is None else str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise ValueError(f"Only Parquet can hold the bytes {quote(value)}. End --output in .parquet.") from None


as_json = json.JSONEncoder(ensure_ascii=False, default=text_of).encode
