"""The work that users wait for. Each case runs in a process of its own, and in turns with any other checkout."""

import json
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from benchmarks.common import parser, run_in_checkout, write_table


def binary(n_rows):
    random = np.random.default_rng(0)
    scores = expit(random.normal(-2, 1.5, n_rows))
    return (random.random(n_rows) < scores).astype(np.int64), scores


def labels(n_rows, n_labels):
    random = np.random.default_rng(0)
    logits = random.normal(-random.uniform(1.5, 5, n_labels), 1.5, (n_rows, n_labels))
    return random.random(logits.shape) < expit(logits), expit(1.2 * logits + random.normal(0, 0.5, n_labels))


def classes(n_rows, n_classes):
    """Classes of uneven sizes, and scores that are a little too kind to the common ones."""
    random = np.random.default_rng(0)
    prior = 1 / np.arange(2, n_classes + 2) ** 0.7
    y = random.choice(n_classes, n_rows, p=prior / prior.sum())
    y[:n_classes] = np.arange(n_classes)
    logits = random.normal(size=(n_rows, n_classes))
    logits[np.arange(n_rows), y] += 2.5
    return y, softmax(2.5 * logits + 1.5 * np.log(prior), axis=1)


def tags(n_rows, n_labels, n_stored):
    """A few scores in each row, for labels whose sizes follow a power law."""
    random = np.random.default_rng(0)
    prior = 1 / np.arange(10, n_labels + 10) ** 0.8
    rows, columns = (
        np.repeat(np.arange(n_rows), n_stored),
        random.choice(n_labels, n_rows * n_stored, p=prior / prior.sum()),
    )
    stored = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (n_rows, n_labels))
    stored.data = expit(random.normal(-2.5, 1.5, stored.nnz))
    truth = stored.copy()
    truth.data = 1.0 * (random.random(stored.nnz) < stored.data)
    truth.eliminate_zeros()
    return truth, stored


def find(*arguments, **options):
    from plugin_threshold import find_threshold

    return find_threshold(*arguments, **{"search": "exhaustive", **options}).value


def assess(*arguments, **options):
    from plugin_threshold import assess_threshold

    return assess_threshold(*arguments, **options).estimate


AUTO, MACRO = {"search": "auto"}, {"metric": "f1_macro"}
SURE = {"metric": "precision", "constraints": "recall >= 0.9", "confidence": 0.95}
SURE_PRECISION = {"metric": "recall", "constraints": "precision >= 0.5", "confidence": 0.95}
# For each case: its data, the work, and whether to compare it with another checkout.
CASES = {
    "assess, 10⁴ rows": (partial(binary, 10_000), assess, True),
    "assess, auto, 10⁴ rows": (partial(binary, 10_000), partial(assess, **AUTO), True),
    "assess, auto, macro, 2,000 × 20": (partial(labels, 2000, 20), partial(assess, **MACRO, **AUTO), True),
    "assess, auto, 10 classes, 3,000 rows": (partial(classes, 3000, 10), partial(assess, **MACRO, **AUTO), True),
    "class weights, 5,000 × 10": (partial(classes, 5000, 10), partial(find, **MACRO), True),
    "class weights, 5,000 × 100": (partial(classes, 5000, 100), partial(find, **MACRO), True),
    "class weights, 50,000 × 1,000": (partial(classes, 50_000, 1000), partial(find, **MACRO), False),
    "macro, auto, 5,000 × 200": (partial(labels, 5000, 200), partial(find, **MACRO, **AUTO), True),
    "micro, 20,000 × 29,000, 30 scores a row": (partial(tags, 20_000, 29_000, 30), find, True),
    "the same, a threshold per label": (partial(tags, 20_000, 29_000, 30), partial(find, per_label=True), True),
    "smooth, 10⁶ rows": (partial(binary, 10**6), partial(find, search="smooth"), True),
    "`confidence` for recall, 10⁶ rows": (partial(binary, 10**6), partial(find, **SURE), True),
    "`confidence` for precision, 10⁶ rows": (partial(binary, 10**6), partial(find, **SURE_PRECISION), True),
}


ROUNDS = 3


def measure(name, with_memory):
    """The least processor seconds, the value, and the peak of the extra memory in MB."""
    make, work, _ = CASES[name]
    assess(*binary(100), **AUTO)  # imports are not the subject
    data = make()
    times = []
    while len(times) < 500 and sum(times) < 1:
        start = time.process_time()
        value = work(*data)
        times.append(time.process_time() - start)
    if not with_memory:
        return min(times), value, None
    tracemalloc.start()
    work(*data)
    return min(times), value, tracemalloc.get_traced_memory()[1] / 1e6


def in_turns(name, packages):
    """Measure a case in each package. They take turns, so that a slow spell of the machine hits all alike."""
    first = [run_in_checkout(package, __spec__.name, "--case", name, "--memory") for package in packages]
    for _ in range(ROUNDS - 1):
        for result, package in zip(first, packages, strict=True):
            if result[0] < 3:
                seconds, _, _ = run_in_checkout(package, __spec__.name, "--case", name)
                result[0] = min(result[0], seconds)
    return first


def main():
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--release", type=Path, help="a checkout to compare with; the ratios are printed")
    arguments.add_argument("--only", default="", help="only the cases with this in their name")
    arguments.add_argument("--case", help="measure this one case here, and print JSON")
    arguments.add_argument("--memory", action="store_true", help="with --case, measure its memory too")
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    if args.case:
        print(json.dumps(measure(args.case, args.memory)))
        return

    rows = []
    for name, (_, _, is_compared) in CASES.items():
        if args.only not in name:
            continue
        packages = [Path(__file__).parents[2]]
        if args.release and is_compared:
            packages.append(args.release.resolve())
        (seconds, value, memory), *others = in_turns(name, packages)
        rows.append([name, f"{seconds:.3g}", f"{memory:,.1f}"])
        for its_seconds, its_value, its_memory in others:
            ratios = f"time × {seconds / its_seconds:.2f}, memory × {memory / its_memory:.2f}"
            print(f"{name}: {ratios}, value {value - its_value:+z.4f}", flush=True)
    write_table(args.out, "speed-waiting", ["case", "seconds", "extra memory, MB"], rows)


if __name__ == "__main__":
    main()
