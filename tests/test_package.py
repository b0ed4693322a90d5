import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from plugin_threshold._errors import import_optional

OPTIONAL = ("torch", "matplotlib", "dask", "distributed", "onnx", "skl2onnx", "onnxruntime", "pyarrow", "openpyxl", "tqdm", "pandas", "polars")


def test_importing_the_package_loads_no_optional_one():
    # scikit-learn itself loads some of them where they are installed.
    code = (
        "import sys, sklearn.metrics, sklearn.model_selection, sklearn.pipeline, sklearn.frozen, sklearn.calibration\n"
        "before = set(sys.modules)\n"
        "import plugin_threshold\n"
        f"print([name for name in {OPTIONAL} if name in set(sys.modules) - before])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_missing_package_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        import_optional("matplotlib", "plot")


@pytest.mark.parametrize("module", ["plugin_threshold", "plugin_threshold.metrics", "plugin_threshold.search"])
def test_the_reference_lists_every_public_name(module):
    listed = set(re.findall(r"\w+", (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")))
    assert set(import_module(module).__all__) <= listed
