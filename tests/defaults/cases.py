"""Rows that are easy to get right, and every way to hand them in."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, SGDClassifier

from plugin_threshold import (
    CostWeightedClassifier,
    ExpectedGainClassifier,
    OnlineThreshold,
    OnlineThresholdedClassifier,
    ThresholdedClassifier,
    assess_rule,
    assess_threshold,
    check_drift,
    compare_models,
    elicit_metric,
    find_threshold,
    threshold_curve,
)
from plugin_threshold.linear import MetricSGDClassifier, StructuralSVM

_random = np.random.default_rng(0)
S = _random.random(2000) ** 3
Y = _random.random(2000) < S
LOGITS = np.log(S / (1 - S))
X = np.clip(LOGITS, -6, 6)[:, None]
# With even classes.
EVEN_S = _random.random(2000)
EVEN_Y = _random.random(2000) < EVEN_S
# A label matrix.
LABEL_S = _random.random((600, 8)) ** 4
LABEL_Y = _random.random((600, 8)) < LABEL_S


def _reaching(threshold, s, options):
    return np.asarray(s) <= threshold if options.get("direction") == "lower" else np.asarray(s) >= threshold


def _decisions_of_curve(y, s, **options):
    curve = threshold_curve(y, s, "f1", **options)
    return _reaching(curve["threshold"][curve["f1"].argmax()], s, options)


def _flags_of(make_rule):
    def flags(y, s, **options):
        rule = make_rule(y, s, **options)
        return rule.predict(s) == rule.pos_label

    return flags


def _given_threshold(y, s, **options):
    threshold = np.quantile(s, 0.7)
    flagged = _reaching(threshold, s, options)
    assert assess_rule(threshold, y, s, "flag_rate", **options).estimate == pytest.approx(flagged.mean(), abs=0.02)
    return flagged


def _by_costs(a, b):
    return a.fp + 2 * a.fn < b.fp + 2 * b.fn


# Each takes labels and scores, and returns which rows its rule flags.
FUNCTIONS = {
    "find_threshold": _flags_of(lambda y, s, **o: find_threshold(y, s, **o).rule),
    "assess_threshold": lambda y, s, **o: _reaching(assess_threshold(y, s, **o).threshold, s, o),
    "assess_rule": _given_threshold,
    "compare_models": _flags_of(lambda y, s, **o: compare_models(y, {"a": s, "b": s}, **o).results["a"].rule),
    "check_drift": _flags_of(lambda y, s, **o: check_drift(y, s, s, **o).rule),
    "elicit_metric": _flags_of(lambda y, s, **o: elicit_metric(y, s, _by_costs, **o).rule),
    "OnlineThreshold": _flags_of(lambda y, s, **o: OnlineThreshold(**o).update(y, s).rule),
    "threshold_curve": _decisions_of_curve,
}
ESTIMATORS = {
    "thresholded": lambda **o: ThresholdedClassifier(LogisticRegression(), **o),
    "cost_weighted": lambda **o: CostWeightedClassifier(LogisticRegression(), cv=2, n_candidates=5, **o),
    "expected_gain": lambda **o: ExpectedGainClassifier(LogisticRegression(), {"tp": 2, "fp": -1}, **o),
    "online": lambda **o: OnlineThresholdedClassifier(SGDClassifier(random_state=0, average=True), **o),
    "sgd": lambda **o: MetricSGDClassifier(max_iter=5, random_state=0, **o),
    "svm": lambda **o: StructuralSVM(**o),
}
