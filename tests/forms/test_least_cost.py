import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score

from plugin_threshold import ThresholdedClassifier, assess_threshold, find_threshold
from plugin_threshold.metrics import cost_matrix

COSTS = np.array([[0, 1, 4], [3, 0, 1], [20, 5, 0]])
_random = np.random.default_rng(0)
P = _random.dirichlet([3, 1.5, 0.5], 3000)
Y = (_random.random((3000, 1)) > P.cumsum(axis=1)).sum(axis=1)
BEST = COSTS[Y, (P @ COSTS).argmin(axis=1)].mean()


@pytest.mark.parametrize("search", ["exhaustive", "auto"])
def test_true_probabilities_give_the_class_of_least_expected_cost(search):
    result = find_threshold(Y, P, cost_matrix(COSTS), search=search)
    assert result.value == pytest.approx(COSTS[Y, result.predict(P)].mean())
    assert result.value == pytest.approx(BEST, abs=0.025)
    assert np.mean(result.predict(P) == (P @ COSTS).argmin(axis=1)) > 0.9


def test_offsets_correct_poor_calibration():
    skewed = P * [1, 1, 4] / (P @ [1, 1, 4])[:, None]
    untuned = COSTS[Y, (skewed @ COSTS).argmin(axis=1)].mean()
    assert find_threshold(Y, skewed, cost_matrix(COSTS)).value - BEST < (untuned - BEST) / 5


@pytest.mark.parametrize("metric", [cost_matrix(COSTS), "quadratic_kappa"], ids=str)
def test_no_single_offset_can_do_better(metric):
    weight = 1 + np.arange(3000) % 3

    def utility(offsets):
        decided = (offsets - P @ rule.costs).argmax(axis=1)
        if metric == "quadratic_kappa":
            return cohen_kappa_score(Y, decided, weights="quadratic", sample_weight=weight)
        return -np.average(COSTS[Y, decided], weights=weight)

    rule = (result := find_threshold(Y, P, metric, sample_weight=weight)).rule
    assert abs(utility(rule.class_offsets)) == pytest.approx(result.value)
    moves = np.concatenate([step * np.eye(3) for step in np.linspace(-1, 1, 21)])
    assert max(utility(rule.class_offsets + move) for move in moves) <= utility(rule.class_offsets) + 1e-12


def test_logits_get_class_weights():
    result = find_threshold(Y, np.log(P), cost_matrix(COSTS))
    assert result.rule.costs is None
    assert result.value < BEST + 0.1


@pytest.mark.parametrize("pos_label", ["a", "b"])
def test_two_classes_get_one_threshold(pos_label):
    y, metric = np.where(Y == 0, "a", "b"), cost_matrix([[0, 1], [4, 0]])
    result = find_threshold(y, np.c_[P[:, 0], 1 - P[:, 0]], metric, pos_label=pos_label)
    assert result.value == pytest.approx(min(np.mean(np.where(P[:, 0] >= t, 4 * (Y > 0), Y == 0)) for t in P[:, 0]))


def test_the_estimator_and_the_assessment():
    X, y = make_classification(600, n_informative=4, n_classes=3, random_state=0)
    clf = ThresholdedClassifier(LogisticRegression(), cost_matrix(COSTS)).fit(X, y)
    assert clf.score(X, y) == pytest.approx(-COSTS[y, clf.predict(X)].mean())
    assert np.array_equal(clf.decision_function(X).argmax(axis=1), clf.predict(X))
    assessment = assess_threshold(Y, P, cost_matrix(COSTS))
    assert assessment.baseline == pytest.approx(COSTS[Y, P.argmax(axis=1)].mean())
    assert assessment.gain_interval[0] > 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cost_matrix([[0, 1, 2], [1, 0, 1]]), "square table"),
        (lambda: cost_matrix([[0, np.nan], [1, 0]]), "finite number"),
        (lambda: find_threshold(Y, P, cost_matrix(np.eye(3))), "all-wrong predictions above"),
        (lambda: find_threshold(np.array(["low", "mid", "high"])[Y], P, "quadratic_kappa"), "order of the alphabet"),
        (lambda: find_threshold(np.eye(3)[Y], P, "linear_kappa"), "exactly one class"),
        (lambda: find_threshold(Y, P, "2 * linear_kappa"), "must stand alone"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


WORDS = np.array(["low", "mid", "high"])
SORTED, ORDERED = np.argsort(WORDS), pd.Categorical(WORDS[Y], WORDS, ordered=True)


@pytest.mark.parametrize(
    "costs",
    [
        pd.DataFrame(COSTS, WORDS, WORDS),
        pd.DataFrame(COSTS, columns=WORDS),
        pd.DataFrame(COSTS, "true " + WORDS.astype(object), "predicted " + WORDS.astype(object)).iloc[::-1],
    ],
)
@pytest.mark.parametrize("y", [WORDS[Y], ORDERED])
def test_a_frame_of_costs_is_matched_by_name(costs, y):
    result = find_threshold(y, P[:, SORTED], cost_matrix(costs))
    decided = pd.Categorical(result.predict(P[:, SORTED]), WORDS).codes
    assert result.value == pytest.approx(COSTS[Y, decided].mean()) == cost_matrix(costs)(y, WORDS[decided])
    assert result.value <= BEST


def test_a_frame_of_costs_for_two_classes():
    costs = cost_matrix(pd.DataFrame([[0, 1], [9, 0]], ["ok", "bad"], ["ok", "bad"]))
    assert costs(["ok", "bad", "bad", "ok"], ["ok", "ok", "bad", "ok"]) == 9 / 4


def test_costs_whose_order_is_unclear_are_refused():
    with pytest.raises(ValueError, match="Name both after the classes"):
        find_threshold(WORDS[Y], P, cost_matrix(pd.DataFrame(COSTS, [*"abc"], [*"abc"])))
    with pytest.raises(ValueError, match="frame whose rows and columns are named"):
        find_threshold(ORDERED, P, cost_matrix(COSTS))


def test_a_weighted_kappa_takes_the_order_of_a_categorical():
    clf = ThresholdedClassifier(LogisticRegression(), "quadratic_kappa").fit(P, pd.Series(ORDERED))
    expected = cohen_kappa_score(WORDS[Y], clf.predict(P), labels=WORDS, weights="quadratic")
    assert [clf.score(P, WORDS[Y]), clf.assess(P, ORDERED).estimate] == pytest.approx([expected] * 2)
    assert find_threshold(ORDERED, P[:, SORTED], "linear_kappa").value == pytest.approx(
        find_threshold(Y, P, "linear_kappa").value, abs=0.005
    )
