"""Values that are all but the usual ones get the usual result."""

import numpy as np
import pandas as pd
import pytest

from plugin_threshold import assess_threshold, find_threshold
from plugin_threshold.forms import Grades

RANDOM = np.random.default_rng(0)
P = RANDOM.dirichlet([1, 1, 1], 300)
Y = (RANDOM.random((300, 1)) > P.cumsum(axis=1)).sum(axis=1)


def test_a_probability_that_rounding_took_past_1_is_still_one():
    exact, rounded = P.copy(), P.copy()
    exact[0] = [1, 0, 0]
    rounded[0] = [1 + 1e-7, 0, 0]
    for search in ("exhaustive", "auto"):
        wanted = find_threshold(Y, exact, "f1_macro", search=search).rule
        rule = find_threshold(Y, rounded, "f1_macro", search=search).rule
        assert rule.class_weights == pytest.approx(wanted.class_weights, rel=0.05)
        assert rule.predict(rounded)[0] == 0
    assert assess_threshold(Y == 0, rounded[:, 0]).baseline == assess_threshold(Y == 0, exact[:, 0]).baseline


def test_a_numpy_boolean_is_a_boolean():
    matrix = Y[:, None] == np.arange(3)
    for flag in (True, False):
        assert (
            find_threshold(matrix, P, per_label=np.bool_(flag)).rule == find_threshold(matrix, P, per_label=flag).rule
        )


@pytest.mark.parametrize("container", [np.array, pd.Index])
def test_a_form_with_an_array_prints(container):
    assert "'mid'" in repr(Grades(container(["low", "mid", "high"])))
