"""Rows that come in groups of similar ones."""

import numpy as np
import pytest
from scipy.special import ndtr
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit

from plugin_threshold import InfeasibleError, ThresholdedClassifier, assess_threshold, find_threshold


def draw(n_groups, size, seed):
    """A group has one class, and nearly one score. Scores are standard normal, and 1.5 higher for positives."""
    random = np.random.default_rng(seed)
    y, groups = 1 * (random.random(n_groups) < 0.4), np.repeat(np.arange(n_groups), size)
    scores = 1.5 * y + np.sqrt(0.95) * random.normal(size=n_groups)
    return y[groups], scores[groups] + np.sqrt(0.05) * random.normal(size=len(groups)), groups


def true_f1(threshold):
    tp, fp = 0.4 * ndtr(1.5 - threshold), 0.6 * ndtr(-threshold)
    return 2 * tp / (0.4 + tp + fp)


def test_the_interval_covers():
    covered = {"groups": 0, "rows": 0}
    for seed in range(12):
        y, scores, groups = draw(80, 25, seed)
        for name, given in (("groups", groups), ("rows", None)):
            found = assess_threshold(y, scores, groups=given)
            covered[name] += found.interval[0] <= true_f1(found.threshold) <= found.interval[1]
    assert covered["rows"] <= 8 < 11 <= covered["groups"]


@pytest.mark.parametrize("frozen", [False, True])
def test_fit_remembers_them(frozen):
    y, scores, groups = draw(80, 25, 0)
    X, names = scores[:, None], [f"patient {group}" for group in groups]
    model = FrozenEstimator(LogisticRegression().fit(X, y)) if frozen else LogisticRegression()
    clf = ThresholdedClassifier(model).fit(X, y, groups=names)
    of_rows = np.ptp(ThresholdedClassifier(model).fit(X, y).assess().interval)
    assert np.ptp(clf.assess().interval) > 3 * of_rows
    assert np.ptp(clf.assess(X, y, groups=names).interval) > 3 * of_rows


def test_a_guarantee_holds_for_a_row_of_a_new_group():
    missed = {"groups": 0, "rows": 0}
    for seed in range(300):
        y, scores, groups = draw(80, 25, seed)
        for name, given in (("groups", groups), ("rows", None)):
            options = {"constraints": "recall >= 0.8", "confidence": 0.95, "groups": given}
            missed[name] += ndtr(1.5 - find_threshold(y, scores, "specificity", **options).threshold) < 0.8
    assert missed["groups"] <= 0.06 * 300 < 0.2 * 300 < missed["rows"]


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_estimators_guarantee_counts_groups():
    y, scores, groups = draw(100, 25, 0)
    clf = ThresholdedClassifier(LogisticRegression(), "specificity", constraints="recall >= 0.9", confidence=0.95)
    with pytest.raises(InfeasibleError, match=r"one row of each of the 30 groups.*at least 29 positives"):
        clf.fit(scores[:, None], y, groups=groups)
    result = clf.set_params(constraints="recall >= 0.6").fit(scores[:, None], y, groups=groups).result_
    assert (result.confusion.n, result.exact) == (750, False)
    assert clf.assess().targets["recall >= 0.6"] != "missed"
    with pytest.warns(UserWarning, match="groups"), pytest.raises(ValueError, match="one group on both sides"):
        clf.set_params(cv=ShuffleSplit(1)).fit(scores[:, None], y, groups=groups)


def test_the_drawn_rows_do_not_depend_on_the_order():
    y, scores, groups = draw(80, 25, 0)
    options = {"constraints": "recall >= 0.8", "confidence": 0.95}
    forth, back = (find_threshold(y[::s], scores[::s], groups=groups[::s], **options) for s in (1, -1))
    assert forth == back


@pytest.mark.parametrize(
    ("groups", "message"), [([1, 2], "2 entries for 4 rows"), ([1, None, 2, 2], "missing"), ([1] * 4, "one group")]
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        assess_threshold([0, 1, 0, 1], [0.1, 0.6, 0.3, 0.9], groups=groups)


def test_a_guarantee_by_group_warns_where_large_groups_miss_the_target():
    random = np.random.default_rng(1)
    is_large = random.random(600) < 0.2
    groups = np.repeat(np.arange(600), np.where(is_large, 40, 2))
    y = random.random(len(groups)) < 0.5
    scores = random.normal(size=len(y)) + y * np.where(is_large[groups], 1, 3)
    with pytest.warns(UserWarning, match="counts each group once"):
        find_threshold(y, scores, "specificity", constraints="recall >= 0.8", confidence=0.95, groups=groups)


def test_the_names_of_the_groups_do_not_change_a_guarantee():
    y, scores, groups = draw(200, 5, 0)
    options = {"constraints": "recall >= 0.7", "confidence": 0.9}
    thresholds = {
        find_threshold(y, scores, **options, groups=g).threshold for g in (groups, -groups, groups.astype(str))
    }
    assert len(thresholds) == 1
