"""Names mean what the manual says, the default search suits the task, and advice can be followed."""

import itertools
import warnings
from math import sqrt

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.datasets import load_digits, load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from plugin_threshold import (
    ExpectedGainClassifier,
    Metric,
    OnlineThreshold,
    ThresholdedClassifier,
    assess_rule,
    assess_threshold,
    compare_models,
    find_threshold,
    threshold_curve,
)
from plugin_threshold.forms import Abstain
from plugin_threshold.metrics._named import FORMULAS
from tests.defaults.cases import ESTIMATORS, LABEL_S, LABEL_Y, S, X, Y

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
# Four masks in five are empty.
_random = np.random.default_rng(0)
MASKS = (_random.random((300, 1)) < 0.2) & (_random.random((300, 40)) < 0.3)
PIXELS = np.clip(0.25 + 0.4 * MASKS + _random.normal(0, 0.13, MASKS.shape), 0, 1)


def documented(tp, fp, fn, tn, up, un):
    """The manual's table, where ap, an and n count undecided rows too."""
    ap, an, pp, pn = tp + fn + up, fp + tn + un, tp + fp, fn + tn
    n, tpr, tnr, fpr, fnr = ap + an, tp / ap, tn / an, fp / an, fn / ap
    return {
        **dict.fromkeys(["error_rate", "zero_one_loss", "hamming_loss"], (fp + fn) / n),
        **{"accuracy": (tp + tn) / n, "recall": tpr, "specificity": tnr, "precision": tp / pp, "npv": tn / pn},
        **{"fpr": fpr, "fnr": fnr, "false_discovery_rate": fp / pp, "false_omission_rate": fn / pn},
        **{"flag_rate": pp / n, "f1": 2 * tp / (ap + pp), "f2": 5 * tp / (4 * ap + pp), "dice": 2 * tp / (ap + pp)},
        **dict.fromkeys(["jaccard", "iou"], tp / (tp + fp + fn)),
        **{"gpr": tp / sqrt(pp * ap), "balanced_accuracy": (tpr + tnr) / 2, "informedness": tpr + tnr - 1},
        **{"eer": max(fpr, fnr), "markedness": tp / pp + tn / pn - 1, "g_mean": sqrt(tpr * tnr)},
        **{"h_mean": 2 * tpr * tnr / (tpr + tnr), "q_mean": 1 - sqrt((fpr**2 + fnr**2) / 2)},
        "mcc": (tp * tn - fp * fn) / sqrt(pp * pn * ap * an),
        "kappa": 2 * (tp * tn - fp * fn) / (pp * an + ap * pn),
        "ets": (tp * tn - fp * fn) / (pp * an + ap * pn - (tp * tn - fp * fn)),
        **{
            "positive_likelihood_ratio": tpr / fpr,
            "negative_likelihood_ratio": fnr / tnr,
            "abstain_rate": (up + un) / n,
        },
    }


@pytest.mark.parametrize("name", [*FORMULAS, "f1", "f2", "dice", "iou"])
def test_every_name_means_its_formula_when_rows_are_undecided(name):
    result = find_threshold(
        Y,
        S,
        name,
        form="abstain",
        constraints=["abstain_rate >= 0.2", *(f"{c} >= 5" for c in ("tp", "fp", "fn", "tn"))],
    )
    decided = result.predict(S)
    counts = [
        np.sum((decided == label) & (truth == Y)) for label, truth in itertools.product((1, 0, -1), (True, False))
    ]
    assert result.value == pytest.approx(documented(*counts)[name])


def test_jaccard_leaves_undecided_rows_out():
    with pytest.warns(UserWarning, match="leaving all rows but the surest undecided"):
        assert find_threshold([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6], "jaccard", form="abstain").value == 1


@pytest.mark.parametrize(("name", "of_sklearn"), [("dice", sk.f1_score), ("iou", sk.jaccard_score)])
def test_a_rightly_empty_mask_counts_1(name, of_sklearn):
    def mean_over_masks(decided):
        return of_sklearn(MASKS, decided, average="samples", zero_division=1)

    best = max(mean_over_masks(threshold <= PIXELS) for threshold in np.linspace(0.3, 0.8, 26))
    for metric, options in (
        (f"{name}_samples", {}),
        (name, {"average": "instance"}),
        (Metric(name, average="samples"), {}),
    ):
        result = find_threshold(MASKS, PIXELS, metric, **options)
        assert result.value == pytest.approx(mean_over_masks(result.predict(PIXELS)))
        assert result.value >= best
        assert assess_rule(result.rule, MASKS, PIXELS).estimate == pytest.approx(result.value)
    assert Metric(f"{name}_samples")(MASKS, PIXELS > 0.5) == pytest.approx(mean_over_masks(PIXELS > 0.5))
    assert threshold_curve(MASKS, PIXELS, f"{name}_samples")[f"{name}_samples"].max() == pytest.approx(result.value)
    assert OnlineThreshold(f"{name}_samples").update(MASKS, PIXELS).threshold == result.threshold
    bounded = find_threshold(MASKS, PIXELS, "recall_samples", constraints=f"{name} >= 0.7")
    assert mean_over_masks(bounded.predict(PIXELS)) >= 0.7


@pytest.mark.parametrize("metric", ["f1_samples", Metric("dice_samples", zero_division=0)])
def test_f1_keeps_scikit_learns_0(metric):
    result = find_threshold(MASKS, PIXELS, metric)
    assert result.value == pytest.approx(sk.f1_score(MASKS, result.predict(PIXELS), average="samples", zero_division=0))


def test_a_threshold_per_label_is_smoothed_by_default_and_no_other():
    smoothed = find_threshold(LABEL_Y, LABEL_S, "f1_macro", search="auto")
    assert not np.array_equal(
        smoothed.threshold, find_threshold(LABEL_Y, LABEL_S, "f1_macro", search="exhaustive").threshold
    )
    assert find_threshold(LABEL_Y, LABEL_S, "f1_macro").rule == smoothed.rule
    assert np.array_equal(assess_threshold(LABEL_Y, LABEL_S, "f1_macro").threshold, smoothed.threshold)
    assert compare_models(LABEL_Y, {"a": LABEL_S, "b": LABEL_S}, "f1_macro").results["a"].rule == smoothed.rule
    assert find_threshold(LABEL_Y, LABEL_S, "f1_macro", per_label=False).exact
    assert find_threshold(LABEL_Y, LABEL_S, "f1_micro").exact
    assert find_threshold(Y, S, "accuracy", segments=np.arange(len(Y)) % 2).exact


def test_the_advice_for_weights_with_confidence_keeps_the_weights():
    weight, goal = np.where(S > 0.5, 1.0, 8.5), {"metric": "recall", "constraints": "precision >= 0.6"}
    for weights in (weight, np.where(Y, 1, 10)):
        with pytest.raises(ValueError, match="Keep the weights, and leave out confidence"):
            find_threshold(Y, S, sample_weight=weights, confidence=0.95, **goal)
    decided = find_threshold(Y, S, sample_weight=weight, **goal).predict(S)
    assert sk.precision_score(Y, decided, sample_weight=weight) >= 0.6


@pytest.mark.parametrize("segments", [None, np.arange(3500) % 2])
def test_the_advice_for_objects_that_were_missed_counts_them_as_missed(segments):
    y, scores = np.r_[Y, np.ones(1500, bool)], np.r_[S, np.full(1500, np.nan)]
    with pytest.raises(ValueError, match="mark it with -inf"):
        find_threshold(y, scores)
    filled = np.nan_to_num(scores, nan=-np.inf)
    result = find_threshold(y, filled, segments=segments)
    assert not result.predict(filled, segments=segments)[2000:].any()
    assert result.value >= max(sk.f1_score(y, scores >= threshold) for threshold in np.sort(S)[::40])


def test_a_formula_of_dice_and_iou_counts_empty_masks_too():
    dice = find_threshold(MASKS, PIXELS, "dice_samples")
    loss = find_threshold(MASKS, PIXELS, Metric("1 - dice", greater_is_better=False), average="samples")
    assert (loss.threshold, loss.value) == (dice.threshold, pytest.approx(1 - dice.value))
    assert find_threshold(MASKS, PIXELS, "0.5 * dice + 0.5 * iou", average="samples").value > 0.8


def event_f1(y_true, y_pred):
    """F1 over runs of positives, where a run counts as right if it overlaps one on the other side."""

    def share_that_overlap(own, other):
        runs = np.cumsum(np.diff(own, prepend=0) == 1) * own
        return len(set(runs[(own & other) == 1])) / max(runs.max(), 1)

    recall, precision = share_that_overlap(y_true, y_pred), share_that_overlap(y_pred, y_true)
    length = min(1, 2 * y_true.sum() / max(y_pred.sum(), 1))
    return 2 * recall * precision * length / max(recall + precision, 1e-9)


@pytest.mark.parametrize("metric", [event_f1, "-abs(pp / ap - 2)", lambda y_true, y_pred: -abs(y_pred.mean() - 0.8)])
def test_an_optimum_that_is_not_trivial_is_not_called_so(metric):
    assert 0 < find_threshold(Y, S, metric).confusion.pp < len(Y)


@pytest.mark.parametrize(
    "metric", ["recall", "precision", "specificity", lambda y_true, y_pred: y_pred[y_true == 1].mean()]
)
def test_one_that_is_trivial_still_is(metric):
    with pytest.warns(UserWarning, match="is trivial"):
        find_threshold(Y, S, metric)


def test_rounded_probabilities_are_pointed_out_only_where_log_odds_do_better():
    images, digit = load_digits(return_X_y=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = SGDClassifier("log_loss", random_state=0)
    log_odds = cross_val_predict(model, images, digit == 8, cv=folds, method="decision_function")

    def best(scores, recall):
        return find_threshold(digit == 8, scores, "precision", constraints=f"recall >= {recall}").value

    assert best(expit(log_odds), 0.9) == best(log_odds, 0.9)
    with pytest.warns(UserWarning, match="rounded to exactly 0 or 1"):
        assert best(expit(log_odds), 0.98) < best(log_odds, 0.98) - 0.05


@pytest.mark.parametrize("label", ["review", 0.5])
def test_an_undecided_label_of_another_type_than_three_classes(label):
    features, y = load_iris(return_X_y=True)
    goal = {"metric": "precision_micro", "constraints": "abstain_rate <= 0.2"}
    own, usual = (
        ThresholdedClassifier(LogisticRegression(max_iter=500), form=form, **goal).fit(features, y)
        for form in (Abstain(label), "abstain")
    )
    assert own.predict(features).tolist() == [label if each == -1 else each for each in usual.predict(features)]
    assert (own.score(features, y), own.assess().estimate) == (usual.score(features, y), usual.assess().estimate)


@pytest.mark.parametrize("cv", [0.3, 0.5, TimeSeriesSplit(2)], ids=str)
@pytest.mark.parametrize("name", ["thresholded", "expected_gain"])
def test_a_limit_on_a_count_is_for_all_the_rows_of_fit(name, cv):
    tuned = ESTIMATORS[name](constraints="pp <= 200", cv=cv).fit(X, Y)
    assert tuned.predict(X).sum() == pytest.approx(200, rel=0.2)


@pytest.mark.parametrize("name", ["thresholded", "expected_gain", "cost_weighted"])
def test_a_splitter_that_ignores_groups(name):
    groups = np.arange(len(Y)) % 100
    with (
        pytest.raises(ValueError, match=r"KFold puts rows of one group on both sides.*GroupKFold"),
        warnings.catch_warnings(action="ignore"),
    ):
        ESTIMATORS[name]().set_params(cv=KFold(2)).fit(X, Y, groups=groups)
    assert sk.f1_score(Y, ESTIMATORS[name]().set_params(cv=GroupKFold(2)).fit(X, Y, groups=groups).predict(X)) > 0.65


def test_new_rows_need_groups_if_fit_had_them():
    tuned = ThresholdedClassifier(LogisticRegression()).fit(X, Y, groups=np.arange(len(Y)) // 4)
    with pytest.raises(ValueError, match=r"groups=range\(len\(y\)\)"):
        tuned.assess(X, Y)
    assert tuned.assess(X, Y, groups=range(len(Y))).estimate == pytest.approx(sk.f1_score(Y, tuned.predict(X)))


def test_one_cost_that_was_given_as_a_gain():
    with pytest.raises(ValueError, match=r"'fp' gains more than the right decision. Give a cost as a negative gain"):
        ExpectedGainClassifier(LogisticRegression(), {"tp": 20, "fp": 5}).fit(X, Y)
    flagged = ExpectedGainClassifier(LogisticRegression(), {"tp": 20, "fp": -5}).fit(X, Y).predict(X)
    assert np.mean(flagged == (S > 0.2)) > 0.97


@pytest.mark.parametrize(
    "labels", [lambda d: d == 8, lambda d: d, lambda d: np.c_[d == 8, d == 3]], ids=["two", "ten", "matrix"]
)
@pytest.mark.parametrize("frozen", [False, True])
def test_an_estimator_takes_log_odds_where_rounding_holds_it_back(labels, frozen):
    images, digit = load_digits(return_X_y=True)
    y = labels(digit)
    model = GaussianNB() if y.ndim == 1 else OneVsRestClassifier(GaussianNB())
    model = FrozenEstimator(model.fit(images[::2], y[::2])) if frozen else model
    with warnings.catch_warnings(action="ignore"):
        of_each = {
            m: ThresholdedClassifier(model, response_method=m).fit(images, y) for m in ("predict_proba", "log_odds")
        }
    best = max(of_each.values(), key=lambda tuned: tuned.best_score_)
    default = ThresholdedClassifier(model).fit(images, y)
    assert default.best_score_ == pytest.approx(best.best_score_, rel=0.005)
    assert np.array_equal(default.predict(images), of_each[default.rule_.response_method].predict(images))
    assert y.max() > 1 or default.best_score_ > of_each["predict_proba"].best_score_ + 0.05


def test_it_keeps_probabilities_where_that_changes_nothing():
    images, digit = load_digits(return_X_y=True)
    for model in (DecisionTreeClassifier(random_state=0), KNeighborsClassifier(), LogisticRegression(max_iter=1000)):
        assert ThresholdedClassifier(model).fit(images, digit == 8).rule_.response_method == "predict_proba"


def test_expected_gains_rest_on_log_odds_too():
    images, digit = load_digits(return_X_y=True)
    default, rounded = (
        ExpectedGainClassifier(GaussianNB(), {"tp": 1, "fp": -1}, response_method=m) for m in ("auto", "predict_proba")
    )
    with pytest.warns(UserWarning, match="rounded to exactly 0 or 1"):
        rounded.fit(images, digit == 8)
    assert default.fit(images, digit == 8).score(images, digit == 8) > rounded.score(images, digit == 8) + 30
