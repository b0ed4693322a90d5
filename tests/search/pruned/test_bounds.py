import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugin_threshold import Metric
from plugin_threshold._counts.confusion import Confusion
from plugin_threshold._inputs.labels import Task
from plugin_threshold.metrics._averaged_metric import average_metric
from plugin_threshold.metrics._named import FORMULAS
from plugin_threshold.search._pruned.bounds import bounds_of_counts


def _formulas():
    leaves = st.sampled_from([*["tp", "fp", "fn", "tn", "pp", "pn", "ap", "n", "0", "1", "2", "0.5", "3"]])

    def grow(parts):
        binary = st.builds("({}{}{})".format, parts, st.sampled_from(["+", "-", "*", "/", "**"]), parts)
        unary = st.builds("{}({})".format, st.sampled_from(["-", "sqrt", "log", "exp", "abs"]), parts)
        return binary | unary | st.builds("{}({},{})".format, st.sampled_from(["min", "max"]), parts, parts)

    return st.recursive(leaves, grow, max_leaves=6).map("({})".format)


def assert_bounds_hold(metric, average):
    """In every box within 4 positives and 5 negatives, at every cut that can lie inside it."""
    metric = average_metric(Metric(metric), Task("binary", np.arange(2)), average)
    grid = np.indices((5, 5, 5, 6, 6, 6), dtype=float).reshape(6, -1)
    tp_low, tp, tp_high, fp_low, fp, fp_high = grid[:, (np.diff(grid.reshape(2, 3, -1), axis=1) >= 0).all(axis=(0, 1))]
    tps, fps = np.array([tp_high, tp_low]), np.array([fp_high, fp_low])
    bounds = bounds_of_counts(metric, Confusion(tps, fps, 4 - tps, 5 - fps))
    value, undefined = metric.of_counts(Confusion(tp, fp, 4 - tp, 5 - fp))
    inside = (tp + fp > tp_low + fp_low) & (tp + fp < tp_high + fp_high)
    real, slack = inside & ~undefined & ~np.isnan(value), 1e-12 * (1 + abs(value))
    assert not (real & (bounds.void | (value + slack < bounds.low) | (value - slack > bounds.high))).any()
    assert not (inside & undefined & ~bounds.doubtful).any()


@pytest.mark.parametrize("name", ["f1", "f0", "f3", *sorted(FORMULAS.keys() - {"abstain_rate"})])
def test_bounds_hold_for_a_named_metric(name):
    for average in ("binary", "macro", "weighted", "micro"):
        assert_bounds_hold(name, average)


@given(formula=_formulas())
def test_bounds_hold_for_any_formula(formula):
    assert_bounds_hold(formula, "binary")
