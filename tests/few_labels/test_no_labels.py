"""A threshold from scores alone."""

import numpy as np
import pytest
from scipy.stats import binom

from plugin_threshold import assess_threshold, find_threshold

S = np.random.default_rng(0).random(1000)
BUDGET = {"metric": "flag_rate", "constraints": "flag_rate <= 0.05"}


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_the_top_share_is_flagged(direction):
    result = find_threshold(None, S, **BUDGET, direction=direction)
    expected = np.sort(S)[-50] <= S if direction == "higher" else np.sort(S)[49] >= S
    assert (result.predict(S) == expected).all()
    assert result.value == 0.05
    assert np.isnan([*result.confusion]).all()
    with pytest.raises(ValueError, match="another scale"):
        result.predict(100 * S)


def test_counts_weights_segments_and_a_guarantee():
    assert find_threshold(None, S, "pp", constraints="pp <= 7").predict(S).sum() == 7
    flagged = find_threshold(None, S, **BUDGET, sample_weight=S).predict(S)
    assert 0.048 < flagged @ S / S.sum() <= 0.05
    halves = np.arange(1000) % 2
    result = find_threshold(None, S + halves, "flag_rate", constraints="each(flag_rate) <= 0.1", segments=halves)
    assert np.bincount(halves, result.predict(S + halves, segments=halves)).tolist() == [50, 50]
    assert find_threshold(None, S, **BUDGET, confidence=0.95).predict(S).sum() == binom.ppf(0.05, 1000, 0.05) - 1


@pytest.mark.parametrize("pos_label", ["yes", "no", "spam", True, 0])
def test_the_flagged_rows_get_the_positive_label(pos_label):
    assert find_threshold(None, S, **BUDGET, pos_label=pos_label).predict(S).tolist().count(pos_label) == 50


@pytest.mark.parametrize("goal", [{}, BUDGET | {"metric": "recall"}, BUDGET | {"constraints": "fpr <= 0.1"}])
def test_a_goal_that_needs_labels_is_refused(goal):
    with pytest.raises(ValueError, match=r"There are no labels, and '(f1|recall|fpr)' needs them"):
        find_threshold(None, S, **goal)


def test_other_refusals():
    with pytest.raises(ValueError, match="one column at a time"):
        find_threshold(None, S.reshape(-1, 4), **BUDGET)
    with pytest.raises(ValueError, match="Pass labels"):
        assess_threshold(None, S, **BUDGET)


def test_a_pooled_limit_cannot_be_shared_among_segments():
    with pytest.raises(ValueError, match=r"nothing says how the segments share .* 'each\(flag_rate\) <= 0.05'"):
        find_threshold(None, S, **BUDGET, segments=np.arange(len(S)) % 2)
