"""Test values of the default search beside exact thresholds, on label matrices and on several classes."""

import pickle
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from benchmarks.common import CACHE, MULTILABEL_SETS, load, parser, write_table
from plugin_threshold import ThresholdedClassifier, find_threshold, get_metric
from plugin_threshold._estimators.responses import model_scores

MODELS = {
    "logistic, C = 0.1": LogisticRegression(C=0.1, max_iter=200),
    "logistic, C = 1": LogisticRegression(solver="liblinear"),
    "forest": RandomForestClassifier(50, random_state=0),
}
MULTICLASS_MODELS = {"logistic": LogisticRegression(max_iter=300), "forest": MODELS["forest"]}


def scores_of(folder: Path, name: str, model_name: str, seed: int):
    """Five-fold scores of the training rows, and the refitted model's scores of the test rows."""
    path = CACHE / f"{name}-{model_name}-{seed}.pickle"
    if not path.exists():
        X, y, train = load(folder, name)
        if train is None:
            train = np.isin(np.arange(len(y)), train_test_split(np.arange(len(y)), test_size=0.2, random_state=seed)[0])
        X = StandardScaler(with_mean=not sparse.issparse(X)).fit(X[train]).transform(X)
        model = (MODELS if y.ndim == 2 else MULTICLASS_MODELS)[model_name]
        with warnings.catch_warnings(action="ignore"):
            clf = ThresholdedClassifier(model, search="exhaustive", random_state=seed).fit(X[train], y[train])
        task, held_out = clf.rule_._task, clf._held_out
        tested = model_scores(clf.estimator_, X[~train], "predict_proba", task)
        CACHE.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps((task.decode(held_out["truth"]), held_out["scores"], y[~train], tested)))
    return pickle.loads(path.read_bytes())


def mean_test_value(folder: Path, name: str, model: str, metric: str, **options) -> float:
    values = []
    for seed in range(1 if name == "bibtex" else 3):
        y, scores, y_test, tested = scores_of(folder, name, model, seed)
        predicted = find_threshold(y, scores, metric, **options).predict(tested) if options else tested.argmax(axis=1)
        values.append(get_metric(metric)(y_test, predicted))
    return float(np.mean(values))


def main() -> None:
    args = parser(__doc__).parse_args()
    ways = {
        "shared threshold": {"per_label": False},
        "exact per label": {"search": "exhaustive"},
        "default": {"search": "auto"},
    }
    rows, averages = [], []
    for model in MODELS:
        # Each model takes longer on bibtex's 159 labels than on all the rest together.
        names = [name for name in MULTILABEL_SETS if name != "bibtex" or model == next(iter(MODELS))]
        for way, options in ways.items():
            values = {name: mean_test_value(args.data, name, model, "f1_macro", **options) for name in names}
            rows.append([model, way, *(values.get(name, "") for name in MULTILABEL_SETS), np.mean([*values.values()])])
        averages.append([model])
        for metric in ("f1_micro", "f1_samples"):
            for search in ("exhaustive", "auto"):
                averages[-1].append(
                    np.mean([mean_test_value(args.data, n, model, metric, search=search) for n in names])
                )
    write_table(args.out, "rare-labels", ["model", "thresholds", *MULTILABEL_SETS, "mean"], rows)
    header = ["model", "micro F1, exact", "micro F1, default", "instance F1, exact", "instance F1, default"]
    write_table(args.out, "shared-thresholds", header, averages, digits=4)

    rows = [
        [name, model, metric, *(mean_test_value(args.data, name, model, metric, **options) for options in choices)]
        for name in ("pageblocks_multiclass", "whitewine_multiclass")
        for model in MULTICLASS_MODELS
        for metric in ("f1_macro", "balanced_accuracy")
        for choices in [({}, {"search": "exhaustive"}, {"search": "auto"})]
    ]
    write_table(args.out, "rare-classes", ["data", "model", "metric", "argmax", "exact", "default"], rows)


if __name__ == "__main__":
    main()
