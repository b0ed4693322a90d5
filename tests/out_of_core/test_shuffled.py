"""Columns of a shuffled frame are paired rightly, or refused."""

import numpy as np
import pytest

from plugin_threshold import Metric, OnlineThreshold, assess_threshold, threshold_curve

pytest.importorskip("dask.dataframe")

import dask
import dask.array as da
import dask.dataframe as dd

from tests.out_of_core import shuffled as cases
from tests.out_of_core.shuffled import SHUFFLES, TABLE, assert_paired, assert_refused, shuffled


@pytest.fixture(autouse=True, params=["disk", "tasks"])
def _method(request):
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": request.param}):
        yield


@pytest.mark.parametrize("how", SHUFFLES)
def test_series_are_paired(how):
    cases.check_series_are_paired(shuffled(how))


@pytest.mark.parametrize("how", SHUFFLES)
def test_arrays_are_refused_until_the_frame_is_persisted(how):
    cases.check_arrays_are_refused_until_persisted(shuffled(how))


@pytest.mark.parametrize("how", ["sort_values", "shuffle", "merge"])
def test_series_share_one_shuffle_whatever_is_done_to_them(how):
    def count_shuffles(scores):
        """Two shuffles often give the same order by chance, so the right result alone proves little."""
        graphs = []
        with dask.callbacks.Callback(start=graphs.append):
            assert_paired(frame.y, scores, frame.w)
        names = {key[0] for key in graphs[-1] if isinstance(key, tuple)}
        return sum(name.startswith(("diskshuffle", "taskshuffle")) for name in names)

    frame = shuffled(how)
    needed = count_shuffles(frame.s)
    assert count_shuffles(frame.map_partitions(lambda rows: rows.s)) == needed > 0
    assert count_shuffles(frame.rename(columns={"s": "p"}).p) == needed
    assert count_shuffles(frame.s.repartition(npartitions=2)) == needed


def test_an_array_is_refused_however_it_is_made_and_whatever_is_beside_it():
    frame = shuffled("sort_values")
    assert_refused(frame.y.to_dask_array(), frame.s.to_dask_array())
    y, scores = frame.y.to_dask_array(lengths=True), frame.s.to_dask_array(lengths=True)
    assert_refused(y, scores)
    assert_refused(y.astype(int).rechunk(100)[50:], da.sqrt(scores)[50:])
    assert_refused(frame.y, frame.s, frame.w.values)
    assert_refused(y, scores.persist())
    assert_refused(y, scores.compute())


def test_arrays_that_share_their_shuffle_are_paired():
    frame = shuffled("sort_values")
    rows = frame[["y", "s", "w"]].astype(float).to_dask_array(lengths=True)
    assert_paired(rows[:, 0] > 0, rows[:, 1].rechunk(250), rows[:, 2])
    # Dask does not prune columns through a function of its user's.
    scored = frame.map_partitions(lambda part: part.assign(p=part.s))
    assert_paired(scored.y.values, scored.p.values, scored.w.values)


def test_arrays_in_a_fixed_order_are_paired():
    frame = dd.from_pandas(TABLE, 3)
    frame = frame[frame.w > 0].merge(TABLE[["row"]], on="row")
    assert_paired(frame.y.values, frame.s.values, frame.w)
    # Dask calls the steps of this indexing a shuffle, too.
    order = np.argsort(TABLE.row.to_numpy())
    assert_paired(*(da.from_array(TABLE[name].to_numpy(), chunks=200)[order] for name in "ysw"))


def test_only_the_columns_that_are_needed_are_shuffled():
    def read(start, columns=None):
        asked.update(columns or TABLE.columns)
        return TABLE[start : start + 200][columns or TABLE.columns]

    asked = set()
    frame = dd.from_map(read, [0, 200, 400], meta=TABLE[:0]).shuffle("k")
    assert_paired(frame.y, frame.s, frame.w)
    assert asked == {"y", "s", "w", "k"}


@pytest.mark.parametrize("call", [assess_threshold, threshold_curve, OnlineThreshold().update, Metric("f1")])
def test_entry_points_that_compute_each_input_alone_refuse_them(call):
    frame = shuffled("sort_values")
    with pytest.raises(ValueError, match=r"shuffled.*frame.compute\(\)"):
        call(frame["y"], frame["y"] * 1)
