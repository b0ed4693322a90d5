"""Arrow cells as Python values, for the formats that are written a row at a time. No value may change on the way."""

import json
from typing import Any

from ..libraries import pa
from ..messages import quote
from .base import ArrowArray


def values_of(cells: ArrowArray) -> list[Any]:
    """Return the values. Times that Python cannot hold, such as nanoseconds or the year 10000, become text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if not pa.types.is_temporal(cells.type):
        try:
            return cells.to_pylist()
        except OverflowError:  # a time inside a list or a record
            raise _endless_time() from None
    try:
        if getattr(cells.type, "unit", None) != "ns":
            return cells.to_pylist()
        if pa.types.is_timestamp(cells.type):
            return cells.cast(pa.timestamp("us", cells.type.tz)).to_pylist()
        return cells.cast(pa.time64("us") if pa.types.is_time(cells.type) else pa.duration("us")).to_pylist()
    except (OverflowError, ValueError):
        unit = f" {cells.type.unit}" if pa.types.is_duration(cells.type) else ""
        texts = cells.cast(pa.string()).to_pylist()
    # Arrow gives an error's text for the largest value, by which databases mean infinity.
    if any(text and "out of range" in text for text in texts):
        raise _endless_time()
    return [text and text + unit for text in texts]


def _endless_time() -> ValueError:
    return ValueError(
        "Only Parquet can hold a date or a time that is infinite or as far off. End --output in .parquet."
    )


def text_of(value: Any) -> str:
    """Return a value as text. Lists and records are written as JSON."""
    if isinstance(value, list | dict):
        return as_json(value)
    if not isinstance(value, bytes):
        return "" if value is None else str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise ValueError(f"Only Parquet can hold the bytes {quote(value)}. End --output in .parquet.") from None


as_json = json.JSONEncoder(ensure_ascii=False, default=text_of).encode
