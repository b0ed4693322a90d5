"""The estimators among models, rows and searches that differ from the usual."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import metrics as sk
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from plugin_threshold import (
    CostWeightedClassifier,
    ExpectedGainClassifier,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
    threshold_scorer,
)
from tests.defaults.cases import S, X, Y


class Backwards(ClassifierMixin, BaseEstimator):
    """A model that keeps its classes in descending order, as CatBoost does if it is given that order."""

    def fit(self, X, y, sample_weight=None):
        self.inner_ = LogisticRegression().fit(X, y, sample_weight)
        self.classes_ = self.inner_.classes_[::-1]
        return self

    def predict(self, X):
        return self.inner_.predict(X)

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)[:, ::-1]

    def decision_function(self, X):
        scores = self.inner_.decision_function(X)
        return -scores if scores.ndim == 1 else scores[:, ::-1]


@pytest.mark.parametrize("wrapper", [ThresholdedClassifier, CostWeightedClassifier])
def test_a_model_whose_classes_are_not_sorted(wrapper):
    labels = np.where(Y, "spam", "ham")
    ours, usual = (wrapper(model, cv=2).fit(X, labels) for model in (Backwards(), LogisticRegression()))
    assert ours.predict_proba(X) == pytest.approx(usual.predict_proba(X))
    assert ours.decision_function(X) == pytest.approx(usual.decision_function(X))
    assert sk.roc_auc_score(labels, ours.predict_proba(X)[:, 1]) > 0.85


def test_so_with_several_classes():
    grades = np.digitize(S, [0.1, 0.5])
    ours, usual = (ThresholdedClassifier(model).fit(X, grades) for model in (Backwards(), LogisticRegression()))
    assert ours.predict_proba(X) == pytest.approx(usual.predict_proba(X))


def test_fit_shuffles_rows_that_are_sorted_by_class():
    order, model = np.argsort(~Y), SGDClassifier("log_loss", alpha=0.01, random_state=0)
    assert OnlineThresholdedClassifier(model).fit(X[order], Y[order]).score(X, Y) > 0.65
    in_order = OnlineThresholdedClassifier(model, shuffle=False, batch_size=500).fit(X[order], Y[order])
    by_hand = OnlineThresholdedClassifier(model)
    for rows in np.split(order, 4):
        by_hand.partial_fit(X[rows], Y[rows], classes=[False, True])
    assert in_order.threshold_ == by_hand.threshold_


def test_amounts_that_a_scaler_has_changed():
    frame = pd.DataFrame({"z": X[:, 0], "amount": np.random.default_rng(0).exponential(100, len(Y))})
    gains, scaler = {"tp": "amount", "fp": -20}, StandardScaler().set_output(transform="pandas")
    with pytest.raises(ValueError, match=r"gains\['tp'\] has the mean 0 and the variance 1.*Put the scaler inside"):
        make_pipeline(scaler, ExpectedGainClassifier(LogisticRegression(), gains)).fit(frame, Y)
    inside = ExpectedGainClassifier(make_pipeline(scaler, LogisticRegression()), gains).fit(frame, Y)
    assert np.mean(inside.predict(frame) == (S * frame["amount"] > (1 - S) * 20)) > 0.95


@pytest.mark.skipif(sklearn.__version__.startswith("1.6"), reason="it gives no scorer the weights without routing")
def test_the_scorer_gets_weights_in_a_dict_of_scorers():
    def search(scoring, **options):
        grid = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, cv=2, **options)
        return grid.fit(X, Y, sample_weight=1 + 9 * S).best_score_

    assert search({"tuned": threshold_scorer(), "auc": "roc_auc"}, refit="tuned") == search(threshold_scorer())
