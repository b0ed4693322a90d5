"""Each form of rule as nodes of a graph. Tensors are known by their names."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._rule.rule import DecisionRule
from .._types import Array
from ..forms import Abstain, Grades, Relative, Segments
from ..forms._abstain import AbstainAmongClasses
from ..forms._bands import Bands
from ..forms._base import Form
from ..forms._binary import Binary
from ..forms._multiclass import ClassWeights, LeastCost
from ..forms._multilabel import SharedThreshold, ThresholdPerLabel
from ._graph import Graph

# Moves thresholds so that the graph's rounding changes no decision.
Adjust: TypeAlias = Callable[[Any], Array]


def scores_of_rule(graph: Graph, rule: DecisionRule, model_scores: str, columns: list[int]) -> str:
    """Add the scores that a rule takes, given the model's column for each of the rule's classes."""
    task = rule._task
    if task.graded:
        return graph.columns(model_scores, -1)
    if task.kind == "multiclass":
        if rule.response_method == "log_odds":
            model_scores = graph.add("LogSoftmax", model_scores, axis=1)
        return graph.columns(model_scores, columns)
    positive = graph.columns(model_scores, columns[task.positive])
    if not rule.difference:
        return positive
    return graph.add("Sub", positive, graph.columns(model_scores, columns[1 - task.positive]))


def decisions_of_rule(graph: Graph, rule: DecisionRule, scores: str, adjust: Adjust) -> str:
    """Add the labels that an upright rule gives."""
    form = rule._form
    if type(form) not in _WRITERS:
        raise ValueError(f"A rule of the form {form.name!r} cannot be exported to ONNX. Deploy it with rule_.save.")
    return _WRITERS[type(form)](graph, rule, scores, adjust)


def _write_two_classes(graph: Graph, rule: DecisionRule, scores: str, adjust: Adjust) -> str:
    return _at_thresholds(graph, rule, scores, adjust(rule.threshold))


def _at_thresholds(graph: Graph, rule: DecisionRule, scores: str, thresholds: str | Array) -> str:
    passed = graph.cast(graph.add("GreaterOrEqual", scores, thresholds), np.int64)
    return graph.labels(rule._task.decode(np.array([False, True])), passed)


def _write_segments(graph: Graph, rule: DecisionRule, scores: str, adjust: Adjust) -> str:
    assert graph.segments is not None
    thresholds = np.concatenate([adjust(each).ravel() for each in (*rule.threshold, rule.shared_threshold)])
    return _at_thresholds(graph, rule, scores, graph.add("Gather", thresholds, graph.segments))


def _write_bands(graph: Graph, rule: DecisionRule, scores: str, adjust: Adjust) -> str:
    form = rule._form
    assert isinstance(form, Bands)
    thresholds = np.concatenate([adjust(threshold).ravel() for threshold in rule.threshold])
    as_column = graph.add("Unsqueeze", scores, np.array([1]))
    reached = graph.cast(graph.add("GreaterOrEqual", as_column, thresholds), np.int64)
    band = graph.add("ReduceSum", reached, np.array([1]), keepdims=0)
    return graph.labels(rule._task.decode(form.decisions(rule)), band)


def _write_top_class(graph: Graph, rule: DecisionRule, scores: str, adjust: Adjust) -> str:
    task = rule._task
    reached = graph.cast(graph.add("GreaterOrEqual", scores, adjust(rule.threshold)), np.float64)
    is_sure = graph.cast(graph.add("ReduceMax", reached, axes=[1], keepdims=0), bool)
    index = graph.add("Where", is_sure, _argmax(graph, scores), np.array(len(task.scored_codes)))
    return graph.labels(task.decode(np.append(task.scored_codes, task.abstention_code)), index)


def _write_class_weights(graph: Graph, rule: DecisionRule, scores: str, adjust: Adjust) -> str:
    if rule.class_weights is None:
        adjusted = graph.add("Add", scores, rule.class_offsets)
    else:
        adjusted = graph.add("Mul", scores, rule.class_weights)
    return graph.labels(rule.classes, _argmax(graph, adjusted))


def _write_least_cost(graph: Graph, rule: DecisionRule, scores: str, adjust: Adjust) -> str:
    # The terms are added in the order of `expected_costs`, which gives the very same floats.
    expected = graph.add("Mul", graph.columns(scores, [0]), rule.costs[0])
    for index in range(1, len(rule.costs)):
        term = graph.add("Mul", graph.columns(scores, [index]), rule.costs[index])
        expected = graph.add("Add", expected, term)
    adjusted = graph.add("Sub", rule.class_offsets, expected)
    return graph.labels(rule.classes, _argmax(graph, adjusted))


def _argmax(graph: Graph, matrix: str) -> str:
    return graph.add("ArgMax", matrix, axis=1, keepdims=0)


def _write_labels(graph: Graph, rule: DecisionRule, scores: str, adjust: Adjust) -> str:
    passed = graph.add("GreaterOrEqual", scores, adjust(rule.threshold))
    return _within_limits(graph, rule, scores, passed)


def _write_relative(graph: Graph, rule: DecisionRule, scores: str, adjust: Adjust) -> str:
    form = rule._form
    assert isinstance(form, Relative)
    if not form.power:
        return _write_labels(graph, rule, scores, adjust)
    # A row of zeros takes 1 as its top score.
    top = graph.add("ReduceMax", scores, axes=[1])
    scale = graph.add("Where", graph.add("Greater", top, np.array(0.0)), top, np.array(1.0))
    if form.power == 0.5:
        scale = graph.add("Sqrt", scale)
    elif form.power != 1:
        scale = graph.add("Pow", scale, np.array(form.power, np.float64))
    thresholds = graph.add("Mul", scale, np.array(rule.threshold))
    return _within_limits(graph, rule, scores, graph.add("GreaterOrEqual", scores, thresholds))


def _within_limits(graph: Graph, rule: DecisionRule, scores: str, passed: str) -> str:
    """Add the 0/1 matrix, given which labels reach their thresholds."""
    flags = graph.cast(passed, np.int64)
    if rule.max_labels is not None and rule.max_labels < len(rule._task.classes):
        ranked = graph.add("Where", passed, scores, np.array(-np.inf))
        flags = graph.add("Mul", flags, _mark_best(graph, ranked, rule.max_labels, like=flags))
    if rule.min_labels:
        # With the labels that were given ranked first, the top few are those and then the best of the others.
        ranked = graph.add("Where", graph.cast(flags, bool), np.array(np.inf), scores)
        flags = graph.add("Max", flags, _mark_best(graph, ranked, rule.min_labels, like=flags))
    return flags


def _mark_best(graph: Graph, ranked: str, n_labels: int, like: str) -> str:
    """Add a matrix `like` another, with 1 at the highest few values of each row and 0 elsewhere."""
    top = graph.add("TopK", ranked, np.array([n_labels], dtype=np.int64), axis=1, output=1)
    ones = graph.add("Expand", np.array(1, dtype=np.int64), graph.add("Shape", top))
    zeros = graph.add("Sub", like, like)
    return graph.add("ScatterElements", zeros, top, ones, axis=1)


_WRITERS: dict[type[Form], Callable[[Graph, DecisionRule, str, Adjust], str]] = {
    Binary: _write_two_classes,
    Segments: _write_segments,
    Grades: _write_bands,
    Abstain: _write_bands,
    AbstainAmongClasses: _write_top_class,
    ClassWeights: _write_class_weights,
    LeastCost: _write_least_cost,
    SharedThreshold: _write_labels,
    ThresholdPerLabel: _write_labels,
    Relative: _write_relative,
}
