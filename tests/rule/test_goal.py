"""A rule records its whole goal, so its file is judged exactly as the result that made it."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics as sk

from plugin_threshold import DecisionRule, Metric, OnlineThreshold, assess_rule, check_drift, find_threshold
from plugin_threshold.metrics import cost_matrix
from tests.defaults.cases import LABEL_S, LABEL_Y, S, Y

RANDOM = np.random.default_rng(0)
CLASSES = LABEL_S[:, :3].argmax(axis=1)
PROBABILITIES = softmax(3 * LABEL_S[:, :3] + 2 * LABEL_S[:, 3:6], axis=1)
ORDERED = pd.Series(pd.Categorical(np.array(["a", "b", "c"])[CLASSES], ["b", "c", "a"], ordered=True))
GRADES = np.digitize(S + RANDOM.normal(0, 0.1, len(S)), [0.2, 0.6])
SEGMENTS = np.arange(len(Y)) % 2
COSTS = cost_matrix([[0, 1, 4], [2, 0, 1], [9, 2, 0]])


class Threat(Metric):
    def define(self, C):
        return C.tp / (C.ap + 3 * C.fp)


TWO_CLASSES = [
    *("f1", "mcc", "error_rate", "f1_macro", "3 * tp - fp", Metric("fp + 20 * fn", greater_is_better=False)),
    *(Threat(), lambda tp, fp: tp - 2 * fp, sk.make_scorer(sk.f1_score, average="weighted")),
    cost_matrix([[0, 1], [7, 0]]),
]
GOALS = [
    *((Y, S, metric, {}) for metric in TWO_CLASSES),
    (Y, -S, "precision", {"constraints": "recall >= 0.9", "direction": "lower"}),
    (Y, S, "precision", {"constraints": ["recall >= 0.8"], "confidence": 0.9}),
    (Y, S, "abstain_rate", {"form": "abstain", "constraints": ["fnr <= 0.05", "fpr <= 0.1"]}),
    (Y, S, "f1", {"segments": SEGMENTS, "average": "macro", "constraints": "gap(recall) <= 0.05"}),
    (GRADES, S, "quadratic_kappa", {"form": "grades"}),
    (GRADES, S, COSTS, {"form": "grades"}),
    (ORDERED, PROBABILITIES, "linear_kappa", {}),
    *((CLASSES, PROBABILITIES, metric, {}) for metric in ("accuracy", "accuracy_macro", "mcc", "f1_weighted", COSTS)),
    (CLASSES, PROBABILITIES, "precision_micro", {"form": "abstain", "constraints": "abstain_rate <= 0.2"}),
    *((LABEL_Y, LABEL_S, Metric("f1", zero_division=z), {"average": "instance"}) for z in (0, 1, np.nan)),
    (LABEL_Y, LABEL_S, "dice", {"average": "samples", "form": "relative"}),
    (LABEL_Y, LABEL_S, "f1_macro", {"constraints": {1: "recall >= 0.9", "*": ["precision >= 0.5"]}}),
]


@pytest.mark.parametrize(("y", "scores", "metric", "options"), GOALS)
def test_a_file_is_judged_as_the_result_that_made_it(y, scores, metric, options, tmp_path):
    result = find_threshold(y, scores, metric, **options)
    result.rule.save(tmp_path / "rule.json")
    content = json.loads((tmp_path / "rule.json").read_bytes())
    assert content == result.rule.to_dict() == DecisionRule.from_dict(content).to_dict()

    segments = options.get("segments")
    goal = {name: options[name] for name in ("average", "constraints") if name in options}
    by_record = assess_rule(tmp_path / "rule.json", y, scores, segments=segments)
    as_told = assess_rule(result, y, scores, metric, segments=segments, **goal)
    assert by_record.estimate == pytest.approx(result.value)
    assert (by_record.interval, by_record.targets) == (pytest.approx(as_told.interval), as_told.targets)
    assert bool(by_record.targets) == ("constraints" in options)
    assert by_record.verdict == as_told.verdict != "bad"


def test_another_goal_takes_its_place():
    rule = find_threshold(Y, S, "precision", constraints="recall >= 0.9").rule
    assert rule.constraints == ["recall >= 0.9"]
    assert assess_rule(rule, Y, S, constraints=[]).targets == {}
    assert assess_rule(rule, Y, S, constraints="fpr <= 0.01").targets == {"fpr <= 0.01": "missed"}
    assert OnlineThreshold("precision", constraints="recall >= 0.9").update(Y, S).rule.constraints == rule.constraints


def test_a_function_must_be_passed_again():
    def hits(y_true, y_pred):
        return np.mean(y_true == y_pred)

    rule = DecisionRule.from_dict(find_threshold(Y, S, hits, constraints="recall >= 0.7").rule.to_dict())
    with pytest.raises(ValueError, match="tuned for 'hits', and holds only that name"):
        assess_rule(rule, Y, S)
    assert [*assess_rule(rule, Y, S, hits).targets] == ["recall >= 0.7"]


@pytest.mark.parametrize(
    "about", [{"constraints": ["recall"]}, {"confidence": 2}, {"metric_options": {"formula": "("}}]
)
def test_a_damaged_record_is_refused(about):
    with pytest.raises(ValueError, match="This dict is damaged"):
        DecisionRule.from_dict(DecisionRule(0.3).to_dict() | {"about": about})


def draw(n_rows, rate, seed):
    random = np.random.default_rng(seed)
    y = random.random(n_rows) < rate
    return y, random.normal(2.0 * y)


def test_a_new_rule_keeps_to_the_recorded_targets():
    (y, scores), (new_y, new_scores) = draw(6000, 0.3, 0), draw(20_000, 0.05, 1)
    rule = DecisionRule.from_dict(find_threshold(y, scores, constraints="recall >= 0.9").rule.to_dict())
    drift = check_drift(y, scores, new_scores, rule=rule)
    assert (drift.changed, drift.rule.constraints) == (True, ["recall >= 0.9"])
    assert sk.recall_score(new_y, drift.rule.predict(new_scores)) > 0.87


def test_a_stored_rule_with_no_record_is_left_alone_until_it_is_given_one():
    (y, scores), (_, new_scores) = draw(6000, 0.3, 0), draw(20_000, 0.05, 1)
    content = {"kind": "binary", "threshold": 0.7, "classes": [False, True], "pos_label": True, "metric": "f1"}
    rule = DecisionRule.from_dict({"format_version": 1, **content})
    with pytest.warns(UserWarning, match=r"left alone.*constraints=\[\]"):
        assert check_drift(y, scores, new_scores, rule=rule).rule == rule
    assert check_drift(y, scores, new_scores, rule=rule, constraints=[]).rule.threshold > 1.5


@pytest.mark.parametrize(("shift", "status"), [(0.8, "missed"), (-1.5, "met")])
def test_a_target_on_the_decisions_needs_no_labels(shift, status):
    (y, scores), (_, new_scores) = draw(6000, 0.05, 0), draw(20_000, 0.05, 1)
    rule = find_threshold(y, scores, "recall", constraints="flag_rate <= 0.05").rule
    drift = check_drift(y, scores, new_scores + shift, rule=rule)
    assert (drift.mix_explains, drift.targets) == (False, {"flag_rate <= 0.05": status})
    assert f"{rule.predict(new_scores + shift).mean():.3f}" in str(drift)
