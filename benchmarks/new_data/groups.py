"""Whether intervals and guarantees hold when the rows come in groups of similar ones, as repeated measures do."""

import warnings

import numpy as np
from scipy.special import expit

from benchmarks.common import parser, write_table
from plugin_threshold import InfeasibleError, assess_threshold, find_threshold, get_metric

GROUPS = (50, 100, 200)
CONFIDENCE = 0.95
TARGETS = {"recall >= 0.8": "specificity", "specificity >= 0.9": "recall"}


def make_rows(n_groups, labels_vary, random):
    """Groups of 5 to 45 rows. Nine tenths of the variance of a row's score is its group's."""
    groups = np.repeat(np.arange(n_groups), random.integers(5, 46, n_groups))
    risk = random.normal(-0.7, 1.5, n_groups)
    scores = expit(risk[groups] + random.normal(0, 0.5, len(groups)))
    luck = random.random(n_groups)[groups]
    if labels_vary:
        luck = np.where(random.random(len(groups)) < 0.3, random.random(len(groups)), luck)
    return luck < expit(risk[groups]), scores, groups


def covers(y, scores, groups, population):
    found = assess_threshold(y, scores, "f1", search="auto", groups=groups)
    low, high = found.interval
    return low <= get_metric("f1")(population[0], found.result.predict(population[1])) <= high


def misses(y, scores, groups, target, population):
    """Whether the target is missed on new groups, and whether no threshold was given."""
    try:
        result = find_threshold(y, scores, TARGETS[target], constraints=target, confidence=CONFIDENCE, groups=groups)
    except InfeasibleError:
        return False, True
    name, _, bound = target.split()
    of_class = population[0] == (name == "recall")
    return np.mean((population[1][of_class] >= result.threshold) == (name == "recall")) < float(bound), False


def main():
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--draws", type=int, default=100, help="for intervals; guarantees get ten times as many")
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    random, intervals, guarantees = np.random.default_rng(0), [], []
    for labels, vary in (("one label a group", False), ("labels vary", True)):
        y, scores, _ = make_rows(200_000, vary, random)
        population = y[::25], scores[::25]
        for n_groups in GROUPS:
            samples = [make_rows(n_groups, vary, random) for _ in range(10 * args.draws)]
            given = [covers(*sample, population) for sample in samples[: args.draws]]
            ignored = [covers(*sample[:2], None, population) for sample in samples[: args.draws // 4]]
            intervals.append([labels, n_groups, f"{np.mean(given):.0%}", f"{np.mean(ignored):.0%}"])
            for target in TARGETS:
                missed, refused = np.mean([misses(*sample, target, population) for sample in samples], axis=0)
                ignored = np.mean([misses(*sample[:2], None, target, population)[0] for sample in samples])
                guarantees.append([labels, n_groups, f"`{target}`", *map("{:.1%}".format, (missed, refused, ignored))])
    write_table(args.out, "groups-intervals", ["rows", "groups", "covers", "covers, without `groups`"], intervals)
    header = ["rows", "groups", "target", "missed", "refused", "missed, without `groups`"]
    write_table(args.out, "groups-guarantees", header, guarantees)


if __name__ == "__main__":
    main()
