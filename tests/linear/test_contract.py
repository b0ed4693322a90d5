"""What both linear classifiers owe to scikit-learn and to their users."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from plugin_threshold import Metric, ThresholdedClassifier
from plugin_threshold.linear import MetricSGDClassifier, StructuralSVM
from tests.estimators.checks import sklearn_checks

X, Y = make_classification(400, n_features=6, weights=[0.8], random_state=1)
MODELS = [StructuralSVM(alpha=0.01), MetricSGDClassifier(max_iter=10)]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        case
        for model in (*MODELS, MetricSGDClassifier("q_mean", method="spade", max_iter=10))
        for case in sklearn_checks(model, {})
    ],
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_model
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, np.ndarray.tolist])
def test_the_container_does_not_matter(model, container):
    ours, plain = clone(model).fit(container(X), Y), clone(model).fit(X, Y)
    assert ours.decision_function(container(X)) == pytest.approx(plain.decision_function(X), abs=1e-6)


@each_model
@pytest.mark.parametrize("options", [{"pos_label": "fraud"}, {"metric": make_scorer(f1_score, pos_label="fraud")}])
def test_the_positive_class_may_sort_first(model, options):
    words = np.where(Y, "fraud", "ok")
    ours, plain = clone(model).set_params(**options).fit(X, words), clone(model).fit(X, Y)
    assert np.array_equal(ours.predict(X) == "fraud", plain.predict(X))
    assert ours.decision_function(X) == pytest.approx(-plain.decision_function(X))
    assert ours.score(X, words) == pytest.approx(f1_score(words, ours.predict(X), pos_label="fraud"))


@each_model
def test_a_cost_moves_the_decisions(model):
    costs = (Metric(formula, greater_is_better=False) for formula in ("5 * fp + fn", "fp + 5 * fn"))
    few, many = (clone(model).set_params(metric=cost).fit(X, Y) for cost in costs)
    assert few.predict(X).sum() < many.predict(X).sum()
    flagged = many.predict(X)
    assert many.score(X, Y) == -(flagged > Y).sum() - 5 * (flagged < Y).sum()


def test_one_grid_search_compares_training_with_thresholding():
    models = [*MODELS, *(ThresholdedClassifier(model, cv=3) for model in (*MODELS, LogisticRegression()))]
    pipeline = Pipeline([("scale", StandardScaler()), ("model", MODELS[0])])
    search = GridSearchCV(pipeline, {"model": models}, scoring="f1", cv=3, error_score="raise").fit(1000 * X, Y)
    assert search.cv_results_["mean_test_score"] == pytest.approx([search.best_score_] * 5, abs=0.06)


@each_model
def test_several_classes_are_refused_and_the_remedy_works(model):
    features, classes = make_classification(300, n_informative=4, n_classes=3, class_sep=3, random_state=0)
    for labels in (classes, np.eye(3)[classes]):
        with pytest.raises(ValueError, match=r"Only binary .* OneVsRestClassifier"):
            clone(model).fit(features, labels)
    assert OneVsRestClassifier(model).fit(features, classes).score(features, classes) > 0.8


@each_model
@pytest.mark.parametrize(
    ("features", "labels", "options", "message"),
    [
        (np.where(X > 2, np.nan, X), Y, {}, "NaN"),
        (X[:, :3], np.zeros(400), {}, "one class"),
        (X[:, :3], np.where(X[:, 0] > 2, np.nan, Y), {}, "missing"),
        (X[:, :3], Y[1:], {}, "rows"),
        (X[:, :3] * 1e300, Y, {}, "Scale"),
        (X[:, :3], Y, {"metric": lambda y_true, y_pred: np.mean(y_true[::2] == y_pred[::2])}, "ThresholdedClassifier"),
        (X[:, :3], Y, {"max_iter": 0}, "max_iter"),
        (X[:, :3], Y, {"pos_label": 7}, "pos_label"),
    ],
)
def test_a_failed_fit_leaves_the_model_as_it_was(model, features, labels, options, message):
    fitted = clone(model).fit(X, Y)
    before = pickle.loads(pickle.dumps(fitted))
    with pytest.raises(ValueError, match=message):
        fitted.set_params(**options).fit(features, labels)
    assert np.array_equal(fitted.decision_function(X), before.decision_function(X))
    assert fitted.score(X, Y) == before.score(X, Y)
