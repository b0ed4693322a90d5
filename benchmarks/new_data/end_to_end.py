"""ThresholdedClassifier beside TunedThresholdClassifierCV on test rows."""

import pickle
import warnings
from collections import defaultdict

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import make_scorer
from sklearn.model_selection import StratifiedKFold, TunedThresholdClassifierCV, train_test_split

from benchmarks.common import BINARY_SETS, CACHE, MODELS, load, make_model, parser, write_table
from plugin_threshold import ThresholdedClassifier
from plugin_threshold._counts.confusion import count_decisions
from plugin_threshold.metrics import get_metric

SIZES = (200, 1000, 5000)
METRICS = ("f1", "mcc", "balanced_accuracy")
TEST_ROWS = 4000
TIE = 0.001
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


class Replay(ClassifierMixin, BaseEstimator):
    """Takes row numbers as X and replays stored fits, so that both tuners get the very same models."""

    fits = {}  # noqa: RUF012

    def fit(self, X, y):
        self.classes_, self.scores_ = np.arange(2), self.fits[np.sort(X[:, 0]).tobytes()]
        return self

    def predict_proba(self, X):
        return np.c_[1 - self.scores_[X[:, 0]], self.scores_[X[:, 0]]]

    def predict(self, X):
        return (self.scores_[X[:, 0]] > 0.5).astype(int)


def value(metric, y, predicted):
    counts = count_decisions(np.asarray(y) == 1, np.asarray(predicted) == 1)
    return float(np.nan_to_num(get_metric(metric).define(counts)))


def fitted_scores(folder, name, model, size, seed):
    """Labels (training rows first), and every row's score from each fold's model and then from the refit."""
    path = CACHE / f"fits-{name}-{model}-{size}-{seed}.pickle"
    if not path.exists():
        X, y, _ = load(folder, name)
        rows = None
        if len(y) >= 1.25 * size and size * y.mean() >= 5:
            test_size = min(TEST_ROWS, len(y) - size)
            sizes = {"train_size": size, "test_size": test_size}
            rows = np.concatenate(train_test_split(np.arange(len(y)), **sizes, stratify=y, random_state=seed))
            X, y = X[rows], y[rows]
            estimator = make_model(model, X)
            parts = [*(train for train, _ in FOLDS.split(y[:size], y[:size])), np.arange(size)]
            scores = [estimator.fit(X[part], y[part]).predict_proba(X)[:, 1] for part in parts]
        CACHE.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps(None if rows is None else (y, parts, scores)))
    return pickle.loads(path.read_bytes())


def compare(y, size, metric):
    """The test value of ours, of scikit-learn's, and of the untuned model."""
    rows = np.arange(len(y))[:, None]
    # The same values as scikit-learn's own metric, without its milliseconds a call.
    scorer = make_scorer(lambda y_true, y_pred: value(metric, y_true, y_pred))
    tuners = (
        ThresholdedClassifier(Replay(), metric, cv=FOLDS),
        TunedThresholdClassifierCV(Replay(), scoring=scorer, cv=FOLDS),
    )
    return [value(metric, y[size:], m.fit(rows[:size], y[:size]).predict(rows[size:])) for m in (*tuners, Replay())]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, nargs=3, default=[3, 2, 1], help="how many splits at each size")
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    tuned = defaultdict(list)
    for size, n_seeds in zip(SIZES, args.seeds, strict=True):
        for name, model, seed in ((n, m, s) for n in BINARY_SETS for m in MODELS[:4] for s in range(n_seeds)):
            if (fits := fitted_scores(args.data, name, model, size, seed)) is None:
                continue
            y, parts, scores = fits
            Replay.fits = {np.sort(part).tobytes(): s for part, s in zip(parts, scores, strict=True)}
            tuned[size] += [compare(y, size, metric) for metric in METRICS]

    rows = []
    for size in SIZES:
        ours, theirs, untuned = np.array(tuned[size]).T
        lead = ours - theirs
        record = (lead > TIE).sum(), (abs(lead) <= TIE).sum(), (lead < -TIE).sum()
        rows.append([f"{size:,}", untuned.mean(), theirs.mean(), ours.mean(), *record])
    header = ["training rows", "untuned", "scikit-learn", "ours", "wins", "ties", "losses"]
    write_table(args.out, "end-to-end", header, rows, digits=4)


if __name__ == "__main__":
    main()
