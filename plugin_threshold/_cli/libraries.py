"""The packages of the ``cli`` extra. Each is imported on first use, so that ``--help`` needs none."""

from typing import Any

import numpy as np

from .._errors import import_optional
from .._types import Array


class _OnUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # tools such as doctest probe every object for special names
            raise AttributeError(name)
        return getattr(import_optional(self._module, "cli"), name)


pa: Any = _OnUse("pyarrow")
pc: Any = _OnUse("pyarrow.compute")
pa_csv: Any = _OnUse("pyarrow.csv")
pq: Any = _OnUse("pyarrow.parquet")
openpyxl: Any = _OnUse("openpyxl")
chardet: Any = _OnUse("chardet")
tqdm: Any = _OnUse("tqdm")


def as_numpy(cells: Any) -> Array:
    """Convert Arrow numbers or booleans without nulls. Their own `to_numpy` would import pandas, which is slow."""
    if pa.types.is_boolean(cells.type):
        return as_numpy(cells.cast(pa.uint8())).view(bool)
    return np.from_dlpack(cells)
