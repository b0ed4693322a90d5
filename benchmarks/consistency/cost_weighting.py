"""Class costs against a threshold: a misspecified linear model, a well specified one, and real data."""

import warnings
from itertools import product

import numpy as np
from matplotlib.figure import Figure
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import BINARY_SETS, load, parser, write_table
from benchmarks.consistency.population import draw, unequal_spreads
from plugin_threshold import CostWeightedClassifier, ThresholdedClassifier

METRICS = {"f1": "F1", "h_mean": "H-mean", "q_mean": "Q-mean"}
MAX_ROWS = 5000


def both(metric, scale=False):
    model = LogisticRegression(solver="newton-cholesky")
    model = make_pipeline(StandardScaler(), model) if scale else model
    return ThresholdedClassifier(model, metric, search="exhaustive", cv=3), CostWeightedClassifier(model, metric, cv=3)


def simulated(out, seeds=10):
    rows = []
    for (problem, sample), metric in product({"misspecified": unequal_spreads, "logistic": draw}.items(), METRICS):
        test = sample(100_000, seeds)
        values = np.array([[m.fit(*sample(5000, seed)).score(*test) for m in both(metric)] for seed in range(seeds)])
        gain = values[:, 1] - values[:, 0]
        spread = f"{gain.mean():+.3f} ± {gain.std(ddof=1) / np.sqrt(seeds):.3f}"
        rows.append([problem, METRICS[metric], *values.mean(axis=0), spread])
    write_table(out, "costs-simulated", ["problem", "metric", "threshold", "costs", "gain"], rows)

    X, y = unequal_spreads(5000, 0)
    figure, ends = Figure(figsize=(8, 4.2), layout="constrained"), np.array([-6, 9])
    for ax, metric in zip(figure.subplots(1, 2, sharey=True), ("f1", "h_mean"), strict=True):
        for label, (name, colour) in enumerate({"negative": "lightgrey", "positive": "black"}.items()):
            ax.scatter(*X[y == label].T, s=4, color=colour, label=name)
        for name, style, fitted in zip(("threshold", "costs"), ("--", "-"), both(metric), strict=True):
            model = fitted.fit(X, y).estimator_
            cut, (first, second) = logit(getattr(fitted, "threshold_", 0.5)) - model.intercept_[0], model.coef_[0]
            ax.plot((cut - second * ends) / first, ends, style, linewidth=2, label=name)
        ax.set(title=f"tuned for {METRICS[metric]}", xlim=(-3.5, 3.5), ylim=ends, xlabel="first feature")
    figure.axes[0].set_ylabel("second feature")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(out / "costs-boundaries.png", dpi=80)


def real(folder, out, seeds=2):
    by_metric = {"f1": [], "h_mean": []}
    for name in BINARY_SETS:
        X, y, _ = load(folder, name)
        if X.shape[1] > 60:  # A hundred fits of the wide sets take long.
            continue
        for metric, by_set in by_metric.items():
            values = []
            for seed in range(seeds):
                size = min(int(0.7 * len(y)), MAX_ROWS)
                X_train, X_test, y_train, y_test = train_test_split(
                    X, y, train_size=size, stratify=y, random_state=seed
                )
                values.append([model.fit(X_train, y_train).score(X_test, y_test) for model in both(metric, scale=True)])
            by_set.append(np.mean(values, axis=0))
    rows = []
    for metric, by_set in by_metric.items():
        gains = np.diff(by_set)
        rows.append([METRICS[metric], *np.mean(by_set, axis=0), f"{gains.min():+.3f}", f"{gains.max():+.3f}"])
    write_table(out, "costs-real", ["metric", "threshold", "costs", "least gain on a set", "most"], rows)


if __name__ == "__main__":
    options = parser(__doc__).parse_args()
    warnings.simplefilter("ignore")
    simulated(options.out)
    real(options.data, options.out)
