import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugin_threshold._counts.cells import Cells
from plugin_threshold.search._pruned.grid import Grid, Ranges
from plugin_threshold.search._pruned.passes import Count, Gather, Split, run_in_memory
from tests.search import large_cases

cases = large_cases.cases(st.sampled_from([2, 50, 3000]))


def assert_bins_hold(bins, y, scores, weight):
    """Every score lies in one bin, and each bin has the weight of the scores in it."""
    assert (bins.low <= bins.high).all()
    assert (bins.high[:-1] < bins.low[1:]).all()
    index = np.searchsorted(bins.high, scores.astype(np.float64))
    assert (scores >= bins.low[index]).all()
    weight = np.ones(len(y)) if weight is None else weight
    np.testing.assert_allclose(bins.sums[1:3], [np.bincount(index, weight * side) for side in (~y, y)], rtol=1e-12)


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


def test_gathering_gives_up_beyond_its_limit():
    items = Cells(np.arange(100.0), np.arange(100) % 2 == 0)
    ranges = Ranges(np.array([10.0, 50.0]), np.array([14.0, 54.5]), gaps=np.array([35]))
    assert run_in_memory(Gather(ranges, 10), items).scores.tolist() == [*range(10, 15), *range(50, 55)]
    assert run_in_memory(Gather(ranges, 9), items) is None
