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
    "0.3 to 0.6 at 0.7": lambda s: np.where(s > 0.7, 0.6, 0.3),
    "up 0.6 at 0.9, on a slope of 0.3": lambda s: 0.3 * s + 0.6 * (s > 0.9),
    "up 0.4 at 0.6, on a slope of 0.6": lambda s: 0.6 * s + 0.4 * (s > 0.6),
    "0.01 to 0.3 at 0.7, and to 0.9 at 0.95": lambda s: np.select([s > 0.95, s > 0.7], [0.9, 0.3], 0.01),
}
POPULATION = (np.arange(200_000) + 0.5) / 200_000


def regret_ratios(curve, n_rows, draws):
    """For each metric, the default's total regret over the exact search's."""
    _, values = sweep(POPULATION, curve(POPULATION))
    regrets = np.zeros((2, len(METRICS)))
    for seed in range(draws):
        random = np.random.default_rng(seed)
        scores = random.random(n_rows)
        y = 1 * (random.random(n_rows) < curve(scores))
        for row, search in enumerate(("auto", "exhaustive")):
            for column, metric in enumerate(METRICS):
                threshold = find_threshold(y, scores, metric, search=search).threshold
                regrets[row, column] += values[column].max() - values[column, POPULATION.searchsorted(threshold)]
    return regrets[0] / regrets[1]


def main():
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--draws", type=int, default=100)
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    rows = [
        [name, *regret_ratios(curve, 1000, args.draws), regret_ratios(curve, 10_000, args.draws).max()]
        for name, curve in CURVES.items()
    ]
    header = ["P(y = 1)", "F1", "MCC", "balanced accuracy", "worst with 10,000 rows"]
    write_table(args.out, "steps", header, rows, digits=2)


if __name__ == "__main__":
    main()
