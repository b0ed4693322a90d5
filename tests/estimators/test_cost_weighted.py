import pickle

import joblib
import numpy as np
import pytest
import sklearn
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, make_scorer, recall_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from plugin_threshold import CostWeightedClassifier, InfeasibleError, Metric, find_threshold
from tests import oracle
from tests.estimators.checks import RELABELLED, sklearn_checks

X, y = make_classification(400, 6, weights=[0.85], flip_y=0.1, random_state=0)
WEIGHT = np.random.default_rng(0).integers(1, 4, len(y)).astype(float)
LABELS, ETA = oracle.calibrated(20_000)
QUICK = {"cv": 2, "n_candidates": 5}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("estimator", "check"),
    sklearn_checks(CostWeightedClassifier(LogisticRegression(), cv=2, n_candidates=3), RELABELLED),
)
def test_sklearn_contract(estimator, check):
    check(estimator)


class Bayes(ClassifierMixin, BaseEstimator):
    """Takes the true probability as X, and makes the best decisions for the costs that it was fitted with."""

    def fit(self, X, y, sample_weight):
        self.classes_, self.weight_ = np.unique(y), sample_weight
        self.delta_ = sample_weight[y == 0][0] / (sample_weight[y == 0][0] + sample_weight[y == 1][0])
        return self

    def predict(self, X):
        return 1 * (X[:, 0] >= self.delta_)


class ClassWeightOnly(ClassifierMixin, BaseEstimator):
    def __init__(self, class_weight=None):
        self.class_weight = class_weight

    def fit(self, X, y):
        self.model_ = RidgeClassifier(class_weight=self.class_weight).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize("metric", ["f1", "h_mean", "mcc", "f0.1", Metric("fp + 200 * fn", greater_is_better=False)])
def test_with_a_perfect_learner_it_finds_the_best_threshold(metric):
    clf = CostWeightedClassifier(Bayes(), metric, cv=2).fit(ETA[:, None], LABELS)
    assert abs(clf.best_score_) == pytest.approx(find_threshold(LABELS, ETA, metric).value, rel=0.015)
    assert clf.best_score_ == pytest.approx(clf.score(ETA[:, None], LABELS))
    assert clf.estimator_.delta_ == pytest.approx(clf.delta_)
    assert clf.estimator_.weight_.mean() == pytest.approx(1)
    assert len(clf.cv_results_["delta"]) == 17
    assert not hasattr(clf, "predict_proba")


def test_the_search_leaves_its_grid_to_reach_an_extreme_cost():
    squeezed = expit(np.log(ETA) - 7)[:, None]
    clf = CostWeightedClassifier(Bayes(), cv=0.5, n_candidates=25).fit(squeezed, LABELS)
    assert clf.score(squeezed, LABELS) > find_threshold(LABELS, ETA).value - 0.01


def test_costs_multiply_the_users_weights():
    def weights(rows):
        costs = WEIGHT[rows] * np.where(y[rows], 1 - clf.delta_, clf.delta_)
        return costs * WEIGHT[rows].sum() / costs.sum()

    clf, predicted = CostWeightedClassifier(RidgeClassifier(100), **QUICK).fit(X, y, WEIGHT), np.empty_like(y)
    for train, test in StratifiedKFold(2, shuffle=True, random_state=0).split(X, y):
        predicted[test] = RidgeClassifier(100).fit(X[train], y[train], weights(train)).predict(X[test])
    assert clf.best_score_ == pytest.approx(f1_score(y, predicted, sample_weight=WEIGHT))
    np.testing.assert_allclose(clf.estimator_.coef_, RidgeClassifier(100).fit(X, y, weights(slice(None))).coef_)
    assert clf.score(X, y, WEIGHT) == pytest.approx(f1_score(y, clf.predict(X), sample_weight=WEIGHT))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(StandardScaler(with_std=False), make_pipeline(model)),
        lambda model: GridSearchCV(model, {}, cv=2),
    ],
    ids=["bare", "pipeline", "search"],
)
@pytest.mark.parametrize("model", [RidgeClassifier(), ClassWeightOnly()], ids=["sample_weight", "class_weight"])
@pytest.mark.filterwarnings("ignore:The scoring")
def test_costs_reach_the_model_by_every_way(model, wrap, routing):
    options = {"cv": [next(StratifiedKFold(2).split(X, y))], "n_candidates": 3, "metric": "f2"}
    expected = CostWeightedClassifier(RidgeClassifier(), **options).fit(X, y)
    with sklearn.config_context(enable_metadata_routing=routing):
        clf = CostWeightedClassifier(wrap(model), pos_label="fraud", **options).fit(X, np.where(y, "fraud", "ok"))
    np.testing.assert_allclose(clf.cv_results_["score"], expected.cv_results_["score"])
    assert ((clf.predict(X) == "fraud") == expected.predict(X)).all()


@pytest.mark.parametrize("scaler_too", [False, True])
def test_routed_weights_reach_the_model_and_the_metric(scaler_too):
    model = make_pipeline(StandardScaler(), RidgeClassifier())
    further = {"standardscaler__sample_weight": WEIGHT} if scaler_too else {}
    expected = CostWeightedClassifier(model, **QUICK).fit(X, y, WEIGHT, **further)
    with sklearn.config_context(enable_metadata_routing=True):
        model[0].set_fit_request(sample_weight=scaler_too)
        model[1].set_fit_request(sample_weight=True)
        clf = CostWeightedClassifier(model, **QUICK).fit(X, y, WEIGHT)
    np.testing.assert_allclose(clf.decision_function(X), expected.decision_function(X))


def test_after_a_sampler_the_costs_are_class_weights():
    imblearn = pytest.importorskip("imblearn")
    model = imblearn.pipeline.make_pipeline(
        imblearn.under_sampling.RandomUnderSampler(random_state=0), RidgeClassifier()
    )
    clf = CostWeightedClassifier(model, **QUICK).fit(X, y)
    costs = clf.estimator_[-1].class_weight
    assert costs[0] / (costs[0] + costs[1]) == pytest.approx(clf.delta_)


def test_the_models_own_class_weight_gives_way():
    model = RidgeClassifier(class_weight="balanced")
    with pytest.warns(UserWarning, match="take the place of class_weight='balanced'"):
        clf = CostWeightedClassifier(model, **QUICK).fit(X, y)
    assert model.class_weight == "balanced"
    assert (clf.predict(X) == CostWeightedClassifier(RidgeClassifier(), **QUICK).fit(X, y).predict(X)).all()


def test_every_form_of_a_metric_and_parallel_fits_agree():
    def own(y_true, y_pred):
        return 2 * (y_true @ y_pred) / (y_true.sum() + y_pred.sum())

    base = CostWeightedClassifier(RidgeClassifier(), **QUICK).fit(X, y)
    with joblib.parallel_config("threading"):
        for options in ({"metric": own}, {"metric": make_scorer(f1_score)}, {"n_jobs": 2}):
            clf = clone(base).set_params(**options).fit(X, y)
            np.testing.assert_allclose(clf.cv_results_["score"], base.cv_results_["score"])
    assert (pickle.loads(pickle.dumps(base)).predict(X) == base.predict(X)).all()


def test_groups_stay_on_one_side():
    class Strict(RidgeClassifier):
        def fit(self, X, y, sample_weight=None):
            self.groups_ = set(X[:, -1])
            return super().fit(X, y, sample_weight)

        def predict(self, X):
            assert not self.groups_ & set(X[:, -1])
            return super().predict(X)

    groups, clf = np.arange(len(y)) % 20, CostWeightedClassifier(Strict(), **QUICK)
    clf.fit(np.c_[X, groups], y, groups=groups)
    with pytest.raises(AssertionError):
        clf.fit(np.c_[X, groups], y)


def test_constraints_hold_on_the_held_out_rows():
    clf = CostWeightedClassifier(Bayes(), "precision", constraints="recall >= 0.9", cv=2).fit(ETA[:, None], LABELS)
    assert 0.9 <= recall_score(LABELS, clf.predict(ETA[:, None])) < 0.91
    # No point of the first grid lies in this window.
    clf.set_params(constraints=["recall >= 0.5", "recall <= 0.53"]).fit(ETA[:, None], LABELS)
    assert 0.5 <= recall_score(LABELS, clf.predict(ETA[:, None])) <= 0.53
    before = clf.delta_
    with pytest.raises(InfeasibleError, match=r"Among the 17 costs tried.*reachable"):
        clf.set_params(constraints=["recall >= 0.9", "precision >= 0.9"]).fit(ETA[:, None], LABELS)
    assert clf.delta_ == before


def test_one_against_the_rest():
    Y = np.c_[y, X[:, 0] > 1]
    clf = OneVsRestClassifier(CostWeightedClassifier(RidgeClassifier(), **QUICK)).fit(X, Y)
    assert (clf.predict(X) == np.transpose([inner.predict(X) for inner in clf.estimators_])).all()


@pytest.mark.parametrize(
    ("model", "options", "labels", "message"),
    [
        (KNeighborsClassifier(), {}, y, "neither sample_weight nor class_weight"),
        (FrozenEstimator(RidgeClassifier().fit(X, y)), {}, y, "frozen"),
        (RidgeClassifier(), {}, np.c_[y, y], "OneVsRestClassifier"),
        (RidgeClassifier(), {"n_candidates": 2}, y, "n_candidates"),
        (RidgeClassifier(), {"metric": "roc_auc"}, y, "threshold"),
        (RidgeClassifier(), {"cv": [(np.arange(400), np.flatnonzero(y == 0))]}, y, "only one class"),
    ],
)
def test_refusals(model, options, labels, message):
    with pytest.raises((TypeError, ValueError), match=message):
        CostWeightedClassifier(model, **options).fit(X, labels)
