"""How far gradient search and the search of a black box end from the exact value."""

import warnings
from collections import defaultdict

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from benchmarks.common import BINARY_SETS, MODELS, held_out_scores, load, parser, write_table
from plugin_threshold import find_threshold
from plugin_threshold.search import GradientSearch

METRICS = {
    "f1": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn),
    "f2": lambda tp, fp, fn, tn: 5 * tp / (5 * tp + fp + 4 * fn),
    "jaccard": lambda tp, fp, fn, tn: tp / (tp + fp + fn),
    "mcc": lambda tp, fp, fn, tn: (tp * tn - fp * fn) / ((tp + fp) * (fn + tn) * (tp + fn) * (fp + tn)) ** 0.5,
    "accuracy": lambda tp, fp, fn, tn: (tp + tn) / (tp + fp + fn + tn),
    "balanced_accuracy": lambda tp, fp, fn, tn: (tp / (tp + fn) + tn / (fp + tn)) / 2,
    "h_mean": lambda tp, fp, fn, tn: 2 * tp * tn / (tp * (fp + tn) + tn * (tp + fn)),
    "q_mean": lambda tp, fp, fn, tn: 1 - (((fp / (fp + tn)) ** 2 + (fn / (tp + fn)) ** 2) / 2) ** 0.5,
}
LEAST_POSITIVES = 200
GRADIENT, PUBLISHED, BLACK_BOX = "gradient", "gradient, `assume_calibrated=True`", "black box"


class BlackBox:
    """A function of labels that counts its calls. It keeps its own labels, so the package cannot find its formula."""

    def __init__(self, metric, y):
        self.metric, self.y, self.calls = METRICS[metric], y, 0

    def __call__(self, _, y_pred):
        self.calls += 1
        y_true = self.y
        tp, ap, pp = int(y_true @ y_pred), int(y_true.sum()), int(y_pred.sum())
        return self.metric(tp, pp - tp, ap - tp, len(y_true) - ap - pp + tp)


def shortfalls(y, scores, metric):
    """For each search, how far it ends below the exact value, and its steps or calls."""
    exact = find_threshold(y, scores, metric).value
    searches = {GRADIENT: GradientSearch()}
    if scores.min() >= 0 and scores.max() <= 1:
        searches[PUBLISHED] = GradientSearch(assume_calibrated=True)
    for name, search in searches.items():
        result = find_threshold(y, scores, metric, search=search)
        yield name, exact - result.value, result.n_iter
    black_box = BlackBox(metric, y)
    result = find_threshold(y, scores, black_box)
    assert not result.exact
    yield BLACK_BOX, exact - result.value, black_box.calls


def summary(cases):
    models, gaps, work = zip(*cases, strict=True)
    gaps = np.maximum(gaps, 0)
    worst = f"{gaps.max():.4f}" + (f", {models[gaps.argmax()]}" if gaps.max() >= 5e-5 else "")
    return [f"{len(gaps):,}", f"{gaps.mean():.5f}", worst, f"{np.mean(work):.0f}", max(work)]


def main():
    arguments = parser(__doc__).parse_args()
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    cases = defaultdict(list)
    for name in BINARY_SETS:
        if load(arguments.data, name).y.sum() < LEAST_POSITIVES:
            continue
        for model in MODELS:
            y, scores = held_out_scores(arguments.data, name, model)
            _, part = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=0)
            for rows in (slice(None), part):
                for metric in METRICS:
                    for search, *case in shortfalls(y[rows], scores[rows], metric):
                        cases[search].append((model, *case))
    header = ["search", "cases", "mean shortfall", "worst", "mean steps or calls", "most"]
    write_table(arguments.out, "inexact_searches", header, [[search, *summary(own)] for search, own in cases.items()])


if __name__ == "__main__":
    main()
