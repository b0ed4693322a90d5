"""Tuning and judging for a positive rate that is known, and is not that of the rows."""

import pickle

import numpy as np
import pytest
from scipy.stats import binom, norm
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_score

from plugin_threshold import (
    Confusion,
    DecisionRule,
    InfeasibleError,
    ThresholdedClassifier,
    assess_rule,
    assess_threshold,
    check_drift,
    compare_models,
    find_threshold,
    threshold_curve,
)
from plugin_threshold.metrics._constraints import read_constraints
from plugin_threshold.metrics._guarantee import _test_of

SHIFT = 2.5


def rows(seed, n_positive=300, n_negative=900):
    y = np.repeat([1, 0], [n_positive, n_negative])
    return y, np.random.default_rng(seed).normal(SHIFT * y)


def weights_for(y, rate, weight=1.0):
    share = np.average(y, weights=weight * np.ones(len(y)))
    return weight * np.where(y, rate / share, (1 - rate) / (1 - share))


def true_rates(threshold, rate):
    tp = rate * norm.sf(threshold - SHIFT)
    fp = (1 - rate) * norm.sf(threshold)
    return {"precision": tp / (tp + fp), "flag_rate": tp + fp, "npv": (1 - rate - fp) / (1 - tp - fp)}


@pytest.mark.parametrize("rate", [0.01, 0.8])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "mcc", "search": "smooth"},
        {"metric": f1_score},
        {"metric": "recall", "constraints": "pp <= 20"},
        {"segments": np.arange(1200) % 2},
        {"metric": "error_rate", "form": "abstain", "constraints": "abstain_rate <= 0.1"},
        {"sample_weight": np.arange(1200) % 3},
    ],
)
def test_it_equals_weighting_the_classes_by_hand(rate, options):
    y, scores = rows(0)
    result = find_threshold(y, scores, positive_rate=rate, **options)
    weight = weights_for(y, rate, options.get("sample_weight", 1.0))
    by_hand = find_threshold(y, scores, **options | {"sample_weight": weight})
    np.testing.assert_array_equal(result.threshold, by_hand.threshold)
    assert result.value == pytest.approx(by_hand.value)


def test_it_is_the_rate_of_the_positive_class_whichever_that_is():
    y, scores = rows(0)
    named = find_threshold(np.where(y, "fraud", "ok"), scores, pos_label="fraud", positive_rate=0.01)
    assert named.threshold == find_threshold(y, scores, positive_rate=0.01).threshold
    assert named.confusion.ap / named.confusion.n == pytest.approx(0.01)


def test_every_function_judges_at_that_rate():
    y, scores = rows(1)
    weight = weights_for(y, 0.02)
    result = find_threshold(y, scores, positive_rate=0.02)
    expected = f1_score(y, result.predict(scores), sample_weight=weight)
    saved = DecisionRule.from_dict(result.rule.to_dict())
    assert assess_rule(saved, y, scores).estimate == pytest.approx(expected)
    assert assess_rule(result.threshold, y, scores, positive_rate=0.02).estimate == pytest.approx(expected)
    assert assess_rule(saved, y, scores, positive_rate=0.25).estimate == pytest.approx(
        f1_score(y, saved.predict(scores))
    )
    assert threshold_curve(y, scores, "f1", positive_rate=0.02)["f1"].max() == pytest.approx(expected)
    assessment = assess_threshold(y, scores, positive_rate=0.02)
    assert assessment.estimate == pytest.approx(expected, abs=0.08)
    assert "positive rate of 2%" in str(assessment)
    assert compare_models(y, {"a": scores, "b": scores.round()}, positive_rate=0.02).results["a"].rule == result.rule


def test_a_known_rate_adds_no_doubt_to_the_intervals():
    y, scores = rows(0)
    table = assess_rule(1.5, y, scores, positive_rate=0.02).table(["ap / n"])
    assert [*table["low"], *table["high"]] == pytest.approx([0.02, 0.02])


def test_a_table_of_counts_is_judged_as_its_rows_are():
    y, scores = rows(0)
    (labels, places), counts = np.unique([y, scores.round(1)], axis=1, return_counts=True)
    of_rows = assess_threshold(y, scores.round(1), positive_rate=0.02)
    of_table = assess_threshold(labels, places, sample_weight=counts, positive_rate=0.02)
    assert of_table.interval == pytest.approx(of_rows.interval, abs=0.03)


def test_the_model_never_sees_it():
    X, y = make_classification(1500, weights=[0.7], random_state=0)
    plain = ThresholdedClassifier(LogisticRegression()).fit(X[:1000], y[:1000])
    clf = ThresholdedClassifier(LogisticRegression(), positive_rate=0.01).fit(X[:1000], y[:1000])
    np.testing.assert_array_equal(clf.estimator_.coef_, plain.estimator_.coef_)
    assert clf.threshold_ > plain.threshold_ + 0.2

    X, y = X[1000:], y[1000:]
    expected = f1_score(y, clf.predict(X), sample_weight=weights_for(y, 0.01))
    for each in (clf, pickle.loads(pickle.dumps(clf))):
        assert each.score(X, y) == pytest.approx(expected)
        assert each.assess(X, y).estimate == pytest.approx(expected)
        curve = each.threshold_curve("precision")
        assert curve["precision"][0] == pytest.approx(0.01)
        assert each.assess().estimate == pytest.approx(clf.best_score_, abs=0.1)


def test_drift_starts_from_that_rate():
    y, scores = rows(0, 1000, 3000)
    rule = find_threshold(y, scores, positive_rate=0.02).rule
    same = check_drift(y, scores, rows(1, 100, 4900)[1], rule=rule)
    assert same.old_positive_rate == pytest.approx(0.02)
    assert not same.changed
    risen = check_drift(y, scores, rows(1, 750, 4250)[1], rule=rule)
    assert risen.rule.positive_rate == pytest.approx(risen.positive_rate)
    assert risen.new_estimate == pytest.approx(find_threshold(y, scores, positive_rate=0.15).value, abs=0.03)
    assert risen.warnings == []


@pytest.mark.parametrize(
    ("metric", "name", "sign", "bound"),
    [("recall", "precision", 1, 0.3), ("recall", "flag_rate", -1, 0.08), ("specificity", "npv", 1, 0.995)],
)
def test_guarantees_miss_at_most_as_often_as_they_say(metric, name, sign, bound):
    constraint = f"{name} {'>=' if sign > 0 else '<='} {bound}"
    margins = []
    for seed in range(150):
        options = {"constraints": constraint, "confidence": 0.8, "positive_rate": 0.03}
        threshold = find_threshold(*rows(seed, 300, 1500), metric, **options).threshold
        margins.append(sign * (true_rates(threshold, 0.03)[name] - bound))
    assert np.mean(np.array(margins) < 0) <= 0.2
    # Nor is the guarantee far more careful than it must be.
    assert np.median(margins) < 0.3 * min(bound, 1 - bound)


@pytest.mark.parametrize(("n_positive", "n_negative"), [(20, 300), (150, 150), (300, 40)])
@pytest.mark.parametrize("rate", [0.01, 0.3])
@pytest.mark.parametrize("text", ["precision >= 0.05", "precision >= 0.5", "flag_rate <= 0.2"])
def test_the_exact_chance_of_passing_a_threshold_at_the_bound(n_positive, n_negative, rate, text):
    (constraint,) = read_constraints(text)
    tp, fp = np.indices((n_positive + 1, n_negative + 1)).reshape(2, -1)
    counts = Confusion(tp, fp, n_positive - tp, n_negative - fp)
    test = _test_of(constraint, counts, 0.05, (rate / n_positive, (1 - rate) / n_negative))
    passed = test.passed() if test.rate.is_monotone else test._p_value(test.successes, test.trials) <= 0.05
    bound = constraint.bound
    for recall in np.linspace(0.02, 1, 25):
        flagged_negatives = rate * recall * (1 - bound) / bound if constraint.at_least else bound - rate * recall
        fpr = np.clip(flagged_negatives / (1 - rate), 0, 1)
        if 0 < fpr < 1:
            assert passed @ (binom.pmf(tp, n_positive, recall) * binom.pmf(fp, n_negative, fpr)) <= 0.05


@pytest.mark.parametrize("constraint", ["precision >= 0.3", "flag_rate <= 0.05"])
def test_many_rows_get_the_guarantee_of_the_plain_sweep(constraint, monkeypatch):
    y, scores = rows(0, 5000, 25_000)
    options = {"constraints": constraint, "confidence": 0.95, "positive_rate": 0.02}
    pruned = find_threshold(y, scores, "recall", **options)
    monkeypatch.setattr("plugin_threshold.search._exhaustive.CELLS_TO_PRUNE", 10**9)
    assert find_threshold(y, scores, "recall", **options).threshold == pruned.threshold


def test_a_guarantee_counts_rows_and_not_their_weights():
    y, scores = rows(0, 100, 100)
    rule = find_threshold(y, scores, "recall", constraints="precision >= 0.5", positive_rate=0.001).rule
    assert precision_score(y, rule.predict(scores)) == 1
    with pytest.raises(InfeasibleError):
        find_threshold(y, scores, "recall", constraints="precision >= 0.5", positive_rate=0.001, confidence=0.9)


@pytest.mark.parametrize("rate", [0, 1, 2, -0.1, np.nan, "0.1", True])
def test_a_rate_outside_0_and_1_is_refused(rate):
    y, scores = rows(0)
    for call in (
        find_threshold,
        assess_threshold,
        threshold_curve,
        lambda *data, **more: assess_rule(0, *data, **more),
    ):
        with pytest.raises(ValueError, match="positive_rate must be a number strictly between 0 and 1"):
            call(y, scores, positive_rate=rate)


def test_it_needs_two_classes_and_labels():
    y, scores = rows(0)
    with pytest.raises(ValueError, match="positive_rate is for two classes"):
        find_threshold(np.c_[y, y], np.c_[scores, scores], positive_rate=0.1)
    with pytest.raises(ValueError, match="takes labels"):
        find_threshold(None, scores, "flag_rate", constraints="flag_rate <= 0.1", positive_rate=0.1)
    with pytest.raises(ValueError, match="shows the positive rate"):
        find_threshold(y, scores, population=scores, positive_rate=0.1)
    with pytest.raises(ValueError, match="each segment's own positive rate"):
        find_threshold(y, scores, constraints="each(flag_rate) <= 0.2", confidence=0.9, segments=y, positive_rate=0.1)


def test_a_recorded_rate_gives_way_where_rows_cannot_be_weighted():
    random = np.random.default_rng(0)
    p = random.beta(1, 3, 2000)
    y = random.random(2000) < p
    rule = find_threshold(y, p, positive_rate=0.05).rule
    flagged = rule.predict(p)
    assert assess_rule(rule, y[~y], p[~y], "fpr").estimate == pytest.approx(flagged[~y].mean())
    assert assess_rule(rule, y, p, "precision", population=p).estimate == pytest.approx(y[flagged].mean())
