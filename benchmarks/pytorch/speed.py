"""Time MetricLayer beside the authors' package, and measure both gradients' errors. Needs: pip install ap-perf"""

import time
from collections.abc import Callable
from pathlib import Path

import ap_perf
import numpy as np
import torch
from ap_perf import common_metrics

from benchmarks.common import parser, write_table
from benchmarks.pytorch.networks import make_split, train
from plugin_threshold.torch import MetricLayer

SIZES = (25, 64, 256)
PROBLEMS = {"f1": ("ap_whitewine", common_metrics.f1_score), "mcc": ("bank_marketing", common_metrics.mcc)}
EPOCHS = (1, 3, 6)
LARGEST_EXACT = 64


def real_batches(folder: Path, name: str, metric: str) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Outputs and labels of some training rows, at several stages of training for the metric."""
    rows, batches = make_split(folder, name, seed=0, max_rows=4000).fit, []
    for epoch, network in enumerate(train(rows, MetricLayer(metric), max(EPOCHS)), start=1):
        if epoch in EPOCHS:
            chosen = torch.randperm(len(rows.y))[: max(SIZES)]
            batches.append((network(rows.X[chosen]).detach(), rows.y[chosen]))
    return batches


def step(criterion: Callable, outputs: torch.Tensor, labels: torch.Tensor) -> tuple[float, np.ndarray]:
    """The processor time of a forward and backward pass, and the gradient in the potentials."""
    outputs, start = outputs.clone().requires_grad_(), time.process_time()
    criterion(outputs, labels).backward()
    return time.process_time() - start, len(outputs) * outputs.grad.numpy()


def measure(metric: str, peer: ap_perf.MetricLayer, batches: list, n: int, repeats: int) -> list:
    ours = MetricLayer(metric)
    criteria = (ours, lambda outputs, labels: peer(outputs / n, labels))
    reference = MetricLayer(metric, solver="exact" if n <= LARGEST_EXACT else "fast", tol=1e-4, max_iter=3000)
    seconds, errors, gaps = [], [], []
    for outputs, labels in batches:
        batch = outputs[:n], labels[:n]
        _, truth = step(reference, *batch)
        # The best of several interleaved runs also leaves out each package's set-up for a new size.
        runs = [[step(criterion, *batch) for criterion in criteria] for _ in range(repeats)]
        seconds.append(np.min([[elapsed for elapsed, _ in run] for run in runs], axis=0))
        errors.append([np.abs(gradient - truth).mean() for _, gradient in runs[-1]])
        gaps.append(reference.duality_gap)
    our_time, their_time = np.mean(seconds, axis=0)
    times = f"{1e3 * our_time:.1f}", f"{their_time / our_time:.0f}"
    return [metric, n, *times, *np.mean(errors, axis=0).tolist(), f"{max(gaps):.0e}"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=2)
    args = arguments.parse_args()
    torch.set_num_threads(1)
    rows = []
    for metric, (name, their_metric) in PROBLEMS.items():
        batches = real_batches(args.data, name, metric)
        rows += [measure(metric, ap_perf.MetricLayer(their_metric), batches, n, args.repeats) for n in SIZES]
    header = ["metric", "rows", "ours, ms", "speed-up", "our gradient error", "theirs"]
    write_table(args.out, "adversarial_speed", [*header, "the reference's gap"], rows)


if __name__ == "__main__":
    main()
