"""How often the 95% interval from 200 labels covers the rule's value on the whole pool."""

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import parser, write_table
from benchmarks.few_labels.pools import SUPG, evenly_by_score, load_pools, sampled, true_value
from plugin_threshold import InfeasibleError, assess_threshold

BUDGET = 200
METRICS = ("f1", "mcc")
DESIGNS = ("`LabelSampler`", "evenly by score")


def assessed(y, scores, metric, design, random):
    if design == DESIGNS[0]:
        return sampled(y, scores, metric, int(random.integers(2**31)), budget=BUDGET, direction="higher").assess()
    rows = evenly_by_score(scores, BUDGET, random)
    return assess_threshold(y[rows], scores[rows], metric, population=scores, direction="higher", pos_label=1)


def outcomes(y, scores, design, n_draws, seed):
    """The coverage, the mean width and the mean error of the metric."""
    random = np.random.default_rng(seed)
    results = []
    for draw in range(n_draws):
        metric = METRICS[draw % len(METRICS)]
        try:
            found = assessed(y, scores, metric, design, random)
        except InfeasibleError:  # Labels with no positive give no rule.
            continue
        low, high = found.interval
        true = true_value(metric, y, scores, found.threshold)
        results.append([low - 1e-9 <= true <= high + 1e-9, high - low, abs(found.estimate - true)])
    return np.mean(results, axis=0)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=60, help="for each pool and design")
    arguments.add_argument("--jobs", type=int, default=1)
    args = arguments.parse_args()
    pools = load_pools(args.data)

    rows = []
    for design in DESIGNS:
        jobs = (delayed(outcomes)(*pool, design, args.draws, seed) for seed, pool in enumerate(pools.values()))
        results = dict(zip(pools, Parallel(args.jobs)(jobs), strict=True))
        print("lowest:", *(f"{key} {results[key][0]:.0%};" for key in sorted(pools, key=lambda k: results[k][0])[:6]))
        groups = {"binary sets": [key for key in pools if key[0] not in SUPG]}
        groups |= {f"`{name}`": [(name, "supg")] for name in SUPG}
        for name, keys in groups.items():
            covered, width, error = np.transpose([results[key] for key in keys])
            rows.append(
                [design, name, f"{covered.mean():.1%}", f"{covered.min():.1%}", np.median(width), np.median(error)]
            )
    header = ["labels", "pools", "covers", "lowest pool", "width", "error"]
    write_table(args.out, "few-labels-coverage", header, rows)


if __name__ == "__main__":
    main()
