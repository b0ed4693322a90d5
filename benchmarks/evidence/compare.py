"""How often a model is called clearly best: among equally good ones, and when it is really ahead."""

import warnings
from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri
from scipy.stats import rankdata

from benchmarks.common import BINARY_SETS, held_out_scores, load, parser, write_table
from plugin_threshold import compare_models, find_threshold

SEARCHES = ("exhaustive", "auto")


def populations(folder):
    """Labels, and a real model's scores as normal quantiles, to which each model adds noise of its own."""
    names = [name for name in BINARY_SETS if load(folder, name).y.sum() >= 1000]
    scored = (held_out_scores(folder, name, "boosting") for name in names)
    return [(y, ndtri(rankdata(scores) / (len(y) + 1))) for y, scores in scored]


def compare(population, positives, noises, search, random):
    y, z = population
    rows = random.integers(len(y), size=round(positives / y.mean()))
    scores = {index: z[rows] + noise * random.normal(size=len(rows)) for index, noise in enumerate(noises)}
    return compare_models(y[rows], scores, search=search)


def false_claims(sets, draws):
    random, rows = np.random.default_rng(0), []
    for n_models, positives, noise in [*product([2], (30, 300), (0.1, 0.5)), (3, 100, 0.3), (5, 100, 0.3)]:
        claims = [
            np.mean(
                [
                    compare(sets[i % len(sets)], positives, [noise] * n_models, search, random).clearly_best
                    for i in range(n)
                ]
            )
            for search, n in zip(SEARCHES, (draws, draws // 2), strict=True)
        ]
        rows.append([n_models, positives, f"{noise:g}", *(f"{share:.1%}" for share in claims)])
        print(rows[-1], flush=True)
    return rows


def noise_for(population, loss):
    """The noise that costs so much more F1 than a noise of 0.1 does."""
    y, z = (np.resize(column, 200_000) for column in population)
    draws = np.random.default_rng(0).normal(size=len(y))
    wanted = find_threshold(y, z + 0.1 * draws).value - loss
    return brentq(lambda noise: find_threshold(y, z + noise * draws).value - wanted, 0.1, 10, xtol=1e-3)


def power(sets, draws):
    random, rows = np.random.default_rng(0), []
    for loss in (0.02, 0.05):
        noises = [(0.1, noise_for(population, loss)) for population in sets]
        for positives in (100, 300, 1000):
            shares = []
            for search in SEARCHES:
                found = [
                    compare(sets[i % len(sets)], positives, noises[i % len(sets)], search, random) for i in range(draws)
                ]
                shares.append(np.mean([each.clearly_best and each.best == 0 for each in found]))
            rows.append([f"{loss:g}", f"{positives:,}", *(f"{share:.0%}" for share in shares)])
    return rows


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=300)
    arguments.add_argument("--only", choices=["equal", "power"])
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    sets = populations(args.data)
    if args.only != "power":
        header = ["models", "positives", "noise", *(f"{search}: called clearly best" for search in SEARCHES)]
        write_table(args.out, "evidence-equal-models", header, false_claims(sets, args.draws))
    if args.only != "equal":
        header = ["true difference in F1", "positives", *(f"{search}: found" for search in SEARCHES)]
        write_table(args.out, "evidence-power", header, power(sets, args.draws // 5))


if __name__ == "__main__":
    main()
