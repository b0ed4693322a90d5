"""Pools of scores whose labels are all known, and ways to label a few of them."""

import warnings

import numpy as np

from benchmarks.common import BINARY_SETS, MODELS, held_out_scores
from plugin_threshold import LabelSampler, get_metric

SUPG = ("imagenet", "onto", "tacred")


def load_pools(folder):
    """The labels and scores of each pool, by its data set and its model."""
    pools = {(name, model): held_out_scores(folder, name, model) for name in BINARY_SETS for model in MODELS[:5]}
    with np.load(folder / "supg_scores.npz") as file:
        for name in SUPG:
            pools[name, "supg"] = file[f"{name}/y"].astype(int), file[f"{name}/proxy"].astype(np.float64)
    return pools


def sampled(y, scores, metric, seed, **options):
    """A sampler that has spent its budget."""
    warnings.simplefilter("ignore")
    sampler = LabelSampler(scores, metric, random_state=seed, **options)
    while len(rows := sampler.ask()):
        sampler.tell(rows, y[rows])
    return sampler


def evenly_by_score(scores, n_rows, random, n_bands=10):
    """As many rows from each of some equally wide bands of the scores, or all that a band has."""
    bands = np.digitize(scores, np.linspace(scores.min(), scores.max(), n_bands + 1)[1:-1])
    in_bands = [random.permutation(np.flatnonzero(bands == band)) for band in range(n_bands)]
    return np.concatenate([rows[: n_rows // n_bands] for rows in in_bands])


def true_value(metric, y, scores, threshold):
    return get_metric(metric)(y, (scores >= threshold).astype(int))
