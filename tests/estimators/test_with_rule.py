"""A fitted estimator in production: another rule, its curve, and results as plain values."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

from plugin_threshold import (
    DecisionRule,
    ThresholdedClassifier,
    assess_threshold,
    check_drift,
    compare_models,
    find_threshold,
    threshold_curve,
)
from plugin_threshold.forms import Segments

X, y = make_classification(3000, weights=[0.85], flip_y=0.05, random_state=0)
MODEL = LogisticRegression().fit(X[:1000], y[:1000])
P = MODEL.predict_proba(X)[:, 1]


def fitted(**options):
    return ThresholdedClassifier(FrozenEstimator(MODEL), **options).fit(X, y)


def test_a_bare_threshold_gives_a_copy_that_shares_the_model():
    clf = fitted()
    before = pickle.dumps(clf)
    shipped = clf.with_rule(0.7)
    assert shipped.estimator_ is clf.estimator_
    assert pickle.dumps(clf) == before
    for each in (shipped, pickle.loads(pickle.dumps(shipped))):
        assert each.threshold_ == 0.7
        np.testing.assert_array_equal(each.predict(X), P >= 0.7)
        np.testing.assert_array_equal(each.decision_function(X) > 0, P >= 0.7)
        for value in (each.best_score_, each.score(X, y), each.assess().estimate, each.assess(X, y).estimate):
            assert value == pytest.approx(f1_score(y, P >= 0.7))
        assert "tuned it" not in str(each.assess())
    assert shipped.fit(X, y).assess().cross_validated
    assert shipped.threshold_ == clf.threshold_


def test_the_rule_of_a_drift_goes_in():
    clf = fitted()
    new = X[(y == 1) | (np.arange(len(y)) % 6 == 0)]
    drift = clf.check_drift(new)
    shipped = clf.with_rule(drift.rule)
    assert shipped.threshold_ == drift.rule.threshold < clf.threshold_
    np.testing.assert_array_equal(shipped.predict(new), drift.rule.predict(MODEL.predict_proba(new)))


def test_a_guarantee_does_not_pass_to_another_threshold():
    clf = fitted(metric="precision", constraints="recall >= 0.5", confidence=0.9)
    shipped = clf.with_rule(0.99)
    assert shipped.rule_.confidence is None
    assert shipped.assess().targets == {"recall >= 0.5": "missed"}


def test_a_rule_of_another_form_or_from_a_file(tmp_path):
    rule = find_threshold(y, P, "error_rate", form="abstain", constraints="abstain_rate <= 0.1").rule
    rule.save(tmp_path / "rule.json")
    shipped = fitted().with_rule(tmp_path / "rule.json")
    np.testing.assert_array_equal(shipped.predict(X), rule.predict(P))
    assert shipped.assess(X, y).table(["abstain_rate"])["estimate"] == [np.mean(rule.predict(P) == -1)]


def test_thresholds_stay_in_the_units_of_threshold_for_the_first_class():
    names = np.where(y, "fraud", "ok")
    clf = ThresholdedClassifier(FrozenEstimator(LinearSVC().fit(X, names)), pos_label="fraud").fit(X, names)
    margin = -clf.estimator_.decision_function(X)
    assert clf.with_rule(0.25).threshold_ == 0.25
    np.testing.assert_array_equal(clf.with_rule(0.25).predict(X) == "fraud", margin >= 0.25)
    np.testing.assert_array_equal(clf.with_rule(clf.rule_).predict(X), clf.predict(X))
    curve = clf.threshold_curve("f1")
    for name, values in threshold_curve(y, margin, "f1").items():
        np.testing.assert_allclose(curve[name], values)


def test_thresholds_of_labels():
    features, labels = make_multilabel_classification(300, n_classes=3, random_state=0)
    clf = ThresholdedClassifier(LogisticRegression(), "f1_macro").fit(features, pd.DataFrame(labels, columns=[*"abc"]))
    scores = clf.predict_proba(features)
    for thresholds in (0.4, [0.2, 0.5, 0.7]):
        np.testing.assert_array_equal(clf.with_rule(thresholds).predict(features), scores >= thresholds)
    with pytest.raises(ValueError, match="other classes"):
        clf.with_rule(DecisionRule([0.2, 0.5, 0.7], label_names=[*"cba"]))
    with pytest.raises(ValueError, match="number of labels"):
        clf.with_rule([0.2, 0.5])
    curve = clf.threshold_curve(["f1_macro"], features, labels)
    np.testing.assert_array_equal(curve["f1_macro"], threshold_curve(labels, scores, "f1_macro")["f1_macro"])


def test_thresholds_of_segments():
    side = X[:, 0] > 0
    clf = fitted(form=Segments(lambda features: features[:, 0] > 0))
    np.testing.assert_array_equal(clf.with_rule([0.2, 0.6]).predict(X), np.where(side, 0.6, 0.2) <= P)
    np.testing.assert_array_equal(clf.with_rule(0.3).predict(X), P >= 0.3)
    np.testing.assert_array_equal(clf.with_rule(DecisionRule(0.3)).predict(X), P >= 0.3)
    np.testing.assert_array_equal(clf.threshold_curve("f1")["f1"], threshold_curve(y, P, "f1")["f1"])
    with pytest.raises(ValueError, match="not their column"):
        fitted().with_rule(clf.rule_)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (DecisionRule(0.3, classes=["no", "yes"]), "other classes: it predicts the classes 'no', 'yes'"),
        (DecisionRule(0.3, pos_label=0), "other classes"),
        (DecisionRule(0.3, n_labels=2), "other classes"),
        (DecisionRule(0.3, direction="lower"), "another kind of score"),
        (DecisionRule(0.3, response_method="decision_function"), "another kind of score"),
        (find_threshold(y, MODEL.decision_function(X)), "another kind of score"),
        (35, r"lies in \[0, 1\]"),
        (np.nan, "finite number"),
        ([0.2, 0.4], "one threshold"),
    ],
)
def test_a_rule_that_does_not_fit_names_the_cause(rule, cause):
    with pytest.raises(ValueError, match=cause):
        fitted().with_rule(rule)


def test_the_curve_of_the_held_out_scores_or_of_given_rows():
    clf = fitted(search="exhaustive")
    for curve, rows in [(clf.threshold_curve(), slice(None)), (clf.threshold_curve(X=X[:99], y=y[:99]), slice(99))]:
        for name, values in threshold_curve(y[rows], P[rows]).items():
            np.testing.assert_allclose(curve[name], values)
    assert pickle.loads(pickle.dumps(clf)).threshold_curve("f1")["f1"].max() == pytest.approx(clf.best_score_)
    with pytest.raises(NotFittedError):
        ThresholdedClassifier(MODEL).threshold_curve()


@pytest.mark.parametrize(("name", "ours"), [("best_threshold_", "Read threshold_"), ("cv_results_", "threshold_curve")])
def test_the_names_of_scikit_learns_tuner_point_to_ours(name, ours):
    clf = fitted()
    with pytest.raises(AttributeError, match=ours):
        getattr(clf, name)
    with pytest.raises(AttributeError, match=ours):
        setattr(clf, name, 0.3)
    with pytest.raises(AttributeError, match="with_rule"):
        clf.threshold_ = 0.3


def test_every_result_is_plain_json():
    result = find_threshold(y, P)
    assessment = assess_threshold(y, P)
    comparison = compare_models(y, {"a": P, "b": X[:, 0]}, direction="higher")
    drift = check_drift(y, P, P**4)
    for each in (result, assessment, comparison, drift):
        content = each.to_dict()
        assert json.loads(json.dumps(content, allow_nan=False)) == content
        assert pickle.loads(pickle.dumps(each)).to_dict() == content
    assert result.to_dict()["confusion"]["tp"] == np.sum((result.threshold <= P) & (y == 1))
    assert assessment.to_dict()["interval"] == list(assessment.interval)
    assert comparison.to_dict()["table"][0]["model"] == "a"
    assert drift.to_dict()["estimate"] is None


def test_the_rule_for_a_new_rate_is_judged_at_that_rate():
    clf = fitted(metric="recall", constraints="precision >= 0.8")
    X_new = np.tile(X[(y == 1) | (np.arange(len(y)) % 4 == 0)], (3, 1))
    drift = clf.check_drift(X_new)
    shipped = clf.with_rule(DecisionRule.from_dict(drift.rule.to_dict()))
    assert shipped.threshold_ < clf.threshold_
    assert shipped.assess().targets != {"precision >= 0.8": "missed"}
    assert shipped.result_.confusion.ap / shipped.result_.confusion.n == pytest.approx(drift.positive_rate)
    assert f"positive rate of {drift.positive_rate:.1%}" in str(shipped.assess())
    assert not shipped.check_drift(X_new).changed

    # New labelled rows show their own rate.
    counts = shipped.assess(X, y).result.confusion
    assert counts.ap == y.sum()


def test_a_result_names_the_metric_of_its_value():
    result = fitted(metric="f1").with_rule(find_threshold(y, P, "f2")).result_
    assert result.value == pytest.approx(f1_score(y, result.predict(P)))
    assert result.to_dict()["metric"] == "f1"
    assert "metric='f1'" in repr(result)
    assert result.rule.metric == "f2"


@pytest.mark.parametrize(("given", "advice"), [(True, "a rule or a threshold"), ({"threshold": 0.3}, "from_dict")])
def test_what_is_no_rule_is_refused(given, advice):
    with pytest.raises(TypeError, match=advice):
        fitted().with_rule(given)


def test_an_assessment_of_new_rows_does_not_quote_the_tuning_rows():
    other = np.where(np.arange(len(y)) % 10, y, 1 - y)
    clf = fitted()
    text = str(clf.assess(X, other))
    assert f"expect f1 of about {f1_score(other, clf.predict(X)):.3f}" in text
    assert "This was measured on 3,000 rows" in text


def test_drift_says_that_labelled_rows_are_weighted_to_a_known_rate():
    rule = find_threshold(y, P, positive_rate=0.03).rule
    assert "The rule is for 3.0%, to which the 3,000 labelled rows" in str(check_drift(y, P, P, rule=rule))
