"""Every Python block of the README and the manual runs, and so does every example."""

import re
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import sklearn

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"^```python\n(?:(?!^```).)*^```\n\n```text\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if BLOCK.search(page.read_text("utf-8"))
]
# A word in the code, and the optional package that it gives away.
OPTIONAL = {name: name for name in ("torch", "skorch", "dask", "matplotlib", "onnxruntime", "xgboost", "skops")}
OPTIONAL |= {"ThresholdDisplay": "matplotlib", "to_html": "matplotlib", "to_onnx": "skl2onnx", "to_sql": "sqlglot"}


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(code):
        for word, package in OPTIONAL.items():
            if word in code and find_spec(package) is None:
                pytest.skip(f"needs {package}")
        (tmp_path / "page.py").write_text(code, "utf-8")
        with sklearn.config_context():
            runpy.run_path("page.py", run_name="__main__")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(sys, "argv", ["page.py"])
    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(page, run, capsys):
    text = page.read_text("utf-8")
    run("\n".join(BLOCK.findall(text)))
    if shown := " ".join(OUTPUT.findall(text)):
        printed = capsys.readouterr().out
        assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split()
        # Another release of scikit-learn may fit slightly different models.
        assert numbers_in(printed) == pytest.approx(numbers_in(shown), rel=0.1, abs=0.03)


def numbers_in(text):
    return [float(number.replace(",", "")) for number in NUMBER.findall(text)]


@pytest.mark.parametrize("example", sorted(ROOT.glob("docs/examples/*.py")), ids=lambda example: example.name)
def test_example(example, run):
    run(example.read_text("utf-8"))


def test_the_readme_shows_the_quick_start_and_its_gain():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert BLOCK.findall(readme) == [(ROOT / "docs/examples/quickstart.py").read_text("utf-8")]
    untuned, tuned = map(float, re.findall(r"^Test F1 .* (\S+)$", readme, re.MULTILINE))
    assert tuned > untuned + 0.1
