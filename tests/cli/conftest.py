import json
from typing import NamedTuple

import pytest

from plugin_threshold._cli.main import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    """Runs the command in this process, in a scratch folder."""

    def __init__(self, capture):
        self._capture = capture

    def __call__(self, *arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = self._capture.readouterr()
        return Ran(status, out.decode(errors="replace"), err.decode())

    def json(self, *arguments):
        ran = self(*arguments, "--json")
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    def error(self, *arguments):
        """The one line of a run that must fail."""
        ran = self(*arguments)
        assert ran.status != 0
        assert ran.out == ""
        (line,) = [line for line in ran.err.splitlines() if not line.startswith("plugin-threshold: note: ")]
        assert line.startswith("plugin-threshold: error: ")
        assert "Unexpected" not in line
        return line


@pytest.fixture
def command(capfdbinary, tmp_path, monkeypatch):
    for package in ("pyarrow", "openpyxl", "chardet", "tqdm"):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    return Command(capfdbinary)


@pytest.fixture(params=[1 << 21, 64], ids=["one block", "many blocks"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr("plugin_threshold._cli.tables.lines.BLOCK", request.param)
