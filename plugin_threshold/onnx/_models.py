"""A model's scores in the graph. A model made of others is taken apart, so that each keeps its precision."""

import copy
from typing import Any

import numpy as np
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import FeatureUnion, Pipeline

from .._estimators.per_label import PerLabelClassifier
from .._inputs.models import transformed, unwrap
from ._convert import convert
from ._features import Features, as_tensor
from ._forests import FORESTS, forest_probabilities
from ._graph import Graph


def picks_columns(model: Any) -> bool:
    """Whether the first thing that a model does is to pick columns, as a ColumnTransformer does."""
    steps, core = unwrap(model)
    if steps:
        first = steps[0]
        while isinstance(first, Pipeline):
            first = first[0]
        return hasattr(first, "transformers_")
    parts = getattr(core, "estimators_", None)
    return isinstance(parts, list) and any(map(picks_columns, parts))


def used_columns(model: Any) -> set[str] | None:
    """The columns of a frame that a model reads, or None if it may read all."""
    readers = _first_readers(model)
    if not all(map(_picks_from_frame, readers)):
        return None
    selections = [selection for reader in readers for selection in _selections(reader)]
    return {column for _, part, columns in selections for column in used_columns(part) or columns}


def _first_readers(model: Any) -> list[Any]:
    """The parts of a model that are given its input as it is."""
    steps, core = unwrap(model)
    if steps:
        return _first_readers(steps[0])
    if hasattr(core, "rule_"):
        parts = [core.estimator_]
    elif isinstance(core, FeatureUnion):
        parts = [part for _, part in core.transformer_list if part != "drop"]
    elif picks_columns(core) and not getattr(core, "passthrough", False):
        # One without classes is a stand-in for a constant label, and reads nothing.
        parts = [part for part in core.estimators_ if hasattr(part, "classes_")]
    else:
        return [core]
    return [reader for part in parts for reader in _first_readers(part)]


def _picks_from_frame(step: Any) -> bool:
    return hasattr(step, "transformers_") and hasattr(step, "feature_names_in_")


def _selections(picker: Any) -> list[tuple[str, Any, list[str]]]:
    """A ColumnTransformer's parts that are not dropped, with the names of their columns."""
    names, selections = picker.feature_names_in_.tolist(), []
    for title, part, key in picker.transformers_:
        if isinstance(key, slice):
            # A slice by name includes its end.
            start = names.index(key.start) if isinstance(key.start, str) else key.start
            stop = names.index(key.stop) + 1 if isinstance(key.stop, str) else key.stop
            columns = names[start : stop : key.step]
        else:
            keys = np.atleast_1d(key).tolist()
            columns = keys if all(isinstance(one, str) for one in keys) else picker.feature_names_in_[keys].tolist()
        if part != "drop" and columns:
            selections.append((title, part, columns))
    return selections


def _selecting_by_name(model: Any, features: Features) -> Any:
    """A copy that names its columns. skl2onnx misreads masks and negative positions, and fails on open slices."""
    if not features.columns or not any(map(_picks_from_frame, _first_readers(model))):
        return model
    model = copy.deepcopy(model)
    for picker in filter(_picks_from_frame, _first_readers(model)):
        picker.transformers_ = _selections(picker)
    return model


class Scorer:
    """Adds models to a graph. `is_exact` says whether all of them give scikit-learn's very floats."""

    def __init__(self, graph: Graph, method: str) -> None:
        self._graph, self._method, self.is_exact = graph, method, True

    def scores(self, model: Any, features: Features) -> str:
        """A float64 matrix with a column for each class or label."""
        steps, model = unwrap(model)
        features = self.transform(steps, features)
        if isinstance(model, PerLabelClassifier):
            return self._per_label(model, features)
        if isinstance(model, ClassifierChain):
            return self._chain(model, features)
        if isinstance(model, MultiOutputClassifier) or (isinstance(model, OneVsRestClassifier) and model.multilabel_):
            return self._join([self._one_label(part, features) for part in model.estimators_])
        if type(model) in FORESTS and len(features.tensors) == 1:
            return forest_probabilities(self._graph, model, *features.tensors)
        if isinstance(getattr(model, "classes_", None), list):
            return self._several_outputs(model, features)
        return self._converted(model, features)

    def transform(self, steps: list[Any], features: Features) -> Features:
        """The features after some transformers."""
        if not steps:
            return features
        sample = transformed(steps, features.sample)
        values = as_tensor(sample)
        whole = steps[0] if len(steps) == 1 else Pipeline([(f"step{i}", step) for i, step in enumerate(steps)])
        tensor = convert(self._graph, _selecting_by_name(whole, features), features, values, {})
        return Features(sample, {self._graph.cast(tensor, values.dtype): values})

    def _converted(self, model: Any, features: Features) -> str:
        graph, self.is_exact = self._graph, False
        expected = np.asarray(getattr(model, self._method)(features.sample))
        options = {"zipmap": False} | ({"raw_scores": True} if self._method == "decision_function" else {})
        tensor = convert(graph, _selecting_by_name(model, features), features, expected, options)
        scores = graph.cast(tensor, np.float64)
        if expected.ndim == 1:
            second = graph.columns(graph.add("Flatten", scores), [-1])
            return self._join([graph.add("Neg", second), second])
        return scores

    def _several_outputs(self, model: Any, features: Features) -> str:
        """Nearest neighbours give a block for each label, and ONNX needs the blocks to be of one size."""
        always = np.array([float(list(classes) == [1]) for classes in model.classes_])
        # A constant label gains a second class, which gets no votes.
        padded = copy.copy(model)
        padded.classes_ = [np.arange(2)] * len(always)
        second = self._graph.add("Gather", self._converted(padded, features), np.array(1), axis=2)
        return self._graph.add("Add", self._graph.add("Transpose", second), always)

    def _one_label(self, model: Any, features: Features) -> str:
        classes = getattr(model, "classes_", [])
        if len(classes) == 2:
            return self._graph.columns(self.scores(model, features), [1])
        # The label was constant in training. OneVsRestClassifier then keeps a stand-in without classes.
        value = classes[0] if len(classes) else np.ravel(getattr(model, self._method)(features.sample))[-1]
        return self._constant(value, features)

    def _per_label(self, model: PerLabelClassifier, features: Features) -> str:
        constants = model.constants_ if self._method == "predict_proba" else 2 * model.constants_ - 1
        columns: dict[Any, str] = {}
        for part, labels in zip(model.estimators_, model.labels_, strict=True):
            scores = self.scores(part, features)
            # Counting from the end finds the second class of a binary model, too.
            columns |= {label: self._graph.columns(scores, [at - len(labels)]) for at, label in enumerate(labels)}
        return self._join([columns.get(at) or self._constant(value, features) for at, value in enumerate(constants)])

    def _chain(self, chain: ClassifierChain, features: Features) -> str:
        """Each model sees the features, and then what the models before it predicted."""
        if chain.chain_method_ != "predict" or len(features.tensors) > 1:
            raise ValueError("A ClassifierChain can be exported only with chain_method='predict' and numeric features.")
        graph, ((tensor, values),) = self._graph, features.tensors.items()
        tensor, values, columns = graph.cast(tensor, np.float64), values.astype(np.float64), []
        for part in chain.estimators_:
            columns.append(self._one_label(part, Features(values, {tensor: values})))
            passed = graph.add("Greater", columns[-1], np.array(0.5 if self._method == "predict_proba" else 0.0))
            tensor = self._join([tensor, graph.cast(passed, np.float64)])
            values = np.column_stack([values, part.predict(values)])
        return self._join([columns[at] for at in np.argsort(chain.order_)])

    def _constant(self, value: float, features: Features) -> str:
        return self._graph.constant_column(value, like=next(iter(features.tensors)))

    def _join(self, columns: list[str]) -> str:
        return self._graph.add("Concat", *columns, axis=1)
