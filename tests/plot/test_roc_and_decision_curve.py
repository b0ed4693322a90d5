"""The ROC view against scikit-learn, and the decision curve against plain counting."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from plugin_threshold import ThresholdedClassifier, find_threshold
from plugin_threshold.plot import ThresholdDisplay
from tests.plot.cases import binary, every_kind, multiclass, multilabel

pytestmark = pytest.mark.usefixtures("pyplot")
y, logits = binary()
p = expit(logits)
WEIGHT = np.linspace(1, 3, len(y))
KINDS = every_kind()


def display_of(*arguments, **options):
    return ThresholdDisplay.from_predictions(*arguments, level=None, **options)


def lines_of(display):
    return {line.get_label(): line.get_xydata() for line in display.ax_.lines if line.get_label()[0] != "_"}


def line_named(display, start):
    (points,) = (points for label, points in lines_of(display).items() if label.startswith(start))
    return points


def rates(truth, flagged, weight=None):
    weight = np.ones(truth.shape) if weight is None else weight
    return [np.average(flagged[rows], weights=weight[rows]) for rows in (~truth, truth)]


def assert_net_benefit(points, treated, truth=y, weight=None):
    """`treated` gives the rows that are treated at a threshold probability."""
    assert len(points) > 10
    expected = [np.average(treated(t) * np.where(truth, 1, -t / (1 - t)), weights=weight) for t in points[:, 0]]
    np.testing.assert_allclose(points[:, 1], expected, atol=1e-12)


def assert_roc(display, truth, scores, weight=None):
    expected = np.c_[roc_curve(truth, scores, sample_weight=weight, drop_intermediate=False)[:2]]
    drawn = display.line_.get_xydata()
    np.testing.assert_allclose(np.unique(drawn.round(10), axis=0), np.unique(expected.round(10), axis=0), atol=1e-9)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("scores", [p, p.round(1)], ids=["distinct", "tied"])
def test_the_roc_curve_is_scikit_learns(scores, direction, weight):
    sign = 1 if direction == "higher" else -1
    display = display_of(y, sign * scores, kind="roc", direction=direction, sample_weight=weight)
    assert_roc(display, y, scores, weight)
    np.testing.assert_allclose(line_named(display, "Chosen"), [rates(y, scores >= sign * display.threshold, weight)])
    if direction == "higher":
        np.testing.assert_allclose(line_named(display, "Default"), [rates(y, scores >= 0.5, weight)])


@pytest.mark.parametrize("average", ["micro", "macro", "samples"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_roc_curve_of_a_label_matrix_pools_its_cells_with_their_weights(average, layout):
    Y, P = multilabel(100)
    weight = np.linspace(1, 9, len(Y))
    display = display_of(Y, layout(P), f"f1_{average}", sample_weight=weight, kind="roc")
    truth, cell_weight = Y.ravel() == 1, np.repeat(weight, Y.shape[1])
    assert_roc(display, truth, P.ravel(), cell_weight)
    point = line_named(display, "A threshold per label" if average == "macro" else "Chosen")
    np.testing.assert_allclose(point, [rates(truth, (display.threshold <= P).ravel(), cell_weight)])
    assert display.ax_.get_ylabel() == "True positive rate (micro)"


def test_the_roc_view_shows_where_a_target_holds():
    display = display_of(y, p, "specificity", constraints="sensitivity >= 0.8", kind="roc")
    sensitivity = display.line_.get_ydata()
    shown = line_named(display, "Meets")[:, 1]
    np.testing.assert_array_equal(shown, np.where(sensitivity >= 0.8, sensitivity, np.nan))


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize("scores", [p, p.round(1)], ids=["distinct", "tied"])
def test_the_decision_curve_of_probabilities(scores, weight):
    display = display_of(y, scores, "net_benefit(0.2)", sample_weight=weight, kind="decision_curve")
    assert_net_benefit(line_named(display, "Model"), lambda t: scores >= t, weight=weight)
    assert_net_benefit(line_named(display, "Chosen"), lambda t: scores >= display.threshold, weight=weight)
    assert_net_benefit(line_named(display, "Treat all"), lambda t: 1, weight=weight)
    assert not line_named(display, "Treat none")[:, 1].any()
    assert np.diff(display.line_.get_xdata()).max() < 0.01
    bottom, top = display.ax_.get_ylim()
    assert -0.1 < bottom < 0 < np.average(y, weights=weight) < top


def test_a_thinned_decision_curve_is_right_to_a_pixel():
    truth, scores = binary(50_000)
    scores = expit(scores - 4)
    truth = np.random.default_rng(1).random(len(scores)) < scores
    display = display_of(truth, scores, "net_benefit(0.02)", kind="decision_curve")
    points = display.line_.get_xydata()
    points = points[points[:, 0] < display.ax_.get_xlim()[1]]
    expected = [np.mean((scores >= t) * np.where(truth, 1, -t / (1 - t))) for t in points[:, 0]]
    np.testing.assert_allclose(points[:, 1], expected, atol=truth.mean() / 100)


@pytest.mark.parametrize(
    ("scores", "direction"),
    [(logits, "higher"), (100 * p, "higher"), (1 - p, "lower")],
    ids=["logits", "percent", "lower"],
)
def test_other_scores_have_only_the_rules_curve(scores, direction):
    display = display_of(y, scores, direction=direction, kind="decision_curve")
    flagged = find_threshold(y, scores, direction=direction).predict(scores)
    assert [label.split()[0] for label in lines_of(display)] == ["Chosen", "Treat", "Treat"]
    assert_net_benefit(display.line_.get_xydata(), lambda t: flagged)


def test_a_marker_between_0_and_1_is_not_called_a_model():
    display = display_of(y, expit(logits + 3), kind="decision_curve")
    assert display.line_.get_label() == "Scores, read as probabilities"


def test_log_odds_are_drawn_as_probabilities_and_margins_are_not():
    X = logits[:, None]
    clf = ThresholdedClassifier(LogisticRegression(), response_method="log_odds").fit(X, y)
    display = ThresholdDisplay.from_estimator(clf, X, y, level=None, kind="decision_curve")
    risk = clf.predict_proba(X)[:, 1]
    assert_net_benefit(line_named(display, "Model"), lambda t: risk >= t * (1 - 1e-9))

    clf.set_params(response_method="decision_function").fit(X, y)
    margins = clf.estimator_.decision_function(X)
    rows = (margins > 0) & (margins < 1)
    display = ThresholdDisplay.from_estimator(clf, X[rows], y[rows], level=None, kind="decision_curve")
    assert display.line_.get_label().startswith("Chosen")


def test_a_threshold_per_segment_is_judged_on_all_rows():
    segments = np.arange(len(y)) % 3
    display = display_of(y, p, segments=segments, kind="decision_curve")
    flagged = p >= display.threshold[segments]
    assert_net_benefit(line_named(display, "A threshold per segment"), lambda t: flagged)
    np.testing.assert_allclose(line_named(display.plot(kind="roc"), "A threshold per segment"), [rates(y, flagged)])


def test_a_second_model_keeps_the_first_in_sight(pyplot):
    ax = pyplot.subplots()[1]
    display_of(y, p, kind="decision_curve", ax=ax, name="strong")
    limits = ax.axis()
    weak = display_of(y, expit(logits / 10 - 1.2), kind="decision_curve", ax=ax, name="weak")
    assert ax.axis() == limits
    assert weak.plot(kind="decision_curve").ax_.get_xlim()[1] < limits[1]
    assert [text.get_text() for text in ax.get_legend().get_texts()].count("Treat all") == 1


def test_a_pickle_draws_only_points_that_it_knows():
    display = display_of(y, p, sample_weight=WEIGHT, kind="roc")
    loaded = pickle.loads(pickle.dumps(display))
    np.testing.assert_array_equal(line_named(loaded.plot(kind="roc"), "Chosen"), line_named(display, "Chosen"))
    assert {*map(tuple, loaded.line_.get_xydata())} < {*map(tuple, display.line_.get_xydata())}
    assert_net_benefit(line_named(loaded.plot(kind="decision_curve"), "Model"), lambda t: p >= t, weight=WEIGHT)


def test_a_pickle_without_the_rules_counts_reads_them_off_its_curve():
    state = display_of(y, p).__getstate__()
    del state["_counts"], state["_scores_are"], state["_rate_names"]
    old = ThresholdDisplay.__new__(ThresholdDisplay)
    old.__setstate__(state)
    np.testing.assert_allclose(line_named(old.plot(kind="roc"), "Chosen"), [rates(y, p >= old.threshold)])
    assert_net_benefit(old.plot(kind="decision_curve").line_.get_xydata(), lambda t: p >= old.threshold)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", [name for name, (labels, *_) in KINDS.items() if np.ndim(labels) == 1][:-1])
@pytest.mark.parametrize("kind", ["roc", "decision_curve"])
def test_awkward_scores_give_finite_lines(kind, name):
    *arguments, options = KINDS[name]
    display = display_of(*arguments, **options, kind=kind)
    assert np.isfinite(display.line_.get_xydata()).all()
    assert np.isfinite(line_named(display, "Chosen")).all()


@pytest.mark.parametrize("kind", ["roc", "decision_curve"])
def test_views_with_no_meaning_are_refused(kind):
    with pytest.raises(ValueError, match="one class against the rest"):
        display_of(*multiclass(), kind=kind)
    with pytest.raises(ValueError, match="undecided rows"):
        display_of(y, p, "abstain_rate", form="abstain", constraints=["fnr <= 0.1", "fpr <= 0.1"], kind=kind)
    X = logits[:, None]
    clf = ThresholdedClassifier(LogisticRegression()).fit(X, y)
    with pytest.raises(ValueError, match="no row is positive"):
        ThresholdDisplay.from_estimator(clf, X[~y], y[~y], level=None, kind=kind)


def test_a_label_matrix_has_no_decision_curve():
    with pytest.raises(ValueError, match="two columns of one label"):
        display_of(*multilabel(), kind="decision_curve")


def test_the_pictures_use_the_users_name():
    display = display_of(y, p, "pod", constraints="precision >= 0.5")
    assert display.metric == display.ax_.get_ylabel() == display.plot(kind="precision_recall").ax_.get_xlabel() == "pod"
    assert display_of(*multilabel(), "dice_macro").ax_.get_xlabel() == "dice"
