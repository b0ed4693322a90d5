"""How fast the exact search is, beside np.sort and the peers. Every answer is checked.

    python -m benchmarks.speed.search                   # all parts
    python -m benchmarks.speed.search --parts sort      # the main table

Each part runs in a process of its own, on one thread, and with NumPy's AVX-512 code switched off.
On some processors that code sorts several times slower, which would flatter every ratio to a sort.
optimal-classification-cutoffs and xcolumns join in if they are installed.
"""

import math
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
    run_alone,
    value_at,
)
from plugin_threshold import find_threshold

# Shape, scores, metric, and whether weighted.
CASES = [
    (10**4, "probabilities", "f1", False),
    (10**6, "probabilities", "f1", False),
    (10**6, "logits", "mcc", True),
    (10**6, "float32", "balanced_accuracy", False),
    (10**6, "saturated", "f1", False),
    (10**6, "tied", "f1", False),
    (10**6, "presorted", "f1", False),
    (10**6, "uninformative", "balanced_accuracy", False),
    (10**6, "probabilities", FORMULA, False),
    (10**7, "probabilities", "f1", False),
    (10**7, "logits", "mcc", True),
    (10**7, "saturated", "f1", False),
    ((10**5, 100), "probabilities", "f1_micro", True),
    ((10**5, 100), "probabilities", "f1_macro", False),
    ((10**5, 100), "probabilities", "f1_samples", False),
]


def against_a_sort(out):
    rows = []
    for shape, kind, metric, weighted in CASES:
        y, scores, weight = generate(shape, kind, weighted)
        peers, judge = _peers_and_judge(y, scores, metric, kind, weight)
        ours = partial(find_threshold, y, scores, metric, search="exhaustive", sample_weight=weight)
        times, answers = race({"ours": ours, "sort": partial(np.sort, scores, axis=None), **peers})
        values = {peer: judge(answers[peer]) for peer in peers}
        best = max(values.values()) if peers else _best_instance_f1(y, scores)
        _require_close(judge(answers["ours"].threshold), best, answers["ours"].value)
        sorts = times["ours"] / times["sort"]
        lead = min((times[p] / times["ours"] for p in peers if math.isclose(values[p], best)), default=None)
        label = ("a formula" if metric == FORMULA else metric) + ", weighted" * weighted
        size = " × ".join(map(_power, np.atleast_1d(shape)))
        ratios = f"{sorts:.2f}", "none exists" if lead is None else lead
        rows.append([size, kind, label, _milliseconds(times["ours"]), *ratios, _peak_bytes(ours) / scores.size])
    header = ["size", "scores", "metric", "ms", "× `np.sort`", "lead over the peers", "extra bytes a score"]
    write_table(out, "speed-sort", header, rows, digits=1)


def peers(out):
    """Everybody on F1: time, memory, and how far each falls short of the best threshold."""
    y, scores, _ = generate(10**6)
    finders = {"`find_threshold`": lambda y, scores: find_threshold(y, scores).threshold}
    finders |= {f"`{name}`": peer for name, peer in curve_peers().items()}
    finders |= {"`TunedThresholdClassifierCV`": by_tuner}
    runners = {name: partial(find, y, scores) for name, find in finders.items()}
    times, answers = race(runners, seconds=1.5)
    best = value_at(y, scores >= by_confusion_curve(y, scores))
    rows = []
    for name, run in runners.items():
        memory = f"{_peak_bytes(run) / len(y):.1f}" if times[name] < 3 else ""
        rows.append([name, *_times(times, name), memory, _shortfall(best - value_at(y, scores >= answers[name]))])
    Y, scores, _ = generate((10**5, 100))
    for average in ("micro", "macro") if is_installed("xcolumns") else ():
        runners = {"`find_threshold`": partial(find_threshold, Y, scores, average=average, search="exhaustive")}
        times, answers = race(runners | {"xCOLUMNs": partial(by_xcolumns, Y, scores, average)})
        best = answers["`find_threshold`"].value
        shortfall = best - _averaged_f1(Y, answers["xCOLUMNs"].predict(scores) > 0, average)
        rows.append([f"xCOLUMNs, {average}", *_times(times, "xCOLUMNs"), "", _shortfall(shortfall)])
    write_table(out, "speed-peers", ["", "ms", "× ours", "extra bytes a row", "F1 short of the best"], rows)


def gradient(out):
    """Gradient search against the exhaustive one, for each way of writing a metric."""

    def branching(tp, fp, fn):
        return 2 * tp / (2 * tp + fp + fn) if tp > 0 else 0.0

    def of_labels(y_true, y_pred):
        return 2 * (y_true @ y_pred) / (y_true.sum() + y_pred.sum())

    rows = []
    for shape, label, metric in [
        (10**6, "named", "f1"),
        ((10**4, 100), "named, macro", "f1_macro"),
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


def _power(number):
    return "10" + "⁰¹²³⁴⁵⁶⁷⁸⁹"[round(math.log10(number))] if number > 100 else str(number)


PARTS = {
    "sort": against_a_sort,
    "peers": peers,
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
    for part in options.parts:
        if options.here:
            PARTS[part](options.out)
        else:
            run_alone(__spec__.name, "--here", "--parts", part, "--out", options.out)


if __name__ == "__main__":
    main()
