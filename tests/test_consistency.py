"""A small seeded version of benchmarks/consistency/regret.py."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks.consistency import population
from plugin_threshold import CostWeightedClassifier, ThresholdedClassifier


@pytest.mark.parametrize(
    ("metric", "shape"), [*((name, (8,)) for name in population.FORMULAS), ("f1_micro", (3, 3))], ids=str
)
def test_on_points_of_equal_mass_the_best_classifier_is_a_threshold(metric, shape):
    for eta in np.random.default_rng(0).beta(0.7, 1.5, (20, *shape)):
        best, threshold = population.best_of_all(metric, eta, np.full(shape[0], 1 / shape[0]))
        assert threshold == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize(("metric", "expected"), [("h_mean", (0.48, 0.3733)), ("q_mean", (0.4901, 0.4508))])
def test_a_heavy_atom_can_beat_every_threshold(metric, expected):
    values = population.best_of_all(metric, np.array([0.6, 0.5, 0.4]), np.array([0.2, 0.6, 0.2]))
    assert values == pytest.approx(expected, abs=1e-4)


def test_the_quadrature_agrees_with_a_large_sample():
    X, y = population.draw(400_000, 0)
    direction = np.array([1.0, 0.0, 1.0, -0.5, 2.0])
    flagged = X[:, :-1] @ direction >= 1
    sampled = 2 * (y @ flagged) / (y.sum() + flagged.sum())
    assert population.value_of_half_space(direction, 1, "f1") == pytest.approx(sampled, abs=0.004)


@pytest.mark.filterwarnings("ignore:The scores are clearly")
@pytest.mark.parametrize("metric", ["f1", "h_mean"])
@pytest.mark.parametrize("method", population.methods("f1"))
def test_regret_falls_for_every_method_but_the_fixed_cut(metric, method):
    model = population.methods(metric)[method]
    if "batch_size" in model.get_params():
        sizes = {300: {"batch_size": 30}, 30_000: {"batch_size": 1000}}
    else:
        sizes = {300: {}, 30_000: {}}
    small, large = (
        np.mean([population.regret(model.set_params(**o).fit(*population.draw(n, seed)), metric) for seed in (0, 1)])
        for n, o in sizes.items()
    )
    assert large > 0.1 if method == population.FIXED else 0 < large < min(small / 5, 0.004)


def test_costs_beat_a_threshold_where_a_linear_model_is_misspecified():
    model, train, test = (
        LogisticRegression(),
        population.unequal_spreads(3000, 0),
        population.unequal_spreads(50_000, 1),
    )
    threshold = ThresholdedClassifier(model, "h_mean", search="exhaustive", cv=2).fit(*train).score(*test)
    assert CostWeightedClassifier(model, "h_mean", cv=2).fit(*train).score(*test) > threshold + 0.02
