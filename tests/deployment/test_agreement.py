"""A rule file, a pickle, the command and an ONNX graph all decide as `predict` does, at the cut too."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from plugin_threshold import DecisionRule, ThresholdedClassifier
from plugin_threshold._cli.main import main
from plugin_threshold.onnx import to_onnx

PORT = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / "apply_rule.py"))
X, CLASS = make_classification(600, 6, n_informative=4, n_classes=3, flip_y=0.2, random_state=0)
TASKS = {
    "binary": (np.where(CLASS == 1, "fraud", "ok"), {"pos_label": "fraud"}),
    "multilabel": (np.eye(3, dtype=int)[CLASS], {"metric": "f1_macro", "min_labels": 1}),
    "multiclass": (np.array(["ant", "bee", "cat"])[CLASS], {}),
}


@pytest.fixture(scope="module", params=TASKS)
def case(request):
    """A classifier that has rows exactly on its cut, and the scores that its rule takes."""
    y, options = TASKS[request.param]
    forest = RandomForestClassifier(10, random_state=0)
    clf = ThresholdedClassifier(forest, cv=0.3, search="exhaustive", **options).fit(X[:300], y[:300])
    rule, scores = clf.rule_, np.array(clf.predict_proba(X))
    if rule.kind == "multiclass":
        rule.class_weights = np.array([1.0, 2.0, 1.0])
        assert (np.diff(np.sort(scores * rule.class_weights))[:, -1] == 0).any()
        return clf, scores
    scores = scores[:, 0] if rule.kind == "binary" else scores[:, :, 1].T
    rule.threshold = 0.3 if rule.kind == "binary" else np.array([0.3, 0.7, 0.6])
    assert (scores == rule.threshold).any(axis=0).all()
    return clf, scores


def test_rule_file(case, tmp_path):
    clf, scores = case
    clf.rule_.save(tmp_path / "rule.json")
    assert DecisionRule.load(tmp_path / "rule.json").predict(scores).tolist() == clf.predict(X).tolist()
    content = PORT["load_rule"](tmp_path / "rule.json")
    assert [PORT["decide"](content, row) for row in scores.tolist()] == clf.predict(X).tolist()


def test_pickle(case):
    clf, _ = case
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(clf)).predict(X), clf.predict(X), strict=True)


def test_onnx(case):
    pytest.importorskip("skl2onnx")
    clf, _ = case
    session = pytest.importorskip("onnxruntime").InferenceSession(to_onnx(clf, X[:1]).SerializeToString())
    assert session.run(None, {"X": X})[0].tolist() == clf.predict(X).tolist()


def test_command(case, tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    pytest.importorskip("tqdm")
    clf, scores = case
    monkeypatch.chdir(tmp_path)
    clf.rule_.save("rule.json")
    header = "p" if scores.ndim == 1 else "a,b,c"
    np.savetxt("in.csv", scores, delimiter=",", header=header, comments="")
    assert main(["apply", "rule.json", "in.csv", "--score", header, "--output", "out.csv"]) == 0
    written = np.loadtxt("out.csv", dtype=str, delimiter=",", skiprows=1)[:, len(header.split(",")) :]
    assert written.ravel().tolist() == clf.predict(X).astype(str).ravel().tolist()
