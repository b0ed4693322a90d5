"""Whether an assessment's estimate, intervals and claims of a gain are honest."""

import warnings
from itertools import product
from unittest.mock import patch

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import binomtest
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
    """Coverage with each factor on simulated scores, from useless ones to strong ones."""
    random, rows = np.random.default_rng(1), []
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
        rows.append([f"{distance:g}", positives, *(f"{share:.1%}" for share in np.mean(covered, axis=0))])
    return rows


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
    """For each setting: its name, its populations, the rows to draw from one, the metric and other options."""
    # A set is the population, so it must be well larger than a sample.
    names = [name for name in BINARY_SETS if load(folder, name).y.sum() >= 1000]
    binary = [held_out_scores(folder, name, model) for name in names for model in MODELS[:4]]
    ways = {"exhaustive": {"search": "exhaustive"}, "auto": {"search": "auto"}, "given rule": {"given": True}}
    for (way, options), positives, metric in product(ways.items(), (30, 120), METRICS):
        yield f"{metric}, {positives} positives", way, binary, positives, metric, options
    yield "a cost, 30 positives", "exhaustive", binary, 30, COST, {}
    at_recall = {"constraints": "recall >= 0.8"}
    yield "precision at a recall, 30 positives", "exhaustive", binary, 30, "precision", at_recall
    yield "the same with `confidence`", "exhaustive", binary, 30, "precision", at_recall | {"confidence": 0.9}
    sure = {"constraints": "precision >= 0.4", "confidence": 0.9}
    yield "recall at a precision with `confidence`, 120 positives", "exhaustive", binary, 120, "recall", sure
    zone = {"form": "abstain", "constraints": ["fnr <= 0.1", "fpr <= 0.1"], "baseline_threshold": None}
    yield "abstain_rate, 30 positives", "exhaustive", binary, 30, "abstain_rate", zone
    labels = [scores_of(folder, name, next(iter(LABEL_MODELS)), 0)[:2] for name in ("scene", "yeast")]
    for metric in ("f1_micro", "f1_macro", "f1_samples"):
        yield f"{metric}, 200 rows", "exhaustive", labels, 200, metric, {"search": "exhaustive"}
    X, y, _ = load(folder, "whitewine_multiclass")
    y = np.digitize(y, np.quantile(y, [0.3, 0.75]), right=True)
    proba = softmax(cross_val_predict(LogisticRegression(), scale(X), y, method="decision_function"), axis=1)
    yield "3 classes, f1_macro, 200 rows", "exhaustive", [(y, proba)], 200, "f1_macro", {}
    yield "3 grades, 200 rows", "exhaustive", [(y, proba @ np.arange(3))], 200, "quadratic_kappa", {"form": "grades"}
    sure = {"form": "abstain", "constraints": "precision_micro >= 0.6", "confidence": 0.9, "baseline_threshold": None}
    yield (
        "3 classes, abstain_rate with `confidence`, 1,000 rows",
        "exhaustive",
        [(y, proba)],
        1000,
        "abstain_rate",
        sure,
    )


def coverage_table(folder, draws, only):
    rows, all_means = [], []
    for name, way, populations, size, metric, options in settings(folder):
        if only not in name + way:
            continue
        random, trials = np.random.default_rng(0), []
        for draw in range(draws):
            y, scores = populations[draw % len(populations)]
            n_rows = round(size / y.mean()) if y.ndim == 1 and y.max() == 1 else size
            try:
                trials.append(trial(y, scores, random.integers(len(y), size=n_rows), metric, **options))
            except InfeasibleError:
                continue
        all_means.append(means := np.nanmean(trials, axis=0))
        rows.append([name, way, len(trials), *show(means)])
        print(rows[-1], flush=True)
    return [*rows, ["**mean**", "", "", *show(np.nanmean(all_means, axis=0))]]


def show(means):
    optimism, bias, *shares = means
    return [f"{optimism:+.3f}", f"{bias:+.3f}", *("" if np.isnan(share) else f"{share:.1%}" for share in shares)]


def metric_table(folder, draws):
    """The default table of a given rule: its coverage, and its largest distance from SciPy's Wilson intervals."""
    names = [name for name in BINARY_SETS if load(folder, name).y.sum() >= 1000]
    populations = [held_out_scores(folder, name, model) for name in names for model in MODELS[:4]]
    random, covered, distances = np.random.default_rng(0), [], []
    for draw in range(draws):
        y, scores = populations[draw % len(populations)]
        threshold, drawn = find_threshold(y, scores).threshold, random.integers(len(y), size=round(30 / y.mean()))
        table = assess_rule(threshold, y[drawn], scores[drawn]).table()
        ends, flags = [*zip(table["low"], table["high"], strict=True)], scores >= threshold
        truths = [get_metric(name)(y, 1 * flags) for name in table["metric"]]
        covered.append([np.nan if np.isnan(e[0]) else covers(true, *e) for true, e in zip(truths, ends, strict=True)])
        truth, flags = y[drawn] == 1, flags[drawn]
        trials = [flags[truth], ~flags[~truth], truth[flags], ~truth[~flags], None, None, flags]
        wilson = [
            None if t is None or not len(t) else binomtest(t.sum(), len(t)).proportion_ci(method="wilson")
            for t in trials
        ]
        distances.append(
            [np.nan if w is None else np.abs(np.subtract(w, e)).max() for w, e in zip(wilson, ends, strict=True)]
        )
    shown = ["" if np.isnan(distance) else f"{distance:.0e}" for distance in np.nanmax(distances, axis=0)]
    return zip(table["metric"], (f"{share:.1%}" for share in np.nanmean(covered, axis=0)), shown, strict=True)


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
    arguments.add_argument("--only", choices=["factor", "coverage", "table", "noise"])
    arguments.add_argument("--setting", default="", help="only the settings with this in their name")
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    # The range of other samples' thresholds takes much of the time, and is not measured here.
    intervals.resampled_rules = lambda *_: []
    if args.only in (None, "factor"):
        header = ["distance between the classes", "positives", *(f"factor {factor:g}" for factor in FACTORS)]
        write_table(args.out, "evidence-factor", header, factor_table(args.draws))
    if args.only in (None, "coverage"):
        header = ["case", "rule", "draws", "bias of `value`", "bias of `estimate`", "interval covers", "gain's covers"]
        write_table(args.out, "evidence-coverage", header, coverage_table(args.data, args.draws, args.setting))
    if args.only in (None, "table"):
        header = ["metric", "interval covers", "largest distance from SciPy's Wilson interval"]
        write_table(args.out, "evidence-table", header, metric_table(args.data, 2 * args.draws))
    if args.only in (None, "noise"):
        write_table(
            args.out, "evidence-noise", ["search", "rows", "positive", "draws", "gain claimed"], noise_table(args.draws)
        )


if __name__ == "__main__":
    main()
