from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score

from plugin_threshold import (
    InfeasibleError,
    Metric,
    ThresholdedClassifier,
    assess_threshold,
    find_threshold,
    get_metric,
)
from plugin_threshold.forms import Abstain

pytestmark = pytest.mark.filterwarnings("ignore:The scores run the wrong way", "ignore:The best rule leaves every row")

_random = np.random.default_rng(0)
P = _random.beta(1, 2, 2000)
Y = 1 * (_random.random(2000) < P)
RULE_IN_AND_OUT = {"metric": "abstain_rate", "form": "abstain", "constraints": ["fnr <= 0.05", "fpr <= 0.05"]}
COST = Metric("fp + 5 * fn + 0.6 * (up + un)", greater_is_better=False)
# Each metric with its utility, and each constraint with its test, over tp, fp, fn, tn, up and un.
UTILITIES = {
    COST: lambda tp, fp, fn, tn, up, un: -(fp + 5 * fn + 0.6 * (up + un)),
    "abstain_rate": lambda *c: -(c[4] + c[5]) / sum(c),
    "precision": lambda tp, fp, *_: tp / (tp + fp) if tp + fp else 0,
    "npv": lambda tp, fp, fn, tn, *_: tn / (tn + fn) if tn + fn else 0,
    "(tp + tn) / (pp + pn)": lambda tp, fp, fn, tn, *_: (tp + tn) / (tp + fp + fn + tn) if tp + fp + fn + tn else 0,
    "g_mean": lambda tp, fp, fn, tn, up, un: (tp / (tp + fn + up) * tn / (tn + fp + un)) ** 0.5,
    Metric(lambda tp, fp, fn, up, un: tp - fp - (3 * fn if fn > up else fn) - un / 2): (
        lambda tp, fp, fn, tn, up, un: tp - fp - (3 * fn if fn > up else fn) - un / 2
    ),
}
TESTS = {
    "fnr <= 0.25": lambda tp, fp, fn, tn, up, un: 4 * fn <= tp + fn + up,
    "fpr <= 0.25": lambda tp, fp, fn, tn, up, un: 4 * fp <= fp + tn + un,
    "precision >= 0.6": lambda tp, fp, *_: 5 * tp >= 3 * (tp + fp) > 0,
    "specificity >= 0.5": lambda tp, fp, fn, tn, up, un: tn >= fp + un,
    "abstain_rate <= 0.3": lambda *c: 10 * (c[4] + c[5]) <= 3 * sum(c),
    "up + un >= 2": lambda *c: c[4] + c[5] >= 2,
}


def counts(y, decided, weight):
    return [int(weight[(decided == d) & (y == t)].sum()) for d in (1, 0, -1) for t in (1, 0)]


def check_against_brute_force(y, scores, weight, metric, constraints):
    rated = []
    for low, high in combinations_with_replacement([*np.unique(scores), np.inf], 2):
        each = counts(y, np.select([scores < low, scores >= high], [0, 1], -1), weight)
        if all(TESTS[text](*each) for text in constraints):
            rated.append((round(UTILITIES[metric](*each), 11), -each[4] - each[5]))
    options = {"form": "abstain", "constraints": constraints, "sample_weight": weight}
    if not rated:
        with pytest.raises(InfeasibleError):
            find_threshold(y, scores, metric, **options)
        return
    result = find_threshold(y, scores, metric, **options)
    ours = counts(y, result.predict(scores), weight)
    assert result.exact
    assert [*result.confusion, result.confusion.up, result.confusion.un] == ours
    assert all(TESTS[text](*ours) for text in constraints)
    assert (UTILITIES[metric](*ours), -ours[4] - ours[5]) == pytest.approx(max(rated))


@pytest.mark.parametrize("metric", UTILITIES, ids=str)
@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 8), st.integers(1, 3)), min_size=2, max_size=16),
    st.lists(st.sampled_from(list(TESTS)), unique=True, max_size=3),
)
def test_it_equals_brute_force_and_ties_go_to_fewer_undecided_rows(metric, rows, constraints):
    y, scores, weight = np.array(rows).T
    y[:2] = 0, 1
    check_against_brute_force(y, scores, weight, metric, constraints)


@pytest.mark.parametrize("metric", UTILITIES, ids=str)
@pytest.mark.parametrize("constraints", [[], ["abstain_rate <= 0.3", "fnr <= 0.25"]])
def test_it_equals_brute_force_on_more_scores(metric, constraints):
    check_against_brute_force(Y[:400], P[:400].round(2), np.ones(400), metric, constraints)


def test_true_probabilities_give_the_known_zone():
    # Reviewing beats clearing from 0.6 / 5, and beats flagging up to 1 - 0.6.
    assert find_threshold(Y, P, COST, form="abstain", search="auto").threshold == pytest.approx([0.12, 0.4], abs=0.03)


def test_both_guarantees_share_the_risk():
    result = find_threshold(Y, P, **RULE_IN_AND_OUT, confidence=0.9)
    for errors, n in ((result.confusion.fn, Y.sum()), (result.confusion.fp, (1 - Y).sum())):
        assert binom.cdf(errors, n, 0.05) <= 0.05 < binom.cdf(errors + 1, n, 0.05)


@pytest.mark.parametrize(
    ("labels", "form", "undecided"),
    [
        (np.array(["no", "yes"]), "abstain", "undecided"),
        (np.array([False, True]), "abstain", -1),
        (np.arange(2), Abstain("review"), "review"),
    ],
)
def test_the_label_of_undecided_rows(labels, form, undecided):
    result = find_threshold(labels[Y], P, COST, form=form)
    assert result.predict([0, 0.3, 1]).tolist() == [labels[0], undecided, labels[1]]
    assert COST(labels[Y], result.predict(P)) == pytest.approx(result.value)


def test_the_smaller_label_as_the_positive_one():
    ours, plain = (
        find_threshold(1 - Y, P, COST, form="abstain", pos_label=0),
        find_threshold(Y, P, COST, form="abstain"),
    )
    assert ours.confusion == plain.confusion
    assert ours.predict([0, 0.3, 1]).tolist() == [1, -1, 0]


def test_the_assessment_judges_each_side():
    assessment = assess_threshold(Y, P, **RULE_IN_AND_OUT)
    assert assessment.estimate == pytest.approx(assessment.result.value, abs=0.01)
    assert np.ptp(assessment.interval) == pytest.approx(1.1 * 3.92 * np.sqrt(0.25 / 2000), rel=0.15)
    assert assessment.targets == dict.fromkeys(RULE_IN_AND_OUT["constraints"], "unclear")
    assert "-1 from" in str(assessment)


X, CLASS = make_classification(900, n_informative=4, n_classes=3, random_state=0)
PROBABILITIES = LogisticRegression().fit(X, CLASS).predict_proba(X).round(2)


def by_threshold(weight):
    """For several classes: the threshold, the share that is kept, and the accuracy and macro F1 that it gives."""
    for threshold in np.unique(PROBABILITIES.max(axis=1)):
        decided = np.where(PROBABILITIES.max(axis=1) >= threshold, PROBABILITIES.argmax(axis=1), -1)
        accuracy = np.average((decided == CLASS)[decided >= 0], weights=weight[decided >= 0])
        f1 = f1_score(CLASS, decided, labels=range(3), average="macro", sample_weight=weight)
        yield np.average(decided >= 0, weights=weight), accuracy, f1


def test_several_classes_equal_brute_force():
    weight = 1 + np.arange(900) % 4
    kept, accuracy, f1 = np.transpose(list(by_threshold(weight)))
    for metric, constraint, best in (
        ("abstain_rate", "precision_micro >= 0.8", 1 - kept[accuracy >= 0.8].max()),
        ("precision_micro", "abstain_rate <= 0.3", accuracy[kept >= 0.7].max()),
        ("f1_macro", "precision_micro >= 0.8", f1[accuracy >= 0.8].max()),
        ("accuracy", "error_rate <= 0.1", (kept * accuracy)[kept * (1 - accuracy) <= 0.1].max()),
        (
            Metric("(fp + 0.3 * up) / n", average="micro", greater_is_better=False),
            None,
            (kept * (1 - accuracy) + 0.3 * (1 - kept)).min() / 3,
        ),
    ):
        result = find_threshold(
            CLASS, PROBABILITIES, metric, form="abstain", constraints=constraint, sample_weight=weight
        )
        assert (result.value, result.exact) == (pytest.approx(best), True)


def test_several_classes_with_a_guarantee():
    options = {"metric": "abstain_rate", "form": "abstain", "constraints": "precision_micro >= 0.75"}
    plain, sure = (find_threshold(CLASS, PROBABILITIES, **options, confidence=level) for level in (None, 0.95))
    assert sure.threshold > plain.threshold
    assert binom.sf(sure.confusion.tp.sum() - 1, sure.confusion.pp.sum(), 0.75) <= 0.05
    assert assess_threshold(CLASS, PROBABILITIES, **options).targets == {options["constraints"]: "unclear"}


@pytest.mark.parametrize("y", [CLASS, np.where(CLASS == 0, "yes", "no")])
def test_the_estimator_and_a_scorer_know_the_undecided_label(y):
    metric = "precision_micro" if y is CLASS else "precision"
    clf = ThresholdedClassifier(
        LogisticRegression(), metric, form="abstain", constraints=["abstain_rate <= 0.3", "recall >= 0.4"]
    )
    own, scored = (cross_val_score(clf, X, y, scoring=scoring, cv=2) for scoring in (None, get_metric(metric)))
    # The estimator's own score is a little lower where a fold misses a target.
    assert own == pytest.approx(scored, abs=0.01)
    assert (own <= scored).all()
    assert own.min() > 0.6


def test_leaving_every_row_undecided_is_pointed_out():
    with pytest.warns(UserWarning, match="leaves every row undecided"):
        find_threshold([1, 0], [1, 2], Metric("fp + fn", greater_is_better=False), form="abstain")


def test_an_impossible_budget_says_what_is_reachable():
    least = find_threshold(Y, P, **RULE_IN_AND_OUT).value
    with pytest.raises(InfeasibleError, match=f"lowest abstain_rate .* is {least:.6g}"):
        find_threshold(Y, P, COST, form="abstain", constraints=["fnr <= 0.05", "fpr <= 0.05", "abstain_rate <= 0.1"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"form": "auto"}, "counts undecided rows.*form='abstain'"),
        ({"y_true": 2 * Y - 1}, "-1 is one of the classes"),
        ({"y_true": np.c_[Y, Y], "y_score": np.c_[P, P]}, "labels, but these are multilabel"),
        ({"metric": lambda y_true, y_pred: np.mean(y_true[::2] == y_pred[::2])}, "function of labels"),
        ({"constraints": "abstain_rate <= 0.2", "confidence": 0.9}, "depends on both thresholds"),
        ({"constraints": ["recall >= 0.9", "specificity >= 0.9"]}, "lower threshold lies above"),
        ({"constraints": "precision >= 1.5"}, "highest precision reachable"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ValueError, match=message):
        find_threshold(**{"y_true": Y, "y_score": P} | RULE_IN_AND_OUT | changes)


def test_a_zone_as_the_baseline():
    assessment = assess_threshold(Y, P, COST, form="abstain", baseline_threshold=[0.1, 0.9])
    assert assessment.baseline == pytest.approx(COST(Y, np.select([P < 0.1, P >= 0.9], [0, 1], -1)))
