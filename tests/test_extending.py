"""A new search or form needs one class and its registration, as the contributors' page says."""

import json
import pickle

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV

from plugin_threshold import DecisionRule, ThresholdedClassifier, assess_threshold, find_threshold
from plugin_threshold._counts.cells import Cells
from plugin_threshold.forms import FORMS
from plugin_threshold.forms._base import Form
from plugin_threshold.search import SEARCHES
from plugin_threshold.search._base import Search
from plugin_threshold.search._problem import Found, Problem


class GridSearch(Search):
    """The best of some evenly spaced thresholds."""

    name = "grid"

    def __init__(self, *, size=11):
        self.size = size

    def check(self, *, constrained):
        if constrained:
            raise ValueError("A grid takes no constraints.")

    def find(self, problem):
        return Found(float(max(np.linspace(0, 1, self.size), key=problem.utility_at)), self.name, exact=False)


class Outlier(Form):
    """A row is positive when its score is far from a centre, on either side."""

    name = "outlier"
    kind = "binary"

    def __init__(self, *, centre=0.5):
        self.centre = centre

    def tune(self, sample, plan):
        cells = Cells(np.abs(sample.scores - self.centre), sample.truth, sample.weight)
        return plan.search.find(Problem(cells, plan.objective))

    def decide(self, rule, scores):
        return np.abs(scores - self.centre) >= rule.threshold

    def describe(self, rule, numbers):
        return f"Predict {rule.pos_label!r} when the score is {numbers:.3g} or more from {self.centre}."


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(SEARCHES, GridSearch.name, GridSearch)
    monkeypatch.setitem(FORMS, Outlier.name, Outlier)


X, Y = make_classification(600, weights=[0.8], flip_y=0.1, random_state=0)
RANDOM = np.random.default_rng(0)
SCORES = RANDOM.random(400)
IS_FAR = np.abs(SCORES - 0.5) + RANDOM.normal(0, 0.05, 400) > 0.35


def test_the_search_finds_the_best_of_its_grid():
    result = find_threshold(Y, scores := LogisticRegression().fit(X, Y).predict_proba(X)[:, 1], search="grid")
    assert result.search == "grid"
    assert result.value == pytest.approx(max(f1_score(Y, scores >= t) for t in np.linspace(0, 1, 11)))
    with pytest.raises(ValueError, match="takes no constraints"):
        find_threshold(Y, scores, search="grid", constraints="recall >= 0.5")


@pytest.mark.parametrize("metric", ["f1", "f1_micro", "f1_macro", "f1_samples"])
def test_the_search_works_in_the_estimator_the_assessment_and_the_rule_file(metric, tmp_path):
    features, y = (X, Y) if metric == "f1" else make_multilabel_classification(300, n_classes=3, random_state=0)
    clf = ThresholdedClassifier(LogisticRegression(), metric, search=GridSearch(size=5)).fit(features, y)
    assert np.isin(clf.threshold_, [0, 0.25, 0.5, 0.75, 1]).all()
    assessment = clf.assess()
    assert assessment.interval[0] < assessment.estimate < assessment.interval[1]
    clf.rule_.save(tmp_path / "rule.json")
    assert (
        DecisionRule.load(tmp_path / "rule.json").predict(clf.predict_proba(features)) == clf.predict(features)
    ).all()


@pytest.mark.parametrize("search", ["exhaustive", "auto", "gradient", "grid"])
def test_the_form_is_tuned_by_every_search(search):
    result, distance = find_threshold(IS_FAR, SCORES, form="outlier", search=search), np.abs(SCORES - 0.5)
    best = max(f1_score(IS_FAR, distance >= t) for t in distance)
    assert result.value == pytest.approx(f1_score(IS_FAR, result.predict(SCORES)))
    assert result.value == pytest.approx(best, abs=1e-12 if search == "exhaustive" else 0.12)


def test_the_form_works_in_the_estimator():
    clf = ThresholdedClassifier(LogisticRegression(), form=Outlier(), search="grid")
    best = GridSearchCV(clf, {"form__centre": [0.5, 0.0]}, cv=2).fit(X, Y).best_estimator_
    assert best.form.centre == 0
    assert (best.predict(X) == (best.predict_proba(X)[:, 1] >= best.threshold_)).all()
    assert ((best.decision_function(X) > 0) == best.predict(X)).all()
    assert "or more from 0.0." in str(pickle.loads(pickle.dumps(best)).assess())


def test_the_form_is_assessed_and_reported():
    assessment = assess_threshold(IS_FAR, SCORES, form="outlier")
    assert assessment.baseline == pytest.approx(f1_score(IS_FAR, SCORES >= 0.5))
    assert assessment.gain_interval[0] > 0.2
    assert "or more from 0.5." in str(assessment)
    pytest.importorskip("matplotlib")
    assert "or more from 0.5." in assessment.to_html()


def test_the_form_and_its_options_are_in_the_rule_file(tmp_path):
    rule = find_threshold(IS_FAR, SCORES, form=Outlier(centre=0.45)).rule
    rule.save(path := tmp_path / "rule.json")
    content = json.loads(path.read_text())
    assert (content["format_version"], content["form"], content["form_options"]) == (2, "outlier", {"centre": 0.45})
    assert DecisionRule.load(path) == rule
    assert (DecisionRule.load(path).predict(SCORES) == (np.abs(SCORES - 0.45) >= rule.threshold)).all()
