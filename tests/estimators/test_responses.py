"""Getting scores from real models."""

import json

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, make_classification, make_multilabel_classification
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from plugin_threshold import (
    CostWeightedClassifier,
    DecisionRule,
    ExpectedGainClassifier,
    InfeasibleError,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
)

DIGITS, DIGIT = load_digits(return_X_y=True)
X, Y = make_classification(300, weights=[0.8], random_state=0)
X_LABELS, LABELS = make_multilabel_classification(120, n_classes=4, random_state=0)
RARE = np.c_[LABELS[:, :2], np.arange(120) == 7, LABELS[:, 2:]]
FOREST = RandomForestClassifier(5, random_state=0)
PAIRWISE = SVC(decision_function_shape="ovo")


@pytest.mark.parametrize(
    "model",
    [
        PAIRWISE,
        make_pipeline(StandardScaler(), PAIRWISE),
        GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}, cv=2),
        BaggingClassifier(PAIRWISE, 2),
        FrozenEstimator(clone(PAIRWISE).fit(*load_iris(return_X_y=True))),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scores_of_pairs_are_refused(model):
    with pytest.raises(ValueError, match="decision_function_shape='ovr'"):
        ThresholdedClassifier(model, response_method="decision_function").fit(*load_iris(return_X_y=True))


def test_pairs_do_no_harm_with_two_classes():
    features, classes = load_iris(return_X_y=True)
    assert ThresholdedClassifier(OneVsRestClassifier(PAIRWISE)).fit(features, classes).best_score_ > 0.9
    assert ThresholdedClassifier(PAIRWISE).fit(features, classes == 2).best_score_ > 0.9


class TestLogOdds:
    @pytest.mark.parametrize(
        "clf",
        [
            ThresholdedClassifier(GaussianNB()),
            ExpectedGainClassifier(GaussianNB(), {"tp": 1, "fp": -1}),
            OnlineThresholdedClassifier(GaussianNB()),
        ],
    )
    @pytest.mark.filterwarnings("ignore::RuntimeWarning:sklearn")
    def test_keep_apart_what_naive_bayes_rounds_to_one(self, clf):
        with pytest.warns(UserWarning, match="response_method='log_odds'"):
            rounded = clone(clf).set_params(response_method="predict_proba").fit(DIGITS, DIGIT == 8).predict(DIGITS)
        apart = clone(clf).set_params(response_method="log_odds").fit(DIGITS, DIGIT == 8).predict(DIGITS)
        assert f1_score(DIGIT == 8, rounded) < 0.5 < 0.58 < f1_score(DIGIT == 8, apart)

    def test_are_named_when_rounding_makes_a_target_impossible(self):
        clf = ThresholdedClassifier(GaussianNB(), constraints="precision >= 0.6")
        assert clf.fit(DIGITS, DIGIT == 8).rule_.response_method == "log_odds"
        with pytest.warns(UserWarning, match="log_odds"), pytest.raises(InfeasibleError):
            clf.set_params(response_method="predict_proba").fit(DIGITS, DIGIT == 8)

    @pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.ConvergenceWarning")
    @pytest.mark.parametrize("name", ["logistic", "bayes", "network", "xgboost", "forest"])
    @pytest.mark.parametrize("kind", ["binary", "multilabel", "multiclass"])
    def test_are_the_logits_of_the_models_probabilities(self, name, kind):
        model = {
            "logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
            "bayes": GaussianNB,
            "network": lambda: MLPClassifier(8, max_iter=30, learning_rate_init=0.05, random_state=0),
            "xgboost": lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=5),
            "forest": lambda: FOREST,
        }[name]()
        y = {"binary": LABELS[:, 0], "multilabel": RARE, "multiclass": LABELS[:, :2].sum(axis=1)}[kind]
        clf = ThresholdedClassifier(model, response_method="log_odds", cv=2).fit(X_LABELS, y)
        margins, probabilities = clf.decision_function(X_LABELS), np.array(clf.predict_proba(X_LABELS))
        if kind == "multiclass":
            ours = softmax(margins - clf.rule_.class_offsets, axis=1)
        else:
            ours = expit(margins + clf.threshold_)
            probabilities = probabilities if probabilities.shape == y.shape else probabilities[..., 1].T
        np.testing.assert_allclose(ours, probabilities, atol=1e-5)
        np.testing.assert_allclose(clf.decision_function(X_LABELS[5:6])[0], margins[5])

    @pytest.mark.parametrize(
        "model", [LogisticRegression(), OneVsRestClassifier(GaussianNB()), MLPClassifier(50, random_state=0)]
    )
    @pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
    def test_stay_apart_far_out(self, model):
        clf = ThresholdedClassifier(model, response_method="log_odds", cv=0.3).fit(X, Y)
        assert len(np.unique(clf.decision_function(1000 * X))) == len(X)

    def test_in_a_rule_file_and_an_assessment(self, tmp_path):
        clf = ThresholdedClassifier(LogisticRegression(), response_method="log_odds").fit(X, Y)
        clf.rule_.save(tmp_path / "rule.json")
        assert json.loads((tmp_path / "rule.json").read_text())["about"]["response_method"] == "log_odds"
        assert DecisionRule.load(tmp_path / "rule.json") == clf.rule_
        assessment = clf.assess(X, Y)
        assert assessment.baseline == f1_score(Y, clf.estimator_.predict(X))
        assert "when the log odds are" in str(assessment)

    def test_need_probabilities(self):
        with pytest.raises(ValueError, match="LinearSVC has no predict_proba"):
            ThresholdedClassifier(LinearSVC(), response_method="log_odds").fit(X, Y)


@pytest.mark.parametrize("pos_label", [0, 1])
def test_margins_in_place_of_probabilities_do_not_depend_on_the_batch(pos_label):
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=10, objective="binary:logitraw")
    frozen = FrozenEstimator(clone(model).fit(X, Y))
    for make, inner in ((ThresholdedClassifier, model), (OnlineThresholdedClassifier, frozen)):
        clf = make(inner, pos_label=pos_label).fit(X, Y)
        alone = [clf.decision_function(X[[row]])[0] for row in range(len(X))]
        np.testing.assert_array_equal(alone, clf.decision_function(X))
        assert (np.diff(np.array(alone)[np.argsort(clf.predict_proba(X)[:, 1])]) >= 0).all()


@pytest.mark.parametrize("cv", [None, 0.3])
@pytest.mark.parametrize("order", [None, [4, 2, 0, 3, 1]])
@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: make_pipeline(StandardScaler(), model)])
def test_a_chain_of_forests_with_a_label_of_one_positive(cv, order, wrap):
    clf = ThresholdedClassifier(wrap(ClassifierChain(FOREST, order=order)), cv=cv).fit(X_LABELS, RARE)
    assert clf.predict_proba(X_LABELS).shape == RARE.shape
    assert clf.score(X_LABELS, RARE) > 0.7


@pytest.mark.parametrize("weight", [None, np.linspace(1, 2, 120)])
@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: make_pipeline(StandardScaler(), model)])
def test_xgboost_where_a_fold_lacks_a_middle_class(wrap, weight):
    y = np.where(np.arange(120) == 7, 2, np.array([0, 1, 3])[LABELS[:, :2].sum(axis=1)])
    model = wrap(pytest.importorskip("xgboost").XGBClassifier(n_estimators=5))
    assert (ThresholdedClassifier(model).fit(X_LABELS, y, weight).predict(X_LABELS) == y).mean() > 0.8


@pytest.mark.parametrize("model", [FOREST, KNeighborsClassifier(), MultiOutputClassifier(FOREST)])
def test_multilabel_cross_val_predict(model):
    clf = ThresholdedClassifier(model, cv=2)
    ours, theirs = (cross_val_predict(m, X_LABELS, LABELS, cv=2, method="predict_proba") for m in (clf, model))
    np.testing.assert_array_equal(ours, theirs)
    assert np.shape(cross_val_predict(clf, X_LABELS, RARE, cv=2, method="predict_proba")) == (5, 120, 2)
    assert cross_val_predict(clf, X_LABELS, LABELS, cv=2, method="decision_function").shape == LABELS.shape
    for scoring in ("f1_macro", "roc_auc"):
        assert cross_val_score(clf, X_LABELS, LABELS, cv=2, scoring=scoring, error_score="raise").min() > 0.3


class TestOptionsChangedAfterFit:
    def test_do_not_change_what_is_said(self):
        clf = ThresholdedClassifier(LogisticRegression(), constraints=["recall >= 0.5"]).fit(X, Y)
        before = str(clf.assess()), str(clf.assess(X, Y)), clf.score(X, Y)
        clf.constraints.append("precision >= 0.99")
        clf.set_params(metric="accuracy", pos_label=0, search="gradient")
        assert (str(clf.assess()), str(clf.assess(X, Y)), clf.score(X, Y)) == before

    def test_nor_the_score_of_costs(self):
        clf = CostWeightedClassifier(LogisticRegression(), n_candidates=3).fit(X, Y)
        assert clf.set_params(metric="accuracy").score(X, Y) == pytest.approx(f1_score(Y, clf.predict(X)))

    def test_nor_the_gains_that_met_a_constraint(self):
        clf = ExpectedGainClassifier(LogisticRegression(), {"tp": 1, "fp": -9}, constraints="recall >= 0.95").fit(X, Y)
        with pytest.raises(ValueError, match=r"gains of fit.*Call fit again"):
            clf.set_params(gains={"tp": 100, "fp": -1}).predict(X)
        assert clf.fit(X, Y).predict(X)[Y == 1].mean() >= 0.95


@pytest.mark.parametrize("chain_method", ["predict", "predict_proba"])
def test_a_chain_has_the_log_odds_of_its_links(chain_method):
    images, digit = load_digits(return_X_y=True)
    labels = 1 * np.c_[digit == 8, digit % 2 == 0]
    chain = ClassifierChain(GaussianNB(), order=[1, 0], chain_method=chain_method)
    clf = ThresholdedClassifier(chain, "f1_macro", response_method="log_odds").fit(images, labels)
    log_odds = clf.decision_function(images) + clf.threshold_
    np.testing.assert_allclose(expit(log_odds), clf.predict_proba(images), atol=1e-6)
    assert len(np.unique(log_odds[:, 0])) == len(images)


def test_log_odds_of_rounded_probabilities_are_still_questioned():
    images, digit = load_digits(return_X_y=True)
    model = VotingClassifier([("linear", SGDClassifier("log_loss", random_state=0))], voting="soft")
    options = {"constraints": "recall >= 0.98", "response_method": "log_odds"}
    with pytest.warns(UserWarning, match="their log odds are tied too"):
        ThresholdedClassifier(model, "precision", **options).fit(images, digit == 8)


def test_margins_from_predict_proba_are_calibrated_as_margins():
    xgboost = pytest.importorskip("xgboost")
    images, digit = load_digits(return_X_y=True)
    model = xgboost.XGBClassifier(objective="binary:logitraw", n_estimators=10)
    clf = ExpectedGainClassifier(model, {"tp": 1, "fp": -1}, cv=3).fit(images, digit == 8)
    assert f1_score(digit == 8, clf.predict(images)) > 0.85
