"""A division by zero must not win a search, or lose a constraint that an infinite value meets."""

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from plugin_threshold import InfeasibleError, Metric, OnlineThreshold, ThresholdedClassifier, find_threshold
from tests import oracle


def draw(n_rows):
    random = np.random.default_rng(0)
    scores = random.random(n_rows) ** 3
    return 1 * (random.random(n_rows) < scores), scores


Y, S = draw(2000)


def best_by_sweep(y, scores, formula):
    """The flags of the best cut among those where the formula is a finite number."""
    order = np.argsort(-scores)
    tp, fp = np.r_[0, np.cumsum(y[order])], np.r_[0, np.cumsum(1 - y[order])]
    with np.errstate(all="ignore"):
        values = formula(tp, fp, tp[-1] - tp, fp[-1] - fp)
    return np.argsort(order) < np.where(np.isfinite(values), values, -np.inf).argmax()


def negated_cost(tp, fp, fn, tn):
    return -((fp + 5 * fn) / tp)


def with_a_branch(tp, fp, fn):
    return -max(fp, 0) / tp - 5 * fn / tp


def of_labels(y_true, y_pred):
    tp, fp, fn, _ = oracle.counts(y_true, y_pred)
    return -(fp + 5 * fn) / tp


@pytest.mark.parametrize("n_rows", [300, 30_000], ids=["sorted", "pruned"])
@pytest.mark.parametrize(
    ("metric", "formula"),
    [
        ("-((fp + 5*fn) / tp)", negated_cost),
        (negated_cost, negated_cost),
        (with_a_branch, negated_cost),
        ("log(precision) + log(recall)", lambda tp, fp, fn, tn: tp * tp / (tp + fp)),
        ("mcc - 1", lambda tp, fp, fn, tn: (tp * tn - fp * fn) / np.sqrt(1.0 * (tp + fp) * (tn + fn))),
        ("log(mcc)", lambda tp, fp, fn, tn: (tp * tn - fp * fn) / np.sqrt(1.0 * (tp + fp) * (tn + fn))),
        ("log(markedness)", lambda tp, fp, fn, tn: tp / (tp + fp) + tn / (tn + fn)),
        ("(tp - pp) / pp - fnr", lambda tp, fp, fn, tn: tp / (tp + fp) - fn / (tp + fn)),
        ("-fdr - false_omission_rate", lambda tp, fp, fn, tn: -fp / (tp + fp) - fn / (fn + tn)),
    ],
)
def test_zero_does_not_beat_real_values(metric, formula, n_rows):
    y, scores = draw(n_rows)
    expected = best_by_sweep(y, scores, formula)
    np.testing.assert_array_equal(find_threshold(y, scores, metric).predict(scores), expected)
    for search in ("auto", "gradient"):
        assert find_threshold(y, scores, metric, search=search).value == pytest.approx(
            Metric(metric)(y, expected), rel=0.3
        )
    assert abs(OnlineThreshold(metric).update(y, scores).predict(scores).sum() / expected.sum() - 1) < 0.1


@pytest.mark.usefixtures("black_boxes")
def test_nor_for_a_function_of_labels():
    y, scores = draw(300)
    np.testing.assert_array_equal(
        find_threshold(y, scores, of_labels).predict(scores), best_by_sweep(y, scores, negated_cost)
    )


@pytest.mark.parametrize("metric", ["-((fp + 5*fn) / tp)", Metric("(fp + 5*fn) / tp", greater_is_better=False)])
def test_nor_for_a_label_of_an_average(metric):
    labels, scores = Y.reshape(-1, 4), S.reshape(-1, 4) * [1, 1, 1, 0.5]
    assert find_threshold(labels, scores, metric, average="macro", per_label=False).predict(scores).any(axis=0).all()


def test_nor_among_the_models_of_a_grid_search():
    assert np.isnan(Metric("-((fp + 5*fn) / tp)")(Y, 0 * Y))
    assert Metric("mcc - 1")(Y, 0 * Y) == -1


def test_a_zero_division_that_was_set_is_obeyed():
    class Obeyed(Metric):
        zero_division = 0.0

        def define(self, C):
            return -C.fp / C.tp - 1

    for metric in (Metric("mcc - 1", zero_division=0), Obeyed()):
        assert find_threshold(Y, S, metric).value == 0
    assert Metric("mcc - 1", zero_division=0) != Metric("mcc - 1")


@pytest.mark.filterwarnings("ignore")
def test_the_negated_likelihood_ratio():
    name, X = "neg_negative_likelihood_ratio", S[:, None]
    assert find_threshold(Y, S, name).threshold == find_threshold(Y, S, "negative_likelihood_ratio").threshold
    clf = ThresholdedClassifier(FrozenEstimator(LogisticRegression().fit(X, Y)), name).fit(X, Y)
    assert 0 < clf.predict(X).sum() < len(Y)
    for rows in (X, 0 * X + 1):
        theirs = sk.get_scorer(name)(clf, rows, Y)
        assert clf.score(rows, Y) == pytest.approx(-1 if np.isnan(theirs) else theirs)  # NaN before scikit-learn 1.7


@pytest.mark.parametrize("n_rows", [100, 30_000], ids=["sorted", "pruned"])
@pytest.mark.parametrize(
    "target", ["positive_likelihood_ratio >= 1e9", "log(fp) <= -1", "tp / fp > 1e9", "-1 / fp < -5"]
)
def test_an_infinite_value_meets_a_constraint(target, n_rows):
    scores = np.arange(n_rows) / n_rows
    y = scores >= 0.7
    assert find_threshold(y, scores, "recall", constraints=target).value == 1
    assert OnlineThreshold("recall", constraints=target).update(y[::-1], scores[::-1]).feasible
    labels, matrix = y.reshape(-1, 2), scores.reshape(-1, 2)
    for average, per_label in (("micro", False), ("macro", True), ("macro", False)):
        assert (
            find_threshold(labels, matrix, "recall", average=average, per_label=per_label, constraints=target).value
            == 1
        )


def test_zero_over_zero_and_the_wrong_infinity_do_not():
    for target in ("positive_likelihood_ratio >= 2", "fp / tp <= 0.5"):
        with pytest.raises(InfeasibleError):
            find_threshold([1, 0], [0.1, 0.9], "f1", constraints=target)


@pytest.mark.parametrize("n_rows", [2000, 30_000], ids=["sorted", "pruned"])
@pytest.mark.parametrize(("metric", "weight"), [("90*tp - 10*fp", 1e-20), ("tp*tn", 1e-10), ("tp*tn", 1e30)])
def test_the_scale_of_the_weights_makes_no_ties(metric, weight, n_rows):
    y, scores = draw(n_rows)
    for constraints in (None, "fn <= 0"):
        plain, scaled = (
            find_threshold(y, scores, metric, constraints=constraints, sample_weight=w) for w in (1, weight)
        )
        assert scaled.threshold == plain.threshold


@pytest.mark.parametrize("metric", ["positive_likelihood_ratio", "tp * tn / (fp * fn)"])
def test_smoothing_ends_where_the_metric_has_a_value(metric):
    result = find_threshold(Y, S, metric, search="auto")
    assert result.confusion.fp > 0
    assert result.value > 10


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_best_flag_rate_between_the_ends_is_not_called_trivial():
    assert find_threshold(Y, S, "-abs(flag_rate - 0.05)").predict(S).sum() == 100
