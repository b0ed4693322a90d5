import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plugin_threshold._counts.cells import Cells
from plugin_threshold._counts.cuts import ordinals
from plugin_threshold._counts.tally import Tally
from tests.search import large_cases

cases = large_cases.cases(st.sampled_from([2, 50, 3000]))


@given(case=cases)
def test_a_tally_has_the_weight_at_each_distinct_score(case):
    y, scores, weight = case
    tally = Tally.of(Cells(scores, y, weight))
    distinct, index = np.unique(scores, return_inverse=True)
    np.testing.assert_array_equal(tally.scores, distinct)
    for found, side in ((tally.positives, y), (tally.negatives, ~y)):
        np.testing.assert_allclose(found, np.bincount(index, side * (1 if weight is None else weight)), rtol=1e-12)


def test_ordinals_count_the_doubles_in_order():
    tiny, largest = 5e-324, np.finfo(float).max
    keys = ordinals(np.array([-largest, -1, -tiny, -0.0, 0.0, tiny, 1, np.nextafter(1, 2), largest])).tolist()
    assert keys == sorted(keys)
    assert (keys[4] - keys[3], keys[5] - keys[4], keys[7] - keys[6]) == (0, 1, 1)
