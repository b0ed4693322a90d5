"""Which class is positive, and the advice that messages give."""

import re
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from plugin_threshold import (
    CostWeightedClassifier,
    Metric,
    OnlineThreshold,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
    assess_threshold,
    find_threshold,
    threshold_curve,
)
from tests import oracle

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

Y, ETA = oracle.calibrated(400)
X = np.log(ETA / (1 - ETA))[:, None]
ENTRY_POINTS = {
    "function": lambda y, s, metric, **options: find_threshold(y, s, metric, **options),
    "curve": lambda y, s, metric, **options: threshold_curve(y, s, {"m": metric}, **options),
    "assessment": lambda y, s, metric, **options: assess_threshold(y, s, metric, **options),
    "stream": lambda y, s, metric, **options: OnlineThreshold(metric, **options).update(y[:1], s[:1]).update(y, s),
    "estimator": lambda y, s, metric, **o: ThresholdedClassifier(LogisticRegression(), metric, **o).fit(X, y),
    "costs": lambda y, s, metric, **o: CostWeightedClassifier(LogisticRegression(), metric, cv=2, **o).fit(X, y),
    "online": lambda y, s, metric, **o: OnlineThresholdedClassifier(SGDClassifier(), metric, **o).fit(X, y),
}


@pytest.mark.parametrize("tune", ENTRY_POINTS.values(), ids=ENTRY_POINTS)
class TestEveryEntryPoint:
    @pytest.mark.parametrize(
        "scorer", [sk.make_scorer(sk.f1_score), sk.get_scorer("recall"), sk.make_scorer(Metric("jaccard"))], ids=str
    )
    def test_a_scorer_of_the_other_class_is_refused(self, tune, scorer):
        with pytest.raises(ValueError, match="pos_label=0 conflicts with the scorer, which judges the class 1"):
            tune(Y, -ETA, scorer, pos_label=0)

    @pytest.mark.parametrize("metric", ["f1", sk.f1_score])
    def test_the_labels_one_and_two_need_a_name_where_two_is_common(self, tune, metric):
        with pytest.raises(ValueError, match="pos_label=1 or pos_label=2"):
            tune(2 - Y, ETA, metric)
        tune(2 - Y, ETA, metric, pos_label=1)
        tune(Y + 1, ETA, metric)


@pytest.mark.parametrize("metric", [sk.make_scorer(sk.f1_score, pos_label=1), partial(sk.f1_score, pos_label=1)])
def test_a_metric_that_names_the_other_class_is_obeyed(metric):
    result = find_threshold(Y, -ETA, metric, pos_label=0)
    assert result.value == pytest.approx(sk.f1_score(Y, result.predict(-ETA)))


def test_a_count_of_fading_rows_is_refused():
    with pytest.raises(ValueError, match=r"is a count.*fade.*flag_rate"):
        OnlineThreshold("recall", constraints="pp <= 50", half_life=100).update(Y, ETA)
    online = OnlineThreshold("recall", constraints="flag_rate <= 0.125", half_life=1000).update(Y, ETA)
    assert online.predict(ETA).sum() == pytest.approx(50, abs=3)


def test_a_metric_serves_as_a_scorer():
    def scores(scoring, model=LogisticRegression(), y=Y):  # noqa: B008
        return cross_val_score(model, X, y, scoring=scoring, error_score="raise").tolist()

    assert scores(Metric("f1")) == scores(sk.make_scorer(Metric("f1"))) == pytest.approx(scores("f1"))
    assert scores(Metric("error_rate")) == pytest.approx(np.subtract(scores("accuracy"), 1))
    tuned, words = ThresholdedClassifier(LogisticRegression(), pos_label="fraud"), np.where(Y, "fraud", "ok")
    assert scores(Metric("f1"), make_pipeline(tuned), words) == scores(None, tuned, words)


def cost(y_true, y_pred):
    return np.sum(y_true != y_pred)


def branching_cost(fp, fn):
    return fp + (fn if fn < 10 else 2 * fn)


@pytest.mark.parametrize("metric", [cost, branching_cost, "fp + 2 * fn", Metric("fp + fn", average="macro")])
def test_the_call_that_is_suggested_for_a_cost_works(metric):
    with pytest.raises(ValueError, match="all-wrong") as refusal:
        find_threshold(Y, ETA, metric)
    name, average = re.search(r"Metric\((.*?)(?:, average='(\w+)')?, greater", str(refusal.value)).groups()
    definition = name.strip("'") if name.startswith("'") else globals()[name]
    suggested = Metric(definition, greater_is_better=False, average=average)
    assert suggested.average == getattr(metric, "average", None)
    assert 0 < find_threshold(Y, ETA, suggested).confusion.pp < 200


@pytest.mark.parametrize(
    ("name", "same"),
    [("dice", "f1"), ("iou", "jaccard"), ("tss", "informedness"), ("j_index", "youden"), ("dice_macro", "f1_macro")],
)
def test_other_fields_names(name, same):
    assert Metric(name) == Metric(same)


def test_the_equal_error_rate():
    fpr, tpr, _ = sk.roc_curve(Y, ETA, drop_intermediate=False)
    assert find_threshold(Y, ETA, "eer").value == pytest.approx(np.maximum(fpr, 1 - tpr).min())


@pytest.mark.parametrize(
    ("typed", "near"), [("lift", None), ("profit_macro", None), ("rmse", None), ("recal_marco", "recall_macro")]
)
def test_a_suggestion_is_near(typed, near):
    with pytest.raises(ValueError, match="Unknown metric") as refusal:
        Metric(typed)
    assert re.findall(r"Did you mean '(\w+)'", str(refusal.value)) == [near] * (near is not None)
