"""From a fitted classifier to a graph that is checked against it."""

import functools
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._errors import import_optional, warn
from .._estimators.responses import model_scores
from .._inputs.models import unwrap
from .._inputs.names import class_key, column_names
from .._inputs.sample import match_segments
from .._inputs.scores import task_scores
from .._rule.rule import DecisionRule
from .._rule.spellings import usual_spellings
from .._types import Array
from ..forms import Segments
from ._decisions import decisions_of_rule, scores_of_rule
from ._features import Features, as_labels, as_tensor, picks_columns, read_features, used_columns
from ._graph import ML, Graph, run
from ._models import Scorer
from ._rounding import graph_thresholds, is_close

# The shares of the sample's rows up to which a difference is put down to rounding, and not to the converter.
_MOST_OTHER_SCORES = 0.01
_MOST_OTHER_LABELS = 0.001


def to_onnx(clf: Any, X_sample: Any) -> Any:
    """Export a fitted classifier to ONNX, with its threshold inside the graph.

    The graph is run on `X_sample` with onnxruntime, and compared with the classifier.

    Parameters
    ----------
    clf : ThresholdedClassifier or OnlineThresholdedClassifier
        A fitted classifier, binary, multilabel or multiclass. It may wrap a Pipeline, end one, or be
        the best of a search.
    X_sample : array-like, sparse matrix, frame or list of text
        Rows like those that `clf` predicts; a thousand make a good check. The graph takes one dense
        input ``X`` of their type. A frame that a ``ColumnTransformer`` reads gives an input of shape
        (n, 1) for each column, except unused ones that are neither numbers nor text, or are named
        like an output.

    Returns
    -------
    onnx.ModelProto
        A model with two outputs. ``label`` is what ``clf.predict`` returns. ``label_score`` is the score
        of the positive class, or of each label or class, as float64.
        If the model uses a column of either name, that output has ``predicted_`` before its name.
        If the label of undecided rows is text and the classes are not, or the reverse, all are text.

    Raises
    ------
    ValueError
        If a part of the model has no converter, if it uses a column that is neither numbers nor text,
        or if its graph does not reproduce it on `X_sample`.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from plugin_threshold import ThresholdedClassifier
    >>> X, y = make_classification(300, weights=[0.9], random_state=0)
    >>> model = to_onnx(ThresholdedClassifier(LogisticRegression()).fit(X, y), X)
    >>> [output.name for output in model.graph.output]
    ['label', 'label_score']
    """
    import_optional("skl2onnx", "onnx")
    import_optional("onnxruntime", "onnx")
    steps, thresholded = _unwrap(clf)
    rule = thresholded.rule_
    model = thresholded.estimator_

    # Declare the inputs. A column of segments is one, even if the model does not read it.
    by_column = picks_columns(clf) or (not steps and picks_columns(model))
    column = _segment_column(rule)
    used = used_columns(clf)
    if column is not None and used is not None and not steps:
        names = column_names(X_sample) or ()
        used.add(column if isinstance(column, str) else names[column])
    features = read_features(X_sample, by_column=by_column, used=used)
    labels = _predicted_labels(clf, X_sample, rule)

    # Convert the model, and compare the graph's scores with ours on the sample.
    graph = Graph(features.tensors)
    scorer = Scorer(graph, _method_in_graph(rule, model))
    transformed = scorer.transform(steps, features)
    own_scores = model_scores(model, transformed.sample, rule.response_method, rule._task)
    ours = as_tensor(task_scores(rule._task, own_scores)).astype(np.float64)
    scores = _in_order_of_rule(graph, scorer.scores(model, transformed), model, rule)
    score_output = {"label_score": (scores, ours)}
    theirs = _checked_scores(graph.finish(score_output), features, ours, model, rule)
    has_close_scores = _close_rows(theirs, ours)

    # Add the rule, with thresholds that allow for the graph's rounding.
    scores = graph.require_finite(scores, result=scores)
    # These are the positive class's scores, also where the rule takes the other's margin.
    if (rule.direction == "lower") != thresholded._is_turned:
        scores = graph.add("Neg", scores)
        ours = -ours
        theirs = -theirs
    if column is not None:
        graph.segments = _encoded_segments(graph, transformed, column, rule.segments)
    adjust: Any = np.asarray if scorer.is_exact else functools.partial(graph_thresholds, rule, ours, theirs)
    decision = decisions_of_rule(graph, rule._upright(), scores, adjust)
    exported = graph.finish({"label": (decision, labels), **score_output})
    exported.doc_string = repr(rule)

    their_labels, _ = run(exported, list(features.tensors.values()))
    _check_labels(their_labels, labels, has_close_scores)
    return exported


def _unwrap(clf: Any) -> tuple[list[Any], Any]:
    """Split a fitted classifier into its steps of preprocessing, and the estimator that has the rule."""
    if hasattr(clf, "fit") and not isinstance(clf, type):
        check_is_fitted(clf)
    steps, core, *_ = unwrap(clf)
    if not hasattr(core, "rule_"):
        raise TypeError(
            f"to_onnx needs a classifier with a rule_, and {type(core).__name__} has none. Pass a fitted "
            "ThresholdedClassifier, or a Pipeline or search that ends in one."
        )
    return steps, core


def _predicted_labels(clf: Any, X_sample: Any, rule: DecisionRule) -> Array:
    """Return what `predict` says, in the graph's type. That is text if any label is, even one that the sample lacks."""
    labels = clf.predict(X_sample)
    if rule._task.undecided is not None:
        a_class_and_undecided = as_labels(rule._task.decode(np.array([0, -1])))
        if a_class_and_undecided.dtype == object:
            labels = labels.astype(str)
    return as_labels(labels)


def _segment_column(rule: DecisionRule) -> Any:
    if isinstance(rule.form, Segments) and rule.form.column is None:
        raise ValueError("These segments come from a function, which a graph cannot run. Make them a column of X.")
    return rule.form.column if isinstance(rule.form, Segments) else None


def _encoded_segments(graph: Graph, features: Features, column: Any, names: Array) -> str:
    """Return each row's index among the names, and one past the end for any other."""
    if isinstance(column, str):
        position = (column_names(features.sample) or ()).index(column)
    else:
        position = column
    if features.columns:
        source = features.columns[position]
    else:
        source = next(iter(features.tensors))
    values = graph.columns(source, [0 if features.columns else position])
    if names.dtype.kind in "OU":
        in_sample = features.tensors[source][:, 0 if features.columns else position]
        spellings = _spellings_to_look_up(names.tolist(), in_sample.tolist())
        indices = match_segments(names, np.array(spellings, dtype=object))
        table = {"keys_strings": spellings, "values_int64s": indices.tolist(), "default_int64": len(names)}
        return graph.columns(graph.add("LabelEncoder", values, output=0, domain=ML, **table), 0)
    is_named = graph.cast(graph.add("Equal", graph.cast(values, np.float64), names.astype(np.float64)), np.int64)
    past_the_end = np.array(len(names))
    steps_back = graph.add("MatMul", is_named, len(names) - np.arange(len(names)))
    return graph.add("Sub", past_the_end, steps_back)


def _spellings_to_look_up(names: list[str], in_sample: list[str]) -> list[str]:
    """List spellings for the graph to look up, since it cannot trim text and needs a locale to change its case."""
    spellings = {*names, *in_sample}
    for name in names:
        usual = usual_spellings(name)
        if isinstance(class_key(name), int):
            usual.add(f"{class_key(name)}.0")
        for spelling in usual:
            spellings |= {spelling, f" {spelling}", f"{spelling} ", f" {spelling} "}
    return sorted(spellings)


def _method_in_graph(rule: DecisionRule, model: Any) -> Any:
    """Name the method whose scores the graph gives. It has log odds only where they are the decision scores."""
    if rule.response_method != "log_odds":
        if rule.response_method == "expected_grade":
            return "predict_proba"
        return rule.response_method
    if not hasattr(model, "decision_function"):
        raise ValueError(
            f"The ONNX graph of {type(unwrap(model).model).__name__} gives only probabilities, which would round the "
            "log odds away. Deploy the classifier as a pickle, or fit it with response_method='predict_proba'."
        )
    return "decision_function"


def _in_order_of_rule(graph: Graph, scores: str, model: Any, rule: DecisionRule) -> str:
    """Return the positive class's column, or a column for each of the rule's labels or classes."""
    if rule.classes is None:
        return scores
    classes = rule._task.scored_classes.tolist()
    known = np.asarray(getattr(model, "classes_", classes)).tolist()
    if rule.response_method == "expected_grade":
        return graph.add("MatMul", scores, rule._task.grade_values[[*map(classes.index, known)]])
    missing = [label for label in classes if label not in known]
    if missing:
        raise ValueError(
            f"The model was trained without the class {missing[0]!r}, so it has no score for it. "
            "Fit again with refit=True, or leave that class out."
        )
    return scores_of_rule(graph, rule, scores, [*map(known.index, classes)])


def _close_rows(theirs: Array, ours: Array) -> Array:
    """Say whether all of each row's scores agree, but for rounding."""
    return np.asarray(is_close(theirs, ours).reshape(len(ours), -1).all(axis=1))


def _checked_scores(exported: Any, features: Features, ours: Array, model: Any, rule: DecisionRule) -> Array:
    """Run the graph on the sample, and refuse it unless its scores are the model's."""
    (theirs,) = run(exported, list(features.tensors.values()))
    differs = ~_close_rows(theirs, ours)
    if differs.mean() > _MOST_OTHER_SCORES:
        advice = "Deploy the classifier as a pickle."
        # A converter may go wrong only in its last step, from decision scores to probabilities.
        if rule.kind == "binary" and rule.response_method == "predict_proba" and hasattr(model, "decision_function"):
            advice = "Fit it with response_method='decision_function', or deploy it as a pickle."
        raise ValueError(
            f"The ONNX graph of {type(unwrap(model).model).__name__} does not reproduce its scores: they differ on "
            f"{differs.sum()} of {len(ours)} rows of X_sample, first at row {differs.argmax()}, and by up to "
            f"{np.abs(theirs - ours).max():.2g}. {advice}"
        )
    return theirs


def _check_labels(theirs: Array, ours: Array, has_close_scores: Array) -> None:
    """Refuse a graph that decides the sample differently, unless rounding explains a few rows."""
    differs = (theirs != ours).reshape(len(ours), -1).any(axis=1)
    finding = (
        f"The ONNX graph decides {differs.sum()} of {len(ours)} rows of X_sample differently from predict, "
        f"first row {differs.argmax()}"
    )
    if (differs & ~has_close_scores).any():
        raise ValueError(f"{finding}, because it gives other scores. Deploy the classifier as a pickle.")
    if differs.mean() > _MOST_OTHER_LABELS:
        raise ValueError(f"{finding}, because it rounds differently. Deploy the classifier as a pickle.")
    if differs.any():
        warn(f"{finding}. Their scores are within rounding of the threshold. Expect as small a share of new rows.")
