"""What a display keeps, against scikit-learn's metrics and plain counting."""

import pickle

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import expit
from sklearn import metrics

from plugin_threshold import Metric, find_threshold
from plugin_threshold.plot import ThresholdDisplay
from tests import oracle
from tests.plot.cases import binary, multiclass, multilabel, overlap

pytestmark = pytest.mark.usefixtures("pyplot")
display_of = ThresholdDisplay.from_predictions


def some_points(curve, n=8):
    rows = np.linspace(0, len(curve["threshold"]) - 1, n, dtype=int)
    return [{name: column[row] for name, column in curve.items()} for row in rows]


def test_binary_curve_is_what_each_threshold_gives():
    y, logits = binary()
    words, p, weight = np.where(y, "fraud", "ok"), expit(logits), np.linspace(1, 3, len(y))
    display = display_of(words, p, "f2", pos_label="fraud", sample_weight=weight, level=None)
    result = find_threshold(words, p, "f2", pos_label="fraud", sample_weight=weight)
    assert (display.threshold, display.value) == (result.threshold, pytest.approx(result.value))
    assert display.baseline == pytest.approx(metrics.fbeta_score(y, p >= 0.5, beta=2, sample_weight=weight))
    assert "low" not in display.curve
    for point in some_points(display.curve):
        flagged = p >= point["threshold"]
        precision, recall, f2, _ = metrics.precision_recall_fscore_support(
            y, flagged, beta=2, average="binary", sample_weight=weight, zero_division=np.nan
        )
        expected = [f2, precision, recall, weight[flagged & ~y].sum()]
        np.testing.assert_allclose([point[name] for name in ("value", "precision", "recall", "fp")], expected)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_multilabel_curve_and_labels_match_scikit_learn(average, layout):
    Y, P = multilabel()
    P = P * (P > 0.05) if layout is sparse.csr_array else P
    display = display_of(Y, layout(P), f"f1_{average}", level=None)
    for point in some_points(display.curve, 4)[:-1]:
        expected = metrics.precision_recall_fscore_support(Y, point["threshold"] <= P, average=average, zero_division=0)
        np.testing.assert_allclose([point[name] for name in ("precision", "recall", "value")], expected[:3])
    np.testing.assert_allclose(display.labels["value"], metrics.f1_score(Y, display.threshold <= P, average=None))
    np.testing.assert_allclose(display.labels["baseline"], metrics.f1_score(Y, P >= 0.5, average=None))
    np.testing.assert_array_equal(display.labels["positives"], Y.sum(axis=0))


@pytest.mark.parametrize(
    ("metric", "of_each"),
    [("f1_macro", metrics.f1_score), ("balanced_accuracy", metrics.recall_score), ("mcc", metrics.recall_score)],
)
def test_each_class_is_judged_against_the_rest(metric, of_each):
    y, P = multiclass()
    display = display_of(y, P, metric)
    classes = display.labels["label"]
    predicted = classes[(P * display.labels["class_weight"]).argmax(axis=1)]
    np.testing.assert_allclose(display.labels["value"], of_each(y, predicted, average=None))
    np.testing.assert_allclose(display.labels["baseline"], of_each(y, classes[P.argmax(axis=1)], average=None))
    assert display.ax_.get_xlabel() + "_score" == of_each.__name__


def test_band_of_recall_is_the_binomial_interval():
    y, logits = binary(2000)
    curve = display_of(y, logits, "recall", constraints="precision >= 0.5", level=0.9).curve
    for end, tail in (("low", 0.05), ("high", 0.95)):
        np.testing.assert_allclose(curve[end], stats.beta.ppf(tail, curve["tp"] + 0.5, curve["fn"] + 0.5), atol=0.008)


def test_band_widens_where_few_rows_are_flagged():
    y, logits = binary(2000)
    curve = display_of(y, logits, "precision", constraints="recall >= 0.5").curve
    some = curve["tp"] + curve["fp"] > 0
    # The lower end of the mid-p interval.
    grid, tp, n = np.linspace(0, 1, 401)[:, None], curve["tp"], curve["tp"] + curve["fp"]
    mid_p = stats.binom.sf(tp, n, grid) + stats.binom.pmf(tp, n, grid) / 2
    expected = grid[(mid_p >= 0.025).argmax(axis=0), 0]
    np.testing.assert_allclose(curve["low"][some], expected[some], atol=0.08)


def test_region_is_where_the_constraints_hold():
    y, logits = binary()
    curve = display_of(y, logits, "f1", constraints=["precision >= 0.6", "flag_rate >= 0.05"], level=None).curve
    flagged = logits >= curve["threshold"][:, None]
    expected = (5 * (flagged & y).sum(axis=1) >= 3 * flagged.sum(axis=1)) & (flagged.sum(axis=1) >= 20)
    np.testing.assert_array_equal(curve["allowed"], expected)


@pytest.mark.parametrize("weight_of_positives", [1, 7])
def test_guaranteed_region_counts_rows(weight_of_positives):
    y, logits = binary()
    options = {"constraints": "recall >= 0.8", "confidence": 0.95, "sample_weight": np.where(y, weight_of_positives, 1)}
    curve = display_of(y, logits, "specificity", level=None, **options).curve
    caught = (logits[y] >= curve["threshold"][:, None]).sum(axis=1)
    np.testing.assert_array_equal(curve["allowed"], stats.binom.sf(caught - 1, y.sum(), 0.8) <= 0.05)


def test_loss_has_no_value_where_it_is_undefined():
    y, logits = binary()
    display = display_of(y, logits, Metric("(fp + fn) / tp", greater_is_better=False), level=None)
    assert np.isnan(display.curve["value"][-1])
    assert np.nanmin(display.curve["value"]) == pytest.approx(display.value)


def test_many_rows_are_thinned_without_losing_the_shape():
    y, logits = binary(100_000)
    p = expit(logits)
    display = display_of(y, p, "f1", constraints="recall >= 0.9", level=None)
    precision, recall, thresholds = metrics.precision_recall_curve(y, p)
    f1 = (2 * precision * recall / (precision + recall))[:-1]
    curve = display.curve
    assert len(curve["threshold"]) < 1200
    assert np.abs(curve["value"][np.searchsorted(curve["threshold"], thresholds)] - f1).max() < 0.01
    assert curve["value"].max() == pytest.approx(f1.max())
    assert curve["threshold"][curve["allowed"]].max() == thresholds[recall[:-1] >= 0.9].max()
    assert len(pickle.dumps(display.curve)) < 100_000


@pytest.mark.usefixtures("black_boxes")
def test_black_box_is_called_only_a_few_more_times():
    y, logits = binary(5000)
    calls = []

    def counted(y_true, y_pred):
        calls.append(len(y_true))
        return overlap(y_true, y_pred)

    find_threshold(y, logits, counted)
    in_the_search = len(calls)
    display = display_of(y, logits, counted)
    assert len(calls) - 2 * in_the_search <= 50
    assert display.level is None
    for point in some_points(display.curve):
        assert point["value"] == overlap(y, logits >= point["threshold"])


def test_with_direction_lower_the_curve_is_in_the_users_units():
    y, eta = oracle.calibrated(200)
    marker = (100 - 80 * eta).round()
    display = ThresholdDisplay.from_predictions(y, marker, "precision", constraints="recall >= 0.8", direction="lower")
    curve = display.curve
    assert curve["recall"] == pytest.approx([np.mean(marker[y == 1] <= threshold) for threshold in curve["threshold"]])
    assert np.array_equal(curve["allowed"], curve["recall"] >= 0.8)
    assert display.line_.get_drawstyle() == "steps-post"


def test_the_zones_are_named_from_low_scores_to_high():
    y, eta = oracle.calibrated(500)
    options = {"form": "abstain", "constraints": ["fnr <= 0.1", "fpr <= 0.1"], "direction": "lower"}
    display = ThresholdDisplay.from_predictions(np.where(y, "yes", "no"), -eta, "abstain_rate", **options)
    assert [text.get_text() for text in display.ax_.texts] == ["yes", "undecided", "no"]
    assert display.line_.get_xdata()[::3] == pytest.approx(display.threshold, rel=0.01)
    with pytest.raises(ValueError, match="the one view"):
        display.plot(kind="metric")
