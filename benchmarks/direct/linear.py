"""SVMperf, SPADE and STAMP beside the batch plug-in and OCMO: the test value, and the time that it takes."""

import time
import warnings
from itertools import product

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks.common import best_time, parser, write_table
from benchmarks.direct.sets import METRICS, SETS, split
from benchmarks.streams.learning import averaged_sgd
from plugin_threshold import OnlineThresholdedClassifier, ThresholdedClassifier, get_metric
from plugin_threshold.linear import MetricSGDClassifier, StructuralSVM

STYLES = {
    "plug-in": "*",
    "OCMO": ":",
    "SVMperf": "-",
    "SVMperf, balanced": "--",
    "STAMP (F1), SPADE": "-.",
    "running": "-",
}
ROWS_TO_STREAM, ROWS_IN_A_CALL = 100_000, 512


def timed(run, *arguments, **options):
    start = time.process_time()
    return run(*arguments, **options), time.process_time() - start


def plug_in(X, y, metric, seed):
    """Logistic regression, with the penalty that has the best log loss on a fifth of the rows."""
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
    models = [LogisticRegression(C=C, max_iter=300) for C in (0.1, 1, 10, 100)]
    best = min(models, key=lambda model: log_loss(y_held, model.fit(X_fit, y_fit).predict_proba(X_held)))
    return ThresholdedClassifier(best, metric, random_state=seed).fit(X, y)


def stream(learner, X, y, seed):
    """The learner and the seconds so far, at doubling numbers of rows and at the end. The passes are shuffled."""
    random, seconds = np.random.default_rng(seed), 0.0
    order = np.concatenate([random.permutation(len(y)) for _ in range(-(-ROWS_TO_STREAM // len(y)))])
    calls = np.split(order, range(ROWS_IN_A_CALL, len(order), ROWS_IN_A_CALL))
    for count, rows in enumerate(calls, 1):
        seconds += timed(learner.partial_fit, X[rows], y[rows], classes=[0, 1])[1]
        if count.bit_count() == 1 or count == len(calls):
            yield learner, seconds


def curve(method, data, metric, seed):
    """The seconds of training and the test value, at each stage."""
    X, y, X_test, y_test = data
    if method == "plug-in":
        stages = [timed(plug_in, X, y, metric, seed)]
    elif method.startswith("SVMperf"):
        weight, alpha = None if method == "SVMperf" else "balanced", 1e-4 if sparse.issparse(X) else 1e-3
        svm = StructuralSVM(metric, alpha=alpha, class_weight=weight)
        stages = (timed(clone(svm).set_params(max_iter=rounds).fit, X, y) for rounds in (4, 8, 16, 32, 64, 500))
    elif method == "OCMO":
        # A constant column stands in for the intercept, which scikit-learn's averaged SGD restarts at each batch.
        X, X_test = (with_constant(each) for each in (X, X_test))
        stages = stream(OnlineThresholdedClassifier(averaged_sgd(X), metric, search="gradient"), X, y, seed)
    else:
        name = method if method == "running" else "stamp" if metric == "f1" else "spade"
        stages = stream(MetricSGDClassifier(metric, method=name), X, y, seed)
    return [(seconds, get_metric(metric)(y_test, model.predict(X_test))) for model, seconds in stages]


def with_constant(X):
    ones = np.ones((X.shape[0], 1))
    return sparse.hstack([X, 0.3 * ones], format="csr") if sparse.issparse(X) else np.c_[X, ones]


def comparison(folder, out):
    curves = {}
    for method, name, metric in product(STYLES, SETS, METRICS):
        seeds = range(1 if method.startswith("SVMperf") else 3)
        curves[method, name, metric] = np.mean([curve(method, split(folder, name), metric, s) for s in seeds], axis=0)
    rows = []
    for method in STYLES:
        seconds, values = np.array([[curves[method, name, metric][-1] for metric in METRICS] for name in SETS]).T
        rows.append([method, *values[0], values.mean(), f"{seconds.mean():.1f}"])
    write_table(out, "direct-linear", ["method", *(f"`{name}`" for name in SETS), "mean", "seconds"], rows)
    draw(curves).savefig(out / "direct-linear.png", dpi=80)


def draw(curves):
    figure = Figure(figsize=(12, 7), layout="constrained")
    axes = figure.subplots(len(METRICS), len(SETS), sharex="col")
    for ax, (metric, name) in zip(axes.flat, product(METRICS, SETS), strict=True):
        for method, style in STYLES.items():
            ax.semilogx(*curves[method, name, metric].T, style, label=method, markersize=12)
        ends = [curves[method, name, metric][-1, 1] for method in STYLES]
        ax.set_ylim(max(np.sort(ends)[1] - 0.08, 0), max(ends) + 0.02)
        ax.set(title=name if metric == "f1" else "", xlabel="CPU seconds" if metric == "q_mean" else "")
        ax.set_ylabel(f"test {METRICS[metric]}" if name == SETS[0] else "")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    return figure


def speed(folder, out):
    X, y, *_ = split(folder, "news20")
    learners = {"`SGDClassifier`": SGDClassifier("log_loss", max_iter=1, tol=None, random_state=0)}
    for method, metric in (("running", "f1"), ("spade", "q_mean"), ("stamp", "f1")):
        learners[method] = MetricSGDClassifier(metric, method=method, max_iter=1)
    turns = [[best_time(lambda each=each: each.fit(X, y), 3) for each in learners.values()] for _ in range(5)]
    seconds = np.min(turns, axis=0)
    rows = zip(learners, 1000 * seconds, seconds / seconds[0], strict=True)
    write_table(out, "direct-linear-speed", ["learner", "one pass, ms", "ratio"], rows, digits=1)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (comparison, speed)}
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = arguments.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # SVMperf is stopped early on purpose, and collapses on one set
    for part in options.parts:
        parts[part](options.data, options.out)
