"""Through apply, between any two formats, every other column keeps its value, or the command says why not."""

import csv
import datetime as dt
import gzip
import json
import math
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugin_threshold import DecisionRule

pa, pq, openpyxl = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet", "openpyxl"))

FORMATS = ("csv", "tsv", "csv.gz", "jsonl", "parquet", "xlsx")
AWKWARD = [
    "00123",
    "1e5",
    "1.10",
    "12",
    "=1+1",
    "#N/A",
    "NA",
    "TRUE",
    "2024-01-31",
    " a ",
    "a\r\nb",
    "\ufeffa",
    "\uffff",
]
TEXT = st.sampled_from(AWKWARD) | st.text('a1 ,;"\\\t\n\ré=😀\x01', max_size=5)
KINDS = {
    "text": TEXT,
    "float": st.floats() | st.just(0.1 + 0.2),
    "int": st.integers(-(2**63), 2**63 - 1),
    "bool": st.booleans(),
    "date": st.dates() | st.just(dt.date(1900, 1, 1)),
    "datetime": st.datetimes(),
    "time": st.times(),
    "decimal": st.decimals(-(10**20), 10**20, places=3),
    "list": st.lists(st.integers(0, 9), min_size=1, max_size=2),
}
# What each format can hold, and so what a source file has.
HOLDS = {"parquet": [*KINDS], "jsonl": ["text", "float", "int", "bool", "list"], "xlsx": ["text", "float", "bool"]}


@pytest.fixture(autouse=True)
def _rule(command):
    DecisionRule(0.5).save("rule.json")


def apply(command, source, target):
    return command("apply", "rule.json", f"in.{source}", "--score", "p", "--output", f"out.{target}")


def open_text(name, mode):
    return (gzip.open if name.endswith("gz") else open)(name, mode, encoding="utf-8", newline="")


def write(name, values):
    rows = [[value, 0.75] for value in values]
    if name.endswith("parquet"):
        pq.write_table(pa.table({"x": values, "p": [0.75] * len(values)}), name)
    elif name.endswith("xlsx"):
        book = openpyxl.Workbook()
        for row in [["x", "p"], *rows]:
            book.active.append([None, row[1]])
            cell = book.active.cell(book.active.max_row, 1, row[0])
            cell.data_type = "s" if isinstance(row[0], str) else cell.data_type
        book.save(name)
    else:
        with open_text(name, "wt") as file:
            if name.endswith("jsonl"):
                file.writelines(json.dumps({"x": x, "p": p}) + "\n" for x, p in rows)
            else:
                csv.writer(file, delimiter="\t" if "tsv" in name else ",").writerows([["x", "p"], *rows])


def read(name):
    if name.endswith("parquet"):
        return pq.read_table(name)["x"].to_pylist()
    if name.endswith("xlsx"):
        cells = openpyxl.load_workbook(name).active["A"][1:]
        assert all(cell.data_type not in "fe" for cell in cells)
        return [cell.value for cell in cells]
    with open_text(name, "rt") as file:
        rows = (
            map(json.loads, file) if "jsonl" in name else csv.DictReader(file, delimiter="\t" if "tsv" in name else ",")
        )
        return [row["x"] for row in rows]


def is_same(before, after, source_has_types):
    """Equal, or the text of the value, or for a file without types the number that its text spells."""
    if before in (None, "") or after in (None, ""):
        return before in (None, "") and after in (None, "")
    if isinstance(before, str):
        return after == before or (not source_has_types and not isinstance(after, str) and str(after) == before)
    if isinstance(after, str):
        parse = {bool: lambda text: text.lower() == "true", list: json.loads}.get(type(before), type(before))
        after = getattr(parse, "fromisoformat", parse)(after)
    if type(before) is dt.date and isinstance(after, dt.datetime):
        before = dt.datetime.combine(before, dt.time())
    if isinstance(before, Decimal):
        after = Decimal(str(after))
    return after == before or (isinstance(before, float) and math.isnan(before) and math.isnan(after))


@pytest.mark.parametrize("source", FORMATS)
@given(data=st.data())
def test_every_value_is_kept_or_refused(command, source, data):
    kind = data.draw(st.sampled_from(HOLDS.get(source, ["text"])))
    values = data.draw(st.lists(st.none() | KINDS[kind], min_size=1, max_size=5))
    has_illegal = kind == "text" and any(char in "\x01\uffff" for value in values for char in value or "")
    if source == "xlsx" and has_illegal:
        values = [value and value.replace("\x01", "").replace("\uffff", "") for value in values]
        has_illegal = False
    write(f"in.{source}", values)
    before = read(f"in.{source}")
    for target in FORMATS:
        ran = apply(command, source, target)
        if target == "xlsx" and has_illegal:
            assert "A sheet cannot hold the text" in ran.err
            continue
        if "would run the text" in ran.err:
            assert source in HOLDS
            assert target not in HOLDS
            assert any(value.lstrip().startswith("=") for value in values if value)
            continue
        assert ran.status == 0, ran.err
        for old, new in zip(before, read(f"out.{target}"), strict=True):
            assert is_same(old, new, (source in HOLDS and source != "xlsx") or source == target), (target, old, new)


@pytest.mark.parametrize("target", ["parquet", "csv"])
@pytest.mark.parametrize("nested", [False, True])
def test_old_timestamps_keep_far_years(command, target, nested):
    times = [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 2), dt.datetime(2024, 1, 31, 1, 2, 3, 4)]
    column = [[time] for time in times] if nested else times
    pq.write_table(pa.table({"x": column, "p": [0, 1, 1]}), "in.parquet", use_deprecated_int96_timestamps=True)
    assert apply(command, "parquet", target).status == 0
    as_text = [json.dumps([str(time)]) if nested else str(time) for time in times]
    assert read(f"out.{target}") == (column if target == "parquet" else as_text)


@pytest.mark.parametrize("int96", [False, True])
def test_nanoseconds_are_kept(command, int96):
    table = pa.table({"x": pa.array([1_000_000_001], pa.timestamp("ns")), "p": [1]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=int96)
    for target in ("parquet", "csv", "xlsx"):
        apply(command, "parquet", target)
    assert pq.read_table("out.parquet")["x"] == table["x"]
    assert read("out.csv") == read("out.xlsx") == ["1970-01-01 00:00:01.000000001"]


def test_bytes_that_are_not_text_are_refused(command):
    write("in.parquet", [b"ok", b"\xff"])
    assert "Only Parquet can hold" in apply(command, "parquet", "csv").err
    assert not Path("out.csv").exists()


def test_json_lines_keep_their_text(command):
    lines = ['{"id":12345678901234567890123, "day": "2024-01-31", "p": 0.50 }\r\n', "\n", '{"p":0,"late":{"a":[1]}}']
    Path("in.jsonl").write_bytes("".join(lines).encode())
    apply(command, "jsonl", "jsonl")
    expected = lines[0].replace(" }", ' , "decision": 1}') + lines[1] + lines[2][:-1] + ', "decision": 0}'
    assert Path("out.jsonl").read_bytes().decode() == expected


@pytest.mark.parametrize(
    ("late", "message"),
    [('"x": "007"', "starts as int64"), ('"x": 0.5', "starts as int64"), ('"z": 1', "first appears")],
)
def test_json_lines_that_change_late_are_not_forced_into_columns(command, monkeypatch, late, message):
    monkeypatch.setattr("plugin_threshold._cli.tables.lines.BLOCK", 8)
    Path("in.jsonl").write_text(f'{{"x": 1, "p": 1}}\n{{{late}, "p": 1}}\n')
    assert message in apply(command, "jsonl", "parquet").err


@pytest.mark.parametrize("real", ["xlsx", "parquet"])
def test_a_file_with_a_wrong_extension_is_not_written_over(command, real):
    write(f"in.{real}", ["a"])
    content = Path(f"in.{real}").rename("in.csv").read_bytes()
    assert "would overwrite" in command.error("apply", "rule.json", "in.csv", "--score", "p", "--output", "in.csv")
    assert Path("in.csv").read_bytes() == content


def test_a_folder_from_pandas_can_be_read_back(command):
    pd = pytest.importorskip("pandas")
    pd.DataFrame({"y": pd.array([0, 1], "Int64"), "p": [0.1, 0.9]}).to_parquet("in.parquet", partition_cols=["y"])
    apply(command, "parquet", "parquet")
    assert pd.read_parquet("out.parquet")["y"].tolist() == ["0", "1"]


def test_a_number_in_a_sheet_keeps_its_digits(command):
    write("in.xlsx", [1.125])
    apply(command, "xlsx", "csv")
    assert read("out.csv") == ["1.125"]
