"""Consistency: the best classifier is a threshold on the true probability, and every method approaches it."""

import warnings
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import parser, write_table
from benchmarks.consistency.population import FIXED, best_of_all, best_value, draw, methods, regret

SIZES = (300, 1000, 3000, 10_000, 30_000, 100_000)
METRICS = {"f1": "F1", "h_mean": "H-mean", "q_mean": "Q-mean"}


def heavy_atom(out):
    eta, mass = np.array([0.6, 0.5, 0.4]), np.array([0.2, 0.6, 0.2])
    rows = [[f"`{metric}`", *best_of_all(metric, eta, mass)] for metric in ("f1", "h_mean", "q_mean")]
    write_table(out, "consistency-atoms", ["metric", "best of all classifiers", "best threshold"], rows)


def regret_against_n(out, repeats):
    names = list(methods("f1"))
    regrets = {key: np.zeros(len(SIZES)) for key in product(METRICS, names)}
    for (index, n_rows), seed in product(enumerate(SIZES), range(repeats)):
        X, y = draw(n_rows, seed)
        for metric in METRICS:
            for name, model in methods(metric).items():
                regrets[metric, name][index] += regret(model.fit(X, y), metric) / repeats

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for ax, metric in zip(figure.subplots(1, len(METRICS), sharey=True), METRICS, strict=True):
        for name, marker in zip(names, "os^Dvx", strict=True):
            ax.loglog(SIZES, regrets[metric, name], marker=marker, markersize=4, label=name)
        start = max(regrets[metric, name][0] for name in names if name != FIXED)
        ax.loglog(SIZES, start * np.sqrt(SIZES[0] / np.array(SIZES)), ":", color="black", label="1 / √n")
        ax.set(title=f"{METRICS[metric]} (best {best_value(metric):.3f})", xlabel="rows, n")
    figure.axes[0].set_ylabel("mean regret")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(out / "consistency-regret.png", dpi=90)


if __name__ == "__main__":
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--repeats", type=int, default=10, help="samples of each size")
    options = arguments.parse_args()
    warnings.filterwarnings("ignore", "The scores are clearly not calibrated")  # an online model's first rows
    heavy_atom(options.out)
    regret_against_n(options.out, options.repeats)
