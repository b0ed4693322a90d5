import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugin_threshold import Metric, find_threshold
from plugin_threshold.metrics import weighted_accuracy, weighted_error
from plugin_threshold.search import ExhaustiveSearch
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore:The optimum of", "ignore:The scores run the wrong way")


@pytest.mark.parametrize("name", oracle.METRICS)
@given(case=oracle.binary_cases())
def test_equals_brute_force(name, case):
    y, scores, weight = case
    flagged, value = oracle.best_binary(name, y, scores, weight)
    result = find_threshold(y, scores, name, sample_weight=weight)
    np.testing.assert_array_equal(scores >= result.threshold, flagged)
    np.testing.assert_array_equal(result.predict(scores), flagged)
    assert result.value == pytest.approx(value, abs=1e-12)
    assert tuple(result.confusion) == pytest.approx(oracle.counts(y, flagged, weight))
    assert result.exact


@given(case=oracle.binary_cases())
def test_threshold_stands_where_the_rule_says(case):
    y, scores, _ = case
    threshold = find_threshold(y, scores, "accuracy").threshold
    below, above = scores[scores < threshold], scores[scores >= threshold]
    assert scores.dtype.type(threshold) == threshold
    if not len(below):
        assert threshold == scores.min()
    elif not len(above):
        assert threshold == np.nextafter(scores.max(), scores.dtype.type(np.inf))
    elif np.nextafter(below.max(), above.min()) == above.min():
        assert threshold == above.min()
    else:
        middle = (float(below.max()) + float(above.min())) / 2
        assert threshold == pytest.approx(middle, rel=1e-6, abs=1e-44)


@given(case=oracle.binary_cases(), data=st.data())
def test_integer_weights_are_repeated_rows(case, data):
    y, scores, _ = case
    repeats = [1, 2, *data.draw(st.lists(st.integers(0, 3), min_size=len(y) - 2, max_size=len(y) - 2))]
    weighted = find_threshold(y, scores, "mcc", sample_weight=repeats)
    assert weighted == find_threshold(np.repeat(y, repeats), np.repeat(scores, repeats), "mcc")


@pytest.mark.parametrize(
    ("metric", "optimum"),
    [
        ("accuracy", lambda y, value: 0.5),
        (weighted_accuracy(0.3), lambda y, value: 0.3),
        (weighted_error(fp=1, fn=4), lambda y, value: 0.2),
        ("balanced_accuracy", lambda y, value: y.mean()),
        ("f1", lambda y, value: value / 2),
        ("f2", lambda y, value: value / 5),
        ("jaccard", lambda y, value: value / (1 + value)),
    ],
)
def test_finds_the_known_optimum_of_true_probabilities(metric, optimum):
    y, eta = oracle.calibrated(400_000)
    result = find_threshold(y, eta, metric)
    assert result.threshold == pytest.approx(optimum(y, result.value), abs=0.02)


def test_large_counts_do_not_overflow():
    y, eta = oracle.calibrated(2000)
    plain = find_threshold(y, eta, "mcc")
    heavy = find_threshold(y, eta, "mcc", sample_weight=np.full(len(y), 10**9))
    assert (heavy.threshold, heavy.value) == (plain.threshold, pytest.approx(plain.value))


def test_extreme_scores_give_a_finite_threshold():
    largest = np.finfo(float).max
    assert find_threshold([0, 1], [0.5 * largest, largest]).threshold == 0.75 * largest
    with pytest.raises(ValueError, match="no float lies above"):
        find_threshold([1, 0, 0], [0, 1, largest], "accuracy")


def test_division_by_zero_never_wins_for_a_loss():
    false_discoveries = Metric("fp / pp", greater_is_better=False)
    with pytest.warns(UserWarning, match="trivial"):
        result = find_threshold([1, 0], [0.1, 0.9], false_discoveries)
    assert (result.value, result.confusion.pp) == (0.5, 2)


def test_nan_never_wins():
    result = find_threshold([0, 1, 0, 1], [1, 2, 3, 4], "sqrt(tp - fp - 0.5)")
    assert result.threshold == 3.5
    with pytest.raises(ValueError, match="undefined at every threshold"):
        find_threshold([0, 1], [1, 2], "sqrt(-n)")


@pytest.mark.usefixtures("black_boxes")
class TestBlackBox:
    def test_comes_close_in_few_calls_and_says_so(self):
        y, eta = oracle.calibrated(20_000)
        calls = []

        def f1(y_true, y_pred):
            calls.append(1)
            return 2 * (y_true @ y_pred) / (y_true.sum() + y_pred.sum())

        result = find_threshold(y, eta, f1)
        assert result.value == pytest.approx(find_threshold(y, eta).value, abs=5e-4)
        assert (result.exact, result.search) == (False, "coarse-to-fine")
        assert len(calls) <= 500
        assert find_threshold(y, eta, f1, search=ExhaustiveSearch(max_calls=20)).n_iter == 20

    def test_may_look_at_which_rows_were_hit(self):
        amounts = np.array([100, 0, 0, 0, 1])

        def saved(y_true, y_pred):
            return amounts @ (y_true & y_pred) - 2 * y_pred.sum()

        assert find_threshold([1, 0, 0, 0, 1], [1, 2, 3, 4, 5], saved).value == 91

    def test_refuses_weights_that_it_would_ignore(self):
        with pytest.raises(ValueError, match="takes no sample_weight"):
            find_threshold([0, 1], [0, 1], lambda a, b: (a == b).mean(), sample_weight=[1, 2])

    def test_must_return_one_number(self):
        with pytest.raises(ValueError, match="must return one number"):
            find_threshold([0, 1], [0, 1], lambda a, b: a == b)
