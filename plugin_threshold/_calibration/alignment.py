"""Putting the scores of each fold's model on the scale of the final model.

A model that is held back by its penalty gives wider scores on all rows than on four fifths of them. A calibration of
the fold models' scores would then be too steep for the final model.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from .._types import Array

_MOST_ROWS = 2000
# Two models are compared only if their scores are this strongly correlated.
_SAME_RANKING = 0.95
# A smaller change of spread, or of the mean in standard deviations, is left alone.
_NEGLIGIBLE = 0.1


def common_rows(n_rows: int) -> Array:
    """The rows that every model scores, so that their scales can be compared."""
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:_MOST_ROWS])


def on_final_scale(held_out: Sequence[Array], pairs: Sequence[tuple[Array, ...]], *, as_logits: bool) -> list[Array]:
    """Each fold's held-out scores of two classes, stretched and shifted if the final model's scale differs.

    `pairs` has the scores of each fold's model and of the final one, and the weights, on rows that both trained on.
    """
    if not (as_logits or held_out[0].ndim == 1):
        return list(held_out)
    lines = [_line(_axis(own, as_logits), _axis(final, as_logits), weight) for own, final, weight in pairs]
    if not np.isfinite(lines).all() or np.mean(lines, axis=0)[2] < _NEGLIGIBLE:
        return list(held_out)
    moved = [
        slope * _axis(scores, as_logits) + shift for scores, (slope, shift, _) in zip(held_out, lines, strict=True)
    ]
    if not as_logits:
        return moved
    return [expit(z if held_out[0].ndim == 1 else np.column_stack([-z, z])) for z in moved]


def _axis(scores: Array, as_logits: bool) -> Array:
    column = (scores if scores.ndim == 1 else scores[:, -1]).astype(np.float64)
    return logit(column) if as_logits else column


def _line(own: Array, final: Array, weight: Array) -> tuple[float, float, float]:
    """The slope and the shift from one scale to the other, and the size of that change. NaN if no line fits."""
    if len(np.unique(own)) < 3 or not np.isfinite([own, final]).all():
        return np.nan, np.nan, np.nan
    covariance = np.cov(own, final, aweights=weight, bias=True)
    spread, final_spread = np.sqrt(covariance.diagonal())
    if not covariance[0, 1] > _SAME_RANKING * spread * final_spread > 0:
        return np.nan, np.nan, np.nan
    slope, (mean, final_mean) = final_spread / spread, np.average([own, final], axis=1, weights=weight)
    return slope, final_mean - slope * mean, max(abs(np.log(slope)), abs(final_mean - mean) / final_spread)
