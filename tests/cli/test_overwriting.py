"""A call replaces only an earlier result of its own kind, unless --overwrite insists."""

import os
from pathlib import Path

import pytest

from plugin_threshold import DecisionRule, find_threshold
from plugin_threshold.forms import Abstain

ROWS = "id,y,p,q\n" + "".join(f"{row},{row % 2},{row % 2 / 2 + row / 200},{row % 3}\n" for row in range(60))
LABELS = "id,y\n" + "".join(f"{row},{row % 2}\n" for row in range(60))
COLUMNS = ("--label", "y", "--score", "p")
APPLY = ("apply", "rule.json", "in.csv", "--score", "p", "--output")
ABSTAINING = {"form": Abstain("review"), "constraints": "abstain_rate <= 0.4"}
CALLS = {
    "tune": ("tune", "in.csv", *COLUMNS),
    "compare": ("compare", "in.csv", "--label", "y", "--score", "p,q"),
    "assess": ("assess", "rule.json", "in.csv", "--reference", "old.csv", *COLUMNS),
}


@pytest.fixture(autouse=True)
def _files(command):
    DecisionRule(0.4).save("rule.json")
    Path("in.csv").write_text(ROWS)
    Path("old.csv").write_text(ROWS)
    Path("labels.csv").write_text(LABELS)


def refusal(command, *arguments):
    """The message of a call that must leave every file as it is."""
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    message = command.error(*arguments)
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
    return message


@pytest.mark.parametrize("call", CALLS.values(), ids=list(CALLS))
def test_a_rule_replaces_only_a_rule(command, call):
    Path("config.json").write_text('{"format_version": 1, "threshold": 3}')
    for name in ("labels.csv", "config.json"):
        assert "is not a rule. Choose another name, or pass --overwrite" in refusal(command, *call, "--save", name)
    assert command(*call, "--save", "labels.csv", "--overwrite").status == 0
    assert DecisionRule.load("labels.csv").predict([0.29, 0.51]).tolist() == [0, 1]
    assert command(*call, "--save", "labels.csv").status == 0


@pytest.mark.parametrize("call", CALLS.values(), ids=list(CALLS))
def test_a_report_replaces_only_a_report(command, call):
    pytest.importorskip("matplotlib")
    Path("page.html").write_text("<!DOCTYPE html>\n<p>My own page</p>")
    DecisionRule(0.1).save("other.json")
    for name in ("labels.csv", "page.html", "other.json"):
        assert "is not a report" in refusal(command, *call, "--report", name)
    assert command(*call, "--report", "page.html", "--overwrite").status == 0
    assert command(*call, "--report", "page.html").status == 0
    assert "is not a rule" in refusal(command, *call, "--save", "page.html")


def test_choose_refuses_before_its_first_question(command):
    assert "is not a rule" in refusal(command, "choose", "in.csv", *COLUMNS, "--save", "labels.csv")


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("name", ["in.csv", "old.csv", "labels.csv"])
def test_an_input_is_never_replaced_by_a_rule(command, link, name):
    link(name, "link.json")
    call = (*CALLS["assess"], "--label-file", "labels.csv", "--id", "id", "--save", "link.json")
    for insisting in ((), ("--overwrite",)):
        assert f"{name}. Choose another name for it." in refusal(command, *call, *insisting)


def test_the_assessed_rule_is_replaced_only_on_request(command):
    call = (*CALLS["assess"], "--save", "./rule.json")
    assert "is the rule that is being assessed" in refusal(command, *call)
    assert command(*call, "--overwrite").status == 0


@pytest.mark.parametrize("content", [LABELS, ROWS, "id,decision\n1,granted\n", '{"p": 0.5, "y": 1}\n'])
def test_decisions_do_not_replace_other_rows(command, content):
    Path("out.csv").write_text(content)
    assert "is not an earlier output" in refusal(command, *APPLY, "out.csv")
    assert command(*APPLY, "out.csv", "--overwrite").status == 0
    assert Path("out.csv").read_text().splitlines()[:3] == ["id,y,p,q,decision", "0,0,0.0,0,0", "1,1,0.505,1,1"]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.jsonl", "out.parquet", "out.xlsx"])
@pytest.mark.parametrize(
    ("content", "flags"),
    [(ROWS, ["p"]), ("Title\na:p\n1:0.5\n", ["p", "--delimiter", ":"]), ("a,0.1\nb,0.9\n", ["2"]), ("p\n", ["p"])],
    ids=["plain", "delimiter", "no header", "no rows"],
)
def test_the_same_call_runs_twice(command, name, content, flags):
    Path("in.csv").write_text(content)
    Path(name).touch()
    call = (*APPLY[:4], *flags, "--output", name)
    first = command(*call)
    assert first.status == 0
    assert command(*call) == first


def test_a_column_that_was_added_to_the_decisions_is_kept(command):
    Path("out.csv").write_text("id,y,p,q,decision,checked\n0,0,0.0,0,0,yes\n")
    assert "also has the columns 'checked'" in refusal(command, *APPLY, "out.csv")


def test_a_column_before_the_decisions_is_kept(command):
    Path("out.csv").write_text("id,checked,p,decision\n0,yes,0.0,0\n")
    assert "also has the columns 'checked'" in refusal(command, *APPLY, "out.csv")


def test_decisions_that_the_rule_cannot_have_made_are_kept(command):
    Path("out.csv").write_text("id,p,decision\n0,0.1,0\n1,0.9,ask again\n")
    assert "has the decision 'ask again'" in refusal(command, *APPLY, "out.csv")
    Path("in.csv").write_text("a,0.1\nb,0.9\n")
    Path("out.csv").write_text("rent,900,12\nfood,300,12\n")
    assert "has the decision '12'" in refusal(command, *APPLY[:4], "2", "--output", "out.csv")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet", "out.xlsx"])
@pytest.mark.parametrize(
    ("rule", "scores"),
    [
        (DecisionRule(0.4, classes=[False, True]), "p"),
        (DecisionRule(0.4, classes=["no", "süß"], pos_label="süß"), "p"),
        (DecisionRule(0.4, classes=["007", "NA"], pos_label="007"), "p"),
        (DecisionRule(0.4, classes=[-1.0, 1.0]), "p"),
        (DecisionRule([0.4, 0.6]), "p,q"),
        (find_threshold([0, 0, 1, 0, 1, 1], [0, 0.1, 0.2, 0.5, 0.6, 0.7], "accuracy", **ABSTAINING).rule, "p"),
    ],
    ids=["booleans", "words", "codes", "floats", "labels", "abstaining"],
)
def test_every_kind_of_decision_is_known_again(command, name, rule, scores):
    rule.save("rule.json")
    Path("in.csv").write_text("p,q\n0.05,0.9\n0.3,0.1\n0.9,0.2\n,\n")
    call = (*APPLY[:4], scores, "--missing", "skip", "--output", name)
    first = command(*call)
    assert first.status == 0
    assert command(*call) == first


def test_no_other_sheet_is_lost(command):
    import openpyxl

    command(*APPLY, "out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet("budget").append(["rent", 900])
    book.save("out.xlsx")
    assert "also has the sheets 'budget'" in refusal(command, *APPLY, "out.xlsx")
    assert command(*APPLY, "out.xlsx", "--overwrite").status == 0
    assert openpyxl.load_workbook("out.xlsx").sheetnames == ["decisions"]


def test_a_linked_part_of_an_input_folder_is_kept(command):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"p": [0.1, 0.9]}), "first.parquet")
    Path("parts").mkdir()
    Path("parts/first.parquet").symlink_to("../first.parquet")
    assert "would overwrite" in refusal(command, *APPLY[:2], "parts", *APPLY[3:], "parts/first.parquet")
