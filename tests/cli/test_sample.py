"""Labelling in a spreadsheet over several days, and labels that were chosen by score."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from plugin_threshold import DecisionRule, assess_rule, find_threshold
from tests.few_labels.pools import by_score, pool, spent

Y, S = pool(2000)
POOL = pd.DataFrame({"id": np.arange(len(S)), "p": S, "text": "crème brûlée à emporter"})
GUARANTEE = ("--metric", "recall", "--constraint", "precision >= 0.45", "--confidence", "0.9")


@pytest.fixture
def sample(command):
    POOL.to_csv("all.csv", index=False)

    def arguments(*more, output="asked.csv", budget=60):
        return ("sample", "all.csv", "--score", "p", "--budget", budget, "--output", output, *more)

    return arguments


def read(path="asked.csv", **options):
    if path.endswith("xlsx"):
        return pd.read_excel(path, dtype={"label": object})
    return pd.read_csv(path, dtype={"label": object}, float_precision="round_trip", **options)


def fill(frame):
    return frame.assign(label=Y[frame.id])


def refused(command, arguments, frame):
    """The error for a file, which must stay as it was."""
    frame.to_csv("asked.csv", index=False)
    before = Path("asked.csv").read_bytes()
    line = command.error(*arguments)
    assert Path("asked.csv").read_bytes() == before
    return line


@pytest.mark.parametrize("output", ["asked.csv", "asked.xlsx"])
@pytest.mark.parametrize("goal", [(), GUARANTEE])
def test_it_ends_where_the_sampler_does(command, sample, output, goal):
    while not (ran := command.json(*sample(*goal, "--save", "rule.json", output=output)))["finished"]:
        assert not Path("rule.json").exists()
        frame = fill(read(output)).sample(frac=1, random_state=0)[["label", "ticket", "p", "id"]].assign(note="mine")
        (frame.to_excel if output.endswith("xlsx") else frame.to_csv)(output, index=False)
    options = {"metric": "recall", "constraints": "precision >= 0.45", "confidence": 0.9} if goal else {}
    expected = spent(Y, S, budget=60, **options).assess()
    assert DecisionRule.load("rule.json").threshold == ran["threshold"] == expected.threshold
    assert tuple(ran["interval"]) == expected.interval


@pytest.mark.parametrize(
    "dialect", [{}, {"sep": ";", "decimal": ",", "encoding": "cp1252"}, {"sep": "\t", "encoding": "utf-16"}]
)
def test_rows_are_added_to_the_file_as_it_was_saved(command, sample, dialect):
    command(*sample())
    fill(read()).to_csv("asked.csv", index=False, **dialect)
    before = Path("asked.csv").read_bytes()
    named = ()
    if dialect.get("encoding") == "cp1252":
        # So few words do not show their encoding.
        assert "--label-encoding" in command.error(*sample())
        named = ("--label-encoding", "cp1252")
    assert command.json(*sample(*named))["n_added"] == 12
    assert Path("asked.csv").read_bytes().startswith(before)
    frame = read(**dialect)
    assert frame.p.tolist() == S[frame.id].tolist()
    assert (len(frame), set(frame.text), frame.label.isna().sum()) == (24, {"crème brûlée à emporter"}, 12)


def test_a_workbook_keeps_its_other_sheets_and_formulas(command, sample):
    import openpyxl

    command(*sample())
    fill(read()).to_excel("asked.xlsx", index=False)
    assert "pass that as --output" in command(*sample()).err
    book = openpyxl.load_workbook("asked.xlsx")
    book.active["F1"] = "check"
    book.active["F2"] = "=E2*2"
    book.create_sheet("notes")["A1"] = "Tuesday"
    book.save("asked.xlsx")
    assert command.json(*sample(output="asked.xlsx"))["n_added"] == 12
    book = openpyxl.load_workbook("asked.xlsx")
    assert (book.active["F2"].value, book["notes"]["A1"].value, book.active.max_row) == ("=E2*2", "Tuesday", 25)


def test_a_partly_filled_file_waits_and_deleted_rows_come_back(command, sample):
    command(*sample())
    frame = read()
    frame.loc[:4, "label"] = ["Yes", "no", " yes", "NO", "?"]
    frame.to_csv("asked.csv", index=False)
    before = Path("asked.csv").read_bytes()
    assert command.json(*sample()) == {"finished": False, "n_added": 0, "n_to_label": 7, "n_labelled": 5}
    assert Path("asked.csv").read_bytes() == before
    frame[:5].to_csv("asked.csv", index=False)
    assert command.json(*sample())["n_added"] == 7
    pd.testing.assert_frame_equal(read(), frame)


def test_an_earlier_label_can_be_corrected_and_the_budget_raised(command, sample):
    for _ in range(2):
        command(*sample(budget=20))
        frame = fill(read())
        frame.to_csv("asked.csv", index=False)
    frame.loc[:3, "label"] = 1 - frame.label[:4]
    frame.to_csv("asked.csv", index=False)
    assert command.json(*sample(budget=20))["finished"]
    assert command.json(*sample(budget=25))["n_added"] == 5


def test_mistakes_are_named_and_lose_nothing(command, sample):
    command(*sample())
    frame = fill(read())
    own_row = pd.DataFrame({"id": [7], "p": [S[7]], "label": [1]})
    for changed, message in [
        (pd.concat([frame, own_row]), "row 14, column 'ticket': '' is no ticket of ours, so this row was not asked"),
        (pd.concat([frame, frame[:1].assign(label=1 - frame.label[0])]), "in row 2, which has the same ticket"),
        (frame.assign(label=[0, 1] * 5 + [0, "maybe"]), "row 13, column 'label': 'maybe' is a third class"),
        (frame.assign(p=np.sort(frame.p)), "If only some columns were sorted"),
        (frame.assign(label=["owl", "wind"] * 6), "pass --pos-label"),
        (frame.drop(columns="ticket"), "has no column 'ticket'"),
    ]:
        assert message in refused(command, sample(), changed)
    POOL[::-1].to_csv("all.csv", index=False)
    assert "The scores have changed" in refused(command, sample(), frame)


def test_a_fresh_round_serves_only_its_own_target(command, sample):
    while not command.json(*sample(*GUARANTEE))["finished"]:
        fill(read()).to_csv("asked.csv", index=False)
    other = [word.replace("0.45", "0.5") for word in GUARANTEE]
    assert "round 3 was drawn for another guarantee" in refused(command, sample(*other), read())


def test_a_budget_that_is_too_small_writes_nothing(command, sample):
    assert "Raise --budget" in command.error(*sample("--constraint", "recall >= 0.99", "--confidence", "0.9"))
    assert not Path("asked.csv").exists()


@pytest.mark.parametrize(
    ("more", "output", "message"),
    [
        ((), "all.csv", "would overwrite the input"),
        ((), "asked.parquet", "is for a spreadsheet"),
        (("--save", "asked.csv", "--overwrite"), "asked.csv", "would overwrite --output"),
        (("--label", "text"), "asked.csv", "already has a column 'text'"),
    ],
)
def test_no_file_is_lost(command, sample, more, output, message):
    assert message in command.error(*sample(*more, output=output))
    assert [path.name for path in Path().iterdir()] == ["all.csv"]


@pytest.mark.parametrize(("output", "shown"), [("asked.csv", "'=1+1"), ("asked.xlsx", "=1+1")])
def test_text_stays_text(command, sample, output, shown):
    POOL.assign(text="=1+1").to_csv("all.csv", index=False)
    command(*sample(output=output))
    assert set(read(output).text) == {shown}


def test_rows_with_no_score_do_not_shift_the_others(command, sample):
    POOL.assign(p=np.where(POOL.id % 3, S, np.nan)).to_csv("all.csv", index=False)
    command(*sample("--missing", "skip"))
    frame = read()
    assert frame.p.tolist() == S[frame.id].tolist()


class TestPopulation:
    rows = by_score(S)
    columns = ("--label", "y", "--score", "p", "--population", "all.csv")

    @pytest.fixture(autouse=True)
    def files(self, command):
        frame = POOL.assign(part=POOL.id % 2)
        frame.to_csv("all.csv", index=False)
        frame.assign(y=Y).iloc[self.rows].to_csv("some.csv", index=False)
        frame.assign(y=Y)[S > 0.5][:100].to_csv("flagged.csv", index=False)

    def test_tune(self, command):
        expected = find_threshold(Y[self.rows], S[self.rows], population=S)
        fields = command.json("tune", "some.csv", *self.columns)
        assert (fields["threshold"], fields["value"], fields["n_population"]) == (
            expected.threshold,
            expected.value,
            2000,
        )
        printed = command("tune", "some.csv", *self.columns).out
        assert f"on all 2,000 rows, from {len(self.rows)} labels" in printed
        assert (float(printed.split(">= ")[1].split(",")[0]) <= S).sum() == expected.predict(S).sum()

    def test_segments(self, command):
        parts = np.arange(2000) % 2
        expected = find_threshold(Y[self.rows], S[self.rows], segments=parts[self.rows], population=(S, parts))
        assert command.json("tune", "some.csv", *self.columns, "--segment", "part")["threshold"] == [
            *expected.threshold
        ]

    def test_assess(self, command):
        expected = assess_rule(0.6, Y[self.rows], S[self.rows], population=S)
        assert tuple(command.json("assess", "0.6", "some.csv", *self.columns)["interval"]) == expected.interval

    def test_only_flagged_rows(self, command):
        goal = ("--metric", "recall", "--constraint", "precision >= 0.6")
        assert "recall cannot be told" in command("tune", "flagged.csv", *self.columns, *goal).out
        assert json.loads(command("tune", "flagged.csv", *self.columns, *goal, "--json").out)["value"] is None

    def test_the_population_is_never_overwritten(self, command):
        assert "--population" in command.error("tune", "some.csv", *self.columns, "--save", "all.csv", "--overwrite")

    def test_no_labels(self, command):
        goal = ("--metric", "flag_rate", "--constraint", "flag_rate <= 0.05")
        fields = command.json("tune", "all.csv", "--score", "p", *goal)
        assert ((fields["threshold"] <= S).sum(), fields["confusion"]["tp"]) == (100, None)
        assert "True positives" not in command("tune", "all.csv", "--score", "p", *goal).out
        assert "Pass --label" in command.error("tune", "all.csv", "--score", "p")


@pytest.mark.parametrize("spellings", [("1", "0", "yes", "No"), ("yes", "0", "TRUE", "0"), ("y", "n", "1", "false")])
def test_the_usual_words_for_yes_and_no_may_be_mixed(command, sample, spellings):
    while not (ran := command.json(*sample(budget=30)))["finished"]:
        frame = fill(read())
        frame.assign(label=np.array(spellings)[1 - frame.label + 2 * (frame.id % 2)]).to_csv("asked.csv", index=False)
    assert ran["threshold"] == spent(Y, S, budget=30).result().threshold


def test_rows_that_cannot_come_back_are_replaced(command, sample):
    for _ in range(2):
        command(*sample(budget=20))
        fill(read()).to_csv("asked.csv", index=False)
    read()[:-1].to_csv("asked.csv", index=False)
    assert command.json(*sample("--seed", 1, budget=20))["n_added"] == 1


def test_a_table_grows_and_a_merged_note_stays(command, sample):
    import openpyxl

    command(*sample(output="asked.xlsx"))
    fill(read("asked.xlsx")).to_excel("asked.xlsx", index=False)
    book = openpyxl.load_workbook("asked.xlsx")
    book.active.add_table(openpyxl.worksheet.table.Table(displayName="rows", ref="A1:E13"))
    book.save("asked.xlsx")
    book.active.merge_cells("A15:C16")
    book.active["A15"] = "note"
    book.save("noted.xlsx")
    for name in ("asked.xlsx", "noted.xlsx"):
        assert command.json(*sample(output=name))["n_added"] == 12
    assert openpyxl.load_workbook("asked.xlsx").active.tables["rows"].ref == "A1:E25"
    assert openpyxl.load_workbook("noted.xlsx").active.max_row == 28


def test_the_chosen_rows_are_not_tuned_on_alone(command, sample):
    command(*sample())
    fill(read()).to_csv("asked.csv", index=False)
    tune = ("tune", "asked.csv", "--label", "label", "--score", "p")
    assert "were chosen by sample" in command.error(*tune)
    assert command.json(*tune, "--population", "all.csv")["n_population"] == 2000
