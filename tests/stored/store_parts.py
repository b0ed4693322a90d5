"""Store long streams, assessments, metrics, searches and more: python -m tests.stored.store_parts FOLDER"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
from sklearn.base import clone

from plugin_threshold import (
    Assessment,
    Metric,
    OnlineThreshold,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
    assess_threshold,
    find_threshold,
    metrics,
)
from plugin_threshold.search import ExhaustiveSearch, GradientSearch, SmoothSearch
from tests.stored.model import Centroids, Threat, agreement, cautious_f1

# Past 4,000 rows a stream keeps summaries in place of rows. Few distinct scores keep the files small.
X = np.sin(np.arange(4500)[:, None] * np.array([0.71, 1.93, 3.17])).round(2)
SCORES = (X + 1) / 2
MATRIX = 1 * ((1 + np.cos(np.arange(X.size) * 2.39).reshape(X.shape)) / 2 < SCORES**2)
ROWS = {
    "binary": (MATRIX[:, 0], SCORES[:, 0]),
    "multilabel": (MATRIX, SCORES),
    "multiclass": (MATRIX[:, :2].sum(axis=1), SCORES),
}


def rows(kind, start, stop):
    return [column[start:stop] for column in ROWS[kind]]


def streams():
    fresh = {
        "binary-stream": OnlineThreshold("precision", constraints="recall >= 0.8", half_life=3000),
        "binary-stream-gradient": OnlineThreshold(search=GradientSearch(step=0.05)),
        "multilabel-stream-shared-macro": OnlineThreshold("f1_macro", per_label=False),
        "multilabel-stream-gradient": OnlineThreshold("f1_macro", search="gradient"),
    }
    fresh |= {
        f"multilabel-stream-{a}": OnlineThreshold("f1", average=a) for a in ("micro", "macro", "weighted", "instance")
    }
    for name, stream in fresh.items():
        for start, stop in ((0, 4100), (4100, 4200)):
            stream.update(*rows(name.split("-")[0], start, stop))
    learner = OnlineThresholdedClassifier(Centroids(), batch_size=200).fit(X[:4400], MATRIX[:4400, 0])
    return fresh | {"binary-learner": learner}


def assessments():
    binary, labels, classes = (rows(kind, 0, 100) for kind in ("binary", "multilabel", "multiclass"))
    fitted = ThresholdedClassifier(Centroids(), "mcc").fit(X[:100], binary[0])
    return {
        "assessment-auto": fitted.assess(),
        "assessment-new-rows": fitted.assess(X[100:200], MATRIX[100:200, 0]),
        "assessment-guarantee": assess_threshold(*binary, "precision", constraints="recall >= 0.5", confidence=0.9),
        "assessment-black-box": assess_threshold(*binary, agreement, search=ExhaustiveSearch(max_calls=10)),
        "assessment-smaller-label": assess_threshold(1 - binary[0], binary[1], "f1", pos_label=0),
        "assessment-micro": assess_threshold(*labels, "f1", min_labels=1),
        "assessment-macro": assess_threshold(*labels, "f1_macro", constraints="recall >= 0.5"),
        "assessment-weighted": assess_threshold(*labels, "f1_weighted", per_label=False),
        "assessment-instance": assess_threshold(*labels, "jaccard_samples"),
        "assessment-classes-macro": assess_threshold(*classes, "f1"),
        "assessment-classes-balanced": assess_threshold(*classes, "balanced_accuracy"),
        "assessment-classes-mcc": assess_threshold(*classes, "mcc"),
    }


def options():
    return {
        "metric-fbeta": metrics.fbeta(0.5),
        "metric-weighted-error": metrics.weighted_error(fp=1, fn=4),
        "metric-weighted-accuracy": metrics.weighted_accuracy(0.3),
        "metric-linear-fractional": metrics.linear_fractional({"tp": 1}, {"tp": 1, "fp": 1, "fn": 3}),
        "metric-subclass": Threat(),
        "metric-of-counts": Metric(cautious_f1),
        "metric-of-labels": Metric(agreement),
        "search-exhaustive": ExhaustiveSearch(max_calls=50),
        "search-gradient": GradientSearch(step=0.1, max_iter=80, tol=0.01, assume_calibrated=True),
        "search-smooth": SmoothSearch(),
    }


def of_extras():
    import torch

    from plugin_threshold.plot import ThresholdDisplay
    from plugin_threshold.torch import MetricLayer

    module = torch.nn.Sequential(MetricLayer("f1", constraints="recall >= 0.5", solver="exact"))
    module[0](torch.tensor(X[:8, 0]), torch.tensor(MATRIX[:8, 0]))
    display = ThresholdDisplay.from_predictions(*rows("multilabel", 0, 30), "f1_macro")
    for drawn in ("line_", "ax_", "figure_"):  # matplotlib's objects open only under the version that stored them
        delattr(display, drawn)
    return {"torch-module": module, "matplotlib-display": display}


def behaviour(name, stored):
    """Numbers that show what a stored object holds, and what it does with more rows."""
    kind, (y, scores) = name.split("-")[0], rows("binary", 0, 200)
    if isinstance(stored, OnlineThreshold):
        return [stored.threshold, stored.update(*rows(kind, 0, 4500)).threshold]
    if isinstance(stored, OnlineThresholdedClassifier):
        return [stored.threshold_, stored.partial_fit(X[4400:], MATRIX[4400:, 0]).threshold_]
    if isinstance(stored, Assessment):
        return [stored.estimate, stored.interval, stored.gain, stored.threshold_interval, stored.result.value]
    if isinstance(stored, Metric):
        return [stored(y, 1 * (scores > 0.5)), find_threshold(y, scores, stored).threshold]
    if kind == "search":
        return [*clone(stored).get_params().values(), find_threshold(y, scores, search=stored).threshold]
    if kind == "torch":
        import torch

        return [stored[0](torch.tensor(X[:n, 1]), torch.tensor(MATRIX[:n, 1])).item() for n in (8, 10)]
    return [stored.threshold, stored.plot(kind="metric").line_.get_ydata()]


def flat(numbers):
    return [float(number) for part in numbers for number in np.ravel(part)]


def reopened(stored):
    """What a pickle gives back, which has no rows."""
    return pickle.loads(pickle.dumps(stored))


def main(folder):
    folder.mkdir()
    objects = streams() | assessments() | options() | of_extras()
    for name, stored in objects.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(stored, protocol=4))
    lines = [f'"{name}": {json.dumps(flat(behaviour(name, reopened(stored))))}' for name, stored in objects.items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
