"""The class weights that the linear SGD and the PyTorch losses share, beside those known from the papers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugin_threshold import Metric
from plugin_threshold._counts.confusion import Confusion
from plugin_threshold._inputs.labels import TWO_CLASSES
from plugin_threshold._reweighting import (
    class_weights,
    is_same_metric,
    objective_of_counts,
)
from plugin_threshold.metrics._properties import is_concave, is_kinked, is_linear_fractional
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore:The optimum of .* is trivial")

COUNTS = st.tuples(*[st.integers(100, 10**7)] * 4)


def objective(metric):
    return objective_of_counts(metric, TWO_CLASSES, "test")


def weights(metric, counts, kinked=False):
    """At exactly these counts, since half a row is added to each."""
    return class_weights(objective(metric).utility_of, Confusion(*np.array(counts)[:, None] - 0.5), kinked=kinked)[:, 0]


@pytest.mark.parametrize(("metric", "threshold"), [("f1", lambda f: f / 2), ("jaccard", lambda j: j / (1 + j))])
@given(COUNTS)
def test_the_weights_imply_the_known_threshold(metric, threshold, counts):
    positive, negative = weights(metric, counts)
    assert negative / (positive + negative) == pytest.approx(threshold(oracle.value(metric, counts)), rel=1e-4)
    assert np.repeat([[positive, negative]], 2, axis=0).ravel() @ counts == pytest.approx(sum(counts))


@given(COUNTS)
def test_the_means_of_rates_have_their_known_slopes(counts):
    tp, fp, fn, tn = counts
    tpr, tnr, sizes = tp / (tp + fn), tn / (tn + fp), np.array([tp + fn, tn + fp])
    for metric, ratio in (("q_mean", (1 - tpr) / (1 - tnr)), ("h_mean", (tnr / tpr) ** 2), ("g_mean", tnr / tpr)):
        assert np.divide(*weights(metric, counts) * sizes) == pytest.approx(ratio, rel=1e-3)


def test_near_a_kink_both_classes_keep_some_weight():
    assert is_kinked(objective("eer").metric)
    assert not is_kinked(objective("mcc").metric)
    positive, negative = weights("eer", (69, 30, 31, 70), kinked=True)
    assert 1 < positive / negative < 1.3


def test_a_cost_gives_its_own_weights():
    assert np.divide(*weights(Metric("fp + 7 * fn", greater_is_better=False), (5, 9, 2, 40))) == pytest.approx(7)


def test_where_a_metric_is_flat_the_classes_are_balanced():
    assert weights("min(f1, 0.1)", (10, 5, 10, 75)) == pytest.approx([2.5, 0.625])


@pytest.mark.parametrize(
    ("metric", "concave", "fractional"),
    [
        *((metric, True, False) for metric in ("q_mean", "h_mean", "g_mean", "eer")),
        *((metric, False, True) for metric in ("f1", "f0.5", "jaccard", "precision", "kappa")),
        *((metric, True, True) for metric in ("accuracy", "error_rate", "balanced_accuracy")),
        *((metric, False, False) for metric in ("mcc", "gpr", "f1 + precision")),
    ],
)
def test_the_families_are_told_apart(metric, concave, fractional):
    assert (is_concave(objective(metric).metric), is_linear_fractional(objective(metric).metric)) == (
        concave,
        fractional,
    )


def test_a_metric_is_known_however_it_is_written():
    assert is_same_metric(objective("100 * min(tpr, tnr)"), "eer")
    assert not is_same_metric(objective("g_mean"), "h_mean")
