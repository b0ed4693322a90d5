"""Simulated pools whose labels are all known."""

import numpy as np
from scipy.special import expit

from plugin_threshold import LabelSampler


def pool(n_rows=5000, seed=0, mean=-3.0):
    """Labels, and scores that rank them well but are too high for probabilities."""
    random = np.random.default_rng(seed)
    logits = random.normal(mean, 2.2, n_rows)
    return 1 * (random.random(n_rows) < expit(logits)), expit(0.7 * logits + 1)


def by_score(scores, n_in_band=15, seed=0):
    """As many rows from each tenth of the range."""
    random = np.random.default_rng(seed)
    bands = np.digitize(scores, np.linspace(scores.min(), scores.max(), 11)[1:-1])
    return np.concatenate([random.permutation(np.flatnonzero(bands == band))[:n_in_band] for band in range(10)])


def spent(y, scores, *arguments, **options):
    sampler = LabelSampler(scores, *arguments, **options)
    while len(rows := sampler.ask()):
        sampler.tell(rows, y[rows])
    return sampler
