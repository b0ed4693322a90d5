"""What the commands hand back: a rule, a report, and JSON."""

import json
import math
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import import_optional
from .._files import replacing
from .overwriting import check_results


@contextmanager
def result_files(arguments: Namespace) -> Iterator[list[Path | None]]:
    """Yield where to write any --save and --report, so that both arrive or neither."""
    check_results(arguments)
    if arguments.report:
        import_optional("matplotlib", "plot")
    with ExitStack() as stack:
        yield [
            None if path is None else stack.enter_context(replacing(path))
            for path in (arguments.save, arguments.report)
        ]


def as_json(fields: dict[str, Any]) -> str:
    """Write strict JSON, which has null for a number that is undefined or infinite."""
    return json.dumps(_as_json_value(fields), allow_nan=False)


def as_records(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Return a table with an object for each row."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _as_json_value(value: Any) -> Any:
    """Turn NumPy values into Python's, and those that are not finite into None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _as_json_value(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_as_json_value, value)]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
