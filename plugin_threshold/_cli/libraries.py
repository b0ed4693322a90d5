"""The packages of the ``cli`` extra. Each is imported on first use, so that ``--help`` needs none."""

from typing import Any

from .._errors import import_optional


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
tqdm: Any = _OnUse("tqdm")
