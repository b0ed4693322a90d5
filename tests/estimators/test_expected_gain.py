import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, precision_score, recall_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    RepeatedStratifiedKFold,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from plugin_threshold import ExpectedGainClassifier, InfeasibleError, ThresholdedClassifier
from tests.estimators.checks import RELABELLED, sklearn_checks


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("estimator", "check"),
    sklearn_checks(ExpectedGainClassifier(LogisticRegression(), {"tp": 1, "tn": 1}), RELABELLED),
)
def test_sklearn_contract(estimator, check):
    check(estimator)


class FirstColumn(ClassifierMixin, BaseEstimator):
    """Reports the first column of X as the probability of the larger class."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        p = np.asarray(X, dtype=float)[:, 0]
        return np.column_stack([1 - p, p])


def frozen(gains, y=(0, 1), **options):
    return ExpectedGainClassifier(FrozenEstimator(FirstColumn().fit(None, y)), gains, **options)


def fraud(n_rows, seed=0):
    """A frame whose first column is the true probability, and the labels."""
    random = np.random.default_rng(seed)
    p = expit(random.normal(-2, 1.5, n_rows))
    X = pd.DataFrame({"p": p, "logit": logit(p), "amount": random.lognormal(3, 1.2, n_rows)})
    return X, (random.random(n_rows) < p).astype(int)


X, y = fraud(2000)
AMOUNT = X["amount"].to_numpy()
REVIEW = {"tp": lambda X: X["amount"] - 5, "fp": -5}
MODEL = make_pipeline(StandardScaler(), LogisticRegression())


def money(y_true, y_pred, amount):
    return float(np.sum(y_pred * (y_true * amount - 5)))


@pytest.mark.parametrize("calibration", ["auto", None])
def test_one_review_slot_goes_to_the_large_amount(calibration):
    rows = pd.DataFrame({"p": [0.9, 0.1], "amount": [10, 1000]})
    clf = frozen(REVIEW, calibration=calibration).fit(rows, [1, 0])
    assert clf.predict(rows).tolist() == [1, 1]
    assert clf.predict(rows, budget=1).tolist() == [0, 1]
    assert clf.decision_function(rows) == pytest.approx([4, 95])


def test_ties_at_a_budget_go_by_row_order_and_at_a_constraint_stay_together():
    rows, labels = np.r_[np.full(95, 0.1), np.full(5, 0.9)][:, None], np.r_[np.zeros(95), np.ones(5)]
    clf = frozen({"tp": 1, "fp": -1}, calibration=None)
    assert np.flatnonzero(clf.fit(rows, labels).predict(rows, budget=2)).tolist() == [95, 96]
    assert not clf.set_params(constraints="flag_rate <= 0.02").fit(rows, labels).predict(rows).any()


@given(st.data(), st.integers(2, 7))
def test_no_other_decisions_within_the_budget_are_expected_to_gain_more(data, n_rows):
    def column(values):
        return np.array(data.draw(st.lists(values, min_size=n_rows, max_size=n_rows)), dtype=float)

    p = column(st.integers(0, 8)) / 8
    gains = {outcome: column(st.integers(-3, 3)) for outcome in ("tp", "fp", "fn", "tn")}
    budget = data.draw(st.none() | st.integers(0, n_rows + 1))
    clf = frozen({"tp": 1}, calibration=None).fit([[0.2], [0.8]], [0, 1])

    def expected(flags):
        if_flagged, if_not = (p * gains[a] + (1 - p) * gains[b] for a, b in [("tp", "fp"), ("fn", "tn")])
        return np.where(flags, if_flagged, if_not).sum(), -sum(flags)

    allowed = [flags for flags in itertools.product([0, 1], repeat=n_rows) if budget is None or sum(flags) <= budget]
    predicted = clf.predict(p[:, None], budget, gains=gains)
    assert expected(predicted) == max(map(expected, allowed))

    labels, weight = column(st.integers(0, 1)).astype(int), column(st.integers(1, 3))
    outcomes = [[["tn", "fp"], ["fn", "tp"]][label][flag] for label, flag in zip(labels, predicted, strict=True)]
    realised = sum(weight[row] * gains[outcome][row] for row, outcome in enumerate(outcomes))
    assert clf.score(p[:, None], labels, weight, budget=budget, gains=gains) == realised


def test_every_form_of_gains_gives_the_same_decisions():
    wanted = X["p"] * AMOUNT - (1 - X["p"]) * 5 > 0
    structured = np.rec.fromarrays([AMOUNT], names=["tp"])
    for standing, rows, per_row in [
        ({"tp": "amount", "fp": -5}, X, None),
        ({"tp": "amount", "fp": -5}, pl.DataFrame(X.to_dict("list")), None),
        ({"tp": lambda X: X[:, 2], "fp": lambda X: -5}, X.to_numpy(), None),
        ({"fn": lambda X: -X[["amount"]], "tn": 5}, X, None),
        ({"tp": 1, "fp": -5}, X, {"tp": list(AMOUNT)}),
        ({"fp": -5}, X, structured),
        (None, X, pd.DataFrame({"tp": AMOUNT, "fp": -5})),
    ]:
        clf = frozen(standing, calibration=None).fit(rows, y, gains=per_row)
        assert np.array_equal(clf.predict(rows, gains=per_row), wanted)


@pytest.mark.parametrize("model", [MODEL, make_pipeline(StandardScaler(), LinearSVC(class_weight="balanced"))])
def test_earns_nearly_what_true_probabilities_would_and_more_than_one_threshold(model):
    X_new, y_new = fraud(20_000, seed=1)
    amount = X_new["amount"].to_numpy()
    earned = ExpectedGainClassifier(model, REVIEW).fit(X, y).score(X_new, y_new)
    assert earned == pytest.approx(money(y_new, X_new["p"] * amount > 5, amount), rel=0.03)
    assert earned > 1.2 * np.cumsum((y_new * amount - 5)[np.argsort(-X_new["p"])]).max()


@pytest.mark.parametrize(
    ("distort", "chosen"),
    [
        (lambda p: p, None),
        (lambda p: expit(2 * logit(p) + 3), "sigmoid"),
        (lambda p: expit((logit(p) + 2) ** 3 / 5), "isotonic"),
    ],
)
def test_calibration_recovers_the_true_probabilities_and_keeps_the_ranking(distort, chosen):
    rows, labels = fraud(10_000)
    clf = frozen({"tp": 1}).fit(distort(rows[["p"]]), labels)
    assert clf.calibration_ == chosen
    p = np.linspace(0.01, 0.7, 200)
    calibrated = clf.predict_proba(distort(p)[:, None])[:, 1]
    assert np.abs(calibrated - p).mean() < 0.025
    assert (np.diff(calibrated) > 0).all()


@pytest.mark.parametrize("calibration", ["auto", "sigmoid", "isotonic"])
@pytest.mark.parametrize("p", [np.full(20, 0.3), np.repeat([0.0, 1.0], 10)], ids=["equal", "separated"])
def test_calibration_stays_finite_on_degenerate_scores(calibration, p):
    clf = frozen({"tp": 1}, calibration=calibration).fit(p[:, None], np.repeat([0, 1], 10))
    low, high = clf.predict_proba([[0.0], [1.0]])[:, 1]
    assert 0 <= low <= high <= 1
    if np.ptp(p):
        assert low < 0.1 < 0.9 < high


def test_weights_equal_repeated_rows_without_calibration():
    weight = np.random.default_rng(0).integers(0, 4, len(y))
    repeats, rules = np.repeat(np.arange(len(y)), weight), []
    for rows, sample_weight in [(np.arange(len(y)), weight), (repeats, None)]:
        model, folds = LogisticRegression(solver="newton-cholesky", tol=1e-10), PredefinedSplit(rows % 3)
        clf = ExpectedGainClassifier(model, REVIEW, calibration=None, constraints="recall >= 0.9", cv=folds)
        rules.append(clf.fit(X.iloc[rows], y[rows], sample_weight).decision_function(X))
    assert rules[0] == pytest.approx(rules[1], abs=1e-5)


@pytest.mark.parametrize("calibration", ["sigmoid", "isotonic"])
def test_weights_nearly_equal_repeated_rows_with_calibration(calibration):
    weight = np.where(y, 1, np.random.default_rng(0).integers(0, 6, len(y)))
    repeats = np.repeat(np.arange(len(y)), weight)
    weighted = frozen(REVIEW, calibration=calibration, constraints="precision >= 0.3").fit(X, y, weight)
    repeated = frozen(REVIEW, calibration=calibration, constraints="precision >= 0.3").fit(X.iloc[repeats], y[repeats])
    assert np.abs(weighted.predict_proba(X) - repeated.predict_proba(X)).mean() < 0.002
    assert np.mean(weighted.predict(X) != repeated.predict(X)) < 0.01
    assert precision_score(y, weighted.predict(X), sample_weight=weight) >= 0.3


def test_a_constraint_that_already_holds_changes_nothing():
    clf = frozen(REVIEW, constraints="recall >= 0.1").fit(X, y)
    assert (clf.bonus_, clf.threshold_) == (0, 0)


@pytest.mark.parametrize(
    ("constraints", "rows", "bounds"),
    [
        ("recall >= 0.9", lambda p: [-p / p.sum()], [-0.9]),
        ("precision >= 0.6", lambda p: [0.6 - p], [0]),
        ("flag_rate <= 0.05", lambda p: [np.ones_like(p) / len(p)], [0.05]),
        (["recall >= 0.5", "flag_rate <= 0.25"], lambda p: [-p / p.sum(), np.ones_like(p) / len(p)], [-0.5, 0.25]),
    ],
)
def test_constraints_hold_and_cost_little_more_than_in_the_linear_programme(constraints, rows, bounds):
    X, y = fraud(6000)
    p, advantage = X["p"].to_numpy(), (X["p"] * X["amount"] - 5).to_numpy()
    flagged = frozen(REVIEW, calibration=None, constraints=constraints).fit(X, y).predict(X)
    assert (np.array(rows(y)) @ flagged <= np.array(bounds) + 1e-9).all()
    best = -linprog(-advantage, rows(p), bounds, bounds=(0, 1)).fun
    assert advantage @ flagged > 0.95 * best


def test_constraints_hold_on_held_out_rows_with_their_own_gains():
    folds = KFold(3, shuffle=True, random_state=0)
    clf = ExpectedGainClassifier(MODEL, {"fp": -5}, calibration=None, constraints="recall >= 0.9", cv=folds)
    clf.fit(X, y, gains={"tp": AMOUNT - 5})
    p = cross_val_predict(MODEL, X, y, cv=folds, method="predict_proba")[:, 1]
    assert 0.9 <= recall_score(y, p * AMOUNT - 5 + clf.bonus_ * p > clf.threshold_) < 0.905


def test_an_impossible_target_names_what_is_reachable_and_leaves_the_fit():
    rows = np.array([[0.9], [0.8]])
    clf = frozen({"tp": 1, "fp": -1}).fit(rows, [0, 1])
    with pytest.raises(InfeasibleError, match=r"precision reachable is 0\.5"):
        clf.set_params(constraints="precision >= 0.9").fit(rows, [0, 1])
    assert clf.predict(rows).tolist() == [1, 1]


@pytest.mark.parametrize("model", [MODEL, make_pipeline(StandardScaler(), LinearSVC())])
def test_the_smaller_label_can_be_the_positive_one(model):
    words = np.where(y, "fraud", "ok")
    folds = KFold(3)
    plain = ExpectedGainClassifier(model, REVIEW, cv=folds).fit(X, y)
    clf = ExpectedGainClassifier(model, REVIEW, cv=folds, pos_label="fraud").fit(X, words)
    assert np.array_equal(clf.predict(X, budget=50) == "fraud", plain.predict(X, budget=50))
    assert np.array_equal(clf.decision_function(X) > 0, clf.predict(X) == "ok")
    assert clf.predict_proba(X) == pytest.approx(plain.predict_proba(X)[:, ::-1], abs=1e-4)
    with pytest.raises(ValueError, match="Pass pos_label='fraud'"):
        ExpectedGainClassifier(model, REVIEW).fit(X, words)


def test_takes_text_sparse_rows_and_repeated_folds_and_survives_pickle():
    text = [f"{'prize' if label else 'meeting'} w{row % 7}" for row, label in enumerate(y[:200])]
    words = make_pipeline(CountVectorizer(), LogisticRegression())
    folds = RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0)
    for model, rows in [(words, text), (words[-1], sparse.coo_array(words[0].fit_transform(text)))]:
        clf = ExpectedGainClassifier(model, {"tp": 1, "fp": -1}, cv=folds).fit(rows, y[:200])
        assert np.array_equal(pickle.loads(pickle.dumps(clf)).predict(rows), y[:200])


def test_grid_search_maximises_money_with_routed_gains_budget_and_groups():
    features, groups = X[["logit"]], np.arange(len(y)) % 12
    gains = pd.DataFrame({"tp": AMOUNT - 5})
    clf = ExpectedGainClassifier(LogisticRegression(), {"fp": -5}, calibration=None, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(clf, {"estimator__C": [1e-6, 1.0]}, cv=KFold(2), error_score="raise")
        search.fit(features, y, gains=gains, groups=groups, budget=40)
        with pytest.raises(ValueError, match="pass gains as a frame"):
            sklearn.clone(search).fit(features, y, gains={"tp": AMOUNT - 5}, groups=groups)
    assert search.best_params_ == {"estimator__C": 1.0}
    p = LogisticRegression().fit(features[1000:], y[1000:]).predict_proba(features[:1000])[:, 1]
    chosen = np.argsort(-p * AMOUNT[:1000])[:40]
    assert search.cv_results_["split0_test_score"][1] == pytest.approx(money(y[chosen], 1, AMOUNT[chosen]))


def test_a_pipeline_routes_gains_and_a_budget_to_its_last_step():
    gains = {"tp": AMOUNT - 5}
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), ExpectedGainClassifier(LogisticRegression(), {"fp": -5}))
        flagged = pipeline.fit(X, y, gains=gains).predict(X, gains=gains, budget=30)
        assert flagged.sum() == 30
        assert pipeline.score(X, y, gains=gains, budget=30) == pytest.approx(money(y, flagged, AMOUNT))


def test_a_scorer_with_amounts_gives_thresholded_classifier_the_best_single_cut():
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(money).set_score_request(amount=True)
        clf = ThresholdedClassifier(FrozenEstimator(FirstColumn().fit(X, y)), scorer).fit(X, y, amount=AMOUNT)
        earned = clf.score(X, y, amount=AMOUNT)
    assert earned == pytest.approx(np.cumsum((y * AMOUNT - 5)[np.argsort(-X["p"])]).max(), rel=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gains": {"tp": "amont"}}, "the column 'amont', which X does not have. Did you mean 'amount'"),
        ({"gains": {"TP": 1}}, "an entry 'TP', but the outcomes are"),
        ({"gains": "amount"}, "gains must be a dict"),
        ({"gains": {}}, "No gains were given"),
        ({"gains": {"tp": AMOUNT}}, "Pass per-row arrays as gains="),
        ({"gains": {"tp": lambda X: X["amount"][:5]}}, "one number for each of 2000 rows"),
        ({"gains": {"tp": lambda X: X["amount"].mask(X.index == 3)}}, r"gains\['tp'\] is NaN at row 3"),
        ({"gains": {"tp": np.inf}}, "infinite"),
        ({"gains": {"fn": "amount", "fp": 5}}, "Give a cost as a negative gain"),
        ({"calibration": "platt"}, "calibration must be one of"),
        ({"calibration": None, "estimator": LinearSVC()}, "its scores come from decision_function"),
        ({"constraints": "recall => 0.9"}, "Cannot read the constraint 'recall => 0.9'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        ExpectedGainClassifier(MODEL, REVIEW).set_params(**options).fit(X, y)


def test_refusals_at_prediction():
    with pytest.raises(ValueError, match="X is a ndarray with no column names"):
        frozen({"tp": "amount"}).fit(X, y).predict(X.to_numpy())
    clf = frozen({"fp": -5}).fit(X, y, gains={"tp": AMOUNT})
    with pytest.raises(ValueError, match=r"fit was given gains\['tp'\], so this call needs it too"):
        clf.predict(X)
    with pytest.raises(ValueError, match="X has 2000 rows but y has 5"):
        clf.score(X, y[:5], gains={"tp": AMOUNT})
    for budget in (-1, 0.02):
        with pytest.raises(ValueError, match="budget, the most rows to flag, must be a whole number"):
            clf.predict(X, budget, gains={"tp": AMOUNT})
