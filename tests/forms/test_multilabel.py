import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score, make_scorer

from plugin_threshold import Metric, find_threshold, threshold_curve
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore:The optimum of")

NAMES = st.sampled_from(["f1", "jaccard", "mcc", "hamming_loss", "precision", "h_mean", "tp - abs(pp - 3)"])
AVERAGES = ["micro", "macro", "weighted", "instance"]


def best_shared(name, average, Y, scores, weight, granted=False):
    row_weight = np.ones(len(Y)) if weight is None else weight
    flagged, value = oracle.best_cut(
        name,
        np.where(granted, -np.inf, scores),
        lambda flagged: oracle.averaged(name, average, Y, flagged | granted, weight),
        lambda flagged: row_weight @ ((flagged | granted) != Y).sum(axis=1),
    )
    return flagged | granted, value


def as_sparse(scores, stored):
    return sparse.csr_array((scores[stored], np.nonzero(stored)), shape=scores.shape)


@pytest.mark.parametrize("average", AVERAGES)
@given(case=oracle.multilabel_cases(), name=NAMES, min_labels=st.sampled_from([0, 0, 1, 2]))
def test_shared_cut_equals_brute_force(average, case, name, min_labels):
    Y, scores, weight = case
    granted = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1) < min_labels
    flagged, value = best_shared(name, average, Y, scores, weight, granted)
    options = {"average": average, "per_label": False, "min_labels": min_labels, "sample_weight": weight}
    result = find_threshold(Y, scores, name, **options)
    np.testing.assert_array_equal(result.predict(scores), flagged)
    assert result.value == pytest.approx(value, abs=1e-12)
    assert result.exact


@pytest.mark.parametrize("average", ["macro", "weighted"])
@given(case=oracle.multilabel_cases(), name=NAMES)
def test_cuts_per_label_equal_brute_force(average, case, name):
    Y, scores, weight = case
    flagged = np.column_stack([oracle.best_binary(name, y, s, weight)[0] for y, s in zip(Y.T, scores.T, strict=True)])
    result = find_threshold(Y, scores, name, average=average, search="exhaustive", sample_weight=weight)
    np.testing.assert_array_equal(scores >= result.threshold, flagged)
    assert result.exact
    expected = oracle.averaged(name, average, Y, flagged, weight)
    # Where every label divides by zero, the value is the metric's `zero_division`, whatever that is.
    marked = Metric(name, zero_division=-7)(Y, flagged, sample_weight=weight, average=average)
    assert (marked == pytest.approx(-7)) == (expected is None)
    assert result.value == pytest.approx(0 if expected is None else expected, abs=1e-12)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_tiniest_score_may_be_flagged_for_one_label_and_not_another(dtype):
    scores = np.full((1, 2), np.finfo(dtype).smallest_subnormal, dtype)
    result = find_threshold([[0, 1]], scores, "f1", average="micro", per_label=True, search="exhaustive")
    assert result.value == 1
    assert result.predict(scores).tolist() == [[0, 1]]


@pytest.mark.parametrize("average", ["micro", "instance"])
@given(case=oracle.multilabel_cases(), name=NAMES)
def test_coordinate_ascent_ends_where_no_single_label_gains(average, case, name):
    Y, scores, weight = case
    sign = -1 if name in oracle.LOSSES else 1
    result = find_threshold(Y, scores, name, average=average, per_label=True, search="exhaustive", sample_weight=weight)
    flagged = scores >= result.threshold
    assert result.value == pytest.approx(oracle.averaged(name, average, Y, flagged, weight) or 0, abs=1e-12)
    assert sign * result.value >= sign * best_shared(name, average, Y, scores, weight)[1] - 1e-9
    assert not result.exact or average == "micro"
    for label in range(Y.shape[1]):
        for cut in [*scores[:, label], np.inf]:
            moved = flagged.copy()
            moved[:, label] = scores[:, label] >= cut
            assert sign * (oracle.averaged(name, average, Y, moved, weight) or 0) <= sign * result.value + 1e-9


@pytest.mark.parametrize("average", AVERAGES)
@given(case=oracle.multilabel_cases(), name=NAMES, seed=st.integers(0, 99))
def test_a_missing_sparse_score_is_never_flagged(average, case, name, seed):
    Y, scores, weight = case
    stored = np.random.default_rng(seed).random(Y.shape) < 0.6
    stored[0, 0] = True
    flagged, value = best_shared(name, average, Y, np.where(stored, scores, -np.inf), weight)
    options = {"average": average, "sample_weight": weight}
    result = find_threshold(sparse.csc_array(Y), as_sparse(scores, stored), name, per_label=False, **options)
    np.testing.assert_array_equal(result.predict(as_sparse(scores, stored)).toarray(), flagged)
    assert result.value == pytest.approx(value, abs=1e-12)

    each = find_threshold(Y, as_sparse(scores, stored), name, per_label=True, **options)
    flagged = each.predict(as_sparse(scores, stored)).toarray()
    assert not flagged[~stored].any()
    assert each.value == pytest.approx(oracle.averaged(name, average, Y, flagged, weight) or 0, abs=1e-12)


@pytest.mark.parametrize("metric", ["f1_micro", "f1_samples", make_scorer(f1_score, average="micro")])
def test_sparse_input_too_large_to_be_dense(metric):
    shape, rows = (200_000, 500_000), np.arange(0, 200_000, 100)
    scores = sparse.csr_array((np.linspace(0, 1, 2000), (rows, rows * 2)), shape=shape)
    result = find_threshold(scores > 0.5, scores, metric, min_labels=0)
    assert (result.predict(scores) != (scores > 0.5)).nnz == 0


def test_a_row_stays_empty_unless_labels_are_asked_for():
    Y, scores = [[1, 0], [0, 1], [0, 0]], np.array([[0.9, 0.1], [0.2, 0.8], [0.1, 0.3]])
    for average in AVERAGES:
        assert find_threshold(Y, scores, average=average).predict(scores)[2].tolist() == [0, 0]
        result = find_threshold(Y, scores, average=average, min_labels=1)
        assert result.predict(scores).tolist() == [[1, 0], [0, 1], [0, 1]]
        assert result.value == pytest.approx(oracle.averaged("f1", average, np.array(Y), result.predict(scores)))


def test_a_label_whose_loss_is_undefined_does_not_stop_the_others():
    result = find_threshold([[1, 0], [0, 0]], [[0.9, 0.2], [0.1, 0.3]], "fnr_macro")
    assert result.predict([[0.9, 0.2], [0.1, 0.3]]).tolist() == [[1, 0], [0, 0]]


def test_frames_are_matched_by_name():
    pd = pytest.importorskip("pandas")
    Y = pd.DataFrame({"cat": [1, 0, 0], "dog": [0, 1, 1]})
    scores = pd.DataFrame({"dog": [0.7, 0.8, 0.9], "cat": [0.3, 0.2, 0.1]})
    result = find_threshold(Y, scores, "f1_macro")
    assert result.label_names == result.rule.label_names == ("cat", "dog")
    assert result.threshold == pytest.approx([0.25, 0.75])
    np.testing.assert_array_equal(result.predict(scores), Y)
    with pytest.raises(ValueError, match="no column for the label 'cat'"):
        result.predict(scores.rename(columns={"cat": "cow"}))


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("per_label", [False, True])
@pytest.mark.usefixtures("black_boxes")
def test_a_black_box_takes_every_average(average, per_label):
    Y, eta = (array.reshape(-1, 3) for array in oracle.calibrated(36, shift=0))

    def f1(y_true, y_pred):
        return oracle.value("f1", oracle.counts(y_true, y_pred)) or 0

    options = {"average": average, "per_label": per_label, "search": "exhaustive"}
    assert find_threshold(Y, eta, f1, **options).value == pytest.approx(find_threshold(Y, eta, **options).value)


@pytest.mark.usefixtures("black_boxes")
def test_a_black_box_with_no_average_gets_the_matrices():
    Y, eta = (array.reshape(-1, 3) for array in oracle.calibrated(60))

    def whole_rows(y_true, y_pred):
        return (y_true == y_pred).all(axis=1).mean()

    assert find_threshold(Y, eta, whole_rows).value == max(whole_rows(Y, eta >= cut) for cut in [*eta.flat, 2])


@pytest.mark.parametrize("average", AVERAGES)
@given(case=oracle.multilabel_cases())
def test_curve(average, case):
    Y, scores, weight = case
    curve = threshold_curve(Y, scores, "jaccard", average=average, sample_weight=weight)
    expected = [oracle.averaged("jaccard", average, Y, scores >= cut, weight) or 0 for cut in curve["threshold"]]
    assert curve["jaccard"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("Y", "scores", "options", "message"),
    [
        (np.eye(3), np.ones((3, 2)), {}, r"each of 3 labels; got shape \(3, 2\)"),
        (np.eye(3), np.ones((2, 3)), {}, "3 rows but y_score has 2"),
        ([[0, 1], [2, 0]], np.eye(2), {}, "only 0 and 1.*holds 2 at row 1, column 0"),
        (sparse.csr_array([[0, 1], [-1, 0]]), np.eye(2), {}, "holds -1 at row 1, column 0"),
        ([["a", "b"], ["b", "a"]], np.eye(2), {}, "only 0 and 1"),
        (np.eye(2), sparse.csr_array([[0, 1], [np.nan, 0]]), {}, "NaN at row 1, column 0"),
        (np.zeros((2, 2)), np.eye(2), {}, "has no 1"),
        (np.eye(2), np.eye(2), {"metric": "accuracy"}, "hamming_loss"),
        (np.eye(2), np.eye(2), {"metric": "f1_macro", "average": "micro"}, "contradicts"),
        (np.eye(2), np.eye(2), {"average": "binary"}, "does not apply to multilabel"),
        (np.eye(2), np.eye(2), {"min_labels": 3}, "more than the 2 labels"),
        (np.eye(2), np.eye(2), {"pos_label": 0}, "is for two classes"),
    ],
)
def test_bad_input(Y, scores, options, message):
    with pytest.raises(ValueError, match=message):
        find_threshold(Y, scores, **options)
