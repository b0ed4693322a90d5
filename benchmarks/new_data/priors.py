"""Whether the smoother's priors, which were set on these data sets, flatter it: each set is left out in turn.

The regret is that of regret.py, for four models and 25 and 120 positives, as a share of the exact search's.
"""

import warnings
from collections import defaultdict
from unittest import mock

import numpy as np
from scipy.special import softmax

from benchmarks.common import BINARY_SETS, MODELS, held_out_scores, parser, write_table
from benchmarks.new_data.regret import METRICS, curve_of, value_at
from plugin_threshold import find_threshold
from plugin_threshold._calibration import smoothed
from plugin_threshold._calibration.curves import PRIORS, fit_curves, weights_of
from plugin_threshold._calibration.effective_rows import effective_counts_of
from plugin_threshold._counts.cells import Cells


def samples(folder, name, draws, random):
    """Each model's labels and scores on a set, with the rows of one draw."""
    for model in MODELS[:4]:
        y, scores = held_out_scores(folder, name, model)
        for positives in (size for size in (25, 120) for _ in range(draws) if y.sum() >= 5 * size):
            yield y, scores, random.choice(len(y), round(positives / y.mean()), replace=False)


def log_evidence(y, scores):
    """How well each prior explains one draw."""
    rows = effective_counts_of(Cells(scores, y == 1), 1, binned=True).rows
    return fit_curves(rows, PRIORS).evidence[0]


def most_evident(evidence):
    """The weights under which the draws are likeliest, by expectation-maximisation from equal ones."""
    weights = np.full(len(PRIORS), 1 / len(PRIORS))
    for _ in range(500):
        weights = softmax(evidence + np.log(weights), axis=1).mean(axis=0)
    return weights


def with_weights(weights):
    return tuple(prior._replace(weight=weight) for prior, weight in zip(PRIORS, weights, strict=True))


def regret(y, scores, curve, search):
    thresholds = [find_threshold(y, scores, metric, search=search).threshold for metric in METRICS]
    return np.mean([curve[1][metric].max() for metric in METRICS] - value_at(curve, thresholds))


def table(folder, draws):
    random = np.random.default_rng(2026)
    evidence = {
        name: [log_evidence(y[rows], scores[rows]) for y, scores, rows in samples(folder, name, draws, random)]
        for name in BINARY_SETS
    }
    evidence = {name: np.array(own) for name, own in evidence.items() if own}
    on_all, sums = most_evident(np.vstack([*evidence.values()])), defaultdict(lambda: np.zeros(len(evidence)))
    print("shipped weights", weights_of(PRIORS), "\nfitted on all sets", on_all.round(2))
    for index, name in enumerate(evidence):
        others = most_evident(np.vstack([own for other, own in evidence.items() if other != name]))
        variants = {
            "shipped": PRIORS,
            "weights fitted on the other sets": with_weights(others),
        }
        for y, scores, rows in samples(folder, name, draws, random):
            curve = curve_of(np.delete(y, rows), np.delete(scores, rows))
            sums["exact"][index] += regret(y[rows], scores[rows], curve, "exhaustive")
            for variant, priors in variants.items():
                with mock.patch.object(smoothed, "PRIORS", priors):
                    sums[variant][index] += regret(y[rows], scores[rows], curve, "auto")
    exact, resampled = sums.pop("exact"), random.integers(len(evidence), size=(2000, len(evidence)))
    for variant, own in sums.items():
        gaps = (own - sums["shipped"])[resampled].sum(axis=1) / exact[resampled].sum(axis=1)
        interval = "{:+.3f} to {:+.3f}".format(*np.quantile(gaps, [0.025, 0.975])) if gaps.any() else ""
        yield variant, own.sum() / exact.sum(), interval, (own / exact).max()


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=10)
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    header = ["priors", "regret", "minus shipped, 95% interval over sets", "worst set"]
    write_table(args.out, "priors", header, table(args.data, args.draws))


if __name__ == "__main__":
    main()
