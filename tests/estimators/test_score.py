"""`score` never rewards a missed target."""

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from plugin_threshold import (
    CostWeightedClassifier,
    Metric,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
    find_threshold,
)
from plugin_threshold.forms import Segments
from tests.defaults.cases import LABEL_S, LABEL_Y, S, X, Y


class FirstColumns(ClassifierMixin, BaseEstimator):
    """A model whose scores are the first features."""

    def fit(self, X, y):
        self.classes_ = np.unique(y) if y.ndim == 1 else np.arange(y.shape[1])
        self.is_matrix_ = y.ndim == 2
        return self

    def decision_function(self, X):
        return X if self.is_matrix_ else X[:, 0]


def tuned(y, features, metric, estimator=ThresholdedClassifier, **options):
    return estimator(FrozenEstimator(FirstColumns().fit(features, y)), metric, **options).fit(features, y)


@pytest.mark.parametrize("estimator", [ThresholdedClassifier, OnlineThresholdedClassifier])
@pytest.mark.parametrize("weight", [None, 1 + S[::-1]], ids=["plain", "weighted"])
def test_flagging_too_many_earns_nothing(estimator, weight):
    clf = tuned(Y, S[:, None], "recall", estimator, constraints="flag_rate <= 0.3")
    within_budget = find_threshold(Y, S, "recall", constraints="flag_rate <= 0.3", sample_weight=weight).value
    assert sk.recall_score(Y, clf.predict(S[:, None] + 0.2), sample_weight=weight) > within_budget + 0.1
    assert clf.score(S[:, None] + 0.2, Y, weight) == pytest.approx(within_budget)
    # Under the budget, the rule is judged as it is.
    assert clf.score(S[:, None] - 0.2, Y) == sk.recall_score(Y, clf.predict(S[:, None] - 0.2))


@pytest.mark.parametrize(("direction", "sign"), [("higher", 1), ("lower", -1)])
def test_the_nearest_threshold_is_taken_and_not_the_best(direction, sign):
    clf = tuned(Y, sign * S[:, None], "f1", constraints="recall >= 0.9", direction=direction)
    nearest = np.sort(S[Y])[int(0.1 * Y.sum())]
    assert clf.score(sign * (S[:, None] - 0.1), Y) == pytest.approx(sk.f1_score(Y, nearest <= S))


def test_a_miss_that_costs_is_not_made_good():
    clf = tuned(Y, S[:, None], "f1", constraints="precision >= 0.6")
    assert clf.score(S[:, None] + 0.5, Y) == sk.f1_score(Y, clf.predict(S[:, None] + 0.5)) < 0.5


@pytest.mark.parametrize(
    ("metric", "worst"),
    [("recall", 0), ("mcc", -1), (Metric("fp + 5 * fn", greater_is_better=False), -len(Y) - 4 * Y.sum())],
)
def test_a_target_out_of_reach_gives_the_worst_value(metric, worst):
    clf = tuned(Y, S[:, None], metric, constraints="precision >= 0.6")
    assert clf.score(np.ones((len(Y), 1)), Y) == pytest.approx(worst)


SEGMENTS = np.arange(len(Y)) % 2
FORMS = {
    "shared": (LABEL_Y, LABEL_S, "recall_micro", {}),
    "per label": (LABEL_Y, LABEL_S, "recall_macro", {}),
    "relative": (LABEL_Y, LABEL_S, "recall_micro", {"form": "relative"}),
    "abstain": (Y, S[:, None], "recall", {"form": "abstain"}),
    "segments": (Y, S[:, None], "recall", {"form": Segments(lambda _: SEGMENTS)}),
}


@pytest.mark.parametrize(("y", "features", "metric", "options"), FORMS.values(), ids=FORMS)
def test_no_form_gains_by_overshooting(y, features, metric, options):
    clf = tuned(y, features, metric, constraints="flag_rate <= 0.15", search="exhaustive", **options)
    overshooting = np.sqrt(features)
    assert np.mean(clf.predict(overshooting) == 1) > 0.2
    assert clf.score(overshooting, y) == pytest.approx(clf.best_score_, abs=0.02)


def test_nor_does_a_model_that_was_fitted_with_costs():
    clf = CostWeightedClassifier(LogisticRegression(), "recall", constraints="flag_rate <= 0.3", cv=2).fit(X, Y)
    assert clf.score(X + 2, Y) < clf.score(X - 0.2, Y) < sk.recall_score(Y, clf.predict(X + 2))
