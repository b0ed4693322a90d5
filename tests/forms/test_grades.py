from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from plugin_threshold import DecisionRule, ThresholdedClassifier, assess_threshold, find_threshold, get_metric
from plugin_threshold.forms import Grades
from plugin_threshold.metrics import cost_matrix

pytestmark = pytest.mark.filterwarnings("ignore:The scores run the wrong way", "ignore:y_pred contains classes")

WORDS = np.array(["low", "medium", "high", "top"])
_random = np.random.default_rng(0)
X = _random.normal(size=(900, 3))
GRADE = np.digitize(X @ [1, 0.5, 0] + _random.normal(0, 0.7, 900), [-0.5, 1, 2])
SCORE = Ridge().fit(X, GRADE).predict(X)
ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5), st.integers(1, 3)), min_size=2, max_size=12)


def every_prediction(scores, n_grades=4):
    for thresholds in combinations_with_replacement([*np.unique(scores), np.inf], n_grades - 1):
        yield (scores[:, None] >= thresholds).sum(axis=1)


def kappa(y, predicted, weight, power):
    cells = np.bincount(4 * y + predicted, weight, 16).reshape(4, 4)
    distance = np.abs(np.subtract.outer(range(4), range(4)))
    costs = (distance > 0) * distance**power
    return 1 - (cells * costs).sum() * cells.sum() / (cells.sum(axis=1) @ costs @ cells.sum(axis=0))


def balanced_accuracy(y, predicted, weight):
    return np.mean([np.average(predicted[y == k] == k, weights=weight[y == k]) for k in np.unique(y)])


PLAIN = {
    "quadratic_kappa": partial(kappa, power=2),
    "linear_kappa": partial(kappa, power=1),
    "kappa": partial(kappa, power=0),
    "accuracy": lambda y, predicted, weight: np.average(y == predicted, weights=weight),
    "balanced_accuracy": balanced_accuracy,
}


@pytest.mark.parametrize("block", [64, 2])
@pytest.mark.parametrize("metric", PLAIN)
@given(ROWS)
def test_it_equals_brute_force(monkeypatch, metric, block, rows):
    monkeypatch.setattr("plugin_threshold.search._grade_table._BLOCK", block)
    y, scores, weight = np.array(rows).T
    y[:2] = 0, 3
    result = find_threshold(y, scores, metric, form=Grades(range(4)), sample_weight=weight / 7)
    assert result.exact
    assert result.value == pytest.approx(PLAIN[metric](y, result.predict(scores), weight))
    assert result.value == pytest.approx(max(PLAIN[metric](y, each, weight) for each in every_prediction(scores)))


@pytest.mark.parametrize("block", [64, 2])
@given(ROWS, st.lists(st.integers(-3, 9), min_size=16, max_size=16))
def test_any_cost_matrix_equals_brute_force(monkeypatch, block, rows, numbers):
    monkeypatch.setattr("plugin_threshold.search._grade_table._BLOCK", block)
    (y, scores, weight), costs = np.array(rows).T, np.reshape(numbers, (4, 4)) - 13 * np.eye(4)
    y[:2] = 0, 3
    result = find_threshold(y, scores, cost_matrix(costs), form=Grades(range(4)), sample_weight=weight)
    assert result.value == pytest.approx(min(np.average(costs[y, p], weights=weight) for p in every_prediction(scores)))


@pytest.mark.parametrize("metric", PLAIN)
def test_bounds_on_blocks_change_nothing(monkeypatch, metric):
    whole = find_threshold(GRADE, SCORE, metric, form="grades")
    monkeypatch.setattr("plugin_threshold.search._grade_table._BLOCK", 8)
    assert find_threshold(GRADE, SCORE, metric, form="grades").rule == whole.rule


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_weighted_kappa_is_scikit_learns_and_its_scorer_is_recognised(weights):
    result = find_threshold(GRADE, SCORE, f"{weights}_kappa", form="grades")
    assert result.value == pytest.approx(metrics.cohen_kappa_score(GRADE, result.predict(SCORE), weights=weights))
    assert result.value == pytest.approx(get_metric(f"{weights}_kappa")(GRADE, result.predict(SCORE)))
    scorer = metrics.make_scorer(metrics.cohen_kappa_score, weights=weights)
    assert find_threshold(GRADE, SCORE, scorer, form="grades") == result


@pytest.mark.parametrize("block", [64, 4])
@pytest.mark.parametrize(
    ("metric", "plain"),
    [
        ("f1", partial(metrics.f1_score, average="macro")),
        ("mcc", metrics.matthews_corrcoef),
        (lambda y_true, y_pred: -np.mean(np.abs(y_true - y_pred) ** 1.5),) * 2,
    ],
)
@pytest.mark.usefixtures("black_boxes")
def test_for_other_metrics_no_single_threshold_can_do_better(monkeypatch, block, metric, plain):
    monkeypatch.setattr("plugin_threshold.search._grade_table._BLOCK", block)
    y, scores = GRADE[:200], SCORE[:200].round(1)
    result = find_threshold(y, scores, metric, form="grades")
    assert not result.exact
    assert result.value == pytest.approx(plain(y, result.predict(scores)))
    edges = np.r_[-np.inf, result.threshold, np.inf]
    for index in range(3):
        for moved in np.unique(scores[(edges[index] <= scores) & (scores <= edges[index + 2])]):
            thresholds = np.where(np.arange(3) == index, moved, result.threshold)
            assert plain(y, np.digitize(scores, thresholds)) <= result.value + 1e-12


def test_smoothing_does_better_on_new_rows():
    gains = []
    for rows in np.split(np.arange(900), 9):
        others = np.delete(np.arange(900), rows)
        rules = (
            find_threshold(GRADE[rows], SCORE[rows], "quadratic_kappa", form="grades", search=s)
            for s in ("exhaustive", "auto")
        )
        gains.append(np.diff([kappa(GRADE[others], rule.predict(SCORE[others]), None, 2) for rule in rules]))
    assert np.mean(gains) > 0.005


@pytest.mark.parametrize("metric", ["f1_macro", "jaccard_weighted", "mcc"])
def test_many_smoothed_grades_settle_in_a_few_rounds(metric):
    random = np.random.default_rng(0)
    scores = random.normal(size=24_000)
    y = (scores + 0.5 * random.normal(size=24_000)).argsort().argsort() // 800
    exact, default = (
        find_threshold(y[:4000], scores[:4000], metric, form="grades", search=s) for s in ("exhaustive", "auto")
    )
    assert default.n_iter <= 4
    exact_value, value = (get_metric(metric)(y[4000:], result.predict(scores[4000:])) for result in (exact, default))
    assert value > exact_value


@pytest.mark.parametrize(
    ("labels", "form"),
    [
        (WORDS[GRADE], Grades(WORDS)),
        (pd.Series(pd.Categorical(WORDS[GRADE], WORDS, ordered=True)), "grades"),
        (pl.Series(WORDS[GRADE], dtype=pl.Enum(WORDS.tolist())), "grades"),
        (0.5 * GRADE, "grades"),
        (3 - GRADE, Grades([3, 2, 1, 0])),
    ],
)
def test_the_order_of_the_grades(labels, form):
    plain, result = (
        find_threshold(y, SCORE, "quadratic_kappa", form=f) for y, f in ((GRADE, "grades"), (labels, form))
    )
    assert np.array_equal(result.threshold, plain.threshold)
    assert np.array_equal(result.predict(SCORE) == np.asarray(labels), plain.predict(SCORE) == GRADE)


def test_bands_chosen_by_hand():
    rule = DecisionRule([0.1, 0.4], form="grades", classes=["low", "medium", "high"])
    assert rule.predict([0.0, 0.1, 0.39, 0.4]).tolist() == ["low", "medium", "medium", "high"]
    assert DecisionRule([0.1, 0.4], form=Grades(["low", "medium", "high"])) == rule
    falling = DecisionRule([700, 600], form="grades", direction="lower")
    assert (falling.threshold.tolist(), falling.predict([701, 700, 600]).tolist()) == ([600, 700], [0, 1, 2])
    with pytest.raises(ValueError, match="ascending"):
        DecisionRule([0.4, 0.1], form="grades")
    with pytest.raises(ValueError, match="needs 2 thresholds"):
        DecisionRule([0.4], form="grades", classes=["a", "b", "c"])


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()])
def test_the_estimator_in_a_pipeline_and_a_grid_search(model):
    clf = make_pipeline(StandardScaler(), ThresholdedClassifier(model, "quadratic_kappa", form=Grades(WORDS)))
    grid = {"thresholdedclassifier__search": ["auto", "exhaustive"]}
    own, scored = (
        GridSearchCV(clf, grid, cv=2, scoring=s).fit(X, WORDS[GRADE]) for s in (None, get_metric("quadratic_kappa"))
    )
    assert own.best_score_ == pytest.approx(scored.best_score_)
    assert own.best_score_ > 0.7
    assert np.array_equal(own.classes_[own.decision_function(X).argmax(axis=1)], own.predict(X))
    assert "rounding to the nearest grade" in str(own.best_estimator_[-1].assess())


def test_the_assessment():
    assessment = assess_threshold(GRADE, SCORE, "quadratic_kappa", form="grades")
    assert assessment.baseline == pytest.approx(kappa(GRADE, SCORE.round().clip(0, 3).astype(int), None, 2))
    draws = [
        kappa(GRADE[rows], assessment.result.predict(SCORE[rows]), None, 2)
        for rows in _random.integers(900, size=(300, 900))
    ]
    assert np.ptp(assessment.interval) == pytest.approx(1.1 * 3.92 * np.std(draws), rel=0.2)
    assert assess_threshold(GRADE, 100 * SCORE, "quadratic_kappa", form="grades").baseline is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_true": WORDS[GRADE]}, "no known order.*Grades\\(order="),
        ({"y_true": pd.Categorical(WORDS[GRADE])}, "no known order"),
        ({"y_true": SCORE}, "continuous"),
        ({"form": Grades([0, 1, 2])}, "holds 3, which the order"),
        ({"form": Grades([0, 1, 1, 2, 3])}, "different grades"),
        ({"y_score": np.eye(4)[GRADE]}, "one score for each row"),
        ({"form": "auto"}, "form='grades'"),
        ({"constraints": "recall >= 0.5"}, "grades cannot honour constraints"),
        ({"search": "gradient"}, "chosen together"),
        ({"metric": cost_matrix(1 - np.eye(3))}, "3 rows, but there are 4 classes"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ValueError, match=message):
        find_threshold(**{"y_true": GRADE, "y_score": SCORE, "metric": "quadratic_kappa", "form": "grades"} | changes)


def test_the_estimator_needs_the_right_kind_of_model():
    with pytest.raises(ValueError, match="A regressor goes with form='grades'"):
        ThresholdedClassifier(Ridge()).fit(X, GRADE)
    with pytest.raises(ValueError, match="Grades take a regressor"):
        ThresholdedClassifier(LinearSVC(), form="grades").fit(X, GRADE)


def test_a_listed_grade_that_no_row_has():
    clf = ThresholdedClassifier(LogisticRegression(), "quadratic_kappa", form=Grades([-1, 0, 1, 2, 3, 4])).fit(X, GRADE)
    assert clf.predict_proba(X) == pytest.approx(np.pad(clf.estimator_.predict_proba(X), ((0, 0), (1, 1))))
    result = find_threshold(GRADE, SCORE, "accuracy", form=clf.form)
    assert result.predict([SCORE.min() - 0.1, SCORE.max() + 0.1, 99]).tolist() == [0, 3, 4]
    with pytest.raises(ValueError, match=r"holds 7.*Grades\(order\)"):
        clf.score(X[:2], [0, 7])
    with pytest.raises(ValueError, match="different grades of one type"):
        DecisionRule([1, 2], form="grades", classes=[None, 1, 2])
    with pytest.raises(ValueError, match="per_label is for a label matrix"):
        find_threshold(GRADE, SCORE, "accuracy", form="grades", per_label=True)
