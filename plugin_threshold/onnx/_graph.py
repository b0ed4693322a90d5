"""Building one graph from our own nodes and from converted models, and running it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._errors import import_optional
from .._types import Array
from ._features import as_labels

ML = "ai.onnx.ml"
# Old enough for the runtimes in use, and new enough to compare float64 numbers.
OPSETS = {"": 17, ML: 3}
_IR_VERSION = 8
_ONLY_FATAL = 4


class Graph:
    """A graph in the making. Tensors are known by their names, and an array stands for a constant."""

    def __init__(self, inputs: Mapping[str, Array]) -> None:
        self._onnx = import_optional("onnx", "onnx")
        self._inputs = [self._describe(name, values) for name, values in inputs.items()]
        # The inputs are named by the user, so our own tensors keep clear of them.
        self._prefix = "thresholded/"
        while any(name.startswith(self._prefix) for name in inputs):
            self._prefix = f"_{self._prefix}"
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._opsets = dict(OPSETS)
        self._n_names = 0
        # The tensor of encoded segments, for a rule that has them.
        self.segments: str | None = None

    def add(self, operator: str, *inputs: str | Array, output: int = 0, **attributes: Any) -> str:
        """Add a node, and return its output with this index."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        outputs = [self._new_name(operator) for _ in range(output + 1)]
        self._nodes.append(self._onnx.helper.make_node(operator, names, outputs, name=outputs[0], **attributes))
        return outputs[output]

    def cast(self, tensor: str, dtype: Any) -> str:
        """Return a tensor in another NumPy type."""
        return self.add("Cast", tensor, to=self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def columns(self, matrix: str, index: Any) -> str:
        """Add ``matrix[:, index]``."""
        return self.add("Gather", matrix, np.array(index, dtype=np.int64), axis=1)

    def labels(self, classes: Array, index: str) -> str:
        """Add ``classes[index]``."""
        return self.add("Gather", as_labels(classes), index)

    def constant_column(self, value: float, like: str) -> str:
        """Return a float64 column of one value, with as many rows as another tensor."""
        shape = self.add("Concat", self.add("Shape", like, end=1), np.ones(1, dtype=np.int64), axis=0)
        return self.add("Expand", np.array(value, dtype=np.float64), shape)

    def require_finite(self, source: str, result: str) -> str:
        """Pass on the float64 `result`, but fail the run if `source` holds NaN or an infinity, as `predict` does."""
        values = self.cast(source, np.float64)
        is_not_finite = self.add("IsNaN", self.add("Sub", values, values))
        count = self.add("ReduceSum", self.cast(is_not_finite, np.int64), keepdims=0)
        # ONNX has no assertion, but an index past the end is an error, whose message names the node.
        zero = self._new_name("refuse_NaN_or_infinity")
        self._nodes.append(self._onnx.helper.make_node("Gather", [self._constant(np.zeros(1)), count], [zero], zero))
        return self.add("Add", result, zero)

    def splice(self, model: Any, inputs: Sequence[str]) -> str:
        """Feed tensors to a whole ONNX model, and return its last output."""
        part = self._onnx.compose.add_prefix_graph(model.graph, self._new_name("part") + "/")
        for ours, theirs in zip(inputs, part.input, strict=True):
            self._nodes.append(self._onnx.helper.make_node("Identity", [ours], [theirs.name]))
        self._nodes += part.node
        self._constants += part.initializer
        self._opsets = {opset.domain: opset.version for opset in model.opset_import} | self._opsets
        return part.output[-1].name

    def finish(self, outputs: Mapping[str, tuple[str, Array]]) -> Any:
        """Return the model with these outputs: for each name, its tensor and an example of its values."""
        helper = self._onnx.helper
        outputs = {self._output_name(name): output for name, output in outputs.items()}
        naming = [helper.make_node("Identity", [tensor], [name]) for name, (tensor, _) in outputs.items()]
        described = [self._describe(name, example) for name, (_, example) in outputs.items()]
        graph = helper.make_graph([*self._nodes, *naming], "thresholded", self._inputs, described, self._constants)
        opsets = [helper.make_opsetid(*opset) for opset in self._opsets.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="plugin_threshold")

    def _output_name(self, name: str) -> str:
        """Name an output. Inputs and outputs share one set of names, and an input keeps its column's."""
        while any(given.name == name for given in self._inputs):
            name = f"predicted_{name}"
        return name

    def _constant(self, values: Array) -> str:
        self._constants.append(self._onnx.numpy_helper.from_array(values, self._new_name("constant")))
        return self._constants[-1].name

    def _describe(self, name: str, values: Array) -> Any:
        element = self._onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
        return self._onnx.helper.make_tensor_value_info(name, element, ["n_rows", *values.shape[1:]])

    def _new_name(self, kind: str) -> str:
        self._n_names += 1
        return f"{self._prefix}{kind}{self._n_names}"


def run(model: Any, inputs: Sequence[Array]) -> list[Array]:
    """Return a model's outputs, by onnxruntime."""
    runtime = import_optional("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL
    session = runtime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, {given.name: values for given, values in zip(model.graph.input, inputs, strict=True)})
