"""Comparing models at their own thresholds."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from plugin_threshold import InfeasibleError, Metric, assess_threshold, compare_models, find_threshold
from tests import oracle
from tests.plot.cases import multilabel

Y, P = oracle.calibrated(1500)
NOISE = np.random.default_rng(1).normal(size=(3, 1500))
MODELS = {"poor": logit(P) + 3 * NOISE[0], "good": P**4, "fair": logit(P) + 1.5 * NOISE[1]}


@pytest.mark.parametrize("metric", ["f1", Metric("fp + 3 * fn", greater_is_better=False)])
def test_each_model_is_judged_as_it_would_be_alone(metric):
    comparison = compare_models(Y, pd.DataFrame(MODELS), metric)
    table = pd.DataFrame(comparison.table()).set_index("model")
    assert (comparison.best, comparison.clearly_best, [*table.index]) == ("good", True, ["good", "fair", "poor"])
    for name, scores in MODELS.items():
        alone = assess_threshold(Y, scores, metric)
        assert [*table.loc[name][:4]] == pytest.approx([alone.threshold, alone.estimate, *alone.interval])
        assert table.behind[name] == pytest.approx(abs(table.estimate["good"] - alone.estimate))
    assert str(pickle.loads(pickle.dumps(comparison))).startswith("'good' is clearly best.")


def test_differences_are_paired():
    comparison = compare_models(Y, {"a": P, "b": np.r_[P[:-3], 1 - P[-3:]]})
    table = comparison.table()
    assert not comparison.clearly_best
    assert table["behind_high"][1] - table["behind_low"][1] < (table["high"][1] - table["low"][1]) / 2
    assert not compare_models(Y, {"a": P, "the same": 100 * P}).clearly_best


def test_the_best_must_beat_every_other():
    comparison = compare_models(Y, {"poor": MODELS["poor"], "a": P, "b": P + NOISE[2] / 1000})
    assert not comparison.clearly_best
    assert "poor" not in str(comparison).splitlines()[0]


def test_equal_models_are_seldom_told_apart():
    random = np.random.default_rng(0)
    claims = [
        compare_models(Y[:300], dict(enumerate(logit(P[:300]) + random.normal(size=(2, 300))))).clearly_best
        for _ in range(30)
    ]
    assert sum(claims) <= 2


def test_a_model_that_cannot_meet_the_targets():
    targets = ["precision >= 0.5", "recall >= 0.5"]
    comparison = compare_models(Y, {"noise": NOISE[0], "good": P}, constraints=targets)
    assert (comparison.best, [*comparison.results]) == ("good", ["good"])
    assert comparison.results["good"].rule == find_threshold(Y, P, constraints=targets).rule
    assert "'noise' cannot meet the targets" in str(comparison)
    with pytest.raises(InfeasibleError, match=r"model 'a'.*model 'b'"):
        compare_models(Y, {"a": NOISE[0], "b": NOISE[1]}, constraints=targets)


def test_a_label_matrix():
    labels, scores = multilabel(300)
    assert compare_models(labels, {"shuffled": scores[::-1], "true": scores}).best == "true"


def test_messages_name_the_model():
    with pytest.raises(ValueError, match="model 'b': y_true has 1500 rows but y_score has 1499"):
        compare_models(Y, {"a": P, "b": P[1:]})
    assert "too few positives" in compare_models(Y[:40], {"a": P[:40], "b": P[:40]}).warnings[0]
    for scores in ({"a": P}, [P, P], np.c_[P, P]):
        with pytest.raises(ValueError, match="two or more models"):
            compare_models(Y, scores)


def test_a_fault_of_the_goal_is_no_models():
    with pytest.raises(ValueError, match=r"^confidence guarantees constraints"):
        compare_models(Y, MODELS, confidence=0.9)


def test_the_picture_and_the_page():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    comparison = compare_models(Y, {"<b>$x$": P, "_fair": MODELS["fair"]})
    ax = comparison.plot()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["<b>$x$", "_fair"]
    assert [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "o"] == comparison.table()["estimate"]
    pyplot.close(ax.figure)
    assert "<b>$x$" not in (page := comparison.to_html("<i>file"))
    assert "&lt;i&gt;file" in page


def test_a_doubtful_target_of_the_winner_is_a_warning():
    comparison = compare_models(Y, pd.DataFrame(np.c_[P, MODELS["poor"]]), "precision", constraints="recall >= 0.8")
    assert comparison.best == 0
    assert "recall >= 0.8" in comparison.warnings[0]


def test_a_table_of_counts_is_compared_as_its_rows():
    rows = pd.DataFrame({"y": Y, "a": P.round(1), "b": (MODELS["poor"] > 0) * 1})
    table = rows.value_counts().reset_index()
    counted, plain = (
        compare_models(table.y, table[["a", "b"]], sample_weight=table["count"]),
        compare_models(Y, rows[["a", "b"]]),
    )
    assert counted.clearly_best
    assert counted.table()["low"] == pytest.approx(plain.table()["low"], abs=0.015)
