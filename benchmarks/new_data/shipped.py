"""Whether the model that ships meets its target on test rows, for five models and three ways to hold rows out."""

import json
import warnings
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import TimeSeriesSplit

from benchmarks.common import BINARY_SETS, load, parser, run_in_checkout, write_table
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


def measure(model, y, size, cv, goal, is_thorough):
    """What one fit does on the test rows. Only the current release is `is_thorough`ly examined."""
    rows = np.arange(len(y))[:, None]
    clf = ThresholdedClassifier(model, cv=cv, **GOALS[goal]).fit(rows[:size], y[:size])
    truth, decided = y[size:], clf.predict(rows[size:])
    found = {"f1": f1_score(truth, decided), "recall": recall_score(truth, decided), "flag_rate": decided.mean()}
    if not is_thorough:
        return found
    table = clf.assess().table([goal])
    found["covered"] = bool(table["low"][0] <= found[goal] <= table["high"][0])
    found["kept_a_fold"] = cv != 0.3 and not clf.refitted_
    if goal == "f1":
        try:
            found["drift"] = "changed" if clf.check_drift(rows[size:]).changed else "same"
        except ValueError:
            found["drift"] = "asks"
    return found


def run(folder, n_seeds, is_thorough):
    records = []
    for name, size, seed in product(BINARY_SETS, SIZES, range(n_seeds)):
        # The test rows must be many, or their own noise would hide what is measured.
        if len(load(folder, name).y) < 3 * size:
            continue
        _, y = draw(folder, name, size, seed)
        for model, (split, (cv, share)), goal in product(MODELS, SPLITS.items(), GOALS):
            has_enough = share * y[:size].sum() >= ENOUGH_POSITIVES
            if goal == "f1" or has_enough:
                found = measure(
                    StoredFit(model, folder, name, size, seed), y, size, cv, goal, is_thorough and has_enough
                )
                records.append({"set": name, "size": size, "model": model, "cv": split, "goal": goal, **found})
    return records


def values(records, key, **wanted):
    return [each[key] for each in records if key in each and wanted.items() <= each.items()]


def furthest_set(records, goal, **cell):
    by_set = defaultdict(list)
    for name, value in zip(*(values(records, key, goal=goal, **cell) for key in ("set", goal)), strict=True):
        by_set[name].append(value)
    return max((np.mean(each) for each in by_set.values()), key=lambda mean: abs(mean - TARGETS[goal]))


def write_tables(folder, ours, theirs):
    targets, evidence = [], []
    for model, split in product(MODELS, SPLITS):
        cell = {"model": model, "cv": split}
        row = [model, split]
        for goal in TARGETS:
            means = [np.mean(values(records, goal, goal=goal, **cell)) for records in (theirs, ours)]
            row += [*means, furthest_set(ours, goal, **cell)]
        targets.append(row)

        f1 = [np.mean(values(records, "f1", goal="f1", **cell)) for records in (theirs, ours)]
        drift = np.array(values(ours, "drift", **cell))
        kept = [np.mean(values(ours, "kept_a_fold", goal=goal, **cell)) for goal in ("f1", "recall")]
        shares = [
            np.mean(values(ours, "covered", **cell)),
            np.mean(drift == "changed"),
            np.mean(drift == "asks"),
            *kept,
        ]
        evidence.append([model, split, f"{f1[1] - f1[0]:+z.4f}", *(f"{share:.0%}" for share in shares)])
    columns = [f"{goal}{which}" for goal in ("recall", "flag rate") for which in (", 0.2.0", "", ", furthest set")]
    write_table(folder, "shipped-targets", ["model", "`cv`", *columns], targets)

    gain = np.mean(values(ours, "f1", goal="f1")) - np.mean(values(theirs, "f1", goal="f1"))
    drift = np.array(values(ours, "drift"))
    shares = [np.mean(values(ours, "covered")), np.mean(drift == "changed"), np.mean(drift == "asks")]
    shares += [np.mean(values(ours, "kept_a_fold", goal=goal)) for goal in ("f1", "recall")]
    evidence.append(["all", "", f"{gain:+z.4f}", *(f"{share:.1%}" for share in shares)])
    header = ["model", "`cv`", "F1 minus that of 0.2.0", "covered", "false drift", "asks for labels"]
    write_table(folder, "shipped-evidence", [*header, "a fold's model", "with a target"], evidence)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--release", type=Path, help="a checkout of release 0.2.0")
    arguments.add_argument("--seeds", type=int, default=6, help="how many draws of each set and size")
    arguments.add_argument("--only-values", action="store_true", help="print the test values as JSON, and no table")
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    if args.only_values:
        print(json.dumps(run(args.data, args.seeds, is_thorough=False)))
        return
    if args.release is None:
        arguments.error("--release is needed")
    theirs = run_in_checkout(args.release, __spec__.name, "--data", args.data, "--seeds", args.seeds, "--only-values")
    write_tables(args.out, run(args.data, args.seeds, is_thorough=True), theirs)


if __name__ == "__main__":
    main()
