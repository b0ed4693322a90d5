"""For a label matrix: the relative form, max_labels, targets by label, unknown cells, and exact micro averages."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from plugin_threshold import (
    DecisionRule,
    InfeasibleError,
    OnlineThreshold,
    ThresholdedClassifier,
    assess_threshold,
    find_threshold,
    get_metric,
    threshold_curve,
)
from plugin_threshold.forms import Relative
from tests import oracle

NAMES = ["spam", "toxic", "threat"]
_random = np.random.default_rng(0)
P = _random.beta(1, 3, (600, 3))
Y = 1 * (_random.random(P.shape) < P * [1, 1, 0.2])
CELLS = st.lists(
    st.tuples(*[st.integers(0, 1)] * 3, *[st.integers(0, 4)] * 3, st.integers(1, 3)), min_size=2, max_size=7
)


def table(rows):
    y, scores, weight = np.split(np.array(rows), [3, 6], axis=1)
    y[0, 0] = 1
    return y, scores / 4, weight.ravel()


def value(metric, average, y, flagged, weight, known=None):
    known = np.ones(y.shape, dtype=bool) if known is None else known
    if average == "instance":
        rows = [oracle.value(metric, oracle.counts(*row)) or 0 for row in zip(y, flagged, 1.0 * known, strict=True)]
        return np.average(rows, weights=weight * known.any(axis=1))
    parts = [oracle.counts(*label) for label in zip(y.T, flagged.T, weight * known.T, strict=True)]
    # A label that no row knows is left out of the average.
    parts = [part for part in parts if sum(part) > 0]
    return np.mean(
        [
            oracle.value(metric, part) or 0
            for part in (parts if average == "macro" else [np.sum(parts, axis=0).tolist()])
        ]
    )


def limited(scores, passed, fewest, most):
    given = np.zeros(scores.shape, dtype=bool)
    for row, (own, reached) in enumerate(zip(scores, passed, strict=True)):
        ranked = sorted(range(3), key=lambda label: (not reached[label], -own[label]))
        given[row, ranked[: np.clip(reached.sum(), fewest, most)]] = True
    return given


@pytest.mark.parametrize("metric", ["f1", "f2", "jaccard", "hamming_loss"])
@given(CELLS, st.booleans())
def test_a_threshold_per_label_is_exact_for_micro_ratios(metric, rows, is_constrained):
    y, scores, weight = table(rows)
    y[1] = 1
    sign, rules = -1 if metric in oracle.LOSSES else 1, [scores >= t for t in product(np.arange(6) / 4, repeat=3)]
    rules = [rule for rule in rules if not is_constrained or (2 * weight @ (rule * y) >= weight @ y).all()]
    result = find_threshold(
        y,
        scores,
        metric,
        per_label=True,
        search="exhaustive",
        sample_weight=weight,
        constraints=["recall >= 0.5"] * is_constrained,
    )
    assert result.exact
    assert sign * result.value == pytest.approx(max(sign * value(metric, "micro", y, rule, weight) for rule in rules))
    assert result.value == pytest.approx(value(metric, "micro", y, result.predict(scores), weight))


@pytest.mark.parametrize("average", ["micro", "macro", "instance"])
@given(CELLS, st.sampled_from([0, 0.5, 1]), st.integers(0, 1), st.integers(1, 3), st.integers(0, 2**21))
def test_relative_rules_limits_and_unknown_cells_equal_brute_force(average, rows, power, fewest, most, bits):
    y, scores, weight = table(rows)
    known = ((bits >> np.arange(y.size)) & (bits >> np.arange(y.size) + 1) & 1 == 0).reshape(y.shape)
    known[0, 0], top = True, scores.max(axis=1, keepdims=True)
    ratios = (scores / np.where(top > 0, top, 1) ** power).round(9)
    options = {"min_labels": fewest, "max_labels": most, "ignore_label": -100, "sample_weight": weight}
    result = find_threshold(np.where(known, y, -100), scores, "mcc", average=average, form=Relative(power), **options)
    rules = (limited(scores, ratios >= t, fewest, most) for t in [*np.unique(ratios), 2])
    assert result.exact
    assert result.value == pytest.approx(max(value("mcc", average, y, rule, weight, known) for rule in rules))
    assert result.value == pytest.approx(value("mcc", average, y, result.predict(scores), weight, known))


def test_the_power_is_tuned_and_kept_in_the_rule():
    y = 1 * (P.max(axis=1, keepdims=True) == P)
    result = find_threshold(y, P, "f1_samples", form="relative")
    assert (result.rule.form.power, result.value, result.exact) == (1, 1, False)
    assert find_threshold(sparse.csr_array(y), sparse.csr_array(P), "f1_samples", form="relative").rule == result.rule
    assert result.predict(np.zeros((1, 3))).sum() == 0
    assert "times the row's top score" in str(assess_threshold(y, P, "f1_samples", form="relative"))
    with pytest.raises(ValueError, match="takes probabilities"):
        result.predict(P - 0.5)


def test_a_grid_search_reaches_the_power():
    X, y = make_multilabel_classification(300, n_classes=4, allow_unlabeled=False, random_state=0)
    clf = ThresholdedClassifier(LogisticRegression(), "f1_samples", form=Relative(), max_labels=3, cv=2)
    best = GridSearchCV(clf, {"form__power": [0.25, 0.5]}, cv=2).fit(X, y).best_estimator_
    assert best.rule_.form.power == best.form.power
    assert np.array_equal(best.decision_function(X) > 0, best.predict(X))
    assert best.predict(X).sum(axis=1).max() == 3


def test_max_labels_keeps_the_highest_of_those_that_pass():
    rule = DecisionRule([0.9, 0.2, 0.2], max_labels=1)
    assert rule.predict([[0.8, 0.3, 0.5], [0.9, 0.9, 0.1]]).tolist() == [[0, 0, 1], [1, 0, 0]]
    curve = threshold_curve(Y, P, "flag_rate", max_labels=1)
    assert curve["flag_rate"].max() == pytest.approx(1 / 3)


@pytest.mark.parametrize("search", ["exhaustive", "auto"])
@pytest.mark.parametrize("metric", ["recall_macro", "recall_micro", "f1_samples"])
def test_targets_by_label(metric, search):
    targets = {"toxic": "precision >= 0.7", 0: ["precision >= 0.5"], "*": "precision >= 0.1"}
    result = find_threshold(pd.DataFrame(Y, columns=NAMES), P, metric, constraints=targets, search=search)
    assert (precision_score(Y, result.predict(P), average=None) >= [0.5, 0.7, 0.1]).all()
    if metric == "recall_macro" and search == "exhaustive":
        alone = (
            find_threshold(y, p, "recall", constraints=f"precision >= {b}")
            for y, p, b in zip(Y.T, P.T, (0.5, 0.7, 0.1), strict=True)
        )
        assert result.threshold.tolist() == [each.threshold for each in alone]


@pytest.mark.parametrize("metric", ["recall_macro", "recall_micro", "f1_samples"])
def test_labels_that_cannot_meet_their_target(metric):
    y = pd.DataFrame(Y * (P < [2, 0.5, 0.5]), columns=NAMES)
    with pytest.raises(
        InfeasibleError, match=r"2 labels .*: 'toxic', 'threat'\. For label 'toxic'.*on_infeasible='never'"
    ):
        find_threshold(y, P, metric, constraints="precision >= 0.6", per_label=True)
    assessment = assess_threshold(
        y, P, metric, constraints={"threat": "precision >= 0.7", "*": "precision >= 0.6"}, on_infeasible="never"
    )
    assert assessment.result.infeasible == ["toxic", "threat"]
    assert assessment.result.predict(np.full((1, 3), 1e300)).tolist() == [[1, 0, 0]]
    assert assessment.targets == {"threat: precision >= 0.7": "missed", "*: precision >= 0.6": "unclear"}
    assert "Never give 'toxic', 'threat'" in str(assessment)


@pytest.mark.parametrize("search", ["exhaustive", "auto"])
@pytest.mark.parametrize("spoil", [np.asarray, sparse.csr_array, lambda y: pd.DataFrame(y).astype("Int64")])
def test_unknown_cells_count_nowhere(spoil, search):
    known = np.arange(Y.size).reshape(Y.shape) % 4 > 0
    y, options = spoil(np.where(known, Y, np.nan)), {"metric": "mcc", "average": "macro", "search": search}
    result = find_threshold(y, P, ignore_label=np.nan, **options)
    assert result == find_threshold(y, np.where(known, P, 1 - P), ignore_label=np.nan, **options)
    assert result.confusion.n.tolist() == known.sum(axis=0).tolist()
    assessment = assess_threshold(y, P, "hamming_loss", ignore_label=np.nan)
    assert assessment.baseline == pytest.approx(np.mean(((P >= 0.5) != Y)[known]))
    assert np.mean(assessment.interval) == pytest.approx(assessment.estimate, abs=0.003)


def test_the_estimator_trains_each_label_on_its_known_rows():
    X, y = make_multilabel_classification(300, n_classes=3, random_state=0)
    known = np.arange(y.size).reshape(y.shape) % 4 > 0
    clf = ThresholdedClassifier(LogisticRegression(), ignore_label=-1).fit(X, np.where(known, y, -1))
    alone = LogisticRegression().fit(X[known[:, 1]], y[known[:, 1], 1])
    assert clf.predict_proba(X)[:, 1] == pytest.approx(alone.predict_proba(X)[:, 1])
    expected = f1_score(y[known], clf.predict(X)[known])
    assert [clf.score(X, np.where(known, y, -1)), clf.assess(X, np.where(known, y, -1)).estimate] == pytest.approx(
        [expected] * 2
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"constraints": {"spm": "recall >= 0.5"}}, "names the label 'spm'"),
        ({"constraints": {0: "recall >= 0.5"}, "per_label": False}, "threshold for each label"),
        ({"constraints": {0: "recall >= 0.5"}, "y_true": Y[:, 0], "y_score": P[:, 0]}, "label matrix"),
        ({"on_infeasible": "never", "form": "relative"}, "threshold for each label"),
        ({"min_labels": 2, "max_labels": 1}, "max_labels must be a whole number, at least 2"),
        ({"max_labels": 1, "y_true": Y[:, 0], "y_score": P[:, 0]}, "is for multilabel"),
        ({"max_labels": 1, "per_label": True, "constraints": "recall >= 0.5"}, "removes labels afterwards"),
        ({"ignore_label": 0}, "other than 0 and 1"),
        ({"y_true": np.where(Y, -100, 0)}, "ignore_label"),
        (
            {"ignore_label": -1, "metric": lambda y_true, y_pred: (y_true == y_pred).all(axis=1).mean()},
            "cannot leave out",
        ),
        ({"form": Relative(2)}, "from 0 to 1"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ValueError, match=message):
        find_threshold(**{"y_true": Y, "y_score": P} | changes)


@pytest.mark.parametrize("constraints", [{0: "recall >= 0.5"}, "gap(recall) <= 0.1"])
def test_a_stream_refuses_what_it_cannot_serve(constraints):
    with pytest.raises(ValueError, match=r"in batch|compares segments"):
        OnlineThreshold(constraints=constraints)


@pytest.mark.parametrize("per_label", [True, False])
@pytest.mark.parametrize("mark", [np.nan, pd.NA])
def test_a_label_that_is_never_known_is_left_out_of_the_average(per_label, mark):
    y = pd.DataFrame(np.c_[Y[:, :2], np.full(600, np.nan)], columns=NAMES).convert_dtypes()
    with pytest.warns(UserWarning, match="No row has a known label for 'threat'"):
        result = find_threshold(y, P, "f1_macro", ignore_label=mark, per_label=per_label)
    assert result.value == pytest.approx(find_threshold(Y[:, :2], P[:, :2], "f1_macro", per_label=per_label).value)


def test_a_scorer_leaves_out_the_estimators_unknown_cells():
    y = np.where(np.arange(Y.size).reshape(Y.shape) % 4, Y, np.nan)
    clf = ThresholdedClassifier(LogisticRegression(), "f1_macro", ignore_label=np.nan, cv=2)
    own, scored = (cross_val_score(clf, P, y, cv=KFold(2), scoring=each) for each in (None, get_metric("f1_macro")))
    assert own == pytest.approx(scored)
    with pytest.raises(ValueError, match=r"missing label.*ignore_label"):
        find_threshold(y, P)
