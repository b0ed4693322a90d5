"""The parts of search.py that need gigabytes: the scaling plot, sparse scores, and a Dask cluster."""

import math
import resource
import sys
import time
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.metrics import f1_score

from benchmarks.common import write_table
from benchmarks.speed.cases import by_tuner, curve_peers, generate, race, value_at
from plugin_threshold import find_threshold

_CHUNK_ROWS = 5_000_000


def scaling(out):
    """Time against rows. Peers drop out where they would need minutes or many gigabytes."""
    from matplotlib.figure import Figure

    curves = {}
    for n_rows in 10 ** np.arange(3, 9):
        y, scores, _ = generate(n_rows)
        peers = (curve_peers() if n_rows <= 10**7 else {}) | (
            {"TunedThresholdClassifierCV": by_tuner} if n_rows <= 10**5 else {}
        )
        runners = {"find_threshold": lambda y=y, scores=scores: find_threshold(y, scores).threshold}
        runners |= {"np.sort alone": lambda scores=scores: np.sort(scores)[0]}
        times, thresholds = race(runners | {name: partial(peer, y, scores) for name, peer in peers.items()}, seconds=1)
        best = max((value_at(y, scores >= thresholds[name]) for name in peers), default=None) or _best_f1(y, scores)
        assert math.isclose(value_at(y, scores >= thresholds["find_threshold"]), best, rel_tol=1e-12)
        for name, seconds in times.items():
            curves.setdefault(name, {})[n_rows] = seconds
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    styles = {
        "find_threshold": {"color": "black", "linewidth": 2.5},
        "np.sort alone": {"color": "grey", "linestyle": "--"},
    }
    for name, curve in curves.items():
        axes.loglog(list(curve), list(curve.values()), marker="o", markersize=4, label=name, **styles.get(name, {}))
    axes.set(xlabel="rows", ylabel="seconds", title="Time to find the best F1 threshold, on one thread")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", fontsize=8)
    figure.savefig(out / "speed-scaling.png", dpi=100)
    for name, curve in curves.items():
        print(name, *(f"{n_rows:,} rows: {1000 * seconds:,.2f} ms" for n_rows, seconds in curve.items()), sep="; ")


def sparse_scores(out):
    """A million rows by 10,000 labels, with 20 float64 scores stored in each row."""
    n_rows, n_labels, n_stored = 10**6, 10**4, 20
    random = np.random.default_rng(0)
    # One column from each twentieth of the labels, the first ones of each being the commonest.
    columns = (random.random((n_rows, n_stored), dtype=np.float32) ** 2 * (n_labels // n_stored)).astype(np.int32)
    columns += np.arange(0, n_labels, n_labels // n_stored, dtype=np.int32)
    starts = np.arange(n_rows + 1, dtype=np.int32) * n_stored
    scores = sparse.csr_array((random.random(columns.size) ** 3, columns.ravel(), starts), shape=(n_rows, n_labels))
    Y = scores.astype(bool)
    Y.data = random.random(scores.nnz, dtype=np.float32) < scores.data
    # Some true labels have no score.
    Y += sparse.random_array(Y.shape, density=0.5 / n_labels, rng=random).astype(bool)
    rows, found = [["making the data", "", f"{_peak_megabytes():,.0f}"]], {}
    for average in ("micro", "macro", "samples"):
        start = time.perf_counter()
        found[average] = find_threshold(Y, scores, average=average, search="exhaustive")
        rows.append([average, f"{time.perf_counter() - start:.1f}", f"{_peak_megabytes():,.0f}"])
    for average, result in found.items():
        assert math.isclose(result.value, f1_score(Y, result.predict(scores), average=average, zero_division=0))
    write_table(out, "speed-sparse", ["step", "seconds", "peak memory so far, MB"], rows)


def cluster(out):
    """Scores that are generated afresh in every pass, on two workers of one thread and 2 GB each."""
    import dask.array as da
    from distributed import Client, LocalCluster

    def generated(n_rows):
        random = da.random.default_rng(0)
        scores = random.random(n_rows, chunks=_CHUNK_ROWS) ** 2
        return random.random(n_rows, dtype=np.float32, chunks=_CHUNK_ROWS) < scores, scores

    rows = []
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **local) as workers,
        Client(workers) as client,
    ):
        # This also has the workers import everything before the clock starts.
        small = generated(2 * _CHUNK_ROWS)
        assert find_threshold(*small) == find_threshold(*(column.compute(scheduler="synchronous") for column in small))
        for n_rows in (10**8, 10**9):
            start, busy = time.perf_counter(), sum(client.run(time.process_time).values())
            result = find_threshold(*generated(n_rows))
            seconds, busy = time.perf_counter() - start, sum(client.run(time.process_time).values()) - busy
            print(f"{n_rows:,} rows took {seconds:.0f} s", flush=True)
            # With true probabilities the best threshold tends to half the best F1.
            assert result.confusion.n == n_rows
            assert abs(result.threshold - result.value / 2) < 0.003
            peak = max(client.run(_peak_megabytes).values())
            rows.append([f"{n_rows:,}", *(f"{x:,.0f}" for x in (seconds, 1e9 * busy / n_rows, peak))])
    header = ["rows", "seconds", "processor time, ns a row", "a worker's peak memory, MB"]
    write_table(out, "speed-dask", header, rows)


def _best_f1(y, scores):
    """The best F1 at any positive's score, from two plain sorts."""
    positives, negatives = np.sort(scores[y == 1]), np.sort(scores[y == 0])
    tp, fp = (len(side) - side.searchsorted(positives) for side in (positives, negatives))
    return (2 * tp / (tp + fp + len(positives))).max()


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
