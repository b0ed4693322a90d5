"""The command refuses what the library does, in terms of its flags, and saves nothing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from plugin_threshold import DecisionRule, find_threshold
from tests.defaults.cases import LABEL_S, LABEL_Y, LOGITS, S, Y

BEST = find_threshold(Y, S)
# Every subcommand that makes a rule.
TUNING = {
    "tune": ("tune", "in.csv", "--score", "p"),
    "compare": ("compare", "in.csv", "--score", "p,q"),
    "choose": ("choose", "in.csv", "--score", "p", "--answers", "121", "--max-questions", "3"),
    "drift": ("assess", "0.3", "in.csv", "--reference", "in.csv", "--score", "p"),
}


def save(**columns):
    pd.DataFrame(columns).to_csv("in.csv", index=False)


@pytest.mark.parametrize("call", TUNING.values(), ids=TUNING)
def test_the_positive_class(command, call):
    save(y=np.where(Y, "fraud", "ok"), p=S, q=S)
    call = (*call, "--label", "y", "--save", "rule.json")
    assert "--pos-label 'fraud' or --pos-label 'ok'" in command.error(*call)
    assert not Path("rule.json").exists()
    assert command(*call, "--pos-label", "fraud").status == 0
    assert DecisionRule.load("rule.json").predict([0.01, 0.99]).tolist() == ["ok", "fraud"]


@pytest.mark.parametrize("call", TUNING.values(), ids=TUNING)
def test_reversed_scores(command, call):
    save(y=1 * Y, p=1 - S, q=1 - S)
    call = (*call, "--label", "y", "--save", "rule.json")
    assert "--direction 'lower'" in command.error(*call)
    assert not Path("rule.json").exists()
    assert command(*call, "--direction", "lower").status == 0
    assert DecisionRule.load("rule.json").predict([0.01, 0.99]).tolist() == [1, 0]


def test_a_column_named_for_the_negative_class(command):
    save(y=np.where(Y, "spam", "ham"), p_ham=1 - S, p_spam=S)
    assert "those of 'ham'" in command.error("tune", "in.csv", "--label", "y", "--score", "p_ham")
    assert command.json("tune", "in.csv", "--label", "y", "--score", "p_spam")["value"] == BEST.value


def test_names_that_match_in_part(command):
    save(is_cat=LABEL_Y[:, 0], is_dog=LABEL_Y[:, 1], p_dog=LABEL_S[:, 1], p_cats=LABEL_S[:, 0])
    call = ("tune", "in.csv", "--label", "is_cat,is_dog", "--score")
    assert "'p_dog' is named after 'is_dog' but stands in the place of 'is_cat'" in command.error(*call, "p_dog,p_cats")
    assert command.json(*call, "p_cats,p_dog")["value"] == find_threshold(LABEL_Y[:, :2], LABEL_S[:, :2]).value


def test_the_default_search(command):
    save(a=LABEL_Y[:, 0], b=LABEL_Y[:, 1], p_a=LABEL_S[:, 0], p_b=LABEL_S[:, 1])
    call = ("tune", "in.csv", "--label", "a,b", "--score", "p_*", "--metric")
    assert [command.json(*call, metric)["search"] for metric in ("f1_macro", "f1_micro")] == ["smooth", "exhaustive"]


@pytest.mark.parametrize(("tuned", "given"), [(S, 100 * S), (S, LOGITS), (LOGITS, S), (100 * S, S)])
@pytest.mark.usefixtures("any_block_size")
def test_another_scale(command, tuned, given):
    save(y=1 * Y, p=tuned, other=given)
    command("tune", "in.csv", "--label", "y", "--score", "p", "--save", "rule.json")
    assert "another scale" in command.error("assess", "rule.json", "in.csv", "--label", "y", "--score", "other")
    ran = command("apply", "rule.json", "in.csv", "--score", "p", "--output", "out.csv")
    assert (ran.err, pd.read_csv("out.csv")["decision"].sum()) == ("", BEST.confusion.pp)


@pytest.mark.parametrize(("tuned", "given"), [(S, 100 * S), (LOGITS, S)])
def test_apply_writes_nothing_for_another_scale(command, tuned, given):
    find_threshold(Y, tuned).rule.save("rule.json")
    save(p=given)
    assert "another scale" in command.error("apply", "rule.json", "in.csv", "--score", "p")


def test_segments_that_the_command_saved_match_in_python_and_the_reverse(command):
    which = np.arange(len(Y)) % 2
    save(y=1 * Y, p=S + which, size=np.array([2.0, 3.5])[which], other=which + 7)
    command("tune", "in.csv", "--label", "y", "--score", "p", "--segment", "size", "--save", "rule.json")
    rule = DecisionRule.load("rule.json")
    decided = rule.predict(S + which, segments=np.array([2.0, 3.5])[which])
    assert np.array_equal(decided, S + which >= rule.threshold[which])
    for call in (("apply", "rule.json", "in.csv"), ("assess", "rule.json", "in.csv", "--label", "y")):
        assert "No row has one of the rule's segments" in command.error(*call, "--score", "p", "--segment", "other")


def test_fractions_are_segments_that_a_decimal_column_matches(command):
    duckdb = pytest.importorskip("duckdb")
    tune = ("tune", "in.csv", "--label", "y", "--score", "p", "--segment", "dose")
    save(y=[0, 1, 0, 1], p=[0.1, 0.3, 0.5, 0.9], dose=["0.5", "0.5", "1.5", "1.5"])
    command(*tune, "--save", "rule.json")
    sql = DecisionRule.load("rule.json").to_sql("p", segment="dose", dialect="duckdb")
    rows = "VALUES (0.3, 0.5::DECIMAL(4, 2)), (0.3, 1.5::DECIMAL(4, 2))"
    assert duckdb.sql(f"SELECT {sql} FROM ({rows}) AS t(p, dose)").fetchall() == [(1,), (0,)]
    save(y=[0, 1, 0, 1], p=[0.1, 0.3, 0.5, 0.9], dose=["1.1", "1.1", "1.10", "1.10"])
    assert command.json(*tune)["segments"] == ["1.1", "1.10"]


def test_the_mark_of_padding(command):
    random = np.random.default_rng(0)
    tags = random.choice([0, 1, 3, 4], 1000)
    logits = 4 * np.eye(5)[tags] + random.normal(size=(1000, 5))
    save(y=np.where(random.random(1000) < 0.3, -100, tags), **{f"z_{k}": logits[:, k] for k in range(5)})
    call = ("in.csv", "--label", "y", "--score", "z_*", "--metric", "accuracy")
    assert "--ignore-label -100" in command.error("tune", *call)
    assert command.json("tune", *call, "--ignore-label", "-100", "--save", "rule.json")["value"] > 0.97
    assert command.json("assess", "rule.json", *call, "--ignore-label", "-100")["estimate"] > 0.97
