"""Pipes, terminals, signals and missing packages."""

import gzip
import io
import os
import signal
import subprocess
import sys
import threading
import zipfile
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


@pytest.mark.parametrize("suffix", ["csv", "csv.zst", "jsonl.gz", "parquet", "xlsx"])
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


def test_a_long_search_has_a_bar_only_on_a_terminal(command, monkeypatch):
    monkeypatch.setattr("plugin_threshold._cli.main._SECONDS_BEFORE_BAR", 0)
    Path("in.csv").write_text("y,a,b\n" + "".join(f"{row % 2},{row % 2 + row / 40},{row}\n" for row in range(80)))
    compare = ("compare", "in.csv", "--label", "y", "--score", "a", "--score", "b")
    quiet = command(*compare)
    assert "Fold" not in quiet.err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = command(*compare)
    assert "Fold" in shown.err
    assert shown.out == quiet.out


def test_being_told_to_stop_leaves_no_file(command, monkeypatch):
    DecisionRule(0.5).save("rule.json")
    Path("in.csv").write_text("p\n0.25\n")
    monkeypatch.setattr(DecisionRule, "_decide", lambda *_: signal.raise_signal(signal.SIGTERM))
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
        "import contextlib, sys; sys.modules.update(dict.fromkeys(['pyarrow', 'chardet', 'tqdm', 'pandas']))\n"
        "from plugin_threshold._cli.main import main\n"
        "with contextlib.suppress(SystemExit): main(['tune', '--help'])\n"
        f"sys.exit(main({TUNE}))"
    )
    ran = subprocess.run([sys.executable, "-c", script], input="", capture_output=True, text=True, cwd=ROOT)
    assert ran.returncode == 1
    assert "--pos-label" in ran.stdout
    assert "plugin_threshold[cli]" in ran.stderr
    assert len(ran.stderr.splitlines()) == 1


def run_with_limit(limit, size, *arguments):
    """Run the command in a process whose memory or files are limited, once its libraries are loaded."""
    script = (
        "import resource, sys, chardet, openpyxl, pyarrow.csv, pyarrow.parquet, plugin_threshold._cli.tune\n"
        "from plugin_threshold._cli.main import main\n"
        f"resource.setrlimit(resource.{limit}, ({size}, {size}))\n"
        "sys.exit(main(sys.argv[1:]))"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT), "ARROW_DEFAULT_MEMORY_POOL": "system"}
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, env=environment)


@pytest.mark.parametrize("start", [b"", b"y,p\n1,0.5\n", b'{"y": 1, "p": 0.5}\n', b'y,p\n1,"0.5\n'])
def test_a_file_that_unpacks_into_one_enormous_line_is_refused_in_little_memory(command, start):
    Path("in.gz").write_bytes(gzip.compress(start) + gzip.compress(b"1" * 10**7) * 2000)
    ran = run_with_limit("RLIMIT_DATA", 10**9, "tune", "in.gz", *TUNE[2:])
    assert "a line longer than the limit" in ran.stderr


def test_a_workbook_that_unpacks_into_one_enormous_cell_is_refused(command):
    with zipfile.ZipFile("in.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("[Content_Types].xml", "")
        book.writestr("xl/sharedStrings.xml", "a" * 2 * 10**7)
    assert "unpacks to over 200 times" in command.error("tune", "in.xlsx", *TUNE[2:])


@pytest.mark.parametrize("target", ["out.csv", "out.csv.gz", "out.jsonl", "out.parquet", "out.xlsx", "new.json"])
def test_a_file_that_does_not_fit_is_named(command, target):
    DecisionRule(0.5).save("rule.json")
    Path("in.csv").write_text("y,p\n" + "".join(f"{row % 2},{row % 2 + row / 777}\n" for row in range(500)))
    apply = ("apply", "rule.json", "in.csv", "--score", "p", "--output", target)
    arguments = ("tune", "in.csv", *TUNE[2:], "--save", target) if target == "new.json" else apply
    (line,) = run_with_limit("RLIMIT_FSIZE", 50, *arguments).stderr.splitlines()
    assert f"Cannot write {target}: File too large" in line
    assert {path.name for path in Path().iterdir()} == {"in.csv", "rule.json"}
