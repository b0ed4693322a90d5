import numpy as np
import pytest
from scipy import sparse

from plugin_threshold import Metric
from plugin_threshold._counts.matrix import matrix_cells
from plugin_threshold._inputs.labels import Task
from plugin_threshold._inputs.sample import Sample
from plugin_threshold.metrics._averaged_metric import average_metric
from plugin_threshold.search._average_gains import gains_of_average
from tests import oracle
from tests.search.large_cases import make_case


@pytest.mark.parametrize("kind", ["probabilities", "tied", "neighbours", "signed zeros", "float16"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_gains_of_many_small_rows_add_up_to_the_instance_average(kind, is_sparse):
    Y, scores, weight = make_case(kind, (1500, 4), "amounts")
    stored = np.random.default_rng(0).random(Y.shape) < (0.9 if is_sparse else 1)
    given = sparse.csr_array((scores[stored].astype(float), stored.nonzero()), Y.shape) if is_sparse else scores
    groups = matrix_cells(Sample(Task("multilabel", np.arange(4)), Y, given), by_label=False)
    metric = average_metric(Metric("mcc"), Task("multilabel", np.arange(4)), "instance")
    start, gains = gains_of_average(groups, metric, weight)
    for threshold in np.unique(scores)[:: len(np.unique(scores)) // 2]:
        sums = [s if g is None else s + g @ (groups.scores >= threshold) for s, g in zip(start, gains, strict=True)]
        expected = oracle.averaged("mcc", "instance", Y, stored & (scores >= threshold), weight)
        assert metric.combine.finish(sums).value == pytest.approx(expected or 0, abs=1e-10)
