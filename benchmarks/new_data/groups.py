"""Whether intervals and guarantees hold when the rows come in groups of similar ones, as repeated measures do."""

import warnings

import numpy as np
from scipy.special import expit

from benchmarks.common import parser, write_table
from plugin_threshold import InfeasibleError, assess_threshold, find_threshold, get_metric

GROUPS = (50, 200)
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
    random, rows = np.random.default_rng(0), []
    for labels, vary in (("one a group", False), ("vary", True)):
        y, scores, _ = make_rows(200_000, vary, random)
        population = y[::25], scores[::25]
        for n_groups in GROUPS:
            samples = [make_rows(n_groups, vary, random) for _ in range(10 * args.draws)]
            ungrouped = [(*sample[:2], None) for sample in samples[: len(samples) // 4]]
            given = np.mean([covers(*sample, population) for sample in samples[: args.draws]])
            ignored = np.mean([covers(*sample, population) for sample in ungrouped[: args.draws // 4]])
            (missed, refused), (missed_ungrouped, _) = (
                np.max(
                    [np.mean([misses(*each, target, population) for each in draws], axis=0) for target in TARGETS],
                    axis=0,
                )
                for draws in (samples, ungrouped)
            )
            shares = map("{:.1%}".format, (missed, missed_ungrouped, refused))
            rows.append([labels, n_groups, f"{given:.0%}", f"{ignored:.0%}", *shares])
    header = ["labels", "groups", "covers", "without `groups`", "missed", "without `groups`", "refused"]
    write_table(args.out, "groups", header, rows)


if __name__ == "__main__":
    main()
