"""Smoothing and calibration with weights that are counts, amounts or corrections."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from benchmarks.new_data import weight_scale
from plugin_threshold import ExpectedGainClassifier, find_threshold
from plugin_threshold._counts.effective import count_unit
from tests import oracle

NEW = np.linspace(0, 1, 5001) ** 3


def draw(n_rows, seed):
    random = np.random.default_rng(seed)
    scores = random.random(n_rows) ** 3
    return 1 * (random.random(n_rows) < scores), scores


def true_value(name, threshold):
    flagged = threshold <= NEW
    return oracle.value(name, (NEW @ flagged, (1 - NEW) @ flagged, NEW @ ~flagged, (1 - NEW) @ ~flagged)) or 0


@pytest.mark.parametrize("n_rows", [300, 5000, 300_000])
def test_counts_are_the_rows_that_they_stand_for(n_rows):
    y, scores = draw(n_rows, 0)
    table, counts = np.unique(np.c_[y, scores.round(2)], axis=0, return_counts=True)
    expanded = find_threshold(y, scores.round(2), "mcc", search="auto")
    collapsed = find_threshold(*table.T, "mcc", search="auto", sample_weight=counts)
    assert (collapsed.threshold, collapsed.search) == (expanded.threshold, expanded.search)


def test_a_table_of_amounts_is_searched_exactly():
    y, scores = draw(300_000, 0)
    table, row = np.unique(np.c_[y, scores.round(2)], axis=0, return_inverse=True)
    options = {"sample_weight": np.bincount(row.ravel(), np.random.default_rng(1).random(len(y)))}
    assert find_threshold(*table.T, "mcc", search="auto", **options) == find_threshold(*table.T, "mcc", **options)


WEIGHTS = {
    "one huge": lambda random: np.r_[1e4, np.ones(999)],
    "one huge amount": lambda random: np.r_[1e4, 1 + random.random(999)],
    "pareto": lambda random: random.pareto(1.0, 1000) + 1,
    "whole pareto": lambda random: np.ceil(random.pareto(1.0, 1000)),
    "log-normal": lambda random: random.lognormal(0, 2, 1000),
}


@pytest.mark.parametrize("family", WEIGHTS)
def test_auto_is_not_clearly_worse_than_the_exact_search(family):
    leads = []
    for seed in range(25):
        (y, scores), weight = draw(1000, seed), WEIGHTS[family](np.random.default_rng([seed, 1]))
        auto, exact = (find_threshold(y, scores, sample_weight=weight, search=s) for s in ("auto", "exhaustive"))
        leads.append(true_value("f1", auto.threshold) - true_value("f1", exact.threshold))
    assert np.mean(leads) > -0.003
    assert min(leads) > -0.06


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("family", weight_scale.WEIGHTS)
@pytest.mark.parametrize("form", weight_scale.FORMS)
def test_the_scale_of_the_weights_changes_no_decision(form, family):
    differences = [weight_scale.differs(form, family, seed) for seed in range(5)]
    assert False in differences
    assert True not in differences


@pytest.mark.parametrize("scale", [1, 0.001, 1 / 7, 1e-30, 1e30])
def test_the_unit_of_counts_is_found_at_any_scale(scale):
    random = np.random.default_rng(0)
    for largest in (10, 1000, 10**6):
        for n_weights in (2, 5, 100):
            counts = random.integers(2, largest, n_weights)
            assert count_unit(scale * counts) / scale == pytest.approx(np.gcd.reduce(counts))
    assert count_unit(scale * random.lognormal(size=5)) is None


@pytest.mark.parametrize("scale", [1, 0.01], ids=["cents", "dollars"])
def test_prices_are_smoothed_as_amounts(scale):
    (y, scores), cents = draw(1000, 0), np.ceil(5000 * np.random.default_rng(1).lognormal(size=1000))
    assert find_threshold(y, scores, sample_weight=scale * cents, search="auto").search == "smooth"


def test_a_few_rows_that_stand_for_many_keep_their_weight():
    y, scores = draw(20_000, 0)
    low = np.flatnonzero(scores < 0.05)
    kept, weight = scores >= 0.05, np.ones(len(y))
    kept[low[:15]], weight[low[:15]] = True, len(low) / 15
    y = np.where(scores < 0.05, 0, y)
    result = find_threshold(y[kept], scores[kept], "balanced_accuracy", sample_weight=weight[kept], search="auto")
    assert result.threshold == pytest.approx(y.mean(), abs=0.03)


@pytest.mark.parametrize("calibration", ["auto", "sigmoid", "isotonic"])
@pytest.mark.parametrize("noise", [0, 0.5], ids=["class weights", "amounts"])
def test_gains_at_a_much_lower_positive_rate(calibration, noise):
    random, y = np.random.default_rng(0), np.arange(1000) % 2
    X, rate = random.normal(2.0 * y)[:, None], 1e-4
    weight = np.where(y, rate, 1 - rate) * random.lognormal(0, noise, 1000)
    model = FrozenEstimator(LogisticRegression().fit(X, y))
    clf = ExpectedGainClassifier(model, {"tp": 1e4, "fp": -5}, calibration=calibration).fit(X, y, weight)
    grid = np.linspace(0, 2, 9)
    ratio = clf.predict_proba(grid[:, None])[:, 1] / expit(2 * grid - 2 + np.log(rate))
    assert np.abs(np.log(ratio)).mean() < np.log(1.5)


@pytest.mark.parametrize("seed", [0, 1, 158])
def test_gains_when_the_weights_leave_a_model_to_its_penalty(seed):
    y, rate = np.arange(1000) % 2, 1e-4
    X = np.random.default_rng(seed).normal(2.0 * y)[:, None]
    clf = ExpectedGainClassifier(LogisticRegression(), {"tp": 1e5, "fp": -10})
    clf.fit(X, y, 2 * np.where(y, rate, 1 - rate))
    negatives = np.random.default_rng(0).normal(size=(20_000, 1))
    assert 0.6 * rate < clf.predict_proba(negatives)[:, 1].mean() < 1.6 * rate
    # The ideal rule flags the scores above 1.
    assert clf.predict(negatives).mean() == pytest.approx(0.159, abs=0.05)
