"""Models whose fits are kept on disk, so that every target gets the very same ones."""

import warnings
import zlib
from functools import lru_cache

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.metaestimators import available_if

from benchmarks.common import CACHE, load

MODELS = ("logistic", "penalised SVM", "k-NN", "forest", "boosting")
MOST_TEST_ROWS = 8000


def make_model(name, X):
    words = sparse.issparse(X)
    scale = TfidfTransformer() if words else StandardScaler()
    commonest = [SelectKBest(chi2, k=100), FunctionTransformer(sparse.csr_matrix.toarray)] if words else []
    return {
        "logistic": make_pipeline(scale, LogisticRegression(max_iter=300)),
        "penalised SVM": make_pipeline(scale, LinearSVC(C=1e-4)),
        "k-NN": make_pipeline(scale, KNeighborsClassifier(15)),
        "forest": make_pipeline(*commonest, RandomForestClassifier(random_state=0)),
        "boosting": make_pipeline(*commonest, HistGradientBoostingClassifier(random_state=0)),
    }[name]


@lru_cache(1)
def draw(folder, name, size, seed):
    """The features and labels of `size` training rows in random order, and then those of the test rows."""
    X, y, _ = load(folder, name)
    test_size = min(MOST_TEST_ROWS, len(y) - size)
    parts = train_test_split(np.arange(len(y)), train_size=size, test_size=test_size, stratify=y, random_state=seed)
    rows = np.concatenate(parts)
    return X[rows], y[rows]


class StoredFit(ClassifierMixin, BaseEstimator):
    """A model for one `draw`. It takes row numbers as X."""

    def __init__(self, model, folder, name, size, seed):
        self.model = model
        self.folder = folder
        self.name = name
        self.size = size
        self.seed = seed

    def fit(self, X, y):
        rows = np.sort(X[:, 0])
        path = CACHE / "fits" / f"{self.name}-{self.model}-{self.size}-{self.seed}-{zlib.crc32(rows.tobytes())}.npy"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, self._score_every_row(rows))
        self.classes_ = np.arange(2)
        self.scores_ = np.load(path)
        return self

    def _score_every_row(self, training_rows):
        X, y = draw(self.folder, self.name, self.size, self.seed)
        with warnings.catch_warnings(action="ignore"):
            model = make_model(self.model, X).fit(X[training_rows], y[training_rows])
        return model.predict_proba(X)[:, 1] if self._has_probabilities() else model.decision_function(X)

    def _has_probabilities(self):
        return self.model != "penalised SVM"

    @available_if(_has_probabilities)
    def predict_proba(self, X):
        positive = self.scores_[X[:, 0]]
        return np.column_stack([1 - positive, positive])

    @available_if(lambda self: not self._has_probabilities())
    def decision_function(self, X):
        return self.scores_[X[:, 0]]

    def predict(self, X):
        return (self.scores_[X[:, 0]] > (0.5 if self._has_probabilities() else 0)).astype(int)
