"""A rule refuses scores of another scale, never an honest batch, and has thresholds of the scores' own type."""

import json
import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression

from plugin_threshold import (
    DecisionRule,
    OnlineThreshold,
    ThresholdedClassifier,
    assess_rule,
    check_drift,
    find_threshold,
    threshold_curve,
)
from tests.defaults.cases import LABEL_S, LABEL_Y, LOGITS, S, X, Y

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SCALES = {
    "probability": lambda p: p,
    "percent": lambda p: 100 * p,
    "logit": logit,
    "log": np.log,
    "points": lambda p: 300 + 550 * p,
}
CLASHES = [(tuned, given) for tuned in SCALES for given in SCALES if tuned != given and "probability" in (tuned, given)]
CLASSES = LABEL_S[:, :3].argmax(axis=1)
TASKS = {
    "binary": (Y, S, {}),
    "abstain": (Y, S, {"metric": "-(fp + fn + 0.2 * (up + un))", "form": "abstain"}),
    "grades": (np.digitize(S, [0.2, 0.6]), S, {"metric": "quadratic_kappa", "form": "grades"}),
    "labels": (LABEL_Y, LABEL_S, {"metric": "f1_macro"}),
    "classes": (CLASSES, softmax(3 * LABEL_S[:, :3] + LABEL_S[:, 3:6], axis=1), {"metric": "f1_macro"}),
}


@pytest.mark.parametrize(
    ("tuned", "given"), [*CLASHES, ("percent", "logit"), ("logit", "points"), ("logit", "percent")]
)
@pytest.mark.parametrize(("y", "p", "options"), TASKS.values(), ids=TASKS)
def test_another_scale_is_refused(y, p, options, tuned, given):
    rule = find_threshold(y, SCALES[tuned](p), **options).rule
    rule.predict(SCALES[tuned](p[:100]))
    with pytest.raises(ValueError, match="another scale"):
        rule.predict(SCALES[given](p[:100]))


def test_the_record_reaches_every_copy_and_caller(tmp_path):
    result = find_threshold(Y, S)
    result.rule.save(tmp_path / "rule.json")
    calls = [
        result.predict,
        DecisionRule.load(tmp_path / "rule.json").predict,
        pickle.loads(pickle.dumps(result.rule)).predict,
        OnlineThreshold().update(Y, S).predict,
        lambda scores: assess_rule(result, Y, scores),
        lambda scores: check_drift(Y, scores, S, rule=result),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="another scale"):
            call(100 * S)
    with pytest.raises(ValueError, match="another scale"):
        find_threshold(LABEL_Y, sparse.csr_array(LABEL_S)).predict(sparse.csr_array(100 * LABEL_S))


def test_the_advice_for_an_honest_batch():
    rule = find_threshold(Y, S).rule
    with pytest.raises(ValueError, match=r"set rule\.scale = None"):
        rule.predict(S + 2)
    rule.scale = None
    assert rule.predict(S + 2).all()


def test_percentages_of_a_rare_class():
    p = expit(np.random.default_rng(0).normal(-7, 2.5, 20_000))
    y = np.random.default_rng(1).random(len(p)) < p
    for tuned, given in ((p, 100 * p), (100 * p, p)):
        with pytest.raises(ValueError, match="another scale"):
            find_threshold(y, tuned).predict(given[:2000])


def test_probabilities_for_a_rule_of_two_logits_and_the_reverse():
    logits = np.column_stack([S[::-1], S[::-1] + LOGITS])
    for tuned, given in ((logits, softmax(logits, axis=1)), (softmax(logits, axis=1), logits)):
        with pytest.raises(ValueError, match="another scale"):
            find_threshold(Y, tuned).predict(given)


def test_a_models_probabilities_are_known_to_be_such():
    tuned = ThresholdedClassifier(LogisticRegression()).fit(X, Y)
    with pytest.raises(ValueError, match="35 is not a probability at row 0"):
        tuned.rule_.predict([35.0])


HONEST = {
    **SCALES,
    "similarity": lambda p: 0.05 + 0.9 * p,
    "margin": lambda p: np.clip(logit(p), -9, 0.9),
    "rating": lambda p: np.round(10 * p),
}


@pytest.mark.parametrize("scale", HONEST.values(), ids=HONEST)
@pytest.mark.parametrize("n_tuning", [8, 40, 1000])
@pytest.mark.parametrize("goal", [{}, {"metric": "recall", "constraints": "flag_rate <= 0.13"}], ids=["f1", "budget"])
def test_an_honest_batch_is_never_refused(scale, n_tuning, goal):
    scores = scale(S)
    rule = find_threshold(Y[:n_tuning], scores[:n_tuning], **goal).rule
    flagged, ranked = scores >= rule.threshold, np.sort(scores)
    batches = [scores, scores[Y], scores[~Y], scores[flagged], scores[~flagged], np.full(50, scores[0])]
    batches += [*np.split(scores, 400), *np.split(scores, 2000)[:100], *np.split(ranked, 40)]
    for batch in batches:
        assert np.array_equal(rule.predict(batch), batch >= rule.threshold)


def test_nor_are_scores_that_leave_the_range_for_the_first_time():
    similarity = find_threshold(Y, S).rule
    assert not similarity.predict(-S).any()
    assert similarity.predict([12.0]).all()
    assert similarity.predict([*S[:50], 3.0, 12.0])[-2:].all()
    by_class = find_threshold(CLASSES, LABEL_S[:, :3], "accuracy").rule
    assert by_class.predict([[-0.2, 0.1, 0.8]]).tolist() == [2]
    # A limit on false alarms is tuned without seeing how high the positives score.
    alarm = find_threshold(np.zeros(len(S)), S, "flag_rate", constraints="fpr <= 0.05", pos_label=1).rule
    assert alarm.predict(5 + S).all()


def test_nor_is_one_segment_or_the_lowest_tenth():
    segments = np.arange(len(Y)) % 2
    scores = np.where(segments, 100 * S, S)
    rule = find_threshold(Y, scores, segments=segments).rule
    assert np.array_equal(rule.predict(scores[::2], segments=segments[::2]), S[::2] >= rule.threshold[0])
    assert not find_threshold(Y, 100 * S).predict(100 * S[np.quantile(S, 0.1) > S]).any()


def test_a_stream_follows_its_scale():
    online = OnlineThreshold(half_life=500)
    for scores in [S] * 2 + [10 + S] * 4:
        online.update(Y, scores)
    assert online.predict(10 + S).any()


def test_the_file_keeps_its_records_apart_and_ignores_later_ones(tmp_path):
    rule, path = find_threshold(Y, S).rule, tmp_path / "rule.json"
    rule.save(path)
    content = json.loads(path.read_text())
    assert (content["format_version"], content["about"]["scale"]) == (3, rule.scale)
    content["about"]["tuned_by"] = "a later release"
    path.write_text(json.dumps(content))
    assert (DecisionRule.load(path), DecisionRule.load(path).scale) == (rule, rule.scale)
    content["about"]["scale"]["low"] = "none"
    path.write_text(json.dumps(content))
    with pytest.raises(ValueError, match=r"damaged.*scale must be"):
        DecisionRule.load(path)


@pytest.mark.parametrize("type_name", ["bfloat16", "float16"])
@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("search", ["exhaustive", "smooth"])
@pytest.mark.parametrize("seed", range(4))
def test_pytorch_compares_as_predict_does(type_name, direction, search, seed):
    torch = pytest.importorskip("torch")
    random, sign = np.random.default_rng(seed), 1 if direction == "higher" else -1
    z = random.normal(5, 1.5, (3000, 3))
    y = random.random(z.shape) < expit(2 * (z - 6))
    scores = sign * torch.sigmoid(torch.tensor(z)).to(getattr(torch, type_name))
    rules = [
        (find_threshold(y[:, 0], scores[:, 0], direction=direction, search=search).rule, scores[:, 0]),
        (find_threshold(y, scores, direction=direction, search=search).rule, scores),
        (find_threshold(y, scores, "f1_macro", direction=direction, search=search).rule, scores),
        (OnlineThreshold(direction=direction).update(y[:, 0], scores[:, 0]).rule, scores[:, 0]),
    ]
    for rule, own in rules:
        threshold = torch.tensor(rule.threshold, dtype=own.dtype)
        assert np.array_equal(threshold.double(), rule.threshold)
        assert np.array_equal(own >= threshold if sign == 1 else own <= threshold, rule.predict(own))
    curve = threshold_curve(y[:, 0], scores[:, 0], "pp", direction=direction)
    flagged = [sign * scores[:, 0] >= sign * threshold for threshold in curve["threshold"].tolist()]
    assert [int(flags.sum()) for flags in flagged] == curve["pp"].tolist()
    widened = find_threshold(y[:, 0], scores[:, 0].float(), direction=direction, search=search)
    assert np.array_equal(rules[0][0].predict(scores[:, 0]), widened.predict(scores[:, 0]))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_stream_that_arrives_in_order_of_score_takes_its_own_scores(sign):
    random = np.random.default_rng(0)
    margins = sign * np.sort(random.normal(0, 1, 42_000))
    labels = 1 * (margins + random.normal(0, 2, len(margins)) > 0)
    margins = margins - 3
    online = OnlineThreshold(direction="higher")
    for rows in np.array_split(np.arange(len(labels)), 84):
        online.update(labels[rows], margins[rows])
    np.testing.assert_array_equal(online.predict(margins), margins >= online.threshold)
    with pytest.raises(ValueError, match="another scale"):
        online.predict(100 * margins)
