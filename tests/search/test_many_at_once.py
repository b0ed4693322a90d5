"""Searching many labels, classes or resamples in one pass gives what searching each alone does."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.metrics import f1_score

from plugin_threshold import InfeasibleError, assess_threshold, find_threshold
from plugin_threshold._calibration import bins
from plugin_threshold._counts import tally
from plugin_threshold._counts.cells import Cells
from plugin_threshold._counts.tally import Tally
from plugin_threshold._evidence import resampling
from plugin_threshold.search import _class_offsets, _exhaustive
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEEDS = st.integers(0, 2**32 - 1)


def outcome(*arguments, **options):
    try:
        return np.asarray(find_threshold(*arguments, **options).threshold).tolist()
    except (InfeasibleError, ValueError) as error:
        return str(error)


@given(
    SEEDS,
    st.sampled_from(["f1_macro", "mcc_weighted", "balanced_accuracy_macro"]),
    st.sampled_from([None, "recall >= 0.6", {1: "precision >= 0.5", "*": "fpr <= 0.4"}]),
    st.sampled_from([np.float64, np.float32]),
    st.sampled_from([None, 1, 0.1, 1e9]),
    st.booleans(),
)
def test_labels(seed, metric, constraints, dtype, scale, is_sparse):
    random = np.random.default_rng(seed)
    scores = random.random((random.integers(2, 40), 9)).round(random.integers(1, 3)).astype(dtype)
    y = random.random(scores.shape) < scores * random.random(9)
    scores = sparse.csr_array(scores * (random.random(scores.shape) < random.random(9))) if is_sparse else scores
    weight = None if scale is None else scale * random.integers(1, 4, len(y))
    options = {"constraints": constraints, "sample_weight": weight, "on_infeasible": "never" if seed % 2 else "raise"}
    together = outcome(y, scores, metric, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("plugin_threshold.search._per_label.CELLS_TO_PRUNE", 0)
        assert together == outcome(y, scores, metric, **options)


@given(
    SEEDS,
    st.sampled_from(["exhaustive", "smooth"]),
    st.sampled_from([None, {1: "precision >= 0.5", 6: "recall >= 0.3", 7: "fpr <= 0.4"}]),
    st.sampled_from([None, 0.6]),
    st.integers(1, 90),
)
def test_blocks_of_labels(seed, search, constraints, confidence, block):
    random = np.random.default_rng(seed)
    scores = random.random((40, 9)).round(2)
    y, scores = random.random(scores.shape) < scores, sparse.csr_array(scores * (random.random(9) < 0.7))
    options = {"search": search, "constraints": constraints, "confidence": constraints and confidence}
    options["on_infeasible"] = "never"
    whole = outcome(y, scores, "f1_macro", **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tally, "_ENTRIES_IN_A_BLOCK", block)
        assert whole == outcome(y, scores, "f1_macro", **options)


def test_many_labels_take_little_memory():
    random = np.random.default_rng(0)
    scores = random.random((1000, 1000))
    y = random.random(scores.shape) < scores
    tracemalloc.start()
    find_threshold(y, scores, "f1_macro", search="exhaustive")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * scores.size


@settings(max_examples=40)
@given(
    SEEDS,
    st.sampled_from(["f1", "recall", "precision"]),
    st.lists(
        st.sampled_from(["precision >= 0.5", "precision >= 0.8", "npv >= 0.9", "recall >= 0.6", "fpr <= 0.3"]),
        min_size=1,
        max_size=2,
        unique=True,
    ),
    st.sampled_from([2, 4, 17]),
)
def test_a_guarantee_without_a_full_sort(seed, metric, constraints, digits):
    random = np.random.default_rng(seed)
    scores = expit(random.normal(-1, 2, 12_000))
    # A dip makes precision fall, and rise again.
    y = random.random(len(scores)) < scores * np.where(abs(scores - random.random()) < 0.05, random.random(), 1)
    pruned = outcome(y, scores.round(digits), metric, constraints=constraints, confidence=0.9)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_exhaustive, "CELLS_TO_PRUNE", np.inf)
        assert pruned == outcome(y, scores.round(digits), metric, constraints=constraints, confidence=0.9)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"search": "auto"},
        {"constraints": "recall >= 0.8", "direction": "lower"},
        {"sample_weight": np.arange(900) % 7},
    ],
)
def test_resamples(monkeypatch, options):
    y, scores = oracle.calibrated(900)
    scores = -scores if "direction" in options else scores
    together = assess_threshold(y, scores, **options)
    monkeypatch.setattr(resampling, "_MOST_ROWS_TO_REWEIGHT", 0)
    alone = assess_threshold(y, scores, **options)
    assert (together.interval, together.threshold_interval) == (alone.interval, alone.threshold_interval)


@given(SEEDS, st.sampled_from([2, 3, 17]), st.floats(0, 1))
def test_bins_hold_their_rows_whether_those_are_repeated_or_weighted(seed, digits, rate):
    random = np.random.default_rng(seed)
    scores, truth, times = (
        random.normal(size=2000).round(digits),
        random.random(2000) < rate,
        random.integers(1, 4, 2000),
    )
    repeated, weighted = (
        bins.bin_cells(Cells(scores.repeat(times), truth.repeat(times))),
        bins.bin_tally(Tally.of(Cells(scores, truth, 1.0 * times))),
    )
    assert all(
        np.array_equal(getattr(repeated, name), getattr(weighted, name))
        for name in ("scores", "positives", "negatives")
    )
    inside = (repeated.scores[:, None] <= scores) & (scores <= repeated.highest[:, None])
    assert np.array_equal(inside @ (times * truth), repeated.positives)
    assert np.array_equal(inside @ (times * ~truth), repeated.negatives)
    assert len(repeated.scores) <= bins.MOST_UNBINNED


def test_smoothing_from_bins_loses_next_to_nothing():
    y, scores = oracle.calibrated(200_000)
    assert find_threshold(y, scores, search="smooth").value > find_threshold(y, scores).value - 0.001


@pytest.mark.parametrize("weighted", [False, True])
def test_many_classes_keep_their_two_best_and_their_value(monkeypatch, weighted):
    random = np.random.default_rng(0)
    y, logits = np.minimum(random.geometric(0.08, 2000), 30) - 1, random.normal(size=(2000, 30))
    logits[np.arange(2000), y] += 2
    scores, weight = softmax(2 * logits - np.arange(30) / 5, axis=1), random.random(2000) if weighted else None
    improve = _class_offsets._Ascent.improve

    def checked(self, *arguments, **options):
        moved = improve(self, *arguments, **options)
        order = np.argsort(-(self.ratings + self.offsets), axis=1, kind="stable")
        assert np.array_equal(self.top.T, order[:, :2])
        assert self.utility == pytest.approx(f1_score(y, order[:, 0], average="macro", sample_weight=weight))
        return moved

    with monkeypatch.context() as patch:
        patch.setattr(_class_offsets._Ascent, "improve", checked)
        near = find_threshold(y, scores, "f1_macro", sample_weight=weight).value
    monkeypatch.setattr(_class_offsets, "_FEWEST_IN_REACH", 2000)
    assert near == pytest.approx(find_threshold(y, scores, "f1_macro", sample_weight=weight).value, abs=0.003)


@pytest.mark.parametrize("metric", ["tp / fp", "positive_likelihood_ratio", "tp / (fp + fn)"])
@pytest.mark.parametrize("search", ["exhaustive", "smooth"])
def test_a_ratio_without_a_bound_is_not_called_exact(metric, search):
    y = np.array([[1, 1], [0, 1], [1, 0], [0, 0]])
    scores = np.array([[0.9, 0.9], [0.7, 0.8], [0.4, 0.3], [0.1, 0.2]])
    own, shared = (find_threshold(y, scores, metric, per_label=each, search=search) for each in (True, False))
    assert not own.exact
    assert np.isfinite(own.value)
    assert search == "smooth" or own.value >= shared.value


def test_smoothing_with_more_labels_than_scores():
    y, scores = np.zeros((2, 4, 6))
    y[:2, 0], y[0, 5], scores[:3, 0] = 1, 1, (0.9, 0.4, 0.6)
    options = {"search": "smooth", "constraints": "recall >= 0.5", "on_infeasible": "never"}
    assert list(find_threshold(y, sparse.csr_array(scores), "f1_macro", **options).infeasible) == [1, 2, 3, 4, 5]


def test_an_assessment_keeps_its_own_scores():
    random = np.random.default_rng(0)
    scores = random.random((200, 3))
    y = random.random(scores.shape) < scores
    wanted, assessment = assess_threshold(y.copy(), scores.copy(), "f1_macro"), assess_threshold(y, scores, "f1_macro")
    scores *= 100
    y[:] = False
    assert np.array_equal(assessment.threshold_interval, wanted.threshold_interval)
    assert assessment.table() == wanted.table()
