"""Missing values, two files, tags and several classes."""

import json
from pathlib import Path

import numpy as np
import pytest

from plugin_threshold import DecisionRule, find_threshold

RANDOM = np.random.default_rng(0)
P = RANDOM.dirichlet([1, 1, 1], 90).round(6)
CLASS = np.array([RANDOM.choice(3, p=p / p.sum()) for p in P])
TAGS = RANDOM.random(P.shape) < P
NAMES = np.array(["ant", "bee", "cat"])
SIX = "y,p\n1,0.9\n0,0.1\n1,0.45\n0,0.5\n0,0.08\n1,0.66\n"
TUNE = ("tune", "in.csv", "--label", "y", "--score")


def save(name, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path(name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def save_with_scores(labels):
    save("in.csv", y=labels, p_cat=P[:, 2], p_ant=P[:, 0], p_bee=P[:, 1])


@pytest.mark.usefixtures("any_block_size")
def test_missing_values_are_counted_and_can_be_skipped(command):
    Path("in.csv").write_text(SIX + "1,\n0,NA\n,0.3\nn/a,nan\nother,None\n" * 10)
    message = command.error(*TUNE, "p")
    assert "row 8, column 'p': the cell is empty. A value is missing in 50 rows" in message
    assert "--missing skip" in message
    ran = command(*TUNE, "p", "--missing", "skip", "--json")
    result = json.loads(ran.out)
    assert (result["threshold"], result["n_rows"], result["n_skipped"]) == (0.275, 6, 50)
    assert "missing in 50 rows" in ran.err


def test_skipping_hides_no_other_fault(command):
    for row, message in (("1,high", "'high' is not a finite"), ("1,inf", "'inf' is not a finite"), ("2,.5", "third")):
        Path("in.csv").write_text(f"{SIX}1,\n{row}\n")
        assert message in command.error(*TUNE, "p", "--missing", "skip")
    Path("in.csv").write_text("y,p\n1,\n0,\n")
    assert "Every row lacks a value" in command.error(*TUNE, "p", "--missing", "skip")


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("target", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_a_row_without_a_score_gets_a_blank_decision(command, target):
    pd = pytest.importorskip("pandas")
    DecisionRule(0.5, classes=["no", "yes"]).save("rule.json")
    Path("in.csv").write_text("id,p\n" + "a,0.9\nb,NA\nc,0.1\nd,\n" * 20)
    apply = ("apply", "rule.json", "in.csv", "--score", "p", "--output", f"out.{target}")
    assert "row 3, column 'p': 'NA' is not a finite number. A value is missing in 40 rows" in command.error(*apply)
    assert not Path(f"out.{target}").exists()
    assert "80 rows, 20 of them 'yes' and 40 with no decision" in command(*apply, "--missing", "skip").out
    read = {"csv": pd.read_csv, "tsv": pd.read_table, "parquet": pd.read_parquet, "xlsx": pd.read_excel}
    written = pd.read_json("out.jsonl", lines=True) if target == "jsonl" else read[target](f"out.{target}")
    assert written["decision"].fillna("").tolist() == ["yes", "", "no", ""] * 20


JOIN = ("tune", "preds.csv", "--score", "p", "--label-file", "labels.csv", "--label", "y", "--id", "id")


@pytest.mark.parametrize("weights_are_in", ["preds.csv", "labels.csv"])
def test_two_files_are_joined_by_id(command, weights_are_in):
    order, weight = RANDOM.permutation(90), RANDOM.integers(1, 5, 90)
    files = {"preds.csv": {"id": np.arange(90), "p": P[:, 0]}, "labels.csv": {"y": 1 * TAGS[order, 0], "ID": order}}
    files[weights_are_in]["w"] = weight if weights_are_in == "preds.csv" else weight[order]
    for name, columns in files.items():
        save(name, **columns)
    expected, result = find_threshold(TAGS[:, 0], P[:, 0], sample_weight=weight), command.json(*JOIN, "--weight", "w")
    assert (result["threshold"], result["value"], result["n_skipped"]) == (expected.threshold, expected.value, 0)


def test_ids_that_repeat_or_do_not_match_are_counted(command):
    save("preds.csv", id=["a", "b", "c", "d", ""], visit=[1, 1, 1, 1, 1], p=[0.1, 0.9, 0.5, 0.5, 0.5])
    save("labels.csv", id=["b", "a", "a", "e", "e", ""], visit=[1, 1, 2, 1, 2, 1], y=[1, 0, 1, 0, 1, 0])
    assert "labels.csv has 2 ids on more than one row, such as 'a', 'e'" in command.error(*JOIN)
    message = command.error(*JOIN, "--id", "visit")
    assert "preds.csv has 3 rows whose id is not in labels.csv, such as 'c, 1'" in message
    assert "labels.csv has 4 rows whose id is not in preds.csv" in message
    result = command.json(*JOIN, "--id", "visit", "--missing", "skip")
    assert (result["threshold"], result["n_rows"], result["n_skipped"]) == (0.5, 2, 7)
    save("labels.csv", id=["A1", "A2"], y=[0, 1])
    assert "No id matches" in command.error(*JOIN, "--missing", "skip")
    assert "go together" in command.error(*JOIN[:-2])
    assert "would overwrite --label-file" in command.error(*JOIN, "--save", "labels.csv")


@pytest.mark.parametrize(
    "write", [";".join, ", ".join, "|".join, " ".join, json.dumps, str, lambda tags: "{" + ",".join(tags) + "}"]
)
def test_a_column_of_tags(command, write):
    save_with_scores([write(NAMES[row].tolist()) for row in TAGS])
    ran = command(*TUNE, "p_*", "--metric", "f1_macro", "--json", "--save", "rule.json")
    result, expected = json.loads(ran.out), find_threshold(TAGS, P, "f1_macro")
    assert dict(zip(result["label_names"], result["threshold"], strict=True)) == dict(
        zip(NAMES, expected.threshold, strict=True)
    )
    assert (result["n_rows"], "as lists of tags" in ran.err) == (90, True)
    assert "decision_cat\tdecision_ant" in command("apply", "rule.json", "in.csv", "--score", "p_*").out


def test_tags_that_could_be_classes_need_the_flag(command):
    save_with_scores(["ant", "", "cat"] * 30)
    assert "the label is empty" in command.error(*TUNE, "p_*")
    result = command.json(*TUNE, "p_*", "--tags")
    assert (result["label_names"], result["n_rows"]) == (["cat", "ant", "bee"], 90)


@pytest.mark.parametrize(("cell", "message"), [("ant;dog", "'dog' do not match"), ("ant;ant", "appears twice")])
def test_a_wrong_tag_is_named(command, cell, message):
    save_with_scores(["bee;cat", "ant", cell] * 30)
    assert message in command.error(*TUNE, "p_*")


@pytest.mark.parametrize("seen", [3, 2])
def test_several_classes(command, seen):
    labels = NAMES[np.where(seen > CLASS, CLASS, P[:, :2].argmax(axis=1))]
    save_with_scores([label.upper() if row == 5 else label for row, label in enumerate(labels)])
    result = command.json(*TUNE, "p_*", "--save", "rule.json")
    frame = pytest.importorskip("pandas").DataFrame(P, columns=NAMES)
    expected = find_threshold(labels, frame)
    assert DecisionRule.load("rule.json") == expected.rule
    assert (result["classes"], result["class_weights"]) == (NAMES.tolist(), expected.class_weights.tolist())
    assert "  'bee': p_bee * " in command(*TUNE, "p_*").out
    decided = command("apply", "rule.json", "in.csv", "--score", "p_*").out.splitlines()[1:]
    assert [line[-3:] for line in decided] == expected.predict(P).tolist()


@pytest.mark.parametrize("positive", ["good", "poor"])
@pytest.mark.parametrize("are_logits", [False, True])
def test_two_classes_with_a_column_each(command, positive, are_logits):
    scores = np.log(P[:, :2]) if are_logits else np.column_stack([P[:, 0], 1 - P[:, 0]])
    labels = np.where(TAGS[:, 0], "good", "poor")
    save("in.csv", y=labels, pred_poor=scores[:, 1], pred_good=scores[:, 0])
    ran = command(*TUNE, "pred_*", "--pos-label", positive, "--save", "rule.json")
    expected = find_threshold(labels, scores, pos_label=positive)
    assert DecisionRule.load("rule.json") == expected.rule
    assert ran.out.startswith(f"Decide '{positive}' where pred_{positive} {'- pred_' if are_logits else '>='}")
    decided = command("apply", "rule.json", "in.csv", "--score", "pred_*").out.splitlines()[1:]
    assert [line[-4:] for line in decided] == expected.predict(scores).tolist()


def test_the_default_threshold_is_judged_too(command):
    Path("in.csv").write_text(SIX)
    flags = ("p", "--constraint", "recall >= 0.9")
    default = command.json(*TUNE, *flags)["default"]
    assert default == {"threshold": 0.5, "value": pytest.approx(2 / 3), "targets": {"recall >= 0.9": 2 / 3}}
    assert command(*TUNE, *flags).out.splitlines()[-1] == (
        "Without tuning, the threshold 0.5 gives f1 = 0.666667, and misses recall >= 0.9 (recall = 0.666667)."
    )
    Path("in.csv").write_text(SIX.replace("0.9", "9"))
    assert command.json(*TUNE, "p")["default"] is None


def test_columns_without_names_go_in_the_order_given(command):
    Path("in.csv").write_text(".1,.1,.8,1\n.1,.8,.1,2\n.8,.1,.1,3\n.1,.7,.2,2\n")
    ran = command("tune", "in.csv", "--label", 4, "--score", "3,2,1", "--metric", "accuracy", "--json")
    assert (json.loads(ran.out)["default"]["value"], "warning" in ran.err) == (1, False)


def test_a_file_of_labels_without_a_header_keeps_its_first_row(command):
    Path("preds.csv").write_text("a,0.1\nb,0.9\nc,0.8\nd,0.2\n")
    Path("labels.csv").write_text("a,no\nb,yes\nc,yes\nd,no\n")
    assert command.json(*JOIN[:3], 2, *JOIN[4:7], 2, "--id", 1)["n_rows"] == 4


def test_null_tags_and_groups_are_missing(command):
    rows = [["a", "café"], None, [], ["café"]]
    Path("in.csv").write_text("".join(json.dumps({"y": tags, "p_a": 0.5, "p_café": 0.5}) + "\n" for tags in rows))
    assert "row 2, column 'y': the label is empty. A value is missing in 1 row" in command.error(*TUNE, "p_*")
    Path("in.csv").write_text("y,p,g\n0,0.1,a\n1,0.9,NA\n0,0.4,NA\n1,0.6,b\n")
    assert command.json(*TUNE, "p", "--group", "g", "--missing", "skip")["n_skipped"] == 2
