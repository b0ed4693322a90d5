"""A model that learns in one pass: test metrics against the rows, the wrapper's cost, and its memory."""

import pickle
import time
import tracemalloc
import warnings
from collections import defaultdict
from itertools import islice, product

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.preprocessing import StandardScaler

from benchmarks.common import load, parser, write_table
from plugin_threshold import OnlineThresholdedClassifier, find_threshold, get_metric

SETS = ("news20", "adult", "default_credit")
METRICS = {"f1": "F1", "h_mean": "H-mean", "q_mean": "Q-mean"}
SEARCHES = {"default": "auto", "OCMO": "gradient"}
STYLES = {"default": "-", "OCMO": "--", "batch tuning": ":", "threshold of ½": "-."}
N_SIMULATED, N_FEATURES, N_STORED = 10**7, 20_000, 10
TRUE_WEIGHTS = np.random.default_rng(0).normal(0, 0.6, N_FEATURES)


def averaged_sgd(X):
    """Its step is inverse to the squared length of a row."""
    squares = X.multiply(X) if sparse.issparse(X) else X**2
    step = 0.5 * X.shape[0] / squares.sum()
    steps = {"learning_rate": "constant", "eta0": step, "average": True}
    return SGDClassifier("log_loss", alpha=1e-8, fit_intercept=False, random_state=0, **steps)


def naive_bayes(X):
    return MultinomialNB() if sparse.issparse(X) else GaussianNB()


MODELS = {
    "averaged SGD": averaged_sgd,
    "naive Bayes": naive_bayes,
    "SGD, not averaged": lambda X: SGDClassifier("log_loss", random_state=0),
}


def split(folder, name, seed):
    """70% of the rows in random order to stream, and the others to test on."""
    X, y, _ = load(folder, name)
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [int(0.7 * len(y))])
    X = (TfidfTransformer() if sparse.issparse(X) else StandardScaler()).fit(X[train]).transform(X)
    # A constant column stands in for the intercept, which scikit-learn's averaged SGD restarts at each batch.
    X = sparse.hstack([X, np.full((len(y), 1), 0.3)], format="csr") if sparse.issparse(X) else np.c_[X, np.ones(len(y))]
    return (X[train], y[train]), (X[test], y[test])


def batches_of(X, y, size):
    return [(X[first : first + size], y[first : first + size]) for first in range(0, len(y), size)]


def simulate(n_rows, seed):
    """Sparse rows whose labels follow a logistic model; about a tenth are positive."""
    random = np.random.default_rng(seed)
    columns = random.integers(N_FEATURES, size=n_rows * N_STORED, dtype=np.int32)
    columns[::N_STORED] = 0  # the constant column
    starts = np.arange(n_rows + 1, dtype=np.int32) * N_STORED
    X = sparse.csr_matrix((np.ones(len(columns)), columns, starts), shape=(n_rows, N_FEATURES))
    return X, (random.random(n_rows) < expit(X @ TRUE_WEIGHTS - 3.1)).astype(int)


def simulated_stream():
    for index, size in enumerate([1000] * 100 + [10_000] * (N_SIMULATED // 10_000 - 10)):
        yield simulate(size, [1, index])


def one_pass(model, batches, tuning_rows, test, checkpoints, searches=SEARCHES):
    """For each metric and method, the rows seen and the test value at each checkpoint."""
    learners = {
        (metric, name): OnlineThresholdedClassifier(model, metric, search=search)
        for metric, (name, search) in product(METRICS, searches.items())
    }
    learners["plain"] = model = clone(model)
    curves, n_rows, checkpoints = defaultdict(list), 0, list(checkpoints)
    for X, y in batches:
        n_rows += len(y)
        for learner in learners.values():
            learner.partial_fit(X, y, classes=[0, 1])
        if n_rows < checkpoints[0]:
            continue
        checkpoints = [later for later in checkpoints if later > n_rows]
        scores, (X, y) = model.predict_proba(test[0])[:, 1], tuning_rows(n_rows)
        for metric in METRICS:
            decisions = {
                "batch tuning": find_threshold(y, model.predict_proba(X), metric).predict(scores),
                "threshold of ½": 1 * (scores >= 0.5),
                **{name: learners[metric, name].predict(test[0]) for name in searches},
            }
            for name, predicted in decisions.items():
                curves[metric, name].append((n_rows, get_metric(metric)(test[1], predicted)))
    return {key: np.array(points) for key, points in curves.items()}


def real_passes(folder, name, model, seeds, n_checkpoints):
    """The mean curves over several orders of the rows."""
    passes = []
    for seed in range(seeds):
        (X, y), test = split(folder, name, seed)
        checkpoints = np.geomspace(len(y), 400, n_checkpoints).round()[::-1]
        searches = SEARCHES if model == "averaged SGD" else {"default": "auto"}
        stream = batches_of(X, y, 200)
        passes.append(
            one_pass(MODELS[model](X), stream, lambda n, X=X, y=y: (X[:n], y[:n]), test, checkpoints, searches)
        )
    return {key: np.mean([curves[key] for curves in passes], axis=0) for key in passes[0]}


def learning(folder, out, seeds=3):
    results = {name: real_passes(folder, name, "averaged SGD", seeds, 8) for name in SETS}
    tuning = simulate(200_000, 2)
    checkpoints = np.geomspace(10**4, N_SIMULATED, 10).round()
    model = averaged_sgd(tuning[0])
    results["simulated"] = one_pass(model, simulated_stream(), lambda n: tuning, simulate(200_000, 3), checkpoints)
    rows = [["averaged SGD", f"`{name}`", *final_values(curves)] for name, curves in results.items()]
    for model, name in product(list(MODELS)[1:], SETS):
        rows.append([model, f"`{name}`", *final_values(real_passes(folder, name, model, seeds, 1))])
    write_table(out, "streams-learning", ["model", "data", *STYLES], rows)
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    axes = figure.subplots(len(METRICS), len(results), sharex="col")
    for ax, (metric, (name, curves)) in zip(axes.flat, product(METRICS, results.items()), strict=True):
        for method, style in STYLES.items():
            ax.semilogx(*curves[metric, method].T, style, label=method)
        ax.set(title=name if metric == "f1" else "", xlabel="rows seen" if metric == "q_mean" else "")
        ax.set_ylabel(f"test {METRICS[metric]}" if name == SETS[0] else "")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(out / "streams-rows.png", dpi=80)


def final_values(curves):
    """Each method's test F1 at the end of the pass. OCMO does not run with every model."""
    return [curves["f1", method][-1, 1] if ("f1", method) in curves else "" for method in STYLES]


def overhead(folder, out, repeats=5):
    streams = {name: batches_of(*split(folder, name, 0)[0], 1000)[:-1] for name in SETS}
    streams["simulated"] = list(islice(simulated_stream(), 30))
    found = defaultdict(list)
    for kind, batches in product(list(MODELS)[:2], streams.values()):
        model = MODELS[kind](batches[0][0])
        learners = [clone(model), *(OnlineThresholdedClassifier(model, search=s) for s in ("auto", "auto", "gradient"))]
        seconds = np.zeros((repeats, len(learners)))
        for learner in learners:
            learner.partial_fit(*batches[0], classes=[0, 1])
        # Taking turns on every batch spreads other load on the machine evenly.
        for repeat, (X, y), (index, learner) in product(range(repeats), batches, enumerate(learners)):
            X = X.copy()  # so that no learner is the one to fetch it into the cache
            start = time.process_time()
            if index == 0:
                learner.predict_proba(X)
            learner.partial_fit(X, y)
            if index == 2:
                learner.threshold_  # noqa: B018
            seconds[repeat, index] += time.process_time() - start
        ratios = np.median(seconds[:, 1:] / seconds[:, :1], axis=0)
        found[kind].append(ratios)
    rows = [
        [kind, *map("{:.2f} to {:.2f}".format, np.min(own, axis=0), np.max(own, axis=0))] for kind, own in found.items()
    ]
    header = ["model", "default", "read after each batch", "OCMO"]
    write_table(out, "streams-overhead", header, rows)


def memory(folder, out):
    learner, n_rows, rows = OnlineThresholdedClassifier(averaged_sgd(simulate(100, 0)[0])), 0, []
    tracemalloc.start()
    for X, y in simulated_stream():
        learner.partial_fit(X, y)
        n_rows += len(y)
        if n_rows in (10**6, N_SIMULATED):
            peak, own = tracemalloc.get_traced_memory()[1], len(pickle.dumps(learner.estimator_))
            rows.append([f"{n_rows:,}", peak / 1e6, own / 1e6, (len(pickle.dumps(learner)) - own) / 1e6])
    tracemalloc.stop()
    header = ["rows", "peak allocated so far, MB", "the model's pickle, MB", "added by the wrapper, MB"]
    write_table(out, "streams-memory", header, rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (learning, overhead, memory)}
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = arguments.parse_args()
    warnings.filterwarnings("ignore", "The scores are clearly not calibrated")
    for part in options.parts:
        parts[part](options.data, options.out)
