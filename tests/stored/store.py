"""Store rule files and pickles in a new folder, for later releases to open: python -m tests.stored.store FOLDER"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np

from plugin_threshold import (
    CostWeightedClassifier,
    DecisionRule,
    ExpectedGainClassifier,
    Metric,
    OnlineThreshold,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
    find_threshold,
)
from plugin_threshold.search import ExhaustiveSearch, GradientSearch, SmoothSearch
from tests.stored.model import Centroids

# The rows come from a formula, since a random generator's stream may change.
X = 2 * np.sin(np.arange(120)[:, None] * np.array([0.71, 1.93, 3.17]))
MATRIX = 1 * (X + np.cos(np.arange(360) * 2.39).reshape(X.shape) > 1)
LABELS = {
    "binary": np.array(["no", "yes"])[MATRIX[:, 0]],
    "multilabel": MATRIX,
    "multiclass": MATRIX[:, :2].sum(axis=1),
}


def scores_for(kind):
    scores = (X + 2) / 4
    return scores[:, 0] if kind == "binary" else scores


def rules():
    return {
        "binary": DecisionRule(
            0.3, classes=["fraud", "ok"], pos_label="fraud", response_method="predict_proba", metric="f1"
        ),
        "shared": DecisionRule(0.9, n_labels=3, min_labels=1),
        "per-label": DecisionRule([0.2, 0.5, 0.8], label_names=["art", "law", "sport"]),
        "weights": DecisionRule(class_weights=[1, 0.4, 0.7], classes=["a", "b", "c"]),
        "offsets": DecisionRule(class_offsets=[0, -0.3, 0.2]),
    }


def unfitted():
    """Estimators by the kind of their labels, and then by what they show."""
    cost = Metric("fp + 3 * fn", greater_is_better=False)
    return {
        "binary-thresholded": ThresholdedClassifier(Centroids(), cost, search=GradientSearch(step=0.2)),
        "binary-constrained": ThresholdedClassifier(Centroids(), search=SmoothSearch(), constraints="recall >= 0.9"),
        "multilabel-thresholded": ThresholdedClassifier(Centroids(), "f1_macro", search=ExhaustiveSearch()),
        "multiclass-thresholded": ThresholdedClassifier(Centroids(), search="exhaustive"),
        "binary-costs": CostWeightedClassifier(Centroids(), n_candidates=5),
        "binary-gains": ExpectedGainClassifier(Centroids(), {"tp": 4, "fp": -1}, calibration="isotonic"),
        "binary-online": OnlineThresholdedClassifier(Centroids(), half_life=50),
        "binary-online-gradient": OnlineThresholdedClassifier(Centroids(), search="gradient"),
        "multilabel-online": OnlineThresholdedClassifier(Centroids(), "f1_samples"),
    }


def fitted():
    objects = {name: clf.fit(X, LABELS[name.split("-")[0]]) for name, clf in unfitted().items()}
    objects["binary-stream"] = OnlineThreshold("mcc")
    objects["binary-stream"].update(LABELS["binary"], scores_for("binary"))
    return objects | {"binary-result": find_threshold(LABELS["binary"], scores_for("binary"))}


def behaviour(name, stored):
    """What a stored object predicts, and for a stream what it predicts after more rows."""
    if isinstance(stored, DecisionRule):
        return [stored.predict(X[:, :2] if stored.difference else scores_for(stored.kind)).tolist()]
    kind = name.split("-")[0]
    rows = X if hasattr(stored, "fit") else scores_for(kind)
    seen = [stored.predict(rows).tolist()]
    if hasattr(stored, "partial_fit"):
        stored.partial_fit(rows[:40], LABELS[kind][:40])
    elif hasattr(stored, "update"):
        stored.update(LABELS[kind][:40], rows[:40])
    return [*seen, stored.predict(rows).tolist()]


def main(folder):
    folder.mkdir()
    for name, rule in rules().items():
        rule.save(folder / f"{name}.rule.json")
    objects = fitted()
    for name, stored in objects.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(stored, protocol=4))
    lines = [f'"{name}": {json.dumps(behaviour(name, stored))}' for name, stored in (rules() | objects).items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
