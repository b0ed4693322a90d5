"""Seeded problems whose scores are awkward to bin, for comparing the fast paths with the plain sweep."""

import numpy as np
from hypothesis import strategies as st
from scipy.special import expit

from plugin_threshold import Metric
from tests import oracle


def _neighbours(logit, random):
    return 0.75 + np.spacing(0.75) * np.round(3 * logit)


def _signed_zeros(logit, random):
    return np.round(logit / 2) * random.choice([5e-324, 1e-40, 1.0])


# Each maps a row's log-odds to a score.
SCORES = {
    "probabilities": lambda logit, random: expit(logit),
    "logits": lambda logit, random: logit,
    "float32": lambda logit, random: expit(logit).astype(np.float32),
    "float16": lambda logit, random: logit.astype(np.float16),
    "saturated": lambda logit, random: expit(40 * logit),
    "saturated float32": lambda logit, random: expit(15 * logit).astype(np.float32),
    "tied": lambda logit, random: np.round(expit(logit), 1),
    "half tied": lambda logit, random: np.maximum(logit, -1.0),
    "constant": lambda logit, random: np.full_like(logit, 0.25),
    "uninformative": lambda logit, random: random.random(logit.shape),
    "reversed": lambda logit, random: -logit,
    "heavy tails": lambda logit, random: np.sinh(np.clip(90 * logit, -700, 700)),
    "huge float32": lambda logit, random: (3e38 * np.tanh(logit)).astype(np.float32),
    "far from zero": lambda logit, random: (1e6 + logit).astype(np.float32),
    "neighbours": _neighbours,
    "signed zeros": _signed_zeros,
}
WEIGHTS = {
    "none": lambda n_rows, random: None,
    "whole": lambda n_rows, random: random.integers(1, 4, n_rows).astype(float),
    "tenths": lambda n_rows, random: np.full(n_rows, 0.1),
    "amounts": lambda n_rows, random: random.lognormal(0, 2, n_rows),
}
METRICS = [
    *oracle.METRICS,
    "positive_likelihood_ratio",
    "negative_likelihood_ratio",
    "90 * tp - 10 * fp",
    "min(recall, 0.5)",
    "min(precision, recall)",
    "sqrt(tp - fp)",
    "log(tp) - log(fp + 1)",
    "recall ** 2 * specificity ** 0.5",
    "recall - abs(flag_rate - 0.3) - fpr",
    "exp(-fp / n) * tp",
    "(tp + 1) ** (tn / n)",
    Metric("fp + 20 * fn", greater_is_better=False),
    Metric("fp / pp", greater_is_better=False),
    Metric("precision", zero_division=1.0),
    Metric("f1", zero_division=np.nan),
    lambda tp, fp, fn: tp / (tp + fp + 5 * fn),
]
CONSTRAINTS = [
    "recall >= 0.9",
    "recall > 0.5",
    "recall >= 1.5",
    "precision >= 0.6",
    "precision >= 0.999",
    "mcc >= 0.8",
    "flag_rate <= 0.02",
    "fpr < 0.1",
    "fp <= 3",
    "sqrt(tp - 2 * fp) >= 1",
]


def make_case(kind, shape, weights="none", seed=0, shift=-1.0, scale=1.5):
    """Labels, scores and weights. Both classes occur."""
    random = np.random.default_rng(seed)
    logit = random.normal(shift, scale, shape)
    y = random.random(shape) < expit(logit)
    y.flat[:2] = True, False
    return y, SCORES[kind](logit, random), WEIGHTS[weights](len(y), random)


def cases(shapes):
    return st.builds(
        make_case,
        st.sampled_from(list(SCORES)),
        shapes,
        st.sampled_from(list(WEIGHTS)),
        st.integers(0, 10**6),
        st.sampled_from([-4.0, -1.0, 0.0, 2.0]),
        st.sampled_from([0.5, 1.5, 8.0]),
    )


metrics = st.sampled_from(METRICS)
constraints = st.just([]) | st.lists(st.sampled_from(CONSTRAINTS), max_size=3, unique=True)


def outcome(search):
    """What a search returns, or the text of its refusal."""
    try:
        return search()
    except ValueError as error:
        return f"{type(error).__name__}: {error}"


def assert_same_result(found, expected):
    """The very same rule or refusal. Sums of fractional weights may round differently."""
    if isinstance(found, str) or isinstance(expected, str):
        assert found == expected
        return
    assert (found.rule, found.search, found.exact) == (expected.rule, expected.search, expected.exact)
    np.testing.assert_allclose(found.value, expected.value, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(tuple(found.confusion), tuple(expected.confusion), rtol=1e-10)
