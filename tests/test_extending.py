"""A new search or form needs one class and its registration, as the contributors' page says."""

import json
import pickle
from dataclasses import replace
from numbers import Real

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV

from plugin_threshold import DecisionRule, ThresholdedClassifier, assess_threshold, find_threshold
from plugin_threshold._counts.cells import Cells
from plugin_threshold._counts.matrix import LabelLimits, give_labels
from plugin_threshold.forms import FORMS
from plugin_threshold.forms._base import Form
from plugin_threshold.search import SEARCHES
from plugin_threshold.search._base import Search
from plugin_threshold.search._multilabel import pool_labels
from plugin_threshold.search._problem import Found, Problem


class GridSearch(Search):
    """The best of some evenly spaced thresholds."""

    name = "grid"

    def __init__(self, *, size=11):
        self.size = size

    def find(self, problem):
        return Found(float(max(np.linspace(0, 1, self.size), key=problem.utility_at)), self.name, exact=False)


class Outlier(Form):
    """A row is positive when its score is far from a centre, on either side."""

    name = "outlier"
    kind = "binary"
    takes_direction = False
    cuts_scores = False

    def __init__(self, *, centre=0.5):
        self.centre = centre

    def check(self):
        if not isinstance(self.centre, Real) or not np.isfinite(self.centre):
            raise ValueError("centre must be a finite number.")

    def tune(self, sample, plan):
        cells = Cells(np.abs(sample.scores - self.centre), sample.truth, sample.weight)
        return plan.search.find(Problem(cells, plan.objective))

    def decide(self, rule, scores):
        return np.abs(scores - self.centre) >= rule.threshold

    def describe(self, rule, numbers):
        return f"Predict {rule.pos_label!r} when the score is {numbers:.3g} or more from {self.centre}."


class Lowest(Form):
    """A label is given when its score is low."""

    name = "lowest"
    kind = "multilabel"
    takes_direction = False
    cuts_scores = False

    def tune(self, sample, plan):
        return plan.search.find(pool_labels(replace(sample, scores=-sample.scores), plan.objective, plan.label_limits))

    def decide(self, rule, scores):
        return give_labels(-scores, rule.threshold, LabelLimits(rule.min_labels, rule.max_labels))

    def describe(self, rule, numbers):
        return f"Give a label when its score is {-numbers:.3g} or less."


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(SEARCHES, GridSearch.name, GridSearch)
    monkeypatch.setitem(FORMS, Outlier.name, Outlier)
    monkeypatch.setitem(FORMS, Lowest.name, Lowest)


X, Y = make_classification(600, weights=[0.8], flip_y=0.1, random_state=0)
RANDOM = np.random.default_rng(0)
SCORES = RANDOM.random(400)
IS_FAR = np.abs(SCORES - 0.5) + RANDOM.normal(0, 0.05, 400) > 0.35


def test_the_search_finds_the_best_of_its_grid():
    result = find_threshold(Y, scores := LogisticRegression().fit(X, Y).predict_proba(X)[:, 1], search="grid")
    assert result.search == "grid"
    assert result.value == pytest.approx(max(f1_score(Y, scores >= t) for t in np.linspace(0, 1, 11)))
    with pytest.raises(ValueError, match="Grid search cannot honour constraints"):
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
    rule = find_threshold(IS_FAR, SCORES, form=Outlier(centre=np.float64(0.45))).rule
    rule.save(path := tmp_path / "rule.json")
    content = json.loads(path.read_text())
    assert (content["format_version"], content["form"], content["form_options"]) == (3, "outlier", {"centre": 0.45})
    assert DecisionRule.load(path) == rule
    assert (DecisionRule.load(path).predict(SCORES) == (np.abs(SCORES - 0.45) >= rule.threshold)).all()


def test_a_form_for_labels_is_assessed_reported_and_stored(tmp_path):
    truth, scores = IS_FAR.reshape(-1, 4), -np.abs(SCORES - 0.5).reshape(-1, 4)
    assessment = assess_threshold(truth, scores, "f1_macro", form="lowest")
    rule = assessment.result.rule
    assert assessment.result.value == pytest.approx(f1_score(truth, rule.predict(scores), average="macro"))
    assert assessment.result.value > 0.8
    rule.save(tmp_path / "rule.json")
    assert DecisionRule.load(tmp_path / "rule.json") == rule
    pytest.importorskip("matplotlib")
    assert "or less." in assessment.to_html()


def test_the_forms_keep_to_the_options_or_refuse_them():
    truth, scores = IS_FAR.reshape(-1, 4), -np.abs(SCORES - 0.5).reshape(-1, 4)
    result = find_threshold(truth, scores, form="lowest", min_labels=1, max_labels=2)
    assert set(result.predict(scores).sum(axis=1)) == {1, 2}
    with pytest.raises(ValueError, match="direction='lower' is for"):
        find_threshold(IS_FAR, SCORES, form="outlier", direction="lower")


@pytest.mark.usefixtures("black_boxes")
def test_what_a_form_leaves_out_is_refused():
    class Nameless(Outlier):
        name = "auto"

    with pytest.raises(ValueError, match="needs a name of its own"):
        find_threshold(IS_FAR, SCORES, form=Nameless())
    with pytest.raises(ValueError, match="cannot be tuned for a function of labels"):
        find_threshold(IS_FAR, SCORES, lambda y_true, y_pred: f1_score(y_true, y_pred) ** 2, form="outlier")
    plot = pytest.importorskip("plugin_threshold.plot")
    with pytest.raises(ValueError, match="has no picture"):
        plot.ThresholdDisplay.from_estimator(ThresholdedClassifier(LogisticRegression(), form="outlier").fit(X, Y))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"form": "later"}, "Upgrade plugin_threshold"),
        ({"form_options": {"centre": float("nan")}}, "centre must be a finite number"),
        ({"form_options": [0.5]}, "form_options must be an object"),
        ({"form": "auto"}, "form_options must be an object"),
    ],
)
def test_a_damaged_form_in_a_rule_file_is_refused(tmp_path, change, message):
    DecisionRule(0.3, form="outlier").save(path := tmp_path / "rule.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        DecisionRule.load(path)
