"""Pickles, rule files and reports hold nothing of a single row, and what is loaded still gives evidence."""

import base64
import pickle
import pickletools
import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, make_scorer
from sklearn.model_selection import RepeatedKFold
from sklearn.neighbors import KNeighborsClassifier

from plugin_threshold import (
    CostWeightedClassifier,
    ExpectedGainClassifier,
    ThresholdedClassifier,
    assess_rule,
    assess_threshold,
    check_drift,
    compare_models,
    find_threshold,
)
from plugin_threshold.forms import Segments
from tests.stored.model import agreement
from tests.stored.test_names import private_names

N = 400
RANDOM = np.random.default_rng(0)
IDS = pd.Index([f"patient-{i:04}" for i in range(N)])
X = pd.DataFrame(RANDOM.normal(size=(N, 3)), IDS, ["a", "b", "c"]).assign(site=np.arange(N) % 2)
MATRIX = 1 * (X[["a", "b", "c"]] + RANDOM.logistic(size=(N, 3)) > 0.7)
Y = MATRIX["a"]
CLASS = MATRIX["a"] + MATRIX["b"]
SCORES = 1 / (1 + np.exp(0.7 - X[["a", "b", "c"]]))
GROUPS = pd.Series([f"ward-{i // 4:04}" for i in range(N)], IDS)
WEIGHTS = pd.Series(RANDOM.uniform(1, 2, N), IDS)
AMOUNTS = pd.Series(RANDOM.uniform(100, 200, N), IDS)
MARKED = {"sample_weight": WEIGHTS, "groups": GROUPS}
ZONE = {"form": "abstain", "metric": "abstain_rate", "constraints": ["fnr <= 0.1", "fpr <= 0.1"]}


def arrays_in(value):
    """Every array of numbers in a loaded pickle, and its lone floats."""
    found = []

    class Collector(pickle.Pickler):
        def persistent_id(self, each):
            if isinstance(each, float | np.floating | np.ndarray) and np.asarray(each).dtype.kind in "biuf":
                found.append(np.asarray(each))

    Collector(type("Nowhere", (), {"write": staticmethod(len)})()).dump(value)
    return found


def assert_no_marks_in_text(text):
    pictures = re.findall(r"base64,([\w+/=]+)", text)
    text += "".join(base64.b64decode(picture).decode() for picture in pictures)
    assert not re.search("patient-|ward-", text)
    assert not [mark for mark in (*WEIGHTS, *AMOUNTS) if repr(mark)[:10] in text]


def assert_no_marks(stored):
    pickled = pickle.dumps(stored)
    assert_no_marks_in_text(" ".join(str(argument) for _, argument, _ in pickletools.genops(pickled)))
    assert private_names(stored) == set()
    for array in arrays_in(pickle.loads(pickled)):
        assert N not in array.shape
        # Neighbouring sums would give a row's number away as well.
        values = array.astype(float).ravel()
        values = values[np.isfinite(values)]
        candidates = np.abs(np.r_[values, np.diff(values)])
        assert not np.isclose(candidates[:, None], np.r_[WEIGHTS, AMOUNTS], rtol=1e-11, atol=0).any()


def saved_amount(y_true, y_pred, amount):
    return float(np.sum(np.asarray(amount) * y_true * y_pred) - 60 * np.sum(y_pred))


def routed():
    scorer = make_scorer(saved_amount).set_score_request(amount=True)
    return ThresholdedClassifier(LogisticRegression(), scorer).fit(X, Y, amount=AMOUNTS)


def thresholded(y=Y, **options):
    return lambda: ThresholdedClassifier(LogisticRegression(), **options).fit(X, y, **MARKED)


ESTIMATORS = {
    "binary": thresholded(),
    "only weights": lambda: ThresholdedClassifier(LogisticRegression()).fit(X, Y, WEIGHTS),
    "only groups": lambda: ThresholdedClassifier(LogisticRegression()).fit(X, Y, groups=GROUPS),
    "repeated": lambda: ThresholdedClassifier(LogisticRegression(), cv=RepeatedKFold(n_repeats=2)).fit(X, Y),
    "classes": thresholded(CLASS),
    "labels": thresholded(MATRIX, metric="f1_macro"),
    "relative": thresholded(MATRIX, metric="f1_samples", form="relative"),
    "grades": thresholded(CLASS, metric="quadratic_kappa", form="grades"),
    "abstain": thresholded(**ZONE),
    "segments": thresholded(form=Segments("site")),
    "routed": routed,
    "gains": lambda: ExpectedGainClassifier(LogisticRegression(), {"fp": -60}).fit(X, Y, gains={"tp": AMOUNTS}),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_and_its_assessment_hold_no_row(name, tmp_path):
    with sklearn.config_context(enable_metadata_routing=name == "routed"):
        clf = ESTIMATORS[name]()
        assessment = clf.assess()
        assert_no_marks(assessment)
    assert_no_marks(clf)
    assessment.result.rule.save(tmp_path / "rule.json")
    assert_no_marks_in_text((tmp_path / "rule.json").read_text())
    with pytest.raises(ValueError, match=r"holds no rows.* Pass X and y"):
        pickle.loads(pickle.dumps(clf)).assess()

    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(assessment))))
    for attribute in ("__repr__", "table"):
        np.testing.assert_equal(getattr(loaded, attribute)(), getattr(assessment, attribute)())
    for attribute in ("verdict", "targets", "warnings", "interval", "threshold_interval", "result"):
        np.testing.assert_equal(getattr(loaded, attribute), getattr(assessment, attribute))
    pytest.importorskip("matplotlib")
    pages = [re.sub(r"base64,[\w+/=]+", "", each.to_html()) for each in (loaded, assessment)]
    assert pages[0] == pages[1]
    assert_no_marks_in_text(assessment.to_html())
    assert_no_marks_in_text(loaded.to_html())


RESULTS = {
    "result": lambda: find_threshold(Y, SCORES["a"], **MARKED),
    "costs": lambda: CostWeightedClassifier(LogisticRegression(), n_candidates=3).fit(X, Y, **MARKED),
    "assessment": lambda: assess_threshold(Y, SCORES["a"], **MARKED),
    "given": lambda: assess_rule(0.4, Y, SCORES["a"], **MARKED),
    "comparison": lambda: compare_models(Y, {"own": X["a"], "mixed": X["a"] + X["b"]}, **MARKED),
    "drift": lambda: check_drift(Y, SCORES["a"], SCORES["a"][Y == 1], **MARKED),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_holds_no_row(name):
    result = RESULTS[name]()
    assert_no_marks(result)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    if hasattr(result, "to_html"):
        pytest.importorskip("matplotlib")
        assert_no_marks_in_text(pickle.loads(pickle.dumps(result)).to_html())


@pytest.mark.parametrize("planted", [IDS, WEIGHTS.to_numpy()[:3], np.cumsum(AMOUNTS.to_numpy()[:9]), Y.to_numpy()])
def test_the_search_for_marks_finds_them(planted):
    clf = ThresholdedClassifier(LogisticRegression()).fit(X, Y)
    clf.planted = planted
    with pytest.raises(AssertionError):
        assert_no_marks(clf)


def test_no_step_of_a_pickled_curve_is_one_row():
    pytest.importorskip("matplotlib")
    from plugin_threshold.plot import ThresholdDisplay

    weighted = ThresholdDisplay.from_predictions(Y, SCORES["a"], sample_weight=WEIGHTS)
    assert_no_marks(weighted)
    assert len(pickle.loads(pickle.dumps(weighted)).plot().line_.get_xdata()) > 10
    for stored in (ThresholdDisplay.from_predictions(Y, SCORES["a"]), assess_threshold(Y, SCORES["a"])):
        numbers = np.concatenate([array.ravel() for array in arrays_in(pickle.loads(pickle.dumps(stored)))])
        assert np.isin(SCORES["a"], numbers).mean() < 1 / 3


def test_nor_is_a_step_in_a_report_of_amounts():
    pytest.importorskip("matplotlib")
    assessment = assess_threshold(Y, Y + np.random.default_rng(0).normal(size=len(Y)), sample_weight=AMOUNTS)
    loaded = pickle.loads(pickle.dumps(assessment))
    assert assessment.to_html() == loaded.to_html()


def test_a_loaded_assessment_has_only_the_default_table():
    with pytest.raises(ValueError, match="call table before you pickle it"):
        pickle.loads(pickle.dumps(assess_threshold(Y, SCORES["a"]))).table("f2")


def test_a_loaded_estimator_still_needs_the_groups_of_new_rows():
    loaded = pickle.loads(pickle.dumps(ESTIMATORS["only groups"]()))
    with pytest.raises(ValueError, match="fit was given groups"):
        loaded.assess(X, Y)
    assert loaded.assess(X, Y, groups=GROUPS).estimate == loaded.score(X, Y)


class TestFromCounts:
    def rows(self, n_rows, seed=0, rate=0.2):
        random = np.random.default_rng(seed)
        y = random.random(n_rows) < rate
        return random.normal(size=(n_rows, 2)) + y[:, None], y

    def test_neither_the_order_of_the_rows_nor_a_score_is_kept(self):
        features, y = self.rows(N)
        model = FrozenEstimator(LogisticRegression().fit(features, y))
        clf, turned = (ThresholdedClassifier(model).fit(features[::step], y[::step]) for step in (1, -1))
        for ours, theirs in zip(*(arrays_in(each.__getstate__()) for each in (clf, turned)), strict=True):
            np.testing.assert_allclose(ours, theirs)
        stored = np.concatenate([array.ravel() for array in arrays_in(pickle.loads(pickle.dumps(clf)))])
        assert not np.isin(model.predict_proba(features)[:, 1], stored).any()

    @pytest.mark.parametrize("n_rows", [500, 60_000])
    @pytest.mark.parametrize(
        "options",
        [
            {},
            {"metric": "precision", "constraints": "recall >= 0.8"},
            {"metric": "precision", "constraints": "recall >= 0.8", "confidence": 0.9},
            {"metric": "recall", "constraints": "pp <= 100", "cv": 0.3},
            {"pos_label": False, "metric": "mcc", "response_method": "decision_function"},
            ZONE,
        ],
        ids=str,
    )
    def test_an_assessment_is_nearly_the_same(self, options, n_rows):
        clf = ThresholdedClassifier(LogisticRegression(), **options).fit(*self.rows(n_rows))
        pickled = pickle.dumps(clf)
        assert len(pickled) < 30_000
        before, after = clf.assess(), pickle.loads(pickled).assess()
        width = np.ptp(before.interval)
        assert after.estimate == pytest.approx(before.estimate, abs=width / 4)
        assert np.ptp(after.interval) == pytest.approx(width, rel=0.25)
        assert after.baseline == pytest.approx(before.baseline)
        assert str(after).split(". ")[0] == str(before).split(". ")[0]

    @pytest.mark.parametrize("model", [LogisticRegression(), KNeighborsClassifier(15)], ids=type)
    def test_the_counts_at_the_threshold_are_exact(self, model):
        features, y = self.rows(2000)
        model = FrozenEstimator(model.fit(*self.rows(500, 1)))
        clf = ThresholdedClassifier(model).fit(features, y)
        tuned = pickle.loads(pickle.dumps(clf))._tuned(None, None, None)
        from_counts = confusion_matrix(tuned.sample.truth, clf.rule_.predict(tuned.sample.scores))
        assert np.array_equal(from_counts, confusion_matrix(y, clf.predict(features)))

    def test_drift_is_found_and_not_invented(self):
        loaded = pickle.loads(pickle.dumps(ThresholdedClassifier(LogisticRegression(), cv=0.5).fit(*self.rows(20_000))))
        assert sum(loaded.check_drift(self.rows(10_000, seed)[0]).changed for seed in range(1, 21)) <= 1
        drift = loaded.check_drift(self.rows(5000, 1, rate=0.4)[0])
        assert (drift.changed, drift.mix_explains) == (True, True)
        assert drift.positive_rate == pytest.approx(0.4, abs=0.03)

    def test_gains_that_all_rows_share_are_kept(self):
        clf = ExpectedGainClassifier(LogisticRegression(), {"tp": 4, "fp": -1}).fit(*self.rows(2000))
        assert pickle.loads(pickle.dumps(clf)).assess().estimate == pytest.approx(clf.assess().estimate, rel=0.03)

    def test_a_function_of_labels_is_served_unless_it_reads_their_order(self):
        clf = ThresholdedClassifier(LogisticRegression(), agreement).fit(*self.rows(300))
        low, high = pickle.loads(pickle.dumps(clf)).assess().interval
        assert low < clf.best_score_ < high
        clf = ThresholdedClassifier(LogisticRegression(), agreement_of_the_first).fit(*self.rows(300))
        with pytest.raises(ValueError, match="Pass X and y"):
            pickle.loads(pickle.dumps(clf)).assess()


def agreement_of_the_first(y_true, y_pred):
    return agreement(y_true[:100], y_pred[:100])
