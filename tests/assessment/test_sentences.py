"""What is said about a rule is true of it."""

import re

import numpy as np
import pytest
from hypothesis import given
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from plugin_threshold import Metric, ThresholdedClassifier, assess_threshold, find_threshold
from tests import oracle

Y, ETA = oracle.calibrated(2000)
X = np.log(ETA / (1 - ETA))[:, None]


def printed(assessment):
    return re.search(r"score is (\S+) or more", str(assessment))[1]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(case=oracle.binary_cases())
def test_a_short_threshold_decides_every_row_as_the_real_one(case):
    y, scores, weight = case
    for metric in ("f1", "accuracy"):
        result = find_threshold(y, scores, metric, sample_weight=weight)
        short = result.rule._short_numbers(scores)
        for compared in (scores, scores.astype(np.float64)):
            np.testing.assert_array_equal(compared >= short, result.predict(scores))


def test_the_printed_threshold():
    assert printed(assess_threshold([0, 1] * 20, [0.1, 0.2] * 20)) == "0.15"
    grades = 1 + np.arange(2000) % 5
    nobody = assess_threshold(Y, grades, Metric("10*fp + fn", greater_is_better=False))
    assert (printed(nobody), nobody.result.confusion.pp) == ("5.01", 0)
    assert "That is no row here." in str(nobody)
    close = assess_threshold(Y, 0.5 + ETA / 1e6)
    np.testing.assert_array_equal(float(printed(close)) <= 0.5 + ETA / 1e6, close.result.predict(0.5 + ETA / 1e6))


def test_it_holds_for_the_rows_that_an_estimator_did_not_keep():
    y, eta = oracle.calibrated(150_000)
    features = np.log(eta / (1 - eta))[:, None]
    clf = ThresholdedClassifier(FrozenEstimator(LogisticRegression().fit(features, y))).fit(features, y)
    np.testing.assert_array_equal(
        clf.predict_proba(features)[:, 1] >= float(printed(clf.assess())), clf.predict(features)
    )


class TestTargets:
    clf = ThresholdedClassifier(LogisticRegression(), "recall", constraints=["precision >= 0.6", " fpr<50%"]).fit(X, Y)

    def test_a_missed_one_is_said_first(self):
        assessment = self.clf.assess(X + 1.5, Y)
        assert assessment.targets == {"precision >= 0.6": "missed", " fpr<50%": "met"}
        assert str(assessment).startswith("The target precision >= 0.6 is missed")
        assert assessment.warnings == [str(assessment).splitlines()[0]]
        assert "Tuning helped" not in str(assessment)

    def test_one_that_was_only_just_met_is_unclear(self):
        assert self.clf.assess().targets == {"precision >= 0.6": "unclear", " fpr<50%": "met"}
        assert assess_threshold(Y, ETA).targets == {}

    def test_one_on_each_label(self):
        labels, features = Y.reshape(-1, 4), X.reshape(-1, 4)
        clf = ThresholdedClassifier(LogisticRegression(), "f1_macro", constraints=["recall >= 0.7", "recall > 0.2"])
        assert clf.fit(features, labels).assess().targets == {"recall >= 0.7": "unclear", "recall > 0.2": "met"}
        assessment = clf.assess(features - [0, 0, 1.5, 0], labels)
        assert assessment.targets["recall >= 0.7"] == "missed"
        assert "label 2" in str(assessment).splitlines()[0]

    def test_a_count_is_not_missed_because_tuning_was_repeated_on_fewer_rows(self):
        assessment = assess_threshold(Y, ETA, "recall", constraints="pp <= 900")
        assert assessment.targets == {"pp <= 900": "unclear"}
        assert abs(int(re.search(r"expect about (\d+) per 2,000 rows", str(assessment))[1]) - 900) < 10


@pytest.mark.filterwarnings("ignore::UserWarning")
class TestWarnings:
    def test_those_of_tuning_are_kept_whatever_the_filters(self):
        assessment = assess_threshold(Y, ETA, "recall")
        assert assessment.warnings[0].startswith("The optimum of recall")
        assert (
            ThresholdedClassifier(LogisticRegression(), "recall")
            .fit(X, Y)
            .assess()
            .warnings[0]
            .startswith("The optimum")
        )
        assert assess_threshold(Y, ETA).warnings == []

    def test_they_stand_above_the_verdict_on_the_page(self):
        pytest.importorskip("matplotlib")
        page = assess_threshold(np.where(Y, "<churn>", "stay"), ETA, pos_label="stay", direction="higher").to_html()
        assert page.index("wrong way") < page.index("Predict &#x27;stay") < page.index("Untuned")
        assert "<churn>" not in page

    @pytest.mark.parametrize("constraints", [None, "recall >= 0.9"])
    @pytest.mark.parametrize("shape", [(-1,), (-1, 4)], ids=["binary", "multilabel"])
    def test_a_rule_no_better_than_a_constant_is_not_praised(self, shape, constraints):
        noise = np.random.default_rng(5).random(2000) ** (0.1 if constraints else 1)
        assessment = assess_threshold((1 - Y).reshape(shape), noise.reshape(shape), constraints=constraints)
        assert constraints or assessment.gain_interval[0] > 0
        assert "Tuning helped" not in str(assessment)
        assert any("ignoring the scores" in warning for warning in assessment.warnings)

    def test_nor_for_several_classes(self):
        random = np.random.default_rng(0)
        assessment = assess_threshold(random.choice(3, 300, p=[0.8, 0.1, 0.1]), random.random((300, 3)), "accuracy")
        assert assessment.gain_interval[0] > 0
        assert "Tuning helped" not in str(assessment)


def errors(y_true, y_pred):
    return -np.sum(y_true != y_pred)


@pytest.mark.parametrize(
    ("metric", "weight", "per"),
    [
        ("-fp - 5 * fn", None, "per 200 rows ("),
        ("-fp - 5 * fn", 3, "per 200 rows of total weight 600 ("),
        (errors, None, "per 200 rows ("),
        ("-(fp + 5 * fn) / n", None, None),
    ],
)
def test_a_total_says_of_how_many_rows(metric, weight, per):
    text = str(assess_threshold(Y[:200], ETA[:200], metric, sample_weight=weight))
    assert per in text if per else " per " not in text
