"""Whether the model that ships meets its target on test rows, for five models and three ways to hold rows out."""

import warnings
from collections import defaultdict
from itertools import product

import numpy as np
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import TimeSeriesSplit

from benchmarks.common import BINARY_SETS, load, parser, write_table
from benchmarks.new_data.stored_fits import MODELS, StoredFit, draw
from plugin_threshold import ThresholdedClassifier

SIZES = (1000, 3000)
# Each way to split, and the share of rows that it holds out.
SPLITS = {"default": (None, 1.0), "0.3": (0.3, 0.3), "`TimeSeriesSplit`": (TimeSeriesSplit(), 5 / 6)}
GOALS = {
    "f1": {"metric": "f1"},
    "recall": {"metric": "specificity", "constraints": "recall >= 0.8"},
    "flag_rate": {"metric": "recall", "constraints": "flag_rate <= 0.3"},
}
TARGETS = {"recall": 0.8, "flag_rate": 0.3}
ENOUGH_POSITIVES = 100


def measure(model, y, size, cv, goal):
    """What one fit does on the test rows."""
    rows = np.arange(len(y))[:, None]
    clf = ThresholdedClassifier(model, cv=cv, **GOALS[goal]).fit(rows[:size], y[:size])
    truth, decided = y[size:], clf.predict(rows[size:])
    found = {"f1": f1_score(truth, decided), "recall": recall_score(truth, decided), "flag_rate": decided.mean()}
    table = clf.assess().table([goal])
    found["covered"] = bool(table["low"][0] <= found[goal] <= table["high"][0])
    found["kept_a_fold"] = cv != 0.3 and not clf.refitted_
    if goal == "f1":
        try:
            found["drift"] = "changed" if clf.check_drift(rows[size:]).changed else "same"
        except ValueError:
            found["drift"] = "asks"
    return found


def run(folder, n_seeds):
    records = []
    for name, size, seed in product(BINARY_SETS, SIZES, range(n_seeds)):
        # The test rows must be many, or their own noise would hide what is measured.
        if len(load(folder, name).y) < 3 * size:
            continue
        _, y = draw(folder, name, size, seed)
        for model, (split, (cv, share)), goal in product(MODELS, SPLITS.items(), GOALS):
            if share * y[:size].sum() >= ENOUGH_POSITIVES:
                found = measure(StoredFit(model, folder, name, size, seed), y, size, cv, goal)
                records.append({"set": name, "size": size, "model": model, "cv": split, "goal": goal, **found})
    return records


def values(records, key, **wanted):
    return [each[key] for each in records if key in each and wanted.items() <= each.items()]


def furthest_set(records, goal, **cell):
    by_set = defaultdict(list)
    for name, value in zip(*(values(records, key, goal=goal, **cell) for key in ("set", goal)), strict=True):
        by_set[name].append(value)
    return max((np.mean(each) for each in by_set.values()), key=lambda mean: abs(mean - TARGETS[goal]))


def summary(records, **cell):
    row = []
    for goal in TARGETS:
        row += [np.mean(values(records, goal, goal=goal, **cell)), furthest_set(records, goal, **cell)]
    drift = np.array(values(records, "drift", **cell))
    kept = values(records, "kept_a_fold", goal="recall", **cell)
    shares = values(records, "covered", **cell), drift == "changed", drift == "asks", kept
    return [*row, *(f"{np.mean(share):.0%}" for share in shares)]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=3, help="how many draws of each set and size")
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    records = run(args.data, args.seeds)
    rows = [[model, "default", *summary(records, model=model, cv="default")] for model in MODELS]
    rows += [["all", split, *summary(records, cv=split)] for split in SPLITS]
    header = ["model", "`cv`", "recall", "furthest set", "flag rate", "furthest set"]
    write_table(args.out, "shipped", [*header, "covered", "false drift", "asks for labels", "a fold's model"], rows)


if __name__ == "__main__":
    main()
