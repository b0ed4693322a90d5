"""The regret on new data of ways to choose a threshold, and the time that the default takes."""

import warnings
from collections import defaultdict

import numpy as np
from scipy.special import expit, logit
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV

from benchmarks.common import BINARY_SETS, MODELS, best_time, held_out_scores, parser, write_table
from plugin_threshold import ThresholdedClassifier, find_threshold, threshold_curve

METRICS = ("f1", "mcc", "balanced_accuracy")
WAYS = ("default", "grid of 100 thresholds", "sigmoid first", "isotonic first", "bagging")
BAGS = 25
POSITIVES = (10, 25, 120)


def sweep(scores, positive):
    """Every threshold and its three metrics, for labels or probabilities. Shares no code with the package."""
    distinct, group = np.unique(scores, return_inverse=True)
    tp, fp = (np.r_[np.cumsum(np.bincount(group, side)[::-1])[::-1], 0] for side in (positive, 1 - positive))
    fn, tn = tp[0] - tp, fp[0] - fp
    with np.errstate(all="ignore"):
        mcc = (tp * tn - fp * fn) / np.sqrt((tp + fp) * (fn + tn) * tp[0] * fp[0])
    values = [2 * tp / (2 * tp + fp + fn), np.where(np.isfinite(mcc), mcc, 0), (tp / tp[0] + tn / fp[0]) / 2]
    return np.r_[distinct[0], (distinct[1:] + distinct[:-1]) / 2, np.nextafter(distinct[-1], np.inf)], np.array(values)


def best_thresholds(scores, positive):
    thresholds, values = sweep(scores, positive)
    return thresholds[values.argmax(axis=1)]


def choose(y, scores, random):
    """Each way's threshold for each metric."""
    thresholds, values = sweep(scores, y)
    grid = np.linspace(scores.min(), scores.max(), 100)
    axis = (np.clip(logit(scores), -37, 37) if scores.min() >= 0 and scores.max() <= 1 else scores)[:, None]
    bags = (random.integers(len(y), size=len(y)) for _ in range(BAGS))
    return {
        "exact": [find_threshold(y, scores, metric).threshold for metric in METRICS],
        "default": [find_threshold(y, scores, metric, search="auto").threshold for metric in METRICS],
        "grid of 100 thresholds": grid[values[:, np.searchsorted(np.unique(scores), grid)].argmax(axis=1)],
        "sigmoid first": best_thresholds(scores, LogisticRegression(C=1e4).fit(axis, y).predict_proba(axis)[:, 1]),
        "isotonic first": best_thresholds(
            scores, IsotonicRegression().fit_transform(np.searchsorted(thresholds, scores), y)
        ),
        "bagging": np.median([best_thresholds(scores[rows], y[rows]) for rows in bags], axis=0),
    }


def value_at(curve, thresholds):
    """Each metric at its own threshold, on the rows of a threshold curve."""
    scores, values = curve
    return np.array(
        [values[m][np.searchsorted(scores, threshold)] for m, threshold in zip(METRICS, thresholds, strict=True)]
    )


def curve_of(y, scores):
    return np.unique(scores), threshold_curve(y, scores, METRICS)


def regrets(folder, draws):
    """Regrets by way, model and size. A threshold is judged on the rows that were not drawn."""
    found = defaultdict(list)
    for name in BINARY_SETS:
        for model in MODELS:
            y, scores = held_out_scores(folder, name, model)
            random = np.random.default_rng(2026)
            for positives in (size for size in POSITIVES for _ in range(draws) if y.sum() >= 5 * size):
                rows = random.choice(len(y), round(positives / y.mean()), replace=False)
                curve = curve_of(np.delete(y, rows), np.delete(scores, rows))
                best = np.array([curve[1][metric].max() for metric in METRICS])
                for way, thresholds in choose(y[rows], scores[rows], random).items():
                    found[way, model, positives].append((best - value_at(curve, thresholds)).mean())
    return found


def regret_table(found):
    def ratio(way, models, sizes=(25, 120)):
        ours, exact = (sum(sum(found[w, m, size]) for m in models for size in sizes) for w in (way, "exact"))
        return ours / exact

    four = MODELS[:4]
    return [
        [way, ratio(way, four), *(ratio(way, four, [size]) for size in POSITIVES), *(ratio(way, [m]) for m in MODELS)]
        for way in WAYS
    ]


def time_table():
    rows = []
    for n_rows in (10**3, 10**4, 10**5, 10**6):
        random = np.random.default_rng(0)
        X = random.normal(size=(n_rows, 5))
        y = (random.random(n_rows) < expit(1.5 * X[:, 0] - 2.5)).astype(int)
        model = LogisticRegression().fit(X[:1000], y[:1000])
        ours = ThresholdedClassifier(FrozenEstimator(model), "f1")
        theirs = TunedThresholdClassifierCV(model, scoring="f1", cv="prefit", refit=False)
        fast = best_time(lambda: ours.fit(X, y), 7)  # noqa: B023
        slow = best_time(lambda: theirs.fit(X, y), 3 if n_rows < 10**6 else 1)  # noqa: B023
        rows.append([f"{n_rows:,}", ours.result_.search, f"{1000 * fast:.1f}", f"{1000 * slow:.0f}", fast / slow])
    return rows


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=30)
    arguments.add_argument("--only", choices=["regret", "time"])
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    if args.only != "time":
        header = ["way", "25 and 120 positives", *(f"{size} positives" for size in POSITIVES), *MODELS]
        write_table(args.out, "regret", header, regret_table(regrets(args.data, args.draws)), digits=2)
    if args.only != "regret":
        header = ["rows", "search that ran", "ours, ms", "scikit-learn, ms", "ratio"]
        write_table(args.out, "default-time", header, time_table())


if __name__ == "__main__":
    main()
