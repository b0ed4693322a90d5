"""What the benchmarks share: the data sets, held-out scores of the usual models, and writing results."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

CACHE = Path(__file__).parent / ".cache"
RESULTS = Path(__file__).parents[1] / "docs" / "results"

BINARY_SETS = (
    "abalone19",
    "adult",
    "ap_abalone",
    "ap_californiahousing",
    "ap_censusdomains",
    "ap_eegeye",
    "ap_pageblocks",
    "ap_whitewine",
    "bank_marketing",
    "default_credit",
    "letter",
    "news20",
    "oil_spill",
)
MULTILABEL_SETS = ("scene", "birds", "emotions", "cal500", "yeast", "genbase", "bibtex")
MODELS = ("logistic", "boosting", "naive Bayes", "forest", "linear SVM", "balanced logistic")


class DataSet(NamedTuple):
    X: Any
    y: np.ndarray
    train: np.ndarray | None


def parser(description: str | None, *, needs_data: bool = True) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    if needs_data:
        arguments.add_argument("--data", type=Path, required=True, help="the folder of NAME.npz data sets")
    arguments.add_argument("--out", type=Path, default=RESULTS, help="where tables and pictures go")
    return arguments


def load(folder: Path, name: str) -> DataSet:
    with np.load(folder / f"{name}.npz", allow_pickle=False) as file:
        if "X" in file:
            X = file["X"].astype(np.float64)
        else:
            X = sparse.csr_matrix((file["X_data"], file["X_indices"], file["X_indptr"]), shape=tuple(file["X_shape"]))
        return DataSet(X, file["y"].astype(int), file.get("train"))


def make_model(name: str, X: Any) -> Any:
    """One of MODELS, with the preprocessing that suits dense features or word counts."""
    words = sparse.issparse(X)
    scale = TfidfTransformer() if words else StandardScaler()
    commonest = [SelectKBest(chi2, k=300), FunctionTransformer(_dense)] if words else []
    return {
        "logistic": make_pipeline(scale, LogisticRegression(max_iter=300)),
        "boosting": make_pipeline(*commonest, HistGradientBoostingClassifier(max_iter=60, random_state=0)),
        "naive Bayes": MultinomialNB() if words else GaussianNB(),
        "forest": make_pipeline(*commonest, RandomForestClassifier(50, min_samples_leaf=2, random_state=0)),
        "linear SVM": make_pipeline(scale, LinearSVC()),
        "balanced logistic": make_pipeline(scale, LogisticRegression(max_iter=300, class_weight="balanced")),
    }[name]


def held_out_scores(folder: Path, name: str, model: str) -> tuple[np.ndarray, np.ndarray]:
    """The labels of a binary set, and a model's three-fold out-of-fold scores. They are cached."""
    X, y, _ = load(folder, name)
    path = CACHE / f"{name}-{model}.npy"
    if not path.exists():
        estimator = make_model(model, X)
        method = "predict_proba" if hasattr(estimator, "predict_proba") else "decision_function"
        folds = StratifiedKFold(3, shuffle=True, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            scores = cross_val_predict(estimator, X, y, cv=folds, method=method)
        CACHE.mkdir(exist_ok=True)
        np.save(path, scores if scores.ndim == 1 else scores[:, 1])
    return y, np.load(path)


def best_time(run: Callable[[], Any], repeats: int = 5) -> float:
    """The shortest of several runs, in seconds, which other load on the machine disturbs least."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def run_in_checkout(checkout: Path, module: str, *arguments: Any) -> Any:
    """Run one of these benchmarks on the package of another checkout, and read the JSON that it prints."""
    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as only_the_package:
        # The checkout has benchmarks of its own, which must not be found.
        Path(only_the_package, "plugin_threshold").symlink_to(checkout.resolve() / "plugin_threshold")
        path = os.pathsep.join([only_the_package, str(Path(__file__).parents[1])])
        finished = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, stdout=subprocess.PIPE, check=True)
    return json.loads(finished.stdout)


def write_table(folder: Path, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 3) -> None:
    """Print a Markdown table, and save it as NAME.md for the docs to include."""
    cells = [[f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    text = "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *cells))
    print(f"\n{name}\n{text}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.md").write_text(text, encoding="utf-8")


def _dense(X: Any) -> np.ndarray:
    return X.toarray()
