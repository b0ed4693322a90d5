"""The losses that weigh the classes, beside cross-entropy, a tuned threshold and MetricLayer."""

import copy
import time
from collections import defaultdict
from itertools import product

import numpy as np
import torch
from scipy import sparse
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split
from torch import nn

from benchmarks.common import parser, write_table
from benchmarks.direct.sets import METRICS, SETS, split
from benchmarks.pytorch.networks import BATCH_SIZE, make_network
from plugin_threshold import find_threshold, get_metric
from plugin_threshold.torch import GlobalObjectiveLoss, MetricLayer, ReweightedLoss

STEPS, ROWS_IN_A_STEP = 600, 256
TARGETS = {"precision": "recall >= 0.8", "recall": "precision >= 0.6"}


def as_tensor(X):
    if not sparse.issparse(X):
        return torch.tensor(X, dtype=torch.float32)
    X = X.tocoo()
    return torch.sparse_coo_tensor(
        np.array([X.row, X.col]), X.data, X.shape, dtype=torch.float32, check_invariants=False
    )


def train(X, y, criterion, seed, start=None):
    """One hidden layer, or none for sparse rows. From the network `start`, only the last layer learns."""
    torch.manual_seed(seed)
    hidden = [] if sparse.issparse(X) else [nn.Linear(X.shape[1], 32), nn.ReLU()]
    fresh = nn.Sequential(*hidden, nn.Linear(32 if hidden else X.shape[1], 1), nn.Flatten(0))
    network, steps = (fresh, STEPS) if start is None else (copy.deepcopy(start), STEPS // 2)
    optimizer = torch.optim.Adam((network if start is None else network[-2]).parameters(), 0.01 if hidden else 0.05)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for rows in np.random.default_rng(seed).integers(len(y), size=(steps, ROWS_IN_A_STEP)):
        optimizer.zero_grad()
        criterion(network(as_tensor(X[rows])), torch.tensor(y[rows], dtype=torch.float32)).backward()
        optimizer.step()
        schedule.step()
    return network


def outputs(network, X):
    with torch.no_grad():
        return network(as_tensor(X)).numpy()


def plug_in(data, seed):
    """Cross-entropy on four fifths of the rows, and the labels and outputs of the others."""
    X_fit, X_held, y_fit, y_held = train_test_split(data.X, data.y, test_size=0.2, stratify=data.y, random_state=seed)
    network = train(X_fit, y_fit, nn.BCEWithLogitsLoss(), seed)
    return network, (y_held, outputs(network, X_held))


def values_of_one_run(data, seed):
    """The test value of each way of training, for each metric that it takes."""
    X, y, X_test, y_test = data
    usual, (pretrained, held_out) = train(X, y, nn.BCEWithLogitsLoss(), seed), plug_in(data, seed)
    for metric in METRICS:
        ways = {
            "cross-entropy at 0.5": (usual, 0),
            "cross-entropy, tuned": (pretrained, find_threshold(*held_out, metric, search="auto").threshold),
            "running": (train(X, y, ReweightedLoss(metric), seed), 0),
        }
        if metric == "f1":
            ways["DAME (F1), DUPLE"] = train(X, y, ReweightedLoss(metric, method="dame"), seed, pretrained), 0
            ways["`GlobalObjectiveLoss`"] = train(X, y, GlobalObjectiveLoss(metric), seed), 0
            ways["`MetricLayer`"] = train(X, y, MetricLayer(metric), seed), 0
        else:
            ways["DAME (F1), DUPLE"] = train(X, y, ReweightedLoss(metric, method="duple"), seed), 0
        for way, (network, threshold) in ways.items():
            yield way, metric, get_metric(metric)(y_test, outputs(network, X_test) >= threshold)
    ranker = train(X, y, GlobalObjectiveLoss("average_precision"), seed)
    for way, network in (("cross-entropy at 0.5", usual), ("`GlobalObjectiveLoss`", ranker)):
        yield way, "average precision", average_precision_score(y_test, outputs(network, X_test))


def comparison(args):
    values = defaultdict(lambda: np.zeros((len(SETS), args.seeds)))
    for (index, name), seed in product(enumerate(SETS), range(args.seeds)):
        for way, metric, value in values_of_one_run(split(args.data, name), seed):
            values[METRICS.get(metric, metric), way][index, seed] = value
    metrics, ways = (list(dict.fromkeys(names)) for names in zip(*values, strict=True))
    rows = [[way, *(values[each, way].mean() if (each, way) in values else "" for each in metrics)] for way in ways]
    write_table(args.out, "direct-networks", ["loss", *metrics], rows)
    error = max(table.mean(axis=0).std(ddof=1) for table in values.values()) / np.sqrt(args.seeds)
    print(f"The largest standard error over the seeds is {error:.4f}.")


def targets(args):
    rows, ways = [], ('`errors="bounds"`', "the default", "cross-entropy, tuned")
    for metric, target in TARGETS.items():
        values = np.zeros((len(ways), 2, len(SETS)))
        for (index, name), seed in product(enumerate(SETS), range(args.seeds)):
            data = split(args.data, name)
            losses = (GlobalObjectiveLoss(metric, constraints=target, errors=each) for each in ("bounds", "decisions"))
            flagged = [outputs(train(data.X, data.y, loss, seed), data.X_test) >= 0 for loss in losses]
            network, held_out = plug_in(data, seed)
            flagged.append(find_threshold(*held_out, metric, constraints=target).predict(outputs(network, data.X_test)))
            rates = target.split()[0], metric
            values[..., index] += [[get_metric(rate)(data.y_test, each) for rate in rates] for each in flagged]
        for way, (bounded, objective) in zip(ways, values / args.seeds, strict=True):
            rows.append([f"`{target}`", way, *np.quantile(bounded, [0, 0.5, 1]), np.median(objective)])
    write_table(args.out, "direct-targets", ["target", "way", "lowest", "median", "highest", "the other rate"], rows)


def speed(args):
    """Whole training steps on simulated rows. The losses take turns, and each one's median turn counts."""
    losses = {
        "cross-entropy": nn.BCEWithLogitsLoss,
        "running, F1": lambda: ReweightedLoss("f1"),
        "DUPLE, Q-mean": lambda: ReweightedLoss("q_mean", method="duple"),
        "DAME, F1": lambda: ReweightedLoss("f1", method="dame"),
        "global F1": lambda: GlobalObjectiveLoss("f1"),
        "global precision at a recall": lambda: GlobalObjectiveLoss("precision", constraints="recall >= 0.8"),
        "global average precision": lambda: GlobalObjectiveLoss("average_precision"),
        "`MetricLayer`, F1": lambda: MetricLayer("f1"),
    }
    columns = []
    for size in (BATCH_SIZE, ROWS_IN_A_STEP):
        X = torch.randn(40, size, 100, generator=torch.Generator().manual_seed(0)).to(args.device)
        y, seconds = (X[..., :3].sum(-1) + X[..., 3] * X[..., 4] > 2).float(), defaultdict(list)
        networks = [make_network(X[0], 0).to(args.device) for _ in losses]
        optimizers = [torch.optim.Adam(network.parameters(), lr=3e-3, fused=True) for network in networks]
        runs = list(zip(losses, [make() for make in losses.values()], networks, optimizers, strict=True))
        for _, (name, criterion, network, optimizer) in product(range(15), runs):
            start = time.perf_counter()
            for batch, labels in zip(X, y, strict=True):
                optimizer.zero_grad()
                (loss := criterion(network(batch), labels)).backward()
                optimizer.step()
            loss.item()  # waits for the device
            seconds[name].append((time.perf_counter() - start) / len(X))
        medians = np.median(list(seconds.values()), axis=1)
        columns.append(medians[1:] / medians[0])
    header = ["loss", f"{BATCH_SIZE} rows", f"{ROWS_IN_A_STEP} rows"]
    write_table(args.out, f"direct-steps-{args.device}", header, zip(list(losses)[1:], *columns, strict=True), digits=2)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (comparison, targets, speed)}
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--device", default="cpu", help="where the steps are timed, such as cuda")
    options = arguments.parse_args()
    torch.set_num_threads(1)
    for part in options.parts:
        parts[part](options)
