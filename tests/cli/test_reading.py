"""Files as people save them give the result of the clean one, or a message that names the place."""

import csv
import gzip
import io
import re
import unicodedata
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugin_threshold import DecisionRule

CLEAN = """\
id,name,résultat,p,amount
001,Zoë,no,0.05,10
002,Ann,yes,0.351,1200.5
003,Bob,no,0.2,30
004,Cy,no,0.6,2500
005,Di,yes,0.7,4000.25
006,Ed,yes,0.9,5
"""
FLAGS = ("--label", "résultat", "--score", "p", "--weight", "amount")
# Flagging from 0.7 up finds 4005.25 of the weight and misses 1200.5, which beats raising 2500 in false alarms.
EXPECTED = {"tp": 4005.25, "fp": 0, "fn": 1200.5, "tn": 2540}
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")
PERCENT = re.sub(r",(0\.\d+),", lambda found: f",{float(found[1]) * 100:g}%,", CLEAN)

SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": COMMAS,
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands points": COMMAS.replace("2500", "2.500").replace("4000", "4.000"),
    "thousands spaces": COMMAS.replace("2500", "2\u00a0500").replace("4000", "4\u202f000"),
    "thousands commas": CLEAN.replace("2500", '"2,500"').replace("4000.25", '"4,000.25"'),
    "percentages": PERCENT,
    "French percentages": PERCENT.replace(",", ";").replace(".", ",").replace("%", "\u00a0%"),
    "exponents": CLEAN.replace("0.05", "5E-02").replace("0.7", "+.7"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": COMMAS.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "titles": "Scores, by model\nExported,2024\n\n" + CLEAN,
    "a title that is a column name": "P,,,,\n" + CLEAN,
    "a line for Excel": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("003", "\n  \n,,,,\n003") + "\n,,,,\n",
    "header in another case": CLEAN.replace("résultat,p,amount", " RÉSULTAT,P ,Amount"),
    "labels in any case": CLEAN.replace("Ann,yes", "Ann,Yes").replace("Di,yes", "Di,YES ").replace(",no", ",No"),
    "a capital that sorts first": CLEAN.replace("yes", "Yes"),
    "labels as floats": CLEAN.replace("Ann,yes", "Ann,1.0").replace("yes", "1").replace("no,", "0,"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("Bob", '"B, ob"').replace("yes", '"yes"'),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "a line break in a cell": CLEAN.replace("Bob", '"B\n\nob ""the"" one"'),
    "an inch mark": CLEAN.replace("Bob", '5" disk'),
    "a delimiter after each row": CLEAN.replace("\n", ",\n"),
    "a delimiter after the data rows": CLEAN.replace("\n", ",\n").replace("amount,", "amount"),
    "a delimiter after the header": CLEAN.replace("amount", "amount,"),
}

REFUSED = {
    "empty score": (CLEAN.replace("0.6", ""), "row 5, column 'p': the cell is empty"),
    "NaN": (CLEAN.replace("0.9", "nan"), "row 7, column 'p': 'nan' is not a finite"),
    "too large": (CLEAN.replace("0.9", "1e999"), "row 7, column 'p': "),
    "a word": (CLEAN.replace("0.6", "about 0.6"), "row 5, column 'p': 'about 0.6'"),
    "below titles and gaps": (
        "Title\n\n" + CLEAN.replace("Bob", '"B\nob"').replace("006,Ed,yes,0.9", "\n6,,yes,x"),
        "row 11,",
    ),
    "empty label": (CLEAN.replace("Bob,no", "Bob,"), "row 4, column 'résultat': the label is empty"),
    "NA for one class": (CLEAN.replace(",no", ",NA"), "row 2, column 'résultat': 'NA' marks a missing"),
    "a typo": (CLEAN.replace("Di,yes", "Di,yse"), "row 6, column 'résultat': 'yse' (1 row) is a third class"),
    "one class": (CLEAN.replace("yes", "NO"), "holds only one class, 'no'"),
    "negative weight": (CLEAN.replace(",30", ",-30"), "row 4, column 'amount': the weight -30 is negative"),
    "some percent signs": (CLEAN.replace("0.9", "90%"), "row 7, column 'p': '90%' has a percent sign but row 2"),
    "a lost percent sign": (PERCENT.replace("90%", "90"), "row 7, column 'p': '90' has no percent sign"),
    "two decimal marks": (COMMAS.replace("0,9", "0.9"), "row 7, column 'p': '0.9' does not fit the decimal comma"),
    "unquoted decimal comma": (CLEAN.replace("0.6", "0,6"), "row 5: '004,Cy,no,0,6,2500' has 6 cells"),
    "a short row": (CLEAN.replace("Cy,", ""), "row 5: '004,no,0.6,2500' has 4 cells"),
    "an open quote": (CLEAN.replace("Bob", '"Bob'), "row 4: a cell starts with a quote"),
    "an open quote at the end": (CLEAN.replace("0.9,5", '0.9,"5'), "row 7: a cell starts with a quote"),
    "an open quote that another closes": (CLEAN.replace("Bob", '"Bob').replace("Di", '"Di"'), "row 4: a cell starts"),
    "two files joined": (CLEAN + CLEAN, "row 8, column 'p': 'p' is not"),
    "a header sorted into the rows": ("007,Al,no,0.1,3\n" + CLEAN, "row 1, column 'p': this looks like data"),
    "totals": (CLEAN + "Total,,,2.8,7745.75\n", "row 8, column 'résultat': the label is empty"),
    "a column twice": (CLEAN.replace("name", "p"), "columns 2 and 4 are both called 'p'"),
    "no such column": (SEMICOLONS.replace("amount", "amounts"), "no column 'amount'. Did you mean 'amounts'?"),
    "no rows": (CLEAN.splitlines()[0], "has a header but no rows"),
    "nothing": ("", "is empty"),
    "compressed": (gzip.compress(CLEAN.encode()), "is compressed"),
    "not text": (bytes(range(256)), "is not text"),
    "cut UTF-16": (CLEAN.encode("utf-16")[:-1], "is not valid utf-16"),
    "damaged Parquet": (b"PAR1\x15\x04 and no more", "damaged Parquet"),
    "damaged workbook": (b"PK\x03\x04 and no more", "is damaged"),
}


def save(content, name="in.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("content", SAME.values(), ids=list(SAME))
def test_the_same_result_and_decisions(command, content):
    result = command.json("tune", save(content), *FLAGS)
    assert (result["threshold"], result["confusion"], result["n_rows"]) == (0.6 / 2 + 0.7 / 2, EXPECTED, 6)
    # 35.1 / 100 is not this float, so a percentage on the cut must be read exactly.
    DecisionRule(0.351).save("rule.json")
    assert command("apply", "rule.json", "in.csv", "--score", "p", "--output", "out.csv").status == 0
    again = command.json("tune", "out.csv", "--label", "decision", "--score", "p")
    assert again["confusion"] == {"tp": 4, "fp": 0, "fn": 0, "tn": 2}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_long_file_is_read_alike_in_every_block(command, monkeypatch, ending):
    monkeypatch.setattr("plugin_threshold._cli.tables.text.BLOCK", 2000)
    rows = [f"{index % 2},{index % 2 + index / 7000!r}" for index in range(3000)]
    rows[1500:1500], rows[2200] = ["", " , "], " 0 , 0.25 "
    arguments = ("tune", "in.csv", "--label", "y", "--score", "p")
    save(ending.join(["y,p", *rows]))
    result = command.json(*arguments)
    assert (result["n_rows"], result["threshold"]) == (3000, 2998 / 7000 / 2 + (1 + 1 / 7000) / 2)
    for fault in ("", "nan", "5%", "0x1", "1_0"):
        save(ending.join(["y,p", *rows[:2600], f"1,{fault}", *rows[2600:]]))
        assert "row 2602, column 'p'" in command.error(*arguments)


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=list(REFUSED))
def test_a_fault_is_named(command, content, message):
    assert message in command.error("tune", save(content), *FLAGS)


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        ("y;p;w\n0;0,1;1.500\n1;0,9;20\n", "comma"),
        ("y\tp\tw\n0\t0,1\t1.500\n1\t0,9\t20\n", "comma"),
        ('y,p,w\n0,0.1,"1,500"\n1,0.9,20\n', "point"),
    ],
)
def test_a_mark_that_may_group_thousands_needs_the_flag(command, content, flag):
    arguments = ("tune", save(content), "--label", "y", "--score", "p", "--weight", "w")
    assert re.search("row 2, column 'w': '1.500' is ambiguous.*--decimal", command.error(*arguments))
    assert command.json(*arguments, "--decimal", flag)["confusion"]["tn"] == 1500


def test_rows_that_are_passed_over_are_reported(command):
    ran = command("tune", save("Title\n\n" + SAME["empty rows"]), *FLAGS)
    assert "is row 3, below 1 title row" in ran.err
    assert "Passed over 5 empty rows" in ran.err
    ditto_marks = command("tune", save(CLEAN.replace("Bob", '"').replace("Cy", '"')), *FLAGS)
    assert "row 4: quotes join 2 lines into one row" in ditto_marks.err


def test_another_encoding_can_be_named(command):
    save("итог,p\nнет,0.1\nда,0.9\n".encode("cp1251"))
    flags = ("--label", "итог", "--score", "p", "--pos-label", "ДА")
    assert command.json("tune", "in.csv", *flags, "--encoding", "cp1251")["pos_label"] == "да"


def test_windows_1252_that_shows_only_late(command, monkeypatch):
    monkeypatch.setattr("plugin_threshold._cli.tables.files._START_BYTES", 8)
    save("y,p\nactif,0.1\nrésilié,0.9\n".encode("cp1252"))
    assert command.json("tune", "in.csv", "--label", "y", "--score", "p")["pos_label"] == "résilié"


def test_limits(command):
    assert "limit is 50,000" in command.error("tune", save("a," * 50_001), *FLAGS)
    assert "limit is 50,000" in command.error(
        "tune", save(CLEAN + CLEAN.split("\n", 1)[1] * 30 + "," * 50_001 + "1"), *FLAGS
    )
    assert "limit of 10,000,000 characters" in command.error("tune", save("a" * 10_000_001), *FLAGS)
    assert command.json("tune", save(CLEAN.replace("Bob", "b" * 1_000_000)), *FLAGS)["confusion"] == EXPECTED


@pytest.mark.usefixtures("any_block_size")
@given(
    notes=st.lists(st.text('ab ,;"\n\r\té\x0c\u2028', max_size=6), min_size=1, max_size=30),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_comes_out_again(command, notes, delimiter, quoting):
    rows = [["before", "p", "after"], *([note, str(index % 2), note[::-1]] for index, note in enumerate(notes))]
    with open("in.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(rows)
    DecisionRule(0.5).save("rule.json")
    ran = command("apply", "rule.json", "in.csv", "--score", "p")
    expected = [[*rows[0], "decision"], *([*row, row[1]] for row in rows[1:])]
    assert list(csv.reader(io.StringIO(ran.out, newline=""), delimiter=delimiter)) == expected, ran.err


def workbook(*sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets:
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("in.xlsx")
    return "in.xlsx"


SHEET = [["Title"], [], [None, "Y", "p"], [None, True, 0.9], [], [None, False, "0.1"], [None, "TRUE ", 0.5]]
SHEET_FLAGS = ("--label", "y", "--score", "p")


def test_a_workbook_is_searched_for_the_table(command):
    result = command.json("tune", workbook(("notes", [["About p"]]), ("data", SHEET)), *SHEET_FLAGS)
    assert (result["threshold"], result["n_rows"]) == (0.3, 3)
    workbook(("2023", SHEET[:-1]), ("2024", SHEET))
    assert "'2023', '2024' all have these columns" in command.error("tune", "in.xlsx", *SHEET_FLAGS)
    assert command.json("tune", "in.xlsx", *SHEET_FLAGS, "--sheet", "2023")["n_rows"] == 2
    assert "no sheet '2025'" in command.error("tune", "in.xlsx", *SHEET_FLAGS, "--sheet", "2025")


def test_a_number_in_a_sheet_is_never_taken_for_thousands(command):
    workbook(("data", [["y", "p"], [0, "0,5"], [1, 1.234]]))
    assert "row 3, column 'p'" in command.error("tune", "in.xlsx", *SHEET_FLAGS)


def test_rows_beyond_the_range_that_a_sheet_declares_are_read(command):
    with zipfile.ZipFile(workbook(("data", SHEET))) as source, zipfile.ZipFile("cut.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(rb'<dimension ref="[^"]+"', b'<dimension ref="A1:C6"', source.read(name)))
    assert command.json("tune", "cut.xlsx", *SHEET_FLAGS)["n_rows"] == 3


def test_parquet_keeps_types_and_names_a_missing_value(command):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    scores = np.float32([0.1, 0.2, 0.7])
    pq.write_table(pa.table({"Y": [False, False, True], "p": scores}), "in.parquet")
    result = command.json("tune", "in.parquet", *SHEET_FLAGS)
    assert result["pos_label"] is True
    assert result["threshold"] == float((scores[1:] / 2).sum())
    for columns, message in (
        ({"y": pa.array(["a", None]).dictionary_encode(), "p": [1, 2]}, "row 2, column 'y': the label is empty"),
        ({"y": [0, 1], "p": [0.1, None]}, "row 2, column 'p': the cell is empty"),
        ({"y": [0, 1], "p": [[0.9, 0.1], [0.2, 0.8]]}, "row 1, column 'p': '[0.9, 0.1]' is not"),
    ):
        pq.write_table(pa.table(columns), "in.parquet")
        assert message in command.error("tune", "in.parquet", *SHEET_FLAGS)
