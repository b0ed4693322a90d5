import datetime
from pathlib import Path

import pytest

from plugin_threshold import DecisionRule

DELIMITERS = {"csv": ",", "tsv": "\t"}
APPLY = ("apply", "rule.json")


@pytest.fixture(autouse=True)
def _rule(command):
    DecisionRule(0.3, classes=["né", "ok; go"], pos_label="né").save("rule.json")


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_only_the_decision_is_added(command, encoding):
    rows = ["Café report", "", "id;note;P", '00123;"a ""b""\nc";0,30', ";;", '"1e5"; NA ;0,2999', "", "=1+1;;1"]
    added = ["", "", ";decision", ";né", "", ';"ok; go"', "", ";né"]
    Path("in.csv").write_bytes("\r\n".join(rows).encode(encoding))
    ran = command(*APPLY, "in.csv", "--score", "p", "--output", "out.csv")
    assert ran.out == "Wrote 3 rows, 2 of them 'né', to out.csv.\n"
    expected = "".join(f"{row}{cell}\r\n" for row, cell in zip(rows, added, strict=True))
    assert Path("out.csv").read_bytes() == expected.encode(encoding)


def test_bytes_of_an_unknown_encoding_pass_through(command):
    DecisionRule(0.3).save("rule.json")
    Path("in.csv").write_bytes("name,p\n山田、太郎,0.5\n".encode("shift_jis"))
    command(*APPLY, "in.csv", "--score", "p", "--output", "in.csv")
    assert Path("in.csv").read_text("shift_jis") == "name,p,decision\n山田、太郎,0.5,1\n"


def test_a_single_column_with_decimal_commas(command):
    Path("in.csv").write_text("p\n0,5\n0\n")
    assert command(*APPLY, "in.csv", "--score", "p").out.splitlines() == ["p;decision", "0,5;né", '0;"ok; go"']


@pytest.mark.parametrize("target", ["csv", "tsv", "parquet", "xlsx"])
@pytest.mark.parametrize("source", ["csv", "tsv", "parquet", "xlsx"])
@pytest.mark.parametrize("n_rows", [0, 2])
def test_every_format_to_every_other(command, source, target, n_rows):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"id": ["00123", "12345678901234567890"], "note": ["a,b", "é\t"], "p": [0.3, 0.25]})[:n_rows]
    if source in DELIMITERS:
        frame.to_csv(f"in.{source}", sep=DELIMITERS[source], index=False)
    else:
        (frame.to_parquet if source == "parquet" else frame.to_excel)(f"in.{source}", index=False)
    ran = command(*APPLY, f"in.{source}", "--score", "p", "--output", f"out.{target}", "--decision", "action")
    assert ran.status == 0, ran.err
    if target in DELIMITERS:
        written = pd.read_csv(f"out.{target}", sep=DELIMITERS[target], dtype=str)
    else:
        written = pd.read_parquet("out.parquet") if target == "parquet" else pd.read_excel("out.xlsx", dtype=str)
    expected = frame.assign(action=["né", "ok; go"][:n_rows])
    assert written.astype(str).to_dict("list") == expected.astype(str).to_dict("list")


def test_parquet_keeps_its_schema_over_many_chunks(command, monkeypatch):
    import pyarrow as pa
    import pyarrow.parquet as pq

    monkeypatch.setattr("plugin_threshold._cli.tables.parquet._CHUNK_CELLS", 6)
    columns = {"tags": [[1], None, [], [2, 3], [4]], "day": [datetime.date(2024, 1, 31)] * 5}
    table = pa.table({**columns, "p": pa.array([0.1, 0.3, 0.9, 0.2, 0.5], pa.float32())}, metadata={"by": "model 7"})
    pq.write_table(table, "in.parquet")
    command(*APPLY, "in.parquet", "--score", "p", "--output", "out.parquet")
    written = pq.read_table("out.parquet")
    assert written.drop_columns("decision").equals(table)
    assert written.schema.metadata == table.schema.metadata
    assert written["decision"].to_pylist() == ["ok; go", "né", "né", "ok; go", "né"]


def test_a_sheet_keeps_its_values_formats_and_layout(command):
    import openpyxl

    book = openpyxl.Workbook()
    rows = [
        ["Title"],
        ["id", "day", "note", "p"],
        [123, datetime.datetime(2024, 1, 31), "=1+1", 0.35],
        [],
        [7, None, None, 0],
    ]
    for row in rows:
        book.active.append(row)
    book.active["A3"].number_format, book.active["D3"].number_format, book.active["C3"].data_type = "00000", "0%", "s"
    book.save("in.xlsx")
    command(*APPLY, "in.xlsx", "--score", "p", "--output", "out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["E"]] == [None, "decision", "né", None, "ok; go"]
    assert [cell.value for cell in sheet[3]][:4] == rows[2]
    assert (sheet["A3"].number_format, sheet["D3"].number_format, sheet["C3"].data_type) == ("00000", "0%", "s")
    book.active["C3"] = "two"
    book.save("in.xlsx")
    assert command(*APPLY, "in.xlsx", "--score", "p").out.splitlines()[1] == "00123,2024-01-31,two,0.35,né"
    assert "would overwrite the workbook" in command.error(*APPLY, "in.xlsx", "--score", "p", "--output", "in.xlsx")


@pytest.mark.parametrize("target", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_late_fault_leaves_the_old_output_and_nothing_else(command, monkeypatch, target):
    monkeypatch.setattr("plugin_threshold._cli.tables.lines.BLOCK", 64)
    Path("in.csv").write_text("id,p\n" + "1,0.5\n" * 200 + "2,\n")
    Path(target).write_text("old")
    assert "row 202, column 'p'" in command.error(*APPLY, "in.csv", "--score", "p", "--output", target)
    assert Path(target).read_text() == "old"
    assert {path.name for path in Path().iterdir()} == {"in.csv", "rule.json", target}


def test_a_rule_tuned_on_percentages_applies_to_fractions_and_doubts_bare_ones(command):
    Path("in.csv").write_text("y,p\n0,10%\n1,50%\n")
    assert "p >= 0.3 (30%)" in command("tune", "in.csv", "--label", "y", "--score", "p", "--save", "rule.json").out
    for scores in ("0.29\n0.3\n", "29%\n30 %\n"):
        Path("in.csv").write_text("p\n" + scores)
        ran = command(*APPLY, "in.csv", "--score", "p")
        assert ([row[-1] for row in ran.out.splitlines()[1:]], ran.err) == (["0", "1"], "")
    Path("in.csv").write_text("p\n29\n30\n8\n15\n61\n")
    assert "another scale" in command(*APPLY, "in.csv", "--score", "p").err
    DecisionRule(0.3, response_method="predict_proba").save("rule.json")
    assert "29 is not a probability at row 2" in command.error(*APPLY, "in.csv", "--score", "p")
    DecisionRule(30).save("rule.json")
    Path("in.csv").write_text("p\n29%\n30%\n8%\n15%\n61%\n")
    assert "another scale" in command(*APPLY, "in.csv", "--score", "p").err


def test_a_multiclass_rule_matches_columns_to_classes(command):
    DecisionRule(classes=["ant", "bee", "cat"], class_weights=[1, 4, 1]).save("rule.json")
    Path("in.csv").write_text("p_cat,p_ant,p_bee\n0.5,0.3,0.2\n0.8,0.1,0.1\n")
    assert [row[-3:] for row in command(*APPLY, "in.csv", "--score", "p_*").out.splitlines()[1:]] == ["bee", "cat"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rule.json", "in.csv"], "already has a column 'decision'"),
        (["rule.json", "in.csv", "--score", "q"], "takes one --score"),
        (["rule.json", "in.csv", "--decision", "d", "--output", "out.json"], "Cannot write a '.json' file"),
        (["rule.json", "in.csv", "--output", "rule.json"], "would overwrite the rule"),
        (["in.csv", "rule.json"], "in.csv is damaged, or is not a rule file"),
        (["newer.json", "in.csv"], "Upgrade plugin_threshold"),
    ],
)
def test_a_mistake_gets_one_line(command, arguments, message):
    Path("in.csv").write_text("p,q,Decision\n0.5,0.5,x\n")
    Path("newer.json").write_text('{"format_version": 999}')
    assert message in command.error("apply", *arguments, "--score", "p")


def test_scores_of_another_kind_are_pointed_out(command):
    DecisionRule(3.0, classes=["ham", "spam"], response_method="log_odds").save("rule.json")
    Path("in.csv").write_text("p_ham\n" + "".join(f"{row / 50}\n" for row in range(30)))
    assert "as if they were those of 'ham'" in command.error(*APPLY, "in.csv", "--score", "p_ham")
    Path("in.csv").write_text(Path("in.csv").read_text().replace("p_ham", "p_spam"))
    assert "tuned on log odds" in command(*APPLY, "in.csv", "--score", "p_spam").err
