from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

from plugin_threshold import find_threshold

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SKLEARN = {
    "f1": partial(metrics.f1_score, average="macro"),
    "jaccard_weighted": partial(metrics.jaccard_score, average="weighted"),
    "f1_micro": partial(metrics.f1_score, average="micro"),
    "precision_macro": partial(metrics.precision_score, average="macro"),
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "accuracy": metrics.accuracy_score,
    "mcc": metrics.matthews_corrcoef,
    "kappa": metrics.cohen_kappa_score,
}


def simulate(n_rows, seed=0):
    random = np.random.default_rng(seed)
    logits = random.normal(size=(n_rows, 4)) + np.array([2, 0, -0.5, -1.5])
    y = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    y[:4] = range(4)
    return y, logits


@given(name=st.sampled_from(list(SKLEARN)), seed=st.integers(0, 999), form=st.sampled_from(["logits", "votes"]))
def test_never_worse_than_argmax_and_equal_to_sklearn(name, seed, form):
    y, scores = simulate(25, seed)
    scores = softmax(scores, axis=1).round(1) if form == "votes" else scores
    weight = np.random.default_rng(seed).choice([0.3, 1, 2], len(y))
    result = find_threshold(y, scores, name, sample_weight=weight)
    assert result.value == pytest.approx(SKLEARN[name](y, result.predict(scores), sample_weight=weight))
    assert result.value >= SKLEARN[name](y, scores.argmax(axis=1), sample_weight=weight) - 1e-12


@pytest.mark.parametrize("name", SKLEARN)
def test_no_single_weight_can_gain(name):
    y, logits = simulate(20)
    result = find_threshold(y, logits, name)
    adjusted = logits + np.log(result.class_weights)
    for column in range(4):
        needed = np.delete(adjusted, column, axis=1).max(axis=1) - adjusted[:, column]
        for shift in [*(needed + 1e-9), needed.min() - 1]:
            moved = (adjusted + shift * (np.arange(4) == column)).argmax(axis=1)
            assert SKLEARN[name](y, moved) <= result.value + 1e-12


def long_tail(n_rows, seed):
    random = np.random.default_rng(seed)
    logits = 1.5 * random.normal(size=(n_rows, 8)) + np.linspace(0, -4.5, 8)
    return (logits + random.gumbel(size=logits.shape)).argmax(axis=1), logits


@pytest.mark.parametrize("seed", [0, 28, 33])
def test_small_gains_of_rare_classes_are_not_left(seed):
    y, logits = long_tail(1500, seed)
    result = find_threshold(y, logits, "balanced_accuracy")
    adjusted, worth = logits + np.log(result.class_weights), 1 / (8 * np.bincount(y)[y])
    for column in range(8):
        others = np.where(np.arange(8) == column, -np.inf, adjusted)
        lead = adjusted[:, column] - others.max(axis=1)
        is_right = np.where(lead >= lead[:, None], y == column, y == others.argmax(axis=1))
        assert (is_right @ worth).max() <= result.value + 1e-12


@pytest.mark.parametrize("search", ["exhaustive", "gradient"])
def test_balanced_accuracy_finds_the_inverse_class_rates(search):
    y, logits = simulate(40_000)
    probabilities = softmax(logits, axis=1)
    result = find_threshold(y, probabilities, "balanced_accuracy", search=search)
    ratio = result.class_weights * np.bincount(y)
    assert ratio / ratio.mean() == pytest.approx(1, abs=0.25)
    assert (result.threshold, result.exact) == (None, False)
    np.testing.assert_array_equal(result.predict(probabilities), (probabilities * result.class_weights).argmax(axis=1))


@pytest.mark.usefixtures("black_boxes")
def test_text_classes_and_a_black_box():
    y, logits = simulate(60)
    names = np.array(list("abcd"))[y]

    def accuracy(y_true, y_pred):
        return np.mean(y_true == y_pred)

    result = find_threshold(names, logits, accuracy)
    assert result.value == accuracy(names, result.predict(logits)) == find_threshold(y, logits, "accuracy").value


def test_refusals():
    y, logits = simulate(20)
    with pytest.raises(ValueError, match=r"4 classes.*shape \(n, 4\)"):
        find_threshold(y, logits[:, 0])
    with pytest.raises(ValueError, match="cannot honour constraints"):
        find_threshold(y, logits, constraints="recall >= 0.5")
    with pytest.raises(ValueError, match="another scale"):
        find_threshold(y, softmax(logits, axis=1)).predict(logits)
