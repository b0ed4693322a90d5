import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugin_threshold import point_estimate
from tests import oracle


@given(case=oracle.multilabel_cases(), name=st.sampled_from(["f1", "jaccard", "mcc", "hamming_loss"]))
def test_equals_brute_force_over_cuts_of_the_marginals(case, name):
    draws, _, weight = case
    marginals = np.average(draws, axis=0, weights=weight).round(12)
    flagged, _ = oracle.best_cut(
        name,
        marginals,
        lambda flagged: oracle.averaged(name, "instance", draws, np.tile(flagged, (len(draws), 1)), weight),
        lambda flagged: np.abs(flagged - marginals).sum(),
    )
    np.testing.assert_array_equal(point_estimate(draws, name, sample_weight=weight), flagged)


def test_keeps_the_shape_and_is_majority_vote_for_accuracy():
    draws = np.random.default_rng(0).random((51, 4, 5)) < np.linspace(0.1, 0.9, 20).reshape(4, 5)
    np.testing.assert_array_equal(point_estimate(draws, "accuracy"), draws.mean(axis=0) > 0.5)
    by_hand = point_estimate(draws, lambda y_true, y_pred: np.mean(y_true == y_pred))
    np.testing.assert_array_equal(by_hand, draws.mean(axis=0) > 0.5)
    assert point_estimate(draws).sum() > by_hand.sum()


def test_constraints_hold_on_average():
    draws = np.random.default_rng(0).random((50, 40)) < np.linspace(0.05, 0.95, 40)
    estimate = point_estimate(draws, "recall", constraints="precision >= 0.8")
    assert 0.8 <= draws[:, estimate == 1].mean() < 0.83


def test_draws_with_no_positive_give_none():
    assert point_estimate(np.zeros((3, 2))).tolist() == [0, 0]


@pytest.mark.parametrize(("draws", "message"), [([0, 1], "shape"), ([[0.3, 1]], "only 0 and 1"), ([[]], "shape")])
def test_bad_draws(draws, message):
    with pytest.raises(ValueError, match=message):
        point_estimate(draws)
