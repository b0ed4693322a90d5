"""A rule as nodes: from scores to labels."""

import numpy as np

from .._rule.rule import DecisionRule
from .._types import Array
from ._features import as_tensor
from ._graph import Graph


def as_labels(labels: Array) -> Array:
    """Labels in a type that ONNX has: text, int64, bool or float."""
    if labels.dtype.kind not in "biufOU":
        raise ValueError(f"Classes of type {labels.dtype} cannot be exported. Use text, numbers or booleans as labels.")
    return labels.astype(np.int64) if labels.dtype.kind in "iu" else as_tensor(labels)


def decide(graph: Graph, rule: DecisionRule, scores: str, cuts: Array) -> str:
    """The labels for float64 scores: those of the positive class, or of each label or class."""
    if rule.kind == "multiclass":
        if rule.class_weights is None:
            weighed = graph.add("Add", scores, rule.class_offsets)
        else:
            weighed = graph.add("Mul", scores, rule.class_weights)
        return graph.add("Gather", as_labels(rule.classes), graph.add("ArgMax", weighed, axis=1, keepdims=0))
    passed = graph.add("GreaterOrEqual", scores, cuts)
    flags = graph.cast(passed, np.int64)
    if rule.kind == "binary":
        return graph.add("Gather", as_labels(rule._task.decode(np.array([False, True]))), flags)
    if rule.min_labels == 0:
        return flags
    # With the labels that passed ranked first, the top few are those and then the best of the others.
    ranked = graph.add("Where", passed, np.array(np.inf), scores)
    top = graph.add("TopK", ranked, np.array([rule.min_labels], dtype=np.int64), axis=1, output=1)
    ones = graph.add("Expand", np.array(1, dtype=np.int64), graph.add("Shape", top))
    return graph.add("ScatterElements", flags, top, ones, axis=1)
