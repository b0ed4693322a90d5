"""The time and memory of each form's exact search, beside sorting its scores, and the default on many grades.

Where the processor has AVX-512, set NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR" for a fair sort.
"""

import tracemalloc
from functools import partial

import numpy as np
from scipy.special import expit, ndtr

from benchmarks.common import best_time, parser, write_table
from benchmarks.speed.cases import race
from plugin_threshold import Metric, find_threshold, get_metric
from plugin_threshold.forms import Relative


def cases(n_rows):
    """For each case, its labels, scores, metric and options. A label matrix has as many cells as the others rows."""
    random = np.random.default_rng(0)
    noise, segments = random.normal(size=n_rows), random.integers(50, size=n_rows)
    grades = (4.5 + 1.5 * noise + random.normal(size=n_rows)).round().clip(0, 9).astype(int)
    p = expit(1.5 * noise - 2)
    y, shifted = 1 * (random.random(n_rows) < p), noise + segments / 100
    review = Metric("fp + 10 * fn + 0.5 * (up + un)", greater_is_better=False)
    zone, matrix = {"form": "abstain"}, (y.reshape(-1, 10), p.reshape(-1, 10))
    return {
        "10 grades, quadratic kappa": (grades, noise, "quadratic_kappa", {"form": "grades"}),
        "abstain, costs and a budget": (y, p, review, zone | {"constraints": "abstain_rate <= 0.1"}),
        "abstain, a target on each side": (
            y,
            p,
            "abstain_rate",
            zone | {"constraints": ["fnr <= 0.05", "fpr <= 0.05"]},
        ),
        "50 segments, F1": (y, shifted, "f1", {"segments": segments}),
        "50 segments, macro F1": (y, shifted, "f1", {"segments": segments, "average": "macro"}),
        "50 segments, accuracy and a gap in recall": (
            y,
            shifted,
            "accuracy",
            {"segments": segments, "constraints": "gap(recall) <= 0.01"},
        ),
        "50 segments, F1 and a ratio of flag rates": (
            y,
            shifted,
            "f1",
            {"segments": segments, "constraints": "ratio(flag_rate) >= 0.95"},
        ),
        "10 labels, relative, instance F1": (*matrix, "f1_samples", {"form": Relative(0.5)}),
        "10 labels, a threshold each, micro F1": (*matrix, "f1", {"per_label": True}),
    }


def measure(y, scores, metric, options):
    run = partial(find_threshold, y, scores, metric, search="exhaustive", **options)
    tracemalloc.start()
    assert run().exact
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    times, _ = race({"ours": run, "sort": partial(np.sort, scores, axis=None)}, seconds=1.5)
    return times["ours"], times["sort"], peak / scores.size


def graded(n_grades, n_rows, seed):
    """Grades of equal sizes, and scores that miss them by half a standard deviation."""
    random = np.random.default_rng(seed)
    scores = random.normal(size=n_rows)
    quantiles = ndtr((scores + 0.5 * random.normal(size=n_rows)) / np.hypot(1, 0.5))
    return (n_grades * quantiles).astype(int), scores


def grades_table():
    for n_grades in (10, 30, 100):
        y_new, new = graded(n_grades, 10**6, seed=99)
        seconds, values = [], {"auto": [], "exhaustive": []}
        for seed in range(3):
            tune = partial(find_threshold, *graded(n_grades, 20_000, seed), "f1_macro", form="grades")
            seconds.append(best_time(partial(tune, search="auto"), 2))
            for search, own in values.items():
                own.append(get_metric("f1_macro")(y_new, tune(search=search).predict(new)))
        yield n_grades, f"{np.mean(seconds):.2f}", np.mean(values["auto"]), np.mean(values["exhaustive"])


def exact_table():
    for name, case in cases(10**6).items():
        seconds, sorting, memory = measure(*case)
        yield name, 1000 * seconds, seconds / sorting, memory


def main():
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--only", choices=["exact", "grades"])
    args = arguments.parse_args()
    if args.only != "grades":
        header = ["case", "ms", "× `np.sort`", "extra bytes a score"]
        write_table(args.out, "forms-speed", header, exact_table(), digits=0)
    if args.only != "exact":
        header = ["grades", "seconds", "default, on new rows", "exact search, on new rows"]
        write_table(args.out, "grades-speed", header, grades_table(), digits=4)


if __name__ == "__main__":
    main()
