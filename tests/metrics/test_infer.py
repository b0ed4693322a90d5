"""A function of labels that depends only on the confusion matrix is searched as its formula, and no other is."""

import numpy as np
import pytest
from sklearn import metrics as skm
from sklearn.linear_model import LogisticRegression

from plugin_threshold import Metric, ThresholdedClassifier, assess_rule, assess_threshold, check_drift, find_threshold

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.random(1000) ** 3
Y = 1 * (RANDOM.random(1000) < SCORES)
AMOUNTS = RANDOM.lognormal(size=1000)
PROBABILITIES = RANDOM.dirichlet([1, 1, 1], 300)
CLASSES = (np.log(PROBABILITIES) + RANDOM.gumbel(size=(300, 3))).argmax(axis=1)
COSTS = np.array([[0, 1, 2], [1, 0, 1], [9, 3, 0]])


def with_counts(function):
    def of_labels(y, flagged):
        tn, fp, fn, tp = np.bincount(np.ravel(2 * y + flagged), minlength=4)
        return function(tp, fp, fn, tn)

    return of_labels


OF_COUNTS = {
    "a profit": lambda tp, fp, fn, tn: 12.5 * tp - 1.75 * (tp + fp) - 100,
    "F1 with guards": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn + 1e-7),
    "smoothed Dice": lambda tp, fp, fn, tn: (2 * tp + 1) / (2 * tp + fp + fn + 1),
    "two rates": lambda tp, fp, fn, tn: 0.3 * tp / (tp + fp) + 0.7 * tp / (tp + fn) - fp / (fp + tn),
    "a root": lambda tp, fp, fn, tn: 100 * np.sqrt(tp / (tp + fn) * tn / (tn + fp)),
    "a logarithm": lambda tp, fp, fn, tn: np.log((tp + 5) * (tn + 5) / (fp + 5) / (fn + 5)),
    "the lesser rate": lambda tp, fp, fn, tn: min(tp / (tp + fn), tn / (tn + fp)),
    "the lesser of precision and recall": lambda tp, fp, fn, tn: min(tp / max(tp + fp, 1), tp / (tp + fn)),
    "rescaled MCC": lambda tp, fp, fn, tn: (
        0.5 + (tp * tn - fp * fn) / max(np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)), 1) / 2
    ),
}


def best_by_brute_force(function):
    with np.errstate(all="ignore"):
        return np.nanmax([function(Y, 1 * (threshold <= SCORES)) for threshold in [*SCORES, 2]])


@pytest.mark.parametrize("name", OF_COUNTS)
def test_it_gets_the_exact_search_and_the_smooth_one(name):
    function = with_counts(OF_COUNTS[name])
    result = find_threshold(Y, SCORES, function)
    assert result.exact
    assert result.value == pytest.approx(best_by_brute_force(function))
    assert find_threshold(Y, SCORES, function, search="auto").search == "smooth"


@pytest.mark.parametrize("seed", range(10))
def test_random_ratios_are_found(seed):
    gains, weights = np.random.default_rng(seed).uniform(0.1, 5, (2, 4))
    function = with_counts(lambda *counts: (gains * [1, -1, -1, 1]) @ counts / (weights @ counts))
    result = find_threshold(Y, SCORES, function)
    assert (result.exact, result.value) == (True, pytest.approx(best_by_brute_force(function)))


def test_a_scorer_over_a_cost_table_is_assessed_as_its_formula_in_few_calls():
    calls = []

    def gain(y, flagged):
        calls.append(1)
        return (skm.confusion_matrix(y, flagged) * [[0, -1], [-5, 0]]).sum()

    ours = assess_threshold(Y, SCORES, skm.make_scorer(gain), search="auto")
    formula = assess_threshold(Y, SCORES, "-fp - 5 * fn", search="auto")
    assert (ours.threshold, *ours.interval) == pytest.approx((formula.threshold, *formula.interval))
    assert len(calls) < 80


def test_it_follows_a_new_positive_rate_though_it_takes_no_weights():
    new_scores = np.random.default_rng(1).choice(SCORES, 4000, p=np.where(Y, 1, 5) / np.where(Y, 1, 5).sum())
    ours = check_drift(Y, SCORES, new_scores, with_counts(lambda tp, fp, fn, tn: -fp - 5 * fn))
    formula = check_drift(Y, SCORES, new_scores, "-fp - 5 * fn")
    assert ours.rule.threshold == formula.rule.threshold != ours.old_rule.threshold


def test_the_rule_keeps_the_functions_name_and_asks_for_it_again():
    rule = find_threshold(Y, SCORES, with_counts(OF_COUNTS["a profit"])).rule
    assert rule.metric == "of_labels"
    with pytest.raises(ValueError, match="Pass the metric itself"):
        assess_rule(rule, Y, SCORES)


def test_an_estimator_smooths_it():
    X = np.log(SCORES)[:, None]
    ours = ThresholdedClassifier(LogisticRegression(), with_counts(OF_COUNTS["a profit"])).fit(X, Y)
    formula = ThresholdedClassifier(LogisticRegression(), "10.75 * tp - 1.75 * fp - 100").fit(X, Y)
    assert (ours.threshold_, ours.result_.search) == (formula.threshold_, "smooth")
    assert ours.assess().interval == pytest.approx(formula.assess().interval)


@pytest.mark.parametrize(
    "function",
    [
        lambda y, flagged: AMOUNTS @ (y * flagged) - 0.3 * flagged.sum(),
        lambda y, flagged: (AMOUNTS[: len(y)] if len(y) > 900 else np.ones(len(y))) @ (y * flagged) - flagged.sum() / 3,
        lambda y, flagged: (y & flagged).sum() - 0.3 * np.abs(np.diff(flagged)).sum(),
        lambda y, flagged: (y & flagged).sum() - 0.1 * flagged.sum() - 3 * max(0, flagged.sum() - 400),
        lambda y, flagged: 10 * (y & flagged).sum() - 5 * (flagged > y).sum() + 900 * (350 <= flagged.sum() <= 420),
    ],
    ids=["amounts", "amounts only on the real rows", "order", "a limit that only many rows reach", "a bonus"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_what_the_invented_rows_do_not_show_stays_a_black_box(function):
    result = find_threshold(Y, SCORES, function)
    assert result.search == "coarse-to-fine"
    assert result.value == pytest.approx(function(Y, result.predict(SCORES)))


def test_nor_is_a_function_misread_whose_weights_are_amounts():
    def saved(y, flagged, sample_weight=1):
        return np.sum(sample_weight * y * flagged) - 0.3 * flagged.sum()

    assert find_threshold(Y, SCORES, saved).exact
    result = find_threshold(Y, SCORES, saved, sample_weight=AMOUNTS)
    assert (result.exact, result.value) == (False, pytest.approx(saved(Y, result.predict(SCORES), AMOUNTS)))


@pytest.mark.parametrize("average", ["auto", "micro", "macro", "instance"])
def test_a_label_matrix(average):
    labels, scores = Y.reshape(-1, 4), SCORES.reshape(-1, 4)
    function = with_counts(OF_COUNTS["smoothed Dice"])
    ours = find_threshold(labels, scores, function, average=average, search="exhaustive")
    formula = "(2 * tp + 1) / (2 * tp + fp + fn + 1)"
    wanted = find_threshold(labels, scores, formula, average=average, search="exhaustive")
    assert (ours.exact, ours.value) == (True, pytest.approx(wanted.value))


@pytest.mark.parametrize(
    "metric",
    [
        Metric(lambda y, predicted: 7.5 * len(y) - COSTS[y, predicted].sum()),
        Metric(lambda y, predicted: COSTS[y, predicted].mean(), greater_is_better=False),
    ],
    ids=["a total gain", "a mean cost"],
)
def test_a_table_over_several_classes(metric):
    scores = PROBABILITIES @ [0, 1, 2]
    result = find_threshold(CLASSES, scores, metric, form="grades")
    edges = np.append(np.sort(scores), 9)
    decisions = [1 * (scores >= low) + (scores >= edges[at:, None]) for at, low in enumerate(edges)]
    least = min(COSTS[CLASSES, each].sum(axis=1).min() for each in decisions)
    assert (result.exact, COSTS[CLASSES, result.predict(scores)].sum()) == (True, least)

    found = assess_threshold(CLASSES, PROBABILITIES, metric)
    assert found.result.value == pytest.approx(metric(CLASSES, found.result.predict(PROBABILITIES)))
    assert found.interval[0] < found.result.value < found.interval[1]
