import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import norm

from plugin_threshold.linear import MetricSGDClassifier
from plugin_threshold.linear._methods import project
from tests import oracle

METHODS = [("running", "f1"), ("spade", "q_mean"), ("stamp", "f1")]


def two_normals(n, seed=0):
    """A tenth of the rows are positive, and lie 2 higher on the first feature."""
    random = np.random.default_rng(seed)
    y = 1 * (random.random(n) < 0.1)
    return random.normal(size=(n, 3)) + np.outer(y, [2, 0, 0]), y


def population_value(metric, weights, intercept):
    tpr, fpr = (norm.cdf((weights[0] * shift + intercept) / np.linalg.norm(weights)) for shift in (2, 0))
    return oracle.value(metric, (0.1 * tpr, 0.9 * fpr, 0.1 * (1 - tpr), 0.9 * (1 - fpr)))


@pytest.mark.parametrize(
    ("method", "metric", "slack"),
    [
        *(("running", metric, 0.01) for metric in ("f1", "f2", "jaccard", "mcc", "kappa", "g_mean", "q_mean")),
        ("spade", "q_mean", 0.01),
        ("spade", "h_mean", 0.01),
        ("stamp", "f1", 0.08),  # hinge rewards understate F1, so it flags too much
    ],
)
def test_it_comes_near_the_best_classifier(method, metric, slack):
    clf = MetricSGDClassifier(metric, method=method, max_iter=3).fit(*two_normals(10_000))
    best = max(population_value(metric, [1, 0, 0], -threshold) for threshold in np.linspace(-1, 4, 201))
    assert population_value(metric, clf.coef_[0], clf.intercept_[0]) > best - slack


def test_spade_balances_the_two_rates_for_their_minimum():
    X, y = two_normals(10_000)
    flagged = MetricSGDClassifier("min(tpr, tnr)", method="spade", max_iter=3).fit(X, y).predict(X)
    assert [flagged[y == 1].mean(), 1 - flagged[y == 0].mean()] == pytest.approx([norm.cdf(1)] * 2, abs=0.025)


def test_the_weights_for_f1_put_the_threshold_at_half_of_f1():
    X, y = two_normals(10_000)
    clf = MetricSGDClassifier("f1", max_iter=3).fit(X, y)
    assert clf.class_weight_[0] / sum(clf.class_weight_.values()) == pytest.approx(clf.score(X, y) / 2, abs=0.01)


def test_for_accuracy_it_is_averaged_adagrad_on_the_logistic_loss():
    X, y = two_normals(100)
    typical = np.delete(X, np.abs(X).sum(axis=1).argmax(), axis=0)
    scale = np.sqrt(np.mean(typical**2))
    features, weights, squares, average = np.c_[X / scale, np.ones(100)], np.zeros(4), np.zeros(4), np.zeros(4)
    for t, rows in enumerate(np.split(np.arange(100), 10), 1):
        gradient = (expit(features[rows] @ weights) - y[rows]) @ features[rows] / 10
        squares += gradient**2
        weights -= 5 / (1 + np.abs(typical / scale).sum(axis=1).mean()) * gradient / np.sqrt(squares)
        average += 4 / (t + 3) * (weights - average)
    clf = MetricSGDClassifier("accuracy", batch_size=10).partial_fit(X, y)
    assert clf.decision_function(X) == pytest.approx(features @ average)


SETS = {
    "eer": [{"type": "eq", "fun": lambda x: x.sum() - 1}],
    "q_mean": [{"type": "ineq", "fun": lambda x: 0.5 - x @ x}],
    "h_mean": [
        {"type": "ineq", "fun": lambda x: np.sqrt(np.abs(x)).sum() - np.sqrt(2)},
        {"type": "ineq", "fun": lambda x: 4 - x @ x},
    ],
}


@pytest.mark.parametrize("metric", SETS)
@given(st.floats(0.05, 2), st.floats(0.05, 2))
def test_spade_projects_onto_the_set_of_its_metric(metric, a, b):
    point, limits = np.array([a, b]), [(1e-9, None)] * 2
    nearest = minimize(lambda x: (x - point) @ (x - point), [0.6, 0.6], bounds=limits, constraints=SETS[metric])
    assert project(metric, point) == pytest.approx(nearest.x, abs=0.01)


@pytest.mark.parametrize(("method", "metric"), METHODS)
def test_a_stream_in_parts_is_the_same_stream(method, metric):
    X, y = two_normals(3200)
    whole, parts = (MetricSGDClassifier(metric, method=method).partial_fit(X[:640], y[:640]) for _ in range(2))
    whole.partial_fit(X[640:], y[640:])
    for start in range(640, 3200, 128):
        parts = pickle.loads(pickle.dumps(parts)).partial_fit(X[start : start + 128], y[start : start + 128])
    assert parts.decision_function(X) == pytest.approx(whole.decision_function(X))


@pytest.mark.parametrize(("method", "metric"), METHODS)
@pytest.mark.parametrize("density", [0.00001, 0.0002, 0.01])
def test_sparse_rows_give_the_model_of_dense_ones(method, metric, density):
    X = sparse.random(600, 2000, density=density, format="csr", random_state=0)
    y = np.arange(600) % 3 == 0
    ours, dense = (MetricSGDClassifier(metric, method=method, max_iter=2).fit(each, y) for each in (X, X.toarray()))
    assert ours.coef_ == pytest.approx(dense.coef_)


@pytest.mark.parametrize(("method", "metric"), METHODS)
def test_the_unit_of_the_features_does_not_matter(method, metric):
    X, y = two_normals(1000)
    scores = [
        MetricSGDClassifier(metric, method=method).partial_fit(k * X, y).decision_function(k * X) for k in (1, 1e4)
    ]
    assert scores[0] == pytest.approx(scores[1])


def test_one_huge_value_does_not_set_the_size_of_the_steps():
    X, y = two_normals(5000)
    X[5, 2] = 1e6
    assert MetricSGDClassifier().partial_fit(X, y).score(X, y) > 0.5


def test_a_stream_may_start_with_one_class():
    X, y = two_normals(5000)
    labels, clf = np.array(["ok", "spam"])[y], MetricSGDClassifier("g_mean")
    with pytest.raises(ValueError, match="partial_fit as classes"):
        clf.partial_fit(X[y == 0][:50], labels[y == 0][:50])
    clf.partial_fit(X[y == 0][:50], labels[y == 0][:50], classes=["spam", "ok"]).partial_fit(X, labels)
    assert clf.score(X, labels) > 0.8


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (np.where(X > 2, np.nan, X), y), "NaN"),
        (lambda X, y: (X[:, :2], y), "2 features"),
        (lambda X, y: (X, 2 * y), "2"),
        (lambda X, y: (X, y[1:]), "rows"),
        (lambda X, y: (X, y, [0, 2]), "differs from the .* of the first call"),
        (lambda X, y: (1e300 * X, y), "Scale the features"),
    ],
)
def test_a_failed_call_loses_nothing(spoil, message):
    X, y = two_normals(500)
    clf = MetricSGDClassifier().partial_fit(X, y)
    before = pickle.dumps(clf)
    with pytest.raises(ValueError, match=message):
        clf.partial_fit(*spoil(X, y))
    assert pickle.dumps(clf) == before


def test_the_metric_cannot_change_within_a_stream():
    clf = MetricSGDClassifier().partial_fit(*two_normals(100)).set_params(metric="mcc")
    with pytest.raises(ValueError, match="changed after learning began"):
        clf.partial_fit(*two_normals(100))


@pytest.mark.parametrize(("method", "metric"), [("spade", "f1"), ("spade", "g_mean"), ("stamp", "mcc")])
def test_a_published_method_refuses_other_metrics(method, metric):
    with pytest.raises(ValueError, match=f"cannot train for {metric}, because it needs .* Use method='running'"):
        MetricSGDClassifier(metric, method=method).fit(*two_normals(100))
