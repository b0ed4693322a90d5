from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import LinearSVC

from plugin_threshold import Metric
from plugin_threshold._inputs.labels import TWO_CLASSES
from plugin_threshold._reweighting import objective_of_counts
from plugin_threshold.linear import StructuralSVM
from plugin_threshold.linear._svm import maximise_on_simplex
from plugin_threshold.linear._worst_labelling import WorstLabelling
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore:The optimum of .* is trivial")

METRICS = ["accuracy", "error_rate", "f1", "f2", "jaccard", "g_mean", "h_mean", "q_mean", "mcc", "kappa", "precision"]


def shortfall(metric, y, flagged):
    """The share of the way from all right to all wrong. A ratio of 0 to 0 is 0."""
    best, worst, this = (oracle.value(metric, oracle.counts(y, each)) or 0.0 for each in (y, ~y, flagged))
    return (best - this) / (best - worst)


def every_labelling(metric, y):
    labellings = np.array(list(product([False, True], repeat=len(y))))
    return labellings - 1.0 * y, np.array([shortfall(metric, y, each) for each in labellings])


def worst_labelling(metric, y):
    return WorstLabelling(objective_of_counts(metric, TWO_CLASSES, "test"), y)


@pytest.mark.parametrize("metric", METRICS)
@given(st.lists(st.tuples(st.booleans(), st.integers(-6, 6)), min_size=2, max_size=7), st.sampled_from([0.01, 0.05]))
def test_the_worst_labelling_is_the_worst_of_all(metric, rows, scale):
    y, scores = np.array([True, False, *(label for label, _ in rows[2:])]), scale * np.array(rows)[:, 1]
    changes, shortfalls = every_labelling(metric, y)
    flipped, found = worst_labelling(metric, y)(scores)
    assert found == pytest.approx(shortfall(metric, y, y ^ flipped))
    assert found + ((y ^ flipped) - 1.0 * y) @ scores == pytest.approx(max(shortfalls + changes @ scores))


@pytest.mark.parametrize("metric", [*METRICS, "f1 - abs(flag_rate - 0.3) / 2"])
def test_on_more_rows_it_equals_the_whole_grid(metric):
    random = np.random.default_rng(0)
    y = random.random(700) < 0.25
    worst = worst_labelling(metric, y)
    grid = worst.shortfall(np.arange(y.sum() + 1)[:, None], np.arange((~y).sum() + 1))
    for size, separation in product([0, 0.1, 1, 10], [0, 1, 3]):
        scores = size * (random.normal(size=700) + separation * (y - 0.5)).round(1) / 700
        u, v = np.cumsum(np.r_[0, -np.sort(scores[y])]), np.cumsum(np.r_[0, -np.sort(-scores[~y])])
        flipped, found = worst(scores)
        assert found + ((y ^ flipped) - 1.0 * y) @ scores == pytest.approx((grid + u[:, None] + v).max())


@pytest.mark.parametrize("metric", ["f1", "q_mean", "mcc", "kappa"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_weights_solve_the_program_with_every_labelling(metric, class_weight):
    X, y = make_classification(8, n_features=2, n_redundant=0, weights=[0.65], class_sep=0.7, random_state=3)
    features, (changes, shortfalls) = np.c_[X, np.ones(8)], every_labelling(metric, y == 1)
    factors = 1 / 8 if class_weight is None else 1 / (2 * np.bincount(y)[y])
    planes = (changes * factors) @ features
    above_planes = {"type": "ineq", "fun": lambda x: x[3] - shortfalls - planes @ x[:3]}
    best = minimize(lambda x: 0.05 * x[:3] @ x[:3] / 2 + x[3], [0, 0, 0, 2.0], constraints=above_planes, tol=1e-12)
    svm = StructuralSVM(metric, alpha=0.05, class_weight=class_weight, tol=1e-9).fit(X, y)
    assert np.r_[svm.coef_[0], svm.intercept_] == pytest.approx(best.x[:3], abs=1e-4)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_for_accuracy_it_is_the_usual_svm(fit_intercept):
    X, y = make_classification(200, n_features=5, weights=[0.7], flip_y=0.1, random_state=0)
    ours = StructuralSVM("accuracy", alpha=0.01, tol=1e-10, fit_intercept=fit_intercept).fit(X, y)
    usual = LinearSVC(loss="hinge", C=1 / (0.01 * 200), tol=1e-10, max_iter=10**6, fit_intercept=fit_intercept)
    assert ours.decision_function(X) == pytest.approx(usual.fit(X, y).decision_function(X), abs=1e-4)
    assert ours.duality_gap_ <= 1e-10


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 5))
def test_the_shares_meet_the_conditions_of_a_maximum(seed, n_planes, rank):
    random = np.random.default_rng(seed)
    slopes, offsets = random.integers(-2, 3, size=(n_planes, rank)), random.integers(4, size=n_planes) / 4
    shares = maximise_on_simplex(slopes @ slopes.T, offsets, np.eye(n_planes)[0])
    gradient = offsets - slopes @ (slopes.T @ shares)
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(1)
    assert gradient @ shares == pytest.approx(gradient.max(), abs=1e-6)


def test_a_collapse_is_reported_and_its_remedy_works(recwarn):
    random = np.random.default_rng(0)
    y = random.random(600) < 0.05
    X = random.normal(size=(600, 2)) + 0.8 * y[:, None]
    # No weights give the positives a larger sum than the negatives' scores above zero, so zero is the best.
    features, n = np.c_[X, np.ones(600)], (~y).sum()
    costs, limits = np.r_[-features[y].sum(axis=0), np.ones(n)], [(-1, 1)] * 3 + [(0, None)] * n
    assert linprog(costs, np.c_[features[~y], -np.eye(n)], np.zeros(n), bounds=limits).fun == pytest.approx(0)
    with pytest.warns(UserWarning, match=r"collapsed to zero.*class_weight='balanced'"):
        StructuralSVM("h_mean", class_weight=None).fit(X, y)
    with pytest.warns(UserWarning, match="one class for every row"):
        StructuralSVM("balanced_accuracy", class_weight=None).fit(X, y)
    for model in (StructuralSVM("h_mean", class_weight="balanced"), StructuralSVM("h_mean")):
        assert balanced_accuracy_score(y, model.fit(X, y).predict(X)) > 0.68
    assert not recwarn


def test_running_out_of_rounds_is_reported():
    with pytest.warns(ConvergenceWarning, match="After 3 rounds .* Scale the features"):
        svm = StructuralSVM(max_iter=3).fit(*make_classification(200, random_state=0))
    assert svm.n_iter_ == 3
    assert svm.duality_gap_ > svm.tol


def test_the_scale_and_sign_of_a_metric_do_not_matter():
    X, y = make_classification(200, weights=[0.7], random_state=0)
    forms = ["f1", "100 * f1 - 7", Metric("1 - f1", greater_is_better=False)]
    first, *others = (StructuralSVM(metric, tol=1e-6, alpha=0.05).fit(X, y).coef_ for metric in forms)
    assert others == [pytest.approx(first, abs=1e-2)] * 2


def test_an_unbounded_metric_is_refused():
    with pytest.raises(ValueError, match=r"needs a finite value for all-right .* Use ThresholdedClassifier"):
        StructuralSVM("positive_likelihood_ratio").fit(*make_classification(50, random_state=0))
