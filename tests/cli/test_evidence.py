"""``assess`` and ``compare`` agree with the library, and can gate a release."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from plugin_threshold import DecisionRule, assess_rule, check_drift, compare_models
from tests import oracle

Y, P = oracle.calibrated(1200)
NOISY = P + np.random.default_rng(1).random(1200)
RULE = DecisionRule(0.3, classes=["fraud", "ok"], pos_label="fraud", metric="f1")
COLUMNS = ("--label", "y", "--score", "p")


@pytest.fixture(autouse=True)
def _files(command):
    pd.DataFrame({"y": np.where(Y, "FRAUD ", "Ok"), "n": Y * 1, "p": P, "noisy": NOISY}).to_csv("s.csv", index=False)
    RULE.save("rule.json")


def test_assess(command):
    found, expected = command.json("assess", "rule.json", "s.csv", *COLUMNS), assess_rule(0.3, Y, P)
    assert found["estimate"] == pytest.approx(f1_score(Y, P >= 0.3))
    assert found["interval"] == pytest.approx(expected.interval)
    pd.testing.assert_frame_equal(pd.DataFrame(found["table"]), pd.DataFrame(expected.table()))
    assert command.json("assess", "30%", "s.csv", "--label", "n", "--score", "p") == found
    assert command.json("assess", "0.3", "s.csv", *COLUMNS, "--pos-label", "fraud") == found


@pytest.mark.parametrize(
    ("target", "status"), [("recall >= 0.2", 0), (f"recall >= {np.mean(P[Y == 1] >= 0.3)}", 0), ("recall >= 0.99", 3)]
)
def test_the_exit_status_with_a_report(command, target, status):
    pytest.importorskip("matplotlib")
    ran = command("assess", "rule.json", "s.csv", *COLUMNS, "--constraint", target, "--report", "r.html")
    assert (ran.status, ran.out.startswith("Bad.")) == (status, status == 3)
    assert "s.csv, with labels in &#x27;y&#x27; and scores in &#x27;p&#x27; · 1,200 rows · 20" in Path(
        "r.html"
    ).read_text("utf-8")


@pytest.mark.parametrize("words", [("no", "yes"), ("FALSE", "TRUE"), ("0.0", "1.0")])
def test_words_for_the_classes_of_a_rule_made_by_hand(command, words):
    DecisionRule(0.3).save("hand.json")
    pd.DataFrame({"y": np.array(words)[Y * 1], "p": P}).to_csv("w.csv", index=False)
    assert command.json("assess", "hand.json", "w.csv", *COLUMNS)["estimate"] == pytest.approx(f1_score(Y, P >= 0.3))


def test_labels_and_classes_are_matched_by_name(command):
    labels, scores = Y.reshape(-1, 3) * 1, P.reshape(-1, 3)
    frame = pd.DataFrame(np.c_[labels, scores], columns=["c", "a", "b", "p_c", "p_a", "p_b"])
    frame.assign(top=np.array([*"cab"])[labels.argmax(axis=1)]).to_csv("m.csv", index=False)
    DecisionRule([0.2, 0.4, 0.6], label_names=["b", "c", "a"]).save("labels.json")
    found = command.json("assess", "labels.json", "m.csv", "--label", "a,b,c", "--score", "p_*")
    assert found["estimate"] == pytest.approx(f1_score(labels, scores >= [0.4, 0.6, 0.2], average="micro"))
    DecisionRule(class_weights=[1, 2, 3], classes=[*"abc"], metric="accuracy").save("classes.json")
    found = json.loads(command("assess", "classes.json", "m.csv", "--label", "top", "--score", "p_*", "--json").out)
    assert found["estimate"] == pytest.approx(np.mean((scores * [3, 1, 2]).argmax(axis=1) == labels.argmax(axis=1)))


@pytest.mark.parametrize(
    "flags",
    [
        ("--segment", "part"),
        ("--form", "abstain", "--metric", "fp + fn + 0.2 * (up + un)", "--minimize"),
        ("--form", "grades"),
    ],
)
def test_a_rule_from_tune_reaches_the_same_value(command, flags):
    pd.DataFrame({"y": Y * 1, "p": P, "part": np.arange(1200) % 2}).to_csv("f.csv", index=False)
    tuned = command.json("tune", "f.csv", *COLUMNS, *flags, "--save", "form.json")
    found = command.json("assess", "form.json", "f.csv", *COLUMNS, *(flags if "--segment" in flags else ()))
    assert found["estimate"] == pytest.approx(tuned["value"])


def test_drift(command):
    pytest.importorskip("matplotlib")
    y, scores = oracle.calibrated(6000, seed=3)
    new = np.r_[scores[y == 1][:150], scores[y == 0]]
    pd.DataFrame({"p": new}).to_csv("new.csv", index=False)
    flags = ("assess", "rule.json", "new.csv", "--reference", "s.csv", *COLUMNS)
    found, expected = command.json(*flags, "--save", "new.json", "--report", "r.html"), check_drift(Y, P, new, rule=0.3)
    assert (found["changed"], found["mix_explains"]) == (True, True)
    assert found["positive_rate"] == pytest.approx(expected.positive_rate)
    assert DecisionRule.load("new.json").threshold == found["threshold"] == pytest.approx(expected.rule.threshold)
    assert "the rate has fallen" in Path("r.html").read_text("utf-8")
    assert command(*flags, "--constraint", "precision >= 0.5").status == 3


def test_compare(command):
    pytest.importorskip("matplotlib")
    flags = ("compare", "s.csv", "--label", "n", "--score", "noisy,p")
    found, expected = (
        command.json(*flags, "--save", "best.json", "--report", "r.html"),
        compare_models(Y * 1, {"noisy": NOISY, "p": P}),
    )
    pd.testing.assert_frame_equal(pd.DataFrame(found["table"]), pd.DataFrame(expected.table()))
    assert DecisionRule.load("best.json") == expected.results["p"].rule
    assert command(*flags).out == f"{expected}\n"
    assert "is clearly best" in Path("r.html").read_text("utf-8")


def test_json_is_strict(command):
    out = command("assess", "0.99999", "s.csv", "--label", "n", "--score", "p", "--json").out
    assert json.loads(out, parse_constant=pytest.fail)["table"][2] == {
        "metric": "ppv",
        "estimate": None,
        "low": None,
        "high": None,
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("assess", "rule.json", "s.csv", "--label", "n", "--score", "p"), "not one of the rule's classes"),
        (("assess", "rule.json", "s.csv", "--label", "y", "--score", "p,noisy"), "takes one --score"),
        (("assess", "rule.json", "s.csv", *COLUMNS, "--pos-label", "ok"), "the rule's is 'fraud'"),
        (("assess", "rule.json", "s.csv", *COLUMNS, "--save", "x.json"), "goes with --reference"),
        (("assess", "rule.json", "s.csv", *COLUMNS, "--report", "rule.json"), "rule"),
        (("assess", "lost.json", "s.csv", *COLUMNS), "Cannot open lost.json"),
        (("compare", "s.csv", *COLUMNS), "two or more models"),
    ],
)
def test_refusals(command, arguments, message):
    assert message in command.error(*arguments)
    assert DecisionRule.load("rule.json") == RULE
