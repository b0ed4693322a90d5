"""What the threshold from 200 labels loses on the whole pool, and how many random labels it takes to match it."""

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import MODELS, parser, write_table
from benchmarks.few_labels.pools import SUPG, load_pools, sampled, true_value
from plugin_threshold import find_threshold

BUDGET = 200
METRICS = ("f1", "mcc")
RANDOM_SIZES = (200, 400, 800, 1600, 3200, 6400, 12800)


def regrets(y, scores, n_draws, seed):
    """The mean regret of the sampler, of the curve on random labels, and of the exact search on each random size."""
    random = np.random.default_rng(seed)
    losses = []
    for metric in METRICS:
        best = find_threshold(y, scores, metric, direction="higher").value
        for _ in range(n_draws):
            chosen = sampled(y, scores, metric, int(random.integers(2**31)), budget=BUDGET, direction="higher")
            order = random.permutation(len(y))
            own = chosen.result().threshold if any(chosen.labels.values()) else np.inf
            thresholds = [own, tuned(y, scores, order[:BUDGET], metric, population=scores)]
            thresholds += [tuned(y, scores, order[:size], metric) for size in RANDOM_SIZES]
            losses.append([best - true_value(metric, y, scores, threshold) for threshold in thresholds])
    return np.mean(losses, axis=0)


def tuned(y, scores, rows, metric, **options):
    """The threshold from some rows. A sample with no positive flags nobody."""
    if not y[rows].any():
        return np.inf
    return find_threshold(y[rows], scores[rows], metric, direction="higher", **options).threshold


def labels_to_match(chosen, by_size):
    """The number of random labels at which the exact search's regret falls to the sampler's."""
    if by_size[-1] > chosen:
        return f"over {RANDOM_SIZES[-1]:,}"
    falling = np.minimum.accumulate(by_size)
    size = np.exp(np.interp(-chosen, -falling, np.log(RANDOM_SIZES)))
    return f"{round(size, -2):,.0f}"


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=12, help="for each pool and metric; five times as many on SUPG")
    arguments.add_argument("--jobs", type=int, default=1)
    args = arguments.parse_args()
    pools = load_pools(args.data)
    jobs = (
        delayed(regrets)(*pool, args.draws * (5 if name in SUPG else 1), seed)
        for seed, ((name, _), pool) in enumerate(pools.items())
    )
    results = dict(zip(pools, Parallel(args.jobs)(jobs), strict=True))

    groups = {f"binary sets, {model}": [key for key in pools if key[1] == model] for model in MODELS[:5]}
    groups["binary sets, all"] = [key for key in pools if key[0] not in SUPG]
    groups |= {f"`{name}`": [(name, "supg")] for name in SUPG}
    rows = []
    for name, keys in groups.items():
        chosen, with_curve, *by_size = np.mean([results[key] for key in keys], axis=0)
        rows.append(
            [name, by_size[0], with_curve, chosen, f"{chosen / by_size[0]:.2f}", labels_to_match(chosen, by_size)]
        )
    header = ["pools", "random, exact", "random, `population`", "`LabelSampler`", "÷ exact", "random labels to match"]
    write_table(args.out, "few-labels-regret", header, rows, digits=4)


if __name__ == "__main__":
    main()
