"""The five sets on which training for a metric is compared with a threshold."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

from benchmarks.common import load

SETS = ("default_credit", "news20", "adult", "ap_abalone", "ap_pageblocks")
METRICS = {"f1": "F1", "h_mean": "H-mean", "q_mean": "Q-mean"}


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


@cache
def split(folder: Path, name: str) -> Split:
    """The set's customary split, or else 70% of the rows at random. The features are scaled."""
    X, y, train = load(folder, name)
    if train is None:
        train = np.random.default_rng(0).permutation(len(y)) < 0.7 * len(y)
    scaler = TfidfTransformer(sublinear_tf=True) if sparse.issparse(X) else StandardScaler()
    return Split(scaler.fit_transform(X[train]), y[train], scaler.transform(X[~train]), y[~train])
