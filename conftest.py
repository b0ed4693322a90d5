"""The docstring examples of an optional part are run only where its extra is installed."""

from importlib.util import find_spec

_NEEDS = {
    "torch": "torch",
    "onnx": "onnxruntime",
    "plot": "matplotlib",
    "_report": "matplotlib",
    "_out_of_core/dask.py": "dask",
    "_cli": "pyarrow",
}

collect_ignore = [f"plugin_threshold/{part}" for part, package in _NEEDS.items() if find_spec(package) is None]
