import warnings

import numpy as np
import pytest
from hypothesis import given
from scipy.special import logit
from sklearn.metrics import f1_score

from plugin_threshold import find_threshold, threshold_curve
from tests import oracle

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("search", ["exhaustive", "auto"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("scores", "y", "metric", "value", "flagged"),
    [
        pytest.param([0.001, 0.002, 0.003, 0.004, 0.005, 0.9], [0, 0, 0, 1, 1, 1], "f1", 1, 3, id="crowded"),
        pytest.param([0.999991, 0.999992, 0.999998, 0.999999], [0, 0, 1, 1], "f1", 1, 2, id="saturated"),
        pytest.param([0.1, 0.2, 0.3, 0.9], [1, 0, 0, 0], "accuracy", 0.75, 0, id="flag nobody"),
        pytest.param([0.4, 0.1, 0.7, 0.7, 0.7], [1, 0, 1, 0, 0], "f1", 2 / 3, 4, id="ties across classes"),
        pytest.param([0.5, 0.5, 0.5, 0.5], [1, 1, 1, 0], "f1", 6 / 7, 4, id="all equal"),
    ],
)
def test_small_cases(scores, y, metric, value, flagged, dtype, search):
    scores = np.array(scores, dtype=dtype)
    result = find_threshold(y, scores, metric, search=search)
    assert result.value == pytest.approx(value)
    assert (scores >= result.threshold).sum() == flagged


def test_a_warning_points_to_the_callers_line():
    with pytest.warns(UserWarning, match="is trivial") as caught:
        find_threshold(*oracle.calibrated(300), "recall")
    assert caught[0].filename == __file__


@pytest.mark.parametrize("classes", [("ham", "spam"), (-1, 1), (False, True), (0.5, 1.5), (3, 7)])
@pytest.mark.parametrize(
    "shape",
    [lambda p: p, logit, lambda p: p[:, None], lambda p: np.c_[1 - p, p], lambda p: (p * 5).round().astype(int), list],
)
def test_other_encodings_give_the_same_decisions(classes, shape):
    y, eta = oracle.calibrated(200)
    eta = np.clip((eta * 5).round(), 1, 4) / 5
    expected = np.array(classes)[find_threshold(y, eta).predict(eta)]
    predicted = find_threshold(np.array(classes)[y], shape(eta)).predict(shape(eta))
    np.testing.assert_array_equal(predicted, expected, strict=True)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_series_and_frames(library):
    frames = pytest.importorskip(library)
    y = frames.Series(["no", "yes", "no", "yes"])
    scores = frames.DataFrame({"yes": [0.1, 0.4, 0.2, 0.9], "no": [0.9, 0.6, 0.8, 0.1]})
    assert find_threshold(y, scores).threshold == find_threshold(y, scores["yes"]).threshold == pytest.approx(0.3)
    with pytest.raises(ValueError, match=r"missing label .* at row 1"):
        find_threshold(frames.Series(["no", None, "yes", "no"]), scores)


class TestPositiveLabel:
    y, eta = oracle.calibrated(200)
    words = np.where(y, "fraud", "ok")

    @pytest.mark.parametrize("scores", [eta, np.c_[eta, 1 - eta]])
    def test_the_smaller_label(self, scores):
        result, expected = find_threshold(self.words, scores, pos_label="fraud"), find_threshold(self.y, self.eta)
        assert (result.threshold, result.confusion) == (expected.threshold, expected.confusion)
        np.testing.assert_array_equal(result.predict(scores) == "fraud", expected.predict(self.eta))


@pytest.mark.parametrize(
    ("y", "scores", "options", "message"),
    [
        ([0, 1, 1], [0, np.nan, np.nan], {}, "y_score is NaN at row 1"),
        ([0, 1, 1], [0, 1, np.inf], {}, "y_score is infinite at row 2"),
        ([0, 1, 1], [0, None, 1], {}, "missing or not a number at row 1"),
        ([0, 1], ["a", "b"], {}, "must hold real numbers"),
        ([0, 1], np.ma.array([1, 2], mask=[0, 1]), {}, "masked at row 1"),
        ([0, 1, np.nan], [0, 1, 2], {}, "missing label .* at row 2"),
        (["a", None, "b"], [0, 1, 2], {}, "missing label .* at row 1"),
        (["a", np.nan, "a"], [0, 1, 2], {}, "missing label .* at row 1"),
        (np.array(["a", 1], dtype=object), [0, 1], {}, "mixes labels of types"),
        ([1, 1], [0, 1], {}, "only one class, 1"),
        ([0, 1], [0, 1], {"sample_weight": [0, 1]}, "only one class, 1"),
        ([0.1, 0.5, 0.7], [0, 1, 1], {}, "swap the arguments"),
        ([0, 1, 1], [0, 1], {}, "3 rows but y_score has 2"),
        ([0, 1], np.ones((2, 3)), {}, r"must have shape \(n,\), \(n, 1\) or \(n, 2\)"),
        ([], [], {}, "no rows"),
        ([0, 1], [0, 1], {"sample_weight": [1, -1]}, "negative at row 1"),
        ([0, 1], [0, 1], {"sample_weight": [np.nan, 1]}, "sample_weight is NaN at row 0"),
        ([0, 1], [0, 1], {"sample_weight": [0, 0]}, "Every sample_weight is zero"),
        ([0, 1], [0, 1], {"sample_weight": [1e200, 1]}, "Rescale the weights"),
        ([0, 1], [0, 1], {"sample_weight": [1]}, "one weight for each of 2 rows"),
        ([0, 1], [0, 1], {"pos_label": "1"}, r"not one of the labels, \[0, 1\]"),
        ([0, 1], [0, 1], {"average": "samples"}, "does not apply to binary"),
        ([0, 1], [0, 1], {"min_labels": 1}, "is for multilabel"),
    ],
)
def test_bad_input_names_the_cause(y, scores, options, message):
    with pytest.raises(ValueError, match=message):
        find_threshold(y, scores, **options)


@pytest.mark.parametrize("metric", ["recall", "specificity", "precision", "npv", "fpr", "tp"])
def test_a_trivial_optimum_suggests_a_constraint(metric):
    with pytest.warns(UserWarning, match="trivial.*constraint"):
        find_threshold([0, 1], [0, 1], metric)
    assert find_threshold([0, 1], [0, 1], metric, constraints="accuracy >= 1").threshold == 0.5


class TestCurve:
    @given(case=oracle.binary_cases())
    def test_equals_counting_at_each_threshold(self, case):
        y, scores, weight = case
        curve = threshold_curve(y, scores, sample_weight=weight)
        assert list(curve) == ["threshold", "precision", "recall", "f1"]
        assert len(curve["threshold"]) == len(np.unique(scores)) + 1
        assert (np.diff(curve["threshold"]) > 0).all()
        for name in list(curve)[1:]:
            expected = [oracle.value(name, oracle.counts(y, scores >= t, weight)) or 0 for t in curve["threshold"]]
            assert curve[name] == pytest.approx(expected)

    def test_takes_every_form_and_costs_keep_their_sign(self):
        def misses(y_true, y_pred):
            return (y_true > y_pred).sum()

        with warnings.catch_warnings(action="ignore"):
            curve = threshold_curve([0, 1], [0, 1], ["fp + 20 * fn", f1_score, misses, lambda tp: tp])
        assert {name: values.tolist() for name, values in curve.items()} == {
            "threshold": [0, 0.5, np.nextafter(1, 2)],
            "fp + 20 * fn": [1, 0, 20],
            "f1_score": [2 / 3, 1, 0],
            "misses": [0, 0, 1],
            "tp": [1, 1, 0],
        }

    def test_names_must_differ(self):
        with pytest.raises(ValueError, match="Pass a dict"):
            threshold_curve([0, 1], [0, 1], ["f1", "f1"])
