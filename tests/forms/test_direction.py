"""With direction="lower", everything is the mirror image of what the negated scores give."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

from plugin_threshold import (
    DecisionRule,
    OnlineThreshold,
    ThresholdedClassifier,
    assess_threshold,
    find_threshold,
    threshold_curve,
)
from tests import oracle

_random = np.random.default_rng(0)
MATRIX = _random.random((300, 3)) < 0.3
MARKERS = (50 + _random.normal(0, 10, MATRIX.shape) - 15 * MATRIX).round()
Y, MARKER = MATRIX[:, 0], MARKERS[:, 0]
CASES = {
    "binary": (Y, MARKER, {"metric": "precision", "constraints": "recall >= 0.9", "confidence": 0.9}),
    "shared": (MATRIX, MARKERS, {"min_labels": 1, "max_labels": 2}),
    "sparse": (MATRIX, sparse.csr_array(MARKERS * (MARKERS < 50)), {"metric": "f1_macro"}),
    "grades": (MATRIX.sum(axis=1), MARKERS.sum(axis=1), {"metric": "quadratic_kappa", "form": "grades"}),
    "abstain": (Y, MARKER, {"metric": "abstain_rate", "form": "abstain", "constraints": ["fnr <= 0.05", "fpr <= 0.1"]}),
    "segments": (Y, MARKER, {"segments": MATRIX[:, 1], "constraints": "gap(recall) <= 0.02"}),
}


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2, max_size=12), st.sampled_from(["f1", "mcc"]))
@pytest.mark.filterwarnings("ignore:The scores run the wrong way")
def test_it_is_the_best_rule_that_flags_low_scores(rows, metric):
    y, scores = np.array(rows).T
    y[:2] = 0, 1
    result = find_threshold(y, scores, metric, direction="lower")
    assert result.value == pytest.approx(
        max(oracle.value(metric, oracle.counts(y, scores <= t)) or 0 for t in range(-1, 6))
    )
    assert np.array_equal(result.predict(scores), scores <= result.threshold)


@pytest.mark.parametrize("search", ["exhaustive", "auto"])
@pytest.mark.parametrize(("y", "scores", "options"), CASES.values(), ids=CASES)
def test_every_form_is_mirrored(y, scores, options, search):
    ours, mirror = (
        assess_threshold(y, s, direction=d, search=search, **options)
        for s, d in ((scores, "lower"), (-scores, "higher"))
    )
    in_order = np.sort if "form" in options else np.asarray
    assert np.array_equal(ours.threshold, in_order(-mirror.threshold))
    assert (ours.result.confusion, ours.interval) == (mirror.result.confusion, mirror.interval)
    assert "or more" not in str(ours)


def test_the_sentence_and_the_rule_are_in_the_users_units():
    assert DecisionRule(55.5, direction="lower").predict([55, 55.5, 56]).tolist() == [1, 1, 0]
    assert "Predict 1 when the score is 2.5 or less." in str(
        assess_threshold([1, 1, 0, 0], [1, 2, 3, 4], direction="lower")
    )


def test_curves_streams_and_files_on_disk(tmp_path, monkeypatch):
    best = find_threshold(Y, MARKER, direction="lower")
    curve = threshold_curve(Y, MARKER, ["recall", "f1"], direction="lower")
    assert (np.diff(curve["threshold"]) > 0).all()
    assert curve["recall"] == pytest.approx([np.mean(MARKER[Y] <= t) for t in curve["threshold"]])
    assert OnlineThreshold(direction="lower").update(Y, MARKER).rule == best.rule
    monkeypatch.setattr("plugin_threshold._find.is_large_file", lambda *_: True)
    np.save(tmp_path / "scores.npy", MARKER)
    assert find_threshold(Y, np.load(tmp_path / "scores.npy", mmap_mode="r"), direction="lower") == best


def test_the_estimators_margins_agree_with_its_decisions():
    X, y = make_classification(200, random_state=0)
    clf = ThresholdedClassifier(
        FrozenEstimator(LinearRegression().fit(X, -y)), "accuracy", form="grades", direction="lower"
    )
    assert clf.fit(X, y).score(X, y) > 0.8
    assert np.array_equal(clf.decision_function(X) > 0, clf.predict(X))


@pytest.mark.parametrize(("y", "form"), [(MATRIX.sum(axis=1) % 3, "auto"), (MATRIX, "relative")])
def test_rules_that_compare_a_rows_scores_refuse_it(y, form):
    with pytest.raises(ValueError, match="compares a row's scores"):
        find_threshold(y, MARKERS, form=form, direction="lower")
