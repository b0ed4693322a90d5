"""Slow and plain restatements of the metrics and the rule, which share no code with the package."""

from math import sqrt

import numpy as np
from hypothesis import strategies as st


def _rates(tp, fp, fn, tn):
    return tp / (tp + fn), tn / (tn + fp)


def _h_mean(*counts):
    tpr, tnr = _rates(*counts)
    return 2 * tpr * tnr / (tpr + tnr)


METRICS = {
    "accuracy": lambda tp, fp, fn, tn: (tp + tn) / (tp + fp + fn + tn),
    "error_rate": lambda tp, fp, fn, tn: (fp + fn) / (tp + fp + fn + tn),
    "hamming_loss": lambda tp, fp, fn, tn: (fp + fn) / (tp + fp + fn + tn),
    "recall": lambda tp, fp, fn, tn: tp / (tp + fn),
    "specificity": lambda tp, fp, fn, tn: tn / (tn + fp),
    "precision": lambda tp, fp, fn, tn: tp / (tp + fp),
    "npv": lambda tp, fp, fn, tn: tn / (tn + fn),
    "fpr": lambda tp, fp, fn, tn: fp / (tn + fp),
    "fnr": lambda tp, fp, fn, tn: fn / (tp + fn),
    "flag_rate": lambda tp, fp, fn, tn: (tp + fp) / (tp + fp + fn + tn),
    "balanced_accuracy": lambda *c: sum(_rates(*c)) / 2,
    "informedness": lambda *c: sum(_rates(*c)) - 1,
    "markedness": lambda tp, fp, fn, tn: tp / (tp + fp) + tn / (tn + fn) - 1,
    "f1": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn),
    "f2": lambda tp, fp, fn, tn: 5 * tp / (5 * tp + fp + 4 * fn),
    "f0.5": lambda tp, fp, fn, tn: 1.25 * tp / (1.25 * tp + fp + fn / 4),
    "jaccard": lambda tp, fp, fn, tn: tp / (tp + fp + fn),
    "gpr": lambda tp, fp, fn, tn: tp / sqrt((tp + fp) * (tp + fn)),
    "g_mean": lambda *c: sqrt(np.prod(_rates(*c))),
    "h_mean": _h_mean,
    "q_mean": lambda *c: 1 - sqrt(sum((1 - rate) ** 2 for rate in _rates(*c)) / 2),
    "mcc": lambda tp, fp, fn, tn: (tp * tn - fp * fn) / sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
    "kappa": lambda tp, fp, fn, tn: 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
    # Not monotone: it rewards flagging a set number of rows.
    "tp - abs(pp - 3)": lambda tp, fp, fn, tn: tp - abs(tp + fp - 3),
}
LOSSES = {"error_rate", "hamming_loss", "fpr", "fnr"}


def counts(y, flagged, weight=None):
    y, flagged = np.asarray(y, dtype=bool), np.asarray(flagged, dtype=bool)
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, dtype=float)
    return tuple(float(weight[cell].sum()) for cell in (y & flagged, ~y & flagged, y & ~flagged, ~y & ~flagged))


def value(name, matrix):
    """The metric, or None where it divides by zero."""
    try:
        return METRICS[name](*matrix)
    except ZeroDivisionError:
        return None


def averaged(name, average, Y, flagged, weight=None):
    """A multilabel average, or None where every part divides by zero."""
    weight = np.ones(len(Y)) if weight is None else np.asarray(weight, dtype=float)
    if average == "micro":
        return value(name, counts(Y.ravel(), flagged.ravel(), np.repeat(weight, Y.shape[1])))
    if average == "instance":
        parts, shares = [value(name, counts(*row)) for row in zip(Y, flagged, strict=True)], weight
    else:
        parts = [value(name, counts(*label, weight)) for label in zip(Y.T, flagged.T, strict=True)]
        shares = weight @ Y if average == "weighted" else np.ones(Y.shape[1])
    if all(part is None for part, share in zip(parts, shares, strict=True) if share):
        return None
    return float(np.average([part or 0 for part in parts], weights=shares))


def best_cut(name, scores, judge, errors, allowed=lambda flagged: True):
    """The flags and value of the best cut: by value, then fewest errors, then highest. None if no cut is allowed."""
    options = []
    for cut in [*np.unique(scores[np.isfinite(scores)]), np.inf]:
        flagged = scores >= cut
        reached = judge(flagged)
        if allowed(flagged) and not (reached is None and name in LOSSES):
            merit = (reached or 0) * (-1 if name in LOSSES else 1)
            options.append((round(merit, 10), -round(errors(flagged), 10), cut, flagged, reached or 0))
    return max(options, key=lambda option: option[:3])[3:] if options else None


def best_binary(name, y, scores, weight=None, allowed=lambda flagged: True):
    def errors(flagged):
        return sum(counts(y, flagged, weight)[1:3])

    return best_cut(name, scores, lambda flagged: value(name, counts(y, flagged, weight)), errors, allowed)


@st.composite
def score_arrays(draw, shape):
    """Scores with ties, neighbouring floats and either precision."""
    dtype = draw(st.sampled_from([np.float64, np.float32]))
    seeds = draw(st.lists(st.floats(-1e6, 1e6, width=32) | st.floats(0, 1, width=32), min_size=1, max_size=8))
    pool = np.array(seeds, dtype=dtype)
    with np.errstate(under="ignore"):
        pool = np.r_[pool, np.nextafter(pool, dtype(np.inf))]
    size = int(np.prod(shape))
    return pool[draw(st.lists(st.integers(0, len(pool) - 1), min_size=size, max_size=size))].reshape(shape)


def weights(n_rows):
    one = st.sampled_from([0.1, 0.25, 1.0, 2.0, 3.0, 7.5])
    return st.none() | st.lists(one, min_size=n_rows, max_size=n_rows).map(np.array)


@st.composite
def binary_cases(draw, max_rows=25):
    y = np.array([0, 1, *draw(st.lists(st.integers(0, 1), max_size=max_rows))])
    return y, draw(score_arrays(y.shape)), draw(weights(len(y)))


@st.composite
def multilabel_cases(draw):
    shape = draw(st.integers(1, 7)), draw(st.integers(2, 4))
    cells = st.lists(st.sampled_from([0, 0, 1]), min_size=shape[0] * shape[1], max_size=shape[0] * shape[1])
    Y = np.array(draw(cells.filter(any))).reshape(shape)
    return Y, draw(score_arrays(shape)), draw(weights(shape[0]))


def calibrated(n_rows, seed=0, shift=-1.5, scale=1.5):
    """Labels, and their true probabilities."""
    random = np.random.default_rng(seed)
    eta = 1 / (1 + np.exp(-random.normal(shift, scale, n_rows)))
    return (random.random(n_rows) < eta).astype(int), eta
