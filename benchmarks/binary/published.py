"""The default_credit and news20 results of Yan et al. (2018), by the two-step procedure with either search."""

from collections import defaultdict

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from benchmarks.common import load, parser, write_table
from plugin_threshold import ThresholdedClassifier, find_threshold, get_metric

METRICS = {"f1": "F1", "h_mean": "H-mean", "q_mean": "Q-mean"}
SEARCHES = ("exhaustive", "gradient")
SPLITS = 10
PUBLISHED = {
    ("logistic regression", "exhaustive"): (0.503, 0.665, 0.664),
    ("logistic regression", "gradient"): (0.497, 0.668, 0.667),
    ("XGBoost", "exhaustive"): (0.538, 0.693, 0.688),
    ("XGBoost", "gradient"): (0.538, 0.708, 0.701),
}
CREDIT_MODELS = {
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    "XGBoost": XGBClassifier(n_estimators=100, max_depth=3, learning_rate=0.1, n_jobs=1),
}
NEWS_MODELS = {"logistic regression": make_pipeline(TfidfTransformer(), LogisticRegression(C=10, max_iter=300))}


def values_on_test_rows(model, X, y, train, test, seed):
    """The test value of each metric, for the threshold at 1/2 and each search, from one fit of the model."""
    clf = ThresholdedClassifier(model, search="exhaustive", cv=0.3, random_state=seed).fit(X[train], y[train])
    _, held_out = next(StratifiedShuffleSplit(1, test_size=0.3, random_state=seed).split(train, y[train]))
    y_held, held_scores = y[train[held_out]], clf.predict_proba(X[train[held_out]])
    # These are the classifier's own held-out rows, so each search below is what a fit with it would give.
    assert find_threshold(y_held, held_scores).threshold == clf.threshold_
    scores = clf.predict_proba(X[test])
    values = {"threshold of ½": [get_metric(metric)(y[test], scores.argmax(axis=1)) for metric in METRICS]}
    for search in SEARCHES:
        results = {metric: find_threshold(y_held, held_scores, metric, search=search) for metric in METRICS}
        values[search] = [get_metric(metric)(y[test], result.predict(scores)) for metric, result in results.items()]
    return values


def summarise(models, X, y, splits):
    """For each model and search, the mean of each metric over the splits."""
    values = defaultdict(list)
    for name, model in models.items():
        for seed, (train, test) in enumerate(splits):
            for search, value in values_on_test_rows(model, X, y, train, test, seed).items():
                values[name, search].append(value)
    errors = [np.std(own, axis=0, ddof=1) / np.sqrt(len(own)) for own in values.values()]
    print(f"The largest standard error is {np.max(errors):.4f}.")
    return {key: np.mean(own, axis=0) for key, own in values.items()}


def cells(means, published=None):
    return means if published is None else map("{:.3f} ({:.3f})".format, means, published)


def main():
    arguments = parser(__doc__).parse_args()
    header = ["model", "search", *METRICS.values()]

    X, y, _ = load(arguments.data, "default_credit")
    rows = np.arange(len(y))
    splits = [train_test_split(rows, test_size=9000, stratify=y, random_state=seed) for seed in range(SPLITS)]
    credit = summarise(CREDIT_MODELS, X, y, splits)
    table = [[*key, *cells(credit[key], PUBLISHED.get(key))] for key in credit]
    write_table(arguments.out, "binary_default_credit", header, table)
    print("Ours minus published, at worst:", min((credit[key] - PUBLISHED[key]).min() for key in PUBLISHED))

    X, y, train = load(arguments.data, "news20")
    news = summarise(NEWS_MODELS, X, y, [(np.flatnonzero(train), np.flatnonzero(~train))] * SPLITS)
    write_table(arguments.out, "binary_news20", header[1:], [[search, *means] for (_, search), means in news.items()])


if __name__ == "__main__":
    main()
