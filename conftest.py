"""Which tests run: those of the extras that are installed and, in CI's second run, those that have not passed yet."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

# The docstring examples of an optional part need its extra.
_NEEDS = {
    "torch": "torch",
    "onnx": "onnxruntime",
    "plot": "matplotlib",
    "_report": "matplotlib",
    "_out_of_core/dask.py": "dask",
    "_cli": "pyarrow",
}

collect_ignore = [f"plugin_threshold/{part}" for part, package in _NEEDS.items() if find_spec(package) is None]


@pytest.fixture(autouse=True)
def _close_figures():
    """Figures that one test leaves open would make matplotlib warn in a later one."""
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


def pytest_collection_modifyitems(config, items):
    """Leave out the tests that an earlier run listed in the file that PASSED_TESTS names."""
    record = os.environ.get("PASSED_TESTS")
    if record and Path(record).exists():
        passed = set(Path(record).read_text("utf-8").splitlines())
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in passed])
        items[:] = [item for item in items if item.nodeid not in passed]


def pytest_terminal_summary(terminalreporter):
    """List the tests that passed in that file."""
    if record := os.environ.get("PASSED_TESTS"):
        with open(record, "a", encoding="utf-8") as file:
            file.writelines(f"{report.nodeid}\n" for report in terminalreporter.stats.get("passed", []))
