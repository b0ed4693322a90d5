"""The sessions on the manual's page print what it says."""

import re
import shlex
from pathlib import Path

from plugin_threshold._cli.arguments import make_parser

PAGE = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
FILES = {
    "scores.csv": "outcome,p\nok,0.05\nok,0.1\nok,0.2\nok,0.25\nfraud,0.5\nok,0.6\nfraud,0.7\nfraud,0.9\n",
    "new.csv": "id,p\n001,0.1\n002,0.4\n003,0.8\n",
    "tags.csv": "is_cat,is_dog,p_cat,p_dog\n1,0,0.75,0.125\n0,1,0.25,0.375\n1,1,0.9,0.8\n0,0,0.1,0.1\n",
}


def test_sessions(command):
    for name, content in FILES.items():
        Path(name).write_text(content)
    sessions = re.findall(r"^\$ plugin-threshold (.*)\n((?:[^$`].*\n)*)", PAGE, re.MULTILINE)
    assert len(sessions) == 4
    for line, printed in sessions:
        assert command(*shlex.split(line)) == (0, printed, "")


def test_every_flag_is_described(command):
    usage = make_parser().format_help() + command("tune", "--help").out + command("apply", "--help").out
    flags = set(re.findall(r"--[a-z-]+", usage)) - {"--help", "--version", "--minimise"}
    assert flags == set(re.findall(r"--[a-z][a-z-]+", PAGE))
