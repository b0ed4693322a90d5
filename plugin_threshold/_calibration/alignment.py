"""Putting the scores of each fold's model on the scale of the final model, which was refitted on all rows.

A model that is held back by its penalty gives wider scores on all rows than on four fifths of them. A threshold that
was tuned on the folds' scores then flags other rows than it should. So every model also scores some common rows:

1. Compare a fold's model with the final one on the rows that both were trained on. If their scores are spread alike,
   nothing needs to change.
2. Else map each quantile of the fold's scores there to the same quantile of the final model's.
3. Keep the map only if it also brings the fold's held-out rows into the final model's order. A model that remembers its
   training rows fails that, and those rows say little about its scores of new ones.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._types import Array

# A gap is the most by which the share of flagged rows can differ, at any threshold. A smaller one is left alone.
_NEGLIGIBLE_GAP = 0.04
_SAME_ORDER = 0.95
_FEWEST_ROWS = 40
# On new rows, the gap between two models can be this much larger than on their training rows.
USUAL_DOUBT = 0.05
# Shares of votes lie on one grid for every model. To move them would split their ties by fold.
_MOST_ON_ONE_GRID = 0.05
# Boosting gives its training rows probabilities of 1e-5 or of 1e-7, which makes no difference to a decision.
_TAIL = 0.01
_LEVELS = np.sin(np.linspace(0, np.pi / 2, 101)) ** 2


class FoldScores(NamedTuple):
    """The scores of one fold's model: of its held-out rows, and of the common rows. Each has one or more columns.

    `was_trained` and `was_held_out` say which of the common rows it was trained on, and which it held out.
    """

    held_out: Array
    common: Array
    was_trained: Array
    was_held_out: Array

    def column(self, index: int) -> "FoldScores":
        """The scores of one column."""
        return self._replace(held_out=_columns(self.held_out)[:, index], common=_columns(self.common)[:, index])


class Aligned(NamedTuple):
    """Each fold's held-out scores, and how well they stand for the final model's in a typical column.

    `gap` is one that could not be closed, or else 0. `follows_final` says that they are in the final model's order.
    `doubt` is the largest gap to the final model's scores of new rows that the refit alone may explain.
    """

    scores: list[Array]
    gap: float
    follows_final: bool
    doubt: float


def on_final_scale(folds: Sequence[FoldScores], final: Array, *, are_probabilities: bool, add_up: bool) -> Aligned:
    """Align each column on its own. `final` has the final model's scores of the common rows.

    `add_up` says that the scores of a row must add up to 1.
    """
    if min(fold.was_trained.sum() for fold in folds) < _FEWEST_ROWS:
        return Aligned([fold.held_out for fold in folds], 0.0, False, USUAL_DOUBT)
    columns = [
        _align_column([fold.column(index) for fold in folds], scores, are_probabilities)
        for index, scores in enumerate(_columns(final).T)
    ]
    scores = []
    for index, fold in enumerate(folds):
        moved = np.column_stack([column.scores[index] for column in columns]).reshape(fold.held_out.shape)
        if add_up and not np.array_equal(moved, fold.held_out):
            moved = moved / moved.sum(axis=1, keepdims=True)
        scores.append(moved.astype(fold.held_out.dtype))
    gap = float(np.median([column.gap for column in columns]))
    follows_final = bool(np.mean([column.follows_final for column in columns]) > 0.5)
    return Aligned(scores, gap, follows_final, max(column.doubt for column in columns))


def _align_column(folds: list[FoldScores], final: Array, are_probabilities: bool) -> Aligned:
    # Step 1.
    own = np.concatenate([fold.common[fold.was_trained] for fold in folds])
    theirs = np.concatenate([final[fold.was_trained] for fold in folds])
    whole_gap = _gap(own, theirs)
    gap = _gap(*_without_tails(own, theirs)) if are_probabilities else whole_gap
    by_chance = 1 / np.sqrt(len(final))
    if gap < max(_NEGLIGIBLE_GAP, by_chance):
        gap = 0.0

    # Step 2.
    maps = [_quantile_map(fold, final, are_probabilities) for fold in folds]

    # Step 3.
    mapped = [to_final(fold.common[fold.was_held_out]) for fold, to_final in zip(folds, maps, strict=True)]
    actual = [final[fold.was_held_out] for fold in folds]
    is_on_one_grid = np.isin(own, theirs).mean() > _MOST_ON_ONE_GRID
    follows_final = not is_on_one_grid and _have_same_order(np.concatenate(mapped), np.concatenate(actual))
    unchanged = [fold.held_out for fold in folds]
    if not follows_final:
        return Aligned(unchanged, gap, False, whole_gap + USUAL_DOUBT)
    if gap == 0:
        # A stable model changes on new rows about as it does on its own.
        return Aligned(unchanged, 0.0, True, min(whole_gap + USUAL_DOUBT, 3 * whole_gap))
    moved = [to_final(fold.held_out) for fold, to_final in zip(folds, maps, strict=True)]
    return Aligned(moved, 0.0, True, USUAL_DOUBT)


def _gap(first: Array, second: Array) -> float:
    """The Kolmogorov-Smirnov distance between as many scores of two models."""
    both = np.concatenate([first, second])
    below = [np.sort(scores).searchsorted(both, "right") for scores in (first, second)]
    return float(np.abs(below[0] - below[1]).max() / len(first))


def _without_tails(first: Array, second: Array) -> tuple[Array, Array]:
    """Probabilities, in which those next to 0 are tied, and so are those next to 1."""
    low = _TAIL * max(first.max(), second.max())
    high = 1 - _TAIL * (1 - min(first.min(), second.min()))
    return first.clip(low, high), second.clip(low, high)


def _quantile_map(fold: FoldScores, final: Array, are_probabilities: bool) -> Callable[[Array], Array]:
    """A broken line from the fold's scale to the final model's."""
    own_knots = _knots(fold.common[fold.was_trained], are_probabilities)
    final_knots = _knots(final[fold.was_trained], are_probabilities)

    def to_final(scores: Array) -> Array:
        moved = np.interp(scores, own_knots, final_knots)
        # Probabilities that were rounded to 0 or 1 must still be known as such.
        return np.where(np.isin(scores, (0, 1)), scores, moved) if are_probabilities else moved

    return to_final


def _knots(scores: Array, are_probabilities: bool) -> Array:
    """Quantiles, and a knot beyond each end, so that the map ties no scores."""
    quantiles = np.quantile(scores.astype(np.float64), _LEVELS)
    if are_probabilities:
        return np.r_[0.0, quantiles, 1.0]
    reach = 1e6 * np.ptp(quantiles)
    return np.r_[quantiles[0] - reach, quantiles, quantiles[-1] + reach]


def _have_same_order(first: Array, second: Array) -> bool:
    """Whether Spearman's correlation is high."""
    if len(first) == 0 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return False
    return bool(np.corrcoef(rankdata(first), rankdata(second))[0, 1] >= _SAME_ORDER)


def _columns(scores: Array) -> Array:
    return scores.reshape(len(scores), -1)
