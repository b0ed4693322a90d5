import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neural_network import MLPClassifier

from plugin_threshold import OnlineThresholdedClassifier, find_threshold
from tests.estimators.checks import sklearn_checks

X, y = make_classification(12_000, 6, weights=[0.85], flip_y=0.1, random_state=0)
X_LABELS, Y = make_multilabel_classification(1500, 20, n_classes=4, n_labels=1, random_state=0)
SGD = SGDClassifier("log_loss", learning_rate="invscaling", eta0=0.1, random_state=0)

ORDER = "a stream depends on the order and number of its rows; see test_each_batch_is_scored_before_it_is_learnt"
EXPECTED_FAILURES = {
    "check_classifiers_train": "predict follows the threshold, not the largest probability; see test_margins_and_rule",
    "check_sample_weight_equivalence_on_dense_data": ORDER,
    "check_sample_weight_equivalence_on_sparse_data": ORDER,
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("estimator", "check"), sklearn_checks(OnlineThresholdedClassifier(SGD, batch_size=25), EXPECTED_FAILURES)
)
def test_sklearn_contract(estimator, check):
    check(estimator)


def feed(clf, features, labels, size=200, **params):
    for first in range(0, labels.shape[0], size):
        clf.partial_fit(features[first : first + size], labels[first : first + size], **params)
    return clf


class Spy(ClassifierMixin, BaseEstimator):
    """Takes row numbers as X, and refuses to score a row that it has learnt from."""

    def partial_fit(self, X, y, classes=None, sample_weight=None, note=None):
        self.classes_ = getattr(self, "classes_", classes)
        self.lessons_ = [*getattr(self, "lessons_", []), (X[:, 0], sample_weight, note)]
        return self

    def fit(self, X, y):
        raise AssertionError("The wrapper must stream.")

    def decision_function(self, X):
        assert X.min() > self.lessons_[-1][0].max()
        return y[X[:, 0]] + 2 * np.sin(X[:, 0])


def test_each_batch_is_scored_before_it_is_learnt():
    rows, weight = np.arange(1000), np.random.default_rng(0).integers(1, 9, 1000)
    clf = OnlineThresholdedClassifier(Spy(), batch_size=100, shuffle=False).fit(
        rows[:, None], y[rows], weight, note=-rows
    )
    learnt = [np.concatenate(part) for part in zip(*clf.estimator_.lessons_, strict=True)]
    np.testing.assert_array_equal(learnt, [rows, weight, -rows])
    scored, fading = rows[100:], (np.arange(1, 901) / 900) ** 3
    expected = find_threshold(y[scored], y[scored] + 2 * np.sin(scored), sample_weight=weight[scored] * fading)
    assert clf.threshold_ == expected.threshold


# OCMO also pays for whatever calibration the young model lacks.
@pytest.mark.parametrize(("search", "tolerance"), [("auto", 0.01), ("gradient", 0.02)])
@pytest.mark.parametrize("metric", ["f1", "h_mean"])
@pytest.mark.filterwarnings("ignore:The scores are clearly")
def test_it_ends_near_batch_tuning_of_the_same_model(search, tolerance, metric):
    y = 1 * (np.random.default_rng(0).random(len(X)) < expit(X[:, 0] - X[:, 1] - 2))
    clf, plain = feed(OnlineThresholdedClassifier(SGD, metric, search=search), X, y, 400), clone(SGD)
    np.testing.assert_array_equal(clf.predict_proba(X), feed(plain, X, y, 400, classes=[0, 1]).predict_proba(X))
    assert clf.score(X, y) > find_threshold(y, plain.predict_proba(X), metric).value - tolerance
    assert clf.threshold_ == clone(clf).set_params(batch_size=400, shuffle=False).fit(X, y).threshold_


@pytest.mark.parametrize("model", [SGD, SGDClassifier(average=True, random_state=0)])
@pytest.mark.parametrize("names", [("ham", "spam"), ("ok", "fraud")])
def test_margins_and_rule(model, names):
    labels, frame = np.array(names)[y[:3000]], pd.DataFrame(X[:3000], columns=list("abcdef"))
    clf = feed(OnlineThresholdedClassifier(model, pos_label=names[1]), frame, labels)
    predicted = clf.predict(frame)
    assert clf.score(frame, labels) == pytest.approx(f1_score(labels, predicted, pos_label=names[1]))
    assert clf.score(frame, labels) > 0.5
    assert ((clf.decision_function(frame) > 0) == (predicted == clf.classes_[1])).all()
    assert clf.feature_names_in_.tolist() == list("abcdef")
    if hasattr(model, "predict_proba"):
        assert (clf.rule_.predict(clf.predict_proba(frame)) == predicted).all()


@pytest.mark.parametrize(("model", "cut"), [(SGD, 0.5), (SGDClassifier(), 0.0)])
def test_before_any_score_the_cut_is_the_models_own(model, cut):
    clf = OnlineThresholdedClassifier(model)
    with pytest.raises(NotFittedError):
        clf.threshold_  # noqa: B018
    assert clf.partial_fit(X[:100], y[:100]).threshold_ == cut


@pytest.mark.filterwarnings("ignore::RuntimeWarning:sklearn")
@pytest.mark.parametrize("model", [SGD, GaussianNB()])
def test_single_rows_after_a_start_without_a_positive(model):
    rows = np.r_[np.flatnonzero(y == 0)[:40], 1000:1120]
    clf = feed(OnlineThresholdedClassifier(model), X[rows], y[rows], 1)
    assert clf.score(X, y) > 0.45


def test_a_first_batch_of_one_word_needs_the_classes():
    clf = OnlineThresholdedClassifier(SGD, "mcc")
    with pytest.raises(ValueError, match="classes="):
        clf.partial_fit(X[:2], ["ham", "ham"])
    assert clf.partial_fit(X[:2], ["ham", "ham"], classes=["spam", "ham"]).classes_.tolist() == ["ham", "spam"]


@pytest.mark.filterwarnings("ignore:The scores are clearly")
@pytest.mark.parametrize("search", ["auto", "gradient"])
def test_a_pickle_carries_on_exactly(search):
    clf = feed(OnlineThresholdedClassifier(SGD, search=search, half_life=2000), X[:5100], y[:5100], 300)
    twin = pickle.loads(pickle.dumps(clf))
    margins = [feed(each, X[5100:], y[5100:], 300).decision_function(X) for each in (clf, twin)]
    np.testing.assert_array_equal(*margins)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ((np.full((2, 6), np.nan), [0, 1]), "NaN"),
        ((np.ones((2, 5)), [0, 1]), "features"),
        ((np.ones((2, 6)), [0, 2]), "holds 2 at row 1"),
        ((np.ones((2, 6)), [0, 1, 1]), "2 rows but y has 3"),
        ((np.ones((2, 6)), [0, 1], [0, 1, 2]), "differs from"),
        ((np.ones((2, 6)), [0, 1], None, [1, -1]), "negative at row 1"),
        ((-np.ones((2, 6)), [0, 1]), "Negative values"),  # which the model scores, but will not learn from
    ],
)
def test_a_bad_batch_leaves_the_state_as_it_was(batch, message):
    clf = feed(OnlineThresholdedClassifier(MultinomialNB()), np.abs(X[:400]), y[:400])
    before = pickle.dumps(clf)
    with pytest.raises(ValueError, match=message):
        clf.partial_fit(*batch)
    assert pickle.dumps(clf) == before
    assert pickle.dumps(clf.partial_fit(X[:2], y[:2], sample_weight=[0, 0])) == before


def test_a_bad_first_batch_leaves_it_unfitted():
    clf = OnlineThresholdedClassifier(SGDClassifier(), search="gradient")
    with pytest.raises(ValueError, match="needs probabilities"):
        clf.partial_fit(X, y)
    with pytest.raises(NotFittedError):
        clf.predict(X)
    with pytest.raises(TypeError, match="no partial_fit"):
        OnlineThresholdedClassifier(LogisticRegression()).partial_fit(X, y)


def test_options_cannot_change_mid_stream():
    clf = OnlineThresholdedClassifier(SGD).partial_fit(X[:50], y[:50]).set_params(metric="mcc")
    with pytest.raises(ValueError, match="metric was changed"):
        clf.partial_fit(X[:50], y[:50])
    assert clf.fit(X[:100], y[:100]).rule_.metric == "mcc"


@pytest.mark.parametrize(
    "model",
    [SGD, MultinomialNB(), MultiOutputClassifier(SGD), MLPClassifier((16,), learning_rate_init=0.02, random_state=0)],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize(("average", "shape", "layout"), [("macro", (4,), np.array), ("samples", (), sparse.csr_array)])
def test_multilabel(model, average, shape, layout):
    clf = OnlineThresholdedClassifier(model, f"f1_{average}").partial_fit(X_LABELS[:1], layout(Y[:1]))
    predicted = feed(clf, X_LABELS, layout(Y), 100).predict(X_LABELS)
    assert np.shape(clf.threshold_) == shape
    assert ((clf.decision_function(X_LABELS) > 0) == predicted).all()
    assert clf.score(X_LABELS, Y) == pytest.approx(f1_score(Y, predicted, average=average, zero_division=0))
    assert clf.score(X_LABELS, Y) > f1_score(Y, np.ones_like(Y), average=average) + 0.1


def test_a_frozen_model_never_learns_and_meets_the_constraint_on_every_row():
    model = clone(SGD).partial_fit(X[:500], y[:500], classes=[0, 1])
    before = pickle.dumps(model)
    clf = feed(OnlineThresholdedClassifier(FrozenEstimator(model), "precision", constraints="recall >= 0.8"), X, y)
    assert pickle.dumps(model) == before
    assert clf.feasible_
    assert 0.8 <= recall_score(y, clf.predict(X)) < 0.81


def test_a_target_out_of_reach_does_not_stop_the_learning():
    clf = feed(OnlineThresholdedClassifier(SGD, constraints=["recall >= 0.99", "precision >= 0.99"]), X[:900], y[:900])
    assert not clf.feasible_
    with pytest.warns(UserWarning, match="No threshold meets"):
        clf.predict(X[:5])


def test_weights_follow_the_requests_when_routing_is_on():
    rows, weight = np.arange(20), np.arange(1.0, 21)
    with sklearn.config_context(enable_metadata_routing=True):
        for wanted in (True, False):
            clf = OnlineThresholdedClassifier(Spy().set_partial_fit_request(sample_weight=wanted, note=True))
            _, received, note = clf.partial_fit(rows[:, None], y[rows], None, weight, note="hello").estimator_.lessons_[
                0
            ]
            assert note == "hello"
            assert np.array_equal(received, weight) if wanted else received is None


def test_a_parameter_search_ranks_by_the_negated_loss():
    clf = OnlineThresholdedClassifier(SGD, "error_rate", batch_size=200)
    search = GridSearchCV(clf, {"estimator__eta0": [0.1, 1e3]}, cv=2).fit(X[:2000], y[:2000])
    assert -0.2 < search.best_score_ < 0
