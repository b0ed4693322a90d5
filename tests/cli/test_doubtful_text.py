"""Text that could be read in two ways is refused, and the advice in the message gives the right result."""

import json
from pathlib import Path

import pytest

from plugin_threshold import DecisionRule

TUNE = ("tune", "in.csv", "--label", "y", "--score", "p")
APPLY = ("apply", "rule.json", "in.csv", "--score", "p")
STRAY = {
    "in the last column": 'y,p,note\n0,0.1,x\n0,0.2,"5 inch\n1,0.8,x\n0,0.3,pipe 5"\n1,0.9,x\n',
    "in the first column": 'note,y,p\nx,0,0.1\n"5 inch,0,0.2\nx,1,0.8\npipe 5",0,0.3\nx,1,0.9\n',
    "around an empty row": 'y,p,note\n0,0.1,x\n0,0.2,"5 inch\n\n1,0.8,x\n0,0.3,pipe 5"\n1,0.9,x\n',
    "as ditto marks": 'y\tp\tnote\n0\t0.1\tx\n0\t0.2\t"\n1\t0.8\t"\n0\t0.3\tx\n1\t0.9\tx\n',
    "with decimal commas": 'y;p;note\r\n0;0,1;x\r\n0;0,2;"a\r\n1;0,8;x\r\n0;0,3;b"\r\n1;0,9;x\r\n',
    "from the header": 'y,p,"note\n0,0.1,x\n0,0.2,5"\n1,0.8,x\n0,0.3,x\n1,0.9,x\n',
}


@pytest.fixture(autouse=True)
def _rule(command):
    DecisionRule(0.5).save("rule.json")


def save(text, encoding="utf-8"):
    Path("in.csv").write_bytes(text.encode(encoding))


def written(key):
    return [json.loads(line)[key] for line in Path("out.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("text", STRAY.values(), ids=list(STRAY))
def test_stray_quotes_swallow_no_row(command, text):
    save(text)
    assert "Remove the quotes" in command.error(*TUNE)
    assert "Remove the quotes" in command.error(*APPLY, "--output", "out.csv")
    save(text.replace('"', ""))
    assert command.json(*TUNE)["n_rows"] == 5


@pytest.mark.parametrize(
    "text",
    [
        'y,p,note\n0,0.1,"Dear Sir\nred, green, blue"\n1,0.9,x\n',
        'y,p,note\n0,0.1,"See\nrooms 1, 2, and 3"\n1,0.9,x\n',
        'note,y,p\n"Flat 1, 12 High St, Leeds\nUK",0,0.1\nx,1,0.9\n',
        'y,p,note\n0,0.1,"5"" pipe"\n1,0.9,"a\n\nb"\n',
        'y,p,"a long\nname"\n0,0.1,x\n1,0.9,x\n',
    ],
)
def test_honest_line_breaks_are_read_quietly(command, text):
    save(text)
    ran = command(*TUNE, "--json")
    assert (json.loads(ran.out)["n_rows"], ran.err) == (2, "")


@pytest.mark.parametrize(
    ("encoding", "no", "yes"),
    [
        ("cp1250", "běžný", "špatný"),
        ("cp1250", "dobry", "zły"),
        ("cp1251", "нет", "да"),
        ("cp1253", "κανονικό", "απάτη"),
        ("cp1254", "hayır", "evet"),
        ("gbk", "正常", "欺诈"),
    ],
)
def test_a_doubtful_guess_is_never_stored(command, encoding, no, yes):
    save(f"y,p\n{no},0.1\n{yes},0.9\n", encoding)
    tune = (*TUNE, "--pos-label", yes, "--save", "new.json")
    for call in (tune, (*APPLY, "--output", "out.jsonl")):
        assert "The best guess is" in command.error(*call)
        assert not Path(call[-1]).exists()
        assert command(*call, "--encoding", encoding).status == 0
    assert DecisionRule.load("new.json").predict([0.1, 0.9]).tolist() == written("y") == [no, yes]


def test_czech_labels_are_right_or_refused(command):
    save("y,p\ndobrý,0.1\nšpatný,0.9\n", "cp1250")
    ran = command(*TUNE, "--save", "new.json")
    if ran.status:
        assert "--encoding" in ran.err
    else:
        assert DecisionRule.load("new.json").classes.tolist() == ["dobrý", "špatný"]


def test_a_doubtful_guess_stops_only_what_depends_on_it(command):
    save("y,p,město\n0,0.1,Třebíč\n1,0.9,Plzeň\n", "cp1250")
    ran = command(*TUNE, "--json")
    assert (json.loads(ran.out)["threshold"], ran.err) == (0.5, "")
    command(*APPLY, "--output", "out.csv")
    assert Path("out.csv").read_text("cp1250") == "y,p,město,decision\n0,0.1,Třebíč,0\n1,0.9,Plzeň,1\n"
    assert "--encoding" in command.error(*TUNE, "--segment", 3)
    DecisionRule(0.5, classes=["dobré", "zlé"]).save("rule.json")
    assert "--encoding" in command.error(*APPLY, "--output", "out.csv")


def test_a_doubtful_guess_late_in_a_file_is_not_copied_as_utf8(command, monkeypatch):
    monkeypatch.setattr("plugin_threshold._cli.tables.lines.BLOCK", 64)
    save("town,p\n" + "Brno,0.1\n" * 50 + "Třebíč,0.9\n", "cp1250")
    assert "--encoding" in command.error(*APPLY, "--output", "out.csv")
    command(*APPLY, "--output", "out.csv", "--encoding", "cp1250")
    assert Path("out.csv").read_text("cp1250").endswith("Třebíč,0.9,1\n")


@pytest.mark.parametrize(
    "word", ["résilié", "ungültig", "não", "sí", "Müller", "São Paulo", "crème brûlée", "£5", "5 €", "µg/L", "20°C"]
)
def test_western_text_from_excel_is_read_quietly(command, word):
    save(f"y,p\r\nx,0.1\r\n{word},0.9\r\n", "cp1252")
    assert command(*TUNE, "--pos-label", word, "--save", "rule.json").err == ""
    assert command(*APPLY, "--output", "out.jsonl").err == ""
    assert written("y") == written("decision") == ["x", word]


def test_a_confident_guess_is_used(command):
    note = "Клиент сообщил, что не совершал эту покупку, и попросил заблокировать карту"
    save(f'note,p\n"{note}",0.9\n', "cp1251")
    assert command(*APPLY, "--output", "out.jsonl").err == ""
    assert written("note") == [note]


def test_row_names_or_a_last_delimiter(command):
    rows = "1,0.3,0.9,\n2,0.7,0.1,\n"
    save("p,q,note\n" + rows)
    assert "add a ',' at the end of the header. If it is a row name from R" in command.error(*APPLY)
    for header, scores in (("p,q,note,\n", [1, 2]), ("name,p,q,note\n", [0.3, 0.7])):
        save(header + rows)
        command(*APPLY, "--output", "out.jsonl", "--overwrite")
        assert written("p") == scores
    # Here the other reading has no scores, so there is no doubt.
    save("id,p\n1,0.3,\n2,0.7,\n")
    assert command(*APPLY)[1:] == ("id,p,,decision\n1,0.3,,0\n2,0.7,,1\n", "")


def test_a_first_row_that_holds_the_number_of_the_column_is_not_lost(command):
    DecisionRule(3).save("rule.json")
    save("a,2\nb,5\nc,1\n")
    assert "Pass --no-header if it is data" in command.error(*APPLY[:-1], 2)
    assert command(*APPLY[:-1], 2, "--no-header").out == "a,2,0\nb,5,1\nc,1,0\n"
    save("id,p2\nb,5\nc,1\n")
    assert command(*APPLY[:-1], 2).out == "id,p2,decision\nb,5,1\nc,1,0\n"


def test_a_missing_score_in_a_single_column_keeps_its_row(command):
    save('p\n0.9\n""\n0.1\n')
    assert "row 3, column 'p': the cell is empty" in command.error(*APPLY, "--output", "out.jsonl")
    command(*APPLY, "--output", "out.jsonl", "--missing", "skip")
    assert written("decision") == [1, None, 0]
