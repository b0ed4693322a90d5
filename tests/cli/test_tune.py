import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

from plugin_threshold import DecisionRule, Metric, assess_threshold, find_threshold

_random = np.random.default_rng(0)
P = _random.beta(1, 3, (400, 3))
Y = (_random.random(P.shape) < P).astype(int)
WEIGHT = _random.integers(1, 5, len(P))
BINARY = ("tune", "in.csv", "--label", "is_cat", "--score", "p_cat")


@pytest.fixture(autouse=True)
def _scores(command):
    columns = {"is_cat": Y[:, 0], "is_cow": Y[:, 1], "is_dog": Y[:, 2], "w": WEIGHT}
    columns |= {"p_dog": P[:, 2], "p_cat": P[:, 0], "p_cow": P[:, 1], "verdict": np.where(Y[:, 0], "fraud", "OK")}
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path("in.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def test_the_value_is_the_best_that_any_cut_reaches(command):
    result = command.json(*BINARY)
    assert result["value"] == pytest.approx(f1_score(Y[:, 0], P[:, 0] >= result["threshold"]))
    flagged = P[:, :1] >= P[:, 0]
    assert result["value"] == pytest.approx((2 * Y[:, 0] @ flagged / (flagged.sum(axis=0) + Y[:, 0].sum())).max())


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--metric", "f2"], {"metric": "f2"}),
        (["--metric", "fp + 20 * fn", "--minimize"], {"metric": Metric("fp + 20 * fn", greater_is_better=False)}),
        (["--weight", "w"], {"sample_weight": WEIGHT}),
        (["--average", "macro"], {"average": "macro"}),
        (["--search", "smooth"], {"search": "smooth"}),
        (
            ["--constraint", "recall >= 0.2", "--constraint", "flag_rate <= 0.2"],
            {"constraints": ["recall >= 0.2", "flag_rate <= 0.2"]},
        ),
        (
            ["--constraint", "recall >= 0.9", "--confidence", "95%"],
            {"constraints": "recall >= 0.9", "confidence": 0.95},
        ),
    ],
)
def test_flags_reach_the_search(command, flags, options):
    expected = find_threshold(Y[:, 0], P[:, 0], **options)
    result = command.json(*BINARY, *flags, "--save", "rule.json")
    assert (result["threshold"], result["value"]) == (expected.threshold, expected.value)
    assert DecisionRule.load("rule.json") == expected.rule


@pytest.mark.parametrize(
    "columns",
    [
        ["--label", "is_*", "--score", "p_*"],
        ["--label", "is_cat,is_cow,is_dog", "--score", "p_dog,p_cat,p_cow"],
        ["--label", "is_cat", "--score", "p_cat", "--label", "is_cow,is_dog", "--score", "p_cow,p_dog"],
    ],
)
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--metric", "f1_macro"], {"metric": "f1_macro"}),
        (["--average", "macro", "--no-per-label"], {"average": "macro", "per_label": False}),
        (["--per-label", "--min-labels", "1"], {"per_label": True, "min_labels": 1}),
    ],
)
def test_multilabel(command, columns, flags, options):
    expected = find_threshold(Y, P, **options)
    result = command.json("tune", "in.csv", *columns, *flags, "--save", "rule.json")
    assert (result["threshold"], result["value"]) == (np.asarray(expected.threshold).tolist(), expected.value)
    header, *rows = command("apply", "rule.json", "in.csv", "--score", "p_*").out.splitlines()
    assert header.endswith(",decision_is_cat,decision_is_cow,decision_is_dog")
    assert [list(map(int, row.split(",")[-3:])) for row in rows] == expected.predict(P).tolist()


def test_a_doubtful_positive_class_is_refused(command):
    arguments = ("tune", "in.csv", "--label", "verdict", "--score", "p_cat")
    assert "--pos-label 'fraud' or --pos-label 'OK'" in command.error(*arguments, "--save", "rule.json")
    assert not Path("rule.json").exists()
    ran = command(*arguments, "--pos-label", "Fraud")
    assert ran.err == ""
    assert f"Decide 'fraud' where p_cat >= {find_threshold(Y[:, 0], P[:, 0]).threshold:.3}, and else 'OK'." in ran.out


def test_the_report_is_the_assessment(command):
    pytest.importorskip("matplotlib")
    assert command(*BINARY, "--report", "report.html").status == 0
    page, assessment = Path("report.html").read_text(encoding="utf-8"), assess_threshold(Y[:, 0], P[:, 0])
    assert page.lower().startswith("<!doctype html")
    assert str(assessment).splitlines()[1] in page


def test_a_failed_report_leaves_no_rule_either(command, monkeypatch):
    pytest.importorskip("matplotlib")

    def fail(*_):
        raise OSError("The disk is full.")

    monkeypatch.setattr("plugin_threshold.Assessment.to_html", fail)
    assert "disk is full" in command.error(*BINARY, "--save", "rule.json", "--report", "report.html")
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
    assert command(*BINARY).status == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metric", "fp + 20 * fn"], "pass --minimize"),
        (["--metric", "roc_auc"], "threshold"),
        (["--metric", "presicion"], "Did you mean 'precision'"),
        (["--constraint", "recall"], "Cannot read the constraint"),
        (["--constraint", "precision >= 0.99", "--constraint", "recall >= 0.99"], "No threshold meets"),
        (["--constraint", "recall >= 0.9", "--confidence", "95"], "--confidence must be"),
        (["--search", "fast"], "--search must be"),
        (["--min-labels", "1"], "--min-labels is for multilabel"),
        (["--pos-label", "2"], "--pos-label '2' is not in the column"),
        (["--score", "p_dog"], "One --label takes one --score"),
        (["--label", "verdict", "--score", "p_dog"], "does not say whether the row has this label"),
        (["--label", "is_dog"], "--score needs a column for each"),
        (["--label", "is_cow,is_dog", "--score", "p_*"], "name 'p_cat' twice"),
        (["--label", "is_d*", "--score", "w"], "The names do not show"),
        (["--save", "in.csv"], "--save would overwrite the input"),
        (["--save", "missing/rule.json"], "folder does not exist"),
        (["--encoding", "klingon"], "--encoding"),
        (["--sheet", "one"], "--sheet is for xlsx"),
        (["--weig", "w"], "unrecognized arguments"),
    ],
)
def test_a_mistake_gets_one_line(command, flags, message):
    assert message in command.error(*BINARY, *flags)


def test_wrong_files_and_columns(command):
    assert "Cannot open nothing.csv" in command.error("tune", "nothing.csv", *BINARY[2:])
    assert "Check --label" in command.error("tune", "in.csv", "--label", "p_cat", "--score", "is_cat")
    assert "required" in command.error()


def tune_text(command, text, *flags):
    Path("small.csv").write_text(text)
    return command("tune", "small.csv", "--label", "y", "--score", "p", *flags)


def test_a_target_is_named_with_the_value_that_it_reaches(command):
    text, flags = (
        "y,p\n1,.9\n0,.8\n0,.7\n1,.2\n1,.85\n0,.75\n0,.1\n",
        ("--metric", "precision", "--constraint", "recall >= 0.9"),
    )
    assert tune_text(command, text, *flags).out.splitlines()[:3] == [
        "Decide 1 where p >= 0.15, and else 0.",
        "precision = 0.5 on these 7 rows, the best possible with recall >= 0.9.",
        "Target recall >= 0.9: recall = 1.",
    ]
    assert json.loads(tune_text(command, text, *flags, "--json").out)["targets"] == {"recall >= 0.9": 1}


def test_the_positive_class_of_a_tiny_file_is_questioned(command):
    assert "--pos-label 'fraud'" in tune_text(command, "y,p\nfraud,0.9\nok,0.1\n").err
    assert "--pos-label 1" in tune_text(command, "y,p\n2,0.9\n1,0.1\n").err


def test_warnings_reach_the_report_as_flags(command):
    pytest.importorskip("matplotlib")
    flags = ("--pos-label", "fraud", "--metric", "recall", "--report", "page.html")
    assert command("tune", "in.csv", "--label", "verdict", "--score", "p_cat", *flags).status == 0
    page = Path("page.html").read_text("utf-8")
    assert page.index("--constraint &#x27;precision") < page.index("Predict &#x27;fraud")
    assert "Tuning helped" not in page


def test_only_negatives(command):
    text = "y,p\n" + "".join(f"ok,{score}\n" for score in range(100))
    flags = "--metric", "flag_rate", "--constraint", "fpr <= 0.05"
    assert "name the missing class with --pos-label" in tune_text(command, text, *flags).err
    assert tune_text(command, text, *flags, "--pos-label", "alarm").out.startswith("Decide 'alarm' where p >= 94.5")


def test_groups(command):
    groups, options = [f"g{row // 2}" for row in range(400)], {"constraints": "recall >= 0.6", "confidence": 0.9}
    text = "y,p,g\n" + "".join(f"{y},{p},{g}\n" for y, p, g in zip(Y[:, 0], P[:, 0], groups, strict=True))
    ran = tune_text(command, text, "--group", "g", "--constraint", "recall >= 0.6", "--confidence", "0.9", "--json")
    assert json.loads(ran.out)["threshold"] == find_threshold(Y[:, 0], P[:, 0], groups=groups, **options).threshold
    assert "row 3" in tune_text(command, "y,p,g\n1,.9,a\n0,.1,\n", "--group", "g").err


def test_a_rule_on_two_logits_is_applied_to_both(command):
    rule = DecisionRule(0.1, classes=["cat", "dog"], difference=True)
    rule.save("rule.json")
    rows = command("apply", "rule.json", "in.csv", "--score", "p_dog,p_cat").out.splitlines()[1:]
    assert [row.endswith("dog") for row in rows] == (P[:, 2] - P[:, 0] >= 0.1).tolist()
    assert "Name both with --score" in command.error("apply", "rule.json", "in.csv", "--score", "p_dog")
