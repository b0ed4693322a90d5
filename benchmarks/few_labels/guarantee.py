"""The recall that 400 labels buy under a guaranteed precision of 0.8, beside BARGAIN, and how often that is missed."""

import numpy as np
from BARGAIN import BARGAIN_P, Oracle, Proxy
from joblib import Parallel, delayed
from scipy.stats import rankdata

from benchmarks.common import MODELS, parser, write_table
from benchmarks.few_labels.pools import SUPG, load_pools, sampled, true_value
from plugin_threshold import InfeasibleError, find_threshold

BUDGET = 400
TARGET = 0.8
CONFIDENCE = 0.9
CONSTRAINT = f"precision >= {TARGET}"
CUTS_OF_BARGAIN = (20, 2000)
POOLS = [
    *(("letter", model) for model in MODELS[:4]),
    *(("ap_pageblocks", model) for model in ("logistic", "boosting", "forest")),
    *((name, "supg") for name in SUPG),
]


class Scores(Proxy):
    def __init__(self, scores):
        super().__init__(verbose=False)
        self.scores = scores

    def get_preds_and_scores(self, indices, records):
        return np.ones(len(indices)), self.scores[indices]


class Labels(Oracle):
    def __init__(self, y):
        super().__init__(verbose=False)
        self.y = y

    def get_pred(self, records, indices=None):
        return self.y[indices]


def ours(y, scores, seed):
    """The recall of the threshold, and whether it misses the target. A refusal flags nobody."""
    options = {"budget": BUDGET, "constraints": CONSTRAINT, "confidence": CONFIDENCE, "direction": "higher"}
    try:
        threshold = sampled(y, scores, "recall", seed, **options).result().threshold
    except InfeasibleError:
        return 0.0, False
    return true_value("recall", y, scores, threshold), true_value("precision", y, scores, threshold) < TARGET


def bargain(y, scores, n_cuts, seed):
    """The recall of the longest run of top rows in its set, since it returns no threshold."""
    method = BARGAIN_P(Scores(scores), Labels(y), 1 - CONFIDENCE, TARGET, BUDGET, n_cuts, seed=seed)
    order = np.argsort(scores)[::-1]
    is_returned = np.isin(order, method.process(np.arange(len(y))))
    return y[order][np.logical_and.accumulate(is_returned)].sum() / y.sum()


def beside_bargain(y, scores, n_draws):
    recall, missed = np.mean([ours(y, scores, seed) for seed in range(n_draws)], axis=0)
    peer = [np.mean([bargain(y, scores, n_cuts, seed) for seed in range(n_draws)]) for n_cuts in CUTS_OF_BARGAIN]
    return [find_threshold(y, scores, "recall", constraints=CONSTRAINT).value, recall, missed, *peer]


def misleading_pools(pools):
    """Scores that a curve would be wrong about."""
    random = np.random.default_rng(0)
    y, scores = pools["letter", "logistic"]
    ranks = rankdata(scores) / len(y)
    even = random.random(20_000)

    def labelled(rate):
        return (random.random(len(even)) < rate).astype(int), even

    return {
        "far too sure": (y, 0.9 + 0.1 * scores),
        "far too unsure": (y, scores**4 / 10),
        "the top 1% are mostly negative": (np.where(ranks > 0.99, random.random(len(y)) < 0.4, y).astype(int), scores),
        "a narrow dip under the top": labelled(np.where(abs(even - 0.9) < 0.01, 0.05, even)),
        "waves": labelled(np.clip(even + 0.2 * np.sin(150 * even), 0, 1)),
        "just under the target everywhere": labelled(np.full(len(even), TARGET - 0.015)),
        "just under the target, below a good top": labelled(np.where(even > 0.99, 0.99, 0.77 * (even > 0.5))),
    }


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, nargs=2, default=(100, 300), help="for real and for misleading pools")
    arguments.add_argument("--jobs", type=int, default=1)
    args = arguments.parse_args()
    pools = load_pools(args.data)

    results = Parallel(args.jobs)(delayed(beside_bargain)(*pools[key], args.draws[0]) for key in POOLS)
    names = [f"`{name}`" if model == "supg" else f"`{name}`, {model}" for name, model in POOLS]
    rows = []
    for name, row in zip([*names, "mean"], [*results, np.mean(results, axis=0)], strict=True):
        rows.append([name, row[0], row[1], f"{row[2]:.1%}", *row[3:]])
    peers = [f"BARGAIN, {n_cuts} cuts" for n_cuts in CUTS_OF_BARGAIN]
    write_table(args.out, "few-labels-guarantee", ["pool", "all labels", "`LabelSampler`", "missed", *peers], rows)

    rows = []
    for name, pool in misleading_pools(pools).items():
        draws = Parallel(args.jobs)(delayed(ours)(*pool, seed) for seed in range(args.draws[1]))
        recalls, missed = np.transpose(draws)
        rows.append([name, f"{missed.mean():.1%}", f"{np.mean(recalls == 0):.1%}", recalls.mean()])
    write_table(args.out, "few-labels-misleading", ["scores", "missed", "refused", "recall"], rows)


if __name__ == "__main__":
    main()
