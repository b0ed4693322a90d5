"""The regret of the default search where P(y = 1) jumps at some score, as a share of the exact search's."""

import warnings

import numpy as np

from benchmarks.common import parser, write_table
from benchmarks.new_data.regret import METRICS, sweep
from plugin_threshold import find_threshold

# P(y = 1) at uniform scores.
CURVES = {
    "0.005 to 0.9 at 0.98": lambda s: np.where(s > 0.98, 0.9, 0.005),
    "0.02 to 0.5 at 0.9": lambda s: np.where(s > 0.9, 0.5, 0.02),
    "0.1 to 0.9 at 0.5": lambda s: np.where(s > 0.5, 0.9, 0.1),
    "0.3 to 0.6 at 0.7": lambda s: np.where(s > 0.7, 0.6, 0.3),
    "0.1 to 0.99 at 0.05": lambda s: np.where(s > 0.05, 0.99, 0.1),
    "up 0.6 at 0.9, on a slope of 0.3": lambda s: 0.3 * s + 0.6 * (s > 0.9),
    "up 0.4 at 0.6, on a slope of 0.6": lambda s: 0.6 * s + 0.4 * (s > 0.6),
    "0.01 to 0.3 at 0.7, and to 0.9 at 0.95": lambda s: np.select([s > 0.95, s > 0.7], [0.9, 0.3], 0.01),
}
SIZES = (1000, 10_000)
POPULATION = (np.arange(200_000) + 0.5) / 200_000
N_OTHER_LABELS = 5


def as_given(y, scores, metric, search, random):
    return find_threshold(y, scores, metric, search=search).threshold


def turned_round(y, scores, metric, search, random):
    return -find_threshold(y, -scores, metric, search=search, direction="lower").threshold


def among_labels(y, scores, metric, search, random):
    """The threshold of one label in a matrix whose other labels are calibrated."""
    others = random.random((len(y), N_OTHER_LABELS)) ** 3
    Y = np.c_[y, random.random(others.shape) < others]
    return find_threshold(Y, np.c_[scores, others], metric, average="macro", search=search).threshold[0]


def regret_ratios(curve, tune, n_rows, draws):
    """For each metric, the default's total regret over the exact search's."""
    _, values = sweep(POPULATION, curve(POPULATION))
    regrets = np.zeros((2, len(METRICS)))
    for seed in range(draws):
        random = np.random.default_rng(seed)
        scores = random.random(n_rows)
        y = 1 * (random.random(n_rows) < curve(scores))
        for row, search in enumerate(("auto", "exhaustive")):
            for column, metric in enumerate(METRICS):
                threshold = tune(y, scores, metric, search, np.random.default_rng([seed, 1]))
                regrets[row, column] += values[column].max() - values[column, POPULATION.searchsorted(threshold)]
    return regrets[0] / regrets[1]


def main():
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--draws", type=int, default=100)
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    cases = [(name, curve, as_given) for name, curve in CURVES.items()]
    first = next(iter(CURVES.values()))
    cases.append(('the first, with `direction="lower"`', first, turned_round))
    cases.append(("the first, as one of six labels", first, among_labels))
    rows = [
        [name, *(ratio for n_rows in SIZES for ratio in regret_ratios(curve, tune, n_rows, args.draws))]
        for name, curve, tune in cases
    ]
    titles = ("F1", "MCC", "balanced accuracy")
    header = ["P(y = 1)", *(f"{title}, {n_rows:,} rows" for n_rows in SIZES for title in titles)]
    write_table(args.out, "steps", header, rows, digits=2)


if __name__ == "__main__":
    main()
