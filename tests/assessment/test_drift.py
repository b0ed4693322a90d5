import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from scipy.stats import binomtest, norm
from sklearn.metrics import f1_score, matthews_corrcoef, precision_score, recall_score

from plugin_threshold import DecisionRule, check_drift, find_threshold
from plugin_threshold._assessment.check_drift import drift_of
from plugin_threshold._evidence.mixture import _fit_at, design_effect
from plugin_threshold._evidence.tuned import rule_on_sample
from plugin_threshold._inputs.options import Options
from plugin_threshold._inputs.sample import Inputs
from plugin_threshold._tuning.read import read_for_tuning
from plugin_threshold._tuning.tune import tune

GAP = 2.0


def rows(n_rows, rate, seed, gap=GAP):
    random = np.random.default_rng(seed)
    y = (random.random(n_rows) < rate).astype(int)
    return y, random.normal(gap * y)


Y, SCORES = rows(2000, 0.1, 0)
SAME, MORE, FEWER = (rows(5000, rate, 1)[1] for rate in (0.1, 0.4, 0.02))


def true_f1(threshold, rate):
    tp, fp = rate * norm.sf(threshold - GAP), (1 - rate) * norm.sf(threshold)
    return 2 * tp / (tp + fp + rate)


def weights_for(rate, n_rows=1):
    return n_rows * np.where(Y, rate / Y.sum(), (1 - rate) / (1 - Y).sum())


def tuned_with(metric, **options):
    sample, plan = read_for_tuning(Inputs(Y, SCORES), Options(metric, **options))
    return rule_on_sample(sample, plan, tune(sample, plan), None, tuned_on_sample=True)


def says(drift, words):
    return any(words in warning for warning in drift.warnings)


@pytest.mark.parametrize(("new", "rate", "way"), [(MORE, 0.4, "risen"), (FEWER, 0.02, "fallen")])
def test_a_new_rate_is_found_and_the_new_rule_is_better(new, rate, way):
    drift = check_drift(Y, SCORES, new)
    assert drift.changed is True
    assert drift.mix_explains is True
    assert drift.positive_rate_interval[0] < rate < drift.positive_rate_interval[1]
    assert drift.old_rule == find_threshold(Y, SCORES, search="auto").rule
    before, after = (true_f1(rule.threshold, rate) for rule in (drift.old_rule, drift.rule))
    assert after > before + 0.02
    assert drift.interval[0] < before < drift.interval[1]
    assert drift.new_estimate == pytest.approx(true_f1(drift.rule.threshold, drift.positive_rate), abs=0.06)
    assert f"has {way}. Use the new rule." in str(drift).splitlines()[0]


def test_without_a_change_the_rule_stays():
    drift = check_drift(Y, SCORES, SAME)
    assert (drift.changed, drift.mix_explains, drift.warnings) == (False, True, [])
    assert (drift.rule, drift.new_estimate) == (drift.old_rule, drift.estimate)
    assert drift.old_positive_rate == Y.mean()


@pytest.mark.parametrize(("metric", "reference"), [("f1", f1_score), ("mcc", matthews_corrcoef)])
def test_values_and_rule_are_those_of_rows_weighted_to_the_rate(metric, reference):
    drift = check_drift(Y, SCORES, MORE, metric, rule=1.5, search="exhaustive")
    weight = weights_for(drift.positive_rate)
    assert drift.estimate == pytest.approx(reference(Y, SCORES >= 1.5, sample_weight=weight))
    others = [reference(Y, threshold <= SCORES, sample_weight=weight) for threshold in np.linspace(0.5, 2, 60)]
    assert reference(Y, drift.rule.predict(SCORES), sample_weight=weight) >= max(others) - 1e-12


@pytest.mark.parametrize("new", [SAME + SCORES.std() / 2, SAME - SCORES.std() / 2, 1.5 * SAME])
def test_other_changes_need_labels(new):
    drift = check_drift(Y, SCORES, new, constraints="recall >= 0.5")
    assert (drift.changed, drift.mix_explains, drift.targets) == (True, False, {"recall >= 0.5": "unclear"})
    assert drift.rule == drift.old_rule
    assert np.isnan([drift.estimate, *drift.interval, drift.new_estimate]).all()
    assert "labels are needed" in str(drift)
    assert "nan" not in str(drift)


def test_a_shift_of_the_logits_is_seldom_taken_for_a_new_rate_with_few_positives():
    def is_explained(seed):
        (y, scores), new = rows(400, 0.1, seed, 1.5), rows(3000, 0.1, 100 + seed, 1.5)[1]
        return check_drift(y, expit(scores), expit(new + 0.55), rule=0.8, search="exhaustive").mix_explains

    assert sum(map(is_explained, range(20))) <= 8


def test_percentages_are_named_as_another_scale():
    drift = check_drift(Y, expit(SCORES), 100 * expit(SAME), rule=DecisionRule(0.8, response_method="predict_proba"))
    assert not drift.mix_explains
    assert says(drift, "another scale")


@pytest.mark.parametrize(("n_labelled", "n_new", "gap"), [(300, 50_000, 2), (5000, 60, 2), (400, 3000, 0.4)])
def test_false_alarms_are_rare_and_the_interval_covers(n_labelled, n_new, gap):
    drifts = [
        check_drift(*rows(n_labelled, 0.1, seed, gap), rows(n_new, 0.1, 1000 + seed, gap)[1], rule=1.0)
        for seed in range(50)
    ]
    assert sum(drift.changed for drift in drifts) <= 4
    assert sum(low <= 0.1 <= high for low, high in (drift.positive_rate_interval for drift in drifts)) >= 44


def test_groups_are_not_taken_for_independent_rows():
    def grouped(seed):
        y, scores = rows(2000, 0.2, seed)
        return y, scores + np.random.default_rng([seed, 1]).normal(0, 0.6, 40).repeat(50)

    def alarms(groups):
        cases = ((*grouped(seed), grouped(100 + seed)[1]) for seed in range(20))
        return sum(check_drift(*case, rule=1.0, groups=groups, search="exhaustive").changed for case in cases)

    assert alarms(np.arange(40).repeat(50)) <= 2
    assert alarms(None) >= 6


def test_copies_of_rows_in_a_group_count_once():
    cells, examples = np.random.default_rng(0).integers(6, size=500).repeat(4), np.arange(2000)
    assert design_effect(cells, np.ones(2000), examples, examples // 4) == pytest.approx(4, rel=0.01)


def test_rows_that_were_held_out_twice_count_once():
    once = replace(tuned_with("f1"), tuned_on_sample=False)
    twice = replace(once.sample, row_ids=np.arange(len(Y))).take(np.tile(np.arange(len(Y)), 2))
    intervals = [drift_of(each, SAME, 0.95, 0).positive_rate_interval for each in (once, replace(once, sample=twice))]
    assert intervals[1] == pytest.approx(intervals[0], abs=1e-3)


def test_weights_restore_the_rate_of_rows_that_were_sampled_by_class():
    kept = (Y == 1) | (np.arange(len(Y)) % 4 == 0)
    drift = check_drift(Y[kept], SCORES[kept], SAME, rule=1.5, sample_weight=np.where(Y[kept], 1, 4))
    assert not drift.changed
    assert drift.old_positive_rate == pytest.approx(Y.mean(), abs=0.005)
    unweighted = check_drift(Y[kept], SCORES[kept], SAME, rule=1.5)
    assert unweighted.changed
    assert says(check_drift(Y, SCORES, SAME, rule=1.5, sample_weight=1 + 9 * Y), "amounts or costs")


@pytest.mark.parametrize("rate", [0.02, 0.3, 0.9])
def test_the_deviance_is_that_of_a_general_optimiser(rate):
    counts = np.array([[50, 30, 8, 0.5], [0.5, 4, 9, 12], [300, 250, 200, 90]])

    def deviance(free):
        negatives, positives = softmax(free.reshape(2, 4), axis=1)
        fitted = np.array([negatives, positives, (1 - rate) * negatives + rate * positives])
        return 2 * (counts * np.log(counts / counts.sum(axis=1, keepdims=True) / fitted)).sum()

    assert _fit_at(counts, logit([rate]))[0][0] == pytest.approx(minimize(deviance, np.zeros(8)).fun, abs=1e-4)


def test_with_separated_classes_and_many_labels_the_interval_is_the_binomial_one():
    (y, scores), (unknown, new) = rows(50_000, 0.5, 0, gap=20), rows(500, 0.2, 1, gap=20)
    drift = check_drift(y, scores, new, rule=10.0)
    wilson = binomtest(unknown.sum(), 500).proportion_ci(method="wilson")
    assert drift.positive_rate_interval == pytest.approx(tuple(wilson), abs=0.004)
    assert (drift.changed, drift.estimate, drift.rule.threshold) == (True, 1, 10)


@pytest.mark.parametrize("rate", [0, 1])
def test_new_rows_of_one_class(rate):
    drift = check_drift(Y, SCORES, rows(5000, rate, 2)[1], rule=1.5)
    assert (drift.changed, drift.mix_explains) == (True, True)
    assert drift.positive_rate == pytest.approx(rate, abs=0.04)
    assert rate in drift.positive_rate_interval


@pytest.mark.parametrize("gap", [0, None])
def test_useless_scores_leave_the_rate_open(gap):
    scores, new = (np.ones(2000), np.ones(500)) if gap is None else (rows(2000, 0.1, 5, 0)[1], rows(500, 0.1, 6, 0)[1])
    drift = check_drift(Y, scores, new, rule=1.0)
    assert not drift.changed
    assert drift.positive_rate_interval == (0, 1)
    assert drift.positive_rate == pytest.approx(Y.mean(), abs=0.05)
    assert says(drift, "say little")


def test_two_distinct_scores_give_the_adjusted_count_and_cannot_be_checked():
    flagged, new = (SCORES > 1).astype(float), (MORE > 1).astype(float)
    drift = check_drift(Y, flagged, new, rule=0.5)
    tpr, fpr = flagged[Y == 1].mean(), flagged[Y == 0].mean()
    assert drift.positive_rate == pytest.approx((new.mean() - fpr) / (tpr - fpr), abs=0.003)
    assert says(drift, "too few different values")
    assert not check_drift(Y, flagged, new + 0.25, rule=0.5).mix_explains


def test_ties_may_be_rounded_differently():
    tied, new = (np.round(expit(scores), 1) for scores in (SCORES, SAME))
    assert not check_drift(Y, tied, new.astype(np.float32), rule=0.75).changed


def test_totals_and_counts_are_for_the_new_rows():
    drift = check_drift(Y, SCORES, MORE, "-(fp + 20 * fn)", rule=1.0, constraints="pp <= 1500")
    weight, flagged = weights_for(drift.positive_rate, 5000), SCORES >= 1
    assert drift.estimate == pytest.approx(-weight @ np.where(Y, 20 * ~flagged, flagged))
    assert "per 5,000 rows" in str(drift)
    assert drift.targets == {"pp <= 1500": "missed"}
    assert drift.rule.predict(MORE).sum() == pytest.approx(1500, rel=0.05)
    assert check_drift(Y, SCORES, SAME, "recall", constraints="pp <= 500").rule.predict(SAME).sum() == pytest.approx(
        500, rel=0.15
    )


def test_targets_are_judged_at_the_new_rate_and_met_by_the_new_rule():
    drift = check_drift(Y, SCORES, FEWER, "recall", rule=1.5, constraints=["precision >= 0.45", "fpr <= 0.2"])
    assert drift.targets == {"precision >= 0.45": "missed", "fpr <= 0.2": "met"}
    assert says(drift, "misses the target precision >= 0.45")
    assert precision_score(Y, drift.rule.predict(SCORES), sample_weight=weights_for(drift.positive_rate)) >= 0.45


def test_targets_out_of_reach_leave_the_rule_alone():
    with pytest.warns(UserWarning, match="No threshold meets"):
        drift = check_drift(Y, SCORES, FEWER, constraints=["precision >= 0.4", "recall >= 0.7"])
    assert drift.changed
    assert drift.rule == drift.old_rule
    assert says(drift, "cannot be met at the new positive rate")


def test_a_guarantee_of_recall_is_kept():
    tuned = tuned_with("f1", constraints="recall >= 0.7", confidence=0.95)
    assert says(drift_of(tuned, SAME - 1, 0.95, 0), "guarantee was for rows like the labelled ones")
    drift = drift_of(tuned, FEWER, 0.95, 0)
    found = int(drift.rule.predict(SCORES) @ Y)
    assert binomtest(found, Y.sum(), 0.7, alternative="greater").pvalue <= 0.05
    assert not says(drift, "guarantee")


def test_a_guarantee_of_precision_is_given_up_aloud():
    with pytest.warns(UserWarning, match="carries no guarantee"):
        drift = drift_of(tuned_with("recall", constraints="precision >= 0.6", confidence=0.9), MORE, 0.95, 0)
    assert says(drift, "carries no guarantee")
    assert recall_score(Y, drift.rule.predict(SCORES)) > recall_score(Y, drift.old_rule.predict(SCORES))


def test_a_rule_whose_constraints_are_dropped_is_not_quietly_made_trivial():
    rule = find_threshold(Y, SCORES, "recall", constraints="precision >= 0.5")
    with pytest.warns(UserWarning, match="trivial"):
        check_drift(Y, SCORES, MORE, rule=rule, constraints=[])


def test_an_undecided_zone_moves_with_the_rate():
    cost = "-(fp + fn + 0.2 * (up + un))"
    old = find_threshold(Y, SCORES, cost, form="abstain").rule
    drift = check_drift(Y, SCORES, MORE, rule=old, search="exhaustive")

    def value(low, high):
        is_undecided = (low <= SCORES) & (high > SCORES)
        return -weights_for(drift.positive_rate, 5000) @ np.where(is_undecided, 0.2, (high <= SCORES) != Y)

    assert drift.estimate == pytest.approx(value(*old.threshold))
    assert drift.interval[0] < drift.estimate < drift.interval[1]
    best = max(value(low, high) for low in np.linspace(0, 1, 30) for high in np.linspace(1, 3, 30))
    assert value(*drift.rule.threshold) >= best - 1e-9 > drift.estimate


def test_the_new_rule_keeps_the_fields_of_the_old():
    fields = {"classes": ["bad", "good"], "pos_label": "bad", "difference": True, "direction": "lower", "metric": "f2"}
    old = DecisionRule(-1.5, **fields, response_method="decision_function")
    y, scores, new = np.where(Y, "bad", "good"), *(np.column_stack([s, 2 * s]) for s in (SCORES, MORE))
    drift, plain = check_drift(y, scores, new, rule=old), check_drift(Y, SCORES, MORE, "f2", rule=1.5)
    assert drift.rule == DecisionRule(drift.rule.threshold, **fields, response_method="decision_function")
    assert drift.rule.threshold == pytest.approx(-plain.rule.threshold, abs=0.05)
    assert old.threshold == -1.5


@pytest.mark.parametrize("sign", [None, 1.5])
def test_low_scores_may_mean_yes(sign):
    drift = check_drift(Y, -SCORES, -MORE, rule=sign and -sign, direction="lower")
    plain = check_drift(Y, SCORES, MORE, rule=sign)
    assert drift.rule.direction == "lower"
    assert (drift.positive_rate, -drift.rule.threshold) == pytest.approx(
        (plain.positive_rate, plain.rule.threshold), abs=0.02
    )


@pytest.mark.usefixtures("black_boxes")
def test_a_function_of_labels_needs_weights():
    def hits(y_true, y_pred, sample_weight=None):
        return np.average(y_true == y_pred, weights=sample_weight)

    y, scores = Y[:400], SCORES[:400]
    called, named = (check_drift(y, scores, MORE, m, rule=1.5, search="exhaustive") for m in (hits, "accuracy"))
    assert (called.estimate, called.rule.threshold) == pytest.approx((named.estimate, named.rule.threshold))
    assert called.interval == pytest.approx(named.interval, abs=0.02)
    with pytest.raises(ValueError, match="Give the function a sample_weight parameter"):
        check_drift(y, scores, MORE, lambda y_true, y_pred: hits(y_true, y_pred), rule=1.5)


def test_the_result_pickles_without_rows():
    drift = check_drift(Y, SCORES, MORE, rule=1.5)
    stored = pickle.dumps(drift)
    assert len(stored) < 4000
    assert str(pickle.loads(stored)) == str(drift)
    edges = np.r_[-np.inf, drift._shares["edges"], np.inf]
    assert drift._shares["new"] == pytest.approx(np.histogram(MORE, edges)[0] / len(MORE))
    assert drift._shares["labelled"] == pytest.approx(np.histogram(SCORES, edges)[0] / len(SCORES))
    assert drift._shares["mix"] == pytest.approx(drift._shares["new"], abs=0.02)


def test_few_positives_get_a_caution():
    assert says(check_drift(Y[:150], SCORES[:150], SAME, rule=1.5), f"too few positives ({Y[:150].sum()})")


THREE = np.arange(2000) % 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"new_score": SAME[:10]}, r"too few new rows \(10\)"),
        ({"new_score": [], "rule": 1.0}, r"too few new rows \(0\)"),
        ({"y_true": np.arange(2000) < 3}, r"too few labelled rows of the class True \(3\)"),
        ({"new_score": np.r_[SAME, np.nan]}, "new_score is NaN at row 5000"),
        ({"new_score": np.ones((50, 3))}, r"new_score must .* got \(50, 3\)"),
        ({"y_score": SCORES[:-1]}, "y_true has 2000 rows but y_score has 1999"),
        ({"y_true": THREE}, "cannot serve 3 classes. Check one class against the rest"),
        ({"y_true": np.eye(3, dtype=int)[THREE]}, "cannot serve a label matrix"),
        ({"rule": DecisionRule([1, 2], classes=[0, 1, 2], form="grades")}, "cannot serve grades"),
        ({"rule": DecisionRule([1, 2], segments=["a", "b"])}, "cannot serve segments"),
        ({"rule": DecisionRule(0.5, response_method="predict_proba")}, "tuned on probabilities"),
        ({"rule": DecisionRule(0.5, classes=["a", "b"])}, "not one of the classes"),
        ({"rule": DecisionRule(0.5), "direction": "lower"}, "the rule's is 'higher'"),
        ({"groups": np.zeros(2000)}, "one group"),
        ({"level": 95}, "level must be"),
    ],
)
def test_bad_input_gets_a_clear_message(changes, message):
    with pytest.raises(ValueError, match=message):
        check_drift(**{"y_true": Y, "y_score": SCORES, "new_score": SAME} | changes)


@pytest.mark.parametrize(
    ("metric", "new_rate", "warning"), [("recall", 0.05, "has no targets"), ("f1", 1, "likelier cause")]
)
def test_a_new_rule_that_would_do_harm_is_withheld(metric, new_rate, warning):
    random = np.random.default_rng(0)
    y, new = random.random(2000) < 0.2, random.random(2000) < new_rate
    with pytest.warns(UserWarning, match=warning):
        drift = check_drift(y, random.normal(2 * y), random.normal(2 * new), metric, rule=1.5)
    assert drift.changed
    assert drift.rule.threshold == 1.5


def test_a_metric_that_does_not_depend_on_the_rate_keeps_its_rule():
    random = np.random.default_rng(0)
    for _ in range(5):
        y, new = random.random(1000) < 0.3, random.random(2000) < 0.1
        drift = check_drift(y, random.normal(2 * y), random.normal(2 * new), "balanced_accuracy", rule=1.0)
        assert (drift.changed, drift.rule.threshold) == (True, 1.0)
