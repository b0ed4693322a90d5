"""Trees and forests, with exactly the floats that scikit-learn gives.

Their scores are fractions such as 31/100, which often fall exactly on a threshold or tie between
classes. ONNX's tree classifier adds in float32 and would tip those either way. So the graph only
looks up each tree's leaf, and then adds the leaves' values in float64, in scikit-learn's order.
"""

import functools
from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from .._types import Array
from ._graph import ML, Graph

FORESTS = (DecisionTreeClassifier, ExtraTreeClassifier, RandomForestClassifier, ExtraTreesClassifier)


def forest_probabilities(graph: Graph, model: Any, features: str) -> str:
    """Return the probability of each class, or of each label."""
    trees = [tree.tree_ for tree in getattr(model, "estimators_", [model])]
    attributes: dict[str, Any] = defaultdict(list)
    tables = []
    for index, tree in enumerate(trees):
        leaves = np.flatnonzero(tree.children_left < 0)
        table, rows = np.unique(_leaf_probabilities(model, tree.value[leaves]), axis=0, return_inverse=True)
        tables.append(table)
        for name, values in _describe(tree, index, leaves, rows.ravel()).items():
            attributes[name] += values.tolist()
    # Like scikit-learn's trees, these see the features as float32.
    found = graph.add(
        "TreeEnsembleRegressor", graph.cast(features, np.float32), domain=ML, n_targets=len(trees), **attributes
    )
    found = graph.cast(found, np.int64)
    votes = (graph.add("Gather", table, graph.columns(found, index)) for index, table in enumerate(tables))
    total = functools.reduce(lambda so_far, vote: graph.add("Add", so_far, vote), votes)
    return graph.add("Div", total, np.array([len(trees)], dtype=np.float64))


def _leaf_probabilities(model: Any, values: Array) -> Array:
    """Pick each node's probabilities (n_nodes, n_columns) from a tree's `values` (n_nodes, n_outputs, n_classes)."""
    if model.n_outputs_ == 1:
        return values[:, 0, :]
    columns = []
    for label, classes in enumerate(model.classes_):
        # A label that was constant in training has only one class, which may be the negative one.
        if classes[-1] == 1:
            columns.append(values[:, label, len(classes) - 1])
        else:
            columns.append(np.zeros(len(values), values.dtype))
    return np.column_stack(columns)


def _describe(tree: Any, index: int, leaves: Array, rows: Array) -> dict[str, Array]:
    """Return a tree whose output, number `index`, is the row of its table."""
    is_leaf = tree.children_left < 0
    # For a float32 x, x <= t is the same as x <= the last float32 up to t.
    cuts = tree.threshold.astype(np.float32)
    cuts = np.where(cuts > tree.threshold, np.nextafter(cuts, np.float32(-np.inf)), cuts)
    return {
        "nodes_treeids": np.full(tree.node_count, index),
        "nodes_nodeids": np.arange(tree.node_count),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": np.where(is_leaf, 0, tree.feature),
        "nodes_values": cuts,
        "nodes_truenodeids": np.where(is_leaf, 0, tree.children_left),
        "nodes_falsenodeids": np.where(is_leaf, 0, tree.children_right),
        "nodes_missing_value_tracks_true": np.where(is_leaf, 0, tree.missing_go_to_left).astype(int),
        "target_treeids": np.full(len(leaves), index),
        "target_nodeids": leaves,
        "target_ids": np.full(len(leaves), index),
        "target_weights": rows.astype(np.float32),
    }
