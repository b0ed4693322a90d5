"""OnlineThreshold on fixed scores: how near it ends to the batch optimum, and how it follows a jump."""

import warnings
from collections import defaultdict
from itertools import product

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit
from scipy.stats import norm

from benchmarks.common import BINARY_SETS, MODELS, held_out_scores, parser, write_table
from plugin_threshold import OnlineThreshold, find_threshold, get_metric

METRICS = ("f1", "h_mean", "q_mean", "mcc")
BATCH = 500
HALF_LIFE = 2000
# The positive rate and the scale of the scores, before and after. Positives score 2 higher, with unit noise.
JUMPS = {
    "scores × 100": ((0.2, 1), (0.2, 100)),
    "scores ÷ 100": ((0.2, 1), (0.2, 0.01)),
    "rate from 30% to 3%": ((0.3, 1), (0.03, 1)),
    "rate from 3% to 30%": ((0.03, 1), (0.3, 1)),
}


def stream(y, scores, metric, **options):
    """The predictions of the final threshold on the streamed rows, and whether a warning was given."""
    online = OnlineThreshold(metric, direction="higher", **options)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for first in range(0, len(y), BATCH):
            online.update(y[first : first + BATCH], scores[first : first + BATCH])
        return 1 * (scores >= online.threshold), bool(caught)


def luck(y, eta, metric):
    """How far even the population's best threshold is from a sample's optimum, which chases its noise."""
    best = find_threshold(np.repeat([1, 0], len(y)), np.tile(eta, 2), metric, sample_weight=np.r_[eta, 1 - eta])
    return find_threshold(y, eta, metric).value - get_metric(metric)(y, best.predict(eta))


def fixed_scores(folder, out):
    random, gaps, targets = np.random.default_rng(0), defaultdict(list), defaultdict(list)
    for name, model in product(BINARY_SETS, MODELS):
        y, scores = held_out_scores(folder, name, model)
        order = random.permutation(len(y))
        y, scores = y[order], scores[order]
        rising = np.argsort(scores, kind="stable")
        cases = {"default": (y, scores, "auto"), "default, rows sorted by score": (y[rising], scores[rising], "auto")}
        if model != "linear SVM" and len(y) >= 10_000:
            cases["OCMO, labels drawn from the scores"] = (1 * (random.random(len(y)) < scores), scores, "gradient")
            cases["OCMO, real labels"] = (y, scores, "gradient")
        for (case, (labels, values, search)), metric in product(cases.items(), METRICS):
            predicted, warned = stream(labels, values, metric, search=search)
            gap = find_threshold(labels, values, metric, direction="higher").value - get_metric(metric)(
                labels, predicted
            )
            gaps[case + (", warned" if warned and search == "gradient" else "")].append(gap)
            if case == "OCMO, labels drawn from the scores":
                gaps["the true best threshold, labels drawn from the scores"].append(luck(labels, scores, metric))
        for metric, bounded, bound in (("precision", "recall", 0.9), ("recall", "specificity", 0.98)):
            target = f"{bounded} >= {bound}"
            predicted, _ = stream(y, scores, metric, constraints=target)
            gap = find_threshold(y, scores, metric, constraints=target).value - get_metric(metric)(y, predicted)
            targets[f"{metric} with `{target}`"].append((get_metric(bounded)(y, predicted) >= bound - 1e-12, gap))
    rows = [[case, len(values), np.mean(values), max(values)] for case, values in sorted(gaps.items(), key=_folded)]
    write_table(out, "streams-fixed-scores", ["search", "streams", "mean shortfall", "worst"], rows, digits=4)
    rows = []
    for target, outcomes in targets.items():
        met, values = np.array(outcomes).T
        rows.append([target, len(met), int(met.sum()), values.mean(), values.max()])
    write_table(
        out, "streams-constraints", ["goal", "streams", "target met", "mean shortfall", "worst"], rows, digits=4
    )


def true_f1(cut, rate):
    tp, fp = rate * norm.sf(cut - 2), (1 - rate) * norm.sf(cut)
    return 2 * tp / (tp + fp + rate)


def regret_after_jump(before, after, seed, search, half_life):
    """The true regret in F1 after each quarter of a half-life since the jump. OCMO gets true probabilities."""
    random, online, regrets = np.random.default_rng(seed), OnlineThreshold(search=search, half_life=half_life), []
    for (rate, scale), n_rows in [(before, 20 * HALF_LIFE)] + [(after, HALF_LIFE // 4)] * 40:
        y = random.random(n_rows) < rate
        x, offset = random.normal(2 * y), np.log(rate / (1 - rate)) - 2
        if search == "gradient":
            threshold = online.update(y, expit(2 * x + offset)).threshold
            cut = (np.log(threshold / (1 - threshold)) - offset) / 2
        else:
            cut = online.update(y, scale * x).threshold / scale
        regrets.append(true_f1(np.linspace(-1, 4, 501), rate).max() - true_f1(cut, rate))
    return regrets[1:]


def drift(out, seeds=10):
    figure, times = Figure(figsize=(10, 3.2), layout="constrained"), np.arange(1, 41) / 4
    methods = {"default": ("auto", HALF_LIFE), "OCMO": ("gradient", HALF_LIFE), "no half-life": ("auto", None)}
    for ax, (jump, (before, after)) in zip(figure.subplots(1, len(JUMPS)), JUMPS.items(), strict=True):
        for index, (method, settings) in enumerate(methods.items()):
            if method == "OCMO" and before[1] != after[1]:
                continue
            regret = np.mean([regret_after_jump(before, after, seed, *settings) for seed in range(seeds)], axis=0)
            ax.plot(times, regret, ("-", "--", ":")[index], color=f"C{index}", label=method)
        ax.set(title=jump, xlabel="half-lives since the jump", ylim=(0, None))
    figure.axes[0].set_ylabel("mean regret in F1")
    figure.legend(*figure.axes[-1].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(out / "streams-drift.png", dpi=90)


def _folded(item):
    return item[0].lower()


if __name__ == "__main__":
    options = parser(__doc__).parse_args()
    fixed_scores(options.data, options.out)
    drift(options.out)
