import math
import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.base import clone

from plugin_threshold import Metric, find_threshold, get_metric, threshold_curve
from plugin_threshold.metrics import fbeta, linear_fractional, weighted_accuracy, weighted_error
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn", "ignore::RuntimeWarning:sklearn")

AVERAGED = {
    "f1": sk.f1_score,
    "f0.5": partial(sk.fbeta_score, beta=0.5),
    "jaccard": sk.jaccard_score,
    "precision": sk.precision_score,
    "recall": sk.recall_score,
}
WHOLE = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "mcc": sk.matthews_corrcoef,
    "kappa": sk.cohen_kappa_score,
    "hamming_loss": sk.hamming_loss,
    "error_rate": sk.zero_one_loss,
}
Y, ETA = oracle.calibrated(500)


class FTwo(Metric):
    def __init__(self, beta=2):
        self.beta = beta

    def define(self, C):
        return (1 + self.beta**2) * C.tp / (self.beta**2 * C.ap + C.pp)


def branching_f2(tp, fp, fn):
    return 0 if tp == 0 else 5 * tp / (5 * tp + fp + 4 * fn)


@st.composite
def predictions(draw, n_classes):
    y = [*range(n_classes), *draw(st.lists(st.integers(0, n_classes - 1), max_size=15))]
    predicted = draw(st.lists(st.integers(0, n_classes - 1), min_size=len(y), max_size=len(y)))
    return y, predicted, draw(oracle.weights(len(y)))


@pytest.mark.parametrize("n_classes", [2, 4])
@given(data=st.data(), name=st.sampled_from([*AVERAGED, *WHOLE]))
def test_names_equal_sklearn_on_classes(n_classes, data, name):
    y, predicted, weight = data.draw(predictions(n_classes))
    if name in WHOLE:
        expected = WHOLE[name](y, predicted, sample_weight=weight)
        assert get_metric(name)(y, predicted, sample_weight=weight) == pytest.approx(expected, abs=1e-9)
        return
    for average in ["binary"] * (n_classes == 2) + ["micro", "macro", "weighted"]:
        expected = AVERAGED[name](y, predicted, average=average, sample_weight=weight)
        assert get_metric(name)(y, predicted, average=average, sample_weight=weight) == pytest.approx(expected)


@given(case=oracle.multilabel_cases(), name=st.sampled_from(list(AVERAGED)), fill=st.sampled_from([0, 1, np.nan]))
def test_averages_equal_sklearn_on_label_matrices(case, name, fill):
    labels, scores, weight = case
    predicted, fill = scores > np.median(scores), 0 if name == "jaccard" and np.isnan(fill) else fill
    for average in ("micro", "macro", "weighted", "samples"):
        ours = Metric(f"{name}_{average}", zero_division=fill)(labels, predicted, sample_weight=weight)
        expected = AVERAGED[name](labels, predicted, average=average, sample_weight=weight, zero_division=fill)
        # With no weight left, scikit-learn falls back on an unweighted mean.
        assert ours == pytest.approx(expected, nan_ok=True) or (average == "weighted" and np.isnan(ours))
    hamming = sk.hamming_loss(labels, predicted, sample_weight=weight)
    assert get_metric("hamming_loss")(labels, predicted, sample_weight=weight) == pytest.approx(hamming)


@pytest.mark.parametrize(
    "spec",
    [
        "F2",
        "5 * tp / (4 * ap + pp)",
        "5 * precision * recall / (4 * precision + recall)",
        fbeta(2),
        FTwo(),
        branching_f2,
        lambda pp, ap, tp, beta=2: (1 + beta**2) * tp / (beta**2 * ap + pp),
        lambda tp, pp, ap: np.where(pp > 0, 5 * tp / (4 * ap + pp), 0),
        lambda tp, pp, ap: math.fsum([5 * tp]) / (4 * ap + pp),
        lambda tp, pp, ap: 5 * tp / np.sum([4 * ap, pp]),
        partial(sk.fbeta_score, beta=2),
        sk.make_scorer(sk.fbeta_score, beta=2),
        sk.make_scorer(lambda a, b: sk.fbeta_score(a, b, beta=2)),
        linear_fractional({"tp": 5}, {"tp": 5, "fp": 1, "fn": 4}),
    ],
)
def test_every_form_gives_the_same_exact_threshold(spec):
    flagged, value = oracle.best_binary("f2", Y, ETA)
    result = find_threshold(Y, ETA, spec)
    assert result.exact
    assert result.value == pytest.approx(value)
    np.testing.assert_array_equal(result.predict(ETA), flagged)
    assert get_metric(spec)(Y, flagged.astype(int)) == pytest.approx(value)


@pytest.mark.parametrize(
    "name",
    ["accuracy", "balanced_accuracy", "matthews_corrcoef", "f1_weighted", "f1_micro", "recall_macro", "jaccard"],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_scorers_are_recognised(name, n_classes):
    y, scores = (Y, ETA) if n_classes == 2 else (Y * (1 + np.arange(500) % 2), np.c_[1 - ETA, ETA / 2, ETA[::-1] / 2])
    name = "jaccard_macro" if (name, n_classes) == ("jaccard", 3) else name
    result, named = find_threshold(y, scores, sk.get_scorer(name)), find_threshold(y, scores, name)
    assert (result.search, result.value) == ("exhaustive", pytest.approx(named.value))
    np.testing.assert_array_equal(result.predict(scores), named.predict(scores))


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples"])
def test_multilabel_scorers_are_recognised(average):
    labels, scores = Y.reshape(-1, 4), ETA.reshape(-1, 4)
    options = {"beta": 3, "average": average, "zero_division": 1}
    result = find_threshold(labels, scores, sk.make_scorer(sk.fbeta_score, **options), search="exhaustive")
    assert result == find_threshold(labels, scores, partial(sk.fbeta_score, **options), search="exhaustive")
    assert result.exact


def test_a_negated_loss_keeps_the_scorers_sign():
    result = find_threshold(Y, ETA, sk.make_scorer(sk.zero_one_loss, greater_is_better=False))
    loss = find_threshold(Y, ETA, sk.zero_one_loss)
    assert (result.threshold, result.value, result.exact) == (loss.threshold, -loss.value, True)
    assert loss.threshold == find_threshold(Y, ETA, "accuracy").threshold


def test_a_scorer_that_only_looks_like_f1_is_caught():
    def capped(y_true, y_pred):
        return oracle.value("f1", oracle.counts(y_true, y_pred)) if y_pred.sum() <= 70 else 0.0

    result = find_threshold(Y, ETA, sk.make_scorer(capped))
    assert result.confusion.pp <= 70 < find_threshold(Y, ETA).confusion.pp
    assert not result.exact


def own_f1(y_true, y_pred, pos_label):
    return (oracle.value("f1", oracle.counts(y_true == pos_label, y_pred == pos_label)) or 0) + 1


@pytest.mark.parametrize(
    "spec",
    [
        partial(sk.f1_score, pos_label="fraud"),
        partial(own_f1, pos_label="fraud"),
        sk.make_scorer(sk.f1_score, pos_label="fraud"),
        sk.make_scorer(own_f1, pos_label="fraud"),
    ],
)
@pytest.mark.filterwarnings("error:Taking")
def test_a_metrics_own_positive_label(spec):
    words, expected = np.where(Y, "fraud", "ok")[:200], find_threshold(Y[:200], ETA[:200])
    assert find_threshold(words, ETA[:200], spec).threshold == expected.threshold
    assert np.nanmax(threshold_curve(words, ETA[:200], {"own": spec})["own"]) % 1 == pytest.approx(expected.value)
    from_the_other_side = find_threshold(words, -ETA[:200], spec, pos_label="ok")
    assert from_the_other_side.threshold == -expected.threshold


def test_a_scorer_of_the_negative_class_does_not_change_the_positive_one():
    specificity = sk.make_scorer(lambda a, b: np.mean(b[a == 0] == 0))
    result = find_threshold(Y, ETA, specificity, constraints="recall >= 0.9")
    assert result == find_threshold(Y, ETA, "specificity", constraints="recall >= 0.9")
    assert find_threshold(2 - Y, ETA, sk.make_scorer(sk.f1_score)).threshold == find_threshold(Y, ETA).threshold


def test_a_scorer_that_averages_is_not_averaged_again():
    y, scores = Y * (1 + np.arange(500) % 2), np.c_[1 - ETA, ETA / 2, ETA[::-1] / 2]
    result = find_threshold(y, scores, sk.make_scorer(sk.f1_score, average="macro"), average="macro")
    assert result.value == pytest.approx(sk.f1_score(y, result.predict(scores), average="macro"))


def test_a_function_of_labels_may_require_its_weights():
    def right(y_true, y_pred, sample_weight):
        return sample_weight @ (y_true == y_pred)

    assert find_threshold([0, 1, 0], [1, 2, 3], right, sample_weight=[1, 5, 2]).value == 6


def test_functions_of_labels_receive_zeros_and_ones():
    def hits(y_true, y_pred):
        assert set(y_true) | set(y_pred) <= {0, 1}
        return int(y_true @ y_pred) - 0.5 * y_pred.sum()

    assert find_threshold(["b", "a", "b"], [1, 3, 2], hits, pos_label="a").value == 0.5


@pytest.mark.parametrize(
    "metric", [Metric("f1_macro"), Metric("fp", greater_is_better=False), FTwo(3), Metric(branching_f2)]
)
def test_is_a_value(metric):
    assert clone(metric) == pickle.loads(pickle.dumps(metric)) == metric != Metric("f1")
    assert hash(clone(metric)) == hash(metric)


def test_prints_as_its_formula():
    assert str(get_metric("precision")) == "tp / pp"
    assert str(FTwo()) == "5 * tp / (4 * ap + pp)"
    assert (
        str(get_metric(lambda tp, fp, fn: (tp - (fp - fn)) / np.sqrt(-fp) ** -2))
        == "(tp - (fp - fn)) / sqrt(-fp) ** (-2)"
    )
    assert FTwo(2) != FTwo(3)


def test_families():
    y, predicted = [1, 1, 1, 0, 0], [1, 0, 0, 1, 0]
    assert weighted_error(fp=2, fn=5)(y, predicted) == 12
    assert weighted_accuracy(0.2)(y, predicted) == pytest.approx(0.2)
    with pytest.raises(ValueError, match="rho must be"):
        weighted_accuracy(2)
    with pytest.raises(ValueError, match="keys are among"):
        linear_fractional({"hits": 1}, {"n": 1})


@pytest.mark.parametrize(
    "spec", ["1 + 1 / (1 + 1 / tp)", "1 + tp ** -1", lambda tp: 1 + 1 / float(tp), lambda tp: 1 / np.sqrt(np.array(tp))]
)
def test_a_division_by_zero_anywhere_gives_zero_division(spec):
    assert Metric(spec)([1, 0], [0, 0]) == 0
    assert Metric(spec, zero_division=0.25)([1, 0], [0, 0]) == 0.25


def test_one_class_in_sight():
    assert get_metric("f1")([1, 1], [1, 1]) == 1
    assert get_metric("accuracy")([0, 0], [0, 0]) == 1
    assert get_metric("recall")(["a"], ["a"], pos_label="a") == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("f1_scor", "Did you mean 'f1"),
        ("balanced_acuracy", "Did you mean 'balanced_accuracy'"),
        ("tp / (tp + fpp)", "'fpp' is unknown. Did you mean"),
        ("", "Unknown metric"),
        ("tp +", "not valid arithmetic"),
        ("tp ^ 2", r"write a power as \*\*"),
        ("recall >= 0.9", "belongs in constraints"),
        ("__import__('os').getcwd()", "is not allowed"),
        ("tp.real + 1", "is not allowed"),
        ("tp # + fp", "is not allowed"),
        ("sqrt(tp, fp)", "takes 1 argument"),
        ("tp + " * 300 + "tp", "the limit is 1000"),
        ("-" * 900 + "tp", "deeper than the limit of 100|not valid"),
        ("9 ** 9 ** 9 ** 9 * tp", "undefined at every threshold"),
        ("roc_auc", "does not depend on the threshold"),
        ("neg_log_loss", "does not depend on the threshold"),
        (sk.roc_auc_score, "does not depend on the threshold"),
        (sk.get_scorer("average_precision"), "does not depend on the threshold"),
        ("fp + 20 * fn", "greater_is_better=False.*leading minus"),
        ("(fp + fn) / tp", "greater_is_better=False"),
        (lambda y_true, y_pred: np.sum(y_true != y_pred), "greater_is_better=False"),
        (sk.make_scorer(sk.hamming_loss), "greater_is_better=False"),
        (Metric("f1", greater_is_better=False), "Leave out greater_is_better=False"),
        (sk.fbeta_score, "needs its beta"),
        (lambda tp, cost: tp, "requires 'cost'"),
        (lambda TP, FP, FN: TP, "requires 'TP'"),
        (lambda estimator, X, y: X[:, 0].sum(), "cannot read X"),
        (lambda x: x, "Cannot tell how to call"),
        (FTwo, "Pass an instance"),
        (None, "must be a name"),
    ],
)
def test_refusals(spec, message):
    with pytest.raises((ValueError, TypeError), match=message):
        find_threshold([0, 1, 1], [0.1, 0.5, 0.9], spec)
