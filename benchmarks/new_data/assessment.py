"""Whether an assessment's estimate, intervals and claims of a gain are honest."""

import warnings

import numpy as np

from benchmarks.common import BINARY_SETS, MODELS, held_out_scores, load, parser, write_table
from benchmarks.new_data.rare_labels import MODELS as LABEL_MODELS
from benchmarks.new_data.rare_labels import scores_of
from plugin_threshold import assess_threshold, get_metric

METRICS = ("f1", "mcc", "balanced_accuracy")


def trial(y, scores, rows, metric, search):
    """The estimate's error, the tuning rows' error, and whether each interval covers its true value."""
    found = assess_threshold(y[rows], scores[rows], metric, search=search)
    true = get_metric(metric)(y, found.result.predict(scores))
    gain = true - get_metric(metric)(y, (scores >= 0.5).astype(int))
    covered = [low <= value <= high for value, (low, high) in ((true, found.interval), (gain, found.gain_interval))]
    return found.estimate - true, found.result.value - true, *covered


def summary(trials):
    bias, optimism, covered, gain_covered = np.mean(trials, axis=0)
    return [len(trials), f"{optimism:+.4f}", f"{bias:+.4f}", f"{covered:.1%}", f"{gain_covered:.1%}"]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--noise-draws", type=int, default=200)
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    random, rows = np.random.default_rng(0), []
    # A set is the population, so it must be well larger than a sample.
    names = [name for name in BINARY_SETS if load(args.data, name).y.sum() >= 1000]
    for search, positives in (("exhaustive", 30), ("exhaustive", 120), ("auto", 30), ("auto", 120)):
        trials = []
        for name, model in ((n, m) for n in names for m in MODELS[:4]):
            y, scores = held_out_scores(args.data, name, model)
            for metric in METRICS * (2 if positives == 30 else 1):
                trials.append(
                    trial(y, scores, random.integers(len(y), size=round(positives / y.mean())), metric, search)
                )
        rows.append([f"binary, {positives} positives", search, *summary(trials)])
    for metric in ("f1_micro", "f1_macro", "f1_samples"):
        trials = []
        for name in ("scene", "yeast") * 30:
            y, scores, *_ = scores_of(args.data, name, next(iter(LABEL_MODELS)), 0)
            trials.append(trial(y, scores, random.integers(len(y), size=200), metric, "exhaustive"))
        rows.append([f"{metric}, 200 rows", "exhaustive", *summary(trials)])
    header = ["case", "search", "draws", "bias of `value`", "bias of `estimate`", "interval covers", "gain's covers"]
    write_table(args.out, "assessment", header, rows)

    rows = []
    for search, n_rows, rate in (("exhaustive", 100, 0.3), ("exhaustive", 1000, 0.1), ("auto", 300, 0.2)):
        claims = [
            assess_threshold(random.random(n_rows) < rate, random.random(n_rows), metric, search=search).gain_interval[
                0
            ]
            > 0
            for metric in ("balanced_accuracy", "mcc") * (args.noise_draws // 2)
        ]
        rows.append([search, n_rows, f"{rate:.0%}", len(claims), f"{np.mean(claims):.1%}"])
    write_table(args.out, "noise", ["search", "rows", "positive", "draws", "gain claimed"], rows)


if __name__ == "__main__":
    main()
