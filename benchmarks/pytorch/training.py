"""Compare training for the metric with cross-entropy, with a threshold of one half or a tuned one.

Each finished training run is cached, so the script carries on where it was stopped.
"""

import time
from argparse import Namespace
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.common import CACHE, parser, write_table
from benchmarks.pytorch.networks import IMAGE_SETS, make_split, train
from plugin_threshold import find_threshold, get_metric
from plugin_threshold.torch import MetricLayer

SETS = (
    "ap_abalone",
    "ap_californiahousing",
    "ap_censusdomains",
    "ap_eegeye",
    "ap_pageblocks",
    "ap_whitewine",
    "adult",
    "bank_marketing",
    "letter",
    *IMAGE_SETS,
)
CONSTRAINED_SETS = ("ap_whitewine", "adult", "bank_marketing")
RECALLS = (0.6, 0.95)
METRICS = ("f1", "f2", "gpr", "mcc", "kappa")
WAYS = ("cross-entropy at ½", "cross-entropy, tuned", "this loss at 0", "this loss, tuned")


class Run(NamedTuple):
    """Outputs by epoch and row, their labels, and the processor time spent on training."""

    validation: np.ndarray
    test: np.ndarray
    y_validation: np.ndarray
    y_test: np.ndarray
    seconds: np.ndarray


def trained(args: Namespace, name: str, seed: int, metric: str | None = None, recall: float | None = None) -> Run:
    """Train for a metric, or with cross-entropy if there is none."""
    epochs = args.image_epochs if name in IMAGE_SETS else args.epochs
    path = CACHE / f"adversarial-{name}-{metric}-{recall}-{args.rows}-{epochs}-{seed}.npz"
    if not path.exists():
        constraints = recall and f"recall >= {recall}"
        criterion = MetricLayer(metric, constraints=constraints) if metric else torch.nn.BCEWithLogitsLoss()
        fit, validation, test = make_split(args.data, name, seed, args.rows)
        outputs, seconds, start = [], 0.0, time.process_time()
        for network in train(fit, criterion, epochs, seed):
            seconds += time.process_time() - start
            with torch.no_grad():
                outputs.append([network(rows.X).numpy() for rows in (validation, test)])
            start = time.process_time()
        CACHE.mkdir(exist_ok=True)
        unfinished = path.with_suffix(".part.npz")
        np.savez(unfinished, *zip(*outputs, strict=True), validation.y.int().numpy(), test.y.int().numpy(), seconds)
        unfinished.replace(path)
        print(f"{name}, seed {seed}, {metric or 'cross-entropy'}, {constraints}: {seconds:.1f} s", flush=True)
    with np.load(path) as file:
        return Run(*file.values())


def value_on_test(run: Run, metric: str, tuned: bool) -> float:
    """The metric on the test rows, at the epoch and the threshold that the validation rows choose."""
    measure, y = get_metric(metric), run.y_validation
    thresholds = [
        find_threshold(y, outputs, metric, search="auto").threshold if tuned else 0 for outputs in run.validation
    ]
    epoch = np.argmax(
        [measure(y, 1 * (outputs >= threshold)) for outputs, threshold in zip(run.validation, thresholds, strict=True)]
    )
    return measure(run.y_test, 1 * (run.test[epoch] >= thresholds[epoch]))


def compare(args: Namespace) -> None:
    values = np.empty((len(SETS), len(METRICS), len(WAYS), args.seeds))
    slowdown = np.empty((len(SETS), len(METRICS), args.seeds))
    for seed, (i, name), (j, metric) in product(range(args.seeds), enumerate(SETS), enumerate(METRICS)):
        baseline, ours = trained(args, name, seed), trained(args, name, seed, metric)
        values[i, j, :, seed] = [
            value_on_test(run, metric, tuned) for run in (baseline, ours) for tuned in (False, True)
        ]
        slowdown[i, j, seed] = ours.seconds / baseline.seconds
    means = values.mean(axis=(1, 3))
    thousandths = np.rint(1000 * means)
    differences = []
    for way in (0, 1):
        gain = means[:, 2] - means[:, way]
        error = gain.std(ddof=1) / np.sqrt(len(gain))
        lead = (thousandths[:, 2] - thousandths[:, way]) / 1000
        ends = (f"{lead[index]:+.3f}, `{SETS[index]}`" for index in (lead.argmin(), lead.argmax()))
        differences.append([WAYS[way], f"{gain.mean():+.3f}", error, f"{(gain > 0).sum()} of {len(gain)}", *ends])
    header = ["this loss at 0, against", "mean gain", "standard error", "sets won", "least", "most"]
    write_table(args.out, "adversarial_gain", header, differences)
    by_set = slowdown.mean(axis=(1, 2))
    print(f"Training takes {by_set.min():.0f} to {by_set.max():.0f} times as long as with cross-entropy.")


def constrain(args: Namespace) -> None:
    rows = []
    for name, recall in product(CONSTRAINED_SETS, RECALLS):
        ours, baseline = trained(args, name, 0, "precision", recall), trained(args, name, 0)
        ways = ((ours, None), (ours, recall), (baseline, recall))
        rows.append([name, str(recall), *(recall_and_precision(*way) for way in ways)])
    write_table(args.out, "adversarial_recall", ["data", "recall asked", WAYS[2], WAYS[3], WAYS[1]], rows)


def recall_and_precision(run: Run, recall: float | None) -> str:
    """Test values after the last epoch, at 0 or at the validation rows' best threshold for that recall."""
    threshold = 0.0
    if recall:
        threshold = find_threshold(
            run.y_validation, run.validation[-1], "precision", constraints=f"recall >= {recall}"
        ).threshold
    decided = 1 * (run.test[-1] >= threshold)
    return " / ".join(f"{get_metric(metric)(run.y_test, decided):.3f}" for metric in ("recall", "precision"))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=4000, help="the most training rows, validation included")
    arguments.add_argument("--epochs", type=int, default=15)
    arguments.add_argument("--image-epochs", type=int, default=8)
    arguments.add_argument("--seeds", type=int, default=1)
    arguments.add_argument("--only", choices=["comparison", "recall"])
    args = arguments.parse_args()
    torch.set_num_threads(1)
    if args.only != "recall":
        compare(args)
    if args.only != "comparison":
        constrain(args)


if __name__ == "__main__":
    main()
