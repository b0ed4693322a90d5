"""How fast the exact search is, beside np.sort and the peers. Every answer is checked.

    python -m benchmarks.speed.search                      # all parts, in about fifteen minutes
    python -m benchmarks.speed.search --parts targets      # the main table, in about two

Each part runs in a process of its own, on one thread, and with NumPy's
AVX-512 code switched off, except for targets-avx512. On some processors that code sorts several
times slower, which would flatter every ratio to a sort. optimal-classification-cutoffs and xcolumns
join in if they are installed.
"""

import math
import os
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np

from benchmarks.common import parser, write_table
from benchmarks.speed import at_scale
from benchmarks.speed.cases import (
    FORMULA,
    by_confusion_curve,
    by_tuner,
    by_xcolumns,
    curve_peers,
    generate,
    is_installed,
    race,
    value_at,
)
from plugin_threshold import find_threshold

# Shape, scores, metric, whether weighted, and the targets: at most so many sorts, at least so many times the peer.
CASES = [
    (10**4, "probabilities", "f1", False, None, 4),
    (10**6, "probabilities", "f1", False, 0.6, 25),
    (10**6, "probabilities", "f1", True, 0.6, 25),
    (10**6, "logits", "mcc", False, 0.6, 25),
    (10**6, "logits", "mcc", True, 0.6, 25),
    (10**6, "float32", "balanced_accuracy", False, 0.6, 25),
    (10**7, "probabilities", "f1", False, 0.6, 25),
    (10**7, "logits", "mcc", True, 0.6, 25),
    ((10**5, 10), "probabilities", "f1_micro", False, 0.6, 25),
    ((10**5, 100), "probabilities", "f1_micro", True, 0.6, 25),
    (10**6, "saturated", "f1", False, None, 5),
    (10**6, "tied", "f1", False, None, 5),
    (10**6, "presorted", "f1", False, None, 5),
    (10**6, "uninformative", "balanced_accuracy", False, None, 5),
    (10**6, "probabilities", FORMULA, False, None, 5),
    ((10**5, 100), "probabilities", "f1_macro", False, 0.8, None),
    ((10**5, 100), "probabilities", "f1_samples", False, 2, None),
]


def targets(out, name="speed-targets"):
    rows = []
    for shape, kind, metric, weighted, most_sorts, least_lead in CASES:
        y, scores, weight = generate(shape, kind, weighted)
        peers, judge = _peers_and_judge(y, scores, metric, kind, weight)
        ours = partial(find_threshold, y, scores, metric, sample_weight=weight)
        times, answers = race({"ours": ours, "sort": partial(np.sort, scores, axis=None), **peers})
        values = {peer: judge(answers[peer]) for peer in peers}
        best = max(values.values()) if peers else _best_instance_f1(y, scores)
        _require_close(judge(answers["ours"].threshold), best, answers["ours"].value)
        sorts = times["ours"] / times["sort"]
        lead = min((times[p] / times["ours"] for p in peers if math.isclose(values[p], best)), default=None)
        label = ("a formula" if metric == FORMULA else metric) + ", weighted" * weighted
        size = " × ".join(map(_power, np.atleast_1d(shape)))
        ratios = _against(sorts, "≤", most_sorts), _against(lead, "≥", least_lead)
        rows.append([size, kind, label, _milliseconds(times["ours"]), _milliseconds(times["sort"]), *ratios])
    header = ["size", "scores", "metric", "ms", "`np.sort`, ms", "× `np.sort`", "× faster than the fastest exact peer"]
    write_table(out, name, header, rows)


def peers(out):
    """Everybody on F1: time, memory, and how far each falls short of the best threshold."""
    rows = []
    for kind in ("probabilities", "tied"):
        y, scores, _ = generate(10**6, kind)
        finders = {"`find_threshold`": lambda y, scores: find_threshold(y, scores).threshold}
        finders |= {f"`{name}`": peer for name, peer in curve_peers().items()}
        finders |= {"`TunedThresholdClassifierCV`": by_tuner} if kind == "probabilities" else {}
        runners = {name: partial(find, y, scores) for name, find in finders.items()}
        times, answers = race(runners, seconds=1.5)
        best = value_at(y, scores >= by_confusion_curve(y, scores))
        for name, run in runners.items():
            memory = f"{_peak_bytes(run) / len(y):.1f}" if times[name] < 3 else ""
            shortfall = best - value_at(y, scores >= answers[name])
            rows.append([f"10⁶, {kind}", name, *_times(times, name), memory, _shortfall(shortfall)])
    Y, scores, _ = generate((10**5, 100))
    for average in ("micro", "macro") if is_installed("xcolumns") else ():
        runners = {"`find_threshold`": partial(find_threshold, Y, scores, average=average, search="exhaustive")}
        times, answers = race(runners | {"xCOLUMNs": partial(by_xcolumns, Y, scores, average)})
        best = answers["`find_threshold`"].value
        for name, answer in answers.items():
            shortfall = best - _averaged_f1(Y, answer.predict(scores) > 0, average)
            rows.append([f"10⁵ × 100, {average}", name, *_times(times, name), "", _shortfall(shortfall)])
    write_table(out, "speed-peers", ["scores", "", "ms", "× ours", "extra bytes a row", "F1 short of the best"], rows)


def gradient(out):
    """Gradient search against the exhaustive one, for each way of writing a metric."""

    def branching(tp, fp, fn):
        return 2 * tp / (2 * tp + fp + fn) if tp > 0 else 0.0

    def of_labels(y_true, y_pred):
        return 2 * (y_true @ y_pred) / (y_true.sum() + y_pred.sum())

    rows = []
    for shape, label, metric in [
        (10**4, "named", "f1"),
        (10**6, "named", "f1"),
        ((10**4, 100), "named, macro", "f1_macro"),
        ((10**4, 100), "named, instance", "f1_samples"),
        (10**5, "a function of the counts that branches", branching),
        (10**6, "a function of labels", of_labels),
    ]:
        y, scores, _ = generate(shape)
        times, found = race(
            {s: partial(find_threshold, y, scores, metric, search=s) for s in ("exhaustive", "gradient")}
        )
        shortfall = _shortfall(found["exhaustive"].value - found["gradient"].value)
        rows.append(
            [
                " × ".join(map(_power, np.atleast_1d(shape))),
                label,
                *map(_milliseconds, times.values()),
                shortfall,
            ]
        )
    write_table(
        out,
        "speed-gradient",
        ["size", "F1 given as", "exhaustive, ms", "gradient, ms", "gradient falls short by"],
        rows,
    )


def memory(out):
    """Extra memory on 10^7 scores."""
    rows = []
    for kind, weighted in [("probabilities", False), ("probabilities", True), ("saturated", False)]:
        y, scores, weight = generate(10**7, kind, weighted)
        peak = _peak_bytes(partial(find_threshold, y, scores, sample_weight=weight))
        rows.append([kind + ", weighted" * weighted, peak / len(y)])
    write_table(out, "speed-memory", ["10⁷ scores", "extra bytes a row"], rows, digits=1)


def _peers_and_judge(y, scores, metric, kind, weight):
    """The peers that can solve a case, and the value of a threshold in it."""
    name, _, average = metric.partition("_") if scores.ndim == 2 else (metric, "", "")
    if average in ("macro", "samples"):

        def per_label(peer):
            return np.array([peer(*label) for label in zip(y.T, scores.T, strict=True)])

        peers = {label: partial(per_label, peer) for label, peer in curve_peers().items() if average == "macro"}
        return peers, lambda threshold: _averaged_f1(y, scores >= threshold, average)
    y, flat = y.ravel(), scores.ravel()
    weight = None if weight is None else np.repeat(weight, flat.size // len(scores))
    peers = {label: partial(peer, y, flat, name, weight) for label, peer in curve_peers(name, kind).items()}
    return peers, lambda threshold: value_at(y, flat >= threshold, name, weight)


def _averaged_f1(Y, flagged, average):
    axis = {"micro": None, "macro": 0, "samples": 1}[average]
    return np.mean(2 * (Y * flagged).sum(axis) / np.maximum(Y.sum(axis) + flagged.sum(axis), 1))


def _best_instance_f1(Y, scores):
    """The best mean of the rows' F1 under one threshold, for distinct scores. No peer offers it."""
    order = np.argsort(-scores, axis=1)
    tp = np.take_along_axis(Y, order, axis=1).cumsum(axis=1)
    gains = np.diff(2 * tp / (tp[:, -1:] + np.arange(1, Y.shape[1] + 1)), axis=1, prepend=0)
    return gains.ravel()[np.argsort(-np.take_along_axis(scores, order, axis=1), axis=None)].cumsum().max() / len(Y)


def _require_close(*values):
    if not np.allclose(values, values[0], rtol=1e-10, atol=0):
        raise SystemExit(f"The value at our threshold, the best value and the value we report differ: {values}.")


def _peak_bytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _milliseconds(seconds):
    return f"{1000 * seconds:,.{2 if seconds < 0.001 else 1 if seconds < 0.1 else 0}f}"


def _times(times, name):
    return _milliseconds(times[name]), f"{times[name] / times['`find_threshold`']:,.0f}"


def _shortfall(gap):
    return "0" if abs(gap) < 1e-12 else f"{gap:.1e}"


def _against(ratio, comparison, target):
    if ratio is None:
        return "none exists"
    text = f"{ratio:.2f}" if comparison == "≤" else f"{ratio:.1f}"
    if target is None:
        return text
    met = ratio <= target if comparison == "≤" else ratio >= target
    return f"{text} ({comparison} {target})" if met else f"**{text}** (misses {target})"


def _power(number):
    return "10" + "⁰¹²³⁴⁵⁶⁷⁸⁹"[round(math.log10(number))] if number > 100 else str(number)


PARTS = {
    "targets": targets,
    "targets-avx512": partial(targets, name="speed-targets-avx512"),
    "peers": peers,
    "memory": memory,
    "gradient": gradient,
    "scaling": at_scale.scaling,
    "sparse": at_scale.sparse_scores,
    "dask": at_scale.cluster,
}


def main():
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    arguments.add_argument("--here", action="store_true", help="run in this process, with its own settings")
    options = arguments.parse_args()
    features = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    avx512 = " ".join(feature for feature in features if feature.startswith(("AVX512", "X86_V4")))
    for part in options.parts:
        if options.here:
            PARTS[part](options.out)
        elif part != "targets-avx512" or avx512:
            settings = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
            settings |= {} if part == "targets-avx512" else {"NPY_DISABLE_CPU_FEATURES": avx512}
            command = [sys.executable, "-m", __spec__.name, "--here", "--parts", part, "--out", options.out]
            subprocess.run(command, env=os.environ | settings, check=True)


if __name__ == "__main__":
    main()
