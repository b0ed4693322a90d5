"""A new pickle names only public classes, and an old one's names still lead somewhere."""

import copy
import doctest
import io
import pickle
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import plugin_threshold
from plugin_threshold import DecisionRule, Metric, ThresholdedClassifier, assess_threshold
from plugin_threshold._old_pickles import MOVED
from plugin_threshold._stored import PARTS, STATE_VERSION, find
from tests.stored.model import Centroids
from tests.stored.store import LABELS, X

PICKLES = sorted(Path(__file__).parent.glob("*/*.pickle"))
MODULES = ["plugin_threshold", *(f"plugin_threshold.{p}" for p in ("forms", "linear", "plot", "search", "torch"))]


class Recorder(pickle.Unpickler):
    def __init__(self, stored):
        super().__init__(io.BytesIO(pickle.dumps(stored)))
        self.names = set()

    def find_class(self, module, name):
        if module.startswith("plugin_threshold"):
            self.names.add((module, name))
        return super().find_class(module, name)


def private_names(stored):
    recorder = Recorder(stored)
    recorder.load()
    return {(m, name) for m, name in recorder.names if m not in MODULES or name not in import_module(m).__all__}


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_what_a_release_stored_is_stored_again_under_public_names(path):
    if (needs := path.stem.split("-")[0]) in ("torch", "matplotlib"):
        pytest.importorskip(needs)
    assert private_names(pickle.loads(path.read_bytes())) == set()


def test_a_drawn_display_names_nothing_private():
    pytest.importorskip("matplotlib")
    from plugin_threshold.plot import ThresholdDisplay

    for options in ({}, {"form": "abstain", "metric": "abstain_rate", "constraints": "fnr <= 0.1"}):
        assert private_names(ThresholdDisplay.from_predictions(LABELS["binary"], X[:, 0], **options)) == set()


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_a_moved_name_leads_to_its_new_home(old, new):
    assert find(old) is find(new)


@pytest.mark.parametrize("path", PARTS.values())
def test_a_part_is_where_the_list_says(path):
    if path.startswith("torch"):
        pytest.importorskip("torch")
    assert f"{find(path).__module__}.{find(path).__qualname__}" == f"plugin_threshold.{path}"


def test_a_module_that_lost_one_class_keeps_the_others():
    code = "import plugin_threshold._estimators.per_label as m; print(m.OnlinePerLabelClassifier, m.label_scores)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("<class 'plugin_threshold.PerLabelClassifier'> <function label_scores")


def test_the_examples_of_the_main_classes_run():
    """pytest looks for a class's examples in the module that it names, and the package loads its names on first use."""
    public = {name: getattr(plugin_threshold, name) for name in plugin_threshold.__all__}
    failed, attempted = doctest.testmod(plugin_threshold, extraglobs=public, optionflags=doctest.ELLIPSIS)
    assert failed == 0
    assert attempted > 30


class TestVersions:
    def reopened(self, **changes):
        rule = DecisionRule.__new__(DecisionRule)
        rule.__setstate__(DecisionRule(0.3).__getstate__() | changes)
        return rule

    def test_the_current_one_opens(self):
        assert self.reopened() == DecisionRule(0.3)

    def test_a_newer_one_says_to_upgrade(self):
        with pytest.raises(ValueError, match=r"DecisionRule was pickled with .* newer .* Upgrade plugin_threshold"):
            self.reopened(__state_version__=STATE_VERSION + 1, threshold={"__part__": "of a later release"})

    @pytest.mark.parametrize("changes", [{"__state_version__": "1"}, {"__state_version__": -1}, {"x": {"__part__": 3}}])
    def test_a_damaged_one_says_so(self, changes):
        with pytest.raises(ValueError, match="This pickle is damaged"):
            self.reopened(**changes)


class Weighted(Metric):
    def __init__(self, weight):
        self.weight = weight

    def define(self, C):
        return C.tp - self.weight * C.fp


def test_a_subclass_keeps_its_own_attributes():
    assert pickle.loads(pickle.dumps(Weighted(3)))([1, 1, 0], [1, 1, 1]) == -1


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_keeps_the_rows_that_a_pickle_leaves_out(duplicate):
    clf = ThresholdedClassifier(Centroids(), "f1_macro").fit(X, LABELS["multilabel"])
    assert duplicate(clf).assess().interval == clf.assess().interval
    assessment = assess_threshold(LABELS["binary"], X[:, 0])
    assert np.array_equal(duplicate(assessment).table("f2")["estimate"], assessment.table("f2")["estimate"])
