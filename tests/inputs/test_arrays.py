import numpy as np
import pytest

from plugin_threshold import find_threshold
from tests.search.large_cases import make_case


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
