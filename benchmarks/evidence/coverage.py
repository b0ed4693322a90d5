"""Whether an assessment's estimate, intervals and claims of a gain are honest."""

import warnings
from collections import defaultdict
from itertools import product
from unittest.mock import patch

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from benchmarks.common import BINARY_SETS, MODELS, held_out_scores, load, parser, write_table
from benchmarks.new_data.rare_labels import MODELS as LABEL_MODELS
from benchmarks.new_data.rare_labels import scores_of
from plugin_threshold import InfeasibleError, Metric, assess_rule, assess_threshold, find_threshold, get_metric
from plugin_threshold._evidence import intervals

METRICS = ("f1", "mcc", "balanced_accuracy")
FACTORS = (1.0, 1.05, 1.1, 1.15, 1.25)
COST = Metric("(fp + 5 * fn) / n", greater_is_better=False)


def covers(value, low, high):
    return bool(low <= value <= high)


def truth_of(found, metric, y, scores):
    """The rule's value on the population, and its gain over the untuned rule, if there is one."""
    metric, baseline = get_metric(metric), found._tuned.baseline
    value = metric(y, found.result.predict(scores))
    gain = np.nan if baseline is None else value - metric(y, baseline.predict(scores))
    return value, gain if metric.greater_is_better else -gain


def factor_table(draws):
    """The lowest coverage with each factor on simulated scores, from useless ones to strong ones."""
    random, shares = np.random.default_rng(1), []
    for distance, positives in product((0.0, 0.8, 2.0), (30, 120)):
        y = random.random(100_000) < 0.15
        z = random.normal(distance * y)
        scores = expit(max(distance, 0.5) * (z - distance / 2) - 1.7)
        covered = []
        for metric, search in [*product(METRICS, ("exhaustive", "auto"))] * (draws // 6):
            drawn = random.integers(len(y), size=round(positives / 0.15))
            found = assess_threshold(y[drawn], scores[drawn], metric, search=search, direction="higher")
            true = truth_of(found, metric, y, scores)[0]
            covered.append([covers(true, *with_factor(found, factor)[1:]) for factor in FACTORS])
        shares.append(np.mean(covered, axis=0))
    return [["lowest coverage", *map("{:.1%}".format, np.min(shares, axis=0))]]


def with_factor(found, factor):
    with patch.object(intervals, "_CROSSED_WIDENING", factor):
        evaluator = intervals.evaluator_of(found._tuned, found.level, found._seed, found._decisions)
    return evaluator.estimate(found._tuned.plan.metric)


def trial(y, scores, rows, metric, *, given=False, **options):
    """The errors of the rows' own value and of the estimate, and whether each interval covers its true value."""
    if given:
        rule = find_threshold(y, scores, metric, **options).rule
        found = assess_rule(rule, y[rows], scores[rows], metric)
    else:
        found = assess_threshold(y[rows], scores[rows], metric, direction="higher", **options)
    true, gain = truth_of(found, metric, y, scores)
    gain_covered = np.nan if found.gain is None else covers(gain, *found.gain_interval)
    return found.result.value - true, found.estimate - true, covers(true, *found.interval), gain_covered


def settings(folder):
    """For each setting: its row of the table, its populations, the rows to draw, the metric and other options."""
    # A set is the population, so it must be well larger than a sample.
    names = [name for name in BINARY_SETS if load(folder, name).y.sum() >= 1000]
    binary = [held_out_scores(folder, name, model) for name in names for model in MODELS[:4]]
    ways = {"exhaustive": {"search": "exhaustive"}, "auto": {"search": "auto"}, "given rule": {"given": True}}
    for (way, options), positives, metric in product(ways.items(), (30, 120), METRICS):
        yield f"{way}, {positives} positives", binary, positives, metric, options
    yield "costs and targets", binary, 30, COST, {}
    at_recall = {"constraints": "recall >= 0.8"}
    yield "costs and targets", binary, 30, "precision", at_recall
    yield "targets with `confidence`", binary, 30, "precision", at_recall | {"confidence": 0.9}
    sure = {"constraints": "precision >= 0.4", "confidence": 0.9}
    yield "targets with `confidence`", binary, 120, "recall", sure
    zone = {"form": "abstain", "constraints": ["fnr <= 0.1", "fpr <= 0.1"], "baseline_threshold": None}
    yield "costs and targets", binary, 30, "abstain_rate", zone
    labels = [scores_of(folder, name, next(iter(LABEL_MODELS)), 0)[:2] for name in ("scene", "yeast")]
    for metric in ("f1_micro", "f1_macro", "f1_samples"):
        yield "labels", labels, 200, metric, {"search": "exhaustive"}
    X, y, _ = load(folder, "whitewine_multiclass")
    y = np.digitize(y, np.quantile(y, [0.3, 0.75]), right=True)
    proba = softmax(cross_val_predict(LogisticRegression(), scale(X), y, method="decision_function"), axis=1)
    yield "classes and grades", [(y, proba)], 200, "f1_macro", {}
    yield "classes and grades", [(y, proba @ np.arange(3))], 200, "quadratic_kappa", {"form": "grades"}
    sure = {"form": "abstain", "constraints": "precision_micro >= 0.6", "confidence": 0.9, "baseline_threshold": None}
    yield "targets with `confidence`", [(y, proba)], 1000, "abstain_rate", sure


def coverage_table(folder, draws, only):
    by_row = defaultdict(list)
    for name, populations, size, metric, options in settings(folder):
        if only not in name:
            continue
        random, trials = np.random.default_rng(0), []
        for draw in range(draws):
            y, scores = populations[draw % len(populations)]
            n_rows = round(size / y.mean()) if y.ndim == 1 and y.max() == 1 else size
            try:
                trials.append(trial(y, scores, random.integers(len(y), size=n_rows), metric, **options))
            except InfeasibleError:
                continue
        by_row[name].append(np.nanmean(trials, axis=0))
        print(name, metric, len(trials), by_row[name][-1].round(3), flush=True)
    rows = [[name, *show(*np.abs(own).max(axis=0)[:2], *np.nanmin(own, axis=0)[2:])] for name, own in by_row.items()]
    return [*rows, ["mean of all settings", *show(*np.nanmean(np.vstack([*by_row.values()]), axis=0))]]


def show(optimism, bias, covered, gain_covered):
    return [f"{optimism:z.3f}", f"{bias:z.3f}", f"{covered:.1%}", f"{gain_covered:.1%}"]


def noise_table(draws):
    random, rows = np.random.default_rng(0), []
    for search, n_rows, rate in (("exhaustive", 100, 0.3), ("exhaustive", 1000, 0.1), ("auto", 300, 0.2)):
        lows = [
            assess_threshold(
                random.random(n_rows) < rate, random.random(n_rows), metric, search=search, direction="higher"
            ).gain_interval[0]
            for metric in ("balanced_accuracy", "mcc") * (draws // 2)
        ]
        rows.append([search, n_rows, f"{rate:.0%}", len(lows), f"{np.mean(np.array(lows) > 0):.1%}"])
    return rows


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=360)
    arguments.add_argument("--only", choices=["factor", "coverage", "noise"])
    arguments.add_argument("--setting", default="", help="only the settings with this in their name")
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    # The range of other samples' thresholds takes much of the time, and is not measured here.
    intervals.resampled_rules = lambda *_: []
    if args.only in (None, "factor"):
        header = ["factor", *(f"{factor:g}" for factor in FACTORS)]
        write_table(args.out, "evidence-factor", header, factor_table(args.draws))
    if args.only in (None, "coverage"):
        header = ["settings", "bias of `value`", "bias of `estimate`", "interval covers", "gain's covers"]
        write_table(args.out, "evidence-coverage", header, coverage_table(args.data, args.draws, args.setting))
    if args.only in (None, "noise"):
        write_table(
            args.out, "evidence-noise", ["search", "rows", "positive", "draws", "gain claimed"], noise_table(args.draws)
        )


if __name__ == "__main__":
    main()
