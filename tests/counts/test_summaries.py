"""The pieces of the fast paths, each against a plain count."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from plugin_threshold import Metric, find_threshold
from plugin_threshold._counts.cells import Cells
from plugin_threshold._counts.confusion import Confusion
from plugin_threshold._counts.cuts import ordinals
from plugin_threshold._counts.matrix import matrix_cells
from plugin_threshold._inputs.labels import Task
from plugin_threshold.forms._average_gains import gains_of_average
from plugin_threshold.metrics._averaged_metric import average_metric
from plugin_threshold.metrics._named import FORMULAS
from plugin_threshold.search._pruned.bounds import bounds_of_counts
from plugin_threshold.search._pruned.grid import Grid, Ranges
from plugin_threshold.search._pruned.passes import Count, Gather, Split, run_in_memory
from tests import oracle
from tests.search import large_cases
from tests.search.large_cases import make_case

cases = large_cases.cases(st.sampled_from([2, 50, 3000]))


def assert_bins_hold(bins, y, scores, weight):
    """Every score lies in one bin, and each bin has the weight of the scores in it."""
    assert (bins.low <= bins.high).all()
    assert (bins.high[:-1] < bins.low[1:]).all()
    index = np.searchsorted(bins.high, scores.astype(np.float64))
    assert (scores >= bins.low[index]).all()
    weight = np.ones(len(y)) if weight is None else weight
    np.testing.assert_allclose(bins.sums[1:3], [np.bincount(index, weight * side) for side in (~y, y)], rtol=1e-12)


@given(case=cases)
def test_a_tally_has_the_weight_at_each_distinct_score(case):
    y, scores, weight = case
    tally = Cells(scores, y, weight).tally()
    distinct, index = np.unique(scores, return_inverse=True)
    np.testing.assert_array_equal(tally.scores, distinct)
    for found, side in ((tally.positives, y), (tally.negatives, ~y)):
        np.testing.assert_allclose(found, np.bincount(index, side * (1 if weight is None else weight)), rtol=1e-12)


@given(case=cases, size=st.sampled_from([1, 7, 500, 10**6]), n_recurring=st.sampled_from([1, 40]))
def test_counting_and_splitting_put_each_score_in_its_bin(case, size, n_recurring):
    y, scores, weight = case
    items, grid = Cells(scores, y, weight), Grid.over(min(scores[:2]), max(scores[:2]), size, scores.dtype)
    bins = run_in_memory(Count(grid, scores[:n_recurring]), items)
    assert_bins_hold(bins, *case)
    chosen = np.arange(0, len(bins.low), 2)
    finer = run_in_memory(Split(bins.ranges(chosen), np.full(len(chosen), 5)), items)
    assert np.isin([finer.low, finer.high], scores).all()
    assert_bins_hold(bins.replaced(chosen, finer), *case)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scores_on_the_edges_of_a_grid_lie_inside_its_bounds(dtype):
    grid = Grid.over(-3, 4, 14, np.dtype(dtype))
    edges = np.arange(-3, 4.1, 0.25, dtype=dtype)
    scores = np.r_[edges, np.nextafter(edges, dtype(9)), np.nextafter(edges, dtype(-9))]
    (low, high), index = grid.bounds(), grid.bin_of(scores)
    assert ((low[index] <= scores) & (scores <= high[index])).all()


def test_ordinals_count_the_doubles_in_order():
    tiny, largest = 5e-324, np.finfo(float).max
    keys = ordinals(np.array([-largest, -1, -tiny, -0.0, 0.0, tiny, 1, np.nextafter(1, 2), largest])).tolist()
    assert keys == sorted(keys)
    assert (keys[4] - keys[3], keys[5] - keys[4], keys[7] - keys[6]) == (0, 1, 1)


def test_gathering_gives_up_beyond_its_limit():
    items = Cells(np.arange(100.0), np.arange(100) % 2 == 0)
    ranges = Ranges(np.array([10.0, 50.0]), np.array([14.0, 54.5]), gaps=np.array([35]))
    assert run_in_memory(Gather(ranges, 10), items).scores.tolist() == [*range(10, 15), *range(50, 55)]
    assert run_in_memory(Gather(ranges, 9), items) is None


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


@pytest.mark.parametrize("name", ["f1", "f0", "f3", *FORMULAS])
def test_bounds_hold_for_a_named_metric(name):
    for average in ("binary", "macro", "weighted", "micro"):
        assert_bounds_hold(name, average)


@given(formula=_formulas())
def test_bounds_hold_for_any_formula(formula):
    assert_bounds_hold(formula, "binary")


@pytest.mark.parametrize("kind", ["probabilities", "tied", "neighbours", "signed zeros", "float16"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_gains_of_many_small_rows_add_up_to_the_instance_average(kind, is_sparse):
    Y, scores, weight = make_case(kind, (1500, 4), "amounts")
    stored = np.random.default_rng(0).random(Y.shape) < (0.9 if is_sparse else 1)
    given = sparse.csr_array((scores[stored].astype(float), stored.nonzero()), Y.shape) if is_sparse else scores
    groups = matrix_cells(Y, given, None, 0, by_label=False)
    metric = average_metric(Metric("mcc"), Task("multilabel", np.arange(4)), "instance")
    start, gains = gains_of_average(groups, metric, weight)
    for threshold in np.unique(scores)[:: len(np.unique(scores)) // 2]:
        sums = [s if g is None else s + g @ (groups.scores >= threshold) for s, g in zip(start, gains, strict=True)]
        expected = oracle.averaged("mcc", "instance", Y, stored & (scores >= threshold), weight)
        assert metric.combine.finish(sums).value == pytest.approx(expected or 0, abs=1e-10)


@pytest.mark.parametrize("order", ["C", "F"])
def test_faults_are_found_in_any_chunk_of_a_large_input(order):
    Y, scores, _ = make_case("probabilities", (70_000, 3))
    Y, scores = np.array(Y, dtype=int, order=order), np.array(scores, order=order)
    scores[69_000, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 69000, column 2"):
        find_threshold(Y, scores)
    Y[68_000, 1] = -1
    with pytest.raises(ValueError, match="holds -1 at row 68000, column 1"):
        find_threshold(Y, scores)
    with pytest.raises(ValueError, match="There are 3 classes"):
        find_threshold(Y[:, 1], scores[:, 0])
