import numpy as np
import pytest

from plugin_threshold._online.summary import Summary
from tests import oracle


def exact(y, scores):
    distinct = np.unique(scores)
    table = np.array([oracle.counts(y, scores >= cut) for cut in [*distinct, np.inf]]).T
    return Summary(distinct, table, table)


def summarise(y, scores, resolution):
    summary = exact(y[:100], scores[:100])
    for first in range(100, len(y), 100):
        summary = (summary + exact(y[first : first + 100], scores[first : first + 100])).thinned(resolution)
    return summary


STREAMS = {
    "steady": lambda s: s,
    "rising": np.sort,
    "falling": lambda s: -np.sort(-s),
    "closing in": lambda s: (s - 0.2) * 0.99 ** np.arange(len(s)),
    "spreading out": lambda s: (s - 0.2) * 1.05 ** np.arange(len(s)),
    "tied": lambda s: s.round(2),
}


@pytest.mark.parametrize("reshape", STREAMS.values(), ids=STREAMS)
def test_true_counts_lie_within_the_bounds_at_every_threshold(reshape):
    y, scores = oracle.calibrated(2000)
    scores = reshape(scores)
    summary = summarise(y, scores, resolution=16)
    assert len(summary.scores) <= 4 * 16 + 4
    truth = exact(y, scores)
    cuts = np.append(summary.scores.searchsorted(truth.scores), len(summary.scores))
    assert (summary.low[:, cuts] <= truth.low).all()
    assert (truth.low <= summary.high[:, cuts]).all()


def test_doubt_does_not_build_up_in_a_steady_stream():
    y, scores = oracle.calibrated(10_000)
    summary = summarise(y, scores, resolution=32)
    assert ((summary.high - summary.low)[:2] / summary.low[:2, :1]).max() < 5 / 32
