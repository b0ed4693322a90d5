"""Which columns of a frame become inputs of the graph, and what the outputs are then called."""

import datetime

import numpy as np
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from plugin_threshold import ThresholdedClassifier
from plugin_threshold.onnx import to_onnx

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pytest.importorskip("skl2onnx")

N = 120
A, B, C = np.random.default_rng(0).normal(size=(3, N))
Y = A - B > 0.5
DATES = np.datetime64("2020-01-01", "ms") + np.arange(N).astype("timedelta64[D]")
OUTPUTS = ["label", "label_score"]
NO_TENSORS = {
    "date": DATES,
    "day": DATES.astype("datetime64[D]").tolist(),
    "zoned": [day.replace(tzinfo=datetime.UTC) for day in DATES.tolist()],
    "duration": DATES - DATES[0],
    "note": ["text", None] * (N // 2),
    "items": [[1, 2], []] * (N // 2),
}


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def make_frame(request):
    return request.param


def scaling(columns):
    return make_column_transformer((StandardScaler(), columns))


def tuned(*steps):
    return ThresholdedClassifier(make_pipeline(*steps, LogisticRegression()), cv=0.3)


def exported_names(clf, frame):
    """The names of the inputs and the outputs, once the graph has agreed on rows that the export did not see."""
    expected = clf.predict(frame)
    exported = to_onnx(clf, frame[:4])
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    inputs = [given.name for given in session.get_inputs()]
    labels, scores = session.run(None, {name: np.asarray(frame[name])[:, None] for name in inputs})
    assert labels.tolist() == expected.tolist()
    assert scores.dtype == np.float64
    return inputs, [output.name for output in session.get_outputs()]


def test_unused_columns_are_left_out_only_if_they_cannot_be_inputs(make_frame):
    spare = {"spare": C, "word": ["x"] * N}
    frame = make_frame({"label": Y, "a": A, **NO_TENSORS, "": C, "label_score": C, **spare, "b": B})
    assert exported_names(tuned(scaling(["a", "b"])).fit(frame, Y), frame) == (["a", "spare", "word", "b"], OUTPUTS)


def test_unused_categories_and_nullable_columns():
    frame = pd.DataFrame({"a": A, "kind": pd.Categorical(["x", "y"] * (N // 2))}).assign(
        holes=pd.Categorical(NO_TENSORS["note"]),
        bins=pd.cut(C, 3),
        flag=pd.array([True, None] * (N // 2), dtype="boolean"),
        month=pd.period_range("2020-01", periods=N, freq="M"),
    )
    assert exported_names(tuned(scaling(["a"])).fit(frame, Y), frame) == (["a", "kind"], OUTPUTS)


@pytest.mark.parametrize(
    "picker",
    [
        scaling([2, 3]),
        scaling([-1, -2]),
        scaling(np.array([2, 3])),
        scaling(slice(2, None)),
        scaling(slice("a", "b")),
        scaling([False, False, True, True]),
        scaling(lambda frame: np.isin(frame.columns, ["a", "b"])),
        make_column_transformer(("drop", ["date", "label"]), (OneHotEncoder(), []), remainder="passthrough"),
    ],
    ids=["positions", "from the end", "array", "slice", "slice of names", "mask", "function", "remainder"],
)
@pytest.mark.filterwarnings(r"ignore:\s*The format of the columns of the 'remainder'")
def test_every_way_to_select(picker):
    frame = pd.DataFrame({"date": DATES, "label": Y, "a": A, "b": B})
    clf = tuned(picker).fit(frame, Y)
    before = repr(clf.estimator_[0].transformers_)
    assert exported_names(clf, frame) == (["a", "b"], OUTPUTS)
    assert repr(clf.estimator_[0].transformers_) == before


def test_selectors_by_type():
    frame = pd.DataFrame({"date": DATES, "a": A, "kind": pd.Categorical(np.where(B > 0, "x", "y"))})
    picker = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(), make_column_selector(dtype_include="category")),
    )
    assert exported_names(tuned(picker).fit(frame, Y), frame) == (["a", "kind"], OUTPUTS)


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
def test_columns_are_followed_into_models_made_of_others(make_frame):
    frame = make_frame({"date": DATES, "label": Y, "a": A, "b": B})
    first, second = (make_pipeline(scaling([position]), LogisticRegression()) for position in (2, 3))
    both = make_pipeline(scaling(["a", "b"]), RandomForestClassifier(3, random_state=0))
    labels = np.column_stack([Y, A > 0, np.zeros(N)]).astype(int)
    voting = VotingClassifier([("first", first), ("second", second)], voting="soft", flatten_transform=False)
    for clf, y in [
        (make_pipeline(scaling(["a", "b"]), ThresholdedClassifier(LogisticRegression(), cv=0.3)), Y),
        (tuned(make_union(scaling(["a"]), scaling(["b"]))), Y),
        (tuned(make_column_transformer((scaling(["a", "b"]), ["date", "label", "a", "b"]))), Y),
        (ThresholdedClassifier(voting, cv=0.3), Y),
        (ThresholdedClassifier(OneVsRestClassifier(both), cv=0.3), labels),
        (ThresholdedClassifier(first, cv=0.3), labels),
        (ThresholdedClassifier(FrozenEstimator(both.fit(frame, Y))), Y),
    ]:
        assert exported_names(clf.fit(frame, y), frame) == (["a", "b"], OUTPUTS)


@pytest.mark.parametrize(
    ("names", "outputs"),
    [
        (["label", "b"], ["predicted_label", "label_score"]),
        (["a", "label_score"], ["label", "predicted_label_score"]),
        (["label", "predicted_label"], ["predicted_predicted_label", "label_score"]),
        (["variable", "probabilities"], OUTPUTS),
        (["merged_columns", "output_label"], OUTPUTS),
        (["thresholded/Cast1", "thresholded/Cast2"], OUTPUTS),
    ],
    ids=str,
)
def test_a_used_column_keeps_its_name(make_frame, names, outputs):
    frame = make_frame(dict(zip(names, (A, B), strict=True)))
    assert exported_names(tuned(scaling(names)).fit(frame, Y), frame) == (names, outputs)


def test_a_frame_that_is_one_input_keeps_its_column_named_label():
    frame = pd.DataFrame({"label": A, "b": B})
    graph = to_onnx(tuned().fit(frame, Y), frame).graph
    assert [given.name for given in (*graph.input, *graph.output)] == ["X", *OUTPUTS]


@pytest.mark.parametrize("name", ["date", "day", "note"])
def test_a_used_column_that_cannot_be_an_input_is_named(name):
    frame = pd.DataFrame({"a": A, "items": NO_TENSORS["items"], name: NO_TENSORS[name]})
    picker = make_column_transformer((StandardScaler(), ["a"]), (OneHotEncoder(handle_unknown="ignore"), [-1]))
    with pytest.raises(ValueError, match=f"uses the column '{name}'"):
        to_onnx(tuned(picker).fit(frame, Y), frame)


def test_a_used_column_needs_a_name():
    frame = pd.DataFrame({"a": A, "": B})
    with pytest.raises(ValueError, match="name is empty"):
        to_onnx(tuned(scaling(["a", ""])).fit(frame, Y), frame)
