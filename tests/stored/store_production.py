"""Store few labels, more axes, rates and subgroups: python -m tests.stored.store_production FOLDER"""

import sys
from pathlib import Path

import numpy as np
from sklearn.frozen import FrozenEstimator

from plugin_threshold import (
    Assessment,
    DecisionRule,
    LabelSampler,
    OnlineThreshold,
    ThresholdedClassifier,
    assess_rule,
    assess_threshold,
    compare_models,
)
from plugin_threshold.forms import Abstain
from tests.stored.model import Centroids
from tests.stored.store_forms import write
from tests.stored.store_parts import MATRIX, SCORES, X, flat

Y, P = MATRIX[:600, 0], SCORES[:600, 0]
SITE = np.array(["north", "süd"])[np.arange(600) % 2]
MASKS, PIXELS = MATRIX[:40].reshape(10, 3, 4), SCORES[:40].reshape(10, 3, 4)
ROUTE = np.where(MATRIX[:60].any(axis=1), np.array([*"abc"])[MATRIX[:60].argmax(axis=1)], "none")
CHOSEN = np.flatnonzero((P > 0.5) | (np.arange(600) % 5 == 0))[::3]
UNEVEN = np.where(SITE == "süd", 0.5, P)
CASES = {
    "cells": (MASKS, PIXELS, {"metric": "dice_samples"}),
    "channels": (MASKS, PIXELS, {"metric": "dice_macro", "label_axis": 1}),
    "tokens": (MASKS.argmax(axis=1), PIXELS, {"metric": "f1_macro"}),
    "none": (ROUTE, SCORES[:60], {"metric": "accuracy", "form": Abstain("none")}),
    "missed": (Y[:60], np.where(np.arange(60) % 9, P[:60], -np.inf), {}),
    "rate": (Y, P, {"positive_rate": 0.05}),
    "never": (Y, UNEVEN, {"segments": SITE, "constraints": "each(precision) >= 0.7", "on_infeasible": "never"}),
}


def half_told(**options):
    sampler = LabelSampler(P, budget=90, **options)
    while len(sampler.labels) < 30:
        rows = sampler.ask()
        sampler.tell(rows, Y[rows])
    rows = sampler.ask()[:3]
    sampler.tell(rows, [None, *Y[rows[1:]]])
    return sampler


def pickled():
    from plugin_threshold.plot import ThresholdDisplay

    model = FrozenEstimator(Centroids().fit(X[:600], Y))
    clf = ThresholdedClassifier(model).fit(X[:600], Y)
    drift = clf.check_drift(np.r_[X[:600], np.tile(X[:600][Y == 1], (3, 1))])
    return {
        **{f"assessment-{name}": assess_threshold(y, s, **options) for name, (y, s, options) in CASES.items()},
        "assessment-population": assess_threshold(Y[CHOSEN], P[CHOSEN], population=P),
        "assessment-by": assess_rule(0.6, Y, P, constraints="gap(fpr) <= 0.2", by=SITE),
        "comparison-rate": compare_models(Y, {"own": P, "uneven": UNEVEN}, positive_rate=0.05),
        "display-population": ThresholdDisplay.from_predictions(Y[CHOSEN], P[CHOSEN], population=P),
        "sampler": half_told(),
        "sampler-guarantee": half_told(metric="recall", constraints="precision >= 0.5", confidence=0.8),
        "stream-masks": OnlineThreshold("dice_samples").update(MASKS, PIXELS),
        "thresholded-rate": ThresholdedClassifier(model, positive_rate=0.05).fit(X[:600], Y),
        "thresholded-drift": clf.with_rule(drift.rule),
    }


def behaviour(name, stored):
    """What a stored object holds, and what it does with more rows."""
    if isinstance(stored, DecisionRule):
        _, scores, options = CASES[name]
        decided = stored.predict(scores, segments=options.get("segments"))
        return [*decided.astype(str).ravel()[:120].tolist(), stored.positive_rate or 0]
    if isinstance(stored, Assessment):
        assert stored.verdict in stored.to_html()
        return flat([stored.estimate, stored.interval, len(stored.targets), stored.table()["estimate"]])
    if isinstance(stored, LabelSampler):
        told = [(row, -1 if label is None else label) for row, label in stored.labels.items()]
        waiting = stored.ask()
        while len(rows := stored.ask()):
            stored.tell(rows, Y[rows])
        return flat([told, waiting, len(stored.labels), 0 < stored.result().threshold < 1])
    if isinstance(stored, OnlineThreshold):
        return [stored.threshold, stored.update(MASKS[:4, :2], PIXELS[:4, :2]).threshold]
    if isinstance(stored, ThresholdedClassifier):
        return flat([stored.threshold_, stored.score(X[:600], Y), stored.best_score_, stored.assess().baseline])
    if name.startswith("display"):
        return flat([stored.threshold, stored.plot().line_.get_ydata()[::20]])
    return flat([stored.to_dict()["positive_rate"], stored.table()["estimate"]])


if __name__ == "__main__":
    write(Path(sys.argv[1]), pickled(), CASES, behaviour)
