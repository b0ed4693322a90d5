import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from plugin_threshold import DecisionRule

ROOT = Path(__file__).parents[2]
FILE = (ROOT / "docs/examples/scores.csv", "--label", "eight", "--score", "p")
OUTCOME = r"[12]\) catch ([\d,.]+) of ([\d,.]+) with ([\d,.]+) false alarms?"


class Terminal:
    """The command in a process of its own, with a real terminal as its input and output."""

    def __init__(self, *arguments):
        self.screen, device = pytest.importorskip("pty").openpty()
        take_terminal = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
        line = [sys.executable, "-c", take_terminal, "-m", "plugin_threshold", "choose", *arguments]
        self.process = subprocess.Popen(line, stdin=device, env={**os.environ, "PYTHONPATH": str(ROOT)})
        os.close(device)

    def read(self):
        """Up to the next prompt, or to the end."""
        text = ""
        while not text.endswith("stop here: "):
            try:
                more = os.read(self.screen, 4096)
            except OSError:
                more = b""
            if not more:
                os.close(self.screen)
                self.process.wait()
                break
            text += more.decode()
        return text

    def type(self, keys):
        os.write(self.screen, keys.encode())
        return self.read()


@pytest.fixture
def answering(command, monkeypatch):
    def run(replies, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(replies)))
        return command("choose", *arguments)

    return run


def f2_reply(shown):
    first, second = (5 * int(tp) / (4 * int(ap) + int(tp) + int(fp)) for tp, ap, fp in re.findall(OUTCOME, shown))
    return "1\n" if first > second else "2\n"


def test_a_whole_dialogue_in_a_terminal(command):
    terminal = Terminal(*FILE, "--save", "rule.json")
    shown = terminal.read()
    while terminal.process.returncode is None:
        shown = terminal.type(f2_reply(shown))
    assert terminal.process.returncode == 0
    formula = re.search(r'--metric "(.*)"', shown)[1]
    thresholds = [command.json("tune", *FILE, "--metric", metric)["threshold"] for metric in ("f2", formula)]
    assert thresholds == [DecisionRule.load("rule.json").threshold] * 2


@pytest.mark.parametrize(("key", "status", "message"), [("\x03", 130, "Interrupted"), ("\x04", 1, "input ended")])
def test_an_interruption_loses_neither_the_answers_nor_an_older_rule(answering, key, status, message):
    DecisionRule(0.123).save("rule.json")
    terminal = Terminal(*FILE, "--save", "rule.json")
    terminal.read()
    question, last = terminal.type("2\n"), terminal.type(key)
    assert terminal.process.returncode == status
    assert message in last
    assert "Traceback" not in last
    assert [(path.name, DecisionRule.load(path)) for path in Path().iterdir()] == [("rule.json", DecisionRule(0.123))]
    resumed = answering(b"q\n", *FILE, *re.search(r"--answers \d+", last)[0].split())
    assert re.findall(OUTCOME, resumed.err) == re.findall(OUTCOME, question) != []


def test_undo_and_stray_keys(answering):
    plain = answering(b"2\n1\nq\n", *FILE)
    assert answering(b"u\n1\nU\n\n3\n\xff\n 2 \r\n1\nq\n", *FILE).out == plain.out != answering(b"1\n1\nq\n", *FILE).out


def test_stopping_early_gives_the_best_guess_and_says_so(answering):
    ran = answering(b"2\nq\n", *FILE, "--json", "--save", "rule.json")
    result = json.loads(ran.out)
    assert (result["n_questions"], result["converged"]) == (1, False)
    assert result["threshold"] == DecisionRule.load("rule.json").threshold
    assert "only a best guess" in ran.err
    assert "No question was answered" in answering(b"q\n", *FILE).err
    assert "--max-questions" in answering(b"2\n", *FILE, "--max-questions", 1).err


def test_counts_are_by_weight(answering):
    rows = np.array([[0, 1, 0, 1], [1, 2, 3, 4], [1500, 1 / 3, 2500, 2]]).T
    np.savetxt("in.csv", rows, delimiter=",", header="y,p,w", comments="")
    ran = answering(b"q\n", "in.csv", "--label", "y", "--score", "p", "--weight", "w")
    assert "Counts are by weight" in ran.err
    assert re.findall(OUTCOME, ran.err) == [("2", "2.333", "0"), ("2.333", "2.333", "2,500")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("-", *FILE[1:]), "Name a file"),
        ((*FILE, "--save", "nowhere/rule.json"), "folder does not exist"),
        ((*FILE, "--answers", "1,2"), "only the digits"),
        ((*FILE, "--answers", "1" * 41), "more answers than"),
        ((*FILE, "--max-questions", "0"), "--max-questions must be"),
        (("three.csv", "--label", "y", "--score", "a,b,c"), "about two classes"),
    ],
)
def test_mistakes_are_named_before_any_question(command, arguments, message):
    Path("three.csv").write_text("y,a,b,c\na,0.8,0.1,0.1\nb,0.1,0.8,0.1\nc,0.1,0.1,0.8\n")
    assert message in command.error("choose", *arguments)
