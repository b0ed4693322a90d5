"""Export to ONNX, with the threshold inside the graph. Needs the ``onnx`` extra."""

from ._export import to_onnx

__all__ = ["to_onnx"]
