"""Generated scores, the peers, and a fair way to time them."""

import importlib.util
import os
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
from scipy.special import expit
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import TunedThresholdClassifierCV

# The metrics written out again, so that no answer is checked with the package's own code.
FORMULA = "tp / sqrt(pp + 100) - abs(fp - fn) / n"
VALUES = {
    "f1": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn),
    "mcc": lambda tp, fp, fn, tn: (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
    "balanced_accuracy": lambda tp, fp, fn, tn: (tp / (tp + fn) + tn / (tn + fp)) / 2,
    FORMULA: lambda tp, fp, fn, tn: tp / np.sqrt(tp + fp + 100) - abs(fp - fn) / (tp + fp + fn + tn),
}
SCORES = {
    "probabilities": expit,
    "logits": np.asarray,
    "float32": lambda logit: expit(logit).astype(np.float32),
    "saturated": lambda logit: expit(25 * logit),
    "tied": lambda logit: np.round(expit(logit), 2),
    "presorted": expit,
    "uninformative": lambda logit: np.random.default_rng(1).random(logit.shape),
}


def generate(shape, kind="probabilities", weighted=False):
    """0/1 labels as int64, a fifth of them positive, with scores and perhaps weights."""
    random = np.random.default_rng(0)
    logit = random.normal(-2, 1.5, shape)
    if kind == "presorted":
        logit.sort()
    y = (random.random(shape) < expit(logit)).astype(np.int64)
    return y, SCORES[kind](logit), random.lognormal(0, 1, len(y)) if weighted else None


def value_at(y, flagged, metric="f1", weight=None):
    """The metric of some decisions."""
    tn, fp, fn, tp = np.bincount((2 * y + flagged).ravel(), weight, 4).astype(float)
    return VALUES[metric](tp, fp, fn, tn)


def by_confusion_curve(y, scores, metric="f1", weight=None):
    tn, fp, fn, tp, thresholds = metrics.confusion_matrix_at_thresholds(y, scores, sample_weight=weight)
    with np.errstate(all="ignore"):
        return thresholds[np.nanargmax(VALUES[metric](tp, fp, fn, tn))]


def by_precision_recall(y, scores, metric="f1", weight=None):
    precision, recall, thresholds = metrics.precision_recall_curve(y, scores, sample_weight=weight)
    return thresholds[np.argmax(precision * recall / np.maximum(precision + recall, 1e-300))]


def by_optimal_cutoffs(y, scores, metric="f1", weight=None):
    from optimal_cutoffs import optimize_thresholds

    return optimize_thresholds(y, scores, metric=metric, sample_weight=weight, comparison=">=").thresholds[0]


def by_tuner(y, scores, metric="f1", weight=None):
    tuner = TunedThresholdClassifierCV(_Fitted().fit(), scoring=metric, cv="prefit", refit=False)
    return tuner.fit(scores[:, None], y).best_threshold_


def by_xcolumns(Y, scores, average):
    """Its randomised classifier. The ready-made functions for F1 raise a TypeError in 0.0.2."""
    from xcolumns import frank_wolfe
    from xcolumns import metrics as their_metrics

    f1 = getattr(their_metrics, f"{average}_f1_score_on_conf_matrix")
    return frank_wolfe.find_classifier_using_fw(Y.astype(np.float64), scores, f1, k=0, skip_tn=True, seed=0)


def curve_peers(metric="f1", kind="probabilities"):
    """The installed peers that aim at the exact threshold of a metric on some kind of scores."""
    peers = {"confusion_matrix_at_thresholds": by_confusion_curve}
    if metric == "f1":
        peers["precision_recall_curve"] = by_precision_recall
        if is_installed("optimal_cutoffs") and kind != "logits":
            peers["optimal-classification-cutoffs"] = by_optimal_cutoffs
    return peers


def is_installed(module):
    return importlib.util.find_spec(module) is not None


def race(runners: dict[str, Callable], seconds=0.6, rounds=3, clock=time.process_time):
    """Each runner's best time, by default on the processor, and its answer.

    They take turns, so that other load on the machine hits all alike, and each gets about `seconds`
    in all. One that needs longer than that for a single run is run once.
    """
    times, answers = dict.fromkeys(runners, np.inf), {}
    for _ in range(rounds):
        for name, run in runners.items():
            stop = clock() + seconds / rounds
            while (name not in answers or times[name] < seconds) and (start := clock()) < stop:
                answers[name] = run()
                times[name] = min(times[name], clock() - start)
    return times, answers


def run_alone(module, *arguments):
    """Run a benchmark in a process of its own, on one thread and without NumPy's AVX-512 code."""
    features = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    avx512 = " ".join(feature for feature in features if feature.startswith(("AVX512", "X86_V4")))
    settings = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
    settings["NPY_DISABLE_CPU_FEATURES"] = avx512
    subprocess.run([sys.executable, "-m", module, *arguments], env=os.environ | settings, check=True)


class _Fitted(ClassifierMixin, BaseEstimator):
    """A model that costs nothing: its only feature is its score."""

    def fit(self, X=None, y=None):
        self.classes_ = np.arange(2)
        return self

    def decision_function(self, X):
        return X[:, 0]
