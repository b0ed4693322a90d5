"""Judging a rule that was tuned earlier or chosen by hand, and the table of metrics."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as skm

from plugin_threshold import DecisionRule, Metric, assess_rule, assess_threshold, find_threshold
from plugin_threshold._evidence import resampling
from tests import oracle
from tests.stored.store_forms import CASES

Y, P = oracle.calibrated(1500)
FLAGS = P >= 0.3
RANDOM = np.random.default_rng(0)
SCORES = RANDOM.dirichlet([2, 1, 1], 400)
CLASS = (SCORES.cumsum(axis=1) < RANDOM.random((400, 1))).sum(axis=1)
LABELS = pd.DataFrame(1 * (RANDOM.random((400, 3)) < SCORES), columns=["c", "a", "b"])


def wilson(hits, level=0.95):
    return binomtest(int(np.sum(hits)), len(hits)).proportion_ci(level, method="wilson")


def rows_of(table):
    """Each row's three numbers, by its metric and any label or segment."""
    rows = zip(*table.values(), strict=True)
    return {(name, *part) if part and part[0] is not None else name: (v, lo, hi) for name, v, lo, hi, *part in rows}


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=25)
@given(st.lists(st.integers(0, 40), min_size=4, max_size=4), st.sampled_from([0.8, 0.95]), st.sampled_from([None, 2.5]))
def test_proportions_have_wilsons_intervals(counts, level, weight):
    counts = np.add(counts, [0, 0, 1, 1])
    y, flags = np.repeat([True, False, True, False], counts), np.repeat([True, True, False, False], counts)
    hits = {
        **{"sensitivity": flags[y], "specificity": ~flags[~y], "ppv": y[flags], "npv": ~y[~flags]},
        **{"flag_rate": flags, "accuracy": y == flags, "fn / (tp + fn)": ~flags[y]},
    }
    assessment = assess_rule(0.5, y, 1.0 * flags, "recall", level=level, sample_weight=weight)
    assert assessment.interval == pytest.approx(wilson(flags[y], level))
    for name, row in rows_of(assessment.table([*hits])).items():
        expected = (hits[name].mean(), *wilson(hits[name], level)) if len(hits[name]) else (np.nan,) * 3
        assert row == pytest.approx(expected, nan_ok=True)


def test_the_default_table():
    table = assess_rule(0.3, Y, P).table()
    assert list(pd.DataFrame(table)) == ["metric", "estimate", "low", "high"]
    assert table["metric"][:4] == ["sensitivity", "specificity", "ppv", "npv"]
    ratios = skm.class_likelihood_ratios(Y, FLAGS)
    assert table["estimate"][4:] == pytest.approx([*ratios, FLAGS.mean()])
    # Simel's interval for the logarithm of a likelihood ratio.
    (tn, fp), (fn, tp) = skm.confusion_matrix(Y, FLAGS)
    spread = 1.96 * np.sqrt(1 / tp - 1 / (tp + fn) + 1 / fp - 1 / (fp + tn))
    assert (table["low"][4], table["high"][4]) == pytest.approx(ratios[0] * np.exp([-spread, spread]), rel=0.02)


def test_a_ratio_with_no_false_alarms_is_infinite():
    value, low, high = rows_of(assess_rule(0.5, [0] * 50 + [1] * 50, [0] * 70 + [1] * 30).table())[
        "positive_likelihood_ratio"
    ]
    assert value == high == np.inf
    assert 5 < low < 40


def test_nothing_is_tuned(monkeypatch, tmp_path):
    rule = DecisionRule(0.3, classes=["fraud", "ok"], pos_label="fraud")
    rule.save(tmp_path / "rule.json")
    monkeypatch.setattr(resampling, "find_rule", None)
    for each in (rule, tmp_path / "rule.json", str(tmp_path / "rule.json")):
        assessment = assess_rule(each, np.where(Y, "fraud", "ok"), P)
        assert assessment.result.rule == rule
        assert assessment.estimate == assessment.result.value == pytest.approx(skm.f1_score(Y, FLAGS))
        assert assessment.baseline == pytest.approx(skm.f1_score(Y, P >= 0.5))
        assert "uning" not in str(assessment)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CASES)
def test_every_form_is_judged_by_its_own_metric(name):
    y, scores, options = CASES[name]
    result = find_threshold(y, scores, **options)
    assessment = assess_rule(
        result, y, scores, **{key: options[key] for key in options.keys() & {"segments", "ignore_label"}}
    )
    assert assessment.estimate == pytest.approx(result.value)
    assert assessment.result.confusion == result.confusion
    restored = pickle.loads(pickle.dumps(assessment))
    assert (str(restored), str(restored.table())) == (str(assessment), str(assessment.table()))


@pytest.mark.parametrize("metric", [Metric("fp + 5 * fn", greater_is_better=False), "-fp - 5 * fn", "error_rate"])
def test_a_recorded_cost_keeps_its_direction(metric):
    best = find_threshold(Y, P, metric)
    assert assess_rule(best, Y, P, baseline_threshold=0.99).gain > 0


def test_a_table_agrees_with_the_estimate_of_a_tuned_rule_and_survives_pickling():
    assessment = assess_threshold(Y, P, "mcc")
    assert rows_of(assessment.table("mcc"))["mcc"] == pytest.approx((assessment.estimate, *assessment.interval))
    assert pickle.loads(pickle.dumps(assessment)).table() == assessment.table()


def test_each_label():
    rule = DecisionRule([0.4, 0.3, 0.99], label_names=list(LABELS))
    flags, y = rule.predict(SCORES) == 1, LABELS.to_numpy() == 1
    rows = rows_of(
        assess_rule(rule, LABELS[["a", "b", "c"]], SCORES, "f1_macro").table(["recall", "precision", "f1_micro"])
    )
    assert rows["recall"][0] == pytest.approx(skm.recall_score(y, flags, average="macro"))
    assert rows["f1_micro"][0] == pytest.approx(skm.f1_score(y, flags, average="micro"))
    assert rows["recall", "a"] == pytest.approx((flags[y[:, 1], 1].mean(), *wilson(flags[y[:, 1], 1])))
    assert np.isnan(rows["precision", "b"]).all()


def test_targets_by_label_for_a_shared_threshold():
    targets = assess_rule(0.4, LABELS, SCORES, constraints={"c": "recall >= 0.6", "*": "recall >= 0.7"}).targets
    assert targets == {"c: recall >= 0.6": "met", "*: recall >= 0.7": "missed"}


def test_each_class():
    top = SCORES.argmax(axis=1)
    assessment = assess_rule(DecisionRule(class_weights=[1, 1, 1]), CLASS, SCORES, constraints="accuracy >= 0.9")
    assert (assessment.targets, assessment.verdict) == ({"accuracy >= 0.9": "missed"}, "bad")
    kappa = partial(skm.cohen_kappa_score, weights="linear")
    rows = rows_of(assessment.table({"right": "accuracy", "f1": "f1", "kappa": kappa}))
    assert rows["right"] == pytest.approx((np.mean(top == CLASS), *wilson(top == CLASS)))
    assert [rows["f1", k][0] for k in range(3)] == pytest.approx(skm.f1_score(CLASS, top, average=None))
    assert rows["kappa"][0] == pytest.approx(kappa(CLASS, top))


class TestSegments:
    def test_each_has_its_rows(self):
        segments = np.array(["n", "s", "new"])[np.arange(1500) % 3]
        rule = DecisionRule([0.2, 0.4], segments=["n", "s"], shared_threshold=0.3)
        with pytest.warns(UserWarning, match="never saw"):
            rows = rows_of(assess_rule(rule, Y, P, segments=segments).table("recall"))
        for name, own, threshold in (("n", "n", 0.2), ("s", "s", 0.4), ("new", "new", 0.3)):
            hits = P[(Y == 1) & (segments == own)] >= threshold
            assert rows["recall", name] == pytest.approx((hits.mean(), *wilson(hits)))

    @pytest.mark.parametrize("target", ["gap(recall) <= 0.05", "ratio(recall) >= 0.95", "each(recall) >= 0.6"])
    def test_noise_among_many_is_no_missed_target_and_a_real_difference_is(self, target):
        segments, equal = np.arange(1500) % 15, np.full(15, np.quantile(P[Y == 1], 0.39))
        for thresholds, status in ((equal, "unclear"), (np.r_[0.99, equal[1:]], "missed")):
            rule = DecisionRule(thresholds, segments=range(15))
            assert assess_rule(rule, Y, P, segments=segments, constraints=target).targets == {target: status}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("arguments", "options", "verdict"),
    [
        ((0.3, Y, P), {"baseline_threshold": 0.9}, "good"),
        ((0.5, Y, P), {}, "good"),
        ((0.3, Y, P), {"constraints": "recall >= 0.3"}, "good"),
        ((0.3, Y, P), {"constraints": f"recall >= {FLAGS[Y == 1].mean()}"}, "doubtful"),
        ((0.499, Y, P), {}, "doubtful"),
        ((0.3, Y[:40], P[:40]), {}, "doubtful"),
        ((0.3, Y, P), {"constraints": "recall >= 0.99"}, "bad"),
        ((0.8, Y, P), {}, "bad"),
        ((0.5, Y, 1 - P, "accuracy"), {}, "bad"),
    ],
)
def test_the_verdict(arguments, options, verdict):
    assert assess_rule(*arguments, **options).verdict == verdict


def test_a_guarantee_is_good():
    assessment = assess_threshold(Y, P, "precision", constraints="recall >= 0.8", confidence=0.9)
    assert (assessment.targets, assessment.verdict) == ({"recall >= 0.8": "unclear"}, "good")
    assert "guaranteed with 90% confidence" in str(assessment)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((DecisionRule(0.3), Y, P[1:]), "1500 rows but y_score has 1499"),
        ((DecisionRule(0.3), Y[:400], SCORES), "must have shape"),
        ((DecisionRule(0.3), np.where(Y, "a", "b"), P), "not one of the classes"),
        ((DecisionRule(0.3, response_method="predict_proba"), Y, 100 * P), "tuned on probabilities"),
        ((DecisionRule(0.3, metric="my_function"), Y, P), "Pass the metric itself"),
        ((DecisionRule([0.3], segments=["a"]), Y, P), "pass the segment"),
        ((DecisionRule(0.3), Y[:1], P[:1]), "more labelled rows"),
        ((0.3, CLASS, SCORES), "3 classes"),
        ((0.3, Y, P, "fp + fn"), "all-wrong"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        assess_rule(*arguments)


@pytest.mark.parametrize(("threshold", "scores"), [(0.3, 100 * P), (30, P)])
def test_scores_on_another_scale(threshold, scores):
    with pytest.warns(UserWarning, match="another scale"):
        assert "another scale" in assess_rule(threshold, Y, scores).warnings[0]


def test_a_trade_of_accuracy_is_explained():
    scores = np.random.default_rng(1).dirichlet([5, 1, 0.3], 1500)
    classes = (scores.cumsum(axis=1) < np.random.default_rng(2).random((1500, 1))).sum(axis=1)
    rule = DecisionRule(class_weights=1 / scores.mean(axis=0))
    before, after = np.mean(scores.argmax(axis=1) == classes), np.mean(rule.predict(scores) == classes)
    text = str(assess_rule(rule, classes, scores, "balanced_accuracy"))
    assert f"an accuracy of {after:.3f}, where taking the highest score gives {before:.3f}" in text
    assert "gives up" not in str(assess_rule(rule, classes, scores, "accuracy"))


def test_a_record_that_could_mislead_is_refused():
    def f1(y_true, y_pred):
        return skm.fbeta_score(y_true, y_pred, beta=3) ** 2

    for rule in (find_threshold(Y[:60], P[:60], f1), DecisionRule(0.3, metric="abs(recall - specificity)")):
        with pytest.raises(ValueError, match="Pass the metric itself"):
            assess_rule(rule, Y, P)


def test_a_target_with_no_rows_to_judge_it_is_unclear():
    assessment = assess_rule(DecisionRule(0.3), Y[Y == 0], P[Y == 0], constraints=["recall >= 0.9", "fpr <= 0.9"])
    assert (assessment.targets, assessment.verdict) == ({"recall >= 0.9": "unclear", "fpr <= 0.9": "met"}, "doubtful")
    assert "cannot be judged" in str(assessment)


def test_a_metric_of_one_kind_of_error_does_not_condemn_a_rule():
    assessment = assess_rule(0.6, Y, P, "recall")
    assert (assessment.verdict, "only one kind of error" in assessment.warnings[0]) == ("doubtful", True)
    assert assess_rule(0.6, Y, P, "recall", constraints="recall >= 0.05").verdict == "good"


def test_a_two_by_two_table_counts_as_its_rows():
    assessment = assess_rule(0.5, [1, 1, 0, 0], [1, 0, 1, 0], "recall", sample_weight=[80, 21, 30, 870])
    assert assessment.interval == pytest.approx(wilson(np.arange(101) < 80))


def test_a_threshold_chosen_by_hand_is_printed_as_it_is():
    assert "0.35491 or more" in str(assess_rule(0.35491, Y, P.round(1)))
