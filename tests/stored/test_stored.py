"""What earlier releases stored must open, and behave as it did. Never rewrite these files."""

import json
import pickle
from pathlib import Path

import pytest

from plugin_threshold import DecisionRule
from tests.stored.store import behaviour

FILES = sorted([*Path(__file__).parent.glob("*/*.rule.json"), *Path(__file__).parent.glob("*/*.pickle")])


def test_the_first_release_is_all_there():
    assert sum(path.parent.name == "0.1.0" for path in FILES) == 16


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_opens_and_behaves_as_it_did(path):
    name = path.name.split(".")[0]
    stored = DecisionRule.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())
    assert behaviour(name, stored) == json.loads((path.parent / "expected.json").read_text())[name]
    if name.endswith("thresholded"):
        assessment = stored.assess()
        assert assessment.result == stored.result_
        assert assessment.interval[0] < assessment.estimate < assessment.interval[1]
