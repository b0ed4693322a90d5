"""Segments that cannot meet their target, and are then never flagged."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from plugin_threshold import (
    DecisionRule,
    InfeasibleError,
    ThresholdedClassifier,
    assess_rule,
    assess_threshold,
    find_threshold,
)
from plugin_threshold.forms import Segments

GOAL = {"metric": "recall", "constraints": "each(precision) >= 0.9"}


def rows(seed):
    random = np.random.default_rng(seed)
    species = np.repeat(["owl", "tit", "wren"], 400)
    scores = random.random(1200).round(2)
    y = random.random(1200) < np.where(species == "tit", 0.5 * (scores < 0.9), 1.5 * scores)
    return y.astype(int), scores, species


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("average", ["auto", "macro"])
@pytest.mark.parametrize(("sign", "direction"), [(1, "higher"), (-1, "lower")])
def test_the_others_get_their_own_thresholds(seed, average, sign, direction):
    y, scores, species = rows(seed)
    scores = sign * scores
    options = {"segments": species, "average": average, "direction": direction, **GOAL}
    with pytest.raises(InfeasibleError, match=r"'tit'.*on_infeasible='never'"):
        find_threshold(y, scores, **options)
    result = find_threshold(y, scores, on_infeasible="never", **options)
    assert result.infeasible == result.to_dict()["infeasible"] == ["tit"]

    predicted = DecisionRule.from_dict(result.rule.to_dict()).predict(scores, segments=species)
    assert not predicted[species == "tit"].any()
    for name in ("owl", "wren"):
        own = species == name
        alone = find_threshold(y[own], scores[own], "recall", constraints="precision >= 0.9", direction=direction)
        assert predicted[own] @ y[own] == alone.confusion.tp


def test_the_target_is_judged_on_the_segments_that_are_flagged():
    y, scores, species = rows(0)
    tuned = assess_threshold(y, scores, segments=species, on_infeasible="never", **GOAL)
    assert "Never flag 'tit'" in str(tuned)
    assert tuned.targets == {"each(precision) >= 0.9": "unclear"}
    easier = assess_rule(tuned.result, *rows(1)[:2], segments=species, constraints="each(precision) >= 0.7")
    assert easier.targets == {"each(precision) >= 0.7": "met"}


def test_with_a_population():
    y, scores, species = rows(0)
    labelled = slice(None, None, 3)
    options = {"segments": species[labelled], "population": (scores, species), "on_infeasible": "never", **GOAL}
    result = find_threshold(y[labelled], scores[labelled], **options)
    assert result.infeasible == ["tit"]
    assert y[result.predict(scores, segments=species) == 1].mean() == pytest.approx(0.9, abs=0.04)
    assert assess_threshold(y[labelled], scores[labelled], **options).result.rule == result.rule


def test_it_needs_a_target_on_each_segment():
    y, scores, species = rows(0)
    with pytest.raises(ValueError, match=r"each\(precision\)"):
        find_threshold(y, scores, "recall", constraints="precision >= 0.9", segments=species, on_infeasible="never")


def test_sql_and_onnx_flag_no_row_of_such_a_segment():
    pytest.importorskip("sqlglot")
    onnxruntime = pytest.importorskip("onnxruntime")
    from plugin_threshold.onnx import to_onnx

    y, scores, species = rows(0)
    X = np.column_stack([scores, np.unique(species, return_inverse=True)[1]])
    clf = ThresholdedClassifier(LogisticRegression(), form=Segments(1), on_infeasible="never", **GOAL).fit(X, y)
    assert clf.result_.infeasible == [1]
    assert clf.score(X, y) > 0.3
    session = onnxruntime.InferenceSession(to_onnx(clf, X).SerializeToString())
    np.testing.assert_array_equal(session.run(["label"], {session.get_inputs()[0].name: X})[0], clf.predict(X))

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (p, s)")
        database.executemany("INSERT INTO t VALUES (?, ?)", zip(clf.predict_proba(X)[:, 1], X[:, 1], strict=True))
        decided = database.execute(f"SELECT {clf.rule_.to_sql('p', segment='s')} FROM t").fetchall()
    assert np.ravel(decided).tolist() == clf.predict(X).tolist()
