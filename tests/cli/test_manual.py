"""The commands in the README and the manual print what those say."""

import re
import shlex
from pathlib import Path

import pytest

from plugin_threshold._cli.arguments import make_parser

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/reference/command.md").read_text("utf-8") + (ROOT / "docs/reference/files.md").read_text(
    "utf-8"
)
FILES = {
    "scores.csv": (ROOT / "docs/examples/scores.csv").read_text(),
    "tags.csv": "is_cat,is_dog,p_cat,p_dog\n1,0,0.75,0.125\n0,1,0.25,0.375\n1,1,0.9,0.8\n0,0,0.1,0.1\n",
    "preds.csv": "id,p\na,0.9\nb,0.1\nc,0.4\nd,0.2\n",
    "visits.csv": "month,y,p\n"
    + "".join(f"{('Feb', 'Jan')[i % 2]},{int(i % 10 + i % 7 > 9)},{i % 10 / 10}\n" for i in range(700)),
    "labels.csv": "id,y\nd,0\nc,1\nb,0\na,1\n",
}


@pytest.mark.parametrize(("page", "n_commands"), [("command-line.md", 8), ("cases/file.md", 2)])
def test_sessions(command, page, n_commands):
    pytest.importorskip("matplotlib")
    for name, content in FILES.items():
        Path(name).write_text(content)
    sessions = re.findall(
        r"(?m)^\$ plugin-threshold (.*)\n((?:(?![$`]).*\n)*)", (ROOT / "docs" / page).read_text("utf-8")
    )
    assert len(sessions) == n_commands
    for line, printed in sessions:
        assert command(*shlex.split(line)) == (0, printed, "")


def test_the_readme(command):
    pytest.importorskip("matplotlib")
    readme = (ROOT / "README.md").read_text("utf-8")
    lines = re.findall(r"(?m)^\.venv/bin/plugin-threshold (.*)", readme)
    ran = [command(*(ROOT / word if word.startswith("docs/") else word for word in line.split())) for line in lines]
    assert [(each.status, each.err) for each in ran] == [(0, "")] * 2
    assert f"```text\n{ran[0].out}{ran[1].out}```" in readme


def test_every_flag_is_described(command):
    usage = make_parser().format_help() + "".join(
        command(name, "--help").out for name in ("tune", "apply", "assess", "compare", "choose", "sample")
    )
    flags = set(re.findall(r"--[a-z-]+", usage)) - {"--help", "--version", "--minimise"}
    assert flags == set(re.findall(r"--[a-z][a-z-]+", REFERENCE))
