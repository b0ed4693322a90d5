"""Scores of every kind that the pictures and the report must cope with."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from plugin_threshold import Metric

AWKWARD_NAMES = ["$\\bad$ & $5", "<script>document.title=1</script>", "long" * 40 + "_v2", "日本語", "_a\x00b"]


def binary(n_rows=400, seed=0):
    """Labels, and the logits that they were drawn from."""
    random = np.random.default_rng(seed)
    logits = random.normal(-2, 2, n_rows)
    return random.random(n_rows) < expit(logits), logits


def multilabel(n_rows=120, n_labels=5):
    random = np.random.default_rng(0)
    scores = expit(random.normal(-random.uniform(0, 3, n_labels), 1.5, (n_rows, n_labels)))
    return (random.random(scores.shape) < scores).astype(int), scores


def multiclass(n_rows=200):
    random = np.random.default_rng(0)
    scores = random.dirichlet([2, 1, 0.4], n_rows)
    return np.array(["<b>cat", "dog", "emu"])[(scores.cumsum(axis=1) < random.random((n_rows, 1))).sum(axis=1)], scores


def overlap(y_true, y_pred):
    """A black box."""
    return np.sum(y_true & y_pred) / np.sum(y_true | y_pred)


def every_kind():
    """Names for arguments of `assess_threshold` and `from_predictions`: labels, scores, metric and options."""
    y, logits = binary(150)
    p = expit(logits)
    Y, P = multilabel(60)
    many_Y, many_P = multilabel(25, 40)
    classes, probabilities = multiclass(60)
    return {
        "probabilities": (y, p, "f1", {}),
        "loss": (y, p, Metric("5000 * fp + 20000 * fn", greater_is_better=False), {}),
        "logits without a baseline": (y, logits, "mcc", {}),
        "saturated": (y, expit(logits + 13).astype(np.float32), "f1", {}),
        "zeros and ones": (y, expit(300 * logits), "f1", {}),
        "equal scores": (y, np.full(len(y), 0.5), "f1", {}),
        "flag nobody": ([1, 0, 0, 0, 0, 0], [0.3, 0.1, 0.2, 0.4, 0.35, 1.0], "accuracy", {}),
        "weights": (y, p, "f1_macro", {"sample_weight": np.linspace(0, 0.01, len(y))}),
        "guarantee": (y, p, "precision", {"constraints": "recall >= 0.7", "confidence": 0.9}),
        "black box": (y[:40], p[:40], overlap, {}),
        "named labels": (pd.DataFrame(Y, columns=AWKWARD_NAMES), P, "f1_macro", {"constraints": "recall >= 0.5"}),
        "shared weighted": (Y, P, "f1_weighted", {"per_label": False, "baseline_threshold": [0.4] * 5}),
        "instance": (Y, P, "f1_samples", {"min_labels": 1, "constraints": "recall >= 0.5"}),
        "every label forced": (Y, P, "f1", {"min_labels": 5}),
        "many sparse labels": (sparse.csr_array(many_Y), sparse.csr_array(many_P * (many_P > 0.1)), "f1", {}),
        "classes": (classes, probabilities, "balanced_accuracy", {}),
    }
