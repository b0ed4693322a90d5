"""One rule, judged in each subgroup or period."""

import datetime
import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, recall_score

from plugin_threshold import DecisionRule, ThresholdedClassifier, assess_rule, assess_threshold, find_threshold


def rows(seed=0, n_rows=3000):
    random = np.random.default_rng(seed)
    site = random.choice(["north", "south", "west"], n_rows)
    y = (random.random(n_rows) < 0.3).astype(int)
    return y, random.normal(2 * y + 0.6 * (site == "south")), site


def of_subgroups(table):
    frame = pd.DataFrame(table)
    return frame[frame["by"].notna()].set_index("by")


def test_each_subgroup_has_its_own_rate_and_wilsons_interval():
    y, scores, site = rows()
    table = assess_rule(1.0, y, scores, by=site).table(["fpr"])
    assert table["by"] == [None, "north", "south", "west"]
    for name, estimate, low, high in zip(table["by"], table["estimate"], table["low"], table["high"], strict=True):
        flagged = scores[(y == 0) & ((site == name) | (name is None))] >= 1
        assert estimate == pytest.approx(flagged.mean())
        assert (low, high) == pytest.approx(binomtest(flagged.sum(), len(flagged)).proportion_ci(method="wilson"))


def test_it_changes_no_decision_and_no_figure_for_all_rows():
    y, scores, site = rows()
    options = {"metric": "precision", "constraints": "recall >= 0.8"}
    plain = assess_threshold(y, scores, **options)
    split = assess_threshold(y, scores, "precision", constraints=["recall >= 0.8", "gap(fpr) <= 0.01"], by=site)
    assert (split.result.rule, split.interval, split.gain) == (plain.result.rule, plain.interval, plain.gain)
    assert split.table()["estimate"][:7] == plain.table()["estimate"]
    assert split.targets == plain.targets | {"gap(fpr) <= 0.01": "missed"}
    assert split.cross_validated
    assert not assess_rule(1.0, y, scores, by=site).cross_validated


@pytest.mark.parametrize(
    ("target", "status"),
    [
        ("fpr <= 0.3", "met"),
        ("each(fpr) <= 0.3", "missed"),
        ("each(fpr) <= 0.45", "met"),
        ("each(recall) >= 0.84", "unclear"),
        ("gap(fpr) <= 0.05", "missed"),
        ("gap(fpr) <= 0.2", "unclear"),
        ("gap(fpr) <= 0.3", "met"),
        ("ratio(flag_rate) >= 0.9", "missed"),
        ("ratio(flag_rate) >= 0.5", "met"),
    ],
)
def test_a_target_is_for_all_rows_unless_it_compares_subgroups(target, status):
    y, scores, site = rows()
    assessment = assess_rule(1.0, y, scores, constraints=target, by=site)
    assert assessment.targets == {target: status}
    assert (assessment.verdict == "bad") == (status == "missed")
    assert target in str(assessment)


def test_the_gap_is_that_of_the_table():
    y, scores, site = rows()
    assessment = assess_rule(1.0, y, scores, constraints=["gap(fpr) <= 0.05", "each(fpr) <= 0.3"], by=site)
    rates = of_subgroups(assessment.table(["fpr"]))["estimate"]
    assert f"about {np.ptp(rates):.3f}" in str(assessment)
    assert f"about {rates.max():.3f} for 'south', the weakest" in str(assessment)


def test_chance_alone_misses_no_target_among_many_subgroups():
    statuses = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        y = np.arange(2400) % 2
        scores = np.where(y, random.random(2400) < 0.8, 0.0)
        targets = ["each(recall) >= 0.8", "gap(recall) <= 0"]
        statuses += assess_rule(
            0.5, y, scores, "recall", constraints=targets, by=np.arange(2400) // 120
        ).targets.values()
    assert statuses.count("missed") <= 2


def test_a_subgroup_that_cannot_tell_keeps_a_target_open():
    y, scores, site = rows()
    site[np.flatnonzero(y == 1)[:40]] = "sick"
    site[np.flatnonzero(y == 0)[0]] = "one"
    scores[site == "sick"] = 5
    assessment = assess_rule(1.0, y, scores, constraints="each(fpr) <= 0.6", by=site)
    assert assessment.targets == {"each(fpr) <= 0.6": "unclear"}
    assert "'one', 'sick' cannot tell" in str(assessment)
    assert np.isnan(of_subgroups(assessment.table(["fpr"])).loc["sick", "estimate"])
    assert of_subgroups(assessment.table(["recall"])).loc["sick", "estimate"] == 1


def test_with_segments_to_tune_such_targets_stay_theirs():
    y, scores, site = rows()
    options = {"constraints": "gap(fpr) <= 0.01", "segments": site}
    assessment = assess_threshold(y, scores, by=np.arange(len(y)) % 2, **options)
    assert assessment.result.rule == find_threshold(y, scores, **options).rule
    table = assessment.table(["recall"])
    assert list(zip(table["segment"], table["by"], strict=True))[3:] == [("west", None), (None, 0), (None, 1)]


@pytest.mark.parametrize("kind", ["multilabel", "multiclass", "abstain", "masks"])
def test_any_rule(kind):
    random = np.random.default_rng(0)
    by = np.arange(300) % 2
    scores = random.random((300, 3))
    y = (random.random((300, 3)) < scores).astype(int)
    rule = DecisionRule([0.3, 0.5, 0.6])
    average = "micro"
    if kind == "multiclass":
        rule, y = DecisionRule(class_weights=[1, 2, 1]), (scores + random.random((300, 3))).argmax(axis=1)
    elif kind == "abstain":
        rule, y, scores, average = DecisionRule([0.3, 0.6], form="abstain"), y[:, 0], scores[:, 0], "binary"
    elif kind == "masks":
        rule, y, scores, average = DecisionRule(0.4), y[..., None], scores[..., None], "binary"
    table = assess_rule(rule, y, scores, by=by).table([f"recall_{average}".removesuffix("_binary")])
    predicted = rule.predict(scores)
    if average == "binary":
        expected = [(predicted[by == part][y[by == part] == 1] == 1).mean() for part in (0, 1)]
    else:
        expected = [recall_score(y[by == part], predicted[by == part], average=average) for part in (0, 1)]
    assert table["estimate"][-2:] == pytest.approx(expected)


def test_weights_ignored_rows_and_a_known_rate_reach_the_subgroups():
    y, scores, site = rows()
    weight = np.arange(len(y)) % 3 * (site != "west")
    labels = np.where(np.arange(len(y)) % 5, y, -100)
    assessment = assess_rule(1.0, labels, scores, by=site, sample_weight=weight, ignore_label=-100, positive_rate=0.05)
    weight = weight * (labels >= 0)
    share = np.average(y, weights=weight)
    weight = weight * np.where(y, 0.05 / share, 0.95 / (1 - share))
    expected = [f1_score(y, scores >= 1, sample_weight=weight * (site == name)) for name in ("north", "south")]
    table = of_subgroups(assessment.table(["f1"]))
    assert table["estimate"].tolist() == pytest.approx([*expected, np.nan], nan_ok=True)
    assert (table["low"] < table["estimate"])[:2].all()


def test_periods_keep_their_type_and_their_order():
    y, scores, _ = rows()
    days = pd.Series(pd.date_range("2025-01-01", periods=len(y), freq="h"))
    months = pd.Categorical(days.dt.strftime("%b"), ["Jan", "Feb", "Mar", "Apr", "May", "Jun"], ordered=True)
    for by, first in [
        (months, "Jan"),
        (days.dt.to_period("M"), pd.Period("2025-01")),
        (days.dt.to_period("M").dt.to_timestamp(), datetime.datetime(2025, 1, 1)),
    ]:
        assessment = assess_rule(1.0, y, scores, by=by)
        table = assessment.table(["recall"])
        assert table["by"][:2] == [None, first]
        assert table["estimate"][1] == pytest.approx(recall_score(y[:744], scores[:744] >= 1))
        assert json.loads(json.dumps(assessment.to_dict()))["table"][7]["by"] == str(first)


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        (["a", "b"], "3000 rows but by has 2"),
        (["a"] * 2999 + [np.nan], "by is missing at row 2999"),
        (np.arange(3000), "the limit is 500"),
        (np.zeros((3000, 2)), "one subgroup for each row"),
        ("site", "one subgroup for each row"),
    ],
)
def test_bad_subgroups_name_the_cause(by, cause):
    y, scores, _ = rows()
    with pytest.raises(ValueError, match=cause):
        assess_rule(1.0, y, scores, by=by)


def test_an_estimator_takes_by_with_rows():
    X, y = make_classification(900, weights=[0.8], random_state=0)
    clf = ThresholdedClassifier(LogisticRegression()).fit(X[:500], y[:500])
    month = np.arange(400) // 200
    table = clf.assess(X[500:], y[500:], by=month).table(["f1"])
    assert table["estimate"][2] == pytest.approx(f1_score(y[700:], clf.predict(X[700:])))
    with pytest.raises(ValueError, match="Pass both X and y"):
        clf.assess(by=month)


def test_the_picture_and_the_report():
    plt = pytest.importorskip("matplotlib.pyplot")
    y, scores, site = rows()
    site = np.where(site == "west", "<b>$w$</b>", site)
    assessment = assess_threshold(y, scores, by=site, constraints="gap(fpr) <= 0.05")
    ax = assessment.plot("fpr")
    np.testing.assert_array_equal(ax.lines[-1].get_xdata(), assessment.table(["fpr"])["estimate"][1:])
    loaded = pickle.loads(pickle.dumps(assessment))
    np.testing.assert_array_equal(loaded.plot().lines[-1].get_xdata(), assessment.table(["f1"])["estimate"][1:])
    plt.close("all")
    html = loaded.to_html()
    for text in ("Each subgroup", "cross-validated", "&lt;b&gt;$w$", "f1 in each subgroup", "gap(fpr) &lt;= 0.05"):
        assert text in html
    assert "cross-validated" not in assess_rule(1.0, y, scores, by=site).to_html()
    with pytest.raises(ValueError, match="assess with by"):
        assess_rule(1.0, y, scores).plot()


@pytest.mark.parametrize("metric", ["precision", "ppv", "recall"])
def test_the_report_gives_each_metric_of_a_subgroup_once(metric):
    pytest.importorskip("matplotlib")
    y, scores, site = rows()
    html = assess_rule(1.0, y, scores, metric=metric, by=site).to_html()
    head = html.partition("Each subgroup")[2].partition("</thead>")[0]
    headings = re.findall(r"<th\b[^>]*>([^<]*)", head)
    named = sorted(heading.lower().replace("ppv", "precision") for heading in headings)
    assert named == ["precision", "recall", "specificity", "subgroup"]


def test_one_subgroup_shows_no_gap():
    y, scores, _ = rows()
    assessment = assess_rule(1.0, y, scores, constraints="gap(fpr) <= 0.05", by=np.zeros(len(y)))
    assert assessment.targets == {"gap(fpr) <= 0.05": "unclear"}
