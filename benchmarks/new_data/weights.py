"""The default search beside the exact one on new rows, when the tuning rows have weights."""

import warnings

import numpy as np

from benchmarks.common import BINARY_SETS, MODELS, held_out_scores, parser, write_table
from benchmarks.new_data.rare_labels import scores_of
from plugin_threshold import find_threshold, get_metric, threshold_curve

METRICS = ("f1", "mcc", "balanced_accuracy")
SEARCHES = ("exhaustive", "auto")
N_ROWS = 1000
# These have nothing to do with the data, so on average new rows give what they give unweighted.
AMOUNTS = {
    "Pareto amounts": lambda n, random: 1 + random.pareto(1.2, n),
    "log-normal amounts": lambda n, random: random.lognormal(0, 1.5, n),
    "whole amounts": lambda n, random: np.ceil(random.lognormal(3, 1, n)),
    "one weight of 10,000": lambda n, random: np.where(np.arange(n) == random.integers(n), 1e4, 1.0),
}
FAMILIES = ("counts", *AMOUNTS, "class weights", "sampling corrections")


def draw(family, y, scores, random):
    """Labels, scores and weights to tune on, and the same to judge on. No row is in both."""
    order = random.permutation(len(y))
    y, scores, half = y[order], scores[order], len(y) // 2
    if family == "counts":
        scores = scores.round(2)
        rows, counts = np.unique(np.c_[y, scores][:half], axis=0, return_counts=True)
        return (rows[:, 0].astype(int), rows[:, 1], counts), (y[half:], scores[half:], None)
    if family == "sampling corrections":
        # Rows with high scores are ten times as likely to get a label.
        chance = np.where(scores[:half] > np.quantile(scores, 0.8), 1.0, 0.1)
        chance *= min(1, N_ROWS / chance.sum())
        rows = np.flatnonzero(random.random(half) < chance)
        return (y[rows], scores[rows], 1 / chance[rows]), (y[half:], scores[half:], None)
    if family == "class weights":
        weight = np.where(y == 1, random.choice([0.1, 10, (1 - y.mean()) / y.mean()]), 1.0)
        return (y[:N_ROWS], scores[:N_ROWS], weight[:N_ROWS]), (y[N_ROWS:], scores[N_ROWS:], weight[N_ROWS:])
    return (y[:N_ROWS], scores[:N_ROWS], AMOUNTS[family](N_ROWS, random)), (y[N_ROWS:], scores[N_ROWS:], None)


def binary_values(family, y, scores, random):
    """Each search's value on new rows, as a mean over the metrics."""
    (y_tune, s_tune, w_tune), (y_new, s_new, w_new) = draw(family, y, scores, random)
    curve, distinct = threshold_curve(y_new, s_new, METRICS, sample_weight=w_new), np.unique(s_new)

    def value(metric, search):
        threshold = find_threshold(y_tune, s_tune, metric, sample_weight=w_tune, search=search).threshold
        return curve[metric][distinct.searchsorted(threshold)]

    return [np.mean([value(metric, search) for metric in METRICS]) for search in SEARCHES]


def matrix_values(family, y, scores, y_new, new_scores, metric, random):
    weight = AMOUNTS[family](len(y), random)
    rules = (find_threshold(y, scores, metric, sample_weight=weight, search=search) for search in SEARCHES)
    return [get_metric(metric)(y_new, rule.predict(new_scores)) for rule in rules]


def summary(values):
    exact, default = np.transpose(values)
    lead = default - exact
    return f"{lead.mean():+.4f} ± {lead.std() / np.sqrt(len(lead)):.4f}"


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=8)
    args = arguments.parse_args()
    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    sets = [held_out_scores(args.data, name, model) for name in BINARY_SETS for model in MODELS[:4]]
    sets = [(y, scores) for y, scores in sets if len(y) >= 4 * N_ROWS and y.mean() * N_ROWS >= 20]
    rows = {
        family: [summary([binary_values(family, *case, random) for case in sets * args.draws])] for family in FAMILIES
    }
    for names, metrics in (
        (("scene", "emotions", "yeast"), ("f1_macro", "f1_micro")),
        (("pageblocks_multiclass", "whitewine_multiclass"), ("f1_macro",)),
    ):
        cases = [(*scores_of(args.data, name, "forest", 0), metric) for name in names for metric in metrics]
        for family in AMOUNTS:
            rows[family].append(summary([matrix_values(family, *case, random) for case in cases * args.draws]))
    header = ["weights", "two classes", "labels", "several classes"]
    write_table(args.out, "weights", header, [[family, *cells, "", ""][:4] for family, cells in rows.items()])


if __name__ == "__main__":
    main()
