"""Scores that clearly run the wrong way are refused, and chance alone does not cause that."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import metrics as sk
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from plugin_threshold import OnlineThreshold, ThresholdedClassifier, assess_rule, compare_models, find_threshold
from plugin_threshold._inputs.labels import Labels, read_labels
from plugin_threshold._inputs.sample import make_sample
from plugin_threshold._tuning.direction import reversed_auc
from tests.defaults.cases import FUNCTIONS, LABEL_S, LABEL_Y, S, X, Y

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
GRADES = np.digitize(S + np.random.default_rng(1).normal(0, 0.1, len(S)), [0.2, 0.6])
FORMS = {
    "target": (Y, S, {"metric": "recall", "constraints": "precision >= 0.8"}),
    "guarantee": (Y, S, {"metric": "precision", "constraints": "recall >= 0.8", "confidence": 0.9}),
    "weights": (Y, S, {"sample_weight": 1 + S[::-1]}),
    "groups": (Y, S, {"groups": np.arange(len(Y)) // 5}),
    "segments": (Y, S, {"segments": np.arange(len(Y)) % 3}),
    "abstain": (Y, S, {"metric": "-(fp + fn + 0.2 * (up + un))", "form": "abstain"}),
    "grades": (GRADES, S, {"metric": "quadratic_kappa", "form": "grades"}),
    "micro": (LABEL_Y, LABEL_S, {"metric": "f1_micro"}),
    "macro": (LABEL_Y, LABEL_S, {"metric": "f1_macro"}),
    "instance": (LABEL_Y, LABEL_S, {"metric": "f1_samples"}),
    "unknown": (np.where(LABEL_S[::-1] > 0.5, -1, LABEL_Y), LABEL_S, {"ignore_label": -1}),
    "sparse": (sparse.csr_array(LABEL_Y), sparse.csr_array(LABEL_S * (LABEL_S > 0.05)), {}),
    "table": ([0, 1] * 4, np.repeat([1, 2, 3, 4], 2), {"sample_weight": [90, 1, 50, 3, 9, 8, 2, 20]}),
}


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"assess_rule"}))
def test_every_function_that_tunes_refuses_them_until_it_is_told(name):
    flags = FUNCTIONS[name]
    with pytest.raises(ValueError, match=r"run the wrong way.*direction='lower'"):
        flags(Y, -S)
    assert np.array_equal(flags(Y, -S, direction="lower"), flags(Y, S))
    flags(Y, -S, direction="higher")


@pytest.mark.parametrize(("y", "s", "options"), FORMS.values(), ids=FORMS)
def test_so_does_every_form(y, s, options):
    with pytest.raises(ValueError, match="direction='lower'"):
        find_threshold(y, -s, **options)
    assert find_threshold(y, -s, direction="lower", **options).value == find_threshold(y, s, **options).value


def test_distances_to_several_classes_are_refused():
    distances = np.abs(np.arange(3) - GRADES[:, None] + np.random.default_rng(0).normal(0, 0.5, (len(S), 3)))
    with pytest.raises(ValueError, match="turn them into probabilities"):
        find_threshold(GRADES, distances, "accuracy")
    assert find_threshold(GRADES, softmax(-distances, axis=1), "accuracy").value > 0.75


def test_one_model_among_several_is_to_be_negated():
    weak = np.random.default_rng(0).normal(Y)
    with pytest.raises(ValueError, match=rf"model 'weak'.*AUC about {sk.roc_auc_score(Y, -weak):.2f}.*Negate that"):
        compare_models(Y, {"strong": S, "weak": -weak})
    assert compare_models(Y, {"strong": S, "weak": weak}).best == "strong"


def test_too_few_rows_to_be_sure_get_a_warning():
    with pytest.warns(UserWarning, match="may run the wrong way"):
        find_threshold([1] * 7 + [0] * 7, np.arange(14))


def test_an_estimator_goes_on_quietly():
    backwards = FrozenEstimator(LogisticRegression().fit(X, ~Y))
    tuned = ThresholdedClassifier(backwards).fit(X, Y)
    assert tuned.best_score_ == pytest.approx(sk.f1_score(Y, np.ones_like(Y)), abs=0.01)
    assert "wrong way" in str(tuned.assess())


@pytest.mark.parametrize("rule", [0.3, find_threshold(Y, S).rule], ids=["threshold", "rule"])
def test_a_given_rule_is_judged_as_it_is(rule):
    assessment = assess_rule(rule, Y, 1 - S)
    assert assessment.verdict == "bad"
    assert "wrong way" in str(assessment)


def test_a_stream_of_single_rows_is_refused_and_left_as_it_was():
    online = OnlineThreshold()
    with pytest.raises(ValueError, match="direction='lower'"):  # noqa: PT012
        for row in range(200):
            before = online.threshold
            online.update(Y[row : row + 1], -S[row : row + 1])
    assert online.threshold == before


def test_segments_are_judged_within_themselves():
    # The segment with more positives has lower scores throughout.
    segments = np.random.default_rng(0).random(len(Y)) < np.where(Y, 0.9, 0.1)
    assert find_threshold(Y, S - 2 * segments, segments=segments).value > 0.8


def _few_positives_among_ties(random):
    return np.arange(300) < 3, random.random(300) > 0.01, {}


def _copies_of_one_label(random):
    return np.tile(random.random((60, 1)) < 0.3, 20), np.tile(random.random((60, 1)), 20), {}


def _rare_labels(random):
    return random.random((80, 30)) < 0.03, random.random((80, 30)) + random.random(30), {}


def _groups(random):
    groups = np.arange(400) // 20
    return (np.arange(20) < 8)[groups], random.random(20)[groups], {"groups": groups}


def _plain(random):
    n_rows = random.integers(4, 400)
    return np.arange(n_rows) < random.integers(1, n_rows), random.random(n_rows), {}


@pytest.mark.parametrize("draw", [_plain, _few_positives_among_ties, _copies_of_one_label, _rare_labels, _groups])
def test_noise_is_hardly_ever_taken_for_reversed(draw):
    random, n_refused = np.random.default_rng(0), 0
    for _ in range(1000):
        y, scores, further = draw(random)
        n_refused += reversed_auc(make_sample(Labels(*read_labels(y)), scores, **further)) is not None
    assert n_refused <= 1
