"""Frames whose rows Dask reorders, and the checks that every way of shuffling must pass."""

import numpy as np
import pytest

from plugin_threshold import find_threshold

dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")

_random = np.random.default_rng(0)
_scores = _random.random(600) ** 3
TABLE = pd.DataFrame({"y": _random.random(600) < _scores, "s": _scores, "w": _random.integers(1, 4, 600)})
TABLE = TABLE.assign(k=_random.integers(0, 20, 600), row=_random.permutation(600))
# Each keeps every row, so the right result is that of the table.
EXPECTED = find_threshold(TABLE.y, TABLE.s, sample_weight=TABLE.w)
_KEYS = pd.DataFrame({"k": np.arange(20), "z": 1.0})
SHUFFLES = {
    "sort_values": lambda frame: frame.sort_values("k"),
    "set_index": lambda frame: frame.set_index("k"),
    "shuffle": lambda frame: frame.shuffle("k"),
    "merge": lambda frame: frame.merge(dd.from_pandas(_KEYS, 2), on="k", broadcast=False),
    "broadcast merge": lambda frame: frame.merge(dd.from_pandas(_KEYS, 2), on="k", broadcast=True),
    "drop_duplicates": lambda frame: frame.drop_duplicates("row"),
    "groupby": lambda frame: frame.groupby("row").first(split_out=2),
}


def shuffled(how):
    return SHUFFLES[how](dd.from_pandas(TABLE, 3))


def assert_paired(y, scores, weight):
    assert find_threshold(y, scores, sample_weight=weight) == EXPECTED


def assert_refused(y, scores, weight=None):
    with pytest.raises(ValueError, match=r"frame that was shuffled.*Pass the series"):
        find_threshold(y, scores, sample_weight=weight)


def check_series_are_paired(frame):
    assert_paired(frame.y, frame.s, frame.w)
    # Dask cannot see which columns this needs, and would shuffle the frame once more for it.
    assert_paired(frame.y, frame.map_partitions(lambda rows: rows.s), frame.w)


def check_arrays_are_refused_until_persisted(frame):
    assert_refused(frame.y.values, frame.s.values)
    assert_refused(frame.y, frame.s.values)
    kept = frame.persist()
    assert_paired(kept.y.values, kept.s.values, kept.w)
