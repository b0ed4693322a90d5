"""`positive_rate` after the negatives were downsampled tenfold: the test F1, and how often its guarantees miss.

python -m benchmarks.targets.positive_rate --data FOLDER
"""

import warnings

import numpy as np
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split

from benchmarks.common import held_out_scores, load, make_model, parser, write_table
from plugin_threshold import InfeasibleError, ThresholdedClassifier, find_threshold

KEPT_NEGATIVES = 0.1
SETS = ("adult", "bank_marketing", "default_credit", "letter", "ap_whitewine", "ap_pageblocks")
N_SPLITS = 10
POPULATIONS = (
    ("default_credit", "logistic"),
    ("adult", "boosting"),
    ("bank_marketing", "forest"),
    ("ap_whitewine", "naive Bayes"),
)
# Each target has a metric to maximise.
TARGETS = {
    "precision >= 0.4": "recall",
    "npv >= 0.85": "specificity",
    "flag_rate <= 0.1": "recall",
    "recall >= 0.9": "specificity",
}
SIZES = (500, 3000)
N_DRAWS = 1000


def downsample(y, random):
    return np.flatnonzero((y == 1) | (random.random(len(y)) < KEPT_NEGATIVES))


def tune_by_hand(model, X, y):
    """The best threshold of out-of-fold scores, with each kept negative weighted for those that were dropped."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    weight = np.where(y == 1, 1.0, 1 / KEPT_NEGATIVES)
    precision, recall, thresholds = precision_recall_curve(y, scores, sample_weight=weight)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    return thresholds[f1[:-1].argmax()]


def f1_on_test_rows(X, y, seed):
    """The F1 of ignoring the rate, of weighting by hand, and of `positive_rate`, on rows as they come."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    rate = y_train.mean()
    kept = downsample(y_train, np.random.default_rng(seed))
    X_kept = X_train[kept]
    y_kept = y_train[kept]
    model = make_model("logistic", X)

    ignoring = ThresholdedClassifier(model).fit(X_kept, y_kept)
    ours = ThresholdedClassifier(model, positive_rate=rate).fit(X_kept, y_kept)
    threshold = tune_by_hand(model, X_kept, y_kept)
    by_hand = model.fit(X_kept, y_kept).predict_proba(X_test)[:, 1] >= threshold
    return [f1_score(y_test, predicted) for predicted in (ignoring.predict(X_test), by_hand, ours.predict(X_test))]


def measure_f1(options):
    rows = []
    for name in SETS:
        X, y, _ = load(options.data, name)
        rows.append([f"`{name}`", *np.mean([f1_on_test_rows(X, y, seed) for seed in range(N_SPLITS)], axis=0)])
    header = ["data", "rate ignored", "weighted by hand", "`positive_rate`"]
    write_table(options.out, "positive-rate", header, rows)


def true_value(name, y, flagged):
    """A rate on the whole population."""
    if name == "flag_rate":
        return flagged.mean()
    if name == "recall":
        return flagged[y == 1].mean()
    return y[flagged].mean() if name == "precision" else 1 - y[~flagged].mean()


def misses_and_refusals(y, scores, target, n_rows):
    """The shares of draws of downsampled rows whose guaranteed threshold misses the target, and that give none."""
    name, comparison, bound = target.split()
    random = np.random.default_rng(0)
    chances = np.where(y == 1, 1.0, KEPT_NEGATIVES)
    goal = {"metric": TARGETS[target], "constraints": target, "confidence": 0.95, "positive_rate": y.mean()}
    n_missed = 0
    n_refused = 0
    for _ in range(N_DRAWS):
        rows = random.choice(len(y), n_rows, p=chances / chances.sum())
        try:
            flagged = find_threshold(y[rows], scores[rows], **goal).predict(scores) == 1
        except InfeasibleError:
            n_refused += 1
            continue
        value = true_value(name, y, flagged)
        n_missed += value < float(bound) if comparison == ">=" else value > float(bound)
    return n_missed / N_DRAWS, n_refused / N_DRAWS


def measure_guarantees(options):
    populations = [held_out_scores(options.data, *each) for each in POPULATIONS]
    rows = []
    for target in TARGETS:
        missed, refused = np.transpose([[misses_and_refusals(*each, target, n) for n in SIZES] for each in populations])
        rows.append([f"`{target}`", *map("{:.1%}".format, (missed.max(), *refused.mean(axis=1)))])
    header = ["target", "missed, at worst", "refused, 500 rows", "refused, 3,000 rows"]
    write_table(options.out, "positive-rate-guarantees", header, rows)


def main():
    options = parser(__doc__).parse_args()
    with warnings.catch_warnings(action="ignore"):
        measure_f1(options)
        measure_guarantees(options)


if __name__ == "__main__":
    main()
