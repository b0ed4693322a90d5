"""On a real cluster: two worker processes on the loopback address."""

import os

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.naive_bayes import GaussianNB

from plugin_threshold import ThresholdedClassifier, find_threshold
from tests.out_of_core import shuffled
from tests.search.large_cases import assert_same_result, make_case

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler serves its health checks even with no dashboard, by default on a fixed port.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("workers")),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("shape", "metric"),
    [(60_000, lambda tp, fp, fn: tp / (tp + fp + 5 * fn)), ((9000, 4), "f1_macro"), ((9000, 4), "jaccard_samples")],
)
def test_workers_give_the_result_in_memory(client, shape, metric):
    columns = make_case("saturated", shape, "amounts")
    y, scores, weight = (da.from_array(column, chunks=len(column) // 10) for column in columns)
    with distributed.get_task_stream(client) as stream:
        found = find_threshold(y, scores, metric, sample_weight=weight)
    assert stream.data
    assert_same_result(found, find_threshold(*columns[:2], metric, search="exhaustive", sample_weight=columns[2]))


def test_a_nan_on_a_worker_is_a_clear_error(client):
    y, scores, _ = make_case("logits", 5000)
    scores[4321] = np.nan
    with pytest.raises(ValueError, match="y_score is NaN at row 4321"):
        find_threshold(da.from_array(y, chunks=500), da.from_array(scores, chunks=500))


@pytest.mark.parametrize("how", ["sort_values", "merge"])
def test_frames_that_the_workers_shuffle_among_themselves(client, how):
    with dask.config.set({"dataframe.shuffle.method": "p2p"}):
        shuffled.check_series_are_paired(shuffled.shuffled(how))
        shuffled.check_arrays_are_refused_until_persisted(shuffled.shuffled(how))


def test_folds_run_on_the_workers_through_joblib(client, tmp_path):
    class SignsItsFits(GaussianNB):
        def fit(self, X, y):
            (tmp_path / str(os.getpid())).touch()
            return super().fit(X, y)

    X, y = load_breast_cancer(return_X_y=True)
    with joblib.parallel_config(backend="dask"):
        remote = ThresholdedClassifier(SignsItsFits(), n_jobs=-1).fit(X, y)
    assert {int(file.name) for file in tmp_path.iterdir()} & set(client.run(os.getpid).values())
    assert remote.threshold_ == ThresholdedClassifier(GaussianNB()).fit(X, y).threshold_


def test_a_worker_that_dies_mid_search_does_not_change_the_answer(client, tmp_path):
    y, scores, _ = make_case("probabilities", 100_000)
    visits, before = tmp_path / "visits", set(client.run(os.getpid).values())
    visits.write_text("")

    def die_once(block, block_id=None):
        """The worker that reads this block for the second pass ends its own process, with no goodbye."""
        if block_id == (7,):
            visits.write_text(visits.read_text() + ".")
            if visits.read_text() == "..":
                os._exit(1)
        return block

    fatal = da.from_array(scores, chunks=5000).map_blocks(die_once, meta=scores[:0])
    assert find_threshold(da.from_array(y, chunks=5000), fatal, "mcc") == find_threshold(y, scores, "mcc")
    assert len(visits.read_text()) > 3
    assert len(before - set(client.run(os.getpid).values())) == 1
