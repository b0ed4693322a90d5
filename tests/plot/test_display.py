"""What a display draws, and where it gets its rule."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from plugin_threshold import ThresholdedClassifier, find_threshold
from plugin_threshold._estimators.cost_weighted import CostWeightedClassifier
from plugin_threshold.plot import ThresholdDisplay
from tests.plot.cases import AWKWARD_NAMES, binary, every_kind, multiclass, overlap

pytestmark = [pytest.mark.usefixtures("pyplot"), pytest.mark.filterwarnings("ignore:Glyph")]
y, logits = binary()
X = 100 + 10 * logits[:, None]
KINDS = every_kind()


def legend(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def line_named(display, start):
    (line,) = (line for line in display.ax_.lines if line.get_label().startswith(start))
    return line


def display_of(name, **more):
    *arguments, options = KINDS[name]
    return ThresholdDisplay.from_predictions(*arguments, **options, **more)


@pytest.mark.parametrize("name", KINDS)
def test_the_tuned_rule_is_in_sight(name):
    display = display_of(name, level=None)
    tuned = display.line_ if display.ax_.get_ylabel() == "" else line_named(display, "Chosen")
    display.figure_.canvas.draw()
    assert all(display.ax_.bbox.contains(*point) for point in display.ax_.transData.transform(tuned.get_xydata()))


def test_marks_and_region_stand_at_the_right_places():
    scores = [0.125, 0.25, 0.375, 0.625, 0.75]
    display = ThresholdDisplay.from_predictions([0, 1, 1, 0, 1], scores, "recall", constraints="precision >= 0.65")
    assert line_named(display, "Chosen").get_xydata().tolist() == [[0.1875, 1]]
    assert line_named(display, "Default").get_xydata().tolist() == [[0.5, 1 / 3]]
    to_data = display.ax_.transData.inverted()
    spans = [to_data.transform(patch.get_window_extent())[:, 0] for patch in display.ax_.patches]
    np.testing.assert_allclose(spans, [[0.125, 0.375], [0.625, 0.75]])
    assert [" ".join(text.split()) for text in legend(display)] == [
        "Chosen threshold 0.188 gives 1.000",
        "Default threshold 0.5 gives 0.333",
        "95% band",
        "Meets precision ≥ 0.65",
    ]
    display.plot(kind="precision_recall")
    assert line_named(display, "Chosen").get_xydata().tolist() == [[1, 0.75]]
    assert line_named(display, "Default").get_xydata().tolist() == [[1 / 3, 0.5]]


@pytest.mark.parametrize(
    ("scores", "scale"),
    [
        (expit(logits), "linear"),
        (1e6 + logits / 100, "linear"),
        (np.append(logits[:-1], -1e9), "linear"),
        (expit(logits - 12), "logit"),
        (expit(logits + 14), "logit"),
        (np.exp(3 * logits), "log"),
    ],
)
def test_crowded_scores_are_spread_over_the_axis(scores, scale):
    display = ThresholdDisplay.from_predictions(y, scores, level=None)
    ax = display.ax_
    ends = (ax.transScale + ax.transLimits).transform([[cut, 0] for cut in np.quantile(scores, [0.1, 0.9])])
    assert ax.get_xscale() == scale
    assert np.ptp(ends[:, 0]) > 0.15
    printed = float(legend(display)[0].split()[2])
    assert np.mean((scores >= printed) != (scores >= display.threshold)) < 0.02


def test_one_extreme_cost_does_not_flatten_the_curve():
    y, logits = binary(5000)
    scores = np.where(y, expit(logits), expit(logits) * (np.arange(5000) % 50 == 0))
    display = ThresholdDisplay.from_predictions(y, scores, "tp - 20 * fp", level=None)
    assert display.ax_.get_ylim()[0] > display.curve["value"].min() / 10


def test_two_models_share_axes(pyplot):
    ax = pyplot.subplots()[1]
    first = ThresholdDisplay.from_predictions(y, logits, ax=ax, name="_costs $\\x$")
    second = ThresholdDisplay.from_predictions(y, logits / 10, ax=ax, name="second")
    assert (second.ax_, second.figure_, len(pyplot.get_fignums())) == (ax, ax.figure, 1)
    assert first.line_.get_color() != second.line_.get_color()
    assert ax.get_xlim()[0] < np.quantile(logits, 0.01)
    assert {"_costs $\\x$", "second"} < {text.strip() for text in legend(second)}
    assert len(legend(second)) == 4
    ax.figure.canvas.draw()
    assert second.plot(c="red", lw=4) is second
    assert (second.line_.get_color(), second.line_.get_linewidth()) == ("red", 4)


def test_names_stay_text():
    display = display_of("named labels", level=None)
    display.figure_.canvas.draw()
    names = {label.get_text() for label in display.ax_.get_yticklabels()}
    assert {AWKWARD_NAMES[0], "日本語", "_a b"} < names
    assert any(name.startswith("long") and name.endswith("_v2") for name in names)
    assert display.ax_.get_position().width > 0.5
    assert display.labels["label"].tolist() == AWKWARD_NAMES


@pytest.mark.parametrize(("model", "own_cut"), [(LogisticRegression(), 0.5), (LinearSVC(), 0.0)])
def test_thresholded_classifier_is_drawn_with_its_own_rule(model, own_cut):
    clf = ThresholdedClassifier(make_pipeline(StandardScaler(), model)).fit(X[:200], y[:200])
    held_out = ThresholdDisplay.from_estimator(clf, level=None)
    new = ThresholdDisplay.from_estimator(clf, X[200:], y[200:], level=None)
    assert held_out.threshold == new.threshold == clf.threshold_
    assert held_out.value == pytest.approx(clf.best_score_)
    assert new.value == pytest.approx(f1_score(y[200:], clf.predict(X[200:])))
    assert new.baseline == pytest.approx(f1_score(y[200:], clf.estimator_.predict(X[200:])))
    assert new.baseline_threshold == own_cut


def test_rule_is_found_inside_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), "passthrough", ThresholdedClassifier(LogisticRegression(), cv=2))
    search = GridSearchCV(pipeline, {"thresholdedclassifier__estimator__C": [1]}, cv=2).fit(X[:200], y[:200])
    display = ThresholdDisplay.from_estimator(search, X[200:], y[200:], level=None)
    assert display.threshold == search.best_estimator_[-1].threshold_
    assert display.value == pytest.approx(f1_score(y[200:], search.predict(X[200:])))


def test_plain_classifier_gets_a_cut_on_the_given_rows():
    model, weight = LogisticRegression().fit(X, y), np.linspace(1, 5, len(y))
    options = {"metric": "precision", "constraints": "recall >= 0.9", "sample_weight": weight}
    display = ThresholdDisplay.from_estimator(model, X, y, level=None, **options)
    assert display.threshold == find_threshold(y, model.predict_proba(X), **options).threshold


def test_guarantee_is_claimed_only_on_the_rows_that_gave_it(monkeypatch):
    def region(*data):
        return " ".join(legend(ThresholdDisplay.from_estimator(clf, *data, level=None))[-1].split())

    clf = ThresholdedClassifier(LogisticRegression(), "precision", constraints="recall >= 0.7", confidence=0.9)
    clf.fit(X, y)
    assert region() == "Meets recall ≥ 0.7 with 90% confidence"
    assert region(X, y) == "Meets recall ≥ 0.7"
    monkeypatch.setattr("plugin_threshold._estimators.kept.MAX_ROWS", 50)
    clf.fit(X, y)
    assert region() == "Meets recall ≥ 0.7"
    clf.set_params(metric=overlap).fit(X, y)
    with pytest.raises(ValueError, match="Pass X and y"):
        region()


def test_new_rows_may_meet_no_constraint():
    clf = ThresholdedClassifier(LogisticRegression(), constraints="precision >= 0.6").fit(X, y)
    display = ThresholdDisplay.from_estimator(clf, X, logits < -4, level=None)
    assert not display.curve["allowed"].any()
    assert legend(display)[-1].startswith("No threshold meets")


def test_mistakes_are_named_and_open_no_figure(pyplot):
    clf = ThresholdedClassifier(LogisticRegression()).fit(X, y)
    of_scores, of_model = ThresholdDisplay.from_predictions, ThresholdDisplay.from_estimator
    for error, message, call in [
        (ValueError, "Did you mean 'labels'", lambda: of_scores(y, logits, kind="label")),
        (ValueError, "For two classes", lambda: of_scores(y, logits, kind="labels", level=None)),
        (ValueError, "one class against the rest", lambda: of_scores(*multiclass(), kind="metric")),
        (ValueError, "level must be", lambda: of_scores(y, logits, level=95)),
        (ValueError, "both X and y", lambda: of_model(clf, X)),
        (ValueError, "metric cannot be set", lambda: of_model(clf, metric="mcc")),
        (ValueError, "no tuned threshold", lambda: of_model(clf.estimator_)),
        (NotFittedError, "not fitted", lambda: of_model(LogisticRegression(), X, y)),
        (TypeError, "way of its own", lambda: of_model(CostWeightedClassifier(clf.estimator).fit(X, y), X, y)),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert pyplot.get_fignums() == []


def test_matplotlib_is_needed_only_to_draw():
    script = """
import sys
sys.modules["matplotlib"] = None
import plugin_threshold._assessment.assessment
from plugin_threshold.plot import ThresholdDisplay
ThresholdDisplay.from_predictions([0, 1], [0.2, 0.8])
"""
    last_line = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "plugin_threshold[plot]" in last_line
