"""Simulated users answer the questions of elicit_metric, some of them wrongly."""

import warnings
from itertools import product

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from benchmarks.common import parser, write_table
from benchmarks.direct.sets import SETS, split
from plugin_threshold import elicit_metric

# The chance of a wrong answer, and the difference in value below which the user guesses.
ANSWERS = {"all right": (0, 0), "10% wrong": (0.1, 0), "20% wrong": (0.2, 0), "guesses within 0.02": (0, 0.02)}
OTHER_METRICS = (
    lambda tp, fp, fn, tn: np.sqrt(tp / (tp + fn) * tn / (tn + fp)),
    lambda tp, fp, fn, tn: 2 * tp * tn / (tp * (tn + fp) + tn * (tp + fn)),
    lambda tp, fp, fn, tn: 1 - np.hypot(fn / (tp + fn), fp / (tn + fp)) / np.sqrt(2),
    lambda tp, fp, fn, tn: (tp * tn - fp * fn) / np.sqrt(np.maximum((tp + fp) * (tn + fn), 1) * (tp + fn) * (tn + fp)),
    lambda tp, fp, fn, tn: 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
)


def linear(random):
    share = random.uniform(0.1, 0.9)
    return lambda tp, fp, fn, tn: share * tp / (tp + fn) + (1 - share) * tn / (tn + fp)


def f_beta(random):
    square = 9 ** random.uniform(-1, 1)
    return lambda tp, fp, fn, tn: (1 + square) * tp / ((1 + square) * tp + square * fn + fp)


USERS = {"linear": linear, "F-beta": f_beta, "other": lambda random: random.choice(OTHER_METRICS)}


def dialogue(y, scores, hidden, wrong, blur, random):
    """How far the rule falls short of the user's best threshold, and the number of questions."""

    def ask(a, b):
        lead = hidden(*a) - hidden(*b)
        return bool(random.random() < 0.5 if abs(lead) < blur else (lead > 0) != (random.random() < wrong))

    found = elicit_metric(y, scores, ask)
    fpr, tpr, _ = roc_curve(y, scores)
    positives, negatives = y.sum(), (1 - y).sum()
    best = hidden(tpr * positives, fpr * negatives, (1 - tpr) * positives, (1 - fpr) * negatives).max()
    return best - hidden(*found.confusion), found.n_questions


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--users", type=int, default=100, help="for each set, kind of user and way to answer")
    args = arguments.parse_args()
    warnings.filterwarnings("ignore", ".*answers (so far do not settle|contradict)")
    scored = []
    for X, y, X_test, y_test in (split(args.data, name) for name in SETS):
        scored.append((y_test, LogisticRegression(max_iter=300).fit(X, y).decision_function(X_test)))
    by_answers, random = {answers: [] for answers in ANSWERS}, np.random.default_rng(0)
    for draw, (answers, noise) in product(USERS.values(), ANSWERS.items()):
        runs = [dialogue(*each, draw(random), *noise, random) for each in scored for _ in range(args.users)]
        regrets, counts = np.transpose(runs)
        by_answers[answers].append(
            [np.mean(regrets < 0.005), np.mean(regrets < 0.02), *np.quantile(counts, [0.5, 0.95])]
        )
    rows = [
        [answers, *map("{:.1%}".format, np.min(own, axis=0)[:2]), *map("{:.0f}".format, np.max(own, axis=0)[2:])]
        for answers, own in by_answers.items()
    ]
    header = ["answers", "within 0.005", "within 0.02", "median questions", "95th percentile"]
    write_table(args.out, "elicitation", header, rows)


if __name__ == "__main__":
    main()
