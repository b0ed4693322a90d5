"""The time of an assessment by a function of labels, beside that of the same metric as a formula."""

import numpy as np
from sklearn.metrics import confusion_matrix, make_scorer, precision_score, recall_score

from benchmarks.common import best_time, parser, write_table
from plugin_threshold import assess_threshold


def gain(y, flagged):
    return (confusion_matrix(y, flagged) * [[0, -1], [-5, 0]]).sum()


def own_f1(y, flagged):
    return 2 * (y & flagged).sum() / (y.sum() + flagged.sum() + 1e-7)


def two_rates(y, flagged):
    return 0.3 * precision_score(y, flagged, zero_division=0) + 0.7 * recall_score(y, flagged)


CASES = {
    "a scorer over `confusion_matrix` times a table of costs": (make_scorer(gain), "-fp - 5 * fn"),
    "F1 in NumPy, with 1e-7 in its denominator": (own_f1, "f1"),
    "a weighted sum of `precision_score` and `recall_score`": (two_rates, "0.3 * precision + 0.7 * recall"),
}


def main():
    args = parser(__doc__, needs_data=False).parse_args()
    random = np.random.default_rng(0)
    scores = random.random(1000) ** 3
    y = 1 * (random.random(1000) < scores)
    rows = []
    for name, metrics in CASES.items():
        function, formula = (best_time(lambda metric=metric: assess_threshold(y, scores, metric)) for metric in metrics)
        rows.append([name, function, formula, f"{function / formula:.1f}"])
    write_table(args.out, "evidence-functions", ["function", "seconds", "as a formula", "ratio"], rows)


if __name__ == "__main__":
    main()
