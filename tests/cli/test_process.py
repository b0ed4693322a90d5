"""Pipes, terminals, signals and missing packages."""

import io
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from plugin_threshold import DecisionRule

TUNE = ("tune", "-", "--label", "y", "--score", "p")
ROOT = Path(__file__).parents[2]


@pytest.fixture
def pipe_in(monkeypatch):
    def feed(data):
        reading, writing = os.pipe()

        def write():
            with open(writing, "wb") as file:
                file.write(data)

        threading.Thread(target=write).start()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(open(reading, "rb")))  # noqa: SIM115

    return feed


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_every_format_comes_through_a_pipe(command, pipe_in, suffix):
    DecisionRule(0.5).save("rule.json")
    Path("in.csv").write_text("p\n0.25\n0.75\n")
    command("apply", "rule.json", "in.csv", "--score", "p", "--decision", "y", "--output", f"out.{suffix}")
    pipe_in(Path(f"out.{suffix}").read_bytes())
    assert command.json(*TUNE)["threshold"] == 0.5


def test_progress_shows_only_on_a_terminal(command, pipe_in, monkeypatch):
    monkeypatch.setattr("plugin_threshold._cli.tables.files._SECONDS_BEFORE_PROGRESS", 0)
    pipe_in(b"y,p\n0,0.1\n1,0.9\n")
    assert command(*TUNE).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    pipe_in(b"y,p\n0,0.1\n1,0.9\n")
    assert "Reading" in command(*TUNE).err


def test_being_told_to_stop_leaves_no_file(command, monkeypatch):
    DecisionRule(0.5).save("rule.json")
    Path("in.csv").write_text("p\n0.25\n")
    monkeypatch.setattr(DecisionRule, "predict", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert "Interrupted" in command.error("apply", "rule.json", "in.csv", "--score", "p", "--output", "out.csv")
    assert {path.name for path in Path().iterdir()} == {"in.csv", "rule.json"}


def test_a_reader_that_stops_early_is_no_error_to_report(command, tmp_path):
    DecisionRule(0.5).save("rule.json")
    Path("in.csv").write_text("p\n" + "0.25\n" * 100_000)
    arguments = [sys.executable, "-m", "plugin_threshold", "apply", tmp_path / "rule.json", tmp_path / "in.csv"]
    with subprocess.Popen(
        [*arguments, "--score", "p"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=ROOT
    ) as run:
        assert run.stdout.readline().strip() == b"p,decision"
        run.stdout.close()
        assert run.stderr.read() == b""


def test_help_needs_no_extra_and_a_command_names_it():
    script = (
        "import contextlib, sys; sys.modules.update(dict.fromkeys(['pyarrow', 'openpyxl', 'tqdm', 'pandas']))\n"
        "from plugin_threshold._cli.main import main\n"
        "with contextlib.suppress(SystemExit): main(['tune', '--help'])\n"
        f"sys.exit(main({TUNE}))"
    )
    ran = subprocess.run([sys.executable, "-c", script], input="", capture_output=True, text=True, cwd=ROOT)
    assert ran.returncode == 1
    assert "--pos-label" in ran.stdout
    assert "plugin_threshold[cli]" in ran.stderr
    assert len(ran.stderr.splitlines()) == 1
