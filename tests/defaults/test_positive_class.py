"""The positive class is named, conventional, beside the point or clearly the rarer. Any other is refused."""

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import cross_val_score

from plugin_threshold import (
    DecisionRule,
    Metric,
    OnlineThreshold,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
    find_threshold,
)
from plugin_threshold.linear import MetricSGDClassifier
from tests.defaults.cases import ESTIMATORS, EVEN_S, EVEN_Y, FUNCTIONS, S, X, Y

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
each_function = pytest.mark.parametrize("flags", FUNCTIONS.values(), ids=FUNCTIONS)
each_estimator = pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)
CONVENTIONAL = [
    ("Yes", "no"),
    ("yes", "No"),
    ("Y", "n"),
    ("TRUE", "false"),
    ("Positive", "negative"),
    (1, -1),
    ("1", "0"),
]


@each_function
@pytest.mark.parametrize(("sought", "other"), [("fraud", "ok"), (1, 2)])
def test_a_common_last_label_is_refused_until_one_is_named(flags, sought, other):
    labels = np.where(Y, sought, other)
    with pytest.raises(ValueError, match=f"pos_label={sought!r} or pos_label={other!r}"):
        flags(labels, S)
    assert np.array_equal(flags(labels, S, pos_label=sought), flags(Y, S))


@each_estimator
def test_so_it_is_by_an_estimator(make):
    labels = np.where(Y, "fraud", "ok")
    with pytest.raises(ValueError, match="pos_label='fraud' or pos_label='ok'"):
        make().fit(X, labels)
    predicted = make(pos_label="fraud").fit(X, labels).predict(X)
    assert sk.f1_score(Y, predicted == "fraud") > 0.6


@each_function
def test_even_classes_are_refused(flags):
    with pytest.raises(ValueError, match="pos_label='cancer' or pos_label='healthy'"):
        flags(np.where(EVEN_Y, "cancer", "healthy"), EVEN_S)


def test_an_estimator_takes_even_classes_only_for_plain_f1():
    features, labels = EVEN_S[:, None], np.where(EVEN_Y, "cancer", "healthy")
    assert ThresholdedClassifier(LogisticRegression()).fit(features, labels).rule_.pos_label == "healthy"
    for goal in ({"metric": "f2"}, {"constraints": "sensitivity >= 0.9"}):
        with pytest.raises(ValueError, match="pos_label='cancer'"):
            ThresholdedClassifier(LogisticRegression(), **goal).fit(features, labels)
    screen = ThresholdedClassifier(LogisticRegression(), constraints="sensitivity >= 0.9", pos_label="cancer")
    assert sk.recall_score(EVEN_Y, screen.fit(features, labels).predict(features) == "cancer") > 0.89


@pytest.mark.parametrize(("positive", "negative"), CONVENTIONAL)
def test_a_conventional_pair_names_it_however_common_it_is(positive, negative):
    labels, expected = np.where(~Y, positive, negative), find_threshold(~Y, 1 - S)
    by_class = {negative: S, positive: 1 - S}
    for scores in (1 - S, np.column_stack([by_class[label] for label in sorted(by_class)])):
        result = find_threshold(labels, scores)
        assert (result.rule.pos_label, result.threshold) == (positive, expected.threshold)
    assert DecisionRule(0.5, classes=sorted(by_class)).predict([0.9]).tolist() == [positive]
    assert Metric("recall")(labels, np.where(S < 0.5, positive, negative)) == sk.recall_score(~Y, S < 0.5)


@each_function
def test_yes_is_positive_although_it_sorts_first(flags):
    assert np.array_equal(flags(np.where(Y, "Yes", "no"), S), flags(Y, S))


@each_estimator
def test_so_it_is_for_an_estimator(make):
    predicted = make().fit(X, np.where(Y, "Yes", "no")).predict(X)
    assert sk.f1_score(Y, predicted == "Yes") == pytest.approx(sk.f1_score(Y, make().fit(X, Y).predict(X)), abs=0.03)


@each_function
@pytest.mark.parametrize(("rare", "common"), [("spam", "ham"), (2, 1)])
def test_a_rare_last_label_is_taken_quietly(flags, rare, common):
    assert np.array_equal(flags(np.where(Y, rare, common), S), flags(Y, S))


def test_it_is_not_needed_where_nothing_depends_on_it():
    labels, both = np.where(Y, "fraud", "ok"), np.column_stack([S, 1 - S])
    assert find_threshold(labels, both, "mcc").value == pytest.approx(find_threshold(Y, S, "mcc").value)
    assert ThresholdedClassifier(LogisticRegression(), "mcc").fit(X, labels).best_score_ > 0.5
    for scores, options in ((S, {}), (both, {"constraints": "recall >= 0.5"})):
        with pytest.raises(ValueError, match="pos_label='fraud'"):
            find_threshold(labels, scores, "mcc", **options)
    with pytest.raises(ValueError, match="pos_label='fraud'"):
        find_threshold(labels, both, Metric("fp + fn + 0.2 * up", greater_is_better=False), form="abstain")


def test_weights_show_the_rarer_class_only_in_a_table_of_counts():
    scores, labels = np.repeat([1, 2, 3, 4], 2), ["ham", "spam"] * 4
    assert find_threshold(labels, scores, sample_weight=[90, 1, 50, 3, 9, 8, 2, 20]).rule.pos_label == "spam"
    with pytest.raises(ValueError, match="pos_label='fraud'"):
        find_threshold(np.where(Y, "fraud", "ok"), S, sample_weight=np.where(Y, 100, 1))


def test_a_first_batch_must_show_the_rarer_class():
    labels = np.where(Y, "fraud", "ok")
    for learner in (OnlineThresholdedClassifier(SGDClassifier()), MetricSGDClassifier()):
        with pytest.raises(ValueError, match="pos_label='fraud'"):
            learner.partial_fit(X[:4], labels[:4], classes=["fraud", "ok"])
    online = OnlineThreshold().update(["ok"], [0.1])
    with pytest.raises(ValueError, match="pos_label='fraud'"):
        online.update(["fraud"], [0.9])


def test_a_metric_on_labels_follows_the_same_rule():
    labels, predicted = np.where(Y, "fraud", "ok"), np.where(S > 0.4, "fraud", "ok")
    with pytest.raises(ValueError, match="pos_label='fraud'"):
        Metric("f1")(labels, predicted)
    assert Metric("f1")(labels, predicted, pos_label="fraud") == sk.f1_score(Y, S > 0.4)
    assert Metric("mcc")(labels, predicted) == pytest.approx(sk.matthews_corrcoef(Y, S > 0.4))


def test_a_scorer_takes_the_class_that_the_estimator_settled():
    features, labels = EVEN_S[:, None], np.where(EVEN_Y, "one", "two")
    tuned = ThresholdedClassifier(LogisticRegression())
    by_metric = cross_val_score(tuned, features, labels, scoring=Metric("f1"), error_score="raise")
    assert by_metric.tolist() == cross_val_score(tuned, features, labels).tolist()


@pytest.mark.parametrize("name", ["thresholded", "expected_gain", "online"])
@pytest.mark.parametrize("pos_label", [None, "Yes"])
def test_a_frozen_model_of_a_conventional_pair(name, pos_label):
    def frozen(y, **options):
        model = FrozenEstimator(LogisticRegression().fit(X, y))
        return ESTIMATORS[name](**options).set_params(estimator=model).fit(X, y)

    predicted = frozen(np.where(Y, "Yes", "no"), pos_label=pos_label).predict(X)
    assert np.mean((predicted == "Yes") == frozen(Y).predict(X)) > 0.995


@pytest.mark.parametrize("first", [False, True])
def test_a_conventional_pair_may_arrive_one_row_at_a_time(first):
    y, online = np.r_[first, first, Y[:30]], OnlineThreshold()
    for label, score in zip(np.where(y, "Yes", "no"), S, strict=False):
        online.update([label], [score])
    assert (online.rule.pos_label, online.threshold) == ("Yes", find_threshold(y, S[:32]).threshold)
