"""Results as plain JSON values, for a log or a tracker."""

import math
from typing import Any

import numpy as np


def as_json_value(value: Any) -> Any:
    """Turn a value into what strict JSON holds. A number that is not finite becomes None, and a date becomes text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(name): as_json_value(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(as_json_value, value)]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def as_records(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Turn the columns of a table into an object for each row."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
