"""The threshold suits the model that predicts: after a refit, after small folds, and on the model's own scores."""

import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import recall_score
from sklearn.model_selection import GroupKFold, StratifiedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from plugin_threshold import (
    CostWeightedClassifier,
    DecisionRule,
    ExpectedGainClassifier,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
    assess_rule,
    find_threshold,
)
from plugin_threshold.forms import Segments

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
RECALL = {"metric": "specificity", "constraints": "recall >= 0.8"}


def rows(n_rows, seed, shift=-1.5):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    return X, 1 * (random.random((n_rows, 3)) < expit(2 * X[:, :3] + X[:, 3:] + shift))


X, LABELS = rows(3000, 0)
NEW_X, NEW_LABELS = rows(20_000, 1)
y, new_y = LABELS[:, 0], NEW_LABELS[:, 0]


class Unsteady(ClassifierMixin, BaseEstimator):
    """Its scale grows with its rows, and each fit has noise of its own, so no map leads from one fit to another."""

    def fit(self, X, y):
        self.classes_, self.n_rows_, self.phase_ = np.unique(y), len(y), X.sum()
        return self

    def decision_function(self, X):
        return 2 * X[:, 0] + np.sin(50 * X[:, 1] + self.phase_) * 1.5 + self.n_rows_ / 300


class Saturated(Unsteady):
    """All its probabilities round to 1."""

    def decision_function(self, X):
        return super().decision_function(X) + 1000

    def predict_proba(self, X):
        return expit(np.outer(self.decision_function(X), [-1, 1]))


class TestMatchingScales:
    @pytest.mark.parametrize("cv", [None, 2, TimeSeriesSplit()], ids=str)
    @pytest.mark.parametrize("model", [LinearSVC(C=1e-5), LogisticRegression(C=1e-4)], ids=type)
    def test_a_penalised_model_is_refitted_and_keeps_its_target(self, model, cv):
        clf = ThresholdedClassifier(model, cv=cv, **RECALL).fit(X, y)
        assert np.array_equal(clf.estimator_.coef_, clone(model).fit(X, y).coef_)
        assert clf.refitted_
        assert recall_score(new_y, clf.predict(NEW_X)) == pytest.approx(0.8, abs=0.03)
        assert clf.assess().estimate == pytest.approx(clf.score(NEW_X, new_y), abs=0.04)

    def test_without_that_it_would_miss(self):
        model = LinearSVC(C=1e-5)
        held_out = cross_val_predict(model, X, y, cv=FOLDS, method="decision_function")
        decided = find_threshold(y, held_out, **RECALL).predict(model.fit(X, y).decision_function(NEW_X))
        assert recall_score(new_y, decided) < 0.77

    @pytest.mark.parametrize("model", [LogisticRegression(), KNeighborsClassifier(15)], ids=type)
    def test_scores_that_are_on_its_scale_are_tuned_as_they_are(self, model):
        held_out = cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")
        clf = ThresholdedClassifier(model, **RECALL).fit(X, y)
        assert (clf.threshold_, clf.refitted_) == (find_threshold(y, held_out, search="auto", **RECALL).threshold, True)

    def test_each_label(self):
        clf = ThresholdedClassifier(LinearSVC(C=1e-5), "precision_macro", constraints="recall >= 0.8").fit(X, LABELS)
        assert recall_score(NEW_LABELS, clf.predict(NEW_X), average=None) == pytest.approx([0.8] * 3, abs=0.035)

    def test_an_undecided_zone(self):
        options = {"form": "abstain", "constraints": ["fnr <= 0.1", "fpr <= 0.1"]}
        decided = ThresholdedClassifier(LinearSVC(C=1e-5), "abstain_rate", **options).fit(X, y).predict(NEW_X)
        errors = [np.mean(decided[new_y == label] == 1 - label) for label in (0, 1)]
        assert errors == pytest.approx([0.1, 0.1], abs=0.025)

    @pytest.mark.parametrize(
        ("model", "options"),
        [
            (LogisticRegression(C=1e-4), {"metric": "balanced_accuracy"}),
            (LinearSVC(C=1e-5), {"metric": "balanced_accuracy"}),
            (Ridge(alpha=1e5), {"metric": "quadratic_kappa", "form": "grades"}),
        ],
        ids=["weights", "offsets", "grades"],
    )
    def test_several_classes_do_as_well_as_if_tuned_on_the_final_model(self, model, options):
        classes, new_classes = (labels[:, :2].sum(axis=1) for labels in (LABELS, NEW_LABELS))
        clf = ThresholdedClassifier(model, cv=2, **options).fit(X, classes)
        best = ThresholdedClassifier(FrozenEstimator(clf.estimator_), **options).fit(NEW_X, new_classes)
        assert clf.score(NEW_X, new_classes) > best.best_score_ - 0.015

    def test_a_kernel(self):
        clf = ThresholdedClassifier(SVC(kernel="precomputed", C=1e-4), **RECALL).fit(X[:900] @ X[:900].T, y[:900])
        assert recall_score(new_y[:4000], clf.predict(NEW_X[:4000] @ X[:900].T)) == pytest.approx(0.8, abs=0.06)


class TestKeepingAFold:
    @pytest.mark.parametrize("cv", [None, TimeSeriesSplit()], ids=str)
    def test_where_the_scales_cannot_be_matched(self, cv):
        clf = ThresholdedClassifier(Unsteady(), cv=cv, **RECALL).fit(X, y)
        assert not clf.refitted_
        assert clf.estimator_.n_rows_ < len(y)
        assert recall_score(new_y, clf.predict(NEW_X)) == pytest.approx(0.8, abs=0.04)

    def test_a_small_tree_is_tuned_on_its_own_scores(self):
        covered = []
        for seed in range(2, 12):
            features, labels = rows(2000, seed)
            tree = DecisionTreeClassifier(max_depth=2, random_state=0)
            clf = ThresholdedClassifier(tree, "recall", constraints="flag_rate <= 0.3").fit(features, labels[:, 0])
            table = clf.assess().table("flag_rate")
            covered.append(table["low"][0] <= clf.predict(NEW_X).mean() <= table["high"][0])
        assert sum(covered) >= 8

    def test_a_gap_in_the_log_odds_counts_too(self):
        clf = ThresholdedClassifier(Saturated(), **RECALL).fit(X, y)
        assert (clf.rule_.response_method, clf.refitted_) == ("log_odds", False)
        assert recall_score(new_y, clf.predict(NEW_X)) == pytest.approx(0.8, abs=0.04)

    def test_not_if_a_refit_was_asked_for(self):
        clf = ThresholdedClassifier(Unsteady(), refit=True, **RECALL).fit(X, y)
        assert (clf.refitted_, clf.estimator_.n_rows_) == (True, len(y))

    def test_a_forest_on_half_the_rows_only_under_a_target(self):
        clf = ThresholdedClassifier(RandomForestClassifier(20, random_state=0), cv=2)
        assert clf.fit(X, y).refitted_
        assert not clf.set_params(**RECALL).fit(X, y).refitted_

    def test_for_expected_gains_too(self):
        clf = ExpectedGainClassifier(Unsteady(), {"tp": 2, "fp": -1}, constraints="recall >= 0.5").fit(X, y)
        assert not clf.refitted_
        assert clf.predict_proba(NEW_X)[:, 1].mean() == pytest.approx(new_y.mean(), abs=0.02)


class TestSmallFolds:
    def test_a_time_series_is_tuned_on_its_last_two_folds(self):
        clf = ThresholdedClassifier(LogisticRegression(), cv=TimeSeriesSplit()).fit(X, y)
        assert (clf.result_.confusion.n, clf.result_.confusion.ap) == (1000, y[2000:].sum())

    def test_and_so_are_costs(self):
        clf = CostWeightedClassifier(LogisticRegression(), n_candidates=3, cv=TimeSeriesSplit())
        on_last_two = clone(clf).set_params(cv=list(TimeSeriesSplit().split(X))[-2:])
        assert clf.fit(X, y).best_score_ == on_last_two.fit(X, y).best_score_

    def test_earlier_folds_stay_while_there_are_few_positives(self):
        rare = y * (np.arange(len(y)) % 15 == 0)
        clf = ThresholdedClassifier(LogisticRegression(), cv=TimeSeriesSplit()).fit(X, rare)
        assert rare[2000:].sum() < 30 <= clf.result_.confusion.ap

    def test_a_model_scores_no_row_outside_its_window(self):
        kinds = np.where(np.arange(len(y)) < 100, 9, X[:, 0] > 0)[:, None]
        model = make_pipeline(OneHotEncoder(), LogisticRegression())
        assert ThresholdedClassifier(model, cv=TimeSeriesSplit(max_train_size=1000)).fit(kinds, y).best_score_ > 0.5

    def test_a_large_group_is_not_left_out(self):
        groups = np.digitize(np.arange(len(y)), [1200, 1950, 2400, 2700])
        clf = ThresholdedClassifier(LogisticRegression(), cv=GroupKFold()).fit(X, y, groups=groups)
        assert clf.result_.confusion.n == len(y)


class TestDrift:
    @pytest.mark.parametrize(
        "model",
        [
            LogisticRegression(),
            LinearSVC(C=1e-4),
            KNeighborsClassifier(15),
            RandomForestClassifier(20, random_state=0),
            HistGradientBoostingClassifier(max_iter=40),
        ],
        ids=type,
    )
    def test_a_refit_is_no_drift_and_a_new_rate_is(self, model):
        said = []
        for seed in range(2, 10):
            features, labels = rows(600, seed)
            clf = ThresholdedClassifier(model).fit(features, labels[:, 0])
            try:
                said.append(clf.check_drift(NEW_X[:3000]).changed)
            except ValueError as error:
                said.append(str(error))
        assert all(each is False or "Pass labelled rows" in each for each in said)
        assert clf.check_drift(np.r_[NEW_X[:3000], NEW_X[new_y == 1][:3000]]).changed

    def test_a_missed_flag_rate_is_reported_whatever_the_refit_explains(self):
        clf = ThresholdedClassifier(Unsteady(), "recall", constraints="flag_rate <= 0.3", refit=True).fit(X, y)
        with pytest.warns(UserWarning, match="Pass labelled rows"):
            drift = clf.check_drift(NEW_X[clf.decision_function(NEW_X).argsort()[:17_000]])
        assert (drift.targets, drift.changed, drift.rule) == ({"flag_rate <= 0.3": "missed"}, False, clf.rule_)


@pytest.mark.parametrize("method", ["decision_function", "log_odds"])
class TestTheModelsOwnScores:
    words, new_words = (np.where(labels, "fraud", "ok") for labels in (y, new_y))

    @pytest.mark.parametrize(
        "options",
        [
            {},
            RECALL,
            {"direction": "lower", "metric": "mcc"},
            {"form": "abstain", "constraints": "abstain_rate <= 0.2"},
        ],
        ids=str,
    )
    @pytest.mark.filterwarnings("ignore::UserWarning")
    def test_a_rule_takes_them_as_they_come(self, method, options):
        clf = ThresholdedClassifier(LogisticRegression(), response_method=method, **options)
        as_numbers = clone(clf).fit(X, y)
        clf = pickle.loads(
            pickle.dumps(clf.set_params(pos_label="fraud", cv=list(FOLDS.split(X, y))).fit(X, self.words))
        )
        margins = clf.estimator_.decision_function(NEW_X)
        rule = DecisionRule.from_dict(clf.assess().result.rule.to_dict())
        assert np.array_equal(rule.predict(margins), clf.predict(NEW_X))
        assert np.array_equal(clf.predict(NEW_X) == "fraud", as_numbers.predict(NEW_X) == 1)
        assert clf.threshold_ == pytest.approx(as_numbers.threshold_)
        assert clf.decision_function(NEW_X) == pytest.approx(-as_numbers.decision_function(NEW_X))
        assert clf.score(NEW_X, self.new_words) == as_numbers.score(NEW_X, new_y)
        assert assess_rule(rule, self.new_words, margins).estimate == clf.assess(NEW_X, self.new_words).estimate

    def test_with_segments(self, method):
        form = Segments(lambda X: X[:, 1] > 0)
        clf = ThresholdedClassifier(LogisticRegression(), form=form, response_method=method, pos_label="fraud")
        margins = clf.fit(X, self.words).estimator_.decision_function(NEW_X)
        assert np.array_equal(clf.rule_.predict(margins, segments=NEW_X[:, 1] > 0), clf.predict(NEW_X))
        assert clf.score(NEW_X, self.new_words) > 0.65

    def test_on_a_stream(self, method):
        model = SGDClassifier("log_loss", random_state=0, alpha=0.01)
        clf = OnlineThresholdedClassifier(model, response_method=method, pos_label="fraud", **RECALL).fit(X, self.words)
        margins = clf.estimator_.decision_function(NEW_X)
        assert np.array_equal(clf.rule_.predict(margins), clf.predict(NEW_X))
        assert np.array_equal(-margins >= clf.threshold_, clf.predict(NEW_X) == "fraud")
        assert clf.score(NEW_X, self.new_words) > 0.7
