"""Converting a model or a transformer with skl2onnx, in the precision that is closest to scikit-learn."""

import sys
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import StandardScaler

from .._errors import import_optional
from .._types import Array
from ._features import Features
from ._graph import OPSETS, Graph, run

_VECTORIZERS = (CountVectorizer, TfidfVectorizer)
# scikit-learn's default pattern of a word, as the runtime writes it.
_WORD = r"[\p{L}\p{N}_]{2,}"
_AS_GOOD_AS_EXACT = 1e-12
_LONGEST_CAUSE = 300


class _Attempt(NamedTuple):
    model: Any
    dtype: Any
    error: float


def convert(graph: Graph, step: Any, features: Features, expected: Array, options: dict[str, Any]) -> str:
    """Add a step to the graph, and return its last output, which on the sample should be `expected`."""
    skl2onnx = import_optional("skl2onnx", "onnx")
    features, tensors = _with_every_column(graph, features)
    attempts = []
    failure = None
    # Several float64 converters make graphs that do not load, which only a runtime can tell.
    for dtype in (np.float64, np.float32):
        try:
            attempts.append(_attempt(skl2onnx, step, features, expected, options, dtype))
        except Exception as error:  # converters and runtimes raise every kind
            failure = error
        else:
            if attempts[-1].error < _AS_GOOD_AS_EXACT:
                break
    if not attempts:
        cause = " ".join(str(failure).split())[:_LONGEST_CAUSE]
        raise ValueError(
            f"{type(step).__name__} cannot be exported to ONNX. Replace it, register a converter with "
            "skl2onnx.update_registered_converter, or deploy the model in another way with rule_.save. "
            f"The converter said: {cause}"
        ) from failure
    best = min(attempts, key=lambda attempt: attempt.error)
    given = zip(tensors, features.tensors.values(), strict=True)
    return graph.splice(
        best.model, [name if _is_text(values) else graph.cast(name, best.dtype) for name, values in given]
    )


def _with_every_column(graph: Graph, features: Features) -> tuple[Features, list[str]]:
    """Return what to show the converter, and the tensors to feed it.

    Zeros stand in for the columns that were left out, so that the others keep their positions.
    """
    if not features.columns:
        return features, list(features.tensors)
    like, values = next(iter(features.tensors.items()))
    shown = {}
    tensors = []
    for name in features.columns:
        tensors.append(name if name in features.tensors else graph.constant_column(0, like))
        shown[name or tensors[-1]] = features.tensors.get(name, np.zeros((len(values), 1)))
    return features._replace(tensors=shown), tensors


def _attempt(
    skl2onnx: Any, step: Any, features: Features, expected: Array, wanted: dict[str, Any], dtype: Any
) -> _Attempt:
    """Convert a step for numbers of one `dtype`, and measure how far its graph is from the `expected` output."""
    types = import_optional("skl2onnx.common.data_types", "onnx")
    number_type = types.DoubleTensorType if dtype is np.float64 else types.FloatTensorType
    inputs = []
    declared = []
    for name, values in features.tensors.items():
        shape = [None, *values.shape[1:]]
        if _is_text(values):
            inputs.append(values)
            declared.append((name, types.StringTensorType(shape)))
        else:
            inputs.append(values.astype(dtype))
            declared.append((name, number_type(shape)))
    with warnings.catch_warnings(action="ignore"):
        model = _convert_with_known_options(skl2onnx, step, declared, wanted)

    output = np.asarray(run(model, inputs)[-1])
    if expected.ndim == 1:  # the decision score of the second class
        output = output.reshape(len(output), -1)[:, -1]
    if output.shape != expected.shape:
        raise ValueError(f"Its graph gives the shape {output.shape}, not {expected.shape}.")
    expected = np.nan_to_num(expected)
    distance = np.abs(np.nan_to_num(output) - expected) / (1 + np.abs(expected))
    return _Attempt(model, dtype, float(distance.mean()))


def _convert_with_known_options(skl2onnx: Any, step: Any, declared: list[Any], wanted: dict[str, Any]) -> Any:
    """Convert without the options that a converter refuses, as LinearSVC's does zipmap."""
    try:
        options = _options_by_class(step) | ({id(step): wanted} if wanted else {})
        return skl2onnx.convert_sklearn(step, initial_types=declared, options=options, target_opset=dict(OPSETS))
    except NameError as error:
        known = {name: value for name, value in wanted.items() if f"Option '{name}'" not in str(error)}
        if known == wanted:
            raise
        return _convert_with_known_options(skl2onnx, step, declared, known)


def _options_by_class(step: Any) -> dict[Any, dict[str, Any]]:
    """List the options that bring the converters closer to scikit-learn than their defaults do."""
    # By default the scaler multiplies by a reciprocal, whose last bit can send a row down another branch of a tree.
    options: dict[Any, dict[str, Any]] = {StandardScaler: {"div": "div"}}
    for_text = {}
    if sys.platform == "linux":  # by default, lowering the case of text needs a locale that most containers lack
        for_text["locale"] = "C.UTF-8"
    # By default a word may be one letter long, and ends at a letter with an accent.
    vectorizers = [part for part in parts_of(step) if isinstance(part, _VECTORIZERS)]
    default_pattern = CountVectorizer().token_pattern
    splits_as_usual = all(part.analyzer == "word" and part.token_pattern == default_pattern for part in vectorizers)
    if vectorizers and splits_as_usual:
        for_text["tokenexp"] = _WORD
    return options | dict.fromkeys(_VECTORIZERS, for_text)


def parts_of(step: Any) -> list[Any]:
    """Return a step, and all that it holds as parameters, however deep."""
    if not hasattr(step, "get_params"):
        return [step]
    return [step, *step.get_params(deep=True).values()]


def _is_text(values: Array) -> bool:
    return values.dtype.kind == "O"
