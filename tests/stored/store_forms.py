"""Store every form of rule, evidence, and models that train for a metric: python -m tests.stored.store_forms FOLDER"""

import json
import pickle
import sys
import zlib
from pathlib import Path

import numpy as np

from plugin_threshold import (
    Assessment,
    Comparison,
    DecisionRule,
    Drift,
    ExpectedGainClassifier,
    ThresholdedClassifier,
    assess_rule,
    assess_threshold,
    check_drift,
    compare_models,
    elicit_metric,
    find_threshold,
    threshold_scorer,
)
from plugin_threshold.forms import Abstain, Grades, Relative, Segments
from plugin_threshold.linear import MetricSGDClassifier, StructuralSVM
from plugin_threshold.metrics import cost_matrix
from tests.stored.model import Centroids, amount
from tests.stored.store_parts import MATRIX, SCORES, X, flat

FEATURES, LABELS, P = np.c_[X[:120], np.arange(120) % 2], MATRIX[:120], SCORES[:120]
Y, CLASS, SEGMENT = LABELS[:, 0], LABELS[:, :2].sum(axis=1), np.array(["north", "süd"])[np.arange(120) % 2]
WORDS, COSTS = np.array(["low", "mid", "high"]), cost_matrix([[0, 1, 2], [2, 0, 1], [5, 2, 0]])
ZONE = {"metric": "abstain_rate", "constraints": ["fnr <= 0.1", "fpr <= 0.1"]}
CASES = {
    "lower": (Y, 1 - P[:, 0], {"direction": "lower"}),
    "grades": (WORDS[CLASS], P[:, :2].sum(axis=1), {"metric": "quadratic_kappa", "form": Grades(WORDS.tolist())}),
    "abstain": (Y, P[:, 0], {"form": Abstain("review"), **ZONE}),
    "top-class": (CLASS, P, {"form": "abstain", "metric": "precision_micro", "constraints": "abstain_rate <= 0.3"}),
    "segments": (Y, P[:, 0], {"segments": SEGMENT, "constraints": "gap(recall) <= 0.05"}),
    "relative": (LABELS, P, {"form": Relative(0.5), "max_labels": 2}),
    "never": (LABELS, P, {"constraints": {1: "precision >= 2"}, "on_infeasible": "never"}),
    "unknown": (np.where(np.eye(120, 3), -1, LABELS), P, {"ignore_label": -1}),
    "costs": (CLASS, P, {"metric": COSTS}),
}


def with_rows_of_their_own():
    by_row = {"sample_weight": 1 + P[:, 1], "groups": np.arange(120) // 2}
    grouped = ThresholdedClassifier(Centroids()).fit(FEATURES, Y, **by_row)
    gains = ExpectedGainClassifier(Centroids(), {"tp": amount, "fp": -1}).fit(FEATURES, Y)
    return {
        "thresholded-groups": grouped,
        "assessment-groups": grouped.assess(),
        "gains-amounts": gains,
        "assessment-gains": gains.assess(),
    }


def pickled():
    import torch

    from plugin_threshold.torch import GlobalObjectiveLoss, ReweightedLoss

    losses = torch.nn.ModuleList([ReweightedLoss("mcc"), GlobalObjectiveLoss("average_precision")])
    for loss in [*losses] * 22:
        loss(torch.tensor(X[:30, 0], requires_grad=True), torch.tensor(Y[:30]))
    methods = {"running": "f1", "spade": "q_mean", "stamp": "f1"}
    return {
        **{f"assessment-{name}": assess_threshold(y, s, **options) for name, (y, s, options) in CASES.items()},
        **{
            f"sgd-{name}": MetricSGDClassifier(m, method=name, max_iter=3).fit(FEATURES, Y)
            for name, m in methods.items()
        },
        "svm": StructuralSVM(alpha=0.01).fit(FEATURES, Y),
        "thresholded-segments": ThresholdedClassifier(Centroids(), form=Segments(3)).fit(FEATURES, Y),
        "thresholded-abstain": ThresholdedClassifier(Centroids(), form="abstain", **ZONE).fit(FEATURES, Y),
        "elicited": elicit_metric(Y, P[:, 0], lambda a, b: a.tp - a.fp > b.tp - b.fp),
        "assessment-given": assess_rule(DecisionRule(0.6), Y, P[:, 0], constraints="recall >= 0.5"),
        "comparison": compare_models(Y, {"own": P[:, 0], "other": P[:, 1]}),
        "drift": check_drift(Y, P[:, 0], np.r_[P[:, 0], np.tile(P[Y == 1, 0], 4)]),
        "scorer": threshold_scorer("mcc", search="exhaustive"),
        "thresholded-grades": ThresholdedClassifier(Centroids(), "quadratic_kappa", form="grades").fit(FEATURES, CLASS),
        "thresholded-relative": ThresholdedClassifier(Centroids(), "f1_samples", form="relative").fit(FEATURES, LABELS),
        **with_rows_of_their_own(),
        "torch-losses": losses,
        "torch-state": {name: zlib.compress(value.numpy().tobytes()) for name, value in losses.state_dict().items()},
    }


def behaviour(name, stored):
    """What a stored object holds, and what it does with more rows."""
    if isinstance(stored, DecisionRule):
        return stored.predict(CASES[name][1], segments=CASES[name][2].get("segments")).astype(str).ravel().tolist()
    if isinstance(stored, Assessment):
        return flat(
            [stored.estimate, stored.interval, stored.result.value, len(stored.targets), *stored.result.confusion]
        )
    if isinstance(stored, Comparison):
        return flat([stored.best == "own", stored.clearly_best, stored.table()["estimate"]])
    if isinstance(stored, Drift):
        return flat([stored.positive_rate_interval, stored.changed, stored.estimate, stored.rule.threshold])
    if name == "scorer":
        return [stored(Centroids().fit(FEATURES, Y), FEATURES, Y)]
    if name.startswith("torch"):
        return _losses(stored)
    if name == "elicited":
        return [stored.rule.threshold, stored.metric(Y, stored.rule.predict(P[:, 0])), stored.n_questions]
    stored = stored.partial_fit(FEATURES, Y) if name.startswith("sgd") else stored
    return flat([stored.score(FEATURES, labels_of(name)), stored.decision_function(FEATURES[:5])])


def labels_of(name):
    return {"thresholded-grades": CLASS, "thresholded-relative": LABELS}.get(name, Y)


def _losses(stored):
    import torch

    from plugin_threshold.torch import GlobalObjectiveLoss, ReweightedLoss

    if isinstance(state := stored, dict):
        stored = torch.nn.ModuleList([ReweightedLoss("mcc"), GlobalObjectiveLoss("average_precision")])
        # Since 0.3.0 a state is bytes, most of which are 0.
        state = {name: [*zlib.decompress(each)] if isinstance(each, bytes) else each for name, each in state.items()}
        stored.load_state_dict({name: torch.tensor(value, dtype=torch.float64) for name, value in state.items()})
    return [
        loss(torch.tensor(X[30:60, 0], requires_grad=True), torch.tensor(Y[30:60])).item() for loss in [*stored] * 4
    ]


def write(folder, objects, cases, behaviour):
    folder.mkdir()
    rules = {name: find_threshold(y, s, **options).rule for name, (y, s, options) in cases.items()}
    for name, stored in objects.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(stored, protocol=4))
    for name, rule in rules.items():
        rule.save(folder / f"{name}.rule.json")
    lines = [f'"{name}": {json.dumps(behaviour(name, stored))}' for name, stored in (objects | rules).items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]), pickled(), CASES, behaviour)
