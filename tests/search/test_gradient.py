import numpy as np
import pytest
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning

from plugin_threshold import find_threshold
from plugin_threshold.search import GradientSearch
from tests import oracle

METRICS = ["f1", "mcc", "h_mean", "q_mean", "accuracy", "error_rate", "jaccard", "f1_macro", "90 * tp - 10 * fp"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("distort", [lambda p: p, logit, lambda p: p**12], ids=["calibrated", "logits", "crowded"])
@pytest.mark.parametrize("shift", [-2.5, 2.5])
def test_ends_near_the_exact_value_on_any_scale(metric, distort, shift):
    y, eta = oracle.calibrated(8000, shift=shift)
    result = find_threshold(y, distort(eta), metric, search="gradient")
    assert result.value == pytest.approx(find_threshold(y, eta, metric).value, rel=0.01, abs=0.004)
    assert tuple(result.confusion) == oracle.counts(y, distort(eta) >= result.threshold)
    assert (result.search, result.exact, result.converged) == ("gradient", False, True)


@pytest.mark.parametrize("metric", METRICS)
def test_published_form_on_true_probabilities(metric):
    y, eta = oracle.calibrated(50_000)
    result = find_threshold(y, eta, metric, search=GradientSearch(assume_calibrated=True))
    assert result.value == pytest.approx(find_threshold(y, eta, metric).value, rel=0.005, abs=0.002)


def test_published_form_starts_at_a_half_and_warns_at_its_limit():
    y, eta = oracle.calibrated(50_000)
    with pytest.warns(ConvergenceWarning, match="did not converge in 3 steps"):
        result = find_threshold(y, eta, "f2", search=GradientSearch(assume_calibrated=True, step=0.02, max_iter=3))
    assert result.threshold == pytest.approx(0.46, abs=0.001)
    assert not result.converged


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "instance"])
@pytest.mark.parametrize("per_label", [False, True])
def test_every_multilabel_average(average, per_label):
    Y, eta = (array.reshape(-1, 4) for array in oracle.calibrated(8000))
    options = {"average": average, "per_label": per_label, "sample_weight": np.arange(2000) % 3}
    found = find_threshold(Y, eta, search="gradient", **options)
    assert found.value == pytest.approx(find_threshold(Y, eta, search="exhaustive", **options).value, abs=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": GradientSearch(assume_calibrated=True)}, "needs probabilities"),
        ({"search": GradientSearch(step=-1)}, "step must be"),
        ({"search": GradientSearch(max_iter=0)}, "max_iter must be"),
        ({"search": "gradient", "constraints": "recall >= 0.5"}, "cannot honour constraints"),
        ({"search": "gradiant"}, "Did you mean 'gradient'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        find_threshold([0, 1], [-2, 3], **options)


@pytest.mark.parametrize("metric", ["mcc", "accuracy"])
def test_finds_a_higher_hill_far_from_the_median(metric):
    # From the top score down: pure positives, a stretch of negatives, then a lower, wider hill around the median.
    y = np.r_[np.ones(200), np.zeros(700), np.tile([1, 1, 0], 300), np.tile([1, 0, 0, 0], 200), np.zeros(100)]
    scores = -np.arange(len(y))
    assert find_threshold(y, scores, metric, search="gradient").value == pytest.approx(
        find_threshold(y, scores, metric).value, abs=0.005
    )
