"""Rare types of Parquet and of workbooks are kept, read, or refused with their cause."""

import datetime as dt
import json
import re
import unicodedata
import uuid
import zipfile
from pathlib import Path

import pytest

from plugin_threshold import DecisionRule

pa, pq, openpyxl = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet", "openpyxl"))

COLUMNS = ("--label", "y", "--score", "p")
ROWS = {"y": [0, 1, 0, 1], "p": [0.1, 0.9, 0.2, 0.8]}


@pytest.fixture(autouse=True)
def _rule(command):
    DecisionRule(0.5).save("rule.json")


def apply(source, target):
    return ("apply", "rule.json", source, "--score", "p", "--output", target)


def save_sheet(value, number_format="General"):
    book = openpyxl.Workbook()
    book.active.append(["x", "p"])
    book.active.append([value, 0.7])
    book.active["A2"].number_format = number_format
    book.save("in.xlsx")


def rewrite_workbook(change, added=()):
    with zipfile.ZipFile("in.xlsx") as archive:
        members = {name: change(archive.read(name).decode()) for name in archive.namelist()}
    with zipfile.ZipFile("in.xlsx", "w") as archive:
        for name, text in (members | dict(added)).items():
            archive.writestr(name, text)


def first_cell(name="out.xlsx"):
    return openpyxl.load_workbook(name).active["A2"]


@pytest.mark.parametrize("target", ["out.parquet", "out.csv", "out.jsonl", "out.xlsx"])
def test_an_interval_is_refused_until_it_is_text(command, target):
    duckdb = pytest.importorskip("duckdb")
    duckdb.sql("COPY (SELECT 0.7 AS p, INTERVAL 3 DAY AS age) TO 'in.parquet'")
    assert "'age' has the type Interval" in command.error(*apply("in.parquet", target))
    duckdb.sql("COPY (SELECT 0.7 AS p, (INTERVAL 3 DAY)::TEXT AS age) TO 'in.parquet'")
    assert command(*apply("in.parquet", target)).status == 0


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([2**31 - 1], pa.date32()),
        pa.array([1 - 2**63], pa.timestamp("us")),
        pa.array([[2**31 - 1]], pa.list_(pa.date32())),
    ],
    ids=["date", "time", "list"],
)
def test_an_infinite_date_goes_only_to_parquet(command, cells):
    pq.write_table(pa.table({"x": cells, "p": [0.7]}), "in.parquet")
    for target in ("out.csv", "out.jsonl", "out.xlsx"):
        assert "End --output in .parquet" in command.error(*apply("in.parquet", target))
    command(*apply("in.parquet", "out.parquet"))
    assert pq.read_table("out.parquet")["x"] == pq.read_table("in.parquet")["x"]


@pytest.mark.parametrize(
    ("texts", "scores"),
    [(["0.50", "1.0", "0.1234567891", "1e-3"], [0.5, 1, 0.1234567891, 0.001]), (["35%", "7,5 %"], [0.35, 0.075])],
)
def test_scores_stay_numbers(command, texts, scores):
    Path("in.csv").write_text("p;code\n" + "".join(f"{text};1.10\n" for text in texts))
    for suffix in ("xlsx", "parquet", "jsonl"):
        command(*apply("in.csv", f"out.{suffix}"))
    _, *rows = openpyxl.load_workbook("out.xlsx").active.values
    assert [row[:2] for row in rows] == [(score, "1.10") for score in scores]
    assert pq.read_table("out.parquet")["p"].to_pylist() == scores
    assert [json.loads(line)["p"] for line in Path("out.jsonl").read_text().splitlines()] == scores


@pytest.mark.parametrize(("stored", "text"), [("a_x000B_b", "a\vb"), ("_x005F_x000B_", "_x000B_")])
def test_control_characters_of_a_sheet_are_kept(command, stored, text):
    save_sheet(stored)
    command(*apply("in.xlsx", "out.xlsx"))
    command(*apply("in.xlsx", "out.parquet"))
    assert first_cell().value == stored
    assert pq.read_table("out.parquet")["x"].to_pylist() == [text]


@pytest.mark.parametrize(
    ("value", "number_format"), [("#N/A", "General"), (dt.datetime(1900, 1, 5), "yyyy-mm-dd"), (10**15, "0")]
)
def test_a_cell_keeps_its_type_in_a_new_sheet(command, value, number_format):
    save_sheet(value, number_format)
    command(*apply("in.xlsx", "out.xlsx"))
    assert (first_cell().value, first_cell().data_type) == (value, first_cell("in.xlsx").data_type)


@pytest.mark.parametrize("target", ["out.xlsx", "out.csv"])
def test_a_number_that_is_no_date(command, target):
    save_sheet(3_000_000, "yyyy-mm-dd")
    assert "A2 has the format of a date, but holds no date" in command.error(*apply("in.xlsx", target))
    save_sheet(3_000_000)
    command(*apply("in.xlsx", "out.xlsx"))
    assert first_cell().value == 3_000_000


def test_shared_text_that_only_looks_escaped_is_kept(command):
    """Excel keeps text in a shared table, from which openpyxl drops the _x005F_ that guards such a name."""
    save_sheet("name")
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"

    def share(text):
        text = text.replace('t="inlineStr"><is><t>name</t></is>', 't="s"><v>0</v>')
        return text.replace("</Types>", f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>')

    strings = f'<sst xmlns="{namespace}"><si><t>a_x005F_x0020_b_x000B_</t></si></sst>'
    rewrite_workbook(share, {"xl/sharedStrings.xml": strings})
    command(*apply("in.xlsx", "out.xlsx"))
    assert first_cell().value == "a_x005F_x0020_b_x000B_"


def test_a_strict_workbook_is_named(command):
    save_sheet(1)
    ordinary = r"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
    rewrite_workbook(lambda text: re.sub(ordinary, r"purl.oclc.org/ooxml/\1", text))
    assert "is a Strict Open XML workbook" in command.error(*apply("in.xlsx", "out.csv"))


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "-2+3", '+HYPERLINK("a")', "\t=A1", "-cmd|' /C calc'!A0"])
@pytest.mark.parametrize("in_header", [False, True])
def test_text_is_never_written_as_a_formula(command, text, in_header):
    pq.write_table(pa.table({text if in_header else "x": ["a" if in_header else text], "p": [0.7]}), "in.parquet")
    for target in ("out.csv", "out.tsv", "-"):
        assert "ends in .xlsx" in command.error(*apply("in.parquet", target))
    command(*apply("in.parquet", "out.xlsx"))
    cell = openpyxl.load_workbook("out.xlsx").active["A1" if in_header else "A2"]
    assert (cell.value, cell.data_type) == (text, "s")


def test_a_label_is_never_written_as_a_formula(command):
    DecisionRule(0.5, classes=["=1+1", "ok"]).save("rule.json")
    Path("in.csv").write_text("p\n0.1\n")
    for target in ("out.csv", "out.tsv"):
        assert "would run the text '=1+1'" in command.error(*apply("in.csv", target))


def test_text_that_only_starts_like_a_formula_is_written(command):
    texts = ["-5", "+44 (0) 20-7946", "- an item (the first)", "@ann", "-1e+5", "="]
    pq.write_table(pa.table({"x": texts, "p": [0.7] * 6}), "in.parquet")
    ran = command(*apply("in.parquet", "-"))
    assert (ran.out.splitlines()[1:], ran.err) == ([f"{text},0.7,1" for text in texts], "")


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_no_part_of_a_table_with_a_log_is_read(command, log):
    Path("lake/table/day=mon").mkdir(parents=True)
    Path("lake/table", log).parent.mkdir()
    Path("lake/table", log).touch()
    pq.write_table(pa.table(ROWS), "lake/table/day=mon/part.parquet")
    for folder in ("lake", "lake/table", "lake/table/day=mon"):
        assert "may also hold deleted rows" in command.error("tune", folder, *COLUMNS)
    Path("lake/table/day=mon").rename("exported")
    assert command.json("tune", "exported", *COLUMNS)["n_rows"] == 4


def test_a_partition_may_start_with_an_underscore(command):
    for folder in ("_day=mon", "_day=tue", "_temporary"):
        Path("parts", folder).mkdir(parents=True)
        pq.write_table(pa.table(ROWS), f"parts/{folder}/part.parquet")
    result = command.json("tune", "parts", *COLUMNS, "--segment", "_day")
    assert (result["n_rows"], result["segments"]) == (8, ["mon", "tue"])


def test_uuids_are_groups_segments_and_ids(command):
    duckdb = pytest.importorskip("duckdb")
    ids = [uuid.UUID(int=2**127 + row) for row in range(4)]
    rows = ", ".join(f"('{ids[row]}'::UUID, '{ids[row // 2]}'::UUID, {row % 2}, {row % 2})" for row in range(4))
    duckdb.sql(f"COPY (SELECT * FROM (VALUES {rows}) AS t(id, shop, y, p)) TO 'in.parquet'")
    result = command.json("tune", "in.parquet", *COLUMNS, "--group", "id", "--segment", "shop")
    assert result["segments"] == [str(ids[0]), str(ids[1])]
    Path("labels.csv").write_text("id,y\n" + "".join(f"{each},{row % 2}\n" for row, each in enumerate(ids)))
    assert command.json("tune", "in.parquet", *COLUMNS, "--label-file", "labels.csv", "--id", "id")["value"] == 1


def test_an_accent_is_the_same_however_it_is_stored(command):
    towns = ["Orléans", unicodedata.normalize("NFD", "Orléans")] * 2
    rows = "".join(f"{y},{p},{town}\n" for y, p, town in zip(*ROWS.values(), towns, strict=True))
    Path("in.csv").write_text("y,p,town\n" + rows, "utf-8")
    assert command.json("tune", "in.csv", *COLUMNS, "--segment", "town")["segments"] == ["Orléans"]
