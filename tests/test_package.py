import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from plugin_threshold._errors import import_optional

OPTIONAL = (
    "torch",
    "sqlglot",
    "matplotlib",
    "dask",
    "distributed",
    "onnx",
    "skl2onnx",
    "onnxruntime",
    "pyarrow",
    "openpyxl",
    "tqdm",
    "pandas",
    "polars",
)


def test_importing_the_package_loads_no_optional_one():
    code = (
        "import sys, plugin_threshold\n"
        "plugin_threshold.find_threshold([0, 1], [0, 1])\n"
        f"print([name for name in {OPTIONAL} if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_missing_package_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        import_optional("matplotlib", "plot")


@pytest.mark.parametrize(
    "module", [f"plugin_threshold{part}" for part in ("", ".metrics", ".search", ".linear", ".forms")]
)
def test_the_reference_lists_every_public_name(module):
    listed = set(re.findall(r"\w+", (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")))
    public = import_module(module)
    assert {getattr(public, name).__name__ for name in public.__all__} <= listed
