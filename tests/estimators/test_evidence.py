"""The scorer, and what the estimators say of their own rules."""

import pickle

import numpy as np
import pytest
import sklearn
from scipy.stats import rankdata
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from plugin_threshold import ExpectedGainClassifier, Metric, ThresholdedClassifier, find_threshold, threshold_scorer

X, Y = make_classification(4000, 6, weights=[0.85], flip_y=0.05, random_state=0)
TRAIN, TEST = slice(2000), slice(2000, None)
MODEL = LogisticRegression().fit(X[TRAIN], Y[TRAIN])


class TestScorer:
    @pytest.mark.parametrize("model", [LogisticRegression(C=1e-4), LinearSVC()])
    @pytest.mark.parametrize("positive", ["a", "z"])
    def test_it_is_the_value_at_a_tuned_threshold(self, model, positive):
        words = np.where(Y, positive, "n")
        scores = model.fit(X, words).decision_function(X) * (1 if positive == "z" else -1)
        best = max(f1_score(Y, scores >= t) for t in np.quantile(scores, np.linspace(0.75, 0.95, 41)))
        scorer = pickle.loads(pickle.dumps(threshold_scorer("f1", pos_label=positive)))
        assert scorer(model, X, words) == pytest.approx(best, abs=0.015)

    def test_it_sees_a_good_ranking_behind_a_poor_default_threshold(self):
        model = LogisticRegression(class_weight={0: 1, 1: 0.01})
        assert cross_val_score(model, X, Y, scoring="f1").mean() < 0.2
        assert cross_val_score(model, X, Y, scoring=threshold_scorer()).mean() > 0.6

    def test_a_loss_is_negated(self):
        cost = Metric("fp + 5 * fn", greater_is_better=False)
        least = find_threshold(Y, MODEL.decision_function(X), cost).value
        assert threshold_scorer(cost, search="exhaustive")(MODEL, X, Y) == -least

    @pytest.mark.parametrize("routing", [False, True])
    def test_a_search_passes_it_the_weights(self, routing):
        if not routing and sklearn.__version__.startswith("1.6"):
            pytest.skip("Without routing, this scikit-learn gives no scorer the weights")
        weight, rows = np.where(Y, 9.0, 1), np.arange(4000)
        with sklearn.config_context(enable_metadata_routing=routing):
            model = GaussianNB().set_fit_request(sample_weight=True) if routing else GaussianNB()
            grid = GridSearchCV(model, {}, scoring=threshold_scorer(search="exhaustive"), cv=[(rows, rows)])
            grid.fit(X, Y, sample_weight=weight)
        assert grid.best_score_ == pytest.approx(find_threshold(Y, grid.predict_proba(X), sample_weight=weight).value)

    def test_a_model_that_cannot_meet_a_target_ranks_last(self):
        with pytest.warns(UserWarning, match="minus infinity. No threshold meets"):
            assert (
                threshold_scorer("recall", constraints="precision >= 0.6")(DummyClassifier().fit(X, Y), X, Y) == -np.inf
            )

    def test_mistakes_show_at_once(self):
        with pytest.raises(ValueError, match="Unknown metric"):
            threshold_scorer("f11x")
        with pytest.raises(TypeError, match="Did you mean 'average'"):
            threshold_scorer(averge="macro")


def test_drift_from_a_fitted_classifier():
    clf = ThresholdedClassifier(FrozenEstimator(MODEL)).fit(X[TEST], Y[TEST])
    threshold, rows = clf.threshold_, np.r_[np.flatnonzero(Y[TRAIN]), np.flatnonzero(Y[TRAIN] == 0)[:300]]
    assert not clf.check_drift(X[TRAIN]).changed
    drift = clf.check_drift(X[rows])
    assert (drift.changed, drift.mix_explains) == (True, True)
    assert drift.positive_rate_interval[0] < Y[rows].mean() < drift.positive_rate_interval[1]
    assert drift.rule.threshold < threshold == clf.threshold_


def test_a_change_that_a_refit_could_explain_needs_labelled_rows():
    clf = ThresholdedClassifier(LogisticRegression()).fit(X[TRAIN], Y[TRAIN])
    rows = np.r_[X[TEST], X[TEST][Y[TEST] == 1]]
    assert clf.check_drift(X[TEST]).warnings == []
    assert clf.check_drift(rows).changed
    # Boosting is far surer of its rows after a few more, so the folds' scores say little.
    clf = ThresholdedClassifier(HistGradientBoostingClassifier(min_samples_leaf=5), cv=2).fit(X[:500], Y[:500])
    with pytest.raises(ValueError, match=r"folds' models.*Pass labelled rows"):
        clf.check_drift(X[TEST])
    drift = clf.check_drift(rows, X[TEST], Y[TEST])
    assert (drift.changed, drift.old_positive_rate) == (True, Y[TEST].mean())


class TestExpectedGain:
    amounts = np.random.default_rng(0).lognormal(3, 1, 4000)
    features = np.c_[X, amounts]

    def fitted(self, **options):
        return ExpectedGainClassifier(GaussianNB(), {"tp": amount, "fp": -8}, **options).fit(
            self.features[TRAIN], Y[TRAIN]
        )

    @pytest.mark.parametrize("options", [{}, {"budget": 50}, {"sample_weight": np.arange(2000) % 3}])
    def test_on_given_rows(self, options):
        clf, rows, y = self.fitted(), self.features[TEST], Y[TEST]
        assessment, own = clf.assess(rows, y, **options), clf.estimator_.predict(rows)
        if "budget" in options:
            own = own * (rankdata(-clf.estimator_.predict_proba(rows)[:, 1], "ordinal") <= 50)
            assert "on at most 50 rows" in str(assessment)
            assert assessment.verdict != "bad"
        assert assessment.estimate == pytest.approx(clf.score(rows, y, **options))
        assert assessment.baseline == pytest.approx(
            np.sum(own * np.where(y, rows[:, -1], -8) * options.get("sample_weight", 1))
        )
        flags = clf.predict(rows, options.get("budget"))
        assert assessment.table()["estimate"][0] == pytest.approx(
            recall_score(y, flags, sample_weight=options.get("sample_weight"))
        )

    def test_the_held_out_rows_are_judged_by_calibrations_that_did_not_see_them(self):
        random = np.random.default_rng(0)
        rows, y = random.normal(size=(300, 2)), random.random(300) < 0.5
        frozen = FrozenEstimator(LogisticRegression().fit(rows[:, ::-1], rows[:, 0] > 0))
        clf = ExpectedGainClassifier(frozen, {"tp": 1, "fp": -1}, calibration="isotonic").fit(rows, y)
        assert clf.assess().estimate < clf.assess(rows, y).estimate
        clf = ExpectedGainClassifier(FrozenEstimator(MODEL), {"tp": 5, "fp": -1}, calibration=None).fit(X, Y)
        assert clf.assess().estimate == clf.score(X, Y)

    def test_score_does_not_reward_a_missed_target(self):
        clf = self.fitted(constraints="recall >= 0.9")
        # Leave out half of the positives that are caught, so that the target is missed.
        is_caught = (Y == 1) & (clf.predict(self.features) == 1)
        rows = np.flatnonzero(~is_caught | (np.arange(len(Y)) % 2 == 0))
        features, y = self.features[rows], Y[rows]
        margins = clf.decision_function(features)
        nearest = np.sort(margins[y == 1])[int(0.1 * y.sum())]
        assert nearest < 0
        gain = np.where(y == 1, amount(features), -8)
        assert clf.score(features, y, budget=len(y)) == pytest.approx(gain[margins > 0].sum())
        assert clf.score(features, y) == pytest.approx(min(gain[margins >= nearest].sum(), gain[margins > 0].sum()))
        assert clf.score(features, y) < gain[margins > 0].sum()

    def test_targets_after_pickling(self):
        clf = self.fitted(constraints="recall >= 0.9")
        assessment = pickle.loads(pickle.dumps(clf.assess()))
        assert assessment.targets == {"recall >= 0.9": "unclear"}
        assert f"is above {clf.threshold_:.3g}." in str(assessment)
        with pytest.raises(ValueError, match="Pass both X and y"):
            clf.assess(budget=3)


def amount(rows):
    return rows[:, -1]
