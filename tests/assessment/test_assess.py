import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logit, softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import LinearSVC

from plugin_threshold import Metric, ThresholdedClassifier, assess_threshold, find_threshold, get_metric
from tests import oracle

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "error::RuntimeWarning", "ignore:The scores run the wrong way"
)

Y, ETA = oracle.calibrated(1000, shift=-2.5)
X = logit(ETA)[:, None]


def test_a_real_gain():
    found = assess_threshold(Y, ETA, "f2")
    assert found.result == find_threshold(Y, ETA, "f2")
    assert found.baseline == pytest.approx(oracle.value("f2", oracle.counts(Y, ETA >= 0.5)))
    assert found.gain == pytest.approx(found.estimate - found.baseline)
    assert 0 < found.gain_interval[0] < found.gain < found.gain_interval[1]
    assert found.interval[0] < found.estimate < found.result.value < found.interval[1]
    assert found.threshold_interval[0] < found.threshold < found.threshold_interval[1]
    assert "Tuning helped" in str(found) == str(assess_threshold(Y, ETA, "f2"))
    assert np.ptp(assess_threshold(Y, ETA, "f2", level=0.5).interval) < np.ptp(found.interval) / 2


def test_the_estimate_is_unbiased_and_its_interval_covers():
    population, errors, optimism, covered = oracle.calibrated(100_000, seed=999), [], [], 0
    for seed in range(30):
        found = assess_threshold(*oracle.calibrated(130, seed))
        true = oracle.value("f1", oracle.counts(population[0], population[1] >= found.threshold))
        errors.append(found.estimate - true)
        optimism.append(found.result.value - found.estimate)
        covered += found.interval[0] <= true <= found.interval[1]
    assert abs(np.mean(errors)) < 0.025 < np.mean(optimism)
    assert covered >= 26


def test_pure_noise_rarely_claims_a_gain():
    claims = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        found = assess_threshold(random.random(300) < 0.3, random.random(300), "balanced_accuracy")
        claims += found.gain_interval[0] > 0
        assert ("Tuning did not" in str(found)) == (found.gain_interval[0] <= 0)
    assert claims <= 1
    assert "not clearly better than ignoring the scores" in str(found)


def test_too_few_positives_and_no_false_certainty():
    found = assess_threshold([0] * 50 + [1] * 4, np.linspace(0, 1, 54))
    assert "too few positives (4)" in str(found)
    assert found.interval[0] < 0.7


def test_a_gain_needs_a_known_baseline():
    found = assess_threshold(Y, logit(ETA))
    assert (found.baseline, found.gain, found.gain_interval) == (None, None, None)
    assert "Pass baseline_threshold" in str(found)
    assert assess_threshold(Y, logit(ETA), baseline_threshold=0).baseline == assess_threshold(Y, ETA).baseline
    with pytest.raises(ValueError, match="baseline_threshold must be"):
        assess_threshold(Y, ETA, baseline_threshold="half")


def test_a_smaller_loss_is_a_gain():
    found = assess_threshold(Y, ETA, Metric("fp + 10 * fn", greater_is_better=False))
    assert found.gain == pytest.approx(found.baseline - found.estimate)
    assert found.gain_interval[0] > 0


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_targets_are_reported(confidence):
    text = str(assess_threshold(Y, ETA, "precision", constraints="recall >= 0.9", confidence=confidence))
    assert "For the target recall >= 0.9, expect about 0." in text
    assert "does not meet the target" in text


def test_the_scale_of_the_weights_is_ignored():
    weight = np.random.default_rng(0).exponential(size=len(Y))
    small, large = (assess_threshold(Y, ETA, sample_weight=scale * weight).interval for scale in (1e-3, 1e3))
    assert small == pytest.approx(large)
    assert np.ptp(small) > 1.15 * np.ptp(assess_threshold(Y, ETA).interval)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "instance"])
def test_every_average_dense_and_sparse(average):
    labels, scores = Y.reshape(-1, 4), ETA.reshape(-1, 4)
    found = assess_threshold(labels, scores, average=average)
    assert found.baseline == pytest.approx(oracle.averaged("f1", average, labels, scores >= 0.5))
    assert found.interval[0] < found.estimate < min(found.result.value, found.interval[1])
    assert np.shape(found.threshold_interval[0]) == np.shape(found.threshold)
    stored = assess_threshold(sparse.csr_array(labels), sparse.csr_array(scores), average=average)
    assert (stored.estimate, *stored.interval) == pytest.approx((found.estimate, *found.interval))


def test_several_classes_are_compared_with_argmax():
    logits = np.random.default_rng(0).normal(size=(300, 3)) + np.array([2, 0, 0])
    y = (logits + np.random.default_rng(1).gumbel(size=logits.shape)).argmax(axis=1)
    found = assess_threshold(y, softmax(logits, axis=1), "balanced_accuracy")
    assert found.baseline == pytest.approx(get_metric("balanced_accuracy")(y, logits.argmax(axis=1)))
    assert (found.threshold, found.gain > 0) == (None, True)


@pytest.mark.usefixtures("black_boxes")
def test_a_black_box():
    def f1(y_true, y_pred):
        return 2 * (y_true @ y_pred) / (y_true.sum() + y_pred.sum())

    ours, native = assess_threshold(Y[:300], ETA[:300], f1), assess_threshold(Y[:300], ETA[:300])
    assert ours.interval == pytest.approx(native.interval, abs=0.06)


class TestEstimator:
    def test_fits_nothing_and_survives_pickle(self, monkeypatch):
        clf = ThresholdedClassifier(LinearSVC(), "f2").fit(X, Y)
        monkeypatch.delattr(LinearSVC, "fit")
        found = pickle.loads(pickle.dumps(clf)).assess()
        assert found.threshold == clf.threshold_
        assert "Tuning helped: the threshold 0 gives" in str(found)

    def test_judges_the_fitted_rule_on_given_rows(self):
        clf = ThresholdedClassifier(LogisticRegression()).fit(X[:500], Y[:500])
        found = clf.assess(X[500:], Y[500:])
        assert found.estimate == pytest.approx(f1_score(Y[500:], clf.predict(X[500:])))
        assert found.baseline == pytest.approx(f1_score(Y[500:], clf.estimator_.predict(X[500:])))
        with pytest.raises(ValueError, match="both X and y"):
            clf.assess(X)

    def test_judges_a_guaranteed_rule_on_weighted_rows(self):
        clf = ThresholdedClassifier(LogisticRegression(), constraints="recall >= 0.5", confidence=0.9).fit(X, Y)
        weight = 1 + np.arange(len(Y)) % 3
        assert clf.assess(X, Y, sample_weight=weight).estimate == pytest.approx(clf.score(X, Y, weight))

    def test_a_row_held_out_twice_counts_once(self):
        folds = list(StratifiedKFold(3).split(Y, Y))
        clf = ThresholdedClassifier(LogisticRegression(), search="exhaustive")
        once, thrice = (clf.set_params(cv=cv).fit(X, Y).assess() for cv in (folds, folds * 3))
        assert thrice.interval == pytest.approx(once.interval, abs=0.01)

    @pytest.mark.parametrize("metric", ["f1", "5 * tp - fp"])
    def test_keeps_a_bounded_excerpt(self, monkeypatch, metric):
        monkeypatch.setattr("plugin_threshold._estimators.kept.MAX_ROWS", 4000)
        clf = ThresholdedClassifier(FrozenEstimator(LogisticRegression().fit(X, Y)), metric, search="exhaustive")
        sizes = []
        for n_rows in (20_000, 60_000):
            y, eta = oracle.calibrated(n_rows, shift=-2.5)
            sizes.append(len(pickle.dumps(clf.fit(logit(eta)[:, None], y))))
        assert sizes[1] < 1.01 * sizes[0] < 80_000
        found = clf.assess()
        assert found.estimate == pytest.approx(clf.result_.value, rel=0.02)
        assert "60,000 rows" in str(found)


def test_a_table_of_counts_is_assessed_as_its_rows():
    random = np.random.default_rng(0)
    scores = (random.random(20_000) ** 3).round(2)
    y = random.random(len(scores)) < 0.6 * scores**0.7
    (labels, distinct), counts = np.unique([y, scores], axis=1, return_counts=True)
    table, rows = assess_threshold(labels, distinct, "mcc", sample_weight=counts), assess_threshold(y, scores, "mcc")
    assert table.estimate == pytest.approx(rows.estimate, abs=0.005)
    assert table.interval == pytest.approx(rows.interval, abs=0.005)
    with pytest.raises(ValueError, match="Assess the original rows"):
        assess_threshold(labels, distinct, "mcc", sample_weight=counts * random.uniform(1, 2, len(counts)))


def test_the_range_of_other_thresholds_holds_the_printed_one():
    y, grades = np.tile([0, 0, 0, 1, 0, 1, 0, 1, 1, 1], 8), np.tile([1, 2, 3, 3, 4, 4, 5, 5, 5, 5], 8)
    text = str(assess_threshold(y, grades, Metric("4 * fp + fn", greater_is_better=False)))
    assert "5.01 or more" in text
    assert "from 4.5 to 5.01." in text
