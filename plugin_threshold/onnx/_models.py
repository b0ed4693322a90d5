"""A model's scores in the graph. A model made of others is taken apart, so that each keeps its precision."""

import copy
import warnings
from typing import Any

import numpy as np
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import Pipeline

from .._estimators.per_label import PerLabelClassifier
from .._inputs.models import transformed, unwrap
from ._convert import convert, parts_of
from ._features import Features, as_tensor, selecting_by_name
from ._forests import FORESTS, forest_probabilities
from ._graph import Graph


class Scorer:
    """Adds models to a graph. `is_exact` says whether all of them give scikit-learn's very floats."""

    def __init__(self, graph: Graph, method: str) -> None:
        self._graph = graph
        self._method = method
        self.is_exact = True

    def scores(self, model: Any, features: Features) -> str:
        """Return a float64 matrix with a column for each class or label."""
        steps, model, *_ = unwrap(model)
        features = self.transform(steps, features)
        if isinstance(model, PerLabelClassifier):
            return self._convert_per_label(model, features)
        if isinstance(model, ClassifierChain):
            return self._chain(model, features)
        is_multilabel_wrapper = isinstance(model, OneVsRestClassifier) and model.multilabel_
        if isinstance(model, MultiOutputClassifier) or is_multilabel_wrapper:
            return self._join([self._convert_one_label(part, features) for part in model.estimators_])
        if type(model) in FORESTS and len(features.tensors) == 1:
            return forest_probabilities(self._graph, model, *features.tensors)
        if isinstance(getattr(model, "classes_", None), list):
            return self._several_outputs(model, features)
        return self._convert_whole(model, features)

    def transform(self, steps: list[Any], features: Features) -> Features:
        """Return the features after some transformers."""
        if not steps:
            return features
        sample = transformed(steps, features.sample)
        values = as_tensor(sample)
        if len(steps) == 1:
            whole = steps[0]
        else:
            whole = Pipeline([(f"step{i}", step) for i, step in enumerate(steps)])
        tensor = convert(self._graph, selecting_by_name(whole, features), features, values, {})
        return Features(sample, {self._graph.cast(tensor, values.dtype): values})

    def _convert_whole(self, model: Any, features: Features) -> str:
        """Add a model's scores to the graph by its library's converter, with a column for each class."""
        graph = self._graph
        self.is_exact = False
        expected = np.asarray(getattr(model, self._method)(features.sample))
        options = {"zipmap": False} | ({"raw_scores": True} if self._method == "decision_function" else {})
        tensor = convert(graph, selecting_by_name(model, features), features, expected, options)
        scores = graph.cast(tensor, np.float64)
        if _refuses_nan(model, self._method, features):
            (source,) = features.tensors
            scores = graph.require_finite(source, result=scores)
        if expected.ndim == 1:
            second = graph.columns(graph.add("Flatten", scores), [-1])
            return self._join([graph.add("Neg", second), second])
        return scores

    def _several_outputs(self, model: Any, features: Features) -> str:
        """Convert nearest neighbours on labels. They give a block for each, and ONNX needs blocks of one size."""
        always = np.array([float(list(classes) == [1]) for classes in model.classes_])
        # A constant label gains a second class, which gets no votes.
        padded = copy.copy(model)
        padded.classes_ = [np.arange(2)] * len(always)
        second = self._graph.add("Gather", self._convert_whole(padded, features), np.array(1), axis=2)
        return self._graph.add("Add", self._graph.add("Transpose", second), always)

    def _convert_one_label(self, model: Any, features: Features) -> str:
        """Add the column of scores of one label's model."""
        classes = getattr(model, "classes_", [])
        if len(classes) == 2:
            return self._graph.columns(self.scores(model, features), [1])
        # The label was constant in training. OneVsRestClassifier then keeps a stand-in without classes.
        if len(classes):
            value = classes[0]
        else:
            value = np.ravel(getattr(model, self._method)(features.sample))[-1]
        return self._constant(value, features)

    def _convert_per_label(self, model: PerLabelClassifier, features: Features) -> str:
        """Add a column of scores for each label: a model's, or a constant."""
        if self._method == "predict_proba":
            constants = model.constants_
        else:
            constants = 2 * model.constants_ - 1
        columns: dict[Any, str] = {}
        for part, labels in zip(model.estimators_, model.labels_, strict=True):
            scores = self.scores(part, features)
            # Counting from the end finds the second class of a binary model, too.
            columns |= {label: self._graph.columns(scores, [at - len(labels)]) for at, label in enumerate(labels)}
        return self._join([columns.get(at) or self._constant(value, features) for at, value in enumerate(constants)])

    def _chain(self, chain: ClassifierChain, features: Features) -> str:
        """Convert a chain. Each model sees the features, and then what the models before it predicted."""
        if chain.chain_method_ != "predict" or len(features.tensors) > 1:
            raise ValueError("A ClassifierChain can be exported only with chain_method='predict' and numeric features.")
        graph = self._graph
        ((tensor, values),) = features.tensors.items()
        tensor = graph.cast(tensor, np.float64)
        values = values.astype(np.float64)
        columns = []
        for part in chain.estimators_:
            columns.append(self._convert_one_label(part, Features(values, {tensor: values})))
            passed = graph.add("Greater", columns[-1], np.array(0.5 if self._method == "predict_proba" else 0.0))
            tensor = self._join([tensor, graph.cast(passed, np.float64)])
            values = np.column_stack([values, part.predict(values)])
        return self._join([columns[at] for at in np.argsort(chain.order_)])

    def _constant(self, value: float, features: Features) -> str:
        return self._graph.constant_column(value, like=next(iter(features.tensors)))

    def _join(self, columns: list[str]) -> str:
        return self._graph.add("Concat", *columns, axis=1)


def _refuses_nan(model: Any, method: str, features: Features) -> bool:
    """Say whether a model refuses NaN in any feature. Its graph would send NaN down some branch, or take it for 0."""
    # A transformer inside the model may fill in some columns.
    has_transformer = any(hasattr(part, "transform") for part in parts_of(model)[1:])
    values, *others = features.tensors.values()
    if has_transformer or others or values.dtype.kind != "f" or np.isnan(values).any():
        return False
    try:
        with warnings.catch_warnings(action="ignore"):  # of the columns' names
            getattr(model, method)(np.full_like(values[:1], np.nan))
    except ValueError as error:
        return "NaN" in str(error)
    return False
