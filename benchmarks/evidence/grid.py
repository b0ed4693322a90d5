"""The coverage and the width of intervals on simulated populations: every form, kind of rows, size and model."""

import json
import warnings
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom

from benchmarks.common import parser, run_in_checkout, write_table
from benchmarks.evidence.populations import CASES, DESIGNS, MODELS, draw, population
from plugin_threshold import InfeasibleError, assess_rule, assess_threshold, find_threshold, get_metric

SIZES = ("few", "many")
RULES = ("given", "tuned")


class Cell(NamedTuple):
    case: str
    rule: str
    design: str
    size: str
    model: str


class Outcome(NamedTuple):
    """What the draws of a cell gave. `width` is the mean, and `spread` that of the middle 95% of the errors."""

    n_draws: int
    covered: float
    falsely_met: float
    bias: float
    width: float
    spread: float


def true_value(everyone, rule, metric, weight, *, by_segment=None):
    """The metric of a rule on the whole population. `by_segment` combines the segments' values."""
    predicted = rule.predict(everyone.scores, segments=None if rule.segments is None else everyone.segments)
    weight = np.ones(len(predicted)) if weight is None else weight
    if by_segment is not None:
        parts = [everyone.segments == name for name in rule.segments]
        return by_segment([get_metric(metric)(everyone.y[p], predicted[p], sample_weight=weight[p]) for p in parts])
    if getattr(rule.form, "name", None) != "abstain":
        return get_metric(metric)(everyone.y, predicted, sample_weight=weight)
    is_decided = predicted != -1
    wrong = weight @ (is_decided & (predicted != everyone.y))
    return wrong / weight.sum() if metric == "error_rate" else 1 - wrong / (weight @ is_decided)


def run_cell(cell, n_draws):
    """Draw samples, assess a rule on each, and compare with the truth."""
    warnings.simplefilter("ignore")
    case = CASES[cell.case]
    everyone = population(case.labels, MODELS[cell.model], grouped=cell.design == "groups")
    amounts = everyone.amounts if cell.design == "amounts" else None
    metric = case.options["metric"]
    is_segmented = case.options.get("form") == "segments"
    is_macro_of_segments = is_segmented and metric == "f1_macro"

    def inputs(rows):
        return (everyone.y[rows], everyone.scores[rows]), {"segments": everyone.segments[rows]} if is_segmented else {}

    def truth_of(rule):
        if is_macro_of_segments:
            return true_value(everyone, rule, "f1", amounts, by_segment=np.mean)
        return true_value(everyone, rule, metric, amounts)

    if cell.rule == "given":
        data, segments = inputs(slice(5000))
        rule = find_threshold(*data, **segments, **case.options).rule
        true = truth_of(rule)
    false_targets = []
    if cell.rule == "given" and is_segmented:
        worst, gap = (true_value(everyone, rule, "recall", amounts, by_segment=how) for how in (np.min, np.ptp))
        false_targets = [f"each(recall) >= {worst + 1e-9}", f"gap(recall) <= {gap - 1e-9}"]

    random = np.random.default_rng(list(map(ord, "".join(cell))))
    results = []
    are_met = []
    for seed in range(n_draws):
        rows, design = draw(everyone, cell.design, case.sizes[SIZES.index(cell.size)], random)
        data, segments = inputs(rows)
        common = {**segments, **design, "baseline_threshold": None, "random_state": seed}
        if cell.rule == "given":
            found = assess_rule(rule, *data, constraints=false_targets, **common)
            are_met.append([status == "met" for status in found.targets.values()])
        else:
            try:
                found = assess_threshold(*data, **common, **case.options)
            except InfeasibleError:
                continue
            true = truth_of(found.result.rule)
        results.append((found.estimate - true, found.interval[0] - true, found.interval[1] - true))

    # Where no interval is claimed, there is nothing to miss.
    errors, lows, highs = np.array([result for result in results if not np.isnan(result).any()]).T
    # A target just beyond the truth is called met exactly if the whole interval is better than the truth.
    is_too_hopeful = lows > 1e-12 if get_metric(metric).greater_is_better else highs < -1e-12
    is_covered = (lows <= 1e-12) & (highs >= -1e-12)
    falsely_met = np.mean(are_met, axis=0).max(initial=is_too_hopeful.mean()) if are_met else is_too_hopeful.mean()
    spread = 2 * 1.96 * errors.std(ddof=1)
    return Outcome(len(errors), is_covered.mean(), falsely_met, errors.mean(), np.mean(highs - lows), spread)


def is_failure(n_draws, share, allowed, n_cells):
    """Whether a share of misses is above the allowed one by more than chance explains in so many cells."""
    return binom.sf(round(share * n_draws) - 1, n_draws, allowed) < 0.05 / n_cells


def summary(outcomes):
    """The mean coverage of given and of tuned rules, the lowest cell's, and the worse rule's false claims and width."""
    covered, falsely_met, widths = [], [], []
    for rule in RULES:
        own = {cell: outcome for cell, outcome in outcomes.items() if cell.rule == rule}
        covered.append(np.mean([outcome.covered for outcome in own.values()]))
        falsely_met.append(np.mean([outcome.falsely_met for outcome in own.values()]))
        widths.append(
            np.median([o.width / o.spread for c, o in own.items() if (c.size, c.model) == ("many", "ordinary")])
        )
    return *covered, min(outcome.covered for outcome in outcomes.values()), max(falsely_met), max(widths)


def table(outcomes):
    """A row for the worst of the cases with each kind of labels, for each kind of rows, and for all cells."""
    by_row = defaultdict(list)
    for field in ("case", "design"):
        for value in dict.fromkeys(getattr(cell, field) for cell in outcomes):
            own = {cell: outcome for cell, outcome in outcomes.items() if getattr(cell, field) == value}
            by_row[CASES[value].labels if field == "case" else value].append(summary(own))
    by_row["all"].append(summary(outcomes))
    for name, own in by_row.items():
        (given, tuned, lowest), (falsely_met, width) = np.min(own, axis=0)[:3], np.max(own, axis=0)[3:]
        yield name, f"{given:.1%}", f"{tuned:.1%}", f"{lowest:.0%}", f"{falsely_met:.1%}", f"{width:.2f}"


def main():
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--draws", type=int, nargs=2, default=(80, 20), help="for given and for tuned rules")
    arguments.add_argument("--only", nargs="*", default=[], help="only the cells with all of these in their name")
    arguments.add_argument("--jobs", type=int, default=1)
    arguments.add_argument(
        "--release", type=Path, help="a checkout whose widths for two classes and plain rows to compare with"
    )
    arguments.add_argument("--cell", nargs=5, help="run this one cell, and print JSON")
    args = arguments.parse_args()
    draws = dict(zip(RULES, args.draws, strict=True))
    if args.cell:
        print(json.dumps(run_cell(Cell(*args.cell), draws[args.cell[1]])))
        return

    cells = map(Cell._make, product(CASES, RULES, DESIGNS, SIZES, MODELS))
    cells = [cell for cell in cells if all(word in ", ".join(cell) for word in args.only)]
    run = Parallel(args.jobs, return_as="generator")
    outcomes = {}
    for cell, got in zip(cells, run(delayed(run_cell)(cell, draws[cell.rule]) for cell in cells), strict=True):
        outcomes[cell] = got
        line = f"{', '.join(cell)}: {got.n_draws} draws, covers {got.covered:.0%}, falsely met {got.falsely_met:.0%}"
        line += f", bias {got.bias:+.4f}, width {got.width:.4f} for a spread of {got.spread:.4f}"
        if args.release and CASES[cell.case].labels == "two classes" and cell.design == "plain rows":
            other = Outcome(*run_in_checkout(args.release, __spec__.name, "--cell", *cell, "--draws", *args.draws))
            line += f", {got.width / other.width:.3f} of the other checkout's"
        covers_too_little = is_failure(got.n_draws, 1 - got.covered, 0.1, len(cells))
        if covers_too_little or is_failure(got.n_draws, got.falsely_met, 0.05, len(cells)):
            line += " FAILS"
        print(line, flush=True)

    header = ["cells", "covers, given", "covers, tuned", "lowest cell", "falsely met", "width"]
    write_table(args.out, "evidence-grid", header, table(outcomes))


if __name__ == "__main__":
    main()
