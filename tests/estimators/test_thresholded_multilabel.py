import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from plugin_threshold import ThresholdedClassifier
from plugin_threshold._estimators.folds import make_folds
from plugin_threshold._inputs.labels import read_labels

pytestmark = pytest.mark.filterwarnings("ignore:Label .* is present in all", "ignore:Stochastic Optimizer")

X, Y = make_multilabel_classification(150, 12, n_classes=3, n_labels=1, length=100, random_state=0)
ODD = np.c_[Y, np.zeros(150, int), np.ones(150, int), np.arange(150) == 7]

MODELS = {
    "binary": MultinomialNB,
    "margins": lambda: make_pipeline(StandardScaler(), LinearSVC()),
    "one vs rest": lambda: OneVsRestClassifier(LogisticRegression(solver="liblinear")),
    "one vs rest margins": lambda: OneVsRestClassifier(LinearSVC()),
    "chain": lambda: ClassifierChain(LogisticRegression(solver="liblinear")),
    "multi output": lambda: MultiOutputClassifier(LogisticRegression(solver="liblinear")),
    "forest": lambda: RandomForestClassifier(10, random_state=0),
    "neighbours": lambda: make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "network": lambda: MLPClassifier(20, learning_rate_init=0.02, max_iter=60, random_state=0),
    "xgboost": lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=10, n_jobs=1),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("labels", [Y, ODD, sparse.csr_array(ODD)], ids=["plain", "constant labels", "sparse"])
def test_any_model_behaves_alike(name, labels):
    clf = ThresholdedClassifier(MODELS[name](), "f1_micro", cv=3).fit(X, labels)
    predicted = clf.predict(X)
    assert clf.score(X, labels) == pytest.approx(f1_score(labels, predicted, average="micro"))
    assert clf.best_score_ > 0.65
    np.testing.assert_array_equal(clf.decision_function(X) > 0, predicted)
    if labels is not Y:
        assert predicted[:, 3].mean() < 0.05
        assert predicted[:, 4].mean() > 0.95


def test_a_binary_model_is_fitted_once_per_label():
    weight = 1.0 + np.arange(150) % 3
    clf = ThresholdedClassifier(MultinomialNB(), "f1_macro", cv=0.3, refit=True, n_jobs=2).fit(X, Y, weight)
    expected = [MultinomialNB().fit(X, label, weight).predict_proba(X)[:, 1] for label in Y.T]
    assert pytest.approx(np.array(expected)) == clf.predict_proba(X).T
    assert (clf.threshold_.shape, clf.n_features_in_) == ((3,), 12)


@pytest.mark.parametrize("average", ["micro", "samples"])
def test_a_scorer_that_averages_is_not_averaged_again(average):
    scorer = make_scorer(f1_score, average=average, zero_division=0)
    clf = ThresholdedClassifier(MultinomialNB(), scorer, average=average, cv=2).fit(X, Y)
    assert clf.score(X, Y) == scorer(clf, X, Y)


def test_weights_that_the_inner_model_cannot_take_reach_only_the_metric():
    with pytest.warns(UserWarning, match="reach only the metric"):
        clf = ThresholdedClassifier(MultiOutputClassifier(KNeighborsClassifier()), cv=2).fit(X, Y, np.full(150, 2))
    assert clf.result_.confusion.n == 2 * Y.size


class TopTwo(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        assert sparse.issparse(y)
        self.inner_ = OneVsRestClassifier(MultinomialNB()).fit(X, y)
        return self

    def predict_proba(self, X):
        scores = self.inner_.predict_proba(X)
        return sparse.csr_array(scores * (scores > scores.min(axis=1, keepdims=True)))


@pytest.mark.parametrize("average", ["micro", "macro", "instance"])
def test_sparse_scores_stay_sparse(average):
    clf = ThresholdedClassifier(TopTwo(), average=average, min_labels=1).fit(X, sparse.csr_array(Y))
    predicted = clf.predict(X)
    assert sparse.issparse(predicted)
    assert set(predicted.sum(axis=1)) == {1, 2}
    assert ((clf.decision_function(X) > 0) != predicted).nnz == 0


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_label_names_reach_the_rule(library):
    labels = pytest.importorskip(library).DataFrame(dict(zip("abc", Y.T, strict=True)))
    clf = ThresholdedClassifier(MultinomialNB(), "f1_macro").fit(X, labels)
    assert clf.rule_.label_names == ("a", "b", "c")
    assert clf.score(X, labels[["c", "a", "b"]]) == clf.score(X, Y)


@pytest.mark.parametrize("cv", [5, 0.3])
def test_folds_keep_rare_labels_represented(cv):
    labels = np.zeros((300, 12), int)
    for label in range(12):
        labels[np.random.default_rng(label).choice(300, 5 if label < 8 else 100, replace=False), label] = 1
    folds = make_folds(cv, labels, labels, *read_labels(labels), 0, {}, None)
    for train, held_out in folds:
        assert sorted([*train, *held_out]) == list(range(300))
        assert labels[held_out].sum(axis=0).min() >= 1
        assert labels[train].sum(axis=0).min() >= 3
        assert len(held_out) == pytest.approx(60 if cv == 5 else 90, abs=5)
