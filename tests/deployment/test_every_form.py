"""For every form, the rule file and ONNX decide as `predict` does, on a threshold too."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from plugin_threshold import DecisionRule, ThresholdedClassifier
from plugin_threshold.forms import Abstain, Grades, Relative, Segments
from plugin_threshold.metrics import cost_matrix
from plugin_threshold.onnx import to_onnx

PORT = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / "apply_rule.py"))

# Few values, and their neighbours, so that ties and scores on a threshold are common.
VALUES = st.sampled_from([0.0, 0.1, 0.25, 0.3, 0.1 + 0.2, float(np.float32(0.3)), 0.5, 0.6, 1.0])
TRIPLES = st.lists(VALUES, min_size=3, max_size=3)
PAIRS = st.lists(VALUES, min_size=2, max_size=2).map(sorted)
WORDS = ["a'b", "z\\", "é"]
TURNED = {"direction": st.sampled_from(["higher", "lower"])}
LIMITS = {"min_labels": st.integers(0, 2), "max_labels": st.sampled_from([None, 2])}
TWO = {"classes": st.just(WORDS[:2]), "pos_label": st.sampled_from(WORDS[:2]), "difference": st.booleans(), **TURNED}
RULES = {
    "binary": st.builds(DecisionRule, VALUES, **TWO) | st.builds(DecisionRule, VALUES, classes=st.just([False, True])),
    "labels": st.builds(DecisionRule, VALUES | TRIPLES, n_labels=st.just(3), **LIMITS, **TURNED),
    "never": st.builds(DecisionRule, st.tuples(VALUES, st.none(), VALUES), max_labels=st.integers(1, 3), **TURNED),
    "relative": st.builds(
        DecisionRule, VALUES, n_labels=st.just(3), form=st.sampled_from([0, 0.5, 1]).map(Relative), **LIMITS
    ),
    "weights": st.builds(DecisionRule, class_weights=TRIPLES.filter(all))
    | st.builds(DecisionRule, class_offsets=TRIPLES),
    "costs": st.builds(DecisionRule, class_offsets=TRIPLES, costs=st.lists(TRIPLES, min_size=3, max_size=3)),
    "grades": st.builds(DecisionRule, PAIRS, form=st.just("grades"), classes=st.permutations(WORDS), **TURNED),
    "abstain": st.builds(DecisionRule, PAIRS, form=st.just("abstain"), **TWO)
    | st.builds(DecisionRule, PAIRS, form=st.just("abstain")),
    "top class": st.builds(DecisionRule, VALUES, form=st.just(Abstain("?")), classes=st.just(WORDS)),
    "segments": st.builds(DecisionRule, PAIRS, segments=st.just(WORDS[1::-1]), shared_threshold=VALUES, **TWO),
}
# The last word is a segment that the rule lacks, and a batch of nothing else is refused.
ROWS = st.lists(st.tuples(TRIPLES, st.sampled_from(WORDS)), min_size=1, max_size=20).filter(
    lambda rows: any(segment != WORDS[-1] for _, segment in rows)
)
pytestmark = pytest.mark.filterwarnings("ignore:Tuning never saw")


def decisions(rule, rows, dtype):
    """The rule's columns of scores, the segments, and what `predict` says."""
    n_columns = 2 if rule.difference else 1 if rule._task.has_one_score else 3
    scores, segments = np.array([row for row, _ in rows], dtype=dtype)[:, :n_columns], [name for _, name in rows]
    return scores, segments, rule.predict(scores, segments=None if rule.segments is None else segments).tolist()


@pytest.mark.parametrize("form", RULES)
@given(st.data(), ROWS, st.sampled_from([np.float32, np.float64]))
def test_the_documented_format_is_enough_to_decide(form, tmp_path, data, rows, dtype):
    (rule := data.draw(RULES[form])).save(tmp_path / "rule.json")
    content = json.loads((tmp_path / "rule.json").read_bytes(), parse_constant=pytest.fail)
    scores, segments, expected = decisions(rule, rows, dtype)
    each = (row[0] if len(row) == 1 else row for row in scores.tolist())
    assert [PORT["decide"](content, *pair) for pair in zip(each, segments, strict=True)] == expected
    assert DecisionRule.load(tmp_path / "rule.json") == rule


FEATURES, CLASS = make_classification(500, 5, n_informative=4, n_redundant=0, n_classes=3, flip_y=0.2, random_state=0)
X = np.c_[FEATURES, np.arange(500) % 3].astype(np.float32)
LABELS = np.eye(3, dtype=int)[CLASS] | (FEATURES[:, :3] > 1.5)
FOREST = RandomForestClassifier(10, random_state=0)
ZONE = {"metric": "abstain_rate", "constraints": ["fnr <= 0.1", "fpr <= 0.1"]}
MODELS = {
    "lower": (FOREST, CLASS > 0, {"direction": "lower", "metric": "recall", "constraints": "flag_rate <= 0.5"}),
    "grades": (DecisionTreeRegressor(max_depth=2), CLASS, {"form": "grades"}),
    "grades, lower": (Ridge(), CLASS, {"form": "grades", "direction": "lower", "metric": "balanced_accuracy"}),
    "expected grade": (LogisticRegression(), np.array(WORDS)[CLASS], {"form": Grades(WORDS[::-1])}),
    "abstain": (FOREST, CLASS > 0, {"form": Abstain("review"), "pos_label": False, **ZONE}),
    "top class": (
        FOREST,
        CLASS,
        {"form": "abstain", "metric": "precision_micro", "constraints": "abstain_rate <= 0.3"},
    ),
    "segments": (FOREST, CLASS > 0, {"form": Segments(5)}),
    "relative": (FOREST, LABELS, {"form": Relative(0.5), "min_labels": 1, "max_labels": 2}),
    "max_labels": (FOREST, LABELS, {"metric": "f1_macro", "max_labels": 1}),
    "never": (LogisticRegression(), LABELS, {"constraints": {1: "precision >= 2"}, "on_infeasible": "never"}),
    "costs": (FOREST, CLASS, {"metric": cost_matrix([[0, 1, 1], [2, 0, 1], [1, 3, 0]])}),
}


@pytest.mark.filterwarnings("ignore:The scores run the wrong way")
@pytest.mark.parametrize(("model", "y", "options"), MODELS.values(), ids=MODELS)
def test_onnx(model, y, options):
    pytest.importorskip("skl2onnx")
    clf = ThresholdedClassifier(model, cv=0.3, **options).fit(X, y)
    rule, new = clf.rule_, np.r_[X, X[:50] + np.float32(1)]
    if rule.threshold is not None and model is FOREST:
        # A forest's scores are tenths, so many rows now lie on a threshold.
        rule.threshold = np.round(rule.threshold, 1) if np.ndim(rule.threshold) else round(rule.threshold, 1)
    session = pytest.importorskip("onnxruntime").InferenceSession(to_onnx(clf, X[:50]).SerializeToString())
    assert session.run(None, {"X": new})[0].astype(str).tolist() == clf.predict(new).astype(str).tolist()


def test_onnx_reads_segments_that_the_model_does_not_use():
    pytest.importorskip("skl2onnx")
    frame = pd.DataFrame({"a": FEATURES[:, 0], "label": np.array(WORDS, dtype=object)[np.arange(500) % 3]})
    model = make_pipeline(make_column_transformer(("passthrough", ["a"])), LogisticRegression())
    clf = ThresholdedClassifier(model, "mcc", form=Segments("label"), search="exhaustive").fit(frame, CLASS > 0)
    session = pytest.importorskip("onnxruntime").InferenceSession(to_onnx(clf, frame).SerializeToString())
    frame.loc[:99, "label"] = "new"
    assert np.array_equal(session.run(None, {name: frame[[name]].to_numpy() for name in frame})[0], clf.predict(frame))
    with pytest.raises(ValueError, match="come from a function"):
        to_onnx(clf.set_params(form=Segments(lambda X: X["label"])).fit(frame, CLASS > 0), frame)


def test_onnx_takes_a_grade_that_the_model_never_saw():
    runtime = pytest.importorskip("onnxruntime")
    clf = ThresholdedClassifier(LogisticRegression(), "linear_kappa", form=Grades([0, 5, 1, 2])).fit(X, CLASS)
    session = runtime.InferenceSession(to_onnx(clf, X).SerializeToString())
    assert session.run(["label"], {session.get_inputs()[0].name: X})[0].tolist() == clf.predict(X).tolist()


@pytest.mark.parametrize(
    ("rule", "scores", "segment"),
    [
        (DecisionRule([None, 0.5], segments=["a", "b"], shared_threshold=0.1), 0.9, "a"),
        (DecisionRule(0.5, classes=["a", "none", "z"], form=Abstain("none")), [0.2, 0.9], None),
        (DecisionRule(0.5, classes=["a", "none", "z"], form=Abstain("none")), [0.2, 0.4], None),
        (DecisionRule(0.5, n_labels=3, min_labels=2), [-np.inf, 0.1, -np.inf], None),
    ],
)
def test_the_port_knows_what_is_never_flagged_or_has_no_score(rule, scores, segment):
    (expected,) = rule.predict([scores], segments=segment and [segment]).tolist()
    assert PORT["decide"](rule.to_dict(), scores, segment) == expected
