"""Test values of the default search beside exact thresholds, on label matrices with rare labels."""

import pickle
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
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
WAYS = {
    "shared threshold": {"per_label": False},
    "exact per label": {"search": "exhaustive"},
    "default": {"search": "auto"},
}
DRAWS = 20
FEW_ROWS = 100
FEWEST_TO_JUDGE = 90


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


def mean_test_value(folder: Path, name: str, model: str, **options) -> float:
    values = []
    for seed in range(1 if name == "bibtex" else 3):
        y, scores, y_test, tested = scores_of(folder, name, model, seed)
        predicted = find_threshold(y, scores, "f1_macro", **options).predict(tested)
        values.append(get_metric("f1_macro")(y_test, predicted))
    return float(np.mean(values))


def sets_for(model: str) -> list[str]:
    """The sets that a model is fitted to. With C = 1, bibtex's 159 labels take longer than all the rest together."""
    return [name for name in MULTILABEL_SETS if (name, model) != ("bibtex", "logistic, C = 1")]


def mean_value_from_few_rows(y, scores, **options) -> float:
    """Macro F1 on the other rows, when a few random ones tune the thresholds."""
    random = np.random.default_rng(2026)
    values = []
    for _ in range(DRAWS):
        tuning, others = np.split(random.permutation(len(y)), [FEW_ROWS])
        result = find_threshold(y[tuning], scores[tuning], "f1_macro", **options)
        values.append(get_metric("f1_macro")(y[others], result.predict(scores[others])))
    return float(np.mean(values))


def on_unlike_scales(scores):
    """Shift each label's logits by an amount of its own, with a standard deviation of 2."""
    return expit(logit(scores) + np.random.default_rng(0).normal(0, 2, scores.shape[1]))


def few_rows_table(folder: Path):
    tested = {model: {name: scores_of(folder, name, model, 0)[2:] for name in sets_for(model)} for model in MODELS}
    first = next(iter(MODELS))
    tested[f"{first}, unlike scales"] = {name: (y, on_unlike_scales(s)) for name, (y, s) in tested[first].items()}
    for model, sets in tested.items():
        values = {
            name: [mean_value_from_few_rows(y, scores, **options) for options in WAYS.values()]
            for name, (y, scores) in sets.items()
            if len(y) >= FEW_ROWS + FEWEST_TO_JUDGE
        }
        yield model, FEW_ROWS, *summary(values)


def summary(values: dict[str, list[float]]) -> list:
    """Each way's mean over the sets, and the set where the default does worst beside the better of the others."""
    thousandths = {name: np.rint(1000 * np.array(own)) for name, own in values.items()}
    leads = {name: own[-1] - own[:-1].max() for name, own in thousandths.items()}
    worst = min(leads, key=leads.get)
    return [*np.mean([*values.values()], axis=0), f"{leads[worst] / 1000:+.3f}, `{worst}`"]


def main() -> None:
    args = parser(__doc__).parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for model in MODELS:
        values = {
            name: [mean_test_value(args.data, name, model, **options) for options in WAYS.values()]
            for name in sets_for(model)
        }
        rows.append([model, "all", *summary(values)])
    header = ["model", "tuning rows", *WAYS, "its least lead"]
    write_table(args.out, "rare-labels", header, [*rows, *few_rows_table(args.data)])


if __name__ == "__main__":
    main()
