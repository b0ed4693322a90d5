"""Which class a score belongs to, on every entry point."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from plugin_threshold import (
    CostWeightedClassifier,
    DecisionRule,
    ExpectedGainClassifier,
    Metric,
    OnlineThreshold,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
    assess_threshold,
    find_threshold,
    point_estimate,
    threshold_curve,
)
from tests import oracle

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

Y, ETA = oracle.calibrated(600)
Z = np.log(ETA / (1 - ETA))
# A network's two outputs share a part that says nothing about the class.
LOGITS = np.c_[-Z / 2, Z / 2] + np.random.default_rng(1).normal(0, 3, (600, 1))
THREE = softmax(np.random.default_rng(2).normal(size=(300, 3)) * 2, axis=1)
CODES = (np.log(THREE) + np.random.default_rng(3).gumbel(size=THREE.shape)).argmax(axis=1)


class Passes(ClassifierMixin, BaseEstimator):
    """Returns X as its decision scores."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return X

    def predict(self, X):
        return self.classes_[X.argmax(axis=1)]


class TestTwoLogits:
    def test_count_by_their_difference(self):
        logits = [[3, 2], [1, 0], [-2, -1], [0, 1.5]]
        result = find_threshold([0, 0, 1, 1], logits)
        assert (result.value, result.rule.difference) == (1, True)
        assert result.predict(logits).tolist() == [0, 0, 1, 1]

    @pytest.mark.parametrize("pos_label", [0, 1])
    def test_on_every_entry_point(self, pos_label):
        own = Z if pos_label else -Z
        expected = find_threshold(Y, own, pos_label=pos_label).predict(own)
        frozen, options = FrozenEstimator(Passes().fit(LOGITS, Y)), {"search": "exhaustive", "pos_label": pos_label}
        stream = OnlineThreshold(**options).update(Y[:1], LOGITS[:1]).update(Y[1:], LOGITS[1:])
        clf = ThresholdedClassifier(Passes(), **options).fit(LOGITS, Y)
        online = OnlineThresholdedClassifier(frozen, **options).fit(LOGITS, Y)
        for tuned in (find_threshold(Y, LOGITS, **options), pickle.loads(pickle.dumps(stream)), clf, online):
            np.testing.assert_array_equal(tuned.predict(LOGITS), expected)
        for estimator in (clf, online):
            np.testing.assert_array_equal(estimator.decision_function(LOGITS) > 0, expected == 1)
            assert estimator.score(LOGITS, Y) == pytest.approx(Metric("f1")(Y, expected, pos_label=pos_label))
        curves = [threshold_curve(Y, scores, "f1", pos_label=pos_label)["f1"] for scores in (LOGITS, own)]
        np.testing.assert_allclose(*curves)
        assert assess_threshold(Y, LOGITS, **options).baseline == Metric("f1")(Y, 1 * (Z > 0), pos_label=pos_label)

    def test_are_calibrated_by_their_difference(self):
        clf = ExpectedGainClassifier(Passes(), {"tp": 1, "tn": 1}).fit(LOGITS, Y)
        assert np.abs(clf.predict_proba(LOGITS)[:, 1] - ETA).mean() < 0.05

    def test_on_dask(self):
        da = pytest.importorskip("dask.array")
        assert find_threshold(da.from_array(Y, 100), da.from_array(LOGITS, 100)) == find_threshold(Y, LOGITS)

    @pytest.mark.parametrize(
        "scores",
        [
            np.c_[1 - ETA, ETA],
            np.c_[1 - ETA, ETA].astype(np.float16),
            np.c_[np.floor(100 * (1 - ETA)) / 100, np.round(ETA, 2)],
            100 * np.c_[1 - ETA, ETA],
            log_softmax(LOGITS, axis=1),
            np.log2(np.c_[1 - ETA, ETA]),
            np.c_[-Z, Z],
            np.c_[0 * Z, Z],
            np.c_[1 - Z, Z],
        ],
    )
    def test_a_column_that_fixes_the_other_is_taken_alone(self, scores):
        assert find_threshold(Y, scores) == find_threshold(Y, scores[:, 1])

    def test_the_file_records_it(self, tmp_path):
        rule = find_threshold(Y, LOGITS).rule
        rule.save(tmp_path / "rule.json")
        content = json.loads((tmp_path / "rule.json").read_text())
        assert (content["format_version"], content["difference"]) == (3, True)
        assert DecisionRule.load(tmp_path / "rule.json") == rule != DecisionRule(rule.threshold, metric="f1")
        (tmp_path / "rule.json").write_text(json.dumps(content | {"format_version": 1}))
        with pytest.raises(ValueError, match="unknown field 'difference' for format_version 1"):
            DecisionRule.load(tmp_path / "rule.json")

    def test_a_rule_that_does_not_record_it_takes_the_column(self):
        np.testing.assert_array_equal(DecisionRule(0.3).predict(LOGITS), LOGITS[:, 1] >= 0.3)

    def test_a_change_of_shape_is_refused(self):
        with pytest.raises(ValueError, match="Pass both columns"):
            OnlineThreshold().update(Y, LOGITS).update(Y, LOGITS[:, 1])
        with pytest.raises(ValueError, match="the other column matters too"):
            OnlineThreshold().update([0, 1], np.zeros((2, 2))).update(Y, LOGITS)


def table(kind, names, scores):
    columns = dict(zip(names, scores.T, strict=True))
    if kind == "pandas":
        return pd.DataFrame(columns)
    columns = {str(name): column for name, column in columns.items()}
    return pytest.importorskip("polars").DataFrame(columns) if kind == "polars" else arrow().table(columns)


def arrow():
    return pytest.importorskip("pyarrow")


class TestNamedColumns:
    @pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
    @pytest.mark.parametrize(
        ("classes", "names"),
        [
            (["bobcat", "coyote", "gray_fox"], [".pred_bobcat", ".pred_coyote", ".pred_gray_fox"]),
            (["a", "a b", "b"], ["A (prob)", "A_B (prob)", "B (prob)"]),
            (["is_cat", "is_cow", "is_dog"], ["p_cat", "p_cow", "p_dog"]),
            ([10, 20, 30], [10, 20, 30]),
            ([0, 1, 2], [0, 1, 2]),
            ([-1, 1, 11], ["p-1", "p1", "p11"]),
            ([1.0, 2.0, 10.0], ["proba_1", "proba_2", "proba_10"]),
            (["good", "poor"], [".pred_good", ".pred_poor"]),
            (["fraud", "not fraud"], ["p_fraud", "p_not_fraud"]),
            ([False, True], ["p0", "p1"]),
            ([False, True], ["p_false", "p_true"]),
        ],
    )
    def test_are_matched_by_name(self, kind, classes, names):
        codes, scores = (CODES, THREE) if len(classes) == 3 else (Y, np.c_[1 - ETA, ETA])
        y, order = np.array(classes)[codes], np.roll(np.arange(len(names)), 1)
        shuffled, expected = table(kind, [names[i] for i in order], scores[:, order]), find_threshold(y, scores)
        assert find_threshold(y, shuffled) == expected
        np.testing.assert_array_equal(expected.predict(shuffled), expected.predict(scores))

    @pytest.mark.parametrize("names", [[0, 1, 2], ["V1", "V2", "V3"], ["column_0", "column_1", "column_2"], "zyx"])
    @pytest.mark.parametrize("classes", [[1, 2, 3], [0, 1, 2], ["a", "b", "c"]])
    def test_names_that_say_nothing_go_by_position(self, names, classes):
        y = np.array(classes)[CODES]
        assert find_threshold(y, pd.DataFrame(THREE, columns=list(names))) == find_threshold(y, THREE)

    @pytest.mark.parametrize("names", [["p_cow", "p_cat", "p_dgo"], ["dog", "x", "y"]])
    def test_names_that_contradict_their_position_are_refused(self, names):
        y = np.array(["cat", "cow", "dog"])[CODES]
        with pytest.raises(ValueError, match="only in part"):
            find_threshold(y, pd.DataFrame(THREE, columns=names))

    @pytest.mark.parametrize(("labels", "names"), [(["is_a", "is_b", "is_c"], ["p_a", "p_b", "p_c"]), ([7, 3, 5],) * 2])
    def test_of_labels(self, labels, names):
        matrix, scores = CODES[:, None] == np.arange(3), pd.DataFrame(THREE, columns=names).iloc[:, ::-1]
        result = find_threshold(pd.DataFrame(matrix, columns=labels), scores, "f1_macro")
        np.testing.assert_array_equal(result.predict(scores), find_threshold(matrix, THREE, "f1_macro").predict(THREE))

    @pytest.mark.parametrize("search", ["exhaustive", "auto"])
    @pytest.mark.parametrize("names", [["d", "a", "b", "c"], ["p_d", "p_a", "p_b", "p_c"]])
    def test_a_class_that_no_row_has_keeps_a_neutral_weight(self, names, search):
        scores = softmax(np.c_[np.full(300, -2.0), np.log(THREE)], axis=1)
        y, frame = np.array(["a", "b", "c"])[CODES], pd.DataFrame(scores, columns=names)
        result = find_threshold(y, frame, search=search)
        assert result.class_weights[3] == pytest.approx(np.median(result.class_weights[:3]))
        assert result.predict(pd.DataFrame([[0.7, 0.1, 0.1, 0.1]], columns=names)).tolist() == ["d"]

    def test_a_frozen_models_class_that_no_row_has_is_not_suppressed(self):
        logits, seen = np.log(THREE), CODES < 2
        clf = ThresholdedClassifier(FrozenEstimator(Passes().fit(logits, CODES))).fit(logits[seen], CODES[seen])
        assert clf.class_weights_[2] == pytest.approx(np.sqrt(clf.class_weights_[:2].prod()))

    @pytest.mark.parametrize("extra", [np.arange(300), np.full(300, 0.1)])
    def test_a_stray_column_is_not_taken_for_a_class(self, extra):
        frame = pd.DataFrame(THREE, columns=list("abc")).assign(id=extra)
        with pytest.raises(ValueError, match="has a column 'id', but no row has that class"):
            find_threshold(np.array(list("abc"))[CODES], frame)


SERIES, FRAME = pd.Series(Y), pd.DataFrame({"z": Z})
MOVED = pd.Series(ETA).sort_values()
GAINS = ExpectedGainClassifier(LogisticRegression(), {"tp": 3, "fp": -1})


@pytest.mark.parametrize(
    "call",
    [
        lambda: find_threshold(SERIES, MOVED),
        lambda: find_threshold(SERIES, ETA, sample_weight=MOVED),
        lambda: find_threshold(Y, pd.Series(ETA), groups=MOVED),
        lambda: threshold_curve(SERIES, MOVED),
        lambda: OnlineThreshold().update(SERIES, MOVED),
        lambda: Metric("f1")(SERIES, MOVED > 0.5),
        lambda: ThresholdedClassifier(LogisticRegression()).fit(FRAME, SERIES[::-1]),
        lambda: ThresholdedClassifier(LogisticRegression()).fit(FRAME, Y).score(FRAME, Y, MOVED),
        lambda: CostWeightedClassifier(LogisticRegression(), n_candidates=3).fit(FRAME, Y, MOVED),
        lambda: OnlineThresholdedClassifier(FrozenEstimator(LogisticRegression().fit(FRAME, Y))).fit(FRAME, Y, MOVED),
        lambda: GAINS.fit(FRAME, Y, gains={"tp": MOVED}),
        lambda: GAINS.fit(FRAME, Y).predict(FRAME, gains=MOVED.to_frame("tp")),
    ],
)
def test_the_same_index_in_another_order_is_refused(call):
    with pytest.raises(ValueError, match="same index in another order"):
        call()


def test_another_index_is_not_questioned():
    assert find_threshold(pd.Series(Y, index=np.arange(600) * 2), pd.Series(ETA)) == find_threshold(Y, ETA)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_tensors_that_need_a_gradient(dtype):
    torch = pytest.importorskip("torch")
    scores = torch.tensor(ETA, dtype=getattr(torch, dtype), requires_grad=True)
    y, plain = torch.tensor(Y, dtype=scores.dtype), scores.detach().float().numpy()
    expected = find_threshold(Y, plain, sample_weight=plain)
    for given in (scores, list(scores)):
        result = find_threshold(y, given, sample_weight=given)
        np.testing.assert_array_equal(result.predict(given), expected.predict(plain))
    assert OnlineThreshold().update(y, scores, scores).threshold == result.threshold
    assert point_estimate(y.reshape(6, -1)).tolist() == point_estimate(Y.reshape(6, -1)).tolist()
    assert Metric("f1")(y, scores > 0.5) == Metric("f1")(Y, plain > 0.5)


class TestOnlyNegatives:
    scores, limit = np.arange(100.0), {"constraints": "fpr <= 0.05"}

    @pytest.mark.parametrize("search", ["exhaustive", "auto"])
    @pytest.mark.parametrize(("only", "positive"), [(0, 1), (False, True), (1, -1), ("normal", "attack")])
    def test_a_limit_on_false_alarms_needs_no_positives(self, only, positive, search):
        result = find_threshold([only] * 100, self.scores, "flag_rate", pos_label=positive, search=search, **self.limit)
        assert result.predict(self.scores).tolist() == [only] * 95 + [positive] * 5

    def test_with_confidence(self):
        # The chance of at most 1 false alarm in 100, at a true rate of 0.05, is 0.037; that of at most 2 is 0.118.
        options = {"pos_label": 1, "confidence": 0.95, "sample_weight": 2.0, **self.limit}
        assert find_threshold(np.zeros(100), self.scores, "flag_rate", **options).confusion.fp == 2 * 1

    def test_on_other_entry_points(self):
        y, X = np.zeros(100, int), self.scores[:, None]
        frozen = FrozenEstimator(LogisticRegression().fit([[0], [99]], [0, 1]))
        clf = ThresholdedClassifier(frozen, "flag_rate", response_method="decision_function", **self.limit)
        assert clf.fit(X, y).predict(X).sum() == 5
        assessment = assess_threshold(y, self.scores, "flag_rate", pos_label=1, **self.limit)
        assert assessment.interval[0] < 0.05 < assessment.interval[1]
        assert not any("too few" in warning for warning in assessment.warnings)
        assert threshold_curve(y, self.scores, "fpr", pos_label=1)["fpr"][95] == 0.05

    def test_only_positives_settle_a_recall_target(self):
        metric = Metric("flag_rate", greater_is_better=False)
        assert find_threshold([1] * 100, self.scores, metric, constraints="recall >= 0.9", pos_label=1).value == 0.9

    @pytest.mark.parametrize("metric", ["f1", "recall", "accuracy"])
    def test_a_metric_that_needs_positives_is_still_refused(self, metric):
        with pytest.raises(ValueError, match=r"only one class.*metric='flag_rate'"):
            find_threshold(np.zeros(100), self.scores, metric, pos_label=1, **self.limit)


def test_probabilities_that_round_to_one_are_questioned_without_a_model():
    with pytest.warns(UserWarning, match="log odds"):
        find_threshold(Y, expit(20 * Z + 70))
    with pytest.warns(UserWarning, match="log odds"):
        OnlineThreshold().update(Y, expit(20 * Z + 70)).predict([0.5])
    assert find_threshold(Y, np.round(np.minimum(4 * ETA, 1), 1)).threshold > 0.9  # votes are not rounded
