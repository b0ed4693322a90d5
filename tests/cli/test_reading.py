"""Files as people save them give the result of the clean one, or a message that names the place."""

import bz2
import csv
import gzip
import io
import json
import lzma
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
JSON_LINES = "".join(
    json.dumps(row | {"p": float(row["p"]), "amount": json.loads(row["amount"])}, ensure_ascii=False) + "\n"
    for row in csv.DictReader(io.StringIO(CLEAN))
)
R_TABLE = re.sub(r"\n(\d+)", r'\n"\1" \1', CLEAN.replace(",", " "))

SAME = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two parts": gzip.compress(CLEAN[:50].encode()) + gzip.compress(CLEAN[50:].encode()),
    "bzip2": bz2.compress(COMMAS.encode("cp1252")),
    "JSON Lines": JSON_LINES,
    "JSON Lines from Windows": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "JSON Lines with numbers as text": JSON_LINES.replace("0.6", '"0.6"'),
    "spaces": CLEAN.replace(",", " "),
    "aligned with spaces": re.sub(r"[^,\n]+,?", lambda found: f"{found[0].strip(','):>12} ", CLEAN),
    "R's row names": R_TABLE,
    "R's row names and commas": R_TABLE.replace(" ", ","),
    "quotes as Spark writes them": CLEAN.replace("Bob", r'"B \"o, b\""'),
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
    "half a download": (gzip.compress(CLEAN.encode())[:-20], "is damaged or incomplete"),
    "xz": (lzma.compress(CLEAN.encode()), "is compressed with xz"),
    "no header": (CLEAN.split("\n", 1)[1], "seems to have no header"),
    "a JSON array": ('[{"résultat": 1, "p": 0.5, "amount": 1}]', "it is a JSON array"),
    "a comment above JSON": ("# scores\n" + JSON_LINES, "row 1: '# scores' is not one JSON object"),
    "indented JSON": ('{\n  "p": 0.5\n}', "row 1: '{' is not one JSON object"),
    "a broken JSON line": (JSON_LINES.replace('"Bob"', "Bob"), "row 3: "),
    "a key twice": (JSON_LINES.replace('"name": "Bob"', '"p": 1'), "the key 'p' appears twice"),
    "a missing key": (JSON_LINES.replace('"p": 0.6, ', ""), "row 4, column 'p': the cell is empty"),
    "decimal commas in every row": ("amount,résultat,p\n1,no,0,1\n2,yes,0,9\n", "row 2: '1,no,0,1' has 4 cells"),
    "a cell too many in every row": ("résultat,p,amount\nno,0.1,1,a\nno,0.9,1,b\n", "row 2: 'no,0.1,1,a' has 4"),
    "not text": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "is not text"),
    "cut UTF-16": (CLEAN.encode("utf-16")[:-1], "is not valid UTF-16"),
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
    monkeypatch.setattr("plugin_threshold._cli.tables.lines.BLOCK", 2000)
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


def test_titles_are_reported_and_empty_rows_are_not(command):
    (note,) = command("tune", save("Title\n\n" + SAME["empty rows"]), *FLAGS).err.splitlines()
    assert "is row 3, below 1 title row" in note


def test_another_encoding_can_be_named(command):
    save("итог,p\nнет,0.1\nда,0.9\n".encode("cp1251"))
    flags = ("--label", "итог", "--score", "p", "--pos-label", "ДА")
    assert command.json("tune", "in.csv", *flags, "--encoding", "cp1251")["pos_label"] == "да"


def test_windows_1252_that_shows_only_late(command, monkeypatch):
    monkeypatch.setattr("plugin_threshold._cli.tables.lines.BLOCK", 8)
    save("y,p\nactif,0.1\nrésilié,0.9\n".encode("cp1252"))
    assert (
        command.json("tune", "in.csv", "--label", "y", "--score", "p", "--pos-label", "résilié")["pos_label"]
        == "résilié"
    )


def test_a_stray_byte_matters_only_where_it_is_read(command, monkeypatch):
    monkeypatch.setattr("plugin_threshold._cli.tables.lines.BLOCK", 64)
    save(CLEAN.encode().replace(b"Ed", b"\xc9d"))
    assert command.json("tune", "in.csv", *FLAGS)["confusion"] == EXPECTED
    DecisionRule(0.5).save("rule.json")
    apply = ("apply", "rule.json", "in.csv", "--score", "p", "--output")
    assert "is not valid utf-8" in command.error(*apply, "out.parquet")
    command(*apply, "out.csv")
    assert Path("out.csv").read_bytes().endswith(b"006,\xc9d,yes,0.9,5,1\n")


ROWS = [(1, 0.9), (0, 0.1), (1, 0.45), (0, 0.5), (0, 0.08), (1, 0.66)]


@pytest.mark.parametrize("line", ["{},{}", "{}\t{}", "{} {}", "{};{}", "{},{},some words", '{},"{}"'])
@pytest.mark.parametrize("header", [False, True])
def test_columns_can_be_named_by_number(command, line, header):
    lines = [line.format(*row) for row in [("y", "p")] * header + ROWS]
    save("\n".join(lines).replace(".", "," if ";" in line else "."))
    ran = command("tune", "in.csv", "--label", 1, "--score", 2, "--json", "--save", "rule.json")
    assert (json.loads(ran.out)["threshold"], json.loads(ran.out)["n_rows"]) == (0.275, 6)
    assert ran.err == ""
    decided = command("apply", "rule.json", "in.csv", "--score", 2).out.splitlines()
    assert "".join(line[-1] for line in decided) == "n" * header + "101101"


def test_numbers_in_the_first_row_are_never_silently_names_or_data(command):
    save("0,1\n1,9\n0,2\n")
    assert command.json("tune", "in.csv", "--label", 0, "--score", 1)["n_rows"] == 2
    assert "could be data or the names" in command.error("tune", "in.csv", "--label", 1, "--score", 2)
    assert command.json("tune", "in.csv", "--label", 1, "--score", 2, "--no-header")["n_rows"] == 3
    save("1,2\n1,9\n0,1\n")
    assert "could be data or the names" in command.error("tune", "in.csv", "--label", 1, "--score", 2)
    assert command.json("tune", workbook(("data", ROWS)), "--label", 1, "--score", 2)["n_rows"] == 6


def test_a_delimiter_can_be_named(command):
    assert command.json("tune", save(CLEAN.replace(",", ":")), *FLAGS, "--delimiter", ":")["confusion"] == EXPECTED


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


def test_a_formula_without_its_value_is_refused_where_it_is_needed(command):
    workbook(("data", [["y", "p", "twice"], [0, 0.1, "=B2*2"], [1, 0.9, "=B3*2"]]))
    assert command.json("tune", "in.xlsx", *SHEET_FLAGS)["threshold"] == 0.5
    message = "the formula in C2 was saved without its value"
    assert message in command.error("tune", "in.xlsx", "--label", "y", "--score", "twice", "--missing", "skip")
    DecisionRule(0.5).save("rule.json")
    assert message in command.error("apply", "rule.json", "in.xlsx", "--score", "p")


def test_a_zip_archive_is_not_called_a_damaged_workbook(command):
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr("in.csv", CLEAN)
    assert "is a zip archive" in command.error("tune", "in.zip", *FLAGS)


def test_a_folder_of_parquet_is_one_table(command):
    import pyarrow as pa
    import pyarrow.parquet as pq

    for number, (y, p) in zip((2, 9, 10, 11, 20, 100), ROWS, strict=True):
        (folder := Path("parts", f"shop=00{int(number > 10)}")).mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"p": [p], "y": [y]} | ({"note": ["x"]} if number == 9 else {})), folder / f"a{number}")
    Path("parts/_SUCCESS").touch()
    assert command.json("tune", "parts", *SHEET_FLAGS, "--save", "rule.json")["threshold"] == 0.275
    apply = ("apply", "rule.json", "parts", "--score", "p", "--output")
    command(*apply, "out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {
        "p": [p for _, p in ROWS],
        "y": [y for y, _ in ROWS],
        "note": [None, "x", None, None, None, None],
        "shop": ["000"] * 3 + ["001"] * 3,
        "decision": [1, 0, 1, 1, 0, 1],
    }
    assert "would become a part of" in command.error(*apply, "parts/out.parquet")
    pq.write_table(pa.table({"p": ["high"]}), "parts/other")
    assert "are not one table" in command.error(*apply, "out.parquet")
    Path("parts/other").write_text(CLEAN)
    assert "is not Parquet" in command.error(*apply, "out.parquet")
    Path("parts/_delta_log").mkdir()
    assert "is a Delta table" in command.error(*apply, "out.parquet")


@pytest.mark.parametrize(
    ("content", "flags", "decisions"),
    [
        ("id,p,note\n1,0.9,\n2,0.1,x\n3,0.2,\n", ["2"], "100"),
        ("Title\nid,p\n1,0.3\n2,0.7\n", ["2"], "01"),
        (",0,1\n0,0.9,0.1\n1,0.2,0.8\n", ["1"], "01"),
        ("0,1\n1,0\n0,1\n", ["1"], "01"),
        ("0,9;0,3\n0,1;0,4\n0,7;0,8\n", ["1"], "101"),
        ("0,9\n0,1\n0,7\n", ["1", "--decimal", "comma"], "101"),
        ("0.9\n0.1\n", ["1"], "10"),
        ("# y p\n1 0.9\n0 0.1\n", ["p"], "10"),
        ('id,p,note\n1,0.9,"tv 55\\""\n2,0.1,b\n', ["p"], "10"),
    ],
)
def test_the_scores_are_found(command, content, flags, decisions):
    DecisionRule(0.5).save("rule.json")
    ran = command("apply", "rule.json", save(content), "--score", *flags, "--output", "out.jsonl")
    assert "".join(line[-2] for line in Path("out.jsonl").read_text().splitlines()) == decisions, ran.err


@pytest.mark.parametrize(
    ("content", "score", "message"),
    [
        ("p,q,name\n0.9,0.2,Smith, J\n0.1,0.8,Lee, K\n", "p", "has 4 cells"),
        ("id,p,q,name\n1,0.9,0.2,Smith, J\n2,0.1,0.8,Lee, K\n", "p", "has 5 cells"),
        ("p\ty\n0.9\t1\t0\n0.1\t0\t1\n", "p", "has 3 cells"),
        ("p\tq\tnote\n1\t0.3\t0.9\t\n2\t0.7\t0.1\t\n", "p", "If it is a row name from R"),
        ("id,0,1\na,0.3,0.7\n", "3", "could be data or the names"),
        ('p\tnote\n0.9\t"Hi" he said\n', "p", "row 2: a cell starts with a quote"),
        ("p,x,x\n0.9,1,2\n", "p", "cannot hold 2 columns called 'x'"),
    ],
)
def test_what_could_shift_or_change_a_column_is_pointed_out(command, content, score, message):
    DecisionRule(0.5).save("rule.json")
    assert message in command("apply", "rule.json", save(content), "--score", score, "--output", "out.parquet").err


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ('"n" "p"\n"1" "say \\"a\\"  b   c" 0.9\n', 'say "a"  b   c'),
        ('n,"p",",  x"\n  ann,0.3,1\n', "  ann"),
        ("n,p,,\nann,0.3,,\n", "ann"),
    ],
)
def test_text_reaches_another_format_unchanged(command, content, text):
    DecisionRule(0.5).save("rule.json")
    command("apply", "rule.json", save(content), "--score", "p", "--output", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text("utf-8"))["n"] == text
