"""Rows that have no score, and a true class that has no column."""

import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef, recall_score

from plugin_threshold import (
    DecisionRule,
    InfeasibleError,
    OnlineThreshold,
    ThresholdedClassifier,
    assess_rule,
    assess_threshold,
    check_drift,
    find_threshold,
    threshold_curve,
)
from plugin_threshold.forms import Abstain

NONE = Abstain("none")


def detections(seed, shape=200):
    random = np.random.default_rng(seed)
    scores = random.random(shape).round(2)
    y = (random.random(shape) < scores).astype(int)
    scores[random.random(shape) < np.where(y, 0.4, 0.05)] = -np.inf
    return y, scores


def thresholds_of(scores):
    return [*np.unique(scores[np.isfinite(scores)]), 2.0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("metric", "function"), [("f1", f1_score), ("mcc", matthews_corrcoef), (None, f1_score)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_missed_positive_is_a_false_negative_at_every_threshold(seed, metric, function, sign):
    y, scores = detections(seed)
    weight = np.random.default_rng(seed).random(len(y)) if seed else None
    direction = "higher" if sign > 0 else "lower"
    result = find_threshold(y, sign * scores, metric or function, direction=direction, sample_weight=weight)
    best = max(function(y, scores >= threshold, sample_weight=weight) for threshold in thresholds_of(scores))
    predicted = result.predict(sign * scores)
    assert result.value == pytest.approx(best)
    assert function(y, predicted, sample_weight=weight) == pytest.approx(best)
    assert not predicted[np.isinf(scores)].any()


@pytest.mark.parametrize("search", ["exhaustive", "smooth", "gradient"])
def test_many_rows_and_every_search(search):
    y, scores = detections(0, 30_000)
    result = find_threshold(y, scores, search=search)
    assert result.value == pytest.approx(f1_score(y, scores >= result.threshold))
    assert result.value == pytest.approx(threshold_curve(y, scores, "f1")["f1"].max(), abs=0.003)


def test_a_recall_that_needs_the_missed_rows_is_out_of_reach():
    y, scores = detections(0)
    reachable = recall_score(y, np.isfinite(scores))
    assert threshold_curve(y, scores, "recall")["recall"][0] == pytest.approx(reachable)
    with pytest.raises(InfeasibleError, match=f"reachable is {reachable:.6g}"):
        find_threshold(y, scores, "precision", constraints="recall >= 0.9")


def test_missed_rows_in_segments():
    y, scores = detections(1, 90)
    segments = np.arange(90) % 3
    scores[segments == 2] = -np.inf
    result = find_threshold(y, scores, segments=segments)
    pairs = [(a, b) for a in thresholds_of(scores[segments == 0]) for b in thresholds_of(scores[segments == 1])]
    flagged = np.array([scores >= np.array([a, b, 0])[segments] for a, b in pairs])
    assert result.value == pytest.approx((2 * (flagged @ y) / (flagged.sum(axis=1) + y.sum())).max())


def test_missed_rows_are_never_left_undecided():
    y, scores = detections(0)
    result = find_threshold(y, scores, "error_rate", form="abstain", constraints="abstain_rate <= 0.5")
    predicted = result.predict(scores)
    assert (predicted[np.isinf(scores)] == 0).all()
    assert result.value == pytest.approx(np.mean(predicted == 1 - y))


@pytest.mark.parametrize("options", [{}, {"min_labels": 2}, {"average": "macro"}, {"average": "samples"}])
def test_missed_cells_of_a_label_matrix(options):
    y, scores = detections(0, (80, 3))
    result = find_threshold(y, scores, **options)
    predicted = result.predict(scores)
    assert isinstance(predicted, np.ndarray)
    assert not predicted[np.isinf(scores)].any()
    assert result.value == pytest.approx(
        f1_score(y, predicted, average=options.get("average", "micro"), zero_division=0)
    )


def test_missed_rows_are_judged_and_streamed():
    y, scores = detections(0, 600)
    result = find_threshold(y, scores)
    assert assess_rule(result.rule, y, scores).estimate == pytest.approx(result.value)
    assessment = assess_threshold(y, scores)
    assert assessment.estimate == pytest.approx(result.value, abs=0.02)
    assert assessment.baseline == pytest.approx(f1_score(y, scores >= 0.5))
    online = OnlineThreshold()
    for rows in np.split(np.arange(600), 30):
        online.update(y[rows], scores[rows])
    assert online.threshold == result.threshold


def test_a_large_file_with_missed_rows(tmp_path):
    y, scores = detections(0, 2_200_000)
    np.save(tmp_path / "scores.npy", scores)
    assert find_threshold(y, np.load(tmp_path / "scores.npy", mmap_mode="r")).rule == find_threshold(y, scores).rule


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda y, s: find_threshold(y, -s), "direction='lower'"),
        (lambda y, s: find_threshold(y, s, direction="lower"), "infinite at row"),
        (lambda y, s: find_threshold(y, np.full(len(y), -np.inf)), "Every score is infinite"),
        (lambda y, s: find_threshold(y, np.column_stack([s, s])), "one column of scores"),
        (lambda y, s: find_threshold(y, s, form="grades"), "for two classes"),
        (lambda y, s: find_threshold(y, s, population=s), "one finite score"),
        (lambda y, s: check_drift(y, s, s[np.isfinite(s)]), "one finite score"),
    ],
)
def test_other_infinities_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(*detections(0))


def routes(seed, names=("billing", "login", "shipping"), n_rows=300):
    random = np.random.default_rng(seed)
    y = random.choice([*names, "none"], n_rows)
    similarity = random.normal(0.3, 0.15, (n_rows, len(names))) + 0.3 * (y[:, None] == np.array(names))
    return y, similarity.round(2)


def route(similarity, threshold, names=("billing", "login", "shipping")):
    return np.where(similarity.max(axis=1) >= threshold, np.array(names)[similarity.argmax(axis=1)], "none")


@pytest.mark.parametrize("names", [("billing", "login", "shipping"), ("a", "z")])
@pytest.mark.parametrize(
    ("metric", "function"),
    [
        ("accuracy", accuracy_score),
        ("mcc", matthews_corrcoef),
        ("f1_macro", lambda y, p: f1_score(y, p, average="macro")),
    ],
)
def test_none_of_these_is_a_class(names, metric, function):
    y, similarity = routes(0, names)
    result = find_threshold(y, similarity, metric, form=NONE)
    best = max(function(y, route(similarity, threshold, names)) for threshold in thresholds_of(similarity))
    assert result.value == pytest.approx(best)
    rule = DecisionRule.from_dict(result.rule.to_dict())
    np.testing.assert_array_equal(rule.predict(similarity), route(similarity, result.threshold, names))
    assert function(y, rule.predict(pd.DataFrame(similarity, columns=names).iloc[:, ::-1])) == pytest.approx(best)


def test_none_of_these_under_a_target_and_assessed():
    y, similarity = routes(1)
    free = find_threshold(y, similarity, "recall_macro", form=NONE)
    assessment = assess_threshold(y, similarity, "accuracy", form=NONE, constraints="recall_macro >= 0.6")
    assert 0.6 <= recall_score(y, assessment.result.predict(similarity), average="macro") <= free.value + 1e-12
    assert assessment.baseline == pytest.approx(accuracy_score(y, route(similarity, -1)))
    assert set(assessment.table()["label"]) == {None, *y}


def test_a_rule_that_never_saw_the_class_is_judged_on_it():
    y, similarity = routes(2)
    rule = DecisionRule(0.5, classes=["billing", "login", "shipping"], form=NONE)
    assert assess_rule(rule, y, similarity, "accuracy").estimate == accuracy_score(y, route(similarity, 0.5))
    assert len(rule.classes) == 3


def test_a_class_with_a_column_cannot_also_abstain():
    y, similarity = routes(0)
    with pytest.raises(ValueError, match="cannot also mean undecided"):
        find_threshold(y, np.column_stack([similarity, similarity[:, 0]]), "accuracy", form=NONE)
    with pytest.raises(ValueError, match="cannot also mean undecided"):
        ThresholdedClassifier(LogisticRegression(), "accuracy", form=NONE).fit(similarity, y)
    with pytest.raises(ValueError, match="means none of the others"):
        find_threshold(y, similarity, "accuracy")
    with pytest.raises(ValueError, match="'none' is a true class"):
        find_threshold(y, similarity, "accuracy", form=NONE, constraints="abstain_rate <= 0.3")


def open_set():
    X, y = make_blobs(600, centers=[(0, 4), (4, -2), (-4, -2), (0, 0)], cluster_std=1.3, random_state=0)
    y = np.where(y == 3, -1, y)
    model = LogisticRegression(C=0.05).fit(X[y >= 0], y[y >= 0])
    return ThresholdedClassifier(FrozenEstimator(model), "accuracy", form="abstain").fit(X, y), model, X, y


def test_a_frozen_model_may_lack_the_class():
    clf, model, X, y = open_set()
    assert clf.threshold_ == find_threshold(y, model.predict_proba(X), "accuracy", form="abstain").threshold
    clf = pickle.loads(pickle.dumps(clf))
    assert clf.score(X, y) == pytest.approx(accuracy_score(y, clf.predict(X)))
    assert clf.score(X, y) > 0.8
    np.testing.assert_array_equal(clf.classes_[clf.decision_function(X).argmax(axis=1)], clf.predict(X))


def test_onnx_agrees_on_the_class_that_has_no_column():
    onnxruntime = pytest.importorskip("onnxruntime")
    from plugin_threshold.onnx import to_onnx

    clf, _, X, _ = open_set()
    session = onnxruntime.InferenceSession(to_onnx(clf, X).SerializeToString())
    np.testing.assert_array_equal(session.run(["label"], {session.get_inputs()[0].name: X})[0], clf.predict(X))


def test_sql_agrees_on_the_class_that_has_no_column():
    pytest.importorskip("sqlglot")
    y, similarity = routes(0)
    rule = find_threshold(y, similarity, "accuracy", form=NONE).rule
    names = ["billing", "login", "shipping"]
    database = sqlite3.connect(":memory:")
    pd.DataFrame(similarity, columns=names).to_sql("t", database)
    decided = database.execute(f"SELECT {rule.to_sql(names[::-1])} FROM t").fetchall()
    database.close()
    assert [label for (label,) in decided] == rule.predict(similarity).tolist()


def test_a_named_column_may_be_for_a_class_that_no_row_has():
    random = np.random.default_rng(0)
    y = random.choice(["a", "b", "c", "none"], 400)
    scores = random.normal(0.3, 0.1, (400, 4)) + 0.3 * (y[:, None] == np.array([*"abcd"]))
    result = find_threshold(y, pd.DataFrame(scores, columns=[*"abcd"]), "accuracy", form=Abstain("none"))
    assert result.rule.classes.tolist() == [*"abcd", "none"]
    assert result.value == pytest.approx(np.mean(result.predict(scores) == y))
    with pytest.raises(ValueError, match="pass a frame"):
        find_threshold(y, scores, "accuracy", form=Abstain("none"))
