"""A grid search over a plain model with threshold_scorer, beside one over the wrapper."""

import time
import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import load, parser, write_table
from plugin_threshold import ThresholdedClassifier, threshold_scorer

SETS = ("adult", "bank_marketing", "default_credit", "letter", "ap_abalone", "ap_pageblocks", "ap_whitewine")
GRIDS = {
    "logistic": (
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=300)),
        {"logisticregression__C": [1e-4, 1e-2, 1, 100]},
    ),
    "boosting": (
        HistGradientBoostingClassifier(max_iter=30, random_state=0),
        {"max_depth": [1, 5], "learning_rate": [0.03, 0.3]},
    ),
}


def search(estimator, grid, X, y, **options):
    """The processor seconds that the search takes, and the index and the score of its choice."""
    folds, start = StratifiedKFold(5, shuffle=True, random_state=0), time.process_time()
    found = GridSearchCV(estimator, grid, cv=folds, refit=False, **options).fit(X, y)
    return time.process_time() - start, found.best_params_, found.best_score_


def trial(model, grid, X, y, seed):
    """Each way's seconds, then the test F1 of each way's choice once tuned, and how far the scorer's value was off."""
    X, X_test, y, y_test = train_test_split(X, y, train_size=2000, stratify=y, random_state=seed)
    wrapped = {f"estimator__{name}": values for name, values in grid.items()}
    ways = [
        search(ThresholdedClassifier(model), wrapped, X, y),
        search(model, grid, X, y, scoring=threshold_scorer("f1")),
        search(model, grid, X, y, scoring="f1"),
    ]
    values = []
    for _, chosen, _ in ways:
        parameters = {f"estimator__{name.removeprefix('estimator__')}": value for name, value in chosen.items()}
        values.append(f1_score(y_test, ThresholdedClassifier(model).set_params(**parameters).fit(X, y).predict(X_test)))
    return ways[0][0], ways[1][0], *values, ways[1][2] - values[1]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=2)
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for name, (model, grid) in GRIDS.items():
        trials = [trial(model, grid, *load(args.data, each)[:2], seed) for each in SETS for seed in range(args.seeds)]
        slow, fast, *values, bias = np.mean(trials, axis=0)
        rows.append([name, f"{slow:.2f}", f"{fast:.2f}", f"{slow / fast:.1f}", *values, f"{bias:+.3f}"])
    header = ["model", "wrapper, s", "scorer, s", "ratio", "test F1: wrapper", "scorer", '`scoring="f1"`']
    write_table(args.out, "evidence-scorer", [*header, "the scorer's value minus test F1"], rows)


if __name__ == "__main__":
    main()
