"""What earlier releases stored must open, and behave as it did. Never rewrite these files."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from plugin_threshold import DecisionRule
from plugin_threshold.search import SmoothSearch
from tests.stored import store, store_forms, store_parts, store_production

HERE = Path(__file__).parent
PARTS = sorted(HERE.glob("*-parts/*.pickle"))
FORMS = sorted({*HERE.glob("*-forms/*.rule.json"), *HERE.glob("*-forms/*.pickle")})
PRODUCTION = sorted({*HERE.glob("*-production/*.rule.json"), *HERE.glob("*-production/*.pickle")})
FILES = sorted({*HERE.glob("*/*.rule.json"), *HERE.glob("*/*.pickle")} - {*PARTS, *FORMS, *PRODUCTION})
ESTIMATORS = [
    path for path in FILES if path.suffix == ".pickle" and path.stem.split("-")[1] not in ("result", "stream")
]
ASSESSMENTS = [path for path in PARTS if path.stem.startswith("assessment")]


def over(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}/{path.name}")


def expected(path):
    return json.loads((path.parent / "expected.json").read_text())[path.name.split(".")[0]]


def has_rows(path):
    return path.parent.name < "0.3.0"


def test_the_first_release_is_all_there():
    assert sum(path.parent.name == "0.1.0" for path in FILES) == 16
    assert sum(path.parent.name == "0.1.0-parts" for path in PARTS) == 33


def test_the_second_release_is_all_there():
    folders = [path.parent.name for path in (*FILES, *PARTS, *FORMS)]
    assert [folders.count(f"0.2.0{part}") for part in ("", "-parts", "-forms")] == [16, 33, 33]


def test_the_third_release_is_all_there():
    folders = [path.parent.name for path in (*FILES, *PARTS, *FORMS, *PRODUCTION)]
    assert [folders.count(f"0.3.0{part}") for part in ("", "-parts", "-forms", "-production")] == [16, 33, 37, 23]


@over(FILES)
def test_opens_and_behaves_as_it_did(path):
    name = path.name.split(".")[0]
    stored = DecisionRule.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())
    assert store.behaviour(name, stored) == expected(path)
    if name.endswith("thresholded") and (has_rows(path) or name.startswith("binary")):
        assessment = stored.assess()
        assert assessment.result == stored.result_
        assert assessment.interval[0] < assessment.estimate < assessment.interval[1]


@over(ESTIMATORS)
def test_an_estimator_has_its_options_and_fits_again(path):
    stored, fresh = pickle.loads(path.read_bytes()), store.unfitted()[path.stem]
    assert repr(stored.get_params()) == repr(fresh.get_params())
    X, y = store.X[20:], store.LABELS[path.stem.split("-")[0]][20:]
    assert np.isfinite(stored.score(X, y))
    wanted = fresh.fit(X, y).predict(store.X)
    assert np.array_equal(clone(stored).fit(X, y).predict(store.X), wanted)
    assert np.array_equal(stored.fit(X, y).predict(store.X), wanted)


@pytest.mark.filterwarnings("ignore:The scores are clearly not calibrated")
@over(PARTS)
def test_a_part_opens_and_goes_on_working(path):
    if (needs := path.stem.split("-")[0]) in ("torch", "matplotlib"):
        pytest.importorskip(needs)
    stored = pickle.loads(path.read_bytes())
    stored_again = pickle.loads(pickle.dumps(stored))
    wanted = expected(path)
    if path.stem == "search-smooth":
        # It holds no numbers, and tunes by today's curves.
        wanted = store_parts.behaviour(path.stem, SmoothSearch())
    for each in (stored, stored_again):
        assert store_parts.flat(store_parts.behaviour(path.stem, each)) == pytest.approx(wanted, nan_ok=True)


@over(ASSESSMENTS)
def test_an_assessment_still_speaks_and_reports(path):
    stored = pickle.loads(path.read_bytes())
    assert "On new data, expect" in str(stored)
    assert list(stored.targets) == (["recall >= 0.5"] if path.stem.endswith(("guarantee", "t-macro")) else [])
    assert all(isinstance(sentence, str) for sentence in stored.warnings)
    pytest.importorskip("matplotlib")
    assert f"expect {stored.result.rule.metric} of about" in stored.to_html()


@over(FORMS)
def test_a_form_or_a_trained_model_opens_and_goes_on_working(path):
    if path.name.startswith("torch"):
        pytest.importorskip("torch")
    stored = DecisionRule.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())
    if hasattr(stored, "get_params"):
        assert repr(clone(stored)) == repr(stored)
    assert store_forms.behaviour(path.name.split(".")[0], stored) == pytest.approx(expected(path))
    if hasattr(stored, "assess") and has_rows(path):
        assert "On new data, expect" in str(stored.assess())
    elif hasattr(stored, "assess"):
        rows = store_forms.FEATURES, store_forms.labels_of(path.stem)
        assert "On new data, expect" in str(stored.assess(*rows, groups=np.arange(120) // 2))
    if hasattr(stored, "threshold_interval"):
        assert stored.table()["estimate"]
        assert not has_rows(path) or stored.table("mcc")["metric"][0] == "mcc"


@over(PRODUCTION)
def test_few_labels_more_axes_and_rates_open_and_go_on_working(path):
    if path.name.startswith(("assessment", "display")):
        pytest.importorskip("matplotlib")
    stored = DecisionRule.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())
    found = store_production.behaviour(path.name.split(".")[0], stored)
    assert found == pytest.approx(expected(path), nan_ok=True)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_old_pickle_of_several_thresholds_says_what_it_cannot_draw(release):
    plt = pytest.importorskip("matplotlib.pyplot")
    old = pickle.loads((HERE / f"{release}-parts/matplotlib-display.pickle").read_bytes())
    assert old.plot(kind="precision_recall").ax_.get_xlabel() == "Recall (macro)"
    with pytest.raises(ValueError, match="an earlier release did not keep"):
        old.plot(kind="roc")
    plt.close("all")
